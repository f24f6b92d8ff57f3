//! Observations and advice that several rules need.

use crate::diagnosis::evidence::TableSet;
use crate::diagnosis::sentences::advice::{Advice, When};
use crate::diagnosis::sentences::{Observation, Sentence, Setting, boxed};
use crate::diagnosis::sql::ddl::{self, Target};
use crate::measures::{Merge, Span};
use crate::quartz::{Client, IndexSpec, Table};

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

pub fn add_index(set: &TableSet, table: Table, index: &IndexSpec) -> Box<dyn Sentence> {
    let columns = index.column_list();
    boxed(match ddl::invisible_index(set, table, index) {
        _ if Target::of(set, table).is_none() => Advice::AddIndexByHand { columns },
        _ if set.inspections.last().is_some_and(|seen| seen.snapshot.is_galera()) => {
            Advice::AddIndexOnGalera { columns }
        }
        Some(name) => Advice::MakeVisible { name: name.to_owned() },
        None => Advice::AddIndex { columns },
    })
}
