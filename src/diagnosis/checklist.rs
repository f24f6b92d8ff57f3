//! The inspection checklist: each of the DBA handbook's checks, and whether a server passed it.

use serde::Serialize;

use super::evidence::{Evidence, TableSet};
use super::finding::{Outcome, Proof, Severity, Subject};
use super::rule::Rule;
use super::sentences::snapshots::Checked;
use super::sentences::{Observation, Source};
use super::{
    Assessment, cron_expression_scan, index_audit, inspection, job_data_filter, job_group_scan, lock_failure,
    lock_wait, poll_full_scan, pool_pressure, scheduler_stalled, statement_failure, stuck_triggers, table_bloat,
    table_scan, trigger_backlog,
};
use crate::engine::Engine;
use crate::lang::Text;
use crate::measures::Span;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckStatus {
    Failed,
    NotChecked,
    Passed,
}

pub struct Check {
    pub rule: &'static Rule,
    pub title: Text,
    pub status: CheckStatus,
    figure: Figure,
}

enum Figure {
    /// By its place in the assessment's list.
    OfFinding(usize),
    OfHealth(usize),
    Own(Observation),
    Nothing,
}

impl Check {
    pub fn figure<'a>(&'a self, assessment: &'a Assessment) -> Option<&'a Observation> {
        match &self.figure {
            Figure::OfFinding(place) => Some(&assessment.findings[*place].summary),
            Figure::OfHealth(place) => assessment.health[*place].summary.as_ref(),
            Figure::Own(observation) => Some(observation),
            Figure::Nothing => None,
        }
    }
}

static CHECKS: [(&Rule, Text); 14] = [
    (&scheduler_stalled::RULE, Text("The scheduler and its nodes are running", "调度器及其节点在运行")),
    (
        &poll_full_scan::RULE,
        Text(
            "The poll uses an index on TRIGGER_STATE and NEXT_FIRE_TIME",
            "轮询使用 TRIGGER_STATE 和 NEXT_FIRE_TIME 的索引",
        ),
    ),
    (&trigger_backlog::RULE, Text("Triggers fire on time", "触发器按时触发")),
    (&lock_wait::RULE, Text("Lock waits are short", "锁等待很短")),
    (&lock_failure::RULE, Text("No deadlock or lock timeout", "没有死锁和锁超时")),
    (&statement_failure::RULE, Text("No statement fails", "没有执行失败的语句")),
    (&stuck_triggers::RULE, Text("No trigger is stuck", "没有卡住的触发器")),
    (&table_bloat::RULE, Text("Vacuum keeps up with dead rows", "死元组得到及时清理")),
    (&pool_pressure::RULE, Text("The pool has connections to spare", "连接池水位正常")),
    (&job_data_filter::RULE, Text("No query filters on JOB_DATA", "没有按 JOB_DATA 过滤的查询")),
    (&job_group_scan::RULE, Text("Filters on JOB_GROUP use an index", "按 JOB_GROUP 过滤时使用索引")),
    (&cron_expression_scan::RULE, Text("No repeated scan for CRON_EXPRESSION", "没有反复按 CRON_EXPRESSION 扫描")),
    (
        &table_scan::RULE,
        Text("Other statements, and the detail tables, use the primary key", "其他语句和明细表都按键访问"),
    ),
    (&index_audit::RULE, Text("The tables have their keys and indexes", "各表的主键和索引齐全")),
];

/// `outcome` has its findings in their final order.
pub fn of(outcome: &Outcome, evidence: &Evidence) -> Vec<Check> {
    let applies = |rule: &Rule| rule.id != table_bloat::RULE.id || evidence.engine == Some(Engine::Postgres);
    let checks = CHECKS.iter().filter(|(rule, _)| evidence.engine.is_some() && applies(rule));
    checks
        .map(|&(rule, title)| {
            let (status, figure) = judge(rule, outcome, evidence);
            Check { rule, title, status, figure }
        })
        .collect()
}

fn judge(rule: &'static Rule, outcome: &Outcome, evidence: &Evidence) -> (CheckStatus, Figure) {
    let found = outcome.findings.iter().enumerate().filter(|(_, finding)| finding.rule.id == rule.id);
    let worst = found.min_by_key(|(_, finding)| std::cmp::Reverse(finding.severity));
    // The audit's lesser indexes are a suggestion, but the handbook asks for them.
    if let Some((place, finding)) = worst
        && (finding.severity > Severity::Info || rule.id == index_audit::RULE.id)
    {
        return (CheckStatus::Failed, Figure::OfFinding(place));
    }
    let is_of =
        |subject: &Subject, set: &TableSet| (&subject.database, &subject.prefix) == (&set.database, &set.prefix);
    let is_scan = inspection::scans::RULES.iter().any(|(scan, _)| scan.id == rule.id);
    let is_whole = |health: &Proof| health.rule.id == rule.id && health.query_id.is_none();
    let proofs = || outcome.health.iter().enumerate().filter(|(_, health)| is_whole(health));
    // A log without a threshold has every statement, so it would show a scan.
    let shows_all =
        |set: &TableSet| is_scan && worst.is_none() && !set.may_have_threshold() && !evidence.is_incomplete();
    let is_proven = |set: &&TableSet| proofs().any(|(_, health)| is_of(&health.subject, set)) || shows_all(set);
    let sets: Vec<&TableSet> = evidence.sets.iter().filter(|set| set.is_judged()).collect();
    if !sets.is_empty() && sets.iter().all(is_proven) {
        let told = proofs().find(|(_, health)| health.summary.is_some());
        let plain = || Figure::Own(Observation::in_log(Checked::NotInLog, Span::default()));
        return (CheckStatus::Passed, told.map_or_else(plain, |(place, _)| Figure::OfHealth(place)));
    }
    let open = outcome.unproven.iter().find(|open| open.rule.id == rule.id);
    let open =
        open.map(|open| Observation { fact: Box::new(open.why.clone()), source: Source::Snapshot, span: open.span });
    let figure = worst.map(|(place, _)| Figure::OfFinding(place)).or(open.map(Figure::Own));
    (CheckStatus::NotChecked, figure.unwrap_or(Figure::Nothing))
}
