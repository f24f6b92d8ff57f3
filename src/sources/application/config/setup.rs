//! One way in which an application's scheduler may be set up, as its framework would resolve the files.

use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use super::environment::{Environment, Found};
use super::keys::{Key, Value, Word};
use crate::sources::application::pool::PoolKind;

/// Quartz's loggers with those above them, the nearest first. A job store logs under its own class, which Spring replaces.
const LOGGERS: [&[&str]; 2] = [
    &["org.springframework.scheduling.quartz", "org.springframework.scheduling", "org.springframework", "org", "root"],
    &["org.quartz", "org", "root"],
];
/// YAML turns a bare `off` into `false`, which Spring Boot takes for `off`.
const LEVELS_ABOVE_INFO: [&str; 5] = ["warn", "error", "fatal", "off", "false"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    Spring,
    /// Java's Quartz, with its own `quartz.properties`.
    Quartz,
    DotNet,
    Quarkus,
}

impl Framework {
    pub(super) fn is_same(self, profile: &str, other: &str) -> bool {
        profile == other || (self == Self::DotNet && profile.eq_ignore_ascii_case(other))
    }
}

/// How likely it is that the application runs with a setup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The audit reports a mistake that all such setups share.
    Presumed,
    /// A mistake in it is worth a note.
    Possible,
    /// It only keeps a value that it does not share from being known.
    Remote,
}

/// What must be so for a setup to be the real one.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// These profiles are active. `is_named` if the files say so.
    Profiles { names: Vec<String>, is_named: bool },
    /// Whether the application's code hands Quartz the `org.quartz` keys of a file, as Spring Boot does not.
    CodePassesKeys { file: String, does: bool },
    /// Spring keeps the configured job store, as it has done since Spring Boot 2.5.7.
    KeepsStoreClass,
    /// Spring Boot sets up the scheduler, though this file excludes its auto-configuration.
    NotExcluded { file: String },
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub value: Value,
    /// The file that sets it. `None` for a default.
    pub file: Option<String>,
}

/// A key that is meant to set a setting, and does not.
#[derive(Clone, Debug)]
pub struct IgnoredKey {
    pub key: Key,
    pub spelled: String,
    pub file: String,
    /// The key that would set it. It is `spelled` itself if the value is at fault.
    pub wanted: String,
    /// Whether its value differs from what applies in its place.
    pub matters: bool,
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub framework: Framework,
    pub standing: Standing,
    pub conditions: Vec<Condition>,
    /// Every file that the application would read is here.
    pub is_whole: bool,
    /// A hash that tells the application from others, and is the same in later runs.
    pub application_id: u64,
    /// The files that were read for it.
    pub files: BTreeSet<String>,
    pub ignored_keys: Vec<IgnoredKey>,
    /// The files define a data source for Quartz, and Spring puts the application's in its place.
    pub replaces_data_source: bool,
    /// It has a key of Quartz's, known or not.
    pub(super) names_quartz: bool,
    pub(super) pools: BTreeSet<PoolKind>,
    pub(super) silenced_loggers: Vec<&'static str>,
    settings: BTreeMap<Key, Setting>,
}

impl Setup {
    /// A setup with Quartz's defaults.
    pub(super) fn new(framework: Framework) -> Self {
        let default = |key: Key| Some((key, Setting { value: key.default()?, file: None }));
        Self {
            framework,
            standing: Standing::Presumed,
            conditions: Vec::new(),
            is_whole: false,
            application_id: 0,
            files: BTreeSet::new(),
            ignored_keys: Vec::new(),
            replaces_data_source: false,
            names_quartz: false,
            pools: BTreeSet::new(),
            silenced_loggers: Vec::new(),
            settings: Key::iter().filter_map(default).collect(),
        }
    }

    pub(super) fn unknown(framework: Framework, file: &str) -> Self {
        let mut setup = Self { names_quartz: true, ..Self::new(framework) };
        Key::iter().for_each(|key| setup.put(key, Value::Unknown, Some(file)));
        setup
    }

    pub(super) fn put(&mut self, key: Key, value: Value, file: Option<&str>) {
        self.settings.insert(key, Setting { value, file: file.map(str::to_owned) });
    }

    pub(super) fn set(&mut self, key: Key, found: Option<Found>) {
        if let Some(found) = found {
            self.put(key, key.value(&found), Some(found.file));
        }
    }

    /// A source that is not among the files may set any key that they leave out.
    pub(super) fn forget_defaults(&mut self) {
        for key in Key::iter() {
            if self.file_of(key).is_none() {
                self.put(key, Value::Unknown, None);
            }
        }
    }

    /// Notes the pools and the loggers' levels, which matter also where the code sets up the scheduler.
    pub(super) fn read_surroundings(&mut self, environment: &Environment) {
        let by_type = environment.get("spring.datasource.type").and_then(|class| PoolKind::of_classes(&class.text));
        let of_key = |name: &str| {
            let section = name.strip_prefix("spring.datasource.dynamic.");
            PoolKind::of_key(&section.map_or(name.to_owned(), |section| format!("spring.datasource.{section}")))
        };
        let by_keys = environment.names().filter_map(|(name, _)| of_key(name));
        self.pools = by_type.map_or_else(|| by_keys.collect(), |kind| BTreeSet::from([kind]));
        let level = |logger: &&str| environment.get(&format!("logging.level.{logger}"));
        let hides_info = |level: Found| LEVELS_ABOVE_INFO.contains(&&*level.text.trim().to_ascii_lowercase());
        let silenced = LOGGERS.iter().filter(|loggers| loggers.iter().find_map(level).is_some_and(hides_info));
        self.silenced_loggers = silenced.map(|loggers| loggers[0]).collect();
    }

    /// `None` if nothing sets it and it has no default that is certain.
    pub fn get(&self, key: Key) -> Option<Value> {
        self.settings.get(&key).map(|setting| setting.value)
    }

    pub fn file_of(&self, key: Key) -> Option<&str> {
        self.settings.get(&key)?.file.as_deref()
    }

    pub fn is(&self, key: Key, word: Word) -> bool {
        self.get(key) == Some(Value::Word(word))
    }

    pub fn number(&self, key: Key) -> Option<u64> {
        if let Value::Number(number) = self.get(key)? { Some(number) } else { None }
    }

    pub fn flag(&self, key: Key) -> Option<bool> {
        if let Value::Flag(flag) = self.get(key)? { Some(flag) } else { None }
    }

    /// Whether a file sets anything of Quartz's or a pool's. Nearly every application has a database's address.
    pub(super) fn is_relevant(&self) -> bool {
        let is_set = |key: Key| match key {
            Key::Engine => false,
            Key::PoolSize if self.get(key) == Some(Value::Other) => false,
            _ => self.file_of(key).is_some(),
        };
        !self.ignored_keys.is_empty() || Key::iter().any(is_set)
    }

    /// Code that builds the scheduler itself sets the store, and only a store in a database takes these settings.
    pub(super) fn infer_store(&mut self) {
        let has_delegate = self.file_of(Key::Delegate).is_some();
        if self.get(Key::Store).is_none() && (self.flag(Key::IsClustered) == Some(true) || has_delegate) {
            self.put(Key::Store, Value::Word(Word::Database), None);
        }
    }
}
