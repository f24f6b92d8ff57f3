//! The part of a finding about polling that is the same whatever the cause: the measurements.

use std::collections::BTreeSet;

use super::{advice, doubts};
use crate::diagnosis::cause::Cause;
use crate::diagnosis::evidence::episodes::{Basis, Diagnosis, Episode};
use crate::diagnosis::evidence::timing::{CRAWLING_US, LEAST_TIMED_CALLS, are_representative, rules_out_scan};
use crate::diagnosis::evidence::{Evidence, TableSet, waiting};
use crate::diagnosis::finding::{Figure, Finding, Proof, Severity, Subject};
use crate::diagnosis::rule::Rule;
use crate::diagnosis::sentences::polls::{PollCost, PollHealth};
use crate::diagnosis::sentences::{At, Observation, Sentence};
use crate::diagnosis::sql::probes;
use crate::measures::{Merge, Span, Timings};
use crate::quartz::{Operation, Table};
use crate::sources::slow_log::digest::{Costs, NameId, Period};

/// All of a table set's episodes that have one diagnosis.
pub struct CostlyPolling<'a> {
    pub episodes: Vec<&'a Episode>,
    pub costs: Period,
    pub span: Span,
    /// The strongest among the episodes.
    pub basis: Basis,
    /// When the last scan ran, if cheap polls followed it.
    pub stopped_at: Option<i64>,
    /// The lock waits that it caused.
    pub lock_waits: Timings,
    /// Of the schedulers concerned, over the whole log.
    all_polls: Costs,
}

impl<'a> CostlyPolling<'a> {
    pub fn of(set: &'a TableSet, cause: Diagnosis) -> Option<Self> {
        let episodes: Vec<_> = set.polling.episodes.iter().filter(|episode| episode.cause == cause).collect();
        let schedulers: BTreeSet<_> = episodes.iter().map(|episode| episode.scheduler).collect();
        let has_stopped = |episode: &&Episode| {
            episode.basis != Basis::Intermittent
                && set.polling.totals[&episode.scheduler].polls.cheap().span.last() > episode.span.last()
        };
        let span = Span::sum(episodes.iter().map(|episode| &episode.span));
        let effects =
            set.locks.waiting.iter().filter(|waiting| episodes.iter().any(|episode| waiting.is_effect_of(episode)));
        let on_rows =
            episodes.iter().any(|episode| set.locks.row_waits_are_effect_of(episode)).then_some(&set.locks.on_rows);
        Some(Self {
            basis: episodes.iter().map(|episode| episode.basis).max()?,
            costs: Period::sum(episodes.iter().map(|episode| &episode.costs)),
            span,
            stopped_at: span.last().filter(|_| cause != Diagnosis::Misfired && episodes.iter().all(has_stopped)),
            lock_waits: Timings::sum(effects.map(|waiting| &waiting.burst.waits.waited).chain(on_rows)),
            all_polls: Costs::sum(schedulers.iter().map(|scheduler| &set.polling.totals[scheduler].polls)),
            episodes,
        })
    }

    /// A finding with the summary, the figures and the evidence that need no cause. `why` is the evidence for the cause.
    pub fn finding(
        &self,
        rule: &'static Rule,
        cause: Cause,
        set: &TableSet,
        evidence: &Evidence,
        why: Vec<Observation>,
    ) -> Finding {
        let (polls, lookups, scanning) = (&self.costs.polls, &self.costs.lookups, self.costs.polls.scanning());
        let (scans, typical) = (scanning.calls, scanning.typical_us().into());
        let of = scans.max(self.all_polls.scanning().calls + self.all_polls.cheap().calls);
        let summary = match () {
            () if polls.has_rows() => {
                PollCost::Rows { scans, of, read: polls.heavy.mean_examined(), sent: polls.heavy.mean_sent() }
            }
            () if are_representative(lookups, scans) => PollCost::TimeAgainstLookups {
                scans,
                of,
                typical,
                times: scanning.typical_us() / lookups.typical_us().max(1),
            },
            () => PollCost::Time { scans, of, typical },
        };
        let cost = PollCost::Total {
            mean: scanning.mean_us().into(),
            longest: scanning.max_us.into(),
            total: scanning.time_us.into(),
        };
        let subject = Subject { schedulers: self.schedulers(evidence), ..set.subject() };
        Finding {
            severity: self.severity(scanning.mean_us() >= CRAWLING_US),
            table: Some(Table::Triggers),
            query_id: set.class(Operation::AcquireTriggers).map(|class| class.query_id),
            calls: Some(scanning.calls),
            time_us: Some(scanning.time_us),
            figures: figures(&self.all_polls),
            evidence: [self.saw(cost)].into_iter().chain(why).chain(self.context(set, evidence)).collect(),
            periods: self.periods(),
            check_sql: probes::poll(set, evidence.digest.name(self.episodes[0].scheduler)),
            ..Finding::new(rule, Some(cause), subject, self.saw(summary))
        }
    }

    pub fn saw(&self, fact: impl Sentence + 'static) -> Observation {
        Observation::in_log(fact, self.span)
    }

    /// The lock waits that it caused get no finding of their own, so it takes their severity if that is higher.
    pub fn severity(&self, is_critical: bool) -> Severity {
        if is_critical { Severity::Critical } else { waiting::severity(&self.lock_waits) }
    }

    fn periods(&self) -> Vec<Span> {
        self.episodes.iter().map(|episode| episode.span).collect()
    }

    fn schedulers(&self, evidence: &Evidence) -> BTreeSet<String> {
        scheduler_names(self.episodes.iter().map(|episode| &episode.scheduler), evidence)
    }

    /// When it happened, to whom, and what it did to the lock.
    pub fn context(&self, set: &TableSet, evidence: &Evidence) -> impl Iterator<Item = Observation> {
        let (names, waits) = (self.schedulers(evidence), &self.lock_waits);
        let are_several = scheduler_names(set.polling.totals.keys(), evidence).len() > 1 && !names.is_empty();
        let facts = [
            are_several.then(|| PollCost::Schedulers { names: names.into_iter().collect() }),
            self.stopped_at.map(|epoch_us| PollCost::Stopped { at: At { epoch_us } }),
            (waits.calls > 0).then(|| PollCost::HeldLock {
                waits: waits.calls,
                total: waits.time_us.into(),
                longest: waits.max_us.into(),
            }),
        ];
        advice::when(&self.periods()).into_iter().chain(facts.into_iter().flatten().map(|fact| self.saw(fact)))
    }
}

fn scheduler_names<'a>(schedulers: impl Iterator<Item = &'a NameId>, evidence: &Evidence) -> BTreeSet<String> {
    let names = schedulers.map(|&scheduler| evidence.digest.name(scheduler));
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

pub fn figures(costs: &Costs) -> Vec<Figure> {
    let rows = costs.heavy.rows_examined.saturating_add(costs.light.rows_examined);
    let rows = costs.has_rows().then(|| Figure::rows_per_call(rows, costs.measured_calls()));
    rows.into_iter().chain([Figure::ms_per_call(costs.runs().time_us, costs.runs().calls)]).collect()
}

fn polled<'s>(set: &'s TableSet) -> impl Iterator<Item = (&'s NameId, &'s Costs)> {
    set.polling.totals.iter().map(|(name, total)| (name, &total.polls)).filter(|(_, polls)| polls.runs().calls > 0)
}

/// All of a set's polls.
pub fn total(set: &TableSet) -> Costs {
    Costs::sum(set.polling.totals.values().map(|total| &total.polls))
}

/// Evidence that the polls of every scheduler in the set were cheap throughout.
pub fn proof_of_health(set: &TableSet) -> Option<PollHealth> {
    let is_cheap = |(_, polls): (_, &Costs)| match polls.has_rows() {
        true => polls.runs().calls >= LEAST_TIMED_CALLS,
        // Where no poll at all is quick, the log shows outliers only.
        false => {
            polls.quick.calls > 0 && rules_out_scan(polls.runs().calls, polls.runs().typical_us(), &set.polling.lookups)
        }
    };
    let (all, typical) = (total(set), total(set).runs().typical_us().into());
    let has_no_objection = set.polling.episodes.is_empty() && doubts::against_polls(set).is_none();
    (all.runs().calls > 0 && has_no_objection && polled(set).all(is_cheap)).then(|| match all.has_rows() {
        true => PollHealth::FewRows { polls: all.light.runs.calls, rows: all.light.mean_examined(), typical },
        false => PollHealth::Quick { polls: all.runs().calls, typical },
    })
}

pub fn health(rule: &'static Rule, set: &TableSet, evidence: &Evidence) -> Option<Proof> {
    let (proof, all) = (proof_of_health(set)?, total(set));
    let subject = Subject { schedulers: scheduler_names(polled(set).map(|(name, _)| name), evidence), ..set.subject() };
    Some(Proof {
        summary: Some(Observation::in_log(proof, all.runs().span)),
        ..Proof::new(rule, subject, figures(&all))
    })
}
