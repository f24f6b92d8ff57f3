//! The `snapshot` command: from its flags, and the report that they name, to the script.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use super::args::SnapshotFlags;
use super::output::complain;
use crate::lang::{Lang, say};
use crate::report::describe_io_error;
use crate::sources::snapshot::{self, CatalogRequest, RequestError, ScriptOptions, TablePrefix};

pub fn script(flags: &SnapshotFlags, lang: Lang) -> Result<String, String> {
    let engine = flags.kind.engine();
    let request = flags.report.as_deref().map(|path| request(path, flags, lang)).transpose()?.unwrap_or_default();
    if !flags.one_query {
        return Ok(snapshot::script(
            engine,
            ScriptOptions { seconds: flags.seconds, job_names: flags.job_names, runs: flags.runs.as_ref() },
            &request,
            lang,
        ));
    }
    // One query fails where a table that it names is missing, and a report's server need not have Quartz's.
    let prefix = flags.table_prefix.clone().or_else(|| request.is_empty().then(TablePrefix::default));
    Ok(snapshot::one_query(engine, prefix.as_ref(), flags.job_names, &request, lang))
}

fn request(path: &Path, flags: &SnapshotFlags, lang: Lang) -> Result<CatalogRequest, String> {
    let path = if path.is_dir() { path.join("report.json") } else { path.to_owned() };
    let in_file = |problem: String| format!("{}: {problem}", path.display());
    let file = File::open(&path).map_err(|error| in_file(describe_io_error(&error, lang)))?;
    let engine = flags.kind.engine();
    let request = CatalogRequest::read(BufReader::new(file), engine, flags.server.as_deref())
        .map_err(|error| in_file(describe(error, lang)))?;
    if request.is_empty() {
        complain(&in_file(say!(
            lang,
            "it asks about no {engine} table, so this is the usual script",
            "报告没有需要查看的 {engine} 表，因此输出的是常规脚本",
            engine = engine.name()
        )));
    }
    Ok(request)
}

fn describe(error: RequestError, lang: Lang) -> String {
    match error {
        RequestError::Unreadable(error) => say!(
            lang,
            "line {line} is not as in a report.json; give --for the folder that analyze wrote",
            "第 {line} 行不符合 report.json 的格式；请把 analyze 生成的目录交给 --for",
            line = error.line()
        ),
        RequestError::OlderReport => say!(
            lang,
            "it lists no tables to look at, as an older release wrote it; run analyze on the log again",
            "这份报告由旧版本生成，没有列出需要查看的表；请对日志重新运行 analyze"
        ),
        RequestError::UnknownServer(servers) => say!(
            lang,
            "it asks about no table of that server; --server can be one of {servers:?}",
            "报告没有需要在该服务器上查看的表；--server 可以是 {servers:?} 之一",
            servers = Vec::from_iter(servers)
        ),
    }
}
