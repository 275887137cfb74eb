//! The subset of JSON Schema that OpenAI accepts with `strict: true`.

use serde_json::Value;

use super::walk::{
    all_schemas, inner_schemas, is_object, is_plain_pattern, named, optional_properties, requires_an_unlisted_property,
    target_of,
};
use crate::model::wire::fields::{items_of, text_of};

const FORMATS: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
const MAX_PROPERTIES: usize = 5000;
const MAX_ENUM_VALUES: usize = 1000;
const MAX_LEVELS: usize = 10;

pub(in crate::model::wire) fn is_strict_for_openai(root: &Value) -> bool {
    let schemas = all_schemas(root);
    let properties: usize = schemas.iter().map(|schema| named(&schema["properties"]).count()).sum();
    let enum_values: usize = schemas.iter().map(|schema| items_of(&schema["enum"]).len()).sum();
    root["type"] == "object"
        && root.get("anyOf").is_none()
        && properties <= MAX_PROPERTIES
        && enum_values <= MAX_ENUM_VALUES
        && levels(root) <= MAX_LEVELS
        && schemas.into_iter().all(|schema| is_enforceable(schema, root))
}

fn levels(schema: &Value) -> usize {
    let below = inner_schemas(schema).into_iter().map(levels).max().unwrap_or(0);
    below + usize::from(schema.get("properties").is_some())
}

/// Looks at one schema's own keywords, and not at the schemas inside it.
fn is_enforceable(schema: &Value, root: &Value) -> bool {
    let Value::Object(keywords) = schema else { return false };
    if let Some(reference) = keywords.get("$ref") {
        return keywords.len() == 1 && target_of(reference, root).is_some();
    }
    let is_closed = schema["additionalProperties"] == false
        && keywords.contains_key("properties")
        && optional_properties(schema) == 0
        && !requires_an_unlisted_property(schema);
    let is_array = crate::json::one_or_more(&schema["type"]).iter().any(|kind| kind == "array");
    (keywords.contains_key("type") || keywords.contains_key("anyOf"))
        && (is_closed || !is_object(keywords))
        && (schema["items"].is_object() || !is_array)
        && keywords.iter().all(|(keyword, value)| is_allowed(keyword, value))
}

fn is_allowed(keyword: &str, value: &Value) -> bool {
    match keyword {
        "$schema" | "$defs" | "definitions" | "title" | "description" | "default" => true,
        "type" | "enum" | "const" | "anyOf" | "properties" | "required" | "additionalProperties" => true,
        "items" | "minItems" | "maxItems" | "minLength" | "maxLength" => true,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => value.is_number(),
        "format" => FORMATS.contains(&text_of(value)),
        "pattern" => is_plain_pattern(value),
        _ => false,
    }
}
