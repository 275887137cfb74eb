//! Makes the latest outputs the expected ones.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use serde_json::Value;

use super::history::{self, keys_of};
use super::journal::{self, Entry};
use crate::check::{CaseValues, CheckInput, FindingKind, Grader, Output};
use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Edit};
use crate::error::{Diagnostics, Problem};
use crate::project::Project;
use crate::redact;
use crate::report::{Graded, Outcome};
use crate::text::clip;

/// A case as it is today, and its latest output.
pub(crate) struct Offer<'a> {
    pub(crate) suite: &'a SuiteConfig,
    pub(crate) case: Case,
    /// Its first sample that did not pass, or else its first.
    pub(crate) graded: Graded,
    /// Whether other samples of the run had other outputs.
    varies: bool,
    has_passed: bool,
    /// Why the output cannot be accepted.
    pub(crate) refusal: Option<Problem>,
}

/// Each of these cases, from the latest run that had it.
pub(crate) fn named<'a>(
    project: &'a Project,
    suite_id: Option<&str>,
    names: &[String],
    found: &mut Diagnostics,
) -> Vec<Offer<'a>> {
    let Some(journals) = found.take(history::journals(project, suite_id)) else { return Vec::new() };
    let offer = |name: &String| {
        let keys = keys_of(name);
        let latest = journals.iter().find_map(|path| offers(project, path, |graded| keys.contains(&graded.key)).pop());
        found.take(latest.ok_or_else(|| history::not_run(project, suite_id, name)))
    };
    names.iter().filter_map(offer).collect()
}

/// The cases that the latest command ran, and that had one of these outcomes.
pub(crate) fn with_outcome<'a>(
    project: &'a Project,
    suite_id: Option<&str>,
    outcomes: &[Outcome],
) -> Result<Vec<Offer<'a>>, Problem> {
    let (mut all, mut seen, mut latest) = (Vec::new(), Vec::new(), None);
    for path in history::journals(project, suite_id)? {
        let Some((opening, _)) = journal::open(&path) else { continue };
        if *latest.get_or_insert_with(|| opening.attempt.clone()) == opening.attempt
            && !seen.contains(&opening.head.suite_id)
        {
            let keys: HashSet<_> = entries(&path)
                .filter(|entry| outcomes.contains(&entry.graded.sample.outcome))
                .map(|entry| entry.graded.key)
                .collect();
            all.extend(offers(project, &path, |graded| keys.contains(&graded.key)));
            seen.push(opening.head.suite_id);
        }
    }
    // One that was edited since has been dealt with, and one that also passed is flaky, not changed.
    all.retain(|offer| {
        !offer.has_passed
            && offer.case.known_failure.is_none()
            && offer.case.expected_hash() == offer.graded.expected_hash
    });
    Ok(all)
}

fn entries(path: &Path) -> impl Iterator<Item = Entry> {
    journal::open(path).into_iter().flat_map(|(_, lines)| lines).filter_map(|line| serde_json::from_str(&line).ok())
}

fn offers<'a>(project: &'a Project, path: &Path, is_wanted: impl Fn(&Graded) -> bool) -> Vec<Offer<'a>> {
    let Some((opening, _)) = journal::open(path) else { return Vec::new() };
    let Ok(suite) = project.suite(&opening.head.suite_id) else { return Vec::new() };
    let mut samples: HashMap<CaseKey, Vec<Entry>> = HashMap::new();
    for entry in entries(path).filter(|entry| is_wanted(&entry.graded)) {
        samples.entry(entry.graded.key).or_default().push(entry);
    }
    if samples.is_empty() {
        return Vec::new();
    }
    let (dataset, grader) = (project.dataset(suite), project.load_grader(suite, &mut Diagnostics::default()));
    let offer = |case: Case| {
        let entries = samples.remove(&case.key())?;
        let rank = |entry: &&Entry| {
            (
                !matches!(entry.graded.sample.outcome, Outcome::Fail | Outcome::Unreviewed),
                entry.graded.sample.outcome != Outcome::Pass,
                entry.number,
            )
        };
        let graded = entries.iter().min_by_key(rank)?.graded.clone();
        let varies = entries.iter().any(|entry| !crate::json::equal(&entry.graded.output, &graded.output));
        let refusal = refusal(&case, &graded, grader.as_ref()).map(|(why, hint)| {
            Problem::new(format!("`{}` cannot be accepted: {why}", clip(&case.id, 80)))
                .at(&dataset.path, case.line)
                .hint(hint)
        });
        let has_passed = entries.iter().any(|entry| entry.graded.sample.outcome == Outcome::Pass);
        Some(Offer { suite, case, graded, varies, has_passed, refusal })
    };
    dataset.cases().into_iter().flatten().flatten().filter_map(offer).collect()
}

fn with_input<T>(case: &Case, Graded { output, sample, .. }: &Graded, work: impl FnOnce(CheckInput) -> T) -> T {
    let (output, root) = (Output::of(output.clone()), |name: &str| sample.value_at(name, ""));
    work(CheckInput { case, output: &output, root: &root, answers: &[] })
}

fn accepting(grader: Option<&Grader>, case: &Case, graded: &Graded) -> Value {
    grader.map_or_else(|| graded.output.clone(), |grader| with_input(case, graded, |it| grader.accepting(it)))
}

fn refusal(case: &Case, graded: &Graded, grader: Option<&Grader>) -> Option<(String, &'static str)> {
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
pub(crate) fn accept(project: &Project, offers: &[&Offer], found: &mut Diagnostics) -> Result<Vec<Case>, Problem> {
    let Some(suite) = offers.first().map(|offer| offer.suite) else { return Ok(Vec::new()) };
    let by_id: BTreeMap<_, _> = offers.iter().map(|offer| (offer.case.id.clone(), *offer)).collect();
    let grader = project.load_grader(suite, &mut Diagnostics::default());
    let wanted: BTreeMap<_, _> =
        by_id.iter().map(|(id, offer)| (id.clone(), accepting(grader.as_ref(), &offer.case, &offer.graded))).collect();
    let mut cases = Vec::new();
    let mut new_expected = |case: &Case| Ok(wanted.get(&case.id).cloned());
    project.lock_dataset(suite)?.edit(Edit::SetExpected(&mut new_expected), found, |case| cases.push(case))?;
    for case in &cases {
        let Some((grader, Offer { graded, varies, .. })) = grader.as_ref().zip(by_id.get(&case.id)) else { continue };
        let grade = with_input(case, graded, |input| grader.grade(input)).unwrap_or_default();
        let mut warn = |what: String, hint: &str| {
            let problem = Problem::new(format!("`{}` {what}", clip(&case.id, 80)));
            found.warn(problem.at(&project.resolve(&suite.dataset_path), case.line).hint(hint));
        };
        if let Some(finding) = grade.findings.first() {
            let mut keys = wanted.get(&case.id).and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
            let hint = match keys.find(|key| case.expected().is_none_or(|written| written.get(key).is_none())) {
                Some(key) => format!("add the column `expected.{}`, and accept it again", clip(key, 80)),
                None => "`expected` does not settle that; change the prompt or the check".to_owned(),
            };
            warn(format!("will still fail: {}", finding.sentence()), &hint);
        } else if *varies {
            warn("had other outputs in the same run".to_owned(), "it may pass only sometimes");
        }
    }
    Ok(cases)
}
