//! Compares this run's findings with the baseline.
//!
//! A plain `--baseline` compares with the run before. With `--history` or `--only-changes` each problem also has a
//! lifecycle, which decides what is news.

use std::collections::{BTreeMap, BTreeSet};

use super::baseline::Baseline;
use super::change::{Change, Status};
use super::incidents::{Fate, Incidents, OpenIncidents};
use super::key::Key;
use super::lifecycle::{self, Episode};
use super::matching::{ByDatabase, are_twins, predecessors};
use super::problem::{Lifecycle, TrackedProblem, stored_figures};
use super::proofs::Proofs;
use super::times::EvidenceTimes;
use crate::diagnosis::{Assessment, Finding, Ranked, Severity};
use crate::measures::{DAY_US, Merge, Span};
use crate::topology::Analysis;
use crate::wording::name;

/// A problem that the logs have shown neither to last nor to be fixed for this long leaves the baseline.
const FORGOTTEN_AFTER_US: i64 = 30 * DAY_US;

#[derive(Default)]
pub struct Comparison {
    pub changes: Vec<Change>,
    /// By the index of each finding that is a problem.
    pub outcomes: BTreeMap<usize, Outcome>,
}

#[derive(Default)]
pub struct Outcome {
    /// The index of the finding's change. It has none if its records are older than the problem's fix.
    pub change: Option<usize>,
    /// The finding is news, or one of its effects is.
    pub is_news: bool,
}

/// What the next run compares its findings with.
#[derive(Default)]
pub struct Problems {
    pub open: Vec<TrackedProblem>,
    /// Newest first, as a relapse is matched with the first that fits.
    pub recently_fixed: Vec<TrackedProblem>,
}

/// A finding of this run, or an effect of one.
struct Sighting<'a> {
    finding: &'a Finding,
    /// The index of the finding among all, or that of an effect's cause.
    rank: usize,
    problem: TrackedProblem,
    /// The index of the earlier problem with its key.
    predecessor: Option<usize>,
    episode: Episode,
}

impl Sighting<'_> {
    fn continued(&self) -> Option<usize> {
        self.predecessor.filter(|_| matches!(self.episode, Episode::Continued))
    }
}

/// Whose alert stands for a problem.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Head {
    /// The index of an earlier problem.
    Earlier(usize),
    /// A problem that has no such index, by its position among those that were found.
    Found(usize),
}

/// A problem that is still open after this run.
struct Open {
    problem: TrackedProblem,
    id: Head,
    head: Head,
    is_found: bool,
}

struct Run<'a> {
    earlier: Incidents,
    times: EvidenceTimes<'a>,
    has_lifecycles: bool,
    /// The time of the newest input.
    end_us: Option<i64>,
}

/// `now_us` is given where problems have lifecycles.
pub fn compare(
    baseline: &Baseline,
    findings: &[Ranked],
    (analysis, assessments): (&Analysis, &[Assessment]),
    now_us: Option<i64>,
) -> (Comparison, Problems) {
    let has_lifecycles = now_us.is_some();
    let times = EvidenceTimes::new(analysis, now_us.unwrap_or(i64::MAX));
    let end_of_logs_us = || Span::sum(analysis.logs.iter().map(|log| &log.totals.span)).last();
    let end_us = if has_lifecycles { times.end_us() } else { end_of_logs_us() };
    let run = Run { earlier: Incidents::new(&baseline.problems, has_lifecycles), times, has_lifecycles, end_us };

    let sightings = run.sightings(findings, &baseline.recently_fixed);
    let absent = run.absent(&sightings, &Proofs::new(&analysis.servers, assessments, &run.times));
    let fates = run.fates(&sightings, &absent);
    let incidents = OpenIncidents::new(&run.earlier, &fates, run.keys(&sightings));

    let mut comparison = Comparison::default();
    let mut open = Vec::new();
    for finding_and_effects in sightings.chunk_by(|one, other| one.rank == other.rank) {
        run.add_found(finding_and_effects, &incidents, &mut comparison, &mut open);
    }
    let mut recently_fixed = baseline.recently_fixed.clone();
    recently_fixed.retain(|old| run.has_lifecycles && !run.is_forgotten(old.fixed_us()));
    let newly_fixed = run.add_absent(absent, &incidents, &mut comparison, &mut open);
    recently_fixed.splice(..0, newly_fixed.into_iter().rev().filter(|_| run.has_lifecycles));
    (comparison, Problems { open: run.nest(open, &fates), recently_fixed })
}

/// After copytruncate, MySQL's log names no database at first, so one problem can have a second finding without one.
fn remove_unnamed_twins(problems: &mut Vec<(usize, &Finding)>) {
    fn key(finding: &Finding) -> (&str, &str, &str) {
        (finding.rule.id, &finding.subject.server, &finding.subject.prefix)
    }
    let is_named = |finding: &Finding| !finding.subject.database.is_empty();
    let named: BTreeSet<_> =
        problems.iter().map(|&(_, finding)| finding).filter(|finding| is_named(finding)).map(key).collect();
    problems.retain(|(_, finding)| is_named(finding) || !named.contains(&key(finding)));
}

impl Run<'_> {
    fn is_forgotten(&self, last_seen_us: Option<i64>) -> bool {
        self.end_us
            .zip(last_seen_us)
            .is_some_and(|(end_us, seen_us)| end_us.saturating_sub(seen_us) > FORGOTTEN_AFTER_US)
    }

    /// Whether the finding is a note that an earlier problem may still be there.
    fn goes_on_as(&self, note: &Finding) -> bool {
        let is_same = |old: &TrackedProblem| {
            old.rule == note.rule.id && old.cause == note.cause_id() && old.server == name(&note.subject.server)
        };
        note.is_conditional && self.earlier.problems.iter().any(is_same)
    }

    /// Each finding that is a problem, followed by its effects.
    fn sightings<'f>(&self, findings: &[Ranked<'f>], recently_fixed: &[TrackedProblem]) -> Vec<Sighting<'f>> {
        let mut problems: Vec<_> = findings.iter().map(|ranked| ranked.finding).enumerate().collect();
        problems.retain(|(_, finding)| {
            finding.severity > Severity::Info || finding.is_followed || self.goes_on_as(finding)
        });
        remove_unnamed_twins(&mut problems);
        let mut seen = Vec::new();
        let mut current = Vec::new();
        for (rank, cause) in problems {
            for (finding, is_effect) in
                [(cause, false)].into_iter().chain(cause.effects.iter().map(|effect| (effect, true)))
            {
                let seen_us = if self.has_lifecycles { Some(self.times.of_finding(finding)[1]) } else { self.end_us };
                seen.push((rank, finding));
                current.push(TrackedProblem { is_effect, ..TrackedProblem::new(finding, seen_us) });
            }
        }
        let matches =
            predecessors(&self.earlier.problems, &current).into_iter().zip(predecessors(recently_fixed, &current));
        let sighting = |(((rank, finding), mut problem), (predecessor, fix)): (
            (_, TrackedProblem),
            (Option<usize>, Option<usize>),
        )| {
            let old = predecessor.map(|index| &self.earlier.problems[index]);
            let episode = match old {
                _ if self.has_lifecycles => {
                    let fixed_us = fix.and_then(|index| recently_fixed[index].fixed_us());
                    lifecycle::episode(finding, &problem, old, fixed_us, &self.times)
                }
                Some(_) => Episode::Continued,
                None => Episode::First { has_relapsed: false },
            };
            if let (Some(old), Episode::Continued) = (old, &episode) {
                problem.complete_key(old);
            }
            Sighting { finding, rank, problem, predecessor, episode }
        };
        seen.into_iter().zip(current).zip(matches).map(sighting).collect()
    }

    /// The earlier problems that this run did not find, by their index. Each is fixed, or else not seen.
    fn absent(&self, sightings: &[Sighting], proofs: &Proofs) -> BTreeMap<usize, (TrackedProblem, Change)> {
        let found: BTreeSet<usize> = sightings.iter().filter_map(|sighting| sighting.predecessor).collect();
        let with_change = |index: usize| {
            let mut old = self.as_reported(index);
            let change = match proofs.clearing(&old) {
                proof if self.has_lifecycles => lifecycle::absent(&mut old, proof, &self.times),
                Some(proof) => Change::new(Status::Fixed, &old, &old.measures, &stored_figures(&proof.figures)),
                None => Change::new(Status::NotSeen, &old, &old.measures, &[]),
            };
            (index, (old, change))
        };
        (0..self.earlier.problems.len()).filter(|index| !found.contains(index)).map(with_change).collect()
    }

    /// An earlier problem, with a lifecycle that says whether it was reported if this run has lifecycles.
    fn as_reported(&self, index: usize) -> TrackedProblem {
        let mut old = self.earlier.problems[index].clone();
        if self.has_lifecycles && !self.earlier.was_reported(index) {
            old.lifecycle = Some(Lifecycle { last_reported_us: None, ..old.lifecycle_so_far(self.times.now_us) });
        }
        old
    }

    fn fates(&self, sightings: &[Sighting], absent: &BTreeMap<usize, (TrackedProblem, Change)>) -> Vec<Fate> {
        let mut fates = vec![Fate::Closed; self.earlier.problems.len()];
        for (&index, _) in absent.iter().filter(|(_, (_, change))| change.status == Status::NotSeen) {
            fates[index] = Fate::NotSeen;
        }
        for sighting in sightings {
            if let Some(index) = sighting.continued() {
                fates[index] = if sighting.problem.is_muted { Fate::Muted } else { Fate::Found };
            }
        }
        fates
    }

    /// The key of each earlier problem, with what this run has added to it.
    fn keys(&self, sightings: &[Sighting]) -> Vec<Key> {
        let mut keys: Vec<Key> = self.earlier.problems.iter().map(TrackedProblem::key).collect();
        for sighting in sightings {
            if let Some(index) = sighting.continued() {
                keys[index] = sighting.problem.key();
            }
        }
        keys
    }

    /// The earlier problem whose alert stands for the finding. It can be the finding's own predecessor.
    fn reported_head(&self, cause: &Sighting, effects: &[Sighting], incidents: &OpenIncidents) -> Option<usize> {
        let continued = cause.continued();
        if cause.problem.is_muted {
            return continued;
        }
        let effects: Vec<usize> = effects.iter().filter_map(Sighting::continued).collect();
        // The user was told that it is fixed, so its return is news whatever else is still open.
        let is_relapse = matches!(cause.episode, Episode::First { has_relapsed: true });
        continued
            .and_then(|index| incidents.reported_head(index).or(self.earlier.was_reported(index).then_some(index)))
            .or_else(|| incidents.head_for(cause.finding, &cause.problem, &effects).filter(|_| !is_relapse))
    }

    /// `sightings` are one finding and its effects.
    fn add_found(
        &self,
        sightings: &[Sighting],
        incidents: &OpenIncidents,
        comparison: &mut Comparison,
        open: &mut Vec<Open>,
    ) {
        let [cause, effects @ ..] = sightings else { return };
        let outcome = comparison.outcomes.entry(cause.rank).or_default();
        if matches!(cause.episode, Episode::AlreadyFixed) {
            return;
        }
        let reported_head = self.reported_head(cause, effects, incidents);
        let (problem, change) = self.follow(cause, reported_head, cause.finding.is_problem());
        let is_cause_news = change.is_news;
        *outcome = Outcome { change: Some(comparison.changes.len()), is_news: is_cause_news };
        comparison.changes.push(change);
        let id = self.id_of(cause).unwrap_or(Head::Found(open.len()));
        let head = reported_head.filter(|&head| Some(head) != cause.continued()).map_or(id, Head::Earlier);
        open.push(Open { problem, id, head, is_found: true });

        for effect in effects.iter().filter(|effect| !matches!(effect.episode, Episode::AlreadyFixed)) {
            let reported = effect.continued().filter(|&index| self.earlier.was_reported(index));
            let (mut problem, change) = self.follow(effect, reported, reported.is_some() && !is_cause_news);
            if reported.is_some() {
                outcome.is_news |= change.is_news;
                comparison.changes.push(change);
            } else {
                // Nobody was told these figures, so no later ones are worse than them.
                problem.measures.clear();
                problem.lifecycle.iter_mut().for_each(|lifecycle| lifecycle.daily_harm = None);
            }
            let id = self.id_of(effect).unwrap_or(Head::Found(open.len()));
            let stays_head = reported.is_some_and(|index| self.earlier.heads[index] == index);
            open.push(Open { problem, id, head: if stays_head { id } else { head }, is_found: true });
        }
    }

    /// `None` for a problem that starts tonight, or that continues on a server which had no name before.
    fn id_of(&self, sighting: &Sighting) -> Option<Head> {
        sighting
            .continued()
            .filter(|&index| self.earlier.problems[index].server == sighting.problem.server)
            .map(Head::Earlier)
    }

    /// The problem as the next run must know it, and its change. `reported_head` is the problem whose alert stands for it.
    fn follow(&self, sighting: &Sighting, reported_head: Option<usize>, may_be_news: bool) -> (TrackedProblem, Change) {
        let mut new = sighting.problem.clone();
        let old = sighting.continued().map(|index| self.as_reported(index));
        let told = reported_head.map(|head| {
            let mut told = old.clone().unwrap_or_else(|| TrackedProblem { measures: Vec::new(), ..new.clone() });
            let members = self.earlier.members(head).map(|index| &self.earlier.problems[index]);
            told.severity = members.map(|member| member.severity).max().unwrap_or(told.severity);
            told
        });
        let mut change = match &told {
            told if self.has_lifecycles => lifecycle::found(
                sighting.finding,
                &mut new,
                &sighting.episode,
                (old.as_ref(), told.as_ref()),
                may_be_news,
                &self.times,
            ),
            Some(told) => Change::between(told, &new),
            None => Change::new(Status::New, &new, &[], &new.measures),
        };
        if change.status == Status::Better && change.before.zip(change.after).is_none() && !self.has_eased(sighting) {
            change.status = Status::Unchanged;
        }
        // An undated piece of the application's files may be any part of what the earlier run saw.
        let is_undated =
            sighting.finding.summary.source.is_applications() && Span::sum(&sighting.finding.periods).last().is_none();
        if let Some(old) = old.as_ref().filter(|_| is_undated && change.status == Status::Better) {
            change = Change { status: Status::Unchanged, after: None, ..change };
            new.severity = old.severity;
            new.measures.clone_from(&old.measures);
        }
        // A note is never reported, which would keep it new for ever.
        if change.status == Status::New
            && old.is_some()
            && (sighting.finding.is_followed || sighting.finding.is_conditional)
        {
            change.status = Status::Unchanged;
        }
        if let Some(old) = old {
            new.sources.extend(old.sources);
            new.grounds.extend(old.grounds);
            new.is_only_in_snapshot &= old.is_only_in_snapshot;
        }
        (new, change)
    }

    /// Whether the problem itself is less severe than it was. Its earlier severity may have been that of another problem of
    /// its incident, as a cause is as severe as its worst effect.
    fn has_eased(&self, sighting: &Sighting) -> bool {
        let was_worse = |index: usize| self.earlier.problems[index].severity > sighting.problem.severity;
        sighting.continued().is_some_and(|index| {
            let mut others = self.earlier.members(self.earlier.heads[index]).filter(|&other| other != index);
            was_worse(index) && !others.any(was_worse)
        })
    }

    /// `open` has the problems that were found. Returns those that are fixed and had been reported or listed.
    fn add_absent(
        &self,
        absent: BTreeMap<usize, (TrackedProblem, Change)>,
        incidents: &OpenIncidents,
        comparison: &mut Comparison,
        open: &mut Vec<Open>,
    ) -> Vec<TrackedProblem> {
        let ongoing: BTreeSet<Head> = open.iter().map(|found| found.head).collect();
        let keys: Vec<Key> = open.iter().map(|found| found.problem.key()).collect();
        let by_database = ByDatabase::of_keys(keys.iter());
        let mut fixed = Vec::new();
        for (index, (old, change)) in absent {
            let head = Head::Earlier(self.earlier.heads[index]);
            let is_head = head == Head::Earlier(index);
            let is_known_to_user = is_head || self.earlier.was_reported(index);
            if change.status == Status::Fixed {
                comparison.changes.extend((is_known_to_user || !old.is_effect).then_some(change));
                fixed.extend(is_known_to_user.then_some(old));
                continue;
            }
            let goes_on = ongoing.contains(&head);
            let stands_alone = is_known_to_user || goes_on || incidents.reported_head(index).is_some();
            // An incident that goes on keeps its related problems, as their sources may return.
            if !stands_alone || (self.is_forgotten(old.last_seen_us) && (is_head || !goes_on)) {
                continue;
            }
            let key = old.key();
            let has_twin =
                by_database.near(&key).any(|found| are_twins((&open[found].problem, &keys[found]), (&old, &key)));
            let lacks_its_source = goes_on && self.times.of_inputs(&old).is_empty();
            comparison.changes.extend((is_known_to_user && !has_twin && !lacks_its_source).then_some(change));
            let problem = TrackedProblem { last_seen_us: old.last_seen_us.or(self.end_us), ..old };
            open.push(Open { problem, id: Head::Earlier(index), head, is_found: false });
        }
        fixed
    }

    /// Puts each problem under its head. Where the head is gone, a problem that was found or reported takes its place.
    fn nest(&self, open: Vec<Open>, fates: &[Fate]) -> Vec<TrackedProblem> {
        let (heads, related): (Vec<Open>, Vec<Open>) = open.into_iter().partition(|open| open.id == open.head);
        let mut positions: BTreeMap<Head, usize> =
            heads.iter().enumerate().map(|(position, head)| (head.id, position)).collect();
        let mut nested: Vec<TrackedProblem> = heads.into_iter().map(|head| head.problem).collect();
        for Open { mut problem, head, is_found, .. } in related {
            if let Some(&position) = positions.get(&head) {
                nested[position].related.push(problem);
            } else if is_found || problem.was_reported() {
                // A head that was only forgotten hands on its report, so that the incident is not told again.
                if let (Head::Earlier(index), Some(lifecycle)) = (head, &mut problem.lifecycle)
                    && fates[index] != Fate::Closed
                {
                    let reported_us = self.earlier.problems[index].lifecycle_so_far(self.times.now_us).last_reported_us;
                    lifecycle.last_reported_us = lifecycle.last_reported_us.or(reported_us);
                }
                positions.insert(head, nested.len());
                nested.push(problem);
            }
        }
        nested
    }
}
