//! A file of cases, and the reading of it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use serde_json::Value;

use super::case::{Case, CaseKey};
use super::columns::{Fields, Naming, key_of};
use super::delimited::{self, Delimited};
use super::format::{Format, MAX_WHOLE_BYTES};
use super::input_files::{IgnoredAmong, InputFiles};
use super::lines::{self, Lines};
use super::list::List;
use super::own_names::{OwnNames, missing_columns, value_named};
use super::row::{Contents, KEYS, Row};
use super::row_reader::RowReader;
use super::sheet;
use crate::error::Problem;
use crate::files::{TextFile, open_text};

#[derive(Clone, Debug)]
pub(crate) struct Dataset {
    pub(crate) path: PathBuf,
    /// The project's folder, where attachments are.
    root: PathBuf,
    pub(super) is_table: bool,
    pub(super) fields: Arc<Fields>,
    input_files: Option<Arc<InputFiles>>,
    whole: Arc<OnceLock<Result<Arc<Contents>, Problem>>>,
}

type Rows = Box<dyn Iterator<Item = Result<Row, Problem>> + Send>;

impl Dataset {
    /// `fields` is called only for a table, whose cells have no types of their own.
    pub(crate) fn new(path: PathBuf, root: &Path, fields: impl FnOnce() -> Fields) -> Self {
        let is_table = matches!(Format::of(&path), Ok(Format::Delimited | Format::Sheet));
        let fields = is_table.then(fields).unwrap_or_default().into();
        Self { path, root: root.to_owned(), is_table, fields, input_files: None, whole: Arc::default() }
    }

    /// The same file, read under its own names for the parts of a case, or without any, under the usual ones.
    pub(crate) fn with_own_names(self, own_names: Option<OwnNames>) -> Self {
        let fields = Fields { own_names: own_names.map(Naming::Given), ..Arc::unwrap_or_clone(self.fields) };
        Self { fields: fields.into(), whole: Arc::default(), ..self }
    }

    /// The same file, with each `{"$file": "path"}` in an input read as that file's text.
    pub(crate) fn with_input_files(self, ignored_among: IgnoredAmong) -> Self {
        Self { input_files: Some(InputFiles::new(&self.root, self.is_table, ignored_among).into()), ..self }
    }

    /// The same file, read under the usual names, and letting another tool's through.
    pub(super) fn for_exports(self) -> Self {
        let fields = Fields { own_names: Some(Naming::Exported), ..Arc::unwrap_or_clone(self.fields) };
        Self { fields: fields.into(), whole: Arc::default(), ..self }
    }

    pub(super) fn own_names(&self) -> Option<&OwnNames> {
        self.fields.given_names()
    }

    pub(super) fn row_reader(&self) -> RowReader {
        RowReader::new(self.path.clone(), self.own_names().cloned(), self.is_table)
    }

    /// A `.json` file of one line is JSON Lines with one case, unless that line only wraps a list of them.
    pub(super) fn format(&self) -> Result<Format, Problem> {
        let format = Format::of(&self.path)?;
        let is_named_json = self.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        let Some(own_names) = self.own_names().filter(|_| format == Format::Lines && is_named_json) else {
            return Ok(format);
        };
        let Ok(text) = open_text(&self.path) else { return Ok(format) };
        let mut rows = lines::rows(text, &self.path);
        let is_list_of_objects = |value: &Value| value.get(0).is_some_and(Value::is_object);
        let is_wrapper = match rows.next() {
            Some(Ok(Row { fields, .. })) => {
                !own_names.finds_input_in(&fields) && fields.values().any(is_list_of_objects) && rows.next().is_none()
            }
            Some(Err(_)) => !rows.any(|row| row.is_ok_and(|row| own_names.finds_input_in(&row.fields))),
            None => false,
        };
        Ok(if is_wrapper { Format::Json } else { format })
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
    pub(super) fn unwritten_case(&self, mut row: Row) -> Result<Case, Problem> {
        if let Some(input_files) = &self.input_files {
            // A dataset that cannot be read to its end is reported by whoever reads it.
            input_files.fill_in(&mut row.fields, || self.files_in_inputs().unwrap_or_default())?;
        }
        let has = |key: &str| row.fields.contains_key(key);
        let lacks_usual_keys = !has("caseId") || !(has("input") || has("messages"));
        let is_misspelt = |key: &String| !KEYS.contains(&key.as_str()) && key_of(key).is_some();
        let has_misspelt_key = row.fields.keys().any(is_misspelt);
        Case::new(row, &self.root).map_err(|problem| match &problem.hint {
            Some(hint) if lacks_usual_keys && !has_misspelt_key => {
                let hint = format!("{hint}, unless the suite's `columns` names the file's own keys");
                problem.hint(hint)
            }
            _ => problem,
        })
    }

    /// Each row under the usual keys, or what is wrong with it.
    pub(crate) fn rows(&self) -> Result<Rows, Problem> {
        self.check_own_names()?;
        let mut reader = self.row_reader();
        Ok(Box::new(self.written_rows()?.map(move |row| reader.read(row?))))
    }

    fn written_rows(&self) -> Result<Rows, Problem> {
        Ok(match self.contents()? {
            Some(contents) => Box::new((0..contents.rows.len()).map(move |index| contents.rows[index].clone())),
            None => Box::new(lines::rows(open_text(&self.path)?, &self.path)),
        })
    }

    /// Refuses a name in `columns` that no row has. The first row nearly always settles that, as a table's header does.
    fn check_own_names(&self) -> Result<(), Problem> {
        /// Rows may have any number of different keys, and only a few are listed.
        const MAX_REMEMBERED: usize = 100;
        let Some(own_names) = self.own_names().filter(|_| !self.is_table) else { return Ok(()) };
        let mut missing: Vec<&str> = own_names.required().map(|column| column.name.as_str()).collect();
        let mut present = IndexSet::new();
        for row in self.written_rows()? {
            // The reading itself reports a row with a mistake.
            let Ok(Row { fields, .. }) = row else { continue };
            missing.retain(|name| value_named(&fields, name).is_none());
            if missing.is_empty() {
                return Ok(());
            }
            present.extend(fields.into_iter().map(|(key, _)| key));
            present.truncate(MAX_REMEMBERED);
        }
        if present.is_empty() {
            return Ok(());
        }
        Err(missing_columns(&missing, &present.iter().map(String::as_str).collect::<Vec<_>>()).in_file(&self.path))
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
        if let Some(contents) = self.whole.get() {
            return contents.clone().map(Some);
        }
        match self.format()? {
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
            Format::Json | Format::Yaml => List::parse(file, format, &self.fields).map(|list| list.contents()),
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

    /// The files that its cases attach, or have in their inputs.
    pub(crate) fn attached_files(&self) -> Result<HashSet<PathBuf>, Problem> {
        let mut paths: HashSet<PathBuf> = self.files_in_inputs()?.into_iter().collect();
        self.visit_sound_cases(|case| paths.extend(case.attachments().iter().map(|file| file.path.clone())))?;
        Ok(paths)
    }

    fn files_in_inputs(&self) -> Result<Vec<PathBuf>, Problem> {
        let Some(input_files) = &self.input_files else { return Ok(Vec::new()) };
        let mut paths = IndexSet::new();
        self.visit_sound_rows(|mut row| paths.extend(input_files.named_in(&mut row.fields)))?;
        Ok(paths.into_iter().collect())
    }

    /// The files in their inputs are not read, and need not be there.
    fn visit_sound_cases(&self, mut visit: impl FnMut(Case)) -> Result<(), Problem> {
        self.visit_sound_rows(|row| {
            if let Ok(case) = Case::new(row, &self.root) {
                visit(case);
            }
        })
    }

    /// Fails where the file cannot be read to its end. A row with a mistake is no case, and is for a run to report.
    fn visit_sound_rows(&self, mut visit: impl FnMut(Row)) -> Result<(), Problem> {
        if !self.path.exists() {
            return Ok(());
        }
        let mut reader = self.row_reader();
        let mut visit_row = |row: Row| {
            if let Ok(row) = reader.read(row) {
                visit(row);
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
