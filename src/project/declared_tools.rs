//! Tools that a JSON file declares. They have no handlers, so no process is started for them.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::Suite;
use crate::config::document::{Document, Node, Shape};
use crate::error::{Diagnostics, Problem};
use crate::model::ToolSpec;
use crate::text::{clip, nearest, quoted_list};
use crate::tool::{Catalog, ToolSet};

const SHAPE_HINT: &str = "write a list of `{name, description, inputSchema}`, or of OpenAI's function tools";

/// Our name for a tool's schema, OpenAI's and Anthropic's.
const SCHEMA_KEYS: [&str; 3] = ["inputSchema", "parameters", "input_schema"];

/// The file holds a list, at the top or under `tools`, as a request's body has it.
pub(super) fn read(path: &Path, found: &mut Diagnostics) -> Option<Vec<ToolSpec>> {
    let document = found.take(Document::read_json(path))?;
    let list = document.root.child("tools").unwrap_or(&document.root);
    let items = match &list.shape {
        Shape::List(items) if !items.is_empty() => items,
        _ => {
            found.error(document.problem_at(list, "this is not a list of tools").hint(SHAPE_HINT));
            return None;
        }
    };
    let mut specs: Vec<ToolSpec> = Vec::new();
    for item in items {
        match spec_of(item) {
            Ok(spec) if specs.iter().any(|earlier| earlier.name == spec.name) => {
                found.error(document.problem_at(item, format!("two tools are named `{}`", spec.name)).hint("keep one"));
            }
            Ok(spec) => specs.push(spec),
            Err(message) => found.error(document.problem_at(item, message).hint(SHAPE_HINT)),
        }
    }
    (specs.len() == items.len()).then_some(specs)
}

fn spec_of(item: &Node) -> Result<ToolSpec, String> {
    let written = item.value().unwrap_or_default();
    if let Some(kind) = written["type"].as_str().filter(|kind| *kind != "function") {
        return Err(format!("a tool of the type `{}` is no function, and cannot be offered", clip(kind, 40)));
    }
    // Chat Completions puts under `function` what the Responses API has beside `type`.
    let function = written.get("function").unwrap_or(&written);
    let name = function["name"].as_str().ok_or("this tool has no `name`")?;
    let schema_key = SCHEMA_KEYS.into_iter().find(|key| !function[key].is_null());
    let mut keys = function.as_object().into_iter().flat_map(|fields| fields.keys());
    let is_slip = |key: &&String| {
        !SCHEMA_KEYS.contains(&key.as_str()) && (*key == "schema" || nearest(key, SCHEMA_KEYS).is_some())
    };
    if let Some(slip) = keys.find(is_slip).filter(|_| schema_key.is_none()) {
        return Err(format!("the schema of `{name}` is under `{slip}`, where it would be ignored"));
    }
    let any_object = || json!({"type": "object", "properties": {}, "additionalProperties": true});
    // Ours are strict unless they say otherwise, and OpenAI's only where they say so.
    let strict = function["strict"].as_bool().unwrap_or(schema_key == Some("inputSchema"));
    let spec = ToolSpec {
        name: name.to_owned(),
        description: function.get("description").and_then(Value::as_str).unwrap_or_default().to_owned(),
        input_schema: schema_key.map_or_else(any_object, |key| function[key].clone()),
        strict: strict && schema_key.is_some(),
    };
    Catalog::new(vec![spec.clone()]).map_err(|mistakes| mistakes.join("; "))?;
    Ok(spec)
}

impl Suite {
    /// Notes the declared tools to which nothing could give a result.
    pub(super) fn check_declared_tools(&self, tools: &ToolSet, found: &mut Diagnostics) {
        let Some(file) = self.config.tools_file().filter(|_| !self.config.stop_at_tool_call) else { return };
        // The selection must not decide whether the suite is sound, so every case counts.
        let mut stubbed = BTreeSet::new();
        let read = self.dataset.visit_if_present(|case| {
            stubbed.extend(case.tool_results.iter().flat_map(|results| results.keys().cloned()));
        });
        let idle: Vec<&String> =
            tools.declared().iter().map(|spec| &spec.name).filter(|it| !stubbed.contains(*it)).collect();
        // A mistake in the dataset has been reported with its survey.
        if read.is_err() || idle.is_empty() {
            return;
        }
        let names = quoted_list(idle.iter().take(10));
        let problem = Problem::new(format!("`{file}` has no handlers, and no case gives a result for {names}"))
            .in_file(&self.dataset.path)
            .hint("set `stopAtToolCall` on the suite to check only the calls, or give the cases `toolResults`");
        if idle.len() == tools.declared().len() { found.error(problem) } else { found.warn(problem) }
    }
}
