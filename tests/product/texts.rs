//! What a person reads, in both languages. After a change of wording, run `INSTA_UPDATE=always cargo test texts`.

use crate::run::{Desk, Run, in_project, native, sample};
use crate::snapshot_input::fixture;

#[test]
fn the_terminal_and_the_ticket_read_as_before() {
    for (name, path) in [("fleet", "samples"), ("sick", "samples/db-orders"), ("healthy", "samples/db-search")] {
        for lang in ["en", "zh-CN"] {
            let run = Desk::new().analyze(&[in_project(path).to_str().unwrap(), "--lang", lang]);
            insta::assert_snapshot!(
                format!("{name}-terminal-{lang}"),
                run.stdout.replace(&native("qrtz-report/"), "qrtz-report/")
            );
            insta::assert_snapshot!(format!("{name}-ticket-{lang}"), run.files["ticket.md"]);
        }
    }
}

/// The verdicts, the findings and the checklist, without the SQL, which the live tests run.
fn diagnosis(run: &Run) -> String {
    let of_finding = ["server", "severity", "rule", "cause", "confidence", "table", "calls", "summary", "evidence"];
    let verdicts = run.cells("servers.csv", &["server", "verdict", "summary"]);
    let findings = run.cells("findings.csv", &of_finding);
    let checklist = run.cells("checklist.csv", &["server", "rule", "status", "source", "figure"]);
    [verdicts, findings, checklist].map(|rows| rows.join("\n")).join("\n\n")
}

#[test]
fn every_sample_is_diagnosed_as_before() {
    insta::assert_snapshot!("samples", diagnosis(&Desk::new().analyze(&[in_project("samples").to_str().unwrap()])));
}

#[test]
fn a_log_beside_a_snapshot_is_diagnosed_as_before() {
    let mut all = String::new();
    let mut add = |name: &str, log: Vec<u8>, snapshot: String| {
        let run =
            Desk::new().write("slow.log", log).write("db.snapshot", snapshot).analyze(&["slow.log", "db.snapshot"]);
        all += &format!("== {name}\n{}\n\n", diagnosis(&run));
    };
    for (log, database) in [("mysql-healthy", "catalog"), ("mysql-no-index", "orders"), ("mysql-backlog", "reports")] {
        for snapshot in ["mysql-healthy.snapshot", "mysql-no-index.snapshot"] {
            let of_database = fixture(snapshot).replace("\"app\"", &format!("\"{database}\""));
            add(&format!("{log}.log and {snapshot}"), sample(log), of_database);
        }
    }
    add("postgres-lock-holder", fixture("postgres-lock-holder.log").into(), fixture("postgres-lock-holder.snapshot"));
    insta::assert_snapshot!("pairs", all);
}
