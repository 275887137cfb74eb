//! The vocabulary of traces, which is that of the AI Agentree SDK.

use serde::{Deserialize, Serialize};

/// The category of a step that fits no other.
pub(super) const OTHER: &str = "other";

/// The usual kinds of reason. A step may have any other.
pub const RECOMMENDED_CATEGORIES: &[&str] = &[
    "risk_assessment",
    "cost_benefit",
    "compliance_check",
    "customer_context",
    "historical_pattern",
    "financial_threshold",
    "data_validation",
    "regulatory_requirement",
    "policy_evaluation",
    "priority_assessment",
    "sentiment_analysis",
    "business_rule",
    "margin_impact",
    "technical_feasibility",
    "ethical_consideration",
    "security_review",
    "performance_impact",
    "resource_availability",
    "stakeholder_impact",
    "legal_review",
    "operational_readiness",
];

/// The types of [`Event`](super::Event). Those that are no part of the reasoning are kept as they come.
pub const EVENT_TYPES: &[&str] = &[
    "trace.started",
    "trace.completed",
    "trace.aborted",
    "trace.error",
    "input.snapshot",
    "deliberation.step",
    "deliberation.relation",
    "relation.defined",
    "policy.evaluated",
    "decision.sealed",
    "approval.submitted",
    "approval.requested",
    "approval.recorded",
    "exception.raised",
    "exception.resolved",
    "discussion.data",
    "tool.called",
    "tool.result",
];

/// The names of the levels of [`Significance`].
pub const SIGNIFICANCE_LEVELS: &[&str] = &["routine", "exception", "precedent_setting", "policy_override", "crisis"];

const KEYWORDS: [(&str, &[&str]); 13] = [
    ("risk_assessment", &["risk", "danger", "hazard", "threat"]),
    ("cost_benefit", &["cost", "benefit", "expense", "savings"]),
    ("compliance_check", &["complian", "regulation", "rule"]),
    ("customer_context", &["customer", "client", "account"]),
    ("historical_pattern", &["history", "pattern", "previous", "trend"]),
    ("financial_threshold", &["threshold", "limit", "amount", "budget"]),
    ("data_validation", &["valid", "verify", "check", "confirm"]),
    ("regulatory_requirement", &["regulatory", "legal", "law"]),
    ("policy_evaluation", &["policy", "guideline", "procedure"]),
    ("priority_assessment", &["priority", "urgent", "critical"]),
    ("technical_feasibility", &["technical", "feasible", "implement"]),
    ("ethical_consideration", &["ethical", "fair", "bias"]),
    ("security_review", &["secur", "protect", "authentication"]),
];

/// How much a decision matters. [`Subject`](super::Subject) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Significance {
    /// One of many.
    #[default]
    Routine,
    /// It departs from the usual.
    Exception,
    /// Later ones will follow it.
    PrecedentSetting,
    /// It sets a policy aside.
    PolicyOverride,
    /// It was made in an emergency.
    Crisis,
}

/// The category with the most keywords in a text. A tie goes to the earlier one.
pub(super) fn categorize(text: &str) -> &'static str {
    let text = text.to_lowercase();
    let hits = |words: &[&str]| words.iter().filter(|word| text.contains(**word)).count();
    let scored = KEYWORDS.iter().rev().map(|(name, words)| (hits(words), *name));
    scored.filter(|(hits, _)| *hits > 0).max_by_key(|(hits, _)| *hits).map_or(OTHER, |(_, name)| name)
}

/// A category as it was given, but `Risk Assessment` as `risk_assessment`.
pub(super) fn usual_spelling(category: &str) -> &str {
    let plain = category.trim().to_lowercase().replace([' ', '-'], "_");
    RECOMMENDED_CATEGORIES.iter().chain([&OTHER]).find(|name| **name == plain).copied().unwrap_or(category.trim())
}
