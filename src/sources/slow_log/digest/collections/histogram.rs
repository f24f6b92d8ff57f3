//! Percentiles of durations, within 1%. Counts are integers, so a merge gives the same result in any order.
//!
//! A log has thousands of classes, most of them rare or narrow. So a histogram is a plain list for as long as
//! that is smaller, and then counts the buckets between its least and its greatest value.

use super::prefetch::prefetch;

/// 64 buckets to each power of two put a bucket's middle within 0.8% of any value in it.
const PRECISION_BITS: u32 = 6;
/// So short a list is never worth counting.
const ALWAYS_LISTED: usize = 64;

#[derive(Clone, Debug)]
pub enum Histogram {
    Listed(Vec<u16>),
    Counted { first_bucket: u16, counts: Vec<u32> },
}

impl Default for Histogram {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

#[inline]
fn bucket_of(value: u64) -> u16 {
    let shift = (value | 1 << PRECISION_BITS).ilog2() - PRECISION_BITS;
    ((u64::from(shift) << PRECISION_BITS) + (value >> shift)) as u16
}

fn middle_of(bucket: u16) -> u64 {
    let shift = (u32::from(bucket) >> PRECISION_BITS).saturating_sub(1);
    let least = (u64::from(bucket) - (u64::from(shift) << PRECISION_BITS)) << shift;
    least + (1 << shift) / 2
}

fn bounds(buckets: &[u16], another: u16) -> (u16, u16) {
    buckets.iter().fold((another, another), |(least, most), &bucket| (least.min(bucket), most.max(bucket)))
}

/// A full list doubles, unless the counts would take no more room: each takes that of two entries.
fn stays_listed(buckets: &Vec<u16>, more: usize) -> bool {
    let spread = || buckets.first().map(|&first| bounds(buckets, first)).map_or(0, |(least, most)| most - least);
    let length = buckets.len() + more;
    length <= buckets.capacity().max(ALWAYS_LISTED) || length < usize::from(spread())
}

impl Histogram {
    #[inline(always)]
    pub fn add(&mut self, value: u64) {
        self.count(bucket_of(value), 1);
    }

    #[inline(always)]
    fn count(&mut self, bucket: u16, times: u32) {
        match self {
            Self::Counted { first_bucket, counts } => {
                match counts.get_mut(usize::from(bucket.wrapping_sub(*first_bucket))) {
                    Some(count) => *count = count.saturating_add(times),
                    None => self.make_room(bucket, times),
                }
            }
            Self::Listed(buckets) if times == 1 && buckets.len() < buckets.capacity() => buckets.push(bucket),
            _ => self.make_room(bucket, times),
        }
    }

    #[cold]
    fn make_room(&mut self, bucket: u16, times: u32) {
        match self {
            Self::Listed(buckets) if stays_listed(buckets, times as usize) => {
                // A class that has recurred a few times will mostly go on, so its list skips the small sizes.
                buckets.reserve(if buckets.is_empty() { 0 } else { ALWAYS_LISTED.saturating_sub(buckets.len()) });
                buckets.extend((0..times).map(|_| bucket))
            }
            Self::Listed(buckets) => {
                let (first_bucket, last_bucket) = bounds(buckets, bucket);
                let mut counts = vec![0; usize::from(last_bucket - first_bucket) + 1];
                counts[usize::from(bucket - first_bucket)] = times;
                for listed in buckets {
                    let count = &mut counts[usize::from(*listed - first_bucket)];
                    *count = count.saturating_add(1);
                }
                *self = Self::Counted { first_bucket, counts };
            }
            Self::Counted { first_bucket, counts } => {
                let below = usize::from(first_bucket.saturating_sub(bucket));
                let length = usize::from(bucket.saturating_sub(*first_bucket)) + 1;
                counts.reserve_exact(below + length.saturating_sub(counts.len()));
                counts.resize(counts.len().max(length), 0);
                counts.splice(..0, (0..below).map(|_| 0));
                *first_bucket = bucket.min(*first_bucket);
                counts[usize::from(bucket - *first_bucket)] = times;
            }
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        if matches!(self, Self::Listed(listed) if listed.is_empty() || matches!(other, Self::Counted { .. })) {
            std::mem::swap(self, &mut other);
        }
        match (&mut *self, other) {
            (Self::Listed(listed), Self::Listed(buckets)) if stays_listed(listed, buckets.len()) => {
                listed.extend(buckets)
            }
            (_, Self::Listed(buckets)) => buckets.into_iter().for_each(|bucket| self.count(bucket, 1)),
            (_, Self::Counted { first_bucket, counts }) => {
                (first_bucket..).zip(counts).for_each(|(bucket, times)| self.count(bucket, times))
            }
        }
    }

    /// Prefetches the place where `value` will be added.
    #[inline(always)]
    pub fn prefetch_for(&self, value: u64) {
        match self {
            Self::Listed(buckets) => buckets.last().into_iter().for_each(prefetch),
            Self::Counted { first_bucket, counts } => {
                counts.get(usize::from(bucket_of(value).wrapping_sub(*first_bucket))).into_iter().for_each(prefetch)
            }
        }
    }

    /// Buckets with their counts, in no set order.
    fn buckets(&self) -> impl Iterator<Item = (u16, u32)> {
        let (listed, first_bucket, counts) = match self {
            Self::Listed(buckets) => (&buckets[..], 0, &[][..]),
            Self::Counted { first_bucket, counts } => (&[][..], *first_bucket, &counts[..]),
        };
        let counted = (first_bucket..).zip(counts.iter().copied()).filter(|&(_, count)| count > 0);
        listed.iter().map(|&bucket| (bucket, 1)).chain(counted)
    }

    /// Values with their counts, in no set order.
    pub fn values(&self) -> impl Iterator<Item = (u64, u64)> {
        self.buckets().map(|(bucket, count)| (middle_of(bucket), count.into()))
    }

    /// Of all the histograms together, by nearest rank. `None` if nothing was added.
    pub fn percentiles<'a>(all: impl Iterator<Item = &'a Self> + Clone, percents: [u64; 4]) -> [Option<u64>; 4] {
        // The first pass finds the power of two that holds a rank, and the second the bucket within it.
        const PARTS: usize = 1 << PRECISION_BITS;
        let position = |bucket: u16| (usize::from(bucket) / PARTS, usize::from(bucket) % PARTS);
        let mut by_power = [0; PARTS];
        all.clone()
            .flat_map(Self::buckets)
            .for_each(|(bucket, count)| by_power[position(bucket).0] += u64::from(count));
        let total: u64 = by_power.iter().sum();
        let holders =
            percents.map(|percent| holder_of((total * percent).div_ceil(100), &by_power).filter(|_| total > 0));
        // Each wanted power has a list of counts, and all other powers share the last list.
        let mut lists = [4_u8; PARTS];
        let mut by_part = [[0; PARTS]; 5];
        (0..).zip(holders.iter().flatten()).for_each(|(list, &(power, _))| lists[power] = list);
        all.flat_map(Self::buckets).for_each(|(bucket, count)| {
            by_part[usize::from(lists[position(bucket).0])][position(bucket).1] += u64::from(count);
        });
        holders.map(|holder| {
            let (power, rank) = holder?;
            Some(middle_of((power * PARTS + holder_of(rank, &by_part[usize::from(lists[power])])?.0) as u16))
        })
    }
}

/// The position of the count that holds the `rank`th value, and that value's rank within it.
fn holder_of(mut rank: u64, counts: &[u64]) -> Option<(usize, u64)> {
    for (position, &count) in counts.iter().enumerate() {
        if rank <= count {
            return Some((position, rank));
        }
        rank -= count;
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn merged_percentiles_are_within_one_percent(
            mut values in prop::collection::vec((0..48_u32, any::<u64>()).prop_map(|(bits, value)| value % (1 << bits)), 1..4000),
            cut in any::<prop::sample::Index>(),
        ) {
            let mut first = Histogram::default();
            let mut second = Histogram::default();
            let (head, tail) = values.split_at(cut.index(values.len()));
            head.iter().for_each(|&value| first.add(value));
            tail.iter().for_each(|&value| second.add(value));
            first.merge(second);
            values.sort_unstable();
            for (percent, estimate) in [10, 50, 95, 99].into_iter().zip(Histogram::percentiles(std::iter::once(&first), [10, 50, 95, 99])) {
                let exact = values[(values.len() * percent).div_ceil(100) - 1];
                prop_assert!(estimate.unwrap().abs_diff(exact) * 100 <= exact);
            }
        }
    }
}
