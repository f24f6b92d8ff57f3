UNION ALL SELECT 3, JSON_OBJECT('qrtz', 'done', 'part', 'tables')
UNION ALL SELECT 3, JSON_OBJECT('qrtz', 'table', {set}, 'name', CONVERT(TABLE_NAME USING utf8mb4),
  'has_sched_name', 1, 'is_granted', 1, 'is_safe', 1)
FROM information_schema.TABLES WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME IN ({{ table_names() }})

UNION ALL SELECT 4, JSON_OBJECT('qrtz', 'done', 'part', 'indexes')
UNION ALL SELECT 4, JSON_OBJECT('qrtz', 'index', 'schema', {schema}, 'table', tbl, 'name', name, 'columns', parts, 'is_hidden', is_hidden)
FROM (
  SELECT CONVERT(TABLE_NAME USING utf8mb4) AS tbl, CONVERT(INDEX_NAME USING utf8mb4) AS name,
    CONVERT(GROUP_CONCAT(IFNULL(COLUMN_NAME, '()') ORDER BY SEQ_IN_INDEX) USING utf8mb4) AS parts,
    MAX(IS_VISIBLE = 'NO' OR IGNORED = 'YES') AS is_hidden
  /* A natural join supplies each of these columns where the server lacks it. */
  FROM information_schema.STATISTICS
  NATURAL LEFT JOIN (SELECT 'YES' AS IS_VISIBLE) for_mysql NATURAL LEFT JOIN (SELECT 'NO' AS IGNORED) for_mariadb
  WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME IN ({{ table_names() }}) AND INDEX_TYPE NOT IN ('FULLTEXT', 'SPATIAL') GROUP BY 1, 2) listed

UNION ALL SELECT 5, qrtz_digest_snapshot FROM (
{{ union_of("counts") }}) counts

UNION ALL SELECT 6, qrtz_digest_snapshot FROM (
{{ union_of("jobs") }}) jobs

UNION ALL SELECT 7, qrtz_digest_snapshot FROM (
{{ union_of("orphans") }}) orphans
