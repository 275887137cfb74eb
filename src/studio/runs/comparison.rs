//! What `diff` makes of two runs.

use std::collections::HashSet;

use serde::Serialize;

use super::summary::RunOutline;
use crate::dataset::CaseKey;
use crate::render::review::digest::Digest;
use crate::review::{Depth, SuiteReview};
use crate::studio::evidence::{ChangedLine, changed_lines};
use crate::studio::{Result, Studio};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct RunComparison {
    before: RunOutline,
    now: RunOutline,
    prompt: Vec<ChangedLine>,
    digest: Digest,
}

impl Studio {
    pub(in crate::studio) fn compare_runs(&self, before: CaseKey, now: CaseKey) -> Result<RunComparison> {
        let project = self.project()?;
        let (before, now) = (self.report(&project, before)?, self.report(&project, now)?);
        let mut digest =
            Digest::new(&SuiteReview::of_diff(&before, &now, Some(&project), Depth::default())?, usize::MAX);
        if !before.head.covers_every_case() {
            // What the earlier run did not get to is not new.
            let reached: HashSet<CaseKey> = before.briefs.iter().map(|brief| brief.key).collect();
            for case in digest.cases.iter_mut().filter(|case| !reached.contains(&case.key)) {
                "not run".clone_into(&mut case.standing);
            }
        }
        let [old, new] = [&before, &now].map(|report| report.head.prompt.text.as_deref().unwrap_or_default());
        Ok(RunComparison {
            before: RunOutline::of(&before),
            now: RunOutline::of(&now),
            prompt: changed_lines(old, new),
            digest,
        })
    }
}
