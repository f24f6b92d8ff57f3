-- The application's tables that a report asked about.
:begin
{% include "definitions_postgres.sql" %};
ROLLBACK;

-- A column that ANALYZE has not seen, as is usual in a partitioned table, is measured in a sample of the table's pages. Only counts,
-- a rounded span, the age in days of the newest time, and the first digits of salted hashes are printed.
-- The row without a column counts the pages.
-- Each table is read in a transaction of its own, so that its error loses no other.
:begin
{% include "found_postgres.sql" %}, unmeasured AS (
  SELECT oid, nspname, relname, label,
    string_agg(DISTINCT format('(%L, %L, %L, left(t.%I::text, 1000), pg_column_size(t.%4$I))', attname, typname, kind, attname), ', ') AS cells
  FROM described JOIN sizes ON root = oid
  WHERE is_wanted AND relkind IN ('r', 'p') AND NOT has_foreign_part AND NOT is_locked AND NOT row_security_active(oid)
    AND has_schema_privilege(nspname, 'USAGE') AND has_column_privilege(oid, attnum, 'SELECT') AND has_table_privilege(oid, 'SELECT')
    AND NOT EXISTS (SELECT FROM pg_stats s WHERE schemaname = nspname AND tablename = relname AND s.attname = described.attname)
  GROUP BY oid, nspname, relname, label
)
SELECT coalesce(array_agg(format($sample$
  WITH counted AS MATERIALIZED (
    SELECT name, encode(sha256(convert_to(%4$L || {{ POSTGRES_TEXT }}, 'UTF8')), 'hex') AS hash, count(*) AS total, count(DISTINCT page) AS slices,
      sum(bytes) AS bytes, min({{ POSTGRES_AMOUNT }}) AS amount, min(kind) AS kind
    FROM %1$s t TABLESAMPLE SYSTEM (100 * %2$s), LATERAL (SELECT t.tableoid || ':' || split_part(t.ctid::text, ',', 1) AS page) pages,
      LATERAL (VALUES (NULL, NULL, NULL, page, NULL::int), %3$s) cells (name, typname, kind, value, bytes)
    WHERE extract(epoch FROM statement_timestamp()) < %6$s GROUP BY 1, 2
  ), totals AS (SELECT sum(total) AS row_count FROM counted WHERE name IS NULL)
  SELECT %5$L::jsonb || jsonb_build_object('qrtz', 'catalog_sample', 'column', name, 'is_whole', %2$s = 1, 'fraction', %2$s,
    'rows', sum(total), 'nulls', coalesce(sum(total) FILTER (WHERE hash IS NULL), 0), 'distinct', count(hash),
    'singletons', count(hash) FILTER (WHERE total = 1), 'slice_singletons', count(hash) FILTER (WHERE slices = 1),
    'slice_values', coalesce(sum(slices) FILTER (WHERE hash IS NOT NULL), 0), 'bytes', sum(bytes), 'span', {{ self::rounded("max(amount) - min(amount)") }},
    'age_days', round((extract(epoch FROM now()) - max(amount) FILTER (WHERE kind = 'time')) / 86400),
    'salt', %4$L, 'counts', CASE WHEN name IS NULL THEN NULL
      WHEN count(hash) <= {{ FEW_VALUES }} THEN string_agg(left(hash, {{ HASH_DIGITS }}) || ':' || total, ',') FILTER (WHERE total >= {{ LEAST_SHARING_ROWS }})
      ELSE string_agg(left(hash, {{ HASH_DIGITS }}) || ':' || total, ',')
        FILTER (WHERE total >= greatest({{ LEAST_SHARING_ROWS }}, {{ COMMON_SHARE }} * row_count) AND (%2$s = 1 OR slices >= {{ LEAST_SLICES }})) END) AS qrtz_digest_snapshot
  FROM counted, totals GROUP BY name$sample$,
  format('%I.%I', nspname, relname), (SELECT least(1, {{ SAMPLE_PAGES }} * current_setting('block_size')::float8 / greatest(sum(pg_relation_size(tree.oid)), 1))
    FROM tree WHERE root = unmeasured.oid), cells, salt, label, extract(epoch FROM now()) + {{ SAMPLING_S }})), '{}') AS samples
FROM unmeasured, salted \gset
ROLLBACK;
\if :{?samples}
SELECT :'begin', statement, 'ROLLBACK' FROM unnest(:'samples'::text[]) statement \gexec
\endif
