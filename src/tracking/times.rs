//! When evidence was seen. Problems are followed by these times and not by that of the run, so that a log which
//! arrives late neither fixes a problem nor brings one back.

use std::collections::BTreeMap;

use crate::diagnosis::{Finding, Proof, STALE_INPUT};
use crate::measures::{Merge, Span};
use crate::topology::Server;

pub struct EvidenceTimes<'a> {
    servers: BTreeMap<&'a str, &'a Server>,
    pub now_us: i64,
}

impl<'a> EvidenceTimes<'a> {
    pub fn new(servers: &'a [Server], now_us: i64) -> Self {
        Self { servers: servers.iter().map(|server| (server.name.as_str(), server)).collect(), now_us }
    }

    /// Evidence without a time of its own, such as a schema dump, is as new as the server's newest input.
    /// A clock that runs ahead must not put a problem beyond the reach of every later fix.
    fn or_newest(&self, own_us: Option<i64>, rule: &str, server: &str) -> i64 {
        let at_us = own_us.or_else(|| self.servers.get(server)?.last_record_us()).filter(|_| rule != STALE_INPUT);
        at_us.map_or(self.now_us, |at_us| at_us.min(self.now_us))
    }

    /// The newest input of any server.
    pub fn end_us(&self) -> Option<i64> {
        Some(self.servers.values().filter_map(|server| server.last_record_us()).max()?.min(self.now_us))
    }

    /// The first and the last time.
    pub fn of_finding(&self, finding: &Finding) -> [i64; 2] {
        let span = Span::sum(&finding.periods);
        [span.first(), span.last()].map(|own_us| self.or_newest(own_us, finding.rule.id, &finding.subject.server))
    }

    pub fn of_proof(&self, proof: &Proof) -> i64 {
        self.or_newest(proof.summary.span.last(), proof.rule.id, &proof.subject.server)
    }
}
