//! The names in an expression, and what an expression of one column does to that column.

use std::ops::ControlFlow;

use sqlparser::ast::{self, BinaryOperator, DateTimeField, Expr, Ident, Visit, Visitor};

use super::model::{Form, Period, Wrap};
use super::text::UNKNOWN_VALUE;
use super::value::{Constants, arguments, function_name, is_textual, without_brackets};

/// What an expression holds outside its subqueries.
#[derive(Default)]
pub struct Contents {
    /// Each column's name with its qualifiers.
    pub columns: Vec<Vec<Ident>>,
    pub subqueries: Vec<ast::Query>,
    /// Each aggregate's or window function's name and first argument.
    pub aggregates: Vec<(String, Option<Expr>)>,
    query_depth: usize,
    /// The next name is a unit, as in `TIMESTAMPDIFF(DAY, a, b)`.
    expects_unit: bool,
}

const AGGREGATES: [&str; 16] = [
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "group_concat",
    "string_agg",
    "array_agg",
    "json_agg",
    "jsonb_agg",
    "json_arrayagg",
    "bool_or",
    "bool_and",
    "stddev",
    "variance",
    "percentile_cont",
];

/// `None` for a variable and for the stand-in of a value.
pub fn column_name(expr: &Expr) -> Option<&[Ident]> {
    let parts = match expr {
        Expr::Identifier(name) => std::slice::from_ref(name),
        Expr::CompoundIdentifier(parts) => parts,
        _ => return None,
    };
    let first = parts.first()?;
    (first.quote_style.is_some() || !(first.value.starts_with('@') || first.value == UNKNOWN_VALUE)).then_some(parts)
}

impl Contents {
    pub fn of(expr: &Expr) -> Self {
        let mut contents = Self::default();
        _ = expr.visit(&mut contents);
        contents
    }
}

impl Visitor for Contents {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        self.subqueries.extend((self.query_depth == 0).then(|| query.clone()));
        self.query_depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.query_depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if self.query_depth > 0 || std::mem::take(&mut self.expects_unit) {
            return ControlFlow::Continue(());
        }
        self.columns.extend(column_name(expr).map(<[Ident]>::to_vec));
        if let Expr::Function(function) = expr {
            let name = function_name(function);
            self.expects_unit = matches!(name.as_str(), "timestampdiff" | "timestampadd");
            if function.over.is_some() {
                self.aggregates.push((WINDOW.to_owned(), None));
            } else if AGGREGATES.contains(&name.as_str()) {
                self.aggregates.push((name, arguments(function).first().copied().cloned()));
            }
        }
        ControlFlow::Continue(())
    }
}

/// It stands for the name of any window function.
pub const WINDOW: &str = "over";

/// A column, or one in a cast to text. PostgreSQL compares VARCHAR as text anyway, and Django spells that out.
fn is_column(expr: &Expr) -> bool {
    match without_brackets(expr) {
        Expr::Cast { expr, data_type, .. } if is_textual(data_type) => column_name(without_brackets(expr)).is_some(),
        other => column_name(other).is_some(),
    }
}

/// `expr` names one column, and is more than that column.
pub fn wrap(expr: &Expr, constants: Constants) -> Wrap {
    let is_first = |start: &Expr| constants.value(start).number() == Some(1.0);
    let (name, form) = match without_brackets(expr) {
        Expr::Cast { expr, data_type, .. } => {
            let form = match data_type {
                ast::DataType::Date => Form::Period(Period::Day),
                _ if is_textual(data_type) => Form::ToText,
                _ => Form::Other,
            };
            ("cast".to_owned(), is_column(expr).then_some(form))
        }
        Expr::Extract { field, expr, .. } => {
            let is_year = *field == DateTimeField::Year && is_column(expr);
            ("extract".to_owned(), is_year.then_some(Form::Period(Period::Year)))
        }
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            let is_start = is_column(expr) && substring_from.as_deref().is_none_or(is_first);
            (
                "substring".to_owned(),
                substring_for.as_ref().filter(|_| is_start).and_then(|chars| start(chars, constants)),
            )
        }
        Expr::BinaryOp { left, op, right } => {
            let form = match op {
                BinaryOperator::Plus if is_column(left) || is_column(right) => Some(Form::Shift { is_added: true }),
                BinaryOperator::Minus if is_column(left) => Some(Form::Shift { is_added: false }),
                _ => None,
            };
            (op.to_string(), form)
        }
        Expr::Function(function) => {
            let name = function_name(function);
            let form = function_form(&name, &arguments(function), constants);
            (name, form)
        }
        Expr::Trim { .. } => ("trim".to_owned(), None),
        Expr::Collate { .. } => ("collate".to_owned(), None),
        Expr::Convert { .. } => ("convert".to_owned(), None),
        _ => (String::new(), None),
    };
    Wrap { name, form: form.unwrap_or(Form::Other) }
}

fn start(chars: &Expr, constants: Constants) -> Option<Form> {
    Some(Form::Start(constants.value(chars).text()?.parse().ok()?))
}

fn function_form(name: &str, arguments: &[&Expr], constants: Constants) -> Option<Form> {
    let text = |expr: &Expr| constants.value(expr).text().map(str::to_owned);
    Some(match (name, arguments) {
        ("date_trunc", [unit, column]) if is_column(column) => Form::Period(match &*text(unit)?.to_lowercase() {
            "day" => Period::Day,
            "month" => Period::Month,
            "year" => Period::Year,
            _ => return None,
        }),
        (_, [first, ..]) if !is_column(first) => return None,
        ("date" | "to_days", [_]) => Form::Period(Period::Day),
        ("year", [_]) => Form::Period(Period::Year),
        ("date_format" | "to_char", [_, format]) => Form::Period(period_of_format(&text(format)?)?),
        ("date_add" | "adddate", [_, _]) => Form::Shift { is_added: true },
        ("date_sub" | "subdate", [_, _]) => Form::Shift { is_added: false },
        ("left", [_, chars]) => start(chars, constants)?,
        ("coalesce" | "ifnull", [_, _]) => Form::NullReplaced,
        ("lower" | "upper", [_]) => Form::CaseFolded,
        ("unix_timestamp", [_]) => Form::ToEpoch,
        _ => return None,
    })
}

/// Only a format that starts with the year sorts as the time does. `%m-%d`, for a birthday, is no one period.
fn period_of_format(format: &str) -> Option<Period> {
    let letters: String = format.chars().filter(char::is_ascii_alphabetic).collect();
    match letters.as_str() {
        "Ymd" | "ymd" | "YYYYMMDD" | "yyyymmdd" | "yyyyMMdd" => Some(Period::Day),
        "Ym" | "ym" | "YYYYMM" | "yyyymm" | "yyyyMM" => Some(Period::Month),
        "Y" | "YYYY" | "yyyy" => Some(Period::Year),
        _ => None,
    }
}
