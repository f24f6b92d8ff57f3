//! What keeps a server from using an index for a condition, though the column may have one.

use super::conventions::{is_identifier, is_time};
use super::query::{Comparison, Form, Operand, Value};
use super::tables::Table;
use crate::engine::Engine;
use crate::sql::catalog::DataType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Mismatch,
    Wrap,
    Wildcard,
    /// It is no part of a condition, but no index helps with it either.
    Offset,
}

impl Obstacle {
    pub const ALL: [Self; 4] = [Self::Mismatch, Self::Wrap, Self::Wildcard, Self::Offset];
}

fn data_type<'a>(table: Option<&Table<'a>>, operand: &Operand) -> Option<&'a DataType> {
    Some(&table?.column(&operand.column.name)?.data_type)
}

/// PostgreSQL's cast from VARCHAR to text changes nothing.
fn is_wrapped(operand: &Operand, data_type: Option<&DataType>, may_be_text: bool, engine: Engine) -> bool {
    let is_text = data_type.map_or(may_be_text, |data_type| matches!(data_type, DataType::Text(_)));
    operand.wrap.as_ref().is_some_and(|wrap| !(wrap.form == Form::ToText && engine == Engine::Postgres && is_text))
}

fn is_cast_by_like(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date | DataType::Timestamp { .. } | DataType::Integer { .. } | DataType::Decimal)
}

pub fn of_filter(
    operand: &Operand,
    comparison: &Comparison,
    table: Option<&Table>,
    engine: Engine,
) -> Option<Obstacle> {
    let data_type = data_type(table, operand);
    let values = comparison.values();
    let name = &operand.column.name;
    let has_fraction =
        values.iter().any(|value| value.number().is_some() && value.text().is_some_and(|text| text.contains('.')));
    let has_number = values.iter().any(|value| matches!(value, Value::Number(_)));
    let is_mismatch = match (engine, data_type) {
        (Engine::MySql, Some(data_type)) => has_number && matches!(data_type, DataType::Text(_)),
        // Programs often quote an id, but hardly another number.
        (Engine::MySql, None) => {
            has_number
                && !is_identifier(name)
                && table.is_some_and(|table| table.quoted_columns.contains(&name.to_lowercase()))
        }
        (Engine::Postgres, Some(data_type)) => has_fraction && matches!(data_type, DataType::Integer { .. }),
        (Engine::Postgres, None) => has_fraction && is_identifier(name),
    };
    match comparison {
        Comparison::Contains => Some(Obstacle::Wildcard),
        // LIKE casts a time or a number to text.
        Comparison::Prefix(period) if data_type.map_or(period.is_some() && is_time(name), is_cast_by_like) => {
            Some(Obstacle::Wrap)
        }
        _ if is_wrapped(operand, data_type, values.iter().all(|value| value.number().is_none()), engine) => {
            Some(Obstacle::Wrap)
        }
        _ => is_mismatch.then_some(Obstacle::Mismatch),
    }
}

/// The obstacle to looking up `side` with a value of `other`. The server converts the side of the narrower type.
pub fn of_link(
    side: (&Operand, Option<&Table>),
    other: (&Operand, Option<&Table>),
    engine: Engine,
) -> Option<Obstacle> {
    let side_type = data_type(side.1, side.0);
    if is_wrapped(side.0, side_type, true, engine) {
        return Some(Obstacle::Wrap);
    }
    let other_type = data_type(other.1, other.0).filter(|_| other.0.wrap.is_none());
    let is_converted = match (engine, side_type?, other_type?) {
        (Engine::MySql, DataType::Text(_), DataType::Integer { .. } | DataType::Decimal | DataType::Float) => true,
        (Engine::MySql, DataType::Text(text), DataType::Text(other)) => {
            let widths = text.character_set.as_deref().map(width).zip(other.character_set.as_deref().map(width));
            widths.is_some_and(|(width, other_width)| width < other_width)
        }
        (Engine::Postgres, DataType::Integer { .. }, DataType::Decimal | DataType::Float) => true,
        _ => false,
    };
    is_converted.then_some(Obstacle::Mismatch)
}

/// MySQL converts any other character set to Unicode, and utf8mb3 to utf8mb4.
fn width(character_set: &str) -> u8 {
    match character_set {
        "utf8mb4" => 2,
        "utf8" | "utf8mb3" => 1,
        _ => 0,
    }
}
