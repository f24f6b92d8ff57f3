//! One statement with an estimate for each of its parts. The planner reads it, and `fitting.rs` corrects it by the log.

use super::candidates::Candidate;
use super::conventions::{is_category, is_identifier};
use super::obstacle::{self, Obstacle};
use super::query::{Comparison, FilterId, Query, SourceId, Test};
use super::shares::{Basis, COMMON_KIND, FLAG, OPAQUE, Purpose, Share, Tested};
use super::statement::{RowsRead, Statement};
use super::tables::{Table, TableId, Tables};
use crate::engine::{Engine, Product, Version};

/// A function or a list of values yields few rows.
const UNKNOWN_SOURCE_ROWS: f64 = 10.0;
/// Without statistics, each value of a join column that is not unique is taken to stand in so many rows.
const USUAL_FAN_OUT: f64 = 10.0;

/// What the server's planner can do.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub engine: Engine,
    pub has_hash_join: bool,
    pub has_descending_keys: bool,
}

impl Abilities {
    /// A server of unknown version is taken for a current one. MariaDB has hash joins, but not by default.
    pub fn new(engine: Engine, version: Option<Version>, is_mariadb: bool) -> Self {
        let (has_hash_join, has_descending_keys) = match version.filter(|_| engine == Engine::MySql) {
            Some(Version { product: Product::MariaDb, numbers }) => (false, numbers >= [10, 8, 0]),
            Some(Version { product: Product::MySql, numbers }) => (numbers >= [8, 0, 18], numbers >= [8, 0, 0]),
            Some(Version { product: Product::TiDb, .. }) => (true, false),
            None => (!is_mariadb, true),
        };
        Self { engine, has_hash_join, has_descending_keys }
    }
}

/// Each list is by the source's, the filter's or the link's position in the query.
#[derive(Clone)]
pub struct Model<'a> {
    pub query: &'a Query,
    pub abilities: Abilities,
    pub tables: Vec<Option<(TableId, &'a Table<'a>)>>,
    pub rows: Vec<f64>,
    pub shares: Vec<Share>,
    pub obstacles: Vec<Option<Obstacle>>,
    pub link_obstacles: Vec<[Option<Obstacle>; 2]>,
    /// The indexes that the log shows some table without a definition to have, or ones as good.
    pub implied: Vec<Candidate>,
    /// The longest call has a greater offset than the usual one.
    pub max_offset: f64,
    /// The rows that it returned show how many match all its conditions together.
    pub is_fitted_to_result: bool,
}

impl<'a> Model<'a> {
    pub fn new(statement: &Statement, query: &'a Query, all_tables: &'a Tables<'a>, abilities: Abilities) -> Self {
        let table_of =
            |source: &super::query::Source| all_tables.id(source.table()?).map(|id| (id, &all_tables.all[id]));
        let tables: Vec<_> = query.sources.iter().map(table_of).collect();
        let own_rows = statement.reading().rows().filter(|_| query.tables().count() == 1);
        let rows_of = |table: &Option<(TableId, &Table)>| match table {
            // An unknown index may already spare it most of the table, so a new one must beat what it reads now.
            Some((_, table)) if table.definition.is_none() && own_rows.is_some() => own_rows.unwrap_or_default(),
            Some((_, table)) => table.rows().unwrap_or(statement.scan_rows / 2.0),
            None => UNKNOWN_SOURCE_ROWS,
        };
        let mut model = Self {
            query,
            abilities,
            rows: tables.iter().map(rows_of).collect(),
            tables,
            shares: Vec::new(),
            obstacles: Vec::new(),
            link_obstacles: Vec::new(),
            implied: Vec::new(),
            is_fitted_to_result: false,
            max_offset: if let RowsRead::Counted(rows) = statement.reading() { rows } else { f64::MAX },
        };
        model.shares = (0..query.filters.len()).map(|filter| model.first_share(filter)).collect();
        model.soften_guesses();
        model.sharpen_lookups();
        model.obstacles = (0..query.filters.len()).map(|filter| model.first_obstacle(filter)).collect();
        let of_link = |link: &super::query::Link| {
            let [left, right] = link.sides.each_ref().map(|side| (side, model.table(side.column.source)));
            [obstacle::of_link(left, right, abilities.engine), obstacle::of_link(right, left, abilities.engine)]
        };
        model.link_obstacles = query.links.iter().map(of_link).collect();
        model
    }

    pub fn table(&self, source: SourceId) -> Option<&'a Table<'a>> {
        self.tables[source].map(|(_, table)| table)
    }

    fn first_share(&self, id: FilterId) -> Share {
        let filter = &self.query.filters[id];
        let Test::Compare(operand, comparison) = &filter.test else {
            return Share { value: OPAQUE, basis: Basis::Blind };
        };
        let block = self.query.blocks.iter().find(|block| block.sources.contains(&filter.source));
        let purpose = match block {
            Some(block) if block.grouping.is_some() => Purpose::Total,
            Some(block) if block.limit.is_some() => Purpose::Page,
            _ => Purpose::Rows,
        };
        Tested::new(operand, self.table(filter.source), self.rows[filter.source], purpose).share(comparison)
    }

    /// People narrow a page down until it still has results, so each further broad filter removes less than it would alone.
    fn soften_guesses(&mut self) {
        const BROAD_SHARE: f64 = 0.1;
        let pages = self.query.blocks.iter().filter(|block| block.limit.is_some() && block.grouping.is_none());
        for &source in pages.flat_map(|block| &block.sources) {
            let is_broad = |filter: &FilterId| {
                self.shares[*filter].basis == Basis::Guessed && self.shares[*filter].value >= BROAD_SHARE
            };
            let mut broad: Vec<FilterId> =
                self.query.sources[source].filters.iter().copied().filter(is_broad).collect();
            broad.sort_by(|&a, &b| self.shares[a].value.total_cmp(&self.shares[b].value));
            for (filter, rank) in broad.into_iter().zip(0..) {
                self.shares[filter].value = self.shares[filter].value.powf(0.5_f64.powi(rank));
            }
        }
    }

    /// The guess for an id is generous, so that its index gets the statement's other columns. Where there are none, it
    /// would only hide that a join follows few rows.
    fn sharpen_lookups(&mut self) {
        const SHARPER: f64 = 0.05;
        let joins = self.query.blocks.iter().filter(|block| block.sources.len() > 1 && block.limit.is_none());
        for &source in joins.flat_map(|block| &block.sources) {
            let mut narrow =
                self.query.sources[source].filters.iter().filter(|&&filter| self.shares[filter].value < FLAG);
            if let (Some(&filter), None) = (narrow.next(), narrow.next())
                && let Test::Compare(operand, Comparison::Equal(_)) = &self.query.filters[filter].test
                && self.shares[filter].basis == Basis::Guessed
                && is_identifier(&operand.column.name)
            {
                self.shares[filter].value *= SHARPER;
            }
        }
    }

    fn first_obstacle(&self, id: FilterId) -> Option<Obstacle> {
        let filter = &self.query.filters[id];
        let Test::Compare(operand, comparison) = &filter.test else { return None };
        obstacle::of_filter(operand, comparison, self.table(filter.source), self.abilities.engine)
    }

    pub fn share(&self, filter: FilterId) -> f64 {
        match &self.query.filters[filter].test {
            Test::AnyOf(branches) => branches.iter().map(|branch| self.joint_share(branch)).sum::<f64>().min(1.0),
            _ => self.shares[filter].value,
        }
    }

    pub fn joint_share(&self, filters: &[FilterId]) -> f64 {
        filters.iter().map(|&filter| self.share(filter)).product()
    }

    /// The share of a source's rows that pass all its filters.
    pub fn source_share(&self, source: SourceId) -> f64 {
        self.joint_share(&self.query.sources[source].filters)
    }

    /// A source's filters with each OR replaced by the filters of its branches.
    pub fn leaf_filters(&self, source: SourceId) -> Vec<FilterId> {
        let leaves = |&filter: &FilterId| match &self.query.filters[filter].test {
            Test::AnyOf(branches) => branches.concat(),
            _ => vec![filter],
        };
        self.query.sources[source].filters.iter().flat_map(leaves).collect()
    }

    /// The distinct values of a join column. It is 1 for a subquery, so that the other side decides.
    pub fn distinct(&self, source: SourceId, column: &str) -> f64 {
        let Some(table) = self.table(source) else { return 1.0 };
        let counted = table.column(column).and_then(|column| Some(column.statistics.as_ref()?.distinct));
        match counted.filter(|&distinct| distinct >= 1.0) {
            _ if table.is_unique(column) => self.rows[source],
            Some(distinct) => distinct,
            None if is_category(column) => 1.0 / COMMON_KIND,
            None => self.rows[source] / USUAL_FAN_OUT,
        }
        .max(1.0)
    }
}
