//! Renders promptfoo's Nunjucks templates with the Jinja engine, as far as the two languages agree.

use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::{Map, Value};

use super::lazy_regex::LazyRegex;
use crate::stack::with_stack;

const FUEL: u64 = 100_000;
/// Templates are parsed by recursion.
const STACK_BYTES: usize = 256 << 20;

/// The filters that do the same in both languages, and `dump`, which is added here.
const SHARED_FILTERS: [&str; 8] = ["default", "dump", "join", "length", "lower", "safe", "trim", "upper"];

pub(super) fn has_tags(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|start| text.contains(start))
}

/// Whether it has more than the `{{ name }}` that the generated code can fill without a package.
pub(super) fn needs_the_package(text: &str) -> bool {
    static PLAIN_TAG: LazyRegex = LazyRegex::new(r"\{\{\s*[A-Za-z_]\w*(\.\w+)*\s*(\|\s*dump\s*)?\}\}");
    has_tags(&PLAIN_TAG.get().map_or(text.into(), |tag| tag.replace_all(text, "")))
}

/// What promptfoo makes of a template. `None` where that cannot be told for sure.
pub(super) fn render(template: &str, vars: &Map<String, Value>) -> Option<String> {
    if !has_tags(template) {
        return Some(template.to_owned());
    }
    if may_mean_something_else(template, vars) {
        return None;
    }
    render_in(template, vars, |environment| {
        environment.set_undefined_behavior(UndefinedBehavior::Chainable);
        environment.add_filter("dump", |value: minijinja::Value| serde_json::to_string(&value).unwrap_or_default());
        environment.set_formatter(|out, _, value| Ok(out.write_str(&as_javascript_prints(value))?));
    })
}

/// The text that both promptfoo and a suite with `"template": "jinja"` make of a template, if they agree.
pub(super) fn render_alike(template: &str, vars: &Map<String, Value>) -> Option<String> {
    if !has_tags(template) {
        return Some(template.to_owned());
    }
    let theirs = render(template, vars)?;
    let ours = render_in(template, vars, |environment| environment.set_undefined_behavior(UndefinedBehavior::Strict))?;
    (theirs == ours).then_some(ours)
}

fn render_in(template: &str, vars: &Map<String, Value>, set_up: fn(&mut Environment)) -> Option<String> {
    let rendered = with_stack(STACK_BYTES, || {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(FUEL));
        set_up(&mut environment);
        // The engine drops one line ending at the end, and Nunjucks keeps it.
        environment.render_str(&format!("{template}\n"), Serde(vars)).ok()
    });
    rendered.ok().flatten()
}

/// Whether the Jinja engine might render it without an error, and yet not as Nunjucks does.
fn may_mean_something_else(template: &str, vars: &Map<String, Value>) -> bool {
    static TAG: LazyRegex = LazyRegex::new(r"(?s)\{\{.*?\}\}|\{%.*?%\}");
    static FILTER: LazyRegex = LazyRegex::new(r"\|\s*(\w+)");
    static JAVASCRIPT: LazyRegex = LazyRegex::new(r"\.length\b|\benv\s*[.\[]|\b_conversation\b|\bnull\b|==|!=|\+");
    let (Some(tag), Some(filter), Some(javascript)) = (TAG.get(), FILTER.get(), JAVASCRIPT.get()) else { return true };
    // An empty list or object is true in Nunjucks, and false in Jinja.
    let has_empty_collection = vars.values().any(is_or_has_empty_collection);
    tag.find_iter(template).map(|found| found.as_str()).any(|tag| {
        let is_a_test = [" if ", "%if ", " elif ", " or ", " and "].iter().any(|word| tag.contains(word));
        let compares_to_text = tag.contains(['"', '\'']) && !tag.contains('+');
        let is_doubtful = |found: regex::Match| !(compares_to_text && found.as_str().ends_with('='));
        (is_a_test && has_empty_collection)
            || javascript.find_iter(tag).any(is_doubtful)
            || filter.captures_iter(tag).any(|found| !SHARED_FILTERS.contains(&&found[1]))
    })
}

fn is_or_has_empty_collection(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty() || items.iter().any(is_or_has_empty_collection),
        Value::Object(fields) => fields.is_empty() || fields.values().any(is_or_has_empty_collection),
        _ => false,
    }
}

fn as_javascript_prints(value: &minijinja::Value) -> String {
    match value.kind() {
        ValueKind::String => value.to_string(),
        ValueKind::Undefined => String::new(),
        _ => javascript_string(&serde_json::to_value(value).unwrap_or_default()),
    }
}

/// A value as JavaScript puts it into a text.
pub(super) fn javascript_string(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Array(items) => items.iter().map(javascript_string).collect::<Vec<_>>().join(","),
        Value::Object(_) => "[object Object]".to_owned(),
        other => crate::json::to_text(other),
    }
}
