//! Reads an input that is a snapshot and not a log.

use std::io::Read;
use std::sync::Arc;

use super::Pipeline;
use crate::input::Source;
use crate::limits::MAX_RECORD_BYTES;
use crate::sources::outcome::{Input, Problem};
use crate::sources::snapshot::{self, Snapshot};

/// A client may print its warnings and the output of its start-up file first.
const HEAD_BYTES: usize = 1 << 14;

/// A client that cannot connect leaves an empty file or its error, which only the name shows to be a snapshot.
pub(super) fn is_snapshot(source: &mut Source, name: &str) -> bool {
    let head = source.peek(HEAD_BYTES);
    snapshot::is_snapshot(head) || (name.ends_with(".snapshot") && snapshot::is_failed_start(head))
}

impl Pipeline<'_> {
    pub(super) fn snapshots(&self, mut source: Source, log: &mut Input) -> Result<(), Problem> {
        let resume_point = self.marks().map(|mut marks| marks.resume_point(&mut source));
        let read_before = resume_point.as_ref().map_or(0, |resume_point| resume_point.read_bytes());
        let mut bytes = Vec::new();
        let text = source.reopened();
        // A snapshot is read whole, so it has the limit of one record. Past that it counts as cut off.
        let read = source.take(MAX_RECORD_BYTES as u64).read_to_end(&mut bytes);
        log.problems.extend(read.err().map(Problem::Unreadable));
        let new = bytes.get(read_before as usize..).unwrap_or_default();
        let snapshots = match snapshot::read(&String::from_utf8_lossy(new)) {
            _ if read_before > 0 && new.is_empty() => Vec::new(),
            snapshots => snapshots.map_err(Problem::NoSnapshot)?,
        };
        log.format = snapshot::FORMAT_NAME.to_owned();
        log.bytes = new.len() as u64;
        log.problems
            .extend(snapshots.iter().find_map(|snapshot| snapshot.damage.clone()).map(Problem::DamagedSnapshot));
        // One that is incomplete may still be being written, so the next run reads it again.
        if let (Some(mut marks), Some(resume_point), true) = (self.marks(), resume_point, log.problems.is_empty()) {
            marks.advance(resume_point, log.bytes, false, text.as_ref(), Default::default());
        }
        for snapshot in snapshots.into_iter().filter_map(|snapshot| self.selected(snapshot)) {
            log.engine = Some(snapshot.engine);
            log.server_version = snapshot.server.version.clone();
            [snapshot.started_ms, snapshot.ended_ms].into_iter().for_each(|ms| log.totals.span.add(Some(ms * 1000)));
            log.snapshots.push(Arc::new(snapshot));
        }
        Ok(())
    }

    /// Applies `--since`, `--until` and `--database`.
    fn selected(&self, mut snapshot: Snapshot) -> Option<Snapshot> {
        let settings = &self.settings.digest;
        snapshot.sets.retain(|set| settings.databases.is_empty() || settings.databases.contains(&set.database));
        snapshot.application_tables.retain(|table| {
            settings.databases.is_empty()
                || table.path.database.as_ref().is_some_and(|name| settings.databases.contains(name))
        });
        settings.period.contains(&(snapshot.ended_ms * 1000)).then_some(snapshot)
    }
}
