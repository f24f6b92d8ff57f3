//! What to say of the jobs beside a problem whose rule does not tell what it did to them.

use super::evidence::cluster;
use super::prelude::*;
use super::resolver::{Status, Statuses};
use super::rules::TRIGGER_BACKLOG;
use crate::sources::application::log::Step;

const ON_TIME: Text = Text("Jobs still started on time during the snapshot", "快照期间任务仍能按时启动");
const MAY_ADD: Text = Text("This may add to the delay of jobs", "这可能加剧任务的延迟");
const UNKNOWN: Text = Text(
    "Jobs may start late, but the input does not show whether any did",
    "任务可能延迟启动，但现有输入看不出是否已经发生",
);

sentences! {
    enum Harm {
        FailedFirings { period: Span } =>
            "Quartz could not start jobs ({period})",
            "Quartz 无法启动任务（{period}）";
    }
}

/// A log that shows a problem may also show that Quartz could not take or fire triggers while it went on.
pub fn add_failed_firings(finding: &mut Finding, evidence: &Evidence) {
    let is_logged = finding.sources().contains(&Source::ApplicationLog);
    if !is_logged || !finding.is_problem() || finding.rule.risk.is_some() || finding.effect_on_jobs().is_some() {
        return;
    }
    let is_failed_firing =
        |sign: &Sign| matches!(sign, Sign::StoreFailed { step: Step::Poll | Step::Fire | Step::FiringLoop, .. });
    let clusters = evidence.clusters().into_iter().filter(|cluster| cluster.subject().may_be(&finding.subject));
    let mut failures: Vec<Span> =
        clusters.flat_map(|cluster| cluster::periods(&cluster.logged(is_failed_firing))).collect();
    failures.retain(|failure| finding.periods.iter().any(|period| period.is_near(*failure, 0)));
    let period = Span::sum(&failures);
    finding.harm = period.first().map(|_| Observation::in_application_log(Harm::FailedFirings { period }, period));
}

/// Gives each problem without a known effect on jobs what can be said of them.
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
