//! From a sample of a column to statistics of the whole table.

use super::record::{Sample, Statistics};
use crate::sql::catalog::{ColumnStatistics, ValueShares};

/// Fewer slices than this may miss whole ages of a table, such as its newest rows, so they give no shares and no span.
const LEAST_SPREAD_SLICES: f64 = 10.0;

/// `None` for a sample without rows.
pub fn from_sample(sample: &Sample, slices: f64, table_rows: f64) -> Option<ColumnStatistics> {
    let is_spread = sample.is_whole || slices >= LEAST_SPREAD_SLICES;
    let values = sample.rows - sample.nulls;
    (sample.rows > 0.0).then(|| ColumnStatistics {
        distinct: distinct(sample, is_spread.then_some(slices), table_rows),
        null_share: (sample.nulls / sample.rows).clamp(0.0, 1.0),
        mean_bytes: sample.bytes.filter(|_| values > 0.0).map(|bytes| bytes / values),
        span: sample.span.filter(|_| is_spread),
        age_days: sample.age_days.filter(|_| is_spread),
        value_shares: shares(&sample.salt, sample.counts.as_deref().filter(|_| is_spread), sample.rows),
    })
}

pub fn from_server(statistics: &Statistics) -> ColumnStatistics {
    ColumnStatistics {
        distinct: statistics.distinct.max(0.0),
        null_share: statistics.null_share.clamp(0.0, 1.0),
        mean_bytes: statistics.mean_bytes,
        span: statistics.span,
        age_days: statistics.age_days,
        value_shares: shares(&statistics.salt, statistics.shares.as_deref(), 1.0),
    }
}

/// Haas and Stokes's estimator, which PostgreSQL uses too: the more values were seen only once, the more were not seen.
///
/// Neighbouring rows often share a value, as an order's lines do. So a value counts once for each slice that has it.
fn distinct(sample: &Sample, spread_slices: Option<f64>, table_rows: f64) -> f64 {
    if sample.is_whole || sample.distinct <= 0.0 {
        return sample.distinct.max(0.0);
    }
    let values = sample.rows - sample.nulls;
    let fraction = (sample.rows / table_rows).min(1.0);
    let (singletons, sightings) = match spread_slices {
        Some(_) => (sample.slice_singletons, sample.slice_values),
        None => (sample.singletons, values),
    };
    let estimate = sample.distinct / (1.0 - (1.0 - fraction) * singletons / sightings);
    // A run of one value that is longer than a slice would count as many values. The rate at which new values turn up within
    // the slices bounds them. With NULLs a slice may have no first value, so that the rate is not known.
    let ceiling = match spread_slices.filter(|&slices| sample.nulls == 0.0 && values > slices) {
        Some(slices) => table_rows * (sightings - slices + 1.0) / (values - slices),
        None => f64::INFINITY,
    };
    estimate.min(ceiling).min(values / fraction).max(sample.distinct)
}

/// `listed` has an amount for each hash, out of `total`.
fn shares(salt: &str, listed: Option<&str>, total: f64) -> Option<ValueShares> {
    let entry = |text: &str| {
        let (hash, amount) = text.split_once(':')?;
        let share = amount.parse::<f64>().ok()? / total;
        (0.0..=1.0).contains(&share).then(|| (hash.to_owned(), share))
    };
    Some(ValueShares { salt: salt.to_owned(), by_hash: listed?.split(',').map(entry).collect::<Option<_>>()? })
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    const TABLE_ROWS: u64 = 1_000_000;
    const SLICES: u64 = 200;

    fn sample_of(value_at: impl Fn(u64) -> u64) -> Sample {
        let mut seen = HashMap::<u64, Vec<u64>>::new();
        for slice in 0..SLICES {
            let start = slice * (TABLE_ROWS - 100) / (SLICES - 1);
            (start..start + 100).for_each(|row| seen.entry(value_at(row)).or_default().push(slice));
        }
        let slices_of = |rows: &Vec<u64>| HashSet::<&u64>::from_iter(rows).len();
        Sample {
            rows: (SLICES * 100) as f64,
            distinct: seen.len() as f64,
            singletons: seen.values().filter(|rows| rows.len() == 1).count() as f64,
            slice_singletons: seen.values().filter(|rows| slices_of(rows) == 1).count() as f64,
            slice_values: seen.values().map(slices_of).sum::<usize>() as f64,
            ..Sample::default()
        }
    }

    #[test]
    fn distinct_values_are_estimated_whether_they_are_scattered_or_in_runs() {
        let check = |truth: u64, sample: Sample| {
            let estimate = from_sample(&sample, SLICES as f64, TABLE_ROWS as f64).unwrap().distinct;
            assert!((0.6..1.6).contains(&(estimate / truth as f64)), "{estimate} for {truth}");
        };
        for truth in [3, 500, 30_000, 200_000] {
            check(truth, sample_of(|row| xxh3_64(&row.to_le_bytes()) % truth));
        }
        for run_rows in [1, 4, 70, 613, 100_003] {
            check(TABLE_ROWS / run_rows, sample_of(|row| row / run_rows));
        }
    }

    #[test]
    fn the_first_rows_alone_give_no_shares_and_no_span() {
        let sample = Sample { span: Some(5.0), counts: Some("3fa2:20000".to_owned()), ..sample_of(|_| 1) };
        let of_slices = |slices| from_sample(&sample, slices, TABLE_ROWS as f64).unwrap();
        assert!(of_slices(1.0).value_shares.is_none() && of_slices(1.0).span.is_none());
        assert_eq!(of_slices(200.0).value_shares.unwrap().by_hash, [("3fa2".to_owned(), 1.0)]);
    }
}
