//! A file of cases, and the reading of it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::case::{Case, CaseKey};
use super::columns::Fields;
use super::delimited::{self, Delimited};
use super::format::{Format, MAX_WHOLE_BYTES};
use super::lines::{self, Lines};
use super::list::List;
use super::row::{Contents, Row};
use super::sheet;
use crate::error::Problem;
use crate::files::{TextFile, open_text};

#[derive(Clone, Debug)]
pub(crate) struct Dataset {
    pub(crate) path: PathBuf,
    /// The project's folder, where attachments are.
    root: PathBuf,
    pub(super) fields: Arc<Fields>,
    whole: Arc<OnceLock<Result<Arc<Contents>, Problem>>>,
}

type Rows = Box<dyn Iterator<Item = Result<Row, Problem>> + Send>;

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

    /// Shows each case to `visit`, and stops at the first that cannot be read. A file that is not there has none.
    pub(crate) fn visit_if_present(&self, mut visit: impl FnMut(Case)) -> Result<(), Problem> {
        if self.path.exists() {
            for case in self.cases()? {
                visit(case?);
            }
        }
        Ok(())
    }

    pub(crate) fn case(&self, row: Row) -> Result<Case, Problem> {
        let line = row.line;
        self.unwritten_case(row).map_err(|problem| problem.at(&self.path, line))
    }

    /// The case for a row that is not in the file yet, so that a mistake in it has no line.
    pub(super) fn unwritten_case(&self, row: Row) -> Result<Case, Problem> {
        Case::new(row, &self.root)
    }

    pub(crate) fn rows(&self) -> Result<Rows, Problem> {
        Ok(match self.contents()? {
            Some(contents) => Box::new((0..contents.rows.len()).map(move |index| contents.rows[index].clone())),
            None => Box::new(lines::rows(open_text(&self.path)?, &self.path)),
        })
    }

    /// What looks wrong with the file as a whole.
    pub(crate) fn warnings(&self) -> Result<Vec<Problem>, Problem> {
        Ok(self.contents()?.map(|contents| contents.warnings.clone()).unwrap_or_default())
    }

    /// All that the file holds, unless its format is read as a stream.
    fn contents(&self) -> Result<Option<Arc<Contents>>, Problem> {
        let read = |format| match format {
            Format::Sheet => sheet::read(&self.path, &self.fields),
            _ => self.parse(format, self.read_whole(format)?),
        };
        match Format::of(&self.path)? {
            Format::Lines => Ok(None),
            format => self.whole.get_or_init(|| read(format).map(Arc::new)).clone().map(Some),
        }
    }

    pub(super) fn read_whole(&self, format: Format) -> Result<TextFile, Problem> {
        let hint = if format == Format::Delimited { delimited::ENCODING_HINT } else { crate::files::SAVE_AS_UTF8 };
        TextFile::read_up_to(&self.path, MAX_WHOLE_BYTES, hint)
    }

    pub(super) fn parse(&self, format: Format, file: TextFile) -> Result<Contents, Problem> {
        match format {
            Format::Lines => {
                Ok(Contents { rows: lines::rows(file.text.as_bytes(), &file.path).collect(), warnings: Vec::new() })
            }
            Format::Json | Format::Yaml => List::parse(file, format).map(|list| list.contents()),
            Format::Delimited | Format::Sheet => {
                Delimited::parse(&file, &self.fields).map(|text| text.table.contents())
            }
        }
    }

    /// The id and the line of each of these cases that the dataset still has.
    pub(crate) fn names(&self, keys: &HashSet<CaseKey>) -> Result<HashMap<CaseKey, (String, usize)>, Problem> {
        let mut names = HashMap::new();
        if !keys.is_empty() {
            self.visit_sound_cases(|case| {
                let key = case.key();
                if keys.contains(&key) {
                    names.insert(key, (case.id, case.line));
                }
            })?;
        }
        Ok(names)
    }

    /// The files that its cases attach.
    pub(crate) fn attached_files(&self) -> Result<HashSet<PathBuf>, Problem> {
        let mut paths = HashSet::new();
        self.visit_sound_cases(|case| paths.extend(case.attachments().iter().map(|file| file.path.clone())))?;
        Ok(paths)
    }

    /// Fails where the file cannot be read to its end. A row with a mistake is no case, and is for a run to report.
    fn visit_sound_cases(&self, mut visit: impl FnMut(Case)) -> Result<(), Problem> {
        if !self.path.exists() {
            return Ok(());
        }
        let mut visit_row = |row: Row| {
            if let Ok(case) = self.case(row) {
                visit(case);
            }
        };
        if let Some(contents) = self.contents()? {
            for row in contents.rows.iter().filter_map(|row| row.as_ref().ok()) {
                visit_row(row.clone());
            }
            return Ok(());
        }
        let mut lines = Lines::new(open_text(&self.path)?, &self.path);
        while let Some(line) = lines.next_line() {
            if let Ok(Some(row)) = line?.row() {
                visit_row(row);
            }
        }
        Ok(())
    }
}
