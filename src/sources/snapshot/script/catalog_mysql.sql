-- The application's tables that a report asked about. @found has a line for each: its database, its name and the columns to measure.
/*!80003 SET SESSION information_schema_stats_expiry = 0 */;
SET @salt = CONVERT(LEFT(SHA2(CONCAT(RAND(), UUID()), 256), 8) USING utf8mb4), @deadline = UNIX_TIMESTAMP() + {{ SAMPLING_S }};
SET @found = (SELECT IFNULL(GROUP_CONCAT(matches ORDER BY place SEPARATOR '\n'), '') FROM (
  SELECT place, SUBSTRING_INDEX(GROUP_CONCAT(CONCAT_WS('`', db, name, wanted_columns)
    ORDER BY HEX(db) <=> HEX(DATABASE()) DESC, HEX(name) = HEX(wanted_name) DESC, db SEPARATOR '\n'), '\n', IF(MAX(wanted_db) IS NULL, {{ MAX_NAMESAKES }}, 1)) AS matches
  FROM (
    SELECT CONVERT(TABLE_SCHEMA USING utf8mb4) AS db, CONVERT(TABLE_NAME USING utf8mb4) AS name
    FROM information_schema.TABLES WHERE {{ self::mysql_is_requested(request) }} LIMIT 1000000) stored_tables
  JOIN ({{ requests() }}) requests ON HEX(LOWER(name)) = HEX(LOWER(wanted_name)) AND (wanted_db IS NULL OR HEX(LOWER(db)) = HEX(LOWER(wanted_db)))
  WHERE HEX(CONCAT(db, name)) NOT REGEXP '{{ MYSQL_NOT_PLAIN }}' GROUP BY place) listed);

-- Each of the following texts is a statement about one table. Words in braces are filled in for it.
SET @describe = "{% include "definitions_mysql.sql" %}";

-- Reading a table that is not InnoDB would lock it. A grant on some columns hides the others, and is not enough for CHECKSUM TABLE.
SET @check_table = "SELECT COUNT(*) > 0, MAX(AVG_ROW_LENGTH) INTO @may_read, @row_bytes FROM information_schema.TABLES
  WHERE {is_table} AND ENGINE = 'InnoDB' AND UNIX_TIMESTAMP() < @deadline
    AND (SELECT MIN(PRIVILEGES LIKE '%select%') FROM information_schema.COLUMNS WHERE {is_table})
    AND NOT EXISTS (SELECT 1 FROM information_schema.COLUMN_PRIVILEGES WHERE {is_table} AND {{ MYSQL_IS_OWN_COLUMN_GRANT }})";

-- For each column to measure: how to select it, its name, its value as bytes, its width, and its value as a number.
SET @plan_columns = "SELECT COUNT(*), GROUP_CONCAT(IF(type = 'bit', CONCAT(col, ' + 0 AS ', col), col) ORDER BY place),
    GROUP_CONCAT(QUOTE(name) ORDER BY place),
    GROUP_CONCAT(CASE WHEN type LIKE '%binary' OR type LIKE '%blob' THEN col
      WHEN type = 'decimal' AND scale > 0 THEN CONCAT('CAST(TRIM(TRAILING ''.'' FROM TRIM(TRAILING ''0'' FROM ', col, ')) AS BINARY)')
      ELSE CONCAT('CAST(LOWER(CONVERT(', col, ' USING utf8mb4)) AS BINARY)') END ORDER BY place),
    GROUP_CONCAT(IF(type REGEXP 'char|text|binary|blob', CONCAT('LENGTH(', col, ')'), 'NULL') ORDER BY place),
    GROUP_CONCAT(CASE WHEN type REGEXP 'int$|decimal|float|double|year' THEN col
      WHEN type REGEXP '^date|timestamp' THEN CONCAT('TO_SECONDS(', col, ')') ELSE 'NULL' END ORDER BY place),
    GROUP_CONCAT(type REGEXP '^date|timestamp' ORDER BY place)
  INTO @column_count, @selected, @names, @texts, @widths, @amounts, @is_times
  FROM (
    SELECT CONVERT(COLUMN_NAME USING utf8mb4) AS name, CONCAT('`', CONVERT(COLUMN_NAME USING utf8mb4), '`') AS col,
      CONVERT(DATA_TYPE USING utf8mb4) AS type, NUMERIC_SCALE AS scale, ORDINAL_POSITION AS place
    FROM information_schema.COLUMNS WHERE {is_table} LIMIT 10000) described
  WHERE FIND_IN_SET(name, @wanted_columns) AND HEX(name) NOT REGEXP '{{ MYSQL_NOT_PLAIN }}'
    AND (type REGEXP '^(tiny|small|medium|big)?int$|decimal|float|double|bit|year|date|time|char|binary|enum|set|uuid|inet'
      OR (type REGEXP 'text|blob' AND @row_bytes <= {{ MAX_ROW_BYTES }}))";

-- The sample is made of short slices along an index, which is the primary key if that will do. @slicing has the index's name,
-- and then the name and the kind of each of its first two columns, with backticks between them.
-- A descending column will not do, as MySQL then reads a slice from the start of its group.
SET @plan_index = CONCAT("SET @slicing = (SELECT CONCAT(index_name, '`', GROUP_CONCAT(name, '`', kind ORDER BY place SEPARATOR '`'))
  FROM (
    SELECT CONVERT(INDEX_NAME USING utf8mb4) AS index_name, CONVERT(COLUMN_NAME USING utf8mb4) AS name, SEQ_IN_INDEX AS place, NON_UNIQUE AS is_shared
    FROM information_schema.STATISTICS WHERE {is_table} AND SEQ_IN_INDEX <= 2 AND SUB_PART IS NULL AND INDEX_TYPE = 'BTREE'
      AND COLLATION = 'A' AND NOT (", @hidden, ") LIMIT 1000) parts
  JOIN (
    SELECT CONVERT(COLUMN_NAME USING utf8mb4) AS name, CASE WHEN DATA_TYPE REGEXP '^(tiny|small|medium|big)?int$|decimal' THEN 'number'
      WHEN DATA_TYPE REGEXP '^date|timestamp' THEN 'time' WHEN DATA_TYPE LIKE '%char' THEN 'text' WHEN DATA_TYPE LIKE '%binary' THEN 'bytes' END AS kind
    FROM information_schema.COLUMNS WHERE {is_table} AND IS_NULLABLE = 'NO' LIMIT 10000) kinds USING (name)
  WHERE kind IS NOT NULL AND HEX(CONCAT(index_name, name)) NOT REGEXP '{{ MYSQL_NOT_PLAIN }}'
  GROUP BY index_name HAVING MIN(place) = 1 ORDER BY index_name = 'PRIMARY' DESC, MAX(is_shared), index_name LIMIT 1)");

SET @count_rows = "SET @counted_rows = (SELECT COUNT(*) FROM (SELECT 1 FROM {table} LIMIT {{ SAMPLE_ROWS }}) qrtz_digest_snapshot)";

-- A list is a text with semicolons between its items.
-- A key passes from step to step in a form without quotes or separators: a number, a time's seconds, or hexadecimal digits.
-- @encode gives that form of the column {key}, and @decode turns the column `point`, in that form, into a literal.
SET @encode = "CASE @kind WHEN 'number' THEN '{key}' WHEN 'time' THEN 'TO_SECONDS({key})' WHEN 'bytes' THEN 'HEX(HEX({key}))'
  ELSE 'HEX(CONVERT({key} USING utf8mb4))' END";
SET @decode = "CONVERT(CASE @kind WHEN 'number' THEN point WHEN 'bytes' THEN CONCAT('UNHEX(X''', point, ''')')
  WHEN 'time' THEN CONCAT('''', TIMESTAMP('1970-01-01') + INTERVAL GREATEST(point - TO_SECONDS('1970-01-01'), 0) SECOND, '''')
  ELSE CONCAT('_utf8mb4 X''', point, '''') END USING utf8mb4)";

-- For each item of @groups, which is a condition, this finds the least and the greatest key. The last range ends a slice earlier,
-- so that the table's newest rows are always in the sample.
SET @plan_ranges = CONCAT("SET @sql = (SELECT CONCAT('SET @ranges = (SELECT GROUP_CONCAT(CONCAT(n, '','', low, '','', IFNULL(high, low)) ORDER BY n SEPARATOR '';'') FROM (',
    GROUP_CONCAT(CONCAT('SELECT ', n, ' AS n, ', lookup, ' LIMIT 1) AS low, ', lookup, ' DESC LIMIT 1 OFFSET ',
      IF(n + 1 < {{ self::length("@groups") }}, 0, {{ SAMPLE_ROWS / SLICES - 1 }}), ') AS high') SEPARATOR ' UNION ALL '),
    ') qrtz_digest_snapshot)')
  FROM (SELECT n, CONCAT('(SELECT ', ", @encode, ", ' FROM {indexed} WHERE ', {{ self::item("@groups", "n") }}, ' ORDER BY {key}') AS lookup
    FROM {{ self::slots() }} WHERE n < {{ self::length("@groups") }}) lookups)");

-- This spreads the slices over the ranges, and within each range evenly, but at other fractions than in the next one. Text is
-- read as a number after the start that both ends share, in the smallest base that has their digits.
SET @cut_ranges = CONCAT("SET @cuts = (SELECT GROUP_CONCAT(CONCAT(grp, ',', ", @decode, ") ORDER BY n SEPARATOR ';') FROM (
  SELECT n, grp, IF(@kind IN ('number', 'time'), CONCAT(FLOOR(low_number + (high_number - low_number) * step / steps)),
    HEX(CONCAT(stem, IF(is_lower, LOWER(LPAD(CONV(FLOOR(low_digits + (high_digits - low_digits) * step / steps), 10, base), 8, '0')),
      LPAD(CONV(FLOOR(low_digits + (high_digits - low_digits) * step / steps), 10, base), 8, '0'))))) AS point
  FROM (
    SELECT n, n DIV share AS grp_place, n MOD share * range_count + n DIV share AS step, GREATEST(share * range_count - 1, 1) AS steps
    FROM {{ self::slots() }}, (SELECT {{ self::length("@ranges") }} AS range_count, {{ SLICES }} DIV {{ self::length("@ranges") }} AS share) shares LIMIT 1000) steps
  JOIN (
    SELECT based.*, CAST(CONV(low_rest, base, 10) AS DECIMAL(30)) AS low_digits, CAST(CONV(high_rest, base, 10) AS DECIMAL(30)) AS high_digits
    FROM (
      SELECT rests.*, HEX(CONCAT(low_rest, high_rest)) <> HEX(UPPER(CONCAT(low_rest, high_rest))) AS is_lower,
        CASE WHEN CONCAT(low_rest, high_rest) REGEXP '^[0-9]*$' AND @kind = 'text' THEN 10 WHEN CONCAT(low_rest, high_rest) REGEXP '^[0-9a-fA-F]*$' THEN 16 ELSE 36 END AS base
      FROM (
        SELECT grp_place, grp, low_number, high_number, LEFT(low, shared) AS stem,
          RPAD(REPLACE(REPLACE(SUBSTRING(low, shared + 1, 8), '-', '0'), '_', '0'), 8, '0') AS low_rest,
          RPAD(REPLACE(REPLACE(SUBSTRING(high, shared + 1, 8), '-', '0'), '_', '0'), 8, '0') AS high_rest
        FROM (
          SELECT ends.*, (SELECT MAX(n) FROM ({{ dialect::mysql_numbers(bounds::BATCH_SETS) }}) lengths
            WHERE HEX(LEFT(low, n)) = HEX(LEFT(high, n)) AND (@kind <> 'bytes' OR n MOD 2 = 0)) AS shared
          FROM (
            SELECT grp_place, SUBSTRING_INDEX(item, ',', 1) AS grp,
              CAST(IF(@kind IN ('number', 'time'), SUBSTRING_INDEX(SUBSTRING_INDEX(item, ',', 2), ',', -1), '0') AS DECIMAL(65)) AS low_number,
              CAST(IF(@kind IN ('number', 'time'), SUBSTRING_INDEX(item, ',', -1), '0') AS DECIMAL(65)) AS high_number,
              CONVERT(UNHEX(IF(@kind IN ('number', 'time'), '', LEFT(SUBSTRING_INDEX(SUBSTRING_INDEX(item, ',', 2), ',', -1), 8192))) USING utf8mb4) AS low,
              CONVERT(UNHEX(IF(@kind IN ('number', 'time'), '', LEFT(SUBSTRING_INDEX(item, ',', -1), 8192))) USING utf8mb4) AS high
            FROM (SELECT n AS grp_place, {{ self::item("@ranges", "n") }} AS item FROM {{ self::slots() }} WHERE n < {{ self::length("@ranges") }} LIMIT 1000) items LIMIT 1000) ends
          LIMIT 1000) stems LIMIT 1000) rests LIMIT 1000) based LIMIT 1000) ranges USING (grp_place) LIMIT 1000) qrtz_digest_snapshot)");

-- This moves each cut up to a key that exists, so that cuts in one gap become one. @values gets those keys as literals.
SET @plan_values = CONCAT("SET @sql = (SELECT CONCAT('SET @values = (SELECT GROUP_CONCAT(', @decode, ' ORDER BY place SEPARATOR '';'') FROM (
    SELECT point, MIN(n) AS place FROM (',
    GROUP_CONCAT(CONCAT('SELECT ', n, ' AS n, (SELECT CONVERT(', ", @encode, ", ' USING utf8mb4) FROM {indexed} WHERE {key} >= ',
      SUBSTRING_INDEX({{ self::item("@cuts", "n") }}, ',', -1), ' ORDER BY {key} LIMIT 1) AS point') SEPARATOR ' UNION ALL '),
    ') points GROUP BY point) qrtz_digest_snapshot)')
  FROM {{ self::slots() }} WHERE n < {{ self::length("@cuts") }})");

-- @starts has a condition for each slice, which holds from the slice's first row to the end of the index.
SET @list_groups = "SELECT GROUP_CONCAT(CONCAT(@first_key, ' = ', {{ self::item("@values", "n") }}) ORDER BY n SEPARATOR ';'),
    GROUP_CONCAT(CONCAT(@first_key, ' >= ', {{ self::item("@values", "n") }}) ORDER BY n SEPARATOR ';')
  INTO @groups, @starts FROM {{ self::slots() }} WHERE n < {{ self::length("@values") }}";
SET @refine_starts = "SET @starts = (SELECT GROUP_CONCAT(CONCAT(@first_key, ' > ', value, ' OR ', @first_key, ' = ', value, ' AND {key} >= ', cut)
    ORDER BY place SEPARATOR ';')
  FROM (SELECT {{ self::item("@values", "SUBSTRING_INDEX(item, ',', 1)") }} AS value, SUBSTRING_INDEX(item, ',', -1) AS cut, place
    FROM (SELECT {{ self::item("@cuts", "n") }} AS item, MIN(n) AS place FROM {{ self::slots() }} WHERE n < {{ self::length("@cuts") }} GROUP BY 1) items) qrtz_digest_snapshot)";
SET @plan_slices = "SET @slices = (SELECT GROUP_CONCAT(CONCAT('(SELECT ', n, ' AS qrtz_slice, ', @selected, ' FROM {indexed} WHERE (', {{ self::item("@starts", "n") }}, ')',
    IF(n + 1 < {{ self::length("@starts") }}, CONCAT(' AND NOT (', {{ self::item("@starts", "n + 1") }}, ')'), ''), ' LIMIT ', {{ SAMPLE_ROWS }} DIV {{ self::length("@starts") }}, ')') SEPARATOR ' UNION ALL ')
  FROM {{ self::slots() }} WHERE n < {{ self::length("@starts") }})";

-- Only counts, a rounded span, the age in days of the newest time, and the first digits of salted hashes are printed. The row without a column counts the slices.
SET @summarise = "SELECT JSON_OBJECT('qrtz', 'catalog_sample', {label}, 'column', ELT(n + 1, NULL, {names}), 'is_whole', @is_whole + 0,
    'rows', SUM(total), 'nulls', SUM(IF(hash IS NULL, total, 0)), 'distinct', COUNT(hash), 'singletons', SUM(hash IS NOT NULL AND total = 1),
    'slice_singletons', SUM(hash IS NOT NULL AND slices = 1), 'slice_values', SUM(IF(hash IS NULL, 0, slices)), 'bytes', SUM(bytes),
    'span', IF(MAX(high) > MIN(low), ROUND(MAX(high) - MIN(low), 1 - FLOOR(LOG10(MAX(high) - MIN(low)))), MAX(high) - MIN(low)),
    'age_days', IF(ELT(n + 1, 0, {is_times}) + 0, ROUND((TO_SECONDS(NOW()) - MAX(high)) / 86400), NULL),
    'salt', @salt, 'counts', IF(n = 0, NULL, CONVERT(IF(COUNT(hash) <= {{ FEW_VALUES }},
      GROUP_CONCAT(IF(total >= {{ LEAST_SHARING_ROWS }}, CONCAT(LEFT(hash, {{ HASH_DIGITS }}), ':', total), NULL)),
      GROUP_CONCAT(IF(total >= GREATEST({{ LEAST_SHARING_ROWS }}, {{ COMMON_SHARE }} * @counted_rows) AND (@is_whole OR slices >= {{ LEAST_SLICES }}),
        CONCAT(LEFT(hash, {{ HASH_DIGITS }}), ':', total), NULL))) USING utf8mb4))) AS qrtz_digest_snapshot
  FROM (
    SELECT n, hash, COUNT(*) AS total, COUNT(DISTINCT qrtz_slice) AS slices, SUM(bytes) AS bytes, MIN(amount) AS low, MAX(amount) AS high
    FROM (
      SELECT qrtz_n AS n, qrtz_slice, CAST(LEFT(SHA2(CONCAT(CAST(@salt AS BINARY), ELT(qrtz_n + 1, qrtz_slice, {texts})), 256), 12) AS BINARY(12)) AS hash,
        ELT(qrtz_n + 1, NULL, {widths}) + 0e0 AS bytes, ELT(qrtz_n + 1, NULL, {amounts}) + 0e0 AS amount
      FROM ({slices}) sampled, (SELECT n AS qrtz_n FROM ({{ dialect::mysql_numbers(bounds::BATCH_SETS) }}) numbers WHERE n <= @column_count LIMIT 100) wanted LIMIT 10000000) cells
    GROUP BY n, hash) counted
  GROUP BY n";

SET @count_writes = IF(FIND_IN_SET('table_io_waits_summary_by_table', @granted), CONCAT("
  SELECT JSON_OBJECT('qrtz', 'catalog_writes', {label}, 'writes', COUNT_WRITE,
    'seconds', (SELECT VARIABLE_VALUE + 0 FROM ", @system, ".global_status WHERE UPPER(VARIABLE_NAME) = 'UPTIME')) AS qrtz_digest_snapshot
  FROM performance_schema.table_io_waits_summary_by_table WHERE (OBJECT_SCHEMA, OBJECT_NAME) = ({path}) AND COUNT_STAR > 0"), NULL);

DELIMITER //
{% for _ in 0..most_tables() %}
SET @line = SUBSTRING_INDEX(@found, '\n', 1)//
SET @found = SUBSTRING(@found, CHAR_LENGTH(@line) + 2), @db = SUBSTRING_INDEX(@line, '`', 1),
  @name = SUBSTRING_INDEX(SUBSTRING_INDEX(@line, '`', 2), '`', -1), @wanted_columns = SUBSTRING_INDEX(@line, '`', -1),
  @may_read = 0, @column_count = 0, @counted_rows = 0, @slicing = NULL, @ranges = NULL, @cuts = NULL, @values = NULL, @starts = NULL, @slices = NULL, @error = 0//
SET @table = CONCAT('`', @db, '`.`', @name, '`'), @is_table = CONCAT('TABLE_SCHEMA = ', QUOTE(@db), ' AND TABLE_NAME = ', QUOTE(@name)),
  @label = CONCAT("'schema', ", QUOTE(@db), ", 'table', ", QUOTE(@name)), @indexed = '', @key = ''//
{{ self::run_if("@describe", "@line != ''") }}
{{ self::run_if("@check_table", "@line != ''") }}
{{ self::run_if("@plan_columns", "@may_read") }}
SET @sql = IF(@column_count > 0, CONCAT('CHECKSUM TABLE ', @table, ' QUICK'), 'DO 0'); PREPARE step FROM @sql; EXECUTE step;
  GET DIAGNOSTICS CONDITION 1 @error = MYSQL_ERRNO; SET @may_read = @column_count > 0 AND @error IN (0, 1758)//
{{ self::run_if("@count_rows", "@may_read") }}
SET @is_whole = @counted_rows < {{ SAMPLE_ROWS }}//
{{ self::run_if("@plan_index", "@may_read AND NOT @is_whole") }}
SET @indexed = CONCAT(@table, ' FORCE INDEX (`', SUBSTRING_INDEX(@slicing, '`', 1), '`)'), @groups = 'TRUE',
  @key = CONCAT('`', SUBSTRING_INDEX(SUBSTRING_INDEX(@slicing, '`', 2), '`', -1), '`'), @kind = SUBSTRING_INDEX(SUBSTRING_INDEX(@slicing, '`', 3), '`', -1)//
{{ self::run_planned_if("@plan_ranges", "@slicing IS NOT NULL") }}
{{ self::run_if("@cut_ranges", "@ranges IS NOT NULL") }}
{{ self::run_planned_if("@plan_values", "@cuts IS NOT NULL") }}
SET @first_key = @key, @ranges = NULL, @cuts = NULL//
{{ self::run_if("@list_groups", "@values IS NOT NULL") }}
SET @key = CONCAT('`', SUBSTRING_INDEX(SUBSTRING_INDEX(@slicing, '`', -2), '`', 1), '`'), @kind = SUBSTRING_INDEX(@slicing, '`', -1)//
{{ self::run_planned_if("@plan_ranges", "@values IS NOT NULL AND @key != @first_key") }}
{{ self::run_if("@cut_ranges", "@ranges IS NOT NULL") }}
{{ self::run_if("@refine_starts", "@cuts IS NOT NULL") }}
{{ self::run_if("@plan_slices", "@starts IS NOT NULL") }}
SET @slices = IFNULL(@slices, CONCAT('SELECT 0 AS qrtz_slice, ', @selected, ' FROM ', @table, ' LIMIT {{ SAMPLE_ROWS }}'))//
SET @summary = REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(@summarise, '{is_times}', @is_times), '{names}', @names), '{texts}', @texts), '{widths}', @widths), '{amounts}', @amounts), '{slices}', @slices)//
{{ self::run_if("@summary", "@may_read") }}
SET @writes = REPLACE(@count_writes, '{path}', CONCAT(QUOTE(@db), ', ', QUOTE(@name)))//
{{ self::run_if("@writes", "@line != ''") }}
{% endfor %}
DELIMITER ;
