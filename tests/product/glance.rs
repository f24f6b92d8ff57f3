//! What the terminal, the ticket and the page say first, and that their figures agree.

use regex::Regex;

use crate::nights::{HEALTHY, lock_waits_from, night, night_s, other_work_at};
use crate::run::{Desk, Run, analyze, in_project};

fn samples(path: &str, lang: &str) -> Run {
    Desk::new().analyze(&[in_project(path).to_str().unwrap(), "--lang", lang])
}

/// The bars that are not empty, in the first chart with this title.
fn chart(run: &Run, title: &str) -> Vec<String> {
    let values = Regex::new(&format!(r#"aria-label="{title}"[^>]* data-values="([^"]*)""#)).unwrap();
    values.captures(&run.files["report.html"]).unwrap()[1]
        .split('|')
        .filter(|bar| !bar.is_empty())
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_problem_leads_with_what_it_did_to_jobs_and_says_so_once() {
    let run = samples("samples/db-shop", "en");
    let effect = "No job has started since 2026-12-29 14:19:12 UTC";
    assert!(
        run.stdout.starts_with(&format!("CRITICAL: {effect}\n  Problem   A leak emptied the pool")),
        "{}",
        run.stdout
    );
    assert!(run.files["ticket.md"].starts_with(&format!("## Quartz: {effect}\n")));
    let problem = run.files["ticket.md"].split("\n### ").nth(1).unwrap();
    assert!(problem.lines().nth(2).unwrap().starts_with(effect) && problem.matches(effect).count() == 1);
}

fn findings(run: &Run) -> Vec<serde_json::Value> {
    serde_json::from_str::<serde_json::Value>(&run.files["report.json"]).unwrap()["findings"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn an_effect_on_jobs_is_claimed_only_where_the_input_shows_one() {
    let effect = |path| findings(&samples(path, "en"))[0]["effect_on_jobs"].as_str().unwrap().to_owned();
    assert_eq!(effect("samples/db-shop/app.log"), "Quartz could not start jobs (2026-12-29 14:19:23 UTC)");
    assert_eq!(effect("samples/db-billing"), "Lock waits held up the scheduling of jobs, for up to 2.2 s at a time");
    assert_eq!(effect("samples/db-orders"), "Jobs still started on time during the snapshot");
    assert_eq!(effect("samples/db-shipping"), "Jobs may start late, but the input does not show whether any did");
}

#[test]
fn the_terminal_and_the_ticket_list_the_same_events_by_the_clock() {
    let run = samples("samples/db-shop", "en");
    let events = findings(&run)[0]["timeline"]["events"].as_array().unwrap().clone();
    let clock = |event: &serde_json::Value| event["first_seen"].as_str().unwrap()[11..19].to_owned();
    let expected: Vec<String> = events.iter().map(clock).collect();
    assert!(expected.len() > 5 && expected.is_sorted());
    let listed = Regex::new(r"(?m)^ +(?:- )?(\d\d:\d\d:\d\d)[- ]").unwrap();
    for text in [&run.stdout, &run.files["ticket.md"]] {
        assert_eq!(listed.captures_iter(text).map(|found| found[1].to_owned()).collect::<Vec<_>>(), expected);
        assert!(!text.contains(" ago"));
    }
    // The first timeout was logged at 14:19:23, after a wait of 10 s.
    let pool =
        events.iter().find(|event| event["summary"].as_str().unwrap().starts_with("The pool ran empty")).unwrap();
    assert_eq!((&*clock(pool), pool["node"].as_str()), ("14:19:13", Some("app1")));
}

#[test]
fn nothing_calls_a_stalled_scheduler_or_its_empty_pool_sound() {
    let run = samples("samples/db-shop", "en");
    let checks = run.cells("checklist.csv", &["rule", "status"]);
    for row in ["missed-firings|failed", "trigger-backlog|failed", "stuck-triggers|not-checked", "job-blocked|passed"] {
        assert!(checks.iter().any(|check| check == row), "{row}: {checks:?}");
    }
    assert!(!run.files["report.html"].contains("Pool level of the busiest") && !run.stdout.contains("\nOK: "));
    assert!(samples("samples/db-catalog", "en").files["report.html"].contains("Pool level of the busiest"));
}

#[test]
fn a_healthy_polls_time_is_the_mean_of_the_list_of_statements() {
    let run = samples("samples/db-catalog", "en");
    let poll = run.rows("queries.csv").into_iter().find(|row| row["operation"] == "acquire-triggers").unwrap();
    let mean = format!("took {:.1} ms on average", poll["mean_ms"].parse::<f64>().unwrap());
    assert!(run.stdout.lines().next().unwrap().ends_with(&mean), "{}", run.stdout);
}

#[test]
fn the_input_and_the_files_take_a_line_each() {
    for lang in ["en", "zh-CN"] {
        let stdout = samples("samples", lang).stdout;
        let last: Vec<&str> = stdout.lines().rev().take(3).collect();
        let labels =
            if lang == "en" { ["Report: ", "Files: ", "Input: "] } else { ["报告：", "文件：", "输入："] };
        assert!(
            last.iter().zip(labels).all(|(line, label)| line.starts_with(label) && line.chars().count() <= 110),
            "{last:?}"
        );
    }
}

#[test]
fn the_ticket_has_each_problem_with_its_server_cause_fix_and_check() {
    let run = samples("samples", "en");
    let problems: Vec<_> = run.rows("findings.csv").into_iter().filter(|row| row["severity"] != "info").collect();
    let sections: Vec<&str> = run.files["ticket.md"].split("\n### [").skip(1).collect();
    assert!(problems.len() > 2 && sections.len() == problems.len());
    for (row, section) in problems.iter().zip(sections) {
        let parts = [&*row["server"], "**Cause**", "**Fix**", "**Confirm**"];
        assert_eq!(parts.into_iter().chain(row["check_sql"].lines()).find(|part| !section.contains(part)), None);
    }
}

#[test]
fn the_checklist_names_every_server_that_failed_and_why_another_was_not_checked() {
    let desk = Desk::new();
    (1..=9).for_each(|server| _ = desk.write(&format!("logs/db{server}/slow.log"), night(0, 10_000 * server)));
    let run = desk.write("logs/quiet/slow.log", lock_waits_from(night_s(0), 1)).analyze(&["logs"]);
    let row = run.files["ticket.md"].lines().find(|line| line.starts_with("| The poll scans no large table")).unwrap();
    assert!((1..=9).all(|server| row.contains(&format!("db{server}"))), "{row}");
    assert!(row.contains("Not checked on quiet: the input does not show this, and there is no snapshot"), "{row}");
}

#[test]
fn the_chart_of_a_fleet_shows_the_sick_servers_poll() {
    let desk = Desk::new();
    desk.write("logs/sick/slow.log", night(0, 200_000)).write("logs/well/slow.log", night(0, HEALTHY));
    let means = chart(&desk.analyze(&["logs"]), "Mean time of a poll");
    assert!(!means.is_empty() && means.iter().all(|mean| mean == "50 ms"), "{means:?}");
}

#[test]
fn a_lock_wait_is_drawn_for_as_long_as_it_went_on() {
    let run =
        analyze(other_work_at(night_s(0)) + &lock_waits_from(night_s(0) + 30, 1).replace("2.000000", "6.000000"), &[]);
    assert_eq!(chart(&run, "Time that Quartz waited for locks"), ["1.0 s"; 6]);
}

#[test]
fn the_mean_of_a_call_leaves_out_the_steps_before_it() {
    let line = |ms, step| {
        format!("2025-03-04 01:00:00.000 UTC [7] web@shop LOG:  duration: {ms} ms  {step} <unnamed>: SELECT 1\n")
    };
    let run = analyze(line("90.0", "bind") + &line("10.0", "execute"), &[]);
    let values = Regex::new(r#"data-value="(\d+)""#).unwrap();
    let figures: Vec<_> = values.captures_iter(&run.files["report.html"]).map(|found| found[1].to_owned()).collect();
    assert_eq!([0, 2, 4].map(|column| &*figures[column]), ["100000", "10000", "10000"], "total, mean and longest");
}

#[test]
fn a_cost_names_the_period_of_the_log_that_measured_it() {
    let page = &samples("samples/db-orders", "en").files["report.html"];
    assert!(page.contains("3.6 s of database time, 2026-12-25 15:24:56 to 15:25:11 UTC; 70% of all that was logged"));
}

#[test]
fn a_chinese_page_glosses_the_operations() {
    assert!(samples("samples/db-billing", "zh-CN").files["report.html"].contains("row-lock 获取行锁"));
}

#[test]
fn the_chart_of_the_week_counts_a_trigger_once_as_the_card_does() {
    let run = samples("samples/db-shop", "en");
    let most =
        |column: &str| run.rows("schedule.csv").iter().map(|row| row[column].parse::<u64>().unwrap()).max().unwrap();
    assert!(most("firings") > most("triggers"));
    assert_eq!(chart(&run, "Triggers due in the fullest minute of each hour")[0], most("triggers").to_string());
}
