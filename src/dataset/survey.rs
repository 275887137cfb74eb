//! One pass over a dataset before any call: finds its mistakes, and which cases are to run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::{Case, CaseKey, Dataset, Row, Selection, Tally};
use crate::check::{CaseValues, Finding, Grader, Leaf, Op, Score, Template};
use crate::error::{Diagnostics, Problem};
use crate::text::{clip, count, nearest};
use crate::{json, redact};

/// A file in the wrong format has a mistake on every line.
const MAX_LISTED: usize = 50;
/// Of a dataset's labels, and of its tags, one more than this is remembered.
pub(crate) const MAX_DISTINCT_NAMES: usize = 1000;

/// What the rest of a suite asks of its cases.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rules<'a> {
    pub(crate) grader: Option<&'a Grader>,
    /// The prompt, where it is expanded.
    pub(crate) prompt: Option<&'a Template>,
    /// Whether each input becomes the user's message, and is not left to a flow, a template or code.
    pub(crate) sends_input_as_it_is: bool,
}

/// What the selected cases need of the rest of their suite.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needs {
    /// The number of cases that may ask the judge, and the embedding model.
    pub(crate) judged: usize,
    pub(crate) embedded: usize,
    /// The rubrics that the judge may be asked about in one pass over the cases, without preferences.
    pub(crate) judge_calls: usize,
    pub(crate) reads_cost: bool,
    pub(crate) reads_latency: bool,
    pub(crate) reads_trace: bool,
    /// The custom checks, and the tools that are stubbed, each with the line of a case that names it.
    pub(crate) functions: BTreeMap<String, usize>,
    pub(crate) stubs: BTreeMap<String, usize>,
    /// The same of the tools that `calls` checks name.
    pub(crate) called: BTreeMap<String, usize>,
    /// Whether nothing is asked or measured of a case's reply.
    pub(crate) has_unchecked: bool,
    /// The labels that cases expect, and their tags, whether or not those cases are selected.
    pub(crate) labels: BTreeSet<String>,
    pub(crate) tags: BTreeSet<String>,
}

impl Needs {
    fn add(&mut self, case: &Case, grader: &Grader) {
        for name in case.tool_results.iter().flat_map(|results| results.keys()) {
            self.stubs.entry(name.clone()).or_insert(case.line);
        }
        if grader.is_unreviewed(case) {
            return;
        }
        let scores = &grader.scoring.scores;
        let leaves = || grader.leaves_on(case).chain(scores.iter().flat_map(Score::leaves));
        let preferences = scores.iter().filter(|score| score.is_preference()).count();
        self.judge_calls += leaves().filter(|leaf| leaf.op == Op::Judge).count() - preferences;
        self.judged += usize::from(leaves().any(|leaf| leaf.op == Op::Judge));
        self.embedded += usize::from(leaves().any(|leaf| leaf.op == Op::Similar));
        self.reads_trace |= grader.places_on(case).any(|place| place.root == "trace");
        self.reads_latency |= grader.places_on(case).any(|place| place.root == "latencyMs");
        self.reads_cost |= grader.places_on(case).any(|place| place.root == "costUsd");
        for name in leaves().filter_map(Leaf::function) {
            self.functions.entry(name.to_owned()).or_insert(case.line);
        }
        for name in leaves().flat_map(Leaf::tools) {
            self.called.entry(name.to_owned()).or_insert(case.line);
        }
        self.has_unchecked |= grader.checks_nothing() && case.checks().is_empty() && scores.is_empty();
    }

    fn add_names(&mut self, case: &Case, grader: &Grader) {
        if self.labels.len() <= MAX_DISTINCT_NAMES {
            self.labels.extend(grader.scoring.classifier.as_ref().and_then(|classifier| classifier.expected_of(case)));
        }
        for tag in &case.tags {
            if self.tags.len() <= MAX_DISTINCT_NAMES && !self.tags.contains(tag) {
                self.tags.insert(tag.clone());
            }
        }
    }
}

/// How the checks use `expected`, over all cases.
#[derive(Default)]
struct Reading {
    /// The paths that checks read, and whether any case has a value there.
    paths: BTreeMap<String, bool>,
    first_expected: Option<Value>,
    /// The lines of the cases that have none of them.
    hollow: Vec<usize>,
    has_other_readers: bool,
}

impl Reading {
    fn add(&mut self, case: &Case, grader: &Grader) {
        let Some(expected) = &case.expected else { return };
        let paths: Vec<_> = grader.leaves_on(case).flat_map(Leaf::expected_paths).collect();
        if !paths.is_empty() && case.checks().is_empty() && paths.iter().all(|path| path.find(expected).is_none()) {
            self.hollow.push(case.line);
        }
        if self.paths.is_empty() || self.paths.values().any(|seen| !seen) {
            paths
                .iter()
                .for_each(|path| *self.paths.entry(path.to_string()).or_default() |= path.find(expected).is_some());
        }
        let mut leaves = grader.leaves_on(case).chain(grader.scoring.scores.iter().flat_map(Score::leaves));
        self.has_other_readers |= leaves.any(|leaf| leaf.op == Op::Custom)
            || grader.scoring.classifier.is_some()
            || grader.expected_paths_of_scores().next().is_some();
        // An empty one says that the suite's checks are all there is to expect.
        if self.first_expected.is_none() && (!paths.is_empty() || *expected != serde_json::json!({})) {
            self.first_expected = Some(expected.clone());
        }
    }
}

impl Dataset {
    /// Checks every case, and gives the keys of the selected ones, in order.
    pub(crate) fn survey(&self, rules: Rules, selection: &Selection, found: &mut Diagnostics) -> (Vec<CaseKey>, Needs) {
        let Some(rows) = found.take(self.rows()) else { return Default::default() };
        for warning in found.take(self.warnings()).unwrap_or_default() {
            found.warn(warning);
        }
        let (mut lines, mut selected, mut mistakes) = (HashMap::new(), Vec::new(), 0);
        let (mut needs, mut reading, mut slips) = (Needs::default(), Reading::default(), BTreeMap::new());
        let mut habits = Tally::default();
        let mut refuse = |problem: Problem| {
            mistakes += 1;
            if mistakes <= MAX_LISTED {
                found.error(problem);
            }
        };
        for row in rows {
            let Ok(row) = row.map_err(&mut refuse) else { continue };
            let noted: Vec<_> = self.slips(&row).filter(|_| slips.len() < MAX_LISTED).collect();
            let Ok(case) = self.case(row).map_err(&mut refuse) else { continue };
            for slip in noted {
                slips.entry(slip.message.clone()).or_insert(slip);
            }
            let key = case.key();
            if let Some(earlier) = lines.insert(key, case.line) {
                let problem = Problem::new(format!("the id `{}` is taken by line {earlier}", clip(&case.id, 80)));
                refuse(problem.at(&self.path, case.line).hint("give each case a name of its own"));
            }
            case.faults(rules).into_iter().for_each(|problem| refuse(problem.at(&self.path, case.line)));
            self.note_habits(&case, rules.grader, &mut habits);
            if rules.sends_input_as_it_is {
                self.note_turns_as_input(&case, &mut habits);
            }
            if let Some(grader) = rules.grader {
                reading.add(&case, grader);
                needs.add_names(&case, grader);
            }
            if selection.takes(&case) {
                selected.push(key);
                if let Some(grader) = rules.grader {
                    needs.add(&case, grader);
                }
            }
        }
        for warning in slips.into_values().chain(habits.into_warnings()) {
            found.warn(warning);
        }
        if mistakes > MAX_LISTED {
            found.error(Problem::new(format!("and {} more", mistakes - MAX_LISTED)).in_file(&self.path));
        }
        if lines.is_empty() && mistakes == 0 {
            let problem = Problem::new("there are no cases").in_file(&self.path);
            found.error(problem.hint("add one with `promptmgr add-case`"));
        }
        if mistakes == 0 && !needs.has_unchecked {
            self.warn_of_idle_checks(&reading, found);
            self.warn_of_hollow_cases(&reading, lines.len(), found);
        }
        (selected, needs)
    }

    pub(crate) fn slips(&self, row: &Row) -> impl Iterator<Item = Problem> {
        row.slips().map(|(key, remedy)| {
            let problem = Problem::new(format!("the key `{}` is ignored", clip(key, 80)));
            problem.at(&self.path, row.line).hint(remedy)
        })
    }

    fn warn_of_hollow_cases(&self, Reading { paths, hollow, .. }: &Reading, cases: usize, found: &mut Diagnostics) {
        let Some((line, later)) = hollow.split_first().filter(|_| hollow.len() < cases) else { return };
        let others =
            if later.is_empty() { String::new() } else { format!(", like {}", count(later.len(), "later case")) };
        let message =
            format!("this `expected` has none of the fields that the checks read{others}, so an empty answer passes");
        let hint = format!("give it some of {}", crate::text::quoted_list(paths.keys().take(10)));
        found.warn(Problem::new(message).at(&self.path, *line).hint(hint));
    }

    fn warn_of_idle_checks(&self, reading: &Reading, found: &mut Diagnostics) {
        let (read_paths, Some(expected)) = (&reading.paths, &reading.first_expected) else { return };
        if read_paths.is_empty() && !reading.has_other_readers {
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
    pub(crate) fn personal_data(&self) -> Result<Option<Problem>, Problem> {
        let mut first = None;
        let mut later = 0;
        self.visit_if_present(|case| match case.personal_data() {
            Some(kind) if first.is_none() => first = Some((case.line, kind)),
            Some(_) => later += 1,
            None => {}
        })?;
        let others = match later {
            0 => String::new(),
            more => format!(", and {} may hold personal data too", count(more, "later case")),
        };
        Ok(first.map(|(line, kind)| personal_data_warning(kind, &others).at(&self.path, line)))
    }

    /// Warnings of the cases that no reply can pass, since their `expected` and the schema are at odds.
    pub(crate) fn impossible_expectations(&self, grader: &Grader) -> Result<Vec<Problem>, Problem> {
        if grader.schema.is_none() {
            return Ok(Vec::new());
        }
        let mut tally = Tally::default();
        self.visit_if_present(|case| {
            for Finding { path, message, actual, .. } in grader.impossible_expectations(&case) {
                let place = if path.is_empty() { "the output".to_owned() } else { format!("`{}`", clip(&path, 80)) };
                let value = actual.map_or("what is expected".to_owned(), |value| clip(&value.to_string(), 80).into());
                let cause = clip(&message, 300);
                let problem =
                    Problem::new(format!("{place} has to be {value}, which can never fit the schema: {cause}"));
                let problem = problem.at(&self.path, case.line).hint("correct `expected`, or the schema");
                tally.note(&format!("{path} {message}"), problem);
            }
        })?;
        Ok(tally.into_warnings().collect())
    }
}

impl Case {
    /// What keeps it from being run.
    pub(crate) fn faults(&self, Rules { grader, prompt, .. }: Rules) -> Vec<Problem> {
        let unfit = grader.into_iter().flat_map(|grader| grader.unfit_for(self));
        let unfit = unfit.map(|cause| Problem::new(cause).hint("add it to the case, or change the check"));
        let unfilled = prompt.and_then(|prompt| prompt.fill(self).err()).map(|path| {
            Problem::new(format!("the prompt uses `{path}`, which this case lacks"))
                .hint("add it to the case's `input`")
        });
        unfit.chain(unfilled).chain(self.attachments().iter().filter_map(|file| file.check().err())).collect()
    }

    pub(crate) fn personal_data(&self) -> Option<redact::Kind> {
        let expected = self.expected.as_ref().map(json::to_text).unwrap_or_default();
        [&self.id, &self.input, &expected].into_iter().find_map(|text| redact::personal_data(text))
    }
}

pub(crate) fn personal_data_warning(kind: redact::Kind, addition: &str) -> Problem {
    Problem::new(format!("this case holds what looks like {}{addition}", kind.describe()))
        .hint("use made-up values, or set `privacy.allowRawProductionFixtures`")
}
