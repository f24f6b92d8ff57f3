//! What a report says, made from the digests and the rules' assessments.

pub mod advice;
mod advice_text;
mod application;
pub mod build;
mod changes;
pub mod checklist;
pub mod document;
pub mod findings;
pub mod forecasts;
pub mod inputs;
pub mod jobs;
pub mod load;
pub mod queries;
pub mod review;
pub mod schedule;
pub mod servers;
mod statement_events;
pub mod tables;
pub mod tasks;
pub mod text;
pub mod timeline;
pub mod words;
