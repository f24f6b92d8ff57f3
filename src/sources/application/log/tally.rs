//! Adds a file's events to the logs of its nodes, in the file's order.

use std::collections::BTreeMap;

use super::layout::Origin;
use super::messages::Event;
use super::model::{NodeLog, Phase, Sign};
use super::time::Calendar;
use crate::limits::MAX_HOSTS_IN_LOG;
use crate::measures::SECOND_US;

/// A scheduler that starts handles at once what came due while it was down. What has not misfired by then can still
/// do so one threshold later, and is found by the next pass: 60 s each by default.
const CATCH_UP_US: i64 = 120 * SECOND_US;

#[derive(Default)]
struct Node {
    log: NodeLog,
    /// When it last started.
    started_us: Option<i64>,
    is_shutting_down: bool,
}

pub struct Tally<'a> {
    calendar: &'a mut Calendar,
    nodes: BTreeMap<String, Node>,
    pub is_partial: bool,
    /// Some record had a known message, in the chosen period or not.
    pub has_messages: bool,
}

impl<'a> Tally<'a> {
    pub fn new(calendar: &'a mut Calendar) -> Self {
        Self { calendar, nodes: BTreeMap::new(), is_partial: false, has_messages: false }
    }

    /// A record without events only shows that the node was there at its time.
    pub fn add(&mut self, Origin { container, stamp }: Origin, events: Vec<Event>) {
        self.has_messages |= !events.is_empty();
        if self.nodes.len() >= usize::from(MAX_HOSTS_IN_LOG) && !self.nodes.contains_key(&container) {
            self.is_partial = true;
            return;
        }
        let node = self.nodes.entry(container).or_default();
        let at_us = stamp.and_then(|stamp| self.calendar.place(stamp));
        let period = &self.calendar.period;
        let dated_us = at_us.filter(|_| !self.calendar.assumed_date());
        if dated_us.is_some_and(|at_us| at_us >= period.end) {
            return;
        }
        // What came before the period still tells which node this is, and in which state.
        let is_earlier = dated_us.is_some_and(|at_us| at_us < period.start);
        node.log.span.add(at_us.filter(|_| !is_earlier));
        let is_wanted = |event: &Event| !is_earlier || matches!(event, Event::Lifecycle(_) | Event::PoolSize(_));
        events.into_iter().filter(is_wanted).for_each(|event| node.add(event, at_us));
    }

    pub fn finish(self) -> Vec<NodeLog> {
        let is_single = self.nodes.len() == 1;
        let logs = self.nodes.into_iter().map(|(container, Node { mut log, .. })| {
            log.shift(self.calendar.correction_us());
            log.has_assumed_date = self.calendar.assumed_date();
            log.has_assumed_utc = self.calendar.assumed_utc();
            log.offset_us = self.calendar.last_offset.map(|offset| i64::from(offset.seconds()) * SECOND_US);
            log.is_partial |= self.is_partial;
            log.container = container;
            log
        });
        logs.filter(|log| is_single || log.has_messages()).collect()
    }
}

impl Node {
    fn add(&mut self, event: Event, at_us: Option<i64>) {
        match event {
            Event::Dump(mut dump) => {
                dump.at_us = at_us;
                self.log.add_dump(dump);
            }
            Event::Lifecycle(message) => {
                match message.phase {
                    Phase::Created { .. } | Phase::Started => {
                        self.started_us = at_us;
                        self.is_shutting_down = false;
                    }
                    Phase::Stopped => self.is_shutting_down = true,
                    Phase::Paused => {}
                }
                self.log.add_lifecycle(at_us, message);
            }
            // The pool is often closed under Quartz's last statements.
            Event::Sign(Sign::StoreFailed { .. }, _) if self.is_shutting_down => {}
            Event::Sign(Sign::Misfires, count) if self.is_catching_up(at_us) => {
                self.log.add_sign(Sign::MisfiresAtStart, count, at_us);
            }
            Event::Sign(sign, count) => self.log.add_sign(sign, count, at_us),
            Event::PoolLevel(level) => self.log.fullest_pool = self.log.fullest_pool.max(Some(level)),
            Event::PoolSize(size) => self.log.add_pool_size(size),
        }
    }

    fn is_catching_up(&self, at_us: Option<i64>) -> bool {
        at_us.zip(self.started_us).is_some_and(|(at_us, since_us)| at_us - since_us <= CATCH_UP_US)
    }
}
