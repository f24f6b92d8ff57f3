//! Adds what the application's files tell to the rows of job classes and nodes.

use std::collections::BTreeMap;

use super::jobs::{JobRow, NodeRow, SchedulerName};
use crate::measures::Merge;
use crate::sources::application::config::Key;
use crate::sources::application::log::{Burst, Sign};
use crate::topology::{Node, Server};
use crate::wording::name;

pub(super) fn scheduler_of(server: &Server, node: &Node) -> SchedulerName {
    let logged = node.main_run().map(|run| run.scheduler.as_str()).or(node.schedulers().first().copied());
    SchedulerName {
        server: name(&server.name),
        database: String::new(),
        scheduler: logged.map(name).unwrap_or_default(),
    }
}

/// A log that does not name its scheduler can be that of any.
pub(super) fn may_be(row: &SchedulerName, logged: &SchedulerName) -> bool {
    row.server == logged.server && (logged.scheduler.is_empty() || row.scheduler == logged.scheduler)
}

/// `None` for a node of which there are only thread dumps.
fn count(node: &Node, signs: &[Sign]) -> Option<u64> {
    let bursts = signs.iter().filter_map(|sign| node.log.signs.get(sign)).flatten();
    node.has_log.then(|| Burst::sum(bursts).count)
}

fn nodes(servers: &[Server]) -> impl Iterator<Item = (SchedulerName, &Node)> {
    servers
        .iter()
        .flat_map(|server| server.application.nodes.iter().map(move |node| (scheduler_of(server, node), node)))
}

pub fn with_logged_nodes(mut rows: Vec<NodeRow>, servers: &[Server]) -> Vec<NodeRow> {
    // Two nodes that share an id have one row in a snapshot, and a row each here.
    let mut unmatched: Vec<usize> = (0..rows.len()).collect();
    for (of, node) in nodes(servers) {
        let own_name = name(node.name());
        // The names of Quartz's threads can show a node's id where no message does.
        let is_its_row = |row: &NodeRow| {
            row.node == own_name || (node.ids().is_empty() && node.has_instance(&row.of.scheduler, &row.node))
        };
        let known = unmatched.iter().position(|&index| may_be(&rows[index].of, &of) && is_its_row(&rows[index]));
        let position = known.map(|known| unmatched.remove(known)).unwrap_or_else(|| {
            rows.push(NodeRow { of, node: own_name, ..NodeRow::default() });
            rows.len() - 1
        });
        let dump = node.dumps().next_back();
        let scheduler = node.main_run().map_or("", |run| &run.scheduler);
        let row = &mut rows[position];
        row.version = node.runs().rev().find_map(|run| run.version.as_deref().map(name));
        row.workers = (node.runs().rev().filter(|run| run.scheduler == scheduler).find_map(|run| run.workers))
            .or(dump.map(|dump| dump.workers).filter(|&workers| workers > 0))
            .or(node.configuration.number(Key::Workers, None));
        row.running = row.running.or(dump.map(|dump| dump.jobs.len() as u64));
        row.misfires = count(node, &[Sign::Misfires, Sign::MisfiresAtStart]);
        row.pool_timeouts = count(node, &[Sign::PoolTimeout]);
    }
    rows
}

pub fn with_logged_jobs(mut rows: Vec<JobRow>, servers: &[Server]) -> Vec<JobRow> {
    let in_snapshots = rows.len();
    for (of, node) in nodes(servers) {
        if node.has_log {
            rows.iter_mut().filter(|row| may_be(&row.of, &of)).for_each(|row| _ = row.failures.get_or_insert(0));
        }
        for (class, (failures, running)) in classes_of(node) {
            let position =
                rows.iter().position(|row| may_be(&row.of, &of) && row.job_class == class).unwrap_or_else(|| {
                    rows.push(JobRow { of: of.clone(), job_class: class, ..JobRow::default() });
                    rows.len() - 1
                });
            let row = &mut rows[position];
            if node.has_log {
                row.failures = Some(row.failures.unwrap_or(0).saturating_add(failures));
            }
            // A snapshot has counted the running jobs of all nodes, at a moment of its own.
            if running > 0 && position >= in_snapshots {
                row.running = Some(row.running.unwrap_or(0) + running);
                row.nodes.push(name(node.name()));
            }
        }
    }
    rows
}

/// The failures of each class in the node's log, and its jobs in the newest dump. The class of a failure is empty where no frame shows it.
fn classes_of(node: &Node) -> BTreeMap<String, (u64, u64)> {
    let mut classes = BTreeMap::<String, (u64, u64)>::new();
    for (sign, bursts) in &node.log.signs {
        if let Sign::JobFailed { class, .. } = sign {
            classes.entry(name(class.as_deref().unwrap_or_default())).or_default().0 += Burst::sum(bursts).count;
        }
    }
    for class in node.dumps().next_back().iter().flat_map(|dump| &dump.jobs).filter_map(|job| job.class.as_deref()) {
        classes.entry(name(class)).or_default().1 += 1;
    }
    classes
}
