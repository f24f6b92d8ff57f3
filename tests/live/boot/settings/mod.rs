//! What we resolve from random configurations, against what the scheduler of a real Spring Boot reports.

mod random;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use proptest::test_runner::{RngAlgorithm, TestRng};
use qrtz_digest::harness::config::{Key, Layers, Value, Word};
use qrtz_digest::harness::configuration_in;

use super::build;
use crate::process::output;
use crate::run::in_project;
use random::Case;

const CASES: usize = 900;
const KEYS: [Key; 11] = [
    Key::InstanceId,
    Key::Workers,
    Key::BatchSize,
    Key::MisfireThresholdMs,
    Key::IsClustered,
    Key::AcquiresWithinLock,
    Key::IsSerializable,
    Key::Delegate,
    Key::Store,
    Key::Engine,
    Key::PoolSize,
];
const DROPS_TABLES: &str = "DropsTables";

#[test]
#[ignore = "needs Java and Maven"]
fn settings_are_those_that_the_scheduler_reports() {
    let home = tempfile::tempdir().unwrap();
    let mut dice = TestRng::from_seed(RngAlgorithm::ChaCha, &[32; 32]);
    let cases: Vec<Case> =
        (0..CASES).map(|index| Case::random(&mut dice, home.path().join(format!("app{index}")))).collect();
    let answers = start_all(&cases, home.path());
    assert_eq!(answers.len(), CASES, "{answers:?}");

    // For each setting, how often the scheduler reported it, and how often we resolved it to each value.
    let mut tallies = BTreeMap::<&str, (usize, BTreeMap<&str, usize>)>::new();
    let mut faults = Vec::new();
    for (case, answer) in cases.iter().zip(&answers) {
        let layers = configuration_in(case.folder.clone());
        let Some(reported) = answer.strip_prefix("started {").and_then(|rest| rest.strip_suffix('}')) else {
            let notes_key = layers.schedulers().flatten().any(|setup| !setup.ignored_keys.is_empty());
            let has_unknown = KEYS.iter().any(|&key| layers.get(key) == Some(Value::Unknown));
            if !answer.contains("No setter for property") || !(notes_key || has_unknown) {
                faults.push(format!("{answer}\n{case}"));
            }
            continue;
        };
        for (name, theirs) in reported.split(", ").map(|pair| pair.split_once('=').unwrap()) {
            let (count, resolved) = tallies.entry(name).or_default();
            *count += 1;
            match agrees(&layers, name, theirs) {
                Some(true) => *resolved.entry(theirs).or_default() += 1,
                Some(false) => faults.push(format!("{name} is {theirs}\n{case}")),
                None => {}
            }
        }
    }
    assert!(faults.is_empty(), "{} differ:\n{}", faults.len(), faults[..faults.len().min(3)].join("\n\n"));
    assert_eq!(tallies.len(), KEYS.len() + 1);
    for (name, (count, resolved)) in tallies {
        let known: usize = resolved.values().sum();
        println!("{name}: {known} of {count} are resolved, and the others unknown");
        assert!(known * 3 >= count && resolved.len() > 1, "too little is known of {name}: {resolved:?}");
    }
}

/// One line for each case, from one JVM.
fn start_all(cases: &[Case], home: &Path) -> Vec<String> {
    let is_driver = |name: &str| name.starts_with("mysql") || name.starts_with("postgresql");
    let jars = build::jars().filter(|(name, _)| !is_driver(name)).map(|(_, path)| path);
    let class_path = std::env::join_paths(jars.chain([home.to_owned()])).unwrap();
    let mut javac = Command::new("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-d"]).arg(home).env("CLASSPATH", &class_path);
    output(javac.arg(in_project("tests/live/boot/Settings.java")), "");
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Settings"]).env("CLASSPATH", &class_path);
    let printed = output(java.current_dir(home), &cases.iter().map(Case::line).collect::<String>());
    let answers = printed.lines().filter(|line| line.starts_with("started ") || line.starts_with("failed "));
    answers.map(str::to_owned).collect()
}

/// `None` where we do not claim to know.
fn agrees(layers: &Layers, name: &str, theirs: &str) -> Option<bool> {
    let known = |key| Some(layers.get(key)).filter(|value| *value != Some(Value::Unknown));
    if name == DROPS_TABLES {
        let is_always = known(Key::InitializeSchema)? == Some(Value::Word(Word::Always));
        let drops = is_always && matches!(known(Key::SchemaScript)?, None | Some(Value::Word(Word::ShippedScript)));
        return Some(drops.to_string() == theirs);
    }
    let key = KEYS.into_iter().find(|key| format!("{key:?}") == name).expect(name);
    let is_standard = theirs == "null" || theirs.ends_with(".StdJDBCDelegate");
    Some(match (key, known(key)??) {
        (_, Value::Number(number)) => number.to_string() == theirs,
        (_, Value::Flag(flag)) => flag.to_string() == theirs,
        (_, Value::Word(Word::Generated)) => theirs == "generated",
        (_, Value::Word(Word::NonClustered)) => theirs == "NON_CLUSTERED",
        (_, Value::Word(Word::MisspelledAuto)) => theirs.to_lowercase().starts_with("auto"),
        (_, Value::Word(Word::StandardDelegate)) => is_standard,
        (_, Value::Word(Word::PostgresDelegate)) => theirs.ends_with(".PostgreSQLDelegate"),
        (_, Value::Word(Word::Postgres)) => theirs == "PostgreSQL",
        (_, Value::Word(word)) => format!("{word:?}") == theirs,
        (Key::InstanceId, _) => theirs.starts_with("node"),
        (Key::Delegate, _) => !is_standard,
        (Key::Engine, _) => theirs == "MySQL",
        _ => return None,
    })
}
