-- Databases are named app_<namespace>_<name>. Kubernetes allows no "_" in either part.
-- PostgreSQL cuts names to 63 bytes, so one of that length may not be its owner's whole name.
SELECT json_build_object('items', coalesce(json_agg(json_build_object(
    'id', datname,
    'owner', json_build_object('namespace', part[1], 'name', part[2]))), '[]'))
FROM pg_database, regexp_match(datname, '^app_([-a-z0-9]+)_([-a-z0-9.]+)$') AS part
WHERE part IS NOT NULL AND octet_length(datname) < 63;
