-- The application's own table of runs. It reads the newest rows by the primary key, and prints only sums for each task.
-- A name that is not that of a bean, a class or a method is left out, and so are arguments and messages.
:begin
SELECT json_build_object('qrtz', 'done', 'part', 'runs') AS qrtz_digest_snapshot;
WITH qrtz_digest_snapshot AS (
  SELECT c.oid, nspname, relname, (SELECT attname FROM pg_attribute JOIN pg_index ON indrelid = attrelid AND indkey[0] = attnum
      WHERE attrelid = c.oid AND indisprimary AND indnkeyatts = 1 AND atttypid = ANY ('{int2,int4,int8,numeric}'::regtype[])) AS id,
    (SELECT ',' || string_agg(attname || CASE typcategory WHEN 'N' THEN ':n' WHEN 'D' THEN CASE WHEN typname LIKE 'timestamp%' THEN ':t' ELSE ':other' END
        WHEN 'S' THEN '' WHEN 'B' THEN ':n' ELSE ':other' END, ',') || ','
      FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE attrelid = c.oid AND attnum > 0) AS names
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't' AND nspname NOT IN ('pg_catalog', 'information_schema')
    AND '{{ table.schema }}' IN ('', lower(nspname)) AND '{{ table.name }}' IN ('', lower(relname)) AND NOT relrowsecurity
    AND has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
), chosen AS (
  SELECT oid, nspname, relname, id, {{ task() }} AS task, {{ failed() }} AS failed, {{ time() }} AS at, {{ duration() }} AS ms FROM qrtz_digest_snapshot
)
SELECT format($sums$SELECT json_build_object('qrtz', 'runs', 'schema', %1$L, 'table', %2$L, 'task', task, 'day', day, 'runs', count(*), 'failures', sum(failed),
    'first', to_char(min(at), 'YYYY-MM-DD"T"HH24:MI:SS'), 'last', to_char(max(at), 'YYYY-MM-DD"T"HH24:MI:SS'),
    'recent', left(string_agg(failed::text, '' ORDER BY id DESC), {{ RECENT_RUNS }}),
    'p95_ms', percentile_disc(0.95) WITHIN GROUP (ORDER BY ms)) AS qrtz_digest_snapshot
  FROM (SELECT id, CASE WHEN name ~ '^[A-Za-z_][A-Za-z0-9_$.]*(#[A-Za-z0-9_$]*)?$' THEN name ELSE '' END AS task, failed, at, ms, to_char(at, 'YYYY-MM-DD') AS day FROM (
    SELECT t.%3$I AS id, left(trim(%4$s), 200) AS name, %5$s AS failed, %6$s AS at, (%7$s)::bigint AS ms
    FROM %1$I.%2$I t ORDER BY t.%3$I DESC LIMIT {{ MAX_ROWS }}) newest WHERE failed IS NOT NULL) named
  GROUP BY GROUPING SETS ((task), (task, day)) HAVING grouping(day) = 1 OR day IS NOT NULL ORDER BY day DESC LIMIT {{ MAX_SUMS }}$sums$,
  nspname, relname, id, task, failed, at, coalesce(ms, 'NULL'))
FROM chosen WHERE id IS NOT NULL AND task IS NOT NULL AND failed IS NOT NULL AND at IS NOT NULL AND NOT oid = ANY (:locked)
ORDER BY nspname, relname LIMIT {{ MAX_TABLES }} \gexec
ROLLBACK;
