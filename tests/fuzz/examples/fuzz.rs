//! One libFuzzer program with a target for each parser. `FUZZ_TARGET` picks it; `run` has the rest.
#![no_main]

use std::io::Write;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use qrtz_digest::harness;

static TARGET: LazyLock<String> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let mut targets = harness::format_names().chain([
        "application-log",
        "configuration",
        "lexer",
        "snapshot",
        "thread-dump",
        "workbook",
    ]);
    assert!(targets.any(|target| target == name), "FUZZ_TARGET names no target");
    name
});

fuzz_target!(|data: &[u8]| match TARGET.as_str() {
    "lexer" => lexer(data),
    "application-log" | "thread-dump" => application(data),
    "snapshot" | "configuration" => drop(harness::report_on_stream(data, None, 1 << 14)),
    "workbook" => workbook(data),
    _ => format(data),
});

/// Nothing panics from the parser to the reports, and the size of blocks changes nothing.
fn format(log: &[u8]) {
    let report = |block_bytes| harness::report_on_stream(log, Some(&TARGET), block_bytes);
    assert_eq!(report(1 << 14), report(16));
}

/// The same for the application's files, which no `--format` names. A log without dates is placed by the clock, which
/// may pass midnight between the two readings, so a difference counts only if it is there twice.
fn application(file: &[u8]) {
    let report = |block_bytes| harness::report_on_stream(file, None, block_bytes);
    if report(1 << 14) != report(16) {
        assert_eq!(report(1 << 14), report(16));
    }
}

/// Where dropping one byte keeps the cache key, it keeps the fingerprint.
fn lexer(data: &[u8]) {
    let [dialect, place, sql @ ..] = data else { return };
    let is_postgres = dialect % 2 == 1;
    let mut shorter = sql.to_vec();
    if usize::from(*place) < sql.len() {
        shorter.remove(usize::from(*place));
    }
    let [whole, part] =
        [sql, &shorter].map(|text| (harness::key(text, is_postgres), harness::fingerprint(text, is_postgres)));
    assert!(whole.0 != part.0 || whole.1 == part.1, "{whole:?} and {part:?}");
}

/// Nothing panics on a workbook. The input is its parts, divided by NULs, as a zip's checksums would stop every change.
fn workbook(data: &[u8]) {
    const PARTS: [&str; 6] = [
        "xl/worksheets/sheet1.xml",
        "xl/sharedStrings.xml",
        "xl/styles.xml",
        "xl/workbook.xml",
        "xl/_rels/workbook.xml.rels",
        "_rels/.rels",
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut archive = zip::ZipWriter::new(file.as_file());
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, part) in PARTS.into_iter().zip(data.split(|&byte| byte == 0)) {
        archive.start_file(name, stored).unwrap();
        archive.write_all(part).unwrap();
    }
    archive.finish().unwrap();
    harness::report_on_files(&[file.path().to_owned()], 1 << 14, 1 << 20, false);
}
