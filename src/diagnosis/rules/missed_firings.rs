use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::diagnosis::prelude::*;
use crate::diagnosis::shared::jobs::LISTED;
use crate::diagnosis::shared::schedule;
use crate::sources::snapshot::{Miss, MissKind};

pub static RULE: Rule = Rule {
    id: "missed-firings",
    title: Text("Jobs missed their time", "任务错过了执行时间"),
    detects: Text(
        "In a snapshot: a trigger's schedule had a time since its last firing and Quartz passed over it, or its last firing was a misfire. This shows until the trigger next fires on time. Paused triggers, those that have never fired, and times that a calendar may exclude do not count. Neither do times within 12 hours of the previous run of a job that may not overlap itself. A trigger that was paused and then resumed leaves the same trace, so the finding is `likely` from 20 triggers, and `possible` for fewer.",
        "快照显示：自上次触发以来，触发器有计划时间被 Quartz 跳过，或者上次触发是 misfire 之后的补跑。在触发器下一次按时触发之前都能发现。已暂停的触发器、从未触发过的触发器、可能被日历排除的时间不计在内；禁止并发的任务，距上次执行不足 12 小时的计划时间也不计在内。暂停后又恢复的触发器会留下同样的痕迹，因此涉及 20 个及以上的触发器时结论为 likely，更少时为 possible。",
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
        FindReason =>
            "If crowded-schedule names that time, follow its advice. Otherwise find out whether the jobs were paused or the scheduler was down at that time.",
            "如果 crowded-schedule 指出了同一时间，请按它的建议处理；否则请查明当时这些任务是否被暂停，或调度器是否停机。";
    }
}

const EXPECTED: Text = Text(
    "A snapshot after these triggers' next time shows no missed run.",
    "在这些触发器的下一次计划时间之后采集的快照中，不再有错过的执行。",
);

/// People pause a job or a few. More triggers than Quartz's misfire handler takes in one pass point to an outage or a crowd.
const LEAST_BURST: u64 = 20;

fn check(evidence: &Evidence) -> Claims {
    let mut claims = Claims::default();
    for context in SnapshotContext::newest(&RULE, &evidence.sets) {
        let found = context.schedulers().iter().flat_map(|scheduler| {
            let (skipped, late): (Vec<_>, Vec<_>) =
                scheduler.schedule.iter().flat_map(|own| own.misses()).partition(|miss| miss.kind == MissKind::Skipped);
            [skipped, late].map(|misses| finding(&context, scheduler, &misses))
        });
        let proof = context
            .proof(MissSeen::Nothing { triggers: schedule::known_triggers(&context) }, vec![figure(Count::ZERO)]);
        context.conclude(&mut claims, found.flatten().collect(), schedule::lacks_schedule(&context), proof);
    }
    claims
}

/// A lower bound has a measure of its own, so that it is never compared with another night's whole count.
fn figure(runs: Count) -> Figure {
    Figure {
        measure: if runs.is_lower_bound { "missed_runs_at_least" } else { "missed_runs" },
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
    let mut classes: Vec<_> = by_class.into_iter().map(|(class, own)| (class, total(own))).collect();
    classes.sort_by_key(|&(_, (runs, _))| Reverse(runs));
    let facts = classes.iter().map(|&(class, (runs, due))| MissSeen::OfClass {
        class: class.to_owned(),
        runs: count(runs),
        due,
    });
    let triggers = misses.iter().map(|miss| miss.group.triggers).fold(0, u64::saturating_add);
    let mut finding = Finding {
        confidence: if triggers >= LEAST_BURST { Confidence::Likely } else { Confidence::Possible },
        table: Some(Table::Triggers),
        periods: vec![due],
        figures: vec![figure(runs)],
        evidence: context.saw_all(facts.take(LISTED).chain([MissSeen::MayBePause])),
        remedy: remedy.into_iter().chain([MissRemedy::FindReason]).map(boxed).collect(),
        expected: Some(EXPECTED),
        check_sql: probes::last_fired_between(context.set, largest.group.previous_ms?, largest.group.next_ms),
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
        assert_eq!(partial.assess().findings[0].figures[0].measure, "missed_runs_at_least");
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
            (json!({"cron": "0 0 * * * ?", "is_nonconcurrent": 1}), "its own job still ran"),
        ] {
            assert!(nightly(fields).is_healthy(), "{reason}");
        }
        assert!(!nightly(json!({"is_nonconcurrent": 1})).is_healthy(), "a daily job has ended by the next day");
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
