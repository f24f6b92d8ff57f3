//! The bounds on what a snapshot may cost the server, and on what it reads from one set of Quartz's tables.

/// Several times what counting a million triggers takes.
pub const STATEMENT_TIMEOUT_S: u32 = 30;
/// The one query does the work of three of the script's statements.
pub const ONE_QUERY_TIMEOUT_S: u32 = 3 * STATEMENT_TIMEOUT_S;
/// Only a table lock makes the script wait, and it gives up rather than stay in that queue. MySQL allows no less.
pub const LOCK_TIMEOUT_S: u32 = 1;

/// A MySQL script cannot loop, so it has a fixed number of steps, each of which reads a batch of sets.
pub const BATCHES: u32 = 50;
/// A statement opens up to five tables of each set, and MySQL fails with error 1615 past its cache of at least 400.
pub const BATCH_SETS: u32 = 40;
/// Finding the locked set in a full batch takes up to seven more steps, so these find three.
pub const SPARE_STEPS: u32 = 21;
/// The most sets of tables that one snapshot reads.
pub const MAX_SETS: u32 = BATCHES * BATCH_SETS;

/// More classes than an application has, so that only generated ones are cut. A snapshot does not state this bound or the
/// next, so its reader takes a list of this length to be cut.
pub const MAX_CLASSES: usize = 500;
/// More than a cluster has. Rows of nodes that are long gone can be many more.
pub const MAX_NODES: usize = 100;

/// Each trigger costs a lookup of its job. This many take under a second.
pub const MAX_CLASSIFIED: u32 = 100_000;
/// InnoDB reads a blob to measure it, so only this many of the jobs that fired last, and of those that run, are measured.
pub const MAX_MEASURED: u32 = 100;
/// The sets share this many groups of a schedule for each type of trigger, which keeps the output to a few megabytes.
pub const MAX_GROUPS: u32 = 10_000;
/// Each set gets enough groups for a small application.
pub const LEAST_GROUPS: u32 = 20;
/// A finding names a few jobs of each kind, and its check lists the rest.
pub const MAX_NAMES: u32 = 20;
/// Waiters also block each other, so their pairs grow with the square of a pool.
pub const MAX_LOCKS: u32 = 2000;
/// A trigger that fires late gets a PREV_FIRE_TIME in the past, which is within two minutes until it misfires.
pub const MINUTES_MS: u32 = 120_000;
/// In a backlog that ignores misfires, PREV_FIRE_TIME can lie hours back.
pub const HOURS_MS: u32 = 6 * 3_600_000;
