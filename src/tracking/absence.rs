//! Tells a problem that has come back from one that never left.
//!
//! Only days with input count as days without the problem, so a gap in the input makes no problem new.

use crate::measures::{DAY_US, Span};

/// A weekend has two days, so a problem of every working day stays one problem.
const QUIET_DAYS: usize = 3;

/// Whether the problem has stayed away for so long that its return would be news.
pub fn is_over(quiet_days_us: &[i64]) -> bool {
    quiet_days_us.len() >= QUIET_DAYS
}

/// To the nearest day, as nightly jobs start a little earlier or later each night.
pub fn days_apart(earlier_us: i64, later_us: i64) -> i64 {
    later_us.saturating_sub(earlier_us).saturating_add(DAY_US / 2).div_euclid(DAY_US)
}

/// From the sorted `inputs_us`, one time for each of the first days with input after the day of `seen_us`.
fn first_days(seen_us: i64, mut inputs_us: &[i64]) -> Vec<i64> {
    let mut days_us = Vec::new();
    while days_us.len() < QUIET_DAYS {
        let last_day = days_us.last().map_or(0, |&at_us| days_apart(seen_us, at_us));
        inputs_us = &inputs_us[inputs_us.partition_point(|&at_us| days_apart(seen_us, at_us) <= last_day)..];
        let Some(&next_us) = inputs_us.first() else { break };
        days_us.push(next_us);
    }
    days_us
}

/// Adds this run's sorted `inputs_us` to the quiet days that earlier runs noted since the problem was seen.
pub fn quiet_days(seen_us: i64, noted_us: &[i64], inputs_us: &[i64]) -> Vec<i64> {
    let mut all_us = [noted_us, &first_days(seen_us, inputs_us)].concat();
    all_us.sort_unstable();
    first_days(seen_us, &all_us)
}

/// The quiet days if there was input on each day from `seen_us` to `last_input_us`.
pub fn daily_quiet_days(seen_us: i64, last_input_us: i64) -> Vec<i64> {
    let days_us = (1..=QUIET_DAYS as i64).map(|day| seen_us.saturating_add(day * DAY_US));
    days_us.filter(|&at_us| at_us <= last_input_us).collect()
}

/// The first stretch before or between `periods` in which the problem stayed away for long enough to be over.
pub fn long_absence(mut seen_us: i64, noted_us: &[i64], inputs_us: &[i64], periods: &[Span]) -> Option<(i64, i64)> {
    let mut periods: Vec<(i64, i64)> = periods.iter().filter_map(|period| period.bounds()).collect();
    periods.sort_unstable();
    for (first_us, last_us) in periods {
        let last_quiet_us = quiet_days(seen_us, noted_us, inputs_us).get(QUIET_DAYS - 1).copied();
        if last_quiet_us.is_some_and(|quiet_us| days_apart(seen_us, quiet_us) < days_apart(seen_us, first_us)) {
            return Some((seen_us, first_us));
        }
        seen_us = seen_us.max(last_us);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR_US: i64 = DAY_US / 24;

    /// The problem was seen at hour 0, and is found again in each of `found_h`.
    fn is_back(inputs_h: impl IntoIterator<Item = i64>, found_h: &[i64]) -> bool {
        let inputs_us: Vec<i64> = inputs_h.into_iter().map(|hour| hour * HOUR_US).collect();
        let periods: Vec<Span> = found_h.iter().map(|hour| Span::between(hour * HOUR_US, hour * HOUR_US)).collect();
        let noted_us = quiet_days(0, &[], &inputs_us[..inputs_us.len() / 2]);
        long_absence(0, &noted_us, &inputs_us[inputs_us.len() / 2..], &periods).is_some()
    }

    #[test]
    fn three_days_of_input_without_a_problem_end_it() {
        assert!(is_back([23, 49, 71], &[95]));
        assert!(is_back(0..200, &[24, 130]), "one run can hold the end of a problem and its return");
        assert!(!is_back(0..200, &[73]), "a weekend");
        assert!(!is_back([24, 500, 501, 502], &[524]), "an outage");
        assert!(!is_back(0..200, &[24, 48, 72, 96, 120]), "logs that arrive after the snapshots of their days");
    }
}
