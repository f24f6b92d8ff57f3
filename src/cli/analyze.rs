//! `analyze`, from checked settings to the exit code.

use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::delivery::{Delivery, tell};
use super::output::{Exit, complain, print, write_problem};
use super::progress;
use super::settings::Settings;
use super::stores::Stores;
use crate::diagnosis::Freshness;
use crate::input::discover;
use crate::lang::{Lang, say};
use crate::pipeline::Pipeline;
use crate::replacement::Replacement;
use crate::report::{self, Folder, ForecastRow, Report, StatementsWriter, problem_text};
use crate::sources::outcome::Log;
use crate::state::State;
use crate::topology::Analysis;
use crate::tracking::forecast;
use crate::wording::printable;

/// `inputs.csv` has them all.
const MAX_COMPLAINTS: usize = 20;

pub fn run(mut settings: Settings) -> Result<Exit, String> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(settings.threads)
        .build()
        .map_err(|error| format!("--threads: {error}"))?;
    pool.install(|| analyze(&mut settings))
}

fn analyze(settings: &mut Settings) -> Result<Exit, String> {
    let (stores, known) = Stores::open(settings)?;
    let bookmarks = known.map(|state| Mutex::new(state.logs));
    let wording = settings.report.wording.clone();
    let now = settings.pipeline.parse.now;
    let out = settings.out.clone();
    let lang = wording.lang;
    let unwritable = |error| write_problem(&out, &error, lang);
    let folder = Folder::prepare(&settings.out).map_err(unwritable)?;
    if let Some(path) = &settings.metrics {
        Replacement::prepare(path).map_err(|error| write_problem(path, &error, lang))?;
    }
    let statements =
        settings.pipeline.digest.lists_executions.then(|| folder.temporary()).transpose().map_err(unwritable)?;
    let statements = statements.map(|file| Mutex::new(StatementsWriter::new(file, wording.clone())));

    let files = discover(&settings.paths, &settings.not_logs);
    let bar = progress::bar(&files, settings.is_quiet || settings.prints_only_changes);
    let on_execution = |log: &str, execution| {
        if let Some(writer) = &statements {
            writer.lock().unwrap_or_else(PoisonError::into_inner).add(log, execution);
        }
    };
    let mut analysis = Pipeline {
        settings: &settings.pipeline,
        progress: &|bytes| bar.inc(bytes),
        bookmarks: bookmarks.as_ref(),
        on_execution: &on_execution,
    }
    .run(files);
    bar.finish_and_clear();
    // The allocator would keep what the workers have freed for another second, while the report takes new memory.
    rayon::broadcast(|_| mimalloc::collect(true));
    let has_stale_server = follow_servers(&mut analysis, settings);
    if !settings.paths.is_empty() {
        check_inputs(&analysis, has_stale_server, lang)?;
    }

    let mut report =
        report::build(&analysis, &analysis.assess(&settings.pipeline.naming, &settings.rules), &settings.report);
    let open_metrics = |path: &Path| {
        Replacement::open(path).map(|file| (file, path.to_owned())).map_err(|error| write_problem(path, &error, lang))
    };
    let mut metrics = settings.metrics.as_deref().map(open_metrics).transpose()?;
    if let Some(zone) = &settings.pipeline.digest.days {
        let trend = stores.trend(&analysis, zone, now)?;
        report.forecasts =
            forecast::all(&trend, |server| settings.rules.pool_size.or_else(|| report.pool_size(server)))
                .into_iter()
                .map(|own| ForecastRow::new(own, lang))
                .collect();
        if let Some((file, path)) = &mut metrics {
            let text = report::metrics(&report, &trend, now.as_microsecond());
            file.write_all(text.as_bytes()).map_err(|error| write_problem(path, &error, lang))?;
        }
        report.trend = settings.history.is_some().then_some(trend);
    }
    let logs = bookmarks.map(|marks| marks.into_inner().unwrap_or_else(PoisonError::into_inner));
    let mut state = State {
        logs: logs.unwrap_or_default(),
        servers: report.last_records.clone(),
        locations: settings.report.locations.clone(),
    };
    state.logs.forget_the_gone();
    stores.prepare(&state, &report)?;
    let statements = statements
        .map(|writer| writer.into_inner().unwrap_or_else(PoisonError::into_inner))
        .map(|writer| writer.finish(folder.open_statements()?, &analysis.servers, settings.with_bom))
        .transpose()
        .map_err(unwritable)?;
    // News is told only once, so it is printed before it counts as told. A run that is killed in between repeats it.
    // With `--baseline`, the report's own files may be what makes it count.
    let told_first = settings.has_baseline_folder.then(|| tell(&report, settings, &stores)).transpose()?;
    folder.replace(&report.files(settings.with_bom, statements.is_some()), statements).map_err(unwritable)?;
    if let Some((file, path)) = metrics {
        file.commit().map_err(|error| write_problem(&path, &error, lang))?;
    }
    let delivery = told_first.map_or_else(|| tell(&report, settings, &stores), Ok)?;
    stores.commit(&state)?;
    if let Delivery::Kept(message) = delivery {
        return Err(message);
    }
    let exit = conclude(report, settings);
    // Freeing a large digest takes a while, and the program need not wait for it.
    rayon::spawn(move || drop(analysis));
    Ok(exit)
}

/// Notes where each server is and when it was last heard from, and adds those that have vanished for too long. Says if
/// any is stale.
fn follow_servers(analysis: &mut Analysis, settings: &mut Settings) -> bool {
    let now_us = settings.pipeline.parse.now.as_microsecond();
    let naming = &settings.pipeline.naming;
    let earlier = std::mem::take(&mut settings.report.last_records);
    let had_servers = !earlier.is_empty();
    if let Some(baseline) = &mut settings.report.baseline {
        baseline.estimate_quiet_days(&earlier);
        baseline.rename_servers(&analysis.renames, &earlier);
    }
    settings.report.last_records = analysis.last_records(earlier, now_us);
    if naming.remembers {
        settings.report.locations = analysis.locations(&naming.locations, &settings.report.last_records);
    }
    let Some(limit_us) = settings.stale_after_us else { return false };
    let freshness = Freshness { limit_us, now_us, last_records: settings.report.last_records.clone() };
    let stale = || freshness.last_records.iter().filter(|(_, last_us)| freshness.is_stale(**last_us));
    analysis.add_absent(stale().map(|(server, _)| server), &settings.report.locations);
    let has_any = had_servers && stale().next().is_some();
    settings.rules.freshness = Some(freshness);
    has_any
}

fn conclude(report: Report, settings: &Settings) -> Exit {
    if !settings.prints_only_changes && !settings.is_quiet {
        print(&report::summary(&report, &settings.out));
    }
    match () {
        () if !report.coverage.is_complete => Exit::InputLost,
        () if settings.fail_on.is_some_and(|least| report.worst() >= Some(least)) => Exit::Found,
        () => Exit::Done,
    }
}

/// Names what was lost, and fails if nothing at all was read, unless that silence is itself to be reported.
fn check_inputs(analysis: &Analysis, has_stale_server: bool, lang: Lang) -> Result<(), String> {
    let has_any = analysis.logs.iter().any(Log::was_read);
    for log in analysis.logs.iter().filter(|log| log.lost_input() || !has_any).take(MAX_COMPLAINTS) {
        complain(&format!("{}: {}", printable(&log.name), problem_text(log, lang)));
    }
    match analysis.logs.len() {
        _ if has_any || has_stale_server => Ok(()),
        0 => Err(say!(
            lang,
            "the folders or archives that you named contain no file, so no report was written",
            "指定的目录或压缩包中没有文件，未生成报告"
        )),
        _ => Err(say!(lang, "no log could be read, so no report was written", "没有可读取的日志，未生成报告")),
    }
}
