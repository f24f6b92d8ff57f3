//! Each kind of input, read into a model of its own. No source knows another's model, and none knows the rules.

pub mod application;
pub mod lookalike;
pub mod outcome;
pub mod schema;
pub mod slow_log;
pub mod snapshot;
