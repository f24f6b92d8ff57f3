//! Tells MySQL the encoding of SQL that holds a name outside ASCII.
//!
//! The client takes its character set from the locale. Under cron that is latin1, and a Chinese name then matches nothing.

use crate::diagnosis::finding::Finding;
use crate::engine::Engine;

pub const SET_NAMES: &str = "SET NAMES utf8mb4;\n";

/// A check, a fix and an undo may each be run alone.
pub fn declare(finding: &mut Finding) {
    let fixes = finding.fixes.iter_mut().flat_map(|fix| [&mut fix.sql, &mut fix.undo_sql]);
    for sql in fixes.chain([&mut finding.check_sql]) {
        if finding.subject.engine == Some(Engine::MySql) && !sql.is_ascii() {
            sql.insert_str(0, SET_NAMES);
        }
    }
}
