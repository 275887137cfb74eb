//! One suite's gate, from its first sample to its verdict.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::detail::Evidence;
use super::draws::{Source, Sources};
use super::first_pass::{self, Baseline};
use super::kept::Kept;
use super::procedure::{self, Provenance};
use super::{GateOptions, Origin, Rule, Verdict};
use crate::error::{Error, Problem, Result};
use crate::git::Checkout;
use crate::project::Project;
use crate::report::{Cases, DEFAULT_ALPHA, EditedInput, Outcome, Report, Row, Standing};
use crate::run::{Control, Finished, Plan, Run};
use crate::text;

pub(crate) struct Contest {
    pub(crate) plan: Plan,
    /// A report that stands for the candidate's first pass.
    pub(super) given: Option<Report>,
    pub(super) rival: Rival,
    /// What views call the rival.
    pub(crate) name: String,
    /// This suite's share of the budget for false alarms.
    pub(super) alpha: f64,
}

/// What the candidate is held against.
pub(super) enum Rival {
    /// The suite is new.
    None,
    Unusable {
        cause: String,
        lockfile: Option<PathBuf>,
    },
    Stored {
        report: Box<Report>,
        again: Result<Box<Plan>, Problem>,
    },
    Base(Box<BaseSide>),
}

pub(super) struct BaseSide {
    pub(super) plan: Plan,
    pub(super) kept: Option<Kept>,
    pub(super) commit: String,
    pub(super) shares_model: bool,
    /// A lockfile that has changed since.
    pub(super) lockfile: Option<PathBuf>,
    /// The files that the plan reads.
    pub(super) _checkout: Arc<Checkout>,
}

impl Contest {
    /// An edit of the prompt against the prompt as it is, of which `report` is a run.
    pub(crate) fn of_edit((plan, current): (Plan, Plan), report: Report) -> Self {
        let rival = Rival::Stored { report: report.into(), again: Ok(current.into()) };
        Self { plan, given: None, rival, name: "current".to_owned(), alpha: DEFAULT_ALPHA }
    }

    /// The baseline's side, or why it cannot be asked.
    pub(crate) fn old_side(&self) -> Result<&Plan, Problem> {
        let cause = match &self.rival {
            Rival::Base(base) => return Ok(&base.plan),
            Rival::Stored { again: Ok(plan), .. } => return Ok(plan),
            Rival::Stored { again: Err(problem), .. } => &problem.message,
            Rival::Unusable { cause, .. } => cause,
            Rival::None => "it does not have this suite",
        };
        Err(Problem::new(format!("`{}` cannot be asked: {cause}", self.name)))
    }

    /// The sides that still have to run every case.
    pub(crate) fn first_passes(&self) -> impl Iterator<Item = &Plan> {
        let base = match &self.rival {
            Rival::Base(base) if base.kept.as_ref().and_then(Kept::open).is_none() => Some(&base.plan),
            _ => None,
        };
        base.into_iter().chain(self.given.is_none().then_some(&self.plan))
    }

    /// Draws what the verdict needs. Whatever stops that is in the verdict, and what was paid for is saved.
    pub(crate) async fn hold(&self, project: &Project, options: &GateOptions, control: &Control) -> Verdict {
        let began = Instant::now();
        let mut verdict = Verdict::of_plan(&self.plan, project);
        verdict.fail_on.clone_from(&options.fail_on);
        verdict.rival = Some(self.name.clone());
        if let Err(error) = self.fill(&mut verdict, project, options, control).await {
            verdict.stopped.get_or_insert(error);
        }
        verdict.spent.duration_ms = began.elapsed().as_millis() as u64;
        verdict.decide();
        verdict
    }

    async fn fill(
        &self,
        verdict: &mut Verdict,
        project: &Project,
        options: &GateOptions,
        control: &Control,
    ) -> Result<()> {
        let sides = (project, &self.plan);
        let mut source = None;
        let baseline = first_pass::of_baseline(&self.rival, &self.name, sides, &mut source, control).await;
        let mut baseline = match baseline {
            Ok(baseline) => baseline,
            Err(error) => {
                finish(source, None, verdict).await?;
                return Err(error);
            }
        };
        let repeat = self.given.as_ref().and_then(|given| given.head.repeat).unwrap_or(self.plan.repeat);
        let mut sources = Sources::new(Source::new(Run::start(project, self.plan.clone())?, repeat), control);
        sources.baseline = source;
        verdict.baseline =
            baseline.as_ref().map(|baseline| Origin { head: baseline.head.clone(), from: Some(baseline.from) });
        let stopped = self.draw(verdict, baseline.as_mut(), &mut sources, project, options, control).await.err();
        if stopped.is_none() && options.rule == Rule::Confirm {
            self.explain(verdict, baseline.as_ref(), &sources);
        }

        let Sources { candidate, baseline: asked, removed, .. } = sources;
        let candidate = finish(Some(candidate), stopped, verdict).await;
        let (asked, removed) = (finish(asked, None, verdict).await?, finish(removed, None, verdict).await?);
        let candidate = candidate?;
        let own = self.given.as_ref().or(candidate.as_ref().map(|finished| &finished.report));
        if let Some(report) = own {
            (verdict.candidate, verdict.report) = (report.head.clone(), Some(report.path.clone()));
        }
        if let Some(error) = candidate.as_ref().and_then(|finished| finished.stopped.clone()) {
            verdict.rows.clear();
            return Err(error);
        }
        let stored = baseline.and_then(|baseline| baseline.report);
        let evidence = Evidence {
            candidate: readable(&self.given).into_iter().chain(readable(&candidate)).collect(),
            baseline: readable(&asked).into_iter().chain(readable(&stored)).collect(),
            removed: readable(&removed),
            base_dataset: match &self.rival {
                Rival::Base(base) => Some(&base.plan.sampler.suite.dataset),
                _ => None,
            },
        };
        Ok(verdict.list(&evidence, options.depth)?)
    }

    async fn draw(
        &self,
        verdict: &mut Verdict,
        baseline: Option<&mut Baseline>,
        sources: &mut Sources<'_>,
        project: &Project,
        options: &GateOptions,
        control: &Control,
    ) -> Result<()> {
        let edited_input =
            if options.rule == Rule::Strict { EditedInput::SameCase } else { EditedInput::RemovedAndAdded };
        let from = baseline.as_ref().map(|baseline| baseline.from);
        let rows = &mut verdict.rows;
        *rows = match &self.given {
            Some(given) => Baseline::pair_with(baseline, &given.briefs, edited_input),
            None => {
                let run = &sources.candidate.run;
                run.pass(0..self.plan.repeat, control).await?;
                Baseline::pair_with(baseline, &run.briefs(), edited_input)
            }
        };
        if let Rival::Base(base) = &self.rival {
            first_pass::of_removed(rows, base, (project, &self.plan), sources, control).await?;
        }
        if options.rule == Rule::Strict {
            rows.iter_mut().for_each(|row| row.standing = row.strict_standing());
            return Ok(());
        }
        sources.serve(rows);
        let broad = procedure::decide(rows, from.unwrap_or(Provenance::Fresh), self.alpha, sources).await?;
        verdict.broad = from.map(|_| broad);
        Ok(())
    }

    /// Says what limited the procedure.
    fn explain(&self, verdict: &mut Verdict, baseline: Option<&Baseline>, sources: &Sources) {
        let cause = |error: &Error| error.problems()[0].message.clone();
        if let Some(gap) = sources.gap.get() {
            let problem = Problem::new(format!("the recordings lack samples that the gate needs: {}", cause(gap)));
            verdict.notes.push(problem.hint("run the same command with `--record` in place of `--replay`"));
        }
        let spent = self.plan.sampler.budget.refusal();
        let faults = || sources.all().into_iter().flatten().filter_map(|source| source.fault.get());
        match spent.as_ref().filter(|spent| faults().any(|fault| cause(fault) == **spent)) {
            Some(spent) => verdict.notes.push(Problem::new(spent).hint("`--resume` goes on from here")),
            None => verdict.notes.extend(sources.candidate.fault.get().map(|fault| fault.problems()[0].clone())),
        }
        let Some(baseline) = baseline else { return };
        let fault = sources.baseline.as_ref().and_then(|source| source.fault.get().map(cause));
        let fault = fault.filter(|cause| Some(cause) != spent.as_ref());
        if let Some(cause) = fault.or(baseline.unaskable.as_ref().map(|problem| problem.message.clone())) {
            verdict.notes.push(Problem::new(format!(
                "`{}` cannot be asked again, so a case that only weakens may go unseen: {cause}",
                self.name
            )));
        }
        let rows = || verdict.rows.iter();
        let is_masked = |row: &&Row| {
            row.baseline
                .zip(row.candidate)
                .is_some_and(|(before, now)| (before.first, now.first) == (Outcome::Error, Outcome::Fail))
        };
        let masked = rows().filter(is_masked).count();
        if masked > 0 && baseline.from != Provenance::Stored && self.plan.sampler.suite.config.has_tools() {
            let message = format!(
                "{} ended in an error on `{}`, and so could not get worse",
                text::count(masked, "failing case"),
                self.name
            );
            let hint = "if its tools need files that git ignores, compare with a file from `promptmgr baseline save`";
            verdict.notes.push(Problem::new(message).hint(hint));
        }
        if rows().all(|row| row.baseline_rate().passed == 0) {
            let problem = Problem::new("no case passes on the baseline, so none could get worse");
            verdict.notes.push(problem.hint("save it again once some do"));
        }
        let has_one_sample = verdict.rows.iter().all(|row| row.baseline.is_none_or(|seen| seen.tally.total() <= 1));
        let rests_on_it =
            baseline.unaskable.is_some() || verdict.rows.iter().any(|row| row.standing == Standing::Broken);
        if baseline.from == Provenance::Stored && has_one_sample && rests_on_it {
            let problem = Problem::new(
                "the baseline has one sample a case, so a case that rarely passes can raise a false alarm",
            );
            verdict.notes.push(problem.hint("`promptmgr baseline save` stores three, and the prompt"));
        }
    }
}

/// Ends a run, and counts what it took.
async fn finish(source: Option<Source>, stopped: Option<Error>, verdict: &mut Verdict) -> Result<Option<Finished>> {
    let Some(Source { run, .. }) = source else { return Ok(None) };
    let finished = run.finish(stopped).await?;
    verdict.count(&finished);
    Ok(Some(finished))
}

fn readable<T: Cases>(cases: &Option<T>) -> Option<&dyn Cases> {
    cases.as_ref().map(|cases| cases as _)
}
