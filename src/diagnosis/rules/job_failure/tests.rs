use crate::diagnosis::testing::*;
use crate::sources::application::testing::*;

fn failing_at(times_s: impl IntoIterator<Item = i64>) -> Inputs {
    let failures: String = times_s.into_iter().map(|at_s| logged(at_s, CAUGHT_FAILURE)).collect();
    Inputs::application(&(started(0, "a") + &failures))
}

#[test]
fn a_failure_that_a_dispatcher_catches_names_the_task_and_its_line() {
    let inputs = failing_at([10, 15, 20]);
    assert_eq!(inputs.findings(), ["job-failure:exception confirmed"]);
    assert_eq!(inputs.summary(), "The task shop.InvoiceTask failed 3 times");
    let evidence = inputs.evidence();
    assert!(
        evidence.contains("NullPointerException in shop.InvoiceTask.send(InvoiceTask.java:9), 3 times"),
        "{evidence}"
    );
    assert!(!evidence.contains("Dispatcher") && !evidence.contains("secret"), "{evidence}");
}

#[test]
fn a_nightly_task_that_fails_three_nights_running_is_a_problem() {
    assert_eq!(failing_at([3600, 90_100, 176_300]).findings().len(), 1);
    assert!(failing_at([3600, 90_100]).findings().is_empty());
}

#[test]
fn a_task_that_fails_once_in_a_thousand_runs_is_a_note() {
    let at_random = (1..80_i64).scan(0, |at_s, number| {
        *at_s += 1 + number * number * 7919 % 2000;
        Some(*at_s)
    });
    for inputs in [failing_at(at_random), failing_at((1..80).map(|number| number * 1000))] {
        assert!(inputs.findings().is_empty());
        assert!(inputs.summary().contains("failed 79 times"));
    }
}

#[test]
fn a_run_of_failures_stands_out_among_rare_ones() {
    assert_eq!(failing_at([700, 9000, 30_000, 30_005, 30_010, 50_111, 70_001]).findings().len(), 1);
}

#[test]
fn a_failure_that_is_logged_and_thrown_again_counts_once() {
    let rethrown = CAUGHT_FAILURE.replace("The task failed", "Job DEFAULT.a threw a JobExecutionException: ");
    let inputs = Inputs::application(&(logged(10, CAUGHT_FAILURE) + &logged(10, &rethrown)));
    assert_eq!(inputs.summary(), "The task shop.InvoiceTask failed once");
}

#[test]
fn a_leak_report_and_a_debug_message_are_no_failures() {
    let debug = repeated(0..20, CAUGHT_FAILURE).replace(" INFO ", "DEBUG ");
    let findings = Inputs::application(&(debug + &repeated(30..50, LEAK))).assess().findings;
    assert!(findings.iter().all(|finding| finding.rule.id != "job-failure"));
}

/// A snapshot whose table of runs has these outcomes of the bean `invoiceTask`, the newest first.
fn recorded(recent: &str, last: &str) -> Script {
    let sums = serde_json::json!({"qrtz": "runs", "schema": "app", "table": "job_log", "task": "invoiceTask#send", "runs": 1000,
        "failures": recent.matches('1').count().max(1), "first": "2026-02-01T00:00:00", "last": last, "recent": recent});
    Script::firing(MySql).with(serde_json::json!({"qrtz": "done", "part": "runs"})).with(sums)
}

#[test]
fn the_table_of_runs_tells_for_certain() {
    const TODAY: &str = "2026-03-04T01:00:00";
    for recent in ["11100000", "01101101"] {
        assert_eq!(found(recorded(recent, TODAY)), ["job-failure:exception confirmed"], "{recent}");
    }
    for (recent, last) in
        [("00000000", TODAY), ("11000000", TODAY), ("00011111", TODAY), ("11111111", "2026-02-20T00:00:00")]
    {
        assert!(Inputs::snapshot(&recorded(recent, last)).is_healthy(), "{recent}");
    }
}

#[test]
fn a_bean_in_the_table_and_its_class_in_the_log_are_one_task() {
    let inputs = failing_at([10]).with_snapshot(60, &recorded("111", "2026-03-04T01:00:00"));
    assert_eq!(inputs.findings(), ["job-failure:exception confirmed"]);
    assert!(inputs.evidence().contains("InvoiceTask.java:9") && inputs.evidence().contains("job_log"));
}

#[test]
fn errors_that_a_worker_logs_at_each_run_leave_health_unknown() {
    let with_errors = |times_s: &[i64], thread: &str, script: &Script| {
        let error = |&at_s| logged(at_s, "The task failed").replace(" INFO ", "ERROR ").replace("[worker]", thread);
        Inputs::application(&(started(0, "a") + &String::from_iter(times_s.iter().map(error))))
            .with_snapshot(60, script)
    };
    let firing = Script::firing(MySql);
    let recurring = with_errors(&[10, 20, 30], "[main_Worker-1]", &firing);
    assert!(!recurring.is_healthy() && recurring.findings().is_empty());
    assert!(recurring.assess().findings.iter().any(|finding| finding.cause_id() == "untraced-errors"));

    assert!(with_errors(&[10, 47], "[main_Worker-1]", &firing).is_healthy());
    assert!(with_errors(&[10, 20, 30], "[http-1]", &firing).is_healthy());
    assert!(with_errors(&[10, 20, 30], "[main_Worker-1]", &recorded("0000", "2026-03-04T01:00:00")).is_healthy());
}

#[test]
fn a_task_that_has_not_run_since_it_failed_may_have_been_paused() {
    let other = serde_json::json!({"qrtz": "runs", "schema": "app", "table": "job_log", "task": "mailTask", "runs": 9,
        "failures": 0, "first": "2026-03-04T00:00:00", "last": "2026-03-04T01:00:00", "recent": "000"});
    let beside = |recent, last| recorded(recent, last).with(other.clone());
    let paused = serde_json::json!({"qrtz": "triggers", "scheduler": "main", "state": "PAUSED", "total": 1, "due": 0,
        "overdue": 0, "misfired": 0});
    let with_pause = |recent, last| Inputs::snapshot(&beside(recent, last).in_both_readings(paused.clone()));
    let stopped = with_pause("1000", "2026-03-03T12:00:00");
    assert_eq!(stopped.findings(), ["job-failure:exception confirmed"]);
    assert_eq!(stopped.summary(), "The task invoiceTask has not run since it failed");
    assert!(stopped.evidence().contains("1 paused trigger,") && stopped.remedy().contains("resume"));

    assert!(with_pause("1000", "2026-03-04T00:30:00").findings().is_empty());
    assert!(with_pause("0100", "2026-03-03T12:00:00").findings().is_empty());
    assert!(found(beside("1000", "2026-03-03T12:00:00")).is_empty());
}

#[test]
fn a_task_that_fails_in_the_only_slow_statement_gets_that_statement() {
    let with_task_in = |frame| {
        let log = Inputs::mysql().record("SELECT * FROM stock WHERE shelf = 3", 70.0, 12_000.0, (900_000, 1));
        let script = recorded("111", "2026-03-04T01:00:00");
        let task = "shop.InvoiceTask.send(InvoiceTask.java:9)";
        log.with_application(&dump(65, IDLE, &[IN_SOCKET, frame, task])).with_snapshot(60, &script).evidence()
    };
    assert!(with_task_in("com.mysql.cj.NativeSession.execSQL(NativeSession.java:657)").contains("only slow statement"));
    assert!(!with_task_in(IN_SOCKET).contains("only slow statement"));
}
