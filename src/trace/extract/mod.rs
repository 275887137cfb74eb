//! Finds the reasoning in a model's reply.

mod prose;
mod shapes;
#[cfg(test)]
mod tests;

use super::Reasoning;

/// Reads a reply in one of the JSON shapes that the built-in prompts ask for, or else as prose. It never fails,
/// and its time is linear in the text's length.
///
/// ```
/// let reasoning = promptmgr::trace::extract(r#"Sure: {"steps": [{"title": "Cost"}, {"title": "Risk", "opposes": ["s1"]}]}"#);
/// assert_eq!(reasoning.steps[1].category, "risk_assessment");
/// assert!(!reasoning.relations[0].is_pro && reasoning.decision.is_none());
/// ```
pub fn extract(text: &str) -> Reasoning {
    let text = text.trim_start_matches('\u{feff}');
    crate::json::embedded_in(text).find_map(|value| shapes::read(&value)).unwrap_or_else(|| prose::read(text))
}
