//! The project's reports, and the run that the studio has started.

pub(super) mod progress;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::progress::Stamp;
pub(super) use self::progress::Started;
use super::evidence::{Evidence, SHIELD};
use super::names::ModelName;
use super::{Result, Studio, aside};
use crate::dataset::CaseKey;
use crate::error::{Diagnostics, ErrorKind, Problem};
use crate::lock::lock;
use crate::project::{Project, PromptFormat};
use crate::render::{prompt_diff, review};
use crate::report::{Head, Report, Sample};
use crate::review::{Depth, Review, SuiteReview};
use crate::run::past_runs::PastCase;
use crate::run::{self, Control, ReplySource, RunEvent, RunOptions, past_runs};
use crate::server::Refusal;
use crate::text::clip;

/// The newest reports that are listed.
const MAX_REPORTS: usize = 300;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct Order {
    suite: String,
    provider: Option<String>,
    model: Option<String>,
    prompt_version: Option<String>,
    #[serde(default)]
    replay: bool,
}

fn id_of(path: &std::path::Path) -> CaseKey {
    CaseKey::of(&crate::files::real(path).to_string_lossy())
}

/// What lists and plots show of a run.
fn outline(Report { path, head, .. }: &Report) -> Value {
    // A gate's further draws are of its suspects, and would skew the rate.
    let (summary, first) = (&head.summary, head.summary.first_pass);
    let (passed, of) = match first.samples.total() {
        0 => (summary.pass as u32, summary.total as u32),
        _ => (first.samples.pass, first.samples.evidence()),
    };
    json!({
        "id": id_of(path),
        "suite": head.suite_id,
        "version": head.prompt.version,
        "label": head.prompt.label(),
        "isApp": head.app_hash.is_some(),
        "model": {"provider": head.provider, "model": head.model},
        "modelVersions": head.model_versions,
        "startedAt": head.started_at,
        "passed": passed,
        "of": of,
        "ungraded": first.samples.total() - first.samples.evidence(),
        "costUsd": first.cost_usd.and_then(|sum| first.mean(sum)),
        "latencyMs": first.mean_latency_ms(),
        "partial": head.partial,
        "filtered": head.filtered,
        "replayed": head.replayed,
    })
}

pub(in crate::studio) fn why_no_thread(project: &Project, head: &Head) -> Option<&'static str> {
    // The suite may have become an app since the run, or the other way round.
    if head.app_hash.is_some() || project.suite(&head.suite_id).is_ok_and(|suite| suite.app.is_some()) {
        return Some("this suite tests an app, which has no prompt that a thread could start from");
    }
    let is_function = head.prompt.form.format == PromptFormat::Function;
    is_function.then_some("this prompt is a function, which has no text that a thread could start from")
}

/// Unmasked while its journal is kept, as in `show`.
pub(in crate::studio) fn past_case(project: &Project, report: &Report, key: CaseKey) -> Result<PastCase, Problem> {
    let name = String::from(key);
    past_runs::unmasked(project, &report.head, &name).map_or_else(|| past_runs::case_in(report.clone(), &name), Ok)
}

impl Studio {
    pub(in crate::studio) fn suites(&self) -> Result<Value> {
        let project = self.project()?;
        let suite = |suite: &crate::config::SuiteConfig| {
            let folder =
                suite.prompt_id.as_ref().and_then(|id| project.prompt_folder(id, &mut Diagnostics::default()).ok());
            json!({
                "id": suite.id,
                "promptId": suite.prompt_id,
                "versions": folder.as_ref().map(|folder| folder.versions.clone()).unwrap_or_default(),
                "current": folder.map(|folder| folder.current),
                "models": suite.model_by_provider,
                "provider": project.target(suite, None, None).ok().map(|target| target.provider),
                "hasFlow": suite.flow_path.is_some(),
                "isApp": suite.app.is_some(),
            })
        };
        Ok(project.config.suites.iter().map(suite).collect())
    }

    pub(in crate::studio) fn case_detail(&self, run: CaseKey, key: CaseKey) -> Result<Value> {
        let project = self.project()?;
        let PastCase { head, case, .. } = past_case(&project, &*self.report(&project, run)?, key)?;
        let sample = |sample: &Sample| {
            let mut shown = json!(sample);
            shown["verdict"] = json!(Evidence::new(&sample.findings, sample.trace.as_ref()));
            shown
        };
        let telling =
            case.telling_sample().and_then(|it| case.samples.iter().position(|sample| std::ptr::eq(it, sample)));
        let samples: Vec<_> = case.samples.iter().map(sample).collect();
        Ok(json!({
            "prompt": head.prompt.text,
            "expected": case.expected,
            "samples": samples,
            "telling": telling,
            "canBeThread": why_no_thread(&project, &head).is_none(),
        }))
    }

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
    pub(in crate::studio) fn history(&self) -> Result<Value> {
        let mut reports = self.reports(&*self.project()?, |_| true)?;
        reports.sort_by(|a, b| b.head.started_at.cmp(&a.head.started_at));
        Ok(reports.iter().map(|report| outline(report)).collect())
    }

    pub(in crate::studio) fn run_cases(&self, id: CaseKey) -> Result<Value> {
        let project = self.project()?;
        let report = self.report(&project, id)?;
        let keys = report.briefs.iter().map(|brief| brief.key).collect();
        let mut names = match project.suite(report.suite_id()) {
            Ok(suite) => project.dataset(suite).names(&keys)?,
            // A report outlives its suite.
            Err(_) => Default::default(),
        };
        let case = |brief: &crate::report::Brief| {
            let (id, rate) = (names.remove(&brief.key).map(|(id, _)| id), brief.observed.tally.rate());
            let outcome = if rate.is_mixed() { json!("flaky") } else { json!(brief.observed.first.outcome) };
            json!({"key": brief.key, "id": id, "outcome": outcome, "passed": rate.passed, "of": rate.of, "tags": brief.labels.tags, "knownFailure": brief.labels.known_failure})
        };
        Ok(json!({"run": outline(&report), "cases": report.briefs.iter().map(case).collect::<Vec<_>>()}))
    }

    /// What `diff` makes of two runs.
    pub(in crate::studio) fn compare_runs(&self, before: CaseKey, now: CaseKey) -> Result<Value> {
        let project = self.project()?;
        let (before, now) = (self.report(&project, before)?, self.report(&project, now)?);
        let whole = Review::of_one(SuiteReview::of_diff(&before, &now, Some(&project), Depth::default())?);
        let [old, new] = [&before, &now].map(|report| report.head.prompt.text.as_deref().unwrap_or_default());
        let lines: Vec<_> = prompt_diff::hunks(old, new, 0)
            .into_iter()
            .flatten()
            .map(|line| json!([line.sign(), line.number, line.text]))
            .collect();
        Ok(
            json!({"before": outline(&before), "now": outline(&now), "prompt": lines, "verdict": review::json::of(&whole, SHIELD)}),
        )
    }

    pub(in crate::studio) fn started(&self) -> Option<Started> {
        lock(&self.runs).latest.clone()
    }

    pub(in crate::studio) fn is_running(&self) -> bool {
        lock(&self.runs).latest.as_ref().is_some_and(|started| started.is_running)
    }

    pub(in crate::studio) fn stop_run(&self) {
        lock(&self.runs).latest.iter().for_each(|started| started.stop.cancel());
    }

    fn update_run(&self, update: impl FnOnce(&mut Started)) {
        lock(&self.runs).latest.as_mut().map(update);
    }

    /// One run at a time. It goes on whether or not a page is open.
    pub(in crate::studio) fn start_run(self: &Arc<Self>, order: Order) -> Result<()> {
        let (project, stop, studio) = (self.project()?, CancellationToken::new(), Arc::clone(self));
        if self.is_running() {
            return Err(Refusal::because("a run is under way; wait for it, or stop it"));
        }
        lock(&self.runs).latest =
            Some(Started { suite: order.suite.clone(), is_running: true, stop: stop.clone(), ..Started::default() });
        tokio::spawn(async move {
            let runner = Arc::clone(&studio);
            let heartbeat = async {
                loop {
                    studio.tell_changed("progress");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            };
            let ended = tokio::select! {
                ended = aside(async move || runner.run(&project, order, stop).await) => ended,
                never = heartbeat => never,
            };
            studio.update_run(|started| {
                (started.is_running, started.error) = (false, ended.err().map(|refusal| refusal.message))
            });
            ["progress", "runs"].into_iter().for_each(|what| studio.tell_changed(what));
        });
        Ok(())
    }

    async fn run(self: Arc<Self>, project: &Project, order: Order, cancel: CancellationToken) -> Result<()> {
        let Order { suite, provider, model, prompt_version, replay } = order;
        let replies = if replay { ReplySource::Replay } else { ReplySource::Live };
        let paces = self.paces.clone();
        let options = RunOptions { provider, model, prompt_version, replies, paces, ..RunOptions::new() };
        let mut found = Diagnostics::default();
        let plans = run::plan(project, Some(&suite), &options, &mut found).await;
        let plan = found.finish(Some(plans))?.pop().ok_or_else(|| Problem::new("there are no cases to run"))?;
        let Head { provider, model, prompt, .. } = plan.head(project);
        self.update_run(|started| {
            (started.version, started.model) = (Some(prompt.version), Some(ModelName { provider, model }));
        });
        let studio = Arc::clone(&self);
        let emit = move |event: RunEvent| match event {
            RunEvent::StageStarted { samples, .. } => studio.update_run(|started| started.total = samples),
            RunEvent::SampleFinished { case, sample } => studio.update_run(|started| {
                let reason = sample.findings.first().map(|finding| clip(&finding.sentence(), 160).into());
                started.done.push((case.to_owned(), sample.outcome, reason));
                started.cost_usd += [sample.cost_usd, sample.grading.cost_usd].into_iter().flatten().sum::<f64>();
            }),
            RunEvent::SearchStarted { .. } | RunEvent::BatchAwaited(_) | RunEvent::StageEnded => {}
        };
        let finished = plan.run(project, &Control { cancel, emit: Arc::new(emit) }).await?;
        self.update_run(|started| started.run = Some(id_of(&finished.report.path)));
        match finished.stopped {
            Some(error) if error.kind() == ErrorKind::Interrupted => Err(Refusal::because(
                "it was stopped; `promptmgr run --resume`, with the same suite, model and version, goes on from there",
            )),
            stopped => stopped.map_or(Ok(()), |error| Err(error.into())),
        }
    }
}
