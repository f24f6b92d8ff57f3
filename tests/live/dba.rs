//! Does with a report what a DBA would.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::run::{Desk, Row, Run};
use crate::store::Store;

#[derive(Default)]
pub struct Dba {
    /// The rules whose check has run on the server.
    pub checked: RefCell<BTreeSet<String>>,
}

pub struct Report<'a> {
    pub run: Run,
    store: &'a Store<'a>,
}

impl Dba {
    /// Analyses a log, and runs the check of every finding.
    pub fn analyze<'a>(&self, store: &'a Store, log: &[u8], dump: Option<&str>, flags: &[&str]) -> Report<'a> {
        let desk = Desk::new();
        desk.write("server.log", log).write("schema.sql", dump.unwrap_or_default());
        let schema = dump.map_or(&[][..], |_| &["--schema", "schema.sql"]);
        let run = desk.analyze(&[&["server.log"], schema, flags].concat());
        assert_eq!(run.code, 0, "{}", run.stderr);
        assert!(run.files.values().all(|text| !text.contains("canary")), "JOB_DATA is in the report");
        for finding in run.rows("findings.csv") {
            assert_ne!(finding["check_sql"], "", "{finding:?}");
            store.sql(&finding["check_sql"]);
            self.checked.borrow_mut().insert(finding["rule"].clone());
        }
        Report { run, store }
    }
}

impl Report<'_> {
    /// The finding with this `rule:cause`.
    pub fn finding(&self, label: &str) -> Row {
        let mut findings = self.run.rows("findings.csv").into_iter();
        let found = findings.find(|row| format!("{}:{}", row["rule"], row["cause"]).trim_end_matches(':') == label);
        found.unwrap_or_else(|| panic!("no {label} in:\n{}", self.run.files["findings.csv"]))
    }

    /// Other rules are left alone: a loaded machine can cause real lock waits at any time.
    pub fn assert_lacks(&self, rules: &[&str]) {
        let is_wrong = |label: &String| rules.iter().any(|rule| label.starts_with(rule));
        assert!(!self.run.problems().iter().any(is_wrong), "{rules:?} in:\n{}", self.run.files["findings.csv"]);
    }

    /// Runs `fixes.sql` twice, and returns how many indexes that added.
    pub fn fix(&self) -> usize {
        let before = self.store.indexes();
        self.store.sql(&self.run.files["fixes.sql"]);
        let after = self.store.indexes();
        self.store.sql(&self.run.files["fixes.sql"]);
        assert_eq!(self.store.indexes(), after, "the second run changed something");
        assert!(after.is_superset(&before), "an index was dropped");
        after.len() - before.len()
    }

    /// Runs a column of `findings.csv` twice, and returns the change in the number of indexes.
    pub fn apply(&self, column: &str) -> isize {
        let before = self.store.indexes().len();
        self.store.sql(&(self.run.cells("findings.csv", &[column]).join("\n") + "\n").repeat(2));
        self.store.indexes().len() as isize - before as isize
    }
}
