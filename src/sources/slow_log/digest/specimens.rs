//! The longest execution of each of the application's statements, as it was logged. Its values stay in memory: the
//! advice reads facts from them, such as a leading `%`, which the fingerprint hides.

use std::cmp::Reverse;

use super::classes::class::ClassId;
use super::classes::sums::Position;
use super::collections::longest::Longest;
use super::collections::names::NameId;
use crate::engine::Engine;
use crate::limits::MAX_SPECIMEN_BYTES;
use crate::sources::slow_log::parse::Event;
use crate::sql;

pub struct Specimen {
    /// The text with its bound values in place. `None` if it is too long even with its lists shortened.
    pub sql: Option<Box<[u8]>>,
    pub end_us: Option<i64>,
    pub duration_us: u64,
    pub rows_examined: Option<u64>,
    pub rows_changed: Option<u64>,
    pub handler_reads: u64,
    pub is_mariadb: bool,
}

/// The session that a statement was reported to wait for.
#[derive(Clone, Copy)]
pub struct Blocker {
    pub session: u64,
    pub user: NameId,
    pub client: NameId,
}

#[derive(Default)]
pub struct Specimens {
    pub executions: Longest<Specimen>,
    /// auto_explain's text.
    pub plans: Longest<Box<[u8]>>,
    pub blockers: Longest<Blocker>,
}

impl Specimens {
    #[cold]
    #[inline(never)]
    pub fn add_execution(&mut self, class: ClassId, event: &Event, position: Position, engine: Engine) {
        self.executions.offer(class, (event.duration_us, Reverse(position)), || Specimen {
            sql: text(event, engine),
            end_us: event.end.map(|end| end.us),
            duration_us: event.duration_us,
            rows_examined: event.rows_examined,
            rows_changed: event.rows_changed,
            handler_reads: event.handler_reads,
            is_mariadb: event.is_mariadb,
        });
    }

    #[inline(never)]
    pub fn add_plan(&mut self, class: ClassId, plan: &[u8], event: &Event, position: Position) {
        if (1..=MAX_SPECIMEN_BYTES).contains(&plan.len()) {
            self.plans.offer(class, (event.duration_us, Reverse(position)), || plan.into());
        }
    }

    pub fn add_blocker(&mut self, class: ClassId, blocker: Blocker, event: &Event, position: Position) {
        self.blockers.offer(class, (event.duration_us, Reverse(position)), || blocker);
    }

    pub fn merge(&mut self, other: Self) {
        self.executions.merge(other.executions);
        self.plans.merge(other.plans);
        self.blockers.merge(other.blockers);
    }
}

fn text(event: &Event, engine: Engine) -> Option<Box<[u8]>> {
    let has_values = (1..=MAX_SPECIMEN_BYTES).contains(&event.parameters.len());
    let filled = has_values.then(|| sql::with_parameters(event.sql, event.parameters));
    match filled.as_deref().unwrap_or(event.sql) {
        short if short.len() <= MAX_SPECIMEN_BYTES => Some(short.into()),
        long => sql::abridged(long, engine, MAX_SPECIMEN_BYTES).map(Vec::into_boxed_slice),
    }
}
