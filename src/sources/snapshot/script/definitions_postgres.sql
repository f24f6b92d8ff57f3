{% include "found_postgres.sql" %}
SELECT (label || jsonb_build_object('qrtz', 'catalog_table', 'is_view', relkind IN ('v', 'm'),
  'rows', CASE WHEN row_count > 0 OR pages > 0 THEN row_count END, 'data_bytes', nullif(pages, 0) * current_setting('block_size')::bigint,
  'columns', (SELECT count(DISTINCT attnum) FROM described WHERE described.oid = found.oid),
  'keys', (SELECT coalesce(sum(indnatts), 0) FROM pg_index WHERE indrelid = found.oid)))::json AS qrtz_digest_snapshot
FROM found LEFT JOIN sizes ON root = oid
UNION ALL SELECT (label || jsonb_build_object('qrtz', 'catalog_writes', 'writes', writes, 'seconds', extract(epoch FROM now()
  - coalesce((SELECT stats_reset FROM pg_stat_database WHERE datname = current_database()), pg_postmaster_start_time()))))::json
FROM found JOIN sizes ON root = oid WHERE current_setting('track_counts')::bool AND NOT pg_is_in_recovery()
UNION ALL SELECT (label || jsonb_build_object('qrtz', 'catalog_column', 'position', attnum, 'name', attname,
  'type', CASE typtype WHEN 'e' THEN 'enum' ELSE typname END, 'length', length, 'is_nullable', NOT attnotnull,
  'collation', (SELECT CASE WHEN collname <> 'default' THEN collname::text
      WHEN to_jsonb(d) ->> 'datlocprovider' <> 'c' THEN coalesce(to_jsonb(d) ->> 'datlocale', to_jsonb(d) ->> 'daticulocale') ELSE datcollate::text END
    FROM pg_collation k, pg_database d WHERE k.oid = attcollation AND datname = current_database())))::json
FROM described
/* An expression may hold a value, so only one function or cast of a column is printed. pg_get_indexdef would wait for a locked table. */
UNION ALL SELECT (label || jsonb_build_object('qrtz', 'catalog_key', 'index', i.relname, 'position', k, 'method', amname,
  'is_primary', indisprimary, 'is_unique', indisunique, 'is_hidden', NOT indisvalid, 'is_partial', indpred IS NOT NULL, 'is_included', k > indnkeyatts,
  'column', attname, 'is_descending', indoption[k - 1] & 1 = 1, 'class', (SELECT opcname FROM pg_opclass WHERE oid = indclass[k - 1]),
  'has_other_collation', attcollation <> indcollation[k - 1],
  'call', CASE WHEN attname IS NULL AND NOT is_locked THEN substring(pg_get_indexdef(indexrelid, k, true)
    FROM '^(?:[a-z0-9_]+[(](?:"[^"]+"|[a-z_][a-z0-9_]*)(?:::text)?[)]|[(](?:"[^"]+"|[a-z_][a-z0-9_]*)::[a-z]+[)])$') END,
  'columns', CASE WHEN attname IS NULL THEN ARRAY(SELECT DISTINCT named.attname FROM described named
    WHERE named.oid = found.oid AND strpos(indexprs::text, ':varattno ' || named.attnum || ' ') > 0) END))::json
FROM found JOIN pg_index ON indrelid = found.oid JOIN pg_class i ON i.oid = indexrelid JOIN pg_am am ON am.oid = i.relam
CROSS JOIN generate_series(1, indnatts) k LEFT JOIN pg_attribute ON attrelid = found.oid AND attnum = indkey[k - 1]
/* What ANALYZE found. The view has only the columns that the user may read. */
UNION ALL SELECT (label || jsonb_build_object('qrtz', 'catalog_statistics', 'column', attname, 'distinct', distinct_values, 'null_share', null_frac,
  'mean_bytes', avg_width, 'salt', salt,
  'span', (SELECT {{ self::rounded("max(amount) - min(amount)") }} FROM unnest(common || bounds) value, LATERAL (SELECT {{ POSTGRES_AMOUNT }} AS amount) amounts),
  'age_days', (SELECT round((extract(epoch FROM now()) - max({{ POSTGRES_AMOUNT }})) / 86400) FROM unnest(common || bounds) value WHERE kind = 'time'),
  'shares', (SELECT string_agg(left(encode(sha256(convert_to(salt || {{ POSTGRES_TEXT }}, 'UTF8')), 'hex'), {{ HASH_DIGITS }}) || ':' || share, ',') FROM unnest(common, most_common_freqs) listed (value, share)
    WHERE share * row_count >= {{ LEAST_SHARING_ROWS }} AND (distinct_values <= {{ FEW_VALUES }} OR share >= {{ COMMON_SHARE }}))))::json
FROM described JOIN sizes ON root = oid, salted, LATERAL (
  SELECT null_frac, avg_width, most_common_freqs, most_common_vals::text::text[] AS common, histogram_bounds::text::text[] AS bounds,
    CASE WHEN n_distinct < 0 THEN -n_distinct * row_count ELSE n_distinct END AS distinct_values
  FROM pg_stats s WHERE schemaname = nspname AND tablename = relname AND s.attname = described.attname AND is_wanted
  ORDER BY inherited DESC LIMIT 1) analyzed
