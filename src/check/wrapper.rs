//! Finds the JSON Schema inside what was copied from a vendor's request, such as `{name, strict, schema}`.
//!
//! A schema ignores the keys that it does not know, so the wrapper itself would be one that every value fits.

use serde_json::{Map, Value};

/// The keys under which vendors' response formats and tools hold a schema, or another wrapper.
pub(super) const HOLDERS: [&str; 15] = [
    "schema",
    "json_schema",
    "jsonSchema",
    "response_format",
    "responseFormat",
    "format",
    "function",
    "parameters",
    "parametersJsonSchema",
    "input_schema",
    "inputSchema",
    "response_schema",
    "responseSchema",
    "response_json_schema",
    "responseJsonSchema",
];

/// The keywords, of any draft, that can keep a value from fitting.
pub(super) const CONSTRAINTS: &str = "$ref $dynamicRef $recursiveRef type enum const format allOf anyOf oneOf not if \
    properties patternProperties additionalProperties unevaluatedProperties propertyNames required \
    minProperties maxProperties dependencies dependentRequired dependentSchemas \
    items prefixItems additionalItems unevaluatedItems contains minItems maxItems uniqueItems \
    minLength maxLength pattern contentEncoding contentMediaType \
    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf";

pub(super) fn is_constraint(key: &str) -> bool {
    CONSTRAINTS.split(' ').any(|keyword| keyword == key)
}

pub(super) fn has_constraint(schema: &Map<String, Value>) -> bool {
    schema.keys().any(|key| is_constraint(key))
}

/// The schema inside any wrappers, and the JSON pointer that leads to it.
pub(super) fn unwrap(written: &Value) -> (&Value, String) {
    let mut schema = written;
    let mut pointer = String::new();
    while let Some((key, inner)) = held_by(schema) {
        schema = inner;
        pointer = format!("{pointer}/{key}");
    }
    (schema, pointer)
}

/// The schema inside any wrappers.
pub(crate) fn unwrapped_schema(written: &Value) -> &Value {
    unwrap(written).0
}

fn held_by(wrapper: &Value) -> Option<(&str, &Value)> {
    let fields = wrapper.as_object()?;
    let (holder, inner) = fields.iter().find(|(key, value)| HOLDERS.contains(&key.as_str()) && value.is_object())?;
    let is_label = |(key, value): (&String, &Value)| match key.as_str() {
        "type" => value == "json_schema" || value == "function" || value == "custom",
        "cache_control" => true,
        // With a second object, this is more likely a list of fields, one of which happens to be called `schema`.
        _ => !is_constraint(key) && !value.is_object(),
    };
    fields.iter().filter(|(key, _)| *key != holder).all(is_label).then_some((holder, inner))
}
