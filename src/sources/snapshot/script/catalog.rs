//! The part of a script that describes the application's tables, and measures the columns that a report asks about.

use askama::Template;

use super::{bounds, dialect};
use crate::engine::Engine;
use crate::sources::snapshot::request::{CatalogRequest, RequestedTable};
use crate::sql::catalog::HASH_DIGITS;

/// About what PostgreSQL's ANALYZE reads. A value in one row of a thousand is still seen in twenty.
const SAMPLE_ROWS: u32 = 20_000;
/// Each slice costs a few page reads on MySQL, and stands for half a percent of the table.
const SLICES: u32 = 200;
/// Of a name without its database or schema. Two would show that the name is ambiguous.
const MAX_NAMESAKES: u32 = 3;

/// With 50 rows to a page, these hold as many rows as MySQL's sample.
const SAMPLE_PAGES: u32 = 400;
/// After this long no further table is sampled. The costliest tables come first.
const SAMPLING_S: u32 = 60;
/// A state or a type has no more values than this.
const FEW_VALUES: u32 = 50;
/// A hash can be guessed by trying values, so it is printed only for a value that is no one person's.
const LEAST_SHARING_ROWS: u32 = 20;
/// A run of equal values fills a slice or two, however rare that value is in the table.
const LEAST_SLICES: u32 = 3;
/// InnoDB reads a TEXT or BLOB whole, so these are measured only where the average row is no longer than this.
const MAX_ROW_BYTES: u32 = 2048;
/// In a column with many values, a rarer one than this makes no difference to the choice of an index.
const COMMON_SHARE: f64 = 0.01;

/// Matches the hexadecimal form of a name with a line break, a quote, a comma, a semicolon, a backslash or a brace.
const MYSQL_NOT_PLAIN: &str = "^(..)*(0A|22|27|2C|3B|5C|60|7B)";
const MYSQL_IS_OWN_COLUMN_GRANT: &str =
    "PRIVILEGE_TYPE = 'SELECT' AND HEX(REPLACE(GRANTEE, '''', '')) = HEX(CURRENT_USER())";
/// The `value` of a column of the type `typname`, spelled as `ValueShares::of` expects.
const POSTGRES_TEXT: &str = "CASE typname WHEN 'bool' THEN (left(value, 1) = 't')::int::text WHEN 'bpchar' THEN rtrim(value)
      WHEN 'numeric' THEN CASE WHEN strpos(value, '.') > 0 THEN rtrim(rtrim(value, '0'), '.') ELSE value END ELSE value END";
/// The same as a number, or as a time's seconds. Infinity and NaN start with no digit.
const POSTGRES_AMOUNT: &str = "CASE WHEN value !~ '^-?[0-9]' THEN NULL WHEN kind = 'number' THEN value::numeric
      WHEN kind = 'time' THEN extract(epoch FROM value::timestamptz)::numeric END";

#[derive(Template)]
#[template(
    ext = "txt",
    whitespace = "preserve",
    source = r#"
        {%- match (engine, is_one_query) -%}
        {%- when (Engine::MySql, false) %}{% include "catalog_mysql.sql" %}
        {%- when (Engine::MySql, true) %}{% include "definitions_mysql.sql" %}
        {%- when (Engine::Postgres, false) %}{% include "catalog_postgres.sql" %}
        {%- when (Engine::Postgres, true) %}{% include "definitions_postgres.sql" %}
        {%- endmatch %}"#
)]
struct Catalog<'a> {
    engine: Engine,
    request: &'a CatalogRequest,
    is_one_query: bool,
}

impl Catalog<'_> {
    /// A MySQL script cannot loop, so it repeats a table's steps this many times.
    fn most_tables(&self) -> u32 {
        self.request.tables.iter().map(|table| if table.database.is_some() { 1 } else { MAX_NAMESAKES }).sum()
    }

    fn requests(&self) -> String {
        requests(self.engine, self.request)
    }
}

/// The steps of the full script. They use variables that its earlier steps have set.
pub fn steps(engine: Engine, request: &CatalogRequest) -> String {
    match request.tables.is_empty() {
        true => String::new(),
        false => format!("{}\n", Catalog { engine, request, is_one_query: false }),
    }
}

/// One SELECT for the definitions, the sizes and the server's own statistics.
pub fn query(engine: Engine, request: &CatalogRequest) -> String {
    Catalog { engine, request, is_one_query: true }.to_string().replace("{is_table}", &mysql_is_requested(request))
}

/// A MySQL table with a row for each slice.
fn slots() -> String {
    let digits =
        |count: u32| Vec::from_iter((0..count).map(|number| format!("SELECT {number} AS n"))).join(" UNION ALL ");
    format!(
        "(SELECT tens.n * 10 + ones.n AS n FROM ({}) tens, ({}) ones LIMIT {SLICES}) slots",
        digits(SLICES / 10),
        digits(10)
    )
}

/// A MySQL script cannot branch, so a step that does not apply runs a statement that does nothing.
const MYSQL_EXECUTE: &str = "SET @sql = IFNULL(@sql, 'DO 0'); PREPARE step FROM @sql; EXECUTE step";

/// Fills in the words of the statement in `variable`, and runs it.
fn execution_if(variable: &str, condition: &str) -> String {
    let fill = |sql, word: &&str| format!("REPLACE({sql}, '{{{word}}}', IFNULL(@{word}, ''))");
    let sql = ["is_table", "table", "label", "indexed", "key"].iter().fold(variable.to_owned(), fill);
    format!("SET @sql = IF({condition}, {sql}, NULL); {MYSQL_EXECUTE}")
}

fn run_if(variable: &str, condition: &str) -> String {
    execution_if(variable, condition) + "//"
}

/// The statement in `variable` only writes a second one, which is run too.
fn run_planned_if(variable: &str, condition: &str) -> String {
    format!("{}; {MYSQL_EXECUTE}//", execution_if(variable, condition))
}

/// An item of a list whose items are divided by semicolons.
fn item(list: &str, index: &str) -> String {
    format!("SUBSTRING_INDEX(SUBSTRING_INDEX({list}, ';', {index} + 1), ';', -1)")
}

fn length(list: &str) -> String {
    format!("(1 + LENGTH({list}) - LENGTH(REPLACE({list}, ';', '')))")
}

/// Two significant digits of a difference are no value of the table.
fn rounded(difference: &str) -> String {
    format!("round({difference}, 1 - floor(log(greatest({difference}, 1e-9)))::int)")
}

/// The request's names are plain, so quotes around them are enough.
fn literal(name: Option<&str>) -> String {
    name.map_or("NULL".to_owned(), |name| format!("'{name}'"))
}

/// The requested tables as the rows of a table.
fn requests(engine: Engine, request: &CatalogRequest) -> String {
    let row = |(position, table): (usize, &RequestedTable)| {
        let database = literal(table.database.as_deref());
        let name = &table.table;
        match engine {
            Engine::MySql => format!(
                "SELECT {position} AS place, {database} AS wanted_db, '{name}' AS wanted_name, '{}' AS wanted_columns",
                table.columns.join(",")
            ),
            Engine::Postgres => {
                let columns = Vec::from_iter(table.columns.iter().map(|name| literal(Some(name)))).join(", ");
                format!(
                    "({database}::text, {}::text, '{name}', ARRAY[{columns}]::text[])",
                    literal(table.schema.as_deref())
                )
            }
        }
    };
    let separator = if engine == Engine::MySql { "\n    UNION ALL " } else { ",\n    " };
    Vec::from_iter(request.tables.iter().enumerate().map(row)).join(separator)
}

/// A condition on the names in `information_schema`, which the server tests before it opens any table.
fn mysql_is_requested(request: &CatalogRequest) -> String {
    let condition = |table: &RequestedTable| {
        let database = match &table.database {
            Some(name) => format!("LOWER(TABLE_SCHEMA) = LOWER('{name}')"),
            None => "TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')".to_owned(),
        };
        format!("LOWER(TABLE_NAME) = LOWER('{}') AND {database}", table.table)
    };
    format!("({})", Vec::from_iter(request.tables.iter().map(condition)).join("\n    OR "))
}
