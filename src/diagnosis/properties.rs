//! What must hold of every diagnosis, on seeded random logs, snapshots and files of the application.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::json;

use super::testing::*;
use crate::sources::application::testing as application;
use crate::testing::seeded;
use crate::tracking::baseline::Baseline;
use crate::tracking::change::{Change, Status};
use crate::tracking::comparison::compare;
use crate::wording::Wording;

const DAY_S: u32 = 86_400;

#[derive(Clone, Copy, Debug)]
enum Incident {
    MissingIndex,
    Backlog,
    Storm,
    LongHolds,
    SlowHolder,
}

fn incidents() -> impl Strategy<Value = Incident> {
    use Incident::*;
    prop::sample::select(vec![MissingIndex, Backlog, Storm, LongHolds, SlowHolder])
}

/// One turn of a healthy scheduler.
fn turn(log: Inputs, at_s: u32) -> Inputs {
    let at = f64::from(at_s);
    let log = log.by(7, "scheduler").timed(POLL, at, 0.3).timed(LOCK, at + 0.01, 0.2).timed(READ, at + 0.02, 0.1);
    log.timed("COMMIT", at + 0.03, 0.1).timed(COUNT, at + 0.04, 0.2)
}

fn quiet(log: Inputs, seconds: std::ops::Range<u32>) -> Inputs {
    seconds.step_by(30).fold(log, turn)
}

/// One second of an incident that began `age_s` ago. `between` writes what other databases did meanwhile.
fn sick_second(log: Inputs, incident: Incident, at_s: u32, age_s: u32, between: impl Fn(Inputs) -> Inputs) -> Inputs {
    let at = f64::from(at_s);
    let counted = |log: Inputs, rows| if age_s % 60 == 2 { log.rows(COUNT, at_s, rows, 1) } else { log };
    let hold = |log: Inputs, statement_ms: f64| {
        let log = between(log.by(1, "shop").timed(LOCK, at, 0.1)).by(1, "shop");
        let log = log.timed(UPDATE, at + 0.001 + statement_ms / 1e3, statement_ms).timed("COMMIT", at + 0.9, 0.1);
        log.by(2, "scheduler").timed(LOCK, at + 0.901, 880.0).timed("COMMIT", at + 0.902, 0.1)
    };
    match incident {
        Incident::MissingIndex => counted(between(log).rows(POLL, at_s, 50_000, 1), 50_000),
        Incident::Backlog => counted(between(log).rows(POLL, at_s, 50_000, 1), if age_s < 60 { 900 } else { 50_000 }),
        Incident::Storm => between(log).rows(SCAN, at_s, 26_000, 6000).rows(POLL, at_s, 26_000, 1),
        Incident::LongHolds => hold(log, 0.1),
        Incident::SlowHolder => hold(log, 890.0),
    }
}

fn diagnosis(log: &Inputs) -> Vec<String> {
    let findings =
        log.assess().findings.into_iter().filter(|found| found.is_problem() && found.subject.database == "jobs");
    findings
        .map(|found| format!("{:?}", (found.rule.id, found.cause_id(), found.severity, found.confidence, found.calls)))
        .collect()
}

proptest! {
    #![proptest_config(seeded(15))]

    #[test]
    fn quiet_time_changes_no_diagnosis(incident in incidents(), length_s in 20..900_u32, start_s in DAY_S..2 * DAY_S) {
        let with_quiet = |quiet_s: u32| {
            let before = quiet(Inputs::mysql(), start_s - quiet_s..start_s);
            let sick = (0..length_s).fold(before, |log, age_s| sick_second(log, incident, start_s + age_s, age_s, |log| log));
            diagnosis(&quiet(sick, start_s + length_s..start_s + length_s + quiet_s))
        };
        let short = with_quiet(60);
        prop_assert!(!short.is_empty());
        prop_assert_eq!(with_quiet(DAY_S / 4), short);
    }

    #[test]
    fn other_databases_change_no_diagnosis(incident in incidents(), length_s in 20..80_u32, start_s in 0..100_u32) {
        let among = |tenants: u32| {
            let second = |log, age_s| {
                let at = f64::from(start_s + age_s);
                // Each takes its own lock and keeps it, and runs a slow statement.
                let tenant = |log: Inputs, number: u32| {
                    let log = log.in_database(&format!("t{number}")).by(100 + u64::from(number), "other");
                    log.timed(LOCK, at, 0.1).timed(UPDATE, at, 700.0).rows(POLL, start_s + age_s, 9, 1).in_database("jobs")
                };
                sick_second(log, incident, start_s + age_s, age_s, |log| (0..tenants).fold(log, tenant))
            };
            diagnosis(&(0..length_s).fold(Inputs::mysql(), second))
        };
        prop_assert_eq!(among(40), among(0));
    }
}

/// Polls and row locks with these times, one of each in every second.
fn timed_log(is_postgres: bool, times_ms: &[(f64, f64)]) -> Inputs {
    let log = if is_postgres { Inputs::postgres() } else { Inputs::mysql() };
    (0..).zip(times_ms).fold(log, |log, (second, &(poll_ms, lock_ms))| {
        let at = f64::from(second);
        log.timed(POLL, at, poll_ms).timed(READ, at, 0.03).timed(LOCK, at, lock_ms).timed("COMMIT", at, 0.1)
    })
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn slowing_a_poll_or_adding_a_wait_never_brings_health_back(
        is_postgres: bool,
        delays in prop::collection::vec((0..40_usize, any::<bool>(), -1.0..3.5_f64), 30),
    ) {
        let mut times_ms = vec![(0.05, 0.05); 40];
        let mut was_healthy = true;
        prop_assert!(timed_log(is_postgres, &times_ms).is_healthy());
        for (second, is_poll, magnitude) in delays {
            let (poll_ms, lock_ms) = &mut times_ms[second];
            *if is_poll { poll_ms } else { lock_ms } += 10_f64.powf(magnitude);
            let is_healthy = timed_log(is_postgres, &times_ms).is_healthy();
            prop_assert!(was_healthy || !is_healthy);
            was_healthy = is_healthy;
        }
    }
}

/// Each makes a healthy snapshot show something wrong.
const SNAPSHOT_FAULTS: [fn(Script) -> Script; 11] = [
    |script| script.change(json!({"name": "poll"}), json!({"is_hidden": 1})),
    |script| late(script, 6000, 0, HOUR_MS),
    |script| late(script, 5, 0, 30_000),
    |script| late(dead(script), 9, 9, HOUR_MS),
    |script| late(idle(script), 9, 0, 40_000),
    |script| script.last_fired(TONIGHT_MS - 2 * DAY_MS),
    |script| script.in_set(json!({"qrtz": "orphans", "total": 1})),
    |script| script.session(0..12, json!({"id": 1, "is_running": 0})).wait(0..12, 2, 1),
    |script| script.session(0..40, json!({"connections": 85, "user": "web"})),
    |script| script.statement(UPDATE, json!({"rows_examined": 10, "errors": 9})),
    |script| script.statement(READ, json!({"time_us": 9_000_000})),
];
const SLOT_S: u32 = 400;

/// Each is what a node logs of a problem that begins at this time.
const LOGGED_FAULTS: [fn(i64) -> String; 6] = [
    |at_s| {
        application::repeated(at_s..at_s + 10, application::LEAK)
            + &application::repeated(at_s + 10..at_s + 20, application::POOL_TIMEOUT)
    },
    |at_s| application::repeated(at_s..at_s + 20, application::POOL_TIMEOUT),
    |at_s| {
        let failure =
            application::failed_poll("java.sql.SQLException: Lock wait timeout exceeded; try restarting transaction");
        application::repeated(at_s..at_s + 20, &failure)
    },
    |at_s| application::repeated(at_s..at_s + 3, application::MISFIRES),
    |at_s| application::repeated(at_s..at_s + 20, application::CAUGHT_FAILURE),
    |at_s| application::logged(at_s, "Task failed\njava.lang.OutOfMemoryError: Java heap space"),
];
const FAULTY_CONFIGURATION: &str = "spring.quartz.job-store-type=jdbc\nspring.quartz.jdbc.initialize-schema=always\n";

/// Evidence of a problem. One in a log lies in a time slot, and one in a snapshot is in the first or the second.
#[derive(Clone, Copy, Debug)]
enum Fault {
    Log(Incident, u32),
    Snapshot(usize, usize),
    ApplicationLog(usize, u32),
    Dump,
    Configuration,
}

fn faults() -> impl Strategy<Value = Fault> {
    prop_oneof![
        (incidents(), 0..4_u32).prop_map(|(incident, slot)| Fault::Log(incident, slot)),
        (0..SNAPSHOT_FAULTS.len(), 0..2_usize).prop_map(|(fault, snapshot)| Fault::Snapshot(fault, snapshot)),
        (0..LOGGED_FAULTS.len(), 0..4_u32).prop_map(|(fault, slot)| Fault::ApplicationLog(fault, slot)),
        prop::sample::select(vec![Fault::Dump, Fault::Configuration]),
    ]
}

/// A healthy server with these faults. Without `logs_everything`, its log has only the incidents.
fn mixed(logs_everything: bool, snapshots_s: &[i64], faults: &[Fault]) -> Inputs {
    let mut inputs = Inputs::mysql();
    for slot in 0..4 {
        let start_s = slot * SLOT_S;
        for fault in faults {
            if let Fault::Log(incident, its_slot) = *fault
                && its_slot == slot
            {
                inputs =
                    (0..20).fold(inputs, |log, age_s| sick_second(log, incident, start_s + age_s, age_s, |log| log));
            }
        }
        if logs_everything {
            inputs = quiet(inputs, start_s + 30..start_s + SLOT_S);
        }
    }
    for (position, &start_s) in snapshots_s.iter().enumerate() {
        // Some statement succeeds in each, or a fault that adds a slow one would be the first evidence against failures.
        let healthy = Script::firing(MySql).statement(READ, json!({"id": "quick"}));
        let daily = json!({"cron": null, "zone": null, "interval_ms": DAY_MS, "misfire": 0});
        let healthy = healthy.daily(40, daily).last_fired(TONIGHT_MS - DAY_MS);
        let script = faults.iter().fold(healthy, |script, fault| match *fault {
            Fault::Snapshot(fault, its_index) if its_index == position => SNAPSHOT_FAULTS[fault](script),
            _ => script,
        });
        inputs = inputs.with_snapshot(start_s, &script);
    }
    application_files(faults).iter().fold(inputs, |inputs, file| inputs.with_application(file))
}

/// The application sends only the files that have one of these faults.
fn application_files(faults: &[Fault]) -> Vec<String> {
    let logged: BTreeSet<(u32, usize)> = faults
        .iter()
        .filter_map(|fault| if let Fault::ApplicationLog(fault, slot) = *fault { Some((slot, fault)) } else { None })
        .collect();
    let records: String = logged
        .iter()
        .map(|&(slot, fault)| LOGGED_FAULTS[fault](i64::from(slot * SLOT_S) + 30 * fault as i64 + 1))
        .collect();
    let log = (!logged.is_empty()).then(|| application::started(0, "a") + &records);
    let dump = faults.iter().any(|fault| matches!(fault, Fault::Dump)).then(|| {
        let frames = [application::FOR_CONNECTION, "shop.ExportJob.execute(ExportJob.java:8)"];
        application::dump(i64::from(4 * SLOT_S), application::FOR_WORKER, &frames)
    });
    let configuration =
        faults.iter().any(|fault| matches!(fault, Fault::Configuration)).then(|| FAULTY_CONFIGURATION.to_owned());
    [log, dump, configuration].into_iter().flatten().collect()
}

/// The baseline that a run on `inputs` leaves, and its changes.
fn changes(inputs: &Inputs, baseline: &Baseline) -> (Baseline, Vec<Change>) {
    let (analysis, assessment) = inputs.analyse(&inputs.files());
    let assessments = [assessment];
    let findings = super::ranked(&analysis.servers, &assessments);
    let (comparison, problems) = compare(baseline, &findings, (&analysis, &assessments), None);
    (Baseline { problems: problems.open, ..Baseline::default() }, comparison.changes)
}

/// The rules of the problems in `baseline` that a run on `inputs` calls fixed.
fn fixed(inputs: &Inputs, baseline: &Baseline) -> BTreeSet<String> {
    let fixed = changes(inputs, baseline).1.into_iter().filter(|change| change.status == Status::Fixed);
    fixed.map(|change| change.rule).collect()
}

fn in_words(inputs: &Inputs, files: &[&[u8]]) -> Vec<String> {
    let assessment = inputs.analyse(files).1;
    let seen = assessment.findings.iter().flat_map(|finding| finding.evidence.iter().chain([&finding.summary]));
    let facts = seen.map(|seen| &seen.fact).chain(&assessment.reason).map(|fact| fact.text(&Wording::default()));
    facts.chain(assessment.checklist.iter().map(|check| format!("{:?}", check.status))).collect()
}

/// Problems, and the checks whose titles a reader would take to deny them. It is written from the titles, and not from
/// what the rules declare.
const DENIED_CHECKS: [(&[&str], &[&str]); 5] = [
    (&["scheduler-stalled"], &["trigger-backlog", "missed-firings", "stuck-triggers"]),
    (&["misfires", "missed-firings", "trigger-backlog", "stuck-triggers"], &["trigger-backlog", "missed-firings"]),
    (&["lock-wait", "pool-pressure", "statement-failure"], &["trigger-backlog"]),
    (&["lock-failure"], &["statement-failure"]),
    (&["lock-failure:timeout"], &["lock-wait"]),
];

fn snapshot_times_s() -> impl Strategy<Value = Vec<i64>> {
    prop::collection::btree_set(0..200_i64, 1..=2).prop_map(|tens| tens.into_iter().map(|ten| 10 * ten).collect())
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn more_evidence_of_a_problem_never_gives_healthy_or_fixed(
        logs_everything: bool,
        snapshots_s in snapshot_times_s(),
        earlier in prop::collection::vec(faults(), 3),
        added in prop::collection::vec(faults(), 3),
    ) {
        let (baseline, _) = changes(&mixed(logs_everything, &snapshots_s, &earlier), &Baseline::default());
        let with = |count: usize| mixed(logs_everything, &snapshots_s, &added[..count]);
        prop_assert!(with(0).is_healthy());
        for count in 1..=added.len() {
            // A newer snapshot may show that a state which the older one saw has ended.
            let may_have_ended = |fault: &Fault| matches!(*fault, Fault::Snapshot(_, index) if index + 1 != snapshots_s.len());
            prop_assert!(!with(count).is_healthy() || (with(count - 1).is_healthy() && may_have_ended(&added[count - 1])));
            prop_assert!(fixed(&with(count), &baseline).is_subset(&fixed(&with(count - 1), &baseline)));
        }
    }

    #[test]
    fn no_problem_is_new_again_when_its_sources_go_and_come_back(
        snapshots_s in snapshot_times_s(),
        faults in prop::collection::vec(faults(), 1..5),
        nights in prop::collection::vec(any::<[bool; 3]>(), 3),
    ) {
        let with = |[has_log, has_snapshots, has_application]: [bool; 3]| {
            let comes = |fault: &Fault| match fault {
                Fault::Log(..) => has_log,
                Fault::Snapshot(..) => has_snapshots,
                Fault::ApplicationLog(..) | Fault::Dump | Fault::Configuration => has_application,
            };
            let faults: Vec<Fault> = faults.iter().copied().filter(comes).collect();
            // A statement of the application's keeps the server in the run, and tells nothing about Quartz.
            mixed(false, if has_snapshots { &snapshots_s } else { &[] }, &faults).timed("SELECT 1 FROM orders", 2100.0, 1500.0)
        };
        let (mut baseline, _) = changes(&with([true; 3]), &Baseline::default());
        let mut is_any_fixed = false;
        for sources in nights.into_iter().chain([[true; 3]]) {
            let (next, changes) = changes(&with(sources), &baseline);
            let new: Vec<&str> = changes.iter().filter(|change| change.status == Status::New).map(|change| &*change.rule).collect();
            // A problem that one source has shown may be over by the evidence of another, and is then news when it returns.
            prop_assert!(new.is_empty() || is_any_fixed, "{:?} with {:?}", new, sources);
            is_any_fixed |= changes.iter().any(|change| change.status == Status::Fixed);
            baseline = next;
        }
    }

    #[test]
    fn no_check_passes_beside_a_finding_that_denies_it(
        logs_everything: bool,
        snapshots_s in snapshot_times_s(),
        faults in prop::collection::vec(faults(), 1..4),
    ) {
        let sound = mixed(true, &snapshots_s, &[]).assess().checklist;
        for id in DENIED_CHECKS.iter().flat_map(|(_, checks)| *checks) {
            prop_assert!(sound.iter().any(|check| check.rule.id == *id && check.status == CheckStatus::Passed), "{}", id);
        }
        let assessment = mixed(logs_everything, &snapshots_s, &faults).assess();
        let status = |id: &str| assessment.checklist.iter().find(|check| check.rule.id == id).map(|check| check.status);
        let problems = assessment.findings.iter().filter(|finding| finding.is_problem());
        for problem in problems.flat_map(super::Finding::with_effects) {
            let id = problem.rule.id;
            prop_assert!(status(id).is_none_or(|status| status == CheckStatus::Failed), "{}", id);
            for denied in DENIED_CHECKS.iter().filter(|(labels, _)| problem.is_any_of(labels)).flat_map(|(_, checks)| *checks) {
                prop_assert!(status(denied).is_some_and(|status| status != CheckStatus::Passed), "{} beside {}", denied, id);
            }
        }
    }

    #[test]
    fn the_order_of_the_inputs_changes_nothing(
        logs_everything: bool,
        snapshots_s in snapshot_times_s(),
        faults in prop::collection::vec(faults(), 0..4),
    ) {
        let inputs = mixed(logs_everything, &snapshots_s, &faults);
        let mut files = inputs.files();
        let expected = in_words(&inputs, &files);
        files.reverse();
        prop_assert_eq!(in_words(&inputs, &files), expected.clone());
        files.rotate_left(1);
        prop_assert_eq!(in_words(&inputs, &files), expected);
    }
}
