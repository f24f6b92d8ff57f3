//! Reasoning and SQL that several rules have in common.

pub mod advice;
pub mod ddl;
pub mod episodes;
pub mod polls;
pub mod probes;
pub mod scans;
pub mod timing;
pub mod waiting;
