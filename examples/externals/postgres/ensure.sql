CREATE TEMPORARY TABLE request (body json);
\copy request FROM pstdin

CREATE TEMPORARY TABLE wanted (name text CONSTRAINT name_is_below_63_bytes CHECK (octet_length(name) < 63));
INSERT INTO wanted SELECT format('app_%s_%s', body#>>'{owner,namespace}', body#>>'{owner,name}') FROM request;

SELECT format('CREATE DATABASE %I', name) FROM wanted
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = name) \gexec
