//! The geometry of the chart of live crashes.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use itertools::Itertools;

/// The plot is drawn in a box of this size, which the page stretches.
const SIZE: f64 = 100.0;

pub struct Chart {
    /// SVG points.
    pub line: String,
    pub first: NaiveDate,
    pub last: NaiveDate,
    pub top: u32,
    pub current: u32,
}

impl Chart {
    pub fn new(census: &BTreeMap<NaiveDate, u32>) -> Option<Self> {
        let ((&first, _), (&last, &current)) = (census.first_key_value()?, census.last_key_value()?);
        let peak = census.values().copied().max()?.max(1);
        let step = 10u32.pow(peak.ilog10());
        let top = (peak / step + 1) * step;
        let days = (last - first).num_days().max(1) as f64;
        let point =
            |x: f64, count: u32| format!("{x:.2},{:.2}", SIZE - SIZE * f64::from(count) / f64::from(top));
        let points =
            census.iter().map(|(&day, &count)| point(SIZE * (day - first).num_days() as f64 / days, count));
        Some(Self { line: points.chain([point(SIZE, current)]).join(" "), first, last, top, current })
    }
}
