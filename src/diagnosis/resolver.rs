//! Weighs the claims of all sources against each other. Nothing here asks which source a claim came from.
//!
//! The verdict, the checklist and the comparison with earlier runs all read the result, and decide nothing again.

use super::claim::{Caveat, Claims, Proof};
use super::finding::{Finding, Severity, TimeScope};
use super::merging;
use super::rule::Rule;
use super::settings::Mute;
use crate::topology::{BySubject, Subject};

/// Keeps the claims that stand: one finding for each problem, the doubts that nothing answers, and the proofs that
/// nothing speaks against.
pub fn resolve(claims: Claims, mutes: &[Mute]) -> Claims {
    let Claims { findings, mut proofs, mut doubts, unknowns } = claims;
    let findings = merging::merge(findings, mutes);
    let offered = BySubject::new(&proofs, |proof| &proof.subject);
    doubts.retain(|doubt| !offered.about(&doubt.subject).any(|proof| answers(proof, doubt)));
    let found = BySubject::new(&findings, |finding| &finding.subject);
    let doubted = BySubject::new(&doubts, |doubt| &doubt.subject);
    let is_against = |subject: &Subject, test: &dyn Fn(&Rule) -> bool| {
        let failed = found.about(subject).flat_map(Finding::failed_rules).map(|(rule, _)| rule);
        failed.chain(doubted.about(subject).map(|doubt| doubt.rule)).any(test)
    };
    proofs.retain(|proof| {
        // The rule gives no proof for a cause that it finds, and its other causes do not speak against one.
        let is_own = |rule: &Rule| rule.id == proof.rule.id && proof.only.is_none();
        !is_against(&proof.subject, &|rule| is_own(rule) || rule.contradicts.contains(&proof.rule.id))
    });
    let working: Vec<Subject> = proofs
        .iter()
        .filter(|proof| proof.rule.is_symptom || !proof.covers.is_empty())
        .map(|proof| proof.subject.clone())
        .collect();
    let working = BySubject::new(&working, |subject| subject);
    for proof in &mut proofs {
        // A log's proof rests on statements that ran. A look at a quiet moment shows nothing of the kind by itself.
        let was_seen_working = proof.time_scope != TimeScope::Moment || working.about(&proof.subject).next().is_some();
        proof.is_of_working_scheduler = was_seen_working && !is_against(&proof.subject, &|rule| rule.is_symptom);
    }
    Claims { findings, proofs, doubts, unknowns }
}

/// What has happened stays a doubt. A state can have ended, but only a proof that is not older shows that.
fn answers(proof: &Proof, doubt: &Caveat) -> bool {
    let times = proof.summary.span.last().zip(doubt.why.span.first());
    proof.rule.id == doubt.rule.id
        && doubt.time_scope == TimeScope::UntilChanged
        && times.is_some_and(|(proof_us, doubt_us)| proof_us >= doubt_us)
}

/// What is known of one rule on one set of tables, apart from its findings.
pub enum Status<'a> {
    Proven(&'a Proof),
    /// The proof of another rule stands in for it.
    Covered(&'a Proof),
    /// The caveat is the reason, where a source gave one.
    Unproven(Option<&'a Caveat>),
}

/// The claims that `resolve` has kept, to be looked up by rule and subject.
pub struct Statuses<'a> {
    pub claims: &'a Claims,
    proofs: BySubject<'a, Proof>,
    doubts: BySubject<'a, Caveat>,
    pub unknowns: BySubject<'a, Caveat>,
}

impl<'a> Statuses<'a> {
    pub fn new(claims: &'a Claims) -> Self {
        Self {
            claims,
            proofs: BySubject::new(&claims.proofs, |proof| &proof.subject),
            doubts: BySubject::new(&claims.doubts, |doubt| &doubt.subject),
            unknowns: BySubject::new(&claims.unknowns, |unknown| &unknown.subject),
        }
    }

    pub fn of(&self, rule: &Rule, subject: &Subject) -> Status<'a> {
        let is_whole = |proof: &Proof| proof.only.is_none() && proof.subject.statement_id().is_none();
        let latest_proof = self.proofs.about(subject).find(|proof| proof.rule.id == rule.id && is_whole(proof));
        let covering = self.proofs.about(subject).find(|proof| proof.covers.contains(&rule.id));
        latest_proof
            .map(Status::Proven)
            .or(covering.map(Status::Covered))
            .unwrap_or_else(|| Status::Unproven(self.caveat(rule, subject)))
    }

    /// The first problem of another rule that shows the statement of this rule's check to be false.
    pub fn refutation(&self, rule: &Rule) -> Option<&'a Finding> {
        // A stall that is less than critical may be one node's, while the others fire on time.
        let least = |finding: &Finding| if finding.rule.is_symptom { Severity::Critical } else { Severity::Warning };
        let mut findings = self.problems();
        findings.find(|finding| finding.is_any_of(rule.refuted_by) && finding.severity >= least(finding))
    }

    /// The findings above `info`, muted or not, and their effects.
    pub fn problems(&self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        self.claims.findings.iter().filter(|finding| finding.severity > Severity::Info).flat_map(Finding::with_effects)
    }

    /// Why the rule has no proof of its own.
    pub fn caveat(&self, rule: &Rule, subject: &Subject) -> Option<&'a Caveat> {
        self.doubts.about(subject).chain(self.unknowns.about(subject)).find(|caveat| caveat.rule.id == rule.id)
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::testing::*;

    #[test]
    fn only_a_snapshot_from_after_the_polls_stopped_shows_that_the_scheduler_runs() {
        let stopped = || Inputs::healthy_postgres().timed("SELECT 1 FROM orders", 20_000.0, 0.1);
        let is_healthy = |start_s| stopped().with_snapshot(start_s, &Script::healthy(Postgres)).is_healthy();
        assert_eq!([10, 600, 19_000, 21_000].map(is_healthy), [false, false, true, true]);
    }

    #[test]
    fn a_later_snapshot_does_not_undo_what_has_happened() {
        let failed = Inputs::healthy_postgres().error("permission denied", UPDATE);
        assert!(!failed.with_snapshot(600, &Script::healthy(Postgres)).is_healthy());
    }

    #[test]
    fn a_sampled_log_proves_nothing_and_leaves_the_proof_of_a_snapshot() {
        let polls = || (0..60).fold(Inputs::mysql(), |log, second| log.timed(POLL, second.into(), 0.05));
        let sampled = || polls().timed("throttle: 12 'index not used' warning(s) suppressed.", 60.0, 1.0);
        assert!(polls().is_healthy() && !sampled().is_healthy());
        assert!(sampled().with_snapshot(70, &mysql()).is_healthy());
    }
}
