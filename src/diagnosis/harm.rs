//! What to say of the jobs beside a problem that the evidence does not show to have harmed any.

use super::prelude::*;
use super::resolver::{Status, Statuses};
use super::rules::TRIGGER_BACKLOG;

const ON_TIME: Text = Text("Jobs still started on time during the snapshot", "快照期间任务仍能按时启动");
const MAY_ADD: Text = Text("This may add to the delay of jobs", "这可能加剧任务的延迟");
const UNKNOWN: Text = Text(
    "Jobs may start late, but the input does not show whether any did",
    "任务可能延迟启动，但现有输入看不出是否已经发生",
);

pub fn add_outlooks(claims: &mut Claims) {
    let statuses = Statuses::new(claims);
    let is_any_late = statuses.refutation(TRIGGER_BACKLOG).is_some();
    let outlook = |finding: &Finding| {
        // Only a snapshot sees when jobs start. A log of quick polls does not.
        let punctuality = statuses.of(TRIGGER_BACKLOG, &finding.subject);
        let is_on_time = matches!(punctuality, Status::Proven(proof) if proof.summary.source == Source::Snapshot);
        let usual = match () {
            () if is_any_late => MAY_ADD,
            () if is_on_time => ON_TIME,
            () => UNKNOWN,
        };
        (finding.is_problem() && finding.effect_on_jobs().is_none()).then(|| finding.rule.risk.unwrap_or(usual))
    };
    let outlooks: Vec<Option<Text>> = claims.findings.iter().map(outlook).collect();
    claims.findings.iter_mut().zip(outlooks).for_each(|(finding, outlook)| finding.outlook = outlook);
}
