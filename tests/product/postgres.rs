//! PostgreSQL's own logs: stderr, csvlog and jsonlog, in each language.

use crate::mysql::{NORMALISED, SQL, executions, fixture, lines, listed, totals};

const ROW_LOCK: &str = "SELECT * FROM QRTZ_LOCKS WHERE SCHED_NAME = 'a' AND LOCK_NAME = 'TRIGGER_ACCESS' FOR UPDATE";

/// A line with Debian's prefix, at `second` past 01:15 UTC.
pub fn line(second: u32, process: u32, text: &str) -> String {
    format!("2025-03-04 01:15:{second:02}.000 UTC [{process}] sched@jobs {text}\n")
}

pub fn statement(second: u32) -> String {
    line(second, 41, &format!("LOG:  duration: 2500.000 ms  statement: {SQL}"))
}

fn csv_row(severity: &str, message: &str) -> String {
    format!(
        "2025-03-04 01:15:02.000 UTC,\"sched\",\"jobs\",41,\"2001:db8::7:4000\",67c65000.29,1,\"SELECT\",\
         2025-03-04 01:00:00 UTC,3/17,0,{severity},00000,\"{}\",,,,,,,,,\"app\"\n",
        message.replace('"', "\"\"")
    )
}

fn json_plan() -> String {
    let plan =
        serde_json::json!({"Query Text": SQL, "Plan": {"Node Type": "Result", "Plans": [{"Node Type": "Result"}]}});
    format!("duration: 2400.000 ms  plan:\n{plan:#}")
}

#[test]
fn each_form_of_stderr_gives_the_same_execution() {
    let log = |texts: &[&str]| texts.iter().map(|text| line(2, 41, text)).collect::<String>();
    let timed = format!("LOG:  duration: 2500.000 ms  statement: {SQL}");
    let text_plan =
        format!("LOG:  duration: 2400.000 ms  plan:\n\tQuery Text: {SQL}\n\tResult  (cost=0.00..0.01 rows=1 width=4)");
    let json_plan = format!("LOG:  {}", json_plan().replace('\n', "\n\t"));
    let other_backend = line(2, 42, "LOG:  checkpoint starting: time");
    for (form, text, skipped) in [
        ("plain", log(&[&timed]), 0),
        ("two lines", log(&[&timed.replace(" WHERE", "\n\tWHERE")]), 0),
        ("lost tab", log(&[&timed.replace(" WHERE", "\nWHERE")]), 0),
        ("one space", log(&[&timed.replace("  ", " ")]), 0),
        (
            "verbose",
            log(&[&timed.replace("LOG:  ", "LOG:  00000: "), "LOCATION:  exec_simple_query, postgres.c:1365"]),
            0,
        ),
        ("terse", log(&[&timed.replace("statement", "execute S_1/C_2").replace("'hush'", "$1")]), 0),
        (
            "parameters",
            log(&[
                &timed.replace("statement", "execute <unnamed>").replace("'hush'", "$1"),
                "DETAIL:  Parameters: $1 = 'hush'",
            ]),
            0,
        ),
        ("foreign line", log(&[&timed]) + "cp: cannot stat 'hush': No such file or directory\n", 1),
        (
            "log_statement",
            log(&[&format!("LOG:  statement: {SQL}")]) + &other_backend + &log(&["LOG:  duration: 2500.000 ms"]),
            0,
        ),
        (
            "after a failure",
            log(&["LOG:  statement: SELECT 1/0", "ERROR:  division by zero", "STATEMENT:  SELECT 1/0", &timed]),
            0,
        ),
        ("plan before", log(&[&text_plan, &timed]), 0),
        ("plan after", log(&[&timed]) + &other_backend + &log(&[&text_plan]), 0),
        ("JSON plan", log(&[&json_plan, &timed]), 0),
        ("plan alone", log(&[&text_plan.replace("2400", "2500")]), 0),
    ] {
        let run = listed(text, &[]);
        let found = run.cells("statements.csv", &["time", "database", "user", "duration_ms"]);
        assert_eq!(found, ["2025-03-04T01:15:02Z|jobs|sched|2500.000"], "{form}");
        assert_eq!((run.code, totals(&run)), (0, vec![format!("stderr|1|2.500000|{skipped}")]), "{form}");
        assert_eq!(run.cells("queries.csv", &["query"]), [NORMALISED], "{form}");
    }
}

#[test]
fn parse_bind_and_fetch_add_time_but_no_call() {
    let step = |name| line(2, 41, &format!("LOG:  duration: 100.000 ms  {name}: {SQL}"));
    let log = ["parse S_1", "bind S_1/C_1", "execute S_1/C_1", "execute fetch from S_1/C_1"].map(step).concat();
    let run = listed(log + &line(3, 42, "LOG:  duration: 7.000 ms"), &[]);
    assert_eq!(run.cells("queries.csv", &["calls", "total_time_s"]), ["1|0.400000", "0|0.007000"]);
}

#[test]
fn csvlog_and_jsonlog_give_the_client_and_the_line() {
    let message = format!("duration: 2500.000 ms  statement: {}", SQL.replace(" WHERE", "\nWHERE"));
    let json = serde_json::json!({
        "timestamp": "2025-03-04 01:15:02.000 UTC", "user": "sched", "dbname": "jobs", "pid": 41,
        "remote_host": "2001:db8::7", "error_severity": "LOG", "message": message, "query_id": i64::MIN,
    });
    let csv = csv_row("LOG", &message);
    for (format, record, second_line) in [
        ("csvlog", csv.clone(), 3),
        ("csvlog", csv.replace("\"app\"", "\"app\",\"client backend\",,-77"), 3),
        ("csvlog", csv.replace(',', ";").replace('\n', "\r\n"), 3),
        ("jsonlog", format!("{json}\n"), 2),
    ] {
        let run = listed(record.repeat(2), &[]);
        assert_eq!(executions(&run), ["2025-03-04T01:15:02Z|jobs|sched|2001:db8::7|2500.000||"; 2], "{record}");
        assert_eq!((totals(&run), lines(&run)), (vec![format!("{format}|2|5.000000|0")], vec![1, second_line]));
    }
}

#[test]
fn a_slice_that_starts_in_a_json_plan_keeps_its_format() {
    let csv = (csv_row("LOG", &json_plan()), csv_row("LOG", &format!("duration: 2500.000 ms  statement: {SQL}")));
    let stderr = (line(1, 41, &format!("LOG:  {}", json_plan().replace('\n', "\n\t"))), statement(2));
    for (format, (plan, after)) in [("csvlog", csv), ("stderr", stderr)] {
        for (start, _) in plan.match_indices(['{', '[']).filter(|&(start, _)| start > plan.find('\n').unwrap()) {
            let run = listed(format!("{}{after}", &plan[start..]), &[]);
            assert_eq!(totals(&run), [format!("{format}|1|2.500000|1")], "{}", &plan[start..]);
        }
        assert_eq!(totals(&listed(plan, &[])), [format!("{format}|1|2.400000|0")]);
    }
}

#[test]
fn a_named_prefix_gives_fields_that_have_no_label() {
    let log =
        format!("2025-03-04 01:15:02 UTC|jobs|sched|app1(4000)|41|LOG:  duration: 2500.000 ms  statement: {SQL}\n");
    let run = listed(log, &["--log-line-prefix", "%t|%d|%u|%r|%p|"]);
    assert_eq!(executions(&run), ["2025-03-04T01:15:02Z|jobs|sched|app1|2500.000||"]);
}

#[test]
fn the_report_says_which_zone_was_assumed() {
    let shanghai = &["--timezone", "Asia/Shanghai"][..];
    for (zone, flags, time, note) in [
        ("CST", &[][..], "2025-03-04T01:15:02Z", Some("read as UTC")),
        ("CST", shanghai, "2025-03-04T01:15:02+08:00", Some("read as Asia/Shanghai")),
        ("UTC", shanghai, "2025-03-04T09:15:02+08:00", None),
        ("-03", &[], "2025-03-04T04:15:02Z", None),
    ] {
        let run = listed(statement(2).replace("UTC", zone), flags);
        assert_eq!(run.cells("statements.csv", &["time"]), [time]);
        let json = &run.files["report.json"];
        assert!(note.map_or(!json.contains("read as"), |note| json.contains(note)), "{zone}: {json}");
    }
}

/// From the catalogues of PostgreSQL 15. `§` stands for a statement.
#[rustfmt::skip]
const TRANSLATIONS: [[&str; 8]; 6] = [
    [
        "日志:  执行时间: 100.000 ms 语句: §", "日志:  执行时间: 20.000 ms 绑定S_1: §", "日志:  执行时间: 3.000 ms 执行S_1: §",
        "语句:  §", "错误:  检测到死锁", "错误:  由于锁超时，取消语句操作",
        "日志:  进程41在1500.250 ms后获取在事务 905上的ShareLock", "致命错误:  对不起, 已经有太多的客户",
    ],
    [
        "LOG:  期間: 100.000 ミリ秒  文: §", "LOG:  期間: 20.000 ミリ秒  バインド S_1: §", "LOG:  期間: 3.000 ミリ秒  実行 S_1: §",
        "文:  §", "ERROR:  デッドロックを検出しました", "ERROR:  ロックのタイムアウトのためステートメントをキャンセルしています",
        "LOG:  プロセス41は1500.250 ms後にトランザクション 905上のShareLockを獲得しました", "FATAL:  現在クライアント数が多すぎます",
    ],
    [
        "LOG:  Dauer: 100.000 ms  Anweisung: §", "LOG:  Dauer: 20.000 ms  Binden S_1: §", "LOG:  Dauer: 3.000 ms  Ausführen S_1: §",
        "ANWEISUNG:  §", "FEHLER:  Verklemmung (Deadlock) entdeckt", "FEHLER:  storniere Anfrage wegen Zeitüberschreitung einer Sperre",
        "LOG:  Prozess 41 erlangte ShareLock-Sperre auf Transaktion 905 nach 1500,250 ms", "FATAL:  tut mir leid, schon zu viele Verbindungen",
    ],
    [
        "LOG:  durée : 100.000 ms, instruction : §", "LOG:  durée : 20.000 ms, lien S_1 : §", "LOG:  durée : 3.000 ms  exécute S_1: §",
        "INSTRUCTION :  §", "ERREUR:  interblocage (deadlock) détecté",
        "ERREUR:  annulation de la requête à cause du délai écoulé pour l'obtention des verrous",
        "LOG:  le processus 41 a acquis ShareLock sur transaction 905 après 1500.250 ms", "FATAL:  désolé, trop de clients sont déjà connectés",
    ],
    [
        "СООБЩЕНИЕ:  продолжительность: 100.000 мс, оператор: §", "СООБЩЕНИЕ:  продолжительность: 20.000 мс, сообщение Bind S_1: §",
        "СООБЩЕНИЕ:  продолжительность: 3.000 мс  выполнение S_1: §",
        "ОПЕРАТОР:  §", "ОШИБКА:  обнаружена взаимоблокировка", "ОШИБКА:  выполнение оператора отменено из-за тайм-аута блокировки",
        "СООБЩЕНИЕ:  процесс 41 получил в режиме ShareLock блокировку \"транзакция 905\" через 1500.250 мс",
        "ВАЖНО:  извините, уже слишком много клиентов",
    ],
    [
        "LOG:  duración: 100.000 ms  sentencia: §", "LOG:  duración: 20.000 ms  bind S_1: §", "LOG:  duración: 3.000 ms  ejecutar S_1: §",
        "SENTENCIA:  §", "ERROR:  se ha detectado un deadlock",
        "ERROR:  cancelando la sentencia debido a que se agotó el tiempo de espera de candados (locks)",
        "LOG:  el proceso 41 adquirió ShareLock en transacción 905 después de 1500.250 ms", "FATAL:  lo siento, ya tenemos demasiados clientes",
    ],
];

#[test]
fn each_language_gives_what_english_gives() {
    let english = [
        "LOG:  duration: 100.000 ms  statement: §",
        "LOG:  duration: 20.000 ms  bind S_1: §",
        "LOG:  duration: 3.000 ms  execute S_1: §",
        "STATEMENT:  §",
        "ERROR:  deadlock detected",
        "ERROR:  canceling statement due to lock timeout",
        "LOG:  process 41 acquired ShareLock on transaction 905 after 1500.250 ms",
        "FATAL:  sorry, too many clients already",
    ];
    let read = |[simple, bind, execute, of, deadlock, timeout, acquired, refused]: [&str; 8]| {
        let texts = [simple, bind, execute, deadlock, of, timeout, of, acquired, of, acquired, of, refused];
        let log: String =
            (0..).zip(texts).map(|(second, text)| line(second, 41, &text.replace('§', ROW_LOCK))).collect();
        let run = listed(log, &[]);
        assert_eq!(totals(&run), ["stderr|2|0.123000|0"], "{simple}");
        assert_eq!(run.cells("queries.csv", &["operation", "lock_failures"]), ["row-lock|2"], "{simple}");
        run.cells("findings.csv", &["rule", "summary", "evidence"])
    };
    let expected = read(english);
    for rule in ["lock-failure|", "lock-wait|", "pool-pressure|"] {
        assert!(expected.iter().any(|finding| finding.starts_with(rule)), "{rule} {expected:#?}");
    }
    for words in TRANSLATIONS {
        assert_eq!(read(words), expected, "{}", words[0]);
    }
}

#[test]
fn gbk_messages_need_the_flag_and_say_so() {
    let message = format!("执行时间: 2500.000 ms 语句: {SQL}");
    for (format, text) in [("stderr", line(2, 41, &format!("日志:  {message}"))), ("csvlog", csv_row("日志", &message))]
    {
        let gbk = encoding_rs::GBK.encode(&text).0;
        let run = listed(&gbk, &[]);
        assert!(run.code >= 2 && run.stderr.contains("--encoding gbk"), "{format}: {} {}", run.code, run.stderr);
        assert_eq!(totals(&listed(&gbk, &["--encoding", "gbk"])), [format!("{format}|1|2.500000|0")]);
    }
}

#[test]
fn gbk_messages_after_an_english_start_are_lost_input() {
    let chinese = line(2, 41, &format!("日志:  执行时间: 2500.000 ms 语句: {SQL}"));
    let text = line(1, 1, "LOG:  database system is ready to accept connections") + &chinese.repeat(20);
    let run = listed(encoding_rs::GBK.encode(&text).0, &[]);
    assert_eq!((run.code, totals(&run)), (3, vec!["stderr|0|0.000000|20".into()]));
}

#[test]
fn lines_that_end_in_cr_are_not_read_as_one_statement() {
    let run = listed(line(2, 41, "LOG:  duration: 2.000 ms  statement: SELECT 1").replace('\n', "\r").repeat(3), &[]);
    assert!(run.code == 2 && run.stderr.contains("CR alone"), "{}", run.stderr);
}

#[test]
fn an_unknown_export_is_not_taken_for_csvlog() {
    let run =
        listed(format!("When,A,B,C,D,Took,Text\n{}", "2025-03-04 01:15:02,a,b,c,d,1.25,SELECT 1\n".repeat(5)), &[]);
    assert!(run.code == 2 && run.stderr.contains("--column"), "{}", run.stderr);
}

#[test]
fn awkward_logs_add_up() {
    for (name, expected) in [
        ("backslash-ends-string", "3|0.600000|1"),
        ("capital-parameters", "2|1.200000|1"),
        ("csv-cut-record", "3|0.500000|2"),
        ("csv-numeric-zone", "2|0.400000|2"),
        ("messages-zh-cn", "3|1.000000|2"),
        ("plan-and-duration", "3|0.465000|3"),
        ("statement-then-duration", "4|1.200000|3"),
        ("syslog-split-pieces", "5|0.950000|3"),
    ] {
        assert_eq!(fixture(&format!("postgres/{name}")), expected, "{name}");
    }
}
