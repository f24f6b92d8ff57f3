//! Keys that look like Quartz's and that do not reach it: in another spelling, or under another prefix.

use super::document::relaxed;
use super::environment::{Environment, Found};
use super::keys::{DOTNET_KEYS, Key, QUARKUS_KEYS, QUARTZ_KEYS, SPRING_INITIALIZE, SPRING_STORE, Value};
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

/// Looks for keys that mean a setting which no proper key sets. `framework` is the one that reads `environment`.
pub(super) fn find(setup: &mut Setup, environment: &Environment, framework: Framework) {
    let is_candidate = |name: &str| name.contains("quartz") && !OTHER_PARTS.iter().any(|part| name.contains(part));
    let mut seen = Vec::new();
    for (name, spelled) in environment.names().filter(|(name, _)| is_candidate(name)) {
        let Some((key, wanted)) = meant(name, framework) else { continue };
        let is_proper = [SPRING_STORE, SPRING_INITIALIZE].contains(&&*wanted) && name == relaxed(&wanted);
        if is_proper || setup.file_of(key).is_some() || seen.contains(&key) {
            continue;
        }
        let Some(found) = environment.get(name) else { continue };
        if is_frameworks(name, framework) {
            seen.push(key);
            let matters = matters(setup, key, &found);
            let file = found.file.to_owned();
            setup.ignored_keys.push(IgnoredKey { spelled: spelled.to_owned(), file, wanted, matters });
        } else {
            setup.put(key, Value::Unknown, None);
        }
    }
}

fn matters(setup: &Setup, key: Key, found: &Found) -> bool {
    let value = key.value(found);
    match key {
        Key::InitializeSchema => value != Value::Other,
        _ => setup.get(key) != Some(value) && !USUAL_VALUES.contains(&(key, value)),
    }
}
