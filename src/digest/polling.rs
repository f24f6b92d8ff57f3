//! What the poll and the misfire statements cost, period by period.

use memchr::memmem;

use super::NameId;
use super::class::SetId;
use super::measures::{Merge, Timings, grow};
use crate::parse::{Event, Kind, Plan};
use crate::quartz::{Operation, POLL_INDEX_NAME_ENDINGS};

/// An indexed poll on PostgreSQL takes about 0.05 ms, and a scan of the smallest table that matters about 1 ms.
const SLOW_US: u64 = 1000;

/// Schedulers that share tables are judged apart, and so are servers whose databases have one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Poller {
    pub scheduler: NameId,
    pub server: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PollKey {
    pub set: SetId,
    pub poller: Poller,
    pub operation: Operation,
}

/// Executions whose row counts are known.
#[derive(Clone, Copy, Debug, Default)]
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
#[derive(Clone, Copy, Debug, Default)]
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
    /// SCHED_NAME is a placeholder, which Java Quartz never sends.
    pub binds_sched_name: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    /// Every execution is one of these two.
    pub slow: Timings,
    pub quick: Timings,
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

    pub(super) fn add(&mut self, event: &Event, scan_rows: u64, binds_sched_name: bool) {
        let at = event.end.map(|end| end.us);
        if event.kind == Kind::Statement {
            if event.duration_us >= SLOW_US { &mut self.slow } else { &mut self.quick }.add(event.duration_us, at);
            self.least_time = least(self.least_time, Some((event.duration_us, at.unwrap_or(0))));
        }
        self.flags.binds_sched_name |= binds_sched_name;
        if let Some(rows) = event.rows_examined {
            let measured = if rows >= scan_rows { &mut self.heavy } else { &mut self.light };
            measured.runs.add(event.duration_us, at);
            grow(&mut measured.rows_examined, rows);
            grow(&mut measured.rows_sent, event.rows_sent.unwrap_or(0));
            self.least_rows = least(self.least_rows, Some((rows, at.unwrap_or(0))));
            if rows < scan_rows {
                return;
            }
        }
        let matched = event.plan.and_then(|plan| plan.rows_matched).max(event.rows_sent);
        self.flags.many_matched |= matched >= Some(scan_rows);
        self.flags.none_matched |= matched == Some(0) && event.failure.is_none();
        if let Some(plan) = event.plan {
            self.flags.read(plan);
        }
    }
}

impl PollFlags {
    fn read(&mut self, plan: &Plan) {
        let has = |text: &[u8], word: &str| memmem::find(text, word.as_bytes()).is_some();
        let is_indexed = has(plan.index_condition, "next_fire_time") && has(plan.index_condition, "trigger_state");
        self.index_used |= is_indexed;
        self.index_lacking |= !is_indexed && has(plan.filter, "next_fire_time");
        self.casts_each_row |= !is_indexed && has(plan.filter, "next_fire_time)::numeric");
        if !plan.candidate_indexes.is_empty() {
            let names = String::from_utf8_lossy(plan.candidate_indexes).to_ascii_uppercase();
            self.index_listed |=
                names.split(',').any(|name| POLL_INDEX_NAME_ENDINGS.iter().any(|ending| name.ends_with(ending)));
            // The server names the foreign key's index after its first column.
            self.index_lacking |= names.split(',').all(|name| ["NULL", "PRIMARY", "SCHED_NAME"].contains(&name));
        }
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
        let (own, other) = (&mut self.flags, other.flags);
        own.index_used |= other.index_used;
        own.index_listed |= other.index_listed;
        own.index_lacking |= other.index_lacking;
        own.casts_each_row |= other.casts_each_row;
        own.many_matched |= other.many_matched;
        own.none_matched |= other.none_matched;
        own.binds_sched_name |= other.binds_sched_name;
    }
}
