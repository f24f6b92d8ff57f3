//! The inspection checklist, and what snapshots measured.

use super::document::{CheckRow, PoolRow, Report, SnapshotRow};
use super::findings::sentence;
use crate::diagnosis::{Assessment, CheckStatus};
use crate::lang::{Lang, say};
use crate::sources::snapshot::Snapshot;
use crate::topology::{Analysis, Server};
use crate::wording::{Wording, name};

pub fn rows(analysis: &Analysis, assessments: &[Assessment], wording: &Wording) -> Vec<CheckRow> {
    let servers = analysis.servers.iter().zip(assessments);
    let checks = servers.flat_map(|(server, own)| own.checklist.iter().map(move |check| (server, check)));
    checks
        .map(|(server, check)| {
            let seen = check.figure.as_ref();
            CheckRow {
                server: name(&server.name),
                rule: check.rule.id,
                title: check.title.get(wording.lang),
                status: check.status,
                source: seen.map(|seen| seen.source),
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
    /// That of the first server with the worst result. Where that has none, the servers with that result.
    pub figure: String,
}

fn some_servers<'a>(rows: impl Iterator<Item = &'a CheckRow>, lang: Lang) -> String {
    /// More would not fit in a table's cell.
    const NAMED: usize = 5;
    let mut names = rows.map(|row| row.server.clone());
    lang.list(names.by_ref().take(NAMED)) + if names.next().is_some() { " …" } else { "" }
}

impl Report<'_> {
    pub fn check_tallies(&self) -> Vec<Tally> {
        let lang = self.wording.lang;
        let mut by_rule = Vec::<Vec<&CheckRow>>::new();
        for row in &self.checklist {
            match by_rule.iter_mut().find(|rows| rows[0].rule == row.rule) {
                Some(rows) => rows.push(row),
                None => by_rule.push(vec![row]),
            }
        }
        let tally = |rows: Vec<&CheckRow>| {
            let worst = *rows.iter().min_by_key(|row| row.status)?;
            let mut result = worst.status.word(lang).to_owned();
            let mut figure = worst.figure_with_source(lang);
            if self.is_fleet() {
                let alike = rows.iter().filter(|row| row.status == worst.status).count();
                let all = rows.len();
                result = say!(lang, "{result} on {alike} of {all}", "{all} 台中 {alike} 台{result}");
                figure = match figure.is_empty() {
                    true => some_servers(rows.iter().filter(|row| row.status == worst.status).copied(), lang),
                    false => format!("{}{}{figure}", worst.server, lang.colon()),
                };
            }
            Some(Tally { check: worst.title, status: worst.status, result, figure })
        };
        by_rule.into_iter().filter_map(tally).collect()
    }
}

fn each_snapshot(servers: &[Server]) -> impl Iterator<Item = (&Server, &Snapshot)> {
    servers.iter().flat_map(|server| server.snapshots.iter().map(move |(_, own)| (server, &**own)))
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
