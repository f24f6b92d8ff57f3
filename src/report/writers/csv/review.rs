//! The CSV files of the review of all statements.

use std::convert::identity;

use super::files::{Column, fraction, id, milliseconds, or_empty, plain, seconds, table};
use crate::report::model::document::Report;
use crate::report::model::review::{ClientLoad, EventRow, FamilyRow, TableLoad};
use crate::report::writers::file::File;
use crate::tracking::query_changes::QueryChange;

pub fn files<'a>(report: &'a Report, with_bom: bool) -> Vec<File<'a>> {
    let review = &report.review;
    let total_us = report.queries.total_us;
    let mut files = vec![
        File::new("families.csv", move |out| {
            table(out, review.families, |family| family.row(total_us), FAMILIES, with_bom)
        }),
        File::new("clients.csv", move |out| table(out, &review.clients, identity, CLIENTS, with_bom)),
        File::new("table_load.csv", move |out| table(out, &review.tables, identity, TABLES, with_bom)),
        File::new("events.csv", move |out| table(out, &review.events, identity, EVENTS, with_bom)),
    ];
    if let Some(changes) = report.query_changes {
        files.push(File::new("query_changes.csv", move |out| table(out, changes, identity, CHANGES, with_bom)));
    }
    files
}

const FAMILIES: &[Column<FamilyRow>] = &[
    ("server", &|row| row.server.clone()),
    ("family_id", &|row| row.family_id.clone()),
    ("classes", &|row| row.classes.to_string()),
    ("calls", &|row| row.calls.to_string()),
    ("total_time_s", &|row| seconds(row.total_time_us)),
    ("time_share", &|row| or_empty(row.time_share, fraction)),
    ("p95_ms", &|row| or_empty(row.p95_us, milliseconds)),
    ("query", &|row| row.query.clone()),
];

const CLIENTS: &[Column<ClientLoad>] = &[
    ("server", &|row| row.server.clone()),
    ("database", &|row| row.database.clone()),
    ("user", &|row| row.user.clone()),
    ("client", &|row| row.client.clone()),
    ("calls", &|row| row.calls.to_string()),
    ("total_time_s", &|row| seconds(row.total_time_us)),
    ("quartz_time_s", &|row| seconds(row.quartz_time_us)),
];

const TABLES: &[Column<TableLoad>] = &[
    ("server", &|row| row.server.clone()),
    ("database", &|row| row.database.clone()),
    ("table", &|row| row.table.clone()),
    ("reads", &|row| row.reads.to_string()),
    ("writes", &|row| row.writes.to_string()),
    ("total_time_s", &|row| seconds(row.total_time_us)),
];

/// The figure and its unit, for the kinds of event that have one.
fn total(row: &EventRow) -> (String, &'static str) {
    match (row.sum.bytes, row.sum.time_us) {
        (0, 0) => (String::new(), ""),
        (0, time_us) => (seconds(time_us), "s"),
        (bytes, _) => (bytes.to_string(), "bytes"),
    }
}

const EVENTS: &[Column<EventRow>] = &[
    ("server", &|row| row.server.clone()),
    ("database", &|row| row.database.clone()),
    ("kind", &|row| id(row.kind)),
    ("query_id", &|row| row.query_id.clone()),
    ("count", &|row| row.sum.count.to_string()),
    ("total", &|row| total(row).0),
    ("unit", &|row| total(row).1.to_owned()),
    ("first_seen", &|row| plain(&row.first_seen)),
    ("last_seen", &|row| plain(&row.last_seen)),
    ("query", &|row| row.query.clone()),
];

const CHANGES: &[Column<QueryChange>] = &[
    ("status", &|row| id(row.status)),
    ("server", &|row| row.server.clone()),
    ("family_id", &|row| row.family_id.clone()),
    ("before_ms", &|row| or_empty(row.before_us, milliseconds)),
    ("after_ms", &|row| or_empty(row.after_us, milliseconds)),
    ("calls_before", &|row| plain(&row.calls_before)),
    ("calls_after", &|row| plain(&row.calls_after)),
    ("query", &|row| row.query.clone()),
];
