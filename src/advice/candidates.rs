//! The indexes that could serve one statement: equalities first, then an order or one range.

use std::collections::BTreeMap;

use super::model::Model;
use super::obstacle::Obstacle;
use super::query::{Comparison, FilterId, Form, Order, SourceId, Test};
use super::shares::Basis;
use super::tables::{Table, TableId, plain_key};
use crate::engine::Engine;
use crate::sql::catalog::{DataType, IndexKey, KeyTerm};

/// Wider indexes cost more in writes and memory than their last columns save.
const MAX_KEYS: usize = 5;
const MAX_COVERING_KEYS: usize = 4;
const MAX_EQUALITIES: usize = 3;
const MAX_RANGES: usize = 2;
/// A column that lets more rows through than this only makes an index larger.
const MAX_USEFUL_SHARE: f64 = 0.6;
const MAX_LEADER_SHARE: f64 = 0.1;
/// An index that leaves fewer rows than this is good enough without covering the statement.
const LEAST_COVERED_SHARE: f64 = 0.02;
/// A longer text is indexed by its start on MySQL. 191 characters of utf8mb4 fit in every row format.
const MAX_WHOLE_CHARS: u32 = 255;
const PREFIX_CHARS: u32 = 191;
/// PostgreSQL refuses a row whose index entry is over about 2,700 bytes, so a column of long texts gets no B-tree.
const MAX_MEAN_BYTES: f64 = 300.0;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    pub table: TableId,
    pub keys: Vec<IndexKey>,
}

/// Whether an index with `longer` does all that one with `keys` does.
pub fn starts_with(longer: &[IndexKey], keys: &[IndexKey]) -> bool {
    let is_same = |a: &IndexKey, b: &IndexKey| match (&a.term, &b.term) {
        (KeyTerm::Column(name), _) => b.is_on(name),
        (a, b) => a == b,
    };
    let is_reversed = longer.first().zip(keys.first()).is_some_and(|(a, b)| a.is_descending != b.is_descending);
    longer.len() >= keys.len()
        && longer.iter().zip(keys).all(|(long, key)| {
            is_same(long, key)
                && (long.is_descending != key.is_descending) == is_reversed
                && long.has_pattern_ops == key.has_pattern_ops
                && long.prefix_chars.is_none_or(|chars| key.prefix_chars.is_some_and(|other| other <= chars))
        })
}

/// Those of all sources, each once and the narrowest first.
pub fn of_statement(model: &Model, removed: &[Obstacle]) -> Vec<Candidate> {
    let mut all: Vec<Candidate> =
        model.query.tables().flat_map(|(source, _)| of_source(model, source, removed)).collect();
    all.sort_by(|a, b| (a.keys.len(), a).cmp(&(b.keys.len(), b)));
    all.dedup();
    all
}

pub fn of_source(model: &Model, source: SourceId, removed: &[Obstacle]) -> Vec<Candidate> {
    let Some((id, table)) = model.tables[source].filter(|(_, table)| !table.is_view()) else { return Vec::new() };
    let maker = Maker { model, source, table, removed };
    let filters = &model.query.sources[source].filters;
    let mut lists = maker.lists(filters, true);
    for &filter in filters {
        if let Test::AnyOf(branches) = &model.query.filters[filter].test {
            lists.extend(branches.iter().take(MAX_KEYS + MAX_EQUALITIES).flat_map(|branch| maker.lists(branch, false)));
        }
    }
    let is_new =
        |keys: &Vec<IndexKey>| !keys.is_empty() && !table.indexes.iter().any(|index| starts_with(&index.keys, keys));
    lists.into_iter().map(|keys| maker.trimmed(keys)).filter(is_new).map(|keys| Candidate { table: id, keys }).collect()
}

struct Maker<'a> {
    model: &'a Model<'a>,
    source: SourceId,
    table: &'a Table<'a>,
    removed: &'a [Obstacle],
}

/// A key for one filter.
struct Tested {
    key: IndexKey,
    share: f64,
    /// It is `None` for a range.
    lookups: Option<usize>,
}

impl Maker<'_> {
    /// `None` for a column that no B-tree can hold.
    fn key(&self, name: &str) -> Option<IndexKey> {
        let Some(column) = self.table.column(name) else {
            let is_unknown = self.table.definition.is_none();
            return is_unknown.then(|| plain_key(name));
        };
        let is_long = match &column.data_type {
            DataType::Other => return None,
            DataType::Text(text) => text.max_chars.is_none_or(|chars| chars > MAX_WHOLE_CHARS),
            DataType::Binary { max_bytes } => max_bytes.is_none_or(|bytes| bytes > MAX_WHOLE_CHARS),
            _ => false,
        };
        let mean_bytes = column.statistics.as_ref().and_then(|statistics| statistics.mean_bytes);
        match self.model.abilities.engine {
            Engine::MySql => {
                Some(IndexKey { prefix_chars: is_long.then_some(PREFIX_CHARS), ..plain_key(&column.name) })
            }
            Engine::Postgres => mean_bytes.is_none_or(|bytes| bytes <= MAX_MEAN_BYTES).then(|| plain_key(&column.name)),
        }
    }

    fn tested(&self, filter: FilterId) -> Option<Tested> {
        let Test::Compare(operand, comparison) = &self.model.query.filters[filter].test else { return None };
        let is_postgres = self.model.abilities.engine == Engine::Postgres;
        let mut key = self.key(&operand.column.name)?;
        match (self.model.obstacles[filter], &operand.wrap, &key.term) {
            (None, ..) => {}
            (Some(obstacle), ..) if self.removed.contains(&obstacle) => {}
            // PostgreSQL has no other way to compare without regard to case.
            (Some(Obstacle::Wrap), Some(wrap), KeyTerm::Column(column))
                if is_postgres && wrap.form == Form::CaseFolded =>
            {
                key.term = KeyTerm::Function { name: wrap.name.clone(), column: column.clone() }
            }
            _ => return None,
        }
        key.has_pattern_ops =
            is_postgres && matches!(comparison, Comparison::Prefix(_)) && !self.model.sorts_by_bytes(&operand.column);
        let data_type = self.table.column(&operand.column.name).map(|column| &column.data_type);
        if key.has_pattern_ops && matches!(data_type, Some(DataType::Text(text)) if text.is_padded) {
            return None;
        }
        let share = self.model.share(filter);
        let may_be_rare = comparison.lookups().is_some() && self.model.shares[filter].basis == Basis::Guessed;
        (share <= MAX_USEFUL_SHARE || may_be_rare).then(|| Tested { key, share, lookups: comparison.lookups() })
    }

    fn lists(&self, filters: &[FilterId], is_whole_source: bool) -> Vec<Vec<IndexKey>> {
        let mut tested: Vec<Tested> = filters.iter().filter_map(|&filter| self.tested(filter)).collect();
        tested.sort_by(|a, b| a.share.total_cmp(&b.share));
        let keys = |is_wanted: fn(Option<usize>) -> bool, most: usize| -> Vec<IndexKey> {
            tested.iter().filter(|test| is_wanted(test.lookups)).take(most).map(|test| test.key.clone()).collect()
        };
        let share_of = |key: &IndexKey| tested.iter().find(|test| test.key == *key).map_or(1.0, |test| test.share);
        let equal = keys(|lookups| lookups.is_some(), MAX_EQUALITIES);
        // A list of values before the order's columns would break the order.
        let fixed = keys(|lookups| lookups == Some(1), MAX_EQUALITIES);
        let ranges = keys(|lookups| lookups.is_none(), MAX_RANGES);
        let mut heads = vec![Vec::new(), fixed];
        // A flag leads an index only where nothing better does, or where statistics can show that this harms less.
        let leads = |key: &&IndexKey| {
            Some(*key) == equal.first() || share_of(key) <= MAX_LEADER_SHARE || self.table.counted_rows().is_some()
        };
        for leader in equal.iter().filter(leads) {
            heads.extend([vec![leader.clone()], [std::slice::from_ref(leader), &equal].concat()]);
        }
        let mut tails: Vec<Vec<IndexKey>> =
            [Vec::new()].into_iter().chain(ranges.into_iter().map(|key| vec![key])).collect();
        if is_whole_source {
            for joined in self.join_keys() {
                let is_key =
                    joined.iter().flat_map(|key| key.term.columns()).any(|column| self.table.is_unique(column));
                heads.extend((!is_key).then(|| [[&joined[..], &equal].concat(), joined]).into_iter().flatten());
            }
            tails.extend(self.order_keys());
        }
        let mut lists: Vec<Vec<IndexKey>> =
            heads.iter().flat_map(|head| tails.iter().map(move |tail| [&head[..], tail].concat())).collect();
        lists.iter_mut().for_each(without_repeats);
        lists.sort();
        lists.dedup();
        let leaves_many = |keys: &[IndexKey]| {
            let is_measured = self.table.counted_rows().is_some() || keys.iter().all(|key| share_of(key) < 1.0);
            is_measured && keys.iter().map(share_of).product::<f64>() >= LEAST_COVERED_SHARE
        };
        let covering: Vec<_> = lists
            .iter()
            .filter(|keys| is_whole_source && leaves_many(keys))
            .filter_map(|keys| self.covering(keys))
            .collect();
        lists.into_iter().chain(covering).collect()
    }

    /// The columns by which each other source can reach this one, and each of them alone.
    fn join_keys(&self) -> Vec<Vec<IndexKey>> {
        let mut by_partner = BTreeMap::<SourceId, Vec<IndexKey>>::new();
        for (link, obstacles) in self.model.query.links.iter().zip(&self.model.link_obstacles) {
            let Some(side) = link.sides.iter().position(|side| side.column.source == self.source) else { continue };
            if obstacles[side].is_none_or(|obstacle| self.removed.contains(&obstacle)) {
                by_partner
                    .entry(link.sides[1 - side].column.source)
                    .or_default()
                    .extend(self.key(&link.sides[side].column.name));
            }
        }
        let singles: Vec<_> = by_partner.values().flatten().map(|key| vec![key.clone()]).collect();
        by_partner.into_values().filter(|keys| keys.len() > 1).chain(singles).collect()
    }

    fn order_keys(&self) -> Option<Vec<IndexKey>> {
        let block = self.model.query.blocks.iter().find(|block| block.sources.contains(&self.source))?;
        let columns: Vec<(&str, bool)> = match (&block.grouping, &block.order) {
            (Some(grouping), _) if grouping.needs_only_ends && block.sources.len() == 1 => grouping
                .columns
                .as_ref()?
                .iter()
                .chain(&grouping.extreme)
                .map(|column| (column.name.as_str(), false))
                .collect(),
            (None, Order::Columns(source, columns)) if *source == self.source && block.limit.is_some() => {
                columns.iter().map(|(name, descends)| (name.as_str(), *descends)).collect()
            }
            _ => return None,
        };
        let is_mixed = columns.windows(2).any(|pair| pair[0].1 != pair[1].1);
        if is_mixed && !self.model.abilities.has_descending_keys {
            return None;
        }
        columns
            .into_iter()
            .map(|(name, descends)| Some(IndexKey { is_descending: descends && is_mixed, ..self.key(name)? }))
            .collect()
    }

    /// With the other columns that the statement names, the server need not fetch any row.
    fn covering(&self, keys: &[IndexKey]) -> Option<Vec<IndexKey>> {
        /// A longer text would make the index nearly as large as the table.
        const MAX_CARRIED_CHARS: u32 = 64;
        let source = &self.model.query.sources[self.source];
        let carried = if self.model.abilities.engine == Engine::MySql { self.table.primary_key() } else { &[] };
        let lacking: Vec<&String> =
            source.columns.iter().filter(|name| !keys.iter().chain(carried).any(|key| key.is_on(name))).collect();
        if keys.is_empty()
            || lacking.is_empty()
            || source.needs_whole_row
            || keys.len() + lacking.len() > MAX_COVERING_KEYS
        {
            return None;
        }
        let is_narrow = |name: &str| match self.table.column(name).map(|column| &column.data_type) {
            Some(DataType::Text(text)) => text.max_chars.is_some_and(|chars| chars <= MAX_CARRIED_CHARS),
            Some(DataType::Binary { .. }) => false,
            Some(_) => true,
            None => self.model.query.key_columns(self.source).any(|column| column == name),
        };
        let added = lacking.into_iter().map(|name| self.key(name).filter(|_| is_narrow(name)));
        keys.iter().cloned().map(Some).chain(added).collect()
    }

    /// InnoDB adds the primary key to each index by itself.
    fn trimmed(&self, mut keys: Vec<IndexKey>) -> Vec<IndexKey> {
        keys.truncate(MAX_KEYS);
        let primary = self.table.primary_key();
        let is_implicit = self.model.abilities.engine == Engine::MySql
            && self.table.definition.is_some()
            && keys.iter().all(|key| !key.is_descending)
            && keys.len() > primary.len()
            && keys.ends_with(primary);
        keys.truncate(keys.len() - if is_implicit { primary.len() } else { 0 });
        keys
    }
}

fn without_repeats(keys: &mut Vec<IndexKey>) {
    let mut seen = Vec::new();
    keys.retain(|key| {
        let is_first = !seen.contains(&key.term);
        seen.push(key.term.clone());
        is_first
    });
}
