//! The server's connections at one moment, and the way from a waiting one to the holder.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::OnceLock;

use super::metadata_locks;
use super::record::{Lock, LockKind, Locker, Owner, Session, StatementKind, Wait};

#[derive(Debug, Default)]
pub(super) struct Sample {
    pub at_ms: i64,
    pub sessions: Vec<Session>,
    pub waits: Vec<Wait>,
    pub locks: Vec<Lock>,
    /// Connections with a table lock and no transaction, which `sessions` only counts among the idle ones.
    owners: Vec<Session>,
    /// Who blocks whom, by session id. Most samples have no waiter, and never need it.
    blockers: OnceLock<BTreeMap<u64, Vec<u64>>>,
}

/// The sessions between a waiter and the head of its chain, nearest first.
#[derive(Default)]
pub(super) struct Path<'a> {
    pub links: Vec<&'a Session>,
    /// Whether the last link waits for nobody.
    pub has_head: bool,
    /// Whether a link was found by the table that its statement names, because the server does not list such locks.
    pub is_inferred: bool,
}

impl<'a> Path<'a> {
    /// The head, if the server itself named every link.
    pub fn named_head(&self) -> Option<&'a Session> {
        self.links.last().copied().filter(|_| self.has_head && !self.is_inferred)
    }
}

impl Sample {
    pub fn at(at_ms: i64) -> Self {
        Self { at_ms, ..Self::default() }
    }

    /// Makes a session of each lock's owner, and notes the statement with which an idle one took its lock.
    pub fn add_lock_owners(&mut self, lockers: &[Locker]) {
        let locks = std::mem::take(&mut self.locks);
        for lock in &locks {
            self.add_owner(&lock.owner, metadata_locks::taken_by(lock));
        }
        for locker in lockers {
            self.add_owner(&locker.owner, Some(locker.kind));
        }
        self.locks = locks;
    }

    fn add_owner(&mut self, owner: &Owner, kind: Option<StatementKind>) {
        match self.sessions.iter_mut().chain(&mut self.owners).find(|session| session.id == Some(owner.id)) {
            Some(known) => known.kind = known.kind.or(kind),
            None => self.owners.push(Session {
                id: Some(owner.id),
                user: owner.user.clone(),
                host: owner.host.clone(),
                is_running: owner.is_running,
                state_ms: owner.state_ms,
                kind,
                ..Session::default()
            }),
        }
    }

    /// Every connection that is known by its id.
    pub fn known(&self) -> impl Iterator<Item = &Session> {
        self.sessions.iter().chain(&self.owners).filter(|session| session.id.is_some())
    }

    /// Waiters also block each other, so this is the shortest way to a session that waits for nobody. Where there is none,
    /// it leads to the nearest waiter whose holder the server does not name, and in a deadlock nowhere.
    pub fn path_from(&self, waiter: &Session) -> Path<'_> {
        let blockers = self.blockers.get_or_init(|| self.list_blockers());
        let mut seen = BTreeSet::from([waiter.id]);
        let mut queue = VecDeque::from([Path::default()]);
        let mut unfinished = None;
        while let Some(path) = queue.pop_front() {
            let last = path.links.last().copied().unwrap_or(waiter);
            let named = last.id.and_then(|id| blockers.get(&id));
            let next: Vec<&Session> = match named {
                Some(ids) => self.known().filter(|session| session.id.is_some_and(|id| ids.contains(&id))).collect(),
                None if !path.links.is_empty() && !last.is_waiting => return Path { has_head: true, ..path },
                None => self.likely_blocker(last).into_iter().collect(),
            };
            let is_inferred = path.is_inferred || named.is_none();
            for session in next.iter().filter(|session| seen.insert(session.id)) {
                let links = [&path.links[..], &[session]].concat();
                queue.push_back(Path { links, has_head: false, is_inferred });
            }
            if next.is_empty() {
                unfinished.get_or_insert(path);
            }
        }
        unfinished.unwrap_or_default()
    }

    fn list_blockers(&self) -> BTreeMap<u64, Vec<u64>> {
        let ids: BTreeMap<&str, u64> =
            self.known().filter_map(|session| session.lock_id.as_deref().zip(session.id)).collect();
        let mut blockers = BTreeMap::<u64, Vec<u64>>::new();
        for wait in &self.waits {
            if let Some(&waiter) = ids.get(wait.waiter.as_str()) {
                blockers.entry(waiter).or_default().extend(ids.get(wait.holder.as_str()));
            }
        }
        for pending in self.locks.iter().filter(|lock| !lock.is_granted) {
            let holders = metadata_locks::blockers(pending, &self.locks).into_iter().map(|lock| lock.owner.id);
            blockers.entry(pending.owner.id).or_default().extend(holders);
        }
        blockers
    }

    /// An ALTER or the like that is under way on the waiter's table, or a FLUSH, and began no later than the wait.
    fn likely_blocker(&self, waiter: &Session) -> Option<&Session> {
        let wait = waiter.wait.filter(|wait| wait.is_table_wide())?;
        let is_administrative = |session: &Session| session.kind.is_some_and(StatementKind::is_administrative);
        let fits = |other: &&Session| match wait {
            LockKind::Global | LockKind::Flush => {
                matches!(other.kind, Some(StatementKind::Flush | StatementKind::Backup))
            }
            _ => other.table.is_some() && other.table == waiter.table && may_share_tables(waiter, other),
        };
        let earlier = self.known().filter(|other| other.is_running && other.state_ms >= waiter.state_ms);
        earlier
            .filter(|other| is_administrative(other) && !is_administrative(waiter))
            .filter(fits)
            .max_by_key(|other| other.state_ms)
    }
}

fn may_share_tables(one: &Session, other: &Session) -> bool {
    let database =
        |session: &Session| session.qualifier.as_ref().or(session.database.as_ref()).map(|name| name.to_uppercase());
    database(one) == database(other)
}
