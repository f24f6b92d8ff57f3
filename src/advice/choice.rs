//! Chooses a few indexes for all of a server's statements, greedily by the time that they save.

use std::collections::{BTreeMap, BTreeSet};

use super::access::{COLUMN_PENALTY, WhatIf};
use super::candidates::{Candidate, starts_with};
use super::planner::{Plan, plan};
use super::statement::Statement;
use super::study::{MATERIAL_SHARE, Study};
use super::tables::TableId;
use crate::limits::MAX_ADVISED_INDEXES;
use crate::sql::catalog::KeyTerm;

/// An index must save this share of all that indexes could save, besides paying for its writes.
const LEAST_SAVING_SHARE: f64 = 0.0025;
/// Once all but `LAST_SHARE` of that is saved, a further index must save more.
const LAST_SHARE: f64 = 0.02;
const LEAST_LAST_SAVING_SHARE: f64 = 0.01;
/// A saving of this share of all counts even where it is a small part of its statement's time.
const LARGE_SAVING_SHARE: f64 = 0.03;
/// The search tries no more plans than this, each weighted by the square of its tables. That is about half a second.
const MAX_WORK: usize = 150_000;

pub struct Workload<'a> {
    pub statements: Vec<(&'a Statement<'a>, &'a Study<'a>)>,
    /// What one more index would add to each table's writes, over the time of the log.
    pub write_cost_us: &'a dyn Fn(TableId) -> f64,
}

struct Search<'a> {
    workload: &'a Workload<'a>,
    chosen: Vec<&'a Candidate>,
    /// Each statement's time with the chosen indexes.
    times_us: Vec<f64>,
    possible_saving_us: f64,
    least_saving_share: f64,
    work: usize,
}

/// Some indexes that are tried together, as a join can need two before it gains from either.
struct Move<'a> {
    indexes: Vec<&'a Candidate>,
    /// The statements that could use one of them.
    statements: Vec<usize>,
    /// It holds until one of those statements changes.
    gain_us: Option<f64>,
}

pub fn plan_with(study: &Study, indexes: &[&Candidate]) -> Plan {
    plan(&study.model, WhatIf { indexes, removed: &[] })
}

pub fn choose<'a>(workload: &'a Workload<'a>) -> Vec<&'a Candidate> {
    let times_us: Vec<f64> = workload.statements.iter().map(|(statement, _)| statement.work_us()).collect();
    let mut search = Search {
        workload,
        chosen: Vec::new(),
        times_us,
        possible_saving_us: 0.0,
        least_saving_share: LEAST_SAVING_SHARE,
        work: 0,
    };
    search.possible_saving_us = (0..workload.statements.len()).map(|number| search.room_us(number)).sum();
    let mut moves = search.moves();
    while let Some(position) = search.best_move(&mut moves) {
        let before_us = search.times_us.clone();
        search.make(&moves.swap_remove(position));
        let room_us: f64 = (0..workload.statements.len()).map(|number| search.room_us(number)).sum();
        if room_us <= LAST_SHARE * search.possible_saving_us {
            search.least_saving_share = LEAST_LAST_SAVING_SHARE;
        }
        for other in &mut moves {
            if other.statements.iter().any(|&number| search.times_us[number] != before_us[number]) {
                other.gain_us = None;
            }
        }
    }
    search.chosen
}

impl<'a> Search<'a> {
    fn users(&self, index: &Candidate) -> Vec<usize> {
        let (KeyTerm::Column(leader) | KeyTerm::Function { column: leader, .. }) = &index.keys[0].term else {
            return Vec::new();
        };
        let may_use = |study: &Study| {
            let model = &study.model;
            let mut sources =
                (0..model.tables.len()).filter(|&source| model.tables[source].is_some_and(|(id, _)| id == index.table));
            sources.any(|source| model.query.key_columns(source).any(|column| column.eq_ignore_ascii_case(leader)))
        };
        (0..self.times_us.len()).filter(|&number| may_use(self.workload.statements[number].1)).collect()
    }

    fn moves(&self) -> Vec<Move<'a>> {
        let wanting = || self.workload.statements.iter().map(|(_, study)| *study).filter(|study| study.wants_index);
        let singles = wanting().flat_map(|study| &study.candidates).map(|index| vec![index]);
        let sets: BTreeSet<Vec<&Candidate>> =
            singles.chain(wanting().map(|study| study.indexed.indexes.iter().collect())).collect();
        let mut by_leader = BTreeMap::new();
        let mut moves = Vec::new();
        for indexes in sets {
            let mut statements = BTreeSet::new();
            for index in &indexes {
                statements.extend(
                    by_leader.entry((index.table, &index.keys[0].term)).or_insert_with(|| self.users(index)).iter(),
                );
            }
            moves.push(Move { indexes, statements: statements.into_iter().collect(), gain_us: None });
        }
        moves
    }

    /// The most that further indexes could save a statement.
    fn room_us(&self, number: usize) -> f64 {
        let (statement, study) = self.workload.statements[number];
        let least_us = statement.work_us() * study.share_left(&study.indexed.plan);
        if study.wants_index { (self.times_us[number] - least_us).max(0.0) } else { 0.0 }
    }

    fn time_us(&mut self, number: usize, indexes: &[&Candidate]) -> f64 {
        let (statement, study) = self.workload.statements[number];
        self.work += study.model.tables.len().pow(2);
        let left = study.share_left(&plan_with(study, indexes));
        statement.work_us()
            * match left {
                _ if study.wants_index => left.min(1.0),
                // A statement that must be rewritten anyway is no reason to withhold another's index.
                _ if !study.rewrites.is_empty() => 1.0,
                // Whether the server walks into such a trap is uncertain, so the harm counts for no more than its time now.
                _ => left.clamp(1.0, 2.0),
            }
    }

    /// The part of a change in a statement's time that is beyond doubt.
    fn material_us(&self, number: usize, saving_us: f64) -> f64 {
        let least_us = (MATERIAL_SHARE * self.workload.statements[number].0.work_us())
            .min(LARGE_SAVING_SHARE * self.possible_saving_us);
        if saving_us.abs() >= least_us { saving_us } else { 0.0 }
    }

    fn price_us(&self, index: &Candidate) -> f64 {
        self.least_saving_share * self.possible_saving_us + (self.workload.write_cost_us)(index.table)
    }

    fn lacking(&self, step: &Move<'a>) -> Vec<&'a Candidate> {
        let is_had = |index: &Candidate| {
            self.chosen.iter().any(|chosen| chosen.table == index.table && starts_with(&chosen.keys, &index.keys))
        };
        step.indexes.iter().copied().filter(|index| !is_had(index)).collect()
    }

    /// What a move is worth for each index that it adds, if it saves `gain_us`.
    fn score(&self, step: &Move<'a>, gain_us: f64) -> f64 {
        let added = self.lacking(step);
        if added.is_empty() || self.chosen.len() + added.len() > MAX_ADVISED_INDEXES {
            return 0.0;
        }
        let keys = added.iter().map(|index| index.keys.len()).sum::<usize>() as f64 / added.len() as f64;
        let price_us: f64 = added.iter().map(|index| self.price_us(index)).sum();
        (gain_us * (1.0 - COLUMN_PENALTY * keys) - price_us) / added.len() as f64
    }

    /// Moves are tried by the most that they could be worth, until none of the rest can beat the best.
    fn best_move(&mut self, moves: &mut [Move<'a>]) -> Option<usize> {
        let rooms_us: Vec<f64> =
            (0..self.times_us.len()).map(|number| self.material_us(number, self.room_us(number))).collect();
        let bound = |step: &Move<'a>| {
            let room_us = || step.statements.iter().map(|&number| rooms_us[number]).sum();
            self.score(step, step.gain_us.unwrap_or_else(room_us))
        };
        let mut bounds: Vec<(f64, usize)> = moves.iter().map(bound).zip(0..).collect();
        bounds.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut best = (0.0, None);
        for (bound, position) in bounds {
            if bound <= best.0 || (self.work > MAX_WORK && best.1.is_some()) || self.work > 2 * MAX_WORK {
                break;
            }
            let step = &mut moves[position];
            let gain_us = step.gain_us.unwrap_or_else(|| self.gain_us(step));
            step.gain_us = Some(gain_us);
            let score = self.score(step, gain_us);
            if score > best.0 {
                best = (score, Some(position));
            }
        }
        best.1
    }

    fn gain_us(&mut self, step: &Move<'a>) -> f64 {
        let indexes = [&self.chosen[..], &self.lacking(step)].concat();
        let mut gain_us = 0.0;
        for &number in &step.statements {
            let saving_us = self.times_us[number] - self.time_us(number, &indexes);
            gain_us += self.material_us(number, saving_us);
        }
        gain_us
    }

    /// Adds the move's indexes, and drops each earlier one that no longer pays.
    fn make(&mut self, step: &Move<'a>) {
        let earlier = self.chosen.clone();
        self.chosen.extend(self.lacking(step));
        self.update(&step.statements);
        for index in earlier {
            let users = self.users(index);
            if !users.iter().any(|number| step.statements.contains(number)) {
                continue;
            }
            let others: Vec<&Candidate> = self.chosen.iter().copied().filter(|other| *other != index).collect();
            let mut loss_us = 0.0;
            for &number in &users {
                let added_us = self.time_us(number, &others) - self.times_us[number];
                loss_us += self.material_us(number, added_us);
            }
            if loss_us < self.price_us(index) {
                self.chosen = others;
                self.update(&users);
            }
        }
    }

    fn update(&mut self, statements: &[usize]) {
        let chosen = self.chosen.clone();
        statements.iter().for_each(|&number| self.times_us[number] = self.time_us(number, &chosen));
    }
}
