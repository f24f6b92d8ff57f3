//! One model of the result, and a small writer for each form of it. Nothing here knows how findings were reached.

pub mod model;
pub mod writers;

pub use model::build::build;
pub use model::document::Report;
pub use model::inputs::{describe_io_error, problem_text};
pub use model::words::source_word;
pub use writers::csv::statements::StatementsWriter;
pub use writers::folder::Folder;
pub use writers::metrics::metrics;
pub use writers::notice::notice;
pub use writers::terminal::summary;
