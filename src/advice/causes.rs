//! Why one statement is slow. The main cause comes first.

use super::access::Origin;
use super::candidates::Candidate;
use super::conventions::is_identifier;
use super::model::Model;
use super::obstacle::Obstacle;
use super::planner::Plan;
use super::query::{Block, Comparison, FilterId, Form, Operand, Order, Role, SourceId, Test, Unreadable, Value, Verb};
use super::result::{Cause, Doubt, Explanation, Holder, NeededIndex, Usage};
use super::rewrite;
use super::shares::Basis;
use super::statement::{RowsRead, Statement};
use super::study::{MAX_PLAIN_JOIN_TABLES, Outcome, Study};
use crate::diagnosis::Confidence;
use crate::engine::Engine;
use crate::sql::catalog::KeyTerm;

/// From this share of a table on, a scan is about as fast as an index.
const LARGE_SHARE: f64 = 0.05;
/// An obstacle on a filter that lets more rows through than this is not what makes the statement slow.
const SELECTIVE_SHARE: f64 = 0.2;
/// Fewer cheap calls are not worth a change of the application.
const MANY_CALLS: u64 = 1000;
/// They must also make up this share of the log's calls, or else a notable share of its time.
const MANY_CALLS_SHARE: f64 = 0.2;

/// What the causes need to know beyond the statement itself.
pub struct Context<'a> {
    pub all_calls: u64,
    pub holder: &'a dyn Fn() -> Option<Holder>,
    /// It describes an index, and tells whether that is one of the proposed.
    pub needed: &'a dyn Fn(&Candidate) -> Option<NeededIndex>,
    /// The statement's plan with the proposed indexes, if they serve it.
    pub served: Option<&'a Outcome>,
}

pub fn explain(statement: &Statement, study: Option<&Study>, context: &Context) -> Vec<Explanation> {
    let mut found = Vec::new();
    let table = study.and_then(|study| study.model.table(main_source(&study.now)?)).map(|table| table.path());
    let table = table.or_else(|| Some(&statement.query.as_ref().ok()?.write.as_ref()?.table));
    if statement.mostly_waits() && statement.is_costly() {
        found.push(Explanation::new(Cause::LockWait((context.holder)()), Confidence::Confirmed, table));
    }
    let judge = study.map(|study| Judge { statement, study, model: &study.model, context });
    found.extend(judge.iter().flat_map(Judge::cures));
    if !found.is_empty() {
        return found;
    }
    let has_sizes =
        |study: &&Study| study.model.tables.iter().flatten().all(|(_, table)| table.counted_rows().is_some());
    let rows = statement.rows_read().or(study.filter(has_sizes).map(|study| study.now.rows_read));
    let is_light = !statement.is_slow() && rows.is_none_or(|rows| rows < statement.heavy_rows());
    if is_light {
        return Vec::from_iter(judge.and_then(|judge| judge.many_calls()));
    }
    let cause = match (&judge, &statement.query) {
        _ if !statement.is_costly() => return found,
        (Some(judge), _) => match judge.obstacle_in_sight().or_else(|| judge.large_read()) {
            Some(explanation) => return vec![explanation],
            None => judge.doubt(),
        },
        (None, query) => Doubt::Unreadable(query.as_ref().err().copied().unwrap_or(Unreadable::Syntax)),
    };
    vec![Explanation::new(Cause::Undetermined(cause), Confidence::Possible, table)]
}

/// The table of which the plan reads most.
fn main_source(plan: &Plan) -> Option<SourceId> {
    plan.steps.iter().rev().max_by(|a, b| a.rows_read.total_cmp(&b.rows_read)).map(|step| step.source)
}

struct Judge<'a> {
    statement: &'a Statement<'a>,
    study: &'a Study<'a>,
    model: &'a Model<'a>,
    context: &'a Context<'a>,
}

impl Judge<'_> {
    fn cures(&self) -> Vec<Explanation> {
        let study = self.study;
        let by_index =
            study.wants_index.then(|| self.by_index(self.context.served.unwrap_or(&study.indexed))).flatten();
        let is_worth_more = by_index.is_none() || study.indexed.plan.rows_read >= self.statement.scan_rows;
        let rewrites = study.rewrites.iter().filter(|_| is_worth_more);
        by_index
            .into_iter()
            .chain(rewrites.filter_map(|(obstacle, outcome)| self.by_rewrite(*obstacle, Some(outcome))))
            .collect()
    }

    fn is_defined(&self, source: SourceId) -> bool {
        self.model.table(source).is_some_and(|table| table.definition.is_some())
    }

    fn is_counted(&self) -> bool {
        matches!(self.statement.reading(), RowsRead::Counted(_))
    }

    fn explanation(
        &self,
        cause: Cause,
        confidence: Confidence,
        source: SourceId,
        outcome: Option<&Outcome>,
    ) -> Explanation {
        let table = self.model.table(source);
        // Without a count or a statistic, the estimates have no unit.
        let has_scale = self.is_counted() || table.is_some_and(|table| table.counted_rows().is_some());
        let least_rows = self.statement.rows_wanted().unwrap_or(0.0).max(1.0);
        Explanation {
            expected_rows: outcome.filter(|_| has_scale).map(|outcome| outcome.plan.rows_read.max(least_rows)),
            indexes: outcome.iter().flat_map(|outcome| &outcome.indexes).filter_map(self.context.needed).collect(),
            ..Explanation::new(cause, confidence, table.map(|table| table.path()))
        }
    }

    fn by_index(&self, outcome: &Outcome) -> Option<Explanation> {
        let model = self.model;
        let is_new = |origin: &Origin| matches!(origin, Origin::New(_));
        let steps: Vec<_> = outcome.plan.steps.iter().filter(|step| step.access.indexes.iter().any(is_new)).collect();
        let read_now = |source: SourceId| {
            self.study.now.steps.iter().filter(|step| step.source == source).map(|step| step.rows_read).sum::<f64>()
        };
        let source = steps.iter().map(|step| step.source).max_by(|&a, &b| read_now(a).total_cmp(&read_now(b)))?;
        let filters = || steps.iter().flat_map(|step| step.access.filters.iter().copied());
        let is_defined = steps.iter().all(|step| self.is_defined(step.source));
        let guessed =
            || filters().filter(|&filter| model.shares[filter].basis < Basis::Estimated && !model.is_fitted_to_result);
        let is_guessed = guessed().next().is_some();
        // Whatever an id's exact share is, it is small.
        let is_by_id = |filter: FilterId| {
            self.comparison(filter)
                .is_some_and(|(operand, test)| test.lookups().is_some() && is_identifier(&operand.column.name))
        };
        let is_selective = !is_guessed || guessed().any(is_by_id) || steps.iter().any(|step| step.ends_early);
        let is_only_table = model.query.tables().count() == 1 || self.statement.plan.is_some();
        let has_scale = self.is_counted()
            || steps.iter().all(|step| model.table(step.source).is_some_and(|table| table.counted_rows().is_some()));
        let has_sizes = model.tables.iter().flatten().all(|(_, table)| table.counted_rows().is_some());
        let is_plain_join = has_sizes && model.query.tables().count() <= MAX_PLAIN_JOIN_TABLES;
        let confidence = match (is_defined, has_scale) {
            (true, true) if !is_guessed && (is_only_table || is_plain_join) => Confidence::Confirmed,
            (true, _) => Confidence::Likely,
            (false, true) if is_selective && (is_only_table || steps.len() == 1) => Confidence::Likely,
            (false, _) => Confidence::Possible,
        };
        let is_expression =
            |index: &Candidate| index.keys.iter().any(|key| matches!(key.term, KeyTerm::Function { .. }));
        let wrapped = filters().find(|&filter| {
            model.obstacles[filter] == Some(Obstacle::Wrap) && outcome.indexes.iter().any(is_expression)
        });
        let cause = match wrapped.and_then(|filter| self.comparison(filter)) {
            Some((operand, _)) => wrapped_cause(operand),
            None => {
                Cause::MissingIndex { may_be_text: filters().find_map(|filter| self.may_be_text(filter)), is_defined }
            }
        };
        Some(self.explanation(cause, confidence, source, Some(outcome)))
            .filter(|explanation| !explanation.indexes.is_empty())
    }

    /// Long numbers that are no ids are mostly phone numbers and codes, which tables keep as strings.
    fn may_be_text(&self, filter: FilterId) -> Option<String> {
        const LEAST_DIGITS: usize = 6;
        let (operand, comparison) = self.comparison(filter)?;
        let column = &operand.column;
        let is_long_number = |value: &Value| matches!(value, Value::Number(digits) if digits.len() >= LEAST_DIGITS);
        let is_suspect = matches!(comparison, Comparison::Equal(values) if values.iter().any(is_long_number))
            && !is_identifier(&column.name);
        (is_suspect && self.model.abilities.engine == Engine::MySql && !self.is_defined(column.source))
            .then(|| column.name.clone())
    }

    fn comparison(&self, filter: FilterId) -> Option<(&Operand, &Comparison)> {
        if let Test::Compare(operand, comparison) = &self.model.query.filters[filter].test {
            Some((operand, comparison))
        } else {
            None
        }
    }

    /// The filter with that obstacle which matters most: one that the better plan uses, and else the most selective.
    fn blocked_filter(&self, obstacle: Obstacle, outcome: Option<&Outcome>) -> Option<FilterId> {
        let model = self.model;
        let blocked = (0..model.obstacles.len()).filter(|&filter| model.obstacles[filter] == Some(obstacle));
        let is_used = |filter: &FilterId| {
            outcome.is_none_or(|outcome| outcome.plan.steps.iter().any(|step| step.access.filters.contains(filter)))
        };
        blocked.filter(is_used).min_by(|&a, &b| model.share(a).total_cmp(&model.share(b)))
    }

    fn by_rewrite(&self, obstacle: Obstacle, outcome: Option<&Outcome>) -> Option<Explanation> {
        let model = self.model;
        let sure = |source: SourceId| match (self.is_defined(source), obstacle) {
            (true, _) if outcome.is_some() => Confidence::Confirmed,
            (false, Obstacle::Mismatch) if self.statement.plan.is_none() && model.abilities.engine == Engine::MySql => {
                Confidence::Possible
            }
            _ => Confidence::Likely,
        };
        if obstacle == Obstacle::Offset {
            let block = model.query.blocks.iter().max_by(|a, b| a.offset.total_cmp(&b.offset))?;
            let source = if let Order::Columns(source, _) = block.order { source } else { *block.sources.first()? };
            let explanation = self.explanation(Cause::DeepOffset, sure(source), source, outcome);
            return Some(Explanation { rewrite: rewrite::keyset(model, block), ..explanation });
        }
        let Some((operand, comparison)) =
            self.blocked_filter(obstacle, outcome).and_then(|filter| self.comparison(filter))
        else {
            let mut links = model.query.links.iter().zip(&model.link_obstacles);
            let (side, other) = links.find_map(|(link, obstacles)| {
                let side = obstacles.iter().position(|found| *found == Some(obstacle))?;
                Some((&link.sides[side], &link.sides[1 - side]))
            })?;
            let [column, other] = [side, other].map(|operand| rewrite::column_sql(model, &operand.column));
            let cause = if obstacle == Obstacle::Wrap {
                wrapped_cause(side)
            } else {
                Cause::TypeMismatch { column, other: Some(other) }
            };
            return Some(self.explanation(cause, sure(side.column.source), side.column.source, outcome));
        };
        let column = operand.column.name.clone();
        let (cause, rewrite) = match obstacle {
            Obstacle::Mismatch => {
                (Cause::TypeMismatch { column, other: None }, rewrite::typed(model, operand, comparison))
            }
            Obstacle::Wrap => (wrapped_cause(operand), rewrite::unwrapped(model, operand, comparison)),
            _ => (Cause::LeadingWildcard { column }, None),
        };
        let source = operand.column.source;
        Some(Explanation { rewrite, ..self.explanation(cause, sure(source), source, outcome) })
    }

    /// No one rewrite is estimated to cure it, but a selective condition on the table that it scans is blocked.
    fn obstacle_in_sight(&self) -> Option<Explanation> {
        let scanned = |source: SourceId| {
            let is_table = self.model.table(source).is_some_and(|table| !table.is_system);
            is_table
                && self
                    .study
                    .now
                    .steps
                    .iter()
                    .any(|step| step.source == source && step.rows_read >= self.study.now.rows_read / 4.0)
        };
        let returns_little =
            self.statement.rows_wanted().is_none_or(|rows| rows < SELECTIVE_SHARE * self.study.now.rows_read);
        let in_sight = |obstacle: &Obstacle| {
            self.blocked_filter(*obstacle, None).is_some_and(|filter| {
                self.model.share(filter) <= SELECTIVE_SHARE && scanned(self.model.query.filters[filter].source)
            })
        };
        let is_deep = self.model.query.blocks.iter().any(|block| block.offset >= self.study.now.rows_read / 2.0);
        let obstacle = Obstacle::ALL
            .into_iter()
            .find(in_sight)
            .filter(|_| returns_little)
            .or(is_deep.then_some(Obstacle::Offset))?;
        self.by_rewrite(obstacle, None)
            .filter(|_| !self.study.candidates.is_empty() || self.study.now.rows_read >= self.statement.scan_rows)
    }

    fn block_of(&self, source: SourceId) -> Option<&Block> {
        self.model.query.blocks.iter().find(|block| block.sources.contains(&source))
    }

    fn large_read(&self) -> Option<Explanation> {
        let model = self.model;
        let query = model.query;
        let source = main_source(&self.study.now)?;
        let block = self.block_of(source)?;
        let table = model.table(source).filter(|table| !table.is_view())?;
        let read = self.statement.rows_read().unwrap_or(self.study.now.rows_read);
        let returns_most = self
            .statement
            .rows_wanted()
            .is_some_and(|rows| rows >= LARGE_SHARE * read && rows >= self.statement.scan_rows);
        let filters = model.leaf_filters(source);
        let least_basis = block
            .sources
            .iter()
            .flat_map(|&source| model.leaf_filters(source))
            .map(|filter| model.shares[filter].basis)
            .min();
        let stops_early = block.grouping.is_none() && block.limit.is_some_and(|rows| rows < self.statement.scan_rows);
        let is_contradicted =
            block.grouping.is_none() && query.blocks.len() == 1 && self.statement.rows_wanted().is_some();
        let matches_many = self
            .study
            .now
            .steps
            .iter()
            .filter(|step| step.source == source)
            .any(|step| step.block_matches >= (LARGE_SHARE * model.rows[source]).min(self.statement.heavy_rows()));
        let is_told = query.unplaced_columns.is_empty()
            && filters.iter().all(|&filter| model.shares[filter].basis > Basis::Blind);
        let needs_all =
            block.other_conditions == 0 && block.sources.iter().all(|&source| query.sources[source].role != Role::Anti);
        let has_scale = self.is_counted() || table.counted_rows().is_some();
        let is_estimated = matches_many
            && is_told
            && needs_all
            && !stops_early
            && !is_contradicted
            && read >= self.statement.scan_rows;
        let confidence = match least_basis {
            _ if returns_most => Confidence::Confirmed,
            _ if !is_estimated => return None,
            Some(Basis::Blind | Basis::Guessed) if !has_scale => return None,
            Some(Basis::Blind | Basis::Guessed) => Confidence::Possible,
            _ if !has_scale => Confidence::Possible,
            _ if table.counted_rows().is_some() && query.sources.len() == 1 => Confidence::Confirmed,
            _ => Confidence::Likely,
        };
        let usage = match &query.write {
            Some(_) => Usage::Changes,
            None if query.blocks.iter().any(|block| block.grouping.is_some()) && !returns_most => Usage::Aggregates,
            None => Usage::Returns,
        };
        Some(self.explanation(Cause::LargeRead(usage), confidence, source, None))
    }

    fn many_calls(&self) -> Option<Explanation> {
        let query = self.model.query;
        let calls = self.statement.measured.calls;
        let adds_up = self.statement.is_notable() || calls as f64 >= MANY_CALLS_SHARE * self.context.all_calls as f64;
        let table =
            query.write.as_ref().map(|write| &write.table).or_else(|| query.tables().next().map(|(_, path)| path))?;
        let is_insert = query.write.as_ref().is_some_and(|write| write.verb == Verb::Insert);
        // The log does not show whether the calls come in loops or from as many requests.
        let explanation = Explanation::new(Cause::ManyCalls { is_insert }, Confidence::Likely, Some(table));
        (calls >= MANY_CALLS && adds_up).then(|| Explanation { rewrite: rewrite::batched(self.model), ..explanation })
    }

    fn doubt(&self) -> Doubt {
        let model = self.model;
        let query = model.query;
        let now = &self.study.now;
        let source = main_source(now);
        let used = now.steps.iter().find_map(|step| match step.access.indexes.first()? {
            Origin::Existing(position) => Some(&model.table(step.source)?.indexes[*position].name),
            _ => None,
        });
        let is_write = query.write.is_some() || query.locks_rows;
        let reads_little = self.statement.rows_read().is_some_and(|rows| rows < self.statement.scan_rows);
        let should_read_little = now.rows_read < self.statement.scan_rows;
        let sorts_all =
            |block: &Block| block.grouping.is_none() && block.limit.is_some() && !matches!(block.order, Order::None);
        match source {
            _ if model.tables.iter().flatten().any(|(_, table)| table.is_system) => Doubt::SystemTable,
            _ if model.tables.iter().flatten().any(|(_, table)| table.is_view()) => Doubt::View,
            _ if reads_little
                || query.tables().next().is_none()
                || (should_read_little && is_write && !self.is_counted()) =>
            {
                Doubt::ReadsLittle { is_write }
            }
            _ if !query.unplaced_columns.is_empty() => Doubt::UnplacedColumns,
            Some(source) if query.sources[source].is_hinted => Doubt::Hinted,
            _ if should_read_little && used.is_some() => {
                Doubt::IndexNotUsed(used.filter(|name| !name.is_empty()).cloned())
            }
            _ if (0..query.filters.len()).any(|filter| {
                !model.leaf_filters(query.filters[filter].source).contains(&filter) && self.comparison(filter).is_some()
            }) =>
            {
                Doubt::OrAcrossTables
            }
            Some(source) if self.block_of(source).is_some_and(sorts_all) => Doubt::SortsAll,
            _ if !self.is_counted() && source.and_then(|source| model.table(source)?.counted_rows()).is_none() => {
                Doubt::NoCounts
            }
            _ => Doubt::NoIndexHelps,
        }
    }
}

fn wrapped_cause(operand: &Operand) -> Cause {
    let wrap = operand.wrap.as_ref();
    Cause::WrappedColumn {
        column: operand.column.name.clone(),
        function: wrap.map_or("like".to_owned(), |wrap| wrap.name.clone()),
        period: wrap.and_then(|wrap| if let Form::Period(period) = wrap.form { Some(period) } else { None }),
    }
}
