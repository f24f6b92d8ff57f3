//! The files that last from run to run: the state and the history.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::settings::Settings;
use crate::lang::{Lang, say};
use crate::limits::MAX_TREND_DAYS;
use crate::report::{Report, describe_io_error};
use crate::sources::slow_log::digest::day_of;
use crate::state::{State, StateError, StateFile};
use crate::topology::Analysis;
use crate::tracking::history::{self, History, HistoryError};
use crate::tracking::trend::{self, Series};

pub struct Stores {
    state: Option<(StateFile, PathBuf)>,
    history: Option<(History, PathBuf)>,
    lang: Lang,
}

impl Stores {
    /// Locks both files, and returns what earlier runs have read. A history's own bookmarks and baseline win, as only
    /// they are sure to match its days. A new history takes over from `--state` and `--baseline`.
    pub fn open(settings: &mut Settings) -> Result<(Self, Option<State>), String> {
        let mut stores = Self { state: None, history: None, lang: settings.report.wording.lang };
        let mut known = None;
        if let Some(path) = &settings.state {
            let (file, state) = StateFile::open(path).map_err(|error| state_problem(path, error, stores.lang))?;
            (stores.state, known) = (Some((file, path.clone())), Some(state));
        }
        if let Some(path) = &settings.history {
            let history = History::open(path).map_err(|error| history_problem(path, error, stores.lang))?;
            stores.history = Some((history, path.clone()));
            if let Some((state, baseline)) = stores.in_history(History::load)?.flatten() {
                (known, settings.report.baseline) = (Some(state), Some(baseline));
            }
            known.get_or_insert_default();
            let names = settings.report.baseline.get_or_insert_default().server_names();
            settings.pipeline.naming.known.extend(names);
            settings
                .pipeline
                .naming
                .known
                .extend(stores.in_history(History::servers_with_snapshots)?.into_iter().flatten());
        }
        if let Some(state) = &mut known {
            state.logs.start_run(settings.pipeline.parse.now);
        }
        recall_servers(settings, known.as_ref());
        Ok((stores, known))
    }

    fn in_history<T>(&self, step: impl FnOnce(&History) -> Result<T, HistoryError>) -> Result<Option<T>, String> {
        let run = |(history, path): &(History, PathBuf)| {
            step(history).map_err(|error| history_problem(path, error, self.lang))
        };
        self.history.as_ref().map(run).transpose()
    }

    /// Adds what this run read. Without a history, the trend has only that.
    pub fn trend(&self, analysis: &Analysis, zone: &TimeZone, now: Timestamp) -> Result<Vec<Series>, String> {
        let days = history::days_of(&analysis.servers, zone);
        let snapshots = history::snapshot_counts(&analysis.servers);
        let logged = history::application_days(&analysis.servers, zone);
        let today = day_of(now.as_microsecond(), zone).unwrap_or(jiff::civil::Date::MAX);
        let stored = self.in_history(|history| {
            analysis.renames.iter().try_for_each(|(old, new)| history.rename_server(old, new))?;
            history.add_days(&days)?;
            history.add_snapshots(&snapshots)?;
            history.add_application_days(&logged)?;
            Ok((
                history.recent_days(today, MAX_TREND_DAYS)?,
                history.recent_snapshots(now.as_microsecond(), MAX_TREND_DAYS)?,
                history.recent_application_days(today, MAX_TREND_DAYS)?,
            ))
        })?;
        let (days, snapshots, logged) = stored.unwrap_or((days, snapshots, logged));
        Ok(trend::series(&days, &snapshots, &logged, zone))
    }

    /// Does all that can fail for lack of space, and makes nothing final.
    pub fn prepare(&self, state: &State, report: &Report) -> Result<(), String> {
        let write = |history: &History| {
            history.save(state, &report.next_baseline())?;
            history.flush()
        };
        self.in_history(write).map(drop)
    }

    pub fn undelivered(&self) -> Result<String, String> {
        Ok(self.in_history(History::undelivered)?.unwrap_or_default())
    }

    /// Returns false where there is no history to keep the text in.
    pub fn set_undelivered(&self, text: &str) -> Result<bool, String> {
        Ok(self.in_history(|history| history.set_undelivered(text))?.is_some())
    }

    /// Only now do the records count as read. A run that ends any earlier leaves them all to the next one.
    pub fn commit(self, state: &State) -> Result<(), String> {
        if let Some((history, path)) = self.history {
            history.commit().map_err(|error| history_problem(&path, error, self.lang))?;
        }
        let Some((file, path)) = self.state else { return Ok(()) };
        file.save(state).map_err(|error| state_problem(&path, error.into(), self.lang))
    }
}

/// A state alone says only what was read. Servers are followed where something compares them with earlier runs.
fn recall_servers(settings: &mut Settings, state: Option<&State>) {
    let baseline = settings.report.baseline.as_ref();
    let in_state = state.map(|state| (&state.servers, &state.locations)).filter(|(servers, _)| !servers.is_empty());
    let earlier = in_state.or(baseline.map(|baseline| (&baseline.last_records, &baseline.locations)));
    let (last_records, locations) = earlier.map(|(servers, own)| (servers.clone(), own.clone())).unwrap_or_default();
    let naming = &mut settings.pipeline.naming;
    naming.remembers = baseline.is_some() || (state.is_some() && settings.stale_after_us.is_some());
    if naming.remembers {
        naming.known.extend(last_records.keys().filter(|name| !name.is_empty()).cloned());
        naming.locations = locations;
    }
    settings.report.last_records = last_records;
}

fn history_problem(path: &Path, error: HistoryError, lang: Lang) -> String {
    let problem = match error {
        HistoryError::InUse => say!(lang, "another run or program is using it", "另一个进程正在使用它"),
        HistoryError::Newer { version } => say!(
            lang,
            "it has version {version}, from a newer qrtz-digest",
            "其格式版本为 {version}，来自更新的 qrtz-digest"
        ),
        HistoryError::Damaged => say!(
            lang,
            "it is damaged, or is not a history of qrtz-digest; restore it, or move it away to start a new one",
            "它已损坏，或不是 qrtz-digest 的历史文件；请恢复该文件，或将其移走以重新开始"
        ),
        HistoryError::Io(error) => describe_io_error(&error, lang),
    };
    format!("--history {}: {problem}", path.display())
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
            "it is damaged at line {line}, or is not a state file; restore it, or remove it to read the logs from their start",
            "第 {line} 行已损坏，或它不是状态文件；请恢复该文件，或删除它以从头读取日志"
        ),
        StateError::Io(error) => describe_io_error(&error, lang),
    };
    format!("--state {}: {problem}", path.display())
}
