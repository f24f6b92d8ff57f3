//! Which database the records at the start of a MySQL log are in.
//!
//! MySQL writes `use db` only when the database differs from the previous record's. So a log that was cut, or emptied by
//! logrotate's copytruncate, names none at first, and the first database that it does name is another one.

use std::collections::BTreeMap;

use crate::measures::{Merge, Span};
use crate::sources::slow_log::digest::{Class, Digest};

/// Whether the statements on the tables with `prefix` that name no database can be taken for those of `database`, which
/// is the only one that the log names with such tables.
pub fn may_hold_unnamed(database: &str, prefix: &str, digest: &Digest) -> bool {
    let on_tables = |database: &str| {
        digest.classes(|class| {
            *class.database == *database && class.statement().is_some_and(|statement| statement.prefix() == prefix)
        })
    };
    let unnamed = on_tables("");
    let Some((first_us, last_us)) = span_of(&unnamed).bounds() else { return true };
    let named = span_of(&digest.classes(|class| *class.database == *database));
    let others = span_of(&digest.classes(|class| !class.database.is_empty() && *class.database != *database));
    let is_named_next =
        named.first().is_some_and(|named_us| named_us >= last_us && others.first().is_none_or(|us| named_us <= us));
    let was_named_last = named.last().is_some_and(|named_us| named_us <= first_us && others.last() <= Some(named_us));
    was_named_last || (!is_named_next && scan_alike(&unnamed, &on_tables(database)))
}

fn span_of(classes: &[&Class]) -> Span {
    Span::sum(classes.iter().map(|class| &class.sums.span))
}

/// If only one side scans, then joining them would get an index for, or a fix of, what may be the wrong database.
fn scan_alike(unnamed: &[&Class], named: &[&Class]) -> bool {
    let scans = |class: &Class| class.sums.scan_calls > 0;
    let named: BTreeMap<u64, bool> = named.iter().map(|class| (class.query_id, scans(class))).collect();
    unnamed.iter().all(|class| scans(class) == named.get(&class.query_id).copied().unwrap_or(false))
}
