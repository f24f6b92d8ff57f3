//! One scheduler's triggers and nodes at two moments, and whether anything is working on them.

use std::collections::BTreeMap;

use super::jobs::Jobs;
use super::record::{Firings, Node, Triggers, Unattended, Work};
use super::schedule::Schedule;
use super::{LEAST_TICKS, OVERDUE_MS, in_ms};
use crate::quartz::{Client, generated_at_ms};

/// Quartz itself takes a node for dead when its check-in is this late.
const CHECKIN_GRACE_MS: i64 = 7_500;

#[derive(Debug)]
pub struct Scheduler {
    /// The name is empty for Quartz 1.x.
    pub name: String,
    pub first: Counts,
    pub last: Counts,
    /// Triggers that lack their row in a detail table.
    pub orphans: u64,
    /// `None` before revision 1, and where JOB_DETAILS was not read.
    pub jobs: Option<Jobs>,
    /// `None` where `jobs` is, and from a script that did not read it.
    pub schedule: Option<Schedule>,
    /// The key is the node. Snapshots before revision 1 have `None`.
    pub(super) watched: Option<BTreeMap<String, Watched>>,
    /// False where more nodes have rows in FIRED_TRIGGERS than the script lists.
    pub(super) lists_all_work: bool,
}

/// What was seen of one node in the readings and between them, each with the time at which it was seen.
#[derive(Debug, Default)]
pub(super) struct Watched {
    pub checkins: BTreeMap<i64, i64>,
    pub work: BTreeMap<i64, Work>,
}

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub at_ms: i64,
    pub by_state: Vec<Triggers>,
    pub firings: Firings,
    pub unattended: Unattended,
    pub nodes: Vec<Node>,
}

/// What shows that a scheduler is running, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// Nothing does. A scheduler that is not clustered and has nothing due looks like this too.
    Unseen,
    CheckingIn,
    /// It fired a trigger in the last minute, or worked off overdue ones during the snapshot.
    Firing,
}

impl Counts {
    pub fn in_state(&self, state: &str) -> Triggers {
        self.by_state.iter().find(|triggers| triggers.state == state).cloned().unwrap_or_default()
    }

    pub fn total(&self) -> u64 {
        self.by_state.iter().fold(0, |sum, triggers| triggers.total.saturating_add(sum))
    }

    pub fn waiting(&self) -> Triggers {
        self.in_state("WAITING")
    }

    /// How late the latest trigger in a state is, or 0.
    pub fn lateness_ms(&self, state: &str) -> i64 {
        self.in_state(state).next_fire.map_or(0, |time| self.age_ms(time).max(0))
    }

    /// How long ago a time that Quartz stored was.
    pub fn age_ms(&self, stored: i64) -> i64 {
        self.at_ms - in_ms(stored)
    }

    /// When the youngest node started. Java's Quartz ends an id that it generates with that time.
    pub(super) fn newest_node_start_ms(&self) -> Option<i64> {
        self.nodes
            .iter()
            .filter_map(|node| generated_at_ms(&node.name))
            .filter(|&start_ms| start_ms <= self.at_ms)
            .max()
    }

    /// PREV_FIRE_TIME is when a firing was due, so in a backlog only FIRED_TRIGGERS shows when it happened.
    pub fn last_fire(&self) -> Option<i64> {
        let fired = self.by_state.iter().map(|triggers| triggers.last_fire).chain([self.firings.newest]);
        fired.flatten().filter(|&time| time > 0).max()
    }
}

impl Scheduler {
    pub fn triggers(&self) -> u64 {
        self.last.total()
    }

    pub fn client(&self) -> Option<Client> {
        let next = self.last.by_state.iter().filter_map(|triggers| triggers.next_fire);
        let stored =
            next.chain(self.last.last_fire()).chain(self.last.nodes.iter().map(|node| node.checked_in)).max()?;
        Some(if stored > LEAST_TICKS { Client::DotNet } else { Client::Java })
    }

    pub fn watched_ms(&self) -> i64 {
        self.last.at_ms - self.first.at_ms
    }

    /// The lower of two readings, so that a state which passes within seconds does not count.
    pub fn lasting<T: Ord>(&self, measure: impl Fn(&Counts) -> T) -> T {
        measure(&self.first).min(measure(&self.last))
    }

    /// An acquired trigger has a row in FIRED_TRIGGERS too, but it may be released again without having fired.
    pub fn fired_ms_ago(&self) -> Option<i64> {
        let last = &self.last;
        let started = if last.in_state("ACQUIRED").total > 0 { last.firings.oldest } else { last.firings.newest };
        last.newest_previous_fire().max(started).map(|time| last.age_ms(time))
    }

    /// Since the last firing or check-in.
    pub fn silent_ms(&self) -> Option<i64> {
        self.last.nodes.iter().map(|node| self.last.age_ms(node.checked_in)).chain(self.fired_ms_ago()).min()
    }

    /// A check-in that changed during the snapshot counts whatever its time, as the node's clock may be wrong.
    pub(super) fn is_alive(&self, node: &Node) -> bool {
        let is_unchanged = |earlier: &Node| earlier.name == node.name && earlier.checked_in == node.checked_in;
        !self.first.nodes.iter().any(is_unchanged)
            || self.last.age_ms(node.checked_in) <= node.interval_ms.saturating_add(CHECKIN_GRACE_MS)
    }

    pub fn live_nodes(&self) -> usize {
        self.last.nodes.iter().filter(|node| self.is_alive(node)).count()
    }

    /// How far the clocks of two live nodes differ at least, if that is enough for one to take the other for dead.
    pub fn clock_skew_ms(&self) -> Option<i64> {
        let live = || self.last.nodes.iter().filter(|node| self.is_alive(node));
        let youngest_ms = live().map(|node| self.last.age_ms(node.checked_in)).min()?;
        let behind_ms =
            |node: &Node| (self.last.age_ms(node.checked_in) - youngest_ms).saturating_sub(node.interval_ms);
        live().map(behind_ms).max().filter(|&skew_ms| skew_ms > CHECKIN_GRACE_MS)
    }

    pub fn silent_nodes(&self) -> Vec<&Node> {
        self.last.nodes.iter().filter(|node| !self.is_alive(node)).collect()
    }

    /// A scheduler that was taken out of its cluster goes on firing, and leaves its old check-ins behind.
    pub fn fired_after(&self, node: &Node) -> bool {
        let missed_by_ms = node.interval_ms.saturating_add(CHECKIN_GRACE_MS);
        self.fired_during_snapshot()
            || self.fired_ms_ago().is_some_and(|ago| self.last.age_ms(node.checked_in) - ago > missed_by_ms)
    }

    /// Whether a trigger was acquired, fired or handled as a misfire between the readings.
    pub fn fired_during_snapshot(&self) -> bool {
        let before = self.first.waiting();
        let after = self.last.waiting();
        self.last.last_fire() > self.first.last_fire()
            || after.due < before.due
            || (before.due > 0 && after.next_fire > before.next_fire)
    }

    pub fn checked_in_during_snapshot(&self) -> bool {
        let newest = |counts: &Counts| counts.nodes.iter().map(|node| node.checked_in).max();
        newest(&self.last) > newest(&self.first)
    }

    pub fn activity(&self) -> Activity {
        let has_only_dead_nodes = self.live_nodes() == 0 && self.last.nodes.iter().any(|node| !self.fired_after(node));
        let fired_lately = self.fired_ms_ago().is_some_and(|ago| ago < OVERDUE_MS) && !has_only_dead_nodes;
        if self.fired_during_snapshot() || fired_lately {
            Activity::Firing
        } else if self.live_nodes() > 0 {
            Activity::CheckingIn
        } else {
            Activity::Unseen
        }
    }
}
