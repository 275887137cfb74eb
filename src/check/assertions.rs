//! The assertions file, as users write it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Check, CheckSpec};

/// What every output of a suite must satisfy.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Assertions {
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    pub(super) required_keys: Vec<String>,
    allow_additional_keys: Option<bool>,
    variable_fields: Vec<String>,
    field_matchers: IndexMap<String, Vec<CheckSpec>>,
    checks: Vec<CheckSpec>,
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
            checks.extend(Check::new(spec).map_err(|cause| refuse(&["checks", &index.to_string()], cause)));
        }
        checks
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
