{# What is read from one set of Quartz's tables, on every server. `parts.rs` explains the headings. #}

{% macro its_job() -%}
{{ sql.join_in_order() }} {table} o ON o.SCHED_NAME = {{ sql.collated("scheduler") }}
    AND o.JOB_NAME = {{ sql.collated("name") }} AND o.JOB_GROUP = {{ sql.collated("grp") }}
 {% endmacro %}

{% macro last_fired() -%}
SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp FROM {TRIGGERS} t
    WHERE PREV_FIRE_TIME > 0 ORDER BY PREV_FIRE_TIME DESC LIMIT {{ bounds::MAX_MEASURED }}
{%- endmacro %}

{% macro longest_running() -%}
SELECT f.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp, FIRED_TIME AS since
    FROM {FIRED_TRIGGERS} f WHERE STATE = 'EXECUTING' ORDER BY FIRED_TIME LIMIT {{ bounds::MAX_MEASURED }}
{%- endmacro %}

{% macro is_scheduled() -%}
TRIGGER_STATE IN ('WAITING', 'ACQUIRED', 'BLOCKED') AND NEXT_FIRE_TIME > 0
{%- endmacro %}

{# The triggers of one type, each with its detail row and its job. A firing before START_TIME was of an earlier schedule. #}
{% macro scheduled(trigger_type) -%}
(
    SELECT t.SCHED_NAME AS scheduler, TRIGGER_NAME AS name, TRIGGER_GROUP AS grp, JOB_NAME AS job, JOB_GROUP AS job_grp,
      MISFIRE_INSTR AS misfire, CASE WHEN CALENDAR_NAME <> '' THEN 1 ELSE 0 END AS has_calendar, {{ sql.ms("END_TIME") }} AS end_ms,
      {{ sql.ms("NEXT_FIRE_TIME") }} AS next_ms, CASE WHEN PREV_FIRE_TIME >= START_TIME THEN {{ sql.ms("PREV_FIRE_TIME") }} END AS previous_ms,
      CASE WHEN PREV_FIRE_TIME >= START_TIME THEN NULL ELSE {{ sql.ms("START_TIME") }} END AS begun_ms
    FROM {TRIGGERS} t WHERE TRIGGER_TYPE = {{ trigger_type }} AND {{ is_scheduled() }} LIMIT {{ bounds::MAX_CLASSIFIED }}) picked
  {{ sql.join_in_order() }} {table} o ON o.SCHED_NAME = {{ sql.collated("scheduler") }} AND o.TRIGGER_NAME = {{ sql.collated("name") }} AND o.TRIGGER_GROUP = {{ sql.collated("grp") }}
  {{ sql.join_in_order() }} {JOB_DETAILS} f ON f.SCHED_NAME = {{ sql.in_any_collation("scheduler") }} AND f.JOB_NAME = {{ sql.in_any_collation("job") }}
    AND f.JOB_GROUP = {{ sql.in_any_collation("job_grp") }}
{%- endmacro %}

{% macro group_columns() -%}
CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class,
    {{ sql.flag("f.IS_NONCONCURRENT") }} AS is_nonconcurrent, misfire, has_calendar, end_ms
{%- endmacro %}

{% macro group_totals() %}
    COUNT(*) AS total, MIN(previous_ms) AS first_ms, MAX(previous_ms) AS last_ms, MIN(next_ms) AS first_next_ms,
    MIN(begun_ms) AS first_begun_ms, MAX(begun_ms) AS last_begun_ms
{%- endmacro %}

{# Among groups of one size, those that have gone longest without a firing are likeliest to have missed one. #}
{% macro largest_groups() -%}
ORDER BY COUNT(*) DESC, COALESCE(MAX(next_ms - previous_ms), 0) DESC LIMIT {max_groups}
{%- endmacro %}

{% macro group() -%}
'qrtz', 'group', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("class") }}, 'triggers', total,
  'is_nonconcurrent', is_nonconcurrent, 'misfire', misfire, 'has_calendar', has_calendar, 'end_ms', end_ms,
  'first_previous_ms', first_ms, 'last_previous_ms', last_ms, 'next_ms', first_next_ms,
  'first_start_ms', first_begun_ms, 'last_start_ms', last_begun_ms
{%- endmacro %}

{% macro orphans(trigger_types) -%}
SELECT {{ sql.object() }}('qrtz', 'orphans', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'total', total) FROM (
  SELECT CONCAT(t.SCHED_NAME) AS scheduler, COUNT(*) AS total FROM {TRIGGERS} t
  WHERE TRIGGER_TYPE IN ({{ trigger_types }}) AND NOT EXISTS (SELECT 1 FROM {table} o WHERE o.SCHED_NAME = {{ sql.collated("t.SCHED_NAME") }}
    AND o.TRIGGER_NAME = {{ sql.collated("t.TRIGGER_NAME") }} AND o.TRIGGER_GROUP = {{ sql.collated("t.TRIGGER_GROUP") }})
  GROUP BY 1) grouped
{%- endmacro %}

-- counts TRIGGERS
SELECT {{ sql.object() }}('qrtz', 'counted', {set}, 'reading', {reading}, 'at_ms', {now_ms}) AS qrtz_digest_snapshot

-- counts TRIGGERS
SELECT {{ sql.object() }}('qrtz', 'triggers', {set}, 'reading', {reading}, 'scheduler', {{ sql.text("scheduler") }}, 'state', {{ sql.text("state") }},
  'total', total, 'due', due, 'overdue', overdue, 'misfired', misfired, 'next_fire', next_fire, 'last_fire', last_fire,
  'due_soon', due_soon, 'due_soon_again', due_soon_again, 'late', late, 'passed_over', passed_over,
  'fired', fired, 'fired_in_minutes', fired_in_minutes, 'fired_in_hours', fired_in_hours)
FROM (
  SELECT CONCAT(t.SCHED_NAME) AS scheduler, CONCAT(TRIGGER_STATE) AS state, COUNT(*) AS total,
    COUNT(CASE WHEN {{ sql.is_until("NEXT_FIRE_TIME", "{now_ms}") }} THEN 1 END) AS due,
    COUNT(CASE WHEN {{ sql.is_until("NEXT_FIRE_TIME", "{now_ms} - " ~ OVERDUE_MS) }} THEN 1 END) AS overdue,
    COUNT(CASE WHEN {{ sql.is_until("NEXT_FIRE_TIME", "{now_ms} - " ~ OVERDUE_MS) }} AND MISFIRE_INSTR <> -1 THEN 1 END) AS misfired,
    MIN(CASE WHEN NEXT_FIRE_TIME > 0 THEN NEXT_FIRE_TIME END) AS next_fire, MAX(PREV_FIRE_TIME) AS last_fire,
    COUNT(CASE WHEN {{ sql.is_until("NEXT_FIRE_TIME", "{now_ms} + " ~ watch_ms ~ " - " ~ LATE_MS) }} THEN 1 END) AS due_soon,
    COUNT(CASE WHEN {{ sql.is_until("NEXT_FIRE_TIME", "{now_ms} + " ~ watch_ms ~ " - " ~ LATE_MS) }} AND PREV_FIRE_TIME > 0 THEN 1 END) AS due_soon_again,
    COUNT(CASE WHEN {{ sql.is_until("NEXT_FIRE_TIME", "{now_ms} - " ~ LATE_MS) }} THEN 1 END) AS late,
    COUNT(CASE WHEN {{ sql.is_until("NEXT_FIRE_TIME", "{watch_ms}") }} THEN 1 END) AS passed_over,
    COUNT(CASE WHEN {{ sql.is_after("PREV_FIRE_TIME", "{watch_ms}") }} THEN 1 END) AS fired,
    COUNT(CASE WHEN {{ sql.is_after("PREV_FIRE_TIME", "{start_ms} - " ~ bounds::MINUTES_MS) }} THEN 1 END) AS fired_in_minutes,
    COUNT(CASE WHEN {{ sql.is_after("PREV_FIRE_TIME", "{start_ms} - " ~ bounds::HOURS_MS) }} THEN 1 END) AS fired_in_hours
  FROM {TRIGGERS} t GROUP BY 1, 2) grouped

-- counts FIRED_TRIGGERS
SELECT {{ sql.object() }}('qrtz', 'firings', {set}, 'reading', {reading}, 'scheduler', {{ sql.text("scheduler") }},
  'executing', executing, 'oldest', oldest, 'newest', newest)
FROM (
  SELECT CONCAT(f.SCHED_NAME) AS scheduler, COUNT(CASE WHEN STATE = 'EXECUTING' THEN 1 END) AS executing,
    MIN(CASE WHEN STATE = 'EXECUTING' THEN FIRED_TIME END) AS oldest, MAX(FIRED_TIME) AS newest
  FROM {FIRED_TRIGGERS} f GROUP BY 1) grouped

-- counts FIRED_TRIGGERS
SELECT {{ sql.object() }}('qrtz', 'unattended', {set}, 'reading', {reading}, 'scheduler', {{ sql.text("scheduler") }}, 'acquired', acquired, 'blocked', blocked)
FROM (
  SELECT CONCAT(t.SCHED_NAME) AS scheduler, COUNT(CASE WHEN TRIGGER_STATE = 'ACQUIRED' THEN 1 END) AS acquired,
    COUNT(CASE WHEN TRIGGER_STATE = 'BLOCKED' THEN 1 END) AS blocked
  FROM {TRIGGERS} t
  WHERE TRIGGER_STATE IN ('ACQUIRED', 'BLOCKED') AND CASE WHEN TRIGGER_STATE = 'ACQUIRED'
    THEN {{ sql.key("t.SCHED_NAME, t.TRIGGER_GROUP, t.TRIGGER_NAME") }} NOT IN (
      SELECT {{ sql.key("f.SCHED_NAME, f.TRIGGER_GROUP, f.TRIGGER_NAME") }} FROM {FIRED_TRIGGERS} f)
    ELSE {{ sql.key("t.SCHED_NAME, t.JOB_GROUP, t.JOB_NAME") }} NOT IN (
      SELECT {{ sql.key("f.SCHED_NAME, f.JOB_GROUP, f.JOB_NAME") }} FROM {FIRED_TRIGGERS} f) END
  GROUP BY 1) grouped

-- counts SCHEDULER_STATE
SELECT {{ sql.object() }}('qrtz', 'node', {set}, 'reading', {reading}, 'scheduler', {{ sql.text("o.SCHED_NAME") }}, 'name', {{ sql.text("INSTANCE_NAME") }},
  'checked_in', LAST_CHECKIN_TIME, 'interval_ms', CHECKIN_INTERVAL)
FROM {table} o

-- nodes SCHEDULER_STATE
SELECT {{ sql.object() }}('qrtz', 'checkin', {set}, 'at_ms', {now_ms}, 'scheduler', {{ sql.text("scheduler") }}, 'node', {{ sql.text("node") }},
  'checked_in', checked_in) AS qrtz_digest_snapshot
FROM (
  SELECT o.SCHED_NAME AS scheduler, INSTANCE_NAME AS node, LAST_CHECKIN_TIME AS checked_in
  FROM {table} o ORDER BY 3 DESC LIMIT {{ bounds::MAX_NODES }}) newest

-- counts,nodes FIRED_TRIGGERS
SELECT {{ sql.object() }}('qrtz', 'work', {set}, 'at_ms', {now_ms}, 'scheduler', {{ sql.text("scheduler") }}, 'node', {{ sql.text("node") }}, 'running', running,
  'oldest_start', oldest_start, 'newest_start', newest_start, 'acquired', acquired,
  'late_ms', late_ms, 'recent_late_ms', recent_late_ms) AS qrtz_digest_snapshot
FROM (
  SELECT CONCAT(f.SCHED_NAME) AS scheduler, CONCAT(INSTANCE_NAME) AS node, COUNT(CASE WHEN STATE = 'EXECUTING' THEN 1 END) AS running,
    MIN(CASE WHEN STATE = 'EXECUTING' THEN FIRED_TIME END) AS oldest_start,
    MAX(CASE WHEN STATE = 'EXECUTING' THEN FIRED_TIME END) AS newest_start,
    MAX(CASE WHEN STATE = 'ACQUIRED' THEN FIRED_TIME END) AS acquired,
    MAX(CASE WHEN STATE = 'EXECUTING' AND f.SCHED_TIME > 0 THEN {{ sql.ms("FIRED_TIME") }} - {{ sql.ms("f.SCHED_TIME") }} END) AS late_ms,
    MAX(CASE WHEN {{ sql.is_after("FIRED_TIME", "{start_ms}") }} AND f.SCHED_TIME > 0 AND (STATE = 'EXECUTING' OR FIRED_TIME > f.SCHED_TIME)
      THEN {{ sql.ms("FIRED_TIME") }} - {{ sql.ms("f.SCHED_TIME") }} END) AS recent_late_ms
  FROM {FIRED_TRIGGERS} f GROUP BY 1, 2 ORDER BY MAX(FIRED_TIME) DESC LIMIT {{ bounds::MAX_NODES }}) grouped

-- jobs JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'jobs', {set}, 'at_ms', {now_ms}, 'max_triggers', {{ bounds::MAX_CLASSIFIED }}) AS qrtz_digest_snapshot
FROM (SELECT COUNT(*) FROM {table} o WHERE 1 = 0) readable

-- jobs JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'class', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("class") }}, 'triggers', total,
  'is_nonconcurrent', is_nonconcurrent, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, COUNT(*) AS total,
    MAX({{ sql.flag("o.IS_NONCONCURRENT") }}) AS is_nonconcurrent, MAX({{ sql.flag("o.IS_UPDATE_DATA") }}) AS rewrites_data
  FROM (SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp FROM {TRIGGERS} t LIMIT {{ bounds::MAX_CLASSIFIED }}) picked
  {{ its_job() }} GROUP BY 1, 2 ORDER BY 3 DESC LIMIT {{ bounds::MAX_CLASSES }}) grouped

-- jobs JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'stopped', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("class") }}, 'state', {{ sql.text("state") }},
  'triggers', total, 'next_fire', next_fire, 'is_nonconcurrent', is_nonconcurrent, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, CONCAT(state) AS state, COUNT(*) AS total,
    MIN(CASE WHEN next_fire > 0 THEN next_fire END) AS next_fire,
    MAX({{ sql.flag("o.IS_NONCONCURRENT") }}) AS is_nonconcurrent, MAX({{ sql.flag("o.IS_UPDATE_DATA") }}) AS rewrites_data
  FROM (
    SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp, TRIGGER_STATE AS state, NEXT_FIRE_TIME AS next_fire
    FROM {TRIGGERS} t WHERE TRIGGER_STATE IN ('ERROR', 'BLOCKED') LIMIT {{ bounds::MAX_CLASSIFIED }}) picked
  {{ its_job() }} GROUP BY 1, 2, 3 ORDER BY 4 DESC LIMIT {{ bounds::MAX_CLASSES }}) grouped

-- jobs JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'running', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("class") }}, 'node', {{ sql.text("node") }},
  'jobs', total, 'oldest_start', oldest_start, 'is_nonconcurrent', is_nonconcurrent, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, CONCAT(node) AS node, COUNT(*) AS total,
    MIN(started) AS oldest_start, MAX({{ sql.flag("o.IS_NONCONCURRENT") }}) AS is_nonconcurrent, MAX({{ sql.flag("o.IS_UPDATE_DATA") }}) AS rewrites_data
  FROM (
    SELECT f.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp, INSTANCE_NAME AS node, FIRED_TIME AS started
    FROM {FIRED_TRIGGERS} f WHERE STATE = 'EXECUTING' LIMIT {{ bounds::MAX_CLASSIFIED }}) picked
  {{ its_job() }} GROUP BY 1, 2, 3 ORDER BY 5 LIMIT {{ bounds::MAX_CLASSES }}) grouped

-- jobs JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'data', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("class") }}, 'bytes', bytes, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, {{ sql.flag("o.IS_UPDATE_DATA") }} AS rewrites_data,
    MAX(COALESCE(OCTET_LENGTH(o.JOB_DATA), 0)) AS bytes
  FROM ({{ last_fired() }}) picked {{ its_job() }} GROUP BY 1, 2, 3) grouped

-- jobs JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'data', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("class") }}, 'bytes', bytes, 'rewrites_data', rewrites_data)
FROM (
  SELECT CONCAT(scheduler) AS scheduler, CONCAT(JOB_CLASS_NAME) AS class, {{ sql.flag("o.IS_UPDATE_DATA") }} AS rewrites_data,
    MAX(COALESCE(OCTET_LENGTH(o.JOB_DATA), 0)) AS bytes
  FROM ({{ longest_running() }}) picked {{ its_job() }} GROUP BY 1, 2, 3) grouped

-- jobs JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'schedule', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'triggers', total)
FROM (SELECT CONCAT(t.SCHED_NAME) AS scheduler, COUNT(CASE WHEN {{ is_scheduled() }} THEN 1 END) AS total FROM {TRIGGERS} t GROUP BY 1) grouped

-- jobs CRON_TRIGGERS
SELECT {{ sql.object() }}({{ group() }}, 'cron', {{ sql.text("cron") }}, 'zone', {{ sql.text("zone_id") }})
FROM (
  SELECT {{ group_columns() }}, CONCAT(CRON_EXPRESSION) AS cron, CONCAT(TIME_ZONE_ID) AS zone_id, next_ms,
    CASE WHEN MOD(previous_ms, 1000) = 0 THEN previous_ms WHEN previous_ms > 0 THEN 1 END AS last_firing,
    CASE WHEN misfire = 2 THEN begun_ms - MOD(begun_ms, 60000) END AS begun_minute, {{ group_totals() }}
  FROM {{ scheduled("'CRON'") }}
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 {{ largest_groups() }}) grouped

-- jobs SIMPLE_TRIGGERS
SELECT {{ sql.object() }}({{ group() }}, 'interval_ms', interval_ms, 'repeats_left', repeats_left)
FROM (
  SELECT {{ group_columns() }}, REPEAT_INTERVAL AS interval_ms, CASE WHEN REPEAT_COUNT >= 0 THEN REPEAT_COUNT - TIMES_TRIGGERED END AS repeats_left,
    next_ms - MOD(next_ms, 60000) AS next_minute, next_ms - previous_ms AS gap_ms, next_ms - begun_ms AS first_gap_ms, {{ group_totals() }}
  FROM {{ scheduled("'SIMPLE'") }}
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 {{ largest_groups() }}) grouped

-- names JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'name', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("JOB_CLASS_NAME") }},
  'group', {{ sql.text("grp") }}, 'name', {{ sql.text("name") }}, 'reason', 'RUNNING')
FROM (SELECT * FROM ({{ longest_running() }}) running ORDER BY since LIMIT {{ bounds::MAX_NAMES }}) picked {{ its_job() }}

-- names JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'name', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("JOB_CLASS_NAME") }},
  'group', {{ sql.text("grp") }}, 'name', {{ sql.text("name") }}, 'reason', 'ERROR')
FROM (
  SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp FROM {TRIGGERS} t
  WHERE TRIGGER_STATE = 'ERROR' ORDER BY NEXT_FIRE_TIME DESC LIMIT {{ bounds::MAX_NAMES }}) picked {{ its_job() }}

-- names JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'name', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("JOB_CLASS_NAME") }},
  'group', {{ sql.text("grp") }}, 'name', {{ sql.text("name") }}, 'reason', 'BLOCKED')
FROM (
  SELECT t.SCHED_NAME AS scheduler, JOB_NAME AS name, JOB_GROUP AS grp FROM {TRIGGERS} t
  WHERE TRIGGER_STATE = 'BLOCKED' ORDER BY NEXT_FIRE_TIME LIMIT {{ bounds::MAX_NAMES }}) picked {{ its_job() }}

-- names JOB_DETAILS
SELECT {{ sql.object() }}('qrtz', 'name', {set}, 'scheduler', {{ sql.text("scheduler") }}, 'class', {{ sql.text("class") }},
  'group', {{ sql.text("grp") }}, 'name', {{ sql.text("name") }}, 'reason', 'DATA', 'bytes', bytes)
FROM (
  SELECT scheduler, name, grp, JOB_CLASS_NAME AS class, OCTET_LENGTH(o.JOB_DATA) AS bytes
  FROM ({{ last_fired() }}) picked {{ its_job() }} WHERE OCTET_LENGTH(o.JOB_DATA) > 0 ORDER BY 5 DESC LIMIT {{ bounds::MAX_NAMES }}) largest

-- orphans TRIGGERS
SELECT {{ sql.object() }}('qrtz', 'done', 'part', 'orphans', {set}) AS qrtz_digest_snapshot

-- orphans CRON_TRIGGERS
{{ orphans("'CRON'") }}

-- orphans SIMPLE_TRIGGERS
{{ orphans("'SIMPLE'") }}

-- orphans SIMPROP_TRIGGERS
{{ orphans("'CAL_INT', 'DAILY_I', 'RECUR'") }}

-- orphans BLOB_TRIGGERS
{{ orphans("'BLOB'") }}
