//! An incident's timeline as the page draws it: a lane for each node, and in it a numbered mark for each event.

use std::collections::BTreeMap;

use crate::lang::Lang;
use crate::report::model::timeline::{EventRow, TimelineRows};

/// The part of a phone's lane that a mark's number covers.
const NUMBER_PERCENT: f64 = 8.0;

pub struct DrawnLane<'a> {
    pub name: &'a str,
    /// The marks of one row do not overlap.
    pub rows: Vec<Vec<Mark>>,
}

pub struct Mark {
    /// Its number in the list of events.
    pub number: usize,
    pub start_percent: f64,
    pub length_percent: f64,
}

impl Mark {
    fn end_percent(&self) -> f64 {
        self.start_percent + self.length_percent + NUMBER_PERCENT
    }
}

pub fn lanes(timeline: &TimelineRows, lang: Lang) -> Vec<DrawnLane<'_>> {
    let start_us = timeline.span.first().unwrap_or(0);
    let percent =
        |from_us: i64, to_us: i64| 100.0 * to_us.abs_diff(from_us) as f64 / timeline.span.length_us().max(1) as f64;
    let mut lanes = BTreeMap::new();
    for (number, event @ EventRow { bounds_us: (first_us, last_us), .. }) in (1..).zip(&timeline.events) {
        let mark =
            Mark { number, start_percent: percent(start_us, *first_us), length_percent: percent(*first_us, *last_us) };
        let lane =
            lanes.entry(&event.lane).or_insert_with(|| DrawnLane { name: event.lane_name(lang), rows: Vec::new() });
        let has_room = |row: &&mut Vec<Mark>| row.last().is_none_or(|last| last.end_percent() <= mark.start_percent);
        match lane.rows.iter_mut().find(has_room) {
            Some(row) => row.push(mark),
            None => lane.rows.push(vec![mark]),
        }
    }
    lanes.into_values().collect()
}
