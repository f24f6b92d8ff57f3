//! The config file: the flags of `analyze`, in TOML.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::args::Flags;
use crate::diagnosis;
use crate::diagnosis::Rule;
use crate::lang::{Lang, say};
use crate::report::describe_io_error;

const VERSION: u64 = 1;

/// A text file as Windows may have saved it. Bytes that are not text can only be in comments and values.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(std::fs::File::open(path)?)
        .read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// `flags`, with whatever they leave unset taken from the file at `path`.
pub fn fill(flags: Flags, path: &Path, lang: Lang) -> Result<Flags, String> {
    let in_file = |problem: String| format!("{}: {problem}", path.display());
    let text = read_text(path).map_err(|error| in_file(describe_io_error(&error, lang)))?;
    if let Some(version) = text
        .parse::<toml::Table>()
        .ok()
        .and_then(|table| table.get("version")?.as_integer())
        .filter(|&version| version > VERSION as i64)
    {
        return Err(in_file(say!(
            lang,
            "version {version} is for a newer qrtz-digest",
            "配置版本 {version} 需要更新的 qrtz-digest"
        )));
    }
    let file: Flags = toml::from_str(&text).map_err(|error| in_file(error.to_string().trim_end().to_owned()))?;
    for mute in &file.mute {
        let has_cause =
            |rule: &Rule| mute.cause.as_ref().is_none_or(|cause| rule.causes.iter().any(|own| own.id == cause));
        if !diagnosis::named(&mute.rule).is_some_and(has_cause) || mute.reason.trim().is_empty() {
            let rule = &mute.rule;
            return Err(in_file(say!(
                lang,
                "the [[mute]] entry for {rule:?} needs a reason, and its rule and cause must be ones that `qrtz-digest explain` lists",
                "对 {rule:?} 的静音设置必须写明 reason，且 rule 和 cause 必须是 `qrtz-digest explain` 中列出的名称"
            )));
        }
    }
    // cron starts in another folder, so the file's paths are taken from where the file is.
    let beside = |own: PathBuf| if own == Path::new("-") { own } else { path.with_file_name("").join(own) };
    let all_beside = |paths: Vec<PathBuf>| paths.into_iter().map(beside).collect();
    Ok(Flags {
        paths: either(flags.paths, all_beside(file.paths)),
        out: flags.out.or(file.out.map(beside)),
        config: flags.config,
        threads: flags.threads.or(file.threads),
        schema: either(flags.schema, all_beside(file.schema)),
        pool_size: flags.pool_size.or(file.pool_size),
        scan_rows: flags.scan_rows.or(file.scan_rows),
        table_prefix: either(flags.table_prefix, file.table_prefix),
        since: flags.since.or(file.since),
        until: flags.until.or(file.until),
        database: either(flags.database, file.database),
        user: either(flags.user, file.user),
        client: either(flags.client, file.client),
        server: flags.server.or(file.server),
        timezone: flags.timezone.or(file.timezone),
        encoding: flags.encoding.or(file.encoding),
        format: flags.format.or(file.format),
        log_line_prefix: flags.log_line_prefix.or(file.log_line_prefix),
        column: either(flags.column, file.column),
        engine: flags.engine.or(file.engine),
        statements: flags.statements || file.statements,
        show_literals: flags.show_literals || file.show_literals,
        bom: flags.bom || file.bom,
        state: flags.state.or(file.state.map(beside)),
        baseline: flags.baseline.or(file.baseline.map(beside)),
        history: flags.history.or(file.history.map(beside)),
        only_changes: flags.only_changes || file.only_changes,
        stale_after: flags.stale_after.or(file.stale_after),
        metrics: flags.metrics.or(file.metrics.map(beside)),
        fail_on: flags.fail_on.or(file.fail_on),
        quiet: flags.quiet || file.quiet,
        version: file.version,
        lang: file.lang,
        mute: file.mute,
    })
}

fn either<T>(given: Vec<T>, from_file: Vec<T>) -> Vec<T> {
    if given.is_empty() { from_file } else { given }
}
