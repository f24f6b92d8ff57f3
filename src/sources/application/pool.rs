//! The connection pools that an application may use. Each has its own keys for the same settings.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum PoolKind {
    Hikari,
    Druid,
    C3p0,
    Tomcat,
    Dbcp,
    Agroal,
}

/// A part of each pool's package, and the word after `spring.datasource.` in its keys.
const NAMES: [(PoolKind, &str, &str); 6] = [
    (PoolKind::Hikari, "zaxxer.hikari.", "hikari"),
    (PoolKind::Druid, "alibaba.druid.", "druid"),
    (PoolKind::C3p0, "mchange.v2.", "c3p0"),
    (PoolKind::Tomcat, "tomcat.jdbc.", "tomcat"),
    (PoolKind::Dbcp, ".dbcp2.", "dbcp2"),
    (PoolKind::Agroal, "io.agroal.", "agroal"),
];

impl PoolKind {
    /// The pool whose classes a text names.
    pub fn of_classes(text: &str) -> Option<Self> {
        NAMES.iter().find(|(_, package, _)| text.contains(package)).map(|(kind, ..)| *kind)
    }

    /// The pool that a key of Spring Boot's is for. `key` is in lower case.
    pub fn of_key(key: &str) -> Option<Self> {
        let (word, _) = key.strip_prefix("spring.datasource.")?.split_once('.')?;
        NAMES.iter().find(|(.., section)| *section == word).map(|(kind, ..)| *kind)
    }
}
