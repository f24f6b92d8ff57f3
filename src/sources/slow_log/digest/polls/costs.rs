//! What the poll and the misfire statements cost.

use serde::{Deserialize, Serialize};

use crate::measures::{Merge, Timings, grow};
use crate::quartz::{Client, Operation, is_poll_index_name};
use crate::sources::slow_log::parse::{Event, Kind, Plan};

/// An indexed poll on PostgreSQL takes about 0.05 ms, and a scan of the smallest table that matters about 1 ms.
pub const LEAST_SCAN_US: u64 = 1000;
/// No indexed search takes this long as a rule, even with no key lookups to compare it with.
pub const CLEARLY_SLOW_US: u64 = 5000;
/// An indexed search takes about as long as a key lookup, and a scan hundreds of times as long.
pub const LOOKUP_MULTIPLE: u64 = 30;
/// Where a filter keeps at most one row in this many, an index would save most of the reading.
const SELECTIVE_RATIO: u64 = 10;

/// Executions whose row counts are known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    pub runs: Timings,
    pub rows_examined: u64,
    pub rows_sent: u64,
}

impl Measured {
    pub fn mean_examined(&self) -> u64 {
        self.rows_examined / self.runs.calls.max(1)
    }

    pub fn mean_sent(&self) -> u64 {
        self.rows_sent.saturating_add(self.runs.calls / 2) / self.runs.calls.max(1)
    }

    fn merge(&mut self, other: &Self) {
        self.runs.merge(&other.runs);
        grow(&mut self.rows_examined, other.rows_examined);
        grow(&mut self.rows_sent, other.rows_sent);
    }
}

/// What was seen at least once in an execution that is not known to be light.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct PollFlags {
    /// An index answered the test of state and fire time.
    pub index_used: bool,
    /// MariaDB listed the shipped index among its candidates.
    pub index_listed: bool,
    /// A plan shows that no index could answer it.
    pub index_lacking: bool,
    /// A plan casts NEXT_FIRE_TIME to numeric for each row.
    pub casts_each_row: bool,
    /// At least `--scan-rows` rows really matched.
    pub many_matched: bool,
    pub none_matched: bool,
    /// The plan's filter discarded nine rows in ten or more.
    pub discards_most: bool,
    /// SCHED_NAME is a placeholder, which Java Quartz never sends.
    pub binds_sched_name: bool,
    /// A fire time was in Java's unit, or in that of .NET.
    pub has_java_time: bool,
    pub has_dotnet_time: bool,
}

/// One execution of a polling statement, or its plan.
#[derive(Clone, Copy)]
pub struct PollRun {
    pub operation: Operation,
    pub end_us: Option<i64>,
    duration_us: u64,
    is_call: bool,
    /// Rows examined and sent, and whether that is at least `--scan-rows`.
    rows: Option<(u64, u64, bool)>,
    flags: PollFlags,
}

impl PollRun {
    pub fn new(
        event: &Event,
        operation: Operation,
        scan_rows: u64,
        binds_sched_name: bool,
        client: Option<Client>,
    ) -> Self {
        let sent = event.rows_sent.unwrap_or(0);
        // A search cannot send more rows than it read. Some proxies and exports write 0 for a count that they lack.
        let examined = event.rows_examined.filter(|&rows| rows >= sent || operation == Operation::MisfireCount);
        let mut flags = PollFlags {
            binds_sched_name,
            has_java_time: client == Some(Client::Java),
            has_dotnet_time: client == Some(Client::DotNet),
            ..PollFlags::default()
        };
        if examined.is_none_or(|rows| rows >= scan_rows) {
            let matched = event.plan.and_then(|plan| plan.rows_matched).max(event.rows_sent);
            flags.many_matched = matched >= Some(scan_rows);
            flags.none_matched = matched == Some(0) && event.failure.is_none();
            flags.discards_most = matched.zip(examined).is_some_and(|(kept, read)| kept <= read / SELECTIVE_RATIO);
            event.plan.into_iter().for_each(|plan| flags.read(plan));
        }
        Self {
            operation,
            end_us: event.end.map(|end| end.us),
            duration_us: event.duration_us,
            is_call: event.kind == Kind::Statement,
            rows: examined.map(|rows| (rows, sent, rows >= scan_rows)),
            flags,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Costs {
    /// Every execution is one of these two.
    pub slow: Timings,
    pub quick: Timings,
    /// Those of the slow ones that took at least `CLEARLY_SLOW_US`.
    pub clearly_slow_calls: u64,
    /// Executions that read at least `--scan-rows` rows, and those that read fewer.
    pub heavy: Measured,
    pub light: Measured,
    /// The least rows and the least microseconds of any execution, each with its time of day.
    pub least_rows: Option<(u64, i64)>,
    pub least_time: Option<(u64, i64)>,
    pub flags: PollFlags,
}

fn least(a: Option<(u64, i64)>, b: Option<(u64, i64)>) -> Option<(u64, i64)> {
    a.into_iter().chain(b).min()
}

impl Costs {
    pub fn runs(&self) -> Timings {
        Timings::sum([&self.slow, &self.quick])
    }

    pub fn measured_calls(&self) -> u64 {
        self.heavy.runs.calls + self.light.runs.calls
    }

    /// Plans may be logged for a few executions only.
    pub fn has_rows(&self) -> bool {
        self.measured_calls() > 0 && self.measured_calls() >= (self.slow.calls + self.quick.calls) / 2
    }

    /// The executions that may have scanned: by their rows where the log has them, or else by their time.
    pub fn scanning(&self) -> &Timings {
        if self.has_rows() { &self.heavy.runs } else { &self.slow }
    }

    /// The executions that did not scan.
    pub fn cheap(&self) -> &Timings {
        if self.has_rows() { &self.light.runs } else { &self.quick }
    }

    #[inline]
    fn add(&mut self, run: &PollRun) {
        let PollRun { end_us: at, duration_us, .. } = *run;
        if run.is_call {
            if duration_us >= LEAST_SCAN_US { &mut self.slow } else { &mut self.quick }.add(duration_us, at);
            self.clearly_slow_calls += u64::from(duration_us >= CLEARLY_SLOW_US);
            self.least_time = least(self.least_time, Some((duration_us, at.unwrap_or(0))));
        }
        if let Some((examined, sent, is_heavy)) = run.rows {
            let measured = if is_heavy { &mut self.heavy } else { &mut self.light };
            measured.runs.add(duration_us, at);
            grow(&mut measured.rows_examined, examined);
            grow(&mut measured.rows_sent, sent);
            self.least_rows = least(self.least_rows, Some((examined, at.unwrap_or(0))));
        }
        self.flags.merge(&run.flags);
    }
}

impl PollFlags {
    fn read(&mut self, plan: &Plan) {
        self.index_used = plan.index_tests("next_fire_time") && plan.index_tests("trigger_state");
        self.index_lacking = !self.index_used && plan.filters_on("next_fire_time");
        self.casts_each_row = !self.index_used && plan.casts_to_numeric("next_fire_time");
        if let Some(names) = plan.candidate_names() {
            self.index_listed = names.iter().any(|name| is_poll_index_name(name));
            // The server names the foreign key's index after its first column.
            self.index_lacking |= names.iter().all(|name| name == "PRIMARY" || name == "SCHED_NAME");
        }
    }
}

impl Merge for PollFlags {
    fn merge(&mut self, other: &Self) {
        self.index_used |= other.index_used;
        self.index_listed |= other.index_listed;
        self.index_lacking |= other.index_lacking;
        self.casts_each_row |= other.casts_each_row;
        self.many_matched |= other.many_matched;
        self.none_matched |= other.none_matched;
        self.discards_most |= other.discards_most;
        self.binds_sched_name |= other.binds_sched_name;
        self.has_java_time |= other.has_java_time;
        self.has_dotnet_time |= other.has_dotnet_time;
    }
}

impl Merge for Costs {
    fn merge(&mut self, other: &Self) {
        self.slow.merge(&other.slow);
        self.quick.merge(&other.quick);
        self.heavy.merge(&other.heavy);
        self.light.merge(&other.light);
        self.least_rows = least(self.least_rows, other.least_rows);
        self.least_time = least(self.least_time, other.least_time);
        self.clearly_slow_calls += other.clearly_slow_calls;
        self.flags.merge(&other.flags);
    }
}

/// One scheduler's three polling statements over some time, and the key lookups that ran beside them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Period {
    pub polls: Costs,
    pub counts: Costs,
    pub scans: Costs,
    pub lookups: Timings,
}

impl Period {
    #[inline]
    pub fn add(&mut self, run: &PollRun) {
        match run.operation {
            Operation::AcquireTriggers => self.polls.add(run),
            Operation::MisfireCount => self.counts.add(run),
            _ => self.scans.add(run),
        }
    }
}

impl Merge for Period {
    fn merge(&mut self, other: &Self) {
        self.polls.merge(&other.polls);
        self.counts.merge(&other.counts);
        self.scans.merge(&other.scans);
        self.lookups.merge(&other.lookups);
    }
}
