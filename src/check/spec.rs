//! A check as users write it: in the assertions, on a case, or in a flow.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A test of one value, or a group of checks.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct CheckSpec {
    /// Gives it a pass rate of its own. This and `context` are left out of the schema, which is that of flows.
    #[schemars(skip)]
    pub(crate) name: Option<String>,
    /// Leads to what a judge is to see besides.
    #[schemars(skip)]
    pub(crate) context: Option<String>,
    /// Names a function, whose result is tested in the place of the value. Flows have no functions.
    #[schemars(skip)]
    pub(crate) transform: Option<String>,
    /// What a person still has to do here. The check fails until it is replaced.
    #[schemars(skip)]
    pub(crate) todo: Option<String>,
    /// Leads to the value. `[*]` means every item.
    pub(crate) path: Option<String>,
    /// What is asked of the value there.
    pub(crate) op: Option<Op>,
    /// What it is compared with.
    #[serde(default, deserialize_with = "crate::json::present")]
    pub(crate) value: Option<Value>,
    /// Takes that from the case's `expected` instead. A flow has none.
    pub(crate) expected_path: Option<String>,
    /// Turns the result round. A missing path still does not hold.
    #[serde(default)]
    pub(crate) not: bool,
    /// Compares text without regard to case.
    #[serde(default)]
    pub(crate) ignore_case: bool,
    /// How far off `approx` may be.
    pub(crate) tolerance: Option<f64>,
    /// How strictly `calls` takes its list. The default is `exact`.
    pub(crate) order: Option<Order>,
    /// The least cosine similarity that `similar` accepts. The default is 0.8.
    pub(crate) threshold: Option<f64>,
    /// Holds when all of these do.
    pub(crate) all: Option<Vec<CheckSpec>>,
    /// Holds when one of these does.
    pub(crate) any: Option<Vec<CheckSpec>>,
}

/// What a check asks of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Op {
    Equals,
    OneOf,
    Contains,
    Regex,
    NumericRange,
    Exists,
    Absent,
    Length,
    Approx,
    SameSet,
    Subset,
    Calls,
    IsJson,
    // These need an answer from outside, and are asked in this order, the cheapest first.
    Custom,
    Similar,
    Judge,
}

/// How the calls that were made have to follow a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Order {
    /// Just these, in this order.
    #[default]
    Exact,
    /// These in this order, with any others between.
    Subsequence,
    /// These in any order, and any others.
    Any,
}

impl Op {
    pub(super) const ALL: [Self; 16] = [
        Self::Judge,
        Self::Similar,
        Self::Custom,
        Self::Equals,
        Self::OneOf,
        Self::Contains,
        Self::Regex,
        Self::NumericRange,
        Self::Exists,
        Self::Absent,
        Self::Length,
        Self::Approx,
        Self::SameSet,
        Self::Subset,
        Self::Calls,
        Self::IsJson,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Equals => "equals",
            Self::OneOf => "oneOf",
            Self::Contains => "contains",
            Self::Regex => "regex",
            Self::NumericRange => "numericRange",
            Self::Exists => "exists",
            Self::Absent => "absent",
            Self::Length => "length",
            Self::Approx => "approx",
            Self::SameSet => "sameSet",
            Self::Subset => "subset",
            Self::Calls => "calls",
            Self::IsJson => "isJson",
            Self::Custom => "custom",
            Self::Similar => "similar",
            Self::Judge => "judge",
        }
    }

    pub(crate) fn asks_outside(self) -> bool {
        self >= Self::Custom
    }

    pub(super) fn is_about_presence(self) -> bool {
        matches!(self, Self::Exists | Self::Absent)
    }
}

impl CheckSpec {
    /// Refuses a key that would be ignored, since its writer meant something by it.
    pub(crate) fn check_modifiers(&self) -> Result<(), String> {
        let is = |op| self.op == Some(op);
        let owned = [
            ("tolerance", self.tolerance.is_some(), Op::Approx),
            ("order", self.order.is_some(), Op::Calls),
            ("threshold", self.threshold.is_some(), Op::Similar),
            ("context", self.context.is_some(), Op::Judge),
        ];
        if let Some((key, _, op)) = owned.into_iter().find(|(_, is_given, op)| *is_given && !is(*op)) {
            return Err(format!("`{key}` goes only with `{}`", op.name()));
        }
        let fault = match self.op {
            Some(_) if self.todo.is_some() => "`todo` stands alone; remove it once the check is written",
            None if self.todo.is_some() && (self.all.is_some() || self.any.is_some()) => {
                "`todo` stands alone; remove it once the check is written"
            }
            None if self.transform.is_some() => "`transform` goes with an `op`",
            Some(Op::Custom) if self.transform.is_some() => "`custom` takes no `transform`; call it in the function",
            None if self.value.is_some() || self.expected_path.is_some() || self.ignore_case => {
                "`value`, `expectedPath` and `ignoreCase` go with an `op`"
            }
            Some(op) if op.asks_outside() && self.ignore_case => "`ignoreCase` means nothing to this op",
            Some(Op::Calls) if self.not && self.order.is_none() && self.value != Some(Value::Array(Vec::new())) => {
                "`calls` under `not` needs an `order`: `any` forbids these calls, and `exact` only the very list"
            }
            // PromptManager's matchers, which have no `path`, ignore it.
            Some(Op::Exists | Op::Absent)
                if self.path.is_some() && self.value.as_ref().is_some_and(|it| *it != true) =>
            {
                "`exists` and `absent` take no `value`; each is the other's opposite, and `equals` compares"
            }
            Some(Op::Approx) if self.tolerance.is_none_or(|reach| reach < 0.0) => {
                "`approx` needs a `tolerance` of 0 or more"
            }
            _ if self.threshold.is_some_and(|least| least <= 0.0 || least > 1.0) => {
                "`threshold` is above 0 and at most 1"
            }
            _ => return Ok(()),
        };
        Err(fault.to_owned())
    }
}
