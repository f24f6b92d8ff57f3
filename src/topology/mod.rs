//! The only place that decides which server and which Quartz tables an input is about.

mod analysis;
pub mod places;
pub mod series;
pub mod servers;
mod subject;
mod tables;

pub use analysis::Analysis;
pub use servers::{Naming, Server};
pub use subject::{BySubject, Subject};
pub use tables::{TableInputs, match_tables};
