//! Thread dumps from jstack, `jcmd`, `kill -3` and Spring's actuator, reduced to what Quartz's threads were doing.

mod document;
mod handoff;
mod model;
mod schedulers;
#[cfg(test)]
mod tests;
mod text;
mod thread;

pub use document::{is_document, is_json, of_document};
pub use model::{Dump, RunningJob, Wait};
pub use text::{HEADING, of_text, start_in};
