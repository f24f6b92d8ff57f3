//! What is kept of one node's log.

use std::collections::BTreeMap;

use crate::limits::{MAX_APPLICATION_BURSTS, MAX_APPLICATION_SIGNS, MAX_DUMPS, MAX_LIFECYCLE_MESSAGES};
use crate::measures::{Merge, SECOND_US, Span, grow};
use crate::sources::application::stack::Code;
use crate::sources::application::threads::Dump;

/// As for the episodes of a slow log, five quiet minutes end an incident.
pub const BURST_GAP_US: i64 = 300 * SECOND_US;
/// Every zone's midnight is at a full quarter of an hour, so even the widest bucket lies within one day.
const BUCKET_WIDTHS_S: [i64; 4] = [1, 10, 60, 900];
/// Buckets widen to keep within this many.
const MAX_BUCKETS: usize = 20_000;

#[derive(Clone, Debug, PartialEq)]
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
    Stopped,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lifecycle {
    pub scheduler: String,
    pub node: String,
    pub phase: Phase,
}

/// What the job store was doing when it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Poll,
    Fire,
    Misfires,
    Checkin,
    Lock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StoreError {
    PoolTimeout,
    Unreachable,
    Deadlock,
    LockTimeout,
    Serialization,
    WrongDelegate,
    MissingDetailRow,
    Other,
}

/// Something that a log can say many times.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// Counts triggers, where the others count messages.
    Misfires,
    /// The triggers that came due while the scheduler was down, which is no fault of the running one.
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
    },
    JobFailed {
        class: Option<String>,
    },
    JobUnloadable {
        missing_class: Option<String>,
        exception: Option<String>,
    },
    TriggerInError,
    PoolTimeout,
    /// The pool could open no connection.
    CannotConnect,
    Leak {
        code: Code,
        /// Druid takes such a connection back, where HikariCP only reports it.
        is_reclaimed: bool,
    },
    LeakReturned,
    /// The process stood still, or its clock jumped.
    ProcessPaused,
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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Burst {
    pub count: u64,
    /// Empty in a log without times.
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

#[derive(Clone, Debug, Default)]
pub struct NodeLog {
    /// Empty unless the lines have a container's name before them.
    pub container: String,
    pub span: Span,
    /// The times have no date of their own, so they cannot be compared with those of another log.
    pub has_assumed_date: bool,
    pub has_assumed_utc: bool,
    /// How far the node's local time is ahead of UTC, where its stamps say so.
    pub offset_us: Option<i64>,
    /// In the log's order, each with its time.
    pub lifecycle: Vec<(Option<i64>, Lifecycle)>,
    pub signs: BTreeMap<Sign, Vec<Burst>>,
    pub dumps: Vec<Dump>,
    pub fullest_pool: Option<PoolLevel>,
    /// One for each size that a pool has logged at its start, up to two.
    pub pool_sizes: Vec<u64>,
    /// By the start of a bucket of time. No rule reads these.
    pub buckets: BTreeMap<(i64, Counted), u64>,
    bucket_width: usize,
    /// A limit was reached, or a part of the file could not be read.
    pub is_partial: bool,
}

impl NodeLog {
    pub fn of_dumps(dumps: Vec<Dump>) -> Self {
        let mut log = Self::default();
        dumps.into_iter().for_each(|dump| log.add_dump(dump));
        log
    }

    pub fn has_messages(&self) -> bool {
        !(self.lifecycle.is_empty() && self.signs.is_empty() && self.dumps.is_empty() && self.pool_sizes.is_empty())
    }

    pub fn bucket_width_us(&self) -> i64 {
        BUCKET_WIDTHS_S[self.bucket_width] * SECOND_US
    }

    /// The newest are kept, as they tell the scheduler's state.
    pub(super) fn add_lifecycle(&mut self, at_us: Option<i64>, message: Lifecycle) {
        if self.lifecycle.len() == MAX_LIFECYCLE_MESSAGES {
            self.lifecycle.remove(0);
            self.is_partial = true;
        }
        self.lifecycle.push((at_us, message));
    }

    pub(super) fn add_dump(&mut self, dump: Dump) {
        if self.dumps.len() == MAX_DUMPS {
            self.dumps.remove(0);
            self.is_partial = true;
        }
        self.span.add(dump.at_us);
        self.dumps.push(dump);
    }

    pub(super) fn add_pool_size(&mut self, size: u64) {
        if self.pool_sizes.len() < 2 && !self.pool_sizes.contains(&size) {
            self.pool_sizes.push(size);
        }
    }

    pub(super) fn add_sign(&mut self, sign: Sign, count: u64, at_us: Option<i64>) {
        let counted = match &sign {
            Sign::PoolTimeout => Some(Counted::PoolTimeouts),
            Sign::Misfires | Sign::MisfiresAtStart => Some(Counted::Misfires),
            Sign::JobFailed { class } => Some(Counted::Failures { job_class: class.clone().unwrap_or_default() }),
            _ => None,
        };
        let mut burst = Burst { count, span: Span::default() };
        burst.span.add(at_us);
        if self.add_burst(sign, burst)
            && let Some((counted, at_us)) = counted.zip(at_us)
        {
            self.add_to_bucket(at_us, counted, count);
        }
    }

    /// Says whether there was room for the sign. Those without a name in them are few, and always have room.
    fn add_burst(&mut self, sign: Sign, burst: Burst) -> bool {
        let has_name = matches!(
            sign,
            Sign::Takeover { .. }
                | Sign::TakenForDead { .. }
                | Sign::JobFailed { .. }
                | Sign::JobUnloadable { .. }
                | Sign::Leak { .. }
                | Sign::StoreFailed { .. }
        );
        if has_name && self.signs.len() >= MAX_APPLICATION_SIGNS && !self.signs.contains_key(&sign) {
            self.is_partial = true;
            return false;
        }
        let bursts = self.signs.entry(sign).or_default();
        let is_full = bursts.len() == MAX_APPLICATION_BURSTS;
        let has_no_time = |own: &Burst| own.span.first().is_none();
        match bursts.last_mut() {
            Some(last) if is_full || has_no_time(&burst) || last.span.is_near(burst.span, BURST_GAP_US) => {
                last.merge(&burst);
            }
            _ => bursts.push(burst),
        }
        true
    }

    fn add_to_bucket(&mut self, at_us: i64, counted: Counted, count: u64) {
        grow(self.buckets.entry((at_us - at_us.rem_euclid(self.bucket_width_us()), counted)).or_default(), count);
        if self.buckets.len() > MAX_BUCKETS && self.bucket_width + 1 < BUCKET_WIDTHS_S.len() {
            self.widen(self.bucket_width + 1);
        }
    }

    fn widen(&mut self, width: usize) {
        self.bucket_width = width;
        for ((at_us, counted), count) in std::mem::take(&mut self.buckets) {
            self.add_to_bucket(at_us, counted, count);
        }
    }

    /// Adds a later file of the same node.
    pub fn append(&mut self, later: Self) {
        self.span.merge(&later.span);
        self.has_assumed_date |= later.has_assumed_date;
        self.offset_us = later.offset_us.or(self.offset_us);
        self.is_partial |= later.is_partial;
        self.fullest_pool = self.fullest_pool.max(later.fullest_pool);
        later.pool_sizes.into_iter().for_each(|size| self.add_pool_size(size));
        later.lifecycle.into_iter().for_each(|(at_us, message)| self.add_lifecycle(at_us, message));
        later.dumps.into_iter().for_each(|dump| self.add_dump(dump));
        for (sign, bursts) in later.signs {
            bursts.into_iter().for_each(|burst| _ = self.add_burst(sign.clone(), burst));
        }
        self.widen(self.bucket_width.max(later.bucket_width));
        later.buckets.into_iter().for_each(|((at_us, counted), count)| self.add_to_bucket(at_us, counted, count));
    }

    /// Moves every time, by whole days or by the offset of a zone.
    pub fn shift(&mut self, by_us: i64) {
        let moved = |span: Span| span.bounds().map_or(span, |(first, last)| Span::between(first + by_us, last + by_us));
        self.span = moved(self.span);
        self.signs.values_mut().flatten().for_each(|burst| burst.span = moved(burst.span));
        let times =
            self.lifecycle.iter_mut().map(|(at_us, _)| at_us).chain(self.dumps.iter_mut().map(|own| &mut own.at_us));
        times.flatten().for_each(|at_us| *at_us += by_us);
        let buckets = std::mem::take(&mut self.buckets).into_iter();
        self.buckets = buckets.map(|((at_us, counted), count)| ((at_us + by_us, counted), count)).collect();
    }
}
