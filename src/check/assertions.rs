//! The assertions file, as users write it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::score_spec::ScoreSpec;
use super::{Check, CheckSpec, Score};

/// Each score is a test of its own in the gate, and has to be kept of every case.
const MAX_SCORES: usize = 50;

/// What every output of a suite must satisfy.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Assertions {
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    pub(super) required_keys: Vec<String>,
    allow_additional_keys: Option<bool>,
    variable_fields: Vec<String>,
    field_matchers: IndexMap<String, Vec<CheckSpec>>,
    checks: Vec<CheckSpec>,
    scores: IndexMap<String, ScoreSpec>,
}

impl Assertions {
    /// Its matchers and its checks. `refuse` gets the keys that lead to each one that makes no sense, and the cause.
    pub(crate) fn compile(&self, mut refuse: impl FnMut(&[&str], String)) -> Vec<Check> {
        let mut checks = Vec::new();
        for (field, matchers) in &self.field_matchers {
            for (index, matcher) in matchers.iter().enumerate() {
                let at = ["fieldMatchers", field, &index.to_string()];
                checks.extend(Check::compile(matcher, Some(field)).map_err(|cause| refuse(&at, cause)));
            }
        }
        for (index, spec) in self.checks.iter().enumerate() {
            let at = ["checks", &index.to_string()];
            let is_taken = |name: &&String| {
                self.scores.contains_key(*name) || checks.iter().any(|check| check.name() == Some(name.as_str()))
            };
            if let Some(name) = spec.name.as_ref().filter(is_taken) {
                refuse(&at, format!("another check or a score has the name `{name}` too"));
            }
            checks.extend(Check::new(spec).map_err(|cause| refuse(&at, cause)));
        }
        checks
    }

    /// Its scores, with mistakes told as above. `written` is the whole file.
    pub(crate) fn compile_scores(&self, written: &Value, mut refuse: impl FnMut(&[&str], String)) -> Vec<Score> {
        if self.scores.len() > MAX_SCORES {
            refuse(&["scores"], format!("there are more scores than the limit of {MAX_SCORES}"));
        }
        let mut scores = Vec::new();
        for (name, spec) in &self.scores {
            let score = match name.trim() {
                "" => Err("this score's name is empty".to_owned()),
                _ => Score::new(name, spec, &written["scores"][name]),
            };
            scores.extend(score.map_err(|cause| refuse(&["scores", name], cause)));
        }
        scores
    }

    /// Whether the output may have this top-level key, though no check names it.
    pub(super) fn allows(&self, key: &str) -> bool {
        let mut named = self.required_keys.iter().chain(&self.variable_fields).chain(self.field_matchers.keys());
        // A file that lists no keys says nothing about them.
        let lists_none = named.clone().next().is_none();
        self.allow_additional_keys.unwrap_or(lists_none)
            || named.any(|name| name == key || name.split('.').next() == Some(key))
    }
}
