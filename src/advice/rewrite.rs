//! A condition written so that an index can answer it, with the same rows as before. `:value` stands for each value.

use super::model::Model;
use super::query::{Block, Column, Comparison, Form, Operand, Order, Period, Test};
use crate::engine::Engine;
use crate::sql::catalog::{DataType, KeyTerm, quoted_name};

/// A column as the statement can name it.
pub fn column_sql(model: &Model, column: &Column) -> String {
    let query = model.query;
    let quoted = |name: &str| match model.abilities.engine {
        Engine::MySql if !query.quoted_names.iter().any(|quoted| quoted.eq_ignore_ascii_case(name)) => name.to_owned(),
        engine => quoted_name(engine, name),
    };
    match &query.sources[column.source].alias {
        alias if query.sources.len() > 1 && !alias.is_empty() => format!("{}.{}", quoted(alias), quoted(&column.name)),
        _ => quoted(&column.name),
    }
}

/// `comparison` of `column`, with each placeholder passed through `value`.
fn compared(column: &str, comparison: &Comparison, value: impl Fn(&str) -> String) -> Option<String> {
    match comparison {
        Comparison::Equal(values) if values.len() == 1 => Some(format!("{column} = {}", value(":value"))),
        Comparison::Equal(_) => Some(format!("{column} IN ({}, …)", value(":value"))),
        Comparison::Range { low, high } => {
            let end = |sign: &str, name: &str, is_inclusive| {
                format!("{column} {sign}{} {}", if is_inclusive { "=" } else { "" }, value(name))
            };
            let low = low.as_ref().map(|bound| end(">", ":from", bound.is_inclusive));
            let high = high.as_ref().map(|bound| end("<", ":to", bound.is_inclusive));
            Some(low.into_iter().chain(high).collect::<Vec<_>>().join(" AND "))
        }
        _ => None,
    }
}

pub fn unwrapped(model: &Model, operand: &Operand, comparison: &Comparison) -> Option<String> {
    let column = column_sql(model, &operand.column);
    let engine = model.abilities.engine;
    let data_type = model
        .table(operand.column.source)
        .and_then(|table| table.column(&operand.column.name))
        .map(|column| &column.data_type);
    let is_equality = matches!(comparison, Comparison::Equal(_));
    let plain = || compared(&column, comparison, str::to_owned);
    if let Comparison::Prefix(period) = comparison {
        let is_time =
            data_type.is_none_or(|data_type| matches!(data_type, DataType::Date | DataType::Timestamp { .. }));
        let is_bare = operand.wrap.as_ref().is_none_or(|wrap| wrap.form == Form::ToText);
        return within_period(&column, comparison, period.filter(|_| is_time && is_bare)?, engine);
    }
    match operand.wrap.as_ref()?.form {
        Form::Period(period) => within_period(&column, comparison, period, engine),
        Form::Shift { is_added } => {
            compared(&column, comparison, |value| format!("{value} {} :amount", if is_added { "-" } else { "+" }))
        }
        // A shorter value matches only itself.
        Form::Start(chars) if matches!(&comparison.values()[..], [value] if is_equality && value.text().is_some_and(|text| text.chars().count() == chars)) => {
            Some(match engine {
                Engine::MySql => format!("{column} LIKE CONCAT(:value, '%')"),
                Engine::Postgres => format!("{column} LIKE :value || '%'"),
            })
        }
        Form::NullReplaced => {
            let default_passes = compared(":default", comparison, str::to_owned)?;
            Some(format!("({} OR ({column} IS NULL AND {default_passes}))", plain()?))
        }
        Form::ToText if is_equality => plain(),
        // Under any other collation the function changes which rows match.
        Form::CaseFolded
            if matches!(data_type?, DataType::Text(text) if ignores_case(text.collation.as_deref()))
                && engine == Engine::MySql =>
        {
            plain()
        }
        Form::ToEpoch => compared(&column, comparison, |value| format!("FROM_UNIXTIME({value})")),
        _ => None,
    }
}

/// The default collation of each of MySQL's usual character sets ignores case.
fn ignores_case(collation: Option<&str>) -> bool {
    collation.is_none_or(|name| name.ends_with("_ci"))
}

/// Each value is the first day of its period.
fn within_period(column: &str, comparison: &Comparison, period: Period, engine: Engine) -> Option<String> {
    let unit = match period {
        Period::Day => "DAY",
        Period::Month => "MONTH",
        Period::Year => "YEAR",
    };
    let start = |name: &str, is_next: bool| match (is_next, engine) {
        (false, _) => name.to_owned(),
        (true, Engine::MySql) => format!("{name} + INTERVAL 1 {unit}"),
        (true, Engine::Postgres) => format!("CAST({name} AS date) + INTERVAL '1 {}'", unit.to_lowercase()),
    };
    let ends = match comparison {
        Comparison::Equal(values) if values.len() > 1 => return None,
        Comparison::Equal(_) | Comparison::Prefix(_) => [Some(start(":day", false)), Some(start(":day", true))],
        Comparison::Range { low, high } => [
            low.as_ref().map(|bound| start(":from", !bound.is_inclusive)),
            high.as_ref().map(|bound| start(":to", bound.is_inclusive)),
        ],
        _ => return None,
    };
    let tests = [">=", "<"].into_iter().zip(ends).filter_map(|(sign, end)| Some(format!("{column} {sign} {}", end?)));
    Some(tests.collect::<Vec<_>>().join(" AND "))
}

pub fn typed(model: &Model, operand: &Operand, comparison: &Comparison) -> Option<String> {
    // Texts sort otherwise than numbers, and a bound with a fraction would be rounded, so only an equality stays the same.
    let comparison = Some(comparison).filter(|comparison| matches!(comparison, Comparison::Equal(_)))?;
    compared(&column_sql(model, &operand.column), comparison, |value| match model.abilities.engine {
        Engine::MySql => format!("'{value}'"),
        Engine::Postgres => format!("CAST({value} AS bigint)"),
    })
}

/// The next page by the last row of the one before. The primary key ends the order, or rows with equal keys get lost.
pub fn keyset(model: &Model, block: &Block) -> Option<String> {
    let (source, mut keys) = match (&block.order, &block.sources[..]) {
        (Order::Columns(source, keys), _) => (*source, keys.clone()),
        (Order::None, [source]) => (*source, Vec::new()),
        _ => return None,
    };
    let table = model.table(source).filter(|_| block.grouping.is_none())?;
    let descends = keys.last().is_some_and(|(_, descends)| *descends);
    if !keys.iter().any(|(name, _)| table.is_unique(name)) {
        for key in table.primary_key() {
            let KeyTerm::Column(name) = &key.term else { return None };
            if !keys.iter().any(|(known, _)| key.is_on(known)) {
                keys.push((name.clone(), descends));
            }
        }
    }
    let named = keys
        .iter()
        .map(|(name, descends)| (column_sql(model, &Column { source, name: name.clone() }), name, *descends));
    let mut after = None;
    let mut order = Vec::new();
    for (column, name, descends) in named.rev() {
        let sign = if descends { "<" } else { ">" };
        let last = format!(":last_{}", name.to_lowercase());
        after = Some(match after {
            None => format!("{column} {sign} {last}"),
            Some(rest) => format!("{column} {sign}= {last} AND ({column} {sign} {last} OR {rest})"),
        });
        order.insert(0, column + if descends { " DESC" } else { "" });
    }
    Some(format!("{} ORDER BY {} LIMIT :size", after?, order.join(", ")))
}

/// One call for many keys, where each call has one.
pub fn batched(model: &Model) -> Option<String> {
    let lookups = model.query.filters.iter().enumerate().filter_map(|(id, filter)| match &filter.test {
        Test::Compare(Operand { column, wrap: None }, Comparison::Equal(values)) if values.len() == 1 => {
            Some((model.share(id), column))
        }
        _ => None,
    });
    let is_plain =
        model.query.blocks.iter().all(|block| block.grouping.is_none() && block.limit.is_none_or(|rows| rows > 1.0));
    let (_, column) = lookups.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| is_plain && model.query.write.is_none())?;
    Some(format!("{} IN (:value, …)", column_sql(model, column)))
}
