//! What a snapshot holds.

use std::collections::BTreeMap;

use super::record::{Horizon, Server, Session, Wait};
use super::scheduler::Scheduler;
use super::statements::StatementCost;
use crate::engine::Engine;
use crate::quartz::{Client, Table};
use crate::sql::definition;

#[derive(Debug)]
pub struct Snapshot {
    pub engine: Engine,
    /// By the server's clock.
    pub started_ms: i64,
    pub ended_ms: i64,
    pub server: Server,
    pub settings: BTreeMap<String, String>,
    /// False where the script stopped before it had listed the tables.
    pub has_table_list: bool,
    pub sets: Vec<Tables>,
    pub(super) samples: Vec<Sample>,
    /// `None` without both readings of the server's statement statistics.
    pub statements: Option<Vec<StatementCost>>,
    /// These two count what happened between the readings, in any application.
    pub refused_connections: Option<u64>,
    pub deadlocks: Option<u64>,
    pub uptime_s: Option<u64>,
    /// Oldest first.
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
    pub schedulers: Vec<Scheduler>,
    /// Only on PostgreSQL.
    pub usage: BTreeMap<Table, TableUsage>,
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

/// The server's connections at one moment.
#[derive(Debug, Default)]
pub(super) struct Sample {
    pub at_ms: i64,
    pub sessions: Vec<Session>,
    pub waits: Vec<Wait>,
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

    /// Equal for the snapshots of one server. A PostgreSQL standby has its primary's identifier.
    pub fn instance(&self) -> (Engine, bool, [Option<&str>; 2]) {
        let names = match self.setting("server_uuid").or(self.setting("system_identifier")) {
            Some(id) => [Some(id), None],
            None => [self.setting("hostname"), self.setting("port")],
        };
        (self.engine, self.engine == Engine::Postgres && self.server.is_read_only, names)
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

    /// The sets that a table's bare name can mean in a session's database.
    /// A MySQL session may also name a table of another database, so failing that it can be any set.
    pub(super) fn sets_with(&self, name: &str, database: Option<&str>) -> Vec<(&Tables, Table)> {
        let named = self.sets.iter().filter_map(|set| {
            Some((set, *set.names.iter().find(|(_, own)| own.to_lowercase() == name.to_lowercase())?.0))
        });
        let (here, elsewhere): (Vec<_>, Vec<_>) = named.partition(|(set, _)| Some(set.database.as_str()) == database);
        if here.is_empty() && self.engine == Engine::MySql { elsewhere } else { here }
    }
}

impl Tables {
    pub fn triggers(&self) -> u64 {
        self.schedulers.iter().map(Scheduler::triggers).sum()
    }

    /// `None` where no stored time shows it.
    pub fn client(&self) -> Option<Client> {
        self.schedulers
            .iter()
            .filter(|scheduler| scheduler.client().is_some())
            .max_by_key(|own| own.triggers())?
            .client()
    }

    pub fn was_read(&self, table: Table) -> bool {
        self.is_counted && !self.not_granted.contains(&table) && !self.not_safe.contains(&table)
    }
}
