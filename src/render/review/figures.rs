//! The numbers that sum a suite up: its pass rate, the same by tag, and what a sample takes.

use crate::render::scores::{Digits, Figure};
use crate::render::{Shield, units};
use crate::report::{PairedCase, first_pairs};
use crate::review::{LeftOutCases, PerSample, SuiteReview};
use crate::stats::Paired;
use crate::text::count;

impl Figure {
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
}

/// The whole suite, and then its tags, the worst first.
pub(super) fn pass_rates(suite: &SuiteReview, shield: Shield) -> Vec<Figure> {
    let name = |tag: &str| Some(crate::text::clip(&shield.text(tag), 40).into());
    let results = suite.results();
    let mut whole;
    let mut tags: Vec<Figure>;
    if results.whole_baseline().is_some() {
        whole = Figure::of_change(None, first_pairs(&results.cases));
        tags = results.by_tag().into_iter().filter_map(|(tag, paired)| Figure::of_change(name(tag), paired)).collect();
    } else {
        let todays = results.cases.iter().filter(|case| !case.is_removed);
        (whole, tags) =
            Figure::of_pass_rates(todays.filter_map(|case| Some((&*case.labels, case.candidate.as_ref()?))), shield);
    }
    tags.sort_by(|a, b| a.interval.estimate.total_cmp(&b.interval.estimate));
    let known_failures =
        results.cases.iter().filter(|case| case.is_known_failure() && case.candidate.is_some()).count();
    if let Some(whole) = whole.as_mut().filter(|_| known_failures > 0 && results.whole_baseline().is_some()) {
        whole.spread += &format!(", without {}", count(known_failures, "known failure"));
    }
    whole.into_iter().chain(tags).collect()
}

/// As in `412 -> 430 tokens (+4%), 1.2 s -> 1.3 s (+8%)`.
pub(super) fn per_sample(suite: &SuiteReview) -> Option<String> {
    let (before, now) = (PerSample::of(suite.results().whole_baseline()?), PerSample::of(&suite.results().candidate));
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

/// For the headline: how much more a sample takes, where that is so much that nobody would want to miss it.
pub(super) fn large_rises(suite: &SuiteReview) -> Vec<String> {
    let results = suite.results();
    let (before, now) = match results.whole_baseline() {
        Some(baseline) => (PerSample::of(baseline), PerSample::of(&results.candidate)),
        // The subject is the same, so only the edited cases themselves could differ.
        None if matches!(results.left_out, Some(LeftOutCases::Unedited(_))) => return Vec::new(),
        None => PerSample::of_pairs(&results.cases, results.candidate.replayed),
    };
    before.large_rises_to(now).map(|(noun, factor)| format!("{factor:.1} times the {noun}")).collect()
}

/// How much of the base is known, where that is not all of it.
pub(super) fn partial_base(suite: &SuiteReview) -> Option<String> {
    let results = suite.results();
    if results.baseline().is_none() || results.left_out.is_some() || results.whole_baseline().is_some() {
        return None;
    }
    let of_base = || results.cases.iter().filter(|case| case.baseline.is_some());
    let asked = of_base().filter(|case| !case.is_base_unasked()).count();
    let remembered = match of_base().filter(|case| case.is_base_unasked() && case.remembered.of > 0).count() {
        0 => String::new(),
        cases => format!(", and remembered for {cases}"),
    };
    Some(format!("asked about {}{remembered}; --base-pass full compares them all", count(asked, "case")))
}

pub(super) fn reach(suite: &SuiteReview) -> Option<String> {
    let broad = suite.results().broad?;
    let can_be_compared = |case: &PairedCase| case.first_pair().is_some() || case.lacks_only_the_base();
    if !suite.results().cases.iter().any(can_be_compared) {
        return None;
    }
    let mut parts = vec![match broad.visible_drop {
        Some(drop) => format!("a broad drop of {:.0} points or more", (drop * 100.0 - 1e-9).ceil()),
        None => "only single cases, with too few for a broad drop".to_owned(),
    }];
    for result in &suite.results().measures {
        // Where the two sides never differed, there is no noise to hide a fall.
        if let Some((score, fall)) = result.test.score().zip(result.visible_fall.filter(|fall| *fall > 1e-9)) {
            let is_possible = fall < score.width();
            let fall = if is_possible { Digits::of(score.width(), fall).plain(fall) } else { "no fall".to_owned() };
            parts.push(format!("{fall} in {}", score.name));
        }
    }
    Some(parts.join("; "))
}
