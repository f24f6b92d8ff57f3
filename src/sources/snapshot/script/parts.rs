//! The statements that read one set of Quartz's tables.
//!
//! In `parts.sql` each part starts with a line such as `-- counts,nodes FIRED_TRIGGERS`: the passes that run it, and the
//! table that it calls `{table}`. A part is left out where one of its tables cannot be read.

use std::sync::LazyLock;

use askama::Template;
use regex::Regex;

use super::bounds;
use super::dialect::Dialect;
use crate::sources::snapshot::{LATE_MS, OVERDUE_MS};

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^-- (?<passes>[a-z,]+) (?<table>[A-Z_]+)\n").expect("a valid pattern"));
/// What `Dialect::collated` gives.
static COLLATED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:CONVERT\()?(?<name>[\w.]+)(?: USING \{charset\}\))? COLLATE \{collation\}")
        .expect("a valid pattern")
});

pub struct Part {
    pub table: String,
    pub sql: String,
}

/// Whether the caller will fill in `{charset}` and `{collation}`.
#[derive(Clone, Copy, PartialEq)]
pub enum Collations {
    Known,
    Unknown,
}

#[derive(Template)]
#[template(path = "parts.sql", escape = "none", whitespace = "preserve")]
pub struct Parts {
    pub sql: Dialect,
    /// For how long the script watches the triggers.
    pub watch_ms: u32,
}

impl Parts {
    /// The parts are in the template's order. With `job_names`, those of the pass `names` follow the pass `jobs`.
    pub fn of_pass(&self, pass: &str, job_names: bool, collations: Collations) -> Vec<Part> {
        let is_wanted = |named: &str| named == pass || (job_names && (pass, named) == ("jobs", "names"));
        let part = |paragraph: &str| {
            let heading = HEADING.captures(paragraph).filter(|heading| heading["passes"].split(',').any(is_wanted))?;
            let text = paragraph[heading[0].len()..].trim_end();
            let sql = if collations == Collations::Known { text.to_owned() } else { self.without_collations(text) };
            Some(Part { table: heading["table"].to_owned(), sql })
        };
        self.to_string().replace('\r', "").split("\n\n").filter_map(part).collect()
    }

    /// Foreign keys give most of the tables one collation, but FIRED_TRIGGERS has none.
    fn without_collations(&self, text: &str) -> String {
        let name = if text.contains("{FIRED_TRIGGERS}") { &self.sql.in_any_collation("$name") } else { "$name" };
        COLLATED.replace_all(text, name).into_owned()
    }
}
