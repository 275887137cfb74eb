//! Names for cases, suites, files and functions.

use std::collections::HashSet;

/// Hands out names that are fit for ids and files, and never the same one twice.
#[derive(Default)]
pub(super) struct UniqueNames(HashSet<String>);

impl UniqueNames {
    /// The words of `text` with hyphens between them, or `otherwise` where it has none.
    pub(super) fn for_text(&mut self, text: &str, otherwise: &str) -> String {
        const MAX_LENGTH: usize = 60;
        let lowered: String = text.to_lowercase().chars().take(MAX_LENGTH).collect();
        let words: Vec<&str> = lowered.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem = if words.is_empty() { otherwise.to_owned() } else { words.join("-") };
        let mut name = stem.clone();
        let mut number = 1;
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        name
    }
}
