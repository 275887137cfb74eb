//! Ways through a JSON Schema, and what several providers ask of its parts.

use serde_json::{Map, Value};

use crate::model::wire::fields::items_of;

pub(super) type Keywords = Map<String, Value>;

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

pub(super) fn rewritten(schema: &Value, mut visit: impl FnMut(&mut Keywords)) -> Value {
    let mut copy = schema.clone();
    walk(&mut copy, &mut visit);
    copy
}

pub(super) fn is_object(keywords: &Keywords) -> bool {
    let names_object = |kind: &Value| kind == "object" || items_of(kind).contains(&"object".into());
    keywords.contains_key("properties") || keywords.get("type").is_some_and(names_object)
}

pub(super) fn rename(keywords: &mut Keywords, from: &str, to: &str) {
    if let Some(value) = keywords.shift_remove(from) {
        keywords.entry(to).or_insert(value);
    }
}

/// The schemas directly inside one, apart from its definitions.
pub(super) fn inner_schemas(schema: &Value) -> Vec<&Value> {
    let mut inner: Vec<&Value> = named(&schema["properties"]).collect();
    for keyword in ["anyOf", "oneOf", "allOf", "prefixItems", "items"] {
        inner.extend(schema.get(keyword).map_or(&[][..], crate::json::one_or_more));
    }
    inner
}

/// A schema, its definitions, and every schema inside those. References are not followed.
pub(super) fn all_schemas(root: &Value) -> Vec<&Value> {
    let mut found = Vec::new();
    let mut waiting = vec![root];
    while let Some(schema) = waiting.pop() {
        found.push(schema);
        waiting.extend(inner_schemas(schema));
        waiting.extend(named(&schema["$defs"]).chain(named(&schema["definitions"])));
    }
    found
}

pub(super) fn named(schemas: &Value) -> impl Iterator<Item = &Value> {
    schemas.as_object().into_iter().flat_map(Map::values)
}

/// What a `$ref` leads to, if that lies in the same schema.
pub(super) fn target_of<'a>(reference: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

/// How many of an object's properties are not required.
pub(super) fn optional_properties(schema: &Value) -> usize {
    let required = items_of(&schema["required"]);
    let names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    names.filter(|name| required.iter().all(|listed| listed != *name)).count()
}

pub(super) fn requires_an_unlisted_property(schema: &Value) -> bool {
    let mut required = items_of(&schema["required"]).iter().filter_map(Value::as_str);
    required.any(|name| schema["properties"].get(name).is_none())
}

/// Whether a pattern can be compiled to a grammar, which has no lookaround, backreferences or word boundaries.
pub(super) fn is_plain_pattern(pattern: &Value) -> bool {
    let Some(pattern) = pattern.as_str() else { return false };
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        let is_refused = match character {
            '\\' => characters.next().is_some_and(|escaped| matches!(escaped, 'b' | 'B' | 'k' | 'p' | 'P' | '1'..='9')),
            '(' => rest.starts_with('?') && !rest.starts_with("?:"),
            _ => false,
        };
        if is_refused {
            return false;
        }
    }
    true
}
