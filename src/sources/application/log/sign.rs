//! What the known messages of a log say. The history stores these types, so their names are a stored format.

use serde::{Deserialize, Serialize};

use crate::measures::{Merge, SECOND_US, Span, grow};
use crate::sources::application::pool::PoolKind;
use crate::sources::application::stack::Code;

/// As for the episodes of a slow log, five quiet minutes end an incident.
pub const BURST_GAP_US: i64 = 300 * SECOND_US;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Phase {
    Created {
        version: String,
        workers: Option<u64>,
        is_persistent: Option<bool>,
        is_clustered: Option<bool>,
        is_dotnet: bool,
    },
    Started,
    /// Standby, which a shutdown also passes through.
    Paused,
    /// A shutdown has begun, and may wait for the running jobs.
    Stopping,
    Stopped,
}

impl Phase {
    pub fn is_start(&self) -> bool {
        matches!(self, Self::Created { .. } | Self::Started)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lifecycle {
    pub scheduler: String,
    pub node: String,
    pub phase: Phase,
}

/// What the job store was doing when it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Step {
    Poll,
    Fire,
    Misfires,
    Checkin,
    Lock,
    /// One misfired trigger, after which Quartz may go on with the others.
    MisfiredTrigger,
    /// Reading the job of a trigger that is due.
    LoadJob,
    /// Putting a trigger into ERROR, after its job could not be read.
    SetError,
    /// Recording that a job has ended.
    Complete,
    /// Recovering the jobs of an earlier run.
    Start,
    /// Anything else that the scheduler's thread does.
    FiringLoop,
    /// The application's own call, such as to schedule a job.
    Call,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum StoreError {
    PoolTimeout,
    Unreachable,
    Deadlock,
    LockTimeout,
    Serialization,
    WrongDelegate,
    MissingDetailRow,
    Other,
    /// The class of a job, or of an object in its data.
    MissingClass,
    MissingTable,
    ReadOnly,
    Cancelled,
}

impl StoreError {
    /// Whether it comes from the build, the settings or the tables, so that no shutdown explains it.
    pub fn is_permanent(self) -> bool {
        matches!(self, Self::WrongDelegate | Self::MissingDetailRow | Self::MissingClass | Self::MissingTable)
    }
}

/// What tells one pool of a process from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PoolId {
    pub kind: Option<PoolKind>,
    /// Only HikariCP's messages have a name. It may be a tenant's, so it is not kept.
    pub name_hash: Option<u64>,
    pub is_named_after_quartz: bool,
}

/// Who asked a pool for a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Borrower {
    JobStore,
    Job,
    Other,
}

/// What a job's exception came from, where that is no fault of its own code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Hindrance {
    PoolTimeout,
    Unreachable,
    LockTimeout,
    OutOfMemory,
}

/// What the stack trace of a failed job tells.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobTrace {
    pub task: Option<String>,
    pub code: Code,
    /// The class of the innermost cause.
    pub exception: Option<String>,
    pub hindrance: Option<Hindrance>,
    /// The application logged it, and not Quartz.
    pub is_caught: bool,
}

/// What the JVM has run out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Shortage {
    Heap,
    Metaspace,
    Threads,
    Other,
}

/// Something that a log can say many times.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Sign {
    /// Counts triggers, where the others count messages.
    Misfires,
    /// The triggers that came due while the scheduler was down, which is no fault of the running one. Only a process's
    /// whole timeline tells these from the others.
    MisfiresAtStart,
    /// This node recovered the jobs of another, as it also does in a deployment.
    Takeover {
        node: String,
    },
    TakenForDead {
        node: String,
    },
    StoreFailed {
        step: Step,
        error: StoreError,
        exception: Option<String>,
        #[serde(default)]
        missing_class: Option<String>,
    },
    JobFailed {
        class: Option<String>,
        #[serde(default)]
        trace: JobTrace,
    },
    JobUnloadable {
        missing_class: Option<String>,
        exception: Option<String>,
    },
    TriggerInError,
    /// A timeout of a pool that Quartz or its jobs may use. Only a node's whole log tells these from the others.
    PoolTimeout,
    /// The pool could open no connection.
    CannotConnect,
    Leak {
        code: Code,
        /// Most pools take such a connection back, where HikariCP only reports it.
        is_reclaimed: bool,
    },
    LeakReturned,
    /// The process stood still, or its clock jumped.
    ProcessPaused,
    OutOfMemory(Shortage),
    /// A full collection left the heap nearly full.
    FullHeap,
    /// Counts the milliseconds for which full collections stopped the process.
    CollectionPause,
    /// A timeout as it was logged. In a node's log, only those of the pools that Quartz does not use stay so.
    TimeoutOf {
        pool: PoolId,
        borrower: Borrower,
    },
    PoolStarted(PoolId),
    /// Spring's TaskExecutor had no room for a job, or was shutting down.
    JobRejected,
    ListenerFailed {
        code: Code,
        exception: Option<String>,
        has_job_run: bool,
    },
    /// A worker logged an error that is no known message, and has no stack trace that leads to a task.
    WorkerError,
}

impl Sign {
    /// The signs without a name in them are few, so no limit need apply to them.
    pub(super) fn has_name(&self) -> bool {
        matches!(
            self,
            Self::Takeover { .. }
                | Self::TakenForDead { .. }
                | Self::JobFailed { .. }
                | Self::JobUnloadable { .. }
                | Self::Leak { .. }
                | Self::StoreFailed { .. }
                | Self::ListenerFailed { .. }
                | Self::PoolStarted(_)
                | Self::TimeoutOf { .. }
        )
    }

    /// The sign without what only a stack trace tells. One file of a process may have the traces, and another not.
    pub fn kind(&self) -> Self {
        match self {
            Self::StoreFailed { step, .. } => {
                Self::StoreFailed { step: *step, error: StoreError::Other, exception: None, missing_class: None }
            }
            Self::ListenerFailed { has_job_run, .. } => {
                Self::ListenerFailed { code: Code::default(), exception: None, has_job_run: *has_job_run }
            }
            Self::TimeoutOf { .. } => Self::PoolTimeout,
            Self::JobFailed { trace, .. } => {
                Self::JobFailed { class: None, trace: JobTrace { is_caught: trace.is_caught, ..JobTrace::default() } }
            }
            Self::JobUnloadable { .. } => Self::JobUnloadable { missing_class: None, exception: None },
            Self::Leak { is_reclaimed, .. } => Self::Leak { code: Code::default(), is_reclaimed: *is_reclaimed },
            other => other.clone(),
        }
    }

    /// How much a stack trace has added to its kind.
    pub fn details(&self) -> usize {
        match self {
            Self::StoreFailed { error, exception, .. } => {
                usize::from(*error != StoreError::Other) + exception.iter().count()
            }
            Self::JobFailed { class, trace } => class.iter().chain(&trace.exception).count(),
            Self::JobUnloadable { missing_class, exception } => missing_class.iter().chain(exception).count(),
            Self::Leak { code, .. } | Self::ListenerFailed { code, .. } => code.0.len(),
            Self::TimeoutOf { borrower, .. } => 1 + usize::from(*borrower != Borrower::Other),
            _ => 0,
        }
    }

    /// Whether it tells what a process holds, and so matters for as long as that process lives.
    pub fn lasts_with_process(&self) -> bool {
        self.is_about_leak() || matches!(self, Self::PoolStarted(_))
    }

    pub fn is_about_leak(&self) -> bool {
        matches!(self, Self::Leak { .. } | Self::LeakReturned)
    }

    /// The task of a failed job. It is empty where no frame shows it.
    pub fn failed_task(&self) -> Option<&str> {
        let Self::JobFailed { class, trace } = self else { return None };
        Some(trace.task.as_deref().or(class.as_deref()).unwrap_or_default())
    }

    /// Whether a rule needs the time of each record, and not only when they began and ended.
    pub fn is_judged_by_pace(&self) -> bool {
        matches!(self, Self::JobFailed { .. } | Self::WorkerError | Self::CollectionPause)
    }

    pub fn counted(&self) -> Option<Counted> {
        match self {
            Self::PoolTimeout => Some(Counted::PoolTimeouts),
            Self::Misfires | Self::MisfiresAtStart => Some(Counted::Misfires),
            Self::JobFailed { class, .. } => Some(Counted::Failures { job_class: class.clone().unwrap_or_default() }),
            _ => None,
        }
    }
}

/// The signs that the charts and the history follow.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counted {
    PoolTimeouts,
    Misfires,
    /// The class is empty where the stack trace does not show it.
    Failures {
        job_class: String,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Burst {
    pub count: u64,
    /// The span is empty in a log without times.
    pub span: Span,
}

impl Merge for Burst {
    fn merge(&mut self, other: &Self) {
        grow(&mut self.count, other.count);
        self.span.merge(&other.span);
    }
}

/// A pool as it described itself in a timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PoolLevel {
    pub active: u64,
    pub waiting: Option<u64>,
    pub size: Option<u64>,
}
