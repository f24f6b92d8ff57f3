UNION ALL SELECT 3, json_build_object('qrtz', 'done', 'part', 'tables')
UNION ALL SELECT 3, json_build_object('qrtz', 'table', {set}, 'name', relname,
  'has_sched_name', true, 'is_granted', true, 'is_safe', true)
FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = {schema} AND relname IN ({{ table_names() }})

/* A partitioned table can have its indexes on the partitions alone, which only the full script looks at. */
UNION ALL SELECT 4, json_build_object('qrtz', 'done', 'part', 'indexes') WHERE NOT EXISTS (
  SELECT FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = {schema} AND relname IN ({{ table_names() }}) AND relkind <> 'r')
UNION ALL SELECT 4, json_build_object('qrtz', 'index', 'schema', nspname, 'table', t.relname,
  'name', (SELECT relname FROM pg_class WHERE oid = indexrelid), 'is_hidden', {{ dialect::POSTGRES_INDEX_IS_HIDDEN }},
  'columns', {{ dialect::POSTGRES_INDEX_COLUMNS }})
FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_index i ON indrelid = t.oid
WHERE nspname = {schema} AND t.relname IN ({{ table_names() }})

UNION ALL SELECT 5, qrtz_digest_snapshot FROM (
{{ union_of("counts") }}) counts

UNION ALL SELECT 6, qrtz_digest_snapshot FROM (
{{ union_of("jobs") }}) jobs

UNION ALL SELECT 7, qrtz_digest_snapshot FROM (
{{ union_of("orphans") }}) orphans
