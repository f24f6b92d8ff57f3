//! Finds the waits for Quartz's lock that matter, and what they waited behind.

use std::collections::BTreeMap;

use super::episodes::{Diagnosis, Episode};
use crate::diagnosis::finding::Severity;
use crate::measures::{Merge, Span, Timings};
use crate::quartz::Operation;
use crate::sources::slow_log::digest::{
    Burst, CELL_US, ClassId, Digest, Holder, HolderSource, LONG_WAIT_US, LockHistory, SetId, Unfinished, WAIT_GAP_US,
    Waits,
};

/// A fifth of InnoDB's lock timeout, and longer than the 7.5 s after which a silent node counts as failed.
pub const CRITICAL_WAIT_US: u64 = 10_000_000;
/// One long wait can be a hiccup of the disk or the network.
const LEAST_LONG_WAITS: u64 = 2;
/// Episodes that hold less than a fifth of the waiting are told with the main cause, and not as a second one.
const MINOR_SHARE: u64 = 5;

/// Whether a few waits delayed firing: two long ones, or one that fills half of a cell.
pub fn waits_matter(waits: &Timings, long_calls: u64) -> bool {
    long_calls >= LEAST_LONG_WAITS || waits.max_us >= CELL_US as u64 / 2
}

pub fn severity(waits: &Timings) -> Severity {
    if waits.max_us >= CRITICAL_WAIT_US { Severity::Critical } else { Severity::Warning }
}

/// What the holder of the lock did while others waited.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HolderState {
    /// It ran none of Quartz's statements.
    Silent,
    SlowStatement,
    /// The lock passed from one short transaction to the next.
    QuickTurns,
    Unknown,
}

#[derive(Default)]
pub struct Locks {
    /// Every row-lock statement, whether it waited or not.
    pub all: Waits,
    pub waiting: Vec<Waiting>,
    /// The ended waits for rows outside the LOCKS table.
    pub on_rows: Timings,
    /// Waits for rows outside the LOCKS table that had not ended when the logs end.
    pub unfinished_on_rows: Vec<Unfinished>,
    /// There were long waits that no logged duration of a row lock shows.
    pub has_other_waits: bool,
    pub has_overflow: bool,
}

impl Locks {
    /// A transaction keeps its row locks while it polls, so a slow poll makes others wait for about as long as it takes.
    pub fn row_waits_are_effect_of(&self, episode: &Episode) -> bool {
        /// One transaction can run the poll, misfire-count and misfire-scan.
        const SCANS_PER_TRANSACTION: u64 = 3;
        let longest_us = episode.costs.polls.runs().max_us.max(episode.costs.scans.runs().max_us);
        let is_within = |at_us| episode.span.is_near(Span::between(at_us, at_us), CELL_US);
        self.on_rows.span.bounds().is_some_and(|(first, last)| is_within(first) && is_within(last))
            && self.on_rows.max_us <= longest_us.saturating_mul(SCANS_PER_TRANSACTION)
            && self.unfinished_on_rows.is_empty()
    }
}

/// All of a table set's waiting that has one cause.
pub struct Waiting {
    pub cause: HolderState,
    pub burst: Burst,
    pub periods: Vec<Span>,
    /// Those of the waits that had not ended when the logs end.
    pub unfinished: Timings,
}

impl Waiting {
    fn new(cause: HolderState) -> Self {
        Self { cause, burst: Burst::default(), periods: Vec::new(), unfinished: Timings::default() }
    }

    fn add(&mut self, burst: &Burst) {
        self.burst.merge(burst);
        self.periods.push(Span::sum([&burst.waits.starts, &burst.waits.waited.span]));
    }

    /// What ran slowly under the lock for longest. The inner `None` is COMMIT.
    pub fn slowest(&self) -> Option<Option<Operation>> {
        self.burst.slow_statements.iter().max_by_key(|(_, timings)| timings.time_us).map(|(operation, _)| *operation)
    }

    /// Who held the lock for longest. A guess from timing counts only if it covers half of the waiting.
    pub fn holder(&self) -> Option<Holder> {
        let is_known = |holder: &Holder| holder.source > HolderSource::Timing;
        let (holders, mut by_statement) = (&self.burst.holders, BTreeMap::<_, u64>::new());
        holders.iter().for_each(|(holder, held)| *by_statement.entry(holder.statement).or_default() += held.time_us);
        let counts = |holder: &Holder| {
            is_known(holder) || by_statement[&holder.statement] >= self.burst.waits.waited.time_us / 2
        };
        let credible = holders.iter().filter(|(holder, _)| counts(holder));
        let (main, _) = credible.max_by_key(|(holder, held)| (is_known(holder), held.time_us))?;
        // Its statement is in the log only for the holds in which it crossed the threshold.
        let is_same =
            |holder: &Holder| (holder.source, holder.user, holder.client) == (main.source, main.user, main.client);
        let running = holders.iter().filter(|(holder, _)| is_same(holder) && holder.statement.is_some());
        Some(*running.max_by_key(|(_, held)| held.time_us).map_or(main, |(holder, _)| holder))
    }

    /// Then a polling rule reports it as evidence, with its severity, and it is no finding of its own.
    pub fn is_effect_of(&self, episode: &Episode) -> bool {
        let Some(((first, last), (start, end))) = self.burst.waits.waited.span.bounds().zip(episode.span.bounds())
        else {
            return false;
        };
        let start = start - CELL_US;
        let end = end + CELL_US;
        match (self.cause, self.slowest()) {
            (HolderState::SlowStatement, Some(Some(operation))) if operation.is_polling() => {
                first <= end && start <= last
            }
            // A storm takes the lock again and again. Saturation that came first, or outlasts it, may be its cause.
            (HolderState::QuickTurns, _) => episode.cause == Diagnosis::Misfired && start <= first && last <= end,
            _ => false,
        }
    }
}

fn cause(waits: &Waits) -> HolderState {
    let mut silence_us = waits.behind_silence_us;
    let mut turns_us = waits.behind_turns_us;
    // Times in whole seconds hide short holds. If the log has every attempt, the share that waited tells instead:
    // in a queue nearly all do, and behind one long holder few.
    if waits.are_complete() {
        match waits.waited.calls * 4 / waits.attempts {
            0 => silence_us = silence_us.saturating_add(waits.untimed_us),
            1 => {}
            _ => turns_us = turns_us.saturating_add(waits.untimed_us),
        }
    }
    let shares = [
        (silence_us, HolderState::Silent),
        (waits.behind_slow_us, HolderState::SlowStatement),
        (turns_us, HolderState::QuickTurns),
    ];
    match shares.into_iter().max_by_key(|&(time_us, _)| time_us) {
        // A slow statement is followed by the quick ones of its turn, and their time is its doing too.
        Some((_, HolderState::QuickTurns)) if waits.behind_slow_us >= turns_us / 2 => HolderState::SlowStatement,
        Some((time_us, cause)) if time_us >= waits.waited.time_us / 3 => cause,
        _ => HolderState::Unknown,
    }
}

/// `end_us` is the time of the server's last statement. A wait that was open before then ended in a later log.
pub fn of(ids: &[SetId], digest: &Digest, history: &LockHistory, end_us: Option<i64>) -> Locks {
    let histories = || ids.iter().filter_map(|&id| history.of(id));
    let all = Waits::sum(histories().map(|locks| &locks.all));
    let mut waiting = by_cause(&bursts(histories().flat_map(|locks| &locks.bursts).collect(), &all));
    // `log_lock_waits` reports waits even where no duration is logged.
    let reported = Burst::sum(histories().map(|locks| &locks.reported));
    if waiting.is_empty() && all.long_calls == 0 && waits_matter(&reported.waits.waited, reported.waits.long_calls) {
        waiting.entry(HolderState::Unknown).or_insert_with(|| Waiting::new(HolderState::Unknown)).add(&reported);
    }
    // A wait that a status showed is counted from the slow log, if that has waits at that time.
    let is_logged = |wait: &Unfinished| {
        let is_timed = wait.span.bounds().is_some();
        waiting.values().flat_map(|waits| &waits.periods).any(|period| is_timed && period.is_near(wait.span, CELL_US))
    };
    let is_open = |wait: &&Unfinished| if wait.is_from_status { !is_logged(wait) } else { wait.span.last() >= end_us };
    let open = histories().flat_map(|locks| &locks.unfinished).filter(is_open);
    let (on_lock, unfinished_on_rows): (Vec<Unfinished>, _) = open.partition(|wait| wait.is_row_lock);
    let open = unfinished(&on_lock);
    if waits_matter(&open.waits.waited, open.waits.long_calls) {
        let unexplained = waiting.entry(HolderState::Unknown).or_insert_with(|| Waiting::new(HolderState::Unknown));
        unexplained.add(&open);
        unexplained.unfinished = open.waits.waited;
    }
    Locks {
        all,
        waiting: waiting.into_values().collect(),
        has_other_waits: reported.waits.long_calls > 0 || !on_lock.is_empty() || !unfinished_on_rows.is_empty(),
        unfinished_on_rows,
        on_rows: Timings::sum(
            ids.iter()
                .flat_map(|&id| digest.row_waits.range((id, ClassId::MIN)..=(id, ClassId::MAX)))
                .map(|(_, waits)| waits),
        ),
        has_overflow: histories().any(|locks| locks.has_overflow),
    }
}

pub fn unfinished(waits: &[Unfinished]) -> Burst {
    let mut burst = Burst::default();
    for Unfinished { span, waited_us, holder, .. } in waits {
        burst.waits.attempts += 1;
        burst.waits.long_calls += u64::from(*waited_us >= LONG_WAIT_US);
        burst.waits.waited.add(*waited_us, span.last());
        burst.waits.waited.span.merge(span);
        burst.holders.entry(*holder).or_default().add(*waited_us, span.last());
    }
    burst
}

/// Joins the bursts that the end of a file divided, and keeps those that delayed firing.
fn bursts(mut parts: Vec<&Burst>, all: &Waits) -> Vec<Burst> {
    parts.sort_by_key(|burst| burst.waits.waited.span.first());
    let mut bursts = Vec::<Burst>::new();
    for part in parts {
        match bursts.last_mut() {
            Some(last) if last.waits.waited.span.is_near(part.waits.waited.span, WAIT_GAP_US) => last.merge(part),
            _ => bursts.push(part.clone()),
        }
    }
    bursts.retain(|burst| burst.is_sustained() || (burst.waits.long_calls > 0 && all.long_calls >= LEAST_LONG_WAITS));
    bursts
}

fn by_cause(bursts: &[Burst]) -> BTreeMap<HolderState, Waiting> {
    let time_of = |is_counted: &dyn Fn(&Waits) -> bool| {
        Waits::sum(bursts.iter().map(|burst| &burst.waits).filter(|waits| is_counted(waits))).waited.time_us
    };
    let least_us = time_of(&|_| true) / MINOR_SHARE;
    let known = [HolderState::Silent, HolderState::SlowStatement, HolderState::QuickTurns];
    let mut major = known.map(|known| (time_of(&|waits| cause(waits) == known), known)).to_vec();
    major.retain(|&(time_us, _)| time_us >= least_us.max(1));
    let main = major.iter().max().map_or(HolderState::Unknown, |(_, cause)| *cause);
    let mut by_cause = BTreeMap::new();
    for burst in bursts {
        let cause =
            Some(cause(&burst.waits)).filter(|found| major.iter().any(|(_, known)| known == found)).unwrap_or(main);
        by_cause.entry(cause).or_insert_with(|| Waiting::new(cause)).add(burst);
    }
    by_cause
}
