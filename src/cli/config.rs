//! The config file: the flags of `analyze`, in TOML.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::args::Flags;
use crate::diagnosis;
use crate::diagnosis::Rule;
use crate::lang::{Lang, say};
use crate::report::describe_io_error;
use crate::topology::configured::{ConfiguredServers, PathPattern};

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
            |rule: &Rule| mute.cause.as_ref().is_none_or(|cause| rule.causes.iter().any(|known| known.id == cause));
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
    let beside = |named: PathBuf| if named == Path::new("-") { named } else { path.with_file_name("").join(named) };
    let all_beside = |paths: Vec<PathBuf>| paths.into_iter().map(beside).collect();
    if let Some((server, _)) = file.servers.iter().find(|(server, paths)| server.trim().is_empty() || paths.is_empty())
    {
        return Err(in_file(say!(
            lang,
            "the entry {server:?} in [servers] needs a name and at least one path",
            "[servers] 中的 {server:?} 必须有名称，并至少指定一个路径"
        )));
    }
    let servers = file.servers.into_iter().map(|(server, paths)| (server, all_beside(paths))).collect();
    let paths = if flags.paths.is_empty() { with_servers(all_beside(file.paths), &servers) } else { flags.paths };
    Ok(Flags {
        paths,
        servers,
        out: flags.out.or(file.out.map(beside)),
        config: flags.config,
        threads: flags.threads.or(file.threads),
        schema: either(flags.schema, all_beside(file.schema)),
        pool_size: flags.pool_size.or(file.pool_size),
        workers: flags.workers.or(file.workers),
        misfire_threshold: flags.misfire_threshold.or(file.misfire_threshold),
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
        notify_statements: flags.notify_statements || file.notify_statements,
        stale_after: flags.stale_after.or(file.stale_after),
        metrics: flags.metrics.or(file.metrics.map(beside)),
        fail_on: flags.fail_on.or(file.fail_on),
        quiet: flags.quiet || file.quiet,
        version: file.version,
        lang: file.lang,
        mute: file.mute,
    })
}

pub fn configured_servers(servers: &BTreeMap<String, Vec<PathBuf>>) -> ConfiguredServers {
    let each =
        servers.iter().flat_map(|(server, paths)| paths.iter().map(|path| (server.clone(), PathPattern::new(path))));
    ConfiguredServers(each.collect())
}

/// `paths`, and whatever `[servers]` names outside them.
fn with_servers(mut paths: Vec<PathBuf>, servers: &BTreeMap<String, Vec<PathBuf>>) -> Vec<PathBuf> {
    let listed: Vec<PathPattern> = paths.iter().map(|path| PathPattern::new(path)).collect();
    for path in servers.values().flatten().filter(|path| !listed.iter().any(|folder| folder.covers(path))) {
        let pattern = PathPattern::new(path);
        let start = pattern.fixed_part();
        let depth = pattern.depth() - PathPattern::new(&start).depth();
        let entries = WalkDir::new(start).follow_links(true).min_depth(depth).max_depth(depth).sort_by_file_name();
        let found = entries.into_iter().flatten().map(DirEntry::into_path).filter(|found| pattern.covers(found));
        // A path that fits nothing is then reported as lost input.
        paths.extend(either(found.collect(), vec![path.clone()]));
    }
    paths
}

fn either<T>(given: Vec<T>, from_file: Vec<T>) -> Vec<T> {
    if given.is_empty() { from_file } else { given }
}
