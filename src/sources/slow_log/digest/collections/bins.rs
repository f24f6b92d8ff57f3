//! A small chart's worth of sums over time. The bins double in width until all times fit, in a fixed amount of memory.

use std::ops::Range;

use crate::measures::Merge;

/// The narrowest bin is 2^20 microseconds, which is about a second.
const LEAST_SHIFT: u8 = 20;

/// Whether two times are in one bin, however narrow the bins are.
#[inline(always)]
pub fn share_a_bin(one_us: i64, other_us: i64) -> bool {
    one_us >> LEAST_SHIFT == other_us >> LEAST_SHIFT
}

#[derive(Clone)]
pub struct Bins<T, const N: usize> {
    /// The number of the first bin in use. A bin is at its number modulo `N`.
    first: i64,
    used: u16,
    /// A bin is 2^shift microseconds wide.
    shift: u8,
    values: [T; N],
}

impl<T: Copy + Default, const N: usize> Default for Bins<T, N> {
    fn default() -> Self {
        Self { first: 0, used: 0, shift: LEAST_SHIFT, values: [T::default(); N] }
    }
}

impl<T: Copy + Merge, const N: usize> Bins<T, N> {
    #[inline(always)]
    pub fn at(&mut self, at_us: i64) -> &mut T {
        // A class's calls reach a new bin at moments that the processor cannot foresee, so that takes no branch.
        let position = (at_us >> self.shift).wrapping_sub(self.first) as u64;
        if position < N as u64 && self.used > 0 {
            self.used = self.used.max(position as u16 + 1);
        } else {
            self.extend_to(at_us);
        }
        &mut self.values[Self::position(at_us >> self.shift)]
    }

    #[inline(always)]
    fn position(number: i64) -> usize {
        number.rem_euclid(N as i64) as usize
    }

    #[inline(always)]
    fn numbers(&self) -> Range<i64> {
        self.first..self.first + i64::from(self.used)
    }

    #[cold]
    fn extend_to(&mut self, at_us: i64) {
        loop {
            let number = at_us >> self.shift;
            let in_use = self.numbers();
            let wanted = if in_use.is_empty() {
                number..number + 1
            } else {
                in_use.start.min(number)..in_use.end.max(number + 1)
            };
            if wanted.end - wanted.start <= N as i64 {
                return (self.first, self.used) = (wanted.start, (wanted.end - wanted.start) as u16);
            }
            self.widen();
        }
    }

    fn widen(&mut self) {
        let numbers = self.numbers();
        let mut wider = [T::default(); N];
        numbers
            .clone()
            .for_each(|number| wider[Self::position(number >> 1)].merge(&self.values[Self::position(number)]));
        let first = numbers.start >> 1;
        let used = if numbers.is_empty() { 0 } else { ((numbers.end - 1) >> 1) - first + 1 };
        *self = Self { first, used: used as u16, shift: self.shift + 1, values: wider };
    }

    pub fn width_us(&self) -> i64 {
        1 << self.shift
    }

    /// From the first bin in use to the last, each with its start.
    pub fn values(&self) -> impl Iterator<Item = (i64, &T)> {
        self.numbers().map(|number| (number << self.shift, &self.values[Self::position(number)]))
    }
}

impl<T: Copy + Merge, const N: usize> Merge for Bins<T, N> {
    fn merge(&mut self, other: &Self) {
        while self.shift < other.shift {
            self.widen();
        }
        other.values().for_each(|(start_us, value)| self.at(start_us).merge(value));
    }
}

impl Merge for u32 {
    fn merge(&mut self, other: &Self) {
        *self = self.saturating_add(*other);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widening_and_merging_lose_nothing_in_any_order() {
        let times: Vec<i64> = (0..500).map(|step| 1_700_000_000_000_000 + step * 7919 % 500 * 60_000_000).collect();
        let of = |times: &[i64]| {
            let mut bins = Bins::<u32, 16>::default();
            times.iter().for_each(|&at_us| *bins.at(at_us) += 1);
            bins
        };
        let listed =
            |bins: Bins<u32, 16>| bins.values().map(|(start_us, calls)| (start_us, *calls)).collect::<Vec<_>>();
        assert_eq!(listed(of(&times)).iter().map(|(_, calls)| calls).sum::<u32>(), 500);
        assert_eq!(listed(Bins::sum([&of(&times[..3]), &of(&times[3..])])), listed(of(&times)));
    }
}
