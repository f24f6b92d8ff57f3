//! One SELECT that takes a single reading, for a client that cannot run a script.

use std::str::FromStr;

use askama::Template;

use super::dialect::{self, Dialect};
use super::parts::{Collations, Parts};
use super::{bounds, catalog};
use crate::engine::Engine;
use crate::sources::snapshot::{CatalogRequest, FORMAT_VERSION, REVISION};

/// The tables of Quartz 2.2 and later whose indexes the rules look at.
const TABLES: [&str; 9] = [
    "TRIGGERS",
    "FIRED_TRIGGERS",
    "SCHEDULER_STATE",
    "LOCKS",
    "JOB_DETAILS",
    "CRON_TRIGGERS",
    "SIMPLE_TRIGGERS",
    "SIMPROP_TRIGGERS",
    "BLOB_TRIGGERS",
];

/// Of a schedule, for each type of trigger. Many tools fetch only a few hundred rows of a result.
const MAX_GROUPS: u32 = 50;

/// Quartz's `tablePrefix`, such as `QRTZ_` or `common.qrtz_`. It is put into SQL, so it has only plain characters.
#[derive(Clone, Debug)]
pub struct TablePrefix {
    schema: Option<String>,
    prefix: String,
}

impl Default for TablePrefix {
    fn default() -> Self {
        Self { schema: None, prefix: "QRTZ_".to_owned() }
    }
}

impl FromStr for TablePrefix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (schema, prefix) = text.split_once('.').map_or((None, text), |(schema, prefix)| (Some(schema), prefix));
        let is_plain = |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        match is_plain(prefix) && schema.is_none_or(|schema| is_plain(schema) && !schema.is_empty()) {
            true => Ok(Self { schema: schema.map(str::to_owned), prefix: prefix.to_owned() }),
            false => Err("a prefix has letters, digits and underscores, and may start with a schema and a dot"),
        }
    }
}

impl TablePrefix {
    /// MySQL can tell the letter cases of a name apart, and PostgreSQL stores Quartz's unquoted names in lower case.
    fn name(&self, table: &str, engine: Engine) -> String {
        let name = format!("{}{table}", self.prefix);
        let is_lower = self.prefix.contains(char::is_lowercase) && !self.prefix.contains(char::is_uppercase);
        if is_lower || engine == Engine::Postgres { name.to_ascii_lowercase() } else { name }
    }

    fn qualified(&self, table: &str, engine: Engine) -> String {
        let names = [self.schema.clone(), Some(self.name(table, engine))].into_iter().flatten();
        let quoted = names.map(|name| match engine {
            Engine::MySql => format!("`{name}`"),
            Engine::Postgres => format!("\"{}\"", name.to_ascii_lowercase()),
        });
        quoted.collect::<Vec<_>>().join(".")
    }

    /// An expression for the tables' database on MySQL, and for their schema on PostgreSQL.
    fn schema_sql(&self, engine: Engine) -> String {
        match (engine, &self.schema) {
            (Engine::MySql, Some(database)) => format!("'{database}'"),
            (Engine::MySql, None) => "DATABASE()".to_owned(),
            (Engine::Postgres, _) => format!(
                "(SELECT nspname FROM pg_namespace n JOIN pg_class c ON n.oid = relnamespace WHERE c.oid = '{}'::regclass)",
                self.qualified("TRIGGERS", engine)
            ),
        }
    }
}

#[derive(Template)]
#[template(
    ext = "txt",
    whitespace = "preserve",
    source = r#"{% if engine == Engine::MySql %}{% include "one_query_mysql.sql" %}{% else %}{% include "one_query_postgres.sql" %}{% endif %}"#
)]
pub struct OneQuery<'a> {
    pub engine: Engine,
    pub prefix: Option<&'a TablePrefix>,
    pub job_names: bool,
    pub request: &'a CatalogRequest,
}

impl OneQuery<'_> {
    fn sql(&self) -> Dialect {
        Dialect(self.engine)
    }

    fn catalog(&self) -> String {
        if self.request.is_empty() {
            return String::new();
        }
        let query = catalog::query(self.engine, self.request);
        format!("UNION ALL SELECT 8, qrtz_digest_snapshot FROM (\n{query}) described\n")
    }

    /// No script runs here, so the words that the server would fill in are filled in now.
    fn quartz_rows(&self) -> String {
        let Self { engine, prefix: Some(prefix), job_names, .. } = *self else { return String::new() };
        let now_ms = self.sql().now_ms();
        let words = [
            ("{set}", &*format!("'schema', {{schema}}, 'prefix', '{}'", prefix.name("", engine))),
            ("{schema}", &prefix.schema_sql(engine)),
            ("{TRIGGERS}", &prefix.qualified("TRIGGERS", engine)),
            ("{FIRED_TRIGGERS}", &prefix.qualified("FIRED_TRIGGERS", engine)),
            ("{JOB_DETAILS}", &prefix.qualified("JOB_DETAILS", engine)),
            ("{max_groups}", &MAX_GROUPS.to_string()),
            ("{reading}", "2"),
            ("{now_ms}", now_ms),
            ("{start_ms}", now_ms),
            ("{watch_ms}", now_ms),
        ];
        let rows = format!("{}\n", QuartzRows { engine, prefix, job_names });
        words.iter().fold(rows, |rows, (word, value)| rows.replace(word, value))
    }
}

#[derive(Template)]
#[template(
    ext = "txt",
    whitespace = "preserve",
    source = r#"{% if engine == Engine::MySql %}{% include "one_query_quartz_mysql.sql" %}{% else %}{% include "one_query_quartz_postgres.sql" %}{% endif %}"#
)]
struct QuartzRows<'a> {
    engine: Engine,
    prefix: &'a TablePrefix,
    job_names: bool,
}

impl QuartzRows<'_> {
    fn table_names(&self) -> String {
        TABLES.map(|table| format!("'{}'", self.prefix.name(table, self.engine))).join(", ")
    }

    fn union_of(&self, pass: &str) -> String {
        let parts = Parts { sql: Dialect(self.engine), watch_ms: 0 }.of_pass(pass, self.job_names, Collations::Unknown);
        let statements =
            parts.iter().map(|part| part.sql.replace("{table}", &self.prefix.qualified(&part.table, self.engine)));
        Vec::from_iter(statements).join("\nUNION ALL ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_gives_the_names_that_the_server_stores() {
        let name = |prefix: &str, engine| prefix.parse::<TablePrefix>().unwrap().qualified("LOCKS", engine);
        assert_eq!(name("QRTZ_", Engine::MySql), "`QRTZ_LOCKS`");
        assert_eq!(name("Jobs.qrtz_", Engine::MySql), "`Jobs`.`qrtz_locks`");
        assert_eq!(name("Jobs.QRTZ_", Engine::Postgres), "\"jobs\".\"qrtz_locks\"");
        assert!(["a'b", "a.b.c", ".a", "a`"].iter().all(|text| text.parse::<TablePrefix>().is_err()));
    }
}
