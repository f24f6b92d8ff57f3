//! No value and no comment reaches an output, in whatever form it is written and wherever the statement is cut.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use qrtz_digest::harness;

use crate::invariants::seeded;
use crate::mysql::{NORMALISED, SQL, listed, record, totals};
use crate::postgres::{line, statement};
use crate::run::Desk;

/// A cut can leave only the start of the secret, so that start is what the tests look for.
const SECRET: &str = "zqxjv";
const SECRET_START: &str = "zqx";
const SECRET_DIGITS: &str = "7654321";

/// `{}` stands for text, and `{n}` for digits.
#[rustfmt::skip]
const MYSQL_VALUES: [&str; 15] = [
    "'{}'", "\"{}\"", "_binary '{}'", "_utf8mb4'{}'", "N'{}'", "x'{n}0'", "0x{n}", "-{n}.5e3", ".{n}", "{n}e+2", "$${}$$", "$js${}$js$",
    "1 /* {} */", "1 # {}\n", "1 -- {}\n",
];
#[rustfmt::skip]
const POSTGRES_VALUES: [&str; 13] = [
    "'{}'", "E'{}'", "U&'{}'", "'{}'::text", "X'{n}'", "0x{n}", "0o{n}", "1_{n}", "-{n}.5e3", "$${}$$", "$a${}$a$",
    "1 /* /* {} */ {} */", "1 --{}\n",
];

/// Text that looks like SQL around each quote, with the secret between its pieces.
fn text() -> impl Strategy<Value = String> {
    let pieces = ["'", "\"", "\\", "' ", "', ", "') ", "' and ", " ", ", ", "`", " -- ", "; ", " from ", "é", "."];
    prop::collection::vec(select(pieces.to_vec()), 1..5).prop_map(|pieces| pieces.join(SECRET) + SECRET)
}

/// A value in one of its forms, escaped as the server does by default.
fn value(is_postgres: bool) -> impl Strategy<Value = String> {
    let forms = if is_postgres { POSTGRES_VALUES.to_vec() } else { MYSQL_VALUES.to_vec() };
    (select(forms), text()).prop_map(move |(form, text)| {
        let escaped = match form.chars().find(|mark| "'\"".contains(*mark)) {
            Some(_) if is_postgres && !form.starts_with('E') => text.replace('\'', "''"),
            Some(quote) => text.replace('\\', "\\\\").replace(quote, &format!("\\{quote}")),
            None => text,
        };
        form.replace("{n}", SECRET_DIGITS).replace("{}", &escaped)
    })
}

fn sql(is_postgres: bool) -> impl Strategy<Value = String> {
    let shared = [
        "INSERT INTO QRTZ_JOB_DETAILS VALUES (<1>, <2>), (<3>, 1)",
        "UPDATE QRTZ_TRIGGERS SET JOB_DATA = <1>, DESCRIPTION = <2> WHERE TRIGGER_NAME = <3>",
        "SELECT f(<1>) AS a, <2> FROM notes WHERE b IN (<3>) ORDER BY a",
        "SET a = <secret>; SELECT <1>",
    ];
    let of_engine = match is_postgres {
        true => "SET LOCAL app.tenant TO \"<secret>\", <secret>",
        false => "SELECT a FROM notes WHERE b = ? AND c = <1> [arguments: (<secret>, <2>)]",
    };
    let templates = select([&shared[..], &[of_engine]].concat());
    (templates, [value(is_postgres), value(is_postgres), value(is_postgres)]).prop_map(|(template, [a, b, c])| {
        template.replace("<secret>", SECRET).replace("<1>", &a).replace("<2>", &b).replace("<3>", &c)
    })
}

fn cuts(sql: &str) -> impl Iterator<Item = &[u8]> {
    (1..=sql.len()).map(|length| &sql.as_bytes()[..length])
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn no_cut_of_a_statement_has_a_value_in_its_fingerprint(
        (is_postgres, sql) in any::<bool>().prop_flat_map(|is_postgres| (Just(is_postgres), sql(is_postgres)))
    ) {
        for cut in cuts(&sql) {
            let shown = harness::fingerprint(cut, is_postgres);
            prop_assert!(!shown.replace("qrtz", "").contains(['z', '7']), "{} shows {shown}", String::from_utf8_lossy(cut));
        }
    }
}

/// Every cut of some statements, in each kind of log. On PostgreSQL the last ones still wait for their durations.
fn logs_of_cut_statements() -> [(&'static str, Vec<u8>); 4] {
    const STATEMENTS: usize = 20;
    let mut runner = TestRunner::new(seeded(1));
    let mut all_cuts = |is_postgres| -> Vec<String> {
        let whole: Vec<_> =
            (0..STATEMENTS).map(|_| sql(is_postgres).new_tree(&mut runner).unwrap().current()).collect();
        whole.iter().flat_map(|sql| cuts(sql)).map(|cut| String::from_utf8_lossy(cut).into_owned()).collect()
    };
    let mysql = all_cuts(false);
    let postgres = all_cuts(true);
    let slow_log: String = mysql.iter().map(|cut| record(1, "jobs").replace(SQL, cut)).collect();
    let rows = mysql.iter().map(|cut| format!("2025-03-04 01:15:02,2,\"{}\"\n", cut.replace('"', "\"\"")));
    let messages = (100..).zip(&postgres).flat_map(|(process, cut)| {
        let cut = cut.replace('\n', "\n\t");
        [
            format!("LOG:  duration: 2500.000 ms  statement: {cut}"),
            "ERROR:  deadlock detected".to_owned(),
            format!(
                "DETAIL:  Process {process} waits.\n\tProcess 7 waits.\n\tProcess {process}: {cut}\n\tProcess 7: {cut}"
            ),
            format!("STATEMENT:  {cut}"),
            format!("LOG:  statement: {cut}"),
        ]
        .map(|text| line(2, process, &text))
    });
    let deadlocks = mysql.iter().enumerate().map(|(session, cut)| {
        let side = |number, sql: &str| {
            format!(
                "*** ({number}) TRANSACTION:\nTRANSACTION 7, ACTIVE 1 sec\nMySQL thread id {session}, OS thread handle 1\n{sql}\n\
                 RECORD LOCKS space id 1 page no 3 of table `jobs`.`t` waiting\n 0: len 5; hex {SECRET_DIGITS}; asc {SECRET};;\n"
            )
        };
        side(1, cut) + &side(2, SQL) + &side(3, cut) + "*** WE ROLL BACK TRANSACTION (1)\n"
    });
    [
        ("error.log", deadlocks.collect::<String>().into()),
        ("slow.log", slow_log.into()),
        ("export.csv", format!("start_time,query_time,sql_text\n{}", rows.collect::<String>()).into()),
        ("postgresql.log", messages.collect::<String>().into()),
    ]
}

#[test]
fn no_cut_of_a_statement_leaves_a_value_in_any_output() {
    for (name, log) in logs_of_cut_statements() {
        let desk = Desk::new();
        let run = desk.write(name, log).analyze(&[name, "--statements", "--state", "kept/state.json"]);
        assert!(
            run.code == 0 && (run.statements() > 1000 || run.problems() == ["lock-failure:deadlock"]),
            "{name}: {}",
            run.stderr
        );
        let files = walkdir::WalkDir::new(desk.path("")).into_iter().map(Result::unwrap);
        let written = files.filter(|entry| entry.file_type().is_file() && entry.file_name() != name);
        let texts = written.map(|entry| (entry.path().display().to_string(), std::fs::read(entry.path()).unwrap()));
        for (place, bytes) in texts.chain([("terminal".to_owned(), (run.stdout + &run.stderr).into_bytes())]) {
            let text = String::from_utf8_lossy(&bytes).to_lowercase();
            assert!(!text.contains(SECRET_START) && !text.contains(SECRET_DIGITS), "{name} leaks into {place}");
        }
    }
}

#[test]
fn another_program_s_line_is_not_taken_for_more_of_a_statement() {
    for stray in ["Completed upload to bucket hush", "hush", "  File \"hush.py\", line 3", "Update of hush failed"] {
        for (format, first, second) in
            [("stderr", statement(1), statement(2)), ("mysql", record(1, "jobs"), record(2, "jobs"))]
        {
            let run = listed(format!("{first}{stray}\n{second}"), &[]);
            assert_eq!(run.cells("queries.csv", &["calls", "query"]), [format!("2|{NORMALISED}")], "{stray}");
            assert_eq!(totals(&run), [format!("{format}|2|5.000000|1")], "{stray}");
        }
    }
}
