//! The SQL that findings hand out: read-only checks, fixes, and their undo.

pub mod ddl;
mod lock_holders;
pub mod probes;
