//! A small chart's worth of sums over time. The bins double in width until all times fit, in a fixed amount of memory.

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
    /// The numbers of the first and the last bin in use. A bin is at its number modulo `N`.
    used: Option<(i64, i64)>,
    /// A bin is 2^shift microseconds wide.
    shift: u8,
    values: [T; N],
}

impl<T: Copy + Default, const N: usize> Default for Bins<T, N> {
    fn default() -> Self {
        Self { used: None, shift: LEAST_SHIFT, values: [T::default(); N] }
    }
}

impl<T: Copy + Merge, const N: usize> Bins<T, N> {
    #[inline(always)]
    pub fn at(&mut self, at_us: i64) -> &mut T {
        if !self.used.is_some_and(|(first, last)| (first..=last).contains(&(at_us >> self.shift))) {
            self.extend_to(at_us);
        }
        &mut self.values[(at_us >> self.shift).rem_euclid(N as i64) as usize]
    }

    fn extend_to(&mut self, at_us: i64) {
        loop {
            let number = at_us >> self.shift;
            let (first, last) =
                self.used.map_or((number, number), |(first, last)| (first.min(number), last.max(number)));
            if last - first < N as i64 {
                return self.used = Some((first, last));
            }
            self.widen();
        }
    }

    fn widen(&mut self) {
        let mut wider = Self {
            shift: self.shift + 1,
            used: self.used.map(|(first, last)| (first >> 1, last >> 1)),
            ..Self::default()
        };
        self.values().for_each(|(start_us, value)| wider.at(start_us).merge(value));
        *self = wider;
    }

    pub fn width_us(&self) -> i64 {
        1 << self.shift
    }

    /// From the first bin in use to the last, each with its start.
    pub fn values(&self) -> impl Iterator<Item = (i64, &T)> {
        let numbers = self.used.into_iter().flat_map(|(first, last)| first..=last);
        numbers.map(|number| (number << self.shift, &self.values[number.rem_euclid(N as i64) as usize]))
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
