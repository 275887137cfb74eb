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

/// The same for the base. A suite that it has under another id is one of those that today's config lacks.
pub(super) fn tagged_in_base(
    suite: &SuiteConfig,
    today: &Project,
    base: &Project,
    selection: &Selection,
) -> Result<HashSet<CaseKey>, Problem> {
    let is_gone = |old: &&SuiteConfig| today.config.suites.iter().all(|suite| suite.id != old.id);
    let forerunners: Vec<&SuiteConfig> = match base.config.suites.iter().find(|old| old.id == suite.id) {
        Some(same) => vec![same],
        None => base.config.suites.iter().filter(is_gone).collect(),
    };
    let mut tagged = HashSet::new();
    for old in forerunners {
        for case in base.dataset(old).cases_where(|case| selection.has_any_of(&case.tags))? {
            tagged.insert(case?.key());
        }
    }
    Ok(tagged)
}
