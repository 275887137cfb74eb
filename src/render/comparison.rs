//! Two runs compared: the prompt's change beside the cases.

use super::style::{BAD, FAINT, GOOD, STRONG, UNSURE, paint};
use super::{Screen, findings, prompt_diff, units};
use crate::gate::{Comparison, Decision};
use crate::project::CaseKey;

pub(crate) fn print(screen: &mut Screen, comparison: &Comparison, decision: Option<Decision>) {
    let Comparison { diff, baseline, candidate, .. } = comparison;
    let label = match decision {
        Some(Decision::Pass) => paint(GOOD.bold(), "PASS  "),
        Some(Decision::Fail) => paint(BAD.bold(), "FAIL  "),
        Some(Decision::Inconclusive) => paint(UNSURE.bold(), "INCONCLUSIVE  "),
        None => String::new(),
    };
    let subject = format!("{}   v{} -> v{}", candidate.suite_id, baseline.prompt.version, candidate.prompt.version);
    let (regressed, improved) = (diff.regressions.len(), diff.improvements.len());
    screen.line(format!(
        "{label}{}   {regressed} regressed, {improved} improved of {}",
        screen.text(&subject),
        diff.total_compared
    ));
    if let (Some(old), Some(new)) = (&baseline.prompt.text, &candidate.prompt.text) {
        prompt_diff::print(screen, &prompt_diff::hunks(old, new, 0), 40);
    }
    let name = |screen: &Screen, key: CaseKey| match (comparison.names.get(&key), &comparison.dataset) {
        (Some((id, line)), Some(path)) => {
            format!("{}   {}", paint(STRONG, screen.short(id)), paint(FAINT, format!("{}:{line}", screen.path(path))))
        }
        _ => key.into(),
    };
    for (word, changes) in
        [("regressed", &diff.regressions), ("undecided", &diff.undecided), ("improved", &diff.improvements)]
    {
        for change in changes {
            screen.line(format!("  {word}  {}", name(screen, change.key)));
            let sample = comparison.details.get(&change.key).and_then(|case| case.samples.first());
            sample.into_iter().for_each(|sample| findings::print(screen, &sample.findings));
        }
    }
    screen.line(units::replay_note(candidate));
}
