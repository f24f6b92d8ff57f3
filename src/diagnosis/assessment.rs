//! Runs the rules on one server's evidence, and reads the verdict and the checklist from their claims.

use std::cmp::Reverse;
use std::sync::Arc;

use super::claim::Proof;
use super::evidence::server::Evidence;
use super::evidence::table_set::TableSet;
use super::finding::Finding;
use super::resolver::{self, Statuses};
use super::sentences::Sentence;
use super::sql::charset;
use super::verdict::{self, Verdict};
use super::{checklist, context, harm, next_step, rules, timeline};
use crate::topology::{Server, Subject};

/// What the rules conclude about one server.
pub struct Assessment {
    pub verdict: Verdict,
    /// Why it is healthy, or why the evidence cannot tell. With problems, the worst finding says it.
    pub reason: Option<Arc<dyn Sentence>>,
    /// Worst first.
    pub findings: Vec<Finding>,
    /// The proofs that nothing speaks against.
    pub proofs: Vec<Proof>,
    /// The sets of Quartz tables that some scheduler uses.
    pub tables_in_use: Vec<Subject>,
    pub checklist: Vec<checklist::Check>,
    /// There is more evidence than the slow logs and a schema.
    pub has_several_sources: bool,
    /// The pool size that the rules used.
    pub pool_size: Option<u64>,
    /// How to take a snapshot, where the logs alone cannot tell.
    pub next_step: Option<Box<dyn Sentence>>,
}

/// The order in which findings are listed, within one server or across several.
pub fn rank(finding: &Finding) -> impl Ord + use<> {
    let position = rules::all().position(|rule| rule.id == finding.rule.id);
    (!finding.is_problem(), Reverse(finding.severity), position, Reverse(finding.time_us))
}

/// A finding, with the server that it is on and that server's assessment.
#[derive(Clone, Copy)]
pub struct Ranked<'a> {
    pub server: &'a Server,
    pub assessment: &'a Assessment,
    pub finding: &'a Finding,
}

/// The findings of all servers, worst first. `assessments` has one for each of `servers`.
pub fn ranked<'a>(servers: &'a [Server], assessments: &'a [Assessment]) -> Vec<Ranked<'a>> {
    let of_server = |(server, assessment): (&'a Server, &'a Assessment)| {
        assessment.findings.iter().map(move |finding| Ranked { server, assessment, finding })
    };
    let mut all: Vec<Ranked> = servers.iter().zip(assessments).flat_map(of_server).collect();
    all.sort_by_cached_key(|ranked| rank(ranked.finding));
    all
}

pub fn assess(evidence: &Evidence) -> Assessment {
    let mut claims = rules::check(evidence);
    claims.findings.iter_mut().for_each(timeline::note_sightings);
    let mut claims = resolver::resolve(claims, &evidence.settings.mutes);
    claims.findings.iter_mut().for_each(charset::declare);
    claims.findings.iter_mut().for_each(|finding| context::add(finding, evidence));
    claims.findings.sort_by_cached_key(rank);
    timeline::add(&mut claims.findings, evidence);
    claims.findings.iter_mut().for_each(|finding| harm::add_failed_firings(finding, evidence));
    harm::add_outlooks(&mut claims);
    let statuses = Statuses::new(&claims);
    let judged: Vec<Subject> = evidence.sets.iter().filter(|set| set.is_judged()).map(TableSet::subject).collect();
    let in_use: Vec<Subject> = evidence.sets.iter().filter(|set| set.is_in_use()).map(TableSet::subject).collect();
    let (verdict, reason) = verdict::decide(&statuses, &in_use);
    Assessment {
        verdict,
        reason,
        checklist: checklist::of(&statuses, evidence, &judged),
        has_several_sources: !evidence.snapshots.is_empty() || !evidence.application.is_empty(),
        pool_size: evidence.pool_size,
        next_step: next_step::of(verdict, &claims.findings, evidence),
        findings: claims.findings,
        proofs: claims.proofs,
        tables_in_use: in_use,
    }
}
