//! Puts a file's text where an input has `{"$file": "path"}`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::{Map, Value};

use crate::error::Problem;
use crate::files::{self, TextFile};
use crate::json;
use crate::text::clip;

const FILE_KEY: &str = "$file";

/// For all the files of one case together. It is what a line of JSON Lines could hold in their place.
const MAX_BYTES: u64 = 16 << 20;

/// Given the project's folder and some absolute paths, tells which of them git ignores.
pub(crate) type IgnoredAmong = fn(&Path, &[PathBuf]) -> Vec<PathBuf>;

#[derive(Debug)]
pub(super) struct InputFiles {
    root: PathBuf,
    /// A cell is text, so there a reference is text too.
    is_table: bool,
    ignored_among: IgnoredAmong,
    /// Git is asked about all of a dataset's files at once.
    is_ignored: OnceLock<HashMap<PathBuf, bool>>,
}

impl InputFiles {
    pub(super) fn new(root: &Path, is_table: bool, ignored_among: IgnoredAmong) -> Self {
        Self { root: root.to_owned(), is_table, ignored_among, is_ignored: OnceLock::new() }
    }

    /// The files that a row names, whether or not they are there.
    pub(super) fn named_in(&self, fields: &mut Map<String, Value>) -> Vec<PathBuf> {
        let names = self.references_in(fields).into_iter().filter_map(|reference| name_in(reference).ok());
        names.map(|name| self.path_of(name)).collect()
    }

    /// `all_files` lists the files of the whole dataset, and is called at most once.
    pub(super) fn fill_in(
        &self,
        fields: &mut Map<String, Value>,
        all_files: impl Fn() -> Vec<PathBuf>,
    ) -> Result<(), Problem> {
        let mut bytes_left = MAX_BYTES;
        for reference in self.references_in(fields) {
            let name = name_in(reference)?;
            let path = files::real(&self.path_of(name));
            let size = self.check(name, &path, &all_files)?;
            bytes_left = bytes_left.checked_sub(size).ok_or_else(|| {
                let what = format!("takes the case's files past the limit of {} MiB", MAX_BYTES >> 20);
                refusal(name, &what, "use a part of it")
            })?;
            let file = TextFile::read(&path).map_err(|problem| {
                let hint = "save it as UTF-8; an image or a PDF goes under `attachments`";
                refusal(name, &format!("cannot be used: {}", problem.message), hint)
            })?;
            // Git rewrites line endings on Windows, which must not make it another input.
            *reference = file.text.replace("\r\n", "\n").into();
        }
        Ok(())
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.root.join(name.replace('\\', "/"))
    }

    /// The file's size, or why it may not be sent. A dataset can come from a stranger, and must not read out secrets.
    fn check(&self, name: &str, path: &Path, all_files: impl Fn() -> Vec<PathBuf>) -> Result<u64, Problem> {
        let Ok(inside) = path.strip_prefix(files::real(&self.root)) else {
            return Err(refusal(name, "lies outside the project", "copy it into the project"));
        };
        let Some(found) = path.metadata().ok().filter(|found| found.is_file()) else {
            return Err(refusal(name, "is not there", "give its path from the config's folder"));
        };
        let is_private = |part: &std::ffi::OsStr| {
            [".env", ".git", ".promptmgr"].iter().any(|private| part.eq_ignore_ascii_case(private))
        };
        if inside.iter().any(is_private) {
            return Err(refusal(name, "is private, and may hold keys", "put the text in a file of its own"));
        }
        if self.is_ignored(path, all_files) {
            return Err(refusal(name, "is ignored by git", "commit it, or a copy that holds nothing private"));
        }
        Ok(found.len())
    }

    fn is_ignored(&self, path: &Path, all_files: impl Fn() -> Vec<PathBuf>) -> bool {
        let known = self.is_ignored.get_or_init(|| {
            let paths: Vec<PathBuf> = all_files().iter().map(|path| files::real(path)).collect();
            let ignored = (self.ignored_among)(&self.root, &paths);
            let mut known: HashMap<PathBuf, bool> = paths.into_iter().map(|path| (path, false)).collect();
            known.extend(ignored.into_iter().map(|path| (path, true)));
            known
        });
        // A case that is about to be added may name a file that the dataset does not.
        known.get(path).copied().unwrap_or_else(|| !(self.ignored_among)(&self.root, &[path.to_owned()]).is_empty())
    }

    fn references_in<'a>(&self, fields: &'a mut Map<String, Value>) -> Vec<&'a mut Value> {
        let sent = fields.iter_mut().filter(|(key, _)| matches!(key.as_str(), "input" | "messages"));
        let mut waiting: Vec<&mut Value> = sent.map(|(_, value)| value).collect();
        let mut references = Vec::new();
        while let Some(value) = waiting.pop() {
            if self.is_table
                && let Some(written) = reference_in_cell(value)
            {
                *value = written;
            }
            if value.get(FILE_KEY).is_some() {
                references.push(value);
                continue;
            }
            match value {
                Value::Object(inner) => waiting.extend(inner.values_mut()),
                Value::Array(items) => waiting.extend(items),
                _ => {}
            }
        }
        references
    }
}

fn reference_in_cell(cell: &Value) -> Option<Value> {
    let text = cell.as_str().filter(|text| text.contains(FILE_KEY))?;
    json::parse(text).ok().filter(|value| value.is_object() || value.is_array())
}

fn name_in(reference: &Value) -> Result<&str, Problem> {
    let is_alone = reference.as_object().is_some_and(|fields| fields.len() == 1);
    reference.get(FILE_KEY).and_then(Value::as_str).filter(|_| is_alone).ok_or_else(|| {
        Problem::new("`$file` takes a path, and no other key beside it")
            .hint(r#"write it as in {"$file": "docs/terms.md"}"#)
    })
}

fn refusal(name: &str, what: &str, hint: &str) -> Problem {
    Problem::new(format!("the input file `{}` {what}", clip(name, 200))).hint(hint)
}
