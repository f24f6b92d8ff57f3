//! The lines that the script prints. Each is a JSON object whose `qrtz` field names its kind.

use serde::{Deserialize, Deserializer};

use crate::engine::Engine;

#[derive(Debug, Deserialize)]
#[serde(tag = "qrtz", rename_all = "lowercase")]
pub enum Record {
    Snapshot(Header),
    Server(Server),
    Setting {
        name: String,
        value: Option<String>,
    },
    /// Printed by the same statement as a part's rows, so that no rows can be told from a failure.
    Done {
        part: String,
        reading: Option<Reading>,
        schema: Option<String>,
        prefix: Option<String>,
    },
    Table(Table),
    Index(Index),
    Sample {
        at_ms: i64,
    },
    Session(Session),
    Wait(Wait),
    Counted {
        #[serde(flatten)]
        set: SetKey,
        reading: Reading,
        at_ms: i64,
    },
    Triggers(OfScheduler<Triggers>),
    Firings(OfScheduler<Firings>),
    Unattended(OfScheduler<Unattended>),
    Node(OfScheduler<Node>),
    Orphans {
        #[serde(flatten)]
        set: SetKey,
        scheduler: String,
        total: u64,
    },
    Counters(Counters),
    Usage(Usage),
    Statement(Statement),
    Horizon(Horizon),
    End,
    /// From a later release.
    #[serde(other)]
    Unknown,
}

/// MySQL prints a truth value as 1, 0, true, false or null, depending on its version and the expression.
fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Flag {
        Bool(bool),
        Number(u64),
    }
    Ok(matches!(Option::deserialize(input)?, Some(Flag::Bool(true) | Flag::Number(1..))))
}

/// Counts and statistics are read twice: near the start, and at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "u8")]
pub enum Reading {
    First,
    Last,
}

impl TryFrom<u8> for Reading {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        match number {
            1 => Ok(Self::First),
            2 => Ok(Self::Last),
            _ => Err("a reading is 1 or 2"),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Header {
    pub engine: Engine,
    /// One backslash. It arrives as two where the client escapes its output, as `mysql` does in a pipe.
    pub backslash: String,
    pub samples: usize,
    pub at_ms: i64,
}

#[derive(Debug, Default, Deserialize)]
pub struct Server {
    pub version: String,
    /// The user who took the snapshot, quoted for GRANT.
    pub account: String,
    /// On PostgreSQL, the only database that the snapshot covers.
    pub database: Option<String>,
    pub max_connections: u64,
    /// A standby, or a MySQL server that refuses writes.
    #[serde(deserialize_with = "flag")]
    pub is_read_only: bool,
    #[serde(deserialize_with = "flag")]
    pub sees_sessions: bool,
    /// `performance_schema` is on, or `pg_stat_statements` is installed.
    #[serde(deserialize_with = "flag")]
    pub keeps_statements: bool,
    #[serde(deserialize_with = "flag")]
    pub sees_statements: bool,
}

/// Names a set of Quartz tables. On MySQL a schema is a database.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct SetKey {
    pub schema: String,
    pub prefix: String,
}

#[derive(Debug, Deserialize)]
pub struct Table {
    #[serde(flatten)]
    pub set: SetKey,
    pub name: String,
    #[serde(deserialize_with = "flag")]
    pub has_sched_name: bool,
    #[serde(deserialize_with = "flag")]
    pub is_granted: bool,
    /// False where reading it would lock it, or its name cannot be put into a statement.
    #[serde(deserialize_with = "flag")]
    pub is_safe: bool,
}

#[derive(Debug, Deserialize)]
pub struct Index {
    pub schema: String,
    pub table: String,
    pub name: String,
    /// With commas between them. An expression is `()`, except for `next_fire_time::numeric`.
    pub columns: String,
    #[serde(deserialize_with = "flag")]
    pub is_hidden: bool,
}

/// One connection in use, or all the idle ones of a user, host and database.
#[derive(Debug, Deserialize)]
pub struct Session {
    pub at_ms: i64,
    pub user: Option<String>,
    pub host: Option<String>,
    pub database: Option<String>,
    pub connections: u32,
    /// Set for a connection that runs a statement or is inside a transaction.
    pub id: Option<u64>,
    /// What a `Wait` calls it.
    pub lock_id: Option<String>,
    /// Differs from one of its transactions to the next.
    pub transaction: Option<String>,
    pub transaction_ms: Option<i64>,
    #[serde(deserialize_with = "flag")]
    pub is_running: bool,
    #[serde(deserialize_with = "flag")]
    pub is_waiting: bool,
    /// How long it has been running its statement, or been idle.
    pub state_ms: Option<i64>,
    /// The Quartz table that its statement names.
    pub table: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Wait {
    pub at_ms: i64,
    pub waiter: String,
    pub holder: String,
}

#[derive(Debug, Deserialize)]
pub struct OfScheduler<T> {
    #[serde(flatten)]
    pub set: SetKey,
    pub reading: Reading,
    pub scheduler: String,
    #[serde(flatten)]
    pub value: T,
}

/// The triggers in one state. Here and below, times without a unit are as Quartz stores them.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Triggers {
    pub state: String,
    pub total: u64,
    pub due: u64,
    pub overdue: u64,
    /// Those overdue triggers that do not ignore misfires.
    pub misfired: u64,
    pub next_fire: Option<i64>,
    pub last_fire: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Firings {
    pub executing: u64,
    /// When the longest-running job was fired.
    pub oldest: Option<i64>,
    pub newest: Option<i64>,
}

/// Triggers whose state says that a firing is under way, while FIRED_TRIGGERS has none.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Unattended {
    pub acquired: u64,
    pub blocked: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Node {
    pub name: String,
    pub checked_in: i64,
    pub interval_ms: i64,
}

#[derive(Debug, Deserialize)]
pub struct Counters {
    pub reading: Reading,
    pub refused_connections: Option<u64>,
    pub deadlocks: Option<u64>,
    pub uptime_s: Option<u64>,
}

/// PostgreSQL's statistics of a table.
#[derive(Debug, Deserialize)]
pub struct Usage {
    pub reading: Reading,
    pub schema: String,
    pub table: String,
    pub rows_read: u64,
    pub live_rows: u64,
    pub dead_rows: u64,
    pub pages: u64,
    pub vacuumed_ms_ago: Option<i64>,
    #[serde(deserialize_with = "flag")]
    pub skips_autovacuum: bool,
}

/// Totals since the server last reset them.
#[derive(Debug, Deserialize)]
pub struct Statement {
    pub reading: Reading,
    pub database: Option<String>,
    pub id: Option<String>,
    pub calls: u64,
    pub time_us: u64,
    #[serde(default)]
    pub errors: u64,
    /// MySQL counts rows, and PostgreSQL pages.
    pub rows_examined: Option<u64>,
    pub pages: Option<u64>,
    pub rows_returned: u64,
    /// When the server began to count. PostgreSQL before 14 does not say.
    pub since_s: Option<i64>,
    /// Only in the last reading.
    pub text: Option<String>,
}

/// Something that keeps PostgreSQL's vacuum from removing dead rows.
#[derive(Debug, Deserialize)]
pub struct Horizon {
    pub kind: HorizonKind,
    /// A process id, a slot's name, or a transaction id.
    pub id: String,
    pub user: Option<String>,
    pub host: Option<String>,
    pub transactions_ago: i64,
    pub open_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HorizonKind {
    Session,
    Slot,
    Prepared,
}
