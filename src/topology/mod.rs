//! The only place that decides which server, node and Quartz tables an input is about.

mod analysis;
mod application;
pub mod configured;
mod dates;
mod excerpts;
mod folders;
mod identify;
mod names;
mod naming;
pub mod places;
pub mod series;
mod servers;
mod split;
mod subject;
mod tables;
mod unnamed;

pub use analysis::{Analysis, LastRecords};
pub use application::{
    Application, LogSeries, Node, Process, Run, RunState, TimeSettings, UNCLUSTERED_ID, node_settings, tables_of,
};
pub use identify::identify;
pub use names::{Renames, stands_for_no_server};
pub use naming::{Locations, Naming};
pub use servers::Server;
pub use subject::{About, BySubject, Subject};
pub use tables::{TableInputs, match_tables};
