//! Single executions of Quartz's statements, in the order of the log.

use std::collections::VecDeque;

use super::classes::sums::Position;
use crate::limits::MAX_HOSTS_IN_LOG;
use crate::quartz::Operation;
use crate::sources::slow_log::parse::{Event, Kind};

/// An execution is held back this long, in case its plan follows with the row counts.
const HELD_EXECUTIONS: usize = 4096;

pub type ExecutionSink<'a> = Box<dyn FnMut(Execution) + Send + 'a>;

#[derive(Debug)]
pub struct Execution {
    pub end_us: Option<i64>,
    pub source: Position,
    /// Which of the log's servers ran it.
    pub host: u16,
    pub database: String,
    pub user: String,
    pub client: String,
    pub operation: Operation,
    pub query_id: u64,
    pub duration_us: u64,
    pub rows_examined: Option<u64>,
    pub rows_sent: Option<u64>,
    pub is_scan: Option<bool>,
    pub lock_name: String,
    is_late_plan: bool,
}

impl Execution {
    pub(super) fn new(
        event: &Event,
        source: Position,
        (query_id, operation): (u64, Operation),
        is_scan: Option<bool>,
        lock_name: &str,
    ) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            end_us: event.end.map(|end| end.us),
            source,
            host: event.host.min(MAX_HOSTS_IN_LOG - 1),
            database: text(event.database.unwrap_or_default()),
            user: text(event.user),
            client: text(event.client),
            operation,
            query_id,
            duration_us: event.duration_us,
            rows_examined: event.rows_examined,
            rows_sent: event.rows_sent,
            is_scan,
            lock_name: lock_name.to_owned(),
            is_late_plan: event.kind == Kind::Plan,
        }
    }
}

pub struct Listing<'s> {
    held: VecDeque<Execution>,
    sink: ExecutionSink<'s>,
}

impl<'s> Listing<'s> {
    pub fn new(sink: ExecutionSink<'s>) -> Self {
        Self { held: VecDeque::new(), sink }
    }

    pub fn add(&mut self, new: Execution) {
        if !new.is_late_plan {
            self.held.push_back(new);
        } else if let Some(listed) =
            self.held.iter_mut().rfind(|held| held.source == new.source && held.query_id == new.query_id)
        {
            listed.rows_examined = new.rows_examined;
            listed.rows_sent = new.rows_sent;
            listed.is_scan = new.is_scan;
        }
        self.held.drain(..self.held.len().saturating_sub(HELD_EXECUTIONS)).for_each(&mut self.sink);
    }

    pub fn finish(self) {
        self.held.into_iter().for_each(self.sink);
    }
}
