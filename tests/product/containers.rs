//! Files as they arrive: compressed, archived, in folders, cut off, and in other encodings.

use std::io::{Cursor, Write};

use crate::mysql::{NORMALISED, listed, record, totals};
use crate::postgres::statement;
use crate::run::{Desk, Run, in_project};

const ONE: &str = "mysql|1|2.500000|0";
const TWO: &str = "mysql|2|5.000000|0";

fn log(second: u32) -> Vec<u8> {
    record(second, "jobs").into()
}

fn gz(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn zst(text: &[u8]) -> Vec<u8> {
    zstd::encode_all(text, 1).unwrap()
}

fn xz(text: &[u8]) -> Vec<u8> {
    liblzma::encode_all(text, 0).unwrap()
}

fn bz2(text: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

#[track_caller]
fn assert_ends(run: &Run, code: i32, cause: &str) {
    assert!(run.code == code && run.stderr.contains(cause), "exit {}: {}", run.code, run.stderr);
}

#[test]
fn compression_is_known_by_content_and_may_be_joined_or_cut_off() {
    for compress in [gz, zst, xz, bz2] {
        let joined = [compress(&log(1)), compress(&log(2))].concat();
        assert_eq!(totals(&listed(&joined, &[])), [TWO]);
        let run = listed(&joined[..joined.len() - 3], &[]);
        assert_ends(&run, 3, "input.log: read only in part: it is cut off before its end");
        assert!(run.statements() >= 1);
        assert_ends(&listed(&joined[..12], &[]), 2, "cut off");
    }
}

#[test]
fn an_archive_s_members_are_named_and_read() {
    let long_name = format!("{}/slow.log.1.gz", "d".repeat(120));
    let members = [("slow.log", &log(2)[..]), (&long_name, &gz(&log(1))), ("README", b"From db1.\n")];
    let joined = [tar(&members[..1]), tar(&members[1..])].concat();
    for archive in [zip(&members), tar(&members), gz(&tar(&members)), zst(&zip(&members)), joined] {
        let run = listed(archive, &[]);
        let expected = ["input.log/slow.log|1".into(), format!("input.log/{long_name}|1"), "input.log/README|".into()];
        assert_eq!((run.code, run.cells("inputs.csv", &["path", "statements"])), (0, expected.into()));
    }
}

#[test]
fn archives_nest_up_to_a_limit() {
    let run = listed(zip(&[("a.tgz", &gz(&tar(&[("b.gz", &gz(&log(1)))])))]), &[]);
    assert_eq!(run.cells("queries.csv", &["worst_at"]), ["input.log/a.tgz/b.gz:1"]);
    let layers = |count| (0..count).fold(log(1), |inner, _| gz(&inner));
    assert_eq!(totals(&listed(layers(6), &[])), [ONE]);
    assert_ends(&listed(layers(7), &[]), 2, "over 6 layers");
    assert_ends(
        &listed(tar(&[("good", &log(2)), ("deep", &layers(6))]), &[]),
        3,
        "input.log/deep: not read: over 6 layers",
    );
}

#[test]
fn a_cut_off_archive_is_lost_input() {
    let members = [("a.log", &log(1)[..]), ("b.log", &log(2))];
    let whole = tar(&members);
    // Between members, in a header, and in a member.
    for length in [1024, 1100, 1600] {
        assert_ends(&listed(&whole[..length], &[]), 3, "cut off");
    }
    let packed = gz(&whole);
    let zipped = zip(&members);
    assert_ends(&listed(&packed[..packed.len() - 4], &[]), 3, "cut off");
    assert_ends(&listed(&zipped[..zipped.len() - 30], &[]), 2, "cut off");
}

#[test]
fn other_containers_are_named() {
    assert_ends(&listed(b"7z\xBC\xAF\x27\x1C", &[]), 2, "unpack this 7z file");
    for document in [zip(&[("xl/workbook.xml", b"")]), b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1".to_vec()] {
        assert_ends(&listed(document, &[]), 2, "save it as CSV");
    }
}

#[test]
fn a_zip_may_use_deflate64() {
    let archive = std::fs::read(in_project("tests/fixtures/deflate64.zip")).unwrap();
    assert_eq!(listed(archive, &[]).statements(), 6);
}

/// A title above the header, dates and durations as Excel stores them, an empty last cell, and a sheet of notes.
#[test]
fn a_workbook_s_sheets_are_read_as_tables() {
    let workbook = std::fs::read(in_project("tests/fixtures/export.xlsx")).unwrap();
    for (file, flags) in [(workbook.clone(), &[][..]), (gz(&workbook), &["--encoding", "gbk"])] {
        let run = listed(file, flags);
        assert_eq!(
            run.cells("statements.csv", &["source", "time", "database", "duration_ms", "rows_examined"]),
            [
                "input.log/慢日志:4|2025-03-04T01:15:02Z|jobs|2500.000|20009",
                "input.log/慢日志:5|2025-03-04T01:15:03.25Z||61000.000|5"
            ]
        );
        assert_eq!((run.code, totals(&run)), (0, vec!["table/mysql|2|63.500000|0".into(), "|||".into()]));
    }
}

#[test]
fn a_folder_s_other_files_are_passed_over() {
    let desk = Desk::new();
    desk.write("logs/slow.log", log(3)).write("logs/slow.log.1", log(2)).write("logs/old/slow.log.2.gz", gz(&log(1)));
    let general_log =
        format!("mysqld, Version: 8.4.0 (MySQL). started with:\n{}", "2025-03-04T01:15:02Z\t 8 Quit\t\n".repeat(30));
    let others: [(&str, &[u8]); 9] = [
        ("README", b"# Logs\n\nERROR: ask, then read.\n"),
        ("error.log", b"2025-03-04T01:15:02.000000Z 0 [ERROR] [MY-010119] [Server] Aborting\n"),
        ("general.log", general_log.as_bytes()),
        ("config.json", b"{\n  \"log\": \"/var/log/app\",\n  \"plugins\": []\n}\n"),
        ("package.json", b"{\"name\": \"app\", \"files\": []}"),
        ("app.jsonl", b"{\"time\":\"03/04/2025\",\"message\":\"started\"}\n"),
        ("hosts.csv", b"host,port\ndb1,3306\n"),
        ("ibdata1", b"\x7fELF\0\0\x01\xff\xfe"),
        ("plan.xlsx", &zip(&[("xl/workbook.xml", b"")])),
    ];
    for (name, content) in others {
        desk.write(&format!("logs/{name}"), content);
    }
    let run = desk.analyze(&["logs", "logs/slow.log"]);
    assert_eq!((run.code, run.statements(), run.stderr.as_str()), (0, 3, ""));
    assert_eq!(totals(&run).iter().filter(|row| *row == "|||").count(), others.len());
    assert!(run.files["report.json"].contains("Skipped 9 files that are not logs"));
    // Named, the same file was meant to be a log.
    assert_ends(&desk.analyze(&["logs/slow.log", "logs/error.log"]), 3, "logs/error.log: not a MySQL slow log");
}

#[test]
fn a_folder_s_log_in_another_encoding_and_a_second_copy_are_pointed_out() {
    let desk = Desk::new();
    desk.write("logs/a.log", log(1)).write("logs/a.log.gz", gz(&log(1)));
    let run = desk.write("logs/b.csv", encoding_rs::GBK.encode("SQL,执行耗时(秒)\nSELECT 1,2\n").0).analyze(&["logs"]);
    let notes = &run.files["report.json"];
    assert!(run.stdout.contains("b.csv") && run.stdout.contains("counted twice"), "{}{notes}", run.stdout);
}

#[test]
fn missing_and_empty_files() {
    let desk = Desk::new();
    desk.write("slow.log", log(1)).write("empty.log", "").write("empty.gz", gz(b"")).write("none/.keep", "");
    assert_ends(&desk.analyze(&["gone.log"]), 2, "gone.log: not read: no such file");
    assert_ends(&desk.analyze(&["none"]), 2, "contain no file");
    assert!(!desk.path("qrtz-report/inputs.csv").exists());
    assert_ends(&desk.analyze(&["slow.log", "gone.log"]), 3, "gone.log: not read: no such file");
    let run = desk.analyze(&["empty.log", "empty.gz"]);
    assert_eq!((run.code, totals(&run)), (0, vec!["empty|0|0.000000|0".into(); 2]));
}

#[test]
fn standard_input_is_read_like_a_file() {
    for (content, path) in [(log(1), "(stdin)"), (gz(&log(1)), "(stdin)"), (zip(&[("a", &log(1))]), "(stdin)/a")] {
        let desk = Desk::new();
        let mut command = desk.write("piped", content).command(["analyze", "-"]);
        command.stdin(std::fs::File::open(desk.path("piped")).unwrap());
        assert_eq!(desk.finish(command).cells("inputs.csv", &["path", "statements"]), [format!("{path}|1")]);
    }
}

#[test]
fn a_file_as_windows_or_copytruncate_leaves_it_gives_the_same_result() {
    let mysql = record(1, "订单") + &record(2, "订单");
    for text in [mysql, (statement(1) + &statement(2)).replace("jobs", "订单")] {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        let marked = format!("\u{feff}{text}");
        let half = text.len() / 2;
        let clean = listed(&text, &[]);
        assert_eq!(clean.cells("queries.csv", &["database", "calls"]), ["订单|2"]);
        for (form, content, flags) in [
            ("CRLF", text.replace('\n', "\r\n").into_bytes(), &[][..]),
            ("no last line feed", text.trim_end().into(), &[]),
            ("BOM", marked.clone().into(), &[]),
            ("UTF-16LE", utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes), &[]),
            ("UTF-16BE, compressed", gz(&utf16(&marked, u16::to_be_bytes)), &[]),
            ("UTF-16, no BOM", utf16(&text, u16::to_le_bytes), &["--encoding", "utf-16le"]),
            ("GBK", encoding_rs::GBK.encode(&text).0.into(), &["--encoding", "gbk"]),
            ("NULs first", [&[0; 70_000], text.as_bytes()].concat(), &[]),
            ("NULs between", [&text[..half], "\0\0\0\0", &text[half..]].concat().into(), &[]),
        ] {
            let run = listed(content, flags);
            assert_eq!((run.code, totals(&run)), (0, totals(&clean)), "{form}");
            assert_eq!(run.files["queries.csv"], clean.files["queries.csv"], "{form}");
        }
    }
}

#[test]
fn text_that_cannot_be_read_as_it_is_names_the_cause() {
    let text = record(1, "jobs");
    assert_ends(&listed(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[]), 2, "--encoding");
    assert_ends(&listed(text.replace('\n', "\r"), &[]), 2, "CR alone");
    assert_ends(&listed(&text, &["--format", "stderr"]), 2, "not a MySQL slow log");
    let table = encoding_rs::GBK.encode("SQL,执行耗时(秒)\nSELECT 1,2\n").0;
    assert_ends(&listed(&table, &[]), 2, "--encoding gbk");
    assert_ends(&listed(&table, &["--lang", "zh-CN"]), 2, "编码不是 UTF-8");
    assert_eq!(totals(&listed(&table, &["--encoding", "gbk"])), ["table/mysql|1|2.000000|0"]);
}

#[test]
fn a_gbk_character_that_ends_in_a_backslash_shows_no_literal() {
    let text = record(1, "jobs").replace("'hush'", "'誠' OR TRIGGER_NAME = 'hush'");
    for flags in [&["--encoding", "gbk"][..], &[]] {
        let run = listed(encoding_rs::GBK.encode(&text).0, flags);
        assert!(run.cells("queries.csv", &["query"])[0].starts_with(NORMALISED), "{:?}", run.files["queries.csv"]);
    }
}
