//! Seeded property tests: what must hold for any log, however it is cut.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use qrtz_digest::harness::{self, Files};

use crate::run::{Desk, in_project, rows, sample};

const NO_LIMIT: usize = 1 << 30;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..Config::default() }
}

fn on_threads(threads: usize, work: impl FnOnce() -> Files + Send) -> Files {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// The fuzzer's seeds: a few records of each format.
fn seeds() -> Vec<Vec<u8>> {
    let files =
        walkdir::WalkDir::new(in_project("tests/fuzz/seeds")).sort_by_file_name().into_iter().map(Result::unwrap);
    files.filter(|entry| entry.file_type().is_file()).map(|entry| std::fs::read(entry.path()).unwrap()).collect()
}

/// A seed with parts overwritten, dropped and repeated.
fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let pieces = ["\n", "\r\n", "\"", "'", "\\", "\0", ";\n", "# Time: ", "\t", "99999999999999999999", "{", "LOG:  "];
    let inserted = prop_oneof![
        prop::sample::select(pieces.to_vec()).prop_map(|piece| piece.as_bytes().to_vec()),
        prop::collection::vec(any::<u8>(), 0..4)
    ];
    let edits = prop::collection::vec((any::<Index>(), prop_oneof![0..3_usize, 0..300_usize], inserted), 0..6);
    (prop::sample::select(seeds()), edits).prop_map(|(seed, edits)| {
        let mut log = seed.repeat(2);
        for (place, length, inserted) in edits {
            let start = place.index(log.len() + 1);
            log.splice(start..log.len().min(start + length), inserted);
        }
        log
    })
}

/// A good record and a broken one of each native format.
const RECORDS: [[&str; 2]; 4] = [
    [
        "# User@Host: a[a] @ h []\n# Query_time: 1.5\nSELECT 'a\nb';\n",
        "# User@Host: a[a] @ h []\n# Query_time: ?\nSELECT 1;\n",
    ],
    [
        "2025-03-04 01:00:00 UTC [1] LOG:  duration: 1500.0 ms  statement: SELECT\n\t1\n",
        "2025-03-04 01:00:00 UTC [1] LOG:  duration: 1.0 ms  plan:\n\t<xml>\n",
    ],
    [
        "2025-03-04 01:00:00 UTC,\"a\",\"b\",1,\"h:1\",67c65000.1,1,,,,,LOG,00000,\"duration: 1500.0 ms  statement: SELECT\n1\",,,,,,,,,\n",
        "2025-03-04 01:00:00 UTC,\"a\",\"b\",1,\"h:1\",67c65000.1,1,,,,,LOG,00000,\"duration: 1.0 ms  stat\n",
    ],
    [
        "{\"timestamp\":\"2025-03-04 01:00:00 UTC\",\"error_severity\":\"LOG\",\"message\":\"duration: 1500.0 ms  statement: SELECT 1\"}\n",
        "{\"timestamp\":\"2025-03-04 01:00:00 UTC\",\"error_sev\n",
    ],
];

#[test]
fn databases_whose_names_decode_alike_keep_their_order() {
    // No byte of these is UTF-8, so all the names are shown as one.
    let log: Vec<u8> = (0xF5..=0xFF_u8)
        .flat_map(|name| [&b"# Query_time: 1.5\nuse "[..], &[name], b";\nSELECT 1;\n"].concat())
        .collect();
    let places = |block_bytes| -> Vec<String> {
        let queries = rows(&harness::report_on_stream(&log, Some("mysql"), block_bytes)["queries.csv"]);
        queries.iter().map(|query| query["worst_at"].clone()).collect()
    };
    assert_eq!(places(1 << 14).len(), 11);
    assert_eq!(places(1 << 14), places(16));
}

#[test]
fn more_classes_and_seconds_than_a_worker_keeps_all_add_up() {
    const CLASSES: usize = 20_000;
    const CALLS: usize = 10;
    let record = |second: usize, rows: usize, sql: &str| {
        let duration_s = second / CLASSES + 1;
        let time = 1_741_046_400 + second;
        format!(
            "# Query_time: {duration_s}  Lock_time: 0 Rows_sent: 0  Rows_examined: {rows}\nSET timestamp={time};\n{sql};\n"
        )
    };
    let poll = |second, table| {
        let sql = format!(
            "SELECT TRIGGER_NAME FROM {table} WHERE SCHED_NAME = 's' AND TRIGGER_STATE = 'WAITING' AND NEXT_FIRE_TIME <= 9 AND NEXT_FIRE_TIME >= 1"
        );
        record(second, 50_000, &sql)
    };
    let others: String = (0..CLASSES * CALLS).map(|at| record(at, 1, &format!("DO t{}", at % CLASSES))).collect();
    let log = [poll(0, "qrtz_triggers"), others, poll(CLASSES * CALLS, "QRTZ_TRIGGERS")].concat();
    let report =
        |threads, block_bytes| on_threads(threads, || harness::report_on_stream(log.as_bytes(), None, block_bytes));

    let files = report(1, 1 << 16);
    let classes = rows(&files["queries.csv"]);
    let whole = classes
        .iter()
        .filter(|row| (&*row["calls"], &*row["total_time_s"], &*row["max_ms"]) == ("10", "55.000000", "10000.000"));
    assert_eq!((classes.len(), whole.count()), (CLASSES + 1, CLASSES));
    let charted: usize =
        rows(&files["timeline.csv"]).iter().map(|row| row["statements"].parse::<usize>().unwrap()).sum();
    assert_eq!(charted, CLASSES * CALLS + 2);
    assert!(files["fixes.sql"].contains("QRTZ_TRIGGERS") && !files["fixes.sql"].contains("qrtz_triggers"));
    assert!(files == report(3, 1 << 12));
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn any_block_size_and_thread_count_give_the_same_reports_on_real_logs(
        name in prop::sample::select(&["mysql-no-index", "mysql-backlog", "postgres-numeric-cast"][..]),
        block_bytes in prop_oneof![50..2000_usize, 2000..200_000_usize],
        threads in 1..6_usize,
    ) {
        let desk = Desk::new();
        desk.write("plain.log", &sample(name)[..500_000]);
        let paths = [desk.path("plain.log"), in_project("samples/db-catalog/mysql-healthy.log.gz"), in_project("samples/db-billing/mariadb-lock-holder.log")];
        let lists_executions = threads % 2 == 0;
        let report = |threads, block_bytes| on_threads(threads, || harness::report_on_files(&paths, block_bytes, NO_LIMIT, lists_executions));
        prop_assert!(report(1, 1 << 22) == report(threads, block_bytes));
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn damage_causes_no_panic_and_reads_the_same_in_any_blocks(log in damaged(), block_bytes in 1..600_usize) {
        let desk = Desk::new();
        desk.write("log", &log);
        let from_file = |block_bytes| harness::report_on_files(&[desk.path("log")], block_bytes, NO_LIMIT, true);
        prop_assert_eq!(from_file(1 << 16), from_file(block_bytes));
        prop_assert_eq!(harness::report_on_stream(&log, None, 1 << 16), harness::report_on_stream(&log, None, block_bytes));
    }

    #[test]
    fn every_record_is_a_statement_or_is_counted_as_skipped(
        [good, broken] in prop::sample::select(&RECORDS[..]),
        is_broken in prop::collection::vec(prop::bool::weighted(0.3), 0..30),
        block_bytes in 1..600_usize,
    ) {
        let log: String = [false].iter().chain(&is_broken).map(|&is_broken| if is_broken { broken } else { good }).collect();
        let skipped = is_broken.iter().filter(|&&is_broken| is_broken).count();
        let input = rows(&harness::report_on_stream(log.as_bytes(), None, block_bytes)["inputs.csv"]).remove(0);
        prop_assert_eq!((&input["statements"], &input["skipped_records"]), (&(is_broken.len() + 1 - skipped).to_string(), &skipped.to_string()));
        if let Some(first) = is_broken.iter().position(|&is_broken| is_broken) {
            let place = format!("line {} (", good.lines().count() * (first + 1) + 1);
            prop_assert!(input["problem"].contains(&place), "{}", input["problem"]);
        }
    }
}
