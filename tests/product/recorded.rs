//! What real versions of Quartz, the pools and the logging libraries wrote in the live test `libraries`.

#[path = "../live/libraries/expected.rs"]
mod expected;

use std::path::PathBuf;

use crate::run::in_project;

fn recorded(ending: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(in_project("tests/fixtures/libraries")).sort_by_file_name();
    let files = entries.into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|file| file.to_str().unwrap().ends_with(ending)).collect()
}

#[test]
fn each_recorded_log_gives_its_fault() {
    let logs = recorded(".log.gz");
    assert_eq!(logs.len(), 33);
    logs.iter().for_each(|log| expected::check_log(log));
}

#[test]
fn each_recorded_dump_shows_the_queue_at_its_pool() {
    let dumps = recorded(".threads.txt.gz");
    assert_eq!(dumps.len(), 6);
    dumps.iter().for_each(|dump| expected::check_dump(dump));
}
