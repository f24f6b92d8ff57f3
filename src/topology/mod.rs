//! The only place that decides which server and which Quartz tables an input is about.

mod analysis;
pub mod places;
pub mod series;
pub mod servers;

pub use analysis::Analysis;
pub use servers::{Naming, Server};
