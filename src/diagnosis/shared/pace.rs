//! Whether a task keeps failing, from the times of its failures alone. A log does not show the runs that succeed.

use crate::diagnosis::prelude::*;
use crate::sources::application::log::Burst;

/// Two failures can be one passing fault.
pub const LEAST_IN_A_ROW: u64 = 3;
/// Several triggers of one task fail at no common pace, and so many in a minute are no rare failures of a usual schedule.
const LEAST_IN_A_MINUTE: u64 = 10;
const MINUTE_US: i64 = 60 * SECOND_US;
/// Failures at random also fall in step now and then. A few in step count only if chance would give them this seldom.
const GREATEST_CHANCE: f64 = 0.001;

/// The periods that people give a schedule, for a log without a snapshot.
pub fn usual_periods_us() -> impl Iterator<Item = i64> {
    const PARTS_OF_SIXTY: [i64; 11] = [1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30];
    const HOURS: [i64; 9] = [1, 2, 3, 4, 6, 8, 12, 24, 7 * 24];
    let in_seconds =
        PARTS_OF_SIXTY.into_iter().flat_map(|part| [part, part * 60]).chain(HOURS.map(|hours| hours * 3600));
    in_seconds.map(|seconds| seconds * SECOND_US)
}

pub struct Streak {
    pub failures: u64,
    pub period_us: i64,
}

/// A run fails a varying time after its start: by a second or two, or by minutes in a nightly job.
fn tolerance_us(period_us: i64) -> i64 {
    (period_us / 50).max(2 * SECOND_US).min(period_us / 4)
}

/// The longest series of failures that follow each other at one of the periods. `moments` are oldest first.
pub fn streak(moments: &[Burst], periods_us: &[i64]) -> Option<Streak> {
    let mut times_us: Vec<i64> = moments.iter().filter_map(|moment| moment.span.first()).collect();
    // Two nodes, or two triggers, may run the task at the same time.
    times_us.dedup_by(|later, earlier| *later - *earlier < SECOND_US / 2);
    let gaps_us: Vec<i64> = times_us.array_windows().map(|[earlier, later]| later - earlier).collect();
    let mean_gap_us = gaps_us.iter().sum::<i64>().checked_div(gaps_us.len() as i64)?;
    let at_period = |&period_us: &i64| {
        let fits = |gap_us: &i64| (gap_us - period_us).abs() <= tolerance_us(period_us);
        let in_a_row = gaps_us.split(|gap_us| !fits(gap_us)).map(<[_]>::len).max()?;
        let is_usual = 2 * gaps_us.iter().filter(|gap_us| fits(gap_us)).count() >= gaps_us.len();
        let chance_of_fit = (2 * tolerance_us(period_us)) as f64 / mean_gap_us as f64;
        let is_no_chance = gaps_us.len() as f64 * chance_of_fit.powi(in_a_row as i32) < GREATEST_CHANCE;
        let failures = in_a_row as u64 + 1;
        let deviation_us: i64 =
            gaps_us.iter().filter(|gap_us| fits(gap_us)).map(|gap_us| (gap_us - period_us).abs()).sum();
        (failures >= LEAST_IN_A_ROW && (is_usual || is_no_chance))
            .then_some((Streak { failures, period_us }, deviation_us))
    };
    periods_us
        .iter()
        .filter_map(at_period)
        .max_by_key(|(streak, deviation_us)| (streak.failures, -deviation_us))
        .map(|(streak, _)| streak)
}

/// The most failures within a minute, if those are many. A log without times is taken for one minute.
pub fn crowd(moments: &[Burst]) -> Option<u64> {
    let in_a_minute = |moment: &Burst| moment.count / moment.span.length_us().div_ceil(MINUTE_US.unsigned_abs()).max(1);
    let mut oldest = 0;
    let mut sum = 0;
    let mut most = 0;
    for moment in moments {
        sum += in_a_minute(moment);
        while moments[oldest].span.first().map(|first_us| first_us + MINUTE_US) < moment.span.first() {
            sum -= in_a_minute(&moments[oldest]);
            oldest += 1;
        }
        most = sum.max(most);
    }
    (most >= LEAST_IN_A_MINUTE).then_some(most)
}

/// The errors that the workers log without a stack trace, if they come as a failing task's would. A table of runs tells
/// what they are.
pub fn unexplained_errors(evidence: &Evidence, cluster: &Cluster) -> Option<Burst> {
    let mut moments: Vec<Burst> =
        cluster.nodes.iter().filter_map(|node| node.log.moments.get(&Sign::WorkerError)).flatten().copied().collect();
    moments.sort_by_key(|moment| moment.span.first());
    let has_runs =
        evidence.snapshots.last().and_then(|snapshot| snapshot.runs.as_ref()).is_some_and(|runs| !runs.is_empty());
    let recur = || streak(&moments, &Vec::from_iter(usual_periods_us())).is_some() || crowd(&moments).is_some();
    (!has_runs && recur()).then(|| Burst::sum(&moments))
}
