//! Notices where a base did not run on its own code and packages alone. A break that reaches both sides looks like
//! an old failure, so the gate cannot pass on such a base.

use std::path::Path;

use super::suite_gate::GitBaseline;
use crate::error::{Error, ErrorKind, Problem, shown};
use crate::report::PairedCase;
use crate::review::SuiteResults;
use crate::text::{count, quoted_list};

const FILES_NAMED: usize = 5;
pub(super) const SET_THE_BASE_UP: &str =
    "install the base's own with `baseSetup`, or compare with a file from `promptmgr baseline save`";

/// Once the cases are settled: why the gate cannot pass on this base, or else a note that names a changed lockfile.
pub(super) fn judge(base: &GitBaseline, name: &str, results: &SuiteResults) -> Result<Option<Problem>, Error> {
    check_ran_its_own_code(base, name)?;
    check_failures_are_old(base, name, &results.cases)?;
    check_scores_could_differ(base, name, results)?;
    Ok(base.changed_lockfile.as_ref().map(|lockfile| Problem::new(borrowing(name, lockfile)).hint(SET_THE_BASE_UP)))
}

/// Refuses a base whose code has read a changed file from the work tree.
pub(super) fn check_ran_its_own_code(base: &GitBaseline, name: &str) -> Result<(), Error> {
    let reached = base.checkout.files_reached_by(&base.plan.suite.config)?;
    if reached.is_empty() {
        return Ok(());
    }
    let mut files = quoted_list(reached.iter().take(FILES_NAMED).map(|path| shown(path).display().to_string()));
    if reached.len() > FILES_NAMED {
        files += &format!(" and {} more", reached.len() - FILES_NAMED);
    }
    let message =
        format!("`{name}` cannot serve as the base: its code read {files} from the work tree, with this change");
    let hint =
        "name files by a path from the tool or from the config's folder, or compare with a file through `--baseline`";
    Err(Error::new(ErrorKind::Inconclusive, Problem::new(message).hint(hint)))
}

/// Refuses to excuse a failure as old where an upgraded package, which the base borrows, may be its cause.
fn check_failures_are_old(base: &GitBaseline, name: &str, cases: &[PairedCase]) -> Result<(), Error> {
    let Some(lockfile) = &base.changed_lockfile else { return Ok(()) };
    let fails_on_both_sides = |case: &&PairedCase| case.first_pair() == Some((false, false)) && !case.is_removed;
    let failing = cases.iter().filter(fails_on_both_sides).count();
    if failing == 0 {
        return Ok(());
    }
    let message =
        format!("{}; that may be why {} failed on both sides", borrowing(name, lockfile), count(failing, "case"));
    let hint = format!("{SET_THE_BASE_UP}; a case that failed before can be given a `knownFailure`");
    Err(Error::new(ErrorKind::Inconclusive, Problem::new(message).hint(hint)))
}

/// A score that an upgraded package lowers on both sides alike leaves no failure to be noticed by.
fn check_scores_could_differ(base: &GitBaseline, name: &str, results: &SuiteResults) -> Result<(), Error> {
    let config = &base.plan.suite.config;
    // A tools module that has only functions for checks and scores has no part in the answers.
    let answers_with_code =
        config.app.is_some() || config.prompt_module().is_some() || !base.plan.setup.tool_descriptions.is_empty();
    let has_scores = results.measures.iter().any(|result| result.test.score().is_some());
    let Some(lockfile) = base.changed_lockfile.as_ref().filter(|_| answers_with_code && has_scores) else {
        return Ok(());
    };
    let message = format!("{}, so a score that they lower would fall on both sides", borrowing(name, lockfile));
    Err(Error::new(ErrorKind::Inconclusive, Problem::new(message).hint(SET_THE_BASE_UP)))
}

fn borrowing(name: &str, lockfile: &Path) -> String {
    format!("`{}` has changed, and `{name}` borrows today's dependencies", lockfile.display())
}
