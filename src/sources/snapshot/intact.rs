//! Which records of a damaged snapshot can be trusted.
//!
//! The rows of one statement come in any order, and mean something only together: half a list of indexes would show an
//! index to be missing. So a statement that may have lost a row is left out whole.

use super::record::{Reading, Record};

/// The statement, or the run of like statements, that printed a record.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Tables,
    Indexes,
    Sample { at_ms: i64 },
    Counts(Reading),
    Statistics(Reading),
    Jobs,
}

/// `None` for a record that is true without the others of its statement.
fn origin(record: &Record) -> Option<Origin> {
    Some(match record {
        Record::Done { part, .. } if part == "tables" => Origin::Tables,
        Record::Done { part, .. } if part == "indexes" => Origin::Indexes,
        Record::Done { reading: Some(reading), .. } | Record::Executions { reading, .. } => {
            Origin::Statistics(*reading)
        }
        Record::Table(_) => Origin::Tables,
        Record::Index(_) => Origin::Indexes,
        Record::Sample { at_ms } => Origin::Sample { at_ms: *at_ms },
        Record::Session(session) => Origin::Sample { at_ms: session.at_ms },
        Record::Wait(wait) => Origin::Sample { at_ms: wait.at_ms },
        Record::Lock(lock) => Origin::Sample { at_ms: lock.at_ms },
        Record::Counted { reading, .. } => Origin::Counts(*reading),
        Record::Triggers(row) => Origin::Counts(row.reading),
        Record::Firings(row) => Origin::Counts(row.reading),
        Record::Unattended(row) => Origin::Counts(row.reading),
        Record::Node(row) => Origin::Counts(row.reading),
        Record::Counters(counters) => Origin::Statistics(counters.reading),
        Record::Usage(usage) => Origin::Statistics(usage.reading),
        Record::Statement(statement) | Record::Prepared(statement) => Origin::Statistics(statement.reading),
        Record::Jobs { .. }
        | Record::Class(_)
        | Record::Stopped(_)
        | Record::Running(_)
        | Record::Data(_)
        | Record::Name(_) => Origin::Jobs,
        _ => return None,
    })
}

/// `None` among the lines is one that could not be read. Its row belonged to the statement before or after it.
pub(super) fn intact(mut lines: Vec<Option<Record>>) -> Vec<Record> {
    if !lines.iter().any(|line| matches!(line, Some(Record::End))) {
        lines.push(None);
    }
    let mut doubtful = Vec::new();
    let mut previous = None;
    let mut follows_gap = false;
    for line in &lines {
        match line.as_ref().map(origin) {
            None => {
                doubtful.extend(previous.take());
                follows_gap = true;
            }
            Some(None) => {}
            Some(Some(current)) => {
                doubtful.extend(follows_gap.then_some(current));
                previous = Some(current);
                follows_gap = false;
            }
        }
    }
    lines.into_iter().flatten().filter(|record| origin(record).is_none_or(|found| !doubtful.contains(&found))).collect()
}
