//! The logs of a machine and its clone start alike, and each is read in full. A copy of a log is not read again.

use crate::containers::tar;
use crate::exports::docker;
use crate::nightly::gzipped;
use crate::nights::{night_s, record};
use crate::run::Desk;

/// So many records are longer than the 64 KiB by which a log's bookmarks are found.
const SHARED: u64 = 450;

type Store = fn(&str) -> Vec<u8>;

const PLAIN: Store = |text| text.into();
const GZIPPED: Store = |text| gzipped(text.as_bytes());

fn records(table: &str, seconds: std::ops::Range<u64>) -> String {
    seconds.map(|second| record(night_s(0) + second as i64, &format!("SELECT * FROM {table}"), 1.5, 1, 1)).collect()
}

/// The records from before the cloning, and `later` ones on `table`.
fn log(table: &str, later: u64) -> String {
    records("shared", 0..SHARED) + &records(table, SHARED..SHARED + later)
}

fn read(desk: &Desk) -> u64 {
    let run = desk.analyze(&["logs", "--state", "state.json"]);
    assert_eq!(run.code, 0, "{}", run.stderr);
    run.statements()
}

#[test]
fn a_clone_is_read_in_full_however_it_is_stored_and_whenever_it_comes() {
    let in_envelope: Store = |text| docker(text).into();
    for (first_store, second_store) in
        [(PLAIN, PLAIN), (GZIPPED, GZIPPED), (PLAIN, GZIPPED), (in_envelope, in_envelope)]
    {
        for (first_path, second_path) in [("db1/slow", "db2/slow"), ("db2/slow", "db1/slow"), ("db1.log", "db2.log")] {
            for (first_later, second_later, is_same_night) in [(3, 2, true), (2, 3, true), (3, 2, false), (2, 2, false)]
            {
                let desk = Desk::new();
                desk.write(&format!("logs/{first_path}"), first_store(&log("first", first_later)));
                let before = if is_same_night { 0 } else { read(&desk) };
                desk.write(&format!("logs/{second_path}"), second_store(&log("other", second_later)));
                assert_eq!(
                    [before + read(&desk), read(&desk)],
                    [2 * SHARED + first_later + second_later, 0],
                    "{first_path} has {first_later}, {second_path} has {second_later}"
                );
            }
        }
    }
}

#[test]
fn a_clone_that_has_not_parted_from_its_original_yet_has_its_own_bookmark() {
    let desk = Desk::new();
    assert_eq!(read(desk.write("logs/db2/slow.log", log("", 0))), SHARED);
    assert_eq!(
        read(desk.write("logs/db1/slow.log", log("first", 2)).write("logs/db3/slow.log", log("", 0))),
        2 * SHARED + 2
    );
    desk.write("logs/db1/slow.log", log("first", 3)).write("logs/db2/slow.log", log("other", 10));
    assert_eq!(read(desk.write("logs/db3/slow.log", log("third", 100))), 111);
}

#[test]
fn a_log_that_is_moved_compressed_or_copied_in_part_is_not_read_again() {
    let desk = Desk::new();
    assert_eq!(read(desk.write("logs/current/slow.log", log("first", 5))), SHARED + 5);
    assert_eq!(read(desk.write("logs/current/backup", GZIPPED(&log("first", 2)))), 0);
    desk.write("logs/archive/slow.log.1.gz", GZIPPED(&log("first", 8)));
    assert_eq!(read(desk.write("logs/current/slow.log", records("next", 900..904))), 3 + 4);
    std::fs::remove_dir_all(desk.path("logs/archive")).unwrap();
    assert_eq!(read(&desk), 0, "the partial copy is still known when the log has gone");
    std::fs::rename(desk.path("logs/current"), desk.path("logs/renamed")).unwrap();
    assert_eq!(read(&desk), 0);
}

#[test]
fn long_streams_are_compared_in_a_file_and_in_an_archive() {
    let padding = format!("padding /* {} */", "x".repeat(1 << 20));
    let long = |table, later: u64| records(&padding, 0..5) + &records(table, 5..5 + later);
    let desk = Desk::new();
    assert_eq!(read(desk.write("logs/a.log.gz", GZIPPED(&long("first", 3)))), 8);
    assert_eq!(read(desk.write("logs/b.log.gz", GZIPPED(&long("other", 2)))), 7);
    let members = [long("first", 4), long("other", 1), long("third", 1)];
    let archive = tar(&[("a", members[0].as_bytes()), ("b", members[1].as_bytes()), ("c", members[2].as_bytes())]);
    assert_eq!([read(desk.write("logs/more.tar", archive)), read(&desk)], [1 + 6, 0]);
}

#[test]
fn the_application_s_log_of_a_clone_is_read_too() {
    let line = |second: u64, job: &str| {
        let time = jiff::Timestamp::from_second(night_s(0) + second as i64).unwrap().strftime("%F %T");
        format!(
            "{time}.000 ERROR 1 --- [main_Worker-1] org.quartz.core.JobRunShell : Job DEFAULT.{job} threw an unhandled Exception: \n"
        )
    };
    let shared: String = (0..700).map(|second| line(second, "shared")).collect();
    let logs = [shared.clone() + &line(700, "first") + &line(701, "first"), shared + &line(700, "other")];
    for store in [PLAIN, GZIPPED] {
        let desk = Desk::new();
        desk.write("logs/app1.log", store(&logs[0])).write("logs/app2.log", store(&logs[1]));
        let bytes = || desk.analyze(&["logs", "--state", "state.json"]).cells("inputs.csv", &["bytes"]);
        assert_eq!(bytes(), logs.each_ref().map(|log| log.len().to_string()));
        assert_eq!(bytes(), ["0", "0"]);
    }
}
