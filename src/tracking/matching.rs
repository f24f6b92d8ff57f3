//! Which earlier problem a finding continues.

use std::collections::{BTreeMap, BTreeSet};

use strum::IntoEnumIterator;

use super::key::Key;
use super::problem::TrackedProblem;
use crate::diagnosis::has_label;
use crate::topology::stands_for_no_server;

/// Better evidence can move a problem to another rule: a scan turns out to be a backlog, or a gap starts to hurt.
fn becomes(from: &TrackedProblem, to: &TrackedProblem) -> bool {
    let Some(rule) = to.definition().filter(|_| from.table == to.table) else { return false };
    let is_corrected =
        from.is_guess && from.sources != to.sources && has_label(rule.mistaken_for, &from.rule, &from.cause);
    is_corrected || has_label(rule.continues, &from.rule, &from.cause)
}

/// Surest first.
#[derive(Clone, Copy, PartialEq, strum::EnumIter)]
enum Likeness {
    /// Both know the same parts of the key, and have the same cause and table.
    Exact,
    CauseAndTable,
    Cause,
    Kind,
    RelatedRule,
}

/// `None` if two problems on one server cannot be the same.
fn likeness((old, old_key): (&TrackedProblem, &Key), (new, new_key): (&TrackedProblem, &Key)) -> Option<Likeness> {
    match () {
        () if !old_key.scope.may_be(&new_key.scope) => None,
        () if old_key.kind != new_key.kind => (becomes(old, new) || becomes(new, old)).then_some(Likeness::RelatedRule),
        () if old.table != new.table && new.is_about_statement() => None,
        () if old.cause != new.cause => Some(Likeness::Kind),
        () if old.table != new.table => Some(Likeness::Cause),
        () if old_key.scope != new_key.scope => Some(Likeness::CauseAndTable),
        () => Some(Likeness::Exact),
    }
}

/// Whether two problems are one even where they are found side by side, as when each source makes a finding of it.
pub fn are_twins((one, one_key): (&TrackedProblem, &Key), (other, other_key): (&TrackedProblem, &Key)) -> bool {
    let is_vague = |problem: &TrackedProblem| {
        problem.cause.is_empty()
            || problem.definition().is_some_and(|rule| rule.vague_causes.contains(&&*problem.cause))
    };
    one_key.kind == other_key.kind
        && one_key.scope.may_be(&other_key.scope)
        && (one.table == other.table || one.table.is_empty() || other.table.is_empty())
        && (one.cause == other.cause || is_vague(one) || is_vague(other))
}

/// Items by server and database, so that a fleet with thousands of tenants does not compare each with every other.
pub struct ByDatabase<T>(BTreeMap<String, BTreeMap<String, Vec<T>>>);

impl<T: Copy> ByDatabase<T> {
    pub fn new(items: impl Iterator<Item = (String, String, T)>) -> Self {
        let mut all = BTreeMap::<_, BTreeMap<_, Vec<T>>>::new();
        items.for_each(|(server, database, item)| {
            all.entry(server).or_default().entry(database).or_default().push(item)
        });
        Self(all)
    }

    /// A slice of MySQL's log may not name its database, so `is_loose` lets an empty name match any other.
    pub fn find(&self, server: &str, database: &str, is_loose: bool) -> impl Iterator<Item = T> {
        self.0.get(server).into_iter().flat_map(move |by_database| {
            let any = by_database.values().take_while(move |_| database.is_empty());
            let loose = by_database.get("").into_iter().chain(any).take_while(move |_| is_loose);
            by_database.get(database).into_iter().chain(loose).flatten().copied()
        })
    }
}

impl ByDatabase<usize> {
    pub fn of_keys<'k>(keys: impl Iterator<Item = &'k Key>) -> Self {
        Self::new(keys.enumerate().map(|(index, key)| (key.server.clone(), key.scope.database().to_owned(), index)))
    }

    /// The indexes of the keys that can be in the same database as `key`.
    pub fn near(&self, key: &Key) -> impl Iterator<Item = usize> {
        self.find(&key.server, key.scope.database(), true)
    }
}

/// For each current problem, the index in `old` of the problem that it continues.
pub fn predecessors(old: &[TrackedProblem], current: &[TrackedProblem]) -> Vec<Option<usize>> {
    let old_keys: Vec<Key> = old.iter().map(TrackedProblem::key).collect();
    let new_keys: Vec<Key> = current.iter().map(TrackedProblem::key).collect();
    let indexes = ByDatabase::of_keys(old_keys.iter());
    let servers: BTreeSet<&String> = current.iter().map(|problem| &problem.server).collect();
    let has_moved = |&index: &usize| stands_for_no_server(&old[index].server) && !servers.contains(&old[index].server);
    let unplaced: Vec<usize> = (0..old.len()).filter(has_moved).collect();
    let mut found = vec![None; current.len()];
    let mut taken = BTreeSet::new();
    for wanted in Likeness::iter() {
        for ((new, key), found) in current.iter().zip(&new_keys).zip(&mut found).filter(|(_, found)| found.is_none()) {
            // A problem from before servers had names can continue on each of several.
            let nearby = indexes.near(key).chain(indexes.find("", key.scope.database(), true));
            // So can one from the application's files, once it is known which server those are about.
            let nearby = nearby.chain(unplaced.iter().copied().filter(|_| new.is_from_application()));
            let mut alike =
                nearby.filter(|&index| likeness((&old[index], &old_keys[index]), (new, key)) == Some(wanted));
            *found = alike.find(|&index| taken.insert((index, &new.server)));
        }
    }
    found
}
