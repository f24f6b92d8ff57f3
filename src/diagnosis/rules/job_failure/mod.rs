//! `job-failure`: a task throws, by the application's log or by its own table of runs.

mod absence;
mod check;
mod listeners;
mod recorded;
mod rule;
#[cfg(test)]
mod tests;

pub use rule::RULE;
