//! A table's columns and indexes, as a schema dump or a snapshot describes them.

use super::catalog::{self, IndexMethod, KeyTerm};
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
    /// The column, or `()` for an expression.
    pub column: String,
    pub is_numeric_cast: bool,
}

impl From<&catalog::Index> for Index {
    fn from(index: &catalog::Index) -> Self {
        let part = |key: &catalog::IndexKey| match &key.term {
            KeyTerm::Column(column) => IndexPart { column: column.clone(), is_numeric_cast: false },
            KeyTerm::Function { name, column } if name == "numeric" || name == KeyTerm::OTHER_COLLATION => {
                IndexPart { column: column.clone(), is_numeric_cast: name == "numeric" }
            }
            _ => IndexPart { column: "()".to_owned(), is_numeric_cast: false },
        };
        let has_other_collation = |key: &catalog::IndexKey| matches!(&key.term, KeyTerm::Function { name, .. } if name == KeyTerm::OTHER_COLLATION);
        Self {
            name: if index.is_primary { "PRIMARY".to_owned() } else { index.name.clone() },
            parts: index.keys.iter().map(part).collect(),
            is_hidden: index.is_hidden
                || index.is_partial
                || index.method != IndexMethod::BTree
                || index.keys.iter().any(has_other_collation),
        }
    }
}
