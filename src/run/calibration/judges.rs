//! The checks and scores of a suite that labels can be about.

use crate::check::{Check, CheckInput, Grader, Leaf, Measured, Op, Score};
use crate::config::SuiteConfig;
use crate::dataset::GivenLabel;
use crate::error::Problem;
use crate::project::Project;
use crate::report::Sample;

/// A named check or a score that asks only the judge.
#[derive(Clone, Copy)]
pub(crate) enum Judge<'a> {
    Check(&'a str, &'a Check),
    Score(&'a Score),
}

impl<'a> Judge<'a> {
    pub(crate) fn all_of(grader: &'a Grader) -> Vec<Self> {
        let checks = grader.named_checks().map(|(name, check)| Self::Check(name, check));
        let scores = grader.scoring.scores.iter().filter(|score| !score.is_preference()).map(Self::Score);
        let asks_only_the_judge = |judge: &Self| {
            let asking: Vec<Op> = judge.leaves().iter().map(|leaf| leaf.op).filter(|op| op.asks_outside()).collect();
            !asking.is_empty() && asking.iter().all(|op| *op == Op::Judge)
        };
        checks.chain(scores).filter(asks_only_the_judge).collect()
    }

    pub(crate) fn name(self) -> &'a str {
        match self {
            Self::Check(name, _) => name,
            Self::Score(score) => &score.name,
        }
    }

    pub(crate) fn scale(self) -> Option<u32> {
        if let Self::Score(score) = self { score.scale() } else { None }
    }

    pub(crate) fn leaves(self) -> Vec<&'a Leaf> {
        match self {
            Self::Check(_, check) => check.leaves().collect(),
            Self::Score(score) => score.leaves(),
        }
    }

    pub(super) fn measure(self, input: CheckInput) -> Result<Measured, String> {
        match self {
            Self::Check(_, check) => check.measure(input),
            Self::Score(score) => score.measure(input),
        }
    }

    /// A label as its judge's answers can be held against it. An error says why they cannot.
    pub(crate) fn fitted(self, label: GivenLabel) -> Result<GivenLabel, String> {
        let name = self.name();
        match (label, self.scale()) {
            (GivenLabel::Number(points), Some(scale)) if (1.0..=f64::from(scale)).contains(&points) => Ok(label),
            (GivenLabel::Verdict(_), Some(_)) if matches!(self, Self::Score(score) if score.is_a_check_too()) => {
                Ok(label)
            }
            (_, Some(scale)) => {
                Err(format!("a label for `{name}` is a number from 1 to {scale}; true and false need a `min`"))
            }
            (GivenLabel::Number(number), None) if number == 0.0 || number == 1.0 => {
                Ok(GivenLabel::Verdict(number == 1.0))
            }
            (GivenLabel::Number(_), None) => Err(format!("`{name}` has no `scale`, so its label is true or false")),
            (GivenLabel::Verdict(_), None) => Ok(label),
        }
    }

    /// What it gave when this sample was graded, if it had a verdict.
    pub(super) fn value_in(self, sample: &Sample) -> Option<f64> {
        match self {
            Self::Check(name, _) => sample.named_checks.get(name).copied().map(f64::from),
            Self::Score(score) => sample.scores.get(&score.name).copied(),
        }
    }

    /// What it said, in the terms of this label.
    pub(super) fn said(self, value: f64, label: GivenLabel) -> GivenLabel {
        match (self, label) {
            (Self::Score(score), GivenLabel::Number(_)) => GivenLabel::Number(score.points_of_value(value)),
            (Self::Score(score), _) if score.scale().is_some() => {
                GivenLabel::Verdict(score.shortfall(value, "").is_none())
            }
            _ => GivenLabel::Verdict(value == 1.0),
        }
    }
}

/// The judges of a suite, or why it has none that labels could be about.
pub(crate) fn judges_of<'a>(
    project: &Project,
    suite: &SuiteConfig,
    grader: &'a Grader,
) -> Result<Vec<Judge<'a>>, Problem> {
    let judges = Judge::all_of(grader);
    if judges.is_empty() {
        let message = format!("the suite `{}` has no judge with a name", suite.id);
        let hint = "give a `judge` check a `name`, or add a `judge` under `scores`";
        return Err(project.problem_in(suite, "assertionsPath", message).hint(hint));
    }
    Ok(judges)
}
