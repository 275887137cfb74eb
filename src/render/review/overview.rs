//! The scores, labels and confusion matrix of a run or a comparison, as tables of text.

use serde::{Deserialize, Serialize};

use super::matrix::Matrix;
use super::measures;
use crate::render::Shield;
use crate::render::scores::{LabelRow, LabelsText, ScoreText};
use crate::report::{Head, Report};
use crate::review::{SuiteReview, score_changes};

const MAX_TAGS: usize = 8;

/// All of its text has passed the shield.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Overview {
    /// Lines about the scores, each with its label.
    scores: Vec<(String, String)>,
    macro_f1: Option<String>,
    /// A label, its number of cases, and its precision, recall and F1.
    labels: Vec<[String; 5]>,
    matrix: Option<Matrix>,
}

impl Overview {
    pub(crate) fn of_run(report: &Report, shield: Shield) -> Self {
        let changes = score_changes::of_run(report);
        let scores: Vec<_> = changes.iter().map(|score| ScoreText::new(score, &report.head, None, shield)).collect();
        Self::new(&scores, None, &report.head, shield)
    }

    pub(super) fn of_comparison(suite: &SuiteReview, shield: Shield) -> Self {
        let results = suite.results();
        Self::new(&measures::scores(suite, shield), results.whole_baseline(), &results.candidate, shield)
    }

    fn new(scores: &[ScoreText], before: Option<&Head>, now: &Head, shield: Shield) -> Self {
        let labels = LabelsText::new(before, now, shield);
        let cells = |LabelRow { label, support, precision, recall, f1, .. }| {
            [label, support.to_string(), precision, recall, f1]
        };
        Self {
            scores: scores.iter().flat_map(|score| score.lines(MAX_TAGS)).collect(),
            macro_f1: labels.as_ref().map(|labels| labels.macro_f1.clone()),
            labels: labels.into_iter().flat_map(|labels| labels.rows).map(cells).collect(),
            matrix: Matrix::new(before, now, shield),
        }
    }
}
