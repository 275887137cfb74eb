//! The generated module, which has a function for all that the config and the cases cannot say by themselves.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::folders::{FILE_SCHEME, Folders};
use super::item::Place;
use super::lazy_regex::LazyRegex;
use super::nunjucks::needs_the_package;
use super::prompts::{Prompt, Source};
use super::providers::Provider;
use super::script::Script;
use crate::json;
use crate::text::one_line;

pub(super) const MODULE: &str = "code.mjs";

/// They are copied beside the module, so that a project does not change with the version of promptmgr.
pub(super) const RUNTIME: [(&str, &str); 6] = [
    ("runtime/apps.mjs", include_str!("runtime/apps.mjs")),
    ("runtime/assertions.mjs", include_str!("runtime/assertions.mjs")),
    ("runtime/call.py", include_str!("runtime/call.py")),
    ("runtime/outputs.mjs", include_str!("runtime/outputs.mjs")),
    ("runtime/prompts.mjs", include_str!("runtime/prompts.mjs")),
    ("runtime/scripts.mjs", include_str!("runtime/scripts.mjs")),
];

/// A function of the runtime, which makes one of the module's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Maker {
    App,
    NotImported,
    Assertion,
    OutputObjects,
    OutputText,
    Prompt,
}

impl Maker {
    /// Its file in the runtime, and its name there.
    fn export(self) -> (&'static str, &'static str) {
        match self {
            Self::App => ("apps", "app"),
            Self::NotImported => ("apps", "notImported"),
            Self::Assertion => ("assertions", "assertion"),
            Self::OutputObjects => ("outputs", "outputObjects"),
            Self::OutputText => ("outputs", "outputText"),
            Self::Prompt => ("prompts", "prompt"),
        }
    }

    fn is_for_checks(self) -> bool {
        matches!(self, Self::Assertion | Self::OutputObjects | Self::OutputText)
    }
}

/// How an answer becomes promptfoo's `output`. It is serialized as the `Reading` of `runtime/outputs.mjs`.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reading {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) response_path: Option<Vec<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) parses_json: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tool_calls_of: Option<crate::model::Api>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) transforms: Vec<Script>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) prompt: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) test: Option<Value>,
}

impl Reading {
    /// Whether promptfoo's output, as text, is just a sample's `text`.
    pub(super) fn is_the_text(&self) -> bool {
        !self.parses_json && self.tool_calls_of.is_none() && self.transforms.is_empty()
    }
}

struct Function {
    name: String,
    maker: Maker,
    origin: String,
}

#[derive(Default)]
pub(super) struct Code {
    /// By the call that makes each, so that equal ones are written once.
    functions: IndexMap<String, Function>,
    counts: BTreeMap<String, usize>,
    /// The npm packages that it needs.
    pub(super) packages: BTreeSet<&'static str>,
    /// The variables that checks and prompts read, which the sandbox would hide.
    pub(super) variables: BTreeSet<String>,
    pub(super) uses_the_network: bool,
}

impl Code {
    /// Gives the function's name, which is `stem` and a number.
    pub(super) fn add(&mut self, maker: Maker, stem: &str, arguments: &[Value], place: &Place) -> String {
        // The user's text reaches the module only as JSON.
        let arguments: Vec<String> = arguments.iter().map(|argument| format!("{argument:#}")).collect();
        let call = format!("{}({})", maker.export().1, arguments.join(", "));
        let function = self.functions.entry(call).or_insert_with(|| {
            let count = self.counts.entry(stem.to_owned()).or_default();
            *count += 1;
            let name = format!("{}_{count}", stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            Function { name, maker, origin: one_line(&place.label()).replace(['\u{2028}', '\u{2029}'], " ") }
        });
        function.name.clone()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    /// Notes what a script needs that is to run in the sandbox.
    pub(super) fn allow_for(&mut self, script: &Script) {
        static NETWORK: LazyRegex = LazyRegex::new(
            r#"\bfetch\(|(?:import|from|require)\W+(?:node:)?(?:https?|axios|requests|httpx|urllib|openai|anthropic)\b"#,
        );
        self.uses_the_network |= NETWORK.is_in(script.text());
        self.allow_for_variables_in(script.text());
        self.packages.extend(script.is_typescript().then_some("tsx"));
    }

    /// Notes what a template needs that the generated code is to render.
    pub(super) fn allow_for_template(&mut self, template: &str) {
        self.packages.extend(needs_the_package(template).then_some("nunjucks"));
        self.allow_for_variables_in(template);
    }

    fn allow_for_variables_in(&mut self, text: &str) {
        static VARIABLE: LazyRegex = LazyRegex::new(
            r#"(?:\benv\.|\benv\[["']|environ\[["']|(?:environ\.get|getenv)\(["'])([A-Z_][A-Z0-9_]*)\b"#,
        );
        let found = VARIABLE.get().into_iter().flat_map(|variable| variable.captures_iter(text));
        self.variables.extend(found.map(|found| found[1].to_owned()));
    }

    /// Notes what the generated code needs to render a prompt.
    pub(super) fn allow_for_prompt(&mut self, source: &Source) {
        match source {
            Source::Function(script) => self.allow_for(script),
            _ => self.allow_for_template(source.text()),
        }
        self.packages.extend(matches!(source.ending().as_str(), "yaml" | "yml").then_some("js-yaml"));
    }

    pub(super) fn text(&self) -> String {
        let mut text =
            "// What `promptmgr import promptfoo` could not say in the config or the cases. It is yours to edit.\n"
                .to_owned();
        let makers: BTreeSet<Maker> = self.functions.values().map(|function| function.maker).collect();
        for (file, name) in makers.into_iter().map(Maker::export) {
            text += &format!("import {{ {name} }} from \"./runtime/{file}.mjs\";\n");
        }
        let mut checks = String::new();
        for (call, Function { name, maker, origin }) in &self.functions {
            match maker.is_for_checks() {
                true => checks += &format!("  // {origin}\n  {name}: {},\n", call.replace('\n', "\n  ")),
                false => text += &format!("\n// {origin}\nexport const {name} = {call};\n"),
            }
        }
        text + &format!("\nexport const checks = {{\n{checks}}};\n")
    }
}

/// A tools module that declares a provider's tools. `tools` is their list, or the path of their JSON file.
pub(super) fn tools_module(tools: &Value, has_checks: bool) -> String {
    let checks = if has_checks { format!("export {{ checks }} from \"./{MODULE}\";\n") } else { String::new() };
    let import = "import { declaredTools } from \"./runtime/outputs.mjs\";";
    format!("{import}\n\n{checks}export const {{ tools, handlers }} = declaredTools({tools:#});\n")
}

/// A prompt as the `Prompt` of `runtime/prompts.mjs`.
pub(super) fn prompt_argument(prompt: &Prompt, source: &Source, provider: &Provider, folders: &Folders) -> Value {
    let mut argument = match source {
        Source::Inline(text) => json!({"text": text}),
        Source::File { path, part: None, .. } => json!({"file": folders.path_in_code(path)}),
        Source::File { path, part, .. } => json!({"file": folders.path_in_code(path), "part": part}),
        Source::Function(script) => json!({"function": script}),
    };
    argument["folder"] = folders.path_in_code(&folders.source).into();
    argument["provider"] = json!({"id": provider.id});
    if let Some(label) = &provider.label {
        argument["provider"]["label"] = label.as_str().into();
    }
    if let Some(config) = &prompt.config {
        argument["config"] = config.value();
    }
    argument
}

/// Notes what an app needs for its settings, in which every text may be a template or name a file.
pub(super) fn allow_for_templates_in(code: &mut Code, value: &Value) {
    for text in json::strings_in(value) {
        let names_yaml = text.starts_with(FILE_SCHEME) && (text.ends_with(".yaml") || text.ends_with(".yml"));
        code.packages.extend(names_yaml.then_some("js-yaml"));
        code.packages.extend(needs_the_package(text).then_some("nunjucks"));
    }
}
