//! The assertions file, as users write it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Check, Op};

/// What every output of a suite must satisfy.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Assertions {
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    pub(super) required_keys: Vec<String>,
    pub(super) allow_additional_keys: bool,
    pub(super) variable_fields: Vec<String>,
    field_matchers: IndexMap<String, Vec<Matcher>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Matcher {
    op: Op,
    #[serde(default, deserialize_with = "crate::json::present")]
    value: Option<Value>,
    expected_path: Option<String>,
}

impl Assertions {
    /// The checks that the matchers stand for. `refuse` gets the field, the matcher's index and the
    /// cause for each one that makes no sense.
    pub(crate) fn checks(&self, mut refuse: impl FnMut(&str, usize, String)) -> Vec<Check> {
        let mut checks = Vec::new();
        for (field, matchers) in &self.field_matchers {
            for (index, matcher) in matchers.iter().enumerate() {
                match Check::new(field, matcher.op, matcher.value.clone(), matcher.expected_path.as_deref()) {
                    Ok(check) => checks.push(check),
                    Err(cause) => refuse(field, index, cause),
                }
            }
        }
        checks
    }

    /// Whether the output may have this top-level key.
    pub(super) fn allows(&self, key: &str) -> bool {
        let mut named = self.required_keys.iter().chain(&self.variable_fields).chain(self.field_matchers.keys());
        self.allow_additional_keys || named.any(|name| name == key || name.split('.').next() == Some(key))
    }
}
