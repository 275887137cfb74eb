//! One pass over a dataset before any call: finds its mistakes, and which cases are to run.

use std::collections::{BTreeMap, HashMap};

use super::{Case, CaseKey, Dataset, Selection};
use crate::check::Grader;
use crate::error::{Diagnostics, Problem};
use crate::text::{clip, count, nearest};
use crate::{json, redact};

/// A file in the wrong format has a mistake on every line.
const MAX_LISTED: usize = 50;

impl Dataset {
    /// Checks every line, and gives the keys of the selected cases, in order.
    pub(super) fn survey(
        &self,
        grader: Option<&Grader>,
        selection: &Selection,
        found: &mut Diagnostics,
    ) -> Vec<CaseKey> {
        let Some(cases) = found.take(self.cases()) else { return Vec::new() };
        let (mut lines, mut selected, mut mistakes) = (HashMap::new(), Vec::new(), 0);
        let mut refuse = |problem: Problem| {
            mistakes += 1;
            if mistakes <= MAX_LISTED {
                found.error(problem);
            }
        };
        // The paths of `expected` that checks read, and whether any case has a value there.
        let mut read_paths: BTreeMap<String, bool> = BTreeMap::new();
        let mut first_expected = None;
        // The lines of cases that have none of them.
        let mut hollow = Vec::new();
        for case in cases {
            let Ok(case) = case.map_err(&mut refuse) else { continue };
            let key = case.key();
            if let Some(earlier) = lines.insert(key, case.line) {
                let problem = Problem::new(format!("the id `{}` is taken by line {earlier}", clip(&case.id, 80)));
                refuse(problem.at(&self.path, case.line).hint("give each case a name of its own"));
            }
            if let Some(grader) = grader {
                for cause in grader.unfit_for(&case.expected) {
                    refuse(Problem::new(cause).at(&self.path, case.line).hint("add it, or give the check a `value`"));
                }
                let mut reads = grader.reads(&case.expected).peekable();
                if reads.peek().is_some() && reads.all(|(_, is_there)| !is_there) {
                    hollow.push(case.line);
                }
                if first_expected.is_none() || read_paths.values().any(|seen| !seen) {
                    for (path, is_there) in grader.reads(&case.expected) {
                        *read_paths.entry(path.to_string()).or_default() |= is_there;
                    }
                }
            }
            selected.extend(selection.takes(&case).then_some(key));
            first_expected.get_or_insert(case.expected);
        }
        if mistakes > MAX_LISTED {
            found.error(Problem::new(format!("and {} more", mistakes - MAX_LISTED)).in_file(&self.path));
        }
        if lines.is_empty() && mistakes == 0 {
            let problem = Problem::new("there are no cases").in_file(&self.path);
            found.error(problem.hint("add one with `promptmgr add-case`"));
        }
        if let (Some(expected), Some(_), 0) = (first_expected, grader, mistakes) {
            self.warn_of_idle_checks(&read_paths, &expected, found);
            if let Some((line, later)) = hollow.split_first().filter(|_| hollow.len() < lines.len()) {
                let others = if later.is_empty() {
                    String::new()
                } else {
                    format!(", like {}", count(later.len(), "later case"))
                };
                let message = format!(
                    "this `expected` has none of the fields that the checks read{others}, so an empty answer passes"
                );
                let hint = format!("give it some of {}", crate::text::quoted_list(read_paths.keys().take(10)));
                found.warn(Problem::new(message).at(&self.path, *line).hint(hint));
            }
        }
        selected
    }

    fn warn_of_idle_checks(
        &self,
        read_paths: &BTreeMap<String, bool>,
        expected: &serde_json::Value,
        found: &mut Diagnostics,
    ) {
        if read_paths.is_empty() {
            let problem = Problem::new("no check reads `expected`, so a wrong value can pass").in_file(&self.path);
            found.warn(problem.hint(r#"add {"op": "equals"} under `fieldMatchers` for each field that matters"#));
        }
        for (path, _) in read_paths.iter().filter(|(_, seen)| !**seen) {
            let slip =
                nearest(path, expected.as_object().into_iter().flat_map(|fields| fields.keys()).map(String::as_str));
            let hint =
                slip.map_or("correct the path, or use `absent`".to_owned(), |key| format!("did you mean `{key}`?"));
            let problem = Problem::new(format!("a check reads `expected.{path}`, which no case has"));
            found.warn(problem.in_file(&self.path).hint(hint));
        }
    }

    /// A warning where cases hold what looks like personal data.
    pub(crate) fn personal_data(&self) -> Option<Problem> {
        let cases = self.cases().ok()?.flatten();
        let mut hits = cases.filter_map(|case| Some((case.line, case.personal_data()?)));
        let (line, kind) = hits.next()?;
        let others = match hits.count() {
            0 => String::new(),
            more => format!(", and {} may hold personal data too", count(more, "later case")),
        };
        Some(personal_data_warning(kind, &others).at(&self.path, line))
    }
}

impl Case {
    pub(super) fn personal_data(&self) -> Option<redact::Kind> {
        [&self.id, &self.input, &json::to_text(&self.expected)].into_iter().find_map(|text| redact::personal_data(text))
    }
}

pub(super) fn personal_data_warning(kind: redact::Kind, addition: &str) -> Problem {
    Problem::new(format!("this case holds what looks like {}{addition}", kind.describe()))
        .hint("use made-up values, or set `privacy.allowRawProductionFixtures`")
}
