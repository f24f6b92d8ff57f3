//! The first step of `analyze`: from the paths to the servers and their evidence.

use std::sync::{Mutex, PoisonError};

use super::output::complain;
use super::progress;
use super::publish::Destinations;
use super::settings::Settings;
use crate::diagnosis::Freshness;
use crate::input::discover;
use crate::lang::{Lang, say};
use crate::pipeline::Pipeline;
use crate::report::problem_text;
use crate::sources::outcome::Input;
use crate::state::Bookmarks;
use crate::topology::{Analysis, Naming};
use crate::tracking::Memory;
use crate::wording::printable;

/// The terminal names this many lost inputs, and `inputs.csv` has them all.
const MAX_COMPLAINTS: usize = 20;

pub struct Inputs {
    /// It includes the servers that have been silent for too long.
    pub analysis: Analysis,
    /// They stand behind the last record that was read.
    pub bookmarks: Bookmarks,
    /// It knows of this run's servers too.
    pub memory: Memory,
    /// `None` without `--stale-after`.
    pub freshness: Option<Freshness>,
}

/// With `bookmarks`, only the records that are new are read.
pub fn read(
    settings: &Settings,
    memory: Memory,
    mut bookmarks: Option<Bookmarks>,
    destinations: &Destinations,
) -> Result<Inputs, String> {
    if let Some(bookmarks) = &mut bookmarks {
        bookmarks.start_run(settings.pipeline.parse.now);
        bookmarks.migrate(memory.last_records.iter().filter_map(|(server, last_us)| {
            Some((memory.locations.get(server).map(|location| &location.folder[..]), (*last_us)?))
        }));
    }
    let (mut analysis, bookmarks) = read_files(settings, &memory.naming(&settings.naming), bookmarks, destinations);
    let had_servers = !memory.last_records.is_empty();
    let memory = memory.after_reading(&analysis, settings.now_us);
    let freshness = settings.stale_after_us.map(|limit_us| Freshness {
        limit_us,
        now_us: settings.now_us,
        last_records: memory.last_records.clone(),
    });
    let stale_servers: Vec<&String> = freshness.iter().flat_map(Freshness::stale_servers).collect();
    analysis.add_absent(stale_servers.iter().copied(), &memory.locations);
    if !settings.paths.is_empty() {
        check_inputs(&analysis, had_servers && !stale_servers.is_empty(), settings.wording.lang)?;
    }
    Ok(Inputs { analysis, bookmarks, memory, freshness })
}

fn read_files(
    settings: &Settings,
    naming: &Naming,
    bookmarks: Option<Bookmarks>,
    destinations: &Destinations,
) -> (Analysis, Bookmarks) {
    let bookmarks = bookmarks.map(Mutex::new);
    let files = discover(&settings.paths, &settings.not_logs);
    let bar = progress::bar(&files, settings.is_quiet || settings.prints_only_changes);
    let analysis = Pipeline {
        settings: &settings.pipeline,
        naming,
        progress: &|bytes| bar.inc(bytes),
        bookmarks: bookmarks.as_ref(),
        on_execution: &|log, execution| destinations.add_execution(log, execution),
    }
    .run(files);
    bar.finish_and_clear();
    // The allocator would keep what the workers have freed for another second, while the report takes new memory.
    rayon::broadcast(|_| mimalloc::collect(true));
    let mut bookmarks = bookmarks.unwrap_or_default().into_inner().unwrap_or_else(PoisonError::into_inner);
    bookmarks.forget_the_gone();
    (analysis, bookmarks)
}

/// Names what was lost, and fails if nothing at all was read, unless that silence is itself to be reported.
fn check_inputs(analysis: &Analysis, has_stale_server: bool, lang: Lang) -> Result<(), String> {
    let has_any = analysis.logs.iter().any(Input::was_read);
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
