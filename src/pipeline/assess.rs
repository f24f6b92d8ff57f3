//! Hands each server's evidence to the rules, and no other server's.

use rayon::prelude::*;

use crate::diagnosis;
use crate::diagnosis::{Assessment, Evidence, LogFacts};
use crate::topology::{Analysis, Naming, Server};

impl Analysis {
    /// The assessments are in the order of `servers`.
    pub fn assess(&self, naming: &Naming, settings: &diagnosis::Settings) -> Vec<Assessment> {
        let assess = |server: &Server| {
            let facts = server.parts.iter().filter_map(|part| {
                let log = self.log_at(part.log)?;
                Some(LogFacts {
                    server_version: &log.server_version,
                    totals: &part.totals,
                    is_lost: log.lost_input(),
                    is_resumed: log.is_resumed,
                })
            });
            let definitions =
                server.schemas.iter().flat_map(|&position| &naming.schemas[position].1.quartz_tables).collect();
            diagnosis::assess(&Evidence::new(server, facts.collect(), definitions, settings))
        };
        self.servers.par_iter().map(assess).collect()
    }
}
