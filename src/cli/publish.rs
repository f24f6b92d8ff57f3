//! The last step of `analyze`: it writes the report, prints the news and commits the stores, in an order that loses
//! nothing however the run ends.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::delivery::{Delivery, tell};
use super::output::{Exit, print, write_problem};
use super::settings::Settings;
use super::stores::Stores;
use crate::replacement::Replacement;
use crate::report::{self, Folder, Report, StatementsWriter};
use crate::sources::slow_log::digest::Execution;
use crate::state::Bookmarks;
use crate::topology::{Analysis, Server};
use crate::tracking::Tracked;
use crate::tracking::state::State;

/// Where the report goes.
pub struct Destinations {
    folder: Folder,
    /// `statements.csv` is written while the logs are read.
    statements: Option<Mutex<StatementsWriter>>,
}

impl Destinations {
    /// Tries each destination, so that a run which cannot write fails before the long work.
    pub fn prepare(settings: &Settings) -> Result<Self, String> {
        let in_folder = unwritable(&settings.out, settings);
        let folder = Folder::prepare(&settings.out).map_err(&in_folder)?;
        if let Some(path) = &settings.metrics {
            Replacement::prepare(path).map_err(unwritable(path, settings))?;
        }
        let listing = settings.pipeline.digest.lists_executions.then(|| folder.temporary());
        let listing = listing.transpose().map_err(in_folder)?;
        let statements = listing.map(|file| Mutex::new(StatementsWriter::new(file, settings.wording.clone())));
        Ok(Self { folder, statements })
    }

    pub fn add_execution(&self, log: &str, execution: Execution) {
        if let Some(writer) = &self.statements {
            writer.lock().unwrap_or_else(PoisonError::into_inner).add(log, execution);
        }
    }

    /// Writes `statements.csv` beside the file that it will replace.
    fn draft_statements(&mut self, servers: &[Server], with_bom: bool) -> io::Result<Option<Replacement>> {
        let Some(writer) = self.statements.take() else { return Ok(None) };
        let writer = writer.into_inner().unwrap_or_else(PoisonError::into_inner);
        writer.finish(self.folder.open_statements()?, servers, with_bom).map(Some)
    }
}

fn unwritable(path: &Path, settings: &Settings) -> impl Fn(io::Error) -> String {
    move |error| write_problem(path, &error, settings.wording.lang)
}

/// Writes the metrics beside the file that they will replace.
fn draft_metrics(path: &Path, report: &Report, tracked: &Tracked, settings: &Settings) -> Result<Replacement, String> {
    let series = tracked.trend.as_ref().map_or(&[][..], |trend| &trend.series);
    let text = report::metrics(report, series, settings.now_us);
    let draft = Replacement::open(path).and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
    draft.map_err(unwritable(path, settings))
}

pub fn publish(
    analysis: &Analysis,
    report: &Report,
    tracked: &Tracked,
    bookmarks: Bookmarks,
    mut destinations: Destinations,
    stores: Stores,
    settings: &Settings,
) -> Result<Exit, String> {
    let baseline = &tracked.next_baseline;
    let state = State {
        logs: bookmarks,
        servers: baseline.last_records.clone(),
        locations: baseline.locations.clone(),
        processes: analysis.series.clone(),
    };
    let in_folder = unwritable(&settings.out, settings);

    // These steps make nothing final, so a full disk shows before anything is replaced.
    let metrics = settings.metrics.as_deref().map(|path| draft_metrics(path, report, tracked, settings)).transpose()?;
    stores.prepare(&state, baseline)?;
    let statements = destinations.draft_statements(&analysis.servers, settings.with_bom).map_err(&in_folder)?;

    // News is told only once, so it is printed before it counts as told. A run that is killed in between repeats it.
    // With `--baseline`, the report's own files may be what makes it count.
    let told_first = settings.baseline_folder.is_some().then(|| tell(report, settings, &stores)).transpose()?;
    destinations
        .folder
        .replace(&report.files(settings.with_bom, statements.is_some()), statements)
        .map_err(in_folder)?;
    if let Some((file, path)) = metrics.zip(settings.metrics.as_deref()) {
        file.commit().map_err(unwritable(path, settings))?;
    }
    let delivery = told_first.map_or_else(|| tell(report, settings, &stores), Ok)?;
    stores.commit(&state)?;
    match delivery {
        Delivery::Done => Ok(conclude(report, settings)),
        Delivery::Kept(message) => Err(message),
    }
}

fn conclude(report: &Report, settings: &Settings) -> Exit {
    if !settings.prints_only_changes && !settings.is_quiet {
        print(&report::summary(report, &settings.out));
    }
    match () {
        () if !report.coverage.is_complete => Exit::InputLost,
        () if settings.fail_on.is_some_and(|least| report.worst() >= Some(least)) => Exit::Found,
        () => Exit::Done,
    }
}
