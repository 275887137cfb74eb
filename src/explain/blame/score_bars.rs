//! Turns a score into pass and fail, so that the search can blame lines for its fall.

use std::sync::Arc;

use futures_util::future::join_all;

use crate::check::ScoreBar;
use crate::dataset::Case;
use crate::error::{Problem, Result};
use crate::run::{Experiment, Plan};
use crate::stats::Moments;
use crate::text::choose_from;

/// The samples of each side that place a case's bar.
const SAMPLES: u32 = 4;

/// Refuses a name that no sample has a value for.
pub(super) fn check_name(plan: &Plan, name: &str) -> Result<(), Problem> {
    let scores = plan.setup.measures.scores.iter().filter(|score| !score.is_preference);
    let names: Vec<&str> = scores.map(|score| score.name.as_str()).collect();
    if names.contains(&name) {
        return Ok(());
    }
    let problem =
        Problem::new(format!("the suite `{}` has no score `{name}` that one sample has a value of", plan.suite_id()));
    Err(problem.hint(choose_from(name, names)))
}

/// The case with a bar halfway between its old and its new score, or else why it has none.
///
/// The samples that picked the case were unusual for that very reason, so fresh ones are drawn.
pub(super) async fn with_bar(
    case: &Case,
    name: &str,
    (old, new): (&Plan, &Plan),
    experiment: &Experiment,
) -> Result<Result<Case, String>> {
    let Some(score) = new.setup.measures.score(name) else { return Ok(Err(format!("there is no score `{name}`"))) };
    let barred = |bar: f64| {
        let mut case = case.clone();
        case.score_bar = Some(Arc::new(ScoreBar { name: name.to_owned(), bar }));
        case
    };
    // No value misses this bar, and with it nothing but the one score is measured.
    let unbarred = barred(score.worst());
    let mut means = Vec::new();
    for plan in [old, new] {
        let sampler = plan.in_own_lane(&format!("blame-bar-{}", means.len())).sampler;
        let mut values = Moments::default();
        for sample in join_all((0..SAMPLES).map(|number| experiment.draw_whole(&sampler, &unbarred, number))).await {
            values.add(sample?.scores.get(name).copied().unwrap_or(score.worst()));
        }
        means.push(values.mean().unwrap_or_default());
    }
    let (before, now) = (means[0], means[1]);
    if score.harm(before, now) <= 0.0 {
        return Ok(Err(format!("`{name}` is no worse in fresh samples: {before:.3} before, and {now:.3} now")));
    }
    Ok(Ok(barred(before.midpoint(now))))
}
