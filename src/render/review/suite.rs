//! What every view says about one suite, and about all of them together.

use std::collections::BTreeMap;

use serde::Serialize;

use super::case::word;
use super::figures::{self, Measure};
use crate::error::Problem;
use crate::gate::{Decision, FailOn, Provenance, Review, Shift, Verdict};
use crate::render::prompt_diff::{self, DiffLine};
use crate::render::{Shield, run, units};
use crate::report::{Head, Standing};
use crate::text::{clip, count};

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
    pub(super) measures: Vec<Measure>,
    /// Further lines of the summary, each with its label.
    pub(super) facts: Vec<(&'static str, String)>,
    pub(super) notes: Vec<Note>,
}

#[derive(Serialize)]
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
    pub(super) fn new(verdict: &Verdict, shield: Shield) -> Self {
        let facts = [
            ("a sample", figures::per_sample(verdict)),
            ("could see", figures::reach(verdict)),
            ("model", Some(models(verdict))),
            ("parameters", parameters(verdict)),
        ];
        let stops = verdict.stopped.iter().flat_map(|error| error.problems());
        Self {
            decision: verdict.decision.map(decision_word),
            id: shield.short(&verdict.candidate.suite_id),
            versions: shield.short(&versions(verdict)),
            totals: totals(verdict),
            alerts: alerts(verdict),
            prompt_path: verdict.prompt.as_ref().map(|path| shield.path(path)),
            measures: figures::measures(verdict, shield),
            facts: facts.into_iter().filter_map(|(label, text)| Some((label, shield.short(&text?)))).collect(),
            notes: stops.chain(&verdict.notes).map(|problem| Note::new(problem, shield)).collect(),
        }
    }
}

/// The prompt's changed lines, with `context` around them. Their text has passed the shield.
pub(super) fn prompt_change(verdict: &Verdict, context: usize, shield: Shield) -> Vec<Vec<DiffLine>> {
    let old = verdict.baseline.as_ref().and_then(|origin| origin.head.prompt.text.as_deref());
    let Some((old, new)) = old.zip(verdict.candidate.prompt.text.as_deref()) else { return Vec::new() };
    let mut hunks = prompt_diff::hunks(old, new, context);
    hunks.iter_mut().flatten().for_each(|line| line.text = clip(&shield.text(&line.text), 1000).into());
    hunks
}

fn versions(verdict: &Verdict) -> String {
    let now = &verdict.candidate.prompt.version;
    match (&verdict.baseline, &verdict.rival) {
        (Some(origin), Some(name)) => format!("v{} ({name}) -> v{now}", origin.head.prompt.version),
        _ => format!("v{now}"),
    }
}

fn models(verdict: &Verdict) -> String {
    let model = |head: &Head| format!("{}/{}", head.provider, head.model);
    let now = &verdict.candidate;
    let change = verdict.baseline.as_ref().map(|origin| match &origin.head {
        before if model(before) != model(now) => format!("{} -> {}", model(before), model(now)),
        before
            if before.model_versions != now.model_versions
                && !before.model_versions.is_empty()
                && !now.model_versions.is_empty() =>
        {
            format!(
                "{}, answering as {} -> {}",
                model(now),
                before.model_versions.join(", "),
                now.model_versions.join(", ")
            )
        }
        _ => model(now),
    });
    format!("{}{}", change.unwrap_or_else(|| model(now)), units::replay_note(now))
}

fn parameters(verdict: &Verdict) -> Option<String> {
    let before = &verdict.baseline.as_ref()?.head.settings.as_ref()?.params;
    let now = &verdict.candidate.settings.as_ref()?.params;
    (before != now).then(|| format!("{} -> {}", serde_json::json!(before), serde_json::json!(now)))
}

fn totals(verdict: &Verdict) -> String {
    if verdict.rows.is_empty() {
        return if verdict.stopped.is_some() { "not finished" } else { "no cases" }.to_owned();
    }
    let mut counts = BTreeMap::new();
    verdict.rows.iter().for_each(|row| *counts.entry(row.standing).or_insert(0) += 1);
    let is_told = |standing: &Standing| *standing != Standing::Unchanged || verdict.rival.is_none();
    let part = |(standing, number): (&Standing, &usize)| match standing {
        Standing::KnownFailure => count(*number, "known failure"),
        Standing::Failing if verdict.rival.is_some() => format!("{number} failing on both sides"),
        _ => format!("{number} {}", word(*standing, verdict)),
    };
    let parts: Vec<String> = counts.iter().filter(|(standing, _)| is_told(standing)).map(part).collect();
    match parts.is_empty() {
        true => format!("no change in {}", count(verdict.rows.len(), "case")),
        false => format!("{} of {}", parts.join(", "), verdict.rows.len()),
    }
}

fn alerts(verdict: &Verdict) -> Vec<Alert> {
    let mut alerts = Vec::new();
    let mut alert = |blocks: bool, text: String| alerts.push(Alert { blocks, text });
    if let Some(broad) = verdict.broad {
        let (tested, p) = (broad.tested, broad.tested.p_value());
        let p = if p < 0.0001 { "p < 0.0001".to_owned() } else { format!("p = {p:.4}") };
        let evidence = format!("{} worse and {} better of {} pairs, {p}", tested.worse, tested.better, tested.pairs);
        match broad.shift {
            Shift::None => {}
            Shift::Fell => alert(true, format!("the suite fell as a whole: {evidence}")),
            Shift::Undecided => alert(false, format!("the suite may have fallen, and samples to settle it were lost: {evidence}")),
            Shift::Drift => alert(
                verdict.fail_on.contains(&FailOn::Drift),
                "drift: the baseline's old samples are better, but asked again it does as badly, so the provider, the tools or the checks changed".to_owned(),
            ),
        }
    }
    if verdict.has_edited_checks() {
        alert(
            verdict.fail_on.contains(&FailOn::EditedChecks),
            "the schema, the assertions or the grading models were edited".to_owned(),
        );
    }
    if verdict.baseline.as_ref().is_some_and(|origin| origin.head.flow != verdict.candidate.flow) {
        alert(false, "the flow was edited".to_owned());
    }
    if !verdict.shifts.is_empty() {
        alert(
            false,
            format!(
                "the decision stayed but its reasons changed in {}; not blocking",
                count(verdict.shifts.len(), "case")
            ),
        );
    }
    if let Some((threshold, decision)) = verdict.shortfall {
        alert(decision == Decision::Fail, run::shortfall(verdict.candidate.summary.first_pass.samples, threshold));
    }
    if verdict.rival.is_some() && verdict.baseline.is_none() && verdict.stopped.is_none() {
        alert(false, "this suite is new, so there is nothing to compare it with".to_owned());
    }
    alerts
}

/// What became of the suites that did not run.
pub(super) fn left_out(review: &Review, shield: Shield) -> Vec<Alert> {
    let names = |ids: &[String]| {
        let named = crate::text::quoted_list(ids.iter().take(50).map(|id| shield.short(id)));
        if ids.len() > 50 { format!("{named} and {} more", ids.len() - 50) } else { named }
    };
    let base = shield.short(review.base.as_deref().unwrap_or("baseline"));
    let Review { unaffected, removed, not_reached, .. } = review;
    let lines = [
        (removed, review.blocks_on_removed, format!("removed since `{base}`")),
        (not_reached, false, "not run, because an earlier one stopped".to_owned()),
        (unaffected, false, format!("unaffected since `{base}`, and not run")),
    ];
    let line = |(ids, blocks, words): (&Vec<String>, _, _)| Alert {
        blocks,
        text: format!("{} {words}: {}", count(ids.len(), "suite"), names(ids)),
    };
    lines.into_iter().filter(|(ids, ..)| !ids.is_empty()).map(line).collect()
}

/// What the command took. A diff takes nothing.
pub(super) fn effort(review: &Review) -> Option<String> {
    let origins = || review.verdicts.iter().filter_map(|verdict| verdict.baseline.as_ref());
    let reuse = if origins().any(|origin| origin.from == Some(Provenance::Kept)) {
        "   the base's first pass was reused"
    } else {
        ""
    };
    (!origins().any(|origin| origin.from.is_none())).then(|| format!("{}{reuse}", units::effort(review.spent())))
}
