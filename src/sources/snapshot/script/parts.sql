-- What is read from one set of Quartz's tables, on every server. `parts.rs` explains the notation.

-- counts TRIGGERS
SELECT $OBJECT('qrtz', 'counted', {set}, 'reading', {reading}, 'at_ms', {now_ms}) AS qrtz_digest_snapshot

-- counts TRIGGERS
SELECT $OBJECT('qrtz', 'triggers', {set}, 'reading', {reading}, 'scheduler', $TEXT(scheduler), 'state', $TEXT(state),
  'total', total, 'due', due, 'overdue', overdue, 'misfired', misfired, 'next_fire', next_fire, 'last_fire', last_fire,
  'due_soon', due_soon, 'due_soon_again', due_soon_again, 'late', late, 'passed_over', passed_over,
  'fired', fired, 'fired_in_minutes', fired_in_minutes, 'fired_in_hours', fired_in_hours)
FROM (
  SELECT CONCAT(t.SCHED_NAME) AS scheduler, CONCAT(TRIGGER_STATE) AS state, COUNT(*) AS total,
    COUNT(CASE WHEN $UNTIL(NEXT_FIRE_TIME, {now_ms}) THEN 1 END) AS due,
    COUNT(CASE WHEN $UNTIL(NEXT_FIRE_TIME, {now_ms} - <OVERDUE_MS>) THEN 1 END) AS overdue,
    COUNT(CASE WHEN $UNTIL(NEXT_FIRE_TIME, {now_ms} - <OVERDUE_MS>) AND MISFIRE_INSTR <> -1 THEN 1 END) AS misfired,
    MIN(CASE WHEN NEXT_FIRE_TIME > 0 THEN NEXT_FIRE_TIME END) AS next_fire, MAX(PREV_FIRE_TIME) AS last_fire,
    COUNT(CASE WHEN $UNTIL(NEXT_FIRE_TIME, {now_ms} + <WATCH_MS> - <LATE_MS>) THEN 1 END) AS due_soon,
    COUNT(CASE WHEN $UNTIL(NEXT_FIRE_TIME, {now_ms} + <WATCH_MS> - <LATE_MS>) AND PREV_FIRE_TIME > 0 THEN 1 END) AS due_soon_again,
    COUNT(CASE WHEN $UNTIL(NEXT_FIRE_TIME, {now_ms} - <LATE_MS>) THEN 1 END) AS late,
    COUNT(CASE WHEN $UNTIL(NEXT_FIRE_TIME, {watch_ms}) THEN 1 END) AS passed_over,
    COUNT(CASE WHEN $AFTER(PREV_FIRE_TIME, {watch_ms}) THEN 1 END) AS fired,
    COUNT(CASE WHEN $AFTER(PREV_FIRE_TIME, {start_ms} - <MINUTES_MS>) THEN 1 END) AS fired_in_minutes,
    COUNT(CASE WHEN $AFTER(PREV_FIRE_TIME, {start_ms} - <HOURS_MS>) THEN 1 END) AS fired_in_hours
  FROM {TRIGGERS} t GROUP BY 1, 2) grouped

-- counts FIRED_TRIGGERS
SELECT $OBJECT('qrtz', 'firings', {set}, 'reading', {reading}, 'scheduler', $TEXT(scheduler),
  'executing', executing, 'oldest', oldest, 'newest', newest)
FROM (
  SELECT CONCAT(f.SCHED_NAME) AS scheduler, COUNT(CASE WHEN STATE = 'EXECUTING' THEN 1 END) AS executing,
    MIN(CASE WHEN STATE = 'EXECUTING' THEN FIRED_TIME END) AS oldest, MAX(FIRED_TIME) AS newest
  FROM {FIRED_TRIGGERS} f GROUP BY 1) grouped

-- counts FIRED_TRIGGERS
SELECT $OBJECT('qrtz', 'unattended', {set}, 'reading', {reading}, 'scheduler', $TEXT(scheduler), 'acquired', acquired, 'blocked', blocked)
FROM (
  SELECT CONCAT(t.SCHED_NAME) AS scheduler, COUNT(CASE WHEN TRIGGER_STATE = 'ACQUIRED' THEN 1 END) AS acquired,
    COUNT(CASE WHEN TRIGGER_STATE = 'BLOCKED' THEN 1 END) AS blocked
  FROM {TRIGGERS} t
  WHERE TRIGGER_STATE IN ('ACQUIRED', 'BLOCKED') AND CASE WHEN TRIGGER_STATE = 'ACQUIRED'
    THEN $KEY(t.SCHED_NAME, t.TRIGGER_GROUP, t.TRIGGER_NAME) NOT IN (
      SELECT $KEY(f.SCHED_NAME, f.TRIGGER_GROUP, f.TRIGGER_NAME) FROM {FIRED_TRIGGERS} f)
    ELSE $KEY(t.SCHED_NAME, t.JOB_GROUP, t.JOB_NAME) NOT IN (
      SELECT $KEY(f.SCHED_NAME, f.JOB_GROUP, f.JOB_NAME) FROM {FIRED_TRIGGERS} f) END
  GROUP BY 1) grouped

-- counts SCHEDULER_STATE
SELECT $OBJECT('qrtz', 'node', {set}, 'reading', {reading}, 'scheduler', $TEXT(o.SCHED_NAME), 'name', $TEXT(INSTANCE_NAME),
  'checked_in', LAST_CHECKIN_TIME, 'interval_ms', CHECKIN_INTERVAL)
FROM {table} o

-- nodes SCHEDULER_STATE
SELECT $OBJECT('qrtz', 'checkin', {set}, 'at_ms', {now_ms}, 'scheduler', $TEXT(scheduler), 'node', $TEXT(node),
  'checked_in', checked_in) AS qrtz_digest_snapshot
FROM (
  SELECT o.SCHED_NAME AS scheduler, INSTANCE_NAME AS node, LAST_CHECKIN_TIME AS checked_in
  FROM {table} o ORDER BY 3 DESC LIMIT <MAX_NODES>) newest

-- counts,nodes FIRED_TRIGGERS
SELECT $OBJECT('qrtz', 'work', {set}, 'at_ms', {now_ms}, 'scheduler', $TEXT(scheduler), 'node', $TEXT(node), 'running', running,
  'oldest_start', oldest_start, 'newest_start', newest_start, 'acquired', acquired,
  'late_ms', late_ms, 'recent_late_ms', recent_late_ms) AS qrtz_digest_snapshot
FROM (
  SELECT CONCAT(f.SCHED_NAME) AS scheduler, CONCAT(INSTANCE_NAME) AS node, COUNT(CASE WHEN STATE = 'EXECUTING' THEN 1 END) AS running,
    MIN(CASE WHEN STATE = 'EXECUTING' THEN FIRED_TIME END) AS oldest_start,
    MAX(CASE WHEN STATE = 'EXECUTING' THEN FIRED_TIME END) AS newest_start,
    MAX(CASE WHEN STATE = 'ACQUIRED' THEN FIRED_TIME END) AS acquired,
    MAX(CASE WHEN STATE = 'EXECUTING' AND f.SCHED_TIME > 0 THEN $MS(FIRED_TIME) - $MS(f.SCHED_TIME) END) AS late_ms,
    MAX(CASE WHEN $AFTER(FIRED_TIME, {start_ms}) AND f.SCHED_TIME > 0 AND (STATE = 'EXECUTING' OR FIRED_TIME > f.SCHED_TIME)
      THEN $MS(FIRED_TIME) - $MS(f.SCHED_TIME) END) AS recent_late_ms
  FROM {FIRED_TRIGGERS} f GROUP BY 1, 2 ORDER BY MAX(FIRED_TIME) DESC LIMIT <MAX_NODES>) grouped

-- jobs JOB_DETAILS
SELECT $OBJECT('qrtz', 'jobs', {set}, 'at_ms', {now_ms}, 'max_triggers', <MAX_CLASSIFIED>) AS qrtz_digest_snapshot
FROM (SELECT COUNT(*) FROM {table} o WHERE 1 = 0) readable

-- jobs JOB_DETAILS
SELECT $OBJECT('qrtz', 'class', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(class), 'triggers', total,
  'is_nonconcurrent', is_nonconcurrent, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, COUNT(*) AS total,
    MAX($FLAG(o.IS_NONCONCURRENT)) AS is_nonconcurrent, MAX($FLAG(o.IS_UPDATE_DATA)) AS rewrites_data
  FROM (SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp FROM {TRIGGERS} t LIMIT <MAX_CLASSIFIED>) picked
  $ITS_JOB() GROUP BY 1, 2 ORDER BY 3 DESC LIMIT <MAX_CLASSES>) grouped

-- jobs JOB_DETAILS
SELECT $OBJECT('qrtz', 'stopped', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(class), 'state', $TEXT(state),
  'triggers', total, 'next_fire', next_fire, 'is_nonconcurrent', is_nonconcurrent, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, CONCAT(state) AS state, COUNT(*) AS total,
    MIN(CASE WHEN next_fire > 0 THEN next_fire END) AS next_fire,
    MAX($FLAG(o.IS_NONCONCURRENT)) AS is_nonconcurrent, MAX($FLAG(o.IS_UPDATE_DATA)) AS rewrites_data
  FROM (
    SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp, TRIGGER_STATE AS state, NEXT_FIRE_TIME AS next_fire
    FROM {TRIGGERS} t WHERE TRIGGER_STATE IN ('ERROR', 'BLOCKED') LIMIT <MAX_CLASSIFIED>) picked
  $ITS_JOB() GROUP BY 1, 2, 3 ORDER BY 4 DESC LIMIT <MAX_CLASSES>) grouped

-- jobs JOB_DETAILS
SELECT $OBJECT('qrtz', 'running', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(class), 'node', $TEXT(node),
  'jobs', total, 'oldest_start', oldest_start, 'is_nonconcurrent', is_nonconcurrent, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, CONCAT(node) AS node, COUNT(*) AS total,
    MIN(started) AS oldest_start, MAX($FLAG(o.IS_NONCONCURRENT)) AS is_nonconcurrent, MAX($FLAG(o.IS_UPDATE_DATA)) AS rewrites_data
  FROM (
    SELECT f.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp, INSTANCE_NAME AS node, FIRED_TIME AS started
    FROM {FIRED_TRIGGERS} f WHERE STATE = 'EXECUTING' LIMIT <MAX_CLASSIFIED>) picked
  $ITS_JOB() GROUP BY 1, 2, 3 ORDER BY 5 LIMIT <MAX_CLASSES>) grouped

-- jobs JOB_DETAILS
SELECT $OBJECT('qrtz', 'data', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(class), 'bytes', bytes, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, $FLAG(o.IS_UPDATE_DATA) AS rewrites_data,
    MAX(COALESCE(OCTET_LENGTH(o.JOB_DATA), 0)) AS bytes
  FROM ($LAST_FIRED()) picked $ITS_JOB() GROUP BY 1, 2, 3) grouped

-- jobs JOB_DETAILS
SELECT $OBJECT('qrtz', 'data', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(class), 'bytes', bytes, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, $FLAG(o.IS_UPDATE_DATA) AS rewrites_data,
    MAX(COALESCE(OCTET_LENGTH(o.JOB_DATA), 0)) AS bytes
  FROM ($LONGEST_RUNNING()) picked $ITS_JOB() GROUP BY 1, 2, 3) grouped

-- jobs JOB_DETAILS
SELECT $OBJECT('qrtz', 'schedule', {set}, 'scheduler', $TEXT(scheduler), 'triggers', total)
FROM (SELECT CONCAT(t.SCHED_NAME) AS scheduler, COUNT(CASE WHEN $IS_SCHEDULED() THEN 1 END) AS total FROM {TRIGGERS} t GROUP BY 1) grouped

-- jobs CRON_TRIGGERS
SELECT $OBJECT($GROUP(), 'cron', $TEXT(cron), 'zone', $TEXT(zone_id))
FROM (
  SELECT $GROUP_COLUMNS(), CONCAT(CRON_EXPRESSION) AS cron, CONCAT(TIME_ZONE_ID) AS zone_id, next_ms,
    CASE WHEN MOD(previous_ms, 1000) = 0 THEN previous_ms WHEN previous_ms > 0 THEN 1 END AS last_firing,
    CASE WHEN misfire = 2 THEN begun_ms - MOD(begun_ms, 60000) END AS begun_minute, $GROUP_TOTALS()
  FROM $SCHEDULED('CRON')
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 $LARGEST_GROUPS()) grouped

-- jobs SIMPLE_TRIGGERS
SELECT $OBJECT($GROUP(), 'interval_ms', interval_ms, 'repeats_left', repeats_left)
FROM (
  SELECT $GROUP_COLUMNS(), REPEAT_INTERVAL AS interval_ms, CASE WHEN REPEAT_COUNT >= 0 THEN REPEAT_COUNT - TIMES_TRIGGERED END AS repeats_left,
    next_ms - MOD(next_ms, 60000) AS next_minute, next_ms - previous_ms AS gap_ms, next_ms - begun_ms AS first_gap_ms, $GROUP_TOTALS()
  FROM $SCHEDULED('SIMPLE')
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 $LARGEST_GROUPS()) grouped

-- names JOB_DETAILS
SELECT $OBJECT('qrtz', 'name', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(JOB_CLASS_NAME),
  'group', $TEXT(grp), 'name', $TEXT(name), 'reason', 'RUNNING')
FROM (SELECT * FROM ($LONGEST_RUNNING()) running ORDER BY since LIMIT <MAX_NAMES>) picked $ITS_JOB()

-- names JOB_DETAILS
SELECT $OBJECT('qrtz', 'name', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(JOB_CLASS_NAME),
  'group', $TEXT(grp), 'name', $TEXT(name), 'reason', 'ERROR')
FROM (
  SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp FROM {TRIGGERS} t
  WHERE TRIGGER_STATE = 'ERROR' ORDER BY NEXT_FIRE_TIME DESC LIMIT <MAX_NAMES>) picked $ITS_JOB()

-- names JOB_DETAILS
SELECT $OBJECT('qrtz', 'name', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(JOB_CLASS_NAME),
  'group', $TEXT(grp), 'name', $TEXT(name), 'reason', 'BLOCKED')
FROM (
  SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp FROM {TRIGGERS} t
  WHERE TRIGGER_STATE = 'BLOCKED' ORDER BY NEXT_FIRE_TIME LIMIT <MAX_NAMES>) picked $ITS_JOB()

-- names JOB_DETAILS
SELECT $OBJECT('qrtz', 'name', {set}, 'scheduler', $TEXT(scheduler), 'class', $TEXT(class),
  'group', $TEXT(grp), 'name', $TEXT(name), 'reason', 'DATA', 'bytes', bytes)
FROM (
  SELECT scheduler, name, grp, JOB_CLASS_NAME AS class, OCTET_LENGTH(o.JOB_DATA) AS bytes
  FROM ($LAST_FIRED()) picked $ITS_JOB() WHERE OCTET_LENGTH(o.JOB_DATA) > 0 ORDER BY 5 DESC LIMIT <MAX_NAMES>) largest

-- orphans TRIGGERS
SELECT $OBJECT('qrtz', 'done', 'part', 'orphans', {set}) AS qrtz_digest_snapshot

-- orphans CRON_TRIGGERS
$ORPHANS('CRON')

-- orphans SIMPLE_TRIGGERS
$ORPHANS('SIMPLE')

-- orphans SIMPROP_TRIGGERS
$ORPHANS('CAL_INT', 'DAILY_I', 'RECUR')

-- orphans BLOB_TRIGGERS
$ORPHANS('BLOB')
