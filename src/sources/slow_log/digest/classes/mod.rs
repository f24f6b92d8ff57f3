//! Statement classes: which class an event belongs to, and what each class adds up to.

pub mod admission;
pub mod class;
pub mod identify;
pub mod rows;
pub mod sums;
