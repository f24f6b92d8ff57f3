//! Observations and advice that several rules need.

use super::ddl::Target;
use crate::digest::{Merge, Span};
use crate::quartz::{Client, Table};
use crate::rules::evidence::TableSet;
use crate::rules::sentences::advice::{Advice, When};
use crate::rules::sentences::{Observation, Sentence, Setting, boxed};

pub fn fire_in_batches(client: Client) -> Box<dyn Sentence> {
    boxed(Advice::FireInBatches { size: Setting { name: "scheduler.batchTriggerAcquisitionMaxCount", client } })
}

pub fn when(periods: &[Span]) -> Option<Observation> {
    const LISTED: usize = 3;
    let timed: Vec<Span> = periods.iter().copied().filter(|span| span.bounds().is_some()).collect();
    let (whole, longest) = (Span::sum(&timed), *timed.iter().max_by_key(|span| span.length_us())?);
    let when = match timed.len() {
        ..=LISTED => When::Listed { listed: timed },
        number => When::Many { number: number as u64, whole, longest },
    };
    Some(Observation::in_log(when, whole))
}

pub fn add_index(set: &TableSet, table: Table, columns: String) -> Box<dyn Sentence> {
    boxed(if Target::of(set, table).is_some() {
        Advice::AddIndex { columns }
    } else {
        Advice::AddIndexByHand { columns }
    })
}
