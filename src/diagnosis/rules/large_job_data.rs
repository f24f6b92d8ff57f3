use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs;
use crate::diagnosis::shared::snapshot_context::{Inconclusive, SnapshotContext};
use crate::sources::snapshot::{JobClass, NameReason, Scheduler};

pub static RULE: Rule = Rule {
    id: "large-job-data",
    title: Text("A job's JOB_DATA is large", "任务的 JOB_DATA 过大"),
    detects: Text("A job carries much data in JOB_DATA.", "某个任务在 JOB_DATA 中保存了大量数据。"),
    thresholds: &[Threshold {
        source: Source::Snapshot,
        measure: Text("The JOB_DATA of one job", "单个任务的 JOB_DATA"),
        value: Text("1 MB", "1 MB"),
    }],
    notes: &[
        Text(
            "Measuring a blob means reading it, so only the jobs that are running or fired last are measured.",
            "测量大字段就要读取它，因此只测量正在执行和最近触发的任务。",
        ),
        Text(
            "It is reported for each job class, and can be muted with `job_class`.",
            "按任务类分别报告，可用 `job_class` 静音。",
        ),
    ],
    example: Text(
        "A job of shop.ImportJob has 4,194,304 bytes of JOB_DATA",
        "shop.ImportJob 的一个任务有 4,194,304 字节的 JOB_DATA",
    ),
    hurts: Text(
        "Quartz reads the data at each firing while it holds the cluster's lock, so every other job waits meanwhile.",
        "Quartz 每次触发都要在持有集群锁期间读取这些数据，其他任务在此期间只能等待。",
    ),
    remedy: Text(
        "Keep the data in a table or a file of the application's, and put only its key into the job's data.",
        "把这些数据存到应用自己的表或文件中，任务数据里只保留它的键。",
    ),
    check_title: Some(Text("JOB_DATA is small", "JOB_DATA 不大")),
    effects: &[(&["large-job-data"], &["lock-wait:slow-holder", "lock-wait:saturation"])],
    checks: &[check],
    ..Rule::DEFAULTS
};

sentences! {
    enum DataSeen {
        Large { class: String, bytes: u64 } =>
            "A job of {class} has {bytes} bytes of JOB_DATA",
            "{class} 的一个任务有 {bytes} 字节的 JOB_DATA";
        Read =>
            "The data is read at each firing.",
            "每次触发都要读取这些数据。";
        Rewritten =>
            "The job has PersistJobDataAfterExecution, so the data is also written back under the lock after each run that changes it.",
            "该任务带有 PersistJobDataAfterExecution，因此每次修改数据的执行结束后，还要持锁把数据写回。";
        Small { bytes: u64 } =>
            "The jobs that fired last have at most {bytes} byte{bytes:#} of JOB_DATA",
            "最近触发的任务的 JOB_DATA 都不超过 {bytes} 字节";
        NoneMeasured =>
            "no job has fired, so none was measured",
            "还没有任务触发过，因此没有测量";
    }
}

const EXPECTED: Text = Text(
    "largest_job_data_bytes in jobs.csv falls to a few thousand.",
    "jobs.csv 中的 largest_job_data_bytes 降到几千字节。",
);

/// Sending a megabyte takes longer than all the other statements of a firing together.
const LARGE_BYTES: u64 = 1_000_000;

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let classes = context
            .schedulers()
            .iter()
            .flat_map(|scheduler| jobs::classes(scheduler).iter().map(move |class| (scheduler, class)));
        let largest = classes.clone().filter_map(|(_, class)| class.largest_data).map(|data| data.bytes).max();
        let found = classes.filter_map(|(scheduler, class)| finding(&context, scheduler, class, evidence)).collect();
        let proof = largest.map(|bytes| context.proof(DataSeen::Small { bytes }, vec![figure(bytes)]));
        let unknown = || context.lacks_jobs().unwrap_or(Inconclusive::unknown(DataSeen::NoneMeasured));
        context.decide(&mut claims, found, proof.ok_or_else(unknown));
    }
    claims
}

fn figure(bytes: u64) -> Figure {
    Figure { measure: Measure::JobDataBytes, value: bytes as f64 }
}

fn finding(context: &SnapshotContext, scheduler: &Scheduler, class: &JobClass, evidence: &Evidence) -> Option<Finding> {
    let data = class.largest_data.filter(|data| data.bytes >= LARGE_BYTES)?;
    let mut finding = Finding {
        table: Some(Table::JobDetails),
        figures: vec![figure(data.bytes)],
        evidence: context.saw_all([if data.is_rewritten { DataSeen::Rewritten } else { DataSeen::Read }]),
        expected: Some(EXPECTED),
        check_sql: probes::job_data_sizes(context.set, &class.name),
        ..context.finding(None, Some(scheduler), DataSeen::Large { class: class.name.clone(), bytes: data.bytes })
    };
    finding.subject.about = About::Task { job_class: class.name.clone() };
    finding.evidence.extend(context.saw_all(jobs::names(class, NameReason::Data, evidence)));
    Some(finding)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;

    #[test]
    fn fires_from_a_megabyte() {
        let with = |bytes: u64| {
            found(Script::firing(MySql).in_set(json!({"qrtz": "data", "class": "app.Tick", "bytes": bytes})))
        };
        assert!(with(999_999).is_empty());
        assert_eq!(with(1_000_000), ["large-job-data confirmed"]);
    }
}
