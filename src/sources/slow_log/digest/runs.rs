//! What the steps that see a log in order need to know of each event.

use super::classes::class::{ClassId, Role, SetId};
use super::collections::names::NameId;
use crate::quartz::Operation;

#[derive(Clone, Copy, PartialEq)]
pub enum RunKind {
    /// One execution with its duration.
    Call,
    /// A parse, bind or fetch step.
    Step,
    /// MySQL's sum over throttled statements.
    Summary,
    /// An error that logged no duration.
    Failed,
    /// PostgreSQL reports that a lock was granted.
    Waited,
    /// PostgreSQL reports that `waiter` still waits. The run's session, user and client are the holder's.
    Waiting { waiter: u32 },
    /// The same, from InnoDB's status. The session is 0 if the holder is unknown.
    SeenWaiting { waiter: u32 },
}

#[derive(Clone, Copy)]
pub struct StatementRun {
    pub kind: RunKind,
    pub end_us: Option<i64>,
    /// The log gave the fraction of the second.
    pub is_exact: bool,
    pub has_failed: bool,
    pub duration_us: u64,
    pub session: u64,
    pub database: NameId,
    pub user: NameId,
    pub client: NameId,
    pub class: ClassId,
    pub role: Role,
    /// Set where the statement takes one of Quartz's locks.
    pub lock: Option<Lock>,
}

impl StatementRun {
    #[inline(always)]
    pub fn quartz(&self) -> Option<(SetId, Operation)> {
        if let Role::Quartz(set, operation) = self.role { Some((set, operation)) } else { None }
    }

    /// The log gives its duration as time that the server worked.
    #[inline(always)]
    pub fn is_timed(&self) -> bool {
        matches!(self.kind, RunKind::Call | RunKind::Step | RunKind::Summary)
    }

    /// Whose pool the connection is from. Where the log names no client, the user is the best sign of that.
    #[inline(always)]
    pub fn host(&self) -> NameId {
        if self.client == NameId::NONE { self.user } else { self.client }
    }
}

#[derive(Clone, Copy)]
pub struct Lock {
    /// A hash of the scheduler and the lock's name. It is never 0, so that `Option<Lock>` takes no more room.
    pub id: std::num::NonZeroU64,
    pub name: NameId,
}
