//! Checks all that a run needs, before the first paid call.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::sampler::Sampler;
use super::{ReplySource, RunOptions, journal, resume};
use crate::config::SuiteConfig;
use crate::dataset::Selection;
use crate::error::{Diagnostics, Problem};
use crate::model::Pace;
use crate::project::{Project, Suite, file_name_for};
use crate::report::Side;
use crate::text::timestamp;

/// A suite that is ready to run.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) sampler: Sampler,
    pub(crate) repeat: u32,
    pub(crate) selection: Selection,
    pub(crate) purpose: Purpose,
    /// Where its report goes.
    pub(crate) out: PathBuf,
    pub(crate) warnings: Vec<Problem>,
    /// The command that it is a part of, and which part. The run that `show` reads has no lane.
    pub(super) attempt: String,
    pub(crate) lane: String,
    pub(super) resumes: bool,
}

impl Plan {
    pub(super) fn journal_folder(&self) -> String {
        let suite_id = &self.sampler.suite.config.id;
        if self.lane.is_empty() { journal::folder_name(suite_id) } else { journal::aside_folder_name(suite_id) }
    }
}

/// What a run leaves behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A report.
    Report,
    /// More samples of the cases in a report that is already there.
    FollowUp,
    /// Samples for a gate, of a prompt or of cases that are not today's.
    Aside,
}

/// Plans one suite, or without an id, each that has a selected case. Problems go to `found`.
pub(crate) async fn plan(
    project: &Project,
    suite_id: Option<&str>,
    options: &RunOptions,
    found: &mut Diagnostics,
) -> Vec<Plan> {
    let configs = found.take(project.suites(suite_id)).unwrap_or_default();
    plan_some(project, &configs, &configs, options, found).await
}

/// Plans those of the `named` suites that are `wanted`.
pub(crate) async fn plan_some(
    project: &Project,
    named: &[&SuiteConfig],
    wanted: &[&SuiteConfig],
    options: &RunOptions,
    found: &mut Diagnostics,
) -> Vec<Plan> {
    let of_project = found.warnings.clone();
    let (mut plans, mut paces) = (Vec::new(), HashMap::new());
    let resumed =
        options.resumes.then(|| found.take(resume::latest_attempt(project, named, &options.selection))).flatten();
    let (resumed, repeat) = resumed.unzip();
    let attempt = options.attempt.get_or_init(|| resumed.unwrap_or_else(timestamp));
    for config in wanted {
        let mut own = Diagnostics { warnings: of_project.clone(), ..Diagnostics::default() };
        if let Some(sampler) = sampler(project, config, options, &mut paces, &mut own).await {
            let lane =
                options.is_one_of_many.then(|| format!("{}-v{}", sampler.target.name(), sampler.suite.prompt.version));
            plans.push(Plan {
                out: report_path(project, &sampler, options.out.as_deref(), named.len() > 1, lane.as_deref()),
                attempt: attempt.clone(),
                lane: lane.unwrap_or_default(),
                resumes: options.resumes,
                sampler,
                repeat: options.repeat.map(u32::from).or(repeat.flatten()).unwrap_or(1),
                selection: options.selection.clone(),
                purpose: Purpose::Report,
                warnings: own.warnings.clone(),
            });
        }
        if let (Some(version), true) = (&options.prompt_version, named.len() > 1) {
            let lacks_it = own
                .errors
                .iter_mut()
                .filter(|problem| problem.message.ends_with(&format!("has no version `{version}`")));
            lacks_it.for_each(|problem| problem.hint = Some("choose the suite that has it, with `--suite`".to_owned()));
        }
        found.absorb(own);
    }
    if let Some(provider) = options.provider.as_ref().filter(|_| wanted.is_empty()) {
        found.take(project.target_at(provider, ""));
    }
    if found.errors.is_empty() {
        let datasets: Vec<_> = named.iter().map(|config| project.dataset(config)).collect();
        options.selection.unmatched(&datasets).into_iter().for_each(|problem| found.error(problem));
    }
    if found.errors.is_empty() && plans.is_empty() && wanted.len() == named.len() {
        found.error(Problem::new("no case has both one of those ids and one of those tags").hint("drop `--tag`"));
    }
    for plan in &plans {
        found.take(plan.earlier_journals(project));
    }
    // This creates folders, so it waits until nothing else is wrong.
    if found.errors.is_empty() && !options.is_dry && !options.is_experiment {
        for plan in &plans {
            found.take(project.check_output(&plan.out));
        }
    }
    plans
}

async fn sampler(
    project: &Project,
    config: &SuiteConfig,
    options: &RunOptions,
    paces: &mut HashMap<String, Arc<Pace>>,
    found: &mut Diagnostics,
) -> Option<Sampler> {
    let suite = project.load_suite(config, options.prompt_version.as_deref(), &options.selection, found);
    // An empty shard still has its report to write, or `merge` would miss it.
    let is_left_out = |suite: &Suite| match options.selection.shard {
        Some(_) => suite.selected.is_empty() && suite.dataset.fingerprint(&options.selection).is_none(),
        None => suite.selected.is_empty(),
    };
    if found.errors.is_empty() && suite.as_ref().is_some_and(is_left_out) {
        return None;
    }
    let tools = project.load_tools(config, found).await;
    // The config's own check has reported a suite without models.
    config.model_by_provider.first()?;
    let target = found.take(project.target(config, options.provider.as_deref(), options.model.as_deref()))?;
    let pace = paces.entry(target.provider.clone()).or_insert_with(|| options.pace(&target));
    let sound = suite.as_ref().filter(|_| found.errors.is_empty() || options.replies == ReplySource::Replay);
    let replies = found.take(options.replies(project, sound, &target, pace)).flatten();
    let (suite, tools) = (suite?, tools?.map(Arc::new));
    suite.check_needs(tools.as_deref(), found);
    let Some(replies) = replies else {
        suite.flow.iter().for_each(|flow| flow.check_tools(tools.as_deref(), found));
        project.helpers(&suite, found);
        return None;
    };
    let mut sampler = Sampler::new(project, suite, target, tools, replies, Arc::clone(pace), Side::Candidate);
    sampler.link(project, options, found);
    Some(sampler)
}

/// A suite's report, where `given` may be the file or the folder that holds one for each suite.
pub(crate) fn report_in(given: &Path, suite_id: &str, is_one_of_several: bool) -> PathBuf {
    let is_folder = is_one_of_several || given.is_dir() || given.to_string_lossy().ends_with(std::path::is_separator);
    if is_folder { given.join(format!("{}.json", file_name_for(suite_id))) } else { given.to_owned() }
}

fn report_path(
    project: &Project,
    sampler: &Sampler,
    out: Option<&Path>,
    is_one_of_several: bool,
    lane: Option<&str>,
) -> PathBuf {
    let suite_id = &sampler.suite.config.id;
    let by_default = || {
        let (time, provider) = (
            timestamp().replace([':', '.'], "-"),
            file_name_for(&lane.map_or(sampler.target.provider.clone(), |lane| lane.replace(['/', '.'], "-"))),
        );
        project
            .resolve(&project.config.reporting.out_dir)
            .join(format!("{time}-{}-{provider}.json", file_name_for(suite_id)))
    };
    out.map_or_else(by_default, |out| report_in(out, suite_id, is_one_of_several))
}
