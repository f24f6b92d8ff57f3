//! Things that happened besides executions: failures, waits, temporary files and the server's own work.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::measures::{Merge, Span, grow};
use crate::sources::slow_log::digest::classes::class::ClassId;
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::parse::{Failure, Notice};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventKind {
    /// Counted once, for the statement that was rolled back.
    Deadlock,
    DeadlockOtherSide,
    LockTimeout,
    SerializationFailure,
    Cancelled,
    RefusedConnection,
    FailedLogin,
    FailedCommit,
    IdleInTransactionTimeout,
    Crash,
    CrashRecovery,
    LockWait,
    TemporaryFile,
    TemporaryTable,
    Checkpoint,
    Autovacuum,
    Autoanalyze,
}

impl EventKind {
    pub fn of_failure(failure: Failure) -> Option<Self> {
        match failure {
            Failure::Deadlock => Some(Self::Deadlock),
            Failure::LockTimeout => Some(Self::LockTimeout),
            Failure::Serialization => Some(Self::SerializationFailure),
            Failure::StatementTimeout => Some(Self::Cancelled),
            Failure::Other => None,
        }
    }

    pub fn of_notice(notice: Notice) -> Self {
        match notice {
            Notice::TemporaryFile => Self::TemporaryFile,
            Notice::Checkpoint => Self::Checkpoint,
            Notice::Autovacuum => Self::Autovacuum,
            Notice::Autoanalyze => Self::Autoanalyze,
            Notice::Crash => Self::Crash,
            Notice::CrashRecovery => Self::CrashRecovery,
            Notice::FailedLogin => Self::FailedLogin,
            Notice::IdleTimeout => Self::IdleInTransactionTimeout,
        }
    }

    /// These name no table, so only their user shows whether they can be Quartz's.
    pub fn is_session_failure(self) -> bool {
        matches!(self, Self::FailedLogin | Self::FailedCommit | Self::IdleInTransactionTimeout)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventKey {
    pub kind: EventKind,
    pub database: NameId,
    pub class: Option<ClassId>,
    /// The user is set only for the failure of a session.
    pub user: NameId,
}

#[derive(Clone, Copy, Default)]
pub struct EventSum {
    pub count: u64,
    pub time_us: u64,
    pub bytes: u64,
    pub span: Span,
}

impl Merge for EventSum {
    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        grow(&mut self.time_us, other.time_us);
        grow(&mut self.bytes, other.bytes);
        self.span.merge(&other.span);
    }
}

pub type Events = BTreeMap<EventKey, EventSum>;
