//! What a record says, in the same terms for every format.

pub use super::plan::Plan;

/// No statement runs for three years. Such a time comes from a clock that stepped back, and would swamp every sum.
pub const MAX_DURATION_US: u64 = 100_000_000_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// One execution with its duration.
    #[default]
    Statement,
    /// Time without a call: a parse, bind or fetch, or a duration whose text was not logged.
    Step,
    /// MySQL's sum over throttled statements. Its time is no one statement's.
    Summary,
    /// The plan of the execution at `line`, which is counted already.
    Plan,
    /// A statement that ended in an error and logged no duration. `failure` is set if its text is known.
    Failed,
    /// The server reports that a lock was granted after `duration_us`.
    Waited,
    /// `sql` has waited `duration_us` so far, in the session `waiter`. The event's `session` holds the lock.
    Waiting {
        waiter: u32,
    },
    /// Like `Waiting`, but from a status, which shows one moment and never a wait's end. `session` is 0 if it does not
    /// show the holder.
    SeenWaiting {
        waiter: u32,
    },
    /// The server had no connection to spare.
    Refused,
    /// The server reports something that is no statement's execution.
    Notice(Notice),
    Skipped(Skip),
    /// Only meaningful beside other records. `Carry::resolve` uses these up, and later stages pass over them.
    Open(Open),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// `sql` wrote a temporary file, of `Event::file_bytes`.
    TemporaryFile,
    /// These took `duration_us`.
    Checkpoint,
    Autovacuum,
    Autoanalyze,
    /// A process died, and the server ended every session.
    Crash,
    /// The server started after a crash or a power loss.
    CrashRecovery,
    FailedLogin,
    /// The server ended a session that idled inside a transaction.
    IdleTimeout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    /// MySQL's `use db`.
    Use,
    /// The log was opened anew. `sql` is the server's version, if it is known.
    Banner,
    /// A statement's text, logged before it runs.
    Announcement {
        is_fetch: bool,
    },
    BareDuration,
    UnpairedPlan,
    WaitingFor {
        process: u32,
    },
    Connected,
    Spent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// Text that belongs to no record, such as the start of a slice.
    Stray,
    Malformed,
    /// Stray text that is not UTF-8.
    OtherEncoding,
    ImpossibleDuration,
    UnreadablePlan,
    TooLarge,
}

/// How many records were skipped, and where the first few are.
#[derive(Clone, Debug, Default)]
pub struct Skipped {
    pub count: u64,
    pub first: Vec<(u64, Skip)>,
    pub too_large: u64,
}

impl Skipped {
    const LOCATED: usize = 3;

    pub fn add(&mut self, line: u64, reason: Skip) {
        self.merge(Self { count: 1, first: vec![(line, reason)], too_large: u64::from(reason == Skip::TooLarge) });
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.too_large += other.too_large;
        self.first.extend(other.first);
        self.first.sort_by_key(|&(line, reason)| (reason != Skip::TooLarge, line));
        self.first.truncate(Self::LOCATED);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Deadlock,
    LockTimeout,
    Serialization,
    /// Cancelled by a time limit or by the client. A lock failure only where the statement does nothing but wait for a lock.
    StatementTimeout,
    /// Any other error.
    Other,
}

impl Failure {
    pub const ALL: [Self; 5] =
        [Self::Deadlock, Self::LockTimeout, Self::Serialization, Self::StatementTimeout, Self::Other];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// Since the Unix epoch.
    pub us: i64,
    /// The log gave no fraction.
    pub whole_second: bool,
}

/// The other statements in the cycle of a deadlock, as the server printed them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deadlock<'a> {
    pub other_statements: &'a [&'a [u8]],
}

/// Text that the log does not give is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Event<'a> {
    pub kind: Kind,
    pub failure: Option<Failure>,
    /// The record says that only a sample of statements is logged.
    pub is_sampled: bool,
    /// The record would name an error if there had been one.
    pub shows_errors: bool,
    /// MariaDB wrote it, which may give the start in place of the end, and a lock wait in milliseconds.
    pub is_mariadb: bool,
    /// MySQL made a temporary table on disk for it.
    pub has_disk_table: bool,
    /// Which server wrote it, in a file that mixes several. They are numbered from 0 as they first appear.
    pub host: u16,
    /// Counted from the block's start until `Carry::resolve`, and in the file from then on.
    pub line: u64,
    pub end: Option<Stamp>,
    pub duration_us: u64,
    pub lock_us: Option<u64>,
    pub rows_examined: Option<u64>,
    pub rows_sent: Option<u64>,
    pub rows_changed: Option<u64>,
    /// The rows that MySQL's engine handed over, by `log_slow_extra`, or 0. `rows_examined` can be far fewer.
    pub handler_reads: u64,
    pub file_bytes: u64,
    /// The connection or process id, or 0.
    pub session: u64,
    /// Pairs PostgreSQL's plans with their executions.
    pub text_hash: u64,
    pub sql: &'a [u8],
    /// PostgreSQL's list of bound values.
    pub parameters: &'a [u8],
    /// `None` takes the database of MySQL's last `use`.
    pub database: Option<&'a [u8]>,
    pub user: &'a [u8],
    pub client: &'a [u8],
    pub plan: Option<&'a Plan<'a>>,
    pub deadlock: Option<&'a Deadlock<'a>>,
}
