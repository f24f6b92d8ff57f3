//! Reasoning and sentences that several rules have in common.

pub mod advice;
pub mod application;
pub mod failures;
pub mod jobs;
pub mod pace;
pub mod polls;
pub mod pools;
pub mod scans;
pub mod schedule;
pub mod slowness;
pub mod snapshot_context;
pub mod tasks;
