//! The forecasts in words.

use serde::Serialize;

use crate::lang::{Lang, say};
use crate::tracking::forecast::Forecast;
use crate::tracking::trend::{Measure, Point};
use crate::wording::{counted, duration, join_present};

#[derive(Serialize)]
pub struct ForecastRow<'a> {
    #[serde(flatten)]
    pub forecast: &'a Forecast,
    pub summary: String,
}

impl<'a> ForecastRow<'a> {
    pub fn new(forecast: &'a Forecast, lang: Lang) -> Self {
        let Forecast { first: Point { day: since, value: from, .. }, limit, day, .. } = forecast;
        let Point { day: until, value: to, .. } = forecast.last;
        let left = counted(forecast.days_left, "day", lang);
        let summary = match forecast.measure {
            Measure::PeakConnections => say!(
                lang,
                "The busiest host's peak grew from {from:.1} connections on {since} to {to:.1} on {until}. At this rate it will fill a pool of {limit} in about {left}, around {day}.",
                "最繁忙主机的连接数峰值由 {since} 的 {from:.1} 增至 {until} 的 {to:.1}。照此速度，约 {left} 天后（{day} 前后）将占满 {limit} 个连接的连接池。",
            ),
            _ => say!(
                lang,
                "The poll's time grew from {from} on {since} to {to} on {until}. At this rate it will reach {limit} in about {left}, around {day}.",
                "轮询耗时由 {since} 的 {from} 增至 {until} 的 {to}。照此速度，约 {left} 天后（{day} 前后）将达到 {limit}。",
                from = duration((from * 1e3) as u64),
                to = duration((to * 1e3) as u64),
                limit = duration((limit * 1e3) as u64),
            ),
        };
        Self { forecast, summary }
    }

    pub fn line(&self, lang: Lang) -> String {
        let place = join_present(&[&self.forecast.server, &self.forecast.database], " ");
        join_present(&[&place, &self.summary], lang.colon())
    }
}
