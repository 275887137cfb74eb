//! The subset of JSON Schema that Anthropic enforces, and its limits on a whole request.

use std::collections::HashMap;

use serde_json::Value;

use super::walk::{
    all_schemas, inner_schemas, is_object, is_plain_pattern, named, optional_properties, rename,
    requires_an_unlisted_property, rewritten, target_of,
};
use crate::model::wire::fields::{items_of, text_of};

const FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"];

/// The schema with only the keywords that Anthropic enforces, and with every object closed.
pub(in crate::model::wire) fn cut_down(schema: &Value) -> Value {
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
    rewritten(schema, |keywords| {
        rename(keywords, "oneOf", "anyOf");
        let is_typed = keywords.contains_key("type") || keywords.contains_key("properties");
        keywords.retain(|keyword, value| match keyword.as_str() {
            "$schema" | "$ref" | "$defs" | "definitions" | "title" | "description" | "default" => true,
            "type" | "properties" | "required" | "additionalProperties" | "allOf" => true,
            "anyOf" => !is_typed,
            "items" => value.is_object(),
            "minItems" => value.as_u64().is_some_and(|least| least <= 1),
            "format" => FORMATS.contains(&text_of(value)),
            "pattern" => is_plain_pattern(value),
            "enum" => items_of(value).iter().all(is_scalar),
            "const" => is_scalar(value),
            _ => false,
        });
        if is_object(keywords) {
            keywords.insert("additionalProperties".to_owned(), false.into());
        }
    })
}

/// What no cutting down can mend: the API would refuse the schema, or would no longer let a right answer through.
pub(in crate::model::wire) fn obstacle_in(schema: &Value) -> Option<&'static str> {
    if all_schemas(schema).into_iter().any(has_free_keys) {
        return Some("an object whose keys are not listed");
    }
    let sent = cut_down(schema);
    let parts = all_schemas(&sent);
    let says_its_type =
        |part: &Value| ["type", "anyOf", "allOf", "$ref", "enum", "const"].iter().any(|key| part.get(key).is_some());
    if !parts.iter().all(|part| says_its_type(part)) {
        return Some("a value of any type");
    }
    // Objects that are closed one by one shut out each other's properties.
    if parts.iter().any(|part| items_of(&part["allOf"]).len() > 1) {
        return Some("an `allOf` of several schemas");
    }
    if parts.iter().filter_map(|part| part.get("$ref")).any(|reference| target_of(reference, &sent).is_none()) {
        return Some("a `$ref` that is no pointer into the schema");
    }
    if is_recursive(&sent) {
        return Some("recursion");
    }
    if !StrictAllowance::FULL.covers(StrictAllowance::needed_by(&sent)) {
        return Some("more than 24 optional or 16 union-typed properties");
    }
    None
}

/// Whether this is a map, which closing would leave with no value but `{}`, or without the keys that matter.
fn has_free_keys(schema: &Value) -> bool {
    let further = &schema["additionalProperties"];
    let lists_nothing = named(&schema["properties"]).next().is_none() && *further != false;
    let types_further_keys = named(further).next().is_some() || schema.get("patternProperties").is_some();
    schema.as_object().is_some_and(is_object)
        && (lists_nothing || types_further_keys || requires_an_unlisted_property(schema))
}

/// A search in depth with a stack of its own, since a chain of references may be as long as the schema.
fn is_recursive(root: &Value) -> bool {
    enum Task<'a> {
        Enter(&'a Value),
        Leave(&'a Value),
    }
    // For each schema that was entered, whether the search is still inside it.
    let mut entered: HashMap<*const Value, bool> = HashMap::new();
    let mut tasks = vec![Task::Enter(root)];
    while let Some(task) = tasks.pop() {
        match task {
            Task::Leave(schema) => {
                entered.insert(schema, false);
            }
            Task::Enter(schema) => match entered.get(&std::ptr::from_ref(schema)) {
                Some(true) => return true,
                Some(false) => {}
                None => {
                    entered.insert(schema, true);
                    tasks.push(Task::Leave(schema));
                    tasks.extend(inner_schemas(schema).into_iter().map(Task::Enter));
                    tasks.extend(target_of(&schema["$ref"], root).map(Task::Enter));
                }
            },
        }
    }
    false
}

/// What the strict schemas of one request may hold together.
#[derive(Clone, Copy)]
pub(in crate::model::wire) struct StrictAllowance {
    tools: usize,
    optional_properties: usize,
    union_properties: usize,
}

impl StrictAllowance {
    const FULL: Self = Self { tools: 20, optional_properties: 24, union_properties: 16 };

    /// What is left for the tools once the output's schema has had its share.
    pub(in crate::model::wire) fn beside(output_schema: Option<&Value>) -> Self {
        output_schema.map_or(Self::FULL, |schema| Self::FULL.less(Self::needed_by(schema)))
    }

    /// Whether a tool with this schema can be strict as it stands. If so, it takes its share.
    pub(in crate::model::wire) fn admit_tool(&mut self, schema: &Value) -> bool {
        let needed = Self { tools: 1, ..Self::needed_by(schema) };
        let is_admitted = self.covers(needed) && cut_down(schema) == *schema && obstacle_in(schema).is_none();
        if is_admitted {
            *self = self.less(needed);
        }
        is_admitted
    }

    fn needed_by(schema: &Value) -> Self {
        let parts = all_schemas(schema);
        let is_union = |property: &&Value| property.get("anyOf").is_some() || property["type"].is_array();
        Self {
            tools: 0,
            optional_properties: parts.iter().map(|part| optional_properties(part)).sum(),
            union_properties: parts.iter().flat_map(|part| named(&part["properties"])).filter(is_union).count(),
        }
    }

    fn covers(self, needed: Self) -> bool {
        needed.tools <= self.tools
            && needed.optional_properties <= self.optional_properties
            && needed.union_properties <= self.union_properties
    }

    fn less(self, taken: Self) -> Self {
        Self {
            tools: self.tools.saturating_sub(taken.tools),
            optional_properties: self.optional_properties.saturating_sub(taken.optional_properties),
            union_properties: self.union_properties.saturating_sub(taken.union_properties),
        }
    }
}
