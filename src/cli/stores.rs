//! The files that last from run to run: the state, the history and the baseline.

use std::path::{Path, PathBuf};

use super::settings::Settings;
use crate::lang::{Lang, say};
use crate::report::describe_io_error;
use crate::state::Bookmarks;
use crate::topology::Analysis;
use crate::tracking::Memory;
use crate::tracking::baseline::{Baseline, BaselineError};
use crate::tracking::history::{History, HistoryError};
use crate::tracking::state::{State, StateError, StateFile};
use crate::tracking::trend::Trend;
use crate::workload::statements::Statements;

pub struct Stores {
    state: Option<(StateFile, PathBuf)>,
    history: Option<(History, PathBuf)>,
    lang: Lang,
}

impl Stores {
    /// Locks the state and the history, and returns what earlier runs knew and how far they have read.
    pub fn open(settings: &Settings) -> Result<(Self, Memory, Option<Bookmarks>), String> {
        let lang = settings.wording.lang;
        let mut baseline = settings.baseline_folder.as_deref().map(|folder| read_baseline(folder, lang)).transpose()?;
        let mut server_names = baseline.as_ref().map(Baseline::server_names).unwrap_or_default();
        let mut stores = Self { state: None, history: None, lang };
        let mut state = None;
        if let Some(path) = &settings.state {
            let (file, content) = StateFile::open(path).map_err(|error| state_problem(path, error, lang))?;
            stores.state = Some((file, path.clone()));
            state = Some(content);
        }
        if let Some(path) = &settings.history {
            let problem = |error| history_problem(path, error, lang);
            let history = History::open(path).map_err(problem)?;
            // A history's own bookmarks and baseline win, as only they are sure to match its days. A new history takes
            // over from `--state` and `--baseline`.
            let (stored_state, stored_baseline) = history.load().map_err(problem)?.unzip();
            state = Some(stored_state.or(state).unwrap_or_default());
            baseline = Some(stored_baseline.or(baseline).unwrap_or_default());
            server_names.extend(history.servers_with_snapshots().map_err(problem)?);
            stores.history = Some((history, path.clone()));
        }
        let memory = Memory::new(baseline, state.as_ref(), server_names, settings.stale_after_us.is_some());
        Ok((stores, memory, state.map(|state| state.logs)))
    }

    fn in_history<T>(&self, step: impl FnOnce(&History) -> Result<T, HistoryError>) -> Result<Option<T>, String> {
        let run = |(history, path): &(History, PathBuf)| {
            step(history).map_err(|error| history_problem(path, error, self.lang))
        };
        self.history.as_ref().map(run).transpose()
    }

    /// Adds this run's days to the history, if there is one. `None` if the run counted no days.
    pub fn extend_trend(
        &self,
        analysis: &Analysis,
        statements: &Statements,
        settings: &Settings,
    ) -> Result<Option<Trend>, String> {
        let Some(zone) = &settings.pipeline.digest.days else { return Ok(None) };
        let stored =
            self.in_history(|history| Trend::extend(history, analysis, &statements.families, zone, settings.now_us))?;
        Ok(Some(stored.unwrap_or_else(|| Trend::of_run(analysis, zone))))
    }

    /// Does all that can fail for lack of space, and makes nothing final.
    pub fn prepare(&self, state: &State, baseline: &Baseline) -> Result<(), String> {
        let write = |history: &History| {
            history.save(state, baseline)?;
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

fn read_baseline(folder: &Path, lang: Lang) -> Result<Baseline, String> {
    Baseline::read(folder).map_err(|error| {
        let problem = match error {
            BaselineError::Newer { version } => say!(
                lang,
                "its report has schema version {version}, from a newer qrtz-digest",
                "其中报告的格式版本为 {version}，来自更新的 qrtz-digest"
            ),
            BaselineError::Damaged => say!(
                lang,
                "its report.json is damaged or was not written by qrtz-digest; remove it to start a new baseline",
                "其中的 report.json 已损坏或不是本工具生成的；删除后可重新开始"
            ),
            BaselineError::Io(error) => describe_io_error(&error, lang),
        };
        format!("--baseline {}: {problem}", folder.display())
    })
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
