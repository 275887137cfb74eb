//! Each provider enforces its own subset of JSON Schema, and answers 400 to the rest.
//!
//! A schema is sent as strict only where it lies within the subset, or is cut down to it. Nothing is
//! lost by that: outputs and arguments are always checked against the whole schema afterwards.

use serde_json::{Map, Value, json};

use super::fields::{items_of, text_of};

type Keywords = Map<String, Value>;

/// Calls `visit` on a schema and on every schema inside it, outermost first.
fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Keywords)) {
    let Value::Object(keywords) = schema else { return };
    visit(keywords);
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|one| walk(one, visit))
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().for_each(|one| walk(one, visit))
            }
            ("items" | "additionalProperties", one) => walk(one, visit),
            _ => {}
        }
    }
}

fn rewritten(schema: &Value, mut visit: impl FnMut(&mut Keywords)) -> Value {
    let mut copy = schema.clone();
    walk(&mut copy, &mut visit);
    copy
}

fn is_object(keywords: &Keywords) -> bool {
    let names_object = |kind: &Value| kind == "object" || items_of(kind).contains(&"object".into());
    keywords.contains_key("properties") || keywords.get("type").is_some_and(names_object)
}

fn rename(keywords: &mut Keywords, from: &str, to: &str) {
    if let Some(value) = keywords.shift_remove(from) {
        keywords.entry(to).or_insert(value);
    }
}

/// Whether OpenAI accepts the schema with `strict: true`.
pub(super) fn is_strict_for_openai(schema: &Value) -> bool {
    const REFUSED: [&str; 11] = [
        "oneOf",
        "allOf",
        "not",
        "if",
        "then",
        "else",
        "dependentRequired",
        "dependentSchemas",
        "patternProperties",
        "uniqueItems",
        "contains",
    ];
    let mut fits = schema["type"] == "object" && schema.get("anyOf").is_none();
    rewritten(schema, |keywords| {
        let has = |name: &str| keywords.contains_key(name);
        let required = keywords.get("required").map_or(&[][..], items_of);
        let properties = keywords.get("properties").and_then(Value::as_object);
        let is_closed = keywords.get("additionalProperties") == Some(&false.into())
            && properties.is_some_and(|named| named.keys().all(|name| required.iter().any(|listed| listed == name)));
        fits &= !REFUSED.into_iter().any(has)
            && ["type", "anyOf", "$ref"].into_iter().any(has)
            && (!has("$ref") || keywords.len() == 1)
            && (!is_object(keywords) || is_closed)
            && (keywords.get("type") != Some(&"array".into()) || has("items"));
    });
    fits
}

/// The schema cut down to what Anthropic enforces. Where it is unchanged, it may be sent as strict.
pub(super) fn for_anthropic(schema: &Value) -> Value {
    const REFUSED: [&str; 15] = [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "multipleOf",
        "minLength",
        "maxLength",
        "maxItems",
        "uniqueItems",
        "contains",
        "not",
        "if",
        "then",
        "else",
        "patternProperties",
    ];
    rewritten(schema, |keywords| {
        rename(keywords, "oneOf", "anyOf");
        let is_typed = keywords.contains_key("type") || keywords.contains_key("properties");
        keywords.retain(|keyword, value| match keyword.as_str() {
            "minItems" => value.as_u64().is_some_and(|least| least <= 1),
            "pattern" => {
                !["(?=", "(?!", "(?<", r"\b", r"\B", r"\1", r"\k"].iter().any(|syntax| text_of(value).contains(syntax))
            }
            "enum" => items_of(value).iter().all(|item| !item.is_object() && !item.is_array()),
            "anyOf" => !is_typed,
            other => !REFUSED.contains(&other),
        });
        if is_object(keywords) {
            keywords.insert("additionalProperties".to_owned(), false.into());
        }
    })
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
        assert_eq!(for_anthropic(&schema), closed(json!({"type": "string", "const": "a"})));
        assert_eq!(for_gemini(&schema), closed(json!({"type": "string", "enum": ["a"]})));
    }

    #[test]
    fn references_follow_an_embedded_schema() {
        let mut definitions = Map::new();
        let schema = json!({"items": {"$ref": "#/definitions/leg"}, "definitions": {"leg": {"type": "string"}}});
        assert_eq!(embedded(&schema, "answer", &mut definitions), json!({"items": {"$ref": "#/$defs/answer-leg"}}));
        assert_eq!(Value::from(definitions), json!({"answer-leg": {"type": "string"}}));
    }
}
