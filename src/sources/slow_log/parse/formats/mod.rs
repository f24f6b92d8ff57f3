//! A new format is one file here that defines a `FORMAT`, and its `mod` line and list entry below.

mod container;
mod csvlog;
mod innodb;
mod json;
mod jsonlog;
mod mysql;
mod stamped;
mod stderr;
mod syslog;
mod table;

pub use container::FORMAT as CONTAINER;
pub use innodb::FORMAT as INNODB;
pub use json::FORMAT as JSON;
pub use syslog::{FORMAT as SYSLOG, starts_mysql_record};
pub use table::FORMAT as TABLE;

/// Where two formats show on the same line, the earlier one wins, so a wrapper comes before what it wraps.
pub static FORMATS: &[&super::Format] = &[
    &syslog::FORMAT,
    &container::FORMAT,
    &stamped::FORMAT,
    &jsonlog::FORMAT,
    &json::FORMAT,
    &csvlog::FORMAT,
    &table::FORMAT,
    &mysql::FORMAT,
    &stderr::FORMAT,
    &innodb::FORMAT,
];
