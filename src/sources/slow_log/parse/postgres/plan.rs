//! auto_explain's plans, as text and as JSON.

use std::borrow::Cow;
use std::sync::LazyLock;

use bumpalo::Bump;
use memchr::memmem;
use nom::Parser;
use nom::bytes::complete::{tag, take_until};
use nom::sequence::preceded;
use serde::Deserialize;

use crate::sources::slow_log::parse::event::{Event, Plan};
use crate::sources::slow_log::parse::text::{Parsed, decimal, integer, leading, lines};

const SCANS: [&str; 5] = ["Seq Scan", "Index Scan", "Index Only Scan", "Bitmap Heap Scan", "Tid Scan"];
const WRITES: [&str; 5] = ["Insert on", "Update on", "Delete on", "Merge on", "ModifyTable"];

/// One step of a plan. Row counts are for each loop, and known only with `auto_explain.log_analyze`.
#[derive(Default)]
pub struct Node<'a> {
    /// As the text form has it, such as `Index Scan using orders_pkey on orders o`.
    pub name: &'a [u8],
    /// It is greater for a step than for the one that it feeds.
    pub indent: usize,
    hundredths_of_rows: Option<u64>,
    pub loops: u64,
    removed_rows: u64,
    pub index_condition: &'a [u8],
    pub filter: &'a [u8],
}

impl Node<'_> {
    fn is_one_of(&self, names: [&str; 5]) -> bool {
        let name = self.name.strip_prefix(b"Parallel ").unwrap_or(self.name);
        names.iter().any(|start| name.starts_with(start.as_bytes()))
    }

    pub fn is_scan(&self) -> bool {
        self.is_one_of(SCANS)
    }

    /// The rows of all the node's loops together, as in `rows_read`.
    pub fn rows_out(&self) -> Option<u64> {
        Some(self.hundredths_of_rows?.saturating_mul(self.loops) / 100)
    }

    pub fn rows_read(&self) -> u64 {
        self.rows_out().unwrap_or(0).saturating_add(self.removed_rows.saturating_mul(self.loops))
    }
}

/// The steps of a `Plan`'s text, each before those that feed it.
pub fn nodes<'a>(text: &'a [u8], arena: &'a Bump) -> Option<Vec<Node<'a>>> {
    Some(parse(text, arena)?.1)
}

fn parse<'a>(text: &'a [u8], arena: &'a Bump) -> Option<(&'a [u8], Vec<Node<'a>>)> {
    if text.starts_with(b"{") { from_json(text, arena) } else { from_text(text) }
}

/// Fills in the statement, its row counts and its plan. `None` if the plan is in neither form.
pub fn read<'a>(text: &'a [u8], event: &mut Event<'a>, arena: &'a Bump) -> Option<()> {
    let text = text.trim_ascii_start();
    let (sql, nodes) = parse(text, arena)?;
    let scans = || nodes.iter().filter(|node| node.is_scan());
    let top = nodes.first()?;
    event.sql = sql;
    event.rows_sent = top.rows_out();
    event.rows_examined = top.rows_out().map(|_| scans().map(Node::rows_read).fold(0, u64::saturating_add));
    event.rows_changed = if top.is_one_of(WRITES) { nodes.get(1).and_then(Node::rows_out) } else { None };
    let plan = scans().rev().max_by_key(|node| node.rows_read()).map(|node| Plan {
        rows_matched: node.rows_out(),
        index_condition: node.index_condition,
        filter: node.filter,
        ..Plan::default()
    });
    event.plan = Some(arena.alloc(Plan { text, ..plan.unwrap_or_default() }));
    Some(())
}

fn from_text(text: &[u8]) -> Option<(&[u8], Vec<Node<'_>>)> {
    let text = text.strip_prefix(b"Query Text: ")?;
    static COST: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(b"  (cost="));
    let mut sql_end = None;
    let mut nodes = Vec::<Node>::new();
    // Nothing marks the end of the statement, which has the first line at least.
    for (offset, line) in lines(text).skip(1) {
        let indent = line.len() - line.trim_ascii_start().len();
        let line = &line[indent..];
        if let Some(name_end) = COST.find(line) {
            sql_end = sql_end.or(Some(offset));
            let (hundredths_of_rows, loops) = leading(actual_rows, &line[name_end..]).unzip();
            let name = &line[..name_end];
            let name = name.strip_prefix(b"->").unwrap_or(name).trim_ascii_start();
            nodes.push(Node { name, indent, hundredths_of_rows, loops: loops.unwrap_or(0), ..Node::default() });
        } else if let Some(node) = nodes.last_mut() {
            let Some(colon) = memchr::memchr(b':', line) else { continue };
            let value = line[colon + 1..].trim_ascii_start();
            match &line[..colon] {
                b"Filter" => node.filter = value,
                b"Index Cond" | b"Recheck Cond" => node.index_condition = value,
                b"Rows Removed by Filter" | b"Rows Removed by Index Recheck" => {
                    node.removed_rows = node.removed_rows.saturating_add(leading(integer, value).unwrap_or(0));
                }
                _ => {}
            }
        } else if line.starts_with(b"Query Parameters: ") {
            sql_end = sql_end.or(Some(offset));
        }
    }
    Some((text[..sql_end?].trim_ascii_end(), nodes))
}

/// `(actual time=0.1..7.4 rows=8.00 loops=1)`
fn actual_rows(input: &[u8]) -> Parsed<'_, (u64, u64)> {
    let to_rows = (take_until("(actual "), take_until("rows="), tag("rows="));
    (preceded(to_rows, decimal::<2>), preceded(tag(" loops="), integer)).parse(input)
}

#[derive(Deserialize)]
struct JsonPlan<'t> {
    #[serde(rename = "Query Text", borrow)]
    sql: Cow<'t, str>,
    #[serde(rename = "Plan", borrow)]
    top: JsonNode<'t>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonNode<'t> {
    #[serde(rename = "Node Type", borrow)]
    name: Cow<'t, str>,
    #[serde(rename = "Parallel Aware")]
    is_parallel: bool,
    #[serde(rename = "Index Name", borrow)]
    index: Cow<'t, str>,
    #[serde(rename = "Relation Name", borrow)]
    table: Cow<'t, str>,
    #[serde(rename = "Alias", borrow)]
    alias: Cow<'t, str>,
    #[serde(rename = "Actual Rows")]
    rows: Option<f64>,
    #[serde(rename = "Actual Loops")]
    loops: u64,
    #[serde(rename = "Rows Removed by Filter")]
    removed_by_filter: f64,
    #[serde(rename = "Rows Removed by Index Recheck")]
    removed_by_recheck: f64,
    #[serde(rename = "Index Cond", alias = "Recheck Cond", borrow)]
    index_condition: Cow<'t, str>,
    #[serde(rename = "Filter", borrow)]
    filter: Cow<'t, str>,
    #[serde(rename = "Plans", borrow)]
    children: Vec<JsonNode<'t>>,
}

impl JsonNode<'_> {
    fn name_as_text<'a>(&self, arena: &'a Bump) -> &'a [u8] {
        let parallel = if self.is_parallel { "Parallel " } else { "" };
        let mut name = [parallel, &self.name].concat();
        let alias = if self.alias == self.table { "" } else { &self.alias };
        for (word, part) in [(" using ", &*self.index), (" on ", &*self.table), (" ", alias)] {
            if !part.is_empty() {
                name.extend([word, part]);
            }
        }
        arena.alloc_str(&name).as_bytes()
    }
}

fn from_json<'a>(text: &[u8], arena: &'a Bump) -> Option<(&'a [u8], Vec<Node<'a>>)> {
    let text = str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::Borrowed);
    let plan: JsonPlan = serde_json::from_str(&text).ok()?;
    let keep = |text: &str| arena.alloc_str(text).as_bytes();
    let mut nodes = Vec::new();
    let mut unvisited = vec![(0, &plan.top)];
    while let Some((indent, node)) = unvisited.pop() {
        nodes.push(Node {
            name: node.name_as_text(arena),
            indent,
            hundredths_of_rows: node.rows.map(|rows| (rows * 100.0).round() as u64),
            loops: node.loops,
            removed_rows: (node.removed_by_filter + node.removed_by_recheck) as u64,
            index_condition: keep(&node.index_condition),
            filter: keep(&node.filter),
        });
        unvisited.extend(node.children.iter().rev().map(|child| (indent + 1, child)));
    }
    Some((keep(&plan.sql), nodes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_the_rows_of_every_worker_in_both_forms() {
        let text = "\n\tQuery Text: SELECT a\n\tFROM t\n\tQuery Parameters: $1 = 'x'\n\
                    \tGather  (cost=0.00..9.00 rows=1 width=4) (actual time=0.1..7.4 rows=3.00 loops=1)\n\
                    \t  ->  Parallel Seq Scan on t  (cost=0.00..9.00 rows=1 width=4) (actual rows=1.50 loops=2)\n\
                    \t        Filter: (a = 1)\n\t        Rows Removed by Filter: 500";
        let json = r#"{"Query Text": "SELECT a\n\tFROM t", "Plan": {"Node Type": "Gather", "Actual Rows": 3, "Actual Loops": 1, "Plans": [
            {"Node Type": "Seq Scan", "Actual Rows": 1.50, "Actual Loops": 2, "Filter": "(a = 1)", "Rows Removed by Filter": 500}]}}"#;
        let arena = Bump::new();
        for plan in [text, json] {
            let mut event = Event::default();
            read(plan.as_bytes(), &mut event, &arena).unwrap();
            assert_eq!(
                (event.sql, event.rows_examined, event.rows_sent),
                (&b"SELECT a\n\tFROM t"[..], Some(1003), Some(3))
            );
            let text = plan.trim_start().as_bytes();
            assert_eq!(event.plan, Some(&Plan { rows_matched: Some(3), filter: b"(a = 1)", text, ..Plan::default() }));
        }
    }
}
