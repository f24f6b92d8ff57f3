//! The CSV files.

pub mod advice;
pub mod files;
pub mod review;
pub mod statements;
pub mod tasks;
