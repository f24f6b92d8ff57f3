//! The lines that the script prints. Each is a JSON object whose `qrtz` field names its kind.

use serde::{Deserialize, Deserializer};

use super::catalog::record::{self as catalog, OfTable};
use crate::engine::Engine;
use crate::quartz::Operation;

#[derive(Debug, Deserialize)]
#[serde(tag = "qrtz", rename_all = "snake_case")]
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
    Lock(Lock),
    Locker(Locker),
    Ran(Ran),
    /// A set whose tables the script could not open in one of its passes.
    Unread {
        #[serde(flatten)]
        set: SetKey,
        pass: Pass,
        #[serde(deserialize_with = "flag")]
        is_locked: bool,
    },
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
    Checkin(About<Checkin>),
    Work(About<Work>),
    /// Printed by the same statement as the five kinds below.
    Jobs {
        #[serde(flatten)]
        set: SetKey,
        #[serde(flatten)]
        reading: JobsReading,
    },
    Class(OfClass<ClassTotal>),
    Stopped(OfClass<Stopped>),
    Running(OfClass<Running>),
    Data(OfClass<Data>),
    Name(OfClass<JobName>),
    /// Printed by the same statement as the groups, so that it shows how many triggers they leave out.
    Schedule {
        #[serde(flatten)]
        set: SetKey,
        scheduler: String,
        triggers: u64,
    },
    Group(OfClass<Group>),
    Counters(Counters),
    Usage(Usage),
    Statement(Statement),
    /// One connection's server-side prepared statement on MySQL.
    Prepared(Statement),
    /// How many prepared statements a MySQL user has run, on any table.
    Executions {
        reading: Reading,
        user: Option<String>,
        calls: u64,
    },
    Horizon(Horizon),
    Runs(super::runs::RunsRecord),
    CatalogTable(OfTable<catalog::Table>),
    CatalogColumn(OfTable<catalog::Column>),
    CatalogKey(OfTable<catalog::Key>),
    CatalogWrites(OfTable<catalog::Writes>),
    CatalogStatistics(OfTable<catalog::Statistics>),
    CatalogSample(OfTable<catalog::Sample>),
    End,
    /// A later release wrote this kind.
    #[serde(other)]
    Unknown,
}

/// MySQL prints a truth value as 1, 0, true, false or null, depending on its version and the expression.
pub(super) fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Flag {
        Bool(bool),
        Number(u64),
    }
    Ok(matches!(Option::deserialize(input)?, Some(Flag::Bool(true) | Flag::Number(1..))))
}

/// An id that this release does not know is no operation.
fn operation<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Operation>, D::Error> {
    let id = Option::<String>::deserialize(input)?;
    Ok(Operation::ALL.iter().copied().find(|operation| Some(operation.id()) == id.as_deref()))
}

/// One of the script's rounds over the sets of tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pass {
    /// Triggers, firings and nodes. It runs twice.
    Counts,
    /// Job classes.
    Jobs,
    /// Triggers that lack their row in a detail table.
    Orphans,
    /// A later release wrote this kind.
    #[serde(other)]
    Other,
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
    #[serde(default)]
    pub revision: u32,
    /// The most sets of tables that the script reads.
    pub max_sets: Option<usize>,
    #[serde(default, deserialize_with = "flag")]
    pub is_one_query: bool,
    /// The one query was asked for the application's tables, and not for Quartz's.
    #[serde(default, deserialize_with = "flag")]
    pub is_catalog_only: bool,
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
    /// When a PostgreSQL server started.
    pub started_us: Option<i64>,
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
#[derive(Clone, Debug, Default, Deserialize)]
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
    /// The least `state_ms` of the connections that this row stands for.
    pub newest_state_ms: Option<i64>,
    /// The Quartz table that its statement names.
    pub table: Option<String>,
    /// From revision 2, the first table that a waiting statement names, if it names none of Quartz's.
    pub other_table: Option<String>,
    /// The Quartz table's database on MySQL if the statement names one, and its schema on PostgreSQL if the session waits.
    /// Empty for a database in which the script found no Quartz table.
    pub qualifier: Option<String>,
    /// These two describe its statement. PostgreSQL also shows the last one of an idle transaction.
    pub kind: Option<StatementKind>,
    #[serde(default, deserialize_with = "operation")]
    pub operation: Option<Operation>,
    pub wait: Option<LockKind>,
}

/// A statement's first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StatementKind {
    Select,
    Insert,
    Update,
    Delete,
    Commit,
    Alter,
    Create,
    Drop,
    Rename,
    Truncate,
    Lock,
    Flush,
    Backup,
    Optimize,
    Analyze,
    Vacuum,
    Cluster,
    Reindex,
    Copy,
    #[serde(other)]
    Other,
}

impl StatementKind {
    /// As a DBA would write it. `None` for `Other`.
    pub fn keyword(self) -> Option<&'static str> {
        Some(match self {
            Self::Select => "SELECT",
            Self::Insert => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Commit => "COMMIT",
            Self::Alter => "ALTER",
            Self::Create => "CREATE",
            Self::Drop => "DROP",
            Self::Rename => "RENAME",
            Self::Truncate => "TRUNCATE",
            Self::Lock => "LOCK TABLE",
            Self::Flush => "FLUSH",
            Self::Backup => "BACKUP",
            Self::Optimize => "OPTIMIZE",
            Self::Analyze => "ANALYZE",
            Self::Vacuum => "VACUUM",
            Self::Cluster => "CLUSTER",
            Self::Reindex => "REINDEX",
            Self::Copy => "COPY",
            Self::Other => return None,
        })
    }

    /// Whether it changes, maintains or locks whole tables, which Quartz never does.
    pub fn is_administrative(self) -> bool {
        !matches!(
            self,
            Self::Select | Self::Insert | Self::Update | Self::Delete | Self::Commit | Self::Copy | Self::Other
        )
    }
}

/// What a statement waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LockKind {
    Row,
    /// PostgreSQL's lock on a relation, or MySQL's table level lock.
    Table,
    /// MySQL's metadata lock, which ALTER and LOCK TABLES take.
    Metadata,
    /// MySQL's global read lock or backup lock.
    Global,
    /// A MySQL table that FLUSH TABLES wants closed.
    Flush,
    #[serde(other)]
    Other,
}

impl LockKind {
    /// Whether it covers a whole table or more.
    pub fn is_table_wide(self) -> bool {
        !matches!(self, Self::Row | Self::Other)
    }
}

/// A MySQL metadata lock on an object that somebody waits for.
#[derive(Debug, Deserialize)]
pub struct Lock {
    pub at_ms: i64,
    /// A hash of its name.
    pub object: u64,
    /// OBJECT_TYPE and LOCK_TYPE of `performance_schema.metadata_locks`.
    pub scope: String,
    pub mode: Option<String>,
    #[serde(deserialize_with = "flag")]
    pub is_granted: bool,
    #[serde(flatten)]
    pub owner: Owner,
}

/// A MySQL connection whose recent statements locked tables and did not unlock them.
#[derive(Debug, Deserialize)]
pub struct Locker {
    pub at_ms: i64,
    pub kind: StatementKind,
    #[serde(flatten)]
    pub owner: Owner,
}

/// A connection with a table lock. Outside a transaction it has no `Session` of its own.
#[derive(Debug, Deserialize)]
pub struct Owner {
    pub id: u64,
    pub user: Option<String>,
    pub host: Option<String>,
    #[serde(deserialize_with = "flag")]
    pub is_running: bool,
    pub state_ms: Option<i64>,
}

/// One of Quartz's operations among the last statements of a client's connections, on MySQL.
#[derive(Debug, Deserialize)]
pub struct Ran {
    pub at_ms: i64,
    pub user: Option<String>,
    pub host: Option<String>,
    /// These three are as in a `Session`.
    pub database: Option<String>,
    pub table: String,
    pub qualifier: Option<String>,
    #[serde(deserialize_with = "operation")]
    pub operation: Option<Operation>,
    pub ms_ago: i64,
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
    /// These are 0 before revision 1. Those that are due now, or will be late by the next reading unless they fire.
    #[serde(default)]
    pub due_soon: u64,
    /// The triggers of `due_soon` that have fired before.
    #[serde(default)]
    pub due_soon_again: u64,
    /// Due for `LATE_MS` or longer.
    #[serde(default)]
    pub late: u64,
    /// In the last reading: due since before the end of the first.
    #[serde(default)]
    pub passed_over: u64,
    /// In the last reading: with a PREV_FIRE_TIME after the end of the first.
    #[serde(default)]
    pub fired: u64,
    /// With a PREV_FIRE_TIME after a fixed moment, some minutes or hours before the script's start.
    #[serde(default)]
    pub fired_in_minutes: u64,
    #[serde(default)]
    pub fired_in_hours: u64,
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

/// A record about one node of a scheduler, which the script prints several times a second.
#[derive(Debug, Deserialize)]
pub struct About<T> {
    #[serde(flatten)]
    pub set: SetKey,
    pub scheduler: String,
    pub node: String,
    pub at_ms: i64,
    #[serde(flatten)]
    pub value: T,
}

#[derive(Debug, Deserialize)]
pub struct Checkin {
    pub checked_in: i64,
}

/// A node's rows in FIRED_TRIGGERS.
#[derive(Clone, Debug, Deserialize)]
pub struct Work {
    pub running: u64,
    pub oldest_start: Option<i64>,
    pub newest_start: Option<i64>,
    /// When it acquired the newest trigger that it has yet to fire.
    pub acquired: Option<i64>,
    /// The most that FIRED_TIME is after SCHED_TIME: in any running job, and in rows written since the script's start.
    pub late_ms: Option<i64>,
    pub recent_late_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct JobsReading {
    pub at_ms: i64,
    /// The most triggers whose class the script looks up.
    pub max_triggers: u64,
}

#[derive(Debug, Deserialize)]
pub struct OfClass<T> {
    #[serde(flatten)]
    pub set: SetKey,
    pub scheduler: String,
    pub class: String,
    /// Whether any of the jobs that the record covers has this trait.
    #[serde(default, deserialize_with = "flag")]
    pub is_nonconcurrent: bool,
    #[serde(default, deserialize_with = "flag")]
    pub rewrites_data: bool,
    #[serde(flatten)]
    pub value: T,
}

#[derive(Debug, Deserialize)]
pub struct ClassTotal {
    pub triggers: u64,
}

/// A class's triggers in ERROR or BLOCKED.
#[derive(Debug, Deserialize)]
pub struct Stopped {
    pub state: String,
    pub triggers: u64,
    pub next_fire: Option<i64>,
}

#[derive(Debug, Deserialize)]
pub struct Running {
    pub node: String,
    pub jobs: u64,
    pub oldest_start: i64,
}

/// The largest JOB_DATA among the jobs that were measured.
#[derive(Debug, Deserialize)]
pub struct Data {
    pub bytes: u64,
}

/// Only from `snapshot --job-names`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct JobName {
    pub reason: NameReason,
    pub group: String,
    pub name: String,
    /// The size of its JOB_DATA, where that is the reason.
    pub bytes: Option<u64>,
}

/// Triggers that have the same schedule, and have got equally far in it.
#[derive(Debug, Deserialize)]
pub struct Group {
    pub triggers: u64,
    /// A cron trigger has these two, and a simple one the next two.
    pub cron: Option<String>,
    pub zone: Option<String>,
    pub interval_ms: Option<i64>,
    /// After the next firing. `None` if it repeats for ever.
    pub repeats_left: Option<i64>,
    pub misfire: i64,
    #[serde(deserialize_with = "flag")]
    pub has_calendar: bool,
    pub first_previous_ms: Option<i64>,
    pub last_previous_ms: Option<i64>,
    /// The earliest and the latest START_TIME of triggers that have not fired since, from revision 2.
    pub first_start_ms: Option<i64>,
    pub last_start_ms: Option<i64>,
    pub next_ms: i64,
    pub end_ms: Option<i64>,
}

/// Why a job's name was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum NameReason {
    Running,
    Error,
    Blocked,
    Data,
}

#[derive(Debug, Deserialize)]
pub struct Counters {
    pub reading: Reading,
    pub at_ms: Option<i64>,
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
    /// When it last ended. Only MySQL says.
    pub last_ms: Option<i64>,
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
