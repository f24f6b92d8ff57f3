//! The messages of the connection pools: their timeouts, their sizes and names, and their reports of leaks.

use std::sync::LazyLock;

use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use super::chain::Chain;
use super::errors;
use super::messages::Event;
use super::phrases::Phrases;
use super::sign::{Borrower, PoolId, PoolLevel, Sign, StoreError};
use crate::sources::application::pattern;
use crate::sources::application::pool::PoolKind;
use crate::sources::application::stack::Code;

const HIKARI_TIMEOUT: &str = " - Connection is not available, request timed out after";
/// Agroal had room for a connection, and could not open one in time.
const AGROAL_CONNECTING: &str = "Acquisition timeout while waiting for new connection";

/// No pool translates its messages. .NET's drivers have their pools built in.
static TIMEOUTS: LazyLock<Phrases<Option<PoolKind>>> = LazyLock::new(|| {
    Phrases::new([
        ("Connection is not available, request timed out after", Some(PoolKind::Hikari)),
        ("wait millis ", Some(PoolKind::Druid)),
        (", current wait Thread count", Some(PoolKind::Druid)),
        ("checkout a Connection has timed out", Some(PoolKind::C3p0)),
        ("Pool empty. Unable to fetch", Some(PoolKind::Tomcat)),
        (", pool error Timeout waiting", Some(PoolKind::Dbcp)),
        (", pool error: Timeout waiting", Some(PoolKind::Dbcp)),
        (", pool error Pool exhausted", Some(PoolKind::Dbcp)),
        ("a connection, pool exhausted", Some(PoolKind::Dbcp)),
        ("Sorry, acquisition timeout", Some(PoolKind::Agroal)),
        (AGROAL_CONNECTING, Some(PoolKind::Agroal)),
        ("exhausted, either raise", None),
        ("pooled connections are in use", None),
        ("pooled connections were in use", None),
    ])
});
/// HikariCP from 5.1, Druid, Tomcat's pool and Npgsql.
static LEVELS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r"\(total=[0-9]+, active=(?<active>[0-9]{1,9}), idle=[0-9]+, waiting=(?<waiting>[0-9]{1,9})",
        r"wait millis [0-9]+, active (?<active>[0-9]{1,9})(?:, maxActive (?<size>[0-9]{1,9}))?",
        r"\[size:[0-9]+; busy:(?<active>[0-9]{1,9});",
        r"none available\[(?<active>[0-9]{1,9}) in use",
        r"Pool ?Size'? \(currently (?<size>(?<active>[0-9]{1,9}))\)",
    ]
    .map(pattern)
});
/// HikariCP logs its settings at DEBUG, and c3p0 at INFO.
static SIZE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:maximumPoolSize\.+|maxPoolSize -> )([0-9]{1,9})"));

/// A pool had no connection for a thread.
pub struct Timeout {
    pool: PoolId,
    level: Option<PoolLevel>,
    waited_ms: Option<u32>,
    /// A pool also times out when it has room and can open no connection.
    cannot_connect: bool,
}

impl Timeout {
    pub fn of(chain: &Chain) -> Option<Self> {
        let kind = *TIMEOUTS.meanings_in(&chain.words).first()?;
        let level = level(&chain.words);
        // HikariCP and Druid give the last failure to connect as the timeout's cause.
        let hikaris = chain.links.iter().rposition(|link| link.heading.contains(HIKARI_TIMEOUT));
        let cannot_connect = hikaris.is_some_and(|index| index + 1 < chain.links.len())
            || level.is_some_and(|level| level.active == 0 || level.size.is_some_and(|size| level.active < size))
            || chain.says(AGROAL_CONNECTING)
            || errors::kind(chain) == Some(StoreError::Unreachable);
        let pool = pool_id(kind, name_before(&chain.words, HIKARI_TIMEOUT));
        Some(Self { pool, level, waited_ms: waited_ms(&chain.words), cannot_connect })
    }

    pub fn error(&self) -> StoreError {
        if self.cannot_connect { StoreError::Unreachable } else { StoreError::PoolTimeout }
    }

    pub fn events(self, borrower: Borrower) -> Vec<Event> {
        let kind = self.pool.kind.map(Event::PoolKind);
        let level = self.level.filter(|_| !self.cannot_connect).map(Event::PoolLevel);
        let wait = self.waited_ms.filter(|_| !self.cannot_connect).map(Event::PoolWaitMs);
        let sign =
            if self.cannot_connect { Sign::CannotConnect } else { Sign::TimeoutOf { pool: self.pool, borrower } };
        [Event::Sign(sign, 1)].into_iter().chain(level).chain(wait).chain(kind).collect()
    }
}

/// For how long a thread had waited, by the message of its timeout from HikariCP, Druid, Tomcat's pool or Npgsql.
fn waited_ms(message: &str) -> Option<u32> {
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

fn level(words: &str) -> Option<PoolLevel> {
    let found = LEVELS.iter().find_map(|level| level.captures(words))?;
    let figure = |name| found.name(name)?.as_str().parse().ok();
    Some(PoolLevel { active: figure("active")?, waiting: figure("waiting"), size: figure("size") })
}

/// HikariCP starts each message with the pool's name. Whoever wraps the message may put a bracket or a quote before it,
/// so only the last word of the name is taken.
fn name_before<'a>(words: &'a str, message: &str) -> Option<&'a str> {
    words[..words.rfind(message)?].rsplit(|letter: char| !letter.is_alphanumeric() && !"-_.#$/".contains(letter)).next()
}

fn pool_id(kind: Option<PoolKind>, name: Option<&str>) -> PoolId {
    let lower = name.unwrap_or_default().to_ascii_lowercase();
    PoolId {
        kind,
        name_hash: name.map(|name| xxh3_64(name.as_bytes())),
        is_named_after_quartz: lower.contains("quartz") || lower.contains("qrtz"),
    }
}

pub fn started(message: &str) -> Option<PoolId> {
    Some(match () {
        () if message.contains("Initializing c3p0 pool...") => pool_id(Some(PoolKind::C3p0), None),
        () if message.contains("{dataSource-") => pool_id(Some(PoolKind::Druid), None),
        () => pool_id(Some(PoolKind::Hikari), Some(name_before(message, " - Start completed.")?)),
    })
}

pub fn size(message: &str) -> Option<u64> {
    SIZE.captures(message)?[1].parse().ok()
}

/// `text` is a leak detector's report, with the stack that took the connection.
pub fn leak(text: &str, is_reclaimed: bool) -> Sign {
    // Druid and DBCP go on with another stack, which is not the borrower's.
    let ends = ["ownerThread current state", "The last code to use this object"].map(|words| text.find(words));
    let (chain, _) = Chain::first(&text[..ends.into_iter().flatten().min().unwrap_or(text.len())]);
    Sign::Leak { code: Code::of(&chain.stack()), is_reclaimed }
}

#[cfg(test)]
mod tests {
    use super::waited_ms;

    #[test]
    fn each_pools_timeout_tells_how_long_the_thread_had_waited() {
        let messages = [
            "Connection is not available, request timed out after 30001ms.",
            "wait millis 60000, active 20, maxActive 20",
            "Timeout: Pool empty. Unable to fetch a connection in 30 seconds, none available",
            "either raise 'Max Pool Size' (currently 100) or 'Timeout' (currently 15 seconds)",
            "An attempt by a client to checkout a Connection has timed out.",
        ];
        assert_eq!(messages.map(waited_ms), [Some(30_001), Some(60_000), Some(30_000), Some(15_000), None]);
    }
}
