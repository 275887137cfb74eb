//! Scores and labels, in the words that every view has for them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::style::{FAINT, paint};
use super::{Screen, Shield, units};
use crate::report::{Confusion, Head, LabelSummary, Labels, MeasureSummary, Observed, PreferenceCounts};
use crate::review::ScoreChange;
use crate::stats::{Interval, PairedMeans, Rate};
use crate::text::{clip, count};

const MAX_LABELS: usize = 12;
const MAX_CONFUSIONS: usize = 5;
pub(super) const NO_LABEL: &str = "(none)";

/// A mean or a pass rate, or its change, for all cases or for those of one tag.
#[derive(Serialize)]
pub(super) struct Figure {
    pub(super) tag: Option<String>,
    pub(super) cases: u32,
    /// As in `85% -> 82.5%`.
    pub(super) rates: String,
    /// As in `-2.5 points (95% interval -6.1 to +1.0)`.
    pub(super) spread: String,
    pub(super) interval: Interval,
    pub(super) has_moved: bool,
}

/// All of its text has passed the shield.
#[derive(Serialize)]
pub(super) struct ScoreText {
    pub(super) name: String,
    /// The whole suite, and then its tags, the worst first. Empty where no sample has it.
    pub(super) figures: Vec<Figure>,
    /// Whatever else a reader has to know of it.
    pub(super) remarks: Vec<String>,
    pub(super) is_paired: bool,
    pub(super) lower_is_better: bool,
    pub(super) range: Option<[f64; 2]>,
}

/// How the values of one score are written: with two digits for a range of 0 to 1, and more where a change needs them.
#[derive(Clone, Copy)]
pub(super) struct Digits(pub(super) usize);

impl Digits {
    pub(super) fn of(width: f64, change: f64) -> Self {
        let for_size = |size: f64, digits: f64| (digits - 1.0 - size.abs().log10().floor()).clamp(0.0, 8.0) as usize;
        let usual = for_size(width, 3.0);
        Self(if change.abs() < 1e-9 { usual } else { for_size(change, 1.0).clamp(usual, usual + 3) })
    }

    pub(super) fn of_score(score: &ScoreChange) -> Self {
        let size = score.whole.now.mean().unwrap_or_default().abs().max(1.0);
        let width = score.record.as_ref().map_or(size, |record| record.width());
        Self::of(width, score.whole.change.mean().unwrap_or_default())
    }

    pub(super) fn plain(self, value: f64) -> String {
        format!("{value:.0$}", self.0)
    }

    pub(super) fn signed(self, value: f64) -> String {
        // Adding zero turns -0 into 0.
        format!("{:+.1$}", value + 0.0, self.0)
    }

    /// As in `-0.13 (95% interval -0.18 to -0.08)`.
    pub(super) fn change(self, mean: f64, interval: Option<Interval>) -> String {
        let ends =
            |Interval { low, high, .. }| format!(" (95% interval {} to {})", self.signed(low), self.signed(high));
        // Pairs that all changed alike give an interval of no width, which would claim too much.
        let interval = interval.filter(|interval| interval.low < interval.high);
        format!("{}{}", self.signed(mean), interval.map(ends).unwrap_or_default())
    }
}

fn point(estimate: f64) -> Interval {
    Interval { estimate, low: estimate, high: estimate }
}

fn percent(share: f64) -> String {
    units::percent((share * 1e6).round() as u32, 1_000_000)
}

impl Figure {
    fn of_rate(tag: Option<String>, rate: Rate) -> Option<Self> {
        let interval = rate.interval()?;
        let spread = format!("(95% interval {:.1}% to {:.1}%)", interval.low * 100.0, interval.high * 100.0);
        let rates = units::percent(rate.passed, rate.of);
        Some(Self { tag, cases: rate.of, rates, spread, interval, has_moved: !rate.is_all() })
    }

    /// The first samples of a run that is compared with nothing: all of them, and each tag's, the worst first.
    pub(super) fn of_pass_rates<'a>(
        cases: impl Iterator<Item = (&'a Labels, &'a Observed)>,
        shield: Shield,
    ) -> (Option<Self>, Vec<Self>) {
        let mut of_all = Rate::default();
        let mut by_tag = BTreeMap::<&str, Rate>::new();
        for (labels, observed) in cases.filter(|(_, observed)| observed.tally.total() > 0) {
            // As in a run's totals, a case that got no grade has not passed. It says nothing about its tags.
            of_all.count(observed.first.passed() == Some(true));
            let Some(passed) = observed.first.passed() else { continue };
            for tag in labels.distinct_tags() {
                by_tag.entry(tag).or_default().count(passed);
            }
        }
        let of_tag = |(tag, rate): (&str, Rate)| Self::of_rate(Some(clip(&shield.text(tag), 40).into()), rate);
        let mut tags: Vec<Self> = by_tag.into_iter().filter_map(of_tag).collect();
        tags.sort_by(|a, b| a.interval.estimate.total_cmp(&b.interval.estimate));
        (Self::of_rate(None, of_all), tags)
    }

    fn of_mean(tag: Option<String>, cases: u32, mean: f64, interval: Option<Interval>, digits: Digits) -> Self {
        let ends =
            |Interval { low, high, .. }| format!("(95% interval {} to {})", digits.plain(low), digits.plain(high));
        let spread = interval.filter(|interval| interval.low < interval.high).map(ends).unwrap_or_default();
        Self {
            tag,
            cases,
            rates: digits.plain(mean),
            spread,
            interval: interval.unwrap_or(point(mean)),
            has_moved: true,
        }
    }

    fn of_means(tag: Option<String>, means: PairedMeans, score: &ScoreChange) -> Option<Self> {
        let digits = Digits::of_score(score);
        let now = means.now.mean()?;
        let cases = means.now.count();
        let (Some(before), Some(change)) = (means.before.mean(), means.change.mean()) else {
            if score.is_check {
                return Self::of_rate(tag, Rate { passed: (now * f64::from(cases)).round() as u32, of: cases });
            }
            let range = score.record.as_ref().map_or([f64::MIN, f64::MAX], |record| record.range);
            return Some(Self::of_mean(tag, cases, now, means.now.interval().map(|it| it.within(range)), digits));
        };
        let width = score.record.as_ref().map_or(if score.is_check { 1.0 } else { f64::MAX }, |record| record.width());
        let interval = means.change.interval().map(|interval| interval.within([-width, width]));
        let rates = if score.is_preference() {
            format!("old wins {}, new {}", percent(before), percent(now))
        } else if score.is_check {
            format!("{} -> {}", percent(before), percent(now))
        } else {
            format!("{} -> {}", digits.plain(before), digits.plain(now))
        };
        let spread = digits.change(change, interval);
        Some(Self {
            tag,
            cases,
            rates,
            spread,
            interval: interval.unwrap_or(point(change)),
            has_moved: change.abs() > 1e-9,
        })
    }
}

impl ScoreText {
    /// `head` is the candidate's, and `preferences` are a judge's counts, where it has compared the sides.
    pub(super) fn new(score: &ScoreChange, head: &Head, preferences: Option<PreferenceCounts>, shield: Shield) -> Self {
        let totals = &head.summary.measures;
        let summary = totals.scores.get(&score.name);
        let lower_is_better = score.record.as_ref().is_some_and(|record| record.lower_is_better);
        // The summary has every sample of a run with repeats, and the cases only their first.
        let whole = match (summary, totals.named_checks.get(&score.name)) {
            _ if score.is_paired() => Figure::of_means(None, score.whole, score),
            (Some(summary), _) => summary
                .mean
                .map(|mean| Figure::of_mean(None, summary.samples, mean, summary.interval, Digits::of_score(score))),
            (None, rate) => rate.and_then(|rate| Figure::of_rate(None, *rate)),
        };
        let of_tag = |(tag, means): (&String, &PairedMeans)| {
            Figure::of_means(Some(clip(&shield.text(tag), 40).into()), *means, score)
        };
        let mut tags: Vec<Figure> = score.by_tag.iter().filter_map(of_tag).collect();
        tags.sort_by(|a, b| a.interval.estimate.total_cmp(&b.interval.estimate));
        if lower_is_better {
            tags.reverse();
        }

        let mut remarks = Vec::new();
        match preferences {
            Some(counts) => remarks.push(preference_counts(counts)),
            None if score.is_preference() => {
                remarks.push("a preference has nothing to compare here; `ci` and `compare` use it".to_owned());
            }
            None if lower_is_better => remarks.push("lower is better".to_owned()),
            None => {}
        }
        if let Some(summary) = summary.filter(|summary| summary.unscored > 0) {
            let cause = shield.short(summary.unscored_because.as_deref().unwrap_or_default());
            remarks.push(format!(
                "{} not scored, and not in the mean: {cause}",
                count(summary.unscored as usize, "sample")
            ));
        }
        if let Some(summary) = summary.filter(|summary| summary.unreadable > 0) {
            let cause = shield.short(summary.unreadable_because.as_deref().unwrap_or_default());
            remarks.push(format!("nothing to measure in {}: {cause}", count(summary.unreadable as usize, "answer")));
        }
        Self {
            name: clip(&shield.text(&score.name), 40).into(),
            figures: whole.into_iter().chain(tags).collect(),
            remarks,
            is_paired: score.is_paired(),
            lower_is_better,
            range: score.record.as_ref().map(|record| record.range).or(score.is_check.then_some([0.0, 1.0])),
        }
    }

    /// Its lines in a terminal, each with its label.
    pub(super) fn lines(&self, max_tags: usize) -> Vec<(String, String)> {
        let moved = self.figures.iter().filter(|figure| figure.tag.is_none() || figure.has_moved).take(1 + max_tags);
        let line = |figure: &Figure| {
            let label = figure.tag.as_ref().map(|tag| format!("  tag {tag}")).unwrap_or_default();
            (label, format!("{}   {}", figure.rates, figure.spread))
        };
        let mut lines: Vec<_> = moved.map(line).collect();
        let after_the_whole = lines.len().min(1);
        lines.splice(
            after_the_whole..after_the_whole,
            self.remarks.iter().map(|remark| (String::new(), remark.clone())),
        );
        if let Some((label, _)) = lines.first_mut() {
            label.clone_from(&self.name);
        }
        lines
    }
}

pub(super) fn preference_counts(counts: PreferenceCounts) -> String {
    let PreferenceCounts { old_wins, new_wins, ties, equal, contradictions, lost } = counts;
    let mut parts = vec![format!("old won {old_wins}, new {new_wins}")];
    parts.extend((ties > 0).then(|| format!("{ties} tied")));
    parts.extend((equal > 0).then(|| format!("{equal} equal")));
    parts.extend((lost > 0).then(|| format!("{lost} without a verdict")));
    let mut text = parts.join(", ");
    if counts.judged() > 0 {
        text += &format!("; the judge contradicted itself on {}", units::percent(contradictions, counts.judged()));
    }
    text
}

/// A suite's labels. All of its text has passed the shield.
#[derive(Serialize)]
pub(super) struct LabelsText {
    pub(super) macro_f1: String,
    /// The worst first.
    pub(super) rows: Vec<LabelRow>,
    pub(super) labels_left_out: usize,
    /// The commonest first, as in `billing as fraud`, each with its count.
    pub(super) confusions: Vec<(String, String)>,
}

#[derive(Serialize)]
pub(super) struct LabelRow {
    pub(super) label: String,
    pub(super) precision: String,
    pub(super) recall: String,
    pub(super) f1: String,
    pub(super) support: u32,
    has_moved: bool,
}

/// A value, with the one before it where that was another.
fn moved(before: Option<String>, now: String) -> String {
    before.filter(|before| *before != now).map_or(now.clone(), |before| format!("{before} -> {now}"))
}

pub(super) fn count_in(summary: &MeasureSummary, expected: &str, given: Option<&str>) -> u32 {
    let is_it = |cell: &&Confusion| cell.label.expected == expected && cell.label.given.as_deref() == given;
    summary.confusions.iter().find(is_it).map_or(0, |cell| cell.count)
}

/// The baseline's labels, if they were read in the way that today's are.
pub(super) fn comparable_labels<'a>(before: Option<&'a Head>, now: &Head) -> Option<&'a MeasureSummary> {
    let before = before.filter(|before| before.measures.classify == now.measures.classify)?;
    before.summary.measures.macro_f1.and(Some(&before.summary.measures))
}

impl LabelsText {
    pub(super) fn new(before: Option<&Head>, now: &Head, shield: Shield) -> Option<Self> {
        let (before, now) = (comparable_labels(before, now), &now.summary.measures);
        let two_digits = |value: f64| format!("{value:.2}");
        let macro_f1 = moved(before.and_then(|before| before.macro_f1).map(two_digits), two_digits(now.macro_f1?));
        let name = |label: &str| clip(&shield.text(label), 40).into_owned();

        let old_of = |label: &String| before.and_then(|before| before.labels.get(label));
        let mut expected: Vec<_> = now.labels.iter().filter(|(_, label)| label.support > 0).collect();
        let merit = |(label, now): &(&String, &LabelSummary)| now.f1 - old_of(label).map_or(0.0, |old| old.f1);
        expected.sort_by(|a, b| merit(a).total_cmp(&merit(b)));
        let row = |(label, now): &(&String, &LabelSummary)| {
            let old = old_of(label);
            LabelRow {
                label: name(label),
                precision: moved(old.map(|old| percent(old.precision)), percent(now.precision)),
                recall: moved(old.map(|old| percent(old.recall)), percent(now.recall)),
                f1: moved(old.map(|old| two_digits(old.f1)), two_digits(now.f1)),
                support: now.support,
                has_moved: old.is_none_or(|old| (old.precision, old.recall) != (now.precision, now.recall)),
            }
        };

        let mut wrong: Vec<&Confusion> =
            now.confusions.iter().filter(|it| it.label.given.as_ref() != Some(&it.label.expected)).collect();
        wrong.sort_by_key(|cell| Reverse(cell.count));
        let confusion = |Confusion { label, count }: &Confusion| {
            let old = before.map(|before| count_in(before, &label.expected, label.given.as_deref()).to_string());
            let given = name(label.given.as_deref().unwrap_or(NO_LABEL));
            (format!("{} as {given}", name(&label.expected)), moved(old, count.to_string()))
        };
        Some(Self {
            macro_f1,
            rows: expected.iter().take(MAX_LABELS).map(row).collect(),
            labels_left_out: expected.len().saturating_sub(MAX_LABELS),
            confusions: wrong.into_iter().take(MAX_CONFUSIONS).map(confusion).collect(),
        })
    }

    /// Its lines in a terminal, each with its label.
    pub(super) fn lines(&self) -> Vec<(String, String)> {
        let mut lines = vec![("macro F1".to_owned(), self.macro_f1.clone())];
        for LabelRow { label, precision, recall, f1, support, .. } in self.rows.iter().filter(|row| row.has_moved) {
            lines.push((
                format!("  {label}"),
                format!("precision {precision}   recall {recall}   F1 {f1}   of {support}"),
            ));
        }
        for (index, (confusion, times)) in self.confusions.iter().enumerate() {
            lines.push((if index == 0 { "mistaken" } else { "" }.to_owned(), format!("{confusion}   {times}")));
        }
        lines
    }
}

/// Prints lines after their labels, which are lined up.
pub(super) fn print_labelled(screen: &mut Screen, lines: &[(String, String)]) {
    let width = lines.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
    for (label, line) in lines {
        screen.line(format!("  {}   {line}", paint(FAINT, format!("{label:width$}"))));
    }
}
