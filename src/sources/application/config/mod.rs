//! The configuration of Quartz, Spring Boot, Quarkus and Quartz.NET, resolved as each of them does it.
//!
//! `syntax` reads a file into documents. `applications` and `profiles` stack those into an `Environment` for each set of
//! profiles that may be active, and the framework's module makes a `Setup` of it. Only the settings in `keys` are kept.

mod applications;
mod data_source;
mod document;
mod dotnet;
mod environment;
mod ignored;
mod java;
mod keys;
mod profiles;
mod quarkus;
mod setup;
mod syntax;
#[cfg(test)]
mod tests;

use super::pool::PoolKind;

pub use applications::NamedFile;
pub use document::File;
pub use keys::{Key, Value, Word};
pub use setup::{Condition, Framework, IgnoredKey, Setup, Standing};
pub use syntax::{MAX_BYTES, Syntax, is_json};

/// What the layers of some files come to: for each application among them, the ways in which it may be set up.
#[derive(Clone, Debug, Default)]
pub struct Layers(Vec<Vec<Setup>>);

impl Layers {
    /// Adds the applications of one folder.
    pub fn add_folder(&mut self, files: &[NamedFile]) {
        self.0.extend(applications::resolve(files));
    }

    /// The setups of each application that has a key of Quartz's.
    pub fn schedulers(&self) -> impl Iterator<Item = &[Setup]> {
        self.0.iter().map(Vec::as_slice).filter(|setups| setups.iter().any(|setup| setup.names_quartz))
    }

    /// Another application's file may lie beside ours, and its pool must not be taken for Quartz's. Where no file names
    /// Quartz, the code sets it up, in any of the applications.
    fn setups(&self) -> impl Iterator<Item = &Setup> {
        let is_wanted: fn(&Setup) -> bool = match () {
            () if self.names_quartz() => |setup| setup.names_quartz,
            () if self.0.iter().flatten().any(Setup::is_relevant) => Setup::is_relevant,
            () => |_| true,
        };
        self.0.iter().filter(move |setups| setups.iter().any(is_wanted)).flatten()
    }

    fn presumed(&self) -> impl Iterator<Item = &Setup> {
        self.setups().filter(|setup| setup.standing == Standing::Presumed)
    }

    /// Whether it sets anything of Quartz's or a pool's.
    pub fn is_relevant(&self) -> bool {
        self.setups().any(Setup::is_relevant)
    }

    pub fn names_quartz(&self) -> bool {
        self.schedulers().next().is_some()
    }

    pub fn pools(&self) -> impl Iterator<Item = PoolKind> {
        self.presumed().flat_map(|setup| setup.pools.iter().copied())
    }

    /// Those of Quartz's loggers whose INFO messages every presumed setup hides.
    pub fn silenced_loggers(&self) -> Vec<&'static str> {
        let mut loggers = self.presumed().next().map(|setup| setup.silenced_loggers.clone()).unwrap_or_default();
        loggers.retain(|logger| self.presumed().all(|setup| setup.silenced_loggers.contains(logger)));
        loggers
    }

    pub fn uses(&self, framework: Framework) -> bool {
        self.schedulers().flatten().any(|setup| setup.framework == framework)
    }

    pub fn is_dotnet(&self) -> bool {
        self.uses(Framework::DotNet)
    }

    /// The value that every setup has, or else `Unknown`.
    pub fn get(&self, key: Key) -> Option<Value> {
        let mut values = self.setups().map(|setup| setup.get(key));
        let first = values.next()?;
        if values.all(|other| other == first) { first } else { Some(Value::Unknown) }
    }

    /// The number that is written down, or else `default`. The framework's default would be a guess, as code or the
    /// environment often sets what the files leave out.
    pub fn number(&self, key: Key, default: Option<u64>) -> Option<u64> {
        match self.get(key) {
            _ if self.setups().all(|setup| setup.file_of(key).is_none()) => default,
            Some(Value::Number(number)) => Some(number),
            _ => None,
        }
    }

    pub fn pool_size(&self) -> Option<u64> {
        self.number(Key::PoolSize, None).filter(|&size| size > 0)
    }
}
