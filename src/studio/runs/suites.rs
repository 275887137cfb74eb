//! The project's suites, and the last verdict of the gate on each.

use indexmap::IndexMap;
use serde::Serialize;

use super::reports::id_of;
use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::error::Diagnostics;
use crate::project::Project;
use crate::render::review::digest::LastVerdict;
use crate::studio::{Result, Studio};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Suite"))]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct SuiteView {
    id: String,
    prompt_id: Option<String>,
    versions: Vec<String>,
    current: Option<String>,
    /// By provider.
    models: IndexMap<String, String>,
    provider: Option<String>,
    is_app: bool,
    has_judge: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct GateVerdict {
    verdict: LastVerdict,
    /// The gate's report, while that is there.
    run: Option<CaseKey>,
}

impl SuiteView {
    fn new(project: &Project, suite: &SuiteConfig) -> Self {
        let folder =
            suite.prompt_id.as_ref().and_then(|id| project.prompt_folder(id, &mut Diagnostics::default()).ok());
        Self {
            id: suite.id.clone(),
            prompt_id: suite.prompt_id.clone(),
            versions: folder.iter().flat_map(|folder| &folder.versions).map(ToString::to_string).collect(),
            current: folder.map(|folder| folder.current.to_string()),
            models: suite.model_by_provider.clone(),
            provider: project.target(suite, None, None).ok().map(|target| target.provider),
            is_app: suite.app.is_some(),
            has_judge: suite.judge.is_some(),
        }
    }
}

impl Studio {
    pub(in crate::studio) fn suites(&self) -> Result<Vec<SuiteView>> {
        let project = self.project()?;
        Ok(project.config.suites.iter().map(|suite| SuiteView::new(&project, suite)).collect())
    }

    pub(in crate::studio) fn last_verdict(&self, suite_id: &str) -> Result<Option<GateVerdict>> {
        let project = self.project()?;
        let Some(verdict) = LastVerdict::read(&project, &project.suite(suite_id)?.id) else { return Ok(None) };
        let run = verdict.report.as_deref().map(id_of).filter(|id| self.report(&project, *id).is_ok());
        Ok(Some(GateVerdict { verdict, run }))
    }
}
