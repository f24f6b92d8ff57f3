//! A statement's causes, remedies and plan, as both the advice and the list of statements show them.

use askama::Template;

use crate::lang::Lang;
use crate::report::model::advice::AdviceRow;
use crate::report::model::document::Report;
use crate::report::model::words::{confidence_word, label};

/// The page has a card for so many indexes.
pub const MAX_INDEXES: usize = 20;
const MAX_PLAN_LINES: usize = 40;

#[derive(Template)]
#[template(path = "causes.html")]
pub struct Causes<'a> {
    lang: Lang,
    /// Each cause with the numbers of its indexes' cards.
    rows: Vec<(&'a AdviceRow, Vec<usize>)>,
    plan: String,
}

impl<'a> Causes<'a> {
    pub fn new(rows: &'a [AdviceRow], report: &Report) -> Self {
        let links = |row: &AdviceRow| {
            let cards = report.advice.indexes.iter().take(MAX_INDEXES).zip(1..);
            cards
                .filter(|(index, _)| index.server == row.server && row.index_ids.contains(&index.index_id))
                .map(|(_, number)| number)
                .collect()
        };
        let lines = &rows[0].plan;
        let more = if lines.len() > MAX_PLAN_LINES { "\n…" } else { "" };
        Self {
            lang: report.wording.lang,
            rows: rows.iter().map(|row| (row, links(row))).collect(),
            plan: lines[..lines.len().min(MAX_PLAN_LINES)].join("\n") + more,
        }
    }
}
