//! A table's columns and indexes, as a schema dump or a snapshot describes them.

use super::shape::TableName;
use crate::engine::Engine;

#[derive(Debug)]
pub struct Table {
    pub engine: Engine,
    /// `None` where the dump does not name it.
    pub database: Option<String>,
    pub name: TableName,
    pub columns: Vec<String>,
    pub indexes: Vec<Index>,
}

#[derive(Debug)]
pub struct Index {
    pub name: String,
    pub parts: Vec<IndexPart>,
    /// Invisible, ignored, partial, not a B-tree, or in another collation: the planner cannot be counted on to use it.
    pub is_hidden: bool,
}

#[derive(Debug)]
pub struct IndexPart {
    /// The column, or the text of an expression.
    pub column: String,
    pub is_numeric_cast: bool,
}
