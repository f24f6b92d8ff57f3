//! What changed since an earlier report.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::baseline::{Baseline, Remembered};
use crate::diagnosis::{Assessment, Clears, Proof, Severity};
use crate::engine::Engine;
use crate::lang::{Lang, Text, say};
use crate::measures::{DAY_US, Merge, Span};
use crate::report::model::document::{Finding, Measure, query_id_text};
use crate::report::model::findings::measures;
use crate::report::model::text::name;
use crate::topology::Analysis;
use crate::wording::printable;

/// A problem that the logs have shown neither to last nor to be fixed for this long leaves the baseline.
const FORGOTTEN_AFTER_US: i64 = 30 * DAY_US;
/// Times vary by this much from night to night with no change in the system.
const NOTABLE_RATIO: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    New,
    Worse,
    Better,
    Unchanged,
    /// The logs show health where the problem was.
    Fixed,
    /// The logs show neither the problem nor health.
    NotSeen,
}

impl Status {
    fn word(self) -> Text {
        match self {
            Self::New => Text("new", "新出现"),
            Self::Worse => Text("worse", "恶化"),
            Self::Better => Text("better", "好转"),
            Self::Unchanged => Text("unchanged", "无变化"),
            Self::Fixed => Text("fixed", "已修复"),
            Self::NotSeen => {
                Text("not seen this time, which does not prove that it is fixed", "本次未出现，但不能证明已修复")
            }
        }
    }
}

#[derive(Serialize)]
pub struct Change {
    pub server: String,
    pub status: Status,
    pub rule: String,
    pub cause: String,
    pub engine: Option<Engine>,
    pub database: String,
    pub table: String,
    pub measure: Option<String>,
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// `--only-changes` prints it.
    #[serde(skip)]
    pub is_news: bool,
}

pub struct Comparison {
    /// `None` without a baseline.
    pub changes: Option<Vec<Change>>,
    /// What the next run compares itself with.
    pub open: Vec<Remembered>,
    pub recently_fixed: Vec<Remembered>,
}

impl Change {
    pub fn new(status: Status, problem: &Remembered, before: &[Measure], after: &[Measure]) -> Self {
        let value_of = |measures: &[Measure], name: &str| {
            measures.iter().find(|measure| measure.name == name).map(|measure| measure.value)
        };
        let shared = before.iter().find(|measure| value_of(after, &measure.name).is_some());
        let measure = shared.or(after.first()).or(before.first()).map(|measure| measure.name.as_str());
        Self {
            server: printable(&problem.server),
            status,
            rule: printable(&problem.rule),
            cause: printable(&problem.cause),
            engine: problem.engine,
            database: printable(&problem.database),
            table: printable(&problem.table),
            measure: measure.map(printable),
            before: measure.and_then(|name| value_of(before, name)),
            after: measure.and_then(|name| value_of(after, name)),
            is_news: false,
        }
    }

    /// It has no finding of its own in this report.
    pub fn is_gone(&self) -> bool {
        matches!(self.status, Status::Fixed | Status::NotSeen)
    }

    pub fn status_text(&self, lang: Lang) -> String {
        let number = |value: f64| {
            if value >= 100.0 || value.fract() == 0.0 {
                crate::wording::count(value.round() as u64)
            } else {
                format!("{value:.2}")
            }
        };
        let status = self.status.word().get(lang);
        let Some((before, after)) = self.before.zip(self.after).map(|(before, after)| (number(before), number(after)))
        else {
            return status.to_owned();
        };
        let measure = match self.measure.as_deref().unwrap_or_default() {
            "rows_per_call" => Text("rows read per call", "单次扫描行数").get(lang),
            "pages_per_call" => Text("pages read per call", "单次读取页面数").get(lang),
            "ms_per_call" => Text("milliseconds per call", "单次耗时（ms）").get(lang),
            "peak_connections" => Text("peak connections", "连接数峰值").get(lang),
            "failures_per_1000_calls" => Text("failures per 1,000 calls", "每千次调用的失败数").get(lang),
            "triggers" => Text("the number of triggers", "触发器数量").get(lang),
            "due_triggers" => Text("the number of due triggers", "到期触发器数量").get(lang),
            "overdue_triggers" => Text("the number of overdue triggers", "逾期触发器数量").get(lang),
            "stuck_triggers" => Text("the number of stuck triggers", "卡住的触发器数量").get(lang),
            "dead_rows" => Text("the number of dead rows", "死元组数量").get(lang),
            "waiting_connections" => Text("connections that wait for a lock", "等锁的连接数").get(lang),
            other => other,
        };
        say!(lang, "{status}: {measure} went from {before} to {after}", "{status}：{measure}由 {before} 变为 {after}")
    }

    /// For a change that has no finding to stand with.
    pub fn line(&self, lang: Lang) -> String {
        let place = [self.server.as_str(), self.database.as_str(), self.table.as_str()]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
        let place = if place.is_empty() { place } else { format!(" ({place})") };
        say!(
            lang,
            "{rule}{place} is {status}",
            "{rule}{place} {status}",
            rule = self.rule,
            status = self.status_text(lang)
        )
    }
}

pub fn trend(old: &Remembered, new: &Remembered) -> Change {
    let change = Change::new(Status::Unchanged, new, &old.measures, &new.measures);
    let status = match change.before.zip(change.after) {
        Some((before, after)) if after > before * NOTABLE_RATIO => Status::Worse,
        Some((before, after)) if before > after * NOTABLE_RATIO => Status::Better,
        None if new.severity > old.severity => Status::Worse,
        None if new.severity < old.severity => Status::Better,
        _ => Status::Unchanged,
    };
    Change { status, ..change }
}

/// A finding's key without its rule. An empty server or database matches any, as the logs may not have named it.
type Place = (String, String, Option<Engine>, String);

fn place(problem: &Remembered) -> Place {
    (problem.server.clone(), problem.database.clone(), problem.engine, problem.table_prefix.clone())
}

/// How surely two problems in one place are the same. Lower is surer.
fn distance(old: &Remembered, new: &Remembered) -> Option<u8> {
    // Better evidence can move a problem to another rule: a scan turns out to be a backlog, or a gap starts to hurt.
    let becomes = |from: &Remembered, to: &Remembered| match (from.rule.as_str(), to.rule.as_str()) {
        ("poll-full-scan", "trigger-backlog") => from.cause == "undetermined",
        ("index-audit", "poll-full-scan") => from.table == to.table,
        _ => false,
    };
    match old.rule == new.rule {
        true => Some(u8::from(old.cause != new.cause)),
        false => (becomes(old, new) || becomes(new, old)).then_some(2),
    }
}

/// For each current problem, the place in `old` of the one that it continues.
pub fn partners(old: &[Remembered], current: &[Remembered]) -> Vec<Option<usize>> {
    let (mut by_place, mut by_server) = (BTreeMap::<Place, Vec<usize>>::new(), BTreeMap::<&str, Vec<usize>>::new());
    for (index, problem) in old.iter().enumerate() {
        by_place.entry(place(problem)).or_default().push(index);
        by_server.entry(&problem.server).or_default().push(index);
    }
    let (mut partners, mut taken) = (vec![None; current.len()], BTreeSet::new());
    for wanted in 0..=2 {
        for (new, partner) in current.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            let candidates = [new.server.as_str(), ""].into_iter().flat_map(|server| {
                let at = |database: &str| {
                    by_place.get(&(server.to_owned(), database.to_owned(), new.engine, new.table_prefix.clone()))
                };
                let anywhere = by_server.get(server).filter(|_| new.database.is_empty());
                [at(&new.database), at(""), anywhere].into_iter().flatten().flatten().copied()
            });
            let is_same = |index: &usize| {
                let old = &old[*index];
                (old.engine, &old.table_prefix) == (new.engine, &new.table_prefix) && distance(old, new) == Some(wanted)
            };
            // A problem from before servers had names can continue on each of several.
            *partner = candidates.filter(is_same).find(|&index| taken.insert((index, &new.server)));
        }
    }
    partners
}

/// One server's evidence of health, by rule and database.
struct ServerHealth<'a> {
    engine: Option<Engine>,
    by_database: BTreeMap<(&'a str, String), Vec<&'a Proof>>,
}

impl<'a> ServerHealth<'a> {
    fn new(engine: Option<Engine>, assessment: &'a Assessment) -> Self {
        let mut by_database = BTreeMap::<_, Vec<_>>::new();
        for health in &assessment.health {
            by_database.entry((health.rule.id, name(&health.subject.database))).or_default().push(health);
        }
        Self { engine, by_database }
    }

    /// The health of another database, or of another scheduler in the same tables, clears nothing.
    fn clearing(&self, old: &'a Remembered) -> Option<&'a Proof> {
        let at = |database: &str| self.by_database.get(&(old.rule.as_str(), database.to_owned())).into_iter().flatten();
        let of_rule =
            self.by_database.range((old.rule.as_str(), String::new())..).take_while(|((rule, _), _)| *rule == old.rule);
        // A slice of MySQL's log may not name its database.
        let unnamed = at("").chain(of_rule.take_while(|_| old.database.is_empty()).flat_map(|(_, health)| health));
        let clears = |Proof { subject, query_id, clears, .. }: &&Proof| {
            (*clears == Clears::AnyProblem || (*clears == Clears::ProblemOfSnapshot && old.is_only_in_snapshot))
                && (subject.engine, &name(&subject.prefix)) == (old.engine, &old.table_prefix)
                && old.schedulers.iter().all(|own| subject.schedulers.iter().any(|healthy| name(healthy) == *own))
                && query_id.is_none_or(|query_id| query_id_text(query_id) == old.query_id)
        };
        at(&old.database).chain(unnamed.take_while(|_| old.is_only_database)).copied().find(clears)
    }
}

pub struct FleetHealth<'a>(BTreeMap<String, ServerHealth<'a>>);

impl<'a> FleetHealth<'a> {
    pub fn new(analysis: &Analysis, assessments: &'a [Assessment]) -> Self {
        let servers = analysis.servers.iter().zip(assessments);
        Self(servers.map(|(server, own)| (name(&server.name), ServerHealth::new(server.engine, own))).collect())
    }

    /// The evidence that `old` is fixed.
    pub fn clearing(&self, old: &'a Remembered) -> Option<&'a Proof> {
        match self.0.get(&old.server) {
            Some(own) => own.clearing(old),
            // It was on one of the servers of its engine, so each of them must show health.
            None if old.server.is_empty() => {
                let could_be = |own: &&ServerHealth| own.engine.zip(old.engine).is_none_or(|(own, old)| own == old);
                let each: Option<Vec<_>> = self.0.values().filter(could_be).map(|own| own.clearing(old)).collect();
                each?.first().copied()
            }
            None => None,
        }
    }
}

/// The earlier problems that no current one continues.
pub fn left_over<'a>(old: &'a [Remembered], partners: &[Option<usize>]) -> impl Iterator<Item = &'a Remembered> {
    let continued: BTreeSet<usize> = partners.iter().flatten().copied().collect();
    old.iter().enumerate().filter(move |(index, _)| !continued.contains(index)).map(|(_, old)| old)
}

pub fn is_forgotten(last_seen_us: Option<i64>, end_us: Option<i64>) -> bool {
    end_us.zip(last_seen_us).is_some_and(|(end_us, seen_us)| end_us.saturating_sub(seen_us) > FORGOTTEN_AFTER_US)
}

/// Compares with the night before, and notes each problem's change on it.
pub fn compare(
    baseline: Option<&Baseline>,
    findings: &mut [Finding],
    (analysis, assessments): (&Analysis, &[Assessment]),
    lang: Lang,
) -> Comparison {
    let end_us = Span::sum(analysis.logs.iter().map(|log| &log.totals.span)).last();
    let mut problems: Vec<&mut Finding> =
        findings.iter_mut().filter(|finding| finding.severity > Severity::Info).collect();
    let mut open: Vec<Remembered> = problems.iter().map(|finding| Remembered::of(finding, end_us)).collect();
    let Some(Baseline { problems: old, .. }) = baseline else {
        return Comparison { changes: None, open, recently_fixed: Vec::new() };
    };
    let (mut changes, partners) = (Vec::new(), partners(old, &open));
    for ((new, partner), finding) in open.iter().zip(&partners).zip(&mut problems) {
        let change =
            partner.map_or_else(|| Change::new(Status::New, new, &[], &new.measures), |index| trend(&old[index], new));
        finding.change = Some(change.status_text(lang));
        changes.push(change);
    }
    let health = FleetHealth::new(analysis, assessments);
    for old in left_over(old, &partners) {
        let last_seen_us = old.last_seen_us.or(end_us);
        match health.clearing(old) {
            Some(health) => changes.push(Change::new(Status::Fixed, old, &old.measures, &measures(&health.figures))),
            None if is_forgotten(last_seen_us, end_us) => {}
            None => {
                changes.push(Change::new(Status::NotSeen, old, &old.measures, &[]));
                open.push(Remembered { last_seen_us, ..old.clone() });
            }
        }
    }
    Comparison { changes: Some(changes), open, recently_fixed: Vec::new() }
}
