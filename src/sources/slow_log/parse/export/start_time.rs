//! Whether `start_time` in `mysql.slow_log` is a statement's start or its end.
//!
//! MySQL writes the end there, and so did MariaDB before its releases of February 2024. An export names no version, so
//! its rows must tell.

use std::io;

use super::{Assumed, Entry};
use crate::measures::SECOND_US;
use crate::sources::slow_log::parse::event::Stamp;

/// The rows that decide are held in memory, up to this much.
const SAMPLED_BYTES: usize = 16 << 20;
/// The time and the duration are read from different clocks, a moment apart.
const CLOCK_TOLERANCE_US: i64 = 1000;
/// Sessions race to write their rows, so those that end this close together can come in either order.
const RACE_US: i64 = 50_000;
/// Fewer rows than this can be out of order, or end together, by chance.
const MIN_TELLING_ROWS: usize = 3;
/// A lock passes from one waiter to the next in one of these times, by how long each holds it.
const HANDOVERS_US: [i64; 3] = [1000, 10_000, 100_000];
/// A pattern decides only if chance would give it less often than this.
const MAX_CHANCE: f64 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Start,
    End,
}

/// A row of `mysql.slow_log`.
#[derive(Clone, Copy, Debug)]
pub struct Execution {
    pub session: Option<u64>,
    pub start_time: Stamp,
    pub duration_us: i64,
    /// The meaning on today's releases of the server that has the export's columns.
    pub usual_meaning: Meaning,
}

impl Execution {
    fn end_us(&self, meaning: Meaning) -> i64 {
        self.start_time.us + if meaning == Meaning::Start { self.duration_us } else { 0 }
    }

    fn tolerance_us(&self, exact_us: i64) -> i64 {
        if self.start_time.whole_second { SECOND_US } else { exact_us }
    }
}

/// Gives each row of `mysql.slow_log` its end, and leaves other entries as they are.
pub fn settled<'a>(
    mut entries: impl Iterator<Item = io::Result<Entry>> + Send + 'a,
) -> impl Iterator<Item = io::Result<Entry>> + Send + 'a {
    let mut sample = Vec::new();
    let mut bytes = 0;
    while bytes < SAMPLED_BYTES
        && let Some(entry) = entries.next()
    {
        let may_tell = |entry: &&Entry| entry.execution.is_some() || entry.text.is_empty();
        bytes +=
            entry.as_ref().ok().filter(may_tell).map_or(SAMPLED_BYTES, |entry| size_of::<Entry>() + entry.text.len());
        sample.push(entry);
    }
    let executions: Vec<Execution> = sample.iter().flatten().filter_map(|entry| entry.execution).collect();
    let shown = by_sessions(&executions).or_else(|| by_order(&executions)).or_else(|| by_coincidence(&executions));
    let settle = move |entry: Entry| {
        let Some(execution) = entry.execution else { return entry };
        let time = Stamp { us: execution.end_us(shown.unwrap_or(execution.usual_meaning)), ..execution.start_time };
        let start_time = shown.is_none().then_some(execution.usual_meaning);
        Entry { time: Some(time), assumed: Assumed { start_time, ..entry.assumed }, ..entry }
    };
    sample.into_iter().chain(entries).map(move |entry| entry.map(settle))
}

fn only_one(fits_start: bool, fits_end: bool) -> Option<Meaning> {
    (fits_start != fits_end).then_some(if fits_start { Meaning::Start } else { Meaning::End })
}

/// A session runs one statement at a time, so the wrong meaning can make its statements overlap.
fn by_sessions(executions: &[Execution]) -> Option<Meaning> {
    let mut executions: Vec<_> = executions.iter().filter(|execution| execution.session.is_some()).collect();
    executions.sort_by_key(|execution| (execution.session, execution.start_time.us));
    let mut fits_start = true;
    let mut fits_end = true;
    for pair in executions.chunk_by(|one, other| one.session == other.session).flat_map(|session| session.windows(2)) {
        let room_us = pair[1].start_time.us - pair[0].start_time.us + pair[0].tolerance_us(CLOCK_TOLERANCE_US);
        fits_start &= pair[0].duration_us <= room_us;
        fits_end &= pair[1].duration_us <= room_us;
    }
    only_one(fits_start, fits_end)
}

/// The server writes a row when its statement ends. So times that are out of order are starts if their ends are in
/// order. Times that are in order tell nothing, as the export may have been sorted.
fn by_order(executions: &[Execution]) -> Option<Meaning> {
    let steps_back = |meaning, direction: i64| {
        let step_us = |pair: &[Execution]| direction * (pair[1].end_us(meaning) - pair[0].end_us(meaning));
        executions.windows(2).filter(|pair| step_us(pair) < -pair[0].tolerance_us(RACE_US)).count()
    };
    let is_in_order_of_ends = |direction: i64| {
        let is_sorted_by_duration = executions.is_sorted_by_key(|execution| direction * execution.duration_us);
        !is_sorted_by_duration
            && steps_back(Meaning::End, direction) >= MIN_TELLING_ROWS
            && steps_back(Meaning::Start, direction) == 0
    };
    [1, -1].into_iter().any(is_in_order_of_ends).then_some(Meaning::Start)
}

/// Statements that wait for one lock end together, and those of one schedule start together. Under the right meaning,
/// their durations lead from different times to that one moment. Under the wrong one, they lead to no real moment.
fn by_coincidence(executions: &[Execution]) -> Option<Meaning> {
    let converges = |direction: i64| {
        let other_end = |row: &Execution| (row.start_time.us + direction * row.duration_us, row.start_time.us);
        let mut moments: Vec<_> = executions.iter().map(other_end).collect();
        moments.sort_unstable();
        let is_coarse = executions.iter().all(|execution| execution.start_time.whole_second);
        let gaps_us = if is_coarse { &[SECOND_US][..] } else { &HANDOVERS_US };
        gaps_us.iter().any(|&gap_us| has_convergence(&moments, gap_us))
    };
    only_one(converges(1), converges(-1))
}

/// `moments` has each row's other end and its stated time, in the order of the former.
fn has_convergence(moments: &[(i64, i64)], gap_us: i64) -> bool {
    moments.chunk_by(|one, next| next.0 - one.0 <= gap_us).filter(|group| group.len() >= MIN_TELLING_ROWS).any(
        |group| {
            let moment_us = group[0].0;
            let width_us = (group[group.len() - 1].0 - moment_us).max(gap_us);
            // Rows whose stated times are as close as their other ends would be close under either meaning.
            let mut stated_us: Vec<i64> = group.iter().map(|&(_, stated_us)| stated_us).collect();
            stated_us.sort_unstable();
            stated_us.dedup_by(|next_us, kept_us| *next_us - *kept_us <= width_us);
            let spread_us = stated_us[stated_us.len() - 1] - stated_us[0];
            let count_before = |end_us| moments.partition_point(|moment| moment.0 < end_us);
            let nearby = count_before(moment_us + spread_us) - count_before(moment_us - spread_us);
            let chance_of_neighbour = nearby as f64 * gap_us as f64 / spread_us.max(1) as f64;
            stated_us.len() >= MIN_TELLING_ROWS
                && moments.len() as f64 * chance_of_neighbour.powi(stated_us.len() as i32 - 1) < MAX_CHANCE
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn execution(time_us: i64, duration_us: i64) -> Execution {
        let start_time = Stamp { us: time_us, whole_second: false };
        Execution { session: None, start_time, duration_us, usual_meaning: Meaning::End }
    }

    #[test]
    fn unrelated_statements_decide_nothing_at_any_pace() {
        let random = |seed: i64, below: i64| (xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) >> 1) as i64 % below;
        for (rows, span_s) in [(5, 10), (30, 20), (300, 60), (300, 86_400), (5000, 600), (5000, 20_000)] {
            for round in 0..10 {
                let row = |row: i64| {
                    let seed = 2 * (round * rows + row);
                    execution(random(seed, span_s * SECOND_US), random(seed + 1, 10 * SECOND_US))
                };
                let executions: Vec<_> = (0..rows).map(row).collect();
                assert_eq!(by_order(&executions).or(by_coincidence(&executions)), None, "{rows} in {span_s} s");
            }
        }
    }

    #[test]
    fn times_out_of_order_are_starts_if_their_ends_are_in_order() {
        let ends_and_durations_s = [(10, 1), (12, 7), (15, 2), (16, 9), (19, 1), (23, 8), (24, 2)];
        let mut executions =
            ends_and_durations_s.map(|(end, length)| execution((end - length) * SECOND_US, length * SECOND_US));
        assert_eq!(by_order(&executions), Some(Meaning::Start));
        executions.reverse();
        assert_eq!(by_order(&executions), Some(Meaning::Start));
        executions.sort_by_key(|execution| execution.start_time.us);
        assert_eq!(by_order(&executions), None);
    }

    #[test]
    fn statements_that_start_together_show_that_the_time_is_their_end() {
        let executions = [3, 7, 12, 20].map(|length| execution(length * SECOND_US + 200 * length, length * SECOND_US));
        assert_eq!(by_coincidence(&executions), Some(Meaning::End));
    }
}
