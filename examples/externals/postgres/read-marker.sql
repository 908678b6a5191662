-- Prints nothing until a marker has been written, and creates nothing, as a dry run requires.
SELECT 'SELECT body FROM tidemark_marker' WHERE to_regclass('tidemark_marker') IS NOT NULL \gexec
