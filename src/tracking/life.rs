//! Follows each problem from night to night, and decides when it is news.
//!
//! A problem keeps the figures with which it was last reported, so that slow growth adds up. Times are those of the
//! evidence and not of the run, so that a log which arrives late neither fixes a problem nor brings one back.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::baseline::{Baseline, Life, Remembered};
use super::changes::{self, Change, Comparison, FleetHealth, Status};
use crate::diagnosis;
use crate::diagnosis::{Assessment, Proof, Severity};
use crate::lang::{Lang, say};
use crate::measures::{DAY_US, Merge, Span};
use crate::report::model::document::{Finding, Measure};
use crate::report::model::findings::measures;
use crate::report::model::text::name;
use crate::topology::{Analysis, Server};

/// A figure that has not fallen to half may only have slipped under a threshold.
const CLEAR_FIX_RATIO: f64 = 2.0;
/// Such a problem, and one that has come back before, is fixed once it has stayed away for a whole working cycle.
const PROBATION_US: i64 = 7 * DAY_US;

/// When each piece of evidence was seen.
struct Times<'a> {
    servers: BTreeMap<String, &'a Server>,
    now_us: i64,
}

impl Times<'_> {
    /// Evidence without a time of its own, such as a schema dump, is as new as the server's newest input.
    /// A clock that runs ahead must not put a problem beyond the reach of every later fix.
    fn or_newest(&self, own_us: Option<i64>, rule: &str, server: &str) -> i64 {
        let newest_us = || self.servers.get(server)?.last_record_us();
        let at_us = own_us.or_else(newest_us).filter(|_| rule != diagnosis::STALE_INPUT);
        at_us.map_or(self.now_us, |at_us| at_us.min(self.now_us))
    }

    fn of_finding(&self, finding: &Finding) -> (i64, i64) {
        let span = Span::sum(&finding.periods_us.iter().map(|&(from, to)| Span::between(from, to)).collect::<Vec<_>>());
        let at = |own_us| self.or_newest(own_us, finding.rule, &finding.server);
        (at(span.first()), at(span.last()))
    }

    fn of_health(&self, health: &Proof) -> i64 {
        let server = name(&health.subject.server);
        let of_statements = || {
            let classes = self.servers.get(&server)?.digest.classes(|class| {
                class.set().is_some()
                    && *class.database == health.subject.database
                    && health.query_id.is_none_or(|query_id| query_id == class.query_id)
            });
            Span::sum(classes.iter().map(|class| &class.sums.span)).last()
        };
        let own_us = health.summary.as_ref().map_or_else(of_statements, |summary| summary.span.last());
        self.or_newest(own_us, health.rule.id, &server)
    }
}

fn new_life(problem: &Remembered, first_seen_us: i64) -> Life {
    let Remembered { rule, cause, database, table_prefix, table, query_id, schedulers, .. } = problem;
    let key = format!("{rule} {cause} {database} {table_prefix} {table} {query_id} {}", schedulers.join(" "));
    // Any reader of JSON keeps 53 bits exactly.
    let id = (xxh3_64_with_seed(key.as_bytes(), first_seen_us as u64) >> 11) as i64;
    Life { id, first_seen_us, last_reported_us: None, fixed_us: None, has_relapsed: false }
}

/// A baseline that was written without `--history` and `--only-changes` has no lives. It was reported each night.
fn life_of(old: &Remembered, now_us: i64) -> Life {
    let seen_us = old.last_seen_us.unwrap_or(now_us);
    old.life.clone().unwrap_or_else(|| Life { last_reported_us: Some(seen_us), ..new_life(old, seen_us) })
}

/// Compares a problem that is found again with its last report, whose figures it keeps unless it is worse.
fn continued(old: &Remembered, new: &mut Remembered) -> Change {
    let mut change = changes::trend(old, new);
    if new.severity > old.severity {
        change.status = Status::Worse;
    }
    if new.last_seen_us < old.last_seen_us {
        change = Change { status: Status::Unchanged, after: None, ..change };
        *new = Remembered { server: new.server.clone(), is_muted: new.is_muted, ..old.clone() };
    } else if change.status != Status::Worse {
        let is_known = |measure: &Measure| old.measures.iter().any(|known| known.name == measure.name);
        new.measures = old.measures.iter().chain(new.measures.iter().filter(|own| !is_known(own))).cloned().collect();
    }
    new.severity = new.severity.max(old.severity);
    change
}

fn is_clear_fix(reported: &[Measure], healthy: &[Measure]) -> bool {
    // An index cures a scan and leaves the table as large as it was.
    let mut costs = reported.iter().filter(|measure| measure.name != "triggers");
    let shared = costs.find_map(|before| Some((before, healthy.iter().find(|after| after.name == before.name)?)));
    shared.is_none_or(|(before, after)| after.value * CLEAR_FIX_RATIO <= before.value)
}

pub fn follow(
    baseline: &Baseline,
    findings: &mut [Finding],
    (analysis, assessments): (&Analysis, &[Assessment]),
    now_us: i64,
    lang: Lang,
) -> Comparison {
    let times = Times { servers: analysis.servers.iter().map(|server| (name(&server.name), server)).collect(), now_us };
    let problems: Vec<&mut Finding> = findings.iter_mut().filter(|finding| finding.severity > Severity::Info).collect();
    let current: Vec<Remembered> =
        problems.iter().map(|finding| Remembered::of(finding, Some(times.of_finding(finding).1))).collect();
    let partners = changes::partners(&baseline.problems, &current);
    let earlier_lives = changes::partners(&baseline.recently_fixed, &current);
    let (mut changes, mut open) = (Vec::new(), Vec::new());
    for (index, (mut new, finding)) in current.into_iter().zip(problems).enumerate() {
        let (first_us, last_us) = times.of_finding(finding);
        let fixed_us = earlier_lives[index].and_then(|index| baseline.recently_fixed[index].life.as_ref()?.fixed_us);
        let old = partners[index].map(|index| &baseline.problems[index]);
        if old.is_none() && fixed_us.is_some_and(|fixed_us| last_us < fixed_us) {
            finding.change =
                Some(say!(lang, "these records are from before the problem was fixed", "这些记录早于修复的时间"));
            continue;
        }
        let mut life = old.map_or_else(
            || Life { has_relapsed: fixed_us.is_some(), ..new_life(&new, first_us) },
            |old| life_of(old, now_us),
        );
        // One that has been muted all its life is news when the mute is lifted.
        let mut change = match old.filter(|_| life.last_reported_us.is_some() || new.is_muted) {
            Some(old) => continued(old, &mut new),
            None => Change::new(Status::New, &new, &[], &new.measures),
        };
        change.is_news = !new.is_muted && matches!(change.status, Status::New | Status::Worse);
        life.first_seen_us = life.first_seen_us.min(first_us);
        life.last_reported_us = change.is_news.then_some(last_us).or(life.last_reported_us);
        (finding.change, finding.is_news) = (Some(change.status_text(lang)), change.is_news);
        changes.push(change);
        open.push(Remembered { life: Some(life), ..new });
    }

    let end_us = analysis.servers.iter().filter_map(Server::last_record_us).max().map(|end_us| end_us.min(now_us));
    let is_recent =
        |fixed: &&Remembered| !changes::is_forgotten(fixed.life.as_ref().and_then(|life| life.fixed_us), end_us);
    let mut recently_fixed: Vec<Remembered> = baseline.recently_fixed.iter().filter(is_recent).cloned().collect();
    let health = FleetHealth::new(analysis, assessments);
    for old in changes::left_over(&baseline.problems, &partners) {
        let (mut life, seen_us) = (life_of(old, now_us), old.last_seen_us.unwrap_or(i64::MIN));
        let proof = health.clearing(old).map(|health| (measures(&health.figures), times.of_health(health)));
        let (figures, healthy_us) = proof.filter(|&(_, at_us)| at_us > seen_us).unzip();
        let figures = figures.unwrap_or_default();
        let is_clear = !life.has_relapsed && is_clear_fix(&old.measures, &figures);
        life.fixed_us = healthy_us.filter(|at_us| is_clear || at_us.saturating_sub(seen_us) >= PROBATION_US);
        if life.fixed_us.is_some() {
            let is_news = life.last_reported_us.is_some() && !old.is_muted;
            changes.push(Change { is_news, ..Change::new(Status::Fixed, old, &old.measures, &figures) });
            // The newest life comes first, as that is the one which a relapse is matched with.
            recently_fixed.insert(0, Remembered { life: Some(life), ..old.clone() });
        } else if !changes::is_forgotten(old.last_seen_us, end_us) {
            changes.push(Change::new(Status::NotSeen, old, &old.measures, &figures));
            open.push(Remembered { life: Some(life), last_seen_us: old.last_seen_us.or(end_us), ..old.clone() });
        }
    }
    Comparison { changes: Some(changes), open, recently_fixed }
}
