//! Keys that look like Quartz's and that do not reach it: in another spelling, or under another prefix.

use super::document::relaxed;
use super::environment::Environment;
use super::keys::{
    DOTNET_KEYS, Key, QUARKUS_KEYS, QUARTZ_KEYS, QUARTZ_PREFIX, SPRING_INITIALIZE, SPRING_PREFIX, SPRING_STORE, Value,
    Word, with_capital,
};
use super::setup::{Framework, IgnoredKey, Setup};

/// These parts of Quartz take keys of their own, which may be named like the scheduler's.
const OTHER_PARTS: [&str; 8] = [
    "quartz.plugin",
    "quartz.datasource.",
    "quartz.context.",
    "listener",
    "threadexecutor.",
    "instanceidgenerator",
    "jobstore.instanceid",
    "unsupportedproperties.",
];
const REFUSING_PARTS: [&str; 2] = ["org.quartz.jobStore.", "org.quartz.threadPool."];
/// Quartz's misfire threshold and Spring's count of workers. A key that is ignored and says the same changes nothing.
const USUAL_VALUES: [(Key, Value); 2] =
    [(Key::MisfireThresholdMs, Value::Number(60_000)), (Key::Workers, Value::Number(10))];

/// The setting that a relaxed name ends like, in any framework, with the key that sets it in this one.
fn meant(name: &str, framework: Framework) -> Option<(Key, String)> {
    let ends_like = |known: &str| {
        let known = relaxed(known);
        let last = known.rsplit('.').next().unwrap_or_default();
        let ending = if ["class", "type", "enabled"].contains(&last) { &known } else { last };
        name.strip_suffix(ending).is_some_and(|before| before.ends_with('.'))
    };
    let boots = [(Key::Store, SPRING_STORE), (Key::InitializeSchema, SPRING_INITIALIZE)];
    if let Some((key, wanted)) = boots.into_iter().find(|(_, known)| ends_like(known)) {
        return (framework == Framework::Spring).then(|| (key, wanted.to_owned()));
    }
    let (key, _) = QUARTZ_KEYS.iter().chain(&DOTNET_KEYS).chain(&QUARKUS_KEYS).find(|(_, known)| ends_like(known))?;
    Some((*key, framework.name_of(*key)?))
}

/// Whether the key stands where the framework's or Quartz's keys do. Any other is one that the application's code reads.
fn is_frameworks(name: &str, framework: Framework) -> bool {
    let roots: &[&str] = match framework {
        Framework::Spring => &["spring.", "org.quartz.", "quartz.properties.", "quartz.jobstoretype", "quartz.jdbc."],
        Framework::Quartz => &["org.quartz.", "quartz."],
        Framework::Quarkus => &["quarkus.", "org.quartz."],
        Framework::DotNet => &["quartz.quartz.", "org.quartz.", "quartz.org.quartz."],
    };
    roots.iter().any(|root| name.starts_with(root))
}

/// Whether the framework reads the key itself. Spring takes its prefix in any spelling, and .NET every key in any case.
fn is_read(name: &str, spelled: &str, framework: Framework) -> bool {
    let is_quartzs = |spelled: &str| {
        let rest = spelled.split_once(QUARTZ_PREFIX).map_or("", |(_, rest)| rest);
        QUARTZ_KEYS.iter().any(|(_, known)| rest == *known || with_capital(known).is_some_and(|other| other == rest))
    };
    match framework {
        Framework::Spring => {
            [SPRING_STORE, SPRING_INITIALIZE].iter().any(|known| name == relaxed(known))
                || (name.starts_with(&format!("{SPRING_PREFIX}{QUARTZ_PREFIX}")) && is_quartzs(spelled))
        }
        Framework::Quartz => spelled.starts_with(QUARTZ_PREFIX) && is_quartzs(spelled),
        Framework::Quarkus => QUARKUS_KEYS.iter().any(|(_, known)| spelled == format!("quarkus.quartz.{known}")),
        Framework::DotNet => {
            let spelled = spelled.to_ascii_lowercase();
            let ends_with = |known: &str| spelled.ends_with(&format!("quartz.{}", known.to_ascii_lowercase()));
            DOTNET_KEYS.iter().any(|(_, known)| ends_with(known)) && !spelled.contains(QUARTZ_PREFIX)
        }
    }
}

/// Notes the first ignored key for each setting. `framework` is the one that reads `environment`.
pub(super) fn find(setup: &mut Setup, environment: &Environment, framework: Framework) {
    let is_candidate = |name: &str| name.contains("quartz") && !OTHER_PARTS.iter().any(|part| name.contains(part));
    let mut seen = Vec::new();
    for (name, spelled) in environment.names().filter(|(name, _)| is_candidate(name)) {
        let Some((key, wanted)) = meant(name, framework) else { continue };
        if is_read(name, spelled, framework) || seen.contains(&key) {
            continue;
        }
        if !is_frameworks(name, framework) {
            if setup.file_of(key).is_none() {
                setup.put(key, Value::Unknown, None);
            }
            continue;
        }
        let Some(found) = environment.get_spelled(spelled) else { continue };
        let value = key.value(&found);
        let is_set = setup.file_of(key).is_some();
        let matters = match key {
            // The job store and the thread pool refuse a key that they do not know.
            _ if REFUSING_PARTS.iter().any(|part| spelled.contains(part)) && is_passed_on(name, framework) => true,
            // The key may be where a placeholder takes the value from.
            _ if is_set && [Some(value), Some(Value::Unknown)].contains(&setup.get(key)) => continue,
            Key::InitializeSchema => value != Value::Other || setup.is(key, Word::Always),
            _ => setup.get(key) != Some(value) && (is_set || !USUAL_VALUES.contains(&(key, value))),
        };
        seen.push(key);
        setup.ignored_keys.push(IgnoredKey {
            key,
            spelled: spelled.to_owned(),
            file: found.file.to_owned(),
            wanted,
            matters,
        });
    }
}

fn is_passed_on(name: &str, framework: Framework) -> bool {
    framework == Framework::Quartz || (framework == Framework::Spring && name.starts_with(SPRING_PREFIX))
}
