//! What must hold of every diagnosis, on seeded random logs.

use proptest::prelude::*;

use super::testing::{COUNT, Inputs, LOCK, POLL, READ, SCAN, UPDATE};
use crate::testing::seeded;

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
        let (mut times_ms, mut was_healthy) = (vec![(0.05, 0.05); 40], true);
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
