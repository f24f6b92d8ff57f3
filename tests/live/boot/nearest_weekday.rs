//! `W` in a cron expression, on which Debian's Quartz 2.3 and Spring Boot's Quartz 2.5 differ.

use std::path::Path;
use std::process::Command;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use qrtz_digest::harness::certain_fire_times_ms;

use super::build;
use crate::cluster::QUARTZ_JAR;
use crate::process::output;
use crate::run::in_project;

const CASES: usize = 3000;
const MINUTE_MS: i64 = 60_000;
const DAY_MINUTES: i64 = 24 * 60;
const START_OF_2021_MS: i64 = 1_609_459_200_000;

#[test]
#[ignore = "needs Java, Maven and Quartz"]
fn only_the_runs_that_both_releases_schedule_count_as_due() {
    let mut dice = TestRng::from_seed(RngAlgorithm::ChaCha, &[25; 32]);
    let mut case = || {
        let day = dice.random_range(1..=20);
        let day =
            [format!("{day}W"), "1W".to_owned(), "LW".to_owned(), format!("L-{day}W")][dice.random_range(0..4)].clone();
        let time = ["0 0 9", "0 0 9,15", "0 0,30 4-20/8", "10,40 0 0,23"][dice.random_range(0..4)];
        let after_ms = START_OF_2021_MS + dice.random_range(0..700 * DAY_MINUTES) * MINUTE_MS;
        (format!("{time} {day} * ?"), after_ms, after_ms + dice.random_range(1..70 * DAY_MINUTES) * MINUTE_MS)
    };
    let cases: Vec<_> = (0..CASES).map(|_| case()).collect();
    let line =
        |(cron, after_ms, end_ms): &(String, i64, i64)| format!("{cron}\tAsia/Shanghai\t{after_ms}\t{end_ms}\t99\n");
    let times_in = |jar: &Path| -> Vec<Vec<i64>> {
        let mut java = Command::new("java");
        java.args(["-XX:TieredStopAtLevel=1", "-cp"]).arg(jar).arg(in_project("tests/live/FireTimes.java"));
        let printed = output(&mut java, &cases.iter().map(line).collect::<String>());
        printed.lines().map(|times| serde_json::from_str(times).unwrap()).collect()
    };
    let older = times_in(Path::new(QUARTZ_JAR));
    let newer = times_in(&build::jar("quartz"));
    let mut differing = 0;
    let mut exact = 0;
    for (index, (cron, after_ms, end_ms)) in cases.iter().enumerate() {
        let shared: Vec<i64> = older[index].iter().copied().filter(|at_ms| newer[index].contains(at_ms)).collect();
        let ours = certain_fire_times_ms(cron, "Asia/Shanghai", after_ms + 1000..*end_ms);
        let is_due = |(count, first_ms, last_ms)| {
            count <= shared.len() as u64 && shared.contains(&first_ms) && shared.contains(&last_ms)
        };
        assert!(ours.is_none_or(is_due), "{cron} after {after_ms}: {ours:?}, {:?}, {:?}", older[index], newer[index]);
        differing += usize::from(older[index] != newer[index]);
        exact += usize::from(ours.map_or(0, |(count, ..)| count) == shared.len() as u64);
    }
    println!("The releases differ in {differing} of {CASES} cases. We count all the runs that they share in {exact}.");
    assert!(differing > 0 && exact * 100 >= CASES * 98);
}
