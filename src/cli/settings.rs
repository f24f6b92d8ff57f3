//! Flags and config, checked once and turned into each stage's settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::args::Flags;
use super::{config, moment};
use crate::diagnosis::Severity;
use crate::lang::{Lang, say};
use crate::quartz::Table;
use crate::report::describe_io_error;
use crate::sources::schema::Schema;
use crate::sources::slow_log::{digest, parse};
use crate::topology::Naming;
use crate::tracking::history::History;
use crate::tracking::state::StateFile;
use crate::wording::Wording;
use crate::{diagnosis, pipeline, tracking};

pub struct Settings {
    pub paths: Vec<PathBuf>,
    pub out: PathBuf,
    pub state: Option<PathBuf>,
    pub history: Option<PathBuf>,
    pub metrics: Option<PathBuf>,
    pub baseline_folder: Option<PathBuf>,
    pub stale_after_us: Option<u64>,
    pub prints_only_changes: bool,
    /// Our own files, which may lie in a folder of logs.
    pub not_logs: Vec<PathBuf>,
    /// 0 is one for each core.
    pub threads: usize,
    pub is_quiet: bool,
    pub with_bom: bool,
    pub fail_on: Option<Severity>,
    pub now_us: i64,
    pub wording: Wording,
    /// What the user has said about servers.
    pub naming: Naming,
    pub pipeline: pipeline::Settings,
    pub rules: diagnosis::Settings,
    pub tracking: tracking::Settings,
}

/// Reads a flag's value, or says what was expected of it.
fn checked<T>(flag: &str, text: &str, value: Option<T>, expected: &str, lang: Lang) -> Result<T, String> {
    value.ok_or_else(|| {
        say!(lang, "{flag} {text:?} is not valid; give {expected}", "无法识别 {flag} {text:?}；可用的写法：{expected}")
    })
}

impl Settings {
    pub fn new(flags: Flags, given_lang: Option<Lang>, now: Timestamp) -> Result<Self, String> {
        let flags = match flags.config.clone() {
            Some(path) => config::fill(flags, &path, given_lang.unwrap_or_default())?,
            None => flags,
        };
        let lang = given_lang.or(flags.lang).unwrap_or_default();
        if flags.paths.is_empty() && flags.schema.is_empty() {
            return Err(say!(
                lang,
                "no log was given; name one on the command line, or in `paths` in the config file",
                "命令行和配置文件的 paths 中都没有指定日志"
            ));
        }
        check_combination(&flags, lang)?;
        let age = |text: &String| checked("--stale-after", text, moment::age_us(text, now), "36h, 3d, 90m", lang);
        let stale_after_us = flags.stale_after.as_ref().map(age).transpose()?;
        let follows_at_us = (flags.history.is_some() || flags.only_changes).then(|| now.as_microsecond());
        let zone =
            |text: &String| checked("--timezone", text, moment::timezone(text), "Asia/Shanghai, UTC, +08:00", lang);
        let wording = Wording { lang, timezone: flags.timezone.as_ref().map(zone).transpose()? };
        let naming = Naming {
            given: flags.server.clone(),
            schemas: schemas(&flags.schema, &flags.database, lang)?.into(),
            configured: config::configured_servers(&flags.servers),
            ..Naming::default()
        };
        let pipeline = pipeline_settings(&flags, &wording, now)?;
        let out = flags.out.unwrap_or_else(|| "qrtz-report".into());
        let lock = flags.state.as_deref().map(StateFile::lock_path);
        let kept_files = [Some(out.clone()), flags.state.clone(), lock, flags.baseline.clone(), flags.config];
        let journal = flags.history.as_deref().map(History::journal_path);
        let kept_files = kept_files.into_iter().chain([flags.history.clone(), journal, flags.metrics.clone()]);
        Ok(Self {
            paths: flags.paths,
            out,
            state: flags.state,
            history: flags.history,
            metrics: flags.metrics,
            baseline_folder: flags.baseline,
            stale_after_us,
            prints_only_changes: flags.only_changes,
            not_logs: kept_files.flatten().chain(flags.schema.iter().cloned()).collect(),
            threads: flags.threads.map_or(0, Into::into),
            is_quiet: flags.quiet,
            with_bom: flags.bom || lang == Lang::ZhCn,
            fail_on: flags.fail_on,
            rules: diagnosis::Settings {
                scan_rows: pipeline.digest.scan_rows,
                pool_size: flags.pool_size.map(Into::into),
                workers: flags.workers.map(Into::into),
                misfire_threshold_ms: flags.misfire_threshold.map(|threshold| threshold.ms),
                shows_literals: flags.show_literals,
                mutes: flags.mute,
                freshness: None,
            },
            tracking: tracking::Settings {
                follows_at_us,
                pool_size: flags.pool_size.map(Into::into),
                notifies_statements: flags.notify_statements,
            },
            now_us: now.as_microsecond(),
            wording,
            naming,
            pipeline,
        })
    }
}

fn check_combination(flags: &Flags, lang: Lang) -> Result<(), String> {
    if flags.notify_statements && !flags.only_changes {
        return Err(say!(
            lang,
            "--notify-statements adds to the notice of --only-changes, so give that too",
            "--notify-statements 是对 --only-changes 通知的补充，请同时指定后者"
        ));
    }
    let bookmarks = flags.state.as_ref().map(|_| "--state").or(flags.history.as_ref().map(|_| "--history"));
    if let Some(flag) = bookmarks.filter(|_| flags.until.is_some()) {
        return Err(say!(
            lang,
            "--until cannot be used with {flag}: later records would count as read and never be reported",
            "--until 不能与 {flag} 同用：更晚的记录会被记为已读，从而永远不会出现在报告中"
        ));
    }
    if flags.only_changes && flags.history.is_none() && flags.baseline.is_none() {
        return Err(say!(
            lang,
            "--only-changes needs --history or --baseline to compare with",
            "--only-changes 需要 --history 或 --baseline 作为比较的基准"
        ));
    }
    let mut files = [&flags.state, &flags.history, &flags.metrics].into_iter().flatten();
    let mut seen = BTreeSet::new();
    match files.find(|path| !seen.insert(std::path::absolute(path).unwrap_or_else(|_| (*path).clone()))) {
        Some(path) => Err(say!(
            lang,
            "--state, --history and --metrics each need a file of their own, but {path} is named twice",
            "--state、--history 和 --metrics 必须各用一个文件，但 {path} 出现了两次",
            path = path.display()
        )),
        None => Ok(()),
    }
}

fn pipeline_settings(flags: &Flags, wording: &Wording, now: Timestamp) -> Result<pipeline::Settings, String> {
    let lang = wording.lang;
    let local_now = now.to_zoned_datetime(wording.timezone.clone().unwrap_or(TimeZone::UTC));
    let bound = |flag, text: &Option<String>, open: i64| match text {
        Some(text) => checked(
            flag,
            text,
            moment::moment(text, &local_now),
            "yesterday, today, 24h, 7d, 2025-03-04, \"2025-03-04 09:00\"",
            lang,
        )
        .map(Timestamp::as_microsecond),
        None => Ok(open),
    };
    let period = bound("--since", &flags.since, i64::MIN)?..bound("--until", &flags.until, i64::MAX)?;
    if period.is_empty() {
        return Err(say!(lang, "--since must be before --until", "--since 必须早于 --until"));
    }
    let encoding = |text: &String| {
        checked(
            "--encoding",
            text,
            encoding_rs::Encoding::for_label_no_replacement(text.as_bytes()),
            "gbk, gb18030, big5, shift_jis, utf-16le, windows-1252",
            lang,
        )
    };
    let format_names = parse::FORMATS.iter().map(|format| format.name).collect::<Vec<_>>().join(", ");
    let format = |text: &String| {
        checked(
            "--format",
            text,
            parse::FORMATS.iter().copied().find(|format| format.name == text),
            &format_names,
            lang,
        )
    };
    let prefix = |text: &String| checked("--log-line-prefix", text, text.parse().ok(), "'%m [%p] %q%u@%d '", lang);
    let column = |text: &String| checked("--column", text, text.parse().ok(), &parse::GivenColumn::usage(), lang);
    let usual = pipeline::Settings::default();
    Ok(pipeline::Settings {
        encoding: flags.encoding.as_ref().map(encoding).transpose()?,
        format: flags.format.as_ref().map(format).transpose()?,
        parse: parse::Options {
            lang,
            timezone: wording.timezone.clone(),
            now,
            line_prefix: flags.log_line_prefix.as_ref().map(prefix).transpose()?,
            columns: flags.column.iter().map(column).collect::<Result<_, _>>()?,
            export_engine: flags.engine,
        },
        digest: digest::Settings {
            period,
            databases: flags.database.clone(),
            users: flags.user.clone(),
            clients: flags.client.clone(),
            table_prefixes: flags.table_prefix.iter().map(|prefix| prefix.to_ascii_lowercase()).collect(),
            scan_rows: flags.scan_rows.map_or(usual.digest.scan_rows, Into::into),
            keeps_examples: flags.show_literals,
            lists_executions: flags.statements,
            days: (flags.history.is_some() || flags.metrics.is_some()).then(|| local_now.time_zone().clone()),
        },
        ..usual
    })
}

/// The files in one folder are read together, as one may add indexes to the tables of another.
fn schemas(paths: &[PathBuf], databases: &[String], lang: Lang) -> Result<Vec<(PathBuf, Schema)>, String> {
    let mut by_folder = BTreeMap::<_, Vec<&PathBuf>>::new();
    paths.iter().for_each(|path| by_folder.entry(path.parent()).or_default().push(path));
    let mut schemas = Vec::new();
    for mut paths in by_folder.into_values() {
        if paths.iter().all(|path| migration_version(path).is_some()) {
            paths.sort_by_cached_key(|path| migration_version(path));
        }
        schemas.extend(schema(&paths, databases, lang)?.by_engine().map(|schema| (paths[0].clone(), schema)));
    }
    Ok(schemas)
}

fn schema(paths: &[&PathBuf], databases: &[String], lang: Lang) -> Result<Schema, String> {
    let mut schema = Schema::default();
    let read = |path: &&PathBuf| {
        config::read_text(path).map_err(|error| format!("{}: {}", path.display(), describe_io_error(&error, lang)))
    };
    let dumps = paths.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    // An application's table can end as one of Quartz's does, such as `door_locks`.
    let has_quartz = dumps.iter().any(|dump| mentions_quartz_column(dump));
    for (path, dump) in paths.iter().zip(&dumps) {
        let in_file = |problem: String| format!("{}: {problem}", path.display());
        schema.read(dump, |name| has_quartz && !Table::readings(name).is_empty()).map_err(|unreadable| {
            in_file(say!(
                lang,
                "the statement at line {line} cannot be parsed, and skipping it could make an index look missing; remove it, or leave out --schema",
                "无法解析第 {line} 行的语句，跳过它可能会误报缺少索引；请删除该语句，或不使用 --schema",
                line = unreadable.line,
            ))
        })?;
    }
    if schema.engine().is_none() {
        return Err(say!(
            lang,
            "{path}: it creates no table; give the output of mysqldump --no-data, SHOW CREATE TABLE or pg_dump -s",
            "{path}: 其中没有建表语句；请提供 mysqldump --no-data、SHOW CREATE TABLE 或 pg_dump -s 的输出",
            path = paths[0].display(),
        ));
    }
    if !databases.is_empty() {
        schema.keep_databases(databases);
    }
    Ok(schema)
}

fn mentions_quartz_column(dump: &str) -> bool {
    let dump = dump.to_ascii_uppercase();
    ["SCHED_NAME", "TRIGGER_GROUP", "TRIGGER_STATE", "JOB_CLASS_NAME"].iter().any(|column| dump.contains(column))
}

/// The numbers that start a migration's name, as in `V2_1__add_index.sql`. A shell would list `V10` before `V2`.
fn migration_version(path: &Path) -> Option<Vec<u64>> {
    let name = path.file_name()?.to_str()?.trim_start_matches(['V', 'v']);
    let numbers: Vec<u64> = name.split(['_', '.', '-']).map_while(|part| part.parse().ok()).collect();
    (!numbers.is_empty()).then_some(numbers)
}
