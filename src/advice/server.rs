//! The advice for one server, step by step: parse, study each statement, choose indexes for all, and explain each.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::candidates::Candidate;
use super::causes::{self, Context};
use super::choice::{self, Workload};
use super::definitions::Definitions;
use super::model::Abilities;
use super::names::{KnownNames, SeenColumns};
use super::proposals::{self, Effect};
use super::query::{Query, Role, Unreadable};
use super::result::{AdvisedIndex, AdvisedStatement, NeededIndex, ServerAdvice, WantedTable};
use super::statement::{self, Statement};
use super::study::Study;
use super::tables::Tables;
use super::{comment, locks};
use crate::diagnosis::{Confidence, add_application_index};
use crate::engine::{Engine, Version};
use crate::limits::{MAX_ADVISED_FAMILIES, MAX_PLANNING_WORK};
use crate::topology::Server;
use crate::workload::family::Family;

/// `families` are the server's, the costliest first.
pub fn advise<'a>(
    server: &'a Server,
    families: &[&Family<'a>],
    version: Option<Version>,
    scan_rows: u64,
) -> Option<ServerAdvice<'a>> {
    let engine = server.engine?;
    let definitions = Definitions::new(&server.catalog, engine);
    let mut statements = statement::costliest(families, &server.digest, scan_rows as f64);
    let seen = parse(&mut statements, &definitions);
    let tables = Tables::new(&statements, &definitions, &seen);
    let is_mariadb = statements.iter().any(|statement| statement.specimen.is_some_and(|specimen| specimen.is_mariadb));
    let abilities = Abilities::new(engine, version, is_mariadb);
    let studies: Vec<Option<Study>> =
        statements.par_iter().map(|statement| Study::new(statement, &tables, abilities)).collect();

    let logged_us = server.span().bounds().map_or(0, |(first_us, last_us)| first_us.abs_diff(last_us));
    let workload = Workload {
        statements: statements
            .iter()
            .zip(&studies)
            .filter_map(|(statement, study)| Some((statement, study.as_ref()?)))
            .collect(),
        write_cost_us: &|table| proposals::write_cost_us(&tables.all[table], logged_us),
    };
    let chosen = choice::choose(&workload);
    let effects: Vec<Effect> = studies
        .iter()
        .map(|study| study.as_ref().map_or(Effect::None, |study| proposals::effect(study, &chosen)))
        .collect();
    let judged: Vec<_> = statements
        .iter()
        .zip(&studies)
        .zip(&effects)
        .map(|((statement, study), effect)| (statement, study.as_ref(), effect))
        .collect();
    let mut proposed: Vec<(&Candidate, AdvisedIndex)> = chosen
        .iter()
        .filter_map(|&index| Some((index, proposals::proposal(index, &tables, &judged, engine)?)))
        .collect();
    proposed.sort_by_key(|(_, index)| (Reverse(index.saving_us), index.id));

    let all_calls = families.iter().map(|family| family.calls).sum();
    let explained = statements.iter().zip(&studies).zip(&effects).filter_map(|((statement, study), effect)| {
        let context = Context {
            all_calls,
            holder: &|| locks::holder(statement, &statements, &server.digest),
            needed: &|index| needed(index, &tables, &proposed, engine),
            served: if let Effect::Serves(outcome) = effect { Some(outcome) } else { None },
        };
        advised(statement, causes::explain(statement, study.as_ref(), &context))
    });
    let advised: Vec<AdvisedStatement> = explained.collect();
    for (position, (candidate, index)) in proposed.iter_mut().enumerate() {
        let explanations = advised.iter().flat_map(|statement| &statement.explanations);
        let served = explanations
            .filter(|explanation| explanation.indexes.iter().any(|needed| needed.proposal == Some(position)));
        let table = &tables.all[candidate.table];
        let most = if table.definition.is_some() {
            Confidence::Confirmed
        } else if table.is_spelled {
            Confidence::Likely
        } else {
            Confidence::Possible
        };
        index.confidence =
            served.map(|explanation| explanation.confidence).max().unwrap_or(Confidence::Possible).min(most);
    }
    Some(ServerAdvice {
        server,
        engine,
        total_us: families.iter().map(|family| family.time_us).fold(0, u64::saturating_add),
        unjudged_us: families
            .iter()
            .filter(|family| family.classes[0].is_application_sql())
            .skip(MAX_ADVISED_FAMILIES)
            .map(|family| family.time_us)
            .fold(0, u64::saturating_add),
        wanted_tables: wanted_tables(&statements, &tables),
        statements: advised,
        indexes: proposed.into_iter().map(|(_, index)| index).collect(),
    })
}

/// A statement with names that it does not place is read again, with what the others have shown of their tables.
fn parse(statements: &mut [Statement], definitions: &Definitions) -> SeenColumns {
    let read = |statement: &mut Statement, seen: &SeenColumns| {
        statement.query = statement.parse(&KnownNames { definitions, plan: statement.plan.as_ref(), seen })
    };
    let mut seen = SeenColumns::default();
    statements.par_iter_mut().for_each(|statement| read(statement, &seen));
    statements.iter().flat_map(|statement| &statement.query).for_each(|query| seen.add(query));
    let has_unplaced =
        |statement: &&mut Statement| statement.query.as_ref().is_ok_and(|query| !query.unplaced_columns.is_empty());
    statements.par_iter_mut().filter(has_unplaced).for_each(|statement| read(statement, &seen));
    statements.iter_mut().for_each(Statement::drop_partial_count);
    let mut work = 0;
    for statement in statements {
        let added = statement.query.as_ref().map_or(0, planning_work);
        match work + added > MAX_PLANNING_WORK {
            true => statement.query = Err(Unreadable::PastLimit),
            false => work += added,
        }
    }
    seen
}

/// Each position in a join's order is tried with each inner table, and each of those with each link.
fn planning_work(query: &Query) -> usize {
    let inner = query.sources.iter().filter(|source| source.role != Role::Outer).count();
    inner.pow(2) * (1 + query.links.len()) + query.sources.len().pow(2)
}

fn needed(
    index: &Candidate,
    tables: &Tables,
    proposed: &[(&Candidate, AdvisedIndex)],
    engine: Engine,
) -> Option<NeededIndex> {
    let table = tables.all[index.table].path();
    Some(NeededIndex {
        columns: add_application_index(engine, table, &index.keys)?.columns,
        table: table.clone(),
        keys: index.keys.clone(),
        proposal: proposed.iter().position(|(candidate, _)| *candidate == index),
    })
}

fn advised<'a>(statement: &Statement<'a>, explanations: Vec<super::Explanation>) -> Option<AdvisedStatement<'a>> {
    (!explanations.is_empty()).then(|| AdvisedStatement {
        family_id: statement.family_id,
        classes: statement.classes.clone(),
        measured: statement.measured,
        text: statement.whole_text(),
        job: statement.logged_texts[0].and_then(|text| comment::job(text, statement.engine())),
        plan: statement.plan.as_ref().map(|plan| plan.steps.clone()).unwrap_or_default(),
        explanations,
    })
}

/// The tables of the costly statements, with the columns by which any statement looks for their rows.
fn wanted_tables(statements: &[Statement], tables: &Tables) -> Vec<WantedTable> {
    let mut columns = vec![Vec::<String>::new(); tables.all.len()];
    let mut order = Vec::new();
    for (statement, query) in
        statements.iter().filter_map(|statement| Some((statement, statement.query.as_ref().ok()?)))
    {
        for (source, id) in query.tables().filter_map(|(source, path)| Some((source, tables.id(path)?))) {
            for name in query.key_columns(source).chain(query.unplaced_columns.iter().map(String::as_str)) {
                if !columns[id].iter().any(|known| known.eq_ignore_ascii_case(name)) {
                    columns[id].push(name.to_owned());
                }
            }
            order.extend(
                Some(id).filter(|id| statement.is_costly() && !tables.all[*id].is_system && !order.contains(id)),
            );
        }
    }
    let wanted = |id: usize| {
        let table = &tables.all[id];
        let has_statistics =
            table.definition.is_some_and(|definition| definition.statistics.is_some() || definition.is_view);
        WantedTable { path: table.path().clone(), columns: std::mem::take(&mut columns[id]), has_statistics }
    };
    order.into_iter().map(wanted).collect()
}
