//! Each task, from all sources: the snapshots' job classes and runs, the failures in the logs, and the newest thread dumps.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use super::advice::{Advice, AdviceRow};
use super::application::{may_be, scheduler_of};
use super::document::Finding;
use super::jobs::{JobRow, SchedulerName, job_rows, schedulers};
use crate::lang::Lang;
use crate::measures::{Merge, grow_known};
use crate::sources::application::log::{Burst, Sign};
use crate::sources::application::stack::{Code, is_same_task};
use crate::sources::application::threads::{Dump, RunningJob, Wait};
use crate::sources::snapshot::RunSums;
use crate::topology::{Node, Server};
use crate::wording::name;

#[derive(Default, Serialize)]
pub struct TaskRow {
    #[serde(flatten)]
    pub of: SchedulerName,
    /// Empty in the row of a dispatcher, which has what the schedule does not tell by task.
    pub task: String,
    pub job_class: String,
    pub runs: Option<u64>,
    pub failures: Option<u64>,
    pub skipped: Option<u64>,
    pub last_run: Option<String>,
    pub p95_us: Option<u64>,
    pub running: Option<u64>,
    /// Of its oldest run that is under way. Dumps give a lower bound.
    pub running_us: Option<u64>,
    pub waiting_for: Option<&'static str>,
    /// Where it is now, or else where it last failed.
    pub line: Option<String>,
    #[serde(skip)]
    pub wait: Option<Wait>,
    /// Otherwise the table of job classes has all that is known of it.
    #[serde(skip)]
    pub tells_more_than_its_class: bool,
}

/// The tasks that fail or wait come first.
pub fn rows(servers: &[Server]) -> Vec<TaskRow> {
    let mut rows: Vec<TaskRow> = servers.iter().flat_map(of_server).collect();
    rows.sort_by_key(|row| Reverse((row.failures.unwrap_or(0), row.running_us, row.skipped.unwrap_or(0), row.runs)));
    rows
}

fn of_server(server: &Server) -> Vec<TaskRow> {
    let mut rows = Vec::new();
    for node in &server.application.nodes {
        let of = scheduler_of(server, node);
        add_failures(&mut rows, &of, node);
        let mut schedulers = BTreeSet::new();
        for dump in node.dumps().rev().filter(|dump| schedulers.insert(&dump.scheduler)) {
            add_dump(&mut rows, &SchedulerName { scheduler: name(&dump.scheduler), ..of.clone() }, node, dump);
        }
    }
    job_rows(std::slice::from_ref(server)).into_iter().for_each(|class| add_class(&mut rows, class));
    add_runs(&mut rows, server);
    // An error without a stack trace may be any task's failure.
    let nodes = &server.application.nodes;
    if nodes.iter().any(|node| node.has_log)
        && !nodes.iter().any(|node| node.log.signs.contains_key(&Sign::WorkerError))
    {
        rows.iter_mut().filter(|row| !row.task.is_empty()).for_each(|row| _ = row.failures.get_or_insert(0));
    }
    rows
}

fn row_of<'a>(rows: &'a mut Vec<TaskRow>, of: &SchedulerName, task: &str, class: Option<&str>) -> &'a mut TaskRow {
    let task = name(task);
    let is_its = |row: &TaskRow| {
        let has_same_database = row.of.database.is_empty() || of.database.is_empty() || row.of.database == of.database;
        (may_be(&row.of, of) || may_be(of, &row.of)) && has_same_database && is_same_task(&row.task, &task)
    };
    let index = rows.iter().position(is_its).unwrap_or_else(|| {
        rows.push(TaskRow { of: of.clone(), task, tells_more_than_its_class: true, ..TaskRow::default() });
        rows.len() - 1
    });
    let row = &mut rows[index];
    if row.of.scheduler.is_empty() && !of.scheduler.is_empty() {
        row.of = of.clone();
    }
    if row.job_class.is_empty() {
        row.job_class = class.map(name).unwrap_or_default();
    }
    row
}

/// The table has every run, so its failures replace those that the log happens to cover.
fn add_runs(rows: &mut Vec<TaskRow>, server: &Server) {
    let newest = server.snapshots.iter().rev().find_map(|(_, snapshot)| snapshot.runs.as_ref());
    for runs in newest.into_iter().flatten().filter(|runs| !runs.task.is_empty()) {
        let database = name(&runs.database);
        let mut beside = schedulers(server).map(|(of, _)| of).filter(|of| of.database == database);
        let only = beside.next().filter(|_| beside.next().is_none());
        let of = only.unwrap_or(SchedulerName { server: name(&server.name), database, scheduler: String::new() });
        let row = row_of(rows, &of, &runs.task, None);
        let known = row.runs.map(|count| RunSums {
            runs: count,
            failures: row.failures.unwrap_or(0),
            p95_ms: row.p95_us.map(|us| us / 1000),
        });
        let sums = known.unwrap_or_default().plus(runs.sums);
        row.runs = Some(sums.runs);
        row.failures = Some(sums.failures);
        row.p95_us = sums.p95_ms.map(|ms| ms.saturating_mul(1000));
        row.last_run = row.last_run.take().max(runs.last.map(|last| last.to_string()));
        row.tells_more_than_its_class = true;
    }
}

fn line_of(code: &Code) -> Option<String> {
    code.0.first()?.place.as_deref().map(name)
}

fn add_failures(rows: &mut Vec<TaskRow>, of: &SchedulerName, node: &Node) {
    let mut signs = Vec::from_iter(node.log.signs.iter().map(|(sign, bursts)| (sign, Burst::sum(bursts))));
    signs.sort_by_key(|(_, total)| total.span.last());
    for (sign, total) in signs {
        let (Sign::JobFailed { class, trace }, Some(task)) = (sign, sign.failed_task()) else { continue };
        let row = row_of(rows, of, task, class.as_deref());
        grow_known(&mut row.failures, Some(total.count));
        if row.running.is_none() {
            row.line = line_of(&trace.code).or(row.line.take());
        }
    }
}

/// For how long before `newest` the job's worker has been at the same place.
fn unmoved_us(node: &Node, newest: &Dump, job: &RunningJob) -> Option<u64> {
    let dumps = node.process_of(newest).dumps.iter().rev().filter(|dump| dump.scheduler == newest.scheduler);
    let oldest = dumps.take_while(|dump| dump.jobs.iter().any(|other| other.stack_hash == job.stack_hash)).last()?;
    Some(newest.at_us?.abs_diff(oldest.at_us?)).filter(|&length_us| length_us > 0)
}

fn add_dump(rows: &mut Vec<TaskRow>, of: &SchedulerName, node: &Node, dump: &Dump) {
    let mut jobs = Vec::from_iter(&dump.jobs);
    // The last job of a task gives its row's wait and line, so those in a queue come first, then the commonest, and last a
    // deadlock.
    jobs.sort_by_cached_key(|job| {
        let alike = dump.jobs.iter().filter(|other| other.task == job.task && other.wait == job.wait);
        (job.wait == Some(Wait::Deadlock), job.wait != Some(Wait::Executor), alike.count())
    });
    for job in jobs {
        let Some(task) = &job.task else { continue };
        let row = row_of(rows, of, task, job.class.as_deref());
        grow_known(&mut row.running, Some(1));
        row.running_us = row.running_us.max(unmoved_us(node, dump, job));
        row.wait = job.wait;
        row.waiting_for = Some(job.wait.map_or("nothing", Wait::id));
        row.line = line_of(&job.code);
    }
}

/// A class is its own task, unless the application's files show that it runs others.
fn add_class(rows: &mut Vec<TaskRow>, class: JobRow) {
    let is_of_class = |row: &&mut TaskRow| may_be(&class.of, &row.of) && row.job_class == class.job_class;
    let mut tasks: Vec<&mut TaskRow> = rows.iter_mut().filter(is_of_class).collect();
    tasks.iter_mut().for_each(|row| row.of = class.of.clone());
    let is_dispatcher = tasks.iter().any(|row| row.task != class.job_class);
    if let [only] = &mut tasks.iter_mut().filter(|row| row.running.is_some()).collect::<Vec<_>>()[..] {
        only.running_us = class.oldest_running_us.or(only.running_us);
    }
    match &mut tasks[..] {
        [only] if !is_dispatcher => {
            only.skipped = class.skipped;
            only.running = class.running.or(only.running);
            only.running_us = class.oldest_running_us;
        }
        _ => rows.push(TaskRow {
            task: if is_dispatcher { String::new() } else { class.job_class.clone() },
            skipped: class.skipped,
            running: class.running.filter(|_| !is_dispatcher),
            running_us: class.oldest_running_us.filter(|_| !is_dispatcher),
            tells_more_than_its_class: class.skipped > Some(0),
            of: class.of,
            job_class: class.job_class,
            ..TaskRow::default()
        }),
    }
}

/// A task that waits for a slow statement gets the advice on that statement, which is drawn up after the diagnosis.
pub fn add_advice(findings: &mut [Finding], advice: &Advice, lang: Lang) {
    // The statement of a blocked task is slow only by its wait, which that finding has explained.
    for finding in findings.iter_mut().filter(|finding| finding.task.is_some() && finding.rule != "job-blocked") {
        let is_its = |row: &&AdviceRow| row.server == finding.server && row.query_id == finding.query_id;
        let Some(row) = advice.rows.iter().filter(|row| row.is_main_cause).find(is_its) else { continue };
        finding.evidence.push(row.cause_text(lang));
        finding.remedy = lang.sentences(&[row.remedy.clone(), finding.remedy.clone()]);
    }
}
