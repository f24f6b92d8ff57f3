//! Who held the lock that a statement waited for.

use super::query::Verb;
use super::result::Holder;
use super::statement::Statement;
use crate::measures::SECOND_US;
use crate::sources::slow_log::digest::Digest;

/// A transaction holds its locks after its statement has ended, but seldom for longer than InnoDB lets others wait.
const OPEN_TRANSACTION_US: i64 = 50 * SECOND_US;

pub fn holder(waiter: &Statement, all: &[Statement], digest: &Digest) -> Option<Holder> {
    if let Some(blocker) = digest.specimens.blockers.kept().get(&waiter.class().id) {
        let [user, client] = [blocker.user, blocker.client].map(|id| digest.name(id).to_owned());
        return Some(Holder::Session { session: blocker.session, user, client });
    }
    let query = waiter.query.as_ref().ok()?;
    let wait = waiter.specimen?;
    let wait_start_us = wait.end_us? - wait.duration_us as i64;
    let is_suspect = |other: &&Statement| {
        let (Ok(other_query), Some(longest)) = (&other.query, other.specimen) else { return false };
        let locks_rows =
            other_query.locks_rows || other_query.write.as_ref().is_some_and(|write| write.verb != Verb::Insert);
        let shares_table = other_query.tables().any(|(_, table)| query.tables().any(|(_, waited)| waited == table));
        let began_first = |end_us: i64| end_us - longest.duration_us as i64 <= wait_start_us + SECOND_US;
        let was_open =
            longest.end_us.is_some_and(|end_us| began_first(end_us) && end_us >= wait_start_us - OPEN_TRANSACTION_US);
        locks_rows && shares_table && was_open && !other.mostly_waits() && other.reading().rows().is_some()
    };
    all.iter().find(is_suspect).map(|suspect| Holder::Suspect { query_id: suspect.class().query_id })
}
