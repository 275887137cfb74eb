//! Looks things up in the journals of earlier runs.

use std::collections::BTreeSet;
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
    let paths = journals_if_any(project, suite_id)?;
    if paths.is_empty() {
        let hint = "use `promptmgr run`, or name a report with `--run`";
        return Err(Problem::new("nothing has been run here yet").hint(hint));
    }
    Ok(paths)
}

/// The journal of the run that started at this time, or else of the latest.
pub(super) fn journal_of(project: &Project, suite_id: &str, started_at: Option<&str>) -> Result<PathBuf, Problem> {
    let journals = journals(project, Some(suite_id)).map_err(|problem| problem.hint("use `promptmgr run` first"))?;
    let is_wanted = |path: &PathBuf| {
        started_at.is_none_or(|time| open(path).is_some_and(|(opening, _)| opening.head.started_at == time))
    };
    let is_gone = || Problem::new("only the latest runs keep their answers unmasked").hint("run the suite again");
    journals.into_iter().find(is_wanted).ok_or_else(is_gone)
}

fn journals_if_any(project: &Project, suite_id: Option<&str>) -> Result<Vec<PathBuf>, Problem> {
    let mut paths = Vec::new();
    for suite in project.suites(suite_id)? {
        paths.extend(journal::list(&project.state_folder(&journal::folder_name(&suite.id)))?);
    }
    paths.sort_by(|one, other| other.file_name().cmp(&one.file_name()));
    Ok(paths)
}

/// Where a journal's run wrote its report.
fn report_of(journal: PathBuf) -> Option<PathBuf> {
    open(&journal).map(|(opening, _)| opening.report)
}

/// The report of the latest run that left one.
pub(crate) fn latest_report(project: &Project, suite_id: Option<&str>) -> Result<PathBuf, Problem> {
    let mut reports = journals(project, suite_id)?.into_iter().filter_map(report_of);
    let missing = || Problem::new("the reports of the latest runs are gone").hint("name one with `--run`");
    reports.find(|report| report.is_file()).ok_or_else(missing)
}

/// The reports that may still be there: those in the config's `outDir`, and those that recent runs wrote elsewhere.
pub(crate) fn reports(project: &Project) -> Result<BTreeSet<PathBuf>, Problem> {
    let of_recent_runs = journals_if_any(project, None)?.into_iter().filter_map(report_of);
    let in_out_dir = crate::report::in_folder(&project.resolve(&project.config.reporting.out_dir))?;
    Ok(of_recent_runs.chain(in_out_dir).map(|path| crate::files::real(&path)).collect())
}

/// A case, unmasked, from the latest run that had it.
pub(crate) fn latest_case(project: &Project, suite_id: Option<&str>, name: &str) -> Result<PastCase, Problem> {
    let found = journals(project, suite_id)?.iter().find_map(|path| in_journal(path, name, None));
    found.ok_or_else(|| not_run(project, suite_id, name))
}

/// A case, unmasked, from the first run that started at this time or later. That run may still be under way.
pub(crate) fn case_since(project: &Project, suite_id: &str, time: &str, name: &str) -> Result<PastCase, Problem> {
    let has_started_since =
        |path: &PathBuf| open(path).is_some_and(|(opening, _)| opening.head.started_at.as_str() >= time);
    let journal = journals(project, Some(suite_id))?.into_iter().rfind(has_started_since);
    journal.and_then(|path| in_journal(&path, name, None)).ok_or_else(|| not_run(project, Some(suite_id), name))
}

/// A case of this run, unmasked, while its journal is kept.
pub(crate) fn unmasked(project: &Project, head: &Head, name: &str) -> Option<PastCase> {
    journals(project, Some(&head.suite_id)).ok()?.iter().find_map(|path| in_journal(path, name, Some(&head.started_at)))
}

fn in_journal(path: &std::path::Path, name: &str, started_at: Option<&str>) -> Option<PastCase> {
    let keys = keys_of(name);
    let hashes: Vec<String> = keys.iter().copied().map(String::from).collect();
    let (Opening { head, .. }, lines) = open(path)?;
    if started_at.is_some_and(|time| time != head.started_at) {
        return None;
    }
    // Looking for the hash as text spares parsing the lines of all other cases.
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
    let ids = match case_ids(project, suite_id) {
        Ok(ids) => ids,
        Err(problem) => return problem,
    };
    let hint = match nearest(name, ids.iter().map(String::as_str)) {
        Some(id) if id == name => "run it first, with `promptmgr run --case`".to_owned(),
        Some(id) => format!("did you mean `{id}`?"),
        None => "give a `caseId` from the dataset".to_owned(),
    };
    Problem::new(format!("no recent run has a case `{name}`")).hint(hint)
}

fn case_ids(project: &Project, suite_id: Option<&str>) -> Result<Vec<String>, Problem> {
    let mut ids = Vec::new();
    for suite in project.suites(suite_id)? {
        for case in project.dataset(suite).cases()? {
            ids.push(case?.id);
        }
    }
    Ok(ids)
}

/// A case from a report, masked as the report is.
pub(crate) fn case_in(report: Report, name: &str) -> Result<PastCase, Problem> {
    let keys = keys_of(name);
    let mut case = None;
    report.visit(&|key| keys.contains(&key), &mut |found| case = Some(found))?;
    let case = case.ok_or_else(|| {
        Problem::new(format!("this report has no case `{name}`"))
            .in_file(&report.path)
            .hint("give a `caseId` from the dataset, or a `hashedCaseId`")
    })?;
    Ok(PastCase { head: report.head, id: name.to_owned(), case })
}
