//! Reasoning and SQL that several rules have in common.

pub mod advice;
pub mod ddl;
pub mod doubts;
pub mod failures;
pub mod polls;
pub mod probes;
pub mod repairs;
pub mod scans;
