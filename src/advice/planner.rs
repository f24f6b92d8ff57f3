//! The plan that a server would likely choose with a given set of indexes. Only the ratio of two plans' costs is used.

use super::access::{Access, JoinKey, Origin, Request, WhatIf, cheapest, join_share};
use super::model::Model;
use super::obstacle::Obstacle;
use super::query::{Block, BlockId, Grouping, Order, Relation, Role, SourceId, Test};
use super::shares::OPAQUE;
use crate::engine::Engine;

/// What any call costs, in rows of a full scan.
const CALL: f64 = 100.0;
/// Each matching row is then sorted, grouped or sent.
const OUTPUT: f64 = 1.5;
/// It costs far less where it is only added to one total.
const TOTAL: f64 = 0.3;
/// A block nested loop compares each pair of rows in memory.
const PAIR: f64 = 0.2;
/// With its default costs, PostgreSQL joins through an index only while that fetches less than this share of a table.
const POSTGRES_LOOP_SHARE: f64 = 0.015;
/// A join of more tables is tried only from those with the fewest matching rows.
const MAX_DRIVERS: usize = 6;
/// So many rows are taken to make a group where no statistic tells.
const USUAL_GROUP_ROWS: f64 = 10.0;
/// A loose index scan descends once for each group.
const LOOSE_STEP: f64 = 20.0;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub cost: f64,
    pub rows_read: f64,
    /// The rows that pass every condition, before any grouping or limit.
    pub rows_matched: f64,
    rows_out: f64,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub source: SourceId,
    pub access: Access,
    /// Over the whole call.
    pub rows_read: f64,
    /// The LIMIT ends it.
    pub ends_early: bool,
    /// The rows that pass every condition of its block.
    pub block_matches: f64,
}

impl Plan {
    /// The positions in `WhatIf::indexes` of those that it uses, each once.
    pub fn new_indexes(&self) -> Vec<usize> {
        let origins = self.steps.iter().flat_map(|step| &step.access.indexes);
        let mut positions: Vec<usize> = origins
            .filter_map(|origin| if let Origin::New(position) = origin { Some(*position) } else { None })
            .collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }

    fn add_step(&mut self, source: SourceId, access: Access, times: f64, ends_early: bool) {
        self.cost += access.cost * times + access.risk;
        self.rows_read += access.rows_read * times;
        self.steps.push(Step { source, rows_read: access.rows_read * times, access, ends_early, block_matches: 0.0 });
    }

    fn add_plan(&mut self, other: Self, times: f64) {
        self.cost += other.cost * times;
        self.rows_read += other.rows_read * times;
        self.steps.extend(other.steps.into_iter().map(|step| Step { rows_read: step.rows_read * times, ..step }));
    }
}

pub fn plan(model: &Model, what_if: WhatIf) -> Plan {
    let mut plan = Plan { cost: CALL, ..Plan::default() };
    for &root in &model.query.roots {
        let part = block_plan(model, what_if, root);
        plan.rows_matched += part.rows_matched;
        plan.add_plan(part, 1.0);
    }
    plan
}

fn block_plan(model: &Model, what_if: WhatIf, id: BlockId) -> Plan {
    let block = &model.query.blocks[id];
    let mut inputs = Plan::default();
    let mut rows = model.rows.clone();
    for &source in &block.sources {
        if let Relation::Derived(branches) = &model.query.sources[source].relation {
            let parts: Vec<Plan> = branches.iter().map(|&branch| block_plan(model, what_if, branch)).collect();
            rows[source] = parts.iter().map(|part| part.rows_out).sum::<f64>().max(1.0);
            parts.into_iter().for_each(|part| inputs.add_plan(part, 1.0));
        }
    }
    let mut repeated = Plan::default();
    for subquery in &block.subqueries {
        let part = block_plan(model, what_if, subquery.block);
        if subquery.is_correlated { &mut repeated } else { &mut inputs }.add_plan(part, 1.0);
    }
    let join = Join { model, what_if, block, rows, repeated };
    let mut plan = join.best();
    plan.add_plan(inputs, 1.0);
    plan
}

/// The rows after which a block can stop, and the order in which it must find them.
struct Goal {
    rows: f64,
    order: Option<(SourceId, Vec<(String, bool)>)>,
}

struct Join<'a> {
    model: &'a Model<'a>,
    what_if: WhatIf<'a>,
    block: &'a Block,
    /// As in the model, with the results of the derived sources.
    rows: Vec<f64>,
    /// The correlated subqueries, for one row.
    repeated: Plan,
}

impl<'a> Join<'a> {
    fn role(&self, source: SourceId) -> Role {
        self.model.query.sources[source].role
    }

    fn is_movable(&self, source: SourceId) -> bool {
        matches!(self.role(source), Role::Inner | Role::Semi)
    }

    fn matching_rows(&self, source: SourceId) -> f64 {
        self.rows[source] * self.model.source_share(source)
    }

    fn goal(&self) -> Option<Goal> {
        let block = self.block;
        let offset = if self.what_if.removed.contains(&Obstacle::Offset) {
            0.0
        } else {
            block.offset.min(self.model.max_offset)
        };
        match (&block.grouping, &block.order) {
            (Some(Grouping { columns: Some(groups), extreme: Some(column), .. }), _)
                if groups.is_empty() && block.sources.len() == 1 =>
            {
                Some(Goal { rows: 1.0, order: Some((column.source, vec![(column.name.clone(), false)])) })
            }
            (Some(_), _) | (_, Order::Other) => None,
            (None, Order::None) => Some(Goal { rows: block.limit? + offset, order: None }),
            (None, Order::Columns(source, columns)) => {
                Some(Goal { rows: block.limit? + offset, order: Some((*source, columns.clone())) })
            }
        }
    }

    fn best(&self) -> Plan {
        let sources = &self.block.sources;
        let goal = self.goal();
        let mut drivers: Vec<SourceId> = sources.iter().copied().filter(|&source| self.is_movable(source)).collect();
        drivers.sort_by(|&a, &b| self.matching_rows(a).total_cmp(&self.matching_rows(b)));
        let orders = |source: SourceId| {
            goal.as_ref().and_then(|goal| goal.order.as_ref()).is_some_and(|(owner, _)| *owner == source)
        };
        let tried = drivers
            .iter()
            .enumerate()
            .filter(|&(position, &source)| position < MAX_DRIVERS || orders(source))
            .map(|(_, source)| source);
        let plans = tried
            .chain(sources.first().filter(|_| drivers.is_empty()))
            .map(|&driver| self.driven_by(driver, goal.as_ref()));
        let best = plans.chain(self.loose_scan()).reduce(|best, next| if next.cost < best.cost { next } else { best });
        best.unwrap_or_else(|| Plan { rows_matched: 1.0, rows_out: 1.0, ..self.repeated.clone() })
    }

    /// The links of `source` to `placed` and to outer queries, and the least share that they can match together.
    fn join_keys(&self, source: SourceId, placed: &[SourceId]) -> (Vec<JoinKey<'a>>, f64) {
        let model = self.model;
        let mut keys = Vec::new();
        let mut partner_rows = 1.0_f64;
        for &id in &self.block.links {
            let sides = &model.query.links[id].sides;
            let Some(side) = sides.iter().position(|side| side.column.source == source) else { continue };
            let [column, other] = [&sides[side].column, &sides[1 - side].column];
            if placed.contains(&other.source) || !self.block.sources.contains(&other.source) {
                let distinct = if model.tables[source].is_some() {
                    model.distinct(source, &column.name)
                } else {
                    self.rows[source]
                };
                keys.push(JoinKey {
                    column: &column.name,
                    share: 1.0 / distinct.max(model.distinct(other.source, &other.name)),
                    is_usable: model.link_obstacles[id][side]
                        .is_none_or(|obstacle| self.what_if.removed.contains(&obstacle)),
                });
                partner_rows = partner_rows.max(self.rows[other.source]);
            }
        }
        (keys, 1.0 / partner_rows)
    }

    fn request<'r>(
        &'r self,
        source: SourceId,
        keys: &'r (Vec<JoinKey<'r>>, f64),
        order: &'r [(String, bool)],
    ) -> Request<'r> {
        Request {
            model: self.model,
            what_if: self.what_if,
            source,
            join_keys: &keys.0,
            least_join_share: keys.1,
            order,
        }
    }

    fn scan(&self, source: SourceId) -> Access {
        let rows_read = if self.model.tables[source].is_some() { self.rows[source] } else { 0.0 };
        Access { cost: self.rows[source], rows_read, ..Access::default() }
    }

    fn driven_by(&self, driver: SourceId, goal: Option<&Goal>) -> Plan {
        let keys = self.join_keys(driver, &[]);
        let order = match goal {
            Some(Goal { order: Some((owner, columns)), .. }) if *owner == driver => &columns[..],
            _ => &[],
        };
        let accesses = self.request(driver, &keys, order).accesses();
        let selective = accesses.iter().filter(|access| access.uses_join || !access.filters.is_empty()).cloned();
        let is_mysql = self.model.abilities.engine == Engine::MySql;
        let scan = Some(self.scan(driver)).filter(|_| !is_mysql || !accesses.iter().any(|access| access.is_lookup));
        let unordered = cheapest(scan.into_iter().chain(selective)).unwrap_or_default();
        let rows = self.matching_rows(driver) * join_share(keys.0.iter(), keys.1);
        let whole = self.pipeline(driver, unordered.clone(), rows, 1.0);
        let Some(Goal { rows: wanted_rows, order: wanted_order }) = goal else { return whole };
        let fraction = (wanted_rows.max(1.0) / whole.rows_matched).min(1.0);
        if wanted_order.is_none() {
            return self.pipeline(driver, unordered, rows, fraction);
        }
        // MySQL finds a MIN or a MAX at an index's end only if the index answers every condition. And walking an order
        // until an outer row's value turns up is no plan to count on.
        let filters = &self.model.query.sources[driver].filters;
        let may_stop = |access: &Access| {
            (keys.0.is_empty() || access.uses_join)
                && !(is_mysql && self.block.grouping.is_some() && access.filters.len() < filters.len())
        };
        let in_order = |access: Access| {
            let fraction = if self.hides_range_of_order(driver, &access, order) { fraction.max(0.5) } else { fraction };
            self.pipeline(driver, access, rows, fraction)
        };
        let ordered = accesses.into_iter().filter(|access| access.is_ordered && may_stop(access)).map(in_order);
        let Some(ordered) = ordered.reduce(|best, next| if next.cost < best.cost { next } else { best }) else {
            return whole;
        };
        // A planner that cannot see how rare the matches are expects the limit to come soon. MySQL hardly ever sees it.
        let is_blind =
            is_mysql || self.model.leaf_filters(driver).iter().any(|&filter| self.model.obstacles[filter].is_some());
        let is_forced = is_blind && unordered.indexes.is_empty() && self.block.offset < self.rows[driver] / 10.0;
        if is_forced || ordered.cost < whole.cost { ordered } else { whole }
    }

    /// The matches of such a filter lie together, on average halfway through the index.
    fn hides_range_of_order(&self, source: SourceId, access: &Access, order: &[(String, bool)]) -> bool {
        self.model.query.sources[source].filters.iter().filter(|filter| !access.filters.contains(filter)).any(|&filter| {
            matches!(&self.model.query.filters[filter].test, Test::Compare(operand, _)
                if self.model.obstacles[filter] == Some(Obstacle::Wrap) && order[0].0.eq_ignore_ascii_case(&operand.column.name))
        })
    }

    /// `fraction` is the part of the driver's rows that is read before the limit is reached.
    fn pipeline(&self, driver: SourceId, access: Access, driver_rows: f64, fraction: f64) -> Plan {
        let mut plan = Plan::default();
        plan.add_step(driver, access, fraction, fraction < 1.0);
        let mut rows = driver_rows * fraction;
        let mut placed = vec![driver];
        while let Some(next) = self.next_step(&placed, rows) {
            plan.add_step(next.source, next.access, next.times, false);
            plan.cost += next.matching_cost;
            placed.push(next.source);
            rows = next.rows;
        }
        let block = self.block;
        let tested_rows = rows;
        rows *= OPAQUE.powi(block.other_conditions.min(3) as i32);
        let is_one_total =
            block.grouping.as_ref().is_some_and(|grouping| grouping.columns.as_ref().is_some_and(Vec::is_empty));
        plan.cost += rows * if is_one_total { TOTAL } else { OUTPUT };
        plan.rows_matched = rows / fraction;
        plan.steps.iter_mut().for_each(|step| step.block_matches = rows / fraction);
        plan.rows_out = match &block.grouping {
            None => rows,
            Some(grouping) => self.groups(grouping).unwrap_or(rows / USUAL_GROUP_ROWS).min(rows).max(1.0),
        }
        .min(block.limit.unwrap_or(f64::MAX));
        // A subquery in the select list runs only for the rows that are returned.
        let runs = if block.other_conditions > 0 { tested_rows } else { plan.rows_out };
        plan.add_plan(self.repeated.clone(), runs.max(1.0));
        plan
    }

    fn groups(&self, grouping: &Grouping) -> Option<f64> {
        Some(grouping.columns.as_ref()?.iter().map(|column| self.model.distinct(column.source, &column.name)).product())
    }

    /// Inner joins come first, the cheapest of those that are linked each time. The others follow as they are written.
    fn next_step(&self, placed: &[SourceId], outer_rows: f64) -> Option<Joined> {
        let open = || self.block.sources.iter().copied().filter(|source| !placed.contains(source));
        let movable = || open().filter(|&source| self.is_movable(source));
        let linked =
            movable().map(|source| (source, self.join_keys(source, placed))).filter(|(_, keys)| !keys.0.is_empty());
        let steps = linked.map(|(source, keys)| self.joined(source, &keys, outer_rows));
        steps.min_by(|a, b| a.weight().total_cmp(&b.weight())).or_else(|| {
            let is_linked = |source: &SourceId| !self.join_keys(*source, placed).0.is_empty();
            let source = open().find(is_linked).or_else(|| open().next())?;
            Some(self.joined(source, &self.join_keys(source, placed), outer_rows))
        })
    }

    fn joined(&self, source: SourceId, keys: &(Vec<JoinKey>, f64), outer_rows: f64) -> Joined {
        let abilities = self.model.abilities;
        let matches = self.matching_rows(source) * join_share(keys.0.iter(), keys.1);
        let rows = outer_rows
            * match self.role(source) {
                Role::Inner => matches,
                Role::Outer => matches.max(1.0),
                Role::Semi => matches.min(1.0),
                Role::Anti => (1.0 - matches).max(OPAQUE),
            };
        let (by_key, alone): (Vec<_>, Vec<_>) =
            self.request(source, keys, &[]).accesses().into_iter().partition(|access| access.uses_join);
        let alone = cheapest([self.scan(source)].into_iter().chain(alone)).unwrap_or_default();
        let inner_rows = self.matching_rows(source);
        // Every server builds a key on the result of a subquery, also of one in an IN or an EXISTS.
        let is_materialised =
            self.model.tables[source].is_none() || matches!(self.role(source), Role::Semi | Role::Anti);
        let is_hashed = !keys.0.is_empty() && (abilities.has_hash_join || is_materialised);
        let matching_cost = if is_hashed { inner_rows + outer_rows } else { inner_rows * outer_rows * PAIR };
        let at_once = Joined { source, access: alone, times: 1.0, matching_cost, rows };
        let Some(access) = cheapest(by_key.into_iter()) else { return at_once };
        let is_chosen = match abilities.engine {
            Engine::MySql => at_once.access.indexes.is_empty() || access.cost * outer_rows < at_once.cost(),
            Engine::Postgres => {
                outer_rows * access.rows_read.max(1.0) <= POSTGRES_LOOP_SHARE * self.rows[source]
                    && access.cost * outer_rows < at_once.cost()
            }
        };
        // An EXISTS ends at its first match.
        let part =
            if matches!(self.role(source), Role::Semi | Role::Anti) { 1.0 / matches.max(1.0).sqrt() } else { 1.0 };
        if is_chosen { Joined { source, access, times: outer_rows * part, matching_cost: 0.0, rows } } else { at_once }
    }

    /// MySQL can jump from group to group of an index, where each group needs only its first or last row.
    fn loose_scan(&self) -> Option<Plan> {
        let grouping = self.block.grouping.as_ref().filter(|grouping| grouping.needs_only_ends)?;
        let groups = grouping.columns.as_ref().filter(|groups| !groups.is_empty())?;
        let [source] = self.block.sources[..] else { return None };
        let model = self.model;
        if model.abilities.engine != Engine::MySql
            || !model.query.sources[source].filters.is_empty()
            || !self.block.links.is_empty()
        {
            return None;
        }
        let order: Vec<_> = groups.iter().chain(&grouping.extreme).map(|column| (column.name.clone(), false)).collect();
        let no_keys = (Vec::new(), 1.0);
        let access = cheapest(self.request(source, &no_keys, &order).accesses().into_iter())?;
        let count = self.groups(grouping)?.min(self.rows[source]);
        let mut plan = Plan { rows_matched: self.rows[source], rows_out: count, ..Plan::default() };
        plan.add_step(source, Access { cost: count * LOOSE_STEP, rows_read: count, ..access }, 1.0, false);
        (model.query.sources[source].columns.len() <= order.len()).then_some(plan)
    }
}

struct Joined {
    source: SourceId,
    access: Access,
    times: f64,
    matching_cost: f64,
    /// The rows after this step.
    rows: f64,
}

impl Joined {
    fn cost(&self) -> f64 {
        self.access.cost * self.times + self.matching_cost
    }

    /// Each row that a step lets through costs the next step about one lookup.
    fn weight(&self) -> f64 {
        self.cost() + self.rows * LOOSE_STEP
    }
}
