//! Under `--tag`, a case that had the tag on the baseline is still gated, so that dropping a tag hides nothing.

use std::collections::HashSet;

use crate::config::SuiteConfig;
use crate::dataset::{CaseKey, Selection};
use crate::error::Problem;
use crate::project::Project;
use crate::report::Report;

/// The cases of a stored baseline that have one of the selected tags.
pub(super) fn tagged_in_report(report: &Report, selection: &Selection) -> HashSet<CaseKey> {
    let tagged = report.briefs.iter().filter(|brief| selection.has_any_of(&brief.labels.tags));
    tagged.map(|brief| brief.key).collect()
}

/// The same for the base's version of a suite.
pub(super) fn tagged_in_base(
    base: &Project,
    suite: &SuiteConfig,
    selection: &Selection,
) -> Result<HashSet<CaseKey>, Problem> {
    let dataset = base.dataset(suite);
    let tagged = dataset.cases_where(|case| selection.has_any_of(&case.tags))?;
    tagged.map(|case| Ok(case?.key())).collect()
}
