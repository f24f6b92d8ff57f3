//! The SQL that findings hand out: read-only checks, fixes, and their undo.

pub mod ddl;
pub mod probes;
