//! When a scheduler's triggers fire, in groups of triggers that share a schedule and a job class.

mod missed;
mod week;

use std::collections::BTreeMap;
use std::ops::Range;

pub use missed::{LEAST_BURST, Miss, MissKind};
pub use week::{Minute, WEEK_MINUTES};

use super::LATEST_MS;
use super::record::{self, OfClass};
use super::scheduler::Counts;
use crate::quartz::{Cron, MINUTE_MS};

/// An older START_TIME of a trigger that has never fired was probably chosen, as 1970 often is, and is not when it was created.
const OLDEST_START_MS: i64 = 31 * 86_400_000;

#[derive(Debug)]
pub struct Schedule {
    /// When it was read.
    pub at_ms: i64,
    /// The groups are in the order of their job classes.
    pub groups: Vec<Group>,
    /// Triggers whose expression or time zone cannot be evaluated, or does not give their NEXT_FIRE_TIME.
    pub not_evaluated: u64,
    /// Triggers that are past the script's bounds, or neither cron nor simple.
    pub unread: u64,
}

/// Triggers that are neither paused, ended nor in ERROR.
#[derive(Debug)]
pub struct Group {
    pub class: String,
    pub triggers: u64,
    /// Whether Quartz drops a firing that has misfired, and does not run it late.
    pub skips_misfires: bool,
    pub ignores_misfires: bool,
    /// The earliest and the latest PREV_FIRE_TIME. `None` if they have not fired since their START_TIME.
    pub previous_ms: Option<(i64, i64)>,
    pub next_ms: i64,
    /// A cron trigger's expression and time zone.
    pub cron: Option<(String, String)>,
    /// The earliest and the latest START_TIME, if they have not fired since. `None` before revision 2.
    start_ms: Option<(i64, i64)>,
    /// If they have not fired, their times from this one on count as missed.
    counted_from_ms: Option<i64>,
    /// No firing is after this.
    end_ms: i64,
    recurrence: Recurrence,
    has_calendar: bool,
    is_nonconcurrent: bool,
}

#[derive(Debug)]
enum Recurrence {
    Cron(Box<Cron>),
    Every { interval_ms: i64 },
}

/// Values of MISFIRE_INSTR, which mean different things for the two kinds of trigger.
const IGNORE_MISFIRES: i64 = -1;
const CRON_DO_NOTHING: i64 = 2;
const SIMPLE_SMART: i64 = 0;
const SIMPLE_RESCHEDULE_NEXT: [i64; 2] = [4, 5];

/// A cron trigger's times are whole seconds. After a misfire Quartz stores the present millisecond instead.
fn is_whole_second(at_ms: i64) -> bool {
    at_ms % 1000 == 0
}

impl Schedule {
    pub(super) fn new(rows: Vec<OfClass<record::Group>>, all_triggers: u64, counts: &Counts) -> Self {
        let mut schedule = Self {
            at_ms: counts.at_ms.clamp(0, LATEST_MS),
            groups: Vec::new(),
            not_evaluated: 0,
            unread: all_triggers,
        };
        for row in rows {
            let triggers = row.value.triggers;
            schedule.unread = schedule.unread.saturating_sub(triggers);
            match Group::new(row) {
                Some(group) => schedule.groups.push(group),
                None => schedule.not_evaluated = schedule.not_evaluated.saturating_add(triggers),
            }
        }
        // A server returns rows in any order.
        schedule.groups.sort_by(|a, b| (&a.class, a.next_ms, a.previous_ms).cmp(&(&b.class, b.next_ms, b.previous_ms)));
        schedule.decide_where_counts_start(counts.newest_node_start_ms());
        schedule
    }

    /// Many applications reschedule each trigger when a node starts, which keeps its START_TIME and forgets its firings.
    /// An older script has no START_TIME, and then many triggers are taken to be as old as the others of their schedule.
    fn decide_where_counts_start(&mut self, node_start_ms: Option<i64>) {
        let key = |group: &Group| Some((group.class.clone(), group.cron.clone()?, group.next_ms));
        let fired: BTreeMap<_, i64> =
            self.groups.iter().filter_map(|group| Some((key(group)?, group.previous_ms?.0))).collect();
        for group in self.groups.iter_mut().filter(|group| group.previous_ms.is_none()) {
            let of_peers = || fired.get(&key(group)?).copied().filter(|_| group.triggers >= LEAST_BURST);
            let start_ms = group.start_ms.map(|(_, last_ms)| last_ms).or_else(of_peers);
            group.counted_from_ms = match start_ms.zip(node_start_ms) {
                Some((start_ms, node_start_ms)) => Some(start_ms.max(node_start_ms)),
                None => start_ms.filter(|&start_ms| start_ms >= self.at_ms.saturating_sub(OLDEST_START_MS)),
            };
        }
    }

    /// Whether the times of some triggers are not known, which makes each sum over the groups a lower bound.
    pub fn is_partial(&self) -> bool {
        self.unread > 0 || self.not_evaluated > 0
    }

    /// The triggers whose times are known.
    pub fn triggers(&self) -> u64 {
        self.groups.iter().fold(0, |sum, group| group.triggers.saturating_add(sum))
    }
}

impl Group {
    fn new(row: OfClass<record::Group>) -> Option<Self> {
        let stored = row.value;
        let known = |at_ms: Option<i64>| at_ms.filter(|at_ms| (1..LATEST_MS).contains(at_ms));
        let next_ms = known(Some(stored.next_ms))?;
        let mut end_ms = known(stored.end_ms).unwrap_or(LATEST_MS);
        let cron = stored.cron.clone().zip(stored.zone.clone());
        let (recurrence, skips_misfires) = match stored.cron {
            Some(expression) => {
                // The application's rules for a zone can differ from ours, and people edit the expression in the table.
                let agrees = |cron: &Cron| !is_whole_second(next_ms) || cron.fires_at(next_ms);
                let cron = Cron::parse(&expression, &stored.zone?).filter(agrees)?;
                (Recurrence::Cron(Box::new(cron)), stored.misfire == CRON_DO_NOTHING)
            }
            None => {
                let interval_ms = stored.interval_ms?.clamp(1, LATEST_MS);
                let last_ms =
                    stored.repeats_left.map(|left| next_ms.saturating_add(left.max(0).saturating_mul(interval_ms)));
                end_ms = end_ms.min(last_ms.unwrap_or(end_ms));
                let skips_by_default = stored.misfire == SIMPLE_SMART && last_ms.is_none();
                (
                    Recurrence::Every { interval_ms },
                    skips_by_default || SIMPLE_RESCHEDULE_NEXT.contains(&stored.misfire),
                )
            }
        };
        Some(Self {
            class: row.class,
            triggers: stored.triggers,
            skips_misfires,
            ignores_misfires: stored.misfire == IGNORE_MISFIRES,
            previous_ms: known(stored.first_previous_ms).zip(known(stored.last_previous_ms)),
            next_ms,
            cron,
            start_ms: known(stored.first_start_ms).zip(known(stored.last_start_ms)),
            counted_from_ms: None,
            end_ms,
            recurrence,
            has_calendar: stored.has_calendar,
            is_nonconcurrent: row.is_nonconcurrent,
        })
    }

    /// The part of the period in which these triggers may fire.
    fn firing_part(&self, period_ms: Range<i64>) -> Range<i64> {
        period_ms.start.max(self.next_ms)..period_ms.end.min(self.end_ms + 1)
    }

    /// The start of each minute of the period in which one of these triggers fires, and how often it does.
    /// A calendar may exclude some of them.
    pub fn minutes(&self, period_ms: Range<i64>) -> Box<dyn Iterator<Item = (i64, u64)> + '_> {
        let Range { start: start_ms, end: end_ms } = self.firing_part(period_ms);
        match self.recurrence {
            _ if start_ms >= end_ms => Box::new(std::iter::empty()),
            Recurrence::Cron(ref cron) => {
                Box::new(cron.minutes(start_ms..end_ms).map(|minute_ms| (minute_ms, cron.firings_per_minute())))
            }
            Recurrence::Every { interval_ms } => {
                let steps_within = move |length_ms: i64| (length_ms + interval_ms - 1) / interval_ms;
                let mut at_ms = self.next_ms + steps_within(start_ms - self.next_ms) * interval_ms;
                Box::new(std::iter::from_fn(move || {
                    let minute_ms = Some(at_ms - at_ms % MINUTE_MS).filter(|_| at_ms < end_ms)?;
                    let firings = steps_within(end_ms.min(minute_ms + MINUTE_MS) - at_ms);
                    at_ms += firings * interval_ms;
                    Some((minute_ms, firings.unsigned_abs()))
                }))
            }
        }
    }
}
