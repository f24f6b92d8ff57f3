//! The part of a finding about polling that is the same whatever the cause: the measurements.

use std::collections::BTreeSet;

use super::episodes::{Basis, CRAWLING_POLL_US, Cause, Episode, LEAST_SCANS, Period, has_rows, scans_are_rare, split};
use super::timing::{LEAST_TIMED_CALLS, are_representative, rules_out_scan};
use super::{advice, probes};
use crate::digest::{Costs, Merge, Poller, Span, Timings};
use crate::lang::say;
use crate::quartz::{Operation, Table};
use crate::rules::evidence::{Evidence, TableSet};
use crate::rules::{Figure, Finding, Health, Rule, Scope, Severity};
use crate::wording::{count, duration};

/// All of a table set's episodes that have one cause.
pub struct CostlyPolling<'a> {
    pub episodes: Vec<&'a Episode>,
    pub costs: Period,
    pub lookups: Timings,
    /// The strongest among the episodes.
    pub basis: Basis,
    /// When the last scan ran, if cheap polls followed it.
    pub stopped_at: Option<i64>,
    /// Of the schedulers concerned, over the whole log.
    all_polls: Costs,
}

impl<'a> CostlyPolling<'a> {
    pub fn of(set: &'a TableSet, cause: Cause) -> Option<Self> {
        let episodes: Vec<_> = set.polling.episodes.iter().filter(|episode| episode.cause == cause).collect();
        let pollers: BTreeSet<_> = episodes.iter().map(|episode| episode.poller).collect();
        let has_stopped =
            |episode: &&Episode| split(&set.polling.totals[&episode.poller].polls).1.span.last() > episode.span.last();
        let last_scan = episodes.iter().map(|episode| episode.span.last()).max()?;
        Some(Self {
            costs: Period::sum(episodes.iter().map(|episode| &episode.costs)),
            lookups: Timings::sum(episodes.iter().map(|episode| &episode.lookups)),
            basis: episodes.iter().map(|episode| episode.basis).max()?,
            stopped_at: last_scan.filter(|_| cause != Cause::Misfired && episodes.iter().all(has_stopped)),
            all_polls: Costs::sum(pollers.iter().map(|poller| &set.polling.totals[poller].polls)),
            episodes,
        })
    }

    /// A finding with the summary, the figures and the evidence that need no cause. `why` is the evidence for the cause.
    pub fn finding(&self, rule: &'static Rule, set: &TableSet, evidence: &Evidence, why: Vec<String>) -> Finding {
        let (lang, polls) = (evidence.lang, &self.costs.polls);
        let (scanning, all) = (split(polls).0, split(&self.all_polls));
        let (scans, of, typical) =
            (count(scanning.calls), count(all.0.calls + all.1.calls), duration(scanning.typical_us()));
        let summary = if has_rows(polls) {
            let (read, sent) = (count(polls.heavy.mean_examined()), count(polls.heavy.mean_sent()));
            say!(
                lang,
                "{scans} of {of} polls read {read} rows to return {sent}",
                "{of} 次轮询中有 {scans} 次扫描了 {read} 行，只返回 {sent} 行"
            )
        } else if are_representative(&self.lookups, scanning.calls) {
            let times = count(scanning.typical_us() / self.lookups.typical_us().max(1));
            say!(
                lang,
                "{scans} of {of} polls took about {typical}, {times} times as long as a key lookup",
                "{of} 次轮询中有 {scans} 次耗时约 {typical}，是主键查询的 {times} 倍"
            )
        } else {
            say!(
                lang,
                "{scans} of {of} logged polls took about {typical}",
                "日志中的 {of} 次轮询有 {scans} 次耗时约 {typical}"
            )
        };
        let (mean, longest, total) =
            (duration(scanning.mean_us()), duration(scanning.max_us), duration(scanning.time_us));
        let cost = say!(
            lang,
            "They took {mean} on average, {longest} at most, and {total} in all.",
            "平均耗时 {mean}，最长 {longest}，合计 {total}。"
        );
        let periods: Vec<Span> = self.episodes.iter().map(|episode| episode.span).collect();
        Finding {
            severity: if scanning.mean_us() >= CRAWLING_POLL_US && self.stopped_at.is_none() {
                Severity::Critical
            } else {
                Severity::Warning
            },
            table: Some(Table::Triggers),
            query_id: set.class(Operation::AcquireTriggers).map(|class| class.query_id),
            calls: Some(scanning.calls),
            time_us: Some(scanning.time_us),
            figures: figures(&self.all_polls),
            evidence: [cost].into_iter().chain(why).chain(self.context(set, evidence, &periods)).collect(),
            periods,
            check_sql: probes::poll(set, evidence.digest.name(self.episodes[0].poller.scheduler)),
            ..Finding::new(rule, Scope { schedulers: self.schedulers(evidence), ..set.scope() }, summary)
        }
    }

    fn schedulers(&self, evidence: &Evidence) -> BTreeSet<String> {
        scheduler_names(self.episodes.iter().map(|episode| &episode.poller), evidence)
    }

    /// When it happened, to whom, and what it did to the lock.
    pub fn context(&self, set: &TableSet, evidence: &Evidence, periods: &[Span]) -> Vec<String> {
        let (lang, wording) = (evidence.lang, &evidence.settings.wording);
        let (names, pollers) = (self.schedulers(evidence), || set.polling.totals.keys());
        let servers = pollers().any(|poller| poller.server > 0).then(|| {
            say!(
                lang,
                "Several logs cover the same time, and were judged apart. If they are from different servers, analyse each alone to see where the fix belongs.",
                "有多份日志覆盖同一时段，已分别判断。若它们来自不同的服务器，请逐份分析，以确定该在哪台上修复。"
            )
        });
        let schedulers = (scheduler_names(pollers(), evidence).len() > 1 && !names.is_empty()).then(|| {
            let names = lang.list(names);
            say!(
                lang,
                "Several schedulers share these tables. This concerns {names}.",
                "多个调度器共用这些表，问题出在 {names}。"
            )
        });
        let stopped = self.stopped_at.map(|at| {
            let at = wording.time(at);
            say!(
                lang,
                "The scanning stopped at {at}, and later polls were cheap.",
                "扫描在 {at} 停止，之后的轮询开销很小。"
            )
        });
        let queued =
            set.waiting.iter().find(|waiting| self.episodes.iter().any(|episode| waiting.is_effect_of(episode))).map(
                |waiting| {
                    let (waits, total) = (count(waiting.waits.waited.calls), duration(waiting.waits.waited.time_us));
                    say!(
                        lang,
                        "These statements also held Quartz's lock: {waits} others waited for it, {total} in all.",
                        "这些语句执行时还持有 Quartz 的锁，造成 {waits} 次锁等待，合计 {total}。"
                    )
                },
            );
        [advice::when(periods, wording), servers, schedulers, stopped, queued].into_iter().flatten().collect()
    }
}

fn scheduler_names<'a>(pollers: impl Iterator<Item = &'a Poller>, evidence: &Evidence) -> BTreeSet<String> {
    let names = pollers.map(|poller| evidence.digest.name(poller.scheduler));
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

pub fn figures(costs: &Costs) -> Vec<Figure> {
    let rows = Figure::rows_per_call(
        costs.heavy.rows_examined.saturating_add(costs.light.rows_examined),
        costs.measured_calls(),
    );
    has_rows(costs)
        .then_some(rows)
        .into_iter()
        .chain([Figure::ms_per_call(costs.runs().time_us, costs.runs().calls)])
        .collect()
}

/// Evidence that the polls of every scheduler in the set were cheap throughout.
pub fn health(rule: &'static Rule, set: &TableSet, evidence: &Evidence) -> Option<Health> {
    let (lang, lookups) = (evidence.lang, &set.polling.lookups);
    let is_cheap = |polls: &Costs| {
        let (runs, (scanning, cheap)) = (polls.runs(), split(polls));
        match has_rows(polls) {
            true => runs.calls >= LEAST_TIMED_CALLS && scans_are_rare(polls),
            false if scanning.calls >= LEAST_SCANS && scanning.typical_us() >= CRAWLING_POLL_US => false,
            // Where no poll at all is quick, the log shows outliers only.
            false => cheap.calls > 0 && rules_out_scan(runs.calls, runs.typical_us(), lookups),
        }
    };
    let polled = || set.polling.totals.iter().filter(|(_, total)| total.polls.runs().calls > 0);
    let all = Costs::sum(polled().map(|(_, total)| &total.polls));
    if all.runs().calls == 0 || !set.polling.episodes.is_empty() || !polled().all(|(_, total)| is_cheap(&total.polls)) {
        return None;
    }
    let (polls, typical) = (count(all.runs().calls), duration(all.runs().typical_us()));
    let summary = if has_rows(&all) {
        let (polls, rows) = (count(all.light.runs.calls), count(all.light.mean_examined()));
        // A time like that is no sign of health, and has a note of its own.
        let time = (all.runs().typical_us() < CRAWLING_POLL_US)
            .then(|| say!(lang, " and took about {typical}", "，耗时约 {typical}"));
        say!(lang, "{polls} polls read {rows} rows each", "{polls} 次轮询平均只读 {rows} 行")
            + &time.unwrap_or_default()
    } else {
        say!(
            lang,
            "{polls} polls took about {typical}, too little to have read many rows",
            "{polls} 次轮询耗时约 {typical}，不可能扫描了大量的行"
        )
    };
    let scope = Scope { schedulers: scheduler_names(polled().map(|(poller, _)| poller), evidence), ..set.scope() };
    Some(Health { rule, scope, query_id: None, figures: figures(&all), summary })
}
