//! A suite's cases, in any of the formats that people keep them in.
//!
//! Every format gives [`Row`]s, and a [`Case`] is made from a row in one way. JSON Lines are read as a
//! stream, so that their size does not matter. The other formats are read once, and kept.

mod attachment;
mod case;
mod columns;
mod delimited;
mod edit;
mod lines;
mod list;
mod number;
mod selection;
mod sheet;
mod survey;
mod table;

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use case::{Case, CaseKey, Row};
pub(crate) use columns::Fields;
pub(crate) use edit::Edit;
pub(crate) use selection::{Selection, Shard};
pub(crate) use survey::{Needs, Rules, personal_data_warning};

use crate::error::Problem;
use crate::files::{TextFile, open_text};

/// The most that is read of a dataset that has to fit in memory.
const MAX_WHOLE_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Dataset {
    pub(crate) path: PathBuf,
    /// The project's folder, where attachments are.
    root: PathBuf,
    fields: Arc<Fields>,
    whole: Arc<OnceLock<Result<Arc<Contents>, Problem>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Lines,
    Json,
    Yaml,
    Delimited,
    Sheet,
}

#[derive(Debug, Default)]
struct Contents {
    rows: Vec<Result<Row, Problem>>,
    warnings: Vec<Problem>,
}

type Rows = Box<dyn Iterator<Item = Result<Row, Problem>> + Send>;

impl Format {
    fn of(path: &Path) -> Result<Self, Problem> {
        let start = || {
            let mut bytes = Vec::new();
            let _ = open_text(path).map(|text| text.take(4096).read_to_end(&mut bytes));
            String::from_utf8_lossy(&bytes).trim_start().to_owned()
        };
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
            "json" | "jsonc" if !lines::look_like(&start()) => Self::Json,
            "txt" if !lines::look_like(&start()) => Self::Delimited,
            _ => Self::Lines,
        })
    }
}

impl Dataset {
    /// `fields` is called only for a table, whose cells have no types of their own.
    pub(crate) fn new(path: PathBuf, root: &Path, fields: impl FnOnce() -> Fields) -> Self {
        let is_table = matches!(Format::of(&path), Ok(Format::Delimited | Format::Sheet));
        let fields = is_table.then(fields).unwrap_or_default().into();
        Self { path, root: root.to_owned(), fields, whole: Arc::default() }
    }

    /// Each case, or what is wrong with it.
    pub(crate) fn cases(&self) -> Result<impl Iterator<Item = Result<Case, Problem>> + Send + use<>, Problem> {
        let this = self.clone();
        Ok(self.rows()?.map(move |row| this.case(row?)))
    }

    pub(crate) fn case(&self, row: Row) -> Result<Case, Problem> {
        let line = row.line;
        Case::new(row, &self.root).map_err(|problem| problem.at(&self.path, line))
    }

    pub(crate) fn rows(&self) -> Result<Rows, Problem> {
        Ok(match self.contents()? {
            Some(contents) => Box::new((0..contents.rows.len()).map(move |index| contents.rows[index].clone())),
            None => Box::new(lines::rows(open_text(&self.path)?, &self.path)),
        })
    }

    /// What looks wrong with the file as a whole.
    pub(crate) fn warnings(&self) -> Vec<Problem> {
        self.contents().ok().flatten().map(|contents| contents.warnings.clone()).unwrap_or_default()
    }

    fn contents(&self) -> Result<Option<Arc<Contents>>, Problem> {
        let read = |format| match format {
            Format::Sheet => sheet::read(&self.path, &self.fields),
            _ => self.parse(
                format,
                TextFile::read_up_to(&self.path, MAX_WHOLE_BYTES).map_err(|problem| {
                    if format == Format::Delimited { delimited::explain(problem) } else { problem }
                })?,
            ),
        };
        match Format::of(&self.path)? {
            Format::Lines => Ok(None),
            format => self.whole.get_or_init(|| read(format).map(Arc::new)).clone().map(Some),
        }
    }

    fn parse(&self, format: Format, file: TextFile) -> Result<Contents, Problem> {
        match format {
            Format::Lines => {
                Ok(Contents { rows: lines::rows(file.text.as_bytes(), &file.path).collect(), warnings: Vec::new() })
            }
            Format::Json | Format::Yaml => list::List::parse(file, format).map(|list| list.contents()),
            Format::Delimited | Format::Sheet => {
                delimited::Delimited::parse(&file, &self.fields).map(|text| text.table.contents())
            }
        }
    }

    /// The id and the line of each of these cases that the dataset still has.
    pub(crate) fn names(&self, keys: &HashSet<CaseKey>) -> HashMap<CaseKey, (String, usize)> {
        let cases = self.cases().into_iter().flatten().flatten().take_while(|_| !keys.is_empty());
        cases.map(|case| (case.key(), (case.id, case.line))).filter(|(key, _)| keys.contains(key)).collect()
    }

    /// The files that its cases attach.
    pub(crate) fn attached_files(&self) -> HashSet<PathBuf> {
        let cases = self.cases().into_iter().flatten().flatten();
        cases.flat_map(|case| case.attachments().iter().map(|file| file.path.clone()).collect::<Vec<_>>()).collect()
    }
}
