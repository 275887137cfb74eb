//! Describes a miss of `anyOf` or `oneOf` without going into its branches.
//!
//! The validator decides quickly whether a value fits. To say why not, it collects the errors of every branch, and of
//! every branch in those, which for a recursive schema grows exponentially with the value's depth. We show none of
//! those inner errors. So the validator that describes has both keywords replaced by ones that only decide.

use std::sync::{Arc, OnceLock};

use jsonschema::paths::Location;
use jsonschema::{Draft, Keyword, Registry, ValidationError, ValidationOptions, Validator};
use serde_json::{Map, Value, json};

/// The name under which the branches refer to the whole schema. Nothing is fetched.
const ADDRESS: &str = "json-schema:///whole";

pub(super) fn options<'a>() -> ValidationOptions<'a> {
    jsonschema::options().offline().should_validate_formats(true)
}

/// A validator with the same errors as the schema's own, less their inner ones.
pub(super) fn describer(schema: &Arc<Value>, draft: Draft) -> Option<Validator> {
    let mut options = options().with_draft(draft);
    for keyword in ["anyOf", "oneOf"] {
        let schema = Arc::clone(schema);
        options = options.with_keyword(keyword, move |_: &Map<String, Value>, branches: &Value, _: Location| {
            Ok(Box::new(Choice {
                keyword,
                schema: Arc::clone(&schema),
                draft,
                branches: branches.clone(),
                any_of: OnceLock::new(),
                one_of: OnceLock::new(),
            }))
        });
    }
    options.build(schema).ok()
}

struct Choice {
    keyword: &'static str,
    schema: Arc<Value>,
    draft: Draft,
    branches: Value,
    /// These are compiled only once a value reaches this choice.
    any_of: OnceLock<Option<Validator>>,
    one_of: OnceLock<Option<Validator>>,
}

impl Choice {
    /// A choice that cannot be compiled alone counts as met. That only makes a description poorer, since the schema's
    /// own validator has decided.
    fn fits(&self, keyword: &str, value: &Value) -> bool {
        let validator = if keyword == "anyOf" { &self.any_of } else { &self.one_of };
        validator.get_or_init(|| self.compile(keyword)).as_ref().is_none_or(|validator| validator.is_valid(value))
    }

    fn compile(&self, keyword: &str) -> Option<Validator> {
        let pointer = pointer_to(&self.branches, &self.schema)?;
        let reference = |index| json!({"$ref": format!("{ADDRESS}#{pointer}/{index}")});
        let branches: Vec<Value> = (0..self.branches.as_array()?.len()).map(reference).collect();
        let whole = self.draft.create_resource_ref(&self.schema);
        let registry = Registry::new().draft(self.draft).add(ADDRESS, whole).ok()?.prepare().ok()?;
        options().with_draft(self.draft).with_registry(&registry).build(&json!({ keyword: branches })).ok()
    }
}

impl<'i> Keyword<'i> for Choice {
    fn is_valid(&self, value: &'i Value) -> bool {
        self.fits(self.keyword, value)
    }

    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        let how = if self.fits("anyOf", value) { "valid under more than one" } else { "not valid under any" };
        let keyword = self.keyword;
        Err(ValidationError::custom(format!("the value is {how} of the schemas listed in the '{keyword}' keyword")))
    }
}

/// Where a part lies in a document, as the fragment of an address.
fn pointer_to(part: &Value, document: &Value) -> Option<String> {
    let below = |step: &str, inner: &Value| {
        let rest = pointer_to(part, inner)?;
        let step = step.replace('~', "~0").replace('/', "~1");
        Some(format!("/{}{rest}", step.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>()))
    };
    match document {
        _ if document == part => Some(String::new()),
        Value::Object(fields) => fields.iter().find_map(|(key, inner)| below(key, inner)),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, inner)| below(&index.to_string(), inner)),
        _ => None,
    }
}
