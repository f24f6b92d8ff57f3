//! From the name of a column's type to what matters for an index.

use super::{DataType, TextType};
use crate::engine::Engine;

impl DataType {
    /// `name` is in lower case, without its length and without words such as UNSIGNED. `length` is the number after it.
    pub fn named(engine: Engine, name: &str, length: Option<u32>) -> Self {
        let text = |max_chars| Self::Text(TextType { max_chars, ..TextType::default() });
        let is_mysql = engine == Engine::MySql;
        match name {
            "tinyint" | "int1" => Self::Integer { bytes: 1 },
            // MySQL's BOOLEAN is another name for TINYINT.
            "bool" | "boolean" if is_mysql => Self::Integer { bytes: 1 },
            "bool" | "boolean" => Self::Boolean,
            "bit" if is_mysql && length.is_none_or(|bits| bits == 1) => Self::Boolean,
            "year" if is_mysql => Self::Integer { bytes: 1 },
            "smallint" | "int2" | "smallserial" | "serial2" => Self::Integer { bytes: 2 },
            "mediumint" | "int3" => Self::Integer { bytes: 3 },
            "serial" if is_mysql => Self::Integer { bytes: 8 },
            "int" | "integer" | "int4" | "serial" | "serial4" | "oid" => Self::Integer { bytes: 4 },
            "bigint" | "int8" | "bigserial" | "serial8" => Self::Integer { bytes: 8 },
            "decimal" | "dec" | "numeric" | "fixed" | "money" => Self::Decimal,
            "float" | "float4" | "float8" | "real" | "double" | "double precision" => Self::Float,
            "date" => Self::Date,
            "datetime" | "timestamp" | "timestamp without time zone" => Self::Timestamp { has_zone: false },
            "timestamptz" | "timestamp with time zone" => Self::Timestamp { has_zone: true },
            "char" | "character" | "bpchar" if !is_mysql => {
                let max_chars = length.or((name != "bpchar").then_some(1));
                Self::Text(TextType { max_chars, is_padded: true, ..TextType::default() })
            }
            "char" | "character" | "nchar" => text(length.or(Some(1))),
            "varchar" | "character varying" | "char varying" | "nvarchar" => text(length),
            "text" | "tinytext" | "mediumtext" | "longtext" | "citext" | "name" => text(None),
            "binary" => Self::Binary { max_bytes: length.or(Some(1)) },
            "varbinary" => Self::Binary { max_bytes: length },
            "blob" | "tinyblob" | "mediumblob" | "longblob" | "bytea" => Self::Binary { max_bytes: None },
            "uuid" => Self::Uuid,
            "enum" => Self::Enum,
            _ => Self::Other,
        }
    }
}

/// A character set and a collation, as a column, a table or a database states them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    pub character_set: Option<String>,
    pub collation: Option<String>,
}

impl Encoding {
    /// Each name gets one spelling, so that those of a dump and of a snapshot can be compared.
    pub fn new(engine: Engine, character_set: Option<String>, collation: Option<String>) -> Self {
        if engine == Engine::Postgres {
            return Self { character_set: None, collation: collation.filter(|name| name != "default") };
        }
        // MySQL's utf8 is its older name for utf8mb3.
        let spelled = |name: String| {
            let name = name.to_ascii_lowercase();
            match name.strip_prefix("utf8") {
                Some(rest) if rest.is_empty() || rest.starts_with('_') => format!("utf8mb3{rest}"),
                _ => name,
            }
        };
        let collation = collation.map(spelled);
        let implied = collation.as_deref().and_then(|name| name.split('_').next()).map(str::to_owned);
        Self { character_set: character_set.map(spelled).or(implied), collation }
    }

    /// What this one leaves open comes from `outer`, unless the two have different character sets.
    pub fn within(self, outer: &Self) -> Self {
        let inherits = self.character_set.is_none() || self.character_set == outer.character_set;
        Self {
            collation: self.collation.or_else(|| outer.collation.clone().filter(|_| inherits)),
            character_set: self.character_set.or_else(|| outer.character_set.clone()),
        }
    }
}

impl DataType {
    /// Only text has an encoding.
    pub fn encoding(&self) -> Encoding {
        match self {
            Self::Text(text) => {
                Encoding { character_set: text.character_set.clone(), collation: text.collation.clone() }
            }
            _ => Encoding::default(),
        }
    }

    pub fn set_encoding(&mut self, encoding: Encoding) {
        if let Self::Text(text) = self {
            text.character_set = encoding.character_set;
            text.collation = encoding.collation;
        }
    }
}
