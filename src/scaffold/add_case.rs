//! Appends cases to a dataset.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::known_cases::Numbering;
use crate::check::Grader;
use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Dataset, Edit, NewRow, Rules, Tally, personal_data_warning};
use crate::error::{Diagnostics, Problem, Result};
use crate::files::{self, EditLock, TextFile};
use crate::json::{self, ParseError};
use crate::project::Project;

/// The most warnings, and the most mistakes, that are listed of one file.
pub(super) const MAX_LISTED: usize = 50;

pub(crate) struct NewCase {
    pub(crate) id: Option<String>,
    pub(crate) input: Value,
    /// If so, the input is a list of messages, and is written as `messages`.
    pub(crate) is_conversation: bool,
    pub(crate) expected: Option<Value>,
    pub(crate) tags: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Imported {
    pub(crate) added: usize,
    /// Those of them that say nothing yet of what to expect.
    pub(crate) unreviewed: usize,
    /// Those of them that have `messages`.
    pub(super) conversations: usize,
    /// The rows that the dataset already had.
    pub(crate) skipped: usize,
    /// The new rows that a sample left out.
    pub(crate) unpicked: usize,
    /// Each of the file's keys that was read as one of a case's, with that.
    pub(crate) renamed: Vec<(String, &'static str)>,
}

/// A value as it is typed: JSON, or else plain text. What opens like JSON has to be JSON.
pub(crate) fn parse_value(text: &str, flag: &str) -> Result<Value, Problem> {
    let opens_like_json = text.trim_start().starts_with('{') || text.trim_start().starts_with("[{");
    match json::parse(text) {
        Ok(value) => Ok(value),
        Err(ParseError::Syntax(_)) if !opens_like_json => Ok(text.into()),
        Err(cause) => Err(Problem::new(format!("`{flag}` is not valid JSON: {cause}"))
            .hint("check the shell's quoting; text that starts with a brace goes in a JSON string")),
    }
}

pub(crate) fn read_value(path: &Path, flag: &str) -> Result<Value, Problem> {
    parse_value(&TextFile::read(path)?.text, flag).map_err(|problem| problem.in_file(path))
}

/// A suite's dataset, which nobody else can edit while this lasts.
///
/// Whatever an edit depends on has to be read through it, or an edit made at the same time could be lost.
pub(crate) struct LockedDataset<'a> {
    project: &'a Project,
    suite: &'a SuiteConfig,
    pub(crate) dataset: Dataset,
    lock: EditLock,
}

impl Project {
    pub(crate) fn lock_dataset<'a>(&'a self, suite: &'a SuiteConfig) -> Result<LockedDataset<'a>, Problem> {
        let lock = files::lock_for_edit(&self.resolve(&suite.dataset_path))?;
        Ok(LockedDataset { project: self, suite, dataset: self.dataset(suite), lock })
    }

    /// Adds the case at the dataset's end, and gives it as a run will read it.
    pub(crate) fn add_case(&self, suite_id: &str, new: NewCase, found: &mut Diagnostics) -> Result<Case, Problem> {
        let suite = self.suite(suite_id)?;
        let locked = self.lock_dataset(suite)?;
        let mut numbering = Numbering::of(suite);
        let mut ids = HashSet::new();
        locked.dataset.visit_if_present(|case| {
            numbering.reserve(&case.id);
            ids.insert(case.key());
        })?;
        let has_own_id = new.id.is_some();
        let tags = (!new.tags.is_empty()).then(|| new.tags.into());
        let fields = [
            ("caseId", new.id.map(Into::into)),
            (if new.is_conversation { "messages" } else { "input" }, Some(new.input)),
            ("expected", new.expected),
            ("tags", tags),
        ];
        let fields = fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        let fields = locked.dataset.with_id(fields, numbering.next_id());
        let id = fields.get("caseId").map(json::to_text).unwrap_or_default();
        if ids.contains(&CaseKey::of(&id)) {
            let problem = if has_own_id {
                Problem::new(format!("the id `{id}` is taken"))
                    .hint("choose another with `--case-id`, or leave that out")
            } else {
                Problem::new(format!("the case `{id}` has that input already")).hint("edit that case")
            };
            return Err(problem.in_file(&locked.dataset.path));
        }
        let mut added = None;
        locked.edit(Edit::Add(vec![NewRow::new(fields)]), found, |case| added = Some(case))?;
        added.ok_or_else(|| Problem::new("no case was added"))
    }
}

impl LockedDataset<'_> {
    pub(super) fn import(
        self,
        rows: Vec<NewRow>,
        skipped: usize,
        found: &mut Diagnostics,
    ) -> Result<Imported, Problem> {
        let mut imported = Imported { added: rows.len(), skipped, ..Imported::default() };
        if !rows.is_empty() {
            self.edit(Edit::Add(rows), found, |case| {
                imported.unreviewed += usize::from(case.expects_nothing());
                imported.conversations += usize::from(case.turns().is_some());
            })?;
        }
        Ok(imported)
    }

    /// Makes the edit, and warns of what a run would find wrong with the cases that it wrote.
    pub(crate) fn edit(
        self,
        edit: Edit,
        found: &mut Diagnostics,
        mut on_written: impl FnMut(Case),
    ) -> Result<(), Problem> {
        // Mistakes in the suite's other files are for `doctor` to report.
        let grader = self.project.load_grader(self.suite, &mut Diagnostics::default());
        let mut warnings = Vec::new();
        let mut habits = Tally::default();
        self.dataset.edit(&self.lock, edit, &mut |case| {
            self.dataset.note_habits(&case, grader.as_ref(), &mut habits);
            if warnings.len() < MAX_LISTED {
                let own = self.warnings_about(&case, grader.as_ref());
                warnings.extend(own.into_iter().map(|problem| problem.at(&self.dataset.path, case.line)));
            }
            on_written(case);
        })?;
        for warning in warnings.into_iter().take(MAX_LISTED).chain(habits.into_warnings()) {
            found.warn(warning);
        }
        Ok(())
    }

    fn warnings_about(&self, case: &Case, grader: Option<&Grader>) -> Vec<Problem> {
        let schema = grader.filter(|grader| !grader.expects_only_of_trace(case)).and_then(|it| it.schema.as_ref());
        let misfit = schema.zip(case.expected.as_ref()).and_then(|(schema, expected)| schema.complaint(expected));
        let misfit = misfit.map(|complaint| Problem::new(format!("`expected` does not fit the schema: {complaint}")));
        let faults = misfit.into_iter().chain(case.faults(Rules { grader, ..Rules::default() }));
        let mut warnings: Vec<_> = faults.map(|problem| problem.hint("the case was written; edit that line")).collect();
        if !self.project.config.privacy.allow_raw_production_fixtures {
            warnings.extend(case.personal_data().map(|kind| personal_data_warning(kind, "")));
        }
        warnings
    }
}
