//! JavaScript or Python that a config holds or names.

use std::path::Path;

use serde::Serialize;

use super::folders::{FILE_SCHEME, Folders, is_code, read_text, split_function};
use super::item::{Item, Place};
use crate::error::Problem;
use crate::text::clip;

/// It is serialized as the `Script` of `runtime/scripts.mjs`.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Script {
    Inline {
        code: String,
    },
    InFile {
        file: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        /// The file's text, which tells what the code will need.
        #[serde(skip)]
        text: String,
    },
}

impl Script {
    pub(super) fn of(item: &Item, folders: &Folders) -> Result<Self, Problem> {
        let written = item.text().ok_or_else(|| item.problem("this has to be code, or the `file://` of some"))?;
        if written.starts_with("package:") {
            let problem = item.problem(format!("`{}` is code in a package", clip(written, 80)));
            return Err(problem.hint("call it from a file of your own"));
        }
        match written.starts_with(FILE_SCHEME) {
            true => Self::in_file(written, &item.place, folders),
            false => Ok(Self::Inline { code: written.to_owned() }),
        }
    }

    /// For a name such as `file://checks.py:is_polite`.
    pub(super) fn in_file(written: &str, place: &Place, folders: &Folders) -> Result<Self, Problem> {
        let (file, name) = split_function(written);
        if !is_code(Path::new(file)) {
            return Err(place.problem(format!("`{}` is neither JavaScript nor Python", clip(file, 120))));
        }
        Self::at(&folders.file_named(file, place)?, name, folders)
    }

    pub(super) fn at(path: &Path, name: Option<&str>, folders: &Folders) -> Result<Self, Problem> {
        Ok(Self::InFile { file: folders.path_in_code(path), name: name.map(str::to_owned), text: read_text(path)? })
    }

    pub(super) fn text(&self) -> &str {
        match self {
            Self::Inline { code } => code,
            Self::InFile { text, .. } => text,
        }
    }

    pub(super) fn is_typescript(&self) -> bool {
        matches!(self, Self::InFile { file, .. } if file.ends_with("ts"))
    }
}
