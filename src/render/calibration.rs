//! How far each judge can be trusted, and an answer that is to be labelled.

use super::scores::print_labelled;
use super::style::{BAD, FAINT, NOTE, STRONG, UNSURE, paint};
use super::{Screen, units};
use crate::dataset::GivenLabel;
use crate::json;
use crate::run::calibration::{Calibration, Judge, JudgeAgreement, Rating, UnlabelledAnswer};
use crate::stats::Interval;
use crate::text::{clip, count};

const MAX_DISAGREEMENTS: usize = 30;
const MAX_SHOWN_TEXT: usize = 8000;

pub(crate) fn print(screen: &mut Screen, calibration: &Calibration) {
    let Calibration { suite_id, provider, model, judges, spent, labels_path, .. } = calibration;
    let path = screen.path(labels_path);
    for judge in judges {
        let heading = screen.text(&format!("{suite_id}   {}   {provider}/{model}", judge.name));
        screen.line(format!("{}\n", paint(STRONG, heading)));
        for rating in judge.disagreements.iter().take(MAX_DISAGREEMENTS) {
            print_disagreement(screen, rating, &path);
        }
        if let Some(more) = judge.disagreements.len().checked_sub(MAX_DISAGREEMENTS).filter(|more| *more > 0) {
            screen.line(format!("  and {more} more; `--format json` lists all"));
        }
        if !judge.disagreements.is_empty() {
            screen.line("");
        }
        print_labelled(screen, &figures(judge));
        screen.line("");
    }
    screen.line(units::effort(*spent));
}

fn word(label: GivenLabel) -> String {
    match label {
        GivenLabel::Verdict(true) => "pass".to_owned(),
        GivenLabel::Verdict(false) => "fail".to_owned(),
        GivenLabel::Number(points) => points.to_string(),
    }
}

fn print_disagreement(screen: &mut Screen, Rating { line, label, judge, reason, output, .. }: &Rating, path: &str) {
    let said = judge.map_or(paint(UNSURE, "no verdict"), |judge| paint(BAD, format!("judge {}", word(judge))));
    screen.line(format!("  label {}, {said}   {}", word(*label), paint(FAINT, format!("{path}:{line}"))));
    screen.line(format!("    output   {}", screen.short(output)));
    if !reason.is_empty() {
        screen.line(format!("    reason   {}", screen.short(reason)));
    }
}

/// Each with its label.
pub(crate) fn figures(judge: &JudgeAgreement) -> Vec<(String, String)> {
    let with_ends = |Interval { estimate, low, high }| format!("{estimate:.2}   (95% interval {low:.2} to {high:.2})");
    let mut lines = Vec::new();
    if let Some(Interval { low, high, .. }) = judge.agreement {
        let share = units::percent(judge.agree, judge.of);
        let ends = format!("(95% interval {:.0}% to {:.0}%)", low * 100.0, high * 100.0);
        lines.push(("agrees", format!("{} of {}, {share}   {ends}", judge.agree, judge.of)));
        let kappa =
            judge.kappa_interval.map_or("none, since labels and verdicts are all the same".to_owned(), |kappa| {
                format!("{}{}", with_ends(kappa), if kappa.low <= 0.0 { ", which may be chance" } else { "" })
            });
        lines.push(("kappa", kappa));
        if judge.is_on_a_scale {
            let without_spread = "none, since the labels or the points are all the same".to_owned();
            lines.push(("rank correlation", judge.rank_correlation_interval.map_or(without_spread, with_ends)));
        }
        let [kinder, harsher] =
            if judge.is_on_a_scale { ["too high", "too low"] } else { ["false passes", "false failures"] };
        lines.extend([(kinder, judge.false_passes.to_string()), (harsher, judge.false_failures.to_string())]);
    }
    lines.extend((judge.no_verdict > 0).then(|| ("no verdict", count(judge.no_verdict as usize, "answer"))));
    lines.into_iter().map(|(label, line)| (label.to_owned(), line)).collect()
}

/// It is shown unmasked, as it will be written.
pub(crate) fn print_answer(screen: &mut Screen, answer: &UnlabelledAnswer, (number, of): (usize, usize)) {
    let masks = std::mem::replace(&mut screen.masks, false);
    screen.line(format!(
        "\n{}   {}",
        paint(STRONG, screen.text(&answer.case.id)),
        paint(FAINT, format!("{number} of {of}"))
    ));
    let mut parts = vec![("input", answer.case.input.clone())];
    parts.extend(answer.others.iter().map(|(root, value)| (root.as_str(), json::to_text(value))));
    parts.push(("output", json::to_text(&answer.output)));
    for (name, text) in parts {
        screen.line(format!("  {}", paint(NOTE, name)));
        screen.block("    ", &clip(&text, MAX_SHOWN_TEXT));
    }
    screen.masks = masks;
}

pub(crate) fn print_rubrics(screen: &mut Screen, judge: Judge, answer: &UnlabelledAnswer) {
    screen.line(format!("  {}", paint(NOTE, screen.text(judge.name()))));
    for rubric in judge.leaves().into_iter().filter_map(|leaf| leaf.rubric_for(answer.case)) {
        screen.block("    ", &clip(&rubric, MAX_SHOWN_TEXT));
    }
}
