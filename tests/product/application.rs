//! The application's files, as a developer on call and a nightly job give them.

use std::io::Write;

use proptest::prelude::*;
use proptest::sample::select;

use crate::invariants::seeded;
use crate::run::{Desk, Run, analyze, in_project};

const LEAK: &str = "pool-pressure:leak";
const BORROWER: &str = "com.example.shop.ExportJob.executeInternal(ExportJob.java:23)";

fn shop(name: &str) -> String {
    std::fs::read_to_string(in_project(&format!("samples/db-shop/{name}"))).unwrap()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(text.as_bytes()).unwrap();
    packed.finish().unwrap()
}

fn story(run: &Run) -> Vec<String> {
    run.cells("findings.csv", &["rule", "cause", "confidence", "summary", "evidence"])
}

#[test]
fn all_the_files_of_an_incident_tell_one_story_in_the_order_of_time() {
    let run = Desk::new().analyze(&[in_project("samples/db-shop").to_str().unwrap()]);
    assert_eq!(run.problems(), [LEAK]);
    let told = story(&run).remove(0);
    let steps = ["confirmed", BORROWER, "was empty", "leak detector", "all 10 connections", "is not firing"];
    assert!(steps.map(|words| told.find(words).expect(words)).is_sorted(), "{told}");
    assert_eq!(run.cells("nodes.csv", &["node", "version", "workers", "pool_timeouts"]), ["app1|2.5.2|5|2"]);
}

#[test]
fn the_log_alone_names_the_code_however_it_was_saved() {
    let log = shop("app.log");
    let clean = story(&analyze(&log, &[]));
    assert!(clean[0].contains(BORROWER), "{clean:?}");
    let windows = format!("\u{feff}{}", log.replace('\n', "\r\n"));
    let before_each_line = |prefix: &str| log.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    for (saved_as, bytes) in [
        ("gzip", gzip(&log)),
        ("PowerShell", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("Notepad", windows.into_bytes()),
        ("docker compose", before_each_line("shop-1  | ").into_bytes()),
        ("kubectl", before_each_line("[pod/shop-7d4b/shop] ").into_bytes()),
    ] {
        assert_eq!(story(&analyze(bytes, &[])), clean, "{saved_as}");
    }
}

#[test]
fn each_file_gives_the_same_result_after_a_terminal_a_web_page_or_a_chat() {
    let actuator = std::fs::read_to_string(in_project("tests/fuzz/seeds/thread-dump/actuator.json")).unwrap();
    let result = |text: &str| {
        let run = analyze(text, &[]);
        (
            story(&run),
            run.files.get("nodes.csv").cloned(),
            run.cells("inputs.csv", &["format"]),
            run.rows("checklist.csv"),
        )
    };
    for clean in [shop("app.log"), shop("app.threads.txt"), shop("application.yml"), actuator] {
        let each_line = |change: fn(&str) -> String| clean.lines().map(|line| change(line) + "\n").collect::<String>();
        let (first_line, rest) = clean.split_once('\n').unwrap_or((&clean, ""));
        let expected = result(&clean);
        for (saved_as, text) in [
            ("no-break spaces", clean.replace(' ', "\u{a0}")),
            ("colours", each_line(|line| format!("\x1b[32m{line}\x1b[0;39m\x1b[K"))),
            ("NULs", format!("{first_line}\n{}", rest.replace('\n', "\0\0\n"))),
            ("Markdown", format!("```text\n{}\n```\n", clean.trim_end())),
        ] {
            assert_eq!(result(&text), expected, "{saved_as} of {first_line}");
        }
    }
}

#[test]
fn a_log_in_utf_16_without_its_mark_is_not_taken_for_padded_text() {
    let desk = Desk::new();
    desk.write("app.log", shop("app.log").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let run = desk.analyze(&["app.log"]);
    assert!(run.code == 2 && run.stderr.contains("--encoding"), "{}", run.stderr);
}

#[test]
fn a_log_without_anything_of_quartz_is_skipped_and_a_quiet_one_is_not_healthy() {
    let log = shop("app.log");
    let desk = Desk::new();
    desk.write("logs/other.log", &log[..log.find("Scheduler meta-data").unwrap()]);
    desk.write("logs/slow.log", crate::run::sample("mysql-healthy"));
    let run = desk.analyze(&["logs"]);
    assert_eq!((run.code, run.cells("servers.csv", &["verdict"])), (0, vec!["healthy".to_owned()]));

    let quiet = analyze(&log[..log.find("Connection leak detection").unwrap()], &[]);
    assert_eq!(quiet.cells("servers.csv", &["verdict"]), ["cannot-tell"]);
}

#[test]
fn the_history_counts_each_timeout_once_through_growth_and_rotation() {
    let log = shop("app.log");
    let last_record = log.rfind("\n2026-").unwrap() + 1;
    let desk = Desk::new();
    let timeouts = || desk.query("SELECT count FROM application_days WHERE measure = 'pool_timeouts'");
    assert_eq!(desk.write("logs/app.log", &log[..last_record]).watch(&[]).news().len(), 1);
    assert_eq!(timeouts(), ["1"]);
    desk.write("logs/app.log", &log).watch(&[]);
    assert_eq!(timeouts(), ["2"]);
    desk.write("logs/app.log.1.gz", gzip(&log)).write("logs/app.log", "");
    assert_eq!((desk.watch(&[]).stdout.as_str(), timeouts()), ("", vec!["2".to_owned()]));
}

const SECRET: &str = "zqxjv";

/// The secret as users' data looks, and as the things look that a report may show.
fn secret() -> impl Strategy<Value = String> {
    let forms = [
        "{}",
        "{}@example.org",
        "'{}'",
        "\"{}\"",
        "{}.{}",
        "({})",
        "{}: {}",
        "a.{}Exception",
        "at a.{}.b({}.java:1)",
        "jdbc:mysql://db/jobs?password={}",
        "Server=db;Password={};",
    ];
    prop::collection::vec(select(forms.to_vec()), 1..4).prop_map(|forms| forms.join(" ").replace("{}", SECRET))
}

/// The sample's files, with `secrets` in messages, exception texts, thread names, addresses and settings.
fn planted([message, cause, thread, setting]: &[String; 4]) -> [(&'static str, String); 3] {
    let record = |text: &str| format!("2026-12-29T14:19:30.000Z ERROR 1 --- [{thread}] a.Logger : {text}\n");
    let trace = format!(
        "java.lang.IllegalStateException: {cause}\n\tat a.MailJob.execute(MailJob.java:3)\n\
         Caused by: java.sql.SQLException: {cause}\n\tat a.Mailer.send(Mailer.java:4)"
    );
    let messages = [
        format!("Job {message} threw an unhandled Exception: \n{trace}"),
        format!("Job {message} threw a JobExecutionException: \n{trace}"),
        format!("An error occurred while scanning for the next triggers to fire. {message}\n{trace}"),
        format!("Error retrieving job, setting trigger state to ERROR. {message}\n{trace}"),
        format!("Trigger {message} set to ERROR state."),
        format!("Connection leak detection triggered for {message} on thread {thread}, stack trace follows\n{trace}"),
        format!("{message} - Connection is not available, request timed out after 10ms. {cause}\n{trace}"),
    ];
    let quoted = serde_json::to_string(setting).unwrap();
    let configuration = ["made-up-password", "${DATABASE_URL}", "app1"]
        .iter()
        .fold(shop("application.yml"), |text, value| text.replace(value, &quoted));
    [
        ("app.log", shop("app.log") + &messages.map(|text| record(&text)).concat()),
        ("app.threads.txt", shop("app.threads.txt").replace("HikariPool-1", thread)),
        ("application.yml", configuration),
    ]
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn no_free_text_of_the_application_reaches_any_output(secrets in [secret(), secret(), secret(), secret()]) {
        let desk = Desk::new();
        for (name, text) in planted(&secrets) {
            desk.write(&format!("in/{name}"), text);
        }
        let stores = [&["--state", "kept/state.json"][..], &["--history", "history.db", "--metrics", "qrtz.prom"]];
        for flags in stores {
            let run = desk.analyze(&[&["in", "--show-literals"], flags].concat());
            prop_assert!(run.code == 0 && run.files["jobs.csv"].contains("a.MailJob"), "{}", run.stderr);
            let entries = walkdir::WalkDir::new(desk.path("")).into_iter().filter_entry(|entry| entry.file_name() != "in");
            let written = entries.filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
            for bytes in written.chain([(run.stdout + &run.stderr).into_bytes()]) {
                let text = String::from_utf8_lossy(&bytes);
                prop_assert_eq!(text.lines().find(|line| line.contains(SECRET)), None);
            }
        }
    }
}
