//! Runs the base's code with some of a change laid on it, for an app or a prompt that is built in code.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use tokio::sync::{Mutex, OnceCell};

use super::changed_files::{ChangedFiles, has_only_checks_in_tools};
use super::changed_settings::{self, ChangedSetting, SuiteSettings};
use crate::check::FindingKind;
use crate::config::document::Document;
use crate::config::environment::Environment;
use crate::dataset::Case;
use crate::error::{Diagnostics, Error, Problem, Result};
use crate::explain::inquiry::Trials;
use crate::files::real;
use crate::git::{TrialFile, TrialTree};
use crate::json;
use crate::project::Project;
use crate::report::{Observation, Outcome, Sample};
use crate::review::{Hunk, SettingChange};
use crate::run::{BasePlanner, Control, Experiment, Plan, RunOptions, Sampler};

/// A candidate that crashes only now and then gets this many samples to show it.
const SAMPLES_OF_THE_CANDIDATE: u32 = 3;

/// Where the old side of some code comes from, and what its trials are planned with.
pub(crate) struct GitSide<'a> {
    pub(crate) today: &'a Project,
    pub(crate) commit: &'a str,
    pub(crate) name: &'a str,
    pub(crate) options: &'a RunOptions,
    /// The files that the command writes, which are no part of the change.
    pub(crate) outputs: &'a [PathBuf],
}

/// All that differs between the two sides. The search knows each by a position: first the settings, then the hunks.
pub(super) struct CodeChange<'a> {
    side: &'a GitSide<'a>,
    candidate: &'a Plan,
    settings: Vec<ChangedSetting>,
    files: ChangedFiles,
    hunks: Vec<Hunk>,
    settings_of_base: SuiteSettings,
    environment_of_base: Environment,
    /// The trials take turns at it, so only one has processes at any time.
    stage: Mutex<Stage<'a>>,
    /// Why each of these variants does not start, which holds for every case.
    start_failures: RefCell<HashMap<Vec<usize>, String>>,
}

struct Stage<'a> {
    tree: TrialTree<'a>,
    /// The variant that the tree holds.
    running: Option<(Vec<usize>, Sampler)>,
}

impl<'a> CodeChange<'a> {
    pub(super) fn between(side: &'a GitSide<'a>, candidate: &'a Plan) -> Result<Self, Problem> {
        let tree = TrialTree::of(side.today, side.commit, side.name)?;
        let files = ChangedFiles::of(side.today, candidate, &tree, side.outputs)?;
        let (base, former) = tree.base_suite(&candidate.suite.config)?;
        let suite_ids = (former.id.as_str(), candidate.suite_id());
        Ok(Self {
            side,
            candidate,
            settings: changed_settings::between(base, side.today, suite_ids, has_only_checks_in_tools(candidate)),
            hunks: files.suspected.iter().flat_map(|file| file.hunks.clone()).collect(),
            files,
            settings_of_base: SuiteSettings::of(base, former),
            environment_of_base: base.environment.clone(),
            stage: Mutex::new(Stage { tree, running: None }),
            start_failures: RefCell::default(),
        })
    }

    pub(super) fn settings(&self) -> Vec<SettingChange> {
        self.settings.iter().map(|setting| setting.shown.clone()).collect()
    }

    pub(super) fn hunks(&self) -> &[Hunk] {
        &self.hunks
    }

    fn hunk_at(&self, position: usize) -> Option<&Hunk> {
        self.hunks.get(position.checked_sub(self.settings.len())?)
    }

    /// Ends the last trial's processes.
    pub(super) async fn end(&self) {
        self.stage.lock().await.end_trial().await;
    }

    /// Recordings file a trial's replies under this, so it follows from nothing but the change's own words.
    fn name_of(&self, variant: &[usize]) -> String {
        let words = |position: &usize| match self.settings.get(*position) {
            Some(setting) => serde_json::json!(setting.shown.what),
            None => serde_json::json!(self.hunk_at(*position).map(|it| (&it.path, it.line, &it.removed, &it.added))),
        };
        let all_words: serde_json::Value = variant.iter().map(words).collect();
        format!("blame-{:016x}", json::digest(&all_words.to_string()))
    }

    /// The sampler of a variant, which serves until the stage is next used. The inner error says why it does not start.
    async fn start(&self, stage: &mut Stage<'a>, variant: &[usize]) -> Result<Result<Sampler, String>> {
        if let Some((_, sampler)) = stage.running.as_ref().filter(|(running, _)| running == variant) {
            return Ok(Ok(sampler.clone()));
        }
        stage.end_trial().await;
        stage.tree.lay_out(&self.files_of(variant))?;
        let project = self.project_of(variant, &stage.tree)?;
        let mut found = Diagnostics::default();
        let config = project.suite(self.candidate.suite_id())?;
        let plan = BasePlanner::new(self.side.options).plan(self.candidate, &project, config, &mut found).await;
        let sampler = plan.map(|plan| plan.in_own_lane(&self.name_of(variant)).sampler);
        match sampler {
            Some(sampler) if found.errors.is_empty() => {
                stage.running = Some((variant.to_vec(), sampler.clone()));
                Ok(Ok(sampler))
            }
            unsound => {
                if let Some(sampler) = unsound {
                    sampler.subject.shut_down().await;
                }
                Ok(Err(found.errors.first().map(|problem| stage.tree.describe(problem)).unwrap_or_default()))
            }
        }
    }

    fn files_of(&self, variant: &[usize]) -> Vec<(&Path, TrialFile)> {
        let mut files: Vec<_> = self.files.of_the_test.iter().map(|path| (&**path, TrialFile::AsToday)).collect();
        let mut first_position = self.settings.len();
        for file in &self.files.suspected {
            let content = file.with(|hunk| variant.binary_search(&(first_position + hunk)).is_ok());
            files.extend(content.map(|content| (&*file.path, content)));
            first_position += file.hunks.len();
        }
        files
    }

    /// Today's config in the trial's tree, with the base's values for the settings that the variant does not have.
    fn project_of(&self, variant: &[usize], tree: &TrialTree) -> Result<Project, Problem> {
        let today = self.side.today;
        let mut settings = SuiteSettings::of(today, &self.candidate.suite.config);
        for (position, setting) in self.settings.iter().enumerate() {
            if !variant.contains(&position) {
                setting.take_back(&mut settings, &self.settings_of_base);
            }
        }
        let SuiteSettings { mut config, suite } = settings;
        config.suites = vec![suite];
        let dot_env = real(&today.root.join(".env"));
        let has_new_dot_env = variant.iter().filter_map(|at| self.hunk_at(*at)).any(|hunk| hunk.file == dot_env);
        let environment = if has_new_dot_env { &today.environment } else { &self.environment_of_base };
        Ok(Project {
            root: tree.place_of(&real(&today.root))?,
            config,
            document: Document { file: today.document.file.clone(), root: today.document.root.clone() },
            environment: environment.clone(),
            key_commands: today.key_commands.clone(),
            lender: Some(today.root.clone()),
            relocation: Some(tree.relocation()?.clone()),
        })
    }
}

impl Stage<'_> {
    async fn end_trial(&mut self) {
        if let Some((_, sampler)) = self.running.take() {
            sampler.subject.shut_down().await;
        }
    }
}

/// Real samples of a case, under variants of the code.
pub(super) struct CodeOnCase<'a, 'change> {
    change: &'a CodeChange<'change>,
    experiment: &'a Experiment,
    control: &'a Control,
    case: &'a Case,
    /// Whether each variant's sample number 0 passed, or why the variant is no evidence.
    first_samples: RefCell<HashMap<Vec<usize>, Result<bool, String>>>,
    crash_of_candidate: OnceCell<Option<Crash>>,
}

impl<'a, 'change> CodeOnCase<'a, 'change> {
    pub(super) fn new(
        change: &'a CodeChange<'change>,
        experiment: &'a Experiment,
        control: &'a Control,
        case: &'a Case,
    ) -> Self {
        let (first_samples, crash_of_candidate) = Default::default();
        Self { change, experiment, control, case, first_samples, crash_of_candidate }
    }

    async fn first_sample(&self, variant: &[usize]) -> Result<Result<bool, String>> {
        if let Some(cause) = self.change.start_failures.borrow().get(variant) {
            return Ok(Err(cause.clone()));
        }
        // Trials that do not start draw no sample, where a signal would otherwise be noticed.
        if self.control.cancel.is_cancelled() {
            return Err(Error::interrupted());
        }
        let mut stage = self.change.stage.lock().await;
        let sampler = match self.change.start(&mut stage, variant).await? {
            Ok(sampler) => sampler,
            Err(cause) => {
                // An app that calls a model as it starts may only have met the end of the budget.
                self.change.candidate.sampler.limits.check_budget()?;
                self.change.start_failures.borrow_mut().insert(variant.to_vec(), cause.clone());
                return Ok(Err(cause));
            }
        };
        let sample = self.experiment.draw_whole(&sampler, self.case, 0).await?;
        let Some((crash, message)) = Crash::of(&sample) else { return Ok(Ok(has_passed(&sample))) };
        if self.crash_of_candidate().await?.as_ref() == Some(&crash) {
            return Ok(Ok(false));
        }
        Ok(Err(stage.tree.describe(&Problem::new(message))))
    }

    async fn crash_of_candidate(&self) -> Result<&Option<Crash>> {
        let look = async || {
            let sampler = self.change.candidate.in_own_lane("blame-candidate").sampler;
            let mut crash = None;
            for number in 0..SAMPLES_OF_THE_CANDIDATE {
                let sample = self.experiment.draw_whole(&sampler, self.case, number).await?;
                crash = Crash::of(&sample).map(|(crash, _)| crash);
                // A wrong answer shows that the candidate fails in another way.
                if !has_passed(&sample) {
                    break;
                }
            }
            sampler.subject.shut_down().await;
            Ok(crash)
        };
        self.crash_of_candidate.get_or_try_init(look).await
    }
}

impl Trials for CodeOnCase<'_, '_> {
    async fn obstacle(&self, variant: &[usize]) -> Result<Option<String>> {
        if let Some(known) = self.first_samples.borrow().get(variant) {
            return Ok(known.clone().err());
        }
        let first = self.first_sample(variant).await?;
        self.first_samples.borrow_mut().insert(variant.to_vec(), first.clone());
        Ok(first.err())
    }

    async fn draw(&self, variant: &[usize], mut numbers: Range<u32>) -> Result<Vec<bool>> {
        let mut passed = Vec::new();
        let first = self.first_samples.borrow().get(variant).cloned();
        if let (Some(Ok(first)), true) = (first, numbers.contains(&0)) {
            passed.push(first);
            numbers.start = 1;
        }
        if numbers.is_empty() {
            return Ok(passed);
        }
        let mut stage = self.change.stage.lock().await;
        let started = self.change.start(&mut stage, variant).await?;
        let sampler =
            started.map_err(|cause| Problem::new(format!("a trial that ran before does not start: {cause}")))?;
        for sample in join_all(numbers.map(|number| self.experiment.draw_whole(&sampler, self.case, number))).await {
            passed.push(has_passed(&sample?));
        }
        Ok(passed)
    }

    fn are_adjacent(&self, first: usize, second: usize) -> bool {
        let hunks = self.change.hunk_at(first).zip(self.change.hunk_at(second));
        hunks.is_some_and(|(first, second)| first.file == second.file && first.line.abs_diff(second.line) <= 1)
    }
}

fn has_passed(sample: &Sample) -> bool {
    Observation::of(sample).passed() == Some(true)
}

/// Tells one way of crashing from another by the names of its exceptions, since paths and lines differ between trials.
#[derive(PartialEq)]
struct Crash(BTreeSet<String>);

impl Crash {
    fn of(sample: &Sample) -> Option<(Self, &str)> {
        let finding = sample.findings.first().filter(|_| sample.outcome == Outcome::Error)?;
        if !matches!(finding.kind, FindingKind::App | FindingKind::Tool) {
            return None;
        }
        let words = finding.message.split(|c: char| !c.is_alphanumeric());
        let exceptions = words.filter(|word| word.ends_with("Error") || word.ends_with("Exception"));
        Some((Self(exceptions.map(str::to_owned).collect()), &finding.message))
    }
}
