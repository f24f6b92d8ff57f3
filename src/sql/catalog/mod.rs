//! The application's tables, as a schema dump or a snapshot describes them. No value of a table has a place here.

mod names;
mod types;

use std::collections::HashMap;

pub use names::{MAX_NAME_BYTES, is_plain, is_same_name, quoted_name};
use sha2::{Digest, Sha256};
pub use types::Encoding;

use crate::engine::Engine;

/// Of a value's SHA-256, in hexadecimal. These tell a column's few values apart, and match countless others.
pub const HASH_DIGITS: usize = 4;

/// What is known of one server's tables.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub tables: Vec<Table>,
    /// The server's version as it prints it, such as `8.4.2` or `10.11.6-MariaDB`.
    pub version: Option<String>,
}

impl Catalog {
    /// Adds the tables of a less trusted source, except those that this one may have already.
    pub fn fill_from(&mut self, other: Self) {
        let mut known = HashMap::<String, Vec<TablePath>>::new();
        for table in &self.tables {
            known.entry(table.path.name.to_lowercase()).or_default().push(table.path.clone());
        }
        let is_known = |table: &Table| {
            let namesakes = known.get(&table.path.name.to_lowercase());
            namesakes.is_some_and(|paths| paths.iter().any(|path| path.may_be(&table.path, table.engine)))
        };
        self.tables.extend(other.tables.into_iter().filter(|table| !is_known(table)));
        self.version = self.version.take().or(other.version);
    }
}

impl TablePath {
    /// Whether both can name one table. A part that either leaves out matches anything.
    fn may_be(&self, other: &Self, engine: Engine) -> bool {
        let agree = |one: &Option<String>, other: &Option<String>| {
            one.as_ref().zip(other.as_ref()).is_none_or(|(one, other)| is_same_name(engine, one, other))
        };
        is_same_name(engine, &self.name, &other.name)
            && agree(&self.database, &other.database)
            && agree(&self.schema, &other.schema)
    }
}

/// Where a table is. Each name is as the server stores it, without quotes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TablePath {
    /// `None` where the input does not name the database.
    pub database: Option<String>,
    /// PostgreSQL's schema, where the input names it.
    pub schema: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub engine: Engine,
    pub path: TablePath,
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
    /// A view has columns, and can have no index.
    pub is_view: bool,
    /// Only a snapshot has statistics.
    pub statistics: Option<TableStatistics>,
}

#[derive(Clone, Debug, Default)]
pub struct TableStatistics {
    pub rows: f64,
    pub data_bytes: Option<u64>,
    /// When the snapshot was taken, in seconds since the epoch.
    pub taken_s: f64,
    /// The rows inserted, updated and deleted in a second, on average since the server's counters were last reset.
    pub writes_per_s: Option<f64>,
    /// The time since that reset.
    pub counted_s: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub data_type: DataType,
    pub is_nullable: bool,
    pub statistics: Option<ColumnStatistics>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DataType {
    Integer {
        bytes: u8,
    },
    Decimal,
    Float,
    Boolean,
    Date,
    /// `has_zone` is set for PostgreSQL's `timestamptz` alone.
    Timestamp {
        has_zone: bool,
    },
    Text(TextType),
    /// `max_bytes` is `None` for BLOB and `bytea`.
    Binary {
        max_bytes: Option<u32>,
    },
    Uuid,
    Enum,
    /// No B-tree is proposed on a column of any other type, such as JSON or a geometry.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TextType {
    /// `None` for TEXT and its relatives, which need a prefix length in an index of MySQL's.
    pub max_chars: Option<u32>,
    /// It is PostgreSQL's `char(n)`, which the operator classes for text do not take.
    pub is_padded: bool,
    /// MySQL's character set in lower case: the column's, or else the table's.
    pub character_set: Option<String>,
    /// The column's collation, or else the table's or the database's.
    pub collation: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    /// The distinct values of the whole table, without NULL. It is an estimate where only a sample was read.
    pub distinct: f64,
    pub null_share: f64,
    pub mean_bytes: Option<f64>,
    /// The greatest value less the least, rounded, for a number or a time. A time's unit is the second.
    pub span: Option<f64>,
    /// The days from the newest value of a time to `TableStatistics::taken_s`.
    pub age_days: Option<f64>,
    /// Set for a column with few values, or with a few very common ones.
    pub value_shares: Option<ValueShares>,
}

/// The share of a table's rows that each common value has, under a short salted hash of the value.
#[derive(Clone, Debug, Default)]
pub struct ValueShares {
    pub salt: String,
    pub by_hash: Vec<(String, f64)>,
}

impl ValueShares {
    /// The share of `value`, which is a literal's text without quotes. A boolean is `1` or `0`. `None` if it is not listed.
    pub fn of(&self, value: &str) -> Option<f64> {
        // A snapshot hashes MySQL's text in lower case, a decimal without its last zeros, and a day's start with its time.
        let is_decimal = value.contains('.') && value.parse::<f64>().is_ok();
        let trimmed = if is_decimal { value.trim_end_matches('0').trim_end_matches('.') } else { value };
        let spellings = [value, &value.to_lowercase(), trimmed, &format!("{value} 00:00:00")];
        spellings.into_iter().find_map(|spelling| {
            let hash = format!("{:x}", Sha256::digest(format!("{}{spelling}", self.salt)));
            let listed = self.by_hash.iter().filter(|(listed, _)| *listed == hash[..HASH_DIGITS]);
            // Two values can have one short hash, and then the greater share is the safer answer.
            listed.map(|(_, share)| *share).reduce(f64::max)
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub keys: Vec<IndexKey>,
    /// PostgreSQL's INCLUDE columns.
    pub included: Vec<String>,
    pub method: IndexMethod,
    pub is_primary: bool,
    /// It is also set for a primary key.
    pub is_unique: bool,
    /// The index has a WHERE clause. Its text may hold values, and is not kept.
    pub is_partial: bool,
    /// The index is invisible, ignored or invalid, so the planner does not use it.
    pub is_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexMethod {
    BTree,
    Hash,
    /// MySQL's FULLTEXT, or a GIN or GiST index of trigrams.
    TextSearch,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IndexKey {
    pub term: KeyTerm,
    pub is_descending: bool,
    /// MySQL's prefix length.
    pub prefix_chars: Option<u32>,
    /// The key has PostgreSQL's `text_pattern_ops` or one of its relatives, which serve a prefix LIKE and no order.
    pub has_pattern_ops: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum KeyTerm {
    Column(String),
    /// One function of one column, such as `lower(email)`. The function's name is in lower case. A cast has the
    /// name of its type, such as `date`, and a key in another collation than its column's has `OTHER_COLLATION`.
    Function {
        name: String,
        column: String,
    },
    /// Any other expression, by the columns that it names. Its text may hold values, and is not kept.
    Expression {
        columns: Vec<String>,
    },
}

impl KeyTerm {
    /// PostgreSQL uses a key for a comparison only if both have the same collation, so such a key is not the plain column.
    pub const OTHER_COLLATION: &str = "collate";

    pub fn columns(&self) -> &[String] {
        match self {
            Self::Column(column) | Self::Function { column, .. } => std::slice::from_ref(column),
            Self::Expression { columns } => columns,
        }
    }

    pub fn columns_mut(&mut self) -> &mut [String] {
        match self {
            Self::Column(column) | Self::Function { column, .. } => std::slice::from_mut(column),
            Self::Expression { columns } => columns,
        }
    }
}

impl IndexMethod {
    /// Whether one of PostgreSQL's operator classes indexes pieces of text, as those of pg_trgm and pg_bigm do.
    pub fn is_text_search_class(class: &str) -> bool {
        class.ends_with("_trgm_ops") || class.ends_with("_bigm_ops")
    }
}

impl IndexKey {
    pub fn is_pattern_class(class: &str) -> bool {
        class.ends_with("_pattern_ops")
    }
}

impl From<KeyTerm> for IndexKey {
    fn from(term: KeyTerm) -> Self {
        Self { term, is_descending: false, prefix_chars: None, has_pattern_ops: false }
    }
}
