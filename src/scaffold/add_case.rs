//! Appends cases to a dataset.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value};

use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Dataset};
use crate::dataset::{Edit, Row, Rules, personal_data_warning};
use crate::error::{Diagnostics, Problem, Result};
use crate::files::TextFile;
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
    pub(crate) added: Vec<Case>,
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

/// The cases that a dataset has, as far as it takes to tell a new one from them.
struct Known {
    /// For each id, hashes of the input and of what is expected.
    cases: HashMap<String, (CaseKey, CaseKey)>,
    /// For each input, the same of a case that has it.
    inputs: HashMap<CaseKey, (CaseKey, CaseKey)>,
    prefix: String,
    last_number: u64,
}

impl Known {
    fn of(dataset: &Dataset, suite: &SuiteConfig) -> Result<Self, Problem> {
        let mut known =
            Self { cases: HashMap::new(), inputs: HashMap::new(), prefix: format!("{}-", suite.id), last_number: 0 };
        for case in dataset.path.exists().then(|| dataset.cases()).transpose()?.into_iter().flatten() {
            known.add(&case?);
        }
        Ok(known)
    }

    fn add(&mut self, case: &Case) {
        self.reserve(&case.id);
        self.inputs.insert(case.input_hash(), (case.input_hash(), case.expected_hash()));
        self.cases.insert(case.id.clone(), (case.input_hash(), case.expected_hash()));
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

impl Project {
    /// Adds the case at the dataset's end, and gives it as a run will read it.
    pub(crate) fn add_case(&self, suite_id: &str, new: NewCase, found: &mut Diagnostics) -> Result<Case, Problem> {
        let suite = self.suite(suite_id)?;
        let dataset = self.dataset(suite);
        let known = Known::of(&dataset, suite)?;
        let id = new.id.unwrap_or_else(|| known.next_id());
        if known.cases.contains_key(&id) {
            let problem = Problem::new(format!("the id `{id}` is taken")).in_file(&dataset.path);
            return Err(problem.hint("choose another with `--case-id`, or leave that out"));
        }
        let tags = (!new.tags.is_empty()).then(|| new.tags.into());
        let fields =
            [("caseId", Some(id.into())), ("input", Some(new.input)), ("expected", new.expected), ("tags", tags)];
        let fields = fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        let added = self.edit_cases(suite, Edit { added: vec![fields], ..Edit::default() }, found)?;
        added.into_iter().next().ok_or_else(|| Problem::new("no case was added"))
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
        let (source, mut known) = (self.cases_in(path.to_owned(), suite), Known::of(&self.dataset(suite), suite)?);
        let (rows, mut added, mut skipped) = (source.rows()?.collect::<Vec<_>>(), Vec::new(), 0);
        source.warnings().into_iter().for_each(|warning| found.warn(warning));
        rows.iter().flatten().filter_map(|row| row.fields.get("caseId")?.as_str()).for_each(|id| known.reserve(id));
        for row in rows {
            let Some(row) = found.take(row).filter(|_| found.errors.len() < MAX_LISTED) else { continue };
            let mut warnings: Vec<Problem> = source.slips(&row).collect();
            let has_id = row.fields.contains_key("caseId");
            let row = completed(row, &known.next_id(), tags);
            let Some(case) = found.take(source.case(row.clone())) else { continue };
            let same = if has_id { known.cases.get(&case.id) } else { known.inputs.get(&case.input_hash()) };
            if same.is_some_and(|(input, expected)| {
                *input != case.input_hash() || (case.expected.is_some() && *expected != case.expected_hash())
            }) {
                let problem = Problem::new(match has_id {
                    true => format!("`{}` is skipped, and differs from the case of that id", clip(&case.id, 80)),
                    false => {
                        format!("row {} is skipped, and expects something else than the case with its input", case.line)
                    }
                });
                warnings.push(problem.at(path, case.line).hint("give it an id of its own, or edit the dataset"));
            }
            if same.is_some() {
                skipped += 1;
            } else {
                known.add(&case);
                added.push(row.fields);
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
        let added = if added.is_empty() {
            Vec::new()
        } else {
            self.edit_cases(suite, Edit { added, ..Edit::default() }, found)?
        };
        Ok(Imported { added, skipped })
    }

    /// Edits a suite's dataset, and warns of what a run would find wrong with the cases that it wrote.
    pub(crate) fn edit_cases(
        &self,
        suite: &SuiteConfig,
        edit: Edit,
        found: &mut Diagnostics,
    ) -> Result<Vec<Case>, Problem> {
        let dataset = self.dataset(suite);
        let cases = dataset.edit(edit)?;
        // Mistakes in the suite's other files are for `doctor` to report.
        let grader = self.load_grader(suite, &mut Diagnostics::default());
        let warnings = |case: &Case| {
            let schema = grader
                .as_ref()
                .filter(|grader| !grader.expects_only_of_trace(case))
                .and_then(|grader| grader.schema.as_ref());
            let misfit = schema.zip(case.expected.as_ref()).and_then(|(schema, expected)| schema.complaint(expected));
            let misfit =
                misfit.map(|complaint| Problem::new(format!("`expected` does not fit the schema: {complaint}")));
            let faults = misfit.into_iter().chain(case.faults(Rules { grader: grader.as_ref(), prompt: None }));
            let personal = case.personal_data().filter(|_| !self.config.privacy.allow_raw_production_fixtures);
            let faults = faults.map(|problem| problem.hint("the case was written; edit that line"));
            faults
                .chain(personal.map(|kind| personal_data_warning(kind, "")))
                .map(|problem| problem.at(&dataset.path, case.line))
                .collect::<Vec<_>>()
        };
        cases.iter().flat_map(warnings).take(MAX_LISTED).for_each(|warning| found.warn(warning));
        Ok(cases)
    }
}

/// A row with an id, and with more tags.
fn completed(Row { line, fields }: Row, id: &str, tags: &[String]) -> Row {
    let mut whole = Map::from_iter([("caseId".to_owned(), id.into())]);
    whole.extend(fields);
    for tag in tags.iter().map(|tag| Value::from(tag.as_str())) {
        if let Value::Array(own) = whole.entry("tags").or_insert_with(|| Value::Array(Vec::new()))
            && !own.contains(&tag)
        {
            own.push(tag);
        }
    }
    Row { line, fields: whole }
}
