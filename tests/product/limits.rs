//! What happens at the limits. `benches/limits.py` measures the time and memory that it takes.

use std::io::Write;

use qrtz_digest::harness;

use crate::run::{Desk, analyze, rows};

#[test]
fn a_record_over_the_limit_is_skipped_and_located() {
    const LIMIT: usize = 20_000;
    let record = |sql: &str| format!("# Query_time: 1\n{sql};\n");
    for (lines, expected) in [
        (1900, "3|0|"),
        (2100, "2|1|1 skipped, at line 3 (a record over"),
        (30_000, "2|1|1 skipped, at line 3 (a record over"),
    ] {
        let log =
            [record("SELECT a"), record(&format!("SELECT '{}'", "123456789\n".repeat(lines))), record("SELECT z")]
                .concat();
        let mut packed = zstd::Encoder::new(Vec::new(), 1).unwrap();
        packed.write_all(log.as_bytes()).unwrap();
        for (content, block_bytes) in [(log.as_bytes(), 20), (log.as_bytes(), 4000), (&packed.finish().unwrap(), 4000)]
        {
            let desk = Desk::new();
            desk.write("log", content);
            let files = harness::report_on_files(&[desk.path("log")], block_bytes, LIMIT, false);
            let input = rows(&files["inputs.csv"]).remove(0);
            assert!(
                format!("{}|{}|{}", input["statements"], input["skipped_records"], input["problem"])
                    .starts_with(expected),
                "{input:?}"
            );
            assert_eq!(input["bytes"], log.len().to_string());
            assert_eq!(files["report.json"].contains("\"is_complete\": false"), lines > 2000);
            let last = rows(&files["queries.csv"]).into_iter().find(|row| row["query"] == "select z").unwrap();
            assert!(last["worst_at"].ends_with(&format!(":{}", lines + 5)), "{last:?}");
        }
    }
}

#[test]
fn classes_past_the_limit_share_a_row_but_quartz_keeps_its_own() {
    let mut log: String = (0..100_050).map(|table| format!("# Query_time: 1\nDO t{table};\n")).collect();
    log += "# Query_time: 1\nDO t7;\n# Query_time: 1\nSELECT * FROM QRTZ_SCHEDULER_STATE;\n";
    let run = Desk::new()
        .write("a.log", log)
        .write("b.log", "# Query_time: 1\nDO u;\n# Query_time: 1\nDO t7;\n")
        .analyze(&["a.log", "b.log"]);
    let classes = run.cells("queries.csv", &["query", "calls"]);
    assert_eq!((classes.len(), &classes[..2]), (100_002, &["(other)|51".to_owned(), "do t7|3".to_owned()][..]));
    assert!(
        classes.contains(&"select * from qrtz_scheduler_state|1".to_owned())
            && classes.contains(&"do t99999|1".to_owned())
    );
}

#[test]
fn long_lists_deep_nesting_and_long_text_give_short_rows() {
    let statements = [
        format!("SELECT a FROM t WHERE b IN ({}1)", "1, ".repeat(100_000)),
        format!("SELECT {}1{} FROM QRTZ_TRIGGERS", "(".repeat(100_000), ")".repeat(100_000)),
        format!("SELECT {}", "列, ".repeat(100_000)),
    ];
    let run = analyze(
        statements
            .iter()
            .zip([3, 2, 1])
            .map(|(sql, seconds)| format!("# Query_time: {seconds}\n{sql};\n"))
            .collect::<String>(),
        &[],
    );
    let lengths: Vec<usize> = run.rows("queries.csv").iter().map(|row| row["query"].chars().count()).collect();
    assert_eq!(lengths, ["select a from t where b in (...)".len(), 4000, 4000]);
}
