//! From the application's files to its processes and nodes, and from those to their servers.
//!
//! The records' own evidence decides first, and the names of files and folders last. The steps are `dating`, `series`,
//! `joining`, `node` and `placement`, and `gather` runs all but the last.

mod configurations;
mod dating;
mod environments;
mod file_names;
mod gather;
mod identity;
mod joining;
mod merging;
mod model;
mod node;
mod placement;
mod pools;
mod process;
mod series;
mod tables;

pub use dating::TimeSettings;
pub use gather::{adopt_silent_files, gather};
pub use model::Application;
pub use node::{Node, UNCLUSTERED_ID};
pub use placement::place;
pub use process::{Process, Run, RunState};
pub use series::LogSeries;
pub use tables::{node_settings, tables_of};
