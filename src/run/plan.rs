//! A suite that is checked and ready to run.

use std::path::PathBuf;

use super::{Sampler, journal};
use crate::dataset::{Case, CaseKey, Selection};
use crate::error::Problem;
use crate::project::{Project, Suite, Target};
use crate::report::{Head, Mask, ShardRecord, Side};
use crate::setup::{Setup, endpoints_hash};

#[derive(Clone)]
pub(crate) struct Plan {
    /// Its files as they were read, and the cases that are selected.
    pub(crate) suite: Suite,
    pub(crate) setup: Setup,
    pub(crate) sampler: Sampler,
    pub(crate) selection: Selection,
    /// Which part of the cases it has, where it is one of several shards.
    pub(super) shard: Option<ShardRecord>,
    pub(crate) repeat: u32,
    pub(crate) purpose: Purpose,
    /// Where its report goes.
    pub(crate) out: PathBuf,
    pub(super) warnings: Vec<Problem>,
    /// The same in all plans of one command, and in those of a command that resumes it.
    pub(super) attempt: String,
    /// Tells one suite's runs in a command apart. It is empty for the main one, which is the one that `show` reads.
    pub(crate) lane: String,
    pub(super) resumes: bool,
    /// Its first pass goes through the provider's batch API.
    pub(super) batches: bool,
}

/// What a run leaves behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A report.
    Report,
    /// More samples of the cases in a report that is already there.
    FollowUp,
    /// Samples for a gate, of a subject or of cases that are not today's.
    Aside,
}

impl Plan {
    pub(crate) fn suite_id(&self) -> &str {
        &self.suite.config.id
    }

    pub(crate) fn target(&self) -> &Target {
        &self.sampler.model().target
    }

    /// The selected cases, as a stream.
    pub(crate) fn cases(&self) -> Result<impl Iterator<Item = Result<Case, Problem>> + use<>, Problem> {
        let selected: std::collections::HashSet<CaseKey> = self.suite.selected.iter().copied().collect();
        self.suite.dataset.cases_where(move |case| selected.contains(&case.key()))
    }

    /// These cases of its dataset, whether or not they are selected.
    pub(crate) fn cases_with(&self, keys: &[CaseKey]) -> Result<Vec<Case>, Problem> {
        self.suite.dataset.cases_where(|case| keys.contains(&case.key()))?.collect()
    }

    /// The head of its report, as it stands before the first sample.
    pub(crate) fn head(&self, project: &Project) -> Head {
        let mut warnings: Vec<String> = self.warnings.iter().map(Problem::headline).collect();
        if project.config.privacy.redacts() {
            warnings.mask();
        }
        let price = self.target().price();
        let has_one_price = self.sampler.subject.harness.models().all(|model| model.target.price() == price);
        Head {
            filtered: !self.selection.is_everything(),
            shard: self.shard,
            repeat: Some(self.repeat),
            warnings,
            dataset_path: Some(project.relative(&self.suite.dataset.path)),
            price: price.filter(|_| has_one_price),
            ..Head::of_new_run(&self.setup)
        }
    }

    /// A file that its code may read, and that was edited after a run with this head had started.
    pub(crate) fn file_edited_since(&self, head: &Head, project: &Project) -> Result<Option<PathBuf>, Problem> {
        self.setup.dependencies.edited_since(project, head.git_commit.as_deref(), &head.started_at)
    }

    pub(super) fn journal_folder(&self) -> String {
        if self.lane.is_empty() {
            journal::folder_name(self.suite_id())
        } else {
            journal::aside_folder_name(self.suite_id())
        }
    }

    /// A plan of the same command that draws samples for a gate, and writes no report.
    pub(super) fn aside(&self, lane: &str, suite: Suite, setup: Setup, sampler: Sampler) -> Self {
        Self {
            suite,
            setup,
            sampler,
            selection: self.selection.clone(),
            shard: None,
            repeat: 1,
            purpose: Purpose::Aside,
            out: self.out.clone(),
            warnings: Vec::new(),
            attempt: self.attempt.clone(),
            lane: lane.to_owned(),
            resumes: self.resumes,
            batches: self.batches,
        }
    }
}

/// The whole setup of a sampler that was assembled from this suite.
pub(super) fn setup_of(project: &Project, suite: &Suite, sampler: &Sampler) -> Result<Setup, Problem> {
    let mut setup = Setup::of_suite(project, suite, &sampler.model().target)?;
    setup.replayed = sampler.model().is_replayed();
    // A replay asks no address, and has to give the same report on every machine.
    let targets = sampler.models().map(|model| &model.target);
    setup.endpoints_hash = if setup.replayed { None } else { endpoints_hash(project, targets) };
    // A base's files follow from its commit.
    if sampler.side == Side::Candidate {
        setup.depends_on_hash = setup.dependencies.declared_hash(project, &suite.config)?;
    }
    if sampler.subject.own_agent().is_some() {
        setup.own_agent = true;
        setup.flow = None;
    }
    if let Some(tools) = &sampler.subject.harness.tools {
        let specs = tools.catalog.specs().iter();
        setup.tool_descriptions = specs.map(|spec| (spec.name.clone(), spec.description.clone())).collect();
    }
    Ok(setup)
}
