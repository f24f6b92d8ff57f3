//! The firings of the seven days after a snapshot, minute by minute.
//!
//! Thousands of groups fire in the same few sets of minutes. So each set is gone through once, with their sums.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::{Group, Recurrence, Schedule};
use crate::measures::grow;
use crate::quartz::{MINUTE_MS, Stretch, set_bits};

pub const WEEK_MINUTES: usize = 7 * 24 * 60;
const WORD_BITS: usize = u64::BITS as usize;

#[derive(Clone, Copy, Default)]
pub struct Minute<'a> {
    pub start_ms: i64,
    pub firings: u64,
    /// A trigger counts once, however often it fires in the minute.
    pub triggers: u64,
    /// The job class with the most of the firings.
    pub top_class: &'a str,
    top_firings: u64,
}

/// A set of the week's minutes, with a bit for each.
#[derive(Clone, PartialEq, Eq, Hash)]
struct MinuteSet([u64; WEEK_MINUTES.div_ceil(WORD_BITS)]);

impl MinuteSet {
    const EMPTY: Self = Self([0; _]);

    /// Adds the minutes for which `bits` stands, from the index `first` on, as far as they are `wanted`.
    fn add(&mut self, first: i64, bits: u64, wanted: &Range<i64>) {
        let lowest = |count: i64| !u64::MAX.unbounded_shl(count.clamp(0, WORD_BITS as i64) as u32);
        let bits = bits & lowest(wanted.end - first) & !lowest(wanted.start - first);
        if bits != 0 {
            let index = (first + i64::from(bits.trailing_zeros())) as usize;
            let spread = u128::from(bits >> bits.trailing_zeros()) << (index % WORD_BITS);
            for (word, part) in self.0[index / WORD_BITS..].iter_mut().zip([spread, spread >> WORD_BITS]) {
                *word |= part as u64;
            }
        }
    }

    fn indexes(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(word, &bits)| set_bits(bits).map(move |bit| word * WORD_BITS + bit))
    }
}

impl Group {
    /// The minutes in which one of these triggers fires, by how often it does in them.
    fn minute_sets(&self, week_ms: &Range<i64>) -> Vec<(u64, MinuteSet)> {
        let index = |at_ms: i64| (at_ms - week_ms.start).div_euclid(MINUTE_MS);
        let part_ms = self.firing_part(week_ms.clone());
        let wanted = index(part_ms.start)..index(part_ms.end - 1) + 1;
        match &self.recurrence {
            _ if part_ms.is_empty() => Vec::new(),
            Recurrence::Cron(cron) => {
                let mut set = MinuteSet::EMPTY;
                let stretches = cron.stretches(&part_ms);
                stretches.for_each(|Stretch { start_ms, minutes }| set.add(index(start_ms), minutes, &wanted));
                vec![(cron.firings_per_minute(), set)]
            }
            Recurrence::Every { .. } => {
                let mut sets = BTreeMap::new();
                for (minute_ms, each) in self.minutes(part_ms) {
                    sets.entry(each).or_insert_with(|| MinuteSet::EMPTY).add(index(minute_ms), 1, &wanted);
                }
                sets.into_iter().collect()
            }
        }
    }
}

/// The groups that fire in one set of minutes.
struct Load {
    minutes: MinuteSet,
    firings: u64,
    triggers: u64,
}

/// A job class's firings in each minute of a load, by the load's index.
type ClassFirings = BTreeMap<usize, u64>;

impl Schedule {
    /// Every minute, from the first whole one after the snapshot.
    pub fn week(&self) -> Vec<Minute<'_>> {
        let start_ms = (self.at_ms / MINUTE_MS + 1) * MINUTE_MS;
        let starts = (start_ms..).step_by(MINUTE_MS as usize).take(WEEK_MINUTES);
        let mut week: Vec<Minute> = starts.map(|start_ms| Minute { start_ms, ..Minute::default() }).collect();
        let (loads, classes) = self.loads(&(start_ms..start_ms + WEEK_MINUTES as i64 * MINUTE_MS));
        for load in &loads {
            for index in load.minutes.indexes() {
                grow(&mut week[index].firings, load.firings);
                grow(&mut week[index].triggers, load.triggers);
            }
        }
        name_top_classes(&mut week, &loads, &classes);
        week
    }

    fn loads(&self, week_ms: &Range<i64>) -> (Vec<Load>, Vec<(&str, ClassFirings)>) {
        let mut loads = Vec::new();
        let mut indexes = HashMap::new();
        let mut classes = Vec::new();
        for groups in self.groups.chunk_by(|one, other| one.class == other.class) {
            let mut of_class = ClassFirings::new();
            for group in groups {
                for (each, minutes) in group.minute_sets(week_ms) {
                    let index = *indexes.entry(minutes).or_insert_with_key(|minutes: &MinuteSet| {
                        loads.push(Load { minutes: minutes.clone(), firings: 0, triggers: 0 });
                        loads.len() - 1
                    });
                    let firings = group.triggers.saturating_mul(each);
                    grow(&mut loads[index].firings, firings);
                    grow(&mut loads[index].triggers, group.triggers);
                    grow(of_class.entry(index).or_default(), firings);
                }
            }
            classes.push((&*groups[0].class, of_class));
        }
        (loads, classes)
    }
}

/// Of the classes with the most firings in a minute, the first is named.
fn name_top_classes<'a>(week: &mut [Minute<'a>], loads: &[Load], classes: &[(&'a str, ClassFirings)]) {
    // A class is never at the top if another fires in the same loads and more often in each, or as often and comes first.
    let mut rivals = BTreeMap::<Vec<usize>, Vec<usize>>::new();
    for (position, (_, firings)) in classes.iter().enumerate() {
        let rivals = rivals.entry(firings.keys().copied().collect()).or_default();
        let pairs = |rival: usize| firings.values().zip(classes[rival].1.values());
        if rivals.last().is_some_and(|&rival| pairs(rival).all(|(ours, theirs)| ours <= theirs)) {
            continue;
        }
        rivals.pop_if(|&mut rival| pairs(rival).all(|(ours, theirs)| ours > theirs));
        rivals.push(position);
    }
    let mut contenders: Vec<usize> = rivals.into_values().flatten().collect();
    contenders.sort_unstable();
    // For each minute, the position of the class that is being added up, and its firings so far.
    let mut sums = vec![(0, 0); WEEK_MINUTES];
    for position in contenders {
        let (class, firings) = &classes[position];
        for (&load, &firings) in firings {
            for index in loads[load].minutes.indexes() {
                let (summed, earlier) = sums[index];
                let sum = firings.saturating_add(if summed == position { earlier } else { 0 });
                sums[index] = (position, sum);
                if sum > week[index].top_firings {
                    week[index] = Minute { top_class: class, top_firings: sum, ..week[index] };
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::quartz::Cron;
    use crate::testing::seeded;

    /// Two days before the clocks go forward in Berlin, and before they go back by half an hour on Lord Howe Island.
    const STARTS_MS: [i64; 2] = [1_774_571_234_567, 1_775_131_234_567];

    fn recurrence() -> impl Strategy<Value = Result<(&'static str, &'static str), i64>> {
        let crons = prop::sample::select(vec!["0/30 * * * * ?", "0 * * * * ?", "0 5/7 1-3,23 * * ?", "0 0 2 ? * SUN"]);
        let zones = prop::sample::select(vec!["UTC", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu"]);
        prop::result::maybe_err_weighted(0.2, (crons, zones), 20_000..9_000_000_i64)
    }

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn the_week_is_what_each_fire_time_adds_up_to(
            at_ms in prop::sample::select(STARTS_MS.to_vec()),
            mut rows in prop::collection::vec((0..4, 1..3_u64, recurrence(), prop::option::weighted(0.3, (0..5000_i64, 0..5000_i64))), 1..9),
        ) {
            rows.sort();
            let start_ms = (at_ms / MINUTE_MS + 1) * MINUTE_MS;
            let week_ms = start_ms..start_ms + WEEK_MINUTES as i64 * MINUTE_MS;
            let groups = rows.into_iter().map(|(class, triggers, recurrence, bounds)| {
                let (delay_min, length_min) = bounds.unwrap_or((0, 99_999));
                let next_ms = start_ms + delay_min * MINUTE_MS;
                Group {
                    class: format!("Job{class}"),
                    triggers,
                    skips_misfires: false,
                    ignores_misfires: false,
                    previous_ms: None,
                    next_ms,
                    cron: None,
                    start_ms: None,
                    counted_from_ms: None,
                    end_ms: next_ms + length_min * MINUTE_MS - 1,
                    recurrence: match recurrence {
                        Ok((cron, zone)) => Recurrence::Cron(Box::new(Cron::parse(cron, zone).unwrap())),
                        Err(interval_ms) => Recurrence::Every { interval_ms },
                    },
                    has_calendar: false,
                    is_nonconcurrent: false,
                }
            });
            let schedule = Schedule { at_ms, groups: groups.collect(), not_evaluated: 0, unread: 0 };
            let mut expected = vec![(0, BTreeMap::<&str, u64>::new()); WEEK_MINUTES];
            for group in &schedule.groups {
                for (minute_ms, each) in group.minutes(week_ms.clone()) {
                    let (triggers, classes) = &mut expected[((minute_ms - start_ms) / MINUTE_MS) as usize];
                    *triggers += group.triggers;
                    *classes.entry(&group.class).or_default() += group.triggers * each;
                }
            }
            for (minute, (triggers, classes)) in schedule.week().into_iter().zip(expected) {
                let top = classes.iter().rev().max_by_key(|(_, firings)| **firings).map_or("", |(class, _)| class);
                prop_assert_eq!((minute.triggers, minute.firings, minute.top_class), (triggers, classes.values().sum(), top));
            }
        }
    }
}
