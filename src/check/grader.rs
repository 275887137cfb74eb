//! Applies all of a suite's checks to one output.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::path::ValuePath;
use super::{Assertions, Check, Output, Schema, differences};

/// The most fields that one failed `equals` is broken down into.
const MAX_DIFFERENCES: usize = 50;

/// What kind of thing went wrong with a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FindingKind {
    Check,
    Schema,
    MissingKey,
    UnexpectedKey,
    Prose,
    Fence,
    InvalidJson,
    Refusal,
    CutOff,
    NoAnswer,
    Tool,
    TooManyCalls,
    Validation,
    Flow,
    Outage,
    Rejected,
    /// Any other error, and whatever a later version adds.
    #[serde(other)]
    Error,
}

/// One reason why a sample did not pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) kind: FindingKind,
    /// The field of the output, or the name of the tool; empty for the reply as a whole.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) op: Option<String>,
    pub(crate) message: String,
    #[serde(default, deserialize_with = "crate::json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) expected: Option<Value>,
    #[serde(default, deserialize_with = "crate::json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) actual: Option<Value>,
}

impl Finding {
    pub(crate) fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        Self { kind, path: String::new(), op: None, message: message.into(), expected: None, actual: None }
    }

    pub(crate) fn at(self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self }
    }

    /// The finding as one sentence, without its values.
    pub(crate) fn sentence(&self) -> String {
        match (self.kind, self.path.as_str()) {
            (FindingKind::Check, "") => format!("the output {}", self.message),
            (_, "") => self.message.clone(),
            (FindingKind::Schema | FindingKind::Tool, path) => format!("`{path}`: {}", self.message),
            (_, path) => format!("`{path}` {}", self.message),
        }
    }
}

/// The result of one check, in PromptManager's shape.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CheckResult {
    pub(crate) field: String,
    pub(crate) op: String,
    pub(crate) passed: bool,
    #[serde(deserialize_with = "crate::json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) actual: Option<Value>,
    #[serde(deserialize_with = "crate::json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) expected: Option<Value>,
    pub(crate) message: String,
}

impl CheckResult {
    fn findings(&self) -> Vec<Finding> {
        let finding = |path: String, expected: Option<&Value>, actual: Option<&Value>| Finding {
            op: Some(self.op.clone()),
            expected: expected.cloned(),
            actual: actual.cloned(),
            ..Finding::new(FindingKind::Check, &self.message).at(path)
        };
        let (expected, actual) = (self.expected.as_ref(), self.actual.as_ref());
        if self.op != "equals" {
            return vec![finding(self.field.clone(), expected, actual)];
        }
        let fields = differences(&self.field, expected, actual).into_iter().take(MAX_DIFFERENCES);
        fields.map(|field| finding(field.path, field.expected, field.actual)).collect()
    }
}

/// The results of the assertions, in PromptManager's shape.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AssertionResult {
    pub(crate) passed: bool,
    pub(crate) checks: Vec<CheckResult>,
    pub(crate) missing_keys: Vec<String>,
    pub(crate) unexpected_keys: Vec<String>,
}

impl AssertionResult {
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let failed = self.checks.iter().filter(|check| !check.passed).flat_map(CheckResult::findings);
        let missing = self
            .missing_keys
            .iter()
            .map(|key| Finding::new(FindingKind::MissingKey, "is a required key, and is missing").at(key));
        let extra = self
            .unexpected_keys
            .iter()
            .map(|key| Finding::new(FindingKind::UnexpectedKey, "is a key that the assertions do not allow").at(key));
        failed.chain(missing).chain(extra).collect()
    }
}

/// The verdict on one output. It passes when there is no finding.
#[derive(Debug, Default)]
pub(crate) struct Grade {
    pub(crate) schema_valid: bool,
    pub(crate) assertions: AssertionResult,
    pub(crate) findings: Vec<Finding>,
}

/// All that a suite asks of an output.
#[derive(Debug)]
pub(crate) struct Grader {
    pub(crate) schema: Option<Schema>,
    keys: Option<Assertions>,
    checks: Vec<Check>,
}

impl Grader {
    /// Without assertions, the output must equal `expected`.
    pub(crate) fn new(schema: Option<Schema>, assertions: Option<(Assertions, Vec<Check>)>) -> Self {
        match assertions {
            Some((keys, checks)) => Self { schema, keys: Some(keys), checks },
            None => Self { schema, keys: None, checks: vec![Check::whole_output_equals_expected()] },
        }
    }

    /// Whether any reply at all would pass.
    pub(crate) fn checks_nothing(&self) -> bool {
        self.checks.is_empty() && !self.asks_for_a_shape()
    }

    fn asks_for_a_shape(&self) -> bool {
        self.schema.as_ref().is_some_and(|schema| !schema.accepts_everything())
            || self.keys.as_ref().is_some_and(|keys| !keys.required_keys.is_empty())
    }

    /// For each check that reads `expected`: the path that it reads, and whether this one has it.
    pub(crate) fn reads<'a>(&'a self, expected: &'a Value) -> impl Iterator<Item = (&'a ValuePath, bool)> {
        self.checks.iter().filter_map(Check::expected_path).map(|path| (path, path.find(expected).is_some()))
    }

    /// Why checks could not run on a case with this `expected`.
    pub(crate) fn unfit_for<'a>(&'a self, expected: &'a Value) -> impl Iterator<Item = String> {
        self.checks.iter().filter_map(|check| check.unfit_for(expected))
    }

    /// Grades an output. An error says why a check could not be decided.
    pub(crate) fn grade(&self, output: &Output, expected: &Value) -> Result<Grade, String> {
        let checks =
            self.checks.iter().map(|check| check.run(&output.value, expected)).collect::<Result<Vec<_>, _>>()?;
        let mut assertions = AssertionResult { checks, ..AssertionResult::default() };
        if let Some(keys) = &self.keys {
            let present = output.value.as_object().into_iter().flat_map(|fields| fields.keys());
            assertions.unexpected_keys = present.filter(|key| !keys.allows(key)).cloned().collect();
            assertions.missing_keys =
                keys.required_keys.iter().filter(|key| output.value.get(key).is_none()).cloned().collect();
        }
        let mut findings = assertions.findings();
        assertions.passed = findings.is_empty();

        let breaches = self.schema.as_ref().map(|schema| schema.breaches(&output.value)).unwrap_or_default();
        let schema_valid = breaches.is_empty();
        findings.extend(breaches.into_iter().map(|(path, message)| {
            let actual = ValuePath::parse(&path).ok().and_then(|path| path.find(&output.value).cloned());
            Finding {
                actual: actual.filter(|value| !value.is_object()),
                ..Finding::new(FindingKind::Schema, message).at(path)
            }
        }));

        if let Some(cause) = &output.not_json
            && self.wants_json(expected)
            // Fields that `expected` lacks too would otherwise let any prose pass.
            && (!findings.is_empty() || self.checks.iter().any(|check| check.path.first().is_some()))
        {
            findings = vec![cause.clone()];
        }
        // So would a number or a list, which has no field to be wrong in.
        let names_a_key = |check: &Check| check.path.first().is_some_and(|step| step.parse::<usize>().is_err());
        if findings.is_empty() && !output.value.is_object() && self.checks.iter().any(names_a_key) {
            let message = format!("is {}, and the checks need an object", crate::json::kind(&output.value));
            findings.push(Finding { actual: Some(output.value.clone()), ..Finding::new(FindingKind::Check, message) });
        }
        Ok(Grade { schema_valid, assertions, findings })
    }

    /// Whether a reply in plain text is a mistake in itself, and not just the wrong text.
    fn wants_json(&self, expected: &Value) -> bool {
        let is_typed =
            |schema: &Schema| schema.source.get("type").is_some_and(|name| name.is_string() && name != "string");
        self.schema.as_ref().is_some_and(is_typed)
            || self.checks.iter().any(|check| check.path.first().is_some())
            || self.keys.as_ref().map_or(!expected.is_string(), |keys| !keys.required_keys.is_empty())
    }
}
