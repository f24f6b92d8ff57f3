-- Settings of this session only. Plain reads at READ COMMITTED take no row locks.
SET NAMES utf8mb4;
SET SESSION sql_mode = '', autocommit = 1, time_zone = 'SYSTEM', lock_wait_timeout = <LOCK_TIMEOUT_S>, sql_big_selects = 1,
  sql_select_limit = 1000000, group_concat_max_len = 67108864, long_query_time = <STATEMENT_TIMEOUT_S>;
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;
SET @mariadb = VERSION() LIKE '%MariaDB%';
SET @sql = IF(@mariadb, 'SET max_statement_time = <STATEMENT_TIMEOUT_S>', 'SET max_execution_time = <STATEMENT_TIMEOUT_S>000');
PREPARE step FROM @sql; EXECUTE step;
SET @now = '(UNIX_TIMESTAMP() * 1000 + MICROSECOND(NOW(6)) DIV 1000)';

SELECT JSON_OBJECT('qrtz', 'snapshot', 'format', <FORMAT>, 'engine', 'mysql', 'backslash', '\\', 'samples', <SAMPLES>,
  'at_ms', UNIX_TIMESTAMP() * 1000) AS qrtz_digest_snapshot;

-- The client stops at the first error, so each privilege is tested before it is used.
-- USER_PRIVILEGES leaves out what a role gives, but only PROCESS shows the sessions of other users.
SET @account = LEFT(CURRENT_USER(), CHAR_LENGTH(CURRENT_USER()) - CHAR_LENGTH(SUBSTRING_INDEX(CURRENT_USER(), '@', -1)) - 1);
SET @grantee = CONCAT("'", @account, "'@'", SUBSTRING_INDEX(CURRENT_USER(), '@', -1), "'");
SET @sees_sessions = EXISTS (
    SELECT 1 FROM information_schema.USER_PRIVILEGES WHERE PRIVILEGE_TYPE = 'PROCESS' AND HEX(GRANTEE) = HEX(@grantee))
  OR EXISTS (
    SELECT 1 FROM information_schema.PROCESSLIST
    WHERE HEX(USER) <> HEX(@account) AND ID <> CONNECTION_ID() AND LOCATE(CONCAT(HEX(USER), '40'), HEX(USER())) <> 1);
SET @sees_statements = @@performance_schema AND EXISTS (
  SELECT 1 FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = 'performance_schema'
    AND TABLE_NAME = 'events_statements_summary_by_digest' AND PRIVILEGES LIKE '%select%');
SET @lock_waits = CASE
  WHEN NOT @sees_sessions THEN NULL
  WHEN @mariadb OR VERSION() LIKE '5.%'
    THEN 'SELECT requesting_trx_id AS waiter, blocking_trx_id AS holder FROM information_schema.INNODB_LOCK_WAITS'
  WHEN @@performance_schema AND EXISTS (SELECT 1 FROM information_schema.COLUMNS
      WHERE TABLE_SCHEMA = 'performance_schema' AND TABLE_NAME = 'data_lock_waits' AND PRIVILEGES LIKE '%select%')
    THEN 'SELECT REQUESTING_ENGINE_TRANSACTION_ID AS waiter, BLOCKING_ENGINE_TRANSACTION_ID AS holder
          FROM performance_schema.data_lock_waits' END;
SET @system = IF(@mariadb, 'information_schema', 'performance_schema');

SELECT JSON_OBJECT('qrtz', 'server', 'version', VERSION(), 'account', CONVERT(@grantee USING utf8mb4),
  'max_connections', @@max_connections, 'is_read_only', @@GLOBAL.read_only OR @@innodb_read_only,
  'sees_sessions', IF(@sees_sessions, 1, 0),
  'keeps_statements', IF(@@performance_schema, 1, 0), 'sees_statements', IF(@sees_statements, 1, 0)) AS qrtz_digest_snapshot;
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
  SELECT c.*, LEFT(name, CHAR_LENGTH(name) - CHAR_LENGTH(kind)) AS prefix, t.ENGINE = 'InnoDB' AND is_plain AS is_safe,
    IF(t.ENGINE = 'InnoDB' AND is_plain AND is_granted, CONCAT('`', db, '`.`', name, '`'), NULL) AS readable
  FROM (
    SELECT CONVERT(TABLE_SCHEMA USING utf8mb4) AS db, CONVERT(TABLE_NAME USING utf8mb4) AS name,
      MAX(CASE UPPER(COLUMN_NAME) WHEN 'TRIGGER_STATE' THEN 'TRIGGERS' WHEN 'ENTRY_ID' THEN 'FIRED_TRIGGERS'
        WHEN 'LAST_CHECKIN_TIME' THEN 'SCHEDULER_STATE' WHEN 'LOCK_NAME' THEN 'LOCKS' WHEN 'JOB_CLASS_NAME' THEN 'JOB_DETAILS'
        WHEN 'CRON_EXPRESSION' THEN 'CRON_TRIGGERS' WHEN 'TIMES_TRIGGERED' THEN 'SIMPLE_TRIGGERS'
        WHEN 'STR_PROP_1' THEN 'SIMPROP_TRIGGERS' WHEN 'BLOB_DATA' THEN 'BLOB_TRIGGERS' END) AS kind,
      SUM(UPPER(COLUMN_NAME) IN ('TRIGGER_GROUP', 'NEXT_FIRE_TIME', 'PREV_FIRE_TIME', 'MISFIRE_INSTR')) AS trigger_columns,
      MAX(UPPER(COLUMN_NAME) = 'SCHED_NAME') AS has_sched_name, MIN(PRIVILEGES LIKE '%select%') AS is_granted,
      MIN(HEX(CONCAT(TABLE_SCHEMA, TABLE_NAME)) NOT REGEXP '^(..)*(22|27|5C|60|7B)') AS is_plain
    FROM information_schema.COLUMNS WHERE ", @named, "
    GROUP BY HEX(TABLE_SCHEMA), HEX(TABLE_NAME), db, name) c
  JOIN (
    SELECT HEX(TABLE_SCHEMA) AS hex_db, HEX(TABLE_NAME) AS hex_name, ENGINE FROM information_schema.TABLES
    WHERE ", @named, " AND TABLE_TYPE <> 'VIEW' LIMIT 1000000) t ON hex_db = HEX(db) AND hex_name = HEX(name)
  WHERE HEX(UPPER(RIGHT(name, CHAR_LENGTH(kind)))) = HEX(kind)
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

-- What is read from each set of tables: counts and times, and never a name of a job or trigger.
-- Java stores milliseconds since 1970, and .NET ten-thousandths of them since the year 1.
SET @count_triggers = "
  SELECT JSON_OBJECT('qrtz', 'triggers', {set}, 'reading', @reading + 0, 'scheduler', CONVERT(t.SCHED_NAME USING utf8mb4),
    'state', CONVERT(TRIGGER_STATE USING utf8mb4), 'total', COUNT(*),
    'due', COUNT(IF(NEXT_FIRE_TIME BETWEEN 1 AND IF(NEXT_FIRE_TIME > 1e17, @due_ticks, @due_ms), 1, NULL)),
    'overdue', COUNT(IF(NEXT_FIRE_TIME BETWEEN 1 AND IF(NEXT_FIRE_TIME > 1e17, @late_ticks, @late_ms), 1, NULL)),
    'misfired', COUNT(IF(NEXT_FIRE_TIME BETWEEN 1 AND IF(NEXT_FIRE_TIME > 1e17, @late_ticks, @late_ms) AND MISFIRE_INSTR <> -1, 1, NULL)),
    'next_fire', MIN(IF(NEXT_FIRE_TIME > 0, NEXT_FIRE_TIME, NULL)), 'last_fire', MAX(PREV_FIRE_TIME))
  FROM {TRIGGERS} t GROUP BY CONCAT(t.SCHED_NAME), CONCAT(TRIGGER_STATE)
  UNION ALL SELECT JSON_OBJECT('qrtz', 'counted', {set}, 'reading', @reading + 0, 'at_ms', @due_ms + 0)";
SET @count_firings = "
  SELECT JSON_OBJECT('qrtz', 'firings', {set}, 'reading', @reading + 0, 'scheduler', CONVERT(f.SCHED_NAME USING utf8mb4),
    'executing', COUNT(IF(STATE = 'EXECUTING', 1, NULL)), 'oldest', MIN(IF(STATE = 'EXECUTING', FIRED_TIME, NULL)), 'newest', MAX(FIRED_TIME))
  FROM {FIRED_TRIGGERS} f GROUP BY CONCAT(f.SCHED_NAME)
  UNION ALL SELECT JSON_OBJECT('qrtz', 'unattended', {set}, 'reading', @reading + 0, 'scheduler', CONVERT(t.SCHED_NAME USING utf8mb4),
    'acquired', COUNT(IF(TRIGGER_STATE = 'ACQUIRED', 1, NULL)), 'blocked', COUNT(IF(TRIGGER_STATE = 'BLOCKED', 1, NULL)))
  FROM {TRIGGERS} t WHERE TRIGGER_STATE IN ('ACQUIRED', 'BLOCKED') AND NOT EXISTS (
    SELECT 1 FROM {FIRED_TRIGGERS} f WHERE f.SCHED_NAME = t.SCHED_NAME AND IF(TRIGGER_STATE = 'ACQUIRED',
      f.TRIGGER_NAME = t.TRIGGER_NAME AND f.TRIGGER_GROUP = t.TRIGGER_GROUP, f.JOB_NAME = t.JOB_NAME AND f.JOB_GROUP = t.JOB_GROUP))
  GROUP BY CONCAT(t.SCHED_NAME)";
SET @list_nodes = "
  SELECT JSON_OBJECT('qrtz', 'node', {set}, 'reading', @reading + 0, 'scheduler', CONVERT(f.SCHED_NAME USING utf8mb4),
    'name', CONVERT(INSTANCE_NAME USING utf8mb4), 'checked_in', LAST_CHECKIN_TIME, 'interval_ms', CHECKIN_INTERVAL)
  FROM {SCHEDULER_STATE} f";
SET @lacks = "NOT EXISTS (SELECT 1 FROM {detail} f
    WHERE f.SCHED_NAME = t.SCHED_NAME AND f.TRIGGER_NAME = t.TRIGGER_NAME AND f.TRIGGER_GROUP = t.TRIGGER_GROUP)";
SET @count_orphans = "
  SELECT JSON_OBJECT('qrtz', 'orphans', {set}, 'scheduler', CONVERT(t.SCHED_NAME USING utf8mb4), 'total', COUNT(*))
  FROM {TRIGGERS} t WHERE CASE {lacks} ELSE 0 END GROUP BY CONCAT(t.SCHED_NAME)";

-- Quartz 1.x has no SCHED_NAME. A part whose table cannot be read becomes NULL, and CONCAT_WS leaves it out.
SET @counts = NULL, @orphans = NULL, @table_in_text = NULL, @any_table = NULL;
SET @sql = CONCAT("
  SELECT GROUP_CONCAT(IF(has_sched_name, counts, REPLACE(REPLACE(counts, 't.SCHED_NAME', @blank), 'f.SCHED_NAME', @blank)) SEPARATOR ' UNION ALL '),
    GROUP_CONCAT(IF(has_sched_name, orphans, REPLACE(REPLACE(orphans, 't.SCHED_NAME', @blank), 'f.SCHED_NAME', @blank)) SEPARATOR ' UNION ALL ')
  INTO @counts, @orphans FROM (
    SELECT has_sched_name,
      REPLACE(REPLACE(CONCAT_WS(' UNION ALL ', @count_triggers, REPLACE(@count_firings, '{FIRED_TRIGGERS}', fired),
        REPLACE(@list_nodes, '{SCHEDULER_STATE}', nodes)), '{TRIGGERS}', polled), '{set}', label) AS counts,
      REPLACE(REPLACE(REPLACE(@count_orphans, '{lacks}', lacks), '{TRIGGERS}', polled), '{set}', label) AS orphans
    FROM (
      SELECT CONCAT_WS(', ', QUOTE('schema'), QUOTE(db), QUOTE('prefix'), QUOTE(prefix)) AS label, MIN(has_sched_name) AS has_sched_name,
        MAX(IF(kind = 'TRIGGERS', readable, NULL)) AS polled, MAX(IF(kind = 'FIRED_TRIGGERS', readable, NULL)) AS fired,
        MAX(IF(kind = 'SCHEDULER_STATE', readable, NULL)) AS nodes,
        GROUP_CONCAT(CONCAT('WHEN TRIGGER_TYPE IN (', CASE kind WHEN 'CRON_TRIGGERS' THEN QUOTE('CRON') WHEN 'SIMPLE_TRIGGERS' THEN QUOTE('SIMPLE')
            WHEN 'BLOB_TRIGGERS' THEN QUOTE('BLOB') WHEN 'SIMPROP_TRIGGERS' THEN CONCAT_WS(', ', QUOTE('CAL_INT'), QUOTE('DAILY_I'), QUOTE('RECUR')) END,
          ') THEN ', REPLACE(@lacks, '{detail}', readable)) SEPARATOR ' ') AS lacks
      FROM ", @tables, " GROUP BY HEX(db), HEX(prefix), db, prefix) sets) statements");
SET @blank = "''";
SET @sql = REPLACE(@sql, '@blank', QUOTE(@blank)), @sql = REPLACE(@sql, '@lacks', QUOTE(@lacks));
SET @sql = REPLACE(REPLACE(@sql, '@count_triggers', QUOTE(@count_triggers)), '@count_firings', QUOTE(@count_firings));
SET @sql = REPLACE(REPLACE(@sql, '@list_nodes', QUOTE(@list_nodes)), '@count_orphans', QUOTE(@count_orphans));
PREPARE step FROM @sql; EXECUTE step;
SET @sql = CONCAT("
  SELECT GROUP_CONCAT(CONCAT('WHEN LOCATE(', QUOTE(upper_name), ', UPPER(LEFT(p.INFO, 4000))) THEN ', QUOTE(upper_name))
      ORDER BY CHAR_LENGTH(upper_name) DESC SEPARATOR ' '),
    GROUP_CONCAT(CONCAT('LOCATE(', QUOTE(upper_name), ', UPPER(DIGEST_TEXT))') SEPARATOR ' OR ')
  INTO @table_in_text, @any_table FROM (SELECT DISTINCT UPPER(name) AS upper_name FROM ", @tables, " WHERE is_plain) names");
PREPARE step FROM @sql; EXECUTE step;

-- One sample: a row for each connection in use, a row for each client's idle ones, and who waits for whom.
-- Of a running statement it keeps only which of Quartz's tables it names.
SET @sql = CONCAT("SELECT JSON_OBJECT('qrtz', 'sample', 'at_ms', ", @now, ") AS qrtz_digest_snapshot",
  IF(@sees_sessions, CONCAT(" UNION ALL
    SELECT JSON_OBJECT('qrtz', 'session', 'at_ms', ", @now, ", 'user', user, 'host', host, 'database', db, 'connections', COUNT(*),
      'id', busy_id, 'lock_id', MAX(trx_id), 'transaction', MAX(trx_id), 'transaction_ms', MAX(trx_ms), 'is_running', MAX(is_running),
      'is_waiting', MAX(is_waiting), 'state_ms', MAX(state_ms), 'table', MAX(tbl))
    FROM (
      SELECT CONVERT(p.USER USING utf8mb4) AS user, CONVERT(p.DB USING utf8mb4) AS db,
        CONVERT(IF(p.HOST REGEXP ':[0-9]+$', LEFT(p.HOST, CHAR_LENGTH(p.HOST) - LOCATE(':', REVERSE(p.HOST))), p.HOST) USING utf8mb4) AS host,
        IF(p.COMMAND <> 'Sleep' OR x.trx_id IS NOT NULL, p.ID, NULL) AS busy_id, CONVERT(CONCAT(x.trx_id) USING utf8mb4) AS trx_id,
        TIMESTAMPDIFF(SECOND, x.trx_started, NOW()) * 1000 AS trx_ms, p.COMMAND <> 'Sleep' AS is_running, p.TIME * 1000 AS state_ms,
        IFNULL(x.trx_state = 'LOCK WAIT' OR p.STATE LIKE 'Waiting for%lock' OR p.STATE LIKE 'Waiting for table flush', 0) AS is_waiting,
        CONVERT(", IFNULL(CONCAT('CASE ', @table_in_text, ' END'), 'NULL'), " USING utf8mb4) AS tbl
      FROM information_schema.PROCESSLIST p LEFT JOIN information_schema.INNODB_TRX x ON x.trx_mysql_thread_id = p.ID
      WHERE p.ID <> CONNECTION_ID() AND p.USER NOT IN ('system user', 'event_scheduler')
        AND p.COMMAND NOT IN ('Daemon', 'Binlog Dump', 'Binlog Dump GTID')) sessions
    GROUP BY user, host, db, busy_id"), ''),
  IFNULL(CONCAT(" UNION ALL SELECT JSON_OBJECT('qrtz', 'wait', 'at_ms', ", @now, ",
    'waiter', CONVERT(CONCAT(waiter) USING utf8mb4), 'holder', CONVERT(CONCAT(holder) USING utf8mb4))
    FROM (", @lock_waits, " LIMIT 2000) waits"), ''));
PREPARE sample FROM @sql;

-- The server's own statistics. It has replaced each value in their text with a question mark.
SET @sql = CONCAT("SELECT JSON_OBJECT('qrtz', 'counters', 'reading', @reading + 0, 'refused_connections', (SELECT CAST(VARIABLE_VALUE AS UNSIGNED)
    FROM ", @system, ".global_status WHERE UPPER(VARIABLE_NAME) = 'CONNECTION_ERRORS_MAX_CONNECTIONS'),
    'uptime_s', (SELECT CAST(VARIABLE_VALUE AS UNSIGNED) FROM ", @system, ".global_status WHERE UPPER(VARIABLE_NAME) = 'UPTIME')) AS qrtz_digest_snapshot",
  IF(@sees_statements, CONCAT(" UNION ALL SELECT JSON_OBJECT('qrtz', 'done', 'part', 'statements', 'reading', @reading + 0) UNION ALL
    SELECT JSON_OBJECT('qrtz', 'statement', 'reading', @reading + 0, 'database', CONVERT(SCHEMA_NAME USING utf8mb4),
      'id', CONVERT(DIGEST USING utf8mb4), 'calls', COUNT_STAR, 'time_us', SUM_TIMER_WAIT DIV 1000000, 'errors', SUM_ERRORS,
      'rows_examined', SUM_ROWS_EXAMINED, 'rows_returned', SUM_ROWS_SENT + SUM_ROWS_AFFECTED,
      'since_s', CAST(UNIX_TIMESTAMP(FIRST_SEEN) AS SIGNED),
      'text', IF(@reading = 2, CONVERT(DIGEST_TEXT USING utf8mb4), NULL))
    FROM performance_schema.events_statements_summary_by_digest
    WHERE (", IFNULL(@any_table, '0'), ") AND DIGEST_TEXT REGEXP '^[( ]*(SELECT|INSERT|UPDATE|DELETE|WITH|SET STATEMENT)'
      AND DIGEST_TEXT NOT LIKE '%qrtz_digest_snapshot%'"), ''));
PREPARE statistics FROM @sql;
SET @clock = CONCAT('SELECT @due_ms - <OVERDUE_MS>, @due_ms * 10000 + <TICKS_AT_EPOCH>, (@due_ms - <OVERDUE_MS>) * 10000 + <TICKS_AT_EPOCH>
  INTO @late_ms, @due_ticks, @late_ticks');
SET @counts = CONCAT("SELECT JSON_OBJECT('qrtz', 'done', 'part', 'counts') AS qrtz_digest_snapshot", IFNULL(CONCAT(' UNION ALL ', @counts), ''));
SET @orphans = CONCAT("SELECT JSON_OBJECT('qrtz', 'done', 'part', 'orphans') AS qrtz_digest_snapshot", IFNULL(CONCAT(' UNION ALL ', @orphans), ''));

-- A few samples come first, so that a lock which keeps this script from the tables is on record.
-- InnoDB refreshes its list of transactions only after 0.1 s without a reader.
<FIRST_SAMPLES>
SET @reading = 1, @due_ms = UNIX_TIMESTAMP() * 1000 + MICROSECOND(NOW(6)) DIV 1000;
PREPARE step FROM @clock; EXECUTE step; PREPARE step FROM @counts; EXECUTE step;
EXECUTE statistics;
<OTHER_SAMPLES>
SET @reading = 2, @due_ms = UNIX_TIMESTAMP() * 1000 + MICROSECOND(NOW(6)) DIV 1000;
EXECUTE statistics;
PREPARE step FROM @clock; EXECUTE step; PREPARE step FROM @counts; EXECUTE step;
PREPARE step FROM @orphans; EXECUTE step;
DEALLOCATE PREPARE step; DEALLOCATE PREPARE sample; DEALLOCATE PREPARE statistics;
SELECT JSON_OBJECT('qrtz', 'end') AS qrtz_digest_snapshot;
