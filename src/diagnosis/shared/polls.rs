//! What `poll-full-scan` and `trigger-backlog` have in common: the measurements of the polls, whatever their cause.

use std::collections::BTreeSet;

use super::slowness::{OUTLIER_SHARE, any_class, has_failed, was_slow};
use super::snapshot_context::{ReadPerCall, read_per_call};
use crate::diagnosis::evidence::episodes::{Basis, Diagnosis, Episode};
use crate::diagnosis::evidence::forced_indexes;
use crate::diagnosis::evidence::timing::{
    CRAWLING_US, LEAST_SCANS, LEAST_TIMED_CALLS, are_representative, rules_out_scan,
};
use crate::diagnosis::evidence::waiting;
use crate::diagnosis::prelude::*;
use crate::sources::slow_log::digest::{Costs, NameId, Period};

sentences! {
    /// How costly the polling was.
    enum PollCost {
        Rows { scans: u64, of: u64, read: u64, sent: u64 } =>
            "{scans} of {of} poll{of:#} read {read} rows to return {sent}",
            "{of} 次轮询中有 {scans} 次扫描了 {read} 行，只返回 {sent} 行";
        TimeAgainstLookups { scans: u64, of: u64, mean: Micros, times: u64; typical: Micros } =>
            "{scans} of {of} polls took {mean} on average, and typically {times} times as long as a key lookup",
            "{of} 次轮询中有 {scans} 次平均耗时 {mean}，通常是主键查询的 {times} 倍";
        Time { scans: u64, of: u64, mean: Micros; typical: Micros } =>
            "{scans} of {of} logged polls took {mean} on average",
            "日志中的 {of} 次轮询有 {scans} 次平均耗时 {mean}";
        Total { mean: Micros, longest: Micros, total: Micros } =>
            "They took {mean} on average, {longest} at most, and {total} in total.",
            "平均耗时 {mean}，最长 {longest}，合计 {total}。";
        StormRows { calls: u64, length: Micros, sent: u64 } =>
            "misfire-scan ran {calls} times in {length} and fetched {sent} late triggers each time",
            "misfire-scan 在 {length} 内执行了 {calls} 次，每次取回 {sent} 个错过的触发器";
        StormRate { calls: u64, length: Micros } =>
            "misfire-scan ran {calls} times in {length}, while a healthy node runs it at most once a minute",
            "misfire-scan 在 {length} 内执行了 {calls} 次，正常情况下每分钟最多一次";
        StormScan { mean: Micros } =>
            "Each took {mean}. With so many late rows the poll and misfire-count can scan with or without an index, so this does not show whether the index exists.",
            "每次耗时 {mean}。错过的触发器这么多时，有没有索引，轮询和 misfire-count 都可能扫描全表，因此无法据此判断索引。";
        Schedulers { names: Vec<String> } =>
            "Several schedulers share these tables. This concerns {names}.",
            "多个调度器共用这些表，问题出在 {names}。";
        Stopped { at: At } =>
            "The scanning stopped at {at}, and later polls were cheap.",
            "扫描在 {at} 停止，之后的轮询开销很小。";
        HeldLock { waits: u64, total: Micros, longest: Micros } =>
            "These statements also held locks, which caused {waits} lock wait{waits:#} of up to {longest}, and {total} in total.",
            "这些语句执行时还持有锁，造成 {waits} 次锁等待，最长 {longest}，合计 {total}。";
    }

    enum CountCost {
        Rows { rows: u64 } =>
            "read {rows} row{rows:#}",
            "读取了 {rows} 行";
        Time { time: Micros } =>
            "took {time}",
            "耗时 {time}";
    }

    enum PollHealth {
        FewRows { polls: u64, rows: u64, mean: Micros; typical: Micros } =>
            "{polls} polls read {rows} row{rows:#} each and took {mean} on average",
            "{polls} 次轮询平均只读 {rows} 行，平均耗时 {mean}";
        Quick { polls: u64, mean: Micros; typical: Micros } =>
            "{polls} polls took {mean} on average, which is too fast for a scan",
            "{polls} 次轮询平均耗时 {mean}，不可能扫描了大量的行";
    }

    /// Evidence against calling a log's polls cheap.
    enum PollDoubt {
        Failures =>
            "some of Quartz's statements failed",
            "Quartz 的部分语句执行失败";
        SlowPolls =>
            "some polls were slow or read many rows",
            "部分轮询很慢或扫描了大量的行";
        Incomplete =>
            "only some of the statements could be analysed",
            "只有一部分语句参与了判断";
    }

    enum MeasuredPolls {
        Cost { polls: u64, read: ReadPerCall, mean: Micros } =>
            "{polls} poll{polls:#} read {read} each, and took {mean} on average.",
            "{polls} 次轮询每次读取 {read}，平均耗时 {mean}。";
    }
}

/// All of a table set's episodes that have one diagnosis.
pub struct CostlyPolling<'a> {
    set: &'a TableSet<'a>,
    evidence: &'a Evidence<'a>,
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
    pub fn of(set: &'a TableSet, evidence: &'a Evidence, cause: Diagnosis) -> Option<Self> {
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
            set,
            evidence,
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
    pub fn finding(&self, rule: &'static Rule, cause: Cause, why: Vec<Observation>) -> Finding {
        let polls = &self.costs.polls;
        let lookups = &self.costs.lookups;
        let scanning = self.costs.polls.scanning();
        let scans = scanning.calls;
        let mean = scanning.mean_us().into();
        let typical = scanning.typical_us().into();
        let of = scans.max(self.all_polls.scanning().calls + self.all_polls.cheap().calls);
        let summary = match () {
            () if polls.has_rows() => {
                PollCost::Rows { scans, of, read: polls.heavy.mean_examined(), sent: polls.heavy.mean_sent() }
            }
            () if are_representative(lookups, scans) => PollCost::TimeAgainstLookups {
                scans,
                of,
                mean,
                typical,
                times: scanning.typical_us() / lookups.typical_us().max(1),
            },
            () => PollCost::Time { scans, of, mean, typical },
        };
        let cost = PollCost::Total { mean, longest: scanning.max_us.into(), total: scanning.time_us.into() };
        let subject = Subject { schedulers: self.schedulers(), ..self.set.subject() };
        Finding {
            severity: self.severity(scanning.mean_us() >= CRAWLING_US),
            table: Some(Table::Triggers),
            query_id: self.set.class(Operation::AcquireTriggers).map(|class| class.query_id),
            calls: Some(scanning.calls),
            time_us: Some(scanning.time_us),
            figures: figures(&self.all_polls),
            evidence: [self.saw(cost)].into_iter().chain(why).chain(self.context()).collect(),
            periods: self.periods(),
            check_sql: probes::poll(self.set, self.evidence.digest.name(self.episodes[0].scheduler)),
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

    fn schedulers(&self) -> BTreeSet<String> {
        scheduler_names(self.episodes.iter().map(|episode| &episode.scheduler), self.evidence)
    }

    /// When it happened, to whom, and what it did to the lock.
    pub fn context(&self) -> impl Iterator<Item = Observation> {
        let names = self.schedulers();
        let waits = &self.lock_waits;
        let are_several = scheduler_names(self.set.polling.totals.keys(), self.evidence).len() > 1 && !names.is_empty();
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
pub fn cheap_polls(set: &TableSet) -> Option<PollHealth> {
    let is_cheap = |(_, polls): (_, &Costs)| match polls.has_rows() {
        true => polls.runs().calls >= LEAST_TIMED_CALLS,
        // Where no poll at all is quick, the log shows outliers only.
        false => {
            polls.quick.calls > 0 && rules_out_scan(polls.runs().calls, polls.runs().typical_us(), &set.polling.lookups)
        }
    };
    let all = total(set);
    let mean = all.runs().mean_us().into();
    let typical = all.runs().typical_us().into();
    let has_no_objection = set.polling.episodes.is_empty() && doubt(set).is_none();
    (all.runs().calls > 0 && has_no_objection && polled(set).all(is_cheap)).then(|| match all.has_rows() {
        true => PollHealth::FewRows { polls: all.light.runs.calls, rows: all.light.mean_examined(), mean, typical },
        false => PollHealth::Quick { polls: all.runs().calls, mean, typical },
    })
}

fn has_slow_minority(polls: &Costs) -> bool {
    let is_common = |calls: u64| calls >= LEAST_SCANS && calls * OUTLIER_SHARE >= polls.runs().calls;
    polls.heavy.runs.calls > 0 || (!polls.has_rows() && is_common(polls.clearly_slow_calls))
}

pub fn doubt(set: &TableSet) -> Option<PollDoubt> {
    let is_slow = any_class(set, Operation::AcquireTriggers, |class, _| was_slow(class))
        || set.polling.totals.values().any(|total| has_slow_minority(&total.polls));
    match () {
        () if any_class(set, Operation::AcquireTriggers, has_failed) => Some(PollDoubt::Failures),
        () if is_slow => Some(PollDoubt::SlowPolls),
        () => set.polling.has_overflow.then_some(PollDoubt::Incomplete),
    }
}

pub fn proof(rule: &'static Rule, set: &TableSet, evidence: &Evidence) -> Option<Proof> {
    let all = total(set);
    let summary = Observation::in_log(cheap_polls(set)?, all.runs().span);
    let subject = Subject { schedulers: scheduler_names(polled(set).map(|(name, _)| name), evidence), ..set.subject() };
    Some(Proof { figures: figures(&all), ..evidence.log_proof(rule, subject, summary)? })
}

/// What the polls cost during a snapshot, where the server measured any.
pub fn measured(view: &SnapshotView) -> Option<Observation> {
    let cost = view.cost_of(Operation::AcquireTriggers);
    Some(view.saw(MeasuredPolls::Cost { polls: cost.calls, read: read_per_call(&cost)?, mean: cost.mean_us().into() }))
}

/// How well the indexes in a snapshot serve the poll.
pub fn fit_in(view: &SnapshotView, set: &TableSet) -> Option<Fit> {
    Some(set.poll_index(set.client()).best_of(&view.tables.definitions.get(&Table::Triggers)?.indexes).0)
}

/// Whether the newest snapshot shows a large table without the poll's index, and no measurement shows cheap polls.
pub fn is_unindexed(set: &TableSet, scan_rows: u64) -> bool {
    let Some(view) = set.snapshots.last() else { return false };
    let is_cheap = view.scans(&view.cost_of(Operation::AcquireTriggers), Table::Triggers, scan_rows) == Some(false);
    let is_cheap_since = cheap_polls(set).is_some() && total(set).runs().span.last() > view.span().first();
    fit_in(view, set).is_some_and(|fit| fit != Fit::Serves)
        && view.tables.triggers() >= scan_rows
        && !is_cheap
        && !is_cheap_since
        // A poll that forces a missing index is rejected, and scans nothing.
        && !is_rejected(set)
}

/// How many triggers the newest snapshot counted, if those are too few for a scan to matter.
pub fn few_triggers(set: &TableSet, scan_rows: u64) -> Option<u64> {
    let view = set.snapshots.last().filter(|view| view.tables.is_counted && !view.is_outdated)?;
    Some(view.tables.triggers()).filter(|&triggers| triggers < scan_rows)
}

/// Whether the poll forces an index that the schema lacks.
pub fn is_rejected(set: &TableSet) -> bool {
    forced_indexes::of_poll(set).is_some_and(|index| forced_indexes::is_in_schema(set, &index) == Some(false))
}
