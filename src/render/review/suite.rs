//! What every view says about one suite, and about all of them together.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::case::word;
use super::{figures, measures};
use crate::error::Problem;
use crate::render::prompt_diff::{self, DiffLine};
use crate::render::scores::{Figure, LabelsText, ScoreText};
use crate::render::{Shield, run, units};
use crate::report::{Head, Standing};
use crate::review::{
    BroadTest, Decision, Effect, LeftOutCases, LeftOutSuites, MeasureShift, Provenance, Review, SuiteEvent,
    SuiteResults, SuiteReview,
};
use crate::text::{clip, count, quoted_list};

/// All of its text has passed the shield.
#[derive(Serialize)]
pub(super) struct SuiteText {
    pub(super) decision: Option<&'static str>,
    pub(super) id: String,
    /// As in `v1.2.0 (main) -> v1.3.0`.
    pub(super) versions: String,
    /// As in `2 regressed, 1 flaky of 200`.
    pub(super) totals: String,
    /// What happened to the suite as a whole.
    pub(super) alerts: Vec<Alert>,
    pub(super) prompt_path: Option<String>,
    pub(super) pass_rates: Vec<Figure>,
    pub(super) scores: Vec<ScoreText>,
    pub(super) labels: Option<LabelsText>,
    /// Further lines of the summary, each with its label.
    pub(super) facts: Vec<(&'static str, String)>,
    pub(super) notes: Vec<Note>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct Alert {
    pub(super) blocks: bool,
    pub(super) text: String,
}

#[derive(Serialize)]
pub(super) struct Note {
    pub(super) text: String,
    pub(super) hint: Option<String>,
}

impl Note {
    pub(super) fn new(problem: &Problem, shield: Shield) -> Self {
        let on_one_line = |text: &str| clip(&shield.text(&crate::text::single_spaced(text)), 800).into();
        Self { text: on_one_line(&problem.headline()), hint: problem.hint.as_deref().map(on_one_line) }
    }
}

pub(super) fn decision_word(decision: Decision) -> &'static str {
    match decision {
        Decision::Pass => "PASS",
        Decision::Inconclusive => "INCONCLUSIVE",
        Decision::Fail => "FAIL",
    }
}

impl SuiteText {
    pub(super) fn new(suite: &SuiteReview, shield: Shield) -> Self {
        let facts = [
            ("a sample", figures::per_sample(suite)),
            ("base", figures::partial_base(suite)),
            ("could see", figures::reach(suite)),
            ("model", Some(models(suite))),
            ("parameters", parameters(suite)),
        ];
        let stops = suite.stopped().into_iter().flat_map(|error| error.problems());
        Self {
            decision: suite.verdict().decision().map(decision_word),
            id: shield.short(&suite.results().candidate.suite_id),
            versions: shield.short(&versions(suite)),
            totals: clip(&shield.text(&headline(suite)), 600).into(),
            alerts: suite
                .verdict()
                .events()
                .iter()
                .map(|(event, effect)| Alert::of(*event, *effect, suite.results(), shield))
                .collect(),
            prompt_path: suite.files().prompt.as_ref().map(|path| shield.path(path)),
            pass_rates: figures::pass_rates(suite, shield),
            scores: measures::scores(suite, shield),
            labels: LabelsText::new(suite.results().whole_baseline(), &suite.results().candidate, shield),
            facts: facts.into_iter().filter_map(|(label, text)| Some((label, shield.short(&text?)))).collect(),
            notes: stops.chain(suite.notes()).map(|problem| Note::new(problem, shield)).collect(),
        }
    }
}

/// The prompt's changed lines, with `context` around them. Their text has passed the shield.
pub(super) fn prompt_change(suite: &SuiteReview, context: usize, shield: Shield) -> Vec<Vec<DiffLine>> {
    let old = suite.results().baseline().and_then(|head| head.prompt.text.as_deref());
    let Some((old, new)) = old.zip(suite.results().candidate.prompt.text.as_deref()) else { return Vec::new() };
    let mut hunks = prompt_diff::hunks(old, new, context);
    hunks.iter_mut().flatten().for_each(|line| line.text = clip(&shield.text(&line.text), 1000).into());
    hunks
}

fn versions(suite: &SuiteReview) -> String {
    let results = suite.results();
    let now = results.candidate.prompt.label();
    match (results.baseline(), results.baseline_name()) {
        (Some(baseline), Some(name)) => format!("{} ({name}) -> {now}", baseline.prompt.label()),
        _ => now,
    }
}

fn models(suite: &SuiteReview) -> String {
    let model = units::model;
    let now = &suite.results().candidate;
    let answers_as_another_version = |before: &Head| {
        let are_both_known = !before.model_versions.is_empty() && !now.model_versions.is_empty();
        are_both_known && before.model_versions != now.model_versions
    };
    // Only its replies name an app's model, and the base may not have been asked.
    let names_a_model =
        |head: &&Head| !head.model.is_empty() || !head.model_versions.is_empty() || head.summary.total > 0;
    let change = match suite.results().baseline().filter(names_a_model) {
        Some(before) if model(before) != model(now) => format!("{} -> {}", model(before), model(now)),
        Some(before) if answers_as_another_version(before) => {
            let (old_versions, new_versions) = (before.model_versions.join(", "), now.model_versions.join(", "));
            format!("{}, answering as {old_versions} -> {new_versions}", model(now))
        }
        _ => model(now),
    };
    format!("{change}{}", units::replay_note(now))
}

fn parameters(suite: &SuiteReview) -> Option<String> {
    let before = &suite.results().baseline()?.settings.as_ref()?.params;
    let now = &suite.results().candidate.settings.as_ref()?.params;
    (before != now).then(|| format!("{} -> {}", serde_json::json!(before), serde_json::json!(now)))
}

/// What became of the cases, of the measures that got worse, and of what a sample takes.
fn headline(suite: &SuiteReview) -> String {
    const MAX_NAMED: usize = 3;
    let results = suite.results();
    let worsening = |(event, _): &(SuiteEvent, Effect)| match *event {
        SuiteEvent::Tested(position) => {
            let result = &results.measures[position];
            (result.shift == MeasureShift::Worse).then(|| measures::worsening(&result.test.measure))
        }
        SuiteEvent::ScoreFell(position) => Some(format!("`{}` got worse", results.scores[position].name)),
        _ => None,
    };
    let worsenings: Vec<String> = suite.verdict().events().iter().filter_map(worsening).take(MAX_NAMED).collect();
    let rises = figures::large_rises(suite);
    let rises = if rises.is_empty() { String::new() } else { format!(", at {}", rises.join(" and ")) };
    format!("{}{rises}", totals(suite, worsenings))
}

fn totals(suite: &SuiteReview, worsenings: Vec<String>) -> String {
    let results = suite.results();
    if results.cases.is_empty() {
        return if suite.stopped().is_some() { "not finished" } else { "no cases" }.to_owned();
    }
    let mut counts: BTreeMap<Standing, usize> = BTreeMap::new();
    // Counted as added, these would look like harmless new cases.
    let mut edited_and_failing = 0;
    for case in &results.cases {
        if case.standing == Standing::Added && case.has_edited_input && !case.candidate_rate().is_all() {
            edited_and_failing += 1;
        } else {
            *counts.entry(case.standing).or_default() += 1;
        }
    }
    let is_comparison = !results.is_plain_run();
    if is_comparison {
        counts.remove(&Standing::Unchanged);
    }
    if counts.is_empty() && edited_and_failing == 0 {
        let cases = count(results.cases.len(), "case");
        return match worsenings.as_slice() {
            [] if results.scores.is_empty() && (results.whole_baseline().is_some() || !is_comparison) => {
                format!("no change in {cases}")
            }
            [] => format!("no regression in {cases}"),
            _ => format!("{}, over {cases}", worsenings.join(", ")),
        };
    }
    let part = |(standing, number): (Standing, usize)| match standing {
        Standing::KnownFailure => count(number, "known failure"),
        Standing::Failing if is_comparison => format!("{number} failing on both sides"),
        _ => format!("{number} {}", word(standing, suite)),
    };
    let mut parts: Vec<String> = counts.into_iter().map(part).collect();
    if edited_and_failing > 0 {
        parts.push(format!("{edited_and_failing} edited and failing"));
    }
    let comma = if worsenings.is_empty() { "" } else { "," };
    parts.extend(worsenings);
    format!("{}{comma} of {}", parts.join(", "), results.cases.len())
}

impl Alert {
    pub(super) fn of(event: SuiteEvent, effect: Effect, results: &SuiteResults, shield: Shield) -> Self {
        let text = match event {
            SuiteEvent::Fell(tested) => format!("the suite fell as a whole: {}", evidence(tested)),
            SuiteEvent::MayHaveFallen(broad) if broad.tested.pairs == 0 => {
                "the suite could not be tested as a whole, since the samples for that were lost".to_owned()
            }
            SuiteEvent::MayHaveFallen(tested) => {
                format!("the suite may have fallen, and samples to settle it were lost: {}", evidence(tested))
            }
            SuiteEvent::Drifted => "drift: the baseline's old samples are better, but asked again it does as badly, \
                so the provider, the tools or the checks changed"
                .to_owned(),
            SuiteEvent::LeftOut(LeftOutCases::Unedited(cases)) => {
                format!(
                    "only cases have changed, so {} did not run; `--all` runs every case",
                    count(cases, "unedited one")
                )
            }
            SuiteEvent::LeftOut(LeftOutCases::AfterARegression(cases)) => {
                format!("`--fail-fast` left {} untested", count(cases, "case"))
            }
            SuiteEvent::Tested(position) => measures::sentence(&results.measures[position], results),
            SuiteEvent::ScoreFell(position) => {
                let remedy = if results.is_gate() { "; not blocking, since it is not under `scores`" } else { "" };
                format!("`{}` got worse by more than chance explains{remedy}", results.scores[position].name)
            }
            SuiteEvent::ScoresRemoved => {
                format!("the baseline has scores that are no longer gated: {}", quoted_list(&results.removed_scores))
            }
            SuiteEvent::Weighed { regressions, gains } => {
                let (regressions, gains) =
                    (count(regressions, "confirmed regression"), count(gains, "confirmed improvement"));
                match effect {
                    Effect::Informs => format!("the rule `net` sets at least {gains} against {regressions}"),
                    Effect::LeavesOpen => format!(
                        "{regressions} against {gains}, and an outage or the baseline's errors left others open"
                    ),
                    Effect::Regresses | Effect::BreaksARule => format!("at least {regressions} against {gains}"),
                }
            }
            SuiteEvent::PassingAgain(cases) => {
                format!("{} passing again; drop the `knownFailure` to have it gated", count(cases, "known failure"))
            }
            SuiteEvent::ChecksEdited => "the schema, the assertions or the grading models were edited".to_owned(),
            SuiteEvent::GateEdited => "the suite's `gate` was edited, and today's applies".to_owned(),
            SuiteEvent::FlowEdited => "the flow was edited".to_owned(),
            SuiteEvent::ReasonsShifted(cases) => {
                format!("the decision stayed but its reasons changed in {}; not blocking", count(cases, "case"))
            }
            SuiteEvent::BelowPassRate { samples, percentage } => run::shortfall(samples, percentage),
            SuiteEvent::NewSelection => {
                "the base has none of the selected cases, so there is nothing to compare them with".to_owned()
            }
            SuiteEvent::New => "this suite is new, so there is nothing to compare it with".to_owned(),
        };
        Self { blocks: effect.blocks(), text: clip(&shield.text(&text), 800).into() }
    }
}

fn evidence(BroadTest { tested, p_value, .. }: BroadTest) -> String {
    let chance = if p_value < 0.0001 { "p < 0.0001".to_owned() } else { format!("p = {p_value:.4}") };
    format!("{} worse and {} better of {} pairs, {chance}", tested.worse, tested.better, tested.pairs)
}

/// What became of the suites that did not run.
pub(super) fn left_out(review: &Review, shield: Shield) -> Vec<Alert> {
    const MAX_NAMED: usize = 50;
    let line = |ids: &[String], what_happened: String, blocks: bool| {
        let mut names = quoted_list(ids.iter().take(MAX_NAMED).map(|id| shield.short(id)));
        if ids.len() > MAX_NAMED {
            names += &format!(" and {} more", ids.len() - MAX_NAMED);
        }
        let text = format!("{} {what_happened}: {names}", count(ids.len(), "suite"));
        (!ids.is_empty()).then_some(Alert { blocks, text })
    };
    let base = shield.short(review.base.as_deref().unwrap_or("baseline"));
    let LeftOutSuites { unaffected, not_reached, removed, removal_blocks } = &review.left_out;
    let lines = [
        line(removed, format!("removed since `{base}`"), *removal_blocks),
        line(not_reached, "not run, because an earlier one stopped".to_owned(), false),
        line(unaffected, format!("unaffected since `{base}`, and not run"), false),
    ];
    lines.into_iter().flatten().collect()
}

/// What the command took. A diff takes nothing.
pub(super) fn effort(review: &Review) -> Option<String> {
    let results = || review.suites.iter().map(SuiteReview::results);
    if results().any(|results| !results.is_gate() && !results.is_plain_run()) {
        return None;
    }
    let reused_a_pass = results().any(|results| results.provenance() == Some(Provenance::Cached));
    let reuse = if reused_a_pass { "   the base's first pass was reused" } else { "" };
    Some(format!("{}{reuse}", units::effort(review.spent())))
}
