//! What a gate's tests of scores, labels and limits came to, and the cases where a score fell most.

use serde::Serialize;

use super::case::CaseText;
use crate::render::scores::{Digits, ScoreText, preference_counts};
use crate::render::{Shield, units};
use crate::report::Preference;
use crate::review::{Fall, ListedCase, Measure, MeasureResult, MeasureShift, ScoreChange, SuiteResults, SuiteReview};
use crate::stats::Interval;
use crate::text::count;

/// A case where a score fell. All of its text has passed the shield.
#[derive(Serialize)]
pub(super) struct FallText {
    pub(super) score: String,
    /// `fell`, or `rose` where lower is better.
    pub(super) verb: &'static str,
    pub(super) case: CaseText,
    /// As in `0.90 -> 0.25`.
    pub(super) change: String,
}

pub(super) fn scores(suite: &SuiteReview, shield: Shield) -> Vec<ScoreText> {
    let results = suite.results();
    let text = |score: &ScoreChange| {
        let is_its_test = |result: &&MeasureResult| result.test.preference().is_some_and(|it| it.name == score.name);
        let preferences = results.measures.iter().find(is_its_test).map(|result| result.preferences);
        ScoreText::new(score, &results.candidate, preferences, shield)
    };
    results.scores.iter().map(text).filter(|text| !text.figures.is_empty() || !text.remarks.is_empty()).collect()
}

/// At most so many of each score, with the case as it is listed.
pub(super) fn falls(suite: &SuiteReview, most: usize, shield: Shield) -> Vec<(FallText, &ListedCase)> {
    let mut falls = Vec::new();
    // The cases that miss a check are listed anyway.
    for score in suite.results().scores.iter().filter(|score| !score.is_check) {
        let digits = Digits::of_score(score);
        let verb = verb_for_worsening(score.record.as_ref().is_some_and(|record| record.lower_is_better));
        for Fall { position, before, now, reason } in score.falls.iter().take(most) {
            let Some(listed) = suite.listed_at(*position) else { continue };
            let change = match score.is_preference() {
                true => shield.short(format!("the old answer won: {reason}").trim_end_matches([':', ' '])),
                false => format!("{} -> {}", digits.plain(*before), digits.plain(*now)),
            };
            let case = CaseText::new(suite, listed, shield);
            falls.push((FallText { score: shield.short(&score.name), verb, case, change }, listed));
        }
    }
    falls
}

/// What a sentence calls the measure.
pub(super) fn noun(measure: &Measure) -> String {
    match measure {
        Measure::Score(score) => format!("`{}`", score.name),
        Measure::Precision(label) => format!("the precision of `{label}`"),
        Measure::Recall(label) => format!("the recall of `{label}`"),
        Measure::Cost => "the cost".to_owned(),
        Measure::Tokens => "the number of tokens".to_owned(),
        Measure::Latency => "the latency".to_owned(),
    }
}

/// As in "`grounded` fell".
pub(super) fn worsening(measure: &Measure) -> String {
    let is_a_rise = match measure {
        Measure::Score(score) => score.lower_is_better,
        Measure::Precision(_) | Measure::Recall(_) => false,
        Measure::Cost | Measure::Tokens | Measure::Latency => true,
    };
    format!("{} {}", noun(measure), verb_for_worsening(is_a_rise))
}

fn verb_for_worsening(is_a_rise: bool) -> &'static str {
    if is_a_rise { "rose" } else { "fell" }
}

pub(super) fn sentence(result: &MeasureResult, results: &SuiteResults) -> String {
    let (noun, evidence) = (noun(&result.test.measure), evidence(result));
    match result.shift {
        MeasureShift::None => format!("{noun} held: {evidence}"),
        MeasureShift::Worse => format!("{}: {evidence}", worsening(&result.test.measure)),
        MeasureShift::Unconfirmed => {
            format!("{noun} looks worse, and these samples cannot show it; not blocking: {evidence}")
        }
        MeasureShift::Drift => {
            let means = result.old_mean.zip(result.now.mean()).filter(|_| result.test.score().is_some());
            let means = means.map(|(old, now)| format!(" ({old:.2} against {now:.2})")).unwrap_or_default();
            let fall =
                format!("{noun} is better in the baseline's old samples{means}, but asked again it does as badly");
            match results.has_other_tools_than_stored() {
                true => format!("{fall}, and the tools have been edited since"),
                false => format!("drift: {fall}, so the provider, the tools or the judge changed"),
            }
        }
        MeasureShift::NoPairs => format!("{noun} was not compared, since the two sides share no case that it is about"),
        MeasureShift::Replayed => format!("{noun} is not compared in a replay"),
        MeasureShift::NoBaseline => {
            format!("{noun} cannot be compared: that takes fresh samples of the baseline, which cannot be asked")
        }
        MeasureShift::BlindJudge => format!(
            "{noun} is undecided, since the judge goes by the order of the answers: {evidence}; try a stronger judge or a sharper rubric"
        ),
        MeasureShift::HiddenByErrors => format!(
            "{noun} is undecided: it is worse where both sides answered, and only the baseline's errors make up for that"
        ),
        MeasureShift::HiddenByEdits => format!(
            "{noun} is undecided: it is worse, but most cases have an edited `expected`; gate those edits against git, as a change of their own"
        ),
        MeasureShift::Lost => {
            let on = if result.cases_lost > 0 {
                format!(" on {}", count(result.cases_lost as usize, "case"))
            } else {
                String::new()
            };
            let cause = cause_of_loss(result, results).map(|cause| format!(": {cause}")).unwrap_or_default();
            format!("{noun} is undecided, since it could not be measured{on}, which may hide a change{cause}")
        }
    }
}

fn cause_of_loss<'a>(result: &'a MeasureResult, results: &'a SuiteResults) -> Option<&'a str> {
    let mut rulings = result.first_rulings.iter().map(|(_, ruling)| ruling);
    if let Some(lost) = rulings.find(|ruling| ruling.preference == Preference::Lost && !ruling.reason.is_empty()) {
        return Some(&lost.reason);
    }
    let name = &result.test.score()?.name;
    let mut heads = std::iter::once(&results.candidate).chain(results.baseline());
    heads.find_map(|head| head.summary.measures.scores.get(name)?.unscored_because.as_deref())
}

/// The figures of the pairs that decided it.
fn evidence(result: &MeasureResult) -> String {
    let [before, now] = [result.before, result.now].map(|side| side.mean().unwrap_or_default());
    let allowance = result.test.allowance;
    let pairs = count(result.harm.count() as usize, "pair");
    let rise = |show: &dyn Fn(f64) -> String| {
        let share = if before > 0.0 { format!(" ({:+.0}%)", (now / before - 1.0) * 100.0) } else { String::new() };
        let limit = (allowance * 1000.0).round() / 10.0;
        format!("{} -> {} a sample{share} over {pairs}, and the limit is +{limit}%", show(before), show(now))
    };
    match &result.test.measure {
        Measure::Score(score) => {
            let tolerance = if allowance > 0.0 { format!(", and the tolerance is {allowance}") } else { String::new() };
            if score.is_preference {
                return format!("{}{tolerance}", preference_counts(result.preferences));
            }
            let digits = Digits::of(score.width(), now - before);
            let as_change = |Interval { estimate, low, high }| match score.lower_is_better {
                true => Interval { estimate, low, high },
                false => Interval { estimate: -estimate, low: -high, high: -low },
            };
            let change = digits.change(now - before, result.harm.interval().map(as_change));
            format!("{} -> {}, {change} over {pairs}{tolerance}", digits.plain(before), digits.plain(now))
        }
        Measure::Precision(_) | Measure::Recall(_) => {
            format!("{:.1}% -> {:.1}% over {pairs}", before * 100.0, now * 100.0)
        }
        Measure::Cost => rise(&units::dollars),
        Measure::Tokens => rise(&|tokens| units::thousands(tokens.round() as u64)),
        Measure::Latency => rise(&|time| units::duration(time.round() as u64)),
    }
}
