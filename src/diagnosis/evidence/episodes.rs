//! Finds the stretches of time in which polling was costly, and the cause of each.
//!
//! A missing index, a backlog and a misfire storm all make the poll read the whole table. What tells them apart is what
//! the misfire statements cost at the same time.

use std::collections::BTreeMap;
use std::ops::Range;

use super::timing::{LEAST_SCANS, are_representative, suggests_scan};
use crate::measures::{Merge, SECOND_US, Span, Timings};
use crate::quartz::{Client, Fit, Operation, Statement};
use crate::sources::slow_log::digest::{
    CELL_US, Class, Costs, EPISODE_GAP_US, NameId, Pace, Period, PollHistory, STORM_GAP_US, Segment, SetId, runs_of,
};

const IDLE_POLL_INTERVAL_US: i64 = 30 * SECOND_US;
/// Each node counts misfires once a minute. This leaves it time to finish.
const MISFIRE_CHECK_INTERVAL_US: i64 = 75 * SECOND_US;
/// A backlog makes misfire-count scan once it is 60 s old, and it began some time before the first poll that was logged.
const AGED_BACKLOG_US: i64 = 45 * SECOND_US;
/// A backlog that lasts this long turns into a misfire storm, unless its triggers ignore misfires.
const LASTING_US: i64 = 600 * SECOND_US;
/// A scheduler with a backlog polls again as soon as it has fired a batch. One that polls less often has time to spare.
const BUSY_POLL_INTERVAL_US: u64 = 2 * SECOND_US as u64;
/// Without the index, the count reads what the poll reads. A tenth of that means that it had one.
const CHEAP_SHARE: u64 = 10;
/// Scans that come and go are a problem once they are one poll in five.
const CHEAP_PER_SCAN: u64 = 4;
/// Outside a storm misfire-scan runs at most once a minute on each node, and few clusters have a dozen.
const STORM_SCANS: u64 = 12;
const STORM_INTERVAL_US: u64 = 5 * SECOND_US as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diagnosis {
    Misfired,
    Due,
    Unindexed,
    Undetermined,
}

/// The observation that gives an episode its cause, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    Nothing,
    /// Cheap polls outnumber the slow ones, which no missing index and no lasting backlog explains.
    Intermittent,
    /// The first logged misfire-count scans, but came when a backlog would have been old enough to explain that.
    CountsAmbiguous,
    /// The log's threshold hid misfire-count, so it was far quicker than the polls.
    CountsUnlogged,
    /// The same, until the backlog was old enough to make misfire-count slow too.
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
    fn cause(self) -> Diagnosis {
        match self {
            Self::Nothing | Self::Intermittent | Self::CountsAmbiguous => Diagnosis::Undetermined,
            Self::NothingDue | Self::CountsScanToo | Self::NoIndexInPlan | Self::NoIndexInSchema => {
                Diagnosis::Unindexed
            }
            _ => Diagnosis::Due,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Episode {
    pub scheduler: NameId,
    pub span: Span,
    pub costs: Period,
    pub cause: Diagnosis,
    pub basis: Basis,
    /// Cheap polls ran right before it, and right after it.
    is_cheap_before: bool,
    is_cheap_after: bool,
}

#[derive(Default)]
pub struct Polling {
    /// `None` where no polling statement was logged.
    pub client: Option<Client>,
    /// Over the whole log, by scheduler.
    pub totals: BTreeMap<NameId, Period>,
    pub lookups: Timings,
    pub episodes: Vec<Episode>,
    /// Some of it was past the limit on detail.
    pub has_overflow: bool,
}

/// Fire times tell the clients apart. The other signs serve where a log shows none, strongest first.
fn client(all: &Period, classes: &[(&Class, &Statement)]) -> Client {
    let flags = Costs::sum([&all.polls, &all.counts, &all.scans]).flags;
    let mut polling =
        classes.iter().map(|(_, statement)| statement).filter(|statement| statement.operation.is_polling());
    match () {
        () if flags.has_java_time || (flags.casts_each_row && !flags.has_dotnet_time) => Client::Java,
        () if flags.has_dotnet_time || flags.binds_sched_name => Client::DotNet,
        () if polling.any(|statement| statement.hints_poll_index || statement.limits) => Client::DotNet,
        () => Client::Java,
    }
}

/// `schema_fit` tells how well the schema's indexes serve a client's poll.
pub fn of(
    ids: &[SetId],
    classes: &[(&Class, &Statement)],
    history: &PollHistory,
    schema_fit: impl Fn(Client) -> Option<Fit>,
) -> Polling {
    let mut polling =
        Polling { lookups: Timings::sum(ids.iter().filter_map(|id| history.lookups.get(id))), ..Polling::default() };
    let mut schedulers = BTreeMap::<NameId, Vec<&Segment>>::new();
    for (name, polled) in ids.iter().flat_map(|&id| history.schedulers_of(id)) {
        schedulers.entry(name).or_default().extend(polled.segments());
        polling.totals.entry(name).or_default().merge(&polled.total());
        polling.has_overflow |= polled.overflow.is_some();
    }
    let client = client(&Period::sum(polling.totals.values()), classes);
    let mut polls = classes.iter().filter(|(_, statement)| statement.operation == Operation::AcquireTriggers);
    let forces_index = polls.all(|(_, statement)| statement.hints_poll_index);
    let durations = classes.iter().flat_map(|(class, _)| class.sums.durations_us());
    let shortest_us = durations.map(|(duration_us, _)| duration_us).min().unwrap_or(0);
    for (name, mut segments) in schedulers {
        segments.sort_by_key(|segment| segment.time_us.start);
        let scheduler = Scheduler { name, segments, forces_index, shortest_us, schema_fit: schema_fit(client) };
        polling.episodes.extend(scheduler.episodes());
    }
    polling.episodes.sort_by_key(|episode| episode.span.first());
    Polling { client: (!polling.totals.is_empty()).then_some(client), ..polling }
}

struct Scheduler<'a> {
    name: NameId,
    /// The segments are in the order of time.
    segments: Vec<&'a Segment>,
    forces_index: bool,
    /// The quickest of Quartz's statements in these tables. The log's threshold is no higher.
    shortest_us: u64,
    schema_fit: Option<Fit>,
}

impl Scheduler<'_> {
    fn episodes(&self) -> Vec<Episode> {
        let mut storms = Vec::new();
        let mut storm_ends = BTreeMap::new();
        for run in runs_of(&self.segments, Segment::pace, Pace::Storm, STORM_GAP_US) {
            let Range { start, end } = self.time_of(&run);
            let with_edges = self.starting_in(start - CELL_US..end + CELL_US);
            if let Some(storm) = self.storm(&with_edges) {
                storm_ends.insert(start - CELL_US, end + CELL_US);
                storms.push(storm);
            }
        }
        let pace = |segment: &Segment| {
            let start_us = segment.time_us.start;
            let is_in_storm = storm_ends.range(..=start_us).next_back().is_some_and(|(_, &end_us)| start_us < end_us);
            if is_in_storm { Pace::Storm } else { segment.poll_pace() }
        };
        let mut scanning = Vec::new();
        let mut brief_runs = Vec::<Range<usize>>::new();
        let mut may_chain = false;
        for run in runs_of(&self.segments, pace, Pace::Scanning, EPISODE_GAP_US) {
            let found = self.scanning(&run);
            let is_near = |last: &&mut Range<usize>| {
                self.time_of(&run).start - self.time_of(&(last.end - 1..last.end)).end <= EPISODE_GAP_US
            };
            match (&found, brief_runs.last_mut().filter(|last| may_chain && is_near(last))) {
                (None, Some(chain)) => chain.end = run.end,
                (None, None) => brief_runs.push(run),
                (Some(_), _) => {}
            }
            may_chain = found.is_none();
            scanning.extend(found);
        }
        // Indexes seldom come and go, so an episode with no evidence of its own takes the cause of the one before it.
        let mut known = scanning.iter().map(|episode| episode.cause).find(|&cause| cause != Diagnosis::Undetermined);
        for episode in &mut scanning {
            match episode.cause {
                Diagnosis::Undetermined => episode.cause = known.unwrap_or(Diagnosis::Undetermined),
                cause => known = Some(cause),
            }
        }
        let explained = |episode: Episode| Episode {
            cause: known.filter(|_| episode.cause == Diagnosis::Undetermined).unwrap_or(episode.cause),
            ..episode
        };
        scanning.extend(brief_runs.iter().filter_map(|chain| self.intermittent(chain)).map(explained));
        // A missing index and a backlog can both be present. The plan then shows many rows that match, among far more.
        let is_backlog_too =
            |episode: &&Episode| episode.basis >= Basis::NoIndexInPlan && episode.costs.polls.flags.many_matched;
        let backlog = |episode: &Episode| Episode { cause: Diagnosis::Due, basis: Basis::ManyMatched, ..*episode };
        storms.extend(scanning.iter().filter(is_backlog_too).map(backlog));
        storms.extend(scanning);
        storms
    }

    fn time_of(&self, run: &Range<usize>) -> Range<i64> {
        self.segments[run.start].time_us.start..self.segments[run.end - 1].time_us.end
    }

    fn starting_in(&self, time_us: Range<i64>) -> Range<usize> {
        let position = |at_us| self.segments.partition_point(|segment| segment.time_us.start < at_us);
        position(time_us.start)..position(time_us.end)
    }

    fn episode(&self, run: &Range<usize>) -> Episode {
        let costs = Period::sum(self.segments[run.clone()].iter().map(|segment| &segment.costs));
        let span = costs.polls.scanning().span;
        let time_us = self.time_of(run);
        let around = &self.segments[self.starting_in(time_us.start - EPISODE_GAP_US..time_us.end + EPISODE_GAP_US)];
        let cheap = Span::sum(around.iter().map(|segment| &segment.costs.polls.cheap().span));
        Episode {
            scheduler: self.name,
            span,
            costs,
            cause: Diagnosis::Undetermined,
            basis: Basis::Nothing,
            is_cheap_before: cheap.first().is_some() && cheap.first() < span.first(),
            is_cheap_after: cheap.last() > span.last(),
        }
    }

    fn storm(&self, run: &Range<usize>) -> Option<Episode> {
        let episode = self.episode(run);
        let (Period { counts, scans, .. }, runs) = (&episode.costs, episode.costs.scans.runs());
        let is_costly =
            |costs: &Costs| costs.scanning().calls >= if costs.has_rows() { 1 } else { costs.cheap().calls.max(1) };
        let is_rapid = runs.span.bounds().is_some()
            && runs.calls >= STORM_SCANS
            && runs.span.length_us() / runs.calls <= STORM_INTERVAL_US;
        let basis = match () {
            () if scans.flags.many_matched && runs.calls >= LEAST_SCANS => Basis::ManyMatched,
            () if is_rapid && (is_costly(scans) || is_costly(counts)) => Basis::ScansRecur,
            () => return None,
        };
        Some(Episode { span: runs.span, cause: Diagnosis::Misfired, basis, ..episode })
    }

    /// Whether enough polls scanned to rule out a passing choice of the planner, or a few outliers in time.
    fn scans(episode: &Episode) -> bool {
        let polls = &episode.costs.polls;
        let scanning = episode.costs.polls.scanning();
        match polls.has_rows() {
            _ if scanning.calls == 0 => false,
            true => scanning.calls >= LEAST_SCANS || !(episode.is_cheap_before && episode.is_cheap_after),
            false => {
                polls.heavy.runs.calls >= LEAST_SCANS
                    || suggests_scan(scanning.calls, scanning.typical_us(), &episode.costs.lookups)
            }
        }
    }

    fn scanning(&self, run: &Range<usize>) -> Option<Episode> {
        let episode = Some(self.episode(run)).filter(Self::scans)?;
        let basis = self.settled_by_schema(self.basis(&episode), &episode);
        Some(Episode { cause: basis.cause(), basis, ..episode })
    }

    /// Brief runs of scans, none of which is an episode by itself.
    fn intermittent(&self, chain: &Range<usize>) -> Option<Episode> {
        let episode = Some(self.episode(chain)).filter(Self::scans)?;
        let polls = &episode.costs.polls;
        let basis = self.settled_by_schema(Basis::Intermittent, &episode);
        (polls.scanning().calls * CHEAP_PER_SCAN >= polls.cheap().calls).then_some(Episode {
            cause: basis.cause(),
            basis,
            ..episode
        })
    }

    fn basis(&self, episode: &Episode) -> Basis {
        let Period { polls, counts, .. } = &episode.costs;
        let (first, last) = episode.span.bounds().unwrap_or_default();
        let first_count = counts.runs().span.first().unwrap_or(if counts.runs().calls > 0 { first } else { last });
        let counts_are_overdue = first_count - first > MISFIRE_CHECK_INTERVAL_US;
        // A scanning count takes about as long as a scanning poll, so a threshold well below the poll would show it.
        let counts_would_show = polls.scanning().typical_us() >= self.shortest_us.saturating_mul(2)
            && !are_representative(&episode.costs.lookups, polls.runs().calls);
        let counts_scan = counts
            .scanning()
            .span
            .first()
            .map_or(counts.scanning().calls > 0, |count| count <= last + IDLE_POLL_INTERVAL_US);
        let cheap_count = self.cheap_count(episode);
        // Cheap polls at the edges of a short episode share its first and last cell, so the middle decides.
        let middle = self.starting_in(first..last - CELL_US + 1);
        let middle = Costs::sum(self.segments.get(middle).into_iter().flatten().map(|segment| &segment.costs.polls));
        let is_intermittent = !polls.has_rows() && middle.cheap().calls > middle.scanning().calls;
        let may_be_aged_backlog = first_count - first >= AGED_BACKLOG_US
            && last - first < LASTING_US
            && episode.span.length_us() <= polls.scanning().calls * BUSY_POLL_INTERVAL_US
            && !polls.flags.none_matched
            && !are_representative(&episode.costs.lookups, polls.runs().calls);
        // A MariaDB plan of the poll may describe a joined table, so only the count's tells what TRIGGERS lacks.
        let plan_lacks_index = counts.flags.index_lacking || (polls.flags.index_lacking && polls.flags.casts_each_row);
        match () {
            () if polls.flags.index_used => Basis::IndexInPlan,
            () if polls.flags.index_lacking && polls.flags.casts_each_row && polls.flags.discards_most => {
                Basis::NoIndexInPlan
            }
            () if polls.flags.many_matched && (cheap_count.is_some() || !counts_scan) => Basis::ManyMatched,
            () if is_intermittent && !plan_lacks_index => Basis::Intermittent,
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
            () if counts_scan && may_be_aged_backlog => Basis::CountsAmbiguous,
            () if counts_scan => Basis::CountsScanToo,
            () if polls.flags.none_matched => Basis::NothingDue,
            () if episode.is_cheap_before && episode.is_cheap_after => Basis::CheapBeforeAndAfter,
            () => Basis::Nothing,
        }
    }

    /// A dump may be newer than the log, so an index in it does not overrule a plan, scanning that has stopped, or
    /// scanning with nothing due.
    fn settled_by_schema(&self, basis: Basis, episode: &Episode) -> Basis {
        match (self.schema_fit, basis.cause()) {
            (Some(Fit::Serves), Diagnosis::Undetermined) if basis != Basis::Intermittent => Basis::IndexInSchema,
            (Some(Fit::Serves), Diagnosis::Unindexed)
                if basis != Basis::NoIndexInPlan
                    && !episode.is_cheap_after
                    && !episode.costs.polls.flags.none_matched =>
            {
                Basis::IndexInSchema
            }
            (Some(Fit::Serves), Diagnosis::Due) => basis.max(Basis::IndexInSchema),
            (Some(Fit::Serves) | None, _) => basis,
            (Some(_), Diagnosis::Due) if basis >= Basis::CheapCount(0) => basis,
            (Some(_), _) => Basis::NoIndexInSchema,
        }
    }

    /// The cheapest misfire-count that ran while polls scanned, or just before they began to with no cheap poll between.
    fn cheap_count(&self, episode: &Episode) -> Option<u64> {
        let polls = &episode.costs.polls;
        let (first, last) = episode.span.bounds().unwrap_or_default();
        let nearby = self.segments[self.starting_in(first - IDLE_POLL_INTERVAL_US - CELL_US..last + 1)].iter();
        let cheap_before = nearby
            .clone()
            .filter_map(|segment| segment.costs.polls.cheap().span.bounds())
            .filter(|&(from, _)| from < first);
        let earliest = cheap_before.map(|(_, to)| (to + 1).min(first)).fold(first - IDLE_POLL_INTERVAL_US, i64::max);
        let least = |counts: &Costs| match polls.has_rows() {
            true => counts.least_rows.filter(|&(rows, _)| rows <= polls.heavy.mean_examined() / CHEAP_SHARE),
            false => counts.least_time.filter(|&(time_us, _)| time_us <= polls.slow.typical_us() / CHEAP_SHARE),
        };
        nearby
            .filter_map(|segment| least(&segment.costs.counts))
            .filter(|(_, at)| (earliest..=last).contains(at))
            .map(|(cost, _)| cost)
            .min()
    }
}
