SELECT JSON_OBJECT('qrtz', 'catalog_table', 'schema', db, 'table', name, 'is_view', MAX(is_view), 'rows', MAX(row_count), 'data_bytes', MAX(data_bytes),
  'columns', SUM(part = 'column'), 'keys', SUM(part = 'key')) AS qrtz_digest_snapshot
FROM (
  SELECT CONVERT(TABLE_SCHEMA USING utf8mb4) AS db, CONVERT(TABLE_NAME USING utf8mb4) AS name, 'table' AS part,
    TABLE_TYPE LIKE '%VIEW' AS is_view, TABLE_ROWS AS row_count, DATA_LENGTH AS data_bytes
  FROM information_schema.TABLES WHERE {is_table}
  UNION ALL SELECT CONVERT(TABLE_SCHEMA USING utf8mb4), CONVERT(TABLE_NAME USING utf8mb4), 'column', NULL, NULL, NULL
  FROM information_schema.COLUMNS WHERE {is_table}
  UNION ALL SELECT CONVERT(TABLE_SCHEMA USING utf8mb4), CONVERT(TABLE_NAME USING utf8mb4), 'key', NULL, NULL, NULL
  FROM information_schema.STATISTICS WHERE {is_table}
  UNION ALL SELECT CONVERT(TABLE_SCHEMA USING utf8mb4), CONVERT(TABLE_NAME USING utf8mb4), 'partial grant', NULL, NULL, NULL
  FROM information_schema.COLUMN_PRIVILEGES WHERE {is_table} AND {{ MYSQL_IS_OWN_COLUMN_GRANT }}) parts
GROUP BY HEX(db), HEX(name), db, name HAVING NOT MAX(part = 'partial grant')
UNION ALL SELECT JSON_OBJECT('qrtz', 'catalog_column', 'schema', CONVERT(TABLE_SCHEMA USING utf8mb4), 'table', CONVERT(TABLE_NAME USING utf8mb4),
  'position', ORDINAL_POSITION, 'name', CONVERT(COLUMN_NAME USING utf8mb4), 'type', CONVERT(DATA_TYPE USING utf8mb4),
  'length', CAST(IFNULL(CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION) AS UNSIGNED), 'is_nullable', IS_NULLABLE = 'YES', 'collation', CONVERT(COLLATION_NAME USING utf8mb4))
FROM information_schema.COLUMNS WHERE {is_table}
UNION ALL SELECT JSON_OBJECT('qrtz', 'catalog_key', 'schema', CONVERT(TABLE_SCHEMA USING utf8mb4), 'table', CONVERT(TABLE_NAME USING utf8mb4),
  'index', CONVERT(INDEX_NAME USING utf8mb4), 'position', SEQ_IN_INDEX, 'method', LOWER(CONVERT(INDEX_TYPE USING utf8mb4)),
  'is_primary', INDEX_NAME = 'PRIMARY', 'is_unique', NON_UNIQUE = 0, 'is_hidden', IS_VISIBLE = 'NO' OR IGNORED = 'YES',
  'column', CONVERT(COLUMN_NAME USING utf8mb4), 'is_descending', COLLATION = 'D', 'prefix_chars', SUB_PART, 'distinct', CARDINALITY,
  /* Any other expression may hold a value. */
  'call', IF(CONVERT(EXPRESSION USING utf8mb4) REGEXP '^[a-z0-9_]+[(]`[^`]+`( as [a-z]+)?[)]$', CONVERT(EXPRESSION USING utf8mb4), NULL))
/* A natural join supplies each of these columns where the server lacks it. */
FROM information_schema.STATISTICS NATURAL LEFT JOIN (SELECT 'YES' AS IS_VISIBLE) for_mysql NATURAL LEFT JOIN (SELECT 'NO' AS IGNORED) for_mariadb
NATURAL LEFT JOIN (SELECT '' AS EXPRESSION) for_functions WHERE {is_table}
