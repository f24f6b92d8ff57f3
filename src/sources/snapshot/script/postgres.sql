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
  SET LOCAL statement_timeout = '{{ bounds::STATEMENT_TIMEOUT_S }}s'; SET LOCAL lock_timeout = '{{ bounds::LOCK_TIMEOUT_S }}s'; SET LOCAL search_path = pg_catalog, pg_temp;
  SET LOCAL standard_conforming_strings = on; SET LOCAL row_security = off; SET LOCAL jit = off;
  SET LOCAL max_parallel_workers_per_gather = 0;$$ AS begin,
  {{ sql().now_ms() }} AS start_ms \gset

:begin
SELECT json_build_object('qrtz', 'snapshot', 'format', {{ FORMAT_VERSION }}, 'revision', {{ REVISION }}, 'engine', 'postgres', 'backslash', chr(92),
  'samples', {{ samples() }}, 'max_sets', {{ bounds::MAX_SETS }}, 'at_ms', :start_ms) AS qrtz_digest_snapshot;
-- Without pg_monitor the sessions of other users have no state, which must not count as idle.
SELECT pg_has_role('pg_read_all_stats', 'USAGE') AND current_setting('track_activities')::bool AS sees_sessions,
  coalesce((SELECT c.oid::regclass::text FROM pg_extension e JOIN pg_class c ON c.relnamespace = e.extnamespace AND c.relname = e.extname
    WHERE e.extname = 'pg_stat_statements' AND has_schema_privilege(e.extnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
      AND EXISTS (SELECT FROM pg_settings WHERE name = 'pg_stat_statements.track' AND setting <> 'none')), '') AS statements \gset
SELECT :'sees_sessions'::bool AND :'statements' <> '' AS sees_statements \gset
SELECT json_build_object('qrtz', 'server', 'version', current_setting('server_version'), 'account', quote_ident(current_user),
  'database', current_database(), 'max_connections', current_setting('max_connections')::int, 'is_read_only', pg_is_in_recovery(),
  'started_us', (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint, 'sees_sessions', :'sees_sessions'::bool,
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
-- Every lookup is a subquery on an index, so the cost grows in line with the tables whatever the planner estimates.
SELECT $$WITH RECURSIVE qrtz_digest_snapshot AS MATERIALIZED (
  SELECT c.oid, relnamespace, relname, kind, telling, ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid) AS columns
  FROM pg_class c JOIN (VALUES
    ('TRIGGERS', '{trigger_state,next_fire_time,prev_fire_time,misfire_instr}'::name[]),
    ('FIRED_TRIGGERS', '{entry_id,instance_name}'), ('SCHEDULER_STATE', '{last_checkin_time}'),
    ('LOCKS', '{lock_name}'), ('JOB_DETAILS', '{job_class_name}'),
    ('CRON_TRIGGERS', '{trigger_group,cron_expression}'), ('SIMPLE_TRIGGERS', '{trigger_group,times_triggered}'),
    ('SIMPROP_TRIGGERS', '{trigger_group,str_prop_1}'), ('BLOB_TRIGGERS', '{trigger_group,blob_data}')
  ) kinds (kind, telling) ON upper(right(c.relname, length(kind))) = kind
  WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
), found AS MATERIALIZED (
  SELECT oid, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace) AS schema, relname AS name, kind, columns,
    left(relname, -length(kind)) AS prefix, 'sched_name' = ANY (columns) AS has_sched_name,
    has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT') AS is_granted
  FROM qrtz_digest_snapshot WHERE telling <@ columns
), tree AS (
  SELECT schema, prefix, name, kind, oid FROM found
  UNION ALL SELECT schema, prefix, name, kind, unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = tree.oid)) FROM tree
), stored AS MATERIALIZED (
  SELECT schema, name, tree.oid, relpages, reloptions, count(*) OVER (PARTITION BY schema, name) AS partitions
  FROM tree, LATERAL (SELECT * FROM pg_class WHERE oid = tree.oid OFFSET 0) c WHERE relkind = 'r'
), table_sets AS (
  SELECT format('%L, %L, %L, %L', 'schema', schema, 'prefix', prefix) AS label, bool_and(has_sched_name) AS has_sched_name,
    bool_or('sched_time' = ANY (columns)) AS has_sched_time, jsonb_object_agg(kind, jsonb_build_object('name', format('%I.%I', schema, name),
      'oid', found.oid, 'collation', coalesce((
        SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_attribute JOIN pg_collation k ON k.oid = attcollation
        WHERE attrelid = found.oid AND attname IN ('trigger_name', 'job_name') LIMIT 1), '"default"'))) AS readable
  FROM found WHERE is_granted AND (kind <> 'JOB_DETAILS' OR columns @> CASE WHEN has_sched_name
    THEN '{job_name,job_group,job_data,is_nonconcurrent,is_update_data}' ELSE '{job_name,job_group,job_data,is_stateful}' END::name[])
  GROUP BY schema, prefix HAVING bool_or(kind = 'TRIGGERS') ORDER BY schema, prefix LIMIT {{ bounds::MAX_SETS }}
)$$ AS tables \gset

:begin
:tables SELECT json_build_object('qrtz', 'done', 'part', 'tables') AS qrtz_digest_snapshot UNION ALL
SELECT json_build_object('qrtz', 'table', 'schema', schema, 'prefix', prefix, 'name', name, 'has_sched_name', has_sched_name,
  'is_granted', is_granted, 'is_safe', true) FROM found;
:tables SELECT coalesce(array_agg(DISTINCT lower(name)), '{}') AS names FROM found \gset
ROLLBACK;

-- An index counts if every partition has it. An expression may hold a value, so only the cast that Quartz needs is shown.
-- That cast is known by its stored form, because pg_get_indexdef waits for a table that is locked.
:begin
:tables SELECT json_build_object('qrtz', 'done', 'part', 'indexes') AS qrtz_digest_snapshot UNION ALL
SELECT json_build_object('qrtz', 'index', 'schema', schema, 'table', name, 'name', min(index), 'columns', columns, 'is_hidden', is_hidden)
FROM (
  SELECT schema, name, stored.oid, partitions, (SELECT relname::text FROM pg_class WHERE oid = indexrelid) AS index,
    {{ dialect::POSTGRES_INDEX_IS_HIDDEN }} AS is_hidden,
    {{ dialect::POSTGRES_INDEX_COLUMNS }} AS columns
  FROM stored, LATERAL (SELECT * FROM pg_index WHERE indrelid = stored.oid OFFSET 0) i
) indexes GROUP BY schema, name, columns, is_hidden, partitions HAVING count(DISTINCT oid) = partitions;
ROLLBACK;

-- What is read from each set of tables, in four passes. Words in braces are filled in for each set.
SELECT {{ pass_definition("counts") }} AS counts \gset
SELECT {{ pass_definition("nodes") }} AS nodes \gset
SELECT {{ pass_definition("jobs") }} AS jobs \gset
SELECT {{ pass_definition("orphans") }} AS orphans \gset

-- Given `this` pass, `plans` has one statement for each set. It leaves out a part that needs a table which cannot be read.
-- Quartz 1.x has no SCHED_NAME, and SCHED_TIME came with 2.2.
SELECT $plans$plans AS MATERIALIZED (
  SELECT label, (
      SELECT string_agg(filled, ' UNION ALL ') FROM jsonb_array_elements(pass -> 'parts') part,
        LATERAL (SELECT replace(part ->> 1, 'f.SCHED_TIME', CASE WHEN has_sched_time THEN 'f.SCHED_TIME' ELSE 'NULL::bigint' END) AS body) dated,
        LATERAL (SELECT replace(replace(replace(replace(replace(replace(replace(replace(replace(replace(replace(CASE WHEN has_sched_name THEN body
            ELSE regexp_replace(regexp_replace(body, 'IS_NONCONCURRENT|IS_UPDATE_DATA', 'IS_STATEFUL', 'g'), '[tfo][.]SCHED_NAME', $$''::text$$, 'g') END,
          '{reading}', reading::text), '{start_ms}', start_ms || '::bigint'), '{watch_ms}', watch_ms || '::bigint'), '{now_ms}', '(SELECT {{ sql().now_ms() }})'),
          '{collation}', readable -> (part ->> 0) ->> 'collation'), '{table}', readable -> (part ->> 0) ->> 'name'),
          '{TRIGGERS}', readable -> 'TRIGGERS' ->> 'name'), '{FIRED_TRIGGERS}', coalesce(readable -> 'FIRED_TRIGGERS' ->> 'name', '')),
          '{JOB_DETAILS}', coalesce(readable -> 'JOB_DETAILS' ->> 'name', '')),
          '{max_groups}', greatest({{ bounds::MAX_GROUPS }} / (SELECT count(*) FROM table_sets), {{ bounds::LEAST_GROUPS }})::text),
          '{set}', label) AS filled) filling
      WHERE (readable ? 'FIRED_TRIGGERS' OR strpos(body, '{FIRED_TRIGGERS}') = 0)
        AND (readable ? 'JOB_DETAILS' OR strpos(body, '{JOB_DETAILS}') = 0)) AS statement,
    ARRAY(SELECT (readable -> (used ->> 0) ->> 'oid')::oid FROM jsonb_array_elements(pass -> 'tables') used) AS oids
  FROM this, table_sets)$plans$ AS plans \gset
-- These tables are locked against readers.
SELECT $${{ dialect::POSTGRES_LOCKED }}$$ AS locked \gset
-- Each set is read in a transaction of its own, so that its error loses no other.
SELECT format($$%s SELECT %L, CASE WHEN oids && %s THEN format(%L, label, pass_name) ELSE statement END, 'ROLLBACK' FROM this, plans
  WHERE statement IS NOT NULL$$, :'plans', :'begin', :'locked',
  $$SELECT json_build_object('qrtz', 'unread', %s, 'pass', %L, 'is_locked', true) AS qrtz_digest_snapshot$$) AS steps \gset

-- Between the samples, the nodes of the first sets are read again and again, while none of their tables is locked.
:begin
:tables, this AS (SELECT :'nodes'::jsonb AS pass, 0 AS reading, :start_ms AS start_ms, :start_ms AS watch_ms), :plans
SELECT format('SELECT %L AS qrtz_digest_snapshot, %L, %L WHERE NOT %L::oid[] && %s', :'begin', string_agg(statement, ' UNION ALL '), 'ROLLBACK',
    '{' || string_agg(array_to_string(oids, ','), ',') || '}', :'locked') || CASE count(*) WHEN 0 THEN ' AND false' ELSE '' END AS watch_nodes
FROM (SELECT * FROM plans WHERE statement IS NOT NULL LIMIT {{ bounds::BATCH_SETS }}) first \gset
ROLLBACK;

-- One sample: a row for each connection in use, a row for each client's idle ones, and who waits for whom.
-- Of a statement it keeps only its kind, Quartz's operation, and which of Quartz's tables it names.
-- Of one that waits for another table it keeps that table's name, from the text before the first string or comment.
-- Only the locks of a waiting session show in which schema that table is.
SELECT :'begin' || replace(replace($$
  WITH sessions AS MATERIALIZED (
    SELECT *, CASE WHEN state <> 'idle' THEN pid END AS busy_id, state = 'active' AND wait_event_type = 'Lock' AS is_waiting,
      (SELECT name FROM unnest({names}::text[]) name WHERE statement ~ 'TRIGGERS|LOCKS|JOB_DETAILS|SCHEDULER_STATE'
        AND strpos(lower(query), name) > 0 ORDER BY length(name) DESC LIMIT 1) AS named
    FROM pg_stat_activity, upper(regexp_replace(regexp_replace(query, '^[[:space:]]*(/[*][^*]*[*]/|--[^\n]*)?[[:space:](]*', ''), '[[:space:]]+', ' ', 'g')) statement
    WHERE {sees_sessions} AND backend_type = 'client backend' AND pid <> pg_backend_pid()
  ), relations AS MATERIALIZED (SELECT pid, relation FROM pg_locks WHERE locktype = 'relation')
  SELECT json_build_object('qrtz', 'sample', 'at_ms', {{ sql().now_ms() }}) AS qrtz_digest_snapshot UNION ALL
  SELECT json_build_object('qrtz', 'session', 'at_ms', {{ sql().now_ms() }}, 'user', usename,
    'host', coalesce(host(client_addr), 'localhost'), 'database', datname, 'connections', count(*), 'id', busy_id, 'lock_id', busy_id::text,
    'transaction', extract(epoch FROM max(xact_start))::text,
    'transaction_ms', (extract(epoch FROM clock_timestamp() - max(xact_start)) * 1000)::bigint,
    'is_running', bool_or(state = 'active'), 'is_waiting', bool_or(is_waiting),
    'wait', max(CASE WHEN NOT is_waiting IS TRUE THEN NULL WHEN wait_event = 'relation' THEN 'table'
      WHEN wait_event IN ('transactionid', 'tuple') THEN 'row' ELSE 'other' END),
    'state_ms', (extract(epoch FROM clock_timestamp() - max(state_change)) * 1000)::bigint,
    'newest_state_ms', (extract(epoch FROM clock_timestamp() - max(state_change)) * 1000)::bigint, 'table', max(named),
    'other_table', max(CASE WHEN is_waiting AND named IS NULL THEN lower(replace(substring(regexp_replace(statement, '[''$/-].*', '')
      FROM '(?:^UPDATE| INTO| FROM) (?:ONLY )?("?[A-Z_][A-Z0-9_."]{0,128})'), '"', '')) END),
    'qualifier', max(CASE WHEN is_waiting AND named IS NOT NULL AND datname = current_database() THEN (
      SELECT CASE count(DISTINCT nspname) WHEN 1 THEN min(nspname::text) END FROM relations JOIN pg_class c ON c.oid = relation
      JOIN pg_namespace n ON n.oid = relnamespace WHERE relations.pid = sessions.pid AND lower(relname) = named) END),
    'operation', max(CASE WHEN busy_id IS NOT NULL AND named IS NOT NULL THEN {{ patterns::operation_case() }} END),
    'kind', max(CASE WHEN busy_id IS NOT NULL THEN {{ patterns::kind_case() }} END))
  FROM sessions GROUP BY usename, client_addr, datname, busy_id UNION ALL
  SELECT json_build_object('qrtz', 'wait', 'at_ms', {{ sql().now_ms() }}, 'waiter', pid::text, 'holder', holder::text)
  FROM (SELECT pid FROM sessions WHERE is_waiting ORDER BY named IS NULL, state_change LIMIT 50) waiters, unnest(pg_blocking_pids(pid)) holder;
  ROLLBACK; SELECT FROM pg_sleep({{ PAUSE_S }}) AS qrtz_digest_snapshot;$$,
  '{sees_sessions}', quote_literal(:'sees_sessions')), '{names}', quote_literal(:'names')) AS sample \gset

-- The server's own statistics. After a reset, prepared statements are stored with their strings, so plain ones are removed.
-- A statement whose text still has a string or a comment is left out.
SELECT :'tables' || $$
  SELECT json_build_object('qrtz', 'counters', 'reading', reading, 'at_ms', {{ sql().now_ms() }}, 'deadlocks', deadlocks,
    'uptime_s', extract(epoch FROM now() - pg_postmaster_start_time())::bigint) AS qrtz_digest_snapshot
  FROM pg_stat_database, this WHERE datname = current_database() UNION ALL
  SELECT json_build_object('qrtz', 'usage', 'reading', reading, 'schema', schema, 'table', name,
    'rows_read', sum(pg_stat_get_tuples_returned(oid) + pg_stat_get_tuples_fetched(oid)
      + (SELECT coalesce(sum(pg_stat_get_tuples_fetched(indexrelid)), 0) FROM pg_index WHERE indrelid = stored.oid)),
    'live_rows', sum(pg_stat_get_live_tuples(oid)), 'dead_rows', sum(pg_stat_get_dead_tuples(oid)), 'pages', sum(relpages),
    'vacuumed_ms_ago', (extract(epoch FROM clock_timestamp()
      - max(greatest(pg_stat_get_last_vacuum_time(oid), pg_stat_get_last_autovacuum_time(oid)))) * 1000)::bigint,
    'skips_autovacuum', bool_or(reloptions::text ~* 'autovacuum_enabled=(f|of|0|n)'))
  FROM this, stored GROUP BY reading, schema, name$$
  || CASE WHEN :'sees_statements' THEN format($$ UNION ALL
  SELECT json_build_object('qrtz', 'done', 'part', 'statements', 'reading', reading) FROM this UNION ALL
  SELECT json_build_object('qrtz', 'statement', 'reading', reading, 'database', current_database(), 'id', queryid::text, 'calls', sum(calls),
    'time_us', (sum(coalesce(to_jsonb(s) ->> 'total_exec_time', to_jsonb(s) ->> 'total_time')::float8) * 1000)::bigint,
    'pages', sum(shared_blks_hit + shared_blks_read), 'rows_returned', sum(rows),
    'since_s', extract(epoch FROM greatest(max((to_jsonb(s) ->> 'stats_since')::timestamptz), %s))::bigint,
    'text', CASE reading WHEN 2 THEN left(regexp_replace(min(bare), '(?<![[:alnum:]_$])[0-9][[:alnum:]_.]*', '0', 'g'), 4000) END)
  FROM this, (SELECT * FROM %s WHERE strpos(query, 'qrtz_digest_snapshot') = 0 OFFSET 0) s, regexp_replace(CASE WHEN query ~ '"|--|/[*]|[$][^0-9]' OR strpos(query, chr(92)) > 0 THEN query
    ELSE regexp_replace(query, '(''[^'']*'')+', ' $0 ', 'g') END, '/[*][^*]*[*]/', ' ', 'g') bare
  WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND EXISTS (SELECT FROM unnest(%L::text[]) name WHERE strpos(lower(query), name) > 0)
    AND bare ~* '^[[:space:](]*(select|insert|update|delete|with)' AND bare !~ '''|--|/[*]|[*]/|[$][^0-9]'
  GROUP BY reading, queryid$$,
  CASE WHEN to_regclass(:'statements' || '_info') IS NULL THEN 'NULL' ELSE format('(SELECT stats_reset FROM %s_info)', :'statements') END,
  :'statements', :'names') ELSE '' END AS statistics \gset
SELECT replace(:'statistics', 'WITH RECURSIVE ', 'WITH RECURSIVE this AS (SELECT 1 AS reading), ') AS first_statistics,
  replace(:'statistics', 'WITH RECURSIVE ', 'WITH RECURSIVE this AS (SELECT 2 AS reading), ') AS last_statistics \gset

{{ first_samples() }}
SELECT :start_ms AS watch_ms, 1 AS reading \gset
{{ pass_steps("counts") }}
SELECT {{ sql().now_ms() }} AS watch_ms, 2 AS reading \gset
:begin :first_statistics; ROLLBACK;
{{ other_samples() }}
:begin :last_statistics; ROLLBACK;
{{ pass_steps("counts") }}
{{ pass_steps("jobs") }}
{{ pass_steps("orphans") }}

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

{{ runs() }}
{{ catalog() }}
SELECT json_build_object('qrtz', 'end');
