//! The advice on the application's statements as rows. `advice_text.rs` has their sentences.

use std::cmp::Reverse;

use serde::Serialize;

use super::advice_text::{self as text, Sentences};
use super::servers::script_file;
use super::text::share;
use super::words::confidence_word;
use crate::advice::{AdvisedIndex, AdvisedStatement, CauseId, Explanation, ServerAdvice};
use crate::diagnosis::{Confidence, Fix, add_application_index};
use crate::engine::Engine;
use crate::lang::{Lang, say};
use crate::sources::slow_log::digest::ClassId;
use crate::sql::catalog::{IndexKey, TablePath};
use crate::topology::Analysis;
use crate::wording::{
    Wording, counted, duration, family_id_text, index_id_text, join_present, name, printable, query_id_text,
    with_clauses,
};

/// The field names of these rows are part of `report.json`.
#[derive(Serialize)]
pub struct AdviceRow {
    pub server: String,
    pub database: String,
    pub query_id: String,
    pub family_id: String,
    /// The shards or databases in which the statement runs.
    pub classes: u64,
    pub cause: CauseId,
    pub is_main_cause: bool,
    pub confidence: Confidence,
    pub table: String,
    pub calls: u64,
    pub total_time_us: u64,
    pub time_share: Option<f64>,
    pub rows_per_call: Option<u64>,
    pub rows_returned_per_call: Option<u64>,
    pub expected_rows_per_call: Option<u64>,
    pub job: String,
    pub summary: String,
    pub remedy: String,
    pub rewrite: String,
    /// The figure that will show that it is fixed.
    pub expected: String,
    pub index_ids: Vec<String>,
    /// It has every clause, and may lack the select list.
    pub query: String,
    /// The logged plan, without values.
    pub plan: Vec<String>,
    #[serde(skip)]
    pub class_ids: Vec<ClassId>,
}

#[derive(Serialize)]
pub struct IndexRow {
    pub server: String,
    pub engine: Engine,
    pub database: String,
    pub index_id: String,
    pub table: String,
    pub columns: String,
    pub confidence: Confidence,
    /// It stands in `indexes.sql` ready to run.
    pub is_ready: bool,
    pub statement: String,
    pub query_ids: Vec<String>,
    pub may_hurt: Vec<String>,
    pub saving_us: u64,
    pub saving_share: Option<f64>,
    pub size_bytes: Option<u64>,
    pub writes_per_s: Option<f64>,
    pub logged_writes: u64,
    pub makes_redundant: Vec<String>,
    /// What it saves, takes up, slows and may hurt, in sentences.
    pub summary: String,
    pub file: String,
    #[serde(skip)]
    pub shards: Vec<TablePath>,
    #[serde(skip)]
    pub keys: Vec<IndexKey>,
}

/// A table that `snapshot --for` should describe.
#[derive(Serialize)]
pub struct RequestedTable {
    server: String,
    engine: Engine,
    database: Option<String>,
    schema: Option<String>,
    table: String,
    columns: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Advice {
    /// By the statement's time. The rows of one statement follow each other, the main cause first.
    #[serde(rename = "advice")]
    pub rows: Vec<AdviceRow>,
    /// The index that saves most comes first.
    pub indexes: Vec<IndexRow>,
    pub catalog_request: Vec<RequestedTable>,
    /// What the indexes would save, in a sentence.
    #[serde(rename = "advice_headline")]
    pub headline: String,
    #[serde(skip)]
    pub next_steps: Vec<String>,
}

pub const INDEXES_FILE: &str = "indexes.sql";
pub const INDEXES_FOLDER: &str = "indexes";

impl Advice {
    pub fn new(servers: &[ServerAdvice], analysis: &Analysis, wording: &Wording) -> Self {
        let mut advice = Self::default();
        let mut taken = Default::default();
        for server in servers {
            let file = match analysis.servers.len() {
                1 => INDEXES_FILE.to_owned(),
                _ => script_file(INDEXES_FOLDER, &server.server.name, &mut taken),
            };
            let sentences = Sentences { server, analysis, lang: wording.lang, file: &file };
            advice.indexes.extend(server.indexes.iter().map(|index| index_row(index, &sentences)));
            for statement in &server.statements {
                advice
                    .rows
                    .extend((0..statement.explanations.len()).map(|position| row(statement, position, &sentences)));
            }
            advice.catalog_request.extend(server.wanted_tables.iter().map(|table| RequestedTable {
                server: name(&server.server.name),
                engine: server.engine,
                database: table.path.database.clone(),
                schema: table.path.schema.clone(),
                table: table.path.name.clone(),
                columns: table.columns.clone(),
            }));
        }
        advice.rows.sort_by_key(|row| Reverse(row.total_time_us));
        advice.indexes.sort_by_key(|row| Reverse(row.saving_us));
        advice.headline = text::headline(&advice, servers, wording.lang);
        advice.next_steps = text::next_steps(&advice, servers, analysis.servers.len() > 1, wording.lang);
        advice
    }

    /// The rows of each statement together.
    pub fn statements(&self) -> impl Iterator<Item = &[AdviceRow]> {
        self.rows.chunk_by(|_, next| !next.is_main_cause)
    }

    pub fn of_family(&self, server: &str, family_id: &str) -> Option<&[AdviceRow]> {
        self.statements().find(|rows| rows[0].server == server && rows[0].family_id == family_id)
    }

    pub fn indexes_of<'a>(&'a self, row: &'a AdviceRow) -> impl Iterator<Item = &'a IndexRow> {
        self.indexes.iter().filter(|index| index.server == row.server && row.index_ids.contains(&index.index_id))
    }
}

/// PostgreSQL's usual schema is left out, as it is in `table_load.csv`.
pub fn table_text(path: &TablePath) -> String {
    name(&join_present(
        &[path.schema.as_deref().filter(|schema| *schema != "public").unwrap_or_default(), &path.name],
        ".",
    ))
}

fn whole(rows: Option<f64>) -> Option<u64> {
    rows.map(|rows| rows.round() as u64)
}

fn row(statement: &AdvisedStatement, position: usize, sentences: &Sentences) -> AdviceRow {
    let server = sentences.server;
    let explanation: &Explanation = &statement.explanations[position];
    let class = statement.classes[0];
    let measured = &statement.measured;
    let proposed = explanation.indexes.iter().filter_map(|index| index.proposal);
    AdviceRow {
        server: name(&server.server.name),
        database: name(&class.database),
        query_id: query_id_text(class.query_id),
        family_id: family_id_text(statement.family_id),
        classes: statement.classes.len() as u64,
        cause: explanation.cause.id(),
        is_main_cause: position == 0,
        confidence: explanation.confidence,
        table: explanation.table.as_ref().map(table_text).unwrap_or_default(),
        calls: measured.calls,
        total_time_us: measured.time_us,
        time_share: share(measured.time_us, server.total_us),
        rows_per_call: whole(measured.rows_read),
        rows_returned_per_call: whole(measured.rows_read.and(measured.rows_sent)),
        expected_rows_per_call: whole(explanation.expected_rows),
        job: statement.job.as_deref().map(name).unwrap_or_default(),
        summary: printable(&sentences.summary(statement, explanation, position == 0)),
        remedy: printable(&sentences.remedy(statement, explanation)),
        rewrite: printable(explanation.rewrite.as_deref().unwrap_or_default()),
        expected: sentences.expected(statement, explanation),
        index_ids: proposed.map(|position| index_id_text(server.indexes[position].id)).collect(),
        query: with_clauses(&statement.text),
        plan: statement
            .plan
            .iter()
            .filter(|_| position == 0)
            .flat_map(|step| text::plan_lines(step, sentences.lang))
            .collect(),
        class_ids: statement.classes.iter().map(|class| class.id).collect(),
    }
}

fn index_row(index: &AdvisedIndex, sentences: &Sentences) -> IndexRow {
    let server = sentences.server;
    let path = &index.shards[0];
    IndexRow {
        server: name(&server.server.name),
        engine: server.engine,
        database: name(path.database.as_deref().unwrap_or_default()),
        index_id: index_id_text(index.id),
        table: table_text(path),

        columns: index.columns.clone(),
        confidence: index.confidence,
        is_ready: index.is_ready && index.confidence > Confidence::Possible,
        statement: index.statement.clone(),
        query_ids: index.served.iter().copied().map(query_id_text).collect(),
        may_hurt: index.hurt.iter().copied().map(query_id_text).collect(),
        saving_us: index.saving_us,
        saving_share: share(index.saving_us, server.total_us),
        size_bytes: index.size_bytes,
        writes_per_s: index.writes_per_s,
        logged_writes: index.logged_writes,
        makes_redundant: index.makes_redundant.iter().map(|index| name(index)).collect(),
        summary: printable(&sentences.of_index(index)),
        file: sentences.file.to_owned(),
        shards: index.shards.clone(),
        keys: index.keys.clone(),
    }
}

impl AdviceRow {
    pub fn cause_id(&self) -> &'static str {
        self.cause.into()
    }

    /// `27%, 1.9 s in 12 calls`
    pub fn cost(&self, lang: Lang) -> String {
        say!(
            lang,
            "{share:.0}%, {total} in {calls}",
            "{share:.0}%，{calls} 次共 {total}",
            share = 100.0 * self.time_share.unwrap_or(0.0),
            total = duration(self.total_time_us),
            calls = counted(self.calls, "call", lang)
        )
    }

    /// The cause's id and confidence, and its evidence.
    pub fn cause_text(&self, lang: Lang) -> String {
        let confidence = confidence_word(self.confidence, lang);
        say!(
            lang,
            "{id} ({confidence}). {summary}",
            "{id}（{confidence}）。{summary}",
            id = self.cause_id(),
            summary = self.summary
        )
    }
}

impl IndexRow {
    /// The guarded SQL for each shard. It takes kilobytes, so it is made only when it is written.
    pub fn fixes(&self) -> impl Iterator<Item = Fix> {
        self.shards.iter().filter_map(|path| Some(add_application_index(self.engine, path, &self.keys)?.fix))
    }

    /// `db1: app.orders (customer_id, created_at)`
    pub fn title(&self) -> String {
        let table = join_present(&[&self.database, &self.table], ".");
        join_present(&[&self.server, &format!("{table} ({})", self.columns.replace('`', ""))], ": ")
    }
}
