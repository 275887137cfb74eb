//! Finds the keys of a JSON Schema that were meant to ask something. A validator passes over those it does not know.

use serde_json::Value;

use super::wrapper::{CONSTRAINTS, HOLDERS, has_constraint, is_constraint, unwrap};
use crate::json;
use crate::text::clip;

const MAX_SLIPS: usize = 10;

/// The keywords whose value is a schema, or a list of them.
const HOLD_SCHEMAS: &str = "allOf anyOf oneOf not if then else items prefixItems additionalItems unevaluatedItems \
    contains additionalProperties unevaluatedProperties propertyNames";
/// The keywords whose value has a schema under each of the user's own names.
const HOLD_NAMED_SCHEMAS: &str = "properties patternProperties dependencies dependentSchemas $defs definitions";

pub(crate) struct SchemaSlip {
    /// The keys and indexes that lead to it from the top of the file.
    pub(crate) steps: Vec<String>,
    pub(crate) message: String,
    pub(crate) hint: String,
}

pub(crate) fn slips_in_schema(written: &Value) -> Vec<SchemaSlip> {
    let (schema, pointer) = unwrap(written);
    let steps: Vec<String> = pointer.split('/').skip(1).map(str::to_owned).collect();
    let mut slips = Vec::new();
    collect(schema, &steps, &mut slips);
    slips
}

fn collect(schema: &Value, place: &[String], slips: &mut Vec<SchemaSlip>) {
    let Some(keywords) = schema.as_object() else { return };
    for (key, value) in keywords {
        if slips.len() >= MAX_SLIPS {
            return;
        }
        let steps = [place, std::slice::from_ref(key)].concat();
        let below = |step: String| [steps.as_slice(), &[step]].concat();
        let is_among = |list: &str| list.split(' ').any(|keyword| keyword == key);
        if is_among(HOLD_NAMED_SCHEMAS) {
            for (name, inner) in value.as_object().into_iter().flatten() {
                collect(inner, &below(name.clone()), slips);
            }
        } else if is_among(HOLD_SCHEMAS) {
            for (index, inner) in json::one_or_more(value).iter().enumerate() {
                let inner_place = if value.is_array() { below(index.to_string()) } else { steps.clone() };
                collect(inner, &inner_place, slips);
            }
        } else if HOLDERS.contains(&key.as_str()) && value.as_object().is_some_and(has_constraint) {
            // A schema that asks nothing at all has a warning of its own.
            if has_constraint(keywords) {
                let message = format!("what is under `{key}` checks nothing, since the keys beside it are the schema");
                let hint = format!("keep only what is under `{key}`, or move it under `properties` if it is a field");
                slips.push(SchemaSlip { steps, message, hint });
            }
        } else if let Some(meant) = keyword_meant_by(key) {
            let message = format!("`{}` is no keyword of JSON Schema, so it checks nothing", clip(key, 40));
            slips.push(SchemaSlip { steps, message, hint: format!("did you mean `{meant}`?") });
        }
    }
}

/// Schemas may have keys of their own, so only one that is very near a keyword counts as a slip.
fn keyword_meant_by(key: &str) -> Option<&'static str> {
    if key.len() > 40 || key.starts_with("x-") || is_constraint(key) || matches!(key, "minContains" | "maxContains") {
        return None;
    }
    let letters = |word: &str| word.replace(['_', '-', '$', ' '], "").to_lowercase();
    let typed = letters(key);
    let distance_to = |keyword: &'static str| {
        let known = letters(keyword);
        let allowed = match known.len() {
            0..4 => 0,
            4..9 => 1,
            _ => 2,
        };
        let distance = strsim::osa_distance(&typed, &known);
        (distance <= allowed).then_some((distance, keyword))
    };
    CONSTRAINTS.split(' ').filter_map(distance_to).min().map(|(_, keyword)| keyword)
}
