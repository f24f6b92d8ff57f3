use crate::diagnosis::evidence::cluster::{self, Logged};
use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::application::when;
use crate::diagnosis::shared::jobs::LISTED;

pub static RULE: Rule = Rule {
    id: "misfires",
    title: Text("Triggers missed their time", "触发器错过了触发时间"),
    detects: Text(
        "Quartz handled triggers that were later than the misfire threshold.",
        "Quartz 处理了延迟超过 misfire 阈值的触发器。",
    ),
    thresholds: &[Threshold {
        source: Source::ApplicationLog,
        measure: Text("Misfires", "misfire 的次数"),
        value: Text("1", "1 次"),
    }],
    notes: &[
        Text(
            "Where another finding gives the reason, this is listed under it.",
            "若其他问题能解释原因，本项会列在该问题之下。",
        ),
        Text(
            "Misfires that begin within 10 s of a start and end within two minutes are only `info`, as they come from the downtime.",
            "启动后 10 秒内开始、两分钟内结束的 misfire 来自停机期间，级别为 info。",
        ),
    ],
    example: Text(
        "The log shows 2 misfires, each a trigger that was later than the misfire threshold",
        "日志中有 2 次 misfire，即触发器的延迟超过了 misfire 阈值",
    ),
    hurts: Text(
        "Each of these jobs ran late, or was skipped, as its trigger's misfire policy decides.",
        "这些任务要么延迟执行，要么被直接跳过，取决于各触发器的 misfire 策略。",
    ),
    remedy: Text(
        "The log does not tell why. While it happens, take two thread dumps of a node 30 s apart (jstack PID) and a snapshot of the database (`qrtz-digest snapshot --help`), and analyse them together with the log.",
        "日志看不出原因。请在问题发生时对节点做两次线程转储（jstack PID，间隔 30 秒），并采集一份数据库快照（`qrtz-digest snapshot --help`），与日志一起分析。",
    ),
    contradicts: &["trigger-backlog"],
    tells_of_jobs: true,
    checks: &[check],
    ..Rule::DEFAULTS
};

sentences! {
    enum Misfired {
        Late { triggers: u64 } =>
            "The log shows {triggers} misfire{triggers:#}, each a trigger that was later than the misfire threshold",
            "日志中有 {triggers} 次 misfire，即触发器的延迟超过了 misfire 阈值";
        LaterThan { triggers: u64, threshold: Micros } =>
            "The log shows {triggers} misfire{triggers:#}, each a trigger that was over {threshold} late",
            "日志中有 {triggers} 次 misfire，即触发器的延迟超过了 {threshold}";
        AtStart { triggers: u64 } =>
            "The log shows {triggers} misfire{triggers:#} just after a start, probably from the time when the scheduler was down",
            "日志中有 {triggers} 次 misfire 发生在刚启动时，很可能来自调度器停机期间";
        OnNode { node: String, triggers: u64 } =>
            "{node} handled {triggers} of them.",
            "其中 {triggers} 次由 {node} 处理。";
    }
}

const AFTER_A_START: Text = Text("A snapshot shows whether any run was skipped.", "通过快照可以看出是否有执行被跳过。");
const EXPECTED: Text = Text("misfires in nodes.csv is 0.", "nodes.csv 中的 misfires 为 0。");

fn check(evidence: &Evidence) -> Claims {
    let findings = evidence.clusters().iter().filter_map(|cluster| finding(cluster, evidence)).collect();
    Claims { findings, ..Claims::default() }
}

fn finding(cluster: &Cluster, evidence: &Evidence) -> Option<Finding> {
    let running = cluster.logged(|sign| *sign == Sign::Misfires);
    let is_at_start = running.is_empty();
    let logged = if is_at_start { cluster.logged(|sign| *sign == Sign::MisfiresAtStart) } else { running };
    let total = Some(cluster::total(&logged)).filter(|total| total.count > 0)?;
    let triggers = total.count;
    let summary = match evidence.settings.misfire_threshold_ms.or(evidence.application.misfire_threshold_ms()) {
        _ if is_at_start => Misfired::AtStart { triggers },
        Some(threshold_ms) => Misfired::LaterThan { triggers, threshold: (threshold_ms * 1000).into() },
        None => Misfired::Late { triggers },
    };
    let on_node = |records: &Logged| {
        let fact = Misfired::OnNode { node: records.node_name(), triggers: records.total().count };
        Observation::in_application_log(fact, records.total().span)
    };
    let periods = cluster::periods(&logged);
    Some(Finding {
        severity: if is_at_start { Severity::Info } else { Severity::Warning },
        calls: Some(triggers),
        evidence: logged.iter().take(LISTED).map(on_node).chain(when(&periods)).collect(),
        periods,
        remedy: vec![boxed(if is_at_start { AFTER_A_START } else { RULE.remedy })],
        expected: Some(EXPECTED),
        ..cluster.finding(&RULE, None, None, Observation::in_application_log(summary, total.span))
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;
    use crate::sources::application::testing::*;

    #[test]
    fn misfires_defeat_a_healthy_snapshot_unless_they_follow_a_start() {
        let at = |at_s| Inputs::application(&(started(0, "a") + &logged(at_s, MISFIRES))).with_snapshot(900, &mysql());
        assert_eq!(at(500).findings(), ["misfires confirmed"]);
        assert_eq!(at(24).findings(), ["misfires confirmed"]);
        assert!(at(5).is_healthy());
    }

    #[test]
    fn the_configured_threshold_is_named() {
        let log = Inputs::application(&logged(0, MISFIRES));
        let summary = log.with_application("org.quartz.jobStore.misfireThreshold=12000\n").summary();
        assert_eq!(summary, "The log shows 7 misfires, each a trigger that was over 12.0 s late");
    }
}
