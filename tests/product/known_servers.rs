//! A server that the history knows keeps its name, its problems and its trend, whatever happens to the folders.

use jiff::Timestamp;

use crate::manual::fenced;
use crate::nights::{DAY_S, HEALTHY, healthy_snapshot_at, night, polls_from};
use crate::run::{Desk, Run};

const SICK: u64 = 50_000;

fn servers(run: &Run) -> Vec<String> {
    let mut names = run.cells("servers.csv", &["server"]);
    names.sort();
    names
}

/// Writes each night's logs, and demands that only the first night has news. Returns the last night's servers.
fn after(nights: &[&[(&str, u64)]], flags: &[&str]) -> (Desk, Vec<String>) {
    let desk = Desk::new();
    let mut last = Vec::new();
    for (day, files) in (0..).zip(nights) {
        // Logs with the same text would be taken for one that was read already.
        (0..)
            .zip(*files)
            .for_each(|(more, (path, rows))| _ = desk.write(&format!("logs/{path}"), night(day, rows + more)));
        let run = desk.watch(flags);
        assert_eq!(run.news().len(), usize::from(day == 0), "night {day}: {}{}", run.stdout, run.stderr);
        last = servers(&run);
    }
    (desk, last)
}

fn polls_by_server(desk: &Desk) -> Vec<String> {
    desk.query("SELECT server, sum(polls) FROM days GROUP BY server")
}

#[test]
fn a_second_server_joins_a_single_one() {
    let nights: [&[_]; 2] = [&[("db1/slow.log", SICK)], &[("db1/slow.log", SICK), ("db2/slow.log", HEALTHY)]];
    for (flags, first) in [(&["--server", "db1"][..], "db1"), (&["--server", "app"], "app"), (&[], "db1")] {
        let (desk, names) = after(&nights, flags);
        assert_eq!(names, [first, "db2"]);
        assert_eq!(polls_by_server(&desk), [format!("{first}|80"), "db2|40".to_owned()]);
        assert_eq!(servers(&desk.watch(&[])), names, "`--server` can be left out later");
    }
}

#[test]
fn a_second_server_joins_inside_the_folder_of_the_first() {
    let first = ("slow.log", SICK);
    for (path, name) in [("db2/slow.log", "db2"), ("a.log", "main/a.log")] {
        let second = (path, HEALTHY);
        let (desk, names) = after(&[&[first], &[first, second], &[second], &[first]], &["--server", "main"]);
        assert!(names.len() == 2 && names.contains(&name.to_owned()), "{names:?}");
        assert!(polls_by_server(&desk).contains(&"main|120".to_owned()));
    }
}

#[test]
fn a_server_of_the_same_name_joins_in_another_folder() {
    let prod = [("prod/db1/slow.log", SICK), ("prod/db2/slow.log", HEALTHY)];
    let test = [("test/db1/slow.log", HEALTHY), ("test/db2/slow.log", HEALTHY)];
    assert_eq!(after(&[&prod, &test, &prod], &[]).1, ["db1", "db2", "test/db1", "test/db2"]);
}

#[test]
fn one_history_can_serve_several_names_for_one_path() {
    let desk = Desk::new();
    desk.write("logs/slow.log", night(0, SICK)).watch(&["--server", "db1"]);
    assert_eq!(desk.write("logs/slow.log", night(1, HEALTHY)).watch(&["--server", "db2"]).stdout, "");
    assert_eq!(polls_by_server(&desk), ["db1|40", "db2|40"]);
}

#[test]
fn a_tree_that_moves_keeps_its_servers() {
    let prod = [("prod/db1/slow.log", SICK), ("prod/db2/slow.log", HEALTHY)];
    let (desk, _) = after(&[&prod, &[("test/db3/slow.log", HEALTHY)]], &[]);
    std::fs::rename(desk.path("logs"), desk.path("moved")).unwrap();
    desk.write("moved/prod/db1/slow.log", night(2, SICK));
    let run = desk.analyze(&["moved", "--history", "history.db", "--only-changes"]);
    assert_eq!((servers(&run).join(" ").as_str(), run.stdout.as_str()), ("db1 db2 test", ""));
}

#[test]
fn an_excerpt_is_left_out_and_another_servers_log_is_not() {
    let (desk, _) = after(&[&[("db1/slow.log", SICK), ("db2/slow.log", HEALTHY)]], &[]);
    let log = night(1, SICK);
    let records: Vec<String> = log.split("# Time").skip(1).map(|record| format!("# Time{record}")).collect();
    let polls: String = records.iter().filter(|record| record.contains("PRIORITY")).map(String::as_str).collect();
    desk.write("logs/db1/slow.log", &log).write("logs/db1/tail.log", records[70..].concat());
    let run = desk.write("logs/db1/tmp/grep.log", polls).watch(&[]);
    assert_eq!((servers(&run).join(" ").as_str(), run.stdout.as_str()), ("db1 db2", ""));
    assert_eq!(run.cells("inputs.csv", &["problem"]).iter().filter(|note| note.starts_with("left out")).count(), 2);
    assert_eq!(polls_by_server(&desk), ["db1|80", "db2|40"]);

    let run = desk.write("logs/db1/slow.log", night(2, SICK)).write("logs/db1/b.log", night(2, HEALTHY)).watch(&[]);
    assert_eq!((servers(&run).join(" ").as_str(), run.stdout.as_str()), ("db1 db1/b.log db2", ""));
}

#[test]
fn a_stray_log_takes_in_no_server_and_is_not_missed() {
    let desk = Desk::new();
    let days_ago = |days: i64, rows| polls_from(Timestamp::now().as_second() - days * DAY_S, rows);
    let watch = || desk.watch(&["--stale-after", "5d"]);
    desk.write("logs/db1/slow.log", days_ago(3, SICK)).write("logs/db2/slow.log", days_ago(3, HEALTHY));
    assert_eq!(watch().news().len(), 1);
    desk.write("logs/from-ticket.log", days_ago(20, HEALTHY)).write("logs/db1/slow.log", days_ago(2, SICK));
    assert_eq!(watch().stdout, "");
    desk.write("logs/from-ticket.log", days_ago(19, HEALTHY));
    let run = desk.write("logs/db3/slow.log", days_ago(1, HEALTHY)).watch(&["--stale-after", "5d"]);
    assert_eq!((servers(&run).join(" ").as_str(), run.stdout.as_str()), ("db1 db2 db3 logs", ""));
    std::fs::remove_file(desk.path("logs/from-ticket.log")).unwrap();
    assert_eq!(watch().stdout, "");
}

#[test]
fn snapshots_that_share_a_folder_keep_their_servers_when_only_one_is_new() {
    let desk = Desk::new();
    let start_s = Timestamp::now().as_second() - 9 * DAY_S;
    let other = |at_s| {
        healthy_snapshot_at(at_s).replace(
            r#""server_uuid", "qrtz": "setting", "value": ""#,
            r#""server_uuid", "qrtz": "setting", "value": "b"#,
        )
    };
    desk.write("logs/a.snapshot", healthy_snapshot_at(start_s)).write("logs/b.snapshot", other(start_s)).watch(&[]);
    let run = desk.write("logs/b.snapshot", other(start_s + 8 * DAY_S)).watch(&["--stale-after", "3d"]);
    assert_eq!(run.news(), ["stale-input (a.snapshot) is new"]);
}

#[test]
fn the_config_names_servers_and_can_rename_a_known_one() {
    let desk = Desk::new();
    let watch = || desk.analyze(&["--config", "fleet.toml", "--history", "history.db", "--only-changes"]);
    desk.write("fleet.toml", "paths = ['logs']").write("logs/dump/a/orders-1.log", night(0, SICK));
    desk.write("logs/other/slow.log", night(0, HEALTHY));
    assert_eq!(watch().news(), ["poll-full-scan (dump jobs TRIGGERS) is new"]);

    desk.write("fleet.toml", format!("paths = ['logs']\n{}", fenced("docs/history.md", "toml")));
    desk.write("logs/dump/b/orders-2.log", night(1, SICK)).write("logs/dump/b/billing-2.log", night(1, HEALTHY));
    desk.write("snapshots/10.0.3.7/tonight", healthy_snapshot_at(Timestamp::now().as_second() - 60));
    let run = watch();
    assert_eq!((run.code, run.stdout.as_str()), (0, ""), "{}", run.stderr);
    assert_eq!(polls_by_server(&desk), ["billing|40", "orders|80", "other|40"]);
    assert_eq!(desk.query("SELECT server FROM snapshots"), ["orders"]);

    std::fs::remove_dir_all(desk.path("snapshots")).unwrap();
    assert_eq!(watch().code, 3);
    desk.write("fleet.toml", "[servers]\norders = []");
    assert!(watch().stderr.contains("at least one path"));
}

#[test]
fn the_notice_says_which_server_it_is_about_even_if_that_has_no_name() {
    let desk = Desk::new();
    desk.write("logs/db1/slow.log", night(0, SICK));
    assert_eq!(desk.watch(&[]).news(), ["poll-full-scan (db1 jobs TRIGGERS) is new"]);
    let run = desk.analyze(&["logs/db1", "--history", "other.db", "--only-changes"]);
    assert!(run.news()[0].ends_with("/logs/db1 jobs TRIGGERS) is new"), "{}", run.stdout);
}

#[test]
fn the_folder_of_a_single_server_can_become_that_of_a_fleet() {
    let (desk, _) = after(&[&[("slow.log", SICK)]], &["--server", "db1"]);
    std::fs::remove_file(desk.path("logs/slow.log")).unwrap();
    desk.write("logs/db0/slow.log", night(1, HEALTHY)).write("logs/db1/slow.log", night(2, SICK));
    let run = desk.watch(&["--server", "db1"]);
    assert_eq!((servers(&run).join(" ").as_str(), run.stdout.as_str()), ("db0 db1", ""));
}

#[test]
fn a_quieter_server_with_the_same_statements_is_no_excerpt() {
    let desk = Desk::new();
    let busy: String =
        night(0, SICK).split("# Time").skip(1).map(|record| format!("# Time{record}").repeat(2)).collect();
    let run = desk.write("logs/a.log", busy).write("logs/b.log", night(0, SICK / 2)).watch(&[]);
    assert_eq!(servers(&run), ["a.log", "b.log"]);
}
