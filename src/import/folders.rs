//! The folders of an import, and the files that a config names.

use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use serde_json::Value;

use super::item::{Item, Place};
use crate::error::Problem;
use crate::files::{self, TextFile};
use crate::text::clip;

pub(super) const FILE_SCHEME: &str = "file://";

/// All are absolute.
pub(super) struct Folders {
    /// The promptfoo config's, which its paths start at.
    pub(super) source: PathBuf,
    /// The new config's.
    pub(super) project: PathBuf,
    /// Where the cases and the generated code go.
    pub(super) generated: PathBuf,
}

impl Folders {
    /// The files that a name or a glob leads to, in the order of their names. There is at least one.
    pub(super) fn files_named(&self, written: &str, place: &Place) -> Result<Vec<PathBuf>, Problem> {
        let name = written.strip_prefix(FILE_SCHEME).unwrap_or(written);
        let path = files::real(&self.source.join(name.replace('\\', "/")));
        if path.is_file() {
            return Ok(vec![path]);
        }
        let is_pattern = |part: &Component| part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
        let start: PathBuf = path.components().take_while(|part| !is_pattern(part)).collect();
        let pattern = path.strip_prefix(&start).unwrap_or(&path).to_string_lossy().into_owned();
        let mut found = Vec::new();
        if let Ok(glob) = GlobBuilder::new(&pattern).literal_separator(true).build() {
            let matcher = glob.compile_matcher();
            let depth = if pattern.contains("**") { usize::MAX } else { Path::new(&pattern).components().count() };
            collect_files(&start, depth, &mut found)?;
            found.retain(|file| file.strip_prefix(&start).is_ok_and(|below| matcher.is_match(below)));
        }
        if found.is_empty() {
            let problem = place.problem(format!("there is no file `{}`", clip(name, 120)));
            return Err(problem.hint("its path starts at the folder of the promptfoo config"));
        }
        Ok(found)
    }

    pub(super) fn file_named(&self, written: &str, place: &Place) -> Result<PathBuf, Problem> {
        let found = self.files_named(written, place)?;
        let [file] = <[PathBuf; 1]>::try_from(found)
            .map_err(|_| place.problem(format!("`{}` names several files, and one is needed", clip(written, 120))))?;
        Ok(file)
    }

    /// The items of a list, in which a `file://` stands for the items in that file.
    pub(super) fn listed_in(&self, list: &Item) -> Vec<Result<Item, Problem>> {
        let mut items = Vec::new();
        for item in list.one_or_more() {
            let Some(name) = item.text().filter(|text| text.starts_with(FILE_SCHEME) && is_data(Path::new(text)))
            else {
                items.push(Ok(item.clone()));
                continue;
            };
            let read = |paths: Vec<PathBuf>| paths.iter().map(|path| Item::read(path)).collect::<Result<Vec<_>, _>>();
            match self.files_named(name, &item.place).and_then(read) {
                Ok(contents) => items.extend(contents.iter().flat_map(Item::one_or_more).cloned().map(Ok)),
                Err(problem) => items.push(Err(problem)),
            }
        }
        items
    }

    /// A value in which each `file://` is replaced by that file's data or text.
    pub(super) fn with_files_read(&self, value: Value, place: &Place) -> Result<Value, Problem> {
        match value {
            Value::String(name) if name.starts_with(FILE_SCHEME) => {
                if is_code(Path::new(split_function(&name).0)) {
                    let problem = place.problem(format!("`{}` is a program that makes a value", clip(&name, 120)));
                    return Err(problem.hint("write the value itself"));
                }
                let path = self.file_named(&name, place)?;
                if is_data(&path) { Ok(Item::read(&path)?.value()) } else { Ok(read_text(&path)?.trim().into()) }
            }
            Value::Array(items) => items.into_iter().map(|item| self.with_files_read(item, place)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, field)| Ok((key, self.with_files_read(field, place)?))).collect()
            }
            other => Ok(other),
        }
    }

    /// As the new config and its cases write it.
    pub(super) fn path_in_config(&self, path: &Path) -> String {
        relative(&self.project, path)
    }

    /// As the generated code writes it. The gate follows a path in code if that starts with `./` or `../`.
    pub(super) fn path_in_code(&self, path: &Path) -> String {
        let path = relative(&self.generated, path);
        if path.starts_with("..") { path } else { format!("./{path}") }
    }
}

fn collect_files(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<(), Problem> {
    if depth == 0 {
        return Ok(());
    }
    for path in files::paths_in(folder)? {
        if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.')) {
            continue;
        }
        if path.is_file() {
            found.push(path);
        } else if !path.is_symlink() {
            collect_files(&path, depth - 1, found)?;
        }
    }
    Ok(())
}

fn relative(folder: &Path, path: &Path) -> String {
    let shared = folder.components().zip(path.components()).take_while(|(left, right)| left == right).count();
    let up = folder.components().skip(shared).map(|_| "..".into());
    let down = path.components().skip(shared).map(|part| part.as_os_str().to_string_lossy());
    up.chain(down).collect::<Vec<_>>().join("/")
}

pub(super) fn read_text(path: &Path) -> Result<String, Problem> {
    Ok(TextFile::read(path)?.text.replace("\r\n", "\n"))
}

/// In small letters, and without the dot.
pub(super) fn ending_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn is_data(path: &Path) -> bool {
    matches!(ending_of(path).as_str(), "json" | "yaml" | "yml")
}

pub(super) fn is_code(path: &Path) -> bool {
    matches!(ending_of(path).as_str(), "py" | "js" | "mjs" | "cjs" | "ts" | "mts" | "cts")
}

/// The file and the function in `checks.py:is_polite`.
pub(super) fn split_function(written: &str) -> (&str, Option<&str>) {
    match written.rsplit_once(':') {
        Some((file, name)) if is_code(Path::new(file)) => (file, Some(name)),
        _ => (written, None),
    }
}
