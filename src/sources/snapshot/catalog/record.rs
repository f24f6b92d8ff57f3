//! The lines about the application's tables.

use serde::Deserialize;

use crate::sources::snapshot::record::flag;

/// On MySQL a schema is a database.
#[derive(Debug, Deserialize)]
pub struct OfTable<T> {
    pub schema: String,
    pub table: String,
    #[serde(flatten)]
    pub value: T,
}

#[derive(Debug, Deserialize)]
pub struct Table {
    #[serde(deserialize_with = "flag")]
    pub is_view: bool,
    /// The server's estimate.
    pub rows: Option<f64>,
    pub data_bytes: Option<f64>,
    /// The numbers of lines of these two kinds, by which a lost one is noticed.
    pub columns: f64,
    pub keys: f64,
}

#[derive(Debug, Deserialize)]
pub struct Column {
    pub position: u32,
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub length: Option<u32>,
    #[serde(deserialize_with = "flag")]
    pub is_nullable: bool,
    pub collation: Option<String>,
}

/// One key of an index, with what holds for the whole index.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Key {
    pub index: String,
    pub position: u32,
    pub method: String,
    #[serde(deserialize_with = "flag")]
    pub is_primary: bool,
    #[serde(deserialize_with = "flag")]
    pub is_unique: bool,
    #[serde(deserialize_with = "flag")]
    pub is_hidden: bool,
    #[serde(deserialize_with = "flag")]
    pub is_partial: bool,
    #[serde(deserialize_with = "flag")]
    pub is_included: bool,
    /// `None` for an expression.
    pub column: Option<String>,
    /// The text of an expression that is one function or cast of a column.
    pub call: Option<String>,
    /// The columns in all of a PostgreSQL index's expressions.
    pub columns: Option<Vec<String>>,
    #[serde(deserialize_with = "flag")]
    pub is_descending: bool,
    pub prefix_chars: Option<u32>,
    /// PostgreSQL's operator class.
    pub class: Option<String>,
    #[serde(deserialize_with = "flag")]
    pub has_other_collation: bool,
    /// MySQL's estimate for the keys up to this one.
    pub distinct: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub struct Writes {
    pub writes: f64,
    /// The time since the counters were reset.
    pub seconds: Option<f64>,
}

/// What PostgreSQL's ANALYZE found of a column.
#[derive(Debug, Deserialize)]
pub struct Statistics {
    pub column: String,
    pub distinct: f64,
    pub null_share: f64,
    pub mean_bytes: Option<f64>,
    pub span: Option<f64>,
    /// The days since the newest value of a time.
    pub age_days: Option<f64>,
    pub salt: String,
    /// Hashes with their shares, as in `3fa2:0.9,07c1:0.1`.
    pub shares: Option<String>,
}

/// One column in a sample. A sample is made of slices, each of which is a run of neighbouring rows.
#[derive(Debug, Default, Deserialize)]
pub struct Sample {
    /// `None` for the line whose values are the slices themselves.
    pub column: Option<String>,
    #[serde(deserialize_with = "flag")]
    pub is_whole: bool,
    /// The share of the table's pages that PostgreSQL was asked for.
    pub fraction: Option<f64>,
    pub rows: f64,
    pub nulls: f64,
    pub distinct: f64,
    /// The values that are in one row only.
    pub singletons: f64,
    /// The values that are in one slice only.
    pub slice_singletons: f64,
    /// The sum of each slice's distinct values.
    pub slice_values: f64,
    pub bytes: Option<f64>,
    pub span: Option<f64>,
    /// The days since the newest value of a time.
    pub age_days: Option<f64>,
    pub salt: String,
    /// Hashes with their rows, as in `3fa2:900,07c1:100`.
    pub counts: Option<String>,
}
