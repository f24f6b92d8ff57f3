//! Why each of the application's costly statements is slow, and which indexes would cure the most.
//!
//! No server is asked. A small planner estimates each statement's plan with and without an index or a rewrite, and its
//! estimates are first fitted to what the log measured. `docs/advice.md` has the method and its limits.

mod access;
mod candidates;
mod causes;
mod choice;
mod comment;
mod conventions;
mod definitions;
mod fitting;
mod locks;
mod logged_plan;
mod model;
mod names;
mod obstacle;
mod planner;
mod proposals;
mod query;
mod result;
mod rewrite;
mod server;
mod shares;
mod statement;
mod study;
mod tables;

use rayon::prelude::*;

pub use definitions::has_index;
pub use logged_plan::Step;
pub use query::{Period, Unreadable};
pub use result::*;
pub use statement::Measured;

use crate::engine::Version;
use crate::topology::{Analysis, Server};
use crate::workload::statements::Statements;

/// One for each server that has a slow log, in the order of the analysis.
pub fn advise<'a>(analysis: &'a Analysis, statements: &Statements<'a>, scan_rows: u64) -> Vec<ServerAdvice<'a>> {
    let by_server = statements.families_by_server();
    let of_server = |server: &'a Server| {
        let logged = server.parts.iter().rev().filter_map(|part| Some(&analysis.log_at(part.log)?.server_version));
        let version = server.catalog.version.iter().chain(logged).find_map(|text| Version::of(text));
        server::advise(server, by_server.get(server.name.as_str())?, version, scan_rows)
    };
    analysis.servers.par_iter().filter_map(of_server).collect()
}
