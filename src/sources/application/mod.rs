//! The application's files: its log, thread dumps and configuration.
//!
//! These are full of users' data and passwords. So the models here hold only counts, times, the names of schedulers,
//! nodes and classes, stack frames, known settings and the kinds of errors. No free text gets into them.

pub mod config;
mod heap;
pub mod log;
mod pairs;
pub mod pasted;
pub mod pool;
pub mod stack;
#[cfg(test)]
pub mod testing;
pub mod threads;

use regex::Regex;

/// The format of a file that has thread dumps and no other known message.
pub const THREAD_DUMP: &str = "thread-dump";

/// What one file held.
#[derive(Debug)]
pub enum ApplicationFile {
    /// It has a stream for each sender and process id. A file of thread dumps is a log with nothing else in it.
    Log(Vec<log::Stream>),
    Configuration(config::File),
    /// It is one of the application's files, or lies among them, and could not be read.
    Lost,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

fn byte_pattern(text: &str) -> regex::bytes::Regex {
    regex::bytes::Regex::new(text).expect("a valid pattern")
}
