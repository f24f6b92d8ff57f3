//! Follows the waits that PostgreSQL's `log_lock_waits` reports in one database, from "still waiting" to their end.
//! Also keeps those that InnoDB's status shows.

use std::collections::BTreeMap;
use std::ops::Range;

use super::history::{Holder, HolderSource, Unfinished};
use crate::measures::{SECOND_US, Span};
use crate::quartz::Operation;
use crate::sources::slow_log::digest::classes::class::{ClassId, SetId};
use crate::sources::slow_log::digest::runs::StatementRun;

/// Far more than the sessions that one scheduler's nodes can have waiting.
const MAX_OPEN_WAITS: usize = 1000;
/// A status gives times in whole seconds, so two of them can differ by this much on when one wait began.
const SAME_START_US: u64 = 2 * SECOND_US as u64;

struct OpenWait {
    set: SetId,
    class: ClassId,
    is_row_lock: bool,
    since_us: i64,
    holder: Holder,
}

#[derive(Default)]
pub struct ReportedWaits {
    /// The key is the waiting session.
    open: BTreeMap<u64, OpenWait>,
    /// The latest holder of Quartz's lock that was not itself waiting, and when it was reported.
    head: Option<(Holder, i64)>,
    /// The waits that a status showed, each with its session.
    seen: Vec<(u64, SetId, Unfinished)>,
}

impl ReportedWaits {
    pub fn begin(&mut self, waiter: u64, run: &StatementRun, end_us: i64) {
        let Some((set, operation)) = run.quartz() else { return };
        let StatementRun { user, client, session, class, .. } = *run;
        let named = Holder { source: HolderSource::Reported, user, client, session, statement: None };
        // Waiters queue behind each other, and their reports can come in any order.
        let holder = self.open.get(&session).map_or(named, |wait| wait.holder);
        self.open.values_mut().filter(|wait| wait.holder.session == waiter).for_each(|wait| wait.holder = holder);
        let is_row_lock = operation == Operation::RowLock;
        self.head = is_row_lock.then_some((holder, end_us)).or(self.head);
        if self.open.len() < MAX_OPEN_WAITS {
            let since_us = end_us - run.duration_us as i64;
            self.open.insert(waiter, OpenWait { set, class, is_row_lock, since_us, holder });
        }
    }

    /// A wait that several statuses show counts once, as the last of them shows it.
    #[cold]
    pub fn add_seen(&mut self, waiter: u64, run: &StatementRun) {
        let Some((set, operation)) = run.quartz() else { return };
        let StatementRun { user, client, session, class, duration_us, .. } = *run;
        let holder = match session {
            0 => Holder::default(),
            _ => Holder { source: HolderSource::Reported, user, client, session, statement: None },
        };
        let span = run.end_us.map(|end_us| Span::between(end_us - duration_us as i64, end_us)).unwrap_or_default();
        let is_row_lock = operation == Operation::RowLock;
        let wait = Unfinished { class, is_row_lock, span, waited_us: duration_us, is_from_status: true, holder };
        let start_us = |wait: &Unfinished| wait.span.first().unwrap_or(0);
        let same = self.seen.iter().position(|(session, _, earlier)| {
            *session == waiter && start_us(earlier).abs_diff(start_us(&wait)) <= SAME_START_US
        });
        match same {
            Some(position) => self.seen[position] = (waiter, set, wait),
            None if self.seen.len() < MAX_OPEN_WAITS => self.seen.push((waiter, set, wait)),
            None => {}
        }
    }

    /// Any later message of a session shows that its wait is over.
    #[inline]
    pub fn end(&mut self, session: u64) {
        if !self.open.is_empty() {
            self.open.remove(&session);
        }
    }

    pub fn holder_during(&self, wait: &Range<i64>) -> Option<Holder> {
        self.head.filter(|(_, at_us)| (wait.start..=wait.end).contains(at_us)).map(|(holder, _)| holder)
    }

    pub fn unfinished(self, log_end_us: i64) -> impl Iterator<Item = (SetId, Unfinished)> {
        let open = self.open.into_values().map(move |OpenWait { set, class, is_row_lock, since_us, holder }| {
            let span = Span::between(since_us, log_end_us);
            (set, Unfinished { class, is_row_lock, span, waited_us: span.length_us(), is_from_status: false, holder })
        });
        open.chain(self.seen.into_iter().map(|(_, set, wait)| (set, wait)))
    }
}
