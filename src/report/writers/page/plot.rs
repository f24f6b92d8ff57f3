//! A bar chart as the template draws it.

use std::fmt::Write;

/// An SVG path of upright lines, in a plot that is as wide as there are values and 100 high.
pub fn bars(values: &[u64], top: u64) -> String {
    let mut path = String::new();
    for (position, &value) in values.iter().enumerate().filter(|&(_, &value)| value > 0) {
        _ = write!(path, "M{position}.5 100v-{:.0}", height(value, top).max(2.0));
    }
    path
}

fn height(value: u64, top: u64) -> f64 {
    100.0 * value as f64 / top.max(1) as f64
}

/// A value that the bars should stay under, and what it stands for.
pub struct Limit {
    pub value: u64,
    pub label: String,
}

pub struct Plot {
    pub bars: String,
    /// The value at the upper edge, as text. The lower edge is 0.
    pub top: String,
    /// The limit line's distance from the upper edge, and its label.
    pub limit: Option<(String, String)>,
}

impl Plot {
    /// The plot is at least `least_top` high, so that noise does not look like trouble.
    pub fn new(values: &[u64], least_top: u64, limit: Option<Limit>, text: impl Fn(u64) -> String) -> Self {
        let top = values.iter().copied().chain(limit.as_ref().map(|limit| limit.value)).fold(least_top, u64::max);
        let limit = limit.map(|limit| (format!("{:.1}", 100.0 - height(limit.value, top)), limit.label));
        Self { bars: bars(values, top), top: text(top), limit }
    }
}

pub struct Chart {
    pub title: &'static str,
    /// The highest value and its time. The script shows the value under the cursor in its place.
    pub reading: String,
    pub peak_position: usize,
    pub plot: Plot,
    /// A path that shades the periods of the problems.
    pub marks: String,
    /// Each bar's value as text, joined by `|`.
    pub values: String,
}

/// Charts with one time axis and one cursor.
pub struct ChartGroup {
    pub label: String,
    pub note: String,
    /// Each bar's time.
    pub times: Vec<String>,
    pub charts: Vec<Chart>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_values_stay_low_and_the_limit_is_always_in_view() {
        let plot = |limit| Plot::new(&[10, 0], 100, limit, |value| value.to_string());
        assert_eq!((&*plot(None).bars, &*plot(None).top), ("M0.5 100v-10", "100"));
        let limited = |value| plot(Some(Limit { value, label: String::new() }));
        assert_eq!(limited(25).limit.unwrap().0, "75.0");
        assert_eq!((&*limited(200).bars, &*limited(200).top), ("M0.5 100v-5", "200"));
    }
}
