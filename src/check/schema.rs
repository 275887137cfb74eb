//! A compiled JSON Schema.

use std::sync::{Arc, OnceLock};

use jsonschema::{Draft, Validator};
use serde_json::Value;

use super::choices;
use super::wrapper::{has_constraint, unwrap};
use crate::json;
use crate::text::clip;

/// More than this many breaches say nothing new, and a long list could make a report huge.
const MAX_BREACHES: usize = 20;

/// The validator collects every breach before it gives the first. Past these limits it is asked for one alone, since
/// a schema that leads to the same part of a value in two ways doubles their number with each level.
const MAX_DEPTH_FOR_ALL_BREACHES: usize = 8;
const MAX_WEIGHT_FOR_ALL_BREACHES: usize = 2 << 20;

/// A JSON Schema that never fetches a `$ref` and enforces `format`.
#[derive(Debug)]
pub(crate) struct Schema {
    validator: Validator,
    /// Says what is wrong with a value, at a bounded cost. Most schemas never have to, so it is built on first use.
    describer: OnceLock<Option<Validator>>,
    /// Without any wrapper that a vendor's request has around it.
    pub(crate) source: Arc<Value>,
}

/// Why a schema is not one, with a JSON pointer to the place.
pub(crate) struct InvalidSchema {
    pub(crate) pointer: String,
    pub(crate) message: String,
}

/// One way in which a value does not fit.
pub(super) struct Breach {
    /// With dots, and empty for the value as a whole.
    pub(super) path: String,
    /// It leaves the value out.
    pub(super) message: String,
}

impl Breach {
    pub(super) fn sentence(breaches: &[Self]) -> Option<String> {
        let describe = |Self { path, message }: &Self| {
            if path.is_empty() { message.clone() } else { format!("`{path}`: {message}") }
        };
        (!breaches.is_empty()).then(|| breaches.iter().map(describe).collect::<Vec<_>>().join("; "))
    }
}

impl Schema {
    pub(crate) fn new(written: Value) -> Result<Self, InvalidSchema> {
        let (source, wrapper_pointer) = unwrap(&written);
        // Schemas that name no draft are often written for draft 7, whose tuples the latest one refuses.
        let as_draft_7 = |error| match source.get("$schema") {
            None => choices::options().with_draft(Draft::Draft7).build(source).map_err(|_| error),
            Some(_) => Err(error),
        };
        match choices::options().build(source).or_else(as_draft_7) {
            Ok(validator) => Ok(Self { validator, describer: OnceLock::new(), source: source.clone().into() }),
            Err(error) => Err(InvalidSchema {
                pointer: format!("{wrapper_pointer}{}", error.instance_path()),
                message: clip(&error.to_string(), 300).into(),
            }),
        }
    }

    pub(super) fn fits(&self, value: &Value) -> bool {
        self.validator.is_valid(value)
    }

    /// The ways in which `value` does not fit. There is at least one unless it does.
    pub(super) fn breaches(&self, value: &Value) -> Vec<Breach> {
        if self.fits(value) {
            return Vec::new();
        }
        let describe = |error: jsonschema::ValidationError| {
            let steps: Vec<String> = error.instance_path().iter().map(|step| step.to_string()).collect();
            Breach { path: steps.join("."), message: error.masked_with("the value").to_string() }
        };
        let is_small =
            json::depth(value) <= MAX_DEPTH_FOR_ALL_BREACHES && json::weight(value) <= MAX_WEIGHT_FOR_ALL_BREACHES;
        let describer = self.describer.get_or_init(|| choices::describer(&self.source, self.validator.draft()));
        let mut breaches: Vec<Breach> = match describer {
            Some(describer) if is_small => describer.iter_errors(value).take(MAX_BREACHES).map(describe).collect(),
            Some(describer) => describer.validate(value).err().map(describe).into_iter().collect(),
            None => Vec::new(),
        };
        if breaches.is_empty() {
            breaches.push(Breach { path: String::new(), message: "the value is not valid under it".to_owned() });
        }
        breaches
    }

    /// The breaches as one sentence, or nothing where the value fits.
    pub(crate) fn complaint(&self, value: &Value) -> Option<String> {
        Breach::sentence(&self.breaches(value))
    }

    /// Whether the schema asks nothing at all, as `{}` does.
    pub(crate) fn accepts_everything(&self) -> bool {
        *self.source == true || self.source.as_object().is_some_and(|keywords| !has_constraint(keywords))
    }

    /// Whether it names text as what the whole output may be.
    pub(super) fn asks_for_text(&self) -> bool {
        let mut allowed = json::one_or_more(&self.source["enum"]).iter().chain([&self.source["const"]]);
        json::one_or_more(&self.source["type"]).contains(&"string".into()) || allowed.any(Value::is_string)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn nested(depth: usize, innermost: Value) -> Value {
        (0..depth).fold(innermost, |inner, _| json!({"op": "and", "args": [inner]}))
    }

    #[test]
    fn a_deep_miss_of_a_recursive_schema_is_described() {
        let node = |op: Value| json!({"properties": {"args": {"items": {"$ref": "#"}}, "op": op}, "required": ["op"]});
        let distinct = ["and", "or", "not"].map(|op| node(json!({ "const": op })));
        let overlapping = ["^and", "nd$", "a"].map(|pattern| node(json!({ "pattern": pattern })));
        let schemas = [
            (json!({ "anyOf": distinct }), "'anyOf'"),
            (json!({ "oneOf": distinct }), "'oneOf'"),
            (json!({ "anyOf": overlapping }), "'anyOf'"),
            (json!({"anyOf": overlapping, "unevaluatedProperties": false}), "Unevaluated"),
            (json!({ "allOf": overlapping }), "args.0.op`"),
        ];
        for (source, words) in schemas {
            let schema = Schema::new(source).ok().unwrap();
            assert_eq!(schema.complaint(&nested(45, json!({"op": "and"}))), None);
            let complaint = schema.complaint(&nested(45, json!({"op": "xor"}))).unwrap();
            assert!(complaint.contains(words), "{complaint}");
        }
    }

    /// A model is told these words, so recordings hold them.
    #[test]
    fn breaches_are_worded_as_the_validator_words_them() {
        let choice = json!([{"type": "integer"}, {"minimum": 0, "$ref": "#/definitions/a%20b~1c"}]);
        let properties = json!({
            "any": {"anyOf": choice}, "one": {"oneOf": choice}, "not": {"not": {"anyOf": choice}},
            "anyOf": {"$ref": "#/properties/any/anyOf/0"}, "é %": {"anyOf": [{"type": "null"}]},
        });
        let plain = json!({"definitions": {"a b/c": {"type": "number"}}, "properties": properties, "required": ["x"]});
        let mut named = plain.clone();
        named["$id"] = "https://example.com/order.json".into();
        let mut draft_7 = plain.clone();
        draft_7["items"] = json!([{"type": "string"}]);
        for source in [plain, named, draft_7] {
            let schema = Schema::new(source).ok().unwrap();
            for item in [json!(1), json!(-1), json!(0.5), json!("a")] {
                let value = json!({"any": item, "one": item, "not": item, "anyOf": item, "é %": item});
                let own = schema.validator.iter_errors(&value).map(|error| error.masked_with("the value").to_string());
                let described = schema.breaches(&value).into_iter().map(|breach| breach.message);
                assert_eq!(described.collect::<Vec<_>>(), own.collect::<Vec<_>>());
            }
        }
    }
}
