//! The few keys with the most time, out of any number, by the Space-Saving method.
//!
//! Up to `N` keys it is exact. Past that a new key takes the place of the lightest and inherits its time as a margin of
//! error, so that no key's true time is above its weight or below its weight less that margin.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use crate::measures::Merge;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(bound(serialize = "[K; N]: Serialize, [u64; N]: Serialize"))]
#[serde(bound(deserialize = "[K; N]: Deserialize<'de>, [u64; N]: Deserialize<'de>"))]
pub struct Top<K, const N: usize> {
    keys: [K; N],
    /// 0 is a free slot.
    weights_us: [u64; N],
    errors_us: [u64; N],
}

impl<K: Copy + Default, const N: usize> Default for Top<K, N> {
    fn default() -> Self {
        Self { keys: [K::default(); N], weights_us: [0; N], errors_us: [0; N] }
    }
}

impl<K: Copy + Default + Eq, const N: usize> Top<K, N> {
    #[inline(always)]
    pub fn add(&mut self, key: K, time_us: u64) -> usize {
        // With many hosts it is a matter of chance whether the key is here, so this takes no branch on that.
        let rank = |position: usize| {
            select_unpredictable(self.keys[position] == key, 0, self.weights_us[position].saturating_add(1))
        };
        let (position, least) = (1..N).fold((0, rank(0)), |best, position| {
            select_unpredictable(rank(position) < best.1, (position, rank(position)), best)
        });
        self.errors_us[position] =
            select_unpredictable(least == 0, self.errors_us[position], self.weights_us[position]);
        self.keys[position] = key;
        self.weights_us[position] = self.weights_us[position].saturating_add(time_us.max(1));
        position
    }

    /// Each key with the time that it had at least, most first.
    pub fn known(&self) -> Vec<(K, u64)> {
        let used = (0..N).filter(|&position| self.weights_us[position] > 0);
        let mut known: Vec<_> =
            used.map(|position| (self.keys[position], self.weights_us[position] - self.errors_us[position])).collect();
        known.sort_by_key(|&(_, time_us)| std::cmp::Reverse(time_us));
        known
    }

    /// The key with the most time. `None` if the margins of error leave that open.
    pub fn heaviest(&self) -> Option<K> {
        let least_us = |position: &usize| self.weights_us[*position] - self.errors_us[*position];
        let best = (0..N).rev().filter(|&position| self.weights_us[position] > 0).max_by_key(least_us)?;
        let key = self.keys[best];
        let least_us = least_us(&best);
        (0..N).all(|position| self.keys[position] == key || self.weights_us[position] <= least_us).then_some(key)
    }
}

impl<K: Copy + Default + Eq, const N: usize> Merge for Top<K, N> {
    fn merge(&mut self, other: &Self) {
        // A key that the other has dropped may have had up to its lightest weight there.
        let dropped_us = if other.errors_us == [0; N] { 0 } else { other.weights_us.into_iter().min().unwrap_or(0) };
        for position in (0..N)
            .filter(|&position| self.weights_us[position] > 0 && !other.keys.contains(&self.keys[position]))
            .collect::<Vec<_>>()
        {
            self.weights_us[position] = self.weights_us[position].saturating_add(dropped_us);
            self.errors_us[position] =
                self.errors_us[position].saturating_add(dropped_us).min(self.weights_us[position]);
        }
        for theirs in (0..N).filter(|&position| other.weights_us[position] > 0) {
            let index = self.add(other.keys[theirs], other.weights_us[theirs]);
            self.errors_us[index] =
                self.errors_us[index].saturating_add(other.errors_us[theirs]).min(self.weights_us[index]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_a_heavy_key_among_many_and_none_among_equals() {
        let mut top = Top::<u32, 4>::default();
        (0..1000).for_each(|step| _ = top.add(1 + step % 50, 10));
        assert_eq!(top.heaviest(), None);
        (0..1000).for_each(|step| _ = top.add(if step % 2 == 0 { 7 } else { 100 + step }, 40));
        assert_eq!(top.heaviest(), Some(7));
        assert!((19_000..=20_200).contains(&top.known()[0].1));
    }
}
