//! What a model is told, so that it shows its reasoning.
//!
//! Recordings hold these words, so a change to them would leave users' recordings unusable.

use serde::{Deserialize, Serialize};
use serde_json::Value;

macro_rules! categories {
    () => {
        "A category is one of risk_assessment, cost_benefit, compliance_check, customer_context, historical_pattern, financial_threshold, data_validation, regulatory_requirement, policy_evaluation, priority_assessment, sentiment_analysis, business_rule, margin_impact, technical_feasibility, ethical_consideration, security_review, performance_impact, resource_availability, stakeholder_impact, legal_review, operational_readiness, or other. A confidence is a number from 0 to 1."
    };
}

/// Asks for the decision shape: inputs, steps, policies and the decision.
pub const DECISION_SYSTEM_PROMPT: &str = concat!(
    r#"Your decision will be audited, so show how you reach it. Reply with one JSON object and nothing else:

{
  "inputs_considered": [{"key": "a fact's name", "value": "its value", "source": "where you found it"}],
  "reasoning_steps": [{"id": "s1", "title": "the reason in a few words", "category": "its kind", "reasoning": "the reason in full", "confidence": 0.8, "supports": [], "opposes": []}],
  "policies_evaluated": [{"policy_id": "a rule's name", "outcome": "pass, fail, warn or skip"}],
  "decision": {"action": "what is to be done", "confidence": 0.8, "rationale": "why, in a sentence", "alternatives_considered": []}
}

Give one step for each reason that you really weighed, those against included. In "supports" and "opposes", list the ids of the earlier steps that it strengthens or weakens. "#,
    categories!()
);

/// Asks for the argument shape: a tree of arguments for and against the decision.
pub const ARGUMENT_SYSTEM_PROMPT: &str = concat!(
    r#"Your decision will be audited, so argue it from both sides. Reply with one JSON object and nothing else:

{
  "inputs_considered": [{"key": "a fact's name", "value": "its value", "source": "where you found it"}],
  "arguments": [{"id": "a1", "title": "the argument in a few words", "text": "the argument in full", "category": "its kind", "confidence": 0.8, "is_pro": true, "parent_id": null, "evidence_refs": [{"kind": "document", "ref": "what it rests on"}]}],
  "decision": {"action": "what is to be done", "confidence": 0.8, "rationale": "why, in a sentence", "alternatives_considered": []}
}

An argument about the decision itself has no parent, and "is_pro" says whether it speaks for the decision. An argument about another has that one's id as "parent_id", and "is_pro" says whether it backs or rebuts it. Include the strongest objection, and your answer to it. "#,
    categories!()
);

/// The reminder that ends a [formatted](format_decision_prompt) task.
pub const STRUCTURED_OUTPUT_SUFFIX: &str =
    "Answer with the JSON object that the instructions describe, and with nothing else.";

/// A task, its context as a list, and the reminder to answer in JSON.
///
/// ```
/// let prompt = promptmgr::trace::format_decision_prompt("Pay the claim?", &[("amount", 120.into())]);
/// assert!(prompt.starts_with("Pay the claim?\n\nContext:\n- amount: 120\n\nAnswer with"));
/// ```
pub fn format_decision_prompt(task: &str, context: &[(&str, Value)]) -> String {
    format!("{}\n\n{STRUCTURED_OUTPUT_SUFFIX}", with_context(task, context))
}

pub(super) fn with_context(task: &str, context: &[(&str, Value)]) -> String {
    // A value's further lines are indented, so that they cannot pass for other keys.
    let line =
        |(key, value): &(&str, Value)| format!("\n- {key}: {}", crate::json::to_text(value).replace('\n', "\n  "));
    let lines: String = context.iter().map(line).collect();
    if context.is_empty() { task.to_owned() } else { format!("{task}\n\nContext:{lines}") }
}

/// Instructions to use in place of the built-in ones.
///
/// ```
/// let mut prompts = promptmgr::trace::Prompts::default();
/// prompts.decision = Some("Give `reasoning_steps` and a `decision`, as JSON.".to_owned());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prompts {
    /// For [`DECISION_SYSTEM_PROMPT`].
    pub decision: Option<String>,
    /// For [`ARGUMENT_SYSTEM_PROMPT`].
    pub argument: Option<String>,
}

/// How a model is led to show its reasoning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    /// The reasoning is read from the reply as it is.
    Passive,
    /// The model is asked for steps and a decision, as JSON.
    Structured,
    /// The model is asked for a tree of arguments and a decision, as JSON.
    Argument,
}

impl Stage {
    /// The first of the overrides that has them, or else the built-in ones.
    pub(crate) fn instructions<'a>(self, overrides: &[&'a Prompts]) -> Option<&'a str> {
        let first = |of: fn(&Prompts) -> Option<&str>| overrides.iter().find_map(|prompts| of(prompts));
        match self {
            Self::Passive => None,
            Self::Structured => first(|prompts| prompts.decision.as_deref()).or(Some(DECISION_SYSTEM_PROMPT)),
            Self::Argument => first(|prompts| prompts.argument.as_deref()).or(Some(ARGUMENT_SYSTEM_PROMPT)),
        }
    }
}
