//! A score as users write it.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{CheckSpec, Op, Order};

/// A number for how good an output is. It has the keys of a check, and some more.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ScoreSpec {
    /// A check's op, `rouge`, `f1`, `levenshtein` or `prefer`. Without one, the score is the number at `path`.
    pub(super) op: Option<String>,
    /// A judge gives from 1 up to this many points.
    pub(super) scale: Option<u32>,
    /// The least and the greatest value. The default is 0 and 1.
    pub(super) range: Option<[f64; 2]>,
    #[serde(default)]
    pub(super) lower_is_better: bool,
    /// A sample with less fails.
    pub(super) min: Option<f64>,
    /// A sample with more fails.
    pub(super) max: Option<f64>,

    path: Option<String>,
    #[serde(default, deserialize_with = "crate::json::present")]
    value: Option<Value>,
    expected_path: Option<String>,
    context: Option<String>,
    #[serde(default)]
    not: bool,
    #[serde(default)]
    ignore_case: bool,
    tolerance: Option<f64>,
    order: Option<Order>,
    threshold: Option<f64>,
    all: Option<Vec<CheckSpec>>,
    any: Option<Vec<CheckSpec>>,
}

impl ScoreSpec {
    /// The keys that it shares with a check.
    pub(super) fn as_check(&self, name: &str, op: Option<Op>) -> CheckSpec {
        let Self {
            path, value, expected_path, context, not, ignore_case, tolerance, order, threshold, all, any, ..
        } = self.clone();
        let name = Some(name.to_owned());
        CheckSpec {
            name,
            transform: None,
            todo: None,
            path,
            op,
            value,
            expected_path,
            context,
            not,
            ignore_case,
            tolerance,
            order,
            threshold,
            all,
            any,
        }
    }
}
