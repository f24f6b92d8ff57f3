//! The limits that keep an unattended run small and quick. `docs/limits.md` lists them for users.

/// A longer record is skipped and reported. MySQL's `max_allowed_packet` is 64 MiB unless raised.
pub const MAX_RECORD_BYTES: usize = 256 << 20;

/// Further statement classes share one row. Those on Quartz's tables have as many places again to themselves, and the
/// poll, the misfire statements and the row lock always get a row.
pub const MAX_CLASSES: usize = 100_000;

/// The same holds once the classes' texts take this much.
pub const MAX_CLASS_TEXT_BYTES: usize = 64 << 20;

/// Reports cut a statement's text here, well inside the 32,767 characters of a spreadsheet's cell.
pub const MAX_TEXT_CHARS: usize = 4000;

/// Layers of archive and compression. A `.tar.gz` of `.gz` files, sent in a zip, has four.
pub const MAX_NESTING: usize = 6;

/// A scheduler's polling takes about a dozen segments of 1 KB each time that its pace changes. Once a scheduler or a
/// server has this many, later polling is only summed, and the report says so.
pub const MAX_SCHEDULER_SEGMENTS: usize = 8000;
pub const MAX_SERVER_SEGMENTS: usize = 40_000;

/// Separate bursts of lock waits in one set of Quartz tables. Later ones join the last, and the report says so.
pub const MAX_WAIT_BURSTS: usize = 2000;

/// Client hosts whose pool level is followed. The report says so if a log has more.
pub const MAX_POOL_HOSTS: usize = 4096;

/// Servers that one file can mix, as a central syslog does. Any further ones count as one.
pub const MAX_HOSTS_IN_LOG: u16 = 256;

/// Combinations of database, user and client host on one server. Further ones share the row `(other)`.
/// It also bounds the users and databases whose failed logins each worker counts by name.
pub const MAX_CLIENT_ROWS: usize = 50_000;

/// Tables on one server in `table_load.csv`. The lightest further ones share the row `(other)`.
pub const MAX_TABLE_ROWS: usize = 50_000;

/// Databases on one server that can have charts of their own.
pub const MAX_CHARTED_DATABASES: usize = 200;

/// Servers in the metrics file, with at most about 30 series each. The file says how many more there are.
pub const MAX_METRIC_SERVERS: usize = 1000;

/// Days in `trend.csv` and the charts: a year, and the same month again. The history itself keeps every day.
pub const MAX_TREND_DAYS: u32 = 400;

/// One record of an application's log. The longest are thread dumps, at about 5 KB for each thread.
pub const MAX_DUMP_BYTES: usize = 32 << 20;

/// Any other record is read up to here. A stack overflow's trace, which Java ends after 1,024 frames, takes a tenth.
pub const MAX_TRACE_BYTES: usize = 1 << 20;

/// For each node: different failing job classes, leaking places, errors and peers together.
pub const MAX_APPLICATION_SIGNS: usize = 1000;

/// For each file and process: the moments in which those were logged. Past this they widen from a millisecond to a second
/// and more, which loses no count.
pub const MAX_APPLICATION_MOMENTS: usize = 20_000;

/// For each sender in one file: the process ids. A program that fails at its start can be started every few seconds.
pub const MAX_PROCESSES_IN_LOG: usize = 10_000;

/// Separate bursts of one sign. Later ones join the last, which loses no count.
pub const MAX_APPLICATION_BURSTS: usize = 500;

/// For each node, the newest messages of a scheduler's start, pause and end, and the newest thread dumps.
pub const MAX_LIFECYCLE_MESSAGES: usize = 5000;
pub const MAX_DUMPS: usize = 100;

/// For each server, the classes whose longest execution is kept as it was logged. The advice on any other class goes by
/// its normalised text, which has no values and no letter case.
pub const MAX_SPECIMENS: usize = 2000;

/// A statement, with its long lists of values shortened, or a plan. The longest that ORMs write take about half of this.
pub const MAX_SPECIMEN_BYTES: usize = 48 << 10;

/// For each server, the costliest families of statements that are parsed for advice.
pub const MAX_ADVISED_FAMILIES: usize = 300;

/// A statement with deeper brackets, more operators or more tables gets no advice. The parser's time can double with
/// each level of brackets, and its stack grows with each operator.
pub const MAX_ADVISED_DEPTH: usize = 16;
pub const MAX_ADVISED_OPERATORS: usize = 1000;
pub const MAX_ADVISED_TABLES: usize = 40;

/// The shards of one statement that get its index. Sharding middleware seldom makes more tables than this.
pub const MAX_ADVISED_SHARDS: usize = 1024;

/// For each server. A longer list is no plan that anyone carries out; the next report has the next ones.
pub const MAX_ADVISED_INDEXES: usize = 20;

/// For each server and run, the costliest families that the history and the baseline follow.
pub const MAX_FOLLOWED_FAMILIES: usize = 100;
