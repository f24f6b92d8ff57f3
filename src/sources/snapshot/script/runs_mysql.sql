-- The application's own table of runs. It reads the newest rows by the primary key, and prints only sums for each task.
-- A name that is not that of a bean, a class or a method is left out, and so are arguments and messages.
SET @is_wanted = "TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')
  AND '{{ table.schema }}' IN ('', LOWER(TABLE_SCHEMA)) AND IF('{{ table.name }}' <> '', LOWER(TABLE_NAME) = '{{ table.name }}',
    LOWER(TABLE_NAME) REGEXP 'job|task|quartz|sched' OR LOCATE(CONCAT('2C', HEX(UPPER(TABLE_SCHEMA)), '2C'), HEX(CONCAT(',', @databases, ','))))";
-- MySQL 8.4 repeats one group's JSON for all groups if the same SELECT also sums and sorts them, so the sums are made first.
SET @sums = "(SELECT JSON_OBJECT('qrtz', 'runs', {label}, 'task', task, 'day', day, 'runs', runs, 'failures', failures,
    'first', first_at, 'last', last_at, 'recent', recent, 'p95_ms', p95_ms) AS qrtz_digest_snapshot
  FROM (SELECT task, day, COUNT(*) AS runs, CAST(SUM(failed) AS UNSIGNED) AS failures, MAX(id) AS last_id,
      DATE_FORMAT(MIN(at), '%Y-%m-%dT%T') AS first_at, DATE_FORMAT(MAX(at), '%Y-%m-%dT%T') AS last_at,
      CONVERT(LEFT(GROUP_CONCAT(failed ORDER BY id DESC SEPARATOR ''), {{ RECENT_RUNS }}) USING utf8mb4) AS recent,
      CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(GROUP_CONCAT(ms ORDER BY ms), ',', CEIL(0.95 * COUNT(ms))), ',', -1) AS SIGNED) AS p95_ms
    FROM (SELECT id, IF(name REGEXP '^[A-Za-z_][A-Za-z0-9_$.]*(#[A-Za-z0-9_$]*)?$', name, '') AS task, failed, at, ms, {day} AS day FROM (
      SELECT t.{id} AS id, CONVERT(LEFT(TRIM({task}), 200) USING utf8mb4) AS name, {failed} AS failed, {at} AS at, FLOOR({ms}) AS ms
      FROM {table} t FORCE INDEX (PRIMARY) ORDER BY t.{id} DESC LIMIT {{ MAX_ROWS }}) newest WHERE failed IS NOT NULL) named
    GROUP BY task, day) sums
  ORDER BY last_id DESC LIMIT {{ MAX_SUMS }})";
SET @sums = CONCAT(' UNION ALL ', REPLACE(@sums, '{day}', 'NULL'), ' UNION ALL ', REPLACE(@sums, '{day}', "DATE_FORMAT(at, '%Y-%m-%d')"));
SET @run_tables = NULL, @run_sums = NULL;
SET @sql = CONCAT("SELECT GROUP_CONCAT(quoted), GROUP_CONCAT(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(CONVERT(@sums USING utf8mb4),
    '{task}', task), '{failed}', failed), '{at}', at), '{ms}', IFNULL(ms, 'NULL')), '{id}', CONCAT('`', id, '`')), '{table}', quoted),
    '{label}', CONCAT_WS(', ', QUOTE('schema'), QUOTE(db), QUOTE('table'), QUOTE(name))) SEPARATOR '') INTO @run_tables, @run_sums
  FROM (SELECT * FROM (
    SELECT db, name, id, CONCAT('`', db, '`.`', name, '`') AS quoted, {{ task() }} AS task, {{ failed() }} AS failed, {{ time() }} AS at, {{ duration() }} AS ms
    FROM (
      SELECT db, name, MAX(IF(is_key, col, NULL)) AS id, CONCAT(',', GROUP_CONCAT(CONCAT(col, kind)), ',') AS names
      FROM (
        SELECT CONVERT(TABLE_SCHEMA USING utf8mb4) AS db, CONVERT(TABLE_NAME USING utf8mb4) AS name, CONVERT(LOWER(COLUMN_NAME) USING utf8mb4) AS col,
          CASE WHEN DATA_TYPE REGEXP 'int$|decimal|double|float' THEN ':n' WHEN DATA_TYPE IN ('datetime', 'timestamp') THEN ':t' ELSE '' END AS kind,
          COLUMN_KEY = 'PRI' AS is_key, PRIVILEGES LIKE '%select%' AS is_granted, NULL AS is_innodb, NULL AS has_key
        FROM information_schema.COLUMNS WHERE ", @is_wanted, "
        UNION ALL SELECT CONVERT(TABLE_SCHEMA USING utf8mb4), CONVERT(TABLE_NAME USING utf8mb4), NULL, NULL, NULL, NULL, ENGINE = 'InnoDB', NULL
        FROM information_schema.TABLES WHERE ", @is_wanted, "
        UNION ALL SELECT CONVERT(TABLE_SCHEMA USING utf8mb4), CONVERT(TABLE_NAME USING utf8mb4), NULL, NULL, NULL, NULL, NULL, 1
        FROM information_schema.STATISTICS WHERE INDEX_NAME = 'PRIMARY' AND ", @is_wanted, ") facts
      GROUP BY HEX(db), HEX(name), db, name
      HAVING MAX(is_innodb) AND MIN(is_granted) AND SUM(has_key) = 1 AND MAX(is_key AND kind = ':n')) described
    WHERE HEX(CONCAT(db, name, id)) NOT REGEXP '^(..)*(22|27|5C|60|7B)' LIMIT 1000000) chosen
  WHERE task IS NOT NULL AND failed IS NOT NULL AND at IS NOT NULL ORDER BY db, name LIMIT {{ MAX_TABLES }}) qrtz_digest_snapshot");
PREPARE step FROM @sql; EXECUTE step;
DELIMITER //
SET @error = 0, @sql = IFNULL(CONCAT('CHECKSUM TABLE ', @run_tables, ' QUICK'), 'DO 0'); PREPARE step FROM @sql; EXECUTE step;
  GET DIAGNOSTICS CONDITION 1 @error = MYSQL_ERRNO; SET @may_read = @run_tables IS NOT NULL AND @error IN (0, 1758)//
DELIMITER ;
SET @sql = CONCAT("(SELECT JSON_OBJECT('qrtz', 'done', 'part', 'runs') AS qrtz_digest_snapshot)", IF(@may_read, @run_sums, ''));
PREPARE step FROM @sql; EXECUTE step;
