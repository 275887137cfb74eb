//! Suggestions for a prompt, from the failures in a report.

use super::advice::Failures;
use super::{SuggestOptions, Suggestions};
use crate::error::Result;
use crate::report::Report;
use crate::text::timestamp;

/// Draws advice from a run's failures.
///
/// Where a model is asked and gives none, the advice is what it would be without one, and `warnings`
/// says why. An error means that the report's file could not be read.
///
/// ```
/// use promptmgr::{Report, SuggestOptions, generate_suggestions};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let report = Report::open("tests/formats/1/report.json")?;
/// let advice = generate_suggestions(&report, SuggestOptions::new().max(3)).await?;
/// assert_eq!(advice.suggestions[0].impacted_fields, ["city"]);
/// # Ok(()) }
/// ```
pub async fn generate_suggestions(report: &Report, options: SuggestOptions) -> Result<Suggestions> {
    let failures = Failures::gather(report, &|_| true)?;
    let (mut suggestions, mut written_by, mut warnings) = (failures.advice(), None, Vec::new());
    if options.with_ai && !failures.examples.is_empty() {
        match super::ask::once(&report.head, &failures.examples, &options).await {
            Ok((model, written)) => (suggestions, written_by) = (written, Some(model)),
            Err(error) => warnings.push(format!("no model's advice is included: {error}")),
        }
    }
    suggestions.truncate(options.max);
    let head = &report.head;
    Ok(Suggestions {
        generated_at: timestamp(),
        suite_id: head.suite_id.clone(),
        provider: head.provider.clone(),
        model: head.model.clone(),
        suggestions,
        written_by,
        warnings,
    })
}
