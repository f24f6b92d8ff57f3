//! What to collect next, where the evidence does not settle the question.

use super::evidence::server::Evidence;
use super::finding::{Confidence, Finding, Severity};
use super::sentences::{Sentence, boxed, sentences};
use super::verdict::Verdict;
use crate::engine::Engine;

sentences! {
    enum NextStep {
        Snapshot { command: &'static str } =>
            "Take a read-only snapshot to see what the log cannot show, and analyse it together with the logs: {command}",
            "请采集一份只读快照来补足日志看不到的信息，并与日志一起分析：{command}";
    }
}

/// The snapshot script needs InnoDB's tables, which TiDB lacks.
pub fn of(verdict: Verdict, findings: &[Finding], evidence: &Evidence) -> Option<Box<dyn Sentence>> {
    let is_unsure = |finding: &Finding| finding.is_problem() && finding.confidence < Confidence::Confirmed;
    let is_only_muted = findings.iter().any(|finding| finding.severity > Severity::Info);
    let is_needed = (verdict == Verdict::CannotTell && !is_only_muted) || findings.iter().any(is_unsure);
    let command = match evidence.engine {
        Some(Engine::MySql) => "`qrtz-digest snapshot mysql | mysql -h HOST -u USER -p > db.snapshot`",
        Some(Engine::Postgres) => "`qrtz-digest snapshot postgres | psql -h HOST DATABASE > db.snapshot`",
        None => "`qrtz-digest snapshot --help`",
    };
    (is_needed && evidence.snapshots.is_empty() && !evidence.is_tidb).then(|| boxed(NextStep::Snapshot { command }))
}
