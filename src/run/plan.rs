//! Checks all that a run needs, before the first paid call.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::sampler::Sampler;
use super::{ReplySource, RunOptions};
use crate::error::{Diagnostics, Problem};
use crate::model::store::{Recorder, Replayer, Replies, Side};
use crate::model::{Model, ModelError, Pace, Reply, Request};
use crate::project::config::SuiteConfig;
use crate::project::{Project, Selection, Suite, Target, file_name_for};
use crate::report::timestamp;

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
    for config in wanted {
        let mut own = Diagnostics { warnings: of_project.clone(), ..Diagnostics::default() };
        if let Some(sampler) = sampler(project, config, options, &mut paces, &mut own).await {
            plans.push(Plan {
                out: report_path(project, &sampler, options.out.as_deref(), named.len() > 1),
                sampler,
                repeat: options.repeat.map_or(1, u32::from),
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
    if found.errors.is_empty() {
        let datasets: Vec<_> = named.iter().map(|config| project.dataset(config)).collect();
        options.selection.unmatched(&datasets).into_iter().for_each(|problem| found.error(problem));
    }
    if found.errors.is_empty() && plans.is_empty() && wanted.len() == named.len() {
        found.error(Problem::new("no case has both one of those ids and one of those tags").hint("drop `--tag`"));
    }
    // This creates folders, so it waits until nothing else is wrong.
    if found.errors.is_empty() {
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
    let pace = paces.entry(target.provider.clone()).or_insert_with(|| {
        Arc::new(Pace::new(options.concurrency.map(usize::from), target.settings.requests_per_minute))
    });
    let replies = replies(project, suite.as_ref(), &target, pace, options, found);
    let (suite, tools) = (suite?, tools?.map(Arc::new));
    let Some(replies) = replies else {
        suite.flow.iter().for_each(|flow| flow.check_tools(tools.as_deref(), found));
        return None;
    };
    let mut sampler = Sampler::new(project, suite, target, tools, replies, Arc::clone(pace), Side::Candidate);
    sampler.link(project, options, found);
    Some(sampler)
}

fn replies(
    project: &Project,
    suite: Option<&Suite>,
    target: &Target,
    pace: &Arc<Pace>,
    options: &RunOptions,
    found: &mut Diagnostics,
) -> Option<Replies> {
    let source = options.replies;
    let recording = suite.map(|suite| project.recording(suite, target));
    if source == ReplySource::Replay {
        return found.take(Replayer::open(&recording?)).map(|replayer| Replies::Replay(replayer.into()));
    }
    // An agent that brings its own models needs no key for the suite's.
    let if_asked = |problem: Problem| Arc::new(Unreachable(problem.to_string())) as Arc<dyn Model>;
    let model = found.take(connect(project, target, pace).or_else(|problem| match options.agent {
        Some(_) => Ok(if_asked(problem)),
        None => Err(problem),
    }));
    if source == ReplySource::Live {
        return model.map(Replies::Live);
    }
    if project.config.privacy.encryption_at_rest {
        let problem = Problem::new("`privacy.encryptionAtRest` turns off recording, which stores replies unmasked");
        found.error(problem.in_file(project.config_path()).hint("drop `--record`, or that setting"));
    }
    let recording = recording.filter(|_| found.errors.is_empty())?;
    Some(Replies::Record(model?, found.take(Recorder::new(&recording))?.into()))
}

struct Unreachable(String);

#[async_trait::async_trait]
impl Model for Unreachable {
    async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
        Err(ModelError::Setup(self.0.clone()))
    }
}

pub(super) fn connect(project: &Project, target: &Target, pace: &Arc<Pace>) -> Result<Arc<dyn Model>, Problem> {
    project.endpoint(target)?.connect(Arc::clone(pace)).map_err(Problem::new)
}

/// A suite's report, where `given` may be the file or the folder that holds one for each suite.
pub(crate) fn report_in(given: &Path, suite_id: &str, is_one_of_several: bool) -> PathBuf {
    let is_folder = is_one_of_several || given.is_dir() || given.to_string_lossy().ends_with(std::path::is_separator);
    if is_folder { given.join(format!("{}.json", file_name_for(suite_id))) } else { given.to_owned() }
}

fn report_path(project: &Project, sampler: &Sampler, out: Option<&Path>, is_one_of_several: bool) -> PathBuf {
    let suite_id = &sampler.suite.config.id;
    let by_default = || {
        let (time, provider) = (timestamp().replace([':', '.'], "-"), file_name_for(&sampler.target.provider));
        project
            .resolve(&project.config.reporting.out_dir)
            .join(format!("{time}-{}-{provider}.json", file_name_for(suite_id)))
    };
    out.map_or_else(by_default, |out| report_in(out, suite_id, is_one_of_several))
}
