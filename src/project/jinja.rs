//! Renders Jinja with a case's input: once, unescaped, and within a bound on its work.

use std::collections::{BTreeMap, BTreeSet};

use minijinja::value::{Kwargs, Serde};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};
use serde_json::Value;

use crate::stack::with_stack;
use crate::text::clip;

/// About one unit for each instruction, and for each 64 bytes that are made.
const FUEL: u64 = 1_000_000;
/// Templates are parsed and values are dropped by recursion, and the fuel allows very deep values.
const STACK_BYTES: usize = 512 << 20;
/// No included file can have this in its name.
const OWN_PREFIX: &str = "\0";

/// The texts of one prompt, which share its included files.
pub(super) struct JinjaTemplates {
    environment: Environment<'static>,
}

pub(super) struct JinjaMistake {
    pub(super) source: JinjaSource,
    /// Of that text, from 1.
    pub(super) line: usize,
    pub(super) message: String,
    pub(super) hint: &'static str,
    /// Whether it ran out of fuel, which takes long enough not to be tried on every case.
    pub(super) is_runaway: bool,
}

/// The text that a mistake is in.
pub(super) enum JinjaSource {
    /// By its position among the prompt's texts.
    Own(usize),
    Included(String),
}

impl JinjaTemplates {
    /// `named` are the names that the tags spell out, whether or not there is such a file.
    pub(super) fn compile(
        texts: &[&str],
        includes: &BTreeMap<String, String>,
        named: BTreeSet<String>,
    ) -> Result<Self, JinjaMistake> {
        let mut environment = environment();
        let includes = includes.clone();
        environment.set_loader(move |name| {
            if named.contains(name) {
                return Ok(includes.get(name).cloned());
            }
            // `ignore missing` would pass over a file that is not found, although the app might well find it.
            let message = format!("the name `{}` is computed; write each file's whole name in quotes", clip(name, 80));
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        for (position, text) in texts.iter().enumerate() {
            // Python's Jinja reads every line ending as `\n`.
            let text = text.replace("\r\n", "\n");
            on_large_stack(position, || environment.add_template_owned(own_name(position), text))?;
        }
        Ok(Self { environment })
    }

    /// The text at this position, rendered with the input's keys and with `input` itself.
    pub(super) fn render(&self, position: usize, input: &Value) -> Result<String, JinjaMistake> {
        let mut names = input.as_object().cloned().unwrap_or_default();
        // A key that is itself called `input` comes first, since the app's template was written for it.
        if !input.is_null() {
            names.entry("input").or_insert_with(|| input.clone());
        }
        on_large_stack(position, || self.environment.get_template(&own_name(position))?.render(Serde(&names)))
    }
}

fn own_name(position: usize) -> String {
    format!("{OWN_PREFIX}{position}")
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.set_debug(true);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    minijinja_contrib::add_to_environment(&mut environment);
    environment.add_filter("truncate", truncate);
    environment
}

/// As in Python, where the arguments need no names. minijinja's own takes them only by name.
fn truncate(
    text: String,
    length: Option<usize>,
    cuts_words: Option<bool>,
    end: Option<String>,
    named: Kwargs,
) -> Result<String, Error> {
    let length = length.or(named.get("length")?).unwrap_or(255);
    let cuts_words = cuts_words.or(named.get("killwords")?).unwrap_or(false);
    let end = end.or(named.get("end")?).unwrap_or_else(|| "...".to_owned());
    let leeway = named.get::<Option<usize>>("leeway")?.unwrap_or(5);
    named.assert_all_used()?;
    if text.chars().count() <= length.saturating_add(leeway) {
        return Ok(text);
    }
    let start: String = text.chars().take(length.saturating_sub(end.chars().count())).collect();
    let kept = match start.rsplit_once(' ') {
        Some((whole_words, _)) if !cuts_words => whole_words,
        _ => &start,
    };
    Ok(format!("{kept}{end}"))
}

fn on_large_stack<T: Send>(position: usize, work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, JinjaMistake> {
    // An error holds values of the template, so it has to be dropped on that stack too.
    let done = with_stack(STACK_BYTES, || work().map_err(|error| JinjaMistake::of(&error, position)));
    done.unwrap_or_else(|cause| {
        Err(JinjaMistake::of(&Error::new(ErrorKind::InvalidOperation, cause.to_string()), position))
    })
}

impl JinjaMistake {
    fn of(error: &Error, position: usize) -> Self {
        // The error of an included file is wrapped in one for each tag that led there.
        let mut error = error;
        while let Some(inner) = std::error::Error::source(error).and_then(|source| source.downcast_ref::<Error>()) {
            error = inner;
        }
        let source = match error.name() {
            Some(name) if !name.starts_with(OWN_PREFIX) => JinjaSource::Included(name.to_owned()),
            _ => JinjaSource::Own(position),
        };
        let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        // Where a value came from is said with the name of a template, which for the prompt's own is not a file's.
        let detail = detail.replace(&format!("{}:", own_name(position)), "the prompt's line ");
        let detail = clip(&detail, 300);
        let (message, hint) = match error.kind() {
            ErrorKind::UndefinedError => {
                (detail.into(), "add it to the case's `input`, or allow for that with `is defined` or `| default(…)`")
            }
            ErrorKind::SyntaxError => (
                format!("this is not valid Jinja: {detail}"),
                "correct it, or put it between `{% raw %}` and `{% endraw %}`",
            ),
            ErrorKind::OutOfFuel => {
                ("the template takes more work than the limit".to_owned(), "look for a loop that goes on too long")
            }
            ErrorKind::TemplateNotFound => {
                (detail.into(), "a file is looked for in the prompt's folder, and in each above it up to the config's")
            }
            _ => (format!("the template fails: {detail}"), "correct it; only Jinja's own filters and tests are known"),
        };
        let is_runaway = error.kind() == ErrorKind::OutOfFuel;
        Self { source, line: error.line().unwrap_or(1), message, hint, is_runaway }
    }
}
