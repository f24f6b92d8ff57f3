//! The full script: its samples of the sessions, and its passes over each set of Quartz's tables.

use std::collections::BTreeSet;
use std::ops::Range;

use askama::Template;

use super::dialect::{self, Dialect};
use super::parts::{Collations, Parts};
use super::{ScriptOptions, bounds, catalog, patterns, runs};
use crate::engine::Engine;
use crate::sources::snapshot::{CatalogRequest, FORMAT_VERSION, REVISION};

/// InnoDB refreshes its list of transactions only after 0.1 s without a reader.
const PAUSE_MS: u32 = 130;
const PAUSE_S: f64 = PAUSE_MS as f64 / 1e3;
/// A second's worth, taken before the script first needs a lock on a table.
const FIRST_SAMPLES: u32 = 8;
/// Two nodes that share an id are told apart unless they check in within this many samples of each other.
const SAMPLES_PER_NODE_READING: u32 = 2;
/// Half a minute shows several check-ins of every node. More would only make the output longer.
const MAX_NODE_READINGS: u32 = 120;
/// About once a second, as reading every connection's last statements costs several times what a sample does.
const SAMPLES_PER_HISTORY_READING: u32 = 8;
/// A second more than Quartz's default `idleWaitTime`, within which every scheduler polls.
const PEER_WATCH_S: u32 = 31;
/// Twice a second, as an application's statements soon push a poll out of a connection's history.
const MYSQL_PEER_SECOND: &str =
    "DO SLEEP(@has_peers / 2); EXECUTE history; DO SLEEP(@has_peers / 2); EXECUTE history;\n";

/// Opens the tables of the next batch, and then reads them. `mysql.sql` prepares these statements.
const MYSQL_STEP: &str = "EXECUTE after_failure; EXECUTE choose_size; EXECUTE choose_batch; PREPARE expand FROM @expand_batch; \
    EXECUTE expand; EXECUTE plan_opening; PREPARE step FROM @sql; EXECUTE step; GET DIAGNOSTICS CONDITION 1 @error = MYSQL_ERRNO; \
    EXECUTE choose_parts; EXECUTE expand; EXECUTE plan_reading; PREPARE step FROM @sql; EXECUTE step; EXECUTE after_reading//";
const MYSQL_NODE_READING: &str = "SET @error = 0; PREPARE step FROM @open_nodes; EXECUTE step; \
    GET DIAGNOSTICS CONDITION 1 @error = MYSQL_ERRNO; EXECUTE check_nodes; PREPARE step FROM @read_nodes; EXECUTE step//";

#[derive(Template)]
#[template(
    ext = "txt",
    whitespace = "preserve",
    source = r#"{% if engine == Engine::MySql %}{% include "mysql.sql" %}{% else %}{% include "postgres.sql" %}{% endif %}"#
)]
pub struct Steps<'a> {
    pub engine: Engine,
    pub options: ScriptOptions<'a>,
    pub request: &'a CatalogRequest,
}

impl Steps<'_> {
    fn sql(&self) -> Dialect {
        Dialect(self.engine)
    }

    fn samples(&self) -> u32 {
        (self.options.seconds * 1000).div_ceil(PAUSE_MS).max(2 * FIRST_SAMPLES)
    }

    fn first_samples(&self) -> String {
        self.sample_steps(0..FIRST_SAMPLES)
    }

    fn other_samples(&self) -> String {
        self.sample_steps(FIRST_SAMPLES..self.samples())
    }

    fn watch_of_peers(&self) -> String {
        MYSQL_PEER_SECOND.repeat(PEER_WATCH_S.saturating_sub(self.options.seconds) as usize)
    }

    fn runs(&self) -> String {
        runs::steps(self.engine, self.options.runs)
    }

    fn catalog(&self) -> String {
        catalog::steps(self.engine, self.request)
    }

    /// An expression for the JSON that describes a pass: the tables that it opens, and its parts.
    fn pass_definition(&self, pass: &str) -> String {
        let sql = self.sql();
        let watch_ms = (self.samples() - FIRST_SAMPLES) * PAUSE_MS;
        let parts = Parts { sql, watch_ms }.of_pass(pass, self.options.job_names, Collations::Known);
        let [object, array, quote] = [sql.object(), sql.array(), sql.quote()];
        let mut tables = BTreeSet::new();
        let mut entries = Vec::new();
        for part in &parts {
            let is_read = |table: &&str| part.sql.contains(&format!("{{{table}}}"));
            tables.insert(part.table.as_str());
            tables.extend(["TRIGGERS", "FIRED_TRIGGERS", "JOB_DETAILS"].into_iter().filter(is_read));
            entries.push(format!("{array}('{}', {quote}\n{}{quote})", part.table, part.sql));
        }
        let tables: Vec<String> = tables.iter().map(|table| format!("{array}('{table}', '{{table}}')")).collect();
        format!("{object}('tables', {array}({}),\n'parts', {array}({}))", tables.join(", "), entries.join(",\n"))
    }

    /// The lines that run a pass over every set.
    fn pass_steps(&self, pass: &str) -> String {
        match self.engine {
            Engine::MySql => {
                let start = format!(
                    "SET @pass = @{pass}, @pass_name = '{pass}', @done = 0, @suspect_end = 0, @has_failed = 0//"
                );
                start + &format!("\n{MYSQL_STEP}").repeat((bounds::BATCHES + bounds::SPARE_STEPS) as usize)
            }
            Engine::Postgres => format!(
                ":tables, this AS (SELECT :'{pass}'::jsonb AS pass, '{pass}' AS pass_name, :reading AS reading, \
                 :start_ms AS start_ms, :watch_ms AS watch_ms), :steps \\gexec"
            ),
        }
    }

    fn sample_steps(&self, numbers: Range<u32>) -> String {
        let (node_reading, sample) = match self.engine {
            Engine::MySql => (MYSQL_NODE_READING, &*format!("EXECUTE sample; DO SLEEP({PAUSE_S})//")),
            Engine::Postgres => (":watch_nodes \\gexec", ":sample"),
        };
        let with_nodes = FIRST_SAMPLES..FIRST_SAMPLES + SAMPLES_PER_NODE_READING * MAX_NODE_READINGS;
        let mut lines = Vec::new();
        for number in numbers {
            if with_nodes.contains(&number) && number.is_multiple_of(SAMPLES_PER_NODE_READING) {
                lines.push(node_reading);
            }
            if self.engine == Engine::MySql && number.is_multiple_of(SAMPLES_PER_HISTORY_READING) {
                lines.push("EXECUTE history//");
            }
            lines.push(sample);
        }
        lines.join("\n")
    }
}
