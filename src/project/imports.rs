//! The project's own files that a tools module leads to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::config::SuiteConfig;
use super::{CaseKey, Project};
use crate::files::{TextFile, real};
use crate::json;

const SCRIPT_ENDINGS: [&str; 8] = ["mjs", "js", "cjs", "ts", "mts", "cts", "tsx", "jsx"];

impl Project {
    /// Tells whether a suite's tools module, or a text file that it leads to, was edited.
    pub(crate) fn tools_hash(&self, suite: &SuiteConfig) -> Option<CaseKey> {
        let files = mentioned_from(&self.resolve(suite.tools_module.as_ref()?));
        let texts = files.iter().filter_map(|path| TextFile::read(path).ok());
        let digests: Vec<_> = texts.map(|file| json::digest(&file.text.replace("\r\n", "\n")).to_string()).collect();
        Some(CaseKey::of(&digests.join(" ")))
    }
}

/// The files that a script names by a relative path, and those that they name in turn.
pub(super) fn mentioned_from(module: &Path) -> BTreeSet<PathBuf> {
    static RELATIVE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"["'`](\.\.?/[^"'`\n]+)["'`]"#).ok());
    let is_script = |path: &Path| path.extension().is_some_and(|end| SCRIPT_ENDINGS.iter().any(|known| end == *known));
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![real(module)]);
    while let Some(path) = waiting.pop() {
        if !seen.insert(path.clone()) || !is_script(&path) {
            continue;
        }
        let Ok(TextFile { text, .. }) = TextFile::read(&path) else { continue };
        for found in RELATIVE.iter().flat_map(|pattern| pattern.captures_iter(&text)) {
            let named = real(&path.with_file_name(&found[1]));
            // TypeScript leaves endings out, or writes `.js` for `.ts`.
            let guesses = SCRIPT_ENDINGS.iter().flat_map(|end| {
                [named.with_extension(end), named.with_added_extension(end), named.join(format!("index.{end}"))]
            });
            waiting.extend(guesses.chain([named.clone()]).filter(|guess| guess.is_file()));
        }
    }
    seen
}
