//! `analyze`, from checked settings to the exit code.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::settings::Settings;
use super::{Exit, complain, print, progress};
use crate::input::discover;
use crate::lang::{Lang, say};
use crate::pipeline::{Analysis, Log, Pipeline};
use crate::report::{self, Folder, Report, StatementsWriter, describe_io_error, problem_text};
use crate::state::{StateError, StateFile};
use crate::wording::printable;

/// `inputs.csv` has them all.
const MAX_COMPLAINTS: usize = 20;

pub fn run(settings: Settings) -> Result<Exit, String> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(settings.threads)
        .build()
        .map_err(|error| format!("--threads: {error}"))?;
    pool.install(|| analyze(&settings))
}

fn analyze(settings: &Settings) -> Result<Exit, String> {
    let (wording, lang) = (&settings.report.wording, settings.report.wording.lang);
    let unwritable = |error| {
        say!(
            lang,
            "cannot write to {out}: {cause}",
            "无法写入 {out}：{cause}",
            out = settings.out.display(),
            cause = describe_io_error(&error, lang)
        )
    };
    let open_state = |path: &Path| {
        StateFile::open(path, settings.pipeline.parse.now).map_err(|error| state_problem(path, error, lang))
    };
    let (state, bookmarks) =
        settings.state.as_deref().map(open_state).transpose()?.map(|(state, marks)| (state, Mutex::new(marks))).unzip();
    let folder = Folder::prepare(&settings.out).map_err(unwritable)?;
    let statements =
        settings.pipeline.digest.lists_executions.then(|| folder.temporary()).transpose().map_err(unwritable)?;
    let statements = statements.map(|file| Mutex::new(StatementsWriter::new(file, wording.clone())));

    let files = discover(&settings.paths, &settings.not_logs);
    let bar = progress::bar(&files, settings.is_quiet);
    let on_execution = |log: &str, execution| {
        if let Some(writer) = &statements {
            writer.lock().unwrap_or_else(PoisonError::into_inner).add(log, execution);
        }
    };
    let analysis = Pipeline {
        settings: &settings.pipeline,
        progress: &|bytes| bar.inc(bytes),
        bookmarks: bookmarks.as_ref(),
        on_execution: &on_execution,
    }
    .run(files);
    bar.finish_and_clear();
    if !settings.paths.is_empty() {
        check_inputs(&analysis, lang)?;
    }

    let report =
        report::build(&analysis, &analysis.assess(&settings.pipeline.naming, &settings.rules), &settings.report);
    let statements = statements
        .map(|writer| writer.into_inner().unwrap_or_else(PoisonError::into_inner))
        .map(|writer| writer.finish(folder.open_statements()?, &analysis.servers, settings.with_bom))
        .transpose()
        .map_err(unwritable)?;
    folder.replace(&report.files(settings.with_bom, statements.is_some()), statements).map_err(unwritable)?;
    // Only now do the records count as read. A run that ends any earlier leaves them all to the next one.
    if let (Some(state), Some(bookmarks), Some(path)) = (state, bookmarks, &settings.state) {
        state
            .save(bookmarks.into_inner().unwrap_or_else(PoisonError::into_inner))
            .map_err(|error| state_problem(path, error.into(), lang))?;
    }
    let exit = conclude(report, settings);
    // Freeing a large digest takes a while, and the program need not wait for it.
    rayon::spawn(move || drop(analysis));
    Ok(exit)
}

fn conclude(report: Report, settings: &Settings) -> Exit {
    if !(settings.is_quiet && report.is_clean()) {
        print(&report::summary(&report, &settings.out));
    }
    match () {
        () if !report.coverage.is_complete => Exit::InputLost,
        () if settings.fail_on.is_some_and(|least| report.worst() >= Some(least)) => Exit::Found,
        () => Exit::Done,
    }
}

/// Names what was lost, and fails if nothing at all was read.
fn check_inputs(analysis: &Analysis, lang: Lang) -> Result<(), String> {
    let has_any = analysis.logs.iter().any(Log::was_read);
    for log in analysis.logs.iter().filter(|log| log.lost_input() || !has_any).take(MAX_COMPLAINTS) {
        complain(&format!("{}: {}", printable(&log.name), problem_text(log, lang)));
    }
    match analysis.logs.len() {
        _ if has_any => Ok(()),
        0 => Err(say!(
            lang,
            "there is no file in the folders or archives named, so no report was written",
            "指定的目录或压缩包中没有文件，未生成报告"
        )),
        _ => Err(say!(lang, "no log could be read, so no report was written", "没有可读取的日志，未生成报告")),
    }
}

fn state_problem(path: &Path, error: StateError, lang: Lang) -> String {
    let problem = match error {
        StateError::InUse => say!(lang, "another run is using it", "另一个进程正在使用它"),
        StateError::Newer { version } => say!(
            lang,
            "it has version {version}, from a newer qrtz-digest",
            "其格式版本为 {version}，来自更新的 qrtz-digest"
        ),
        StateError::Damaged { line } => say!(
            lang,
            "it is damaged at line {line}, or is no state file; restore it, or remove it to read the logs from their start",
            "第 {line} 行已损坏，或它不是状态文件；请恢复该文件，或删除它以从头读取日志"
        ),
        StateError::Io(error) => describe_io_error(&error, lang),
    };
    format!("--state {}: {problem}", path.display())
}
