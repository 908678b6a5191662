BEGIN;
CREATE TABLE IF NOT EXISTS tidemark_marker (body json NOT NULL);
LOCK tidemark_marker;
DELETE FROM tidemark_marker;
\copy tidemark_marker FROM pstdin
COMMIT;
