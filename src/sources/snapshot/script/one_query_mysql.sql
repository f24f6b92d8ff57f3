SELECT /*+ MAX_EXECUTION_TIME(<ONE_QUERY_TIMEOUT_MS>) */ CONVERT(line USING utf8mb4) AS qrtz_digest_snapshot FROM (
SELECT 1 AS place, JSON_OBJECT('qrtz', 'snapshot', 'format', <FORMAT>, 'revision', <REVISION>, 'engine', 'mysql',
  'backslash', CHAR(92 USING utf8mb4), 'samples', 0, 'is_one_query', 1, 'at_ms', <NOW_MS>) AS line

UNION ALL SELECT 2, JSON_OBJECT('qrtz', 'server', 'version', VERSION(), 'max_connections', @@max_connections,
  'account', CONVERT(CONCAT(QUOTE(SUBSTRING_INDEX(CURRENT_USER(), '@', 1)), '@', QUOTE(SUBSTRING_INDEX(CURRENT_USER(), '@', -1))) USING utf8mb4),
  'is_read_only', CONCAT(@@GLOBAL.read_only) NOT IN ('0', 'OFF') OR CONCAT(@@innodb_read_only) NOT IN ('0', 'OFF'),
  'sees_sessions', 0, 'keeps_statements', IF(@@performance_schema, 1, 0), 'sees_statements', 0)
UNION ALL SELECT 2, JSON_OBJECT('qrtz', 'setting', 'name', 'hostname', 'value', @@hostname)
UNION ALL SELECT 2, JSON_OBJECT('qrtz', 'setting', 'name', 'port', 'value', CONCAT(@@port))

UNION ALL SELECT 3, JSON_OBJECT('qrtz', 'done', 'part', 'tables')
UNION ALL SELECT 3, JSON_OBJECT('qrtz', 'table', {set}, 'name', CONVERT(TABLE_NAME USING utf8mb4),
  'has_sched_name', 1, 'is_granted', 1, 'is_safe', 1)
FROM information_schema.TABLES WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME IN (<NAMES>)

UNION ALL SELECT 4, JSON_OBJECT('qrtz', 'done', 'part', 'indexes')
UNION ALL SELECT 4, JSON_OBJECT('qrtz', 'index', 'schema', {schema}, 'table', tbl, 'name', name, 'columns', parts, 'is_hidden', is_hidden)
FROM (
  SELECT CONVERT(TABLE_NAME USING utf8mb4) AS tbl, CONVERT(INDEX_NAME USING utf8mb4) AS name,
    CONVERT(GROUP_CONCAT(IFNULL(COLUMN_NAME, '()') ORDER BY SEQ_IN_INDEX) USING utf8mb4) AS parts,
    MAX(IS_VISIBLE = 'NO' OR IGNORED = 'YES') AS is_hidden
  /* A natural join supplies each of these columns where the server lacks it. */
  FROM information_schema.STATISTICS
  NATURAL LEFT JOIN (SELECT 'YES' AS IS_VISIBLE) for_mysql NATURAL LEFT JOIN (SELECT 'NO' AS IGNORED) for_mariadb
  WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME IN (<NAMES>) AND INDEX_TYPE NOT IN ('FULLTEXT', 'SPATIAL') GROUP BY 1, 2) listed

UNION ALL SELECT 5, qrtz_digest_snapshot FROM (
<COUNTS>) counts

UNION ALL SELECT 6, qrtz_digest_snapshot FROM (
<JOBS>) jobs

UNION ALL SELECT 7, qrtz_digest_snapshot FROM (
<ORPHANS>) orphans

UNION ALL SELECT 8, JSON_OBJECT('qrtz', 'end')
) records ORDER BY place;
