//! The fix for a missing index: online, only where no such index exists, and safe to run twice or to fail.

pub use super::target::{Target, is_plain};
use super::{index_name, mysql_index, postgres_index};
use crate::diagnosis::evidence::forced_indexes::{self, ForcedIndex};
use crate::diagnosis::evidence::table_set::TableSet;
use crate::diagnosis::finding::Fix;
use crate::engine::Engine;
use crate::quartz::{Client, Fit, IndexSpec, ShippedIndex, Table};

/// `None` where the schema has the index already, or a name is not plain.
pub fn add_index(set: &TableSet, table: Table, index: &IndexSpec) -> Option<Fix> {
    let target = Target::of(set, table).filter(|_| set.fit(table, index) != Some(Fit::Serves))?;
    let name = index_name::preferred(&target, index);
    match (set.engine, invisible_index(set, table, index)) {
        (Engine::Postgres, _) => Some(postgres_index::add(&target, &name, index)),
        // The client would use no other index than the one that it names, and an existing one is not ours to rebuild.
        _ if let Some(forced) = forced_indexes::of_poll(set).filter(|_| index.fire_time.is_some()) => {
            add_forced_indexes(set).filter(|_| forced_indexes::is_in_schema(set, &forced) != Some(true))
        }
        (_, Some(invisible)) if is_plain(invisible) => Some(mysql_index::reveal(&target, invisible)),
        _ if index.fire_time.is_some() && set.client() == Client::DotNet => Some(add_for_dotnet(set, &target, index)),
        _ => Some(mysql_index::add(&target, &name, index)),
    }
}

/// Quartz.NET forces Quartz's own names from 3.17 on, so the index gets such a name even where the client is older.
/// Where no poll's text shows the version, the misfire statements get their index too.
fn add_for_dotnet(set: &TableSet, target: &Target, index: &IndexSpec) -> Fix {
    let name = |shipped: ShippedIndex| index_name::with_prefix(target, shipped.ending());
    let poll = mysql_index::add(target, &name(ShippedIndex::Poll), index);
    match forced_indexes::is_poll_seen(set) {
        true => poll,
        false => {
            in_turn(poll, mysql_index::add_named(target, &name(ShippedIndex::Misfire), ShippedIndex::Misfire.columns()))
        }
    }
}

/// Adds each index that the client forces by name, unless the table has that name. `None` if a name is not plain.
pub fn add_forced_indexes(set: &TableSet) -> Option<Fix> {
    let target = Target::of(set, Table::Triggers)?;
    let add = |index: &ForcedIndex| {
        is_plain(&index.name).then(|| mysql_index::add_named(&target, &index.name, index.shipped.columns()))
    };
    let needed = forced_indexes::needed(set);
    let lacking = needed.iter().filter(|index| forced_indexes::is_in_schema(set, index) != Some(true));
    lacking.map(add).collect::<Option<Vec<_>>>()?.into_iter().reduce(in_turn)
}

fn in_turn(first: Fix, second: Fix) -> Fix {
    Fix {
        statement: format!("{}\n{}", first.statement, second.statement),
        sql: format!("{}\n{}", first.sql, second.sql),
        undo_sql: format!("{}\n{}", second.undo_sql, first.undo_sql),
    }
}

/// The name of a MySQL index that would serve if it were visible.
pub fn invisible_index<'a>(set: &TableSet<'a>, table: Table, index: &IndexSpec) -> Option<&'a str> {
    match index.best_of(&set.definitions.get(&table)?.indexes) {
        (Fit::Unusable, Some(found)) if set.engine == Engine::MySql && found.is_hidden => Some(&found.name),
        _ => None,
    }
}
