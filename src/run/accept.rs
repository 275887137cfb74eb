//! Accepts what a run gave: makes its outputs the expected ones, or marks its failures as known.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::journal;
use super::journal_index::{CaseSamples, OpenJournal};
use super::past_runs::{self, keys_of};
use crate::check::{CaseValues, CheckInput, FindingKind, Grader, Output};
use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Edit, EditedPart};
use crate::error::{Diagnostics, Problem};
use crate::project::Project;
use crate::redact;
use crate::report::{Graded, Outcome};
use crate::text::clip;

/// The most cases of one edit that are warned of.
const MAX_WARNINGS: usize = 50;

/// A case whose latest output may become its `expected`. A run can have very many, so this only says where they are.
pub(crate) struct Offer<'a> {
    pub(crate) suite: &'a SuiteConfig,
    key: CaseKey,
    journal: Arc<OpenJournal>,
    samples: CaseSamples,
    /// Why the output cannot be accepted.
    pub(crate) refusal: Option<Box<Problem>>,
}

/// A case whose `expected` or `knownFailure` was written.
pub(crate) struct Accepted {
    pub(crate) id: String,
    pub(crate) line: usize,
}

impl Offer<'_> {
    pub(crate) fn graded(&self) -> Result<Graded, Problem> {
        self.journal.read(self.samples.chosen)
    }

    /// The case as it is now, unless it has been removed.
    pub(crate) fn case(&self, project: &Project) -> Result<Option<Case>, Problem> {
        for case in project.dataset(self.suite).cases()? {
            let case = case?;
            if case.key() == self.key {
                return Ok(Some(case));
            }
        }
        Ok(None)
    }
}

/// Each of these cases, from the latest run that had it.
pub(crate) fn named<'a>(
    project: &'a Project,
    suite_id: Option<&str>,
    names: &[String],
    found: &mut Diagnostics,
) -> Result<Vec<Offer<'a>>, Problem> {
    let mut all = Vec::new();
    let mut missing: Vec<&String> = names.iter().collect();
    for path in past_runs::journals(project, suite_id)? {
        if missing.is_empty() {
            break;
        }
        let Some((opening, _)) = journal::open(&path) else { continue };
        let keys: HashSet<CaseKey> = missing.iter().flat_map(|name| keys_of(name)).collect();
        let offers = offers(project, &opening.head.suite_id, &path, Choice::Named(&keys))?;
        let offered: HashSet<CaseKey> = offers.iter().map(|offer| offer.key).collect();
        missing.retain(|name| keys_of(name).iter().all(|key| !offered.contains(key)));
        all.extend(offers);
    }
    for name in missing {
        found.error(past_runs::not_run(project, suite_id, name));
    }
    Ok(all)
}

/// The cases that the latest command ran, and that had one of these outcomes.
pub(crate) fn with_outcome<'a>(
    project: &'a Project,
    suite_id: Option<&str>,
    outcomes: &[Outcome],
) -> Result<Vec<Offer<'a>>, Problem> {
    let mut all = Vec::new();
    let mut seen_suites = HashSet::new();
    let mut latest_attempt = None;
    for path in past_runs::journals(project, suite_id)? {
        let Some((opening, _)) = journal::open(&path) else { continue };
        let is_of_latest_command = *latest_attempt.get_or_insert_with(|| opening.attempt.clone()) == opening.attempt;
        if is_of_latest_command && seen_suites.insert(opening.head.suite_id.clone()) {
            all.extend(offers(project, &opening.head.suite_id, &path, Choice::WithOutcome(outcomes))?);
        }
    }
    Ok(all)
}

/// Which of a run's cases are offered.
#[derive(Clone, Copy)]
enum Choice<'a> {
    Named(&'a HashSet<CaseKey>),
    WithOutcome(&'a [Outcome]),
}

fn offers<'a>(project: &'a Project, suite_id: &str, path: &Path, choice: Choice) -> Result<Vec<Offer<'a>>, Problem> {
    let suite = project.suite(suite_id)?;
    let journal = Arc::new(OpenJournal::new(path)?);
    let mut index = journal.index(|key| match choice {
        Choice::Named(keys) => keys.contains(&key),
        Choice::WithOutcome(_) => true,
    })?;
    if let Choice::WithOutcome(outcomes) = choice {
        // A case that also passed is flaky, not changed.
        index.retain(|_, samples| outcomes.contains(&samples.outcome) && !samples.has_passed);
    }
    let mut offers = Vec::with_capacity(index.len());
    if index.is_empty() {
        return Ok(offers);
    }
    let dataset = project.dataset(suite);
    let grader = project.load_grader(suite, &mut Diagnostics::default());
    for case in dataset.cases()? {
        let case = case?;
        let key = case.key();
        let Some(samples) = index.remove(&key) else { continue };
        let graded = journal.read(samples.chosen)?;
        let is_dealt_with = case.known_failure.is_some() || case.expected_hash() != graded.expected_hash;
        if is_dealt_with && matches!(choice, Choice::WithOutcome(_)) {
            continue;
        }
        let refusal = refusal(&case, &graded, grader.as_ref(), &dataset.path).map(Box::new);
        offers.push(Offer { suite, key, journal: Arc::clone(&journal), samples, refusal });
    }
    Ok(offers)
}

fn with_input<T>(case: &Case, Graded { output, sample, .. }: &Graded, work: impl FnOnce(CheckInput) -> T) -> T {
    let (output, root) = (Output::of(output.clone()), |name: &str| sample.value_at(name, ""));
    work(CheckInput { case, output: &output, root: &root, answers: &[] })
}

fn accepting(grader: Option<&Grader>, case: &Case, graded: &Graded) -> Value {
    grader.map_or_else(|| graded.output.clone(), |grader| with_input(case, graded, |it| grader.accepting(it)))
}

fn refusal(case: &Case, graded: &Graded, grader: Option<&Grader>, dataset: &Path) -> Option<Problem> {
    let (why, hint) = reason_to_refuse(case, graded, grader)?;
    Some(Problem::new(format!("`{}` cannot be accepted: {why}", clip(&case.id, 80))).at(dataset, case.line).hint(hint))
}

fn reason_to_refuse(case: &Case, graded: &Graded, grader: Option<&Grader>) -> Option<(String, &'static str)> {
    let is_malformed = |kind| matches!(kind, FindingKind::Prose | FindingKind::Fence | FindingKind::InvalidJson);
    let accepted = case.expecting(accepting(grader, case, graded));
    let misfit = || with_input(case, graded, |input| grader?.schema_complaint(input));
    Some(if matches!(graded.sample.outcome, Outcome::Error | Outcome::NoEvidence) {
        ("its run ended in an error".to_owned(), "`promptmgr show` says why")
    } else if case.input_hash() != graded.input_hash {
        ("its input was edited after the run".to_owned(), "run it again")
    } else if redact::has_mask(&graded.output.to_string()) {
        (
            "a part of its output is redacted".to_owned(),
            "write `expected` by hand; under `encryptionAtRest` the real value is not kept",
        )
    } else if let Some(finding) = graded.sample.findings.iter().find(|finding| is_malformed(finding.kind)) {
        (finding.message.clone(), "mend the prompt first")
    } else if let Some(complaint) = misfit() {
        (format!("its output does not fit the schema: {complaint}"), "mend the prompt or the schema first")
    } else if graded.sample.outcome == Outcome::Fail && accepted.expected_hash() == graded.expected_hash {
        ("its `expected` is not what keeps it from passing".to_owned(), "change the prompt or the check")
    } else {
        (format!("with its output as `expected`, {}", grader?.unfit_for(&accepted).next()?), "edit `expected` by hand")
    })
}

/// Writes the outputs of one suite's cases, and warns of each that will fail all the same.
pub(crate) fn accept(project: &Project, offers: &[&Offer], found: &mut Diagnostics) -> Result<Vec<Accepted>, Problem> {
    let Some(suite) = offers.first().map(|offer| offer.suite) else { return Ok(Vec::new()) };
    let by_key: HashMap<CaseKey, &Offer> = offers.iter().map(|offer| (offer.key, *offer)).collect();
    let grader = project.load_grader(suite, &mut Diagnostics::default());
    let path = project.resolve(&suite.dataset_path);

    let mut new_expected = |case: &Case| {
        let Some(offer) = by_key.get(&case.key()) else { return Ok(None) };
        let graded = offer.graded()?;
        // The file was not locked when the case was offered, so it may have been edited since.
        let is_edited = case.input_hash() != graded.input_hash || case.expected_hash() != graded.expected_hash;
        if is_edited && let Some(refusal) = refusal(case, &graded, grader.as_ref(), &path) {
            return Err(refusal);
        }
        Ok(Some(accepting(grader.as_ref(), case, &graded)))
    };
    let mut accepted = Vec::with_capacity(offers.len());
    let mut afterwards = Diagnostics::default();
    project.lock_dataset(suite)?.edit(Edit::Set(EditedPart::Expected, &mut new_expected), found, |case| {
        if let Some((grader, offer)) = grader.as_ref().zip(by_key.get(&case.key()))
            && afterwards.warnings.len() < MAX_WARNINGS
            && let Some(graded) = afterwards.take(offer.graded())
            && let Some(doubt) = doubt_about(&case, &graded, offer.samples.varies, grader)
        {
            afterwards.warn(doubt.at(&path, case.line));
        }
        accepted.push(Accepted { id: case.id, line: case.line });
    })?;
    found.absorb(afterwards);
    Ok(accepted)
}

/// Why a case may not pass although its output is now what it expects.
fn doubt_about(case: &Case, graded: &Graded, varies: bool, grader: &Grader) -> Option<Problem> {
    let id = clip(&case.id, 80);
    let failure = match with_input(case, graded, |input| grader.grade(input)) {
        Ok(grade) => grade.findings.first().map(|finding| finding.sentence()),
        Err(cause) => Some(cause),
    };
    let Some(failure) = failure else {
        let problem = Problem::new(format!("`{id}` had other outputs in the same run"));
        return varies.then(|| problem.hint("it may pass only sometimes"));
    };
    // A table leaves out the fields that it has no column for.
    let wanted = accepting(Some(grader), case, graded);
    let mut keys = wanted.as_object().into_iter().flat_map(|fields| fields.keys());
    let hint = match keys.find(|key| case.expected().is_none_or(|written| written.get(key).is_none())) {
        Some(key) => format!("add the column `expected.{}`, and accept it again", clip(key, 80)),
        None => "`expected` does not settle that; change the prompt or the check".to_owned(),
    };
    Some(Problem::new(format!("`{id}` will still fail: {failure}")).hint(hint))
}

/// Gives each of these cases a `knownFailure`, unless it has one.
pub(crate) fn mark_as_known_failures(
    project: &Project,
    suite: &SuiteConfig,
    keys: &HashSet<CaseKey>,
    reason: &str,
    found: &mut Diagnostics,
) -> Result<Vec<Accepted>, Problem> {
    let mut reason_for = |case: &Case| {
        let is_wanted = keys.contains(&case.key()) && case.known_failure.is_none();
        Ok(is_wanted.then(|| reason.into()))
    };
    let mut marked = Vec::new();
    let edit = Edit::Set(EditedPart::KnownFailure, &mut reason_for);
    project.lock_dataset(suite)?.edit(edit, found, |case| marked.push(Accepted { id: case.id, line: case.line }))?;
    Ok(marked)
}
