//! Whose column a name is.

use sqlparser::ast::Ident;

use super::model::{Column, Source, SourceId};
use crate::engine::Engine;
use crate::sql::catalog::TablePath;

/// What is known, apart from the statement, of the columns that tables have.
pub trait Names {
    /// `None` if nothing tells.
    fn has_column(&self, table: &TablePath, column: &str) -> Option<bool>;

    /// The one of `tables` that the column most likely belongs to, where `has_column` does not tell.
    fn likely_owner(&self, tables: &[&TablePath], column: &str) -> Option<usize>;
}

/// A name in a FROM clause.
#[derive(Clone)]
pub struct Binding {
    pub alias: String,
    pub target: Target,
}

#[derive(Clone)]
pub enum Target {
    Source(SourceId),
    /// A subquery that was merged into its block.
    Merged(Outputs),
}

/// A select list.
#[derive(Clone, Default)]
pub struct Outputs {
    /// Each name, with its column if it is a plain one.
    pub named: Vec<(String, Option<Column>)>,
    /// What its `*` stands for.
    pub starred: Vec<Binding>,
}

/// PostgreSQL folds a name without quotes to lower case.
pub fn stored_name(name: &Ident, engine: Engine) -> String {
    match (engine, name.quote_style) {
        (Engine::Postgres, None) => name.value.to_ascii_lowercase(),
        _ => name.value.clone(),
    }
}

pub enum Found {
    Column(Column),
    /// The name stands for an expression of a merged subquery.
    Computed,
    Unplaced,
}

pub struct Resolver<'a> {
    pub sources: &'a [Source],
    /// The derived sources' select lists, by their source.
    pub derived: &'a [(SourceId, Outputs)],
    pub names: &'a dyn Names,
}

impl Resolver<'_> {
    /// `levels` has the bindings of each enclosing query, the innermost last.
    pub fn find(&self, levels: &[Vec<Binding>], qualifier: Option<&str>, name: &str) -> Found {
        let Some(qualifier) = qualifier else { return self.find_unqualified(levels, name) };
        let mut bindings = levels.iter().rev().flatten();
        match bindings.find(|binding| binding.alias.eq_ignore_ascii_case(qualifier)) {
            Some(binding) => self.in_binding(binding, name),
            None => Found::Unplaced,
        }
    }

    fn find_unqualified(&self, levels: &[Vec<Binding>], name: &str) -> Found {
        for (depth, level) in levels.iter().enumerate().rev() {
            if let Some(binding) = level.iter().find(|binding| self.has(binding, name) == Some(true)) {
                return self.in_binding(binding, name);
            }
            let open: Vec<&Binding> = level.iter().filter(|binding| self.has(binding, name).is_none()).collect();
            if open.is_empty() {
                continue;
            }
            // A subquery may name a column of the query around it, so the outer tables are in the running too.
            let outer = levels[..depth].iter().rev().flatten().filter(|binding| self.has(binding, name) != Some(false));
            let running = open.iter().copied().chain(outer);
            let (bindings, tables): (Vec<_>, Vec<_>) = running.filter_map(|binding| self.with_table(binding)).unzip();
            return match (self.names.likely_owner(&tables, name), &open[..]) {
                (Some(position), _) => self.in_binding(bindings[position], name),
                (None, [only]) => self.in_binding(only, name),
                (None, _) => Found::Unplaced,
            };
        }
        Found::Unplaced
    }

    fn with_table<'b>(&self, binding: &'b Binding) -> Option<(&'b Binding, &TablePath)> {
        let Target::Source(source) = binding.target else { return None };
        Some((binding, self.sources[source].table()?))
    }

    fn in_binding(&self, binding: &Binding, name: &str) -> Found {
        match &binding.target {
            Target::Source(source) => Found::Column(Column { source: *source, name: name.to_owned() }),
            Target::Merged(outputs) => self.in_outputs(outputs, name),
        }
    }

    pub fn in_outputs(&self, outputs: &Outputs, name: &str) -> Found {
        match outputs.named.iter().find(|(output, _)| output.eq_ignore_ascii_case(name)) {
            Some((_, Some(column))) => Found::Column(column.clone()),
            Some((_, None)) => Found::Computed,
            None => self.find_unqualified(std::slice::from_ref(&outputs.starred), name),
        }
    }

    fn has(&self, binding: &Binding, name: &str) -> Option<bool> {
        let outputs = match &binding.target {
            Target::Merged(outputs) => outputs,
            Target::Source(source) => match self.sources[*source].table() {
                Some(table) => return self.names.has_column(table, name),
                None => &self.derived.iter().find(|(id, _)| id == source)?.1,
            },
        };
        if outputs.named.iter().any(|(output, _)| output.eq_ignore_ascii_case(name)) {
            return Some(true);
        }
        let answers: Vec<_> = outputs.starred.iter().map(|binding| self.has(binding, name)).collect();
        if answers.contains(&Some(true)) { Some(true) } else { (!answers.contains(&None)).then_some(false) }
    }
}
