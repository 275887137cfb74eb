//! The text that is left out when an app's request is matched with a stored one.

use regex::{NoExpand, Regex};
use serde_json::Value;

use crate::json;

const MARK: &str = "[ignored]";

#[derive(Clone, Debug, Default)]
pub(crate) struct IgnoredText(Vec<Regex>);

impl IgnoredText {
    /// The error is a sentence about the first pattern that is of no use.
    pub(crate) fn new(patterns: &[String]) -> Result<Self, String> {
        let compile = |pattern: &String| match Regex::new(pattern) {
            Ok(regex) if regex.is_match("") => Err(format!("`{pattern}` also matches no text at all")),
            Ok(regex) => Ok(regex),
            Err(cause) => {
                let cause = cause.to_string();
                let reason = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Err(format!("`{pattern}` is no regular expression: {reason}"))
            }
        };
        patterns.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn left_out_of_text(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, regex| regex.replace_all(&text, NoExpand(MARK)).into_owned())
    }

    /// A stored request of an app without that text, unless there is none to leave out.
    pub(super) fn left_out_of(&self, request: &Value) -> Option<Value> {
        let body = request.get("body").filter(|_| !self.0.is_empty())?;
        let mut without = request.clone();
        without["body"] = json::map_strings(body, &|text| self.left_out_of_text(text));
        Some(without)
    }
}
