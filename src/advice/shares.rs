//! The share of a table's rows that passes one comparison.

use super::conventions::{is_category, is_identifier, is_time};
use super::query::{Bound, Comparison, DAY_S, Form, Operand, Period, Value};
use super::tables::Table;
use crate::sql::catalog::{ColumnStatistics, DataType};

/// How a share is known, in the order in which shares give way to what the log measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// No statistic could tell, as for a pattern or an unknown function.
    Blind,
    Guessed,
    /// It is from the column's statistics.
    Estimated,
    /// It follows from a unique key, a logged plan, or the rows that the statement read.
    Certain,
}

#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub value: f64,
    pub basis: Basis,
}

// Without statistics, these stand for the usual share of each kind of condition.
/// One customer, order or address among many. It is generous, so that the index gets the statement's order too.
const IDENTIFIER: f64 = 0.01;
pub const FLAG: f64 = 0.5;
/// A statement that returns every match seldom asks for a common kind, while a page or a count often does.
const RARE_KIND: f64 = 0.02;
pub const COMMON_KIND: f64 = 0.15;
/// Applications ask for the last days, or purge the oldest.
const TIME_RANGE: f64 = 0.03;
/// A table is taken to hold three years.
const USUAL_SPAN_S: f64 = 3.0 * 365.0 * DAY_S;
const OPEN_RANGE: f64 = 0.5;
const CLOSED_RANGE: f64 = 0.2;
const PATTERN: f64 = 0.001;
const FUNCTION: f64 = 0.05;
pub const OPAQUE: f64 = 0.33;

fn guessed(value: f64) -> Share {
    Share { value, basis: Basis::Guessed }
}

fn estimated(value: f64) -> Share {
    Share { value: value.clamp(0.0, 1.0), basis: Basis::Estimated }
}

pub struct Tested<'a> {
    operand: &'a Operand,
    data_type: Option<&'a DataType>,
    statistics: Option<&'a ColumnStatistics>,
    /// About where the span of a time ends, in seconds since the epoch.
    newest_s: Option<f64>,
    is_unique: bool,
    rows: f64,
    purpose: Purpose,
}

/// What a block does with its matches.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It returns or changes them all.
    Rows,
    Page,
    Total,
}

impl<'a> Tested<'a> {
    pub fn new(operand: &'a Operand, table: Option<&Table<'a>>, rows: f64, purpose: Purpose) -> Self {
        let column = table.and_then(|table| table.column(&operand.column.name));
        let statistics = column.and_then(|column| column.statistics.as_ref());
        let taken_s = table.and_then(|table| Some(table.definition?.statistics.as_ref()?.taken_s));
        Self {
            operand,
            newest_s: taken_s
                .zip(statistics.and_then(|statistics| statistics.age_days))
                .map(|(taken_s, days)| taken_s - days * DAY_S),
            data_type: column.map(|column| &column.data_type),
            statistics,
            is_unique: table.is_some_and(|table| table.is_unique(&operand.column.name)),
            rows,
            purpose,
        }
    }

    pub fn share(&self, comparison: &Comparison) -> Share {
        let opposite = |share: Share| Share { value: 1.0 - share.value, ..share };
        let share = match (comparison, self.operand.wrap.as_ref().map(|wrap| wrap.form)) {
            (Comparison::Contains, _) | (Comparison::Prefix(_), Some(_)) => {
                Share { value: PATTERN, basis: Basis::Blind }
            }
            (Comparison::Prefix(_), None) => guessed(IDENTIFIER),
            (Comparison::Equal(values), Some(Form::Period(period))) => self.of_periods(period, values.len()),
            (Comparison::Equal(_), Some(Form::Other | Form::Start(_))) => {
                Share { value: FUNCTION, basis: Basis::Blind }
            }
            (Comparison::NotEqual(_), Some(_)) => guessed(1.0 - FUNCTION),
            (Comparison::Equal(values), _) => self.of_values(values),
            (Comparison::NotEqual(values), _) => opposite(self.of_values(values)),
            (Comparison::Null, _) => self.of_null(),
            (Comparison::NotNull, _) => opposite(self.of_null()),
            (Comparison::Range { low, high }, _) => self.of_range(low.as_ref(), high.as_ref()),
        };
        Share { value: share.value.clamp(1.0 / self.rows.max(1.0), 1.0), ..share }
    }

    fn of_null(&self) -> Share {
        // A soft delete leaves most rows NULL, and a queue only the open ones.
        let is_soft_delete = self.operand.column.name.to_lowercase().contains("delet");
        let guess = if is_soft_delete { 1.0 - RARE_KIND } else { self.kind() };
        self.statistics.map_or(guessed(guess), |statistics| estimated(statistics.null_share))
    }

    fn kind(&self) -> f64 {
        if self.purpose == Purpose::Rows { RARE_KIND } else { COMMON_KIND }
    }

    fn of_periods(&self, period: Period, count: usize) -> Share {
        let days = match period {
            Period::Day => 1.0,
            Period::Month => 30.0,
            Period::Year => 365.0,
        };
        let width_s = count as f64 * days * DAY_S;
        self.span().map_or(guessed(width_s / USUAL_SPAN_S), |span_s| estimated(width_s / span_s))
    }

    fn span(&self) -> Option<f64> {
        self.statistics?.span.filter(|&span| span > 0.0)
    }

    fn of_values(&self, values: &[Value]) -> Share {
        if self.is_unique {
            return Share { value: values.len() as f64 / self.rows.max(1.0), basis: Basis::Certain };
        }
        match self.statistics.filter(|statistics| statistics.distinct >= 1.0) {
            Some(statistics) => estimated(values.iter().map(|value| value_share(statistics, value)).sum()),
            None => {
                let shares: Vec<f64> = values.iter().map(|value| self.guess(value)).collect();
                // A longer list usually names rarer values.
                guessed(shares.iter().sum::<f64>() / (shares.len() as f64).sqrt().max(1.0))
            }
        }
    }

    fn guess(&self, value: &Value) -> f64 {
        /// A kind is one short word.
        const MAX_KIND_CHARS: usize = 16;
        let name = &self.operand.column.name;
        let text = value.text().unwrap_or_default();
        let is_word = (1..=MAX_KIND_CHARS).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        match self.data_type {
            Some(DataType::Boolean) => FLAG,
            _ if is_identifier(name) => IDENTIFIER,
            _ if matches!(text, "0" | "1" | "t" | "f" | "true" | "false" | "Y" | "N") => FLAG,
            Some(DataType::Enum) => self.kind(),
            _ if is_category(name) || is_word || text.len() == 1 => self.kind(),
            _ => IDENTIFIER,
        }
    }

    fn of_range(&self, low: Option<&Bound>, high: Option<&Bound>) -> Share {
        let bounds = || low.into_iter().chain(high);
        let is_time = match self.data_type {
            Some(DataType::Date | DataType::Timestamp { .. }) => true,
            _ => bounds().any(|bound| bound.value.moment_s().is_some()) || is_time(&self.operand.column.name),
        };
        // What is added to a column is mostly small beside its span.
        let keeps_scale =
            self.operand.wrap.as_ref().is_none_or(|wrap| matches!(wrap.form, Form::Period(_) | Form::Shift { .. }));
        let guess = match (low, high) {
            (Some(low), Some(high)) if let Some((from_s, to_s)) = low.value.moment_s().zip(high.value.moment_s()) => {
                (to_s - from_s).max(DAY_S) / USUAL_SPAN_S
            }
            // A total up to some day is over nearly all rows.
            (None, _) if self.purpose == Purpose::Total => OPEN_RANGE,
            _ if is_time => TIME_RANGE,
            _ if self.operand.wrap.as_ref().is_some_and(|wrap| wrap.form == Form::Other) => {
                return Share { value: FUNCTION, basis: Basis::Blind };
            }
            (Some(_), Some(_)) => CLOSED_RANGE,
            _ => OPEN_RANGE,
        };
        self.spanned(low, high).filter(|_| keeps_scale).map_or(guessed(guess), estimated)
    }

    /// The values are taken to be spread evenly over the column's span.
    fn spanned(&self, low: Option<&Bound>, high: Option<&Bound>) -> Option<f64> {
        let span = self.span()?;
        let is_time = matches!(self.data_type?, DataType::Date | DataType::Timestamp { .. });
        let position = |bound: &Bound| if is_time { bound.value.moment_s() } else { bound.value.number() };
        let step = span / self.statistics?.distinct.max(1.0);
        let width = match (low, high) {
            (Some(low), Some(high)) => position(high)? - position(low)? + step,
            _ => {
                let at = position(low.or(high)?)?;
                // Amounts, counts and ids start near 0. A bound far beyond the span shows that this column does not.
                let least = if is_time { self.newest_s? - span } else { Some(0.0).filter(|_| at <= 2.0 * span)? };
                if low.is_some() { least + span - at } else { at - least }
            }
        };
        Some((width / span).clamp(0.0, 1.0) * (1.0 - self.statistics?.null_share))
    }
}

/// A value that is not listed has an even part of what the listed ones leave.
fn value_share(statistics: &ColumnStatistics, value: &Value) -> f64 {
    let present = 1.0 - statistics.null_share;
    let (Some(shares), Some(text)) = (&statistics.value_shares, value.text()) else {
        return present / statistics.distinct;
    };
    let spellings = match text {
        "t" | "true" => [text, "1"],
        "f" | "false" => [text, "0"],
        _ => [text, text],
    };
    spellings.into_iter().find_map(|text| shares.of(text)).unwrap_or_else(|| {
        let listed: f64 = shares.by_hash.iter().map(|(_, share)| share).sum();
        (present - listed).max(0.0) / (statistics.distinct - shares.by_hash.len() as f64).max(1.0)
    })
}
