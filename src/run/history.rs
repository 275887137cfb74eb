//! Looks things up in the journals of earlier runs.

use std::path::PathBuf;

use super::journal::{self, Entry, Opening, open};
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::project::Project;
use crate::report::{CaseReport, Cases, Head, Report};
use crate::text::nearest;

/// A case, and the run that it was found in.
#[derive(serde::Serialize)]
pub(crate) struct PastCase {
    #[serde(rename = "run", serialize_with = "origin")]
    pub(crate) head: Head,
    #[serde(rename = "caseId")]
    pub(crate) id: String,
    #[serde(flatten)]
    pub(crate) case: CaseReport,
}

/// The parts of a head that are known from a run's start.
fn origin<S: serde::Serializer>(head: &Head, out: S) -> Result<S::Ok, S::Error> {
    let Head { suite_id, started_at, replayed, prompt, .. } = head;
    let origin =
        serde_json::json!({"suiteId": suite_id, "startedAt": started_at, "replayed": replayed, "prompt": prompt});
    serde::Serialize::serialize(&origin, out)
}

/// The keys that a name may stand for: it is a case's id, or the hash that reports show.
pub(super) fn keys_of(name: &str) -> Vec<CaseKey> {
    [CaseKey::of(name)].into_iter().chain(CaseKey::try_from(name.to_owned())).collect()
}

/// The journals of one suite or of all, newest first.
pub(super) fn journals(project: &Project, suite_id: Option<&str>) -> Result<Vec<PathBuf>, Problem> {
    let folders =
        project.suites(suite_id)?.into_iter().map(|suite| project.state_folder(&journal::folder_name(&suite.id)));
    let mut paths: Vec<PathBuf> = folders.flat_map(|folder| journal::list(&folder)).collect();
    paths.sort_by(|a, b| b.file_name().cmp(&a.file_name()));
    match paths.is_empty() {
        true => {
            Err(Problem::new("nothing has been run here yet")
                .hint("use `promptmgr run`, or name a report with `--run`"))
        }
        false => Ok(paths),
    }
}

/// The report of the latest run that left one.
pub(crate) fn latest_report(project: &Project, suite_id: Option<&str>) -> Result<PathBuf, Problem> {
    let mut reports = journals(project, suite_id)?.into_iter().filter_map(|path| Some(open(&path)?.0.report));
    let missing = || Problem::new("the reports of the latest runs are gone").hint("name one with `--run`");
    reports.find(|report| report.is_file()).ok_or_else(missing)
}

/// The reports that may still be there: those in the config's `outDir`, and those that recent runs wrote elsewhere.
pub(crate) fn reports(project: &Project) -> std::collections::BTreeSet<PathBuf> {
    let named = journals(project, None).into_iter().flatten().filter_map(|path| Some(open(&path)?.0.report));
    let usual = crate::report::in_folder(&project.resolve(&project.config.reporting.out_dir)).into_iter().flatten();
    named.chain(usual).map(|path| crate::files::real(&path)).collect()
}

/// A case, unmasked, from the latest run that had it.
pub(crate) fn latest_case(project: &Project, suite_id: Option<&str>, name: &str) -> Result<PastCase, Problem> {
    let found = journals(project, suite_id)?.iter().find_map(|path| in_journal(path, name, None));
    found.ok_or_else(|| not_run(project, suite_id, name))
}

/// A case of this run, unmasked, while its journal is kept.
pub(crate) fn unmasked(project: &Project, head: &Head, name: &str) -> Option<PastCase> {
    journals(project, Some(&head.suite_id)).ok()?.iter().find_map(|path| in_journal(path, name, Some(&head.started_at)))
}

fn in_journal(path: &std::path::Path, name: &str, started_at: Option<&str>) -> Option<PastCase> {
    let keys = keys_of(name);
    let hashes: Vec<String> = keys.iter().copied().map(String::from).collect();
    let (Opening { head, .. }, lines) =
        open(path).filter(|(it, _)| started_at.is_none_or(|time| time == it.head.started_at))?;
    let likely = lines.filter(|line| hashes.iter().any(|hash| line.contains(hash)));
    let mut entries: Vec<Entry> = likely.filter_map(|line| serde_json::from_str(&line).ok()).collect();
    entries.retain(|entry| keys.contains(&entry.graded.key));
    entries.sort_by_key(|entry| entry.number);
    let mut samples = entries.into_iter().map(|entry| entry.graded);
    let first = samples.next()?;
    let id = first.id.clone();
    let case = CaseReport::new(&head, first, samples.map(|graded| graded.sample).collect(), true);
    Some(PastCase { head, id, case })
}

pub(super) fn not_run(project: &Project, suite_id: Option<&str>, name: &str) -> Problem {
    let suites = project.suites(suite_id).unwrap_or_default();
    let cases = suites.into_iter().flat_map(|suite| project.dataset(suite).cases().into_iter().flatten().flatten());
    let ids: Vec<String> = cases.map(|case| case.id).collect();
    let hint = match nearest(name, ids.iter().map(String::as_str)) {
        Some(id) if id == name => "run it first, with `promptmgr run --case`".to_owned(),
        Some(id) => format!("did you mean `{id}`?"),
        None => "give a `caseId` from the dataset".to_owned(),
    };
    Problem::new(format!("no recent run has a case `{name}`")).hint(hint)
}

/// A case from a report, masked as the report is.
pub(crate) fn case_in(report: Report, name: &str) -> Result<PastCase, Problem> {
    let (keys, mut case) = (keys_of(name), None);
    report.visit(&|key| keys.contains(&key), &mut |found| case = Some(found))?;
    let case = case.ok_or_else(|| {
        Problem::new(format!("this report has no case `{name}`"))
            .in_file(&report.path)
            .hint("give a `caseId` from the dataset, or a `hashedCaseId`")
    })?;
    Ok(PastCase { head: report.head, id: name.to_owned(), case })
}
