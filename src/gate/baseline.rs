//! Opens a stored baseline, and refuses one that could let a change through untested.

use std::collections::HashSet;
use std::path::Path;

use crate::error::{Problem, Result};
use crate::files;
use crate::report::Report;
use crate::run::Plan;

pub(crate) fn open_baseline(path: &Path, plan: &Plan) -> Result<Report> {
    let suite = &plan.sampler.suite;
    let make_one = format!("make one with `promptmgr run --suite {} --out {}`", suite.config.id, path.display());
    let refuse = |message: String, hint: &str| Err(Problem::new(message).in_file(path).hint(hint).into());
    if !path.exists() {
        return refuse("there is no such baseline".to_owned(), &make_one);
    }
    if files::is_same(path, &plan.out) {
        return refuse("the new report would replace the baseline".to_owned(), "name another file in `--out`");
    }
    let report = Report::open(path)?;
    if report.head.suite_id != suite.config.id {
        let message = format!("this baseline is of the suite `{}`, not of `{}`", report.head.suite_id, suite.config.id);
        return refuse(message, "choose the suite with `--suite`, or name another baseline");
    }
    if report.head.partial {
        return refuse("this baseline is partial: its run was stopped".to_owned(), &make_one);
    }
    let selected: HashSet<_> = suite.selected.iter().collect();
    if !report.briefs.iter().any(|brief| brief.tally.evidence() > 0 && selected.contains(&brief.key)) {
        return refuse("this baseline has an answer for none of the cases".to_owned(), &make_one);
    }
    Ok(report)
}
