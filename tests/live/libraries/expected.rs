//! What the report must say of each staged fault. The live test and the test of its recorded files share this.

use std::path::Path;

use crate::run::{Desk, Run};

fn analyze(file: &Path) -> Run {
    Desk::new().analyze(&[file.to_str().unwrap()])
}

/// `log` is named after its fault, in a folder that is named after its stack.
pub fn check_log(log: &Path) {
    let fault = log.file_name().unwrap().to_str().unwrap().split('.').next().unwrap();
    let has_leak_detector = !log.parent().unwrap().to_str().unwrap().contains("Agroal");
    let (problem, words) = match fault {
        "leak" if has_leak_detector => ("pool-pressure:leak", "depot.Stage$ExportJob.execute(Stage.java:"),
        "leak" | "empty-pool" => ("pool-pressure:", "ran empty"),
        "lost-connection" => ("statement-failure:no-connection", "connection"),
        "missing-class" => ("stuck-triggers:error", "depot.GoneJob"),
        "misfired-class" => ("stuck-triggers:missing-class", "depot.GoneJob"),
        "no-detail-row" => ("stuck-triggers:no-detail-row", "unscheduleJob"),
        "wrong-delegate" => ("statement-failure:error", "PostgreSQLDelegate"),
        "listener" => ("job-failure:listener", "depot.Stage$Audit.jobToBeExecuted"),
        _ => panic!("{fault} is no staged fault"),
    };
    let run = analyze(log);
    let findings = &run.files["findings.csv"];
    assert_eq!(run.problems(), [problem], "{log:?}\n{findings}");
    assert!(findings.contains(words), "{log:?}\n{findings}");
    assert_eq!(run.cells("nodes.csv", &["node", "workers"]), ["n1|6"], "{log:?}");
    assert!(run.files.values().all(|file| !file.contains("canary")), "{log:?} shows a name or a message");
}

/// The dump was taken while four jobs held the pool's connections, and three requests waited.
pub fn check_dump(dump: &Path) {
    let run = analyze(dump);
    assert_eq!(run.problems(), ["pool-pressure:"], "{dump:?}");
    assert_eq!(run.cells("tasks.csv", &["task", "waiting_for"]), ["depot.Stage$ExportJob|sleep"], "{dump:?}");
}
