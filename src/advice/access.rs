//! The ways to read one table, and what each costs. The unit of cost is one row of a full scan.

use super::candidates::Candidate;
use super::conventions::{is_category, is_identifier};
use super::model::Model;
use super::obstacle::Obstacle;
use super::query::{Comparison, FilterId, Form, Operand, Period, SourceId, Test};
use super::shares::{Basis, COMMON_KIND, FLAG, Share};
use crate::engine::Engine;
use crate::sql::catalog::{DataType, IndexKey, IndexMethod, KeyTerm};

/// The descent from an index's root, for each value that is looked up.
const DESCENT: f64 = 15.0;
const ENTRY: f64 = 0.8;
/// Fetching a row that an index points to. An index that left 29% of the rows to fetch doubled a statement's time.
const FETCH: f64 = 5.0;
/// Rows are mostly stored in the order of their times, so a range of times fetches from few pages.
const FETCH_BY_TIME: f64 = 2.5;
/// Of two new indexes that are nearly as good, the one with fewer columns wins.
pub const COLUMN_PENALTY: f64 = 0.02;

/// The changes that a plan may count on.
#[derive(Clone, Copy, Default)]
pub struct WhatIf<'a> {
    pub indexes: &'a [&'a Candidate],
    pub removed: &'a [Obstacle],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// A position in the table's indexes.
    Existing(usize),
    Implied,
    /// A position in `WhatIf::indexes`.
    New(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Access {
    pub cost: f64,
    /// What it would cost more if a guess is wrong. No limit shortens that.
    pub risk: f64,
    pub rows_read: f64,
    /// The filters that an index answers.
    pub filters: Vec<FilterId>,
    /// It is empty for a full scan.
    pub indexes: Vec<Origin>,
    pub uses_join: bool,
    pub is_unique: bool,
    /// It looks up one value of its first key. MySQL takes such an index over a scan however many rows match.
    pub is_lookup: bool,
    pub is_ordered: bool,
}

/// A column whose value a joined row gives.
pub struct JoinKey<'a> {
    pub column: &'a str,
    /// The share of the table's rows that one such value has.
    pub share: f64,
    pub is_usable: bool,
}

/// The rows that one joined row matches, as a share. The columns of a composite key are far from independent, so
/// the share is no less than `least`.
pub fn join_share<'k>(keys: impl Iterator<Item = &'k JoinKey<'k>>, least: f64) -> f64 {
    let (product, smallest) =
        keys.fold((1.0, 1.0_f64), |(product, smallest), key| (product * key.share, smallest.min(key.share)));
    f64::max(product, least.min(smallest))
}

struct IndexView<'a> {
    origin: Origin,
    keys: &'a [IndexKey],
    included: &'a [String],
    is_unique: bool,
    /// The index holds the rows themselves, as InnoDB's primary key does.
    is_clustered: bool,
    is_sorted: bool,
}

/// What is asked of one source.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub model: &'a Model<'a>,
    pub what_if: WhatIf<'a>,
    pub source: SourceId,
    pub join_keys: &'a [JoinKey<'a>],
    pub least_join_share: f64,
    pub order: &'a [(String, bool)],
}

impl<'a> Request<'a> {
    /// Every way through indexes.
    pub fn accesses(&self) -> Vec<Access> {
        let filters = &self.model.query.sources[self.source].filters;
        let mut all: Vec<Access> = self.indexes().filter_map(|index| self.through(&index, filters)).collect();
        for &filter in filters {
            if let Test::AnyOf(branches) = &self.model.query.filters[filter].test {
                all.extend(self.union(branches, filters));
            }
        }
        all
    }

    /// Each branch of an OR needs an index, or the server scans the table for them all.
    fn union(&self, branches: &[Vec<FilterId>], others: &[FilterId]) -> Option<Access> {
        /// A longer OR is a list in disguise, whose first branches stand for the rest.
        const MAX_BRANCHES: usize = 8;
        let unordered = Request { order: &[], join_keys: &[], ..*self };
        let weight = branches.len() as f64 / branches.len().min(MAX_BRANCHES) as f64;
        let mut union = Access::default();
        for branch in branches.iter().take(MAX_BRANCHES) {
            let filters = [branch, others].concat();
            let ways = self.indexes().filter_map(|index| unordered.through(&index, &filters));
            let best = cheapest(ways.filter(|way| way.filters.iter().any(|filter| branch.contains(filter))))?;
            union.cost += weight * best.cost;
            union.risk += best.risk;
            union.rows_read += weight * best.rows_read;
            union.filters.extend(best.filters);
            union.indexes.extend(best.indexes);
        }
        Some(union)
    }

    fn indexes(&self) -> impl Iterator<Item = IndexView<'a>> {
        let Self { model, source, what_if, .. } = *self;
        let table = model.tables[source];
        let existing =
            table.into_iter().flat_map(|(_, table)| table.indexes.iter().enumerate()).map(move |(position, index)| {
                IndexView {
                    origin: Origin::Existing(position),
                    keys: &index.keys,
                    included: &index.included,
                    is_unique: index.is_unique,
                    is_clustered: index.is_primary && model.abilities.engine == Engine::MySql,
                    is_sorted: index.method == IndexMethod::BTree,
                }
            });
        let takes_new = !model.query.sources[source].is_hinted;
        let new = what_if
            .indexes
            .iter()
            .enumerate()
            .filter(move |_| takes_new)
            .map(|(position, index)| (Origin::New(position), *index));
        let others = model.implied.iter().map(|index| (Origin::Implied, index)).chain(new);
        let on_table = others.filter(move |(_, index)| Some(index.table) == table.map(|(id, _)| id));
        existing.chain(on_table.map(|(origin, index)| IndexView {
            origin,
            keys: &index.keys,
            included: &[],
            is_unique: false,
            is_clustered: false,
            is_sorted: true,
        }))
    }

    /// The comparison of `filter`, if `key` can answer it.
    fn answered(&self, filter: FilterId, key: &IndexKey) -> Option<&'a Comparison> {
        let Test::Compare(operand, comparison) = &self.model.query.filters[filter].test else { return None };
        let obstacle = self.model.obstacles[filter];
        let is_on_key = match &key.term {
            KeyTerm::Column(name) => {
                name.eq_ignore_ascii_case(&operand.column.name)
                    && obstacle.is_none_or(|obstacle| self.what_if.removed.contains(&obstacle))
            }
            KeyTerm::Function { name, column } => {
                column.eq_ignore_ascii_case(&operand.column.name)
                    && obstacle == Some(Obstacle::Wrap)
                    && is_function(operand, name)
            }
            KeyTerm::Expression { .. } => false,
        };
        let is_postgres = self.model.abilities.engine == Engine::Postgres;
        let suits_key = is_on_key
            && match comparison {
                Comparison::Prefix(_) if is_postgres => {
                    key.has_pattern_ops || self.model.sorts_by_bytes(&operand.column)
                }
                Comparison::Range { .. } => !key.has_pattern_ops,
                Comparison::NotEqual(_) => !is_postgres,
                _ => true,
            };
        suits_key.then_some(comparison)
    }

    fn through(&self, index: &IndexView, filters: &[FilterId]) -> Option<Access> {
        let model = self.model;
        let mut access = Access { indexes: vec![index.origin], ..Access::default() };
        let mut joined = Vec::new();
        let mut lookups = 1.0;
        let mut equal_keys = 0;
        // The index is in the order of the keys after those that have one value.
        let mut fixed_keys = 0;
        for key in index.keys {
            let answered = || filters.iter().filter_map(|&filter| Some((filter, self.answered(filter, key)?)));
            let equality = answered().find_map(|(filter, comparison)| Some((filter, comparison.lookups()?)));
            let join_key = self.join_keys.iter().find(|join_key| join_key.is_usable && key.is_on(join_key.column));
            match (equality, join_key) {
                (_, Some(join_key)) => joined.push(join_key),
                (Some((filter, count)), None) => {
                    access.filters.push(filter);
                    lookups *= count as f64;
                }
                (None, None) => {
                    access.filters.extend(answered().map(|(filter, _)| filter).filter(|_| index.is_sorted).take(1));
                    break;
                }
            }
            equal_keys += 1;
            fixed_keys += usize::from(lookups <= 1.0);
        }
        access.uses_join = !joined.is_empty();
        access.is_lookup = fixed_keys > 0;
        access.is_ordered = index.is_sorted && self.gives_order(index, fixed_keys);
        if access.filters.is_empty() && !access.uses_join && !access.is_ordered {
            return None;
        }
        access.is_unique = index.is_unique && equal_keys == index.keys.len();
        let share = model.joint_share(&access.filters) * join_share(joined.into_iter(), self.least_join_share);
        let entries = (model.rows[self.source] * share).min(if access.is_unique { lookups } else { f64::MAX });
        let is_tested_in_index = |filter: &&FilterId| {
            !access.filters.contains(filter) && index.keys.iter().any(|key| self.answered(**filter, key).is_some())
        };
        let fetched =
            entries * filters.iter().filter(is_tested_in_index).map(|&filter| model.share(filter)).product::<f64>();
        access.rows_read = entries;
        access.cost = lookups * DESCENT
            + if index.is_clustered { entries } else { entries * ENTRY + fetched * self.fetch_cost(index) };
        if let Origin::New(_) = index.origin {
            access.cost *= 1.0 + COLUMN_PENALTY * index.keys.len() as f64;
            access.risk = self.risk(&access, filters);
        }
        Some(access)
    }

    /// Where the shares are guesses, an equality that the index lacks may be the one that finds the rows. That cannot be
    /// so beside an id. An order with a limit finds a common kind soon, but not an id or a state, whose rare values lie
    /// together. And for an equality that has an index already, the server may keep to that one.
    fn risk(&self, access: &Access, filters: &[FilterId]) -> f64 {
        /// This share of a scan is enough to prefer the index with one more column.
        const RISK: f64 = 0.05;
        /// This is enough for one statement, and too little to keep several from sharing an index.
        const SMALL_RISK: f64 = 0.035;
        /// This only settles a tie, for the index that starts with the more selective column.
        const LEADER_RISK: f64 = 0.001;
        let model = self.model;
        let equality = |filter: &FilterId| match &model.query.filters[*filter].test {
            Test::Compare(operand, comparison) if model.obstacles[*filter].is_none() => {
                comparison.lookups().map(|_| operand.column.name.as_str())
            }
            _ => None,
        };
        let risk_without = |filter: &FilterId| {
            let Some(column) = equality(filter).filter(|_| !access.filters.contains(filter)) else { return 0.0 };
            let Share { value, basis } = model.shares[*filter];
            let is_found_soon = access.is_ordered && (COMMON_KIND..FLAG).contains(&value) && !is_category(column);
            match model.table(self.source) {
                Some(table) if access.is_ordered && table.has_index_on(column) => RISK * FETCH,
                _ if basis == Basis::Guessed => {
                    if is_found_soon {
                        SMALL_RISK
                    } else {
                        RISK
                    }
                }
                _ => 0.0,
            }
        };
        let has_id = access.uses_join || access.filters.iter().filter_map(equality).any(is_identifier);
        let leader_share = access.filters.first().map_or(0.0, |&filter| model.share(filter));
        let risk = if has_id { 0.0 } else { filters.iter().map(risk_without).fold(0.0, f64::max) };
        // Beside an index that lacks the order, a server may walk another one that has only the order.
        let lacks_order = !self.order.is_empty() && !access.is_ordered && access.is_lookup;
        let risk = risk.max(if lacks_order { RISK } else { 0.0 });
        model.rows[self.source] * (risk + LEADER_RISK * leader_share)
    }

    /// InnoDB's secondary indexes end with the primary key.
    fn hidden_keys(&self, index: &IndexView) -> &'a [IndexKey] {
        let has_them = self.model.abilities.engine == Engine::MySql && !index.is_clustered;
        self.model.table(self.source).filter(|_| has_them).map_or(&[], |table| table.primary_key())
    }

    fn fetch_cost(&self, index: &IndexView) -> f64 {
        let source = &self.model.query.sources[self.source];
        let has = |column: &String| {
            index.keys.iter().chain(self.hidden_keys(index)).any(|key| key.is_on(column) && key.prefix_chars.is_none())
                || index.included.iter().any(|name| name.eq_ignore_ascii_case(column))
        };
        let leader = match (index.keys.first().map(|key| &key.term), self.model.table(self.source)) {
            (Some(KeyTerm::Column(name)), Some(table)) => table.column(name).map(|column| &column.data_type),
            _ => None,
        };
        match leader {
            _ if !source.needs_whole_row && source.columns.iter().all(has) => 0.0,
            Some(DataType::Timestamp { .. } | DataType::Date) => FETCH_BY_TIME,
            _ => FETCH,
        }
    }

    /// An index can be read forwards or backwards.
    fn gives_order(&self, index: &IndexView, fixed_keys: usize) -> bool {
        let (fixed, free) = index.keys.split_at(fixed_keys);
        let mut keys = free.iter().chain(self.hidden_keys(index));
        let mut is_backwards = None;
        let mut wanted = self.order.iter().filter(|(column, _)| !fixed.iter().any(|key| key.is_on(column)));
        !self.order.is_empty()
            && wanted.all(|(column, descends)| {
                keys.next().is_some_and(|key| {
                    let is_reversed = *descends != (key.is_descending && self.model.abilities.has_descending_keys);
                    key.is_on(column)
                        && key.prefix_chars.is_none()
                        && !key.has_pattern_ops
                        && *is_backwards.get_or_insert(is_reversed) == is_reversed
                })
            })
    }
}

fn is_function(operand: &Operand, function: &str) -> bool {
    operand.wrap.as_ref().is_some_and(|wrap| {
        wrap.name == function || (function == "date" && wrap.name == "cast" && wrap.form == Form::Period(Period::Day))
    })
}

/// Of accesses that cost the same, the first wins.
pub fn cheapest(accesses: impl Iterator<Item = Access>) -> Option<Access> {
    accesses.reduce(|best, next| if next.cost + next.risk < best.cost + best.risk { next } else { best })
}

impl Model<'_> {
    /// In PostgreSQL's collation C, a plain index serves a prefix LIKE.
    pub fn sorts_by_bytes(&self, column: &super::query::Column) -> bool {
        let data_type =
            self.table(column.source).and_then(|table| table.column(&column.name)).map(|column| &column.data_type);
        matches!(data_type, Some(DataType::Text(text)) if matches!(text.collation.as_deref(), Some("C" | "POSIX")))
    }
}
