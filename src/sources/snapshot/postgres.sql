\set QUIET on
\set ECHO none
\set AUTOCOMMIT on
\set ON_ERROR_STOP off
\set ON_ERROR_ROLLBACK off
\timing off
\pset format unaligned
\pset tuples_only on
\pset expanded off
\pset pager off
\encoding UTF8

-- Each step is a read-only transaction with its own limits. No setting outlives it, so a connection pooler passes none on.
SELECT $$BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;
  SET LOCAL statement_timeout = '<STATEMENT_TIMEOUT_S>s'; SET LOCAL lock_timeout = '<LOCK_TIMEOUT_S>s'; SET LOCAL search_path = pg_catalog, pg_temp;
  SET LOCAL standard_conforming_strings = on; SET LOCAL row_security = off; SET LOCAL jit = off;
  SET LOCAL max_parallel_workers_per_gather = 0;$$ AS begin,
  $$(extract(epoch FROM statement_timestamp()) * 1000)::bigint$$ AS now \gset

:begin
SELECT json_build_object('qrtz', 'snapshot', 'format', <FORMAT>, 'engine', 'postgres', 'backslash', chr(92), 'samples', <SAMPLES>, 'at_ms', :now);
-- Without pg_monitor the sessions of other users have no state, which must not count as idle.
SELECT pg_has_role('pg_read_all_stats', 'USAGE') AND current_setting('track_activities')::bool AS sees_sessions,
  coalesce((SELECT c.oid::regclass::text FROM pg_extension e JOIN pg_class c ON c.relnamespace = e.extnamespace AND c.relname = e.extname
    WHERE e.extname = 'pg_stat_statements' AND has_schema_privilege(e.extnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
      AND EXISTS (SELECT FROM pg_settings WHERE name = 'pg_stat_statements.track' AND setting <> 'none')), '') AS statements \gset
SELECT :'sees_sessions'::bool AND :'statements' <> '' AS sees_statements \gset
SELECT json_build_object('qrtz', 'server', 'version', current_setting('server_version'), 'account', quote_ident(current_user),
  'database', current_database(), 'max_connections', current_setting('max_connections')::int, 'is_read_only', pg_is_in_recovery(),
  'sees_sessions', :'sees_sessions'::bool,
  'keeps_statements', :'statements' <> '', 'sees_statements', :'sees_statements'::bool);
SELECT json_build_object('qrtz', 'setting', 'name', name, 'value', setting) FROM pg_settings
WHERE name IN ('log_min_duration_statement', 'log_lock_waits', 'auto_explain.log_min_duration', 'autovacuum', 'track_counts')
UNION ALL SELECT json_build_object('qrtz', 'setting', 'name', 'provider_role', 'value', rolname) FROM pg_roles
WHERE rolname IN ('rds_superuser', 'cloudsqlsuperuser', 'alloydbsuperuser', 'azure_pg_admin', 'pg_rds_superuser');
-- This tells the snapshots of two servers apart.
SELECT $$SELECT json_build_object('qrtz', 'setting', 'name', 'system_identifier', 'value', system_identifier::text) FROM pg_control_system()$$
WHERE has_function_privilege('pg_control_system()', 'EXECUTE') \gexec
ROLLBACK;

-- Quartz's tables, by the end of their names and a column that only they have. `stored` has each one's partitions.
SELECT $$WITH RECURSIVE found AS (
  SELECT c.oid, n.nspname AS schema, c.relname AS name, kind, left(c.relname, -length(kind)) AS prefix, types,
    EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'sched_name') AS has_sched_name,
    has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS is_granted
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN (VALUES
    ('triggers', '{trigger_state,next_fire_time,prev_fire_time,misfire_instr}'::name[], NULL::text[]),
    ('fired_triggers', '{entry_id,instance_name}', NULL), ('scheduler_state', '{last_checkin_time}', NULL),
    ('locks', '{lock_name}', NULL), ('job_details', '{job_class_name}', NULL),
    ('cron_triggers', '{trigger_group,cron_expression}', '{CRON}'), ('simple_triggers', '{trigger_group,times_triggered}', '{SIMPLE}'),
    ('simprop_triggers', '{trigger_group,str_prop_1}', '{CAL_INT,DAILY_I,RECUR}'), ('blob_triggers', '{trigger_group,blob_data}', '{BLOB}')
  ) kinds (kind, telling, types) ON lower(right(c.relname, length(kind))) = kind
  WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
    AND telling <@ ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid)
), tree AS (
  SELECT oid AS root, oid FROM found UNION ALL SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid
), stored AS (
  SELECT root, oid, relpages, reloptions, count(*) OVER (PARTITION BY root) AS partitions FROM tree JOIN pg_class USING (oid) WHERE relkind = 'r'
), sets AS (
  SELECT format('%L, %L, %L, %L', 'schema', schema, 'prefix', prefix) AS label,
    CASE WHEN bool_and(has_sched_name) THEN 't.sched_name' ELSE 'left(current_user, 0)' END AS scheduler,
    CASE WHEN bool_and(has_sched_name) THEN 'f.sched_name = t.sched_name' ELSE 'true' END AS same_scheduler,
    max(readable) FILTER (WHERE kind = 'triggers') AS triggers, max(readable) FILTER (WHERE kind = 'fired_triggers') AS fired,
    max(readable) FILTER (WHERE kind = 'scheduler_state') AS nodes, json_object_agg(readable, types) FILTER (WHERE types IS NOT NULL) AS details
  FROM found, format('%I.%I', schema, name) readable WHERE is_granted GROUP BY schema, prefix
)$$ AS tables \gset

:begin
:tables SELECT json_build_object('qrtz', 'done', 'part', 'tables') AS qrtz_digest_snapshot UNION ALL
SELECT json_build_object('qrtz', 'table', 'schema', schema, 'prefix', prefix, 'name', name, 'has_sched_name', has_sched_name,
  'is_granted', is_granted, 'is_safe', true) FROM found;
:tables SELECT coalesce(array_agg(DISTINCT lower(name)), '{}') AS names FROM found \gset
ROLLBACK;

-- An index counts if every partition has it. An expression may hold a value, so only the cast that Quartz needs is shown.
:begin
:tables SELECT json_build_object('qrtz', 'done', 'part', 'indexes') AS qrtz_digest_snapshot UNION ALL
SELECT json_build_object('qrtz', 'index', 'schema', schema, 'table', name, 'name', min(index), 'columns', columns, 'is_hidden', is_hidden)
FROM (
  SELECT schema, name, stored.oid, partitions, c.relname::text AS index,
    NOT i.indisvalid OR i.indpred IS NOT NULL OR c.relam <> (SELECT oid FROM pg_am WHERE amname = 'btree') AS is_hidden,
    (SELECT string_agg(CASE
        WHEN attname = 'next_fire_time' AND atttypid = 'numeric'::regtype THEN 'next_fire_time::numeric'
        WHEN attname IS NOT NULL THEN attname::text
        WHEN translate(pg_get_indexdef(i.indexrelid, k, true), '()', '') = 'next_fire_time::numeric' THEN 'next_fire_time::numeric'
        ELSE '()' END, ',' ORDER BY k)
      FROM generate_series(1, i.indnkeyatts) k LEFT JOIN pg_attribute ON attrelid = i.indrelid AND attnum = i.indkey[k - 1]) AS columns
  FROM found JOIN stored ON root = found.oid JOIN pg_index i ON indrelid = stored.oid JOIN pg_class c ON c.oid = indexrelid
) indexes GROUP BY schema, name, columns, is_hidden, partitions HAVING count(DISTINCT oid) = partitions;
ROLLBACK;

-- What is read from each set of tables: counts and times, and never a name of a job or trigger.
-- Java stores milliseconds since 1970, and .NET ten-thousandths of them since the year 1.
SELECT $$
  WITH clock AS (SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint AS now)
  SELECT json_build_object('qrtz', 'counted', %1$s, 'reading', %2$s, 'at_ms', now) AS qrtz_digest_snapshot FROM clock UNION ALL
  SELECT json_build_object('qrtz', 'triggers', %1$s, 'reading', %2$s, 'scheduler', scheduler, 'state', trigger_state, 'total', count(*),
    'due', count(*) FILTER (WHERE late_ms >= 0), 'overdue', count(*) FILTER (WHERE late_ms >= <OVERDUE_MS>),
    'misfired', count(*) FILTER (WHERE late_ms >= <OVERDUE_MS> AND misfire_instr <> -1),
    'next_fire', min(next_fire_time) FILTER (WHERE next_fire_time > 0), 'last_fire', max(prev_fire_time))
  FROM (SELECT %3$s AS scheduler, trigger_state, misfire_instr, next_fire_time, prev_fire_time, (SELECT now FROM clock) - CASE
      WHEN next_fire_time > 100000000000000000 THEN (next_fire_time - <TICKS_AT_EPOCH>) / 10000
      WHEN next_fire_time > 0 THEN next_fire_time END AS late_ms FROM %4$s t) triggers
  GROUP BY scheduler, trigger_state$$ AS count_triggers, $$ UNION ALL
  SELECT json_build_object('qrtz', 'firings', %1$s, 'reading', %2$s, 'scheduler', %3$s, 'executing', count(*) FILTER (WHERE state = 'EXECUTING'),
    'oldest', min(fired_time) FILTER (WHERE state = 'EXECUTING'), 'newest', max(fired_time)) FROM %5$s t GROUP BY %3$s UNION ALL
  SELECT json_build_object('qrtz', 'unattended', %1$s, 'reading', %2$s, 'scheduler', %3$s,
    'acquired', count(*) FILTER (WHERE trigger_state = 'ACQUIRED'), 'blocked', count(*) FILTER (WHERE trigger_state = 'BLOCKED'))
  FROM %4$s t WHERE trigger_state IN ('ACQUIRED', 'BLOCKED') AND NOT EXISTS (
    SELECT FROM %5$s f WHERE %6$s AND CASE trigger_state WHEN 'ACQUIRED' THEN (f.trigger_name, f.trigger_group) = (t.trigger_name, t.trigger_group)
      ELSE (f.job_name, f.job_group) = (t.job_name, t.job_group) END)
  GROUP BY %3$s$$ AS count_firings, $$ UNION ALL
  SELECT json_build_object('qrtz', 'node', %1$s, 'reading', %2$s, 'scheduler', %3$s, 'name', instance_name,
    'checked_in', last_checkin_time, 'interval_ms', checkin_interval) FROM %7$s t$$ AS list_nodes, $$ UNION ALL
  SELECT json_build_object('qrtz', 'orphans', %1$s, 'scheduler', %2$s, 'total', count(*)) FROM %3$s t
  WHERE trigger_type = ANY (ARRAY(SELECT json_array_elements_text(%5$L))) AND NOT EXISTS (
    SELECT FROM %4$s f WHERE %6$s AND f.trigger_name = t.trigger_name AND f.trigger_group = t.trigger_group)
  GROUP BY %2$s$$ AS count_orphans \gset
SELECT :'tables' || $$ SELECT $$ || quote_literal(:'begin') || $$, format($$ || quote_literal(:'count_triggers')
  || $$ || CASE WHEN fired IS NULL THEN '' ELSE $$ || quote_literal(:'count_firings') || $$ END$$
  || $$ || CASE WHEN nodes IS NULL THEN '' ELSE $$ || quote_literal(:'list_nodes') || $$ END,
  label, reading, scheduler, triggers, fired, same_scheduler, nodes), 'ROLLBACK' FROM sets$$ AS counts \gset

-- One sample: a row for each connection in use, a row for each client's idle ones, and who waits for whom.
-- Of a statement it keeps only which of Quartz's tables it names.
SELECT :'begin' || format($$
  WITH sessions AS (
    SELECT *, CASE WHEN state <> 'idle' THEN pid END AS busy_id, state = 'active' AND wait_event_type = 'Lock' AS is_waiting,
      (SELECT name FROM unnest(%2$L::text[]) name WHERE strpos(lower(query), name) > 0 ORDER BY length(name) DESC LIMIT 1) AS named
    FROM pg_stat_activity WHERE %3$L AND backend_type = 'client backend' AND pid <> pg_backend_pid())
  SELECT json_build_object('qrtz', 'sample', 'at_ms', %1$s) AS qrtz_digest_snapshot UNION ALL
  SELECT json_build_object('qrtz', 'session', 'at_ms', %1$s, 'user', usename, 'host', coalesce(host(client_addr), 'localhost'),
    'database', datname, 'connections', count(*), 'id', busy_id, 'lock_id', busy_id::text,
    'transaction', extract(epoch FROM max(xact_start))::text,
    'transaction_ms', (extract(epoch FROM clock_timestamp() - max(xact_start)) * 1000)::bigint,
    'is_running', bool_or(state = 'active'), 'is_waiting', bool_or(is_waiting),
    'state_ms', (extract(epoch FROM clock_timestamp() - max(state_change)) * 1000)::bigint, 'table', max(named))
  FROM sessions GROUP BY usename, client_addr, datname, busy_id UNION ALL
  SELECT json_build_object('qrtz', 'wait', 'at_ms', %1$s, 'waiter', pid::text, 'holder', holder::text)
  FROM (SELECT pid FROM sessions WHERE is_waiting ORDER BY named IS NULL, state_change LIMIT 50) waiters, unnest(pg_blocking_pids(pid)) holder;
  ROLLBACK; SELECT FROM pg_sleep(<PAUSE_S>);$$, :'now', :'names', :'sees_sessions') AS sample \gset

-- The server's own statistics. After a reset, prepared statements are stored with their strings, so plain ones are removed.
-- A statement whose text still has a string or a comment is left out.
SELECT :'tables' || $$
  SELECT json_build_object('qrtz', 'counters', 'reading', reading, 'deadlocks', deadlocks,
    'uptime_s', extract(epoch FROM now() - pg_postmaster_start_time())::bigint) AS qrtz_digest_snapshot
  FROM pg_stat_database, this WHERE datname = current_database() UNION ALL
  SELECT json_build_object('qrtz', 'usage', 'reading', reading, 'schema', schema, 'table', name,
    'rows_read', sum(seq_tup_read + coalesce(idx_tup_fetch, 0)),
    'live_rows', sum(n_live_tup), 'dead_rows', sum(n_dead_tup), 'pages', sum(relpages),
    'vacuumed_ms_ago', (extract(epoch FROM clock_timestamp() - max(greatest(last_vacuum, last_autovacuum))) * 1000)::bigint,
    'skips_autovacuum', bool_or(reloptions::text ~* 'autovacuum_enabled=(f|of|0|n)'))
  FROM this, found JOIN stored ON root = found.oid JOIN pg_stat_all_tables ON relid = stored.oid GROUP BY reading, schema, name$$
  || CASE WHEN :'sees_statements' THEN format($$ UNION ALL
  SELECT json_build_object('qrtz', 'done', 'part', 'statements', 'reading', reading) FROM this UNION ALL
  SELECT json_build_object('qrtz', 'statement', 'reading', reading, 'database', current_database(), 'id', queryid::text, 'calls', sum(calls),
    'time_us', (sum(coalesce(to_jsonb(s) ->> 'total_exec_time', to_jsonb(s) ->> 'total_time')::float8) * 1000)::bigint,
    'pages', sum(shared_blks_hit + shared_blks_read), 'rows_returned', sum(rows),
    'since_s', extract(epoch FROM greatest(max((to_jsonb(s) ->> 'stats_since')::timestamptz), %s))::bigint,
    'text', CASE reading WHEN 2 THEN left(regexp_replace(min(bare), '(?<![[:alnum:]_$])[0-9][[:alnum:]_.]*', '0', 'g'), 4000) END)
  FROM this, %s s, regexp_replace(CASE WHEN query ~ '"|--|/[*]|[$][^0-9]' OR strpos(query, chr(92)) > 0 THEN query
    ELSE regexp_replace(query, '(''[^'']*'')+', ' $0 ', 'g') END, '/[*][^*]*[*]/', ' ', 'g') bare
  WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND EXISTS (SELECT FROM unnest(%L::text[]) name WHERE strpos(lower(query), name) > 0)
    AND bare ~* '^[[:space:](]*(select|insert|update|delete|with)' AND bare !~ '''|--|/[*]|[*]/|[$][^0-9]|qrtz_digest_snapshot'
  GROUP BY reading, queryid$$,
  CASE WHEN to_regclass(:'statements' || '_info') IS NULL THEN 'NULL' ELSE format('(SELECT stats_reset FROM %s_info)', :'statements') END,
  :'statements', :'names') ELSE '' END AS statistics \gset
SELECT replace(:'statistics', 'WITH RECURSIVE ', 'WITH RECURSIVE this AS (SELECT 1 AS reading), ') AS first_statistics,
  replace(:'statistics', 'WITH RECURSIVE ', 'WITH RECURSIVE this AS (SELECT 2 AS reading), ') AS last_statistics \gset

-- A few samples come first, so that a lock which keeps this script from the tables is on record.
<FIRST_SAMPLES>
:counts, (SELECT 1 AS reading) this WHERE triggers IS NOT NULL \gexec
:begin :first_statistics; ROLLBACK;
<OTHER_SAMPLES>
:begin :last_statistics; ROLLBACK;
:counts, (SELECT 2 AS reading) this WHERE triggers IS NOT NULL \gexec

-- What keeps vacuum from removing dead rows, oldest first.
:begin
SELECT json_build_object('qrtz', 'done', 'part', 'horizon') AS qrtz_digest_snapshot UNION ALL (
SELECT json_build_object('qrtz', 'horizon', 'kind', kind, 'id', id, 'user', owner, 'host', host, 'transactions_ago', age,
  'open_ms', (extract(epoch FROM clock_timestamp() - since) * 1000)::bigint)
FROM (
  SELECT 'session', pid::text, usename, host(client_addr), greatest(age(backend_xmin), age(backend_xid)), xact_start FROM pg_stat_activity
  WHERE (datname = current_database() OR datname IS NULL) AND usename IS NOT NULL AND pid <> pg_backend_pid()
    AND coalesce(query, '') !~* '^[[:space:]]*(auto)?vacuum'
  UNION ALL SELECT 'slot', slot_name::text, NULL, NULL, age(xmin), NULL FROM pg_replication_slots
  UNION ALL SELECT 'prepared', transaction::text, owner, NULL, age(transaction), prepared FROM pg_prepared_xacts WHERE database = current_database()
) holders (kind, id, owner, host, age, since) WHERE age IS NOT NULL ORDER BY age DESC, since LIMIT 3);
ROLLBACK;

:tables SELECT :'begin', format($$SELECT json_build_object('qrtz', 'done', 'part', 'orphans', %s) AS qrtz_digest_snapshot$$, label)
  || coalesce((SELECT string_agg(format(:'count_orphans', label, scheduler, triggers, key, value, same_scheduler), '') FROM json_each_text(details)), ''),
  'ROLLBACK' FROM sets WHERE triggers IS NOT NULL \gexec
SELECT json_build_object('qrtz', 'end');
