//! A regular expression that is compiled at its first use.

use std::sync::OnceLock;

use regex::Regex;

pub(super) struct LazyRegex {
    source: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

impl LazyRegex {
    pub(super) const fn new(source: &'static str) -> Self {
        Self { source, compiled: OnceLock::new() }
    }

    pub(super) fn get(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(self.source).ok()).as_ref()
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.get().is_some_and(|pattern| pattern.is_match(text))
    }

    pub(super) fn captures<'a>(&self, text: &'a str) -> Option<regex::Captures<'a>> {
        self.get()?.captures(text)
    }
}
