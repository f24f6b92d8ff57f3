//! One SELECT that takes a single reading, for a client that cannot run a script.

use std::str::FromStr;

use super::catalog;
use super::parts::{Collations, parts};
use crate::engine::Engine;
use crate::sources::snapshot::CatalogRequest;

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

/// The constants in angle brackets are still to be filled in.
pub fn one_query(engine: Engine, prefix: Option<&TablePrefix>, job_names: bool, request: &CatalogRequest) -> String {
    let template = match engine {
        Engine::MySql => include_str!("one_query_mysql.sql"),
        Engine::Postgres => include_str!("one_query_postgres.sql"),
    };
    let catalog = (!request.is_empty()).then(|| {
        format!("UNION ALL SELECT 8, qrtz_digest_snapshot FROM (\n{}) described\n", catalog::query(engine, request))
    });
    template
        .replace("<IS_CATALOG_ONLY>", &prefix.is_none().to_string())
        .replace("<QUARTZ>", &prefix.map(|prefix| quartz_rows(engine, prefix, job_names)).unwrap_or_default())
        .replace("<CATALOG>", &catalog.unwrap_or_default())
}

fn quartz_rows(engine: Engine, prefix: &TablePrefix, job_names: bool) -> String {
    let template = match engine {
        Engine::MySql => include_str!("one_query_quartz_mysql.sql"),
        Engine::Postgres => include_str!("one_query_quartz_postgres.sql"),
    };
    let names = TABLES.map(|table| format!("'{}'", prefix.name(table, engine)));
    let job_passes: &[&str] = if job_names { &["jobs", "names"] } else { &["jobs"] };
    template
        .replace("<COUNTS>", &union(engine, prefix, &["counts"]))
        .replace("<JOBS>", &union(engine, prefix, job_passes))
        .replace("<ORPHANS>", &union(engine, prefix, &["orphans"]))
        .replace("<NAMES>", &names.join(", "))
        .replace("<WATCH_MS>", "0")
        .replace("{set}", &format!("'schema', {{schema}}, 'prefix', '{}'", prefix.name("", engine)))
        .replace("{schema}", &prefix.schema_sql(engine))
}

fn union(engine: Engine, prefix: &TablePrefix, passes: &[&str]) -> String {
    let statements = parts(engine, passes, Collations::Unknown).into_iter();
    let statements: Vec<_> =
        statements.map(|part| part.sql.replace("{table}", &prefix.qualified(&part.table, engine))).collect();
    statements
        .join("\nUNION ALL ")
        .replace("{TRIGGERS}", &prefix.qualified("TRIGGERS", engine))
        .replace("{FIRED_TRIGGERS}", &prefix.qualified("FIRED_TRIGGERS", engine))
        .replace("{JOB_DETAILS}", &prefix.qualified("JOB_DETAILS", engine))
        .replace("{max_groups}", &MAX_GROUPS.to_string())
        .replace("{reading}", "2")
        .replace("{now_ms}", "<NOW_MS>")
        .replace("{start_ms}", "<NOW_MS>")
        .replace("{watch_ms}", "<NOW_MS>")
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
