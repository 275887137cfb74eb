//! Each provider enforces its own subset of JSON Schema, and answers 400 to the rest.
//!
//! A schema is sent as strict only where it lies within the subset, or is cut down to it. Nothing is
//! lost by that: outputs and arguments are always checked against the whole schema afterwards.

pub(super) mod anthropic;
mod openai;
mod walk;

pub(super) use openai::is_strict_for_openai;
use serde_json::{Value, json};
use walk::{Keywords, rename, rewritten};

/// A tool's schema with `type` and `properties`, which some servers demand even of a tool without arguments.
pub(super) fn with_properties(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Value::Object(keywords) = &mut schema
        && !["$ref", "anyOf", "oneOf", "allOf"].iter().any(|keyword| keywords.contains_key(*keyword))
    {
        keywords.entry("type").or_insert("object".into());
        keywords.entry("properties").or_insert(json!({}));
    }
    schema
}

/// The schema cut down to the keywords that Gemini supports.
pub(super) fn for_gemini(schema: &Value) -> Value {
    const SUPPORTED: [&str; 20] = [
        "$id",
        "$defs",
        "$ref",
        "$anchor",
        "type",
        "format",
        "title",
        "description",
        "enum",
        "items",
        "prefixItems",
        "minItems",
        "maxItems",
        "minimum",
        "maximum",
        "anyOf",
        "oneOf",
        "properties",
        "additionalProperties",
        "required",
    ];
    rewritten(schema, |keywords| {
        rename(keywords, "definitions", "$defs");
        if let Some(only) = keywords.shift_remove("const") {
            keywords.insert("enum".to_owned(), json!([only]));
        }
        if let Some(Value::String(target)) = keywords.get_mut("$ref") {
            *target = target.replace("/definitions/", "/$defs/");
            keywords.retain(|keyword, _| keyword == "$ref" || keyword == "$defs");
        }
        // Without its patterns, a closed object would allow none of the keys that they stand for.
        if keywords.contains_key("patternProperties") {
            keywords.shift_remove("additionalProperties");
        }
        keywords.retain(|keyword, _| SUPPORTED.contains(&keyword.as_str()));
    })
}

/// A schema made fit to stand inside another. What it refers to moves to `definitions`, which
/// becomes the outer schema's `$defs`, under names that start with `prefix`.
pub(in crate::model) fn embedded(schema: &Value, prefix: &str, definitions: &mut Keywords) -> Value {
    let mut refers_to_root = false;
    let mut inner = rewritten(schema, |keywords| {
        keywords.retain(|keyword, _| keyword != "$schema" && keyword != "$id");
        let Some(Value::String(target)) = keywords.get_mut("$ref") else { return };
        if let Some(name) = target.strip_prefix("#/$defs/").or(target.strip_prefix("#/definitions/")) {
            *target = format!("#/$defs/{prefix}-{name}");
        } else if let Some(rest) = target.strip_prefix('#') {
            refers_to_root = true;
            *target = format!("#/$defs/{prefix}{rest}");
        }
    });
    for holder in ["$defs", "definitions"] {
        if let Some(Value::Object(named)) = inner.as_object_mut().and_then(|keywords| keywords.shift_remove(holder)) {
            definitions.extend(named.into_iter().map(|(name, one)| (format!("{prefix}-{name}"), one)));
        }
    }
    if refers_to_root {
        definitions.insert(prefix.to_owned(), inner.clone());
    }
    inner
}

#[cfg(test)]
mod tests {
    use super::*;

    fn closed(property: Value) -> Value {
        json!({"type": "object", "properties": {"pattern": property}, "required": ["pattern"], "additionalProperties": false})
    }

    #[test]
    fn only_closed_schemas_are_strict_for_openai() {
        assert!(is_strict_for_openai(&closed(json!({"type": ["string", "null"]}))));
        for inner in [json!({"type": "object"}), json!({"oneOf": []}), json!({}), json!({"$ref": "#", "title": "x"})] {
            assert!(!is_strict_for_openai(&closed(inner.clone())), "{inner}");
        }
    }

    #[test]
    fn keywords_are_cut_but_properties_of_the_same_name_are_not() {
        let schema = closed(json!({"type": "string", "const": "a", "minLength": 1, "pattern": "(?=a)"}));
        assert_eq!(anthropic::cut_down(&schema), closed(json!({"type": "string", "const": "a"})));
        assert_eq!(for_gemini(&schema), closed(json!({"type": "string", "enum": ["a"]})));
    }

    #[test]
    fn references_follow_an_embedded_schema() {
        let mut definitions = Keywords::new();
        let schema = json!({"items": {"$ref": "#/definitions/leg"}, "definitions": {"leg": {"type": "string"}}});
        assert_eq!(embedded(&schema, "answer", &mut definitions), json!({"items": {"$ref": "#/$defs/answer-leg"}}));
        assert_eq!(Value::from(definitions), json!({"answer-leg": {"type": "string"}}));
    }
}
