//! Figures with their intervals, laid out on one axis.

use serde::Serialize;

use crate::render::scores::{Digits, Figure, ScoreText};

/// Positions are percentages of the axis.
#[derive(Serialize)]
pub(super) struct Plot {
    ticks: Vec<(f64, String)>,
    zero: Option<f64>,
    /// For each figure: its low end, estimate and high end, and whether that is clearly bad or good.
    bars: Vec<([f64; 3], &'static str)>,
}

fn widest(figures: &[Figure]) -> f64 {
    figures.iter().map(|figure| figure.interval.low.abs().max(figure.interval.high.abs())).fold(0.0, f64::max)
}

/// The least round number that is at least this size, and whose half is round too.
fn round_reach(size: f64) -> f64 {
    let magnitude = 10_f64.powf(size.log10().floor());
    let mut round = [1.0, 2.0, 4.0, 6.0, 10.0].into_iter().map(|factor| factor * magnitude);
    round.find(|reach| *reach >= size).unwrap_or(size)
}

impl Plot {
    pub(super) fn of_pass_rates(figures: &[Figure], is_change: bool) -> Self {
        let reach = round_reach(widest(figures).clamp(0.02, 1.0));
        let label = |share: f64| match (share * 100.0).round() as i32 {
            points if !is_change => format!("{points}%"),
            0 => "0".to_owned(),
            points => format!("{points:+}"),
        };
        Self::new(figures, if is_change { [-reach, reach] } else { [0.0, 1.0] }, is_change.then_some(1.0), label)
    }

    pub(super) fn of_score(score: &ScoreText) -> Self {
        let width = score.range.map_or(1.0, |[least, most]| most - least);
        let reach = round_reach(widest(&score.figures).max(width / 50.0));
        if !score.is_paired {
            let [from, to] = score.range.unwrap_or([0.0, reach]);
            return Self::new(&score.figures, [from, to], None, |value| Digits::of(to - from, 0.0).plain(value));
        }
        let digits = Digits::of(width, reach / 2.0);
        let label = |change: f64| if change.abs() < reach / 100.0 { "0".to_owned() } else { digits.signed(change) };
        Self::new(&score.figures, [-reach, reach], Some(if score.lower_is_better { -1.0 } else { 1.0 }), label)
    }

    /// For a plot of changes, `good_sign` is that of a change for the better.
    fn new(figures: &[Figure], [from, to]: [f64; 2], good_sign: Option<f64>, label: impl Fn(f64) -> String) -> Self {
        let position = |value: f64| ((value - from) / (to - from) * 1000.0).round().clamp(0.0, 1000.0) / 10.0;
        let tick = |step: u8| (f64::from(step) * 25.0, label(from + (to - from) * f64::from(step) / 4.0));
        let bar = |Figure { interval, cases, .. }: &Figure| {
            let ends = good_sign.filter(|_| *cases > 1).map(|sign| [interval.low * sign, interval.high * sign]);
            let tone = match ends {
                Some([one, other]) if one.max(other) < 0.0 => "bad",
                Some([one, other]) if one.min(other) > 0.0 => "good",
                _ => "plain",
            };
            ([interval.low, interval.estimate, interval.high].map(position), tone)
        };
        Self {
            ticks: (0..=4).map(tick).collect(),
            zero: good_sign.and(Some(50.0)),
            bars: figures.iter().map(bar).collect(),
        }
    }
}
