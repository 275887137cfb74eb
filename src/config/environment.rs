//! The process's variables, over those of the `.env` beside the config.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use crate::error::{Diagnostics, Problem};
use crate::files::TextFile;
use crate::redact::{MIN_SECRET_LENGTH, is_secret_name};

#[derive(Clone, Default)]
pub(crate) struct Environment {
    from_file: BTreeMap<String, String>,
    /// The process's variables that do not count here.
    withheld: BTreeSet<String>,
}

impl Environment {
    pub(crate) fn load(root: &Path, found: &mut Diagnostics) -> Self {
        Self::read(&root.join(".env"), found)
    }

    pub(crate) fn read(path: &Path, found: &mut Diagnostics) -> Self {
        // A folder of this name is somebody's Python environment.
        if !path.is_file() {
            return Self::default();
        }
        let Some(file) = found.take(TextFile::read(path)) else { return Self::default() };
        let mut from_file = BTreeMap::new();
        for entry in dotenvy::from_read_iter(file.text.as_bytes()) {
            match entry {
                Ok((name, value)) => drop(from_file.insert(name, value)),
                // The parser's own message holds the value, so it is never shown.
                Err(error) => {
                    let mut problem = Problem::new("this line is not `NAME=value`, and is ignored").in_file(path);
                    if let dotenvy::Error::LineParse(text, _) = error {
                        let first = text.lines().next().unwrap_or_default().trim();
                        problem.line = file.text.lines().position(|line| line.contains(first)).map(|index| index + 1);
                    }
                    found.warn(problem.hint("put a value with spaces in quotes"));
                }
            }
        }
        Self { from_file, withheld: BTreeSet::new() }
    }

    /// This environment as an earlier version of today's, from which it takes only the variables in `key_names`.
    pub(crate) fn in_place_of(mut self, today: &Self, key_names: &[&str]) -> Self {
        for (name, value) in &today.from_file {
            if key_names.contains(&name.as_str()) {
                self.from_file.insert(name.clone(), value.clone());
            } else if name != "PATH" && std::env::var(name).is_ok_and(|exported| exported == *value) {
                // The shell has loaded today's file, as direnv does, so this value is part of the change.
                self.withheld.insert(name.clone());
            }
        }
        self
    }

    /// The variables that a child process must not inherit.
    pub(crate) fn withheld(&self) -> impl Iterator<Item = &String> {
        self.withheld.iter()
    }

    /// Whether this is a job in CI. Some build tools are told that it is not with `CI=false`.
    pub(crate) fn is_ci(&self) -> bool {
        let is_on = |value: String| !["false", "0"].contains(&value.to_lowercase().as_str());
        ["CI", "GITHUB_ACTIONS"].iter().any(|name| self.text(name).is_some_and(is_on))
    }

    /// A variable. An empty one, which is what CI gives for a missing secret, counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<OsString> {
        let from_file = || self.from_file.get(name).map(OsString::from).filter(|value| !value.is_empty());
        std::env::var_os(name).filter(|value| !value.is_empty() && !self.withheld.contains(name)).or_else(from_file)
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// What a program with all these variables printed, without the values that look secret. A short one may well be
    /// an ordinary word.
    pub(crate) fn hide_secrets(&self, printed: &str) -> String {
        let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let names = inherited.chain(self.from_file.keys().cloned());
        let secret_names = names.filter(|name| is_secret_name(name));
        let secrets = secret_names.filter_map(|name| self.text(&name)).filter(|value| value.len() >= MIN_SECRET_LENGTH);
        secrets.fold(printed.to_owned(), |text, secret| text.replace(&secret, "[KEY]"))
    }

    /// Every variable, for a program that runs as it would for the user.
    pub(crate) fn all(&self) -> BTreeMap<String, OsString> {
        let inherited = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let mut all: BTreeMap<_, _> = inherited.filter(|(name, _)| !self.withheld.contains(name)).collect();
        all.extend(self.additions().map(|(name, value)| (name.clone(), value)));
        all
    }

    /// The file's variables that a child process would not inherit.
    pub(crate) fn additions(&self) -> impl Iterator<Item = (&String, OsString)> {
        self.from_file.keys().filter_map(|name| Some((name, self.get(name)?)))
    }
}
