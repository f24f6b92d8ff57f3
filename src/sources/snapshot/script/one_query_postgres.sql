SELECT line::text AS qrtz_digest_snapshot FROM (
SELECT 1 AS place, json_build_object('qrtz', 'snapshot', 'format', <FORMAT>, 'revision', <REVISION>, 'engine', 'postgres',
  'backslash', chr(92), 'samples', 0, 'is_one_query', true, 'at_ms', <NOW_MS>) AS line

UNION ALL SELECT 2, json_build_object('qrtz', 'server', 'version', current_setting('server_version'), 'account', quote_ident(current_user),
  'database', current_database(), 'max_connections', current_setting('max_connections')::int, 'is_read_only', pg_is_in_recovery(),
  'started_us', (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint,
  'sees_sessions', false, 'keeps_statements', false, 'sees_statements', false)

UNION ALL SELECT 3, json_build_object('qrtz', 'done', 'part', 'tables')
UNION ALL SELECT 3, json_build_object('qrtz', 'table', {set}, 'name', relname,
  'has_sched_name', true, 'is_granted', true, 'is_safe', true)
FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = {schema} AND relname IN (<NAMES>)

/* A partitioned table can have its indexes on the partitions alone, which only the full script looks at. */
UNION ALL SELECT 4, json_build_object('qrtz', 'done', 'part', 'indexes') WHERE NOT EXISTS (
  SELECT FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = {schema} AND relname IN (<NAMES>) AND relkind <> 'r')
UNION ALL SELECT 4, json_build_object('qrtz', 'index', 'schema', nspname, 'table', t.relname,
  'name', (SELECT relname FROM pg_class WHERE oid = indexrelid), 'is_hidden', <INDEX_IS_HIDDEN>,
  'columns', <INDEX_COLUMNS>)
FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_index i ON indrelid = t.oid
WHERE nspname = {schema} AND t.relname IN (<NAMES>)

UNION ALL SELECT 5, qrtz_digest_snapshot FROM (
<COUNTS>) counts

UNION ALL SELECT 6, qrtz_digest_snapshot FROM (
<JOBS>) jobs

UNION ALL SELECT 7, qrtz_digest_snapshot FROM (
<ORPHANS>) orphans

UNION ALL SELECT 8, json_build_object('qrtz', 'end')
) records ORDER BY place;
