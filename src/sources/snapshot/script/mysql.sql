-- Settings of this session only. Plain reads at READ COMMITTED take no row locks.
SET NAMES utf8mb4;
SET SESSION sql_mode = '', autocommit = 1, time_zone = 'SYSTEM', lock_wait_timeout = {{ bounds::LOCK_TIMEOUT_S }}, sql_big_selects = 1,
  sql_select_limit = 1000000, group_concat_max_len = 67108864, long_query_time = {{ bounds::STATEMENT_TIMEOUT_S }};
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;
SET @mariadb = VERSION() LIKE '%MariaDB%';
SET @sql = IF(@mariadb, 'SET max_statement_time = {{ bounds::STATEMENT_TIMEOUT_S }}', 'SET max_execution_time = {{ bounds::STATEMENT_TIMEOUT_S }}000');
PREPARE step FROM @sql; EXECUTE step;
SET @start_ms = {{ sql().now_ms() }};

SELECT JSON_OBJECT('qrtz', 'snapshot', 'format', {{ FORMAT_VERSION }}, 'revision', {{ REVISION }}, 'engine', 'mysql', 'backslash', '\\',
  'samples', {{ samples() }}, 'max_sets', {{ bounds::MAX_SETS }}, 'at_ms', UNIX_TIMESTAMP() * 1000) AS qrtz_digest_snapshot;

-- The client stops at the first error, so each privilege is tested before it is used.
-- USER_PRIVILEGES leaves out what a role gives, but only PROCESS shows the sessions of other users.
SET @account = LEFT(CURRENT_USER(), CHAR_LENGTH(CURRENT_USER()) - CHAR_LENGTH(SUBSTRING_INDEX(CURRENT_USER(), '@', -1)) - 1);
SET @grantee = CONCAT("'", @account, "'@'", SUBSTRING_INDEX(CURRENT_USER(), '@', -1), "'");
SET @sees_sessions = EXISTS (
    SELECT 1 FROM information_schema.USER_PRIVILEGES WHERE PRIVILEGE_TYPE = 'PROCESS' AND HEX(GRANTEE) = HEX(@grantee))
  OR EXISTS (
    SELECT 1 FROM information_schema.PROCESSLIST
    WHERE HEX(USER) <> HEX(@account) AND ID <> CONNECTION_ID() AND LOCATE(CONCAT(HEX(USER), '40'), HEX(USER())) <> 1);
SET @granted = CONVERT(IFNULL((SELECT GROUP_CONCAT(DISTINCT TABLE_NAME) FROM information_schema.COLUMNS
  WHERE @@performance_schema AND TABLE_SCHEMA = 'performance_schema' AND PRIVILEGES LIKE '%select%'), '') USING utf8mb4);
SET @sees_statements = FIND_IN_SET('events_statements_summary_by_digest', @granted) > 0;
SET @sees_threads = @sees_sessions AND FIND_IN_SET('threads', @granted);
SET @sees_history = @sees_threads AND FIND_IN_SET('events_statements_history', @granted) AND FIND_IN_SET('events_statements_current', @granted);
SET @sees_prepared = @sees_statements AND FIND_IN_SET('threads', @granted) AND FIND_IN_SET('prepared_statements_instances', @granted)
  AND FIND_IN_SET('events_statements_summary_by_user_by_event_name', @granted);
SET @lock_waits = CASE
  WHEN NOT @sees_sessions THEN NULL
  WHEN @mariadb OR VERSION() LIKE '5.%'
    THEN 'SELECT requesting_trx_id AS waiter, blocking_trx_id AS holder FROM information_schema.INNODB_LOCK_WAITS'
  WHEN FIND_IN_SET('data_lock_waits', @granted)
    THEN 'SELECT REQUESTING_ENGINE_TRANSACTION_ID AS waiter, BLOCKING_ENGINE_TRANSACTION_ID AS holder
          FROM performance_schema.data_lock_waits' END;
SET @system = IF(@mariadb, 'information_schema', 'performance_schema');

-- Since MariaDB 12 read_only is a word, and not a number.
SELECT JSON_OBJECT('qrtz', 'server', 'version', VERSION(), 'account', CONVERT(@grantee USING utf8mb4), 'max_connections', @@max_connections,
  'is_read_only', CONCAT(@@GLOBAL.read_only) NOT IN ('0', 'OFF') OR CONCAT(@@innodb_read_only) NOT IN ('0', 'OFF'),
  'sees_sessions', IF(@sees_sessions, 1, 0), 'keeps_statements', IF(@@performance_schema, 1, 0),
  'sees_statements', IF(@sees_statements, 1, 0)) AS qrtz_digest_snapshot;
SET @sql = CONCAT("SELECT JSON_OBJECT('qrtz', 'setting', 'name', LOWER(VARIABLE_NAME), 'value', VARIABLE_VALUE) AS qrtz_digest_snapshot
  FROM ", @system, ".global_variables WHERE LOWER(VARIABLE_NAME) IN ('slow_query_log', 'long_query_time', 'log_output',
    'min_examined_row_limit', 'log_slow_rate_limit', 'server_uuid', 'hostname', 'port', 'wsrep_on',
    'aurora_version', 'basedir', 'cloudsql_iam_authentication')");
PREPARE step FROM @sql; EXECUTE step;

-- Quartz's tables, by the end of their names and a column that only they have. Reading a table that is not InnoDB would
-- lock it, and a name with quotes or braces is never put into a statement.
SET @named = "UPPER(TABLE_NAME) REGEXP '(TRIGGERS|JOB_DETAILS|SCHEDULER_STATE|LOCKS)$'
  AND TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')";
SET @tables = CONCAT("(
  SELECT described.*, LEFT(name, CHAR_LENGTH(name) - CHAR_LENGTH(kind)) AS prefix, is_innodb AND is_plain AS is_safe
  FROM (
    SELECT db, name, MAX(CASE col WHEN 'TRIGGER_STATE' THEN 'TRIGGERS' WHEN 'ENTRY_ID' THEN 'FIRED_TRIGGERS'
        WHEN 'LAST_CHECKIN_TIME' THEN 'SCHEDULER_STATE' WHEN 'LOCK_NAME' THEN 'LOCKS' WHEN 'JOB_CLASS_NAME' THEN 'JOB_DETAILS'
        WHEN 'CRON_EXPRESSION' THEN 'CRON_TRIGGERS' WHEN 'TIMES_TRIGGERED' THEN 'SIMPLE_TRIGGERS'
        WHEN 'STR_PROP_1' THEN 'SIMPROP_TRIGGERS' WHEN 'BLOB_DATA' THEN 'BLOB_TRIGGERS' END) AS kind,
      SUM(col IN ('TRIGGER_GROUP', 'NEXT_FIRE_TIME', 'PREV_FIRE_TIME', 'MISFIRE_INSTR')) AS trigger_columns,
      SUM(col IN ('JOB_NAME', 'JOB_GROUP', 'JOB_DATA')) = 3 AND IF(MAX(col = 'SCHED_NAME'),
        SUM(col IN ('IS_NONCONCURRENT', 'IS_UPDATE_DATA')) = 2, MAX(col = 'IS_STATEFUL')) AS has_job_columns,
      MAX(col = 'SCHED_NAME') AS has_sched_name, MAX(col = 'SCHED_TIME') AS has_sched_time, MIN(is_granted) AS is_granted,
      IFNULL(MAX(IF(col IN ('TRIGGER_NAME', 'JOB_NAME'), coll, NULL)), 'binary') AS key_collation, MAX(is_innodb) AS is_innodb,
      HEX(CONCAT(db, name)) NOT REGEXP '^(..)*(22|27|5C|60|7B)' AS is_plain
    FROM (
      SELECT CONVERT(TABLE_SCHEMA USING utf8mb4) AS db, CONVERT(TABLE_NAME USING utf8mb4) AS name,
        CONVERT(UPPER(COLUMN_NAME) USING utf8mb4) AS col, CONVERT(COLLATION_NAME USING utf8mb4) AS coll,
        PRIVILEGES LIKE '%select%' AS is_granted, NULL AS is_innodb
      FROM information_schema.COLUMNS WHERE ", @named, "
      UNION ALL SELECT CONVERT(TABLE_SCHEMA USING utf8mb4), CONVERT(TABLE_NAME USING utf8mb4), NULL, NULL, NULL, IFNULL(ENGINE = 'InnoDB', 0)
      FROM information_schema.TABLES WHERE ", @named, " AND TABLE_TYPE <> 'VIEW') facts
    GROUP BY HEX(db), HEX(name), db, name) described
  WHERE is_innodb IS NOT NULL AND HEX(UPPER(RIGHT(name, CHAR_LENGTH(kind)))) = HEX(kind)
    AND CASE WHEN kind = 'TRIGGERS' THEN trigger_columns = 4 WHEN kind LIKE '%TRIGGERS' THEN trigger_columns > 0 ELSE 1 END) found");
SET @sql = CONCAT("SELECT JSON_OBJECT('qrtz', 'done', 'part', 'tables') AS qrtz_digest_snapshot UNION ALL
  SELECT JSON_OBJECT('qrtz', 'table', 'schema', db, 'prefix', prefix, 'name', name, 'has_sched_name', has_sched_name,
    'is_granted', is_granted, 'is_safe', is_safe) FROM ", @tables);
PREPARE step FROM @sql; EXECUTE step;

SET @hidden = IFNULL((SELECT IF(MAX(COLUMN_NAME) = 'IGNORED', "IGNORED = 'YES'", "IS_VISIBLE = 'NO'") FROM information_schema.COLUMNS
  WHERE TABLE_SCHEMA = 'information_schema' AND TABLE_NAME = 'STATISTICS' AND COLUMN_NAME IN ('IGNORED', 'IS_VISIBLE')
  HAVING COUNT(*) > 0), '0');
SET @sql = CONCAT("SELECT JSON_OBJECT('qrtz', 'done', 'part', 'indexes') AS qrtz_digest_snapshot UNION ALL
  SELECT JSON_OBJECT('qrtz', 'index', 'schema', db, 'table', tbl, 'name', name, 'columns', parts, 'is_hidden', is_hidden) FROM (
    SELECT CONVERT(TABLE_SCHEMA USING utf8mb4) AS db, CONVERT(TABLE_NAME USING utf8mb4) AS tbl, CONVERT(INDEX_NAME USING utf8mb4) AS name,
      CONVERT(GROUP_CONCAT(IFNULL(COLUMN_NAME, '()') ORDER BY SEQ_IN_INDEX) USING utf8mb4) AS parts, MAX(", @hidden, ") AS is_hidden
    FROM information_schema.STATISTICS WHERE ", @named, " AND INDEX_TYPE NOT IN ('FULLTEXT', 'SPATIAL')
    GROUP BY HEX(TABLE_SCHEMA), HEX(TABLE_NAME), db, tbl, name) listed");
PREPARE step FROM @sql; EXECUTE step;

-- @table_sets has a line of JSON for each set of tables whose triggers can be read. It gives each readable table's name and collation.
-- @table_in_text finds the name of one of the tables in the column `statement`.
SET @table_sets = '', @set_count = 0, @table_in_text = '', @databases = '';
SET @sql = CONCAT("
  SELECT IFNULL(GROUP_CONCAT(line ORDER BY db, prefix SEPARATOR '\\n'), ''), LEAST(COUNT(*), {{ bounds::MAX_SETS }}) INTO @table_sets, @set_count FROM (
    SELECT db, prefix, CONCAT('{', GROUP_CONCAT(CONCAT(JSON_QUOTE(kind), ':', JSON_ARRAY(CONCAT('`', db, '`.`', name, '`'), key_collation))), ',',
      SUBSTRING(JSON_OBJECT('label', CONCAT_WS(', ', QUOTE('schema'), QUOTE(db), QUOTE('prefix'), QUOTE(prefix)),
        'has_sched_name', MIN(has_sched_name) + 0, 'has_sched_time', MAX(has_sched_time) + 0), 2)) AS line
    FROM ", @tables, " WHERE is_safe AND is_granted AND (kind <> 'JOB_DETAILS' OR has_job_columns)
    GROUP BY HEX(db), HEX(prefix), db, prefix HAVING MAX(kind = 'TRIGGERS')) qrtz_digest_snapshot");
PREPARE step FROM @sql; EXECUTE step;
SET @sql = CONCAT("
  SELECT IFNULL(CONCAT('CASE ', GROUP_CONCAT(DISTINCT CONCAT('WHEN LOCATE(', QUOTE(UPPER(name)), ', statement) THEN ', QUOTE(UPPER(name)))
      ORDER BY CHAR_LENGTH(name) DESC SEPARATOR ' '), ' END'), 'NULL'), IFNULL(GROUP_CONCAT(DISTINCT UPPER(db)), '')
  INTO @table_in_text, @databases FROM ", @tables, " WHERE is_plain");
PREPARE step FROM @sql; EXECUTE step;

-- What is read from each set of tables, in four passes. Words in braces are filled in for each set.
SET @counts = {{ pass_definition("counts") }};
SET @nodes = {{ pass_definition("nodes") }};
SET @jobs = {{ pass_definition("jobs") }};
SET @orphans = {{ pass_definition("orphans") }};

-- @expand fills @template in for each line of @batch. It leaves out a part that needs a table which cannot be read.
-- Quartz 1.x has no SCHED_NAME, and SCHED_TIME came with 2.2.
SET @batch = '', @template = '', @pass = '', @pass_name = '', @reading = 0, @watch_ms = @start_ms,
  @size = 0, @done = 0, @suspect_end = 0, @has_failed = 0, @error = 0;
SET @numbers = '({{ dialect::mysql_numbers(bounds::BATCH_SETS) }})';
SET @expand = CONCAT("SELECT GROUP_CONCAT(filled SEPARATOR '{}') INTO @sql FROM (
  SELECT REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(
      IF(has_sched_name, body, REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(body, 'IS_NONCONCURRENT', 'IS_STATEFUL'), 'IS_UPDATE_DATA', 'IS_STATEFUL'),
        't.SCHED_NAME', QUOTE('')), 'f.SCHED_NAME', QUOTE('')), 'o.SCHED_NAME', QUOTE(''))),
      '{charset}', SUBSTRING_INDEX(key_collation, '_', 1)), '{collation}', CONCAT('`', key_collation, '`')),
      '{table}', own), '{TRIGGERS}', polled), '{FIRED_TRIGGERS}', IFNULL(fired, '{')), '{JOB_DETAILS}', IFNULL(jobs, '{')),
      '{set}', label) AS filled
  FROM (
    SELECT REPLACE({{ dialect::mysql_json_text("part, '$[1]'") }}, 'f.SCHED_TIME', IF({{ dialect::mysql_json_text("line, '$.has_sched_time'") }} = '1', 'f.SCHED_TIME', 'NULL')) AS body,
      {{ dialect::mysql_json_text("line, '$.has_sched_name'") }} = '1' AS has_sched_name, {{ dialect::mysql_json_text("line, '$.label'") }} AS label,
      {{ dialect::mysql_json_text("line, '$.TRIGGERS[0]'") }} AS polled, {{ dialect::mysql_json_text("line, '$.FIRED_TRIGGERS[0]'") }} AS fired,
      {{ dialect::mysql_json_text("line, '$.JOB_DETAILS[0]'") }} AS jobs,
      {{ dialect::mysql_json_text("line, CONCAT('$.', kind, '[0]')") }} AS own, {{ dialect::mysql_json_text("line, CONCAT('$.', kind, '[1]')") }} AS key_collation
    FROM (SELECT SUBSTRING_INDEX(SUBSTRING_INDEX(@batch, '\\n', n + 1), '\\n', -1) AS line FROM ", @numbers, " numbers WHERE n < @size LIMIT 1000) batch,
      (SELECT JSON_EXTRACT(@template, CONCAT('$[', n, ']')) AS part, {{ dialect::mysql_json_text("@template, CONCAT('$[', n, '][0]')") }} AS kind
        FROM ", @numbers, " numbers WHERE n < JSON_LENGTH(@template) LIMIT 1000) parts LIMIT 10000) pairs LIMIT 10000) qrtz_digest_snapshot
  WHERE LOCATE('{', filled) = 0");

-- A step reads one batch of sets, so that the server's memory does not grow with their number. It first opens the batch's tables with
-- CHECKSUM TABLE ... QUICK, which reads no row of an InnoDB table and reports a locked one without stopping the client.
-- A batch that fails is halved until the set at fault is found.
PREPARE after_failure FROM "SET @done = @done + (@has_failed AND @size = 1),
  @suspect_end = IF(@has_failed, IF(@size > 1, @done + @size, 0), @suspect_end)";
PREPARE choose_size FROM "SET @has_failed = 1, @error = 0, @size = GREATEST(0,
  IF(@done < @suspect_end, CEIL((@suspect_end - @done) / 2), LEAST(CEIL(@set_count / {{ bounds::BATCHES }}), @set_count - @done)))";
PREPARE choose_batch FROM "SET @template = JSON_EXTRACT(@pass, '$.tables'), @expand_batch = IF(@size > 0, @expand, 'SET @sql = NULL'),
  @batch = IF(@size > 0, SUBSTRING_INDEX(SUBSTRING_INDEX(@table_sets, '\\n', @done + @size), '\\n', -CAST(@size AS SIGNED)), '')";
PREPARE plan_opening FROM "SET @sql = IFNULL(CONCAT('CHECKSUM TABLE ', REPLACE(@sql, '{}', ', '), ' QUICK'), 'DO 0')";
-- MariaDB answers 1758 where there was no error to get.
PREPARE choose_parts FROM "SET @error = IF(@size > 0 AND @error <> 1758, @error, 0), @template = CASE
  WHEN @size = 0 THEN '[]'
  WHEN @error IN (0, 1758) THEN REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(CONVERT(JSON_EXTRACT(@pass, '$.parts') USING utf8mb4),
    '{max_groups}', GREATEST({{ bounds::MAX_GROUPS }} DIV GREATEST(@set_count, 1), {{ bounds::LEAST_GROUPS }})),
    '{reading}', @reading), '{now_ms}', {{ sql().now_ms() }}), '{start_ms}', @start_ms), '{watch_ms}', @watch_ms)
  WHEN @size = 1 THEN JSON_ARRAY(JSON_ARRAY('TRIGGERS', CONCAT('SELECT JSON_OBJECT(''qrtz'', ''unread'', {set}, ''pass'', ',
    QUOTE(@pass_name), ', ''is_locked'', ', @error = 1205, ') AS qrtz_digest_snapshot')))
  ELSE '[]' END";
PREPARE plan_reading FROM "SET @sql = IFNULL(REPLACE(@sql, '{}', ' UNION ALL '), 'DO 0')";
PREPARE after_reading FROM "SET @has_failed = @error <> 0, @done = @done + IF(@error = 0, @size, 0)";

-- Between the samples, the nodes of the first sets are read again and again, until one of their tables is locked.
SET @pass = @nodes, @size = LEAST(@set_count, {{ bounds::BATCH_SETS }});
EXECUTE choose_batch; PREPARE expand FROM @expand_batch; EXECUTE expand; EXECUTE plan_opening;
SET @open_nodes = @sql, @template = REPLACE(REPLACE(JSON_EXTRACT(@pass, '$.parts'), '{now_ms}', '{{ sql().now_ms() }}'), '{start_ms}', @start_ms);
EXECUTE expand; EXECUTE plan_reading;
SET @read_nodes = @sql;
PREPARE check_nodes FROM "SET @open_nodes = IF(@error IN (0, 1758), @open_nodes, 'DO 0'), @read_nodes = IF(@error IN (0, 1758), @read_nodes, 'DO 0')";

-- One sample: a row for each connection in use, a row for each client's idle ones, and who waits for whom.
-- Of a running statement it keeps only its kind, Quartz's operation, and which of Quartz's tables it names.
SET @bare = "TRIM(UPPER(REPLACE(REPLACE(REPLACE(REPLACE(CONVERT(LEFT(
  IF(LEFT({text}, 2) = '/*', SUBSTRING({text}, LOCATE('*/', {text}) + 2), {text}), 4000) USING utf8mb4), '`', ''), '\\n', ' '), '\\r', ' '), '\\t', ' ')))";
SET @operation = "IF(tbl IS NULL, NULL, {{ patterns::operation_case() }})";
SET @qualifier = "IF(LOCATE(CONCAT('.', tbl), statement), SUBSTRING_INDEX(LEFT(statement, LOCATE(CONCAT('.', tbl), statement) - 1), ' ', -1), NULL)";
SET @qualifier = CONCAT('IF(FIND_IN_SET(', @qualifier, ', @databases), ', @qualifier, ', LEFT(', @qualifier, ', 0))');
SET @table_in_text = CONCAT("CONVERT(IF(statement LIKE '%TRIGGERS%' OR statement LIKE '%LOCKS%' OR statement LIKE '%JOB_DETAILS%'
  OR statement LIKE '%SCHEDULER_STATE%', ", @table_in_text, ", NULL) USING utf8mb4)");
-- Of a statement that waits for another table it keeps that table's name, from the text before the first string or comment.
SET @head = "SUBSTRING_INDEX(SUBSTRING_INDEX(SUBSTRING_INDEX(SUBSTRING_INDEX(SUBSTRING_INDEX(statement, '''', 1), '""', 1), '/*', 1), '--', 1), '#', 1)";
SET @other_table = REPLACE("IF(wait_kind IS NULL OR tbl IS NOT NULL, NULL, LOWER(LEFT(SUBSTRING_INDEX(SUBSTRING_INDEX(TRIM(CASE
  WHEN {head} LIKE 'UPDATE %' THEN SUBSTRING({head}, 8)
  WHEN {head} REGEXP '^(INSERT|REPLACE).* INTO +[A-Z_]' THEN SUBSTRING({head}, LOCATE(' INTO ', {head}) + 6)
  WHEN LOCATE(' FROM ', {head}) THEN SUBSTRING({head}, LOCATE(' FROM ', {head}) + 6) END), ' ', 1), '(', 1), 129)))", '{head}', @head);
SET @sql = CONCAT("SELECT JSON_OBJECT('qrtz', 'sample', 'at_ms', {{ sql().now_ms() }}) AS qrtz_digest_snapshot",
  IF(@sees_sessions, CONCAT(" UNION ALL
    SELECT JSON_OBJECT('qrtz', 'session', 'at_ms', {{ sql().now_ms() }}, 'user', user, 'host', host, 'database', db, 'connections', COUNT(*),
      'id', busy_id, 'lock_id', MAX(trx_id), 'transaction', MAX(trx_id), 'transaction_ms', MAX(trx_ms), 'is_running', MAX(is_running),
      'is_waiting', MAX(wait_kind IS NOT NULL), 'wait', MAX(wait_kind), 'state_ms', MAX(state_ms), 'newest_state_ms', MIN(state_ms),
      'table', MAX(tbl), 'other_table', MAX(", @other_table, "), 'qualifier', MAX(", @qualifier, "), 'operation', MAX(", @operation, "), 'kind', MAX({{ patterns::kind_case() }}))
    FROM (SELECT connected.*, ", @table_in_text, " AS tbl FROM (
      SELECT CONVERT(p.USER USING utf8mb4) AS user, CONVERT(p.DB USING utf8mb4) AS db,
        CONVERT(IF(p.HOST REGEXP ':[0-9]+$', LEFT(p.HOST, CHAR_LENGTH(p.HOST) - LOCATE(':', REVERSE(p.HOST))), p.HOST) USING utf8mb4) AS host,
        IF(p.COMMAND <> 'Sleep' OR x.trx_id IS NOT NULL, p.ID, NULL) AS busy_id, CONVERT(CONCAT(x.trx_id) USING utf8mb4) AS trx_id,
        TIMESTAMPDIFF(SECOND, x.trx_started, NOW()) * 1000 AS trx_ms, p.COMMAND <> 'Sleep' AS is_running, p.TIME * 1000 AS state_ms,
        CASE WHEN p.STATE LIKE 'Waiting for%metadata lock' THEN 'metadata' WHEN p.STATE = 'Waiting for table level lock' THEN 'table'
          WHEN p.STATE IN ('Waiting for global read lock', 'Waiting for commit lock', 'Waiting for backup lock') THEN 'global'
          WHEN p.STATE = 'Waiting for table flush' THEN 'flush' WHEN x.trx_state = 'LOCK WAIT' THEN 'row'
          WHEN p.STATE LIKE 'Waiting for%lock' THEN 'other' END AS wait_kind,
        ", REPLACE(@bare, '{text}', 'p.INFO'), " AS statement
      FROM information_schema.PROCESSLIST p LEFT JOIN information_schema.INNODB_TRX x ON x.trx_mysql_thread_id = p.ID
      WHERE p.ID <> CONNECTION_ID() AND p.USER NOT IN ('system user', 'event_scheduler')
        AND p.COMMAND NOT IN ('Daemon', 'Binlog Dump', 'Binlog Dump GTID') LIMIT 1000000) connected) sessions
    GROUP BY user, host, db, busy_id"), ''),
  IFNULL(CONCAT(" UNION ALL SELECT JSON_OBJECT('qrtz', 'wait', 'at_ms', {{ sql().now_ms() }},
    'waiter', CONVERT(CONCAT(waiter) USING utf8mb4), 'holder', CONVERT(CONCAT(holder) USING utf8mb4))
    FROM (", @lock_waits, " LIMIT {{ bounds::MAX_LOCKS }}) waits"), ''),
  IF(@sees_threads AND FIND_IN_SET('metadata_locks', @granted), " UNION ALL
    SELECT JSON_OBJECT('qrtz', 'lock', 'at_ms', {{ sql().now_ms() }}, 'object', object, 'scope', CONVERT(OBJECT_TYPE USING utf8mb4),
      'mode', CONVERT(LOCK_TYPE USING utf8mb4), 'is_granted', LOCK_STATUS = 'GRANTED', 'id', PROCESSLIST_ID,
      'user', CONVERT(PROCESSLIST_USER USING utf8mb4), 'host', CONVERT(PROCESSLIST_HOST USING utf8mb4),
      'is_running', PROCESSLIST_COMMAND <> 'Sleep', 'state_ms', PROCESSLIST_TIME * 1000)
    FROM (
      SELECT DISTINCT object, OBJECT_TYPE, LOCK_TYPE, LOCK_STATUS, OWNER_THREAD_ID FROM (
        SELECT DISTINCT CRC32(CONCAT_WS('.', OBJECT_TYPE, OBJECT_SCHEMA, OBJECT_NAME)) AS object FROM performance_schema.metadata_locks
        WHERE LOCK_STATUS = 'PENDING' AND OBJECT_TYPE IN ('TABLE', 'SCHEMA', 'GLOBAL', 'COMMIT', 'BACKUP', 'BACKUP LOCK')) awaited
      STRAIGHT_JOIN performance_schema.metadata_locks ON object = CRC32(CONCAT_WS('.', OBJECT_TYPE, OBJECT_SCHEMA, OBJECT_NAME))
      WHERE LOCK_STATUS IN ('GRANTED', 'PENDING') ORDER BY LOCK_STATUS LIMIT {{ bounds::MAX_LOCKS }}) locks
    JOIN performance_schema.threads ON THREAD_ID = OWNER_THREAD_ID WHERE PROCESSLIST_ID <> CONNECTION_ID()", ''));
PREPARE sample FROM @sql;

-- Each connection's last statements, where the server keeps them: which clients ran Quartz's operations, and who has locked tables.
SET @recent = "(SELECT THREAD_ID, EVENT_ID, EVENT_NAME, TIMER_START, CURRENT_SCHEMA, SQL_TEXT FROM performance_schema.events_statements_history
  UNION ALL SELECT THREAD_ID, EVENT_ID, EVENT_NAME, TIMER_START, CURRENT_SCHEMA, SQL_TEXT FROM performance_schema.events_statements_current
  ) recent JOIN performance_schema.threads USING (THREAD_ID) WHERE PROCESSLIST_ID <> CONNECTION_ID()";
SET @sql = IF(@sees_history, CONCAT("
  SELECT JSON_OBJECT('qrtz', 'ran', 'at_ms', {{ sql().now_ms() }}, 'user', user, 'host', host, 'database', db, 'table', tbl, 'qualifier', qualifier,
    'operation', operation, 'ms_ago', MIN(ms_ago)) AS qrtz_digest_snapshot
  FROM (SELECT named.*, ", @qualifier, " AS qualifier, ", @operation, " AS operation FROM (SELECT texts.*, ", @table_in_text, " AS tbl FROM (
    SELECT CONVERT(PROCESSLIST_USER USING utf8mb4) AS user, CONVERT(PROCESSLIST_HOST USING utf8mb4) AS host,
      CONVERT(CURRENT_SCHEMA USING utf8mb4) AS db, ", REPLACE(@bare, '{text}', 'SQL_TEXT'), " AS statement,
      CAST((SELECT MAX(TIMER_START) FROM performance_schema.events_statements_current) DIV 1000000000 AS SIGNED)
        - CAST(TIMER_START DIV 1000000000 AS SIGNED) AS ms_ago
    FROM ", @recent, " LIMIT 1000000) texts LIMIT 1000000) named) operations
  WHERE operation IS NOT NULL AND ms_ago IS NOT NULL GROUP BY user, host, db, tbl, qualifier, operation
  UNION ALL SELECT JSON_OBJECT('qrtz', 'locker', 'at_ms', {{ sql().now_ms() }}, 'id', MAX(PROCESSLIST_ID),
    'user', CONVERT(MAX(PROCESSLIST_USER) USING utf8mb4), 'host', CONVERT(MAX(PROCESSLIST_HOST) USING utf8mb4),
    'kind', IF(MAX(EVENT_NAME = 'statement/sql/flush'), 'flush', 'lock'),
    'is_running', MAX(PROCESSLIST_COMMAND <> 'Sleep'), 'state_ms', MAX(PROCESSLIST_TIME) * 1000)
  FROM ", @recent, " AND (EVENT_NAME IN ('statement/sql/lock_tables', 'statement/sql/unlock_tables')
    OR (EVENT_NAME = 'statement/sql/flush' AND (UPPER(SQL_TEXT) LIKE '%READ%LOCK%' OR UPPER(SQL_TEXT) LIKE '%FOR%EXPORT%')))
  GROUP BY THREAD_ID HAVING MAX(EVENT_ID) > MAX(IF(EVENT_NAME = 'statement/sql/unlock_tables', EVENT_ID, 0))"), 'DO 0');
SET @history = @sql;
PREPARE history FROM @history;

-- The server's own statistics. It has replaced each value in their text with a question mark, but they leave out prepared statements.
-- Those keep their values, so plain strings and numbers are removed here. A text with any other string or a comment is not printed.
SET @prepared_text = IF(VERSION() LIKE '5.%', 'NULL', "IF(HEX(SQL_TEXT) REGEXP '^(..)*(22|23|5C|2D2D|2F2A)' OR OCTET_LENGTH(SQL_TEXT) >= 1000, NULL,
  REGEXP_REPLACE(REGEXP_REPLACE(CONVERT(SQL_TEXT USING utf8mb4), '(''[^'']*'')+', '?'), '(?<![[:alnum:]_$])[0-9][[:alnum:]_.]*', '?'))");
SET @sql = CONCAT("SELECT JSON_OBJECT('qrtz', 'counters', 'reading', @reading + 0, 'at_ms', {{ sql().now_ms() }},
    'refused_connections', (SELECT CAST(VARIABLE_VALUE AS UNSIGNED)
      FROM ", @system, ".global_status WHERE UPPER(VARIABLE_NAME) = 'CONNECTION_ERRORS_MAX_CONNECTIONS'),
    'uptime_s', (SELECT CAST(VARIABLE_VALUE AS UNSIGNED) FROM ", @system, ".global_status WHERE UPPER(VARIABLE_NAME) = 'UPTIME')) AS qrtz_digest_snapshot",
  IF(@sees_statements, CONCAT(" UNION ALL SELECT JSON_OBJECT('qrtz', 'done', 'part', 'statements', 'reading', @reading + 0) UNION ALL
    SELECT JSON_OBJECT('qrtz', 'statement', 'reading', @reading + 0, 'database', CONVERT(SCHEMA_NAME USING utf8mb4),
      'id', CONVERT(DIGEST USING utf8mb4), 'calls', COUNT_STAR, 'time_us', SUM_TIMER_WAIT DIV 1000000, 'errors', SUM_ERRORS,
      'rows_examined', SUM_ROWS_EXAMINED, 'rows_returned', SUM_ROWS_SENT + SUM_ROWS_AFFECTED,
      'since_s', CAST(UNIX_TIMESTAMP(FIRST_SEEN) AS SIGNED), 'last_ms', CAST(UNIX_TIMESTAMP(LAST_SEEN) * 1000 AS SIGNED),
      'text', IF(@reading = 2, CONVERT(DIGEST_TEXT USING utf8mb4), NULL))
    FROM (SELECT d.*, CONVERT(UPPER(DIGEST_TEXT) USING utf8mb4) AS statement FROM performance_schema.events_statements_summary_by_digest d
      WHERE DIGEST_TEXT REGEXP '^[( ]*(SELECT|INSERT|UPDATE|DELETE|WITH|SET STATEMENT)' AND DIGEST_TEXT NOT LIKE '%qrtz_digest_snapshot%' LIMIT 1000000) digests
    WHERE ", @table_in_text, " IS NOT NULL"), ''),
  IF(@sees_prepared, CONCAT(" UNION ALL
    SELECT JSON_OBJECT('qrtz', 'executions', 'reading', @reading + 0, 'user', CONVERT(USER USING utf8mb4), 'calls', COUNT_STAR)
    FROM performance_schema.events_statements_summary_by_user_by_event_name WHERE EVENT_NAME = 'statement/com/Execute' AND COUNT_STAR > 0 UNION ALL
    SELECT JSON_OBJECT('qrtz', 'prepared', 'reading', @reading + 0, 'database', CONVERT(PROCESSLIST_DB USING utf8mb4),
      'id', CONVERT(CONCAT(OWNER_THREAD_ID, '.', STATEMENT_ID) USING utf8mb4), 'calls', COUNT_EXECUTE, 'time_us', SUM_TIMER_EXECUTE DIV 1000000,
      'errors', SUM_ERRORS, 'rows_examined', SUM_ROWS_EXAMINED, 'rows_returned', SUM_ROWS_SENT + SUM_ROWS_AFFECTED,
      'text', IF(@reading = 2, CONVERT(", @prepared_text, " USING utf8mb4), NULL))
    FROM (SELECT i.*, PROCESSLIST_DB, ", REPLACE(@bare, '{text}', 'SQL_TEXT'), " AS statement
      FROM performance_schema.prepared_statements_instances i JOIN performance_schema.threads ON THREAD_ID = OWNER_THREAD_ID
      WHERE COUNT_EXECUTE > 0 AND PROCESSLIST_ID <> CONNECTION_ID() LIMIT 1000000) instances
    WHERE statement NOT LIKE '%QRTZ_DIGEST_SNAPSHOT%' AND ", @table_in_text, " IS NOT NULL"), ''));
PREPARE statistics FROM @sql;

-- From here on each line goes to the server at once. Steps for which no set is left do nothing.
-- InnoDB refreshes its list of transactions only after 0.1 s without a reader.
DELIMITER //
{{ first_samples() }}
SET @reading = 1//
{{ pass_steps("counts") }}
SET @watch_ms = {{ sql().now_ms() }}; EXECUTE statistics//
{{ other_samples() }}
SET @reading = 2; EXECUTE statistics//
{{ pass_steps("counts") }}
{{ pass_steps("jobs") }}
{{ pass_steps("orphans") }}
DELIMITER ;

-- A second scheduler outside a cluster shows only when it polls, and one that found nothing sleeps for up to 30 s. So where
-- Quartz calls itself NON_CLUSTERED and its user is connected from several hosts, the history is watched for that long.
SET @has_peers = 0;
SET @sql = IF(@sees_history, CONCAT("SET @has_peers = (SELECT COUNT(DISTINCT PROCESSLIST_HOST) > COUNT(DISTINCT PROCESSLIST_USER)
  FROM performance_schema.threads WHERE PROCESSLIST_USER IN (SELECT PROCESSLIST_USER FROM ", @recent, "
    AND (SQL_TEXT LIKE '%FIRED_TRIGGERS%ENTRY_ID = _NON_CLUSTERED%' OR SQL_TEXT LIKE 'INSERT INTO%FIRED_TRIGGERS%NON_CLUSTERED%')))"), 'DO 0');
PREPARE step FROM @sql;
EXECUTE step;
SET @sql = IF(@has_peers, @history, 'DO 0');
PREPARE history FROM @sql;
{{ watch_of_peers() }}
{{ runs() }}
{{ catalog() }}
SELECT JSON_OBJECT('qrtz', 'end') AS qrtz_digest_snapshot;
