//! One libFuzzer program with a target for each log format and for the lexer. `FUZZ_TARGET` picks it; `run` has the rest.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use qrtz_digest::harness;

static TARGET: LazyLock<String> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    assert!(name == "lexer" || harness::format_names().any(|format| format == name), "FUZZ_TARGET names no target");
    name
});

fuzz_target!(|data: &[u8]| if *TARGET == "lexer" { lexer(data) } else { format(data) });

/// Nothing panics from the parser to the reports, and the size of blocks changes nothing.
fn format(log: &[u8]) {
    let report = |block_bytes| harness::report_on_stream(log, Some(&TARGET), block_bytes);
    assert_eq!(report(1 << 14), report(16));
}

/// Where dropping one byte keeps the cache key, it keeps the fingerprint.
fn lexer(data: &[u8]) {
    let [dialect, place, sql @ ..] = data else { return };
    let (is_postgres, mut shorter) = (dialect % 2 == 1, sql.to_vec());
    if usize::from(*place) < sql.len() {
        shorter.remove(usize::from(*place));
    }
    let [whole, part] =
        [sql, &shorter].map(|text| (harness::key(text, is_postgres), harness::fingerprint(text, is_postgres)));
    assert!(whole.0 != part.0 || whole.1 == part.1, "{whole:?} and {part:?}");
}
