//! What a snapshot holds.

use std::collections::BTreeMap;

use super::cost::StatementCost;
use super::record::{Horizon, Pass, Ran, Server};
use super::runs::TaskRuns;
use super::sample::Sample;
use super::scheduler::Scheduler;
use crate::engine::Engine;
use crate::quartz::{Client, Table};
use crate::sql::{catalog, definition};

#[derive(Debug)]
pub struct Snapshot {
    pub engine: Engine,
    /// 0 for the first script, which did not collect firings, job classes, kinds of locks or Quartz's operations.
    pub revision: u32,
    /// From `snapshot --one-query`: one reading of the tables, without connections, locks or statistics, whatever its
    /// user's privileges are.
    pub is_one_query: bool,
    /// It describes the application's tables, and says nothing of Quartz.
    pub is_catalog_only: bool,
    /// The snapshot's start, by the server's clock.
    pub started_ms: i64,
    pub ended_ms: i64,
    pub server: Server,
    pub settings: BTreeMap<String, String>,
    /// False where the script stopped before it had listed the tables.
    pub has_table_list: bool,
    pub sets: Vec<Tables>,
    /// The tables that `--for` asked about. There are none before revision 2.
    pub application_tables: Vec<catalog::Table>,
    /// From the application's own table of runs. `None` without `snapshot --runs`.
    pub runs: Option<Vec<TaskRuns>>,
    pub(super) samples: Vec<Sample>,
    pub(super) history: Vec<Ran>,
    /// Each MySQL user's executions of prepared statements between the readings.
    pub(super) prepared_executions: BTreeMap<String, u64>,
    /// `None` without both readings of the server's statement statistics.
    pub statements: Option<Vec<StatementCost>>,
    /// These two count what happened between the readings, in any application.
    pub refused_connections: Option<u64>,
    pub deadlocks: Option<u64>,
    pub uptime_s: Option<u64>,
    /// The oldest holder comes first.
    pub horizon: Vec<Horizon>,
    pub damage: Option<Damage>,
}

/// Why a snapshot is incomplete. What it does hold is still true, but it cannot show health.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Damage {
    /// The client's own message is left out, as it may quote anything.
    ClientError {
        line: usize,
        code: Option<u32>,
    },
    CutOff,
    UnreadableLine {
        line: usize,
    },
    /// A statement failed, and the client went on.
    MissingPart(&'static str),
}

/// The Quartz tables of one schema and prefix.
#[derive(Debug)]
pub struct Tables {
    pub database: String,
    /// Only on PostgreSQL.
    pub schema: Option<String>,
    pub prefix: String,
    /// With their indexes. Empty where the script did not get to list those.
    pub definitions: BTreeMap<Table, definition::Table>,
    pub names: BTreeMap<Table, String>,
    /// Tables that the script needs and the user may not read, or cannot see at all.
    pub not_granted: Vec<Table>,
    /// Tables that the script will not read: see `record::Table::is_safe`.
    pub not_safe: Vec<Table>,
    /// Whether the triggers were counted at least once.
    pub is_counted: bool,
    /// The passes that the script could not run on these tables, and why. That is no damage to the snapshot, but what
    /// was not read cannot show health. `Pass::Counts` is here even if one of its two readings succeeded.
    pub unread: BTreeMap<Pass, Unread>,
    pub schedulers: Vec<Scheduler>,
    /// Only on PostgreSQL.
    pub usage: BTreeMap<Table, TableUsage>,
}

/// Why the script passed over tables that its user may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    /// Somebody held, or waited for, a lock that keeps readers out.
    Locked,
    /// The server could not open one of them, as when it has just been dropped.
    Unopened,
    /// The server has more sets of tables than one snapshot reads.
    LeftOut { max_sets: usize },
}

#[derive(Debug, Default)]
pub struct TableUsage {
    /// Between the readings. It may include the script's own count of the triggers.
    pub rows_read: u64,
    pub live_rows: u64,
    pub dead_rows: u64,
    pub pages: u64,
    pub vacuumed_ms_ago: Option<i64>,
    pub skips_autovacuum: bool,
}

impl Snapshot {
    pub fn length_ms(&self) -> i64 {
        self.ended_ms - self.started_ms
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    /// How many samples show the connections of every user.
    pub fn sample_count(&self) -> usize {
        if self.server.sees_sessions { self.samples.len() } else { 0 }
    }

    pub fn is_galera(&self) -> bool {
        self.setting("wsrep_on") == Some("ON")
    }

    /// Whether a cloud provider runs the server, as far as its settings and roles show.
    pub fn is_managed(&self) -> bool {
        ["aurora_version", "cloudsql_iam_authentication", "provider_role"]
            .iter()
            .any(|name| self.setting(name).is_some())
            || self.setting("basedir").is_some_and(|folder| folder.starts_with("/rdsdbbin"))
    }

    /// The part of a session's age that is certain. MySQL subtracts whole seconds, so its 1 s may be a moment.
    pub(super) fn certain_ms(&self, age_ms: Option<i64>) -> i64 {
        let doubt_ms = if self.engine == Engine::MySql { 1000 } else { 0 };
        (age_ms.unwrap_or(0).clamp(0, self.started_ms) - doubt_ms).max(0)
    }

    /// The samples that show the connections of every user.
    pub(super) fn full_samples(&self) -> &[Sample] {
        &self.samples[..self.sample_count()]
    }
}

impl Tables {
    /// Equal for the same tables in two snapshots of one server.
    pub fn id(&self) -> (&str, Option<&str>, &str) {
        (&self.database, self.schema.as_deref(), &self.prefix)
    }

    pub fn triggers(&self) -> u64 {
        self.schedulers.iter().map(Scheduler::triggers).sum()
    }

    /// `None` where no stored time shows it.
    pub fn client(&self) -> Option<Client> {
        self.schedulers
            .iter()
            .filter(|scheduler| scheduler.client().is_some())
            .max_by_key(|scheduler| scheduler.triggers())?
            .client()
    }

    /// Whether a table lock kept the script from any of these tables.
    pub fn was_locked(&self) -> bool {
        self.unread.values().any(|&why| why == Unread::Locked)
    }

    pub fn was_read(&self, table: Table) -> bool {
        self.is_counted && !self.not_granted.contains(&table) && !self.not_safe.contains(&table)
    }
}
