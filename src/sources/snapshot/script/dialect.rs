//! The expressions that several templates use, as each engine spells them.

use std::fmt::Display;

use crate::engine::Engine;
use crate::sources::snapshot::{LEAST_TICKS, TICKS_AT_EPOCH};

/// The tables that somebody holds, or waits for, with the only lock that keeps a reader out. A partition counts for its table.
pub const POSTGRES_LOCKED: &str = "ARRAY(SELECT coalesce(pg_partition_root(relation)::oid, relation) FROM pg_locks WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))";
/// Whether the PostgreSQL index `i` cannot serve Quartz's statements.
pub const POSTGRES_INDEX_IS_HIDDEN: &str = "NOT i.indisvalid OR i.indpred IS NOT NULL
      OR (SELECT relam FROM pg_class WHERE oid = indexrelid) <> (SELECT oid FROM pg_am WHERE amname = 'btree')";
/// The columns of the PostgreSQL index `i`. 1781 is the function that casts bigint to numeric.
pub const POSTGRES_INDEX_COLUMNS: &str = "(SELECT string_agg(CASE
        WHEN attname = 'next_fire_time' AND atttypid = 'numeric'::regtype THEN 'next_fire_time::numeric'
        WHEN attname IS NOT NULL THEN attname::text
        WHEN cardinality(array_positions(i.indkey::int2[], 0::int2)) > 1 THEN CASE translate(pg_get_indexdef(i.indexrelid, k, true), '()', '')
          WHEN 'next_fire_time::numeric' THEN 'next_fire_time::numeric' ELSE '()' END
        WHEN i.indexprs::text ~ ('^[(][{]FUNCEXPR :funcid 1781 [^{]*[{]VAR :varno 1 :varattno '
          || (SELECT attnum FROM pg_attribute WHERE attrelid = i.indrelid AND attname = 'next_fire_time') || ' ') THEN 'next_fire_time::numeric'
        ELSE '()' END, ',' ORDER BY k)
      FROM generate_series(1, i.indnkeyatts) k
      LEFT JOIN LATERAL (SELECT * FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = i.indkey[k - 1] OFFSET 0) a ON true)";

/// The numbers from 0 as the rows of a MySQL table.
pub fn mysql_numbers(count: u32) -> String {
    let others: String = (1..count).map(|number| format!(" UNION ALL SELECT {number}")).collect();
    format!("SELECT 0 AS n{others}")
}

/// `arguments` are a JSON document and a path in it.
pub fn mysql_json_text(arguments: &str) -> String {
    format!("CONVERT(JSON_UNQUOTE(JSON_EXTRACT({arguments})) USING utf8mb4)")
}

fn in_ticks(time_ms: impl Display) -> String {
    format!("({time_ms}) * 10000 + {TICKS_AT_EPOCH}")
}

#[derive(Clone, Copy)]
pub struct Dialect(pub Engine);

impl Dialect {
    pub fn is_mysql(self) -> bool {
        self.0 == Engine::MySql
    }

    fn pick<T>(self, mysql: T, postgres: T) -> T {
        if self.is_mysql() { mysql } else { postgres }
    }

    pub fn object(self) -> &'static str {
        self.pick("JSON_OBJECT", "json_build_object")
    }

    pub fn array(self) -> &'static str {
        self.pick("JSON_ARRAY", "json_build_array")
    }

    /// The quote around a statement that is passed as a string.
    pub fn quote(self) -> &'static str {
        self.pick("\"", "$$")
    }

    /// Left to itself, MySQL may start from the large table.
    pub fn join_in_order(self) -> &'static str {
        self.pick("STRAIGHT_JOIN", "JOIN")
    }

    pub fn now_ms(self) -> &'static str {
        self.pick(
            "(UNIX_TIMESTAMP() * 1000 + MICROSECOND(NOW(6)) DIV 1000)",
            "(extract(epoch FROM statement_timestamp()) * 1000)::bigint",
        )
    }

    pub fn text(self, value: &str) -> String {
        self.pick(format!("CONVERT({value} USING utf8mb4)"), format!("{value}::text"))
    }

    /// Several names as one text, which can be compared whatever the collations of their tables are.
    pub fn key(self, names: &str) -> String {
        let joined = format!("CONCAT_WS('/', {names})");
        self.pick(self.text(&joined), format!("{joined} COLLATE \"C\""))
    }

    /// A name in the collation of `{table}`, so that the table's key can find it.
    pub fn collated(self, name: &str) -> String {
        format!("{} COLLATE {{collation}}", self.pick(&*format!("CONVERT({name} USING {{charset}})"), name))
    }

    /// A name that takes on the collation of the column that it is compared with.
    pub fn in_any_collation(self, name: &str) -> String {
        self.pick(format!("UNHEX(HEX({name}))"), name.to_owned())
    }

    /// Quartz's scripts store a truth value as a boolean, a bit, a digit or a word.
    pub fn flag(self, column: &str) -> String {
        self.pick(
            format!("IF(HEX(LEFT({column}, 1)) IN ('01', '31', '54', '74'), 1, 0)"),
            format!("(left({column}::text, 1) IN ('1', 'T', 't'))::int"),
        )
    }

    /// Java stores milliseconds since 1970, and .NET ten-thousandths of them since the year 1.
    pub fn ms(self, column: &str) -> String {
        let is_ticks = format!("{column} > {LEAST_TICKS}");
        let since_1970 = format!("({column} - {TICKS_AT_EPOCH})");
        self.pick(
            format!("CAST(IF({is_ticks}, {since_1970} DIV 10000, {column}) AS SIGNED)"),
            format!("(CASE WHEN {is_ticks} THEN {since_1970} / 10000 ELSE {column} END)::bigint"),
        )
    }

    /// Whether a column in either unit has a time, and that is no later than `time_ms`.
    pub fn is_until(self, column: &str, time_ms: impl Display) -> String {
        format!("({column} BETWEEN 1 AND {time_ms} OR {column} BETWEEN {LEAST_TICKS} AND {})", in_ticks(&time_ms))
    }

    /// Whether a column in either unit has a time that is later than `time_ms`.
    pub fn is_after(self, column: &str, time_ms: impl Display) -> String {
        format!("({column} > {time_ms} AND {column} NOT BETWEEN {LEAST_TICKS} AND {})", in_ticks(&time_ms))
    }
}
