//! The statements of a run, as classes and as families, by their cost.

pub mod family;
pub mod statements;
