WITH RECURSIVE found AS MATERIALIZED (
  SELECT matches.*, wanted_columns, json_build_object('schema', nspname, 'table', relname)::jsonb AS label, oid = ANY ({{ dialect::POSTGRES_LOCKED }}) AS is_locked
  FROM (VALUES {{ requests() }}) requests (wanted_database, wanted_schema, wanted_name, wanted_columns), LATERAL (
    SELECT c.oid, nspname, relname, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname = wanted_name::name AND relkind IN ('r', 'p', 'v', 'm') AND relpersistence <> 't'
      AND coalesce(nspname = wanted_schema, true) AND nspname NOT IN ('pg_catalog', 'information_schema')
    ORDER BY nspname <> 'public', nspname LIMIT {{ MAX_NAMESAKES }}) matches
  WHERE coalesce(wanted_database = current_database(), true)
), tree AS (
  SELECT DISTINCT oid AS root, oid FROM found
  UNION SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid
), described AS MATERIALIZED (
  SELECT found.*, attnum, attname, attnotnull, attcollation, base.typname, base.typcategory, base.typtype,
    CASE WHEN base.typname IN ('varchar', 'bpchar') THEN nullif(greatest(atttypmod, declared.typtypmod), -1) - 4 END AS length,
    CASE WHEN base.typname IN ('int2', 'int4', 'int8', 'numeric', 'float4', 'float8') THEN 'number'
      WHEN base.typname IN ('date', 'timestamp', 'timestamptz') THEN 'time' END AS kind,
    attname = ANY (wanted_columns::name[]) AND (base.typcategory IN ('B', 'D', 'E', 'I', 'N', 'S') OR base.typname IN ('uuid', 'bytea')) AS is_wanted
  FROM found JOIN pg_attribute ON attrelid = found.oid AND attnum > 0 AND NOT attisdropped
  JOIN pg_type declared ON declared.oid = atttypid JOIN pg_type base ON base.oid = coalesce(nullif(declared.typbasetype, 0), atttypid)
), sizes AS MATERIALIZED (
  SELECT root, sum(greatest(reltuples, pg_stat_get_live_tuples(oid))) AS row_count, sum(relpages) AS pages,
    sum(pg_stat_get_tuples_inserted(oid) + pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid)) AS writes,
    bool_or(relkind = 'f') AS has_foreign_part
  FROM tree JOIN pg_class USING (oid) WHERE relkind <> 'p' GROUP BY root
), salted AS MATERIALIZED (SELECT to_hex((random() * 2 ^ 32)::bigint) AS salt)
