//! Appends cases to a dataset.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::{Map, Value};

use crate::check::Grader;
use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Dataset, Edit, NewRow, Row, Rules, Tally, personal_data_warning};
use crate::error::{Diagnostics, Problem, Result};
use crate::files::{self, EditLock, TextFile};
use crate::json::{self, ParseError};
use crate::project::Project;
use crate::text::clip;

/// The most warnings, and the most mistakes, that are listed of one file.
const MAX_LISTED: usize = 50;

pub(crate) struct NewCase {
    pub(crate) id: Option<String>,
    pub(crate) input: Value,
    pub(crate) expected: Option<Value>,
    pub(crate) tags: Vec<String>,
}

pub(crate) struct Imported {
    pub(crate) added: usize,
    /// Those of them that say nothing yet of what to expect.
    pub(crate) unreviewed: usize,
    /// The rows that the dataset already had.
    pub(crate) skipped: usize,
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

/// Gives out ids such as `refunds-007`.
struct Numbering {
    prefix: String,
    last_number: u64,
}

impl Numbering {
    fn of(suite: &SuiteConfig) -> Self {
        Self { prefix: format!("{}-", suite.id), last_number: 0 }
    }

    fn reserve(&mut self, id: &str) {
        let number = id.strip_prefix(&self.prefix).and_then(|digits| digits.parse::<u32>().ok());
        self.last_number = self.last_number.max(number.unwrap_or(0).into());
    }

    /// A gap is left alone: a deleted case's id may still stand in a baseline.
    fn next_id(&self) -> String {
        format!("{}{:03}", self.prefix, self.last_number + 1)
    }
}

#[derive(Clone, Copy)]
struct Hashes {
    input: CaseKey,
    expected: CaseKey,
}

/// The cases that a dataset has, as far as it takes to tell a new one from them.
struct KnownCases {
    by_id: HashMap<CaseKey, Hashes>,
    by_input: HashMap<CaseKey, Hashes>,
    numbering: Numbering,
}

impl KnownCases {
    fn of(dataset: &Dataset, suite: &SuiteConfig) -> Result<Self, Problem> {
        let mut known = Self { by_id: HashMap::new(), by_input: HashMap::new(), numbering: Numbering::of(suite) };
        dataset.visit_if_present(|case| known.add(&case))?;
        Ok(known)
    }

    fn add(&mut self, case: &Case) {
        let hashes = Hashes { input: case.input_hash(), expected: case.expected_hash() };
        self.numbering.reserve(&case.id);
        self.by_id.insert(case.key(), hashes);
        self.by_input.insert(hashes.input, hashes);
    }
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
            ("input", Some(new.input)),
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

    /// Adds a file's rows, all or none. One is already there if its id is, or where it has none, its input.
    pub(crate) fn import_cases(
        &self,
        suite_id: &str,
        path: &Path,
        tags: &[String],
        found: &mut Diagnostics,
    ) -> Result<Imported> {
        let suite = self.suite(suite_id)?;
        let source = self.cases_in(path.to_owned(), suite).for_import();
        let locked = self.lock_dataset(suite)?;
        let mut known = KnownCases::of(&locked.dataset, suite)?;
        for warning in source.warnings()? {
            found.warn(warning);
        }
        let mut rows = Vec::new();
        for row in source.rows()? {
            if let Ok(row) = &row
                && let Some(id) = row.fields.get("caseId").and_then(Value::as_str)
            {
                // A row without an id must not get one that a later row brings along.
                known.numbering.reserve(id);
            }
            rows.push(row.map(|row| (row.line, NewRow::new(row.fields))));
        }

        let mut added = Vec::new();
        let mut skipped = 0;
        for row in rows {
            if found.errors.len() >= MAX_LISTED {
                break;
            }
            let Some((line, written)) = found.take(row) else { continue };
            let row = Row { line, fields: written.fields(path)? };
            let mut warnings: Vec<Problem> = source.slips(&row).collect();
            let has_id = row.fields.contains_key("caseId");
            let fields = locked.dataset.with_id(row.fields, known.numbering.next_id());
            let row = Row { line, fields: with_tags(fields, tags) };
            let Some(case) = found.take(source.case(row.clone())) else { continue };
            let same = if has_id { known.by_id.get(&case.key()) } else { known.by_input.get(&case.input_hash()) };
            if let Some(same) = same {
                warnings.extend(difference_from(*same, &case, has_id).map(|problem| problem.at(path, case.line)));
                skipped += 1;
            } else {
                known.add(&case);
                added.push(NewRow::new(row.fields));
            }
            warnings.retain(|new| {
                found.warnings.len() < MAX_LISTED && found.warnings.iter().all(|old| old.message != new.message)
            });
            found.warnings.extend(warnings);
        }
        if added.is_empty() && skipped == 0 && found.errors.is_empty() {
            found.error(Problem::new("there are no cases").in_file(path).hint("name a file that has some"));
        }
        found.finish(Some(()))?;
        Ok(locked.import(added, skipped, found)?)
    }
}

/// A warning where a row that is skipped says something else than the case that is already there.
fn difference_from(known: Hashes, case: &Case, has_id: bool) -> Option<Problem> {
    if known.input == case.input_hash() && (case.expected.is_none() || known.expected == case.expected_hash()) {
        return None;
    }
    let message = if has_id {
        format!("`{}` is skipped, and differs from the case of that id", clip(&case.id, 80))
    } else {
        format!("row {} is skipped, and expects something else than the case with its input", case.line)
    };
    Some(Problem::new(message).hint("give it an id of its own, or edit the dataset"))
}

impl LockedDataset<'_> {
    pub(super) fn import(
        self,
        rows: Vec<NewRow>,
        skipped: usize,
        found: &mut Diagnostics,
    ) -> Result<Imported, Problem> {
        let mut imported = Imported { added: rows.len(), unreviewed: 0, skipped };
        if !rows.is_empty() {
            self.edit(Edit::Add(rows), found, |case| imported.unreviewed += usize::from(case.expects_nothing()))?;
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

fn with_tags(mut fields: Map<String, Value>, tags: &[String]) -> Map<String, Value> {
    for tag in tags.iter().map(|tag| Value::from(tag.as_str())) {
        if let Value::Array(own) = fields.entry("tags").or_insert_with(|| Value::Array(Vec::new()))
            && !own.contains(&tag)
        {
            own.push(tag);
        }
    }
    fields
}
