//! `unsafe-cluster`: the nodes share tables in a way that lets a job run twice.

mod application;
mod clocks;
mod in_memory;
mod rule;
mod snapshot;

pub use rule::RULE;
