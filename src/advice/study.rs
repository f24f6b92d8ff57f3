//! What indexes and rewrites could do for one statement by itself.

use super::access::WhatIf;
use super::candidates::{self, Candidate};
use super::fitting;
use super::model::{Abilities, Model};
use super::obstacle::Obstacle;
use super::planner::{Plan, plan};
use super::query::Test;
use super::statement::{RowsRead, Statement};
use super::tables::Tables;

/// A change cures a statement if at most this share of its cost is left. With less of a gain, the server may well
/// prefer the scan. An index for a join is used more surely.
const CURED_SHARE: f64 = 1.0 / 3.0;
const CURED_JOIN_SHARE: f64 = 0.6;
/// An index that leaves no more than this is the cure, whatever else is amiss.
const CLEARLY_CURED_SHARE: f64 = 0.1;
/// An index that saves less of a statement's cost than this is within the error of the estimates.
pub const MATERIAL_SHARE: f64 = 0.1;

/// The errors of the estimates multiply with each table of a join.
pub const MAX_PLAIN_JOIN_TABLES: usize = 3;

/// The best plan after some change, with the new indexes that it needs.
#[derive(Clone)]
pub struct Outcome {
    pub plan: Plan,
    pub indexes: Vec<Candidate>,
}

pub struct Study<'a> {
    pub model: Model<'a>,
    pub now: Plan,
    pub candidates: Vec<Candidate>,
    pub indexed: Outcome,
    /// The obstacles whose removal gains much more than indexes alone, the best first.
    pub rewrites: Vec<(Obstacle, Outcome)>,
    /// Indexes alone cure it, and no rewrite does so far better.
    pub wants_index: bool,
}

impl<'a> Study<'a> {
    pub fn new(statement: &'a Statement, tables: &'a Tables<'a>, abilities: Abilities) -> Option<Self> {
        let query = statement.query.as_ref().ok()?;
        let mut model = Model::new(statement, query, tables, abilities);
        let believed = is_misled(&model).then(|| model.clone());
        fitting::fit(&mut model, statement);
        let now = plan(&model, WhatIf::default());
        let is_heavy = is_heavy(statement, &model, &now) && statement.is_costly();
        let mut candidates = if is_heavy { candidates::of_statement(&model, &[]) } else { Vec::new() };
        let mut indexed = best(&model, &candidates, &[], now.cost);
        if let Some(believed) = &believed {
            candidates.retain(|index| is_taken(believed, index, &indexed.indexes));
            indexed = best(&model, &candidates, &[], now.cost);
        }
        let rewrites = if is_heavy { rewrites(&model, &indexed, now.cost) } else { Vec::new() };
        let left = share_left(&model, &indexed.plan, &now);
        let cured_share = if query.tables().count() > 1 { CURED_JOIN_SHARE } else { CURED_SHARE };
        let reads_less = !matches!(statement.reading(), RowsRead::Counted(rows) if indexed.plan.rows_read > 2.0 * rows);
        let wants_index = reads_less && left <= if rewrites.is_empty() { cured_share } else { CLEARLY_CURED_SHARE };
        Some(Self { model, now, candidates, indexed, rewrites, wants_index })
    }

    /// The share of its cost that is left with another plan.
    pub fn share_left(&self, plan: &Plan) -> f64 {
        share_left(&self.model, plan, &self.now)
    }
}

/// The estimates of a large join are so unsure that whatever is left beyond a clear cure counts twice.
fn share_left(model: &Model, plan: &Plan, now: &Plan) -> f64 {
    let share = plan.cost / now.cost;
    if model.query.tables().count() > MAX_PLAIN_JOIN_TABLES {
        (share + (share - CLEARLY_CURED_SHARE).max(0.0)).min(share.max(1.0))
    } else {
        share
    }
}

/// A server takes the matches to be spread evenly. Where that promises that the limit comes soon, it passes over a better index.
fn is_misled(model: &Model) -> bool {
    model.query.blocks.iter().any(|block| block.limit.is_some())
        && model.tables.iter().flatten().all(|(_, table)| table.counted_rows().is_some())
}

/// `others` are the indexes that it may need on other tables.
fn is_taken(model: &Model, index: &Candidate, others: &[Candidate]) -> bool {
    let is_or = model.query.filters.iter().any(|filter| matches!(filter.test, Test::AnyOf(_)));
    let others = others.iter().filter(|other| *other != index && (other.table != index.table || is_or));
    let indexes: Vec<&Candidate> = [index].into_iter().chain(others).collect();
    plan(model, WhatIf { indexes: &indexes, removed: &[] }).new_indexes().contains(&0)
}

/// Whether it reads enough for an index to matter. Where the count is low or missing, the catalog can show that it does.
fn is_heavy(statement: &Statement, model: &Model, now: &Plan) -> bool {
    let tables = || model.tables.iter().flatten();
    match (statement.reading(), statement.measured.rows_read) {
        (RowsRead::Counted(_), _) | (RowsRead::Timed(_), None) => now.rows_read >= statement.scan_rows / 2.0,
        (RowsRead::Timed(_), Some(_)) => {
            tables().all(|(_, table)| table.definition.is_some()) && now.rows_read >= statement.scan_rows
        }
        (RowsRead::Little, Some(_)) => false,
        (RowsRead::Little, None) => {
            // Even a fast scan takes some time, so a very quick call contradicts the estimate.
            const FASTEST_ROWS_PER_US: f64 = 50.0;
            let most_rows = statement.measured.median_us as f64 * FASTEST_ROWS_PER_US;
            tables().all(|(_, table)| table.counted_rows().is_some())
                && !statement.mostly_waits()
                && (statement.heavy_rows() / 2.0..=most_rows).contains(&now.rows_read)
        }
    }
}

/// Tries all `candidates` at once, and then leaves out each that the plan hardly needs.
fn best(model: &Model, candidates: &[Candidate], removed: &[Obstacle], cost_now: f64) -> Outcome {
    let with = |indexes: &[&Candidate]| {
        let plan = plan(model, WhatIf { indexes, removed });
        Outcome { indexes: plan.new_indexes().into_iter().map(|position| indexes[position].clone()).collect(), plan }
    };
    let mut outcome = with(&candidates.iter().collect::<Vec<_>>());
    for index in outcome.indexes.clone() {
        let without = with(&outcome.indexes.iter().filter(|other| **other != index).collect::<Vec<_>>());
        let is_needed =
            without.plan.cost > outcome.plan.cost * (1.0 + MATERIAL_SHARE) + cost_now * MATERIAL_SHARE.powi(3);
        if !is_needed {
            outcome = without;
        }
    }
    outcome
}

fn rewrites(model: &Model, indexed: &Outcome, cost_now: f64) -> Vec<(Obstacle, Outcome)> {
    let is_present = |obstacle: &Obstacle| match obstacle {
        Obstacle::Offset => model.query.blocks.iter().any(|block| block.offset > 0.0),
        _ => model.obstacles.iter().chain(model.link_obstacles.iter().flatten()).any(|found| *found == Some(*obstacle)),
    };
    let present: Vec<Obstacle> = Obstacle::ALL.into_iter().filter(is_present).collect();
    let without = |removed: &[Obstacle]| {
        let outcome = best(model, &candidates::of_statement(model, removed), removed, cost_now);
        let gain = indexed.plan.cost.min(cost_now) - outcome.plan.cost;
        let is_cure = outcome.plan.cost <= indexed.plan.cost.min(cost_now) * CURED_SHARE
            && gain >= cost_now * MATERIAL_SHARE.powi(2);
        is_cure.then_some(outcome)
    };
    let mut found: Vec<_> = present.iter().filter_map(|&obstacle| Some((obstacle, without(&[obstacle])?))).collect();
    if found.is_empty()
        && present.len() > 1
        && let Some(outcome) = without(&present)
    {
        found = present.iter().map(|&obstacle| (obstacle, outcome.clone())).collect();
    }
    found.sort_by(|a, b| a.1.plan.cost.total_cmp(&b.1.plan.cost));
    found
}
