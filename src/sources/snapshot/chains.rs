//! The chains of locks behind which statements waited, on Quartz's tables or on the application's.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::model::{Snapshot, Tables};
use super::record::{LockKind, Session, StatementKind};
use super::sample::{Path, Sample};
use crate::quartz::Table;

/// A finding can name no more than a few sessions.
const MAX_SUSPECTS: usize = 5;

/// All the waits that end at one session, as they were last seen.
#[derive(Debug)]
pub struct LockChain {
    /// The waiter on Quartz's tables that is nearest to the head. It is never an ALTER or the like.
    pub waiter: Link,
    /// From the session that blocks `waiter` to the head: an ALTER, say, and then an idle transaction.
    /// With `Head::Unnamed` they all wait themselves, and there may be none.
    pub links: Vec<Link>,
    pub head: Head,
    pub samples: usize,
    /// The time of the last of those samples, at which `waiter` and `links` are described.
    pub seen_ms: i64,
    /// The most statements on Quartz's tables that waited in this chain at once.
    pub peak_waiters: usize,
    /// The longest that one of them had waited, at least.
    pub longest_wait_ms: i64,
    /// How long the newest of them had waited in the last sample.
    pub newest_wait_ms: i64,
}

/// How the session at the head of a chain is known.
#[derive(Debug)]
pub enum Head {
    /// It is the last link, by the server's own list of locks.
    Named,
    /// It is the last link: an ALTER or the like that runs on the table. The server does not list such locks.
    Inferred,
    /// The server does not say. MariaDB and MySQL 5.7 list no metadata locks unless told to, and a user may lack the privilege.
    Unnamed {
        /// Sessions that could hold it and may be innocent, likeliest first: those that have locked tables, and those whose
        /// transaction or statement is older than the wait.
        suspects: Vec<Link>,
    },
}

/// One session in a chain.
#[derive(Clone, Debug)]
pub struct Link {
    pub session: u64,
    pub user: String,
    pub host: String,
    pub is_running: bool,
    /// What it runs. For an idle session, its last statement or the one that took its lock, where the server shows that.
    pub statement: Option<StatementKind>,
    /// The table of the set that its statement names.
    pub table: Option<Table>,
    /// The application's table that its statement names, if it waits. `None` before revision 2.
    pub other_table: Option<String>,
    /// `None` if it does not wait, and before revision 1.
    pub waits_for: Option<LockKind>,
    /// How long it has been running its statement or been idle, at least.
    pub state_ms: i64,
}

impl LockChain {
    /// The head, unless it is unnamed.
    pub fn holder(&self) -> Option<&Link> {
        self.links.last().filter(|_| !matches!(self.head, Head::Unnamed { .. }))
    }

    /// Whether any wait in it is for a whole table or more.
    pub fn has_table_lock(&self) -> bool {
        self.links.iter().chain([&self.waiter]).any(|link| link.waits_for.is_some_and(LockKind::is_table_wide))
    }
}

/// Chains with a head are told apart by its session, and the others by the kind of lock at which they end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Session(Option<u64>),
    Unnamed(Option<LockKind>),
}

/// The script takes the word after a keyword, which may be another keyword or the start of a subquery.
fn is_table_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && word.chars().all(|letter| letter.is_alphanumeric() || "_.$-".contains(letter))
        && !["ignore", "low_priority"].contains(&word)
}

impl Snapshot {
    /// The chains that were seen most often come first.
    pub fn lock_chains(&self, set: &Tables) -> Vec<LockChain> {
        self.chains_of(set, &|session| self.awaited(session, set).is_some())
    }

    /// The waits on other tables than Quartz's: in the set's database, or in one without Quartz by a host that uses the set's.
    pub fn application_lock_chains(&self, set: &Tables) -> Vec<LockChain> {
        let is_in = |session: &Session, set: &Tables| session.database.as_ref() == Some(&set.database);
        let last = self.full_samples().last().into_iter().flat_map(|sample| &sample.sessions);
        let hosts: BTreeSet<_> = last.filter(|session| is_in(session, set)).map(|session| &session.host).collect();
        self.chains_of(set, &|session| {
            let is_beside = || hosts.contains(&session.host) && !self.sets.iter().any(|other| is_in(session, other));
            session.is_waiting && session.table.is_none() && (is_in(session, set) || is_beside())
        })
    }

    fn chains_of(&self, set: &Tables, is_waiter: &dyn Fn(&Session) -> bool) -> Vec<LockChain> {
        let mut chains = BTreeMap::<End, LockChain>::new();
        for sample in self.full_samples() {
            for (end, waiters) in Self::waiters_by_end(sample, is_waiter) {
                let Some(mut chain) = self.chain(sample, &waiters, set) else { continue };
                if let Some(earlier) = chains.get(&end) {
                    chain.samples += earlier.samples;
                    chain.peak_waiters = chain.peak_waiters.max(earlier.peak_waiters);
                    chain.longest_wait_ms = chain.longest_wait_ms.max(earlier.longest_wait_ms);
                }
                chains.insert(end, chain);
            }
        }
        let mut chains: Vec<_> = chains.into_values().collect();
        chains.sort_by_key(|chain| Reverse((chain.samples, chain.longest_wait_ms)));
        chains
    }

    fn waiters_by_end<'a>(
        sample: &'a Sample,
        is_waiter: &dyn Fn(&Session) -> bool,
    ) -> BTreeMap<End, Vec<(&'a Session, Path<'a>)>> {
        let mut waiters = BTreeMap::<_, Vec<_>>::new();
        for session in &sample.sessions {
            if !is_waiter(session) || session.kind.is_some_and(StatementKind::is_administrative) {
                continue;
            }
            let path = sample.path_from(session);
            let last = path.links.last().copied().unwrap_or(session);
            let end = if path.has_head { End::Session(last.id) } else { End::Unnamed(last.wait) };
            waiters.entry(end).or_default().push((session, path));
        }
        waiters
    }

    fn chain(&self, sample: &Sample, waiters: &[(&Session, Path)], set: &Tables) -> Option<LockChain> {
        // An ALTER in the chain is its cause, so a path through one is preferred to a shorter one without.
        let has_no_cause =
            |path: &Path| !path.links.iter().any(|link| link.kind.is_some_and(StatementKind::is_administrative));
        let (waiter, path) = waiters
            .iter()
            .min_by_key(|(waiter, path)| (has_no_cause(path), path.links.len(), Reverse(waiter.state_ms)))?;
        let head = match (path.has_head, path.is_inferred) {
            (true, false) => Head::Named,
            (true, true) => Head::Inferred,
            (false, _) => Head::Unnamed { suspects: self.suspects(sample, path.links.last().unwrap_or(waiter), set) },
        };
        Some(LockChain {
            waiter: self.link(waiter, set),
            links: path.links.iter().map(|session| self.link(session, set)).collect(),
            head,
            samples: 1,
            seen_ms: sample.at_ms,
            peak_waiters: waiters.len(),
            longest_wait_ms: waiters.iter().map(|(waiter, _)| self.certain_ms(waiter.state_ms)).max()?,
            newest_wait_ms: waiters.iter().map(|(waiter, _)| waiter.state_ms.unwrap_or(0)).min()?,
        })
    }

    fn suspects(&self, sample: &Sample, waiter: &Session, set: &Tables) -> Vec<Link> {
        let has_locked = |session: &Session| matches!(session.kind, Some(StatementKind::Lock | StatementKind::Flush));
        let age_ms = |session: &Session| session.transaction_ms.max(session.state_ms.filter(|_| session.is_running));
        let is_older = |session: &Session| age_ms(session) >= Some(self.certain_ms(waiter.state_ms));
        let others = sample.known().filter(|session| !session.is_waiting && session.id != waiter.id);
        let mut suspects: Vec<_> = others.filter(|session| has_locked(session) || is_older(session)).collect();
        suspects.sort_by_key(|session| Reverse((has_locked(session), age_ms(session))));
        suspects.into_iter().take(MAX_SUSPECTS).map(|session| self.link(session, set)).collect()
    }

    fn link(&self, session: &Session, set: &Tables) -> Link {
        Link {
            session: session.id.unwrap_or_default(),
            user: session.user.clone().unwrap_or_default(),
            host: session.host.clone().unwrap_or_default(),
            is_running: session.is_running,
            statement: session.kind,
            table: self.table_of(session, set),
            other_table: session.other_table.clone().filter(|name| is_table_name(name)),
            waits_for: session.wait,
            state_ms: self.certain_ms(session.state_ms),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::Engine;
    use crate::sources::snapshot::testing::Script;

    fn chains(script: Script) -> Vec<LockChain> {
        let snapshot = script.read();
        snapshot.lock_chains(&snapshot.sets[0])
    }

    /// Session 1 idles in a transaction, 2 is an ALTER, 3 is Quartz behind it, and 4 waits for 3's row lock.
    fn behind_an_alter() -> Script {
        let waiter = |id: u32, kind: &str, state_ms: i64| json!({"id": id, "kind": kind, "table": "QRTZ_TRIGGERS", "is_waiting": 1, "wait": "metadata", "state_ms": state_ms});
        Script::firing(Engine::MySql)
            .session(0..9, json!({"id": 1, "user": "console", "is_running": 0, "transaction_ms": 20_000}))
            .session(0..9, json!({"id": 9, "is_running": 0, "transaction_ms": 0}))
            .session(0..9, waiter(2, "alter", 9000))
            .session(0..9, waiter(3, "update", 8000))
            .wait(0..9, 4, 3)
    }

    fn sessions(links: &[Link]) -> Vec<u64> {
        links.iter().map(|link| link.session).collect()
    }

    #[test]
    fn a_chain_leads_through_the_alter_to_the_idle_transaction() {
        let script = behind_an_alter()
            .metadata_lock(0..9, json!({"id": 1, "mode": "SHARED_READ"}))
            .metadata_lock(0..9, json!({"id": 2, "mode": "SHARED_UPGRADABLE"}))
            .metadata_lock(0..9, json!({"id": 2, "mode": "EXCLUSIVE", "is_granted": 0}))
            .metadata_lock(0..9, json!({"id": 3, "mode": "SHARED_WRITE", "is_granted": 0}));
        let [chain] = &chains(script)[..] else { panic!("one chain") };
        assert_eq!((chain.waiter.session, sessions(&chain.links), chain.peak_waiters), (3, vec![2, 1], 2));
        assert!(matches!(chain.head, Head::Named) && chain.waiter.waits_for == Some(LockKind::Metadata));
    }

    #[test]
    fn without_the_list_of_locks_the_holder_is_only_suspected() {
        let [chain] = &chains(behind_an_alter())[..] else { panic!("one chain") };
        let Head::Unnamed { suspects } = &chain.head else { panic!("{chain:?}") };
        assert_eq!((sessions(&chain.links), sessions(suspects)), (vec![2], vec![1]));
        assert!(chain.holder().is_none());
    }

    #[test]
    fn a_holder_outside_a_transaction_is_known_by_its_lock() {
        let script = Script::firing(Engine::MySql)
            .session(0..9, json!({"id": 3, "table": "QRTZ_LOCKS", "is_waiting": 1, "wait": "metadata"}))
            .metadata_lock(0..9, json!({"id": 6, "mode": "SHARED_READ"}))
            .metadata_lock(0..9, json!({"id": 7, "mode": "SHARED_READ_ONLY"}))
            .metadata_lock(0..9, json!({"id": 3, "mode": "SHARED_WRITE", "is_granted": 0}));
        let holder = chains(script)[0].holder().cloned().unwrap();
        assert_eq!((holder.session, holder.statement), (7, Some(StatementKind::Lock)));
    }
}
