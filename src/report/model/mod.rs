//! What a report says, made from the digests and the rules' assessments.

pub mod build;
pub mod checklist;
pub mod document;
pub mod findings;
pub mod inputs;
pub mod queries;
pub mod review;
pub mod servers;
pub mod tables;
pub mod text;
pub mod words;
