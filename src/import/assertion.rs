//! An assertion as promptfoo's users write it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::folders::Folders;
use super::item::{Item, Place};
use super::nunjucks;
use super::script::Script;
use crate::error::Problem;
use crate::text::clip;

pub(super) const SET: &str = "assert-set";

/// Keys that change a verdict, and that nothing here stands for.
const UNCARRIED_KEYS: [&str; 3] = ["rubricPrompt", "contextTransform", "normalizeUnicode"];

const KEYS: [&str; 9] = ["type", "value", "threshold", "weight", "metric", "config", "provider", "transform", "assert"];

/// It is serialized as the `Assertion` of `runtime/assertions.mjs`.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Assertion {
    /// Without its `not-`.
    #[serde(rename = "type")]
    pub(super) kind: String,
    #[serde(rename = "not", skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_negated: bool,
    /// With the test's variables in it. A list is one even where it was written with commas.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(super) value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) script: Option<Script>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) transform: Option<Script>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) threshold: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) weight: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) parts: Vec<Assertion>,
    #[serde(skip)]
    pub(super) metric: Option<String>,
    /// The judge or the embedding model.
    #[serde(skip)]
    pub(super) provider: Option<Item>,
    #[serde(skip)]
    pub(super) has_value_from_a_file: bool,
    #[serde(skip)]
    pub(super) place: Place,
}

#[derive(Deserialize)]
struct Written {
    #[serde(rename = "type")]
    kind: String,
    threshold: Option<f64>,
    weight: Option<f64>,
    metric: Option<String>,
    config: Option<Value>,
}

impl Assertion {
    /// The assertions in a list, for a test with these variables. Those that cannot be read go to `gaps`.
    pub(super) fn all_in(
        list: &Item,
        vars: &Map<String, Value>,
        folders: &Folders,
        gaps: &mut Vec<Problem>,
    ) -> Vec<Self> {
        let mut assertions = Vec::new();
        for item in folders.listed_in(list) {
            match item.and_then(|item| Self::with_parts(&item, vars, folders, gaps)) {
                Ok(assertion) => assertions.push(assertion),
                Err(gap) => gaps.push(gap),
            }
        }
        assertions
    }

    /// The set that a test's assertions are, where it has a threshold.
    pub(super) fn set_of(parts: Vec<Self>, threshold: f64, place: &Place) -> Self {
        Self { threshold: Some(threshold), parts, ..Self::of_kind(SET, place) }
    }

    fn of_kind(kind: &str, place: &Place) -> Self {
        let plain_kind = kind.strip_prefix("not-");
        Self {
            kind: plain_kind.unwrap_or(kind).to_owned(),
            is_negated: plain_kind.is_some(),
            value: Value::Null,
            script: None,
            transform: None,
            threshold: None,
            weight: None,
            config: None,
            parts: Vec::new(),
            metric: None,
            provider: None,
            has_value_from_a_file: false,
            place: place.clone(),
        }
    }

    fn with_parts(
        item: &Item,
        vars: &Map<String, Value>,
        folders: &Folders,
        gaps: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        let mut assertion = Self::read(item, vars, folders)?;
        if assertion.kind != SET {
            return Ok(assertion);
        }
        for part in item.get("assert").map(|list| folders.listed_in(list)).unwrap_or_default() {
            match part.and_then(|part| Self::read(&part, vars, folders)) {
                Ok(part) if part.kind == SET => gaps.push(part.place.problem("promptfoo has no set inside a set")),
                Ok(part) => assertion.parts.push(part),
                Err(gap) => gaps.push(gap),
            }
        }
        if assertion.parts.is_empty() || assertion.is_negated {
            return Err(item.problem("this `assert-set` is negated, or has no assertion that can be read"));
        }
        Ok(assertion)
    }

    fn read(item: &Item, vars: &Map<String, Value>, folders: &Folders) -> Result<Self, Problem> {
        let Written { kind, threshold, weight, metric, config } = item.typed("this assertion")?;
        if let Some(key) = UNCARRIED_KEYS.into_iter().find(|key| item.get(key).is_some()) {
            return Err(item.problem(format!("an assertion's `{key}` has no counterpart")));
        }
        item.misspelt_key(&KEYS).map_or(Ok(()), Err)?;
        let names_a_file = |text: &&str| text.starts_with(super::folders::FILE_SCHEME);
        let written_value = item.get("value").map(Item::value).unwrap_or_default();
        let mut assertion = Self {
            has_value_from_a_file: crate::json::strings_in(&written_value).iter().any(names_a_file),
            threshold,
            weight,
            config,
            metric: metric
                .map(|name| nunjucks::render(&name, vars).unwrap_or(name))
                .filter(|name| !name.trim().is_empty()),
            provider: item.get("provider").cloned(),
            transform: item.get("transform").map(|code| Script::of(code, folders)).transpose()?,
            ..Self::of_kind(&kind, &item.place)
        };
        match item.get("value") {
            Some(code) if assertion.is_code() => assertion.script = Some(Script::of(code, folders)?),
            Some(value) => assertion.value = filled(value, vars, folders)?,
            None => {}
        }
        let takes_a_list = ["-all", "-any", "tool-call-f1"].iter().any(|ending| assertion.kind.ends_with(ending));
        if let Some(text) = assertion.value.as_str().filter(|_| takes_a_list) {
            assertion.value = split_at_commas(text).into();
        }
        Ok(assertion)
    }

    pub(super) fn is_code(&self) -> bool {
        matches!(self.kind.as_str(), "javascript" | "python")
    }

    pub(super) fn weight(&self) -> f64 {
        self.weight.unwrap_or(1.0)
    }

    /// All the code that it and its parts run.
    pub(super) fn scripts(&self) -> Vec<&Script> {
        let of_parts = self.parts.iter().flat_map(Self::scripts);
        self.script.iter().chain(&self.transform).chain(of_parts).collect()
    }
}

/// promptfoo reads a file or fills a template for a text and for each text in a list, but not deeper.
fn filled(item: &Item, vars: &Map<String, Value>, folders: &Folders) -> Result<Value, Problem> {
    let fill = |value: Value| match &value {
        Value::String(text) if text.starts_with(super::folders::FILE_SCHEME) => {
            folders.with_files_read(value, &item.place)
        }
        Value::String(text) if text.starts_with("package:") => {
            Err(item.problem("this value comes from a package's function").hint("write the value that it stands for"))
        }
        Value::String(text) => nunjucks::render(text, vars).map(Value::from).ok_or_else(|| {
            item.problem(format!("the template `{}` needs Nunjucks itself", clip(text, 60)))
                .hint("write the value that it stands for")
        }),
        _ => Ok(value),
    };
    match item.value() {
        Value::Array(items) => items.into_iter().map(fill).collect(),
        value => fill(value),
    }
}

/// The values in `red, "green, dark"`.
fn split_at_commas(text: &str) -> Vec<String> {
    let mut values = Vec::new();
    let mut characters = text.chars().peekable();
    loop {
        while characters.next_if(|c| c.is_whitespace() || *c == ',').is_some() {}
        let Some(first) = characters.next() else { return values };
        if first != '"' {
            let rest = characters.by_ref().take_while(|c| *c != ',');
            values.push(std::iter::once(first).chain(rest).collect::<String>().trim_end().to_owned());
            continue;
        }
        let mut value = String::new();
        while let Some(character) = characters.next() {
            match character {
                '\\' => value.push(characters.next_if(|c| matches!(c, '"' | '\\')).unwrap_or('\\')),
                '"' if characters.next_if_eq(&'"').is_none() => break,
                other => value.push(other),
            }
        }
        values.push(value);
    }
}
