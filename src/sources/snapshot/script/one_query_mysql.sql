SELECT /*+ MAX_EXECUTION_TIME({{ bounds::ONE_QUERY_TIMEOUT_S * 1000 }}) */ CONVERT(line USING utf8mb4) AS qrtz_digest_snapshot FROM (
SELECT 1 AS place, JSON_OBJECT('qrtz', 'snapshot', 'format', {{ FORMAT_VERSION }}, 'revision', {{ REVISION }}, 'engine', 'mysql',
  'backslash', CHAR(92 USING utf8mb4), 'samples', 0, 'is_one_query', 1, 'is_catalog_only', {{ prefix.is_none() }}, 'at_ms', {{ sql().now_ms() }}) AS line

UNION ALL SELECT 2, JSON_OBJECT('qrtz', 'server', 'version', VERSION(), 'max_connections', @@max_connections,
  'account', CONVERT(CONCAT(QUOTE(SUBSTRING_INDEX(CURRENT_USER(), '@', 1)), '@', QUOTE(SUBSTRING_INDEX(CURRENT_USER(), '@', -1))) USING utf8mb4),
  'is_read_only', CONCAT(@@GLOBAL.read_only) NOT IN ('0', 'OFF') OR CONCAT(@@innodb_read_only) NOT IN ('0', 'OFF'),
  'sees_sessions', 0, 'keeps_statements', IF(@@performance_schema, 1, 0), 'sees_statements', 0)
UNION ALL SELECT 2, JSON_OBJECT('qrtz', 'setting', 'name', 'hostname', 'value', @@hostname)
UNION ALL SELECT 2, JSON_OBJECT('qrtz', 'setting', 'name', 'port', 'value', CONCAT(@@port))

{{ quartz_rows() }}
{{ catalog() }}
UNION ALL SELECT 9, JSON_OBJECT('qrtz', 'end')
) records ORDER BY place;
