//! Finds and opens the project's reports.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::progress::Stamp;
use crate::dataset::CaseKey;
use crate::lock::lock;
use crate::project::Project;
use crate::report::Report;
use crate::run::past_runs;
use crate::server::Refusal;
use crate::studio::{Result, Studio};

/// The newest reports that are listed.
const MAX_REPORTS: usize = 300;

pub(super) fn id_of(path: &Path) -> CaseKey {
    CaseKey::of(&crate::files::real(path).to_string_lossy())
}

impl Studio {
    /// Only a listed report can be opened, so no request names a path.
    fn reports(&self, project: &Project, is_wanted: impl Fn(CaseKey) -> bool) -> Result<Vec<Arc<Report>>> {
        let stamped =
            |path: PathBuf| path.metadata().ok().and_then(|file| Some(((file.modified().ok()?, file.len()), path)));
        let mut files: Vec<_> = past_runs::reports(project)?
            .into_iter()
            .filter(|path| is_wanted(id_of(path)))
            .filter_map(stamped)
            .collect();
        files.sort_by(|a, b| b.cmp(a));
        let open = |(stamp, path): (Stamp, PathBuf)| {
            let known =
                lock(&self.runs).opened.get(&path).filter(|(then, _)| *then == stamp).map(|(_, report)| report.clone());
            let report = known.unwrap_or_else(|| Report::open(&path).ok().map(Arc::new));
            lock(&self.runs).opened.insert(path, (stamp, report.clone()));
            report
        };
        Ok(files.into_iter().take(MAX_REPORTS).filter_map(open).collect())
    }

    pub(in crate::studio) fn report(&self, project: &Project, id: CaseKey) -> Result<Arc<Report>> {
        self.reports(project, |other| other == id)?.pop().ok_or_else(|| Refusal::not_found("run"))
    }

    /// The newest first.
    pub(super) fn all_reports(&self, project: &Project) -> Result<Vec<Arc<Report>>> {
        let mut reports = self.reports(project, |_| true)?;
        reports.sort_by(|a, b| b.head.started_at.cmp(&a.head.started_at));
        Ok(reports)
    }
}
