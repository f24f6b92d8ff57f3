//! The indexes that Quartz.NET asks for by name. MySQL rejects a statement that forces an index which is not there.

use super::table_set::TableSet;
use crate::engine::Engine;
use crate::quartz::{Operation, ShippedIndex, Statement, Table};
use crate::sources::slow_log::parse::Failure;

pub struct ForcedIndex {
    /// In upper case. MySQL ignores the case of an index's name.
    pub name: String,
    pub shipped: ShippedIndex,
    /// A statement that forces it was seen to fail.
    pub has_failed: bool,
}

/// The statements that poll or look for misfires, in the logs and the newest snapshot, and whether each failed.
fn polling<'s>(set: &'s TableSet) -> impl Iterator<Item = (&'s Statement, bool)> {
    let logged = set.classes.iter().map(|(class, statement)| (*statement, class.sums.failed(Failure::Other).0 > 0));
    let counted = set.snapshots.last().and_then(|view| view.statements.as_ref()).into_iter().flatten();
    let counted = counted.map(|cost| (&cost.statement, cost.errors > 0));
    logged.chain(counted).filter(|(statement, _)| statement.operation.is_polling())
}

/// Whether any input has the text of a poll, which shows whether the client forces an index.
pub fn is_poll_seen(set: &TableSet) -> bool {
    polling(set).any(|(statement, _)| statement.operation == Operation::AcquireTriggers)
}

/// Those that a statement names, the poll's first.
pub fn seen(set: &TableSet) -> Vec<ForcedIndex> {
    let mut indexes = Vec::<ForcedIndex>::new();
    for (statement, has_failed) in polling(set).filter(|_| set.engine == Engine::MySql) {
        let Some(name) = statement.forced_index.as_deref() else { continue };
        match (indexes.iter_mut().find(|index| index.name == name), ShippedIndex::named(name)) {
            (Some(index), _) => index.has_failed |= has_failed,
            (None, Some(shipped)) => indexes.push(ForcedIndex { name: name.to_owned(), shipped, has_failed }),
            (None, None) => {}
        }
    }
    indexes.sort_by_key(|index| index.shipped);
    indexes
}

pub fn of_poll(set: &TableSet) -> Option<ForcedIndex> {
    seen(set).into_iter().find(|index| index.shipped == ShippedIndex::Poll)
}

/// Those that were seen, and the misfire index if no misfire statement was. Most versions that force one force both.
pub fn needed(set: &TableSet) -> Vec<ForcedIndex> {
    let is_misfire_seen = polling(set).any(|(statement, _)| statement.operation != Operation::AcquireTriggers);
    let unseen = of_poll(set).filter(|_| !is_misfire_seen).map(|poll| ForcedIndex {
        name: poll.name.replace(ShippedIndex::Poll.ending(), ShippedIndex::Misfire.ending()),
        shipped: ShippedIndex::Misfire,
        has_failed: false,
    });
    seen(set).into_iter().chain(unseen).collect()
}

/// Whether the table has a visible index of that name. `None` without a schema for the table.
pub fn is_in_schema(set: &TableSet, forced: &ForcedIndex) -> Option<bool> {
    let indexes = &set.definitions.get(&Table::Triggers)?.indexes;
    Some(indexes.iter().any(|index| !index.is_hidden && index.name.eq_ignore_ascii_case(&forced.name)))
}

/// Those that a statement names and the schema lacks.
pub fn missing(set: &TableSet) -> Vec<ForcedIndex> {
    seen(set).into_iter().filter(|index| is_in_schema(set, index) == Some(false)).collect()
}
