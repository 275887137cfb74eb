//! Cost against quality, with a point for each column.

use serde::Serialize;

use super::badges::{self, Place, letter};
use crate::explain::compare::{Column, Comparison};
use crate::render::scores::Digits;
use crate::render::{Shield, units};
use crate::stats::Interval;

/// Positions are percentages, from the left and from the top.
#[derive(Serialize)]
pub(super) struct Plot {
    /// What the height stands for.
    quality: String,
    rates: Vec<(f64, String)>,
    costs: Vec<(f64, String)>,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Point {
    letter: String,
    name: String,
    x: f64,
    y: f64,
    /// Where its letter stands, which is beside it where that would hide another.
    badge: Place,
    low: f64,
    high: f64,
    tone: &'static str,
}

/// Where all pass equally often, it is the first score that tells them apart, and so that is plotted.
pub(super) fn plot(Comparison { columns, best, scores, .. }: &Comparison, shield: Shield) -> Plot {
    let are_rates_equal = columns.iter().all(|column| column.pass_rate.share() == columns[0].pass_rate.share());
    let score = scores.iter().find(|score| !score.is_preference && are_rates_equal);
    // As a share of the way from the worst to the best.
    let quality = |column: &Column| {
        let Some(score) = score else { return column.interval };
        let Interval { estimate, low, high } = column.measures.scores.get(&score.name)?.interval?;
        let [estimate, low, high] = [estimate, low, high].map(|value| (value - score.worst()).abs() / score.width());
        Some(Interval { estimate, low: low.min(high), high: low.max(high) })
    };
    let label = |share: f64| match score {
        Some(score) => Digits::of(score.width(), 0.0)
            .plain(score.worst() + share * (score.range[0] + score.range[1] - 2.0 * score.worst())),
        None => format!("{:.0}%", share * 100.0),
    };
    let placed = || {
        columns
            .iter()
            .enumerate()
            .filter_map(|(index, column)| Some((index, column, column.cost_per_sample_usd? * 1000.0, quality(column)?)))
    };
    let quarter = placed().map(|(_, _, cost, _)| cost * 1.05 / 4.0).fold(0.001, f64::max);
    let magnitude = 10_f64.powf(quarter.log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0]
        .map(|factor| factor * magnitude)
        .into_iter()
        .find(|step| *step >= quarter)
        .unwrap_or(quarter);
    let lowest = placed().map(|(.., interval)| interval.low).fold(1.0, f64::min);
    let floor = [0.8, 0.6, 0.2].into_iter().find(|floor| *floor <= lowest).unwrap_or(0.0);
    let height = |share: f64| ((1.0 - share) / (1.0 - floor) * 1000.0).round() / 10.0;
    let quarters = || (0..=4).map(f64::from);
    let points = placed().map(|(index, column, cost, interval)| Point {
        letter: letter(index),
        name: shield.short(&column.name()),
        x: (cost / step * 250.0).round() / 10.0,
        y: height(interval.estimate),
        badge: Place::default(),
        low: height(interval.low),
        high: height(interval.high),
        tone: match column.is_measurably_worse() {
            true => "bad",
            false if *best == Some(index) => "good",
            false => "plain",
        },
    });
    let mut points: Vec<Point> = points.collect();
    let places: Vec<Place> = points.iter().map(|point| Place { x: point.x, y: point.y }).collect();
    for (point, badge) in points.iter_mut().zip(badges::spread(&places)) {
        point.badge = badge;
    }
    Plot {
        quality: score.map_or("the pass rate".to_owned(), |score| shield.short(&score.name)),
        rates: quarters().map(|at| (at * 25.0, label(1.0 - at / 4.0 * (1.0 - floor)))).collect(),
        costs: quarters().map(|at| (at * 25.0, units::dollars(at * step))).collect(),
        points,
    }
}
