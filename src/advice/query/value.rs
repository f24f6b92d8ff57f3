//! The value of an expression that names no column, as far as the text tells it.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use sqlparser::ast::{self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator};

pub const DAY_S: f64 = 86_400.0;
/// A value that is nested more deeply is unknown.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A number as it was written.
    Number(String),
    Text(String),
    /// A text of which only the start is known.
    Started(String),
    /// A time, in seconds since the epoch.
    Moment(f64),
    Null,
    Unknown,
}

impl Value {
    /// The text under which a snapshot lists the value's share.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Number(text) | Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        self.text()?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// The zone is taken for UTC, which is near enough to estimate a share of a table.
    pub fn moment_s(&self) -> Option<f64> {
        match self {
            Self::Moment(seconds) => Some(*seconds),
            Self::Text(text) if text.contains('-') => {
                let time: DateTime = text.trim_end_matches('Z').parse().ok()?;
                Some(Offset::UTC.to_timestamp(time).ok()?.as_second() as f64)
            }
            _ => None,
        }
    }
}

pub fn function_name(function: &ast::Function) -> String {
    let last = function.name.0.last().and_then(|part| part.as_ident());
    last.map(|name| name.value.to_lowercase()).unwrap_or_default()
}

pub fn arguments(function: &ast::Function) -> Vec<&Expr> {
    let FunctionArguments::List(list) = &function.args else { return Vec::new() };
    let unnamed = list.args.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    unnamed.collect()
}

pub fn without_brackets(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

/// Evaluates the expressions of one statement.
#[derive(Clone, Copy)]
pub struct Constants<'a> {
    /// The statement's strings, by the number that stands for each in the parsed text.
    pub strings: &'a [String],
    pub now_s: Option<f64>,
}

impl Constants<'_> {
    pub fn value(&self, expr: &Expr) -> Value {
        self.value_at(expr, 0).unwrap_or(Value::Unknown)
    }

    fn literal(&self, literal: &ast::Value) -> Option<Value> {
        Some(match literal {
            ast::Value::Number(digits, _) => Value::Number(digits.clone()),
            ast::Value::Boolean(is_true) => Value::Number(u8::from(*is_true).to_string()),
            ast::Value::SingleQuotedString(number) => {
                Value::Text(self.strings.get(number.parse::<usize>().ok()?)?.clone())
            }
            ast::Value::Null => Value::Null,
            _ => return None,
        })
    }

    fn value_at(&self, expr: &Expr, depth: usize) -> Option<Value> {
        let inner = |expr: &Expr| if depth < MAX_DEPTH { self.value_at(expr, depth + 1) } else { None };
        let shifted = |time: &Expr, by: &Expr, sign: f64| {
            Some(Value::Moment(inner(time)?.moment_s()? + sign * self.interval_s(by)?))
        };
        match without_brackets(expr) {
            Expr::Value(literal) => self.literal(&literal.value),
            Expr::TypedString(typed) => self.literal(&typed.value.value),
            Expr::Cast { expr, data_type, .. } => match inner(expr)? {
                // The fraction stands for the type, which makes PostgreSQL convert an integer column.
                value if is_fractional(data_type) => Some(Value::Number(format!("{:.1}", value.number()?))),
                // A comparison by bytes differs from the column's collation, and servers differ in what they make of it.
                _ if is_named_like(data_type, &["binary"]) => None,
                Value::Number(digits) if is_textual(data_type) => Some(Value::Text(digits)),
                value => Some(value),
            },
            Expr::Prefixed { value: expr, .. } | Expr::Collate { expr, .. } => inner(expr),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                Some(Value::Number(format!("-{}", inner(expr)?.text()?)))
            }
            Expr::BinaryOp { left, op: BinaryOperator::Plus, right } => shifted(left, right, 1.0),
            Expr::BinaryOp { left, op: BinaryOperator::Minus, right } => shifted(left, right, -1.0),
            Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => joined([inner(left), inner(right)]),
            Expr::Function(function) => match (function_name(function).as_str(), &arguments(function)[..]) {
                ("now" | "current_timestamp" | "current_date" | "curdate" | "sysdate" | "localtimestamp", _) => {
                    self.now_s.map(Value::Moment)
                }
                ("date_add" | "adddate", [time, by]) => shifted(time, by, 1.0),
                ("date_sub" | "subdate", [time, by]) => shifted(time, by, -1.0),
                ("concat", parts) => joined(parts.iter().map(|part| inner(part))),
                ("lower" | "upper" | "trim" | "date" | "timestamp", [value]) | ("replace", [value, _, _]) => {
                    inner(value)
                }
                ("date_format" | "str_to_date" | "to_date" | "to_char", [time, _]) => inner(time),
                _ => None,
            },
            _ => None,
        }
    }

    /// `INTERVAL 7 DAY`, `INTERVAL '7 days'` or `'7 days'::interval`. A bare number is PostgreSQL's days.
    fn interval_s(&self, expr: &Expr) -> Option<f64> {
        const UNITS: [(&str, f64); 7] = [
            ("sec", 1.0),
            ("min", 60.0),
            ("hour", 3600.0),
            ("day", DAY_S),
            ("week", 7.0 * DAY_S),
            ("mon", 30.0 * DAY_S),
            ("year", 365.0 * DAY_S),
        ];
        let (amount, field) = match without_brackets(expr) {
            Expr::Interval(interval) => (&*interval.value, interval.leading_field.as_ref()),
            other => (other, None),
        };
        let amount = self.value_at(amount, MAX_DEPTH - 1)?;
        let text = format!("{} {} day", amount.text()?, field.map(ToString::to_string).unwrap_or_default());
        let text = text.to_lowercase();
        let mut words = text.split_whitespace();
        let count: f64 = words.next()?.parse().ok().filter(|count: &f64| count.is_finite())?;
        let unit = words.next()?;
        Some(count * UNITS.iter().find(|(name, _)| unit.starts_with(name))?.1)
    }
}

fn joined(parts: impl IntoIterator<Item = Option<Value>>) -> Option<Value> {
    let mut text = String::new();
    for part in parts {
        match part {
            Some(Value::Text(part) | Value::Number(part)) => text += &part,
            Some(Value::Started(part)) => return Some(Value::Started(text + &part)),
            _ => return (!text.is_empty()).then_some(Value::Started(text)),
        }
    }
    Some(Value::Text(text))
}

fn is_named_like(data_type: &ast::DataType, starts: &[&str]) -> bool {
    let name = data_type.to_string().to_lowercase();
    starts.iter().any(|start| name.starts_with(start))
}

fn is_fractional(data_type: &ast::DataType) -> bool {
    is_named_like(data_type, &["numeric", "decimal", "float", "double", "real"])
}

pub fn is_textual(data_type: &ast::DataType) -> bool {
    is_named_like(data_type, &["text", "char", "varchar"])
}
