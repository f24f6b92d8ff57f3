//! Waits for Quartz's row locks, and who held the lock meanwhile.

pub mod history;
pub mod holders;
pub mod reported_waits;
