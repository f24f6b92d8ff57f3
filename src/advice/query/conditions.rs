//! From a WHERE or ON clause to filters, links and joined subqueries.

use std::collections::BTreeSet;

use sqlparser::ast::{self, BinaryOperator, Expr, InTarget, UnaryOperator};

use super::lowering::{Lowering, mergeable};
use super::model::*;
use super::operand::{Contents, column_name, wrap};
use super::scope::Found;
use super::value::{Value, arguments, function_name, without_brackets};
use crate::engine::Engine;

/// The operands of a chain of one operator, in order. A loop reads it, as the chain can be a thousand deep.
fn chain<'e>(expr: &'e Expr, operator: &BinaryOperator) -> Vec<&'e Expr> {
    let mut parts = Vec::new();
    let mut open = vec![expr];
    while let Some(expr) = open.pop() {
        match without_brackets(expr) {
            Expr::BinaryOp { left, op, right } if op == operator => open.extend([&**right, &**left]),
            part => parts.push(part),
        }
    }
    parts
}

fn mirrored(operator: &BinaryOperator) -> BinaryOperator {
    match operator {
        BinaryOperator::Lt => BinaryOperator::Gt,
        BinaryOperator::Gt => BinaryOperator::Lt,
        BinaryOperator::LtEq => BinaryOperator::GtEq,
        BinaryOperator::GtEq => BinaryOperator::LtEq,
        other => other.clone(),
    }
}

fn compared(operator: &BinaryOperator, value: Value) -> Option<Comparison> {
    let bound = |is_inclusive| Some(Bound { value: value.clone(), is_inclusive });
    Some(match operator {
        BinaryOperator::Eq | BinaryOperator::Spaceship => Comparison::Equal(vec![value]),
        BinaryOperator::NotEq => Comparison::NotEqual(vec![value]),
        BinaryOperator::Gt => Comparison::Range { low: bound(false), high: None },
        BinaryOperator::GtEq => Comparison::Range { low: bound(true), high: None },
        BinaryOperator::Lt => Comparison::Range { low: None, high: bound(false) },
        BinaryOperator::LtEq => Comparison::Range { low: None, high: bound(true) },
        _ => return None,
    })
}

fn matching(pattern: Value) -> Option<Comparison> {
    Some(match &pattern {
        Value::Text(text) | Value::Started(text) if text.starts_with(['%', '_']) => Comparison::Contains,
        Value::Text(text) | Value::Started(text) => {
            let shape: String =
                text.chars().map(|character| if character.is_ascii_digit() { '9' } else { character }).collect();
            let periods = [("9999-99-99%", Period::Day), ("9999-99%", Period::Month), ("9999-99-%", Period::Month)];
            Comparison::Prefix(periods.into_iter().find(|(known, _)| *known == shape).map(|(_, period)| period))
        }
        _ => return None,
    })
}

/// The text in which a function looks for a value. Entity Framework writes `Contains` so.
fn searched(expr: &Expr) -> Option<&Expr> {
    match without_brackets(expr) {
        Expr::Position { r#in, .. } => Some(r#in),
        Expr::Function(function) => match (function_name(function).as_str(), &arguments(function)[..]) {
            ("locate", [_, text]) | ("instr" | "strpos", [text, _]) => Some(text),
            _ => None,
        },
        _ => None,
    }
}

impl Lowering<'_> {
    /// Only sources from `first_filtered` on lose rows by the clause. It is 0 except in an outer join or a NOT EXISTS.
    pub fn add_conditions(&mut self, clause: &Expr, block: BlockId, first_filtered: SourceId) {
        for condition in chain(clause, &BinaryOperator::And) {
            self.add_condition(condition, block, first_filtered);
        }
    }

    fn add_condition(&mut self, condition: &Expr, block: BlockId, first_filtered: SourceId) {
        let (negated, inner) = match condition {
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => (true, without_brackets(expr)),
            other => (false, other),
        };
        let role = |is_negated: bool| if negated == is_negated { Role::Semi } else { Role::Anti };
        match inner {
            Expr::Exists { subquery, negated } if let Some(select) = mergeable(subquery) => {
                self.merge(select, block, role(*negated), false);
                return;
            }
            Expr::In { expr, target: InTarget::Subquery(subquery), negated, .. } => {
                return self.join_subquery(expr, subquery, role(*negated), block);
            }
            Expr::BinaryOp { op: BinaryOperator::Or, .. } if !negated => {
                return self.add_alternatives(inner, block, first_filtered);
            }
            _ => {}
        }
        let first_named = self.named_sources.len();
        let first_subquery = self.query.blocks[block].subqueries.len();
        let unplaced = self.visit(condition, block);
        self.query.unplaced_columns.extend(unplaced);
        let subqueries = &self.query.blocks[block].subqueries[first_subquery..];
        if subqueries.iter().any(|subquery| subquery.is_correlated) {
            self.query.blocks[block].other_conditions += 1;
            return;
        }
        if let Expr::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::Spaceship, right } = condition
            && let (Some(left), Some(right)) = (self.operand(left), self.operand(right))
            && left.column.source != right.column.source
        {
            return self.add_link([left, right], block);
        }
        let comparisons = self.comparisons(condition, block);
        let in_block = |source: &&SourceId| self.query.blocks[block].sources.contains(source);
        let sources: BTreeSet<SourceId> = self.named_sources[first_named..].iter().filter(in_block).copied().collect();
        match (comparisons.is_empty(), sources.first()) {
            (false, _) => {
                for (operand, comparison) in comparisons {
                    self.add_comparison(operand, comparison, block, first_filtered);
                }
            }
            (true, Some(&source)) if sources.len() == 1 => self.attach(Filter { source, test: Test::Opaque }),
            (true, _) if Contents::of(condition).columns.is_empty() => {}
            (true, _) => self.query.blocks[block].other_conditions += 1,
        }
    }

    fn join_subquery(&mut self, tested: &Expr, subquery: &ast::Query, role: Role, block: BlockId) {
        let unplaced = self.visit(tested, block);
        self.query.unplaced_columns.extend(unplaced);
        let parts = match without_brackets(tested) {
            Expr::Tuple(parts) => parts.iter().collect(),
            only => vec![only],
        };
        let operands: Vec<_> = parts.into_iter().map(|part| self.operand(part)).collect();
        let outputs: Vec<Option<Column>> = match mergeable(subquery) {
            Some(select) => self.merge(select, block, role, true).named.into_iter().map(|(_, column)| column).collect(),
            None => {
                let branches = self.query_blocks(subquery);
                let source = self.add_derived(branches, role, block);
                vec![Some(Column { source, name: String::new() }); operands.len()]
            }
        };
        for (operand, output) in operands.into_iter().zip(outputs) {
            match operand.zip(output) {
                Some((operand, column)) => self.add_link([operand, Operand { column, wrap: None }], block),
                None => self.query.blocks[block].other_conditions += 1,
            }
        }
    }

    pub fn add_link(&mut self, sides: [Operand; 2], block: BlockId) {
        sides.iter().for_each(|side| self.read(side.column.clone()));
        self.query.blocks[block].links.push(self.query.links.len());
        self.query.links.push(Link { sides });
    }

    fn add_comparison(&mut self, operand: Operand, comparison: Comparison, block: BlockId, first_filtered: SourceId) {
        let source = operand.column.source;
        let role = self.query.sources[source].role;
        if source < first_filtered && role != Role::Outer {
            return;
        }
        if role == Role::Outer && first_filtered == 0 {
            // `IS NULL` after an outer join asks for the rows without a match. Any other test makes it an inner join.
            if matches!(comparison, Comparison::Null)
                || operand.wrap.as_ref().is_some_and(|wrap| wrap.form == Form::NullReplaced)
            {
                self.query.blocks[block].other_conditions += 1;
                return;
            }
            self.query.sources[source].role = Role::Inner;
        }
        let branches = self.derived.iter().filter(|(id, _)| *id == source && self.transparent.contains(id));
        let inner: Vec<Found> =
            branches.map(|(_, outputs)| self.resolver().in_outputs(outputs, &operand.column.name)).collect();
        if inner.is_empty() || inner.iter().any(|found| !matches!(found, Found::Column(_))) {
            return self.attach(Filter { source, test: Test::Compare(operand, comparison) });
        }
        for found in inner {
            if let Found::Column(column) = found {
                let source = column.source;
                self.read(column.clone());
                let operand = Operand { column, wrap: operand.wrap.clone() };
                self.attach(Filter { source, test: Test::Compare(operand, comparison.clone()) });
            }
        }
    }

    fn attach(&mut self, filter: Filter) {
        let mut filters = std::mem::take(&mut self.query.sources[filter.source].filters);
        let source = filter.source;
        self.add_to(&mut filters, filter);
        self.query.sources[source].filters = filters;
    }

    /// The two ends of a range become one filter.
    fn add_to(&mut self, filters: &mut Vec<FilterId>, filter: Filter) {
        if let Test::Compare(operand, Comparison::Range { low, high }) = &filter.test {
            for &id in filters.iter() {
                if let Test::Compare(known, Comparison::Range { low: known_low, high: known_high }) =
                    &mut self.query.filters[id].test
                    && known == operand
                {
                    *known_low = known_low.take().or(low.clone());
                    *known_high = known_high.take().or(high.clone());
                    return;
                }
            }
        }
        filters.push(self.query.filters.len());
        self.query.filters.push(filter);
    }

    fn add_alternatives(&mut self, condition: &Expr, block: BlockId, first_filtered: SourceId) {
        let mut branches: Vec<Vec<&Expr>> = chain(condition, &BinaryOperator::Or)
            .into_iter()
            .map(|branch| chain(branch, &BinaryOperator::And))
            .collect();
        // An optional filter, `? IS NULL OR a = ?`, is decided before the server plans.
        branches.retain(|parts| parts.iter().all(|part| self.truth(part) != Some(false)));
        branches.iter_mut().for_each(|parts| parts.retain(|part| self.truth(part).is_none()));
        let first = branches.first().cloned().unwrap_or_default();
        for shared in
            first.into_iter().filter(|part| branches.iter().all(|parts| parts.contains(part))).collect::<Vec<_>>()
        {
            branches.iter_mut().for_each(|parts| parts.retain(|part| *part != shared));
            self.add_condition(shared, block, first_filtered);
        }
        if branches.is_empty() || branches.iter().any(Vec::is_empty) {
            return;
        }
        let mut compared: Vec<Vec<(Operand, Comparison)>> = Vec::new();
        for parts in &branches {
            for part in parts {
                let unplaced = self.visit(part, block);
                self.query.unplaced_columns.extend(unplaced);
            }
            compared.push(parts.iter().flat_map(|part| self.comparisons(part, block)).collect());
        }
        if let Some((operand, values)) = as_one_list(&compared) {
            return self.add_comparison(operand, Comparison::Equal(values), block, first_filtered);
        }
        let is_in_each = |source: &SourceId| {
            compared.iter().all(|branch| branch.iter().any(|(operand, _)| operand.column.source == *source))
        };
        let sources: Vec<SourceId> = self.query.blocks[block].sources.iter().copied().filter(is_in_each).collect();
        for &source in sources.iter().filter(|&&source| source >= first_filtered) {
            let mut alternatives = Vec::new();
            for branch in &compared {
                let mut filters = Vec::new();
                for (operand, comparison) in branch.iter().filter(|(operand, _)| operand.column.source == source) {
                    self.add_to(
                        &mut filters,
                        Filter { source, test: Test::Compare(operand.clone(), comparison.clone()) },
                    );
                }
                alternatives.push(filters);
            }
            self.attach(Filter { source, test: Test::AnyOf(alternatives) });
        }
        if sources.is_empty() {
            self.query.blocks[block].other_conditions += 1;
            // These belong to no source's filters. They stay in the query, as one of them may be why it is slow.
            let loose = compared.into_iter().flatten();
            let filters = loose
                .map(|(operand, test)| Filter { source: operand.column.source, test: Test::Compare(operand, test) });
            self.query.filters.extend(filters);
        }
    }

    /// The result of a condition that names no column.
    fn truth(&self, condition: &Expr) -> Option<bool> {
        let known = |expr| Some(self.constants.value(expr)).filter(|value| *value != Value::Unknown);
        match condition {
            Expr::IsNull(expr) => Some(known(expr)? == Value::Null),
            Expr::Like { negated: false, expr, pattern, .. } if known(pattern)?.text()?.is_empty() => {
                Some(known(expr)?.text()?.is_empty())
            }
            Expr::IsNotNull(expr) => Some(known(expr)? != Value::Null),
            Expr::BinaryOp { left, op: op @ (BinaryOperator::Eq | BinaryOperator::NotEq), right } => {
                let values = [known(left)?, known(right)?];
                Some(
                    !values.contains(&Value::Null)
                        && (values[0].text() == values[1].text()) == (*op == BinaryOperator::Eq),
                )
            }
            _ => None,
        }
    }

    /// An expression of one column and constants.
    fn operand(&self, expr: &Expr) -> Option<Operand> {
        if column_name(without_brackets(expr)).is_some() {
            return Some(Operand { column: self.column(expr)?, wrap: None });
        }
        let contents = Contents::of(expr);
        let [parts] = &contents.columns[..] else { return None };
        let Found::Column(column) = self.find(parts) else { return None };
        contents.subqueries.is_empty().then(|| Operand { column, wrap: Some(wrap(expr, self.constants)) })
    }

    /// `None` if it names a column of the block. One of an outer query is a value to the block.
    fn fixed_value(&self, expr: &Expr, block: BlockId) -> Option<Value> {
        let is_outer = |parts: &Vec<ast::Ident>| matches!(self.find(parts), Found::Column(column) if !self.query.blocks[block].sources.contains(&column.source));
        Contents::of(expr).columns.iter().all(is_outer).then(|| self.constants.value(expr))
    }

    /// A comparison of rows, such as `(a, b) IN ((?, ?))`, gives one for each column.
    fn comparisons(&self, condition: &Expr, block: BlockId) -> Vec<(Operand, Comparison)> {
        let row = |expr| if let Expr::Tuple(parts) = without_brackets(expr) { Some(parts) } else { None };
        let mut found = Vec::new();
        match condition {
            Expr::In { expr, target: InTarget::List(rows), negated: false, .. } if let Some(columns) = row(expr) => {
                for (position, column) in columns.iter().enumerate() {
                    let values = rows.iter().map(|values| self.fixed_value(row(values)?.get(position)?, block));
                    found.extend(self.operand(column).zip(values.collect::<Option<_>>().map(Comparison::Equal)));
                }
            }
            Expr::BinaryOp { left, op, right } if let (Some(columns), Some(values)) = (row(left), row(right)) => {
                let used = if *op == BinaryOperator::Eq { columns.len() } else { 1 };
                let pairs = columns.iter().zip(values).take(used);
                found.extend(pairs.filter_map(|(column, value)| self.binary(column, op, value, block)));
            }
            _ => found.extend(self.comparison(condition, block)),
        }
        found.retain(|(operand, _)| self.query.blocks[block].sources.contains(&operand.column.source));
        found
    }

    fn binary(&self, left: &Expr, op: &BinaryOperator, right: &Expr, block: BlockId) -> Option<(Operand, Comparison)> {
        match self.fixed_value(right, block) {
            Some(value) => Some((self.operand(left)?, compared(op, value)?)),
            None => Some((self.operand(right)?, compared(&mirrored(op), self.fixed_value(left, block)?)?)),
        }
    }

    fn comparison(&self, condition: &Expr, block: BlockId) -> Option<(Operand, Comparison)> {
        let value = |expr: &Expr| self.fixed_value(expr, block);
        let flag = |is_set: bool| Comparison::Equal(vec![Value::Number(u8::from(is_set).to_string())]);
        let is_postgres = self.session.engine == Engine::Postgres;
        let (tested, comparison) = match condition {
            Expr::RLike { negated: false, expr, pattern, .. }
            | Expr::BinaryOp {
                left: expr,
                op: BinaryOperator::PGRegexMatch | BinaryOperator::PGRegexIMatch,
                right: pattern,
            } => (&**expr, value(pattern)?.text().filter(|text| !text.starts_with('^')).map(|_| Comparison::Contains)?),
            Expr::BinaryOp { left, op: BinaryOperator::Gt, right } if let Some(text) = searched(left) => {
                (text, value(right)?.number().filter(|&position| position == 0.0).map(|_| Comparison::Contains)?)
            }
            Expr::BinaryOp { left, op, right } => return self.binary(left, op, right, block),
            Expr::In { expr, target: InTarget::List(list), negated, .. } => {
                let values = list.iter().map(value).collect::<Option<_>>()?;
                (&**expr, if *negated { Comparison::NotEqual(values) } else { Comparison::Equal(values) })
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => {
                (&**left, Comparison::Equal(self.elements(right, block)?))
            }
            Expr::Between { expr, negated: false, low, high } => {
                let bound = |end| value(end).map(|value| Bound { value, is_inclusive: true });
                (&**expr, Comparison::Range { low: Some(bound(low)?), high: Some(bound(high)?) })
            }
            Expr::Like { negated: false, expr, pattern, .. } => (&**expr, matching(value(pattern)?)?),
            Expr::ILike { negated: false, expr, pattern, .. } => {
                let wrap = Some(Wrap { name: "ilike".to_owned(), form: Form::Other });
                return Some((Operand { wrap, ..self.operand(expr)? }, matching(value(pattern)?)?));
            }
            // Django writes `exclude` so.
            Expr::UnaryOp { op: UnaryOperator::Not, expr }
                if let Expr::BinaryOp { left, op: BinaryOperator::Eq, right } = without_brackets(expr) =>
            {
                return self.binary(left, &BinaryOperator::NotEq, right, block);
            }
            Expr::IsNull(expr) => (&**expr, Comparison::Null),
            Expr::IsNotNull(expr) => (&**expr, Comparison::NotNull),
            // MySQL takes a bare column for `<> 0`, which its indexes do not answer.
            Expr::IsTrue(expr) if is_postgres => (&**expr, flag(true)),
            Expr::IsFalse(expr) | Expr::UnaryOp { op: UnaryOperator::Not, expr } if is_postgres => {
                (Some(&**expr).filter(|expr| self.column(expr).is_some())?, flag(false))
            }
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) if is_postgres => (condition, flag(true)),
            // `FIND_IN_SET(?, a)` stands alone as a condition.
            Expr::Function(_) => (condition, Comparison::Equal(vec![Value::Unknown])),
            _ => return None,
        };
        Some((self.operand(tested)?, comparison))
    }

    /// The values of `ARRAY[1, 2]` or `'{1,2}'`.
    fn elements(&self, array: &Expr, block: BlockId) -> Option<Vec<Value>> {
        match without_brackets(array) {
            Expr::Cast { expr, .. } if matches!(without_brackets(expr), Expr::Array(_)) => self.elements(expr, block),
            Expr::Array(array) => array.elem.iter().map(|element| self.fixed_value(element, block)).collect(),
            other => Some(match self.fixed_value(other, block)? {
                Value::Text(text) => {
                    let elements = text.trim_matches(['{', '}']).split(',');
                    elements.map(|element| Value::Text(element.trim_matches('"').to_owned())).collect()
                }
                _ => vec![Value::Unknown],
            }),
        }
    }
}

/// `a = 1 OR a = 2` is `a IN (1, 2)`.
fn as_one_list(branches: &[Vec<(Operand, Comparison)>]) -> Option<(Operand, Vec<Value>)> {
    let (first, _) = branches.first()?.first()?;
    let mut all = Vec::new();
    for branch in branches {
        match &branch[..] {
            [(operand, Comparison::Equal(values))] if operand == first => all.extend(values.iter().cloned()),
            _ => return None,
        }
    }
    Some((first.clone(), all))
}
