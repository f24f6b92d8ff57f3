//! What the advice says. It has names and figures, and no value of any statement or table.

use serde::{Deserialize, Serialize};

use super::logged_plan::Step;
use super::query::{Period, Unreadable};
use super::statement::Measured;
use crate::diagnosis::Confidence;
use crate::engine::Engine;
use crate::sources::slow_log::digest::Class;
use crate::sql::catalog::{IndexKey, TablePath};
use crate::topology::Server;

pub struct ServerAdvice<'a> {
    pub server: &'a Server,
    pub engine: Engine,
    /// The time of all its logged statements.
    pub total_us: u64,
    /// The time of the families past the limit.
    pub unjudged_us: u64,
    /// The costliest first.
    pub statements: Vec<AdvisedStatement<'a>>,
    /// The index that saves most comes first.
    pub indexes: Vec<AdvisedIndex>,
    /// What a snapshot should describe, the costliest first.
    pub wanted_tables: Vec<WantedTable>,
}

pub struct WantedTable {
    pub path: TablePath,
    pub columns: Vec<String>,
    pub has_statistics: bool,
}

pub struct AdvisedStatement<'a> {
    pub family_id: u64,
    /// The costliest first.
    pub classes: Vec<&'a Class>,
    pub measured: Measured,
    /// The normalised text, never cut.
    pub text: String,
    pub job: Option<String>,
    pub plan: Vec<Step>,
    /// The main one first. There is at least one.
    pub explanations: Vec<Explanation>,
}

pub struct Explanation {
    pub cause: Cause,
    pub confidence: Confidence,
    pub table: Option<TablePath>,
    /// What each call should read after the remedy.
    pub expected_rows: Option<f64>,
    /// The condition to write instead.
    pub rewrite: Option<String>,
    /// The indexes that the remedy needs and the table lacks.
    pub indexes: Vec<NeededIndex>,
}

pub struct NeededIndex {
    pub table: TablePath,
    pub keys: Vec<IndexKey>,
    /// The list of keys as SQL.
    pub columns: String,
    /// Its place among the server's proposed indexes, if it is one.
    pub proposal: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CauseId {
    MissingIndex,
    TypeMismatch,
    WrappedColumn,
    LeadingWildcard,
    DeepOffset,
    LargeRead,
    LockWait,
    ManyCalls,
    Undetermined,
}

pub enum Cause {
    MissingIndex {
        /// The column that is compared with a number, where no definition tells that it is no string.
        may_be_text: Option<String>,
        is_defined: bool,
    },
    TypeMismatch {
        column: String,
        /// The column that it is joined to, or `None` if it is compared with a value.
        other: Option<String>,
    },
    WrappedColumn {
        column: String,
        /// It is empty for an expression without a name.
        function: String,
        period: Option<Period>,
    },
    LeadingWildcard {
        column: String,
    },
    DeepOffset,
    LargeRead(Usage),
    LockWait(Option<Holder>),
    ManyCalls {
        is_insert: bool,
    },
    Undetermined(Doubt),
}

/// What a statement does with the many rows that it reads.
#[derive(Clone, Copy)]
pub enum Usage {
    Returns,
    Aggregates,
    Changes,
}

pub enum Holder {
    /// The server named it.
    Session { session: u64, user: String, client: String },
    /// It changed the same table shortly before, and did not wait itself.
    Suspect { query_id: u64 },
}

pub enum Doubt {
    Unreadable(Unreadable),
    /// It does not say whose columns it tests.
    UnplacedColumns,
    View,
    SystemTable,
    Hinted,
    /// An index should serve it, by its name if a definition has it.
    IndexNotUsed(Option<String>),
    ReadsLittle {
        is_write: bool,
    },
    /// An OR has conditions on several tables, or a subquery.
    OrAcrossTables,
    SortsAll,
    /// Neither the log nor a snapshot tells how many rows it reads.
    NoCounts,
    NoIndexHelps,
}

impl Cause {
    pub fn id(&self) -> CauseId {
        match self {
            Self::MissingIndex { .. } => CauseId::MissingIndex,
            Self::TypeMismatch { .. } => CauseId::TypeMismatch,
            Self::WrappedColumn { .. } => CauseId::WrappedColumn,
            Self::LeadingWildcard { .. } => CauseId::LeadingWildcard,
            Self::DeepOffset => CauseId::DeepOffset,
            Self::LargeRead(_) => CauseId::LargeRead,
            Self::LockWait(_) => CauseId::LockWait,
            Self::ManyCalls { .. } => CauseId::ManyCalls,
            Self::Undetermined(_) => CauseId::Undetermined,
        }
    }
}

impl Explanation {
    pub fn new(cause: Cause, confidence: Confidence, table: Option<&TablePath>) -> Self {
        Self { cause, confidence, table: table.cloned(), expected_rows: None, rewrite: None, indexes: Vec::new() }
    }
}

pub struct AdvisedIndex {
    /// It stays the same from run to run for the same table and keys.
    pub id: u64,
    /// The table, or each of its shards. The costliest is first.
    pub shards: Vec<TablePath>,
    pub keys: Vec<IndexKey>,
    /// It is for the first shard.
    /// The list of keys as SQL, without its parentheses.
    pub columns: String,
    /// The plain statement for the first shard.
    pub statement: String,
    pub confidence: Confidence,
    /// The table's definition shows that the index is missing and can be built.
    pub is_ready: bool,
    /// The `query_id` of each statement that it serves, the one that gains most first.
    pub served: Vec<u64>,
    /// The ids of the statements that the index may make slower.
    pub hurt: Vec<u64>,
    pub saving_us: u64,
    /// The size of the index on one shard.
    pub size_bytes: Option<u64>,
    /// The table's changed rows, by the server's counters.
    pub writes_per_s: Option<f64>,
    /// The logged calls that would have to maintain it.
    pub logged_writes: u64,
    pub makes_redundant: Vec<String>,
}
