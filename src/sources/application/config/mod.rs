//! `quartz.properties`, and Spring Boot's properties and YAML. Only the settings in `keys.rs` are kept.

mod keys;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use super::pool::PoolKind;

pub use keys::{Key, Value};
pub use syntax::{MAX_BYTES, Syntax};

/// One file, or one document of a file that has several.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    values: BTreeMap<Key, Value>,
    /// It applies only while its Spring profile is active, which no file tells for certain.
    is_profile: bool,
    is_dotnet: bool,
    is_spring: bool,
    /// It has a key of Quartz's, known or not.
    names_quartz: bool,
    pools: BTreeSet<PoolKind>,
    /// For each logger above one of Quartz's whose level it sets, whether that level shows INFO.
    shows_info: BTreeMap<&'static str, bool>,
}

/// Quartz's loggers with those above them, the nearest first. A job store logs under its own class, which Spring replaces.
const LOGGERS: [&[&str]; 2] = [
    &["org.springframework.scheduling.quartz", "org.springframework.scheduling", "org.springframework", "org", "root"],
    &["org.quartz", "org", "root"],
];

/// The files of one application.
#[derive(Clone, Debug, Default)]
pub struct Layers(Vec<Layer>);

impl Layer {
    /// Two values for one key, as from two data sources, leave it unknown.
    fn set(&mut self, key: Key, value: Value) {
        let known = self.values.entry(key).or_insert_with(|| value.clone());
        if *known != value {
            *known = Value::Unknown;
        }
    }
}

impl Layers {
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Whether it sets anything of Quartz's or a pool's. Nearly every application has a database's address.
    pub fn is_relevant(&self) -> bool {
        self.0.iter().flat_map(|layer| layer.values.keys()).any(|key| *key != Key::DatabaseUrl)
    }

    /// What remains of use in a file that sets nothing of Quartz's or a pool's.
    pub fn without_settings(mut self) -> Self {
        self.0.iter_mut().for_each(|layer| layer.values.clear());
        self
    }

    pub fn names_quartz(&self) -> bool {
        self.0.iter().any(|layer| layer.names_quartz)
    }

    pub fn pools(&self) -> impl Iterator<Item = PoolKind> {
        self.0.iter().flat_map(|layer| layer.pools.iter().copied())
    }

    /// Those of Quartz's loggers whose INFO messages every file that sets their level hides.
    pub fn silenced_loggers(&self) -> Vec<&'static str> {
        let shows_info = |logger: &&str| self.0.iter().filter_map(|layer| layer.shows_info.get(logger).copied()).max();
        let silenced = LOGGERS.iter().filter(|loggers| loggers.iter().find_map(shows_info) == Some(false));
        silenced.map(|loggers| loggers[0]).collect()
    }

    pub fn is_dotnet(&self) -> bool {
        self.0.iter().any(|layer| layer.is_dotnet)
    }

    /// Whether Spring Boot sets up the scheduler, so that its defaults apply.
    pub fn is_spring(&self) -> bool {
        self.0.iter().any(|layer| layer.is_spring)
    }

    /// `None` if nothing sets it, and `Unknown` if it depends on a placeholder or on which profile is active.
    pub fn get(&self, key: Key) -> Option<Value> {
        let of = |is_profile| self.0.iter().filter(move |layer| layer.is_profile == is_profile);
        let base = agreed(of(false).filter_map(|layer| layer.values.get(&key)).map(Some));
        let variants = of(true).map(|layer| layer.values.get(&key).or(base.as_ref()));
        agreed(variants.chain(base.as_ref().map(Some)))
    }

    /// `default` applies where nothing sets it.
    pub fn number(&self, key: Key, default: Option<u64>) -> Option<u64> {
        match self.get(key) {
            None => default,
            Some(Value::Number(number)) => Some(number),
            Some(_) => None,
        }
    }

    /// Every flag of Quartz's is off by default.
    pub fn flag(&self, key: Key) -> Option<bool> {
        match self.get(key) {
            None => Some(false),
            Some(Value::Flag(flag)) => Some(flag),
            Some(_) => None,
        }
    }

    /// The size that is written down. A default would be a guess, as code or the environment often sets it.
    pub fn pool_size(&self) -> Option<u64> {
        let own_pool = self.get(Key::QuartzPoolSize).map(|_| Key::QuartzPoolSize);
        self.number(own_pool.unwrap_or(Key::SharedPoolSize), None).filter(|&size| size > 0)
    }
}

fn agreed<'a>(mut values: impl Iterator<Item = Option<&'a Value>>) -> Option<Value> {
    let first = values.next()?;
    if values.all(|other| other == first) { first.cloned() } else { Some(Value::Unknown) }
}
