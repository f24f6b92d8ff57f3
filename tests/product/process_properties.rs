//! Random processes write their records into files in random ways. Neither the way, nor how the files are cut into nights,
//! may change a finding or a count.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::invariants::seeded;
use crate::run::{Desk, Run};

const START_MS: i64 = 1_741_046_400_000;
const MINUTE_MS: i64 = 60_000;
const DAY_MS: i64 = 1440 * MINUTE_MS;
const TIMEOUT: &str = "Request failed\njava.sql.SQLTransientConnectionException: pool - Connection is not available, \
    request timed out after 30000ms.\n\tat shop.Orders.load(Orders.java:3)";
const LEAK: &str = "Connection leak detection triggered for c on thread t, stack trace follows\n\
    java.lang.Exception: Apparent connection leak detected\n\tat shop.ExportJob.execute(ExportJob.java:23)";
const RETURNED: &str = "Previously reported leaked connection c on thread t was returned to the pool (unleaked)";
const MISFIRES: &str = "Handling 3 trigger(s) that missed their scheduled fire-time.";
const JOB_THREW: &str = "Job g.n threw an unhandled Exception: \njava.lang.IllegalStateException: no\n\
    \tat shop.MailJob.execute(MailJob.java:7)";
const POLL_FAILED: &str = "An error occurred while scanning for the next triggers to fire.\n\
    org.quartz.JobPersistenceException: no\nCaused by: java.sql.SQLException: closed";

#[derive(Clone, Copy, Debug)]
enum Episode {
    Leak,
    SlowBorrowers,
    /// The same number of timeouts is logged as a warning and as an error.
    Timeouts,
    Misfires,
    FailingJob,
    FailedPoll,
    /// A second scheduler of the process starts and shuts down.
    Helper,
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Shutdown,
    Killed,
    Standby,
}

#[derive(Clone, Debug)]
struct Process {
    is_clustered: bool,
    /// Each has the minutes that pass before it.
    episodes: Vec<(Episode, i64)>,
    ending: Ending,
}

#[derive(Clone, Debug)]
struct Record {
    at_ms: i64,
    level: &'static str,
    thread: &'static str,
    process_id: usize,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    SpringBoot,
    /// Local time in China, without the zone.
    Logback,
    WholeSeconds,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Levels {
    Together,
    EachApart,
    ErrorsAlsoApart,
}

/// How one node writes its records.
#[derive(Clone, Debug)]
struct Way {
    levels: Levels,
    records_per_file: usize,
    is_rotated_by_date: bool,
    console: Option<Layout>,
    is_in_compose: bool,
}

const PLAIN: Way = Way {
    levels: Levels::Together,
    records_per_file: usize::MAX,
    is_rotated_by_date: false,
    console: None,
    is_in_compose: false,
};

fn process() -> impl Strategy<Value = Process> {
    use Episode::*;
    let episode = (
        select(vec![Leak, Leak, SlowBorrowers, Timeouts, Timeouts, Misfires, FailingJob, FailedPoll, Helper]),
        6..400_i64,
    );
    let ending = select(vec![Ending::Shutdown, Ending::Killed, Ending::Standby]);
    (prop::bool::weighted(0.7), prop::collection::vec(episode, 0..5), ending)
        .prop_map(|(is_clustered, episodes, ending)| Process { is_clustered, episodes, ending })
}

fn way() -> impl Strategy<Value = Way> {
    let levels = select(vec![Levels::Together, Levels::EachApart, Levels::ErrorsAlsoApart]);
    let console = select(vec![
        None,
        Some(Layout::SpringBoot),
        Some(Layout::Logback),
        Some(Layout::WholeSeconds),
        Some(Layout::Json),
    ]);
    (levels, select(vec![usize::MAX, 3, 7, 20]), any::<bool>(), console, prop::bool::weighted(0.3)).prop_map(
        |(levels, records_per_file, is_rotated_by_date, console, is_in_compose)| Way {
            levels,
            records_per_file,
            is_rotated_by_date,
            console,
            is_in_compose,
        },
    )
}

fn nodes() -> impl Strategy<Value = Vec<(Vec<Process>, Way)>> {
    prop::collection::vec((prop::collection::vec(process(), 1..4), way()), 1..4)
}

/// Writes a node's records, each at a time that no other node's has.
struct Writer {
    records: Vec<Record>,
    at_ms: i64,
    process_id: usize,
}

impl Writer {
    fn log(&mut self, level: &'static str, thread: &'static str, text: &str) {
        self.at_ms += 310;
        self.records.push(Record {
            at_ms: self.at_ms,
            level,
            thread,
            process_id: self.process_id,
            text: text.to_owned(),
        });
    }

    fn repeat(&mut self, times: usize, level: &'static str, text: &str) {
        (0..times).for_each(|_| self.log(level, "worker", text));
    }

    fn serve_after(&mut self, minutes: i64) {
        self.at_ms += minutes * MINUTE_MS;
        self.log("INFO", "http-1", "Served a request");
    }

    fn start(&mut self, scheduler: &str, id: &str, store: &str) {
        let banner = format!(
            "Scheduler meta-data: Quartz Scheduler (v2.3.2) '{scheduler}' with instanceId '{id}'\n  \
             Using thread pool 'p' - with 5 threads.\n  Using job-store 's' - which {store}.\n"
        );
        self.log("INFO", "main", &banner);
        self.change(scheduler, id, &["started"]);
    }

    fn change(&mut self, scheduler: &str, id: &str, changes: &[&str]) {
        changes.iter().for_each(|change| self.log("INFO", "main", &format!("Scheduler {scheduler}_$_{id} {change}.")));
    }

    fn episode(&mut self, episode: Episode) {
        match episode {
            Episode::Leak => self.repeat(3, "WARN", LEAK),
            Episode::SlowBorrowers => {
                [("WARN", LEAK), ("INFO", RETURNED)].iter().for_each(|(level, text)| self.repeat(6, level, text))
            }
            Episode::Timeouts => {
                (0..2).for_each(|_| ["WARN", "ERROR"].iter().for_each(|level| self.repeat(1, level, TIMEOUT)))
            }
            Episode::Misfires => self.repeat(2, "INFO", MISFIRES),
            Episode::FailingJob => self.repeat(4, "ERROR", JOB_THREW),
            Episode::FailedPoll => self.log("ERROR", "Order Jobs_QuartzSchedulerThread", POLL_FAILED),
            Episode::Helper => {
                self.start("helper", "NON_CLUSTERED", "does not support persistence. and is not clustered");
                self.change("helper", "NON_CLUSTERED", &["shutting down", "paused", "shutdown complete"]);
            }
        }
    }
}

fn records(number: usize, processes: &[Process]) -> Vec<Record> {
    let mut writer =
        Writer { records: Vec::new(), at_ms: START_MS + number as i64 * (7 * MINUTE_MS + 2003), process_id: 0 };
    for (index, process) in processes.iter().enumerate() {
        writer.process_id = 1000 * (number + 1) + index;
        writer.serve_after(1);
        let id =
            if process.is_clustered { format!("host{number}{}", writer.at_ms) } else { "NON_CLUSTERED".to_owned() };
        let clustering = if process.is_clustered { "is clustered" } else { "is not clustered" };
        writer.start("Order Jobs", &id, &format!("supports persistence. and {clustering}"));
        writer.repeat(1, "INFO", MISFIRES);
        for &(episode, minutes) in &process.episodes {
            writer.serve_after(minutes);
            writer.episode(episode);
        }
        writer.serve_after(30);
        match process.ending {
            Ending::Shutdown => {
                writer.change("Order Jobs", &id, &["paused", "shutting down", "paused"]);
                writer.episode(Episode::FailedPoll);
                writer.change("Order Jobs", &id, &["shutdown complete"]);
            }
            Ending::Standby => {
                writer.change("Order Jobs", &id, &["paused"]);
                writer.serve_after(90);
            }
            Ending::Killed => {}
        }
    }
    writer.records
}

fn time(at_ms: i64, format: &str) -> String {
    jiff::Timestamp::from_millisecond(at_ms).unwrap().strftime(format).to_string()
}

fn written(record: &Record, layout: Layout) -> String {
    let Record { at_ms, level, thread, process_id, text } = record;
    let local_ms = at_ms + 480 * MINUTE_MS;
    match layout {
        Layout::SpringBoot => {
            let thread = &thread[thread.len().saturating_sub(15)..];
            format!(
                "{} {level:>5} {process_id} --- [{thread:>15}] o.q.Logger : {text}\n",
                time(local_ms, "%FT%T%.3f+08:00")
            )
        }
        Layout::Logback => format!("{} [{thread}] {level:<5} o.q.Logger - {text}\n", time(local_ms, "%F %T%.3f")),
        Layout::WholeSeconds => format!("[{level}] {} {text}\n", time(local_ms, "%F %T")),
        Layout::Json => {
            let (message, trace) = text
                .split_once("\njava.")
                .map_or((&text[..], None), |(message, trace)| (message, Some(format!("java.{trace}"))));
            let time = time(*at_ms, "%FT%T%.3fZ");
            format!(
                "{}\n",
                json!({"@timestamp": time, "level": level, "thread_name": thread, "message": message, "stack_trace": trace})
            )
        }
    }
}

/// The files of all nodes, as they are at `until_ms`. The console is copied a little earlier than the other files.
fn files(nodes: &[(Vec<Record>, Way)], until_ms: i64) -> BTreeMap<String, String> {
    let mut files = BTreeMap::<String, String>::new();
    let mut composed = Vec::new();
    for (number, (records, way)) in nodes.iter().enumerate() {
        let name = format!("10.0.0.{}", number + 1);
        let until = |until_ms: i64| records.iter().filter(move |record| record.at_ms < until_ms);
        if way.is_in_compose {
            composed.extend(until(until_ms).map(|record| (record.at_ms, number, written(record, Layout::SpringBoot))));
            continue;
        }
        let mut by_file = BTreeMap::<String, Vec<&Record>>::new();
        for record in until(until_ms) {
            let kind = if way.levels == Levels::EachApart {
                format!("-{}", record.level.to_lowercase())
            } else {
                String::new()
            };
            by_file.entry(format!("{name}{kind}")).or_default().push(record);
            if way.levels == Levels::ErrorsAlsoApart && record.level == "ERROR" {
                by_file.entry(format!("{name}-error")).or_default().push(record);
            }
        }
        for (stem, records) in by_file {
            for (age, records) in records.chunks(way.records_per_file).rev().enumerate() {
                let file = match age {
                    0 => format!("{stem}.log"),
                    _ if way.is_rotated_by_date => {
                        format!("archive/{stem}.{}.log", time(records[0].at_ms, "%F_%H%M%S"))
                    }
                    _ => format!("{stem}.log.{age}"),
                };
                files.entry(file).or_default().extend(records.iter().map(|record| written(record, Layout::SpringBoot)));
            }
        }
        if let Some(layout) = way.console {
            files.insert(
                format!("{name}-console.out"),
                until(until_ms.saturating_sub(700)).map(|record| written(record, layout)).collect(),
            );
        }
    }
    composed.sort();
    for (_, number, text) in composed {
        files
            .entry("compose.txt".to_owned())
            .or_default()
            .extend(text.lines().map(|line| format!("shop-{number}  | {line}\n")));
    }
    files
}

fn lay_out(desk: &Desk, files: BTreeMap<String, String>) {
    _ = std::fs::remove_dir_all(desk.path("logs"));
    desk.write("logs/application.yml", "spring:\n  application:\n    name: shop\n");
    files.iter().for_each(|(name, text)| _ = desk.write(&format!("logs/{name}"), text));
}

fn one_run(nodes: &[(Vec<Record>, Way)]) -> (Desk, Run) {
    let desk = Desk::new();
    lay_out(&desk, files(nodes, i64::MAX));
    let run = desk.watch(&[]);
    assert_eq!(run.code, 0, "{}", run.stderr);
    (desk, run)
}

/// What a run says, apart from the names of nodes that have no id.
fn result(run: &Run) -> [Vec<String>; 4] {
    let sorted = |file, columns| {
        let mut rows = run.cells(file, columns);
        rows.sort();
        rows
    };
    [
        sorted("findings.csv", &["rule", "cause", "severity", "confidence", "calls"]),
        sorted("nodes.csv", &["scheduler", "version", "workers", "misfires", "pool_timeouts"]),
        sorted("jobs.csv", &["job_class", "failures"]),
        sorted("servers.csv", &["server", "verdict"]),
    ]
}

fn totals(desk: &Desk) -> Vec<String> {
    desk.query("SELECT day, measure, job_class, count FROM application_days ORDER BY 1, 2, 3")
}

fn with_records(nodes: Vec<(Vec<Process>, Way)>) -> Vec<(Vec<Record>, Way)> {
    nodes.into_iter().enumerate().map(|(number, (processes, way))| (records(number, &processes), way)).collect()
}

/// A problem is told under its cause where that is known.
fn problems_and_effects(run: &Run) -> Vec<String> {
    let effects = [("failed to poll", "statement-failure:error"), ("each a trigger that was later", "misfires:")];
    let told = effects.into_iter().filter(|(words, _)| run.files["findings.csv"].contains(words));
    run.problems().into_iter().chain(told.map(|(_, label)| label.to_owned())).collect()
}

fn ongoing_states(run: &Run) -> BTreeSet<String> {
    let rows = run.cells("findings.csv", &["severity", "rule", "cause"]).into_iter();
    rows.filter(|row| row.starts_with("critical|unsafe-cluster") || row.starts_with("critical|scheduler-stalled"))
        .collect()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_way_of_writing_the_same_records_gives_the_same_result(nodes in nodes()) {
        let nodes = with_records(nodes);
        let plain: Vec<_> = nodes.iter().map(|(records, _)| (records.clone(), PLAIN)).collect();
        let (desk, run) = one_run(&nodes);
        let (plain_desk, plain_run) = one_run(&plain);
        prop_assert_eq!(result(&run), result(&plain_run));
        prop_assert_eq!(totals(&desk), totals(&plain_desk));

        let timeouts = nodes.iter().flat_map(|(records, _)| records).filter(|record| record.text == TIMEOUT).count();
        let rows = run.rows("nodes.csv");
        prop_assert_eq!(rows.len(), nodes.len());
        prop_assert_eq!(rows.iter().map(|row| row["pool_timeouts"].parse::<usize>().unwrap()).sum::<usize>(), timeouts);
    }

    #[test]
    fn nights_together_give_what_one_run_gives(nodes in nodes(), cuts in prop::collection::vec(any::<prop::sample::Index>(), 1..4)) {
        let nodes = with_records(nodes);
        let times_ms: Vec<i64> = nodes.iter().flat_map(|(records, _)| records).map(|record| record.at_ms).collect();
        prop_assume!(times_ms.iter().all(|&at_ms| at_ms < START_MS + 3 * DAY_MS));
        let mut ends_ms: Vec<i64> = cuts.iter().map(|cut| *cut.get(&times_ms) + 1).chain([i64::MAX]).collect();
        ends_ms.sort_unstable();
        let desk = Desk::new();
        let mut problems = BTreeSet::new();
        let mut last_states = BTreeSet::new();
        for until_ms in ends_ms {
            lay_out(&desk, files(&nodes, until_ms));
            let night = desk.watch(&[]);
            prop_assert_eq!(night.code, 0, "{}", night.stderr);
            problems.extend(problems_and_effects(&night));
            last_states = ongoing_states(&night);
        }
        let (whole_desk, whole) = one_run(&nodes);
        prop_assert_eq!(totals(&desk), totals(&whole_desk));
        prop_assert_eq!(last_states, ongoing_states(&whole));
        let missed: Vec<String> = problems_and_effects(&whole).into_iter().filter(|problem| !problems.contains(problem)).collect();
        prop_assert!(missed.is_empty(), "{:?} is not among {:?}", missed, problems);
        prop_assert_eq!(desk.query("SELECT rule FROM problems GROUP BY rule, cause HAVING count(*) > 1"), Vec::<String>::new());
        prop_assert_eq!(desk.watch(&[]).stdout, "");
    }
}
