//! The only place that decides which server and which Quartz tables an input is about.

mod analysis;
mod applications;
pub mod configured;
mod dates;
mod excerpts;
mod folders;
mod identify;
mod names;
mod naming;
mod nodes;
pub mod places;
pub mod series;
mod servers;
mod split;
mod subject;
mod tables;
mod unnamed;

pub use analysis::{Analysis, LastRecords};
pub use applications::{Application, node_settings, tables_of};
pub use identify::identify;
pub use names::{Renames, stands_for_no_server};
pub use naming::{Locations, Naming};
pub use nodes::{Node, UNCLUSTERED_ID};
pub use servers::Server;
pub use subject::{About, BySubject, Subject};
pub use tables::{TableInputs, match_tables};
