//! Finds the stretches of time in which polling was costly, and the cause of each.
//!
//! A missing index, a backlog and a misfire storm all make the poll read the whole table. What tells them apart is what
//! the misfire statements cost at the same time.

use std::collections::{BTreeMap, BTreeSet};

use super::timing::{are_representative, suggests_scan};
use crate::digest::{Costs, Merge, PollKey, Poller, SECOND_US, Span, Timings};
use crate::quartz::{Client, Fit, Operation, Table};
use crate::rules::evidence::{Evidence, TableSet};

/// Short enough to separate the minutes before and after a fix, long enough to hold several polls of a busy scheduler.
const PERIOD_US: i64 = 10 * SECOND_US;
/// A running scheduler polls at least every 30 s. A longer silence than this ends an episode.
const MAX_GAP_US: i64 = 300 * SECOND_US;
const IDLE_POLL_INTERVAL_US: i64 = 30 * SECOND_US;
/// Each node counts misfires once a minute. This leaves it time to finish.
const MISFIRE_CHECK_INTERVAL_US: i64 = 75 * SECOND_US;
/// Without the index, the count reads what the poll reads. A tenth of that means that it had one.
const CHEAP_SHARE: u64 = 10;
/// Fewer scans than this, among polls that do not scan, are a passing choice of the planner.
pub const LEAST_SCANS: u64 = 3;
/// So are scans that make up less than one poll in this many.
const RARE_SHARE: u64 = 100;
/// No indexed poll takes this long as a rule, and at this cost a scheduler fires at most ten batches a second.
pub const CRAWLING_POLL_US: u64 = SECOND_US as u64 / 10;
/// Outside a storm misfire-scan runs at most once a minute on each node, and few clusters have a dozen.
const STORM_SCANS: u64 = 12;
const STORM_INTERVAL_US: u64 = 5 * SECOND_US as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Misfired,
    Due,
    Unindexed,
    Undetermined,
}

/// The observation that gives an episode its cause, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    Nothing,
    /// The log's threshold hid misfire-count, so it was far quicker than the polls.
    CountsUnlogged,
    CountsLate,
    CheapBeforeAndAfter,
    IndexInSchema,
    IndexListed,
    /// The poll names the index in a hint, and would fail without it.
    IndexForced,
    NothingDue,
    CountsScanToo,
    /// The cheapest misfire-count, in rows or microseconds as the episode is measured.
    CheapCount(u64),
    ScansRecur,
    ManyMatched,
    IndexInPlan,
    NoIndexInPlan,
    NoIndexInSchema,
}

impl Basis {
    fn cause(self) -> Cause {
        match self {
            Self::Nothing => Cause::Undetermined,
            Self::NothingDue | Self::CountsScanToo | Self::NoIndexInPlan | Self::NoIndexInSchema => Cause::Unindexed,
            _ => Cause::Due,
        }
    }
}

/// The three polling statements over some time.
#[derive(Clone, Copy, Default)]
pub struct Period {
    pub polls: Costs,
    pub counts: Costs,
    pub scans: Costs,
}

/// By their start. A tree's nodes are half empty, and so hold only pointers.
type Periods = BTreeMap<i64, Box<Period>>;

impl Merge for Period {
    fn merge(&mut self, other: &Self) {
        self.polls.merge(&other.polls);
        self.counts.merge(&other.counts);
        self.scans.merge(&other.scans);
    }
}

pub struct Episode {
    pub poller: Poller,
    pub span: Span,
    pub costs: Period,
    pub lookups: Timings,
    pub cause: Cause,
    pub basis: Basis,
}

#[derive(Default)]
pub struct Polling {
    /// `None` where no polling statement was logged.
    pub client: Option<Client>,
    /// Over the whole log, by scheduler and server.
    pub totals: BTreeMap<Poller, Period>,
    pub lookups: Timings,
    pub episodes: Vec<Episode>,
}

/// The executions that scanned and those that did not: by rows where the log has them, or else by time.
pub fn split(costs: &Costs) -> (&Timings, &Timings) {
    if has_rows(costs) { (&costs.heavy.runs, &costs.light.runs) } else { (&costs.slow, &costs.quick) }
}

/// Plans may be logged for a few executions only.
pub fn has_rows(costs: &Costs) -> bool {
    costs.measured_calls() > 0 && costs.measured_calls() >= costs.runs().calls / 2
}

/// Row counts are exact, so one scan counts. Times have outliers, so most must be slow, or a fifth far too slow.
fn is_costly(costs: &Costs) -> bool {
    let (scanning, cheap) = split(costs);
    let is_common = || scanning.calls * if scanning.typical_us() >= CRAWLING_POLL_US { 4 } else { 1 } >= cheap.calls;
    scanning.calls > 0 && (has_rows(costs) || is_common())
}

pub fn scans_are_rare(costs: &Costs) -> bool {
    let (scanning, cheap) = split(costs);
    scanning.calls * RARE_SHARE <= cheap.calls
}

/// Then each counts, however far apart they are.
fn scans_recur(costs: &Costs) -> bool {
    has_rows(costs) && costs.heavy.runs.calls >= LEAST_SCANS && !scans_are_rare(costs)
}

pub fn of(set: &TableSet, evidence: &Evidence) -> Polling {
    let digest = evidence.digest;
    let keys_of = |id| {
        digest
            .polling
            .keys_from(PollKey { set: id, poller: Poller::default(), operation: Operation::ALL[0] })
            .take_while(move |key| key.set == id)
    };
    let mut schedulers = BTreeMap::<Poller, Periods>::new();
    for key in set.ids.iter().flat_map(|&id| keys_of(id)) {
        for (start, costs) in digest.polling.cells_by_period(key, PERIOD_US) {
            let period = schedulers.entry(key.poller).or_default().entry(start).or_default();
            match key.operation {
                Operation::AcquireTriggers => period.polls.merge(costs),
                Operation::MisfireCount => period.counts.merge(costs),
                _ => period.scans.merge(costs),
            }
        }
    }
    let totals: BTreeMap<_, _> =
        schedulers.iter().map(|(&poller, periods)| (poller, Period::sum(periods.values().map(Box::as_ref)))).collect();
    let all = Period::sum(totals.values());
    let flags = Costs::sum([&all.polls, &all.counts, &all.scans]).flags;
    let limits = set.classes.iter().any(|(_, statement)| statement.operation.is_polling() && statement.limits);
    let client =
        if (limits || flags.binds_sched_name) && !flags.casts_each_row { Client::DotNet } else { Client::Java };
    let lookups = digest.lookups.periods(set.ids.iter().copied(), PERIOD_US);
    let mut polls = set.classes.iter().filter(|(_, statement)| statement.operation == Operation::AcquireTriggers);
    let forces_index = polls.all(|(_, statement)| statement.hints_poll_index);
    let mut episodes = Vec::new();
    for (&poller, periods) in &schedulers {
        let scheduler = Scheduler {
            poller,
            periods,
            width_us: digest.polling.period_us(PERIOD_US),
            cheap_polls: *split(&totals[&poller].polls).1,
            scans_recur: scans_recur(&totals[&poller].polls),
            forces_index,
            lookups: &lookups,
            lookup_width_us: digest.lookups.period_us(PERIOD_US),
            shortest_us: evidence.shortest_us(set.engine).unwrap_or(0),
            schema_fit: set.fit(Table::Triggers, &set.poll_index(client)),
        };
        episodes.extend(scheduler.episodes());
    }
    episodes.sort_by_key(|episode| episode.span.first());
    Polling {
        client: (!totals.is_empty()).then_some(client),
        totals,
        lookups: Timings::sum(lookups.values()),
        episodes,
    }
}

struct Scheduler<'a> {
    poller: Poller,
    periods: &'a Periods,
    width_us: i64,
    /// Over the whole log.
    cheap_polls: Timings,
    scans_recur: bool,
    forces_index: bool,
    lookups: &'a BTreeMap<i64, Timings>,
    lookup_width_us: i64,
    shortest_us: u64,
    schema_fit: Option<Fit>,
}

impl Scheduler<'_> {
    fn episodes(&self) -> Vec<Episode> {
        let (mut episodes, mut in_storms) = (Vec::new(), BTreeSet::new());
        for run in self.runs(PERIOD_US, |_, period| (period.scans.runs().calls > 0).then_some(true)) {
            if let Some(storm) = self.storm(&run) {
                in_storms.extend(
                    self.periods
                        .range(run.start() - self.width_us..=run.end() + self.width_us)
                        .map(|(start, _)| *start),
                );
                episodes.push(storm);
            }
        }
        let belongs = |start, period: &Period| match in_storms.contains(&start) {
            true => Some(false),
            false => (period.polls.runs().calls + period.polls.measured_calls() > 0).then(|| is_costly(&period.polls)),
        };
        let mut scanning: Vec<Episode> =
            self.runs(MAX_GAP_US, belongs).iter().filter_map(|run| self.scanning(run)).collect();
        // Indexes seldom come and go, so an episode with no evidence of its own takes the cause of the one before it.
        let mut known = scanning.iter().map(|episode| episode.cause).find(|&cause| cause != Cause::Undetermined);
        for episode in &mut scanning {
            match episode.cause {
                Cause::Undetermined => episode.cause = known.unwrap_or(Cause::Undetermined),
                cause => known = Some(cause),
            }
        }
        episodes.extend(scanning);
        episodes
    }

    /// The first and last period of each run. `belongs` gives `None` for a period that neither joins nor ends one.
    fn runs(
        &self,
        max_gap_us: i64,
        belongs: impl Fn(i64, &Period) -> Option<bool>,
    ) -> Vec<std::ops::RangeInclusive<i64>> {
        let (mut runs, mut is_open) = (Vec::<std::ops::RangeInclusive<i64>>::new(), false);
        for (start, joins) in self.periods.iter().filter_map(|(&start, period)| Some((start, belongs(start, period)?)))
        {
            match runs.last_mut() {
                Some(run) if joins && is_open && start - run.end() <= max_gap_us + self.width_us => {
                    *run = *run.start()..=start
                }
                _ if joins => runs.push(start..=start),
                _ => {}
            }
            is_open = joins;
        }
        runs
    }

    fn episode(&self, run: &std::ops::RangeInclusive<i64>) -> Episode {
        let costs = Period::sum(self.periods.range(run.clone()).map(|(_, period)| &**period));
        let lookups = Timings::sum(
            self.lookups
                .range(run.start() - self.lookup_width_us + 1..run.end() + self.width_us)
                .map(|(_, group)| group),
        );
        Episode {
            poller: self.poller,
            span: split(&costs.polls).0.span,
            costs,
            lookups,
            cause: Cause::Undetermined,
            basis: Basis::Nothing,
        }
    }

    fn storm(&self, run: &std::ops::RangeInclusive<i64>) -> Option<Episode> {
        let episode = self.episode(run);
        let (Period { counts, scans, .. }, runs) = (&episode.costs, episode.costs.scans.runs());
        let is_rapid = runs.span.bounds().is_some()
            && runs.calls >= STORM_SCANS
            && runs.span.length_us() / runs.calls <= STORM_INTERVAL_US;
        let basis = match () {
            () if scans.flags.many_matched && runs.calls >= LEAST_SCANS => Basis::ManyMatched,
            () if is_rapid && (is_costly(scans) || is_costly(counts)) => Basis::ScansRecur,
            () => return None,
        };
        Some(Episode { span: runs.span, cause: Cause::Misfired, basis, ..episode })
    }

    fn scanning(&self, run: &std::ops::RangeInclusive<i64>) -> Option<Episode> {
        let episode = self.episode(run);
        let (polls, scanning) = (&episode.costs.polls, split(&episode.costs.polls).0);
        let scans = match has_rows(polls) {
            true => scanning.calls >= LEAST_SCANS || self.scans_recur || self.cheap_polls.calls == 0,
            false => {
                polls.heavy.runs.calls >= LEAST_SCANS
                    || suggests_scan(scanning.calls, scanning.typical_us(), &episode.lookups)
            }
        };
        let basis = scans.then(|| self.settled_by_schema(self.basis(&episode), &episode))?;
        Some(Episode { cause: basis.cause(), basis, ..episode })
    }

    fn basis(&self, episode: &Episode) -> Basis {
        let Period { polls, counts, .. } = &episode.costs;
        let (first, last) = episode.span.bounds().unwrap_or_default();
        let first_count = counts.runs().span.first().unwrap_or(if counts.runs().calls > 0 { first } else { last });
        let counts_are_overdue = first_count - first > MISFIRE_CHECK_INTERVAL_US;
        // A scanning count takes about as long as a scanning poll, so a threshold well below the poll would show it.
        let counts_would_show = split(polls).0.typical_us() >= self.shortest_us.saturating_mul(2)
            && !are_representative(&episode.lookups, polls.runs().calls);
        let counts_scan = split(counts)
            .0
            .span
            .first()
            .map_or(split(counts).0.calls > 0, |count| count <= last + IDLE_POLL_INTERVAL_US);
        let was_cheap_before = self.cheap_polls.span.first().is_some_and(|cheap| cheap < first);
        let cheap_count = self.cheap_count(episode);
        // A MariaDB plan of the poll may describe a joined table, so only the count's tells what TRIGGERS lacks.
        let plan_lacks_index = counts.flags.index_lacking || (polls.flags.index_lacking && polls.flags.casts_each_row);
        match () {
            () if polls.flags.index_used => Basis::IndexInPlan,
            () if polls.flags.many_matched && (cheap_count.is_some() || !counts_scan) => Basis::ManyMatched,
            () if cheap_count.is_some() => Basis::CheapCount(cheap_count.unwrap_or(0)),
            () if polls.flags.index_listed => Basis::IndexListed,
            () if self.forces_index => Basis::IndexForced,
            () if plan_lacks_index && !polls.flags.many_matched => Basis::NoIndexInPlan,
            () if counts_are_overdue && counts_would_show => {
                if counts_scan {
                    Basis::CountsLate
                } else {
                    Basis::CountsUnlogged
                }
            }
            () if counts_scan => Basis::CountsScanToo,
            () if polls.flags.none_matched => Basis::NothingDue,
            () if was_cheap_before && self.was_cheap_after(episode) => Basis::CheapBeforeAndAfter,
            () => Basis::Nothing,
        }
    }

    fn was_cheap_after(&self, episode: &Episode) -> bool {
        self.cheap_polls.span.last() > episode.span.last()
    }

    /// A dump may be newer than the log, so an index in it does not overrule a plan, scanning that has stopped, or
    /// scanning with nothing due.
    fn settled_by_schema(&self, basis: Basis, episode: &Episode) -> Basis {
        match (self.schema_fit, basis.cause()) {
            (Some(Fit::Serves), Cause::Undetermined) => Basis::IndexInSchema,
            (Some(Fit::Serves), Cause::Unindexed)
                if basis != Basis::NoIndexInPlan
                    && !self.was_cheap_after(episode)
                    && !episode.costs.polls.flags.none_matched =>
            {
                Basis::IndexInSchema
            }
            (Some(Fit::Serves), Cause::Due) => basis.max(Basis::IndexInSchema),
            (Some(Fit::Serves) | None, _) => basis,
            (Some(_), Cause::Due) if basis >= Basis::CheapCount(0) => basis,
            (Some(_), _) => Basis::NoIndexInSchema,
        }
    }

    /// The cheapest misfire-count that ran while polls scanned, or just before they began to with no cheap poll between.
    fn cheap_count(&self, episode: &Episode) -> Option<u64> {
        let polls = &episode.costs.polls;
        let (first, last) = episode.span.bounds().unwrap_or_default();
        let nearby = self.periods.range(first - IDLE_POLL_INTERVAL_US - self.width_us..=last);
        let cheap_before = nearby
            .clone()
            .filter_map(|(_, period)| split(&period.polls).1.span.bounds())
            .filter(|&(from, _)| from < first);
        let earliest = cheap_before.map(|(_, to)| (to + 1).min(first)).fold(first - IDLE_POLL_INTERVAL_US, i64::max);
        let least = |counts: &Costs| match has_rows(polls) {
            true => counts.least_rows.filter(|&(rows, _)| rows <= polls.heavy.mean_examined() / CHEAP_SHARE),
            false => counts.least_time.filter(|&(time_us, _)| time_us <= polls.slow.typical_us() / CHEAP_SHARE),
        };
        nearby
            .filter_map(|(_, period)| least(&period.counts))
            .filter(|(_, at)| (earliest..=last).contains(at))
            .map(|(cost, _)| cost)
            .min()
    }
}
