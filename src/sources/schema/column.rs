//! A column's definition.

use super::cursor::Cursor;
use super::index::IndexDefinition;
use crate::sql::catalog::{DataType, Encoding};

#[derive(Debug)]
pub struct ColumnDefinition {
    pub name: String,
    pub column_type: ColumnType,
    pub is_nullable: bool,
    /// The index that PRIMARY KEY or UNIQUE after the type makes.
    pub index: Option<IndexDefinition>,
}

#[derive(Debug)]
pub struct ColumnType {
    /// The name is kept because it may be that of one of PostgreSQL's enums or domains.
    pub name: String,
    pub data_type: DataType,
}

pub fn parse(mut definition: Cursor) -> Option<ColumnDefinition> {
    let name = definition.name()?;
    let column_type = parse_type(&mut definition)?;
    let is_serial = column_type.name.contains("serial") && column_type.data_type != DataType::Other;
    let is_unique = definition.has("UNIQUE") || (is_serial && definition.is_mysql());
    let is_primary = definition.has("PRIMARY KEY") || (!is_unique && definition.is_mysql() && definition.has("KEY"));
    let is_nullable = !is_serial && !definition.has("NOT NULL") && !definition.has("AS IDENTITY");
    let index = (is_primary || is_unique).then(|| {
        let constraint = definition.until(&["PRIMARY", "UNIQUE"]).option(&["CONSTRAINT"]);
        IndexDefinition::unique(constraint, name.clone(), is_primary)
    });
    Some(ColumnDefinition { name, column_type, is_nullable, index })
}

/// Takes a type, and looks for its character set and collation in what follows.
pub fn parse_type(definition: &mut Cursor) -> Option<ColumnType> {
    definition.eat("NATIONAL");
    let mut name = definition.qualified_name()?.name.to_ascii_lowercase();
    if definition.eat("VARYING") {
        name += " varying";
    }
    let length = definition.group().and_then(|mut arguments| arguments.number());
    if definition.eat("WITH TIME ZONE") {
        name += " with time zone";
    }
    definition.eat_any(&["WITHOUT TIME ZONE", "PRECISION"]);
    if definition.is_at(&["[", "ARRAY"]) {
        name += "[]";
    }
    let mut data_type = DataType::named(definition.engine, &name, length);
    data_type.set_encoding(encoding(*definition));
    Some(ColumnType { name, data_type })
}

/// The encoding among the options of a column, a table or a database.
pub fn encoding(options: Cursor) -> Encoding {
    let character_set = options.option(&["CHARACTER SET", "CHARSET"]);
    Encoding::new(options.engine, character_set, options.option(&["COLLATE", "ICU_LOCALE", "LC_COLLATE", "LOCALE"]))
}
