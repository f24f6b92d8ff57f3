//! What a fix calls its index, and how its undo knows that index.
//!
//! A name does not show who made an index. So a fix marks its index with a comment, and the undo drops only that index.

use xxhash_rust::xxh3::xxh3_64;

use super::target::{MAX_NAME_BYTES, Target};
use crate::engine::Engine;
use crate::quartz::{IndexSpec, OWN_POLL_INDEX_ENDING, Table};
use crate::sql::catalog::IndexKey;

/// Room for `_` and a number of ten digits, which make a second name where the first one is taken.
const NAME_SUFFIX_BYTES: usize = 11;

/// What an undo prints that finds no index of its fix.
pub const NOTHING_TO_UNDO: &str = "Nothing to undo: this table has no index from this fix.";

/// The name that the index gets if no other index has it.
pub fn preferred(target: &Target, index: &IndexSpec) -> String {
    let name = match index.fire_time {
        Some(_) => with_prefix(target, OWN_POLL_INDEX_ENDING) + if index.casts() { "_NUM" } else { "" },
        None => {
            let sched_name = if index.after_sched_name { "S_" } else { "" };
            format!("IDX_{}_{sched_name}{}", bare_name(target), index.own_columns().join("_"))
        }
    };
    let name = if name.len() > MAX_NAME_BYTES { format!("IDX_QRTZ_{:016X}", xxh3_64(name.as_bytes())) } else { name };
    if target.engine == Engine::Postgres { name.to_ascii_lowercase() } else { name }
}

/// The name of an index on one of the application's tables. Its words are for the reader, and may be cut or lack a name
/// outside ASCII, so a hash of the table and of `columns`, the keys as SQL, tells it from any other.
pub fn for_keys(table: &str, keys: &[IndexKey], columns: &str) -> String {
    let names = [table].into_iter().chain(keys.iter().flat_map(|key| key.term.columns()).map(String::as_str));
    let words = names.flat_map(|name| name.split(|character: char| !character.is_ascii_alphanumeric()));
    let words = Vec::from_iter(["idx"].into_iter().chain(words).filter(|word| !word.is_empty())).join("_");
    let hash = xxh3_64(format!("{table} {columns}").as_bytes()) as u32;
    format!("{}_{hash:08x}", name_stem(&words).trim_end_matches('_').to_ascii_lowercase())
}

/// A name as Quartz's scripts form it for an index of `triggers`.
pub fn with_prefix(triggers: &Target, ending: &str) -> String {
    let bare = bare_name(triggers);
    let prefix = &bare[..bare.floor_char_boundary(bare.len().saturating_sub(Table::Triggers.name().len()))];
    format!("IDX_{prefix}{ending}")
}

fn bare_name(target: &Target) -> String {
    target.name.trim_matches('"').replace('-', "_")
}

/// The comment by which an undo knows the index of its own fix. `name` tells apart two fixes on one table.
pub fn ownership_comment(name: &str) -> String {
    format!("Added by qrtz-digest as {name}")
}

/// A name that nobody would choose by chance, and so marks an index as a comment does.
pub fn marked(name: &str) -> String {
    format!("{}_{}", name_stem(name), xxh3_64(name.as_bytes()) as u32)
}

/// The part of `name` that leaves room for a suffix.
pub fn name_stem(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES - NAME_SUFFIX_BYTES)]
}
