//! `advice.csv` and `indexes.csv`.

use std::convert::identity;

use super::files::{Column, fraction, id, or_empty, plain, seconds, table};
use crate::report::model::advice::{Advice, AdviceRow, IndexRow};
use crate::report::writers::file::File;

pub fn files(advice: &Advice, with_bom: bool) -> [File<'_>; 2] {
    [
        File::new("advice.csv", move |out| table(out, &advice.rows, identity, ADVICE, with_bom)),
        File::new("indexes.csv", move |out| table(out, &advice.indexes, identity, INDEXES, with_bom)),
    ]
}

const ADVICE: &[Column<AdviceRow>] = &[
    ("server", &|row| row.server.clone()),
    ("database", &|row| row.database.clone()),
    ("query_id", &|row| row.query_id.clone()),
    ("cause", &|row| id(row.cause)),
    ("confidence", &|row| id(row.confidence)),
    ("table", &|row| row.table.clone()),
    ("calls", &|row| row.calls.to_string()),
    ("total_time_s", &|row| seconds(row.total_time_us)),
    ("rows_per_call", &|row| plain(&row.rows_per_call)),
    ("expected_rows_per_call", &|row| plain(&row.expected_rows_per_call)),
    ("job", &|row| row.job.clone()),
    ("summary", &|row| row.summary.clone()),
    ("remedy", &|row| row.remedy.clone()),
    ("index_id", &|row| row.index_ids.join(" ")),
    ("rewrite", &|row| row.rewrite.clone()),
    ("rows_returned_per_call", &|row| plain(&row.rows_returned_per_call)),
    ("time_share", &|row| or_empty(row.time_share, fraction)),
    ("family_id", &|row| row.family_id.clone()),
    ("classes", &|row| row.classes.to_string()),
    ("query", &|row| row.query.clone()),
];

const INDEXES: &[Column<IndexRow>] = &[
    ("server", &|row| row.server.clone()),
    ("database", &|row| row.database.clone()),
    ("index_id", &|row| row.index_id.clone()),
    ("table", &|row| row.table.clone()),
    ("columns", &|row| row.columns.clone()),
    ("confidence", &|row| id(row.confidence)),
    ("statement", &|row| row.statement.clone()),
    ("query_ids", &|row| row.query_ids.join(" ")),
    ("saving_s", &|row| seconds(row.saving_us)),
    ("size_bytes", &|row| plain(&row.size_bytes)),
    ("makes_redundant", &|row| row.makes_redundant.join(" ")),
    ("may_hurt", &|row| row.may_hurt.join(" ")),
    ("writes_per_s", &|row| or_empty(row.writes_per_s, fraction)),
    ("logged_writes", &|row| row.logged_writes.to_string()),
    ("shards", &|row| row.shards.len().to_string()),
    ("summary", &|row| row.summary.clone()),
];
