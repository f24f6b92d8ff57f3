//! Corrects a statement's estimates by what the log measured: its plan, the rows that it returned and those that it read.

use super::access::WhatIf;
use super::candidates;
use super::logged_plan::LoggedPlan;
use super::model::Model;
use super::obstacle::Obstacle;
use super::planner::{Plan, plan};
use super::query::{Comparison, FilterId, Role, SourceId, Test};
use super::shares::{Basis, Share};
use super::statement::{RowsRead, Statement};

/// An estimate within this factor of a count is left as it is. A time says less, and gets more room.
const COUNT_TOLERANCE: f64 = 2.5;
const TIME_TOLERANCE: f64 = 5.0;
/// A server hardly takes an index that matches more of its table than this.
const MAX_INDEXED_SHARE: f64 = 0.25;
/// Each round can rule out one existing index.
const ROUNDS: usize = 3;

pub fn fit(model: &mut Model, statement: &Statement) {
    match &statement.plan {
        Some(logged) => fit_logged_plan(model, logged),
        None => imply_indexes(model, statement),
    }
    fit_rows_wanted(model, statement);
    for _ in 0..ROUNDS {
        if !fit_rows_read(model, statement) {
            break;
        }
        fit_rows_wanted(model, statement);
    }
}

fn current(model: &Model) -> Plan {
    plan(model, WhatIf::default())
}

fn imply_index(model: &mut Model, source: SourceId) {
    if model.table(source).is_some_and(|table| table.definition.is_none()) {
        let implied = candidates::of_source(model, source, &[]);
        model.implied.extend(implied);
    }
}

fn fit_logged_plan(model: &mut Model, logged: &LoggedPlan) {
    let query = model.query;
    for (scan, step) in logged.scans() {
        let of_table = || query.tables().filter(|(_, path)| path.name == scan.table).map(|(source, _)| source);
        let only = of_table().next().filter(|_| of_table().count() == 1);
        let Some(source) = of_table().find(|&source| query.sources[source].alias == scan.alias).or(only) else {
            continue;
        };
        for (filter, operand, _) in query.comparisons().filter(|(_, operand, _)| operand.column.source == source) {
            if operand.wrap.is_none() && step.casts_to_numeric(&operand.column.name) {
                model.obstacles[filter] = Some(Obstacle::Mismatch);
            }
        }
        let rows = step.rows_read.zip(step.rows_out).map(|(read, out)| (read as f64, out as f64));
        let drops_most = rows.is_some_and(|(read, out)| read > COUNT_TOLERANCE * out.max(1.0));
        let has_limit = query.blocks.iter().any(|block| block.limit.is_some() && block.sources.contains(&source));
        if !scan.is_sequential && !drops_most && !has_limit {
            imply_index(model, source);
        }
        let Some((read, out)) = rows.filter(|_| scan.is_sequential) else { continue };
        if model.table(source).is_some_and(|table| table.counted_rows().is_none()) {
            model.rows[source] = (read / scan.passes as f64).max(1.0);
        }
        // The filter of a scan that is repeated may hold a join's condition too.
        if scan.passes == 1 && read > 0.0 {
            let filters = model.leaf_filters(source);
            fit_shares(model, &filters, out.max(0.5) / read, |model| model.source_share(source));
        }
    }
}

/// Where the sizes of some tables add up to all that a join read, its other tables were reached through indexes.
fn imply_indexes(model: &mut Model, statement: &Statement) {
    /// Sorted rows are counted again, so a table's size is known only so well.
    const SIZE_TOLERANCE: f64 = 0.02;
    let RowsRead::Counted(read) = statement.reading() else { return };
    let size = |source: SourceId| match model.table(source)?.scanned_rows? {
        RowsRead::Counted(rows) => Some(rows),
        _ => None,
    };
    let mut sources: Vec<(SourceId, Option<f64>)> =
        model.query.tables().map(|(source, _)| (source, size(source))).collect();
    if sources.len() < 2 {
        return;
    }
    sources.sort_by(|a, b| b.1.unwrap_or(0.0).total_cmp(&a.1.unwrap_or(0.0)));
    let mut unexplained = read;
    let mut others = Vec::new();
    for (source, size) in sources {
        match size.filter(|&size| size * (1.0 - SIZE_TOLERANCE) <= unexplained) {
            Some(size) => unexplained -= size,
            None => others.push((source, size)),
        }
    }
    for (source, size) in others {
        if unexplained < statement.scan_rows || size.is_some_and(|size| size > COUNT_TOLERANCE * read) {
            imply_index(model, source);
        }
    }
}

fn fit_rows_wanted(model: &mut Model, statement: &Statement) {
    let query = model.query;
    let [root] = query.roots[..] else { return };
    let block = &query.blocks[root];
    // Nobody asks for a page far beyond the last one.
    let Some(wanted) = statement.rows_wanted().or(block.limit.filter(|_| block.offset > 0.0)) else { return };
    let is_plain_join = |source: &SourceId| {
        matches!(query.sources[*source].role, Role::Inner | Role::Outer) && model.tables[*source].is_some()
    };
    let shows_all_matches = block.grouping.is_none()
        && block.limit.is_none_or(|limit| wanted < limit * 0.9 && block.offset == 0.0)
        && block.other_conditions == 0
        && block.sources.iter().all(is_plain_join);
    // Otherwise the result shows only that there are at least so many.
    let wanted = if wanted > 0.0 { wanted + block.offset.min(model.max_offset) } else { wanted };
    if shows_all_matches || current(model).rows_matched < wanted {
        let filters: Vec<FilterId> = block.sources.iter().flat_map(|&source| model.leaf_filters(source)).collect();
        fit_shares(model, &filters, wanted.max(0.5), |model| current(model).rows_matched);
        model.is_fitted_to_result = shows_all_matches;
    }
}

/// Raises the shares to the power that makes `result` equal `wanted`. The least sure ones give way first, and those
/// that were smaller than others stay so.
fn fit_shares(model: &mut Model, filters: &[FilterId], wanted: f64, result: impl Fn(&Model) -> f64) {
    const BISECTIONS: usize = 10;
    const LOG_POWERS: (f64, f64) = (-5.0, 3.0);
    for basis in [Basis::Blind, Basis::Guessed, Basis::Estimated] {
        let ratio = result(model) / wanted;
        if (1.0 / COUNT_TOLERANCE..=COUNT_TOLERANCE).contains(&ratio) {
            return;
        }
        let of_basis = filters.iter().filter(|&&filter| model.shares[filter].basis == basis);
        let first: Vec<(FilterId, f64)> = of_basis.map(|&filter| (filter, model.shares[filter].value)).collect();
        let (mut low, mut high) = LOG_POWERS;
        for _ in (0..BISECTIONS).filter(|_| !first.is_empty()) {
            let middle = (low + high) / 2.0;
            for &(filter, share) in &first {
                let rows = model.rows[model.query.filters[filter].source];
                model.shares[filter].value = share.powf(middle.exp()).max(0.5 / rows.max(1.0));
            }
            *if result(model) > wanted { &mut low } else { &mut high } = middle;
        }
    }
}

/// Returns whether it changed anything.
fn fit_rows_read(model: &mut Model, statement: &Statement) -> bool {
    let now = current(model);
    let (excess, is_counted) = match statement.reading() {
        RowsRead::Counted(rows) => (rows / now.rows_read.max(1.0), true),
        RowsRead::Timed(rows) => (rows / now.cost, false),
        RowsRead::Little => return false,
    };
    if is_counted && excess < 1.0 / COUNT_TOLERANCE {
        return lower_estimates(model, &now, excess);
    }
    if excess < if is_counted { COUNT_TOLERANCE } else { TIME_TOLERANCE } {
        return false;
    }
    let Some(step) = now.steps.iter().find(|step| step.ends_early || !step.access.filters.is_empty()) else {
        return false;
    };
    let is_open = |filter: &FilterId| model.shares[*filter].basis != Basis::Certain;
    let (used, unused): (Vec<_>, Vec<_>) = model
        .leaf_filters(step.source)
        .into_iter()
        .filter(is_open)
        .partition(|filter| step.access.filters.contains(filter));
    if step.ends_early && !unused.is_empty() {
        // It read on for longer, so fewer rows match.
        scale(model, &unused, 1.0 / excess, false);
        return true;
    }
    // An index that answers every condition cannot have matched more rows than the statement returned.
    let returns_little = statement.rows_wanted().is_some_and(|rows| rows * COUNT_TOLERANCE < now.rows_read * excess);
    let is_plain = model.query.sources.len() == 1
        && model.query.blocks.iter().all(|block| block.grouping.is_none() && block.limit.is_none());
    if step.access.is_unique || (unused.is_empty() && returns_little && is_plain) {
        return false;
    }
    let is_range = |filter: &FilterId| !matches!(&model.query.filters[*filter].test, Test::Compare(_, comparison) if comparison.lookups().is_some());
    let ranges: Vec<FilterId> = used.iter().copied().filter(is_range).collect();
    if !ranges.is_empty() {
        scale(model, &ranges, excess, is_counted);
        return true;
    }
    // A cold cache would explain a long time as well, so only a count overrules a statistic.
    let doubtful: Vec<FilterId> =
        used.into_iter().filter(|&filter| is_counted || model.shares[filter].basis < Basis::Estimated).collect();
    if model.table(step.source).is_some_and(|table| table.counted_rows().is_none()) && !doubtful.is_empty() {
        model.rows[step.source] = model.rows[step.source].max(step.rows_read * excess / MAX_INDEXED_SHARE);
    }
    let share = step.rows_read * excess / model.rows[step.source];
    scale(model, &doubtful, share / model.joint_share(&step.access.filters), is_counted);
    !doubtful.is_empty()
}

/// Changes the joint share of `filters` by `factor`.
fn scale(model: &mut Model, filters: &[FilterId], factor: f64, is_certain: bool) {
    for &filter in filters {
        let Share { value, basis } = model.shares[filter];
        let value = (value * factor.powf(1.0 / filters.len() as f64)).min(1.0);
        model.shares[filter] = Share { value, basis: if is_certain { Basis::Certain } else { basis } };
    }
}

/// The statement read less than was estimated: an existing index matches fewer rows, or the table is smaller.
fn lower_estimates(model: &mut Model, now: &Plan, factor: f64) -> bool {
    let [step] = &now.steps[..] else { return false };
    let Some(table) = model.table(step.source).filter(|_| !step.ends_early) else { return false };
    let leads_index = |filter: &FilterId| match &model.query.filters[*filter].test {
        Test::Compare(operand, comparison)
            if model.obstacles[*filter].is_none() && !matches!(comparison, Comparison::NotNull) =>
        {
            table.has_index_on(&operand.column.name)
        }
        _ => false,
    };
    let indexed = model.query.sources[step.source].filters.iter().copied().filter(leads_index);
    match indexed.min_by(|&a, &b| model.share(a).total_cmp(&model.share(b))) {
        _ if !step.access.filters.is_empty() => scale(model, &step.access.filters, factor, true),
        Some(filter) => model.shares[filter] = Share { value: factor, basis: Basis::Certain },
        None => model.rows[step.source] *= factor,
    }
    true
}
