CREATE TEMPORARY TABLE request (body json);
\copy request FROM pstdin

-- This fails while anyone is connected, and is then tried again later.
SELECT format('DROP DATABASE IF EXISTS %I', body->>'id') FROM request \gexec
