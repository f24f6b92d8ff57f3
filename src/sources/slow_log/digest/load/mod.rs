//! The server's load over time: by connection pool, user, host, day and kind of event.

pub mod busiest;
pub mod class_usage;
pub mod days;
pub mod events;
pub mod pool;
pub mod usage;
