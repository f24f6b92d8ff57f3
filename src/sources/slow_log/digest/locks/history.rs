//! The waits for Quartz's lock that may matter, in bursts. Quiet time and other databases add nothing to a burst.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::limits::MAX_WAIT_BURSTS;
use crate::measures::{Merge, SECOND_US, Span, Timings, grow, merge_maps};
use crate::quartz::Operation;
use crate::sources::slow_log::digest::classes::class::{ClassId, SetId};
use crate::sources::slow_log::digest::collections::names::NameId;
use crate::sources::slow_log::digest::collections::packed::Packable;
use crate::sources::slow_log::digest::polls::history::CELL_US;

/// A wait that delays a firing enough for someone to notice.
pub const LONG_WAIT_US: u64 = 500_000;
/// Waits further apart than this are separate bursts.
pub const WAIT_GAP_US: i64 = 300 * SECOND_US;
/// A turn under the lock takes a few milliseconds, so a wait of this length is no ordinary queueing.
pub const MODERATE_WAIT_US: u64 = 100_000;
/// Moderate waits matter once they fill a tenth of the time in this many cells, which is a minute's worth.
const SUSTAINED_CELLS: u64 = 6;
/// Only the main holders are reported, so a burst remembers no more than this many.
const MAX_HOLDERS: usize = 16;

/// How the log shows who held the lock, weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HolderSource {
    /// The session's long statement ended just before the wait did.
    #[default]
    Timing,
    /// PostgreSQL's `log_lock_waits` names it, or InnoDB's status leaves no other.
    Reported,
    /// The log has the statement with which it took the lock.
    Seen,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Holder {
    pub source: HolderSource,
    pub user: NameId,
    pub client: NameId,
    pub session: u64,
    /// A statement of the application's that it ran meanwhile.
    pub statement: Option<ClassId>,
}

/// The row-lock statements of one period.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Waits {
    pub attempts: u64,
    /// Those that were made while the log had no threshold.
    pub in_full_view: u64,
    /// Those that had to wait, and of them those that waited long.
    pub waited: Timings,
    pub long_calls: u64,
    /// When the waits began. The span of `waited` has the times at which they ended.
    pub starts: Span,
    /// Waiting while the holder ran nothing of Quartz's.
    pub behind_silence_us: u64,
    pub behind_slow_us: u64,
    /// Waiting while the lock passed from one quick turn to the next.
    pub behind_turns_us: u64,
    /// Waiting that times in whole seconds cannot place.
    pub untimed_us: u64,
}

impl Waits {
    pub fn add_wait(&mut self, wait_us: u64, end_us: Option<i64>) {
        self.waited.add(wait_us, end_us);
        self.starts.add(end_us.map(|end_us| end_us.saturating_sub_unsigned(wait_us)));
    }

    /// Whether attempts that did not wait are in the log too.
    pub fn are_complete(&self) -> bool {
        self.in_full_view > self.attempts / 2
    }
}

impl Merge for Waits {
    fn merge(&mut self, other: &Self) {
        self.attempts += other.attempts;
        self.in_full_view += other.in_full_view;
        self.waited.merge(&other.waited);
        self.starts.merge(&other.starts);
        self.long_calls += other.long_calls;
        grow(&mut self.behind_silence_us, other.behind_silence_us);
        grow(&mut self.behind_slow_us, other.behind_slow_us);
        grow(&mut self.behind_turns_us, other.behind_turns_us);
        grow(&mut self.untimed_us, other.untimed_us);
    }
}

/// The waits of one cell of ten seconds, or of several that follow each other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Burst {
    pub waits: Waits,
    /// The time of the waits that were at least `MODERATE_WAIT_US` long.
    pub moderate_us: u64,
    /// Cells that waiting filled by half, and those that moderate waits filled by a tenth.
    filled_cells: u64,
    moderate_cells: u64,
    /// Who held the lock while others waited, and ran nothing of Quartz's.
    pub holders: BTreeMap<Holder, Timings>,
    /// What ran slowly under the lock while others waited. `None` is COMMIT.
    pub slow_statements: BTreeMap<Option<Operation>, Timings>,
    pub lock_names: BTreeMap<NameId, Timings>,
}

impl Burst {
    /// Whether the waiting delayed firing, even if no single wait was long.
    pub fn is_sustained(&self) -> bool {
        self.filled_cells > 0 || self.moderate_cells >= SUSTAINED_CELLS
    }

    pub fn holder(&mut self, holder: Holder) -> Option<&mut Timings> {
        (self.holders.len() < MAX_HOLDERS || self.holders.contains_key(&holder))
            .then(|| self.holders.entry(holder).or_default())
    }
}

impl Merge for Burst {
    fn merge(&mut self, other: &Self) {
        self.waits.merge(&other.waits);
        grow(&mut self.moderate_us, other.moderate_us);
        self.filled_cells += other.filled_cells;
        self.moderate_cells += other.moderate_cells;
        for (holder, held) in &other.holders {
            self.holder(*holder).into_iter().for_each(|sum| sum.merge(held));
        }
        merge_maps(&mut self.slow_statements, &other.slow_statements);
        merge_maps(&mut self.lock_names, &other.lock_names);
    }
}

/// A wait that PostgreSQL reported or InnoDB's status showed, and whose end is not in that log.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Unfinished {
    pub class: ClassId,
    pub is_row_lock: bool,
    /// From its start to the last record of its log, or to the time of the status. Empty if that has no time.
    pub span: Span,
    pub waited_us: u64,
    /// A status showed it, so no later log need have its end.
    pub is_from_status: bool,
    pub holder: Holder,
}

/// The lock waits in one set of Quartz tables.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SetLocks {
    /// Every row-lock statement, whether it waited or not.
    pub all: Waits,
    pub bursts: Vec<Burst>,
    /// There were more than `MAX_WAIT_BURSTS`.
    pub has_overflow: bool,
    /// The ended waits that `log_lock_waits` reported. They count where the log has no durations.
    pub reported: Burst,
    pub unfinished: Vec<Unfinished>,
}

impl SetLocks {
    pub fn add_cell(&mut self, mut cell: Burst) {
        self.all.merge(&cell.waits);
        let Timings { time_us, span, .. } = cell.waits.waited;
        let is_timed = span.bounds().is_some();
        cell.filled_cells = u64::from(is_timed && time_us >= CELL_US as u64 / 2);
        cell.moderate_cells = u64::from(is_timed && cell.moderate_us >= CELL_US as u64 / 10);
        if cell.filled_cells + cell.moderate_cells + cell.waits.long_calls > 0 {
            self.add_burst(cell);
        }
    }

    fn add_burst(&mut self, burst: Burst) {
        let is_full = self.bursts.len() >= MAX_WAIT_BURSTS;
        match self.bursts.last_mut() {
            Some(last) if last.waits.waited.span.is_near(burst.waits.waited.span, WAIT_GAP_US) => last.merge(&burst),
            // Nothing can make the last one matter any more, as the next is too far from it.
            Some(last) if !last.is_sustained() && last.waits.long_calls == 0 => *last = burst,
            Some(last) if is_full => {
                last.merge(&burst);
                self.has_overflow = true;
            }
            _ => self.bursts.push(burst),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LockHistory(pub BTreeMap<SetId, SetLocks>);

impl LockHistory {
    pub fn of(&self, set: SetId) -> Option<&SetLocks> {
        self.0.get(&set)
    }
}

impl Packable for LockHistory {
    fn append(&mut self, other: Self) {
        for (set, locks) in other.0 {
            let sum = self.0.entry(set).or_default();
            sum.all.merge(&locks.all);
            locks.bursts.into_iter().for_each(|burst| sum.add_burst(burst));
            sum.has_overflow |= locks.has_overflow;
            sum.reported.merge(&locks.reported);
            sum.unfinished.extend(locks.unfinished);
        }
    }
}
