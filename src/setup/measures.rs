//! What a run measured of its samples, and how. Two runs' scores can be compared only where this is the same.

use serde::{Deserialize, Serialize};

use crate::check::{Op, Score};
use crate::dataset::CaseKey;
use crate::json;
use crate::project::Suite;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MeasureSetup {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) scores: Vec<ScoreRecord>,
    /// The path of the label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) classify: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ScoreRecord {
    pub(crate) name: String,
    pub(crate) range: [f64; 2],
    pub(crate) lower_is_better: bool,
    pub(crate) is_preference: bool,
    /// Whether an edit to a case's `expected` may change it.
    pub(crate) reads_expected: bool,
    /// Of how it is written, and of the model or the function that it asks.
    pub(crate) hash: CaseKey,
}

impl MeasureSetup {
    pub(super) fn of(suite: &Suite, tools_hash: Option<CaseKey>) -> Self {
        let record = |score: &Score| {
            let asks = |op: Op| score.leaves().iter().any(|leaf| leaf.op == op);
            let judge = suite.config.judge.as_ref().filter(|_| asks(Op::Judge));
            let embedder = suite.config.embeddings.as_ref().filter(|_| asks(Op::Similar));
            let functions = tools_hash.filter(|_| asks(Op::Custom));
            ScoreRecord {
                name: score.name.clone(),
                range: score.range,
                lower_is_better: score.lower_is_better,
                is_preference: score.is_preference(),
                reads_expected: asks(Op::Custom) || !score.expected_paths().is_empty(),
                hash: CaseKey::of(&json::canonical(serde_json::json!([score.written, judge, embedder, functions]))),
            }
        };
        Self {
            scores: suite.grader.scoring.scores.iter().map(record).collect(),
            classify: suite.config.classify.clone(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn score(&self, name: &str) -> Option<&ScoreRecord> {
        self.scores.iter().find(|score| score.name == name)
    }

    pub(crate) fn preferences(&self) -> impl Iterator<Item = &ScoreRecord> {
        self.scores.iter().filter(|score| score.is_preference)
    }
}

impl ScoreRecord {
    pub(crate) fn width(&self) -> f64 {
        self.range[1] - self.range[0]
    }

    pub(crate) fn worst(&self) -> f64 {
        let [least, most] = self.range;
        if self.lower_is_better { most } else { least }
    }

    /// By how much `now` is the worse of the two. A rounding error is no difference.
    pub(crate) fn harm(&self, before: f64, now: f64) -> f64 {
        let harm = if self.lower_is_better { now - before } else { before - now };
        if harm.abs() < 1e-9 * self.width() { 0.0 } else { harm }
    }
}
