use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::schedule;
use crate::diagnosis::shared::snapshot_context::SnapshotContext;
use crate::quartz::MINUTE_MS;
use crate::sources::snapshot::{Group, Minute, Schedule, Scheduler, WEEK_MINUTES};

pub static RULE: Rule = Rule {
    id: "crowded-schedule",
    title: Text("Too many triggers are due together", "同时到期的触发器过多"),
    detects: Text("One minute of the coming week has too many triggers.", "未来一周内的某一分钟到期的触发器过多。"),
    thresholds: &[Threshold {
        source: Source::Snapshot,
        measure: Text("The triggers that are due in one minute", "一分钟内到期的触发器数"),
        value: Text(
            "more than can start within the misfire threshold, and 3 times the average minute's",
            "多于 misfire 阈值内能启动的数量，且达到平均每分钟的三倍",
        ),
    }],
    notes: &[
        Text(
            "The scheduler's pace is known from the last time that those triggers were due.",
            "调度器的速度根据这些触发器上一次到期时的表现得出。",
        ),
        Text(
            "Without that the finding is `info`, and is given where their jobs would have to take under a second each.",
            "无从得知时，若每个任务必须在一秒内完成才来得及，则报告为 info。",
        ),
    ],
    example: Text(
        "409 triggers are due at 2027-01-03 18:06:00 +08:00, and about 329 of them will misfire",
        "409 个触发器在 2027-01-03 18:06:00 +08:00 到期，其中约 329 个会 misfire",
    ),
    hurts: Text(
        "The triggers that still wait after the threshold misfire, and are skipped or run late. Every other job waits behind them.",
        "超过阈值仍在等待的触发器会 misfire，被跳过或延迟执行；其他任务也都要排在它们后面。",
    ),
    remedy: Text(
        "Spread the fire times, or raise the misfire threshold so that all of them can start.",
        "把触发时间错开，或调大 misfire 阈值，让它们都来得及启动。",
    ),
    check_title: Some(Text("No minute of the coming week is crowded", "未来一周没有触发器过于集中的时刻")),
    risk: Some(Text("Jobs will be skipped or start late in the coming week", "未来一周将有任务被跳过或延迟启动")),
    checks: &[check],
    ..Rule::DEFAULTS
};

sentences! {
    enum CrowdSeen {
        Misfires { triggers: Count, at: At, misfires: u64 } =>
            "{triggers:-} triggers are due at {at}, and about {misfires} of them will misfire",
            "{triggers} 个触发器在 {at} 到期，其中约 {misfires} 个会 misfire";
        MustBeQuick { triggers: Count, at: At, longest: Micros } =>
            "{triggers:-} triggers are due at {at}, and some will misfire unless their jobs take under {longest} each",
            "{triggers} 个触发器在 {at} 到期，除非每个任务都在 {longest} 内完成，否则会有一部分 misfire";
        LastTime { started: u64, missed: u64, per_s: f64, threshold: Micros } =>
            "The last time, {started} of them started within the misfire threshold and {missed} did not. That is about {per_s} a second, with a threshold of {threshold}.",
            "上一次到期时，其中 {started} 个在 misfire 阈值内启动，{missed} 个没有。按 {threshold} 的阈值计算，约为每秒 {per_s} 个。";
        Assumed { workers: u64, nodes: u64, threshold: Micros } =>
            "This assumes {workers} workers on {nodes} node{nodes:#} and a misfire threshold of {threshold}, which are Quartz's defaults unless the application's files, --workers or --misfire-threshold gave others. The snapshot does not show how long the jobs take.",
            "这里按 {nodes} 个节点共 {workers} 个工作线程、misfire 阈值 {threshold} 估算；应用的文件、--workers 和 --misfire-threshold 没有给出的值，取 Quartz 的默认值。快照看不出任务的耗时。";
        ThresholdAssumed { threshold: Micros } =>
            "The threshold of {threshold} is assumed, as Quartz's default. If it is another, so is the pace: give it with --misfire-threshold.",
            "{threshold} 的阈值只是按 Quartz 的默认值假定的。若实际的阈值不同，速度也随之不同，请用 --misfire-threshold 指定。";
        Policy { class: String, skipping: u64 } =>
            "The largest class is {class}. After a misfire {skipping} of the triggers are skipped, and the others run late.",
            "其中最多的是 {class}。发生 misfire 时，{skipping} 个触发器会被跳过，其余的延迟执行。";
        Busiest { triggers: u64 } =>
            "No minute of the coming week is crowded, with {triggers} trigger{triggers:#} in the schedule",
            "调度计划中有 {triggers} 个触发器，未来一周没有过于集中的时刻";
    }

    enum CrowdRemedy {
        Spread { minutes: u64 } =>
            "Spread their fire times over at least {minutes} minutes.",
            "把它们的触发时间分散到至少 {minutes} 分钟内。";
        Wait { threshold: Assignment } =>
            "Until then, {threshold} on every node lets all of them run, though late.",
            "在此之前，可在每个节点上设置 {threshold}，让它们虽有延迟但都能执行。";
        IfSlower =>
            "If the jobs take longer, spread their fire times. A snapshot after that time shows whether any was missed.",
            "如果任务耗时更长，请把触发时间错开。在该时刻之后再采集一份快照，就能看出是否有任务错过。";
    }
}

const EXPECTED: Text = Text(
    "No minute stands out in schedule.csv, and the snapshot after that time has no missed-firings.",
    "schedule.csv 中不再有突出的时刻，该时刻之后的快照中也没有 missed-firings。",
);

/// The `threadCount` of Quartz's and Spring Boot's default configuration.
const DEFAULT_WORKERS: u64 = 10;
/// A job that does real work, such as a query or a call, can easily take this long.
const PLAUSIBLE_JOB_MS: u64 = 1_000;
/// A load that is the same in every minute is no crowd: a snapshot sees it at any time, and spreading cannot lessen it.
const CROWD_RATIO: u64 = 3;
/// Fewer misses than Quartz handles in one pass may have reasons of their own, and do not measure the scheduler's pace.
const LEAST_MISSED: u64 = 20;
/// The advice leaves this much room for a slower night.
const HEADROOM: u64 = 2;

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let found: Vec<Finding> =
            context.schedulers().iter().filter_map(|scheduler| finding(&context, scheduler)).collect();
        if found.is_empty() {
            let proof = context
                .proof(CrowdSeen::Busiest { triggers: schedule::known_triggers(&context) }, vec![figure(Count::ZERO)]);
            context.conclude(&mut claims, Vec::new(), schedule::lacks_schedule(&context), proof);
        }
        claims.findings.extend(found);
    }
    claims
}

fn figure(triggers: Count) -> Figure {
    let measure =
        if triggers.is_lower_bound { Measure::TriggersDueTogetherAtLeast } else { Measure::TriggersDueTogether };
    Figure { measure, value: triggers.value as f64 }
}

/// The first of the week's fullest minutes, if it stands out.
fn peak(schedule: &Schedule) -> Option<Minute<'_>> {
    let week = Some(schedule).filter(|schedule| schedule.triggers() > LEAST_MISSED)?.week();
    let mean = week.iter().fold(0, |sum, minute| minute.triggers.saturating_add(sum)) / WEEK_MINUTES as u64;
    let peak = week.into_iter().rev().max_by_key(|minute| minute.triggers)?;
    (peak.triggers / CROWD_RATIO >= mean).then_some(peak)
}

fn triggers<'a>(groups: impl Iterator<Item = &'a &'a Group>) -> u64 {
    groups.fold(0, |sum, group| group.triggers.saturating_add(sum))
}

fn finding(context: &SnapshotContext, scheduler: &Scheduler) -> Option<Finding> {
    let schedule = scheduler.schedule.as_ref()?;
    let peak = peak(schedule)?;
    let is_due = |group: &&Group| group.minutes(peak.start_ms..peak.start_ms + MINUTE_MS).next().is_some();
    let crowd: Vec<&Group> = schedule.groups.iter().filter(is_due).collect();
    let (missed, started) = last_time(&crowd, schedule.at_ms);
    let nodes = scheduler.live_nodes().max(1) as u64;
    let workers = context.set.workers_per_node.unwrap_or(DEFAULT_WORKERS).saturating_mul(nodes);
    let threshold_ms = context.set.misfire_threshold_ms.max(1);
    let threshold = Micros::from_ms(threshold_ms);
    let longest_ms = workers.saturating_mul(threshold_ms.unsigned_abs()) / peak.triggers.max(1);
    let due = peak.triggers;
    let at = At { epoch_us: peak.start_ms * 1000 };
    let due_together = Count { value: due, is_lower_bound: schedule.is_partial() };
    let can_misfire = triggers(crowd.iter().filter(|group| !group.ignores_misfires));
    let (severity, summary, basis, remedy) = if missed >= LEAST_MISSED && (1..due).contains(&started) {
        let per_s = started as f64 * 1e3 / threshold_ms as f64;
        let minutes = (due.saturating_mul(HEADROOM) as f64 / per_s / 60.0).ceil() as u64;
        let setting = Setting { name: "jobStore.misfireThreshold", client: context.set.client() };
        let longer = Assignment::new(setting, minutes.saturating_mul(MINUTE_MS.unsigned_abs()));
        (
            Severity::Warning,
            CrowdSeen::Misfires { triggers: due_together, at, misfires: can_misfire.min(due - started) },
            CrowdSeen::LastTime { started, missed, per_s, threshold },
            vec![CrowdRemedy::Spread { minutes }, CrowdRemedy::Wait { threshold: longer }],
        )
    } else if longest_ms < PLAUSIBLE_JOB_MS && can_misfire > 0 {
        (
            Severity::Info,
            CrowdSeen::MustBeQuick { triggers: due_together, at, longest: (longest_ms * 1000).into() },
            CrowdSeen::Assumed { workers, nodes, threshold },
            vec![CrowdRemedy::IfSlower],
        )
    } else {
        return None;
    };
    let skipping = triggers(crowd.iter().filter(|group| group.skips_misfires));
    let mut evidence = context.saw_all([basis, CrowdSeen::Policy { class: peak.top_class.to_owned(), skipping }]);
    let rests_on_assumption = context.set.is_threshold_assumed && severity > Severity::Info;
    evidence.extend(context.saw_all(rests_on_assumption.then_some(CrowdSeen::ThresholdAssumed { threshold })));
    evidence.extend(schedule::note_on_gap(context.view, scheduler));
    Some(Finding {
        severity,
        confidence: if severity == Severity::Info { Confidence::Possible } else { Confidence::Likely },
        table: Some(Table::Triggers),
        figures: vec![figure(due_together)],
        evidence,
        remedy: remedy.into_iter().map(boxed).collect(),
        expected: Some(EXPECTED),
        check_sql: probes::busiest_times(context.set),
        ..context.finding(None, Some(scheduler), summary)
    })
}

/// How many of the crowd's triggers missed their time when the most of them did, and how many fired on time in that
/// minute. After an outage none did, which says nothing of the scheduler's pace.
fn last_time(crowd: &[&Group], now_ms: i64) -> (u64, u64) {
    let missed_minute = |group: &Group| group.misses(now_ms).next().map(|miss| miss.due_ms.1 / MINUTE_MS);
    let outcomes: Vec<_> = crowd.iter().map(|group| (group, missed_minute(group))).collect();
    let worst = outcomes.iter().filter(|(_, missed)| missed.is_some()).max_by_key(|(group, _)| group.triggers);
    let Some(&(_, minute)) = worst else { return (0, 0) };
    let fired_then = |group: &Group| group.previous_ms.map(|(_, at_ms)| at_ms / MINUTE_MS) == minute;
    let missed = outcomes.iter().filter(|(_, missed)| *missed == minute);
    let started = outcomes.iter().filter(|(group, missed)| missed.is_none() && fired_then(group));
    (triggers(missed.map(|(group, _)| *group)), triggers(started.map(|(group, _)| *group)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::diagnosis::testing::*;

    fn crowd(script: Script) -> Option<String> {
        said(&Inputs::snapshot(&script))
    }

    fn said(inputs: &Inputs) -> Option<String> {
        let finding = inputs.assess().findings.into_iter().find(|found| found.rule.id == "crowded-schedule")?;
        let sentences = [&*finding.summary.fact].into_iter().chain(finding.remedy.iter().map(|step| &**step));
        Some(sentences.map(|sentence| sentence.text(&Default::default())).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn with_an_unknown_pace_it_says_how_quick_the_jobs_must_be() {
        let daily = |triggers| Script::firing(MySql).daily(triggers, json!({}));
        assert!(crowd(daily(4000)).unwrap().contains("4,000 triggers are due at 2026-03-04 23:00:00"));
        assert!(crowd(daily(4000)).unwrap().contains("under 150 ms each"));
        assert_eq!((verdict(daily(4000)), crowd(daily(600))), (Verdict::Healthy, None));
    }

    #[test]
    fn a_schedule_that_was_read_in_part_gives_a_lower_bound() {
        let script =
            Script::firing(MySql).daily(4000, json!({})).change(json!({"qrtz": "schedule"}), json!({"triggers": 9000}));
        assert!(crowd(script).unwrap().starts_with("At least 4,000 triggers are due"));
    }

    #[test]
    fn the_configuration_replaces_the_defaults() {
        let with = |file| said(&Inputs::snapshot(&Script::firing(MySql).daily(4000, json!({}))).with_application(file));
        assert!(with("org.quartz.threadPool.threadCount = 20\n").unwrap().contains("under 300 ms each"));
        assert!(with("org.quartz.jobStore.misfireThreshold = 12000\n").unwrap().contains("under 30 ms each"));
        assert_eq!(with("org.quartz.jobStore.misfireThreshold = 600000\n"), None);
    }

    #[test]
    fn the_last_time_gives_the_pace_and_the_advice() {
        let skipped = || Script::firing(MySql).daily(300, json!({"misfire": 2})).last_fired(TONIGHT_MS - 2 * DAY_MS);
        let said = crowd(skipped().daily(200, json!({"misfire": 2}))).unwrap();
        assert!(said.contains("about 300 of them will misfire") && said.contains("at least 5 minutes"), "{said}");
        assert!(said.contains("org.quartz.jobStore.misfireThreshold=300000"), "{said}");
        assert_eq!(crowd(skipped()), None, "an outage");
    }

    #[test]
    fn a_large_schedule_that_is_well_spread_is_quiet() {
        let add = |script: Script, minute: i64| {
            let next_ms = TONIGHT_MS + minute * 60_000;
            let cron = format!("0 {minute} * * * ?");
            script.daily(2000, json!({"cron": cron, "next_ms": next_ms, "first_previous_ms": null}))
        };
        assert_eq!(crowd((0..60).fold(Script::firing(MySql), add)), None);
    }
}
