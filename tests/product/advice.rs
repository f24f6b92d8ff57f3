//! Why the application's statements are slow, and which indexes are proposed.

use crate::run::{Desk, Run, analyze, in_project};

const SECRET: &str = "canary";

/// What each call of a statement cost.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub lock_seconds: f64,
    pub read: u64,
    pub sent: u64,
}

pub const SCAN: Cost = Cost { seconds: 0.2, lock_seconds: 0.0, read: 800_000, sent: 1 };
pub const LOOKUP: Cost = Cost { seconds: 0.0002, read: 1, ..SCAN };

/// `calls` records of MySQL's slow log, a second apart, on the `day`th of March.
pub fn calls_on(day: u64, calls: u64, cost: Cost, sql: &str) -> String {
    let Cost { seconds, lock_seconds, read, sent } = cost;
    let record = |call: u64| {
        format!(
            "# Time: 2025-03-{day:02}T01:{:02}:{:02}.000000Z\n# User@Host: web[web] @  [192.0.2.1]  Id: 7\n\
             # Query_time: {seconds:.6}  Lock_time: {lock_seconds:.6} Rows_sent: {sent}  Rows_examined: {read}\nuse app;\n{sql};\n",
            call / 60 % 60,
            call % 60
        )
    };
    (0..calls).map(record).collect()
}

fn calls(cost: Cost, sql: &str) -> String {
    calls_on(1, 6, cost, sql)
}

fn postgres_calls(milliseconds: f64, sql: &str) -> String {
    format!("2025-03-01 01:00:00.000 UTC [7] web@app LOG:  duration: {milliseconds:.3} ms  statement: {sql}\n")
        .repeat(6)
}

const SCHEMA: &str = "
CREATE TABLE `member` (id bigint PRIMARY KEY, mobile varchar(11), login varchar(30), bio text, state varchar(9), branch_id int,
  joined_at datetime, score int, KEY by_mobile (mobile), KEY by_joined (joined_at)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
CREATE TABLE `card` (id bigint PRIMARY KEY, member_id bigint, code varchar(20), mobile varchar(11) CHARACTER SET utf8mb3,
  KEY by_mobile (mobile)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;";

fn with_schema(log: &str) -> Run {
    Desk::new().write("slow.log", log).write("schema.sql", SCHEMA).analyze(&["slow.log", "--schema", "schema.sql"])
}

fn indexes(run: &Run) -> Vec<String> {
    run.cells("indexes.csv", &["table", "columns"]).into_iter().map(|index| index.replace('`', "")).collect()
}

fn causes(run: &Run) -> Vec<String> {
    run.cells("advice.csv", &["cause"])
}

#[test]
fn each_cause_is_named_with_its_rewrite_and_no_value() {
    let page = Cost { read: 500_020, sent: 20, ..SCAN };
    for (cost, sql, expected) in [
        (SCAN, "SELECT id FROM member WHERE login = 'canary'", "missing-index|"),
        (SCAN, "SELECT id FROM member WHERE mobile = 13800000000", "type-mismatch|mobile = ':value'"),
        (SCAN, "SELECT c.id FROM member m JOIN card c ON c.mobile = m.mobile WHERE m.id = 7", "type-mismatch|"),
        (
            SCAN,
            "SELECT id FROM member WHERE DATE(joined_at) = '2025-01-02'",
            "wrapped-column|joined_at >= :day AND joined_at < :day + INTERVAL 1 DAY",
        ),
        (SCAN, "SELECT id FROM member WHERE `id` + 1 = 77", "wrapped-column|`id` = :value - :amount"),
        (SCAN, "SELECT id FROM member WHERE mobile LIKE CONCAT('%', 'canary')", "leading-wildcard|"),
        (SCAN, "SELECT id FROM member WHERE id = 1 OR mobile LIKE '%canary'", "leading-wildcard|"),
        (SCAN, "SELECT id FROM member WHERE ('canary' LIKE '') OR (LOCATE('canary', mobile) > 0)", "leading-wildcard|"),
        (
            page,
            "SELECT * FROM member ORDER BY id LIMIT 500000, 20",
            "deep-offset|id > :last_id ORDER BY id LIMIT :size",
        ),
        (Cost { sent: 400_000, ..SCAN }, "SELECT * FROM member WHERE state = 'canary'", "large-read|"),
        (SCAN, "SELECT state, COUNT(*) FROM member GROUP BY state", "large-read|"),
        (Cost { seconds: 8.0, lock_seconds: 7.9, ..LOOKUP }, "UPDATE member SET score = 1 WHERE id = 5", "lock-wait|"),
        (SCAN, "SELECT id FROM member ORDER BY RAND() LIMIT 1", "undetermined|"),
        (SCAN, "SELECT id FROM member FORCE INDEX (by_joined) WHERE login = 'canary'", "undetermined|"),
        (SCAN, "SELECT id FROM member WHERE mobile = 'canary'", "undetermined|"),
        (Cost { seconds: 2.0, ..LOOKUP }, "SELECT * FROM member WHERE id = 5", "undetermined|"),
    ] {
        let run = with_schema(&calls(cost, sql));
        assert_eq!(run.cells("advice.csv", &["cause", "rewrite"]), [expected], "{sql}");
        assert_eq!(indexes(&run).len(), usize::from(expected.starts_with("missing")), "{sql}");
        assert!(run.files.values().chain([&run.stdout]).all(|text| !text.contains(SECRET)), "{sql}");
    }
}

#[test]
fn cheap_statements_get_advice_only_by_the_thousand() {
    let lookup = "SELECT * FROM member WHERE id = 5";
    let tiny = calls(Cost { read: 200, ..LOOKUP }, "SELECT id FROM card WHERE code = 'a'");
    assert!(causes(&with_schema(&(calls(LOOKUP, lookup) + &tiny))).is_empty());
    let run = with_schema(&(calls_on(1, 3000, LOOKUP, lookup) + &calls_on(1, 3000, LOOKUP, "COMMIT")));
    assert_eq!(run.cells("advice.csv", &["cause", "rewrite"]), ["many-calls|id IN (:value, …)"]);
}

#[test]
fn an_index_fits_the_conditions_of_every_kind_of_statement() {
    for (sql, expected) in [
        (
            "select m1_0.id from member m1_0 where m1_0.branch_id=5 order by m1_0.score desc limit 1 for update",
            &["member|branch_id, score"][..],
        ),
        ("SELECT id FROM member ORDER BY score DESC, login LIMIT 1", &["member|score DESC, login"]),
        ("SELECT id FROM member WHERE bio = 'a b'", &["member|bio(191)"]),
        ("SELECT id FROM member WHERE login = 'a b' OR mobile = '1'", &["member|login"]),
        (
            "SELECT id FROM member WHERE ('a b' IS NULL OR login = 'a b') AND 1 = 1 LOCK IN SHARE MODE",
            &["member|login"],
        ),
        ("DELETE FROM card WHERE member_id IN (1, 2, 3)", &["card|member_id"]),
        ("UPDATE member m JOIN card c ON c.member_id = m.id SET m.score = 0 WHERE m.id = 5", &["card|member_id"]),
        (
            "SELECT id FROM member m WHERE id = 4 AND NOT EXISTS (SELECT 1 FROM card WHERE member_id = m.id)",
            &["card|member_id"],
        ),
        (
            "SELECT (SELECT COUNT(*) FROM card c WHERE c.member_id = m.id) FROM member m WHERE m.id = 4",
            &["card|member_id"],
        ),
        ("WITH mine AS (SELECT * FROM card) SELECT * FROM mine WHERE code = 'a 1'", &["card|code"]),
        ("INSERT INTO card SELECT id, id, login, mobile FROM member WHERE branch_id = 77", &["member|branch_id"]),
    ] {
        assert_eq!(indexes(&with_schema(&calls(SCAN, sql))), expected, "{sql}");
    }
}

#[test]
fn postgres_gets_its_operator_class_and_its_expression() {
    for (sql, expected) in [
        (r#"SELECT "t"."id" FROM "t" WHERE "t"."code"::text LIKE 'ab1%'"#, "missing-index|t|code text_pattern_ops"),
        (
            r#"SELECT "t"."id" FROM "t" WHERE UPPER("t"."Mail"::text) = UPPER('a@b')"#,
            r#"wrapped-column|t|upper("Mail")"#,
        ),
    ] {
        let run = analyze(postgres_calls(300.0, sql), &[]);
        assert_eq!(format!("{}|{}", causes(&run)[0], indexes(&run)[0]), expected);
    }
}

#[test]
fn a_time_alone_is_not_taken_for_a_scan_where_no_index_can_be_missing() {
    let contended = postgres_calls(400.0, "UPDATE stock SET n = n - 1 WHERE sku = 'a1'").repeat(2)
        + &postgres_calls(0.1, "UPDATE stock SET n = n - 1 WHERE sku = 'a2'");
    let slow = [
        "SELECT setting FROM pg_settings WHERE name = 'a_1'",
        "SELECT 1 FROM information_schema.tables WHERE table_name = 'a_1'",
        "SELECT * FROM v_open_orders WHERE buyer_id = 7",
        "UPDATE accounts SET balance = 0 WHERE aid = 1",
        "UPDATE accounts SET balance = 0 WHERE frozen = 1",
    ];
    for log in slow.map(|sql| postgres_calls(400.0, sql)).into_iter().chain([contended]) {
        let run = analyze(&log, &[]);
        assert_eq!((causes(&run), indexes(&run).len()), (vec!["undetermined".to_owned()], 0), "{log}");
    }
}

#[test]
fn a_log_of_very_many_scans_is_not_called_harmless() {
    let column =
        |number: u32| String::from_iter(number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')));
    let scan = |number| calls_on(1, 1, SCAN, &format!("SELECT c_{} FROM member WHERE branch_id = 77", column(number)));
    let run = analyze(String::from_iter((0..12_000).map(scan)), &[]);
    assert_eq!(indexes(&run), ["member|branch_id"]);
    assert!(run.stdout.contains("were not judged, and take 98% of the time"), "{}", run.stdout);
}

#[test]
fn small_classes_that_share_an_order_share_an_index() {
    let filters = ["score > 5", "state <> 'x'", "score > 5 AND branch_id < 9000", "login <> ''"];
    let page = |filter| {
        calls(Cost { sent: 20, ..SCAN }, &format!("SELECT * FROM member WHERE {filter} ORDER BY bio2 LIMIT 20"))
    };
    let run = analyze(filters.map(page).concat(), &[]);
    assert_eq!(indexes(&run), ["member|bio2"]);
    assert_eq!(run.rows("indexes.csv")[0]["query_ids"].split(' ').count(), filters.len());
}

#[test]
fn an_index_names_the_neighbour_that_it_may_hurt_and_the_index_that_it_replaces() {
    let page = Cost { sent: 10, ..SCAN };
    let log = calls(page, "SELECT * FROM event ORDER BY created_at DESC LIMIT 10")
        + &calls(
            page,
            "SELECT * FROM event WHERE DATE_FORMAT(created_at, '%Y%m%d') = '20250101' ORDER BY created_at DESC LIMIT 10",
        );
    let run = analyze(log, &[]);
    let wrapped = run.rows("advice.csv").into_iter().find(|row| row["cause"] == "wrapped-column").unwrap();
    assert_eq!(run.cells("indexes.csv", &["columns", "may_hurt"]), [format!("`created_at`|{}", wrapped["query_id"])]);

    let sorted = Cost { read: 60_000, ..page };
    let run = with_schema(&calls(sorted, "SELECT * FROM member WHERE mobile = '1' ORDER BY score LIMIT 10"));
    assert_eq!(run.cells("indexes.csv", &["columns", "makes_redundant"]), ["`mobile`, `score`|by_mobile"]);
}

#[test]
fn shards_get_one_piece_of_advice_and_each_its_own_sql() {
    let log: String =
        (10..14).map(|shard| calls(SCAN, &format!("SELECT id FROM Orders_{shard} WHERE buyer_id = 7"))).collect();
    let run = analyze(log, &[]);
    assert_eq!(run.cells("advice.csv", &["cause", "calls", "classes"]), ["missing-index|24|4"]);
    assert_eq!(run.cells("indexes.csv", &["shards"]), ["4"]);
    assert!(
        (10..14)
            .all(|shard| run.files["indexes.sql"].contains(&format!("ALTER TABLE `app`.`Orders_{shard}` ADD INDEX")))
    );
}

fn runs_something(script: &str) -> bool {
    script.lines().any(|line| !line.is_empty() && !line.starts_with("--"))
}

#[test]
fn only_a_known_table_gets_sql_that_runs() {
    let log = calls(SCAN, "SELECT id FROM member WHERE login = 'a b'");
    let alone = analyze(&log, &[]);
    let defined = with_schema(&log);
    assert_eq!(
        [&alone, &defined].map(|run| run.cells("indexes.csv", &["confidence"]).concat()),
        ["likely", "confirmed"]
    );
    assert_eq!([&alone, &defined].map(|run| runs_something(&run.files["indexes.sql"])), [false, true]);
    assert!(!runs_something(&defined.files["fixes.sql"]));
    assert!(alone.stdout.starts_with("One index would save about 99% of this log's time.\n"), "{}", alone.stdout);
    assert!(alone.stdout.contains("snapshot mysql --for") && !alone.files["ticket.md"].contains("checklist"));
    assert!(defined.stdout.contains("Read and run indexes.sql"));
}

#[test]
fn a_snapshot_settles_what_the_log_left_open_and_is_not_asked_for_again() {
    let folder = in_project("samples/db-store");
    let run = Desk::new().analyze(&[folder.to_str().unwrap()]);
    assert_eq!(run.cells("indexes.csv", &["confidence"]), ["confirmed"; 6]);
    assert!(!run.stdout.contains("qrtz-digest snapshot") && !run.stdout.contains("another snapshot"), "{}", run.stdout);
    assert!(run.files.values().all(|text| !text.contains(SECRET)));
    let alone = Desk::new().analyze(&[folder.join("mysql-store.log.gz").to_str().unwrap()]);
    assert!(alone.cells("indexes.csv", &["confidence"]).iter().all(|confidence| confidence != "confirmed"));
}

#[test]
fn what_cannot_be_parsed_is_undetermined_and_ends_nothing() {
    let nested = format!("SELECT a FROM t WHERE {}b = 1{}", "(".repeat(5000), ")".repeat(5000));
    let chained = format!("SELECT a FROM t WHERE b = 1{}", "+1".repeat(20_000));
    let steps: Vec<String> =
        (1..40).map(|step| format!("c{step} AS (SELECT 1 FROM c{0} a, c{0} b)", step - 1)).collect();
    let doubling = format!("WITH c0 AS (SELECT 1), {} SELECT * FROM c39", steps.join(", "));
    let calls_within = format!("SELECT a FROM t WHERE {}b{} = 1", "position(".repeat(15), ")".repeat(15));
    for sql in [
        "SELECT a FROM t WHERE b = 'canary",
        "SELECT a FROM t WHERE b = 1 AN",
        "CALL nightly()",
        &nested,
        &chained,
        &doubling,
    ] {
        let run = analyze(calls(SCAN, sql), &[]);
        assert_eq!((run.code, causes(&run), indexes(&run).len()), (0, vec!["undetermined".to_owned()], 0), "{sql:.60}");
    }
    let just_within = format!("SELECT a FROM t WHERE a = (SELECT b FROM u WHERE b = 1{})", "+1".repeat(990));
    assert_eq!([calls_within, just_within].map(|sql| analyze(calls(SCAN, &sql), &[]).code), [0, 0]);
}

#[test]
fn a_long_statement_keeps_its_conditions_and_its_letter_case() {
    let columns: Vec<String> = (0..900).map(|number| format!("o.column_{number}")).collect();
    let values = vec!["1234567"; 20_000].join(",");
    let run = analyze(
        calls(
            SCAN,
            &format!("SELECT {} FROM Orders o WHERE o.BuyerId IN ({values}) ORDER BY o.id", columns.join(", ")),
        ),
        &[],
    );
    assert_eq!(indexes(&run), ["Orders|BuyerId"]);
    assert!(run.files["ticket.md"].contains("select … from orders o where o.buyerid in (...) order by o.id"));
}

#[test]
fn a_name_that_is_not_plain_reaches_no_sql() {
    let run = analyze(calls(SCAN, "SELECT id FROM `t'; DROP TABLE u; --` WHERE a_id = 7"), &[]);
    assert!(indexes(&run).is_empty() && !run.files["indexes.sql"].contains("DROP"));
}

#[test]
fn a_logged_plan_places_a_column_and_is_shown_without_its_values() {
    let record = "2025-03-01 01:00:00.000 UTC [41] web@app LOG:  duration: 900.000 ms  plan:
\tQuery Text: SELECT p.id FROM depot d JOIN parcel p ON d.id = p.depot_id WHERE tracking = 'canary'
\tNested Loop  (cost=0.28..9.30 rows=1 width=8) (actual time=7.0..899.9 rows=1 loops=1)
\t  ->  Seq Scan on parcel p  (cost=0.00..9.00 rows=1 width=12) (actual time=7.0..899.8 rows=1 loops=1)
\t        Filter: ((tracking)::text = 'canary'::text)
\t        Rows Removed by Filter: 1999999
\t  ->  Index Only Scan using depot_pkey on depot d  (cost=0.28..8.29 rows=1 width=4) (actual time=0.1..0.1 rows=1 loops=1)
\t        Index Cond: (id = p.depot_id)
";
    let run = analyze(record.repeat(3), &[]);
    assert_eq!(indexes(&run), ["parcel|tracking"]);
    assert!(run.files["report.html"].contains("Seq Scan on parcel p  (reads 2,000,000, keeps 1)"));
    assert!(run.files["report.html"].contains(r##"href="#index-1""##));
    assert!(run.files.values().all(|text| !text.contains(SECRET)));
}

#[test]
fn a_wait_names_its_holder_where_the_log_does() {
    let line = |process: u32, text: &str| format!("2025-03-01 01:00:00.000 UTC [{process}] web@app {text}\n");
    let update = "UPDATE t SET a = 1 WHERE id = 2";
    let log = [
        line(8, "LOG:  process 8 still waiting for ShareLock on transaction 70 after 1000.100 ms"),
        line(8, "DETAIL:  Process holding the lock: 55. Wait queue: 8."),
        line(8, &format!("STATEMENT:  {update}")),
        line(8, "LOG:  process 8 acquired ShareLock on transaction 70 after 4000.000 ms"),
        line(8, &format!("STATEMENT:  {update}")),
        line(8, &format!("LOG:  duration: 4001.000 ms  statement: {update}")),
    ];
    let rows = analyze(log.concat(), &[]).cells("advice.csv", &["cause", "summary"]);
    assert!(rows.len() == 1 && rows[0].starts_with("lock-wait|") && rows[0].contains("session 55"), "{rows:?}");
}

#[test]
fn advice_changes_no_verdict_and_no_exit_code() {
    let run = analyze(calls(SCAN, "SELECT id FROM member WHERE login = 'a b'"), &["--fail-on", "warning"]);
    assert_eq!((run.code, run.cells("servers.csv", &["verdict"])), (0, vec!["cannot-tell".to_owned()]));
}
