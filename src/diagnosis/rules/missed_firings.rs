use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::schedule;
use crate::measures::grow;
use crate::sources::snapshot::{LEAST_BURST, Miss, MissKind};

pub static RULE: Rule = Rule {
    id: "missed-firings",
    title: Text("Jobs missed their time", "任务错过了执行时间"),
    detects: Text(
        "A trigger's schedule had a time since its last firing and Quartz passed over it, or its last firing was a misfire. This shows until the trigger next fires on time.",
        "自上次触发以来，触发器有计划时间被 Quartz 跳过，或者上次触发是 misfire 之后的补跑。在触发器下一次按时触发之前都能发现。",
    ),
    thresholds: &[
        Threshold {
            source: Source::Snapshot,
            measure: Text("Triggers with such a trace, for a `possible` finding", "结论为 possible 所需的触发器数"),
            value: Text("1", "1 个"),
        },
        Threshold {
            source: Source::Snapshot,
            measure: Text("Triggers with such a trace, for a `likely` finding", "结论为 likely 所需的触发器数"),
            value: Text("20", "20 个"),
        },
    ],
    notes: &[
        Text(
            "A trigger that was paused and then resumed leaves the same trace. Paused triggers do not count.",
            "暂停后又恢复的触发器会留下同样的痕迹。已暂停的触发器不计在内。",
        ),
        Text(
            "A trigger that has never fired is counted from its START_TIME, or from the start of the youngest node if that is later. A START_TIME that is over a month old is not trusted alone.",
            "从未触发过的触发器从 START_TIME 算起；若最新的节点启动得更晚，则从该节点启动时算起。早于一个月的 START_TIME 不单独作为依据。",
        ),
        Text(
            "Triggers whose earlier times cannot be judged, as a calendar may exclude them, are counted, and the check then does not pass.",
            "此前的计划时间无法判断的触发器（例如可能被日历排除）会单独计数，此时该项检查不算通过。",
        ),
        Text(
            "Where two snapshots are analysed together, a cron trigger whose time zone has changed between them is `info`.",
            "同时分析两份快照时，若 cron 触发器的时区发生了变化，会给出 info 级别的提示。",
        ),
    ],
    example: Text(
        "The scheduler \"main\" skipped 4,319 runs, due at 2026-12-28 12:57:00 to 2026-12-31 12:55:00 UTC",
        "调度器“main”跳过了 4,319 次执行，计划时间为 2026-12-28 12:57:00 至 2026-12-31 12:55:00 UTC",
    ),
    hurts: Text(
        "Quartz raises no error for a misfire, so work can stay undone for days before anybody notices.",
        "Quartz 不会为 misfire 报错，漏掉的工作可能过很多天才被发现。",
    ),
    remedy: Text(
        "Run the skipped work by hand if it is still needed. Find out why the scheduler was stopped or behind at that time.",
        "如果仍有必要，请手工补跑被跳过的任务，并查明当时调度器为何停止或落后。",
    ),
    causes: MissCause::ALL,
    check_title: Some(Text("No run was skipped or late", "没有被跳过或延迟的执行")),
    tells_of_jobs: true,
    refuted_by: &["scheduler-stalled", "misfires", "trigger-backlog", "stuck-triggers"],
    checks: &[check],
    ..Rule::DEFAULTS
};

causes! {
    enum MissCause {
        Skipped = "skipped" =>
            "These triggers were paused, or were not started within the misfire threshold. Their misfire policy is to wait for the next time.",
            "这些触发器曾被暂停，或没有在 misfire 阈值内启动，而它们的 misfire 策略是等待下一次计划时间。";
        Late = "late" =>
            "These triggers were paused, or were not started within the misfire threshold. Quartz then ran each once as soon as it could.",
            "这些触发器曾被暂停，或没有在 misfire 阈值内启动，Quartz 随后各补跑了一次。";
        ZoneChanged = "zone-changed" =>
            "A cron trigger takes the default time zone of the JVM that schedules it, unless it is given one.",
            "cron 触发器若没有指定时区，会采用调度它的 JVM 的默认时区。";
    }
}

sentences! {
    enum MissSeen {
        Skipped { name: String, runs: Count, due: Span } =>
            "The scheduler \"{name}\" skipped {runs} run{runs:#}, due at {due}",
            "调度器“{name}”跳过了 {runs} 次执行，计划时间为 {due}";
        Late { name: String, runs: Count, due: Span, lateness: Micros } =>
            "The scheduler \"{name}\" started {runs} run{runs:#} late, by {lateness} or more at worst, due at {due}",
            "调度器“{name}”有 {runs} 次执行延迟启动，最长至少 {lateness}，计划时间为 {due}";
        OfClass { class: String, runs: Count, due: Span } =>
            "The class {class} has {runs} of them, due at {due}.",
            "其中 {runs} 次属于 {class}，计划时间为 {due}。";
        NeverFired { runs: u64 } =>
            "{runs} of them would have been a trigger's first. A trigger that was rescheduled with its old start time looks the same.",
            "其中 {runs} 次属于从未触发过的触发器。沿用旧的开始时间重新调度的触发器也会有同样的表现。";
        AgeAssumed { runs: u64 } =>
            "{runs} of them are of triggers that have never fired, while others of their schedule did. The snapshot's older script does not show when they were created, so they are assumed to have existed then.",
            "其中 {runs} 次属于从未触发过的触发器，而调度计划相同的其他触发器已经触发。快照的脚本版本较旧，看不出它们的创建时间，因此假定它们当时已经存在。";
        MayBeOverrun { runs: u64 } =>
            "{runs} of them are of jobs that may not overlap themselves, whose previous run may still have been going.",
            "其中 {runs} 次属于禁止并发的任务，当时它们的上一次执行可能尚未结束。";
        Unjudged { triggers: u64 } =>
            "{triggers} trigger{triggers:#} could not be judged, for a calendar or for not having fired yet",
            "有 {triggers} 个触发器因带有日历或尚未触发过而无法判断";
        OthersUnjudged { triggers: u64 } =>
            "The earlier times of {triggers} trigger{triggers:#} could not be judged, for a calendar or for not having fired yet.",
            "有 {triggers} 个触发器因带有日历或尚未触发过，其更早的计划时间无法判断。";
        ZoneChanged { triggers: u64, class: String, before: String, after: String } =>
            "The time zone of {triggers} trigger{triggers:#} of {class} has changed from {before} to {after}",
            "{class} 的 {triggers} 个触发器的时区从 {before} 变成了 {after}";
        MayBePause =>
            "The snapshot cannot tell a misfire from a pause, because Quartz applies the misfire policy to a trigger when it is resumed.",
            "快照无法区分 misfire 和暂停，因为触发器恢复时，Quartz 同样会对它执行 misfire 策略。";
        Nothing { triggers: u64 } =>
            "Among {triggers} trigger{triggers:#}, none shows a skipped or late run",
            "{triggers} 个触发器都没有被跳过或延迟的执行";
    }

    enum MissRemedy {
        RunByHand =>
            "If the work is still needed, call triggerJob for the jobs that the check SQL lists. A trigger that must never be skipped needs a misfire policy that fires it late.",
            "如果这些工作仍需完成，请对检查 SQL 列出的任务调用 triggerJob。不允许被跳过的触发器，应改用会补跑的 misfire 策略。";
        SetZone =>
            "They now fire at other times. If that was not intended, give every node the same -Duser.timezone, or each trigger its zone.",
            "它们的触发时间随之改变。若并非有意为之，请给每个节点设置相同的 -Duser.timezone，或为每个触发器指定时区。";
        FindReason =>
            "If crowded-schedule names that time, follow its advice. Otherwise find out whether the jobs were paused or the scheduler was down at that time.",
            "如果 crowded-schedule 指出了同一时间，请按它的建议处理；否则请查明当时这些任务是否被暂停，或调度器是否停机。";
    }
}

const EXPECTED: Text = Text(
    "A snapshot after these triggers' next time shows no missed run.",
    "在这些触发器的下一次计划时间之后采集的快照中，不再有错过的执行。",
);

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let found = context.schedulers().iter().flat_map(|scheduler| {
            let (skipped, late): (Vec<_>, Vec<_>) = scheduler
                .schedule
                .iter()
                .flat_map(|schedule| schedule.misses())
                .partition(|miss| miss.kind == MissKind::Skipped);
            [skipped, late].map(|misses| finding(&context, scheduler, &misses))
        });
        let proof = context
            .proof(MissSeen::Nothing { triggers: schedule::known_triggers(&context) }, vec![figure(Count::ZERO)]);
        let unjudged = schedule::unjudged_triggers(&context).map(|triggers| MissSeen::Unjudged { triggers });
        let inconclusive = schedule::lacks_schedule(&context).or(unjudged.map(Inconclusive::unknown));
        context.conclude(&mut claims, found.flatten().collect(), inconclusive, proof);
        claims.findings.extend(context.schedulers().iter().filter_map(|scheduler| changed_zone(&context, scheduler)));
    }
    claims
}

/// The triggers of each class and expression, by their time zone.
fn zones(scheduler: &Scheduler) -> BTreeMap<(&str, &str), BTreeMap<&str, u64>> {
    let mut zones = BTreeMap::<_, BTreeMap<_, u64>>::new();
    for group in scheduler.schedule.iter().flat_map(|schedule| &schedule.groups) {
        let Some((expression, zone)) = &group.cron else { continue };
        grow(zones.entry((&*group.class, &**expression)).or_default().entry(&**zone).or_default(), group.triggers);
    }
    zones
}

/// A zone that is new to a class and an expression, where another has gone since the snapshot before.
fn changed_zone(context: &SnapshotContext, scheduler: &Scheduler) -> Option<Finding> {
    let earlier = context.set.snapshots.iter().nth_back(1)?;
    let before = zones(earlier.tables.schedulers.iter().find(|earlier| earlier.name == scheduler.name)?);
    let mut moved = BTreeMap::<_, u64>::new();
    for (key @ (class, _), now) in zones(scheduler) {
        let Some(then) = before.get(&key) else { continue };
        let gone = then.keys().find(|zone| !now.contains_key(*zone));
        if let Some((gone, (new, triggers))) = gone.zip(now.iter().find(|(zone, _)| !then.contains_key(*zone))) {
            grow(moved.entry((class, *gone, *new)).or_default(), *triggers);
        }
    }
    let ((class, before, after), triggers) = moved.into_iter().max_by_key(|&(_, triggers)| triggers)?;
    let summary = MissSeen::ZoneChanged { triggers, class: class.into(), before: before.into(), after: after.into() };
    Some(Finding {
        severity: Severity::Info,
        remedy: vec![boxed(MissRemedy::SetZone)],
        ..context.finding(Some(MissCause::ZoneChanged.cause()), Some(scheduler), summary)
    })
}

/// A lower bound has a measure of its own, so that it is never compared with another night's whole count.
fn figure(runs: Count) -> Figure {
    Figure {
        measure: if runs.is_lower_bound { Measure::MissedRunsAtLeast } else { Measure::MissedRuns },
        value: runs.value as f64,
    }
}

/// How many runs these are, and when they were due.
fn total<'a>(misses: impl IntoIterator<Item = &'a Miss<'a>>) -> (u64, Span) {
    misses.into_iter().fold((0, Span::default()), |(runs, mut due), miss| {
        due.merge(&Span::between(miss.due_ms.0 * 1000, miss.due_ms.1 * 1000));
        (miss.runs.saturating_add(runs), due)
    })
}

/// `misses` are all of one kind.
fn finding(context: &SnapshotContext, scheduler: &Scheduler, misses: &[Miss]) -> Option<Finding> {
    let largest = misses.iter().max_by_key(|miss| miss.runs)?;
    let name = scheduler.name.clone();
    let is_lower_bound = scheduler.schedule.as_ref()?.is_partial();
    let count = |value| Count { value, is_lower_bound };
    let (runs, due) = total(misses);
    let runs = count(runs);
    let lateness = Micros::from_ms(misses.iter().map(|miss| miss.lateness_ms).max()?);
    let (cause, summary, remedy) = match largest.kind {
        MissKind::Skipped => (MissCause::Skipped, MissSeen::Skipped { name, runs, due }, Some(MissRemedy::RunByHand)),
        MissKind::Late => (MissCause::Late, MissSeen::Late { name, runs, due, lateness }, None),
    };
    let mut by_class: BTreeMap<&str, Vec<&Miss>> = BTreeMap::new();
    misses.iter().for_each(|miss| by_class.entry(&miss.group.class).or_default().push(miss));
    let mut classes: Vec<_> = by_class.into_iter().map(|(class, of_class)| (class, total(of_class))).collect();
    classes.sort_by_key(|&(_, (runs, _))| Reverse(runs));
    let facts = classes.iter().map(|&(class, (runs, due))| MissSeen::OfClass {
        class: class.to_owned(),
        runs: count(runs),
        due,
    });
    let certain = misses.iter().filter(|miss| !miss.group.has_unknown_start());
    let triggers = certain.map(|miss| miss.group.triggers).fold(0, u64::saturating_add);
    let runs_of =
        |is_counted: fn(&&Miss) -> bool| Some(total(misses.iter().filter(is_counted)).0).filter(|&runs| runs > 0);
    let kinds = [
        runs_of(|miss| miss.group.previous_ms.is_none() && !miss.group.has_unknown_start())
            .map(|runs| MissSeen::NeverFired { runs }),
        runs_of(|miss| miss.group.has_unknown_start()).map(|runs| MissSeen::AgeAssumed { runs }),
        runs_of(|miss| miss.may_be_overrun).map(|runs| MissSeen::MayBeOverrun { runs }),
        (scheduler.schedule.as_ref().map(|schedule| schedule.unjudged_triggers()))
            .filter(|&triggers| triggers > 0)
            .map(|triggers| MissSeen::OthersUnjudged { triggers }),
    ];
    let mut finding = Finding {
        confidence: if triggers >= LEAST_BURST { Confidence::Likely } else { Confidence::Possible },
        table: Some(Table::Triggers),
        periods: vec![due],
        figures: vec![figure(runs)],
        evidence: context.saw_all(facts.take(LISTED).chain(kinds.into_iter().flatten()).chain([MissSeen::MayBePause])),
        remedy: remedy.into_iter().chain([MissRemedy::FindReason]).map(boxed).collect(),
        expected: Some(EXPECTED),
        check_sql: probes::last_fired_between(context.set, largest.group.previous_ms, largest.group.next_ms),
        ..context.finding(Some(cause.cause()), Some(scheduler), summary)
    };
    finding.evidence.extend(schedule::note_on_gap(context.view, scheduler));
    if let [(only, _)] = classes[..] {
        finding.subject.about = About::Task { job_class: only.to_owned() };
    }
    Some(finding)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::diagnosis::testing::*;

    /// Forty daily triggers that last fired on the day before yesterday, unless `fields` say otherwise.
    fn nightly(fields: Value) -> Inputs {
        let script = Script::firing(MySql).daily(40, json!({"misfire": 2})).last_fired(TONIGHT_MS - 2 * DAY_MS);
        Inputs::snapshot(&script.change(json!({"qrtz": "group"}), fields))
    }

    #[test]
    fn each_time_between_the_last_firing_and_the_next_was_skipped() {
        assert_eq!(nightly(json!({})).findings(), ["missed-firings:skipped likely"]);
        assert!(nightly(json!({})).summary().contains("skipped 40 runs, due at 2026-03-03 23:00:00"));
        assert!(nightly(json!({"cron": "0 0 11,23 * * ?"})).summary().contains("skipped 80 runs"));
        let simple = json!({"cron": null, "zone": null, "interval_ms": DAY_MS, "misfire": 0});
        assert!(nightly(simple).summary().contains("skipped 40 runs"));
    }

    #[test]
    fn a_run_that_quartz_2_5_never_schedules_was_not_skipped() {
        // The 1st of March is a Sunday, and the 1st of April a Wednesday.
        let monday_ms = TONIGHT_MS - 2 * DAY_MS - 12 * 3_600_000;
        let twice = |cron: &str, next_days: i64| {
            let next_ms = monday_ms + next_days * DAY_MS;
            nightly(
                json!({"cron": cron, "first_previous_ms": monday_ms, "last_previous_ms": monday_ms, "next_ms": next_ms}),
            )
        };
        assert!(twice("0 0 11,23 1W * ?", 30).is_healthy());
        assert_eq!(twice("0 0 11,23 2W * ?", 31).findings(), ["missed-firings:skipped likely"]);
    }

    #[test]
    fn a_firing_between_the_seconds_of_a_schedule_was_late() {
        let late =
            Inputs::snapshot(&Script::firing(MySql).daily(40, json!({})).last_fired(TONIGHT_MS - DAY_MS + 95_123));
        assert_eq!(late.findings(), ["missed-firings:late likely"]);
        assert!(late.summary().contains("40 runs late, by 95.1 s or more"));
    }

    #[test]
    fn thousands_of_skipped_runs_are_counted_exactly() {
        let every_minute = [
            json!({"triggers": 1, "cron": "0 * * * * ?"}),
            json!({"triggers": 1, "cron": null, "zone": null, "interval_ms": 60_000, "misfire": 0}),
        ];
        for fields in every_minute {
            let script = Script::firing(MySql).daily(1, json!({"misfire": 2})).last_fired(TONIGHT_MS - 4 * DAY_MS);
            let script = script.change(json!({"qrtz": "group"}), fields);
            let script = script.change(json!({"qrtz": "group"}), json!({"next_ms": TONIGHT_MS - DAY_MS}));
            let summary = Inputs::snapshot(&script).summary();
            assert!(
                summary.contains("skipped 4,319 runs, due at 2026-02-28 23:01:00 to 2026-03-03 22:59:00"),
                "{summary}"
            );
        }
    }

    #[test]
    fn a_schedule_that_was_read_in_part_gives_a_lower_bound() {
        let partial = nightly(json!({"triggers": 1}));
        assert!(partial.summary().contains("skipped at least 1 run,"));
        assert_eq!(partial.assess().findings[0].figures[0].measure.id(), "missed_runs_at_least");
    }

    #[test]
    fn one_trigger_may_as_well_have_been_paused_and_resumed() {
        let one = |misfire: i64| Script::firing(MySql).daily(1, json!({"misfire": misfire}));
        for (script, expected) in [
            (one(2).last_fired(TONIGHT_MS - 2 * DAY_MS), "missed-firings:skipped possible"),
            (one(0).last_fired(TONIGHT_MS - DAY_MS + 95_123), "missed-firings:late possible"),
        ] {
            let inputs = Inputs::snapshot(&script);
            assert_eq!(inputs.findings(), [expected]);
            let last_fact = inputs.assess().findings[0].evidence.last().unwrap().fact.text(&Default::default());
            assert!(last_fact.contains("cannot tell a misfire from a pause"));
        }
    }

    #[test]
    fn what_has_a_reason_is_no_miss() {
        for (fields, reason) in [
            (json!({"has_calendar": 1}), "a holiday"),
            (json!({"first_previous_ms": null, "last_previous_ms": null}), "created today"),
            (json!({"cron": "0 0 23 ? * MON,WED"}), "not every day"),
            (json!({"cron": "0 0 23 ? * TUE,WED"}), "an edited expression"),
        ] {
            assert!(nightly(fields).is_healthy(), "{reason}");
        }
        assert!(!nightly(json!({"is_nonconcurrent": 1})).is_healthy(), "a daily job has ended by the next day");
    }

    /// Triggers that have never fired, and were created `age_ms` before their time last night.
    fn created(age_ms: i64, node: &str) -> Inputs {
        let start_ms = TONIGHT_MS - DAY_MS - age_ms;
        let fields = json!({"misfire": 2, "first_previous_ms": null, "last_previous_ms": null, "first_start_ms": start_ms, "last_start_ms": start_ms});
        Inputs::snapshot(
            &Script::firing(MySql).daily(40, fields).change(json!({"qrtz": "node"}), json!({"name": node})),
        )
    }

    fn status(inputs: &Inputs) -> CheckStatus {
        inputs.assess().checklist.iter().find(|check| check.rule.id == "missed-firings").unwrap().status
    }

    #[test]
    fn a_trigger_that_has_never_fired_is_counted_from_its_start() {
        assert!(created(HOUR_MS, "a").summary().contains("skipped 40 runs"));
        assert!(created(DAY_MS + HOUR_MS, "a").summary().contains("skipped 80 runs"));
        let after_its_time = created(-60_000, "a");
        assert!(after_its_time.is_healthy() && status(&after_its_time) == CheckStatus::Passed);
    }

    #[test]
    fn what_cannot_be_judged_is_counted_and_passes_no_check() {
        let rescheduled = created(30 * DAY_MS, &format!("host{}", START_MS - HOUR_MS));
        let from_older_script = nightly(json!({"first_previous_ms": null, "last_previous_ms": null}));
        for inputs in
            [rescheduled, created(20_000 * DAY_MS, "a"), from_older_script, nightly(json!({"has_calendar": 1}))]
        {
            let reason = inputs.assess().reason.unwrap().text(&Default::default());
            assert!(reason.starts_with("Healthy") && reason.contains("40 triggers could not be judged"), "{reason}");
            assert_eq!(status(&inputs), CheckStatus::NotChecked);
        }
    }

    #[test]
    fn a_job_that_may_not_overlap_itself_loses_runs_too() {
        let inputs = nightly(json!({"cron": "0 0 * * * ?", "is_nonconcurrent": 1}));
        assert!(inputs.summary().contains("skipped") && inputs.evidence().contains("may not overlap"));
    }

    #[test]
    fn a_zone_that_changed_between_snapshots_is_noted() {
        let in_zone = |zone: &str| Script::firing(MySql).daily(3, json!({"cron": "0/10 * * * * ?", "zone": zone}));
        let summary =
            Inputs::mysql().with_snapshot(0, &in_zone("UTC")).with_snapshot(600, &in_zone("Asia/Shanghai")).summary();
        assert!(summary.contains("of 3 triggers of app.Nightly has changed from UTC to Asia/Shanghai"), "{summary}");
    }

    #[test]
    fn an_expression_that_cannot_be_evaluated_is_counted_and_passes_no_check() {
        for fields in [json!({"zone": "China Standard Time"}), json!({"zone": "Asia/Shanghai"})] {
            let checklist = nightly(fields).assess().checklist;
            let check = checklist.iter().find(|check| check.rule.id == "missed-firings").unwrap();
            assert!(check.status == CheckStatus::NotChecked);
        }
    }
}
