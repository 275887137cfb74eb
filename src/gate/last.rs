//! What the latest gate compared and found, for `blame` and `accept` to go on from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Against, GateOptions};
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::files;
use crate::project::Project;
use crate::review::{Review, SuiteReview};

const FORMAT: u32 = 1;
const FOLDER: &str = "gate";
const NAME: &str = "last.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LastGate {
    format: u32,
    pub(crate) suites: Vec<GatedSuite>,
    baseline: Option<PathBuf>,
    /// What the git base was called.
    pub(crate) base: Option<String>,
    pub(crate) provider: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) prompt_version: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct GatedSuite {
    pub(crate) id: String,
    commit: Option<String>,
    pub(crate) regressions: Vec<CaseKey>,
    /// A score that fell, and the cases where it fell most.
    #[serde(default, rename = "fallenScore")]
    pub(crate) fallen_score: Option<(String, Vec<CaseKey>)>,
}

impl LastGate {
    pub(crate) fn write(project: &Project, options: &GateOptions, review: &Review) -> Result<(), Problem> {
        let gated = |suite: &SuiteReview| {
            let results = suite.results();
            Some(GatedSuite {
                id: results.candidate.suite_id.clone(),
                commit: results.baseline()?.git_commit.clone(),
                regressions: suite.regressions().collect(),
                fallen_score: suite.fallen_score().map(|(name, cases)| (name.to_owned(), cases)),
            })
        };
        let baseline = match &options.against {
            Against::Baseline(path) => path.canonicalize().ok(),
            Against::Base(_) => None,
        };
        let this = Self {
            format: FORMAT,
            suites: review.suites.iter().filter_map(gated).collect(),
            baseline,
            base: review.base.clone(),
            provider: options.run.provider.clone(),
            model: options.run.model.clone(),
            prompt_version: options.run.prompt_version.clone(),
        };
        let path = project.create_state_folder(FOLDER)?.join(NAME);
        files::write_with(&path, |out| Ok(serde_json::to_writer(out, &this)?))
    }

    /// One that cannot be read is passed over, as if deleted.
    pub(crate) fn read(project: &Project) -> Option<Self> {
        let bytes = std::fs::read(project.state_folder(FOLDER).join(NAME)).ok()?;
        serde_json::from_slice(&bytes).ok().filter(|this: &Self| this.format == FORMAT)
    }

    /// What this suite was held against, if it was gated.
    pub(crate) fn against(&self, suite_id: &str) -> Option<Against> {
        let suite = self.suites.iter().find(|suite| suite.id == suite_id)?;
        match &self.baseline {
            Some(path) => Some(Against::Baseline(path.clone())),
            None => suite.commit.clone().map(|commit| Against::Base(Some(commit))),
        }
    }
}
