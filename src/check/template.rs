//! Text in which `${a.b}` stands for a value. What is put in is never read again.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::ValuePath;
use crate::json;
use crate::text::{clip, quoted_list};

/// Where a template's values come from.
pub(crate) trait TemplateValues {
    fn value_for(&self, path: &ValuePath) -> Option<Value>;
}

#[derive(Clone, Debug)]
pub(crate) struct Template(pub(crate) Vec<Piece>);

#[derive(Clone, Debug)]
pub(crate) enum Piece {
    Text(String),
    Value(ValuePath),
}

impl Template {
    pub(crate) fn verbatim(text: String) -> Self {
        Self(vec![Piece::Text(text)])
    }

    /// An error has the offset of the mistake.
    pub(crate) fn parse(text: &str) -> Result<Self, (usize, String)> {
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                pieces.push(Piece::Text(format!("{before}${{")));
                rest = after;
                continue;
            }
            let offset = text.len() - after.len();
            let mistake = |what: &str| {
                let shown = clip(after.lines().next().unwrap_or_default(), 30);
                (offset, format!("`${{{shown}` {what}; write `$${{` for those two characters themselves"))
            };
            let (name, next) = after
                .split_once('}')
                .filter(|(name, _)| !name.contains('\n'))
                .ok_or_else(|| mistake("is not closed"))?;
            if name.trim().is_empty() {
                return Err(mistake("names nothing"));
            }
            pieces.extend((!before.is_empty()).then(|| Piece::Text(before.to_owned())));
            pieces.push(Piece::Value(ValuePath::parse(name.trim()).map_err(|cause| (offset, cause))?));
            rest = next;
        }
        pieces.extend((!rest.is_empty()).then(|| Piece::Text(rest.to_owned())));
        Ok(Self(pieces))
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &ValuePath> {
        self.0.iter().filter_map(|piece| if let Piece::Value(path) = piece { Some(path) } else { None })
    }

    /// As [`Self::parse`], for a text that may use only these of a case's values.
    pub(crate) fn of_case(text: &str, roots: &[&str]) -> Result<Self, (usize, String)> {
        let template = Self::parse(text)?;
        let unknown = template.paths().filter_map(ValuePath::first).find(|root| !roots.contains(root));
        let Some(root) = unknown else { return Ok(template) };
        let message = format!(
            "`${{{root}` is not known here: a value starts at {}, and `$${{` stands for those two characters",
            quoted_list(roots).replace(", ", " or ")
        );
        Err((text.find(&format!("${{{root}")).unwrap_or_default(), message))
    }

    /// The text with a case's values in it, or the first path at which the case has none.
    pub(crate) fn fill(&self, case: &(impl TemplateValues + ?Sized)) -> Result<String, &ValuePath> {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Value(path) => case.value_for(path).map(|value| json::to_text(&value)).ok_or(path),
        });
        pieces.collect()
    }
}

/// A copy of a value with a case's values in its strings. A string that is one `${…}` takes that value's type.
///
/// The error is the first path at which the case has nothing.
pub(crate) fn fill_strings(value: &Value, case: &impl TemplateValues) -> Result<Value, String> {
    match value {
        Value::String(text) => {
            let template = Template::parse(text).map_err(|_| text.clone())?;
            match template.0.as_slice() {
                [Piece::Value(path)] => case.value_for(path).ok_or_else(|| path.to_string()),
                _ => template.fill(case).map(Value::from).map_err(ValuePath::to_string),
            }
        }
        Value::Array(items) => items.iter().map(|item| fill_strings(item, case)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| Ok((key.clone(), fill_strings(field, case)?))).collect()
        }
        other => Ok(other.clone()),
    }
}

/// A `{{name}}`, which other tools fill in, and which nothing here does.
pub(crate) struct Placeholder<'a> {
    pub(crate) offset: usize,
    /// With its braces.
    pub(crate) written: &'a str,
    /// A path such as `order.id`.
    pub(crate) name: &'a str,
    /// Whether it stands in backticks, as it does in a text that speaks of placeholders.
    pub(crate) is_quoted: bool,
}

impl<'a> Placeholder<'a> {
    pub(crate) fn all_in(text: &'a str) -> Vec<Self> {
        // A filter may follow the name, as in `{{ items | join }}`.
        static FORM: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"\{\{ *([^\W\d][\w.-]*) *(?:[|\[][^{}\n]*)?\}\}").ok());
        if !text.contains("{{") {
            return Vec::new();
        }
        Self::of_form(FORM.as_ref(), text)
    }

    /// Each `{name}`, as Python's `format` fills it.
    pub(crate) fn all_with_single_braces_in(text: &'a str) -> Vec<Self> {
        static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\{([^\W\d][\w.-]*)\}").ok());
        if !text.contains('{') {
            return Vec::new();
        }
        let mut placeholders = Self::of_form(FORM.as_ref(), text);
        placeholders.retain(|placeholder| !text[..placeholder.offset].ends_with(['{', '$']));
        placeholders
    }

    fn of_form(form: Option<&Regex>, text: &'a str) -> Vec<Self> {
        let placeholder = |found: regex::Captures<'a>| {
            let whole = found.get(0)?;
            let is_quoted = text[..whole.start()].ends_with('`')
                && !text[..whole.start()].ends_with("``")
                && text[whole.end()..].starts_with('`');
            Some(Self { offset: whole.start(), written: whole.as_str(), name: found.get(1)?.as_str(), is_quoted })
        };
        form.into_iter().flat_map(|form| form.captures_iter(text)).filter_map(placeholder).collect()
    }

    /// How it would be written here.
    pub(crate) fn as_template(&self) -> String {
        match self.name.split('.').next() {
            Some("input" | "expected") => format!("${{{}}}", self.name),
            _ => format!("${{input.{}}}", self.name.trim_start_matches("vars.")),
        }
    }
}
