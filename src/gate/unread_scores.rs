//! Notices a score that no answer of the baseline has. It is the worst there throughout, and so could not fall.

use crate::error::{Error, ErrorKind, Problem};
use crate::report::{Head, Preference};
use crate::review::{MeasureResult, SuiteResults};

/// `was_edited` says whether the base has a score of this name that is written in another way.
pub(super) fn doubt(results: &SuiteResults, base_name: &str, was_edited: impl Fn(&str) -> bool) -> Option<Error> {
    let baseline = results.baseline()?;
    let problem_of = |result: &MeasureResult| {
        let name = &result.test.score()?.name;
        if let (Some(_), Some(cause)) = (never_read(baseline, name), never_read(&results.candidate, name)) {
            let problem =
                Problem::new(format!("no answer of either side has anything for `{name}` to measure: {cause}"));
            return Some(problem.hint("correct the score's `path` or `range`"));
        }
        let mut rulings = result.first_rulings.iter().map(|(_, ruling)| ruling.preference).peekable();
        let always_lost_by_default = rulings.peek().is_some() && rulings.all(|it| it == Preference::NewByDefault);
        let is_missing = always_lost_by_default || never_read(baseline, name).is_some();
        let message = format!("`{name}` was edited, and now finds nothing in the answers of `{base_name}`");
        let hint = "compare the two sides by hand, and give the score a new name to start it afresh";
        (is_missing && was_edited(name)).then(|| Problem::new(message).hint(hint))
    };
    results.measures.iter().find_map(problem_of).map(|problem| Error::new(ErrorKind::Inconclusive, problem))
}

/// The cause, where none of a run's answers had anything for the score to measure.
fn never_read<'a>(head: &'a Head, name: &str) -> Option<&'a str> {
    let score = head.summary.measures.scores.get(name)?;
    let answers = score.samples.saturating_sub(head.summary.first_pass.samples.error);
    score.unreadable_because.as_deref().filter(|_| score.unreadable >= answers)
}
