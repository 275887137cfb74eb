//! A compiled JSON Schema.

use std::sync::Arc;

use serde_json::Value;

use crate::text::clip;

/// More than this many breaches say nothing new, and a long list could make a report huge.
const MAX_BREACHES: usize = 20;

/// A JSON Schema that never fetches a `$ref` and enforces `format`.
#[derive(Debug)]
pub(crate) struct Schema {
    validator: jsonschema::Validator,
    pub(crate) source: Arc<Value>,
}

/// Why a schema is not one, with a JSON pointer to the place.
pub(crate) struct InvalidSchema {
    pub(crate) pointer: String,
    pub(crate) message: String,
}

impl Schema {
    pub(crate) fn new(source: Value) -> Result<Self, InvalidSchema> {
        let options = || jsonschema::options().offline().should_validate_formats(true);
        // Schemas that name no draft are often written for draft 7, whose tuples the latest one refuses.
        let as_draft_7 = |error| match source.get("$schema") {
            None => options().with_draft(jsonschema::Draft::Draft7).build(&source).map_err(|_| error),
            Some(_) => Err(error),
        };
        match options().build(&source).or_else(as_draft_7) {
            Ok(validator) => Ok(Self { validator, source: source.into() }),
            Err(error) => Err(InvalidSchema {
                pointer: error.instance_path().to_string(),
                message: clip(&error.to_string(), 300).into(),
            }),
        }
    }

    /// Each way in which `value` does not fit, as a dotted path and a message that omits the value.
    pub(crate) fn breaches(&self, value: &Value) -> Vec<(String, String)> {
        if self.validator.is_valid(value) {
            return Vec::new();
        }
        let describe = |error: jsonschema::ValidationError| {
            let steps: Vec<String> = error.instance_path().iter().map(|step| step.to_string()).collect();
            (steps.join("."), error.masked_with("the value").to_string())
        };
        self.validator.iter_errors(value).take(MAX_BREACHES).map(describe).collect()
    }

    /// The breaches as one sentence, or nothing where the value fits.
    pub(crate) fn complaint(&self, value: &Value) -> Option<String> {
        let describe =
            |(path, message): (String, String)| if path.is_empty() { message } else { format!("`{path}`: {message}") };
        let breaches: Vec<String> = self.breaches(value).into_iter().map(describe).collect();
        (!breaches.is_empty()).then(|| breaches.join("; "))
    }

    /// Whether the schema asks nothing at all, as `{}` does.
    pub(super) fn accepts_everything(&self) -> bool {
        let is_note = |key: &String| matches!(key.as_str(), "$schema" | "$id" | "$comment" | "title" | "description");
        *self.source == true || self.source.as_object().is_some_and(|keywords| keywords.keys().all(is_note))
    }
}
