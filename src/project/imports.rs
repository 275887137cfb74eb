//! The project's own files that a tools module leads to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Project;
use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::files::{TextFile, real};
use crate::json;

const SCRIPT_ENDINGS: [&str; 8] = ["mjs", "js", "cjs", "ts", "mts", "cts", "tsx", "jsx"];

impl Project {
    /// Tells whether a suite's tools module, or a text file that it leads to, was edited.
    pub(crate) fn tools_hash(&self, suite: &SuiteConfig) -> Option<CaseKey> {
        let files = suite.has_tools().then(|| self.tool_files(suite))?;
        let texts = files.iter().filter_map(|path| TextFile::read(path).ok());
        let digests: Vec<_> = texts.map(|file| json::digest(&file.text.replace("\r\n", "\n")).to_string()).collect();
        let servers =
            suite.mcp_servers.values().map(|server| serde_json::json!([server.args, server.tools]).to_string());
        Some(CaseKey::of(&digests.into_iter().chain(servers).collect::<Vec<_>>().join(" ")))
    }

    /// A suite's tools module, the scripts that its servers are started with, and what those lead to.
    pub(crate) fn tool_files(&self, suite: &SuiteConfig) -> BTreeSet<PathBuf> {
        let scripts = suite.mcp_servers.values().flat_map(|server| &server.args).map(|word| self.resolve(word));
        let starts = scripts.filter(|path| is_script(path) && path.is_file());
        let starts = starts.chain(suite.tools_module.iter().map(|module| self.resolve(module)));
        starts.flat_map(|start| mentioned_from(&start, &self.root)).collect()
    }
}

/// The files that a script names by a relative path, and those that they name in turn.
fn mentioned_from(module: &Path, root: &Path) -> BTreeSet<PathBuf> {
    static RELATIVE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"["'`](\.\.?/[^"'`\n]+)["'`]"#).ok());
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![real(module)]);
    while let Some(path) = waiting.pop() {
        if !seen.insert(path.clone()) || !is_script(&path) {
            continue;
        }
        let Ok(TextFile { text, .. }) = TextFile::read(&path) else { continue };
        if path.extension().is_some_and(|end| end == "py") {
            let folders = path.ancestors().skip(1).take(3).chain(module.parent()).chain([root]);
            let guesses = folders.flat_map(|folder| python_imports(&text).into_iter().map(|name| folder.join(name)));
            waiting.extend(guesses.filter(|guess| guess.is_file()).map(|guess| real(&guess)));
        }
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

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "py" || SCRIPT_ENDINGS.iter().any(|known| end == *known))
}

/// The files that a Python module's imports may stand for.
fn python_imports(text: &str) -> Vec<String> {
    let mut modules = Vec::new();
    for line in text.lines() {
        let words: Vec<&str> = line.split([' ', '\t', ',', '(', ')']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["import", ref names @ ..] => modules.extend(names.iter().map(|name| (*name).to_owned())),
            ["from", package, "import", ref names @ ..] => {
                modules.extend(names.iter().map(|name| format!("{package}.{name}")).chain([package.to_owned()]));
            }
            _ => {}
        }
    }
    let paths =
        modules.iter().map(|name| name.trim_start_matches('.').replace('.', "/")).filter(|path| !path.is_empty());
    paths.flat_map(|path| [format!("{path}.py"), format!("{path}/__init__.py")]).collect()
}
