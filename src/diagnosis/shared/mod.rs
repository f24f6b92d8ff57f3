//! Reasoning and SQL that several rules have in common.

pub mod advice;
pub mod doubts;
pub mod failures;
pub mod polls;
pub mod scans;
