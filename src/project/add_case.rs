//! Appends a case to a dataset.

use std::collections::HashSet;
use std::path::Path;

use serde_json::{Value, json};

use super::dataset::{MAX_LINE_BYTES, parse_line};
use super::survey::personal_data_warning;
use super::{Case, Project};
use crate::error::{Diagnostics, Problem};
use crate::files::{TextFile, line_of};
use crate::json::{self, ParseError};

/// The whole file is rewritten, so that it is replaced in one step.
const MAX_DATASET_BYTES: u64 = 1 << 30;

pub(crate) struct NewCase {
    pub(crate) id: Option<String>,
    pub(crate) input: Value,
    pub(crate) expected: Value,
    pub(crate) tags: Vec<String>,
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

impl Project {
    /// Adds the case as the dataset's last line, and gives it as a run will read it.
    pub(crate) fn add_case(&self, suite_id: &str, new: NewCase, found: &mut Diagnostics) -> Result<Case, Problem> {
        let suite = self.suite(suite_id)?;
        let dataset = self.dataset(suite);
        let mut file = match dataset.path.exists() {
            true => TextFile::read_up_to(&dataset.path, MAX_DATASET_BYTES)?,
            false => TextFile::new(&dataset.path, String::new()),
        };
        let mut taken = HashSet::new();
        for (index, line) in file.text.lines().enumerate() {
            let case = parse_line(line.as_bytes(), index + 1).map_err(|problem| problem.at(&file.path, index + 1))?;
            taken.extend(case.map(|case| case.id));
        }
        let numbered = |number: u64| format!("{suite_id}-{number:03}");
        let number_of = |id: &String| id.strip_prefix(suite_id)?.strip_prefix('-')?.parse::<u32>().ok();
        // A gap is left alone: a deleted case's id may still stand in a baseline.
        let next = numbered(taken.iter().filter_map(number_of).max().map_or(1, |last| u64::from(last) + 1));
        let id = new.id.unwrap_or(next);
        if taken.contains(&id) {
            let problem = Problem::new(format!("the id `{id}` is taken")).in_file(&file.path);
            return Err(problem.hint("choose another with `--case-id`, or leave that out"));
        }

        let mut record = json!({"caseId": id, "input": new.input, "expected": new.expected});
        if !new.tags.is_empty() {
            record["tags"] = new.tags.into();
        }
        let (record, newline) = (record.to_string(), file.newline());
        if !file.text.is_empty() && !file.text.ends_with('\n') {
            file.text += newline;
        }
        let line = line_of(&file.text, file.text.len());
        let case = parse_line(record.as_bytes(), line)?.filter(|_| record.len() < MAX_LINE_BYTES).ok_or_else(|| {
            Problem::new(format!("the case is larger than the limit of {} MiB", MAX_LINE_BYTES >> 20))
        })?;
        file.text = format!("{}{record}{newline}", file.text);
        file.save()?;

        // Mistakes in the suite's other files are for `doctor` to report.
        if let Some(grader) = self.load_grader(suite, &mut Diagnostics::default()) {
            let misfit = grader.schema.as_ref().and_then(|schema| schema.complaint(&case.expected));
            let misfit = misfit.map(|complaint| format!("`expected` does not fit the schema: {complaint}"));
            for cause in misfit.into_iter().chain(grader.unfit_for(&case.expected)) {
                found.warn(Problem::new(cause).at(&file.path, line).hint("the case was added; edit that line"));
            }
        }
        if let Some(kind) = case.personal_data().filter(|_| !self.config.privacy.allow_raw_production_fixtures) {
            found.warn(personal_data_warning(kind, "").at(&file.path, line));
        }
        Ok(case)
    }
}
