//! Recordings of release 0.1.0 hold the internals of a Zod object where a request now has the tool's JSON Schema.
//! Neither can be worked out from the other, so such a request is matched without that schema.

use serde_json::Value;

/// The names of the tools that a recorded request describes by a library's internals.
pub(super) fn tools_with_internals(request: &Value) -> Vec<Value> {
    let tools = request["tools"].as_array().map_or(&[][..], Vec::as_slice);
    let affected = tools.iter().filter(|tool| holds_internals(&tool["inputSchema"]));
    affected.map(|tool| tool["name"].clone()).collect()
}

/// The request without the schemas of the tools that have these names.
pub(super) fn without_schemas_of(names: &[Value], request: &Value) -> Value {
    let mut request = request.clone();
    if let Some(Value::Array(tools)) = request.get_mut("tools") {
        for tool in tools.iter_mut().filter(|tool| names.contains(&tool["name"])) {
            *tool = serde_json::json!([tool["name"], tool["description"]]);
        }
    }
    request
}

fn holds_internals(schema: &Value) -> bool {
    let Value::Object(keys) = schema else { return false };
    keys.iter().any(|(key, inner)| match key.as_str() {
        // No keyword of JSON Schema has one of these names, though a property may.
        "_def" | "def" | "~standard" => true,
        "properties" => inner.as_object().is_some_and(|properties| properties.values().any(holds_internals)),
        "$defs" | "definitions" | "default" | "const" => false,
        _ => holds_internals(inner),
    })
}
