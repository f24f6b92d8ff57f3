//! The part of a script that describes the application's tables, and measures the columns that a report asks about.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::engine::Engine;
use crate::sources::snapshot::request::{CatalogRequest, RequestedTable};
use crate::sql::catalog::HASH_DIGITS;

/// About what PostgreSQL's ANALYZE reads. A value in one row of a thousand is still seen in twenty.
const SAMPLE_ROWS: u32 = 20_000;
/// Each slice costs a few page reads on MySQL, and stands for half a percent of the table.
const SLICES: u32 = 200;
/// Of a name without its database or schema. Two would show that the name is ambiguous.
const MAX_NAMESAKES: u32 = 3;

/// Each has its placeholder.
const BOUNDS: [(&str, u32); 11] = [
    ("<SAMPLE_ROWS>", SAMPLE_ROWS),
    ("<SLICES>", SLICES),
    ("<LAST_SLICE_OFFSET>", SAMPLE_ROWS / SLICES - 1),
    ("<MAX_NAMESAKES>", MAX_NAMESAKES),
    ("<HASH_DIGITS>", HASH_DIGITS as u32),
    // With 50 rows to a page, these hold as many rows as MySQL's sample.
    ("<SAMPLE_PAGES>", 400),
    // After this long no further table is sampled. The costliest tables come first.
    ("<SAMPLING_S>", 60),
    // A state or a type has no more values than this.
    ("<FEW_VALUES>", 50),
    // A hash can be guessed by trying values, so it is printed only for a value that is no one person's.
    ("<LEAST_SHARING_ROWS>", 20),
    // A run of equal values fills a slice or two, however rare that value is in the table.
    ("<LEAST_SLICES>", 3),
    // InnoDB reads a TEXT or BLOB whole, so these are measured only where the average row is no longer than this.
    ("<MAX_ROW_BYTES>", 2048),
];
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
const POSTGRES_HASH: &str = "left(encode(sha256(convert_to(salt || <TEXT>, 'UTF8')), 'hex'), <HASH_DIGITS>)";

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"<(?<name>RUN_PLANNED|RUN|ITEM|LENGTH|ROUNDED) (?<argument>[^>]+)>").expect("a valid pattern")
});

/// The steps of the full script. They use variables that its earlier steps have set.
pub fn steps(engine: Engine, request: &CatalogRequest) -> String {
    if request.tables.is_empty() {
        return String::new();
    }
    let text = match engine {
        Engine::MySql => {
            let template = include_str!("catalog_mysql.sql");
            let (before, rest) = template.split_once("<EACH_TABLE>").expect("the template marks a table's steps");
            let (each, after) = rest.split_once("<END_EACH>").expect("the template marks a table's steps");
            let matches = |table: &RequestedTable| if table.database.is_some() { 1 } else { MAX_NAMESAKES as usize };
            format!("{before}{}{after}", each.repeat(request.tables.iter().map(matches).sum()))
        }
        Engine::Postgres => include_str!("catalog_postgres.sql").to_owned(),
    };
    filled(&text, engine, request)
}

/// One SELECT for the definitions, the sizes and the server's own statistics.
pub fn query(engine: Engine, request: &CatalogRequest) -> String {
    let text = match engine {
        Engine::MySql => definitions(engine).replace("{is_table}", "<IS_REQUESTED>"),
        Engine::Postgres => definitions(engine).to_owned(),
    };
    filled(&text, engine, request)
}

fn definitions(engine: Engine) -> &'static str {
    match engine {
        Engine::MySql => include_str!("definitions_mysql.sql").trim_end(),
        Engine::Postgres => include_str!("definitions_postgres.sql").trim_end(),
    }
}

fn filled(text: &str, engine: Engine, request: &CatalogRequest) -> String {
    let digits =
        |count: u32| Vec::from_iter((0..count).map(|number| format!("SELECT {number} AS n"))).join(" UNION ALL ");
    let slots = format!(
        "(SELECT tens.n * 10 + ones.n AS n FROM ({}) tens, ({}) ones LIMIT {SLICES}) slots",
        digits(SLICES / 10),
        digits(10)
    );
    let texts = [
        ("<DEFINITIONS>", definitions(engine)),
        ("<FOUND>", include_str!("found_postgres.sql").trim_end()),
        ("<HASH>", POSTGRES_HASH),
        ("<TEXT>", POSTGRES_TEXT),
        ("<AMOUNT>", POSTGRES_AMOUNT),
        ("<NOT_PLAIN>", MYSQL_NOT_PLAIN),
        ("<IS_OWN_COLUMN_GRANT>", MYSQL_IS_OWN_COLUMN_GRANT),
        ("<SLOTS>", &slots),
        ("<COMMON_SHARE>", &COMMON_SHARE.to_string()),
        ("<REQUESTS>", &requests(engine, request)),
        ("<IS_REQUESTED>", &mysql_is_requested(request)),
    ];
    let text = texts.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value));
    let text = BOUNDS.iter().fold(text, |text, (name, bound)| text.replace(name, &bound.to_string()));
    PLACEHOLDER.replace_all(&text, |found: &Captures| expansion(&found["name"], &found["argument"])).into_owned()
}

fn expansion(name: &str, argument: &str) -> String {
    const EXECUTE: &str = "SET @sql = IFNULL(@sql, 'DO 0'); PREPARE step FROM @sql; EXECUTE step";
    // A MySQL script cannot branch, so a step that does not apply runs a statement that does nothing.
    let run = || {
        let (template, condition) = argument.split_once(" IF ").expect("a step has a condition");
        let words = ["is_table", "table", "label", "indexed", "key"];
        let sql = words
            .iter()
            .fold(template.to_owned(), |sql, word| format!("REPLACE({sql}, '{{{word}}}', IFNULL(@{word}, ''))"));
        format!("SET @sql = IF({condition}, {sql}, NULL); {EXECUTE}")
    };
    match name {
        "RUN" => run() + "//",
        // The first statement only writes the second one.
        "RUN_PLANNED" => format!("{}; {EXECUTE}//", run()),
        "ITEM" => {
            let (list, index) = argument.split_once(", ").expect("an item has a list and an index");
            format!("SUBSTRING_INDEX(SUBSTRING_INDEX({list}, ';', {index} + 1), ';', -1)")
        }
        "LENGTH" => format!("(1 + LENGTH({argument}) - LENGTH(REPLACE({argument}, ';', '')))"),
        // Two significant digits of a difference are no value of the table.
        _ => format!("round({argument}, 1 - floor(log(greatest({argument}, 1e-9)))::int)"),
    }
}

/// The request's names are plain, so quotes around them are enough.
fn literal(name: Option<&str>) -> String {
    name.map_or("NULL".to_owned(), |name| format!("'{name}'"))
}

/// The requested tables as the rows of a table.
fn requests(engine: Engine, request: &CatalogRequest) -> String {
    let row = |(place, table): (usize, &RequestedTable)| {
        let database = literal(table.database.as_deref());
        let name = &table.table;
        match engine {
            Engine::MySql => format!(
                "SELECT {place} AS place, {database} AS wanted_db, '{name}' AS wanted_name, '{}' AS wanted_columns",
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
