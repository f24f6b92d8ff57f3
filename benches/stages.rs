//! The parsers, the fingerprint and the whole pipeline, on logs made here.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use qrtz_digest::harness;

const RECORDS: u64 = 20_000;
const BLOCK_BYTES: usize = 256 << 10;

/// One of a scheduler's and an application's statements, with values of its own.
fn statement(n: u64) -> String {
    match n % 4 {
        0 => format!(
            "SELECT TRIGGER_NAME, TRIGGER_GROUP FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND TRIGGER_STATE = 'WAITING' \
             AND NEXT_FIRE_TIME <= {} AND NEXT_FIRE_TIME >= {n} ORDER BY NEXT_FIRE_TIME ASC, PRIORITY DESC",
            1_741_050_000_000 + n
        ),
        1 => {
            "SELECT * FROM QRTZ_LOCKS WHERE SCHED_NAME = 'main' AND LOCK_NAME = 'TRIGGER_ACCESS' FOR UPDATE".to_owned()
        }
        2 => format!(
            "UPDATE QRTZ_TRIGGERS SET PREV_FIRE_TIME = {n} WHERE SCHED_NAME = 'main' AND TRIGGER_NAME = 'job-{n}' AND TRIGGER_GROUP = 'g'"
        ),
        _ => format!("SELECT id, total FROM orders_{} WHERE id IN ({n}{})", n % 500, ", 7".repeat(n as usize % 9)),
    }
}

fn record(format: &str, n: u64) -> String {
    let (time, process, us) =
        (format!("01:{:02}:{:02}.{:03}", n / 6000 % 60, n / 100 % 60, n % 100 * 10), 4100 + n % 9, n * 7919 % 9000);
    let (sql, stamp) = (statement(n), format!("2025-03-04 {time} UTC"));
    let message = format!("duration: {}.{:03} ms  execute S_1: {sql}", us / 1000, us % 1000);
    match format {
        "mysql" => format!(
            "# Time: 2025-03-04T{time}000Z\n# User@Host: app[app] @  [192.0.2.1]  Id: {process:5}\n\
             # Query_time: 0.{us:06}  Lock_time: 0.000004 Rows_sent: 1  Rows_examined: {us}\nSET timestamp=1741050000;\n{sql};\n"
        ),
        "stderr" => format!("{stamp} [{process}] app@jobs LOG:  {message}\n"),
        "csvlog" => format!(
            "{stamp},\"app\",\"jobs\",{process},\"192.0.2.1:5\",67c65000.1005,{n},\"SELECT\",{stamp},3/1,0,LOG,00000,\"{message}\",,,,,,,,,\"app\"\n"
        ),
        _ => format!(
            "{{\"timestamp\":\"{stamp}\",\"user\":\"app\",\"dbname\":\"jobs\",\"pid\":{process},\"error_severity\":\"LOG\",\"message\":\"{message}\"}}\n"
        ),
    }
}

fn formats(criterion: &mut Criterion) {
    for format in ["mysql", "stderr", "csvlog", "jsonlog"] {
        let log: Vec<u8> = (0..RECORDS).flat_map(|n| record(format, n).into_bytes()).collect();
        assert_eq!(harness::parse(format, &log) as u64, RECORDS, "the benchmark must time real work");
        let mut group = criterion.benchmark_group(format);
        group.throughput(Throughput::Bytes(log.len() as u64));
        group.bench_function("parse", |timer| timer.iter(|| harness::parse(format, black_box(&log))));
        group.bench_function("pipeline", |timer| {
            timer.iter(|| harness::report_on_stream(black_box(&log), None, BLOCK_BYTES))
        });
    }
}

fn statements(criterion: &mut Criterion) {
    let texts: Vec<String> = (0..1000).map(statement).collect();
    let each = || texts.iter().map(|sql| black_box(sql.as_bytes()));
    let mut group = criterion.benchmark_group("sql");
    group.throughput(Throughput::Bytes(each().map(|sql| sql.len() as u64).sum()));
    group.bench_function("key", |timer| timer.iter(|| each().fold(0, |all, sql| all ^ harness::key(sql, false))));
    group.bench_function("fingerprint", |timer| {
        timer.iter(|| each().map(|sql| harness::fingerprint(sql, false).len()).sum::<usize>())
    });
}

criterion_group!(benches, formats, statements);
criterion_main!(benches);
