//! auto_explain's plan of a statement, without its values.

use std::sync::LazyLock;

use bumpalo::Bump;
use regex::Regex;

use crate::engine::Engine;
use crate::sources::slow_log::parse::{PlanNode, plan_nodes};
use crate::sql::{self, Lexer};

/// A step's name holds no value. Any other line that looks like a step is from a string of several lines.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"(?:"[^"']+"|[\w$]+)"#;
    let kind = r"(?:[A-Z][A-Za-z]+)(?: [A-Z][A-Za-z]+)*";
    Regex::new(&format!(r"^{kind}(?: using {name})?(?: on (?:{name}\.)?(?<table>{name})(?: (?<alias>{name}))?)?$"))
        .expect("a valid pattern")
});

pub struct LoggedPlan {
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub struct Step {
    pub depth: usize,
    pub name: String,
    /// The index condition and the filter, normalised.
    pub conditions: [String; 2],
    /// These count all loops, and are known only with `auto_explain.log_analyze`.
    pub rows_read: Option<u64>,
    pub rows_out: Option<u64>,
    pub scan: Option<Scan>,
}

#[derive(Clone)]
pub struct Scan {
    pub table: String,
    pub alias: String,
    pub is_sequential: bool,
    /// How often the table was read. Parallel workers share one reading.
    pub passes: u64,
}

impl LoggedPlan {
    pub fn read(text: &[u8]) -> Option<Self> {
        let arena = Bump::new();
        let mut open_indents = Vec::new();
        let mut steps = Vec::new();
        for node in plan_nodes(text, &arena)? {
            open_indents.retain(|&indent| indent < node.indent);
            steps.push(step(&node, open_indents.len())?);
            open_indents.push(node.indent);
        }
        Some(Self { steps })
    }

    pub fn scans(&self) -> impl Iterator<Item = (&Scan, &Step)> {
        self.steps.iter().filter_map(|step| Some((step.scan.as_ref()?, step)))
    }
}

fn step(node: &PlanNode, depth: usize) -> Option<Step> {
    let name = String::from_utf8_lossy(node.name);
    let parts = STEP.captures(&name)?;
    let part = |name| parts.name(name).map(|found| found.as_str().trim_matches('"').to_owned());
    let scan = part("table").filter(|_| node.is_scan()).map(|table| Scan {
        alias: part("alias").unwrap_or_else(|| table.clone()),
        table,
        is_sequential: name.contains("Seq Scan"),
        passes: if name.starts_with("Parallel") { 1 } else { node.loops.max(1) },
    });
    Some(Step {
        depth,
        conditions: [node.index_condition, node.filter].map(|text| sql::normalise(text, Engine::Postgres)),
        rows_read: node.rows_out().map(|_| node.rows_read()),
        rows_out: node.rows_out(),
        scan,
        name: name.into_owned(),
    })
}

impl Step {
    /// The plan qualifies the columns of other tables, and not those of the step's own.
    pub fn tests(&self, column: &str) -> bool {
        self.conditions.iter().any(|condition| {
            let tokens: Vec<_> = Lexer::new(condition.as_bytes(), Engine::Postgres).collect();
            let is_unqualified =
                |position: usize| position == 0 || !matches!(tokens[position - 1].text(), b"." | b"::");
            (0..tokens.len()).any(|position| tokens[position].is_named(column) && is_unqualified(position))
        })
    }

    /// The filter converts the column in each row.
    pub fn casts_to_numeric(&self, column: &str) -> bool {
        self.conditions[1].contains(&format!("({})::numeric", column.to_lowercase()))
    }
}
