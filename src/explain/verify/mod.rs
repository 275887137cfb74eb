//! Has a model propose edits of a prompt, and offers those that prove to help. `docs/explain.md` has the method.

mod edit;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use serde::Serialize;
use serde_json::json;

use super::SuggestOptions;
use super::advice::Failures;
use super::ask::{self, Proposal, Question};
use super::inquiry::{Inquiry, OnCase, ProofResult};
use crate::dataset::{Case, CaseKey};
use crate::error::{Diagnostics, Error, ErrorKind, Problem, Result, shown};
use crate::gate::{self, Against, GateOptions, SuiteGate};
use crate::model::store::{Asking, Draw, Replies};
use crate::project::{Part, Project, PromptFolder, Target};
use crate::report::Side;
use crate::report::Spent;
use crate::report::{CaseReport, Outcome, PairedCase, Report, first_pairs};
use crate::review::Decision;
use crate::run::{self, Control, Experiment, Plan, RunOptions};
use crate::stats::Paired;
use crate::text::timestamp;

/// One in this many failing cases is kept from the model.
const HELD_OUT: usize = 3;
const MAX_A_ROUND: usize = 3;
/// The most cases on which an edit's gain is put to the proof.
const MAX_PROOFS: usize = 5;

pub(crate) struct VerifyOptions {
    pub(crate) suggest: SuggestOptions,
    pub(crate) run: RunOptions,
    pub(crate) rounds: u32,
}

/// It has the keys of [`Suggestions`](super::Suggestions).
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Verification {
    generated_at: String,
    pub(crate) suite_id: String,
    provider: String,
    model: String,
    pub(crate) prompt_version: String,
    /// The version, or else the file.
    #[serde(skip)]
    pub(crate) label: String,
    pub(crate) written_by: Option<String>,
    pub(crate) failing_cases: usize,
    /// The most helpful first.
    pub(crate) suggestions: Vec<Offer>,
    pub(crate) rejected: Vec<Rejection>,
    /// The file that `--apply` wrote.
    pub(crate) applied: Option<PathBuf>,
    pub(crate) warnings: Vec<String>,
    pub(crate) spent: Spent,
    pub(crate) replayed: bool,
    #[serde(skip)]
    pub(crate) is_interrupted: bool,
    #[serde(skip)]
    pub(crate) is_finished: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Offer {
    #[serde(flatten)]
    pub(crate) proposal: Proposal,
    /// The first samples of the cases that the model was shown, and of all others.
    pub(crate) seen: Paired,
    pub(crate) unseen: Paired,
    /// Those whose gain fresh samples confirmed.
    pub(crate) confirmed_cases: Vec<String>,
    #[serde(skip)]
    pub(crate) prompt: String,
}

#[derive(Serialize)]
pub(crate) struct Rejection {
    #[serde(flatten)]
    pub(crate) proposal: Proposal,
    pub(crate) reason: &'static str,
}

struct Verifier<'a> {
    project: &'a Project,
    plan: &'a Plan,
    options: &'a VerifyOptions,
    control: &'a Control,
    result: Verification,
}

impl Verification {
    /// Whether the same edit was offered or turned down before.
    fn has_tried(&self, proposal: &Proposal) -> bool {
        let offered = self.suggestions.iter().map(|offer| &offer.proposal);
        let rejected = self.rejected.iter().map(|rejection| &rejection.proposal);
        offered.chain(rejected).any(|earlier| {
            earlier.replaces == proposal.replaces
                && earlier.suggestion.suggested_patch == proposal.suggestion.suggested_patch
        })
    }

    /// One that could not start.
    pub(crate) fn refused(error: &Error) -> Self {
        Self {
            generated_at: timestamp(),
            warnings: error.problems().iter().map(Problem::to_string).collect(),
            ..Self::default()
        }
    }

    /// Writes the best edit, if there is one, as the prompt's next version, or without versions, into its file.
    pub(crate) fn apply(&mut self, project: &Project, plan: &Plan) {
        let Some(best) = self.suggestions.first() else { return };
        if let Some(prompt) = plan.suite.prompt.as_ref().filter(|prompt| prompt.version.is_empty()) {
            match prompt.replace_in_file(&best.prompt) {
                Ok(()) => self.applied = Some(shown(&prompt.path)),
                Err(problem) => self.warnings.push(format!("nothing was written: {problem}")),
            }
            return;
        }
        let folder =
            plan.suite.prompt().and_then(|prompt| project.prompt_folder(&prompt.id, &mut Diagnostics::default()));
        let is_latest = |folder: &PromptFolder| folder.versions.last() == Some(&folder.current);
        if folder.as_ref().is_ok_and(|folder| !is_latest(folder)) {
            let version = &self.prompt_version;
            self.warnings
                .push(format!("nothing was written: the edit is of v{version}, and would undo the newer version"));
            return;
        }
        match folder.and_then(|folder| folder.bump(Part::Patch, Some(&best.prompt))) {
            Ok((_, path)) => self.applied = Some(shown(&path)),
            Err(problem) => self.warnings.push(problem.to_string()),
        }
    }
}

/// The suite's current version, at the model that the report is of. A report that `is_named` by the user must be of it.
pub(crate) async fn plan(
    project: &Project,
    suite_id: Option<&str>,
    (report, is_named): (Option<&Report>, bool),
    options: &RunOptions,
    found: &mut Diagnostics,
) -> Option<Plan> {
    let suite_id = report.map(Report::suite_id).or(suite_id);
    if suite_id.is_none() && project.config.suites.len() > 1 {
        found.error(Problem::new("nothing has been run here yet").hint("choose a suite with `--suite`"));
        return None;
    }
    let (provider, model) = report.map(|report| (report.head.provider.clone(), report.head.model.clone())).unzip();
    let plan = run::plan(project, suite_id, &RunOptions { provider, model, ..options.clone() }, found).await.pop()?;
    found.take(plan.suite.prompt().and_then(|prompt| prompt.require_text("`--verify`")))?;
    let current = plan.setup.prompt.label();
    if let Some(Report { head, path, .. }) = report.filter(|report| report.head.prompt.label() != current) {
        let message = format!("this run is of {}, and edits are made to the current {current}", head.prompt.label());
        let problem = Problem::new(message).in_file(path);
        if is_named {
            found.error(problem.hint("leave `--run` out to have the current version run and mended"));
        } else {
            found.warn(problem.hint("so that one is run first"));
        }
    }
    Some(plan)
}

/// `report` is used if it is of the suite as it stands. What stops the work ends up among the warnings.
pub(crate) async fn verify(
    project: &Project,
    plan: &Plan,
    report: Option<&Path>,
    options: &VerifyOptions,
    control: &Control,
) -> Verification {
    let head = plan.head(project);
    let result = Verification {
        generated_at: timestamp(),
        suite_id: head.suite_id,
        provider: head.provider,
        model: head.model,
        label: head.prompt.label(),
        prompt_version: head.prompt.version,
        replayed: head.replayed,
        ..Verification::default()
    };
    let mut verifier = Verifier { project, plan, options, control, result };
    let stopped = verifier.work(report).await.err();
    let aftermath = run::release(&[&plan.sampler]).await;
    let mut result = verifier.result;
    result.is_finished = stopped.is_none();
    result.is_interrupted = stopped.as_ref().is_some_and(|error| error.kind() == ErrorKind::Interrupted);
    result.warnings.extend(stopped.iter().map(|error| format!("the verification did not finish: {error}")));
    result.warnings.extend(aftermath.all_warnings().iter().map(Problem::to_string));
    let gain = |paired: Paired| i64::from(paired.better) - i64::from(paired.worse);
    result.suggestions.sort_by_key(|offer| (-gain(offer.unseen), -gain(offer.seen), offer.prompt.len()));
    result
}

impl Verifier<'_> {
    fn count(&mut self, spent: Spent) {
        self.result.spent += spent;
    }

    async fn work(&mut self, report: Option<&Path>) -> Result<()> {
        let Self { project, plan, options, .. } = *self;
        let writer = ask::writer(project, &plan.head(project), &options.suggest)?;
        let replies =
            options.run.replies_beside(&plan.sampler.model().replies, project, &writer, &options.run.pace(&writer))?;
        let report = self.first_pass(report).await?;
        let is_failing = |brief: &&crate::report::Brief| {
            brief.observed.first.passed() == Some(false) && brief.labels.known_failure.is_none()
        };
        let mut failing: Vec<CaseKey> = report.briefs.iter().filter(is_failing).map(|brief| brief.key).collect();
        // Keys are hashes, so their order is a shuffle that stays the same.
        failing.sort();
        self.result.failing_cases = failing.len();
        let in_sight: HashSet<CaseKey> =
            failing.iter().enumerate().filter(|(at, _)| at % HELD_OUT != 1).map(|(_, key)| *key).collect();
        let examples = Failures::gather(&report, &|key| in_sight.contains(&key))?.examples;
        let seen = self.cases(|key| examples.iter().any(|case| case.hashed_case_id == key))?;
        if examples.is_empty() {
            return Ok(());
        }
        for round in 0..options.rounds {
            let proposals = self.propose((&writer, &replies), &examples, round).await?;
            self.result.written_by = Some(writer.identity.model.clone());
            if proposals.is_empty() {
                self.result.warnings.push(format!("in round {}, the model's reply held no suggestions", round + 1));
            }
            for proposal in proposals {
                if self.result.has_tried(&proposal) {
                    continue;
                }
                match self.test(&proposal, &report, &seen).await? {
                    Ok(offer) => self.result.suggestions.push(offer),
                    Err(reason) => self.result.rejected.push(Rejection { proposal, reason }),
                }
            }
            if !self.result.suggestions.is_empty() {
                break;
            }
        }
        Ok(())
    }

    async fn first_pass(&mut self, path: Option<&Path>) -> Result<Report> {
        if let Some(report) = path.and_then(|path| gate::open_candidate(path, self.plan, self.project).ok()) {
            return Ok(report);
        }
        let finished = self.plan.clone().run(self.project, self.control).await?;
        self.count(Spent::of(&finished.report.head.summary));
        finished.into_report()
    }

    fn cases(&self, is_wanted: impl Fn(CaseKey) -> bool) -> Result<Vec<Case>> {
        Ok(self.plan.suite.dataset.cases_where(|case| is_wanted(case.key()))?.collect::<Result<_, _>>()?)
    }

    async fn propose(
        &mut self,
        (writer, replies): (&Target, &Replies),
        failures: &[CaseReport],
        round: u32,
    ) -> Result<Vec<Proposal>> {
        self.plan.sampler.limits.check_budget()?;
        let tried = self.result.rejected.iter().map(|Rejection { proposal, reason }| {
            json!({"replaces": proposal.replaces, "suggestedPatch": proposal.suggestion.suggested_patch, "turnedDownBecause": reason})
        });
        let prompt = Some(self.plan.suite.prompt()?.text.as_str());
        let form = &self.plan.setup.prompt.form;
        let question =
            Question { prompt, form, failures, tried: tried.collect(), max: self.options.suggest.max.min(MAX_A_ROUND) };
        let asking = Asking::new(
            Draw {
                case: String::new(),
                series: Side::Candidate.name().to_owned(),
                sample: round,
                trial: Some("suggest".to_owned()),
            },
            None,
        );
        let asked = question.ask(self.project, writer, replies.for_draw(&writer.identity, writer.price(), &asking));
        let answer = self.control.cancel.run_until_cancelled(asked).await;
        replies.end_sample(&asking);
        self.count(Spent { model: asking.settle().paid, ..Spent::default() });
        Ok(answer.ok_or_else(Error::interrupted)??)
    }

    /// The offer, or the reason why the edit is turned down. The cheapest test comes first.
    async fn test(
        &mut self,
        proposal: &Proposal,
        report: &Report,
        seen: &[Case],
    ) -> Result<Result<Offer, &'static str>> {
        let prompt = match edit::apply(proposal, &self.plan.suite)? {
            Ok(prompt) => prompt,
            Err(reason) => return Ok(Err(reason)),
        };
        let name = format!("edit-{:016x}", crate::json::digest(&prompt));
        let is_plain = self.plan.setup.prompt.form.is_plain();
        let Ok(edited) = self.plan.trial_side(&prompt, &name, Side::Candidate, self.project) else {
            return Ok(Err(if is_plain {
                "its `${…}` is not valid"
            } else {
                "the file's syntax is not valid with it"
            }));
        };
        if edited.setup.prompt.form != self.plan.setup.prompt.form {
            return Ok(Err("it changes which files are included"));
        }
        for case in self.plan.cases()? {
            if edited.sampler.fault_in_prompt_for(&case?).is_some() {
                return Ok(Err("the prompt cannot be made for every case with it"));
            }
        }
        if !self.mends_any(&prompt, &name, seen).await? {
            return Ok(Err("it mends none of the cases that it was written for"));
        }
        let options = GateOptions::of_suite(
            &self.result.suite_id,
            Against::Baseline(report.path.clone()),
            self.options.run.clone(),
        );
        let current = self.plan.trial_side(&self.plan.suite.prompt()?.text, &name, Side::Baseline, self.project)?;
        let review =
            SuiteGate::of_edit(edited, current, report.clone()).run(self.project, &options, self.control).await;
        self.count(review.spent());
        if let Some(error) = review.stopped() {
            return Err(error.clone());
        }
        match review.verdict().decision() {
            Some(Decision::Pass) => {}
            Some(Decision::Fail) => return Ok(Err("it makes other cases worse")),
            _ => {
                let outage = || Problem::new("an outage left the gate undecided");
                return Err(review.notes().last().cloned().unwrap_or_else(outage).into());
            }
        }
        let cases = &review.results().cases;
        // The gate lets through a harm that is too thinly spread to prove, which is no reason to offer it.
        let all = first_pairs(cases);
        if all.better <= all.worse {
            return Ok(Err("no more cases got better with it than worse"));
        }
        let is_seen = |paired: &&PairedCase| seen.iter().any(|case| case.key() == paired.key);
        let (of_seen, of_unseen): (Vec<&PairedCase>, Vec<&PairedCase>) = cases.iter().partition(is_seen);
        let gained = of_unseen.iter().chain(&of_seen).filter(|case| case.first_pair() == Some((false, true)));
        let gained: Vec<CaseKey> = gained.map(|case| case.key).take(MAX_PROOFS).collect();
        let confirmed_cases = self.confirm(&prompt, &name, &self.cases(|key| gained.contains(&key))?).await?;
        if confirmed_cases.is_empty() {
            return Ok(Err("fresh samples did not confirm that it helps"));
        }
        let (seen, unseen) = (first_pairs(of_seen), first_pairs(of_unseen));
        Ok(Ok(Offer { proposal: proposal.clone(), seen, unseen, confirmed_cases, prompt }))
    }

    async fn mends_any(&mut self, prompt: &str, name: &str, cases: &[Case]) -> Result<bool> {
        let sampler = self.plan.trial(prompt.to_owned(), format!("{name}-first"))?;
        let experiment = Experiment::start("trying an edit", self.control);
        let observations = join_all(cases.iter().map(|case| experiment.draw(&sampler, case, 0))).await;
        self.count(experiment.end());
        let observations = observations.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(observations.iter().any(|observation| observation.outcome == Outcome::Pass))
    }

    /// The ids of the cases that pass more often with the edit.
    async fn confirm(&mut self, prompt: &str, name: &str, cases: &[Case]) -> Result<Vec<String>> {
        const WITH_THE_EDIT: &[usize] = &[0];
        const WITHOUT_IT: &[usize] = &[];
        let plan = self.plan;
        let sampler_of = |variant: &[usize]| {
            let text = if variant == WITH_THE_EDIT { prompt } else { &plan.suite.prompt()?.text };
            plan.trial(text.to_owned(), format!("{name}-proof-{}", variant.len()))
        };
        let experiment = Experiment::start("confirming an edit", self.control);
        let prove = async |case| {
            let trials = OnCase { experiment: &experiment, case, sampler_of: &sampler_of };
            Inquiry::new(trials).prove(WITH_THE_EDIT, WITHOUT_IT).await
        };
        let proofs = join_all(cases.iter().map(prove)).await;
        self.count(experiment.end());
        let mut confirmed = Vec::new();
        for (case, proof) in cases.iter().zip(proofs) {
            if proof?.result == ProofResult::Shown {
                confirmed.push(case.id.clone());
            }
        }
        Ok(confirmed)
    }
}
