//! The numbers that sum a suite up: its pass rate, the same by tag, and what a sample takes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::render::{Shield, units};
use crate::report::{Head, first_pairs};
use crate::review::SuiteReview;
use crate::stats::{Interval, Paired, Rate};

/// A pass rate, or its change, for all cases or for those of one tag.
#[derive(Serialize)]
pub(super) struct Measure {
    pub(super) tag: Option<String>,
    pub(super) cases: u32,
    /// As in `85% -> 82.5%`.
    pub(super) rates: String,
    /// As in `-2.5 points (95% interval -6.1 to +1.0)`.
    pub(super) spread: String,
    pub(super) interval: Interval,
    pub(super) has_moved: bool,
}

impl Measure {
    fn of_change(tag: Option<String>, paired: Paired) -> Option<Self> {
        let (interval, Paired { pairs, both_pass, worse, better }) = (paired.change()?, paired);
        let [estimate, low, high] = [interval.estimate, interval.low, interval.high].map(|share| share * 100.0);
        Some(Self {
            tag,
            cases: pairs,
            rates: format!(
                "{} -> {}",
                units::percent(both_pass + worse, pairs),
                units::percent(both_pass + better, pairs)
            ),
            spread: format!("{estimate:+.1} points (95% interval {low:+.1} to {high:+.1})"),
            interval,
            has_moved: worse != better,
        })
    }

    fn of_rate(tag: Option<String>, rate: Rate) -> Option<Self> {
        let interval = rate.interval()?;
        let spread = format!("(95% interval {:.1}% to {:.1}%)", interval.low * 100.0, interval.high * 100.0);
        let rates = units::percent(rate.passed, rate.of);
        Some(Self { tag, cases: rate.of, rates, spread, interval, has_moved: !rate.is_all() })
    }
}

/// The whole suite, and then its tags, the worst first.
pub(super) fn measures(suite: &SuiteReview, shield: Shield) -> Vec<Measure> {
    let name = |tag: &str| Some(crate::text::clip(&shield.text(tag), 40).into());
    let results = suite.results();
    let whole;
    let mut tags: Vec<Measure>;
    if results.baseline().is_some() {
        whole = Measure::of_change(None, first_pairs(&results.cases));
        tags = results.by_tag().into_iter().filter_map(|(tag, paired)| Measure::of_change(name(tag), paired)).collect();
    } else {
        let mut of_all = Rate::default();
        let mut by_tag = BTreeMap::<&str, Rate>::new();
        for case in &results.cases {
            let Some(passed) = case.candidate.and_then(|observed| observed.first.passed()) else { continue };
            of_all.count(passed);
            for tag in case.labels.distinct_tags() {
                by_tag.entry(tag).or_default().count(passed);
            }
        }
        whole = Measure::of_rate(None, of_all);
        tags = by_tag.into_iter().filter_map(|(tag, rate)| Measure::of_rate(name(tag), rate)).collect();
    }
    tags.sort_by(|a, b| a.interval.estimate.total_cmp(&b.interval.estimate));
    whole.into_iter().chain(tags).collect()
}

/// The mean over a first pass.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PerSample {
    tokens: Option<f64>,
    cost_usd: Option<f64>,
    latency_ms: Option<f64>,
}

impl PerSample {
    pub(super) fn of(head: &Head) -> Self {
        let pass = head.summary.first_pass;
        let mean = |sum: f64| pass.mean(sum);
        let has_usage = pass.usage.total_tokens > 0;
        Self {
            tokens: mean(pass.usage.total_tokens as f64).filter(|_| has_usage),
            cost_usd: pass.cost_usd.and_then(mean).filter(|_| has_usage),
            latency_ms: mean(pass.latency_ms as f64).filter(|_| !head.replayed),
        }
    }
}

/// As in `412 -> 430 tokens (+4%), 1.2 s -> 1.3 s (+8%)`.
pub(super) fn per_sample(suite: &SuiteReview) -> Option<String> {
    let (before, now) = (PerSample::of(suite.results().baseline()?), PerSample::of(&suite.results().candidate));
    let part = |before: Option<f64>, now: Option<f64>, show: &dyn Fn(f64) -> String, unit: &str| {
        let (before, now) = before.zip(now)?;
        let percent = ((now / before - 1.0) * 100.0).round();
        let change = if percent.is_finite() && percent != 0.0 { format!(" ({percent:+}%)") } else { String::new() };
        Some(format!("{} -> {}{unit}{change}", show(before), show(now)))
    };
    let parts = [
        part(before.tokens, now.tokens, &|tokens| units::thousands(tokens.round() as u64), " tokens"),
        part(before.cost_usd, now.cost_usd, &units::dollars, ""),
        part(before.latency_ms, now.latency_ms, &|time| units::duration(time.round() as u64), ""),
    ];
    parts.into_iter().flatten().reduce(|so_far, part| format!("{so_far}, {part}"))
}

pub(super) fn reach(suite: &SuiteReview) -> Option<String> {
    let broad = suite.results().broad.filter(|broad| broad.tested.pairs > 0)?;
    Some(match broad.visible_drop {
        Some(drop) => format!("a broad drop of {:.0} points or more", (drop * 100.0 - 1e-9).ceil()),
        None => "no broad drop, with so few cases".to_owned(),
    })
}
