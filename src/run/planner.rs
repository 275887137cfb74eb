//! Checks all that a run needs before the first paid call, and makes its plans.

use std::path::{Path, PathBuf};

use super::assembly::SamplerParts;
use super::paced_model::PacedModel;
use super::plan::setup_of;
use super::tool_loader::{SETS_KEPT_WARM, ToolLoader};
use super::{Plan, Purpose, ReplySource, RunOptions, Sampler, resume};
use crate::config::SuiteConfig;
use crate::dataset::Selection;
use crate::error::{Diagnostics, Problem};
use crate::project::{Project, Suite, file_name_for};
use crate::report::{ShardRecord, Side};
use crate::subject::ConnectedModel;
use crate::text::timestamp;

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

/// Of the suites that the command `named`, plans those that are `wanted`.
pub(crate) async fn plan_some(
    project: &Project,
    named: &[&SuiteConfig],
    wanted: &[&SuiteConfig],
    options: &RunOptions,
    found: &mut Diagnostics,
) -> Vec<Plan> {
    let project_warnings = found.warnings.clone();
    let mut planner = Planner::new(project, named, options, found);
    let mut plans = Vec::new();
    for config in wanted {
        // Each report lists the project's warnings and those of its own suite.
        let mut of_suite = Diagnostics { errors: Vec::new(), warnings: project_warnings.clone() };
        plans.extend(planner.plan_suite(config, &mut of_suite).await);
        planner.point_to_the_suite_flag(config, &mut of_suite);
        found.absorb(of_suite);
    }
    if let (Some(provider), []) = (&options.provider, wanted) {
        // No suite has looked the provider up, and a slip in its name must not go unnoticed.
        found.take(project.target_at(provider, ""));
    }
    if found.errors.is_empty() {
        let datasets: Vec<_> = named.iter().map(|config| project.dataset(config)).collect();
        for problem in found.take(options.selection.unmatched(&datasets)).unwrap_or_default() {
            found.error(problem);
        }
    }
    if found.errors.is_empty() && plans.is_empty() && wanted.len() == named.len() {
        found.error(Problem::new("no case has both one of those ids and one of those tags").hint("drop `--tag`"));
    }
    for plan in &plans {
        found.take(plan.earlier_journals(project));
    }
    // This creates folders, so it waits until nothing else is wrong.
    let writes_reports = !options.is_dry && !options.is_experiment;
    if found.errors.is_empty()
        && writes_reports
        && let Some(guard) = found.take(project.output_guard())
    {
        for plan in &plans {
            found.take(guard.check(&plan.out));
        }
    }
    if found.errors.is_empty() && !options.is_dry {
        let live_models = plans.iter().flat_map(|plan| plan.sampler.models()).filter(|model| !model.is_replayed());
        let targets: Vec<_> = live_models.map(|model| &model.target).collect();
        for target in targets {
            found.take(project.check_key_command(target).await);
        }
    }
    if options.batches {
        let may_ask = found.errors.is_empty() && !options.is_dry;
        for plan in &plans {
            found.take(plan.check_batches(project, may_ask).await);
        }
    }
    // An app may call a model as it starts, so this comes last of all.
    if found.errors.is_empty() {
        let mut apps = StartedApps::default();
        for plan in &plans {
            found.take(apps.check(plan, options).await);
        }
    }
    plans
}

/// Starts each app once before its samples. Only the first few stay up until their turn.
#[derive(Default)]
struct StartedApps(usize);

impl StartedApps {
    async fn check(&mut self, plan: &Plan, options: &RunOptions) -> Result<(), Problem> {
        let Some(app) = plan.sampler.subject.app().filter(|_| !options.is_dry) else { return Ok(()) };
        app.check_it_starts().await?;
        self.0 += 1;
        if self.0 > SETS_KEPT_WARM {
            plan.sampler.subject.shut_down().await;
        }
        Ok(())
    }
}

/// What the plans of one command share.
struct Planner<'a> {
    project: &'a Project,
    options: &'a RunOptions,
    spans_suites: bool,
    attempt: String,
    repeat: u32,
    tools: ToolLoader,
}

impl<'a> Planner<'a> {
    fn new(project: &'a Project, named: &[&SuiteConfig], options: &'a RunOptions, found: &mut Diagnostics) -> Self {
        let mut resumed = None;
        if options.resumes {
            resumed = found.take(resume::latest_attempt(project, named, &options.selection));
        }
        let resumed_repeat = resumed.as_ref().and_then(|attempt| attempt.repeat);
        let attempt = options.attempt.get_or_init(|| resumed.map_or_else(timestamp, |attempt| attempt.id));
        Self {
            project,
            options,
            spans_suites: named.len() > 1,
            attempt: attempt.clone(),
            repeat: options.repeat.map(u32::from).or(resumed_repeat).unwrap_or(1),
            tools: ToolLoader::default(),
        }
    }

    async fn plan_suite(&mut self, config: &SuiteConfig, found: &mut Diagnostics) -> Option<Plan> {
        let Self { project, options, .. } = *self;
        let formerly_tagged = options.formerly_tagged.get(&config.id).cloned().unwrap_or_default();
        let selection = Selection { formerly_tagged, ..options.selection.clone() };
        let suite = project.load_suite(config, options.prompt_version.as_deref(), &selection, found);
        let mut shard = None;
        if let Some(suite) = suite.as_ref().filter(|_| found.errors.is_empty()) {
            shard = found.take(shard_record(suite, &selection))?;
            // An empty shard still has its report to write, or `merge` would miss it.
            if suite.selected.is_empty() && shard.is_none() {
                return None;
            }
        }
        let sampler = self.sampler(config, suite.as_ref(), found).await?;
        let suite = suite?;
        let mut lane = String::new();
        if options.is_one_of_many {
            lane = sampler.model().target.name();
            if !suite.prompt_version().is_empty() {
                lane += &format!("-v{}", suite.prompt_version());
            }
        }
        Some(Plan {
            out: self.report_path(config, &sampler, &lane),
            setup: found.take(setup_of(project, &suite, &sampler))?,
            suite,
            sampler,
            selection,
            shard,
            repeat: self.repeat,
            purpose: Purpose::Report,
            warnings: found.warnings.clone(),
            attempt: self.attempt.clone(),
            lane,
            resumes: options.resumes,
            batches: options.batches,
        })
    }

    /// Goes on as far as it can without a part that is unsound, so that all problems are listed at once.
    async fn sampler(
        &mut self,
        config: &SuiteConfig,
        suite: Option<&Suite>,
        found: &mut Diagnostics,
    ) -> Option<Sampler> {
        let Self { project, options, .. } = *self;
        let tools = self.tools.load(project, config, found).await;
        if config.model_by_provider.is_empty() && config.app.is_none() {
            // The config's own check has reported that.
            return None;
        }
        let target = found.take(project.target(config, options.provider.as_deref(), options.model.as_deref()))?;
        let pace = options.pace(&target);
        // Preparing to record creates a folder, which a suite with mistakes should not leave behind.
        let may_open_recordings = found.errors.is_empty() || options.replies == ReplySource::Replay;
        let replies = found.take(options.replies(project, suite.filter(|_| may_open_recordings), &target, &pace));
        let suite = suite?;
        let tools = tools?;
        suite.check_needs(tools.as_deref(), found);
        let Some(Some(replies)) = replies else {
            if let Some(flow) = &suite.flow {
                flow.check_tools(tools.as_deref(), found);
            }
            project.helpers(&suite.config, &suite.needs, found);
            return None;
        };
        let model = PacedModel { model: ConnectedModel { target, replies }, pace };
        SamplerParts { project, options, suite, model, tools, side: Side::Candidate }.assemble(found)
    }

    /// Where `--prompt-version` is given to several suites, it was most likely meant for one of them.
    fn point_to_the_suite_flag(&self, config: &SuiteConfig, found: &mut Diagnostics) {
        let (Some(version), true) = (&self.options.prompt_version, self.spans_suites) else { return };
        let Some(prompt_id) = &config.prompt_id else { return };
        let Ok(folder) = self.project.prompt_folder(prompt_id, &mut Diagnostics::default()) else { return };
        let Err(missing_version) = folder.find(version) else { return };
        if let Some(problem) = found.errors.iter_mut().find(|problem| **problem == missing_version) {
            problem.hint = Some("choose the suite that has it, with `--suite`".to_owned());
        }
    }

    fn report_path(&self, config: &SuiteConfig, sampler: &Sampler, lane: &str) -> PathBuf {
        if let Some(out) = &self.options.out {
            return report_in(out, &config.id, self.spans_suites);
        }
        let time = timestamp().replace([':', '.'], "-");
        let variant =
            if lane.is_empty() { sampler.model().target.provider.clone() } else { lane.replace(['/', '.'], "-") };
        let name = format!("{time}-{}-{}.json", file_name_for(&config.id), file_name_for(&variant));
        self.project.resolve(&self.project.config.reporting.out_dir).join(name)
    }
}

/// Missing where the run is no shard, or where none of the shards has a case of this suite.
fn shard_record(suite: &Suite, selection: &Selection) -> Result<Option<ShardRecord>, Problem> {
    let Some(part) = selection.shard else { return Ok(None) };
    let cases_hash = suite.dataset.fingerprint(selection)?;
    Ok(cases_hash.map(|cases_hash| ShardRecord { part, cases_hash }))
}

/// A suite's report, where `given` may be the file or the folder that holds one for each suite.
pub(crate) fn report_in(given: &Path, suite_id: &str, is_one_of_several: bool) -> PathBuf {
    let is_folder = is_one_of_several || given.is_dir() || given.to_string_lossy().ends_with(std::path::is_separator);
    if is_folder { given.join(format!("{}.json", file_name_for(suite_id))) } else { given.to_owned() }
}

/// Plans suites as another commit has them: with that commit's prompt, model, tools, cases and checks.
pub(crate) struct BasePlanner<'a> {
    options: &'a RunOptions,
    tools: ToolLoader,
    apps: StartedApps,
}

impl<'a> BasePlanner<'a> {
    pub(crate) fn new(options: &'a RunOptions) -> Self {
        Self { options, tools: ToolLoader::default(), apps: StartedApps::default() }
    }

    /// The plan shares the candidate's recordings and its pace. `base` has to be the same in every call.
    pub(crate) async fn plan(
        &mut self,
        candidate: &Plan,
        base: &Project,
        config: &SuiteConfig,
        found: &mut Diagnostics,
    ) -> Option<Plan> {
        let options = self.options;
        let mut suite = base.load_suite(config, None, &candidate.selection, found)?;
        if let Some(app) = suite.config.app.as_mut().filter(|app| app.is_deployment()) {
            // The address in the base's config is that of whatever is deployed there today.
            let todays_app = candidate.suite.config.app.as_ref();
            let url = todays_app.and_then(|app| app.baseline_url.clone());
            app.url = Some(found.take(url.ok_or_else(|| Problem::new("its app is a `url` without `start`")))?);
        }
        let tools = self.tools.load(base, config, found).await?;
        // A provider that this change brings in is held against the one that it replaces.
        let asked_for = base.target(config, options.provider.as_deref(), options.model.as_deref());
        let target = found.take(asked_for.or_else(|_| base.target(config, None, None)))?;
        let model = found.take(PacedModel::of(&candidate.sampler).beside(target, base, options))?;
        let parts = SamplerParts { project: base, options, suite: &suite, model, tools, side: Side::Baseline };
        let sampler = parts.assemble(found)?;
        let setup = found.take(setup_of(base, &suite, &sampler))?;
        let plan = candidate.aside("baseline", suite, setup, sampler).measured_like(candidate);
        if found.errors.is_empty() {
            found.take(self.apps.check(&plan, options).await)?;
        }
        Some(plan)
    }
}
