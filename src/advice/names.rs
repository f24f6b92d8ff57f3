//! Whose column an unqualified name is: by the catalog, the logged plan, other statements, and last the name itself.

use foldhash::{HashMap, HashSet};

use super::conventions::{abbreviates, initials};
use super::definitions::Definitions;
use super::logged_plan::LoggedPlan;
use super::query::{Names, Query};
use crate::sql::catalog::TablePath;

/// The columns that statements have shown each table to have, all in lower case.
#[derive(Default)]
pub struct SeenColumns(HashMap<String, HashSet<String>>);

impl SeenColumns {
    pub fn add(&mut self, query: &Query) {
        for (source, table) in query.tables() {
            let columns = query.sources[source].columns.iter().map(|column| column.to_lowercase());
            self.0.entry(table.name.to_lowercase()).or_default().extend(columns);
        }
    }

    pub fn has(&self, table: &TablePath, column: &str) -> bool {
        self.0.get(&table.name.to_lowercase()).is_some_and(|columns| columns.contains(&column.to_lowercase()))
    }
}

pub struct KnownNames<'a> {
    pub definitions: &'a Definitions<'a>,
    pub plan: Option<&'a LoggedPlan>,
    pub seen: &'a SeenColumns,
}

impl Names for KnownNames<'_> {
    fn has_column(&self, table: &TablePath, column: &str) -> Option<bool> {
        if let Some(definition) = self.definitions.of(table) {
            return Some(definition.columns.iter().any(|known| known.name.eq_ignore_ascii_case(column)));
        }
        let mut scans = self.plan.into_iter().flat_map(LoggedPlan::scans);
        scans.any(|(scan, step)| scan.table == table.name && step.tests(column)).then_some(true)
    }

    fn likely_owner(&self, tables: &[&TablePath], column: &str) -> Option<usize> {
        let by_initials = || {
            let initials = initials(column)?;
            let abbreviated = (0..tables.len()).filter(|&position| abbreviates(&initials, &tables[position].name));
            abbreviated.min_by_key(|&position| tables[position].name.len())
        };
        // A name that the innermost table has is never an outer table's.
        tables
            .iter()
            .position(|table| self.seen.has(table, column))
            .filter(|&position| position == 0 || self.is_only(tables, column))
            .or_else(by_initials)
    }
}

impl KnownNames<'_> {
    /// `id` may be seen in just one of two tables that both have it, but so common a name is always qualified in a join.
    fn is_only(&self, tables: &[&TablePath], column: &str) -> bool {
        let mut owners = tables.iter().filter(|table| self.seen.has(table, column));
        let first = owners.next();
        !column.eq_ignore_ascii_case("id") && owners.all(|other| Some(other) == first)
    }
}
