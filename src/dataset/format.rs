//! Which of the formats a dataset is in.

use std::io::Read;
use std::path::Path;

use super::lines;
use crate::error::Problem;
use crate::files::open_text;

/// The most that is read of a dataset that has to fit in memory, as every format but JSON Lines does.
pub(super) const MAX_WHOLE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Lines,
    Json,
    Yaml,
    Delimited,
    Sheet,
}

impl Format {
    pub(super) fn of(path: &Path) -> Result<Self, Problem> {
        Ok(match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "csv" | "tsv" | "tab" => Self::Delimited,
            "yaml" | "yml" => Self::Yaml,
            "xlsx" | "xlsm" => Self::Sheet,
            "xls" | "xlsb" | "ods" | "numbers" => {
                return Err(Problem::new("this kind of spreadsheet cannot be read")
                    .in_file(path)
                    .hint("save it as XLSX or CSV"));
            }
            // PromptManager reads JSON Lines under any name, and Excel's "Unicode Text" is a table.
            "json" | "jsonc" if !lines::look_like(&start_of(path)?) => Self::Json,
            "txt" if !lines::look_like(&start_of(path)?) => Self::Delimited,
            _ => Self::Lines,
        })
    }
}

/// The first words of a file. One that `add-case` has yet to create has none.
pub(super) fn start_of(path: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    if path.exists() {
        open_text(path)?.take(4096).read_to_end(&mut bytes).map_err(|cause| Problem::io("read", path, &cause))?;
    }
    Ok(String::from_utf8_lossy(&bytes).trim_start().to_owned())
}
