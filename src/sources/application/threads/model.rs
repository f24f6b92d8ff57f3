//! What is kept of a dump. The history stores these types, so they are a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::lang::Text;
use crate::measures::{DAY_US, SECOND_US};
use crate::quartz::generated_at_ms;
use crate::sources::application::pairs;
use crate::sources::application::pool::PoolKind;
use crate::sources::application::stack::Code;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Wait {
    Worker,
    Connection,
    /// Quartz's row lock.
    Lock,
    /// The answer to any other statement.
    Database,
    /// The job has ended, and its worker tries to record that in the job store.
    Completion,
    /// Any other host.
    Socket,
    /// A Java lock that another thread holds.
    Monitor,
    Deadlock,
    Sleep,
    /// A result or a signal from another thread.
    Thread,
    /// A free thread of the executor to which the job has handed its work.
    Executor,
}

impl Wait {
    /// Whether the wait comes from the job store or the pool, and not from the job.
    pub fn is_victims(self) -> bool {
        matches!(self, Self::Connection | Self::Lock | Self::Completion)
    }

    /// As `tasks.csv` has it.
    pub fn id(self) -> &'static str {
        self.words().0
    }

    /// What can follow "waits for".
    pub fn text(self) -> Text {
        self.words().1
    }

    fn words(self) -> (&'static str, Text) {
        match self {
            Self::Worker => ("worker", Text("a free worker", "空闲的工作线程")),
            Self::Connection => ("pool", Text("a connection from the pool", "连接池的连接")),
            Self::Lock => ("quartz-lock", Text("Quartz's row lock", "调度器的行锁")),
            Self::Database => ("database", Text("the database", "数据库")),
            Self::Completion => ("completion", Text("the job store to record its end", "任务存储记录其结束")),
            Self::Socket => ("socket", Text("another host, on a socket", "其他主机的网络响应（socket）")),
            Self::Monitor => ("monitor", Text("a Java lock", "进程内的锁")),
            Self::Deadlock => ("deadlock", Text("a lock in a Java deadlock", "已陷入死锁的进程内的锁")),
            Self::Sleep => ("sleep", Text("the end of a sleep", "休眠结束")),
            Self::Thread => ("thread", Text("another thread", "其他线程")),
            Self::Executor => ("executor", Text("a free thread of the application's executor", "应用线程池的空闲线程")),
        }
    }
}

/// What a dump shows of the JVM's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Only `kill -3` tells it.
    pub heap_used_percent: Option<u64>,
    /// The processor time of the busiest of the collector's threads, and that thread's age. Java tells them since version 11.
    pub collector_ms: Option<(u64, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningJob {
    pub class: Option<String>,
    #[serde(default)]
    pub task: Option<String>,
    pub code: Code,
    pub wait: Option<Wait>,
    /// Of the thread's name and its whole stack. It is the same in two dumps if the thread has not moved.
    pub stack_hash: u64,
}

/// One scheduler in one dump. The history stores it, so this is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dump {
    pub at_us: Option<i64>,
    /// An earlier run has read it, or it lies before `--since`.
    pub is_known: bool,
    /// A hash of the ids that the JVM and the system gave the scheduler's thread. It differs between two processes.
    pub thread_key: Option<u64>,
    /// For how long the scheduler's thread had lived, which Java tells since version 11.
    pub age_us: Option<i64>,
    pub scheduler: String,
    pub node: Option<String>,
    pub workers: u64,
    pub jobs: Vec<RunningJob>,
    pub scheduler_wait: Option<Wait>,
    /// As `RunningJob::stack_hash`, for the scheduler's thread.
    #[serde(default)]
    pub scheduler_stack_hash: u64,
    /// The scheduler's other threads are there, and it is not shutting down.
    #[serde(default)]
    pub has_lost_scheduler_thread: bool,
    /// Someone has picked its threads, so there may be more workers.
    #[serde(default)]
    pub is_excerpt: bool,
    #[serde(default)]
    pub memory: Memory,
    /// The only kind of pool that the process shows.
    #[serde(default)]
    pub pool: Option<PoolKind>,
    /// These three count all threads of the process, as the application usually shares Quartz's pool.
    pub waiting_for_connection: u64,
    pub waiting_for_lock: u64,
    #[serde(with = "pairs")]
    pub in_database: BTreeMap<Code, u64>,
}

impl Dump {
    pub fn taken_at(self, at_us: Option<i64>) -> Self {
        Self { at_us, ..self }
    }

    /// A dump has its time in the system's zone, and the log in that of `user.timezone`. A generated id and the age of the
    /// scheduler's thread give the true time, so they show a dump to be off by whole quarters of an hour.
    pub fn in_true_zone(self) -> Self {
        const STEP_US: i64 = 900 * SECOND_US;
        /// The scheduler's thread starts just after the id is made.
        const TOLERANCE_US: i64 = 60 * SECOND_US;
        let corrected = || {
            let error_us = generated_at_ms(self.node.as_ref()?)? * 1000 + self.age_us? - self.at_us?;
            let offset_us = (error_us + STEP_US / 2).div_euclid(STEP_US) * STEP_US;
            ((error_us - offset_us).abs() <= TOLERANCE_US && offset_us.abs() <= DAY_US)
                .then_some(self.at_us? + offset_us)
        };
        Self { at_us: corrected().or(self.at_us), ..self }
    }

    /// Whether nothing shows the two to be of different processes or schedulers.
    pub fn may_be_of_same_scheduler(&self, other: &Self) -> bool {
        self.scheduler == other.scheduler
            && self.node.as_ref().zip(other.node.as_ref()).is_none_or(|(one, other)| one == other)
            && self.thread_key.zip(other.thread_key).is_none_or(|(one, other)| one == other)
    }
}
