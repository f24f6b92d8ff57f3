//! Which statements the page lists: the leading ones with their details, and then every other one that fits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use rayon::prelude::*;

use super::statement::{ListedStatement, MEASURES, Measure};
use crate::report::model::document::Report;
use crate::workload::statements::Entry;

/// The page has the first statements by each column, so each ranking is true this far for the whole log.
pub const RANKED: usize = 25;
/// The costliest few of each server have details too, so that a quiet server can be looked at beside a busy one.
const PER_SERVER: usize = 5;
/// A log with no more statements than this has details for them all.
const ALL_UP_TO: usize = 150;
const MAX_WITH_DETAILS: usize = 230;

#[derive(Default)]
pub struct Ranking<'a> {
    /// Each statement with its row as HTML, costliest first.
    pub rows: Vec<(&'a Entry<'a>, Box<str>)>,
    pub left_out: usize,
    /// Even the first statements by some column did not all fit.
    pub lacks_leaders: bool,
}

impl<'a> Ranking<'a> {
    pub fn new(report: &'a Report, mut free_bytes: usize) -> askama::Result<Self> {
        let entries = report.queries.entries;
        let leaders: BTreeSet<usize> = MEASURES.par_iter().flat_map_iter(|by| first_by(by, entries)).collect();
        let with_details = with_costliest_of_each_server(leaders.clone(), report);
        let others = (0..entries.len()).filter(|position| !with_details.contains(position));
        let mut rows = BTreeMap::new();
        for position in leaders.iter().chain(with_details.difference(&leaders)).copied().chain(others) {
            let row = ListedStatement::new(&entries[position], with_details.contains(&position), report).render()?;
            let Some(rest) = free_bytes.checked_sub(row.len()) else { break };
            free_bytes = rest;
            rows.insert(position, (&entries[position], row.as_str().into()));
        }
        Ok(Self {
            left_out: entries.len() - rows.len(),
            lacks_leaders: rows.len() < leaders.len(),
            rows: rows.into_values().collect(),
        })
    }
}

fn first_by(measure: &Measure, entries: &[Entry]) -> Vec<usize> {
    let values =
        entries.iter().enumerate().filter_map(|(position, entry)| Some((Reverse((measure.value)(entry)?), position)));
    let mut ranked: Vec<_> = values.collect();
    if ranked.len() > RANKED {
        ranked.select_nth_unstable(RANKED);
    }
    ranked.into_iter().take(RANKED).map(|(_, position)| position).collect()
}

fn with_costliest_of_each_server(mut chosen: BTreeSet<usize>, report: &Report) -> BTreeSet<usize> {
    let entries = report.queries.entries;
    let mut listed = BTreeMap::<_, usize>::new();
    let advised: BTreeSet<_> = report.advice.rows.iter().map(|row| row.class_ids[0]).collect();
    let per_server = if report.is_fleet() { PER_SERVER } else { 2 * RANKED };
    for (position, entry) in entries.iter().enumerate() {
        let listed = listed.entry(std::ptr::from_ref(entry.server)).or_default();
        *listed += 1;
        if (*listed <= per_server || advised.contains(&entry.class.id) || entries.len() <= ALL_UP_TO)
            && chosen.len() < MAX_WITH_DETAILS
        {
            chosen.insert(position);
        }
    }
    chosen
}
