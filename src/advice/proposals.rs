//! The chosen indexes as the report gives them: what each serves, saves, takes up and slows.

use xxhash_rust::xxh3::xxh3_64;

use super::candidates::{Candidate, starts_with};
use super::choice::plan_with;
use super::query::Verb;
use super::result::AdvisedIndex;
use super::statement::{RowsRead, Statement};
use super::study::{MATERIAL_SHARE, Outcome, Study};
use super::tables::{Table, TableId, Tables};
use crate::diagnosis::{Confidence, add_application_index};
use crate::engine::Engine;
use crate::measures::SECOND_US;
use crate::sql::catalog::{DataType, Index, IndexKey};

/// What one more index adds to the writing of one row. Seven of them tripled the time of a bulk insert.
const WRITE_US_PER_ROW: f64 = 5.0;
/// A statement is said to be hurt if its estimated cost grows by this factor.
const HURT_RATIO: f64 = 1.5;
/// It must also grow by the cost of scanning so many rows, or nobody would notice.
const LEAST_HARM: f64 = 1000.0;

/// What the proposed indexes do to one statement.
pub enum Effect {
    Serves(Outcome),
    Hurts(Vec<Candidate>),
    None,
}

pub fn effect(study: &Study, chosen: &[&Candidate]) -> Effect {
    let plan = plan_with(study, chosen);
    let indexes = plan.new_indexes().into_iter().map(|position| chosen[position].clone()).collect();
    match study.share_left(&plan) {
        left if left <= 1.0 - MATERIAL_SHARE && study.wants_index => Effect::Serves(Outcome { plan, indexes }),
        left if left >= HURT_RATIO && plan.cost - study.now.cost >= LEAST_HARM => Effect::Hurts(indexes),
        _ => Effect::None,
    }
}

fn writes_per_s(table: &Table) -> Option<f64> {
    /// Counters that are younger than an hour mostly show a restore or a warm-up, and not the usual rate of writes.
    const LEAST_COUNTED_S: f64 = 3600.0;
    let statistics = table.definition?.statistics.as_ref()?;
    statistics.writes_per_s.filter(|_| statistics.counted_s >= Some(LEAST_COUNTED_S))
}

pub fn write_cost_us(table: &Table, logged_us: u64) -> f64 {
    writes_per_s(table).unwrap_or(0.0)
        * (logged_us as f64 / SECOND_US as f64)
        * WRITE_US_PER_ROW
        * table.paths.len() as f64
}

/// `None` if no statement uses it, or a name cannot go into SQL. Its confidence is left to its statements' causes.
pub fn proposal(
    index: &Candidate,
    tables: &Tables,
    judged: &[(&Statement, Option<&Study>, &Effect)],
    engine: Engine,
) -> Option<AdvisedIndex> {
    let table = &tables.all[index.table];
    let mut savings = Vec::new();
    let mut hurt = Vec::new();
    for (statement, study, effect) in judged {
        match (effect, study) {
            (Effect::Serves(outcome), Some(study)) if outcome.indexes.contains(index) => {
                let saving_us = statement.work_us() * (1.0 - study.share_left(&outcome.plan));
                savings.push((saving_us / outcome.indexes.len() as f64, statement.class().query_id));
            }
            (Effect::Hurts(indexes), _) if indexes.contains(index) => hurt.push(statement.class().query_id),
            _ => {}
        }
    }
    savings.sort_by(|a, b| b.0.total_cmp(&a.0));
    let path = table.path();
    let sql = add_application_index(engine, path, &index.keys).filter(|_| !savings.is_empty())?;
    let is_redundant = |existing: &&Index| {
        !existing.is_unique && existing.included.is_empty() && starts_with(&index.keys, &existing.keys)
    };
    let redundant = table.indexes.iter().filter(|_| table.definition.is_some()).filter(is_redundant);
    Some(AdvisedIndex {
        id: xxh3_64(
            [path.database.as_deref().unwrap_or_default(), &path.name, &sql.columns]
                .join("\n")
                .to_lowercase()
                .as_bytes(),
        ),
        confidence: Confidence::Possible,
        is_ready: table.definition.is_some(),
        saving_us: savings.iter().map(|(saving_us, _)| saving_us).sum::<f64>() as u64,
        served: savings.into_iter().map(|(_, query_id)| query_id).collect(),
        hurt,
        size_bytes: size_bytes(table, &index.keys, engine),
        writes_per_s: writes_per_s(table),
        logged_writes: judged.iter().map(|(statement, ..)| maintaining_calls(statement, index, tables)).sum(),
        makes_redundant: redundant.map(|existing| existing.name.clone()).collect(),
        shards: table.paths.clone(),
        keys: index.keys.clone(),
        columns: sql.columns,
        statement: sql.fix.statement,
    })
}

fn maintaining_calls(statement: &Statement, index: &Candidate, tables: &Tables) -> u64 {
    let is_on = |table: TableId| table == index.table;
    let write = statement.query.as_ref().ok().and_then(|query| query.write.as_ref());
    let maintains =
        write.filter(|write| tables.id(&write.table).is_some_and(is_on)).is_some_and(|write| match &write.verb {
            Verb::Update { columns } => {
                let mut indexed = index.keys.iter().flat_map(|key| key.term.columns());
                indexed.any(|name| columns.iter().any(|column| column.eq_ignore_ascii_case(name)))
            }
            Verb::Insert | Verb::Delete => true,
        });
    if maintains { statement.measured.calls } else { 0 }
}

/// Each entry has its keys, a pointer to the row and a header, in pages that are nine tenths full.
fn size_bytes(table: &Table, keys: &[IndexKey], engine: Engine) -> Option<u64> {
    const FILL: f64 = 0.9;
    const USUAL_TEXT_BYTES: f64 = 24.0;
    let counted = table.scanned_rows.filter(|reading| matches!(reading, RowsRead::Counted(_))).and_then(RowsRead::rows);
    let rows = table.counted_rows().or(counted)?;
    let width = |name: &String| {
        let column = table.column(name);
        match column.map(|column| &column.data_type) {
            Some(DataType::Integer { bytes }) => f64::from(*bytes),
            Some(DataType::Boolean | DataType::Enum) => 1.0,
            Some(DataType::Date) => 4.0,
            Some(DataType::Uuid) => 16.0,
            Some(DataType::Text(_) | DataType::Binary { .. }) => {
                column.and_then(|column| column.statistics.as_ref()?.mean_bytes).unwrap_or(USUAL_TEXT_BYTES)
            }
            _ => 8.0,
        }
    };
    let (pointer, header_bytes) = match engine {
        Engine::MySql => (table.primary_key(), 7.0),
        Engine::Postgres => (&[][..], 16.0),
    };
    let entry_bytes: f64 = keys.iter().chain(pointer).flat_map(|key| key.term.columns()).map(width).sum();
    Some((rows * (entry_bytes + header_bytes) / FILL) as u64)
}
