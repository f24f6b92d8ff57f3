//! The SQL that findings hand out: read-only checks, fixes, and their undo.

pub mod application_index;
pub mod charset;
pub mod ddl;
mod index_name;
mod keys;
mod lock_holders;
mod mysql_index;
mod postgres_index;
pub mod probes;
mod target;
