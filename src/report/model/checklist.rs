//! The inspection checklist, and what snapshots measured.

use std::collections::BTreeMap;

use super::document::{CheckRow, PoolRow, Report, SnapshotRow, with_source};
use super::findings::sentence;
use super::words::source_word;
use crate::diagnosis::{Assessment, CheckStatus, Source};
use crate::lang::{Text, say};
use crate::sources::snapshot::Snapshot;
use crate::topology::{Analysis, Server};
use crate::wording::{Wording, name};

pub fn rows(analysis: &Analysis, assessments: &[Assessment], wording: &Wording) -> Vec<CheckRow> {
    let servers = analysis.servers.iter().zip(assessments);
    let checks = servers.flat_map(|(server, assessment)| assessment.checklist.iter().map(move |check| (server, check)));
    checks
        .map(|(server, check)| {
            let seen = check.figure.as_ref();
            CheckRow {
                server: name(&server.name),
                rule: check.rule.id,
                title: check.title.get(wording.lang),
                status: check.status,
                source: seen.map(|seen| seen.source),
                lacks: check.lacks,
                figure: seen.map(|seen| sentence(&*seen.fact, wording)).unwrap_or_default(),
            }
        })
        .collect()
}

/// One check over all servers, as the ticket and the page show it.
pub struct Tally {
    pub check: &'static str,
    /// The worst among the servers.
    pub status: CheckStatus,
    pub result: String,
    /// The figure of a check that every server passed. Otherwise, which servers failed or were not checked, and why.
    pub lines: Vec<String>,
    /// The source that would settle it where it was not checked.
    lacks: Option<Source>,
}

/// The checks that were made, the failed ones first, and the others.
pub struct Checklist {
    pub made: Vec<Tally>,
    pub not_made: Vec<Tally>,
    /// What would settle the checks that were not made.
    pub advice: String,
}

fn to_collect(source: Source) -> Text {
    match source {
        Source::Log => Text("A slow log", "慢日志"),
        Source::Schema => Text("A schema dump", "表结构"),
        Source::Snapshot => Text("A snapshot", "快照"),
        Source::ApplicationLog => Text("The application's log", "应用日志"),
        Source::ThreadDump => Text("Thread dumps", "线程转储"),
        Source::Configuration => Text("The application's configuration", "应用的配置"),
    }
}

/// `checklist.csv` has the rest, which would not fit in the page's size.
const MAX_NAMED_SERVERS: usize = 100;
const MAX_LINES: usize = 6;

impl Report<'_> {
    pub fn folded_checklist(&self) -> Checklist {
        let lang = self.wording.lang;
        let (not_made, mut made): (Vec<_>, Vec<_>) =
            self.check_tallies().into_iter().partition(|tally| tally.status == CheckStatus::NotChecked);
        made.sort_by_key(|tally| tally.status);
        let mut by_source = BTreeMap::<_, usize>::new();
        not_made.iter().for_each(|tally| *by_source.entry((tally.lacks.is_none(), tally.lacks)).or_default() += 1);
        let step = |((_, lacks), checks): ((bool, Option<Source>), usize)| match lacks {
            Some(source) => say!(
                lang,
                "{input} would check {checks}.",
                "补充{input}可以检查其中 {checks} 项。",
                input = to_collect(source).get(lang)
            ),
            None => say!(
                lang,
                "The input does not settle {checks}, and checklist.csv says why.",
                "有 {checks} 项凭现有输入无法判定，原因见 checklist.csv。"
            ),
        };
        let advice = lang.sentences(&by_source.into_iter().map(step).collect::<Vec<_>>());
        Checklist { made, not_made, advice }
    }

    fn check_tallies(&self) -> Vec<Tally> {
        let mut by_rule = Vec::<Vec<&CheckRow>>::new();
        for row in &self.checklist {
            match by_rule.iter_mut().find(|rows| rows[0].rule == row.rule) {
                Some(rows) => rows.push(row),
                None => by_rule.push(vec![row]),
            }
        }
        by_rule.iter().filter_map(|rows| self.tally(rows)).collect()
    }

    fn tally(&self, rows: &[&CheckRow]) -> Option<Tally> {
        let lang = self.wording.lang;
        let worst = *rows.iter().min_by_key(|row| row.status)?;
        let check = worst.title;
        let status = worst.status;
        let result = worst.status.word(lang).to_owned();
        let lacks = rows.iter().find_map(|row| row.lacks);
        if !self.is_fleet() {
            return Some(Tally { check, status, result, lines: vec![self.grounds(worst)], lacks });
        }
        let with = |status| rows.iter().copied().filter(move |row| row.status == status);
        let alike = with(status).count();
        let all = rows.len();
        let result = say!(lang, "{result} on {alike} of {all}", "{all} 台中 {alike} 台{result}");
        let mut lines = match status {
            CheckStatus::Passed => self.lines_by_grounds(with(status).take(1), ""),
            _ => self.lines_by_grounds(with(status), ""),
        };
        if status == CheckStatus::Failed {
            lines.extend(self.lines_by_grounds(with(CheckStatus::NotChecked), lang.pick("Not checked on ", "未检查 ")));
        }
        Some(Tally { check, status, result, lines, lacks })
    }

    /// Servers with the same grounds share a line. The last line names the servers for which there is no room.
    fn lines_by_grounds<'r>(&self, rows: impl Iterator<Item = &'r CheckRow>, lead: &str) -> Vec<String> {
        let lang = self.wording.lang;
        let mut lines = Vec::<(String, Vec<&str>)>::new();
        for row in rows {
            let mut grounds = self.grounds(row);
            if lines.len() >= MAX_LINES && lines.iter().all(|(listed, _)| *listed != grounds) {
                grounds = say!(lang, "see checklist.csv", "见 checklist.csv");
            }
            match lines.iter_mut().find(|(listed, _)| *listed == grounds) {
                Some((_, servers)) => servers.push(&row.server),
                None => lines.push((grounds, vec![&row.server])),
            }
        }
        let line = |(grounds, servers): (String, Vec<&str>)| {
            let names = lang.list(servers.iter().take(MAX_NAMED_SERVERS).map(|&server| server.to_owned()));
            let more = if servers.len() > MAX_NAMED_SERVERS { " …" } else { "" };
            format!("{lead}{names}{more}{}{grounds}", lang.colon())
        };
        lines.into_iter().map(line).collect()
    }

    /// A check's figure, or why it has none.
    fn grounds(&self, row: &CheckRow) -> String {
        let lang = self.wording.lang;
        match (row.source, row.lacks) {
            (Some(source), _) => with_source(&row.figure, source, lang),
            (None, Some(source)) => say!(
                lang,
                "the input does not show this, and there is no {source}",
                "现有输入看不出此项，也没有{source}",
                source = source_word(source, lang)
            ),
            (None, None) => {
                say!(lang, "no input shows this for all of Quartz's tables", "现有输入不足以对全部 Quartz 表判断此项")
            }
        }
    }
}

fn each_snapshot(servers: &[Server]) -> impl Iterator<Item = (&Server, &Snapshot)> {
    servers.iter().flat_map(|server| server.snapshots.iter().map(move |(_, snapshot)| (server, &**snapshot)))
}

/// Each server's snapshots in the order of time, and in each the busiest client first.
pub fn pools(servers: &[Server], wording: &Wording) -> Vec<PoolRow> {
    let rows = each_snapshot(servers).flat_map(|(server, snapshot)| {
        snapshot.pool_levels().into_iter().map(move |level| PoolRow {
            server: name(&server.name),
            snapshot_at: wording.iso(snapshot.started_ms * 1000),
            user: name(&level.user),
            client: name(&level.host),
            open: level.open,
            mean_in_use: level.mean_in_use,
            peak_in_use: level.peak_in_use,
            mean_waiting: level.mean_waiting,
            runs_quartz: level.runs_quartz,
        })
    });
    rows.collect()
}

pub fn snapshots(servers: &[Server], wording: &Wording) -> Vec<SnapshotRow> {
    let rows = each_snapshot(servers).map(|(server, snapshot)| SnapshotRow {
        server: name(&server.name),
        snapshot_at: wording.iso(snapshot.started_ms * 1000),
        uptime_s: snapshot.uptime_s,
        table_sets: snapshot.totals(),
    });
    rows.collect()
}
