SELECT line::text AS qrtz_digest_snapshot FROM (
SELECT 1 AS place, json_build_object('qrtz', 'snapshot', 'format', {{ FORMAT_VERSION }}, 'revision', {{ REVISION }}, 'engine', 'postgres',
  'backslash', chr(92), 'samples', 0, 'is_one_query', true, 'is_catalog_only', {{ prefix.is_none() }}, 'at_ms', {{ sql().now_ms() }}) AS line

UNION ALL SELECT 2, json_build_object('qrtz', 'server', 'version', current_setting('server_version'), 'account', quote_ident(current_user),
  'database', current_database(), 'max_connections', current_setting('max_connections')::int, 'is_read_only', pg_is_in_recovery(),
  'started_us', (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint,
  'sees_sessions', false, 'keeps_statements', false, 'sees_statements', false)

{{ quartz_rows() }}
{{ catalog() }}
UNION ALL SELECT 9, json_build_object('qrtz', 'end')
) records ORDER BY place;
