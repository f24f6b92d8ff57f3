//! The settings of Quarkus's Quartz extension. The defaults of its workers and its pool depend on the release.

use jiff::SignedDuration;

use super::environment::{Environment, Found};
use super::ignored;
use super::keys::{Key, QUARKUS_KEYS, Value, Word};
use super::setup::{Framework, Setup};

const PREFIX: &str = "quarkus.quartz.";

/// A bare number is a count of seconds.
fn duration_ms(found: &Found) -> Value {
    let text = found.text.trim();
    let duration =
        text.parse::<u32>().map(|seconds| SignedDuration::from_secs(seconds.into())).or_else(|_| text.parse());
    duration
        .ok()
        .and_then(|duration| u32::try_from(duration.as_millis()).ok())
        .map_or(Value::Unknown, |ms| Value::Number(ms.into()))
}

pub(super) fn setup(environment: &Environment) -> Setup {
    let mut setup = Setup::new(Framework::Quarkus);
    setup.names_quartz = environment.has_key_under(PREFIX);
    // Quarkus generates the id, turns the lock on, and chooses the delegate by the kind of database.
    setup.put(Key::InstanceId, Value::Word(Word::Generated), None);
    setup.put(Key::AcquiresWithinLock, Value::Flag(true), None);
    setup.put(Key::Delegate, Value::Other, None);
    for (key, name) in QUARKUS_KEYS {
        match environment.get_exact(PREFIX, name) {
            Some(found) if key == Key::MisfireThresholdMs => setup.put(key, duration_ms(&found), Some(found.file)),
            found => setup.set(key, found),
        }
    }
    let size = match environment.get_exact(PREFIX, "datasource").filter(|name| name.text.trim() != "<default>") {
        Some(name) if !name.is_known() => Some(name),
        Some(name) => environment.get(&format!("quarkus.datasource.{}.jdbc.max-size", name.text.trim())),
        None => environment.get("quarkus.datasource.jdbc.max-size"),
    };
    setup.set(Key::PoolSize, size);
    ignored::find(&mut setup, environment, Framework::Quarkus);
    setup.names_quartz |= !setup.ignored_keys.is_empty();
    setup
}
