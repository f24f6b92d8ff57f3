//! The connection pools that an application may use. Each has its own keys for the same settings.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PoolKind {
    Hikari,
    Druid,
    C3p0,
    Tomcat,
    Dbcp,
}

/// A part of each pool's package, and the word after `spring.datasource.` in its keys.
const NAMES: [(PoolKind, &str, &str); 5] = [
    (PoolKind::Hikari, "zaxxer.hikari.", "hikari"),
    (PoolKind::Druid, "alibaba.druid.", "druid"),
    (PoolKind::C3p0, "mchange.v2.", "c3p0"),
    (PoolKind::Tomcat, "tomcat.jdbc.", "tomcat"),
    (PoolKind::Dbcp, ".dbcp2.", "dbcp2"),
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

/// For how long a thread had waited, by the message of its timeout from HikariCP, Druid, Tomcat's pool or Npgsql.
pub fn waited_ms(message: &str) -> Option<u32> {
    const UNITS_MS: [(&str, u32); 4] = [
        ("request timed out after ", 1),
        ("wait millis ", 1),
        ("Unable to fetch a connection in ", 1000),
        ("Timeout' (currently ", 1000),
    ];
    UNITS_MS.into_iter().find_map(|(lead, unit_ms)| {
        let (_, rest) = message.split_once(lead)?;
        let digits = rest.split(|character: char| !character.is_ascii_digit()).next()?;
        digits.parse::<u32>().ok()?.checked_mul(unit_ms)
    })
}
