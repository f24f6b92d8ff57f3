//! Which of the application's files are one process, one node and one server, in one run and over several nights.

use std::time::{Duration, SystemTime};

use crate::nights::{healthy_snapshot_at, night, night_s};
use crate::run::{Desk, Run, in_project, sample};

const MISFIRES: &str = "Handling 2 trigger(s) that missed their scheduled fire-time.";
const TIMEOUT: &str =
    "Failed\njava.sql.SQLException: p - Connection is not available, request timed out after 30000ms.";
const POLL_FAILED: &str =
    "An error occurred while scanning for the next triggers to fire.\ncom.example.OddException: no";
const LEAK: &str = "Connection leak detection triggered for c\njava.lang.Exception: leak\n\tat shop.ExportJob.execute(ExportJob.java:23)";
const HOUR_S: i64 = 3600;
const DAY_S: i64 = 24 * HOUR_S;

fn time(at_s: i64, format: &str) -> String {
    jiff::Timestamp::from_second(night_s(0) + at_s).unwrap().strftime(format).to_string()
}

fn on_thread(at_s: i64, thread: &str, message: &str) -> String {
    format!("{} [{thread}] INFO com.example.Shop - {message}\n", time(at_s, "%FT%T.250Z"))
}

fn logged(at_s: i64, message: &str) -> String {
    on_thread(at_s, "main", message)
}

fn alive(at_s: i64) -> String {
    logged(at_s, "Served a request")
}

fn changed(at_s: i64, id: &str, change: &str) -> String {
    logged(at_s, &format!("Scheduler main_$_{id} {change}."))
}

fn started(at_s: i64, id: &str) -> String {
    let clustering = if id == "NON_CLUSTERED" { "is not clustered" } else { "is clustered" };
    let banner = format!(
        "Scheduler meta-data: Quartz Scheduler (v2.3.2) 'main' with instanceId '{id}'\n  \
         Using job-store 's' - which supports persistence. and {clustering}."
    );
    logged(at_s, &banner) + &changed(at_s, id, "started")
}

/// A dump in which the only worker hangs. `thread_id` is that of the scheduler's thread.
fn hung(at_s: i64, id: &str, thread_id: u32) -> String {
    format!(
        "{}\nFull thread dump OpenJDK\n\n\"main_Worker-1\" #1\n\tat shop.SyncJob.execute(SyncJob.java:9)\n\
         \tat org.quartz.core.JobRunShell.run(JobRunShell.java:202)\n\n\"main_QuartzSchedulerThread\" #2 tid=0x{thread_id:x} nid=0x1\n\
         \tat org.quartz.simpl.SimpleThreadPool.blockForAvailableThreads(A.java:1)\n\
         \tat org.quartz.core.QuartzSchedulerThread.run(A.java:1)\n\n\"QuartzScheduler_main-{id}_MisfireHandler\" #3\n",
        time(at_s, "%F %T")
    )
}

fn desk_with(files: &[(&str, String)]) -> Desk {
    let desk = Desk::new();
    files.iter().for_each(|(name, text)| _ = desk.write(&format!("logs/{name}"), text));
    desk
}

fn analyzed(files: &[(&str, String)]) -> Run {
    desk_with(files).analyze(&["logs"])
}

fn nodes(run: &Run) -> Vec<String> {
    run.cells("nodes.csv", &["node", "misfires", "pool_timeouts"])
}

fn problems(run: &Run) -> Vec<String> {
    let rows = run.cells("findings.csv", &["severity", "cause", "confidence"]);
    rows.into_iter().filter(|row| !row.starts_with("info")).collect()
}

fn servers(run: &Run) -> Vec<String> {
    run.cells("servers.csv", &["server", "verdict"])
}

/// A healthy snapshot whose scheduler `main` has the nodes `app1` and `app2`.
fn snapshot(at_s: i64) -> String {
    let text = healthy_snapshot_at(night_s(0) + at_s);
    let field = |name: &str| regex::Regex::new(&format!(r#""{name}": ?"([^"]+)""#)).unwrap();
    let mut ids: Vec<String> = text
        .lines()
        .filter(|line| line.contains(r#""node""#))
        .filter_map(|line| Some(field("name").captures(line)?[1].to_owned()))
        .collect();
    ids.sort();
    ids.dedup();
    let scheduler = field("scheduler").captures(&text).unwrap()[1].to_owned();
    let text = text.replace(&format!("\"{scheduler}\""), "\"main\"");
    ids.iter().zip(1..).fold(text, |text, (id, number)| text.replace(&format!("\"{id}\""), &format!("\"app{number}\"")))
}

#[test]
fn an_error_is_excused_only_by_the_stop_of_its_own_scheduler() {
    let helper = ["started", "shutting down", "shutdown complete"]
        .map(|change| logged(50, &format!("Scheduler helper_$_h {change}.")));
    let stop = changed(50, "a", "shutting down") + &changed(51, "a", "shutdown complete");
    for (before, thread, after_s, is_problem) in [
        (started(0, "a") + &helper.concat(), "main_QuartzSchedulerThread", 52, true),
        (started(0, "a") + &helper.concat(), "unnamed", 52, true),
        (helper.concat(), "QuartzScheduler_main-a_MisfireHandler", 52, true),
        (started(0, "a") + &helper.concat(), "helper_QuartzSchedulerThread", 52, false),
        (started(0, "a") + &stop, "unnamed", 52, false),
        (started(0, "a") + &stop, "unnamed", 5000, true),
    ] {
        let run = analyzed(&[("shop-info.log", before), ("shop-error.log", on_thread(after_s, thread, POLL_FAILED))]);
        assert_eq!(!run.problems().is_empty(), is_problem, "{thread} {after_s}");
    }
}

#[test]
fn an_error_that_is_not_understood_is_called_that_and_has_its_class() {
    let told = analyzed(&[("app.log", logged(0, POLL_FAILED))]).stdout;
    assert!(
        told.contains("not understood") && told.contains("com.example.OddException") && !told.contains("rejected"),
        "{told}"
    );
}

#[test]
fn the_records_decide_which_files_are_one_node_before_the_names_do() {
    let timeouts = logged(500, TIMEOUT) + &logged(501, TIMEOUT);
    let of_helper = |id: &str| on_thread(700, &format!("QuartzScheduler_main-{id}_MisfireHandler"), MISFIRES);
    let whole = |id| started(0, id) + &timeouts + &alive(900);
    for (files, wanted) in [
        (vec![("shop.log", whole("a")), ("problems.log", timeouts.clone())], &["a|0|2"][..]),
        (vec![("shop.log", whole("a")), ("shop.log.copy", whole("a"))], &["a|0|2"]),
        (vec![("shop.log", whole("a")), ("jobs.log", of_helper("a"))], &["a|2|2"]),
        (vec![("shop.log", whole("a")), ("error.log", of_helper("b"))], &["error|2|0", "a|0|2"]),
        (vec![("info/info.log", started(0, "a")), ("error/error.log", timeouts.clone())], &["a|0|2"]),
        (
            vec![("10.0.0.1.log", timeouts.clone()), ("10.0.0.2.log", timeouts.clone())],
            &["10.0.0.1|0|2", "10.0.0.2|0|2"],
        ),
        (vec![("app.log", whole("a")), ("app.log.1", whole("b"))], &["a|0|2", "b|0|2"]),
    ] {
        assert_eq!(nodes(&analyzed(&files)), wanted, "{:?}", files.iter().map(|(name, _)| name).collect::<Vec<_>>());
    }
}

#[test]
fn a_console_in_another_zone_is_no_second_node() {
    let log = started(0, "NON_CLUSTERED") + &logged(300, MISFIRES) + &alive(9 * HOUR_S);
    let local = [started(8 * HOUR_S, "NON_CLUSTERED"), logged(8 * HOUR_S + 300, MISFIRES), alive(17 * HOUR_S)].concat();
    for console in [local.replace(".250Z", ".250"), local.replace(".250Z", "")] {
        for file in [log.clone(), log.replace(".250Z", ".250")] {
            let run = analyzed(&[("shop.log", file), ("screen.txt", console.clone())]);
            assert_eq!(
                (run.problems(), run.cells("nodes.csv", &["misfires"])),
                (vec!["misfires:".to_owned()], vec!["2".to_owned()])
            );
        }
    }
}

#[test]
fn subfolders_are_apart_unless_a_takeover_or_a_snapshot_joins_them() {
    let running = |at_s, id| started(at_s, id) + &alive(900);
    let shared_id = [("one/app.log", running(0, "app1")), ("two/app.log", running(7, "app1"))];
    assert_eq!(servers(&analyzed(&shared_id)), ["one|cannot-tell", "two|cannot-tell"]);
    let joined = analyzed(&[&shared_id[..], &[("db.snapshot", snapshot(800))]].concat());
    assert_eq!(joined.problems(), ["unsafe-cluster:shared-id"]);

    let takeover = logged(901, "ClusterManager: Scanning for instance \"app2\"'s failed in-progress jobs.");
    let run = analyzed(&[("one/app.log", running(0, "app1") + &takeover), ("two/app.log", running(7, "app2"))]);
    assert_eq!(servers(&run), ["|cannot-tell"]);
}

#[test]
fn another_environments_errors_are_not_those_of_the_only_server() {
    let files = [
        ("db/db.snapshot", snapshot(800)),
        ("prod/app.log", started(0, "app1") + &alive(900)),
        ("staging/app.log", started(7, "test1") + &logged(900, TIMEOUT)),
    ];
    assert_eq!(servers(&analyzed(&files)), ["application|problems", "db|healthy"]);
}

#[test]
fn a_console_without_times_adds_only_what_the_file_lacks() {
    let log = started(0, "a") + &logged(300, MISFIRES);
    let console =
        regex::Regex::new(r"(?m)^\S+Z ").unwrap().replace_all(&(log.clone() + &logged(400, TIMEOUT)), "").into_owned();
    assert_eq!(nodes(&analyzed(&[("shop.log", log), ("console.txt", console)])), ["a|2|1"]);
}

fn leaked(id: &str) -> String {
    started(0, id) + &(200..206).map(|at_s| logged(at_s, LEAK)).collect::<String>() + &logged(240, TIMEOUT)
}

#[test]
fn a_file_without_stack_traces_adds_no_record_to_one_that_has_them() {
    let log = leaked("a");
    let without_frames: String =
        log.lines().filter(|line| !line.starts_with('\t')).map(|line| format!("{line}\n")).collect();
    let run = analyzed(&[("shop.log", log), ("shop-console.out", without_frames)]);
    assert!(run.files["findings.csv"].contains("reported 6 connections"), "{}", run.stdout);
}

#[test]
fn a_leak_ends_with_its_process_keeps_its_id_and_explains_no_hang_of_the_next() {
    let log = leaked("old") + &started(260, "new");
    let run = analyzed(&[("app.log", log.clone()), ("app.txt", hung(300, "new", 1) + &hung(340, "new", 1))]);
    assert_eq!(problems(&run), ["critical|workers-busy|confirmed", "warning|leak|likely"]);
    let summary = &run.rows("findings.csv")[1]["summary"];
    assert!(summary.contains("pool of old") && summary.contains("That ended at"), "{summary}");
    assert_eq!(problems(&analyzed(&[("app.log", log + &logged(400, LEAK))])), ["critical|leak|likely"]);
}

#[test]
fn a_log_that_starts_with_an_exception_is_no_configuration() {
    let trace = "org.quartz.JobPersistenceException: failed\n\tat org.quartz.Store.poll(Store.java:1)\n";
    assert_eq!(
        analyzed(&[("quartz.log", trace.to_owned() + &logged(0, POLL_FAILED))]).problems(),
        ["statement-failure:error"]
    );
}

#[test]
fn a_folder_with_logs_is_one_server_with_its_subfolders_and_any_log_gets_a_verdict() {
    assert_eq!(
        servers(&analyzed(&[("app.log", started(0, "a")), ("daily/other.log", started(7, "b"))])),
        ["|cannot-tell"]
    );
    let without_seconds = "2020/01/06-22:31 [main] INFO org.quartz.core.QuartzScheduler - JobFactory set\n";
    assert_eq!(servers(&analyzed(&[("quartz.log", without_seconds.to_owned())])), ["|cannot-tell"]);
}

#[test]
fn the_folders_of_nodes_beside_a_snapshot_are_one_server_even_with_empty_logs() {
    let desk = desk_with(&[("db.snapshot", snapshot(60))]);
    for node in ["node1", "node2"] {
        desk.write(&format!("logs/{node}/sys-info.log"), "").write(&format!("logs/{node}/sys-error.log"), alive(0));
    }
    assert_eq!(servers(&desk.analyze(&["logs/node1", "logs/node2", "logs/db.snapshot"])), ["|healthy"]);
}

#[test]
fn only_the_dumps_of_one_process_are_compared() {
    let first = hung(100, "a", 1);
    assert_eq!(
        problems(&analyzed(&[("dumps.txt", first.clone() + &hung(140, "a", 1))])),
        ["critical|workers-busy|confirmed"]
    );
    for other in [hung(140, "b", 1), hung(140, "a", 2)] {
        assert_eq!(problems(&analyzed(&[("dumps.txt", first.clone() + &other)])), ["warning|workers-busy|possible"]);
    }
    let restarted = [("app.log", started(0, "a") + &started(120, "a")), ("dumps.txt", first + &hung(140, "a", 1))];
    assert_eq!(problems(&analyzed(&restarted)), ["warning|workers-busy|possible"]);
}

#[test]
fn a_state_that_has_ended_says_when_and_obeys_since() {
    let unclustered = |at_s| started(at_s, "NON_CLUSTERED") + &alive(HOUR_S);
    let stopped = |at_s| unclustered(at_s) + &changed(2 * HOUR_S, "NON_CLUSTERED", "shutting down");
    let later = |id| started(2 * HOUR_S + 60, id) + &alive(30 * DAY_S);
    for (cause, files) in [
        ("not-clustered", vec![("a.log", stopped(0) + &later("a")), ("b.log", stopped(7) + &later("b"))]),
        ("not-clustered", vec![("pod1.log", unclustered(0)), ("pod2.log", unclustered(7)), ("pod3.log", later("c"))]),
        (
            "workers-busy",
            vec![("a.log", started(0, "a") + &later("a")), ("a.txt", hung(100, "a", 1) + &hung(140, "a", 1))],
        ),
    ] {
        let desk = desk_with(&files);
        let run = desk.analyze(&["logs"]);
        assert_eq!(run.cells("findings.csv", &["severity", "cause"]), [format!("warning|{cause}")]);
        assert!(
            run.files["findings.csv"].contains(&format!("That ended at {}", time(2 * HOUR_S, "%F %H:"))),
            "{}",
            run.stdout
        );
        assert!(desk.analyze(&["logs", "--since", &time(DAY_S, "%F")]).problems().is_empty());
    }
}

#[test]
fn a_standby_that_has_ended_is_a_note_once() {
    let paused = started(0, "a") + &changed(60, "a", "paused") + &alive(HOUR_S);
    let desk = desk_with(&[("app.log", paused.clone())]);
    assert_eq!(problems(&desk.watch(&[])), ["critical|standby|confirmed"]);
    let run = desk.write("logs/app.log", paused + &changed(2 * HOUR_S, "a", "started")).watch(&[]);
    assert_eq!(run.cells("findings.csv", &["severity", "cause"]), ["info|standby"]);
    assert!(desk.watch(&[]).rows("findings.csv").is_empty());
}

fn modify(desk: &Desk, name: &str, at_s: i64) {
    let file = std::fs::File::options().write(true).open(desk.path(name)).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs((night_s(0) + at_s) as u64)).unwrap();
}

#[test]
fn a_log_without_dates_takes_them_from_its_name_its_neighbours_or_its_modification() {
    let undated = |at_s| format!("{} INFO {MISFIRES}\n", time(at_s, "%T%.3f"));
    let days = |desk: &Desk| {
        desk.watch(&[]);
        desk.query("SELECT day FROM application_days")
    };
    let day = |number: i64| time(number * DAY_S, "%F");
    let copied_s = 40 * DAY_S + 123;
    for (name, neighbour, modified_s, wanted) in [
        (format!("app.{}.log", day(3)), None, copied_s, day(3)),
        ("app.log".to_owned(), Some(("dumps.txt", hung(5 * DAY_S + 200, "a", 1))), copied_s, day(5)),
        ("app.log".to_owned(), Some(("db.snapshot", snapshot(6 * DAY_S))), copied_s, day(6)),
        ("app.log".to_owned(), Some(("db.snapshot", snapshot(6 * DAY_S))), 2 * DAY_S + 101, day(2)),
        ("app.log".to_owned(), None, copied_s, day(40)),
    ] {
        let desk = desk_with(&Vec::from_iter(neighbour));
        modify(desk.write(&format!("logs/{name}"), undated(100)), &format!("logs/{name}"), modified_s);
        assert_eq!(days(&desk), [wanted], "{name} {modified_s}");
    }
    let rotated = desk_with(&[("app.log", undated(100)), ("app.log.1", undated(100) + &undated(2 * HOUR_S))]);
    ["logs/app.log", "logs/app.log.1"].iter().for_each(|name| modify(&rotated, name, copied_s));
    assert_eq!(days(&rotated), [day(39), day(40)]);
}

#[test]
fn a_restart_in_the_repeated_hour_is_no_second_process() {
    let at = |text: String, time: &str| regex::Regex::new(r"(?m)^\S+Z").unwrap().replace_all(&text, time).into_owned();
    let old = at(started(0, "a"), "2024-11-01 09:00:00.250")
        + &at(changed(0, "a", "shutdown complete"), "2024-11-03 01:50:00.250");
    let new = at(started(0, "a"), "2024-11-03 01:05:00.250") + &at(alive(0), "2024-11-03 09:00:00.250");
    let run = desk_with(&[("old.log", old), ("new.log", new)]).analyze(&["logs", "--timezone", "America/New_York"]);
    assert_eq!((run.problems(), nodes(&run)), (vec![], vec!["a|0|0".to_owned()]));
}

#[test]
fn a_quiet_log_and_a_configuration_without_quartz_are_read() {
    let desk = desk_with(&[("app.log", alive(0)), ("application.yml", "server:\n  port: 8080\n".to_owned())]);
    desk.write("logs/shop.properties", "server.port=8080\n");
    for path in ["logs", "logs/app.log", "logs/application.yml", "logs/shop.properties"] {
        let run = desk.analyze(&[path]);
        assert_eq!((run.code, servers(&run)), (0, vec!["|cannot-tell".to_owned()]), "{path}");
    }
}

#[test]
fn a_quiet_log_of_the_application_is_fresh_input_and_another_programs_is_not() {
    let now_s = jiff::Timestamp::now().as_second() - night_s(0);
    let patroni = format!("{} INFO: no action. I am the leader\n", time(now_s, "%F %T,250"));
    let is_stale = |files: &[(&str, String)]| {
        desk_with(files).watch(&["--stale-after", "1d"]).problems().contains(&"stale-input:".to_owned())
    };
    assert!(is_stale(&[("app.log", started(0, "a"))]));
    assert!(!is_stale(&[("app.log.1", started(0, "a")), ("app.log", alive(now_s))]));
    assert!(!is_stale(&[("slow.log", night(0, 9)), ("app.log", alive(now_s))]));
    assert!(is_stale(&[("slow.log", night(0, 9)), ("patroni.log", patroni)]));
}

#[test]
fn a_configuration_with_a_syntax_error_is_lost_input_and_fixes_nothing() {
    let resets = "spring:\n  quartz:\n    job-store-type: jdbc\n    jdbc:\n      initialize-schema: always\n";
    let desk = desk_with(&[(
        "application.yml",
        "spring:\n  quartz:\n    auto-startup: true\n    properties.org.quartz.threadPool.threadCount: 5\n".to_owned(),
    )]);
    desk.write("logs/db.snapshot", snapshot(0));
    assert_eq!(desk.write("logs/application-prod.yml", resets).watch(&[]).problems(), ["config-audit:schema-reset"]);
    let run = desk
        .write("logs/application-prod.yml", format!("{resets}  mail: *unknown\n"))
        .write("logs/db.snapshot", snapshot(DAY_S))
        .watch(&[]);
    assert_eq!(
        (run.code, run.cells("changes.csv", &["status"]), servers(&run)),
        (3, vec!["not-seen".to_owned()], vec!["|cannot-tell".to_owned()])
    );
}

#[test]
fn a_node_stays_with_its_server_whichever_files_come() {
    let desk = desk_with(&[("db1/db.snapshot", snapshot(0)), ("db2/slow.log", night(0, 9))]);
    let mut log = started(-900, "app1") + &logged(-300, TIMEOUT);
    assert_eq!(desk.write("logs/shop/app.log", &log).watch(&[]).news(), ["pool-pressure (db1 app) is new"]);
    for day in 1..3 {
        log += &logged(day * DAY_S, TIMEOUT);
        let run = desk.write("logs/shop/app.log", &log).watch(&[]);
        assert_eq!(
            (run.stdout.as_str(), run.cells("changes.csv", &["server", "rule"])),
            ("", vec!["db1|pool-pressure".to_owned()])
        );
        _ = std::fs::remove_dir_all(desk.path("logs/db1"));
    }
}

#[test]
fn an_application_takes_its_problem_along_when_its_server_turns_up() {
    let mut log = started(-900, "app1") + &logged(-300, TIMEOUT);
    let desk =
        desk_with(&[("db2/slow.log", night(0, 9)), ("db3/slow.log", night(1, 9)), ("shop/app.log", log.clone())]);
    assert_eq!(desk.watch(&[]).news(), ["pool-pressure (application) is new"]);
    log += &logged(DAY_S, TIMEOUT);
    let run = desk.write("logs/shop/app.log", log).write("logs/db1/db.snapshot", snapshot(DAY_S + HOUR_S)).watch(&[]);
    assert_eq!(
        (run.stdout.as_str(), run.cells("changes.csv", &["server", "status"])),
        ("", vec!["db1|unchanged".to_owned()])
    );
}

#[test]
fn a_state_file_carries_a_leak_through_more_records_than_it_keeps_apart() {
    let mut log = started(0, "a") + &(200..206).map(|at_s| logged(at_s, LEAK)).collect::<String>();
    log.extend((1000..3000).map(|at_s| logged(at_s, MISFIRES)));
    let desk = desk_with(&[("app.log", log.clone())]);
    let night = |desk: &Desk| desk.analyze(&["logs", "--state", "state.json"]);
    night(&desk);
    let run = night(
        desk.write("logs/app.log", log.clone() + &logged(DAY_S, TIMEOUT))
            .write("logs/console.out", format!("Starting\n{log}")),
    );
    assert_eq!((run.problems(), nodes(&run)), (vec!["pool-pressure:leak".to_owned()], vec!["a|0|1".to_owned()]));
}

/// The first night of the stored history: a process that has begun to leak, with a dump and each kind of message.
fn stored_night() -> [(&'static str, String); 2] {
    let job_threw =
        "Job g.n threw an unhandled Exception: \njava.lang.IllegalStateException\n\tat shop.MailJob.execute(A.java:1)";
    let messages = [LEAK, LEAK, LEAK, LEAK, LEAK, LEAK, MISFIRES, POLL_FAILED, job_threw, "maximumPoolSize.......10"];
    let log =
        started(0, "a") + &messages.iter().zip(200..).map(|(message, at_s)| logged(at_s, message)).collect::<String>();
    [("app.log", log), ("dumps.txt", hung(300, "a", 1))]
}

#[test]
fn a_stored_history_goes_on_with_its_processes_even_in_another_folder() {
    let [(_, log), (_, dump)] = stored_night();
    let desk = desk_with(&[("app.log", log + &logged(DAY_S, TIMEOUT)), ("dumps.txt", dump + &hung(340, "a", 1))]);
    desk.write("history.db", std::fs::read(in_project("tests/fixtures/history-v4.db")).unwrap());
    let run = desk.watch(&[]);
    assert_eq!(
        (problems(&run), nodes(&run)),
        (
            ["critical|workers-busy|confirmed", "critical|leak|likely"].map(String::from).to_vec(),
            vec!["a|0|1".to_owned()]
        )
    );
}

#[test]
fn the_application_is_read_beside_the_database_in_one_file() {
    let application = std::fs::read_to_string(in_project("samples/db-shop/app.log")).unwrap();
    let database = String::from_utf8(sample("postgres-healthy")).unwrap();
    let statements = crate::run::analyze(&database, &[]).statements();
    let prefixes: [fn(&str) -> String; 2] =
        [|name| format!("{name}-1  | "), |name| format!("2026-12-29T14:19:30.123456+00:00 host {name}[7]: ")];
    for prefix in prefixes {
        let [of_application, of_database] = [("shop", &application), ("db", &database)]
            .map(|(name, text)| text.lines().map(|line| format!("{}{line}\n", prefix(name))).collect::<String>());
        for parts in [[&of_database, &of_application], [&of_application, &of_database]] {
            let desk = desk_with(&[("all.log", parts[0].clone())]);
            let first = desk.watch(&[]);
            let second = desk.write("logs/all.log", parts.map(String::as_str).concat()).watch(&[]);
            assert_eq!(first.statements() + second.statements(), statements);
            assert_eq!(
                (desk.watch(&[]).statements(), desk.query("SELECT count FROM application_days")),
                (0, vec!["2".to_owned()])
            );

            let whole = desk.analyze(&["logs"]);
            assert_eq!((whole.problems(), whole.statements()), (vec!["pool-pressure:leak".to_owned()], statements));
        }
    }
}
