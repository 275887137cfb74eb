//! The rubrics that stand for promptfoo's model-graded assertions.

use serde_json::Value;

use super::assertion::Assertion;
use crate::json;

pub(super) const KINDS: [&str; 9] = [
    "llm-rubric",
    "model-graded-closedqa",
    "factuality",
    "model-graded-factuality",
    "g-eval",
    "answer-relevance",
    "context-faithfulness",
    "context-recall",
    "context-relevance",
];

/// `None` where the assertion lacks the value that it needs.
pub(super) fn rubric_of(assertion: &Assertion) -> Option<String> {
    let written = match &assertion.value {
        Value::Null => None,
        Value::Array(criteria) => Some(criteria.iter().map(json::to_text).collect::<Vec<_>>().join("\n")),
        value => Some(json::to_text(value)),
    };
    let written = written.filter(|text| !text.trim().is_empty());
    let percent = (assertion.threshold.unwrap_or(0.5) * 100.0).round();
    Some(match assertion.kind.as_str() {
        "factuality" | "model-graded-factuality" => format!(
            "The text does not contradict the facts in the reference below. It may say more or less than the \
            reference, and in other words.\n\nThe reference:\n{}",
            written?
        ),
        "answer-relevance" => {
            "The text answers what the input asks, and does not wander off. Whether it is true does not count."
                .to_owned()
        }
        "context-faithfulness" => {
            format!("At least {percent}% of the text's factual claims follow from the `context` in the input.")
        }
        "context-recall" => format!(
            "Disregard the text. At least {percent}% of the statements below follow from the `context` in the \
            input.\n\nThe statements:\n{}",
            written?
        ),
        "context-relevance" => format!(
            "Disregard the text. At least {percent}% of the sentences of the `context` in the input are needed to \
            answer its `query`."
        ),
        _ => written?,
    })
}
