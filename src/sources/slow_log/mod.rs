//! Slow logs: parsers turn records into events, and parallel workers add those up into a digest.

pub mod digest;
pub mod parse;
mod turns;
mod turnstile;
pub mod workers;
