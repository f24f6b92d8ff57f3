//! What a logged plan says about the table that a statement read most of.

use memchr::memmem;

/// How a statement read the table that it read most of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Plan<'a> {
    /// Rows that passed the filter.
    pub rows_matched: Option<u64>,
    /// The test that an index answered.
    pub index_condition: &'a [u8],
    /// The test applied to each row read.
    pub filter: &'a [u8],
    /// MariaDB's `possible_keys`.
    pub candidate_indexes: &'a [u8],
    /// All of auto_explain's message.
    pub text: &'a [u8],
}

fn has(text: &[u8], word: &str) -> bool {
    memmem::find(text, word.as_bytes()).is_some()
}

/// Columns are named in lower case, as PostgreSQL prints them.
impl Plan<'_> {
    pub fn index_tests(&self, column: &str) -> bool {
        has(self.index_condition, column)
    }

    pub fn filters_on(&self, column: &str) -> bool {
        has(self.filter, column)
    }

    /// Whether the filter converts the column in each row, which rules out a plain index on it.
    pub fn casts_to_numeric(&self, column: &str) -> bool {
        memmem::find_iter(self.filter, column).any(|at| self.filter[at + column.len()..].starts_with(b")::numeric"))
    }

    /// The indexes that MariaDB considered, in upper case. `None` if the plan does not list them.
    pub fn candidate_names(&self) -> Option<Vec<String>> {
        let names = (!self.candidate_indexes.is_empty()).then(|| String::from_utf8_lossy(self.candidate_indexes))?;
        Some(names.split(',').filter(|name| *name != "NULL").map(str::to_ascii_uppercase).collect())
    }
}
