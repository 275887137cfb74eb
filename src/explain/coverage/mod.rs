//! Finds by experiment which of a prompt's rules its suite tests. `docs/explain.md` has the method.

mod layout;
mod probe;
mod rules;

use std::ops::Range;
use std::path::PathBuf;

use futures_util::future::join_all;
use serde::Serialize;

use self::layout::{Layout, PlacedRule};
use super::inquiry::{Inquiry, OnCase, ProofResult};
use crate::dataset::Case;
use crate::error::{Error, Problem, Result};
use crate::files::line_of;
use crate::json;
use crate::model::Usage;
use crate::report::{Mask, Spent};
use crate::run::{Control, Experiment, Plan, release};
use crate::text::{estimated_tokens, quoted_list};

/// A rule that this many cases notice is settled, and is left in for the cases after them.
pub(crate) const ENOUGH: usize = 10;
const WAVE: usize = 16;
const MAX_RULES: usize = 2000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Coverage {
    pub(crate) suite_id: String,
    pub(crate) prompt_version: String,
    /// The version, or else the file.
    #[serde(skip)]
    pub(crate) label: String,
    pub(crate) provider: String,
    pub(crate) model: String,
    #[serde(skip)]
    pub(crate) path: PathBuf,
    #[serde(skip)]
    pub(crate) text: String,
    pub(crate) rules: Vec<Rule>,
    /// The cases that pass with the whole prompt. The others can notice nothing.
    pub(crate) passing_cases: usize,
    pub(crate) other_cases: usize,
    /// Estimates, for one call and for its cost.
    pub(crate) prompt_tokens: u64,
    pub(crate) unnoticed_tokens: u64,
    pub(crate) unnoticed_cost_usd: Option<f64>,
    /// The cases that fail when all unnoticed rules go at once.
    pub(crate) noticed_together: Vec<String>,
    pub(crate) complete: bool,
    pub(crate) spent: Spent,
    pub(crate) replayed: bool,
    #[serde(skip)]
    pub(crate) recording: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) warnings: Vec<Problem>,
    #[serde(skip)]
    pub(crate) stopped: Option<Error>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rule {
    pub(crate) line: usize,
    pub(crate) text: String,
    /// The cases that pass less often without it.
    pub(crate) cases: Vec<String>,
    pub(crate) status: Status,
    pub(crate) tokens: u64,
    #[serde(skip)]
    pub(crate) span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Status {
    Noticed,
    Unnoticed,
    NotSure,
}

/// Refuses a prompt that cannot be taken apart, before any call.
pub(crate) fn check(plan: &Plan) -> Result<(), Problem> {
    let prompt = plan.suite.prompt()?;
    let (message, hint) = match Layout::of(prompt)?.rules.len() {
        0 => ("the prompt has no rules".to_owned(), "write the instructions in it"),
        1..=MAX_RULES => return Ok(()),
        _ => (
            format!("the prompt has more than the limit of {MAX_RULES} rules"),
            "put data in a fence, which is one rule",
        ),
    };
    Err(Problem::new(message).in_file(&prompt.path).hint(hint))
}

pub(crate) async fn measure(plan: &Plan, control: &Control) -> Result<Coverage, Problem> {
    let prompt = plan.suite.prompt()?;
    let layout = Layout::of(prompt)?;
    let target = plan.target();
    let rule = |PlacedRule { text, in_file, .. }: &PlacedRule| Rule {
        line: line_of(&layout.file_text, in_file.start),
        text: text.replace("\r\n", "\n"),
        cases: Vec::new(),
        status: Status::Unnoticed,
        tokens: estimated_tokens(text),
        span: in_file.clone(),
    };
    let mut coverage = Coverage {
        suite_id: plan.suite_id().to_owned(),
        prompt_version: prompt.version.clone(),
        label: plan.setup.prompt.label(),
        provider: target.provider.clone(),
        model: target.identity.model.clone(),
        path: prompt.path.clone(),
        text: layout.file_text.clone(),
        rules: layout.rules.iter().map(rule).collect(),
        passing_cases: 0,
        other_cases: 0,
        prompt_tokens: estimated_tokens(&prompt.text),
        unnoticed_tokens: 0,
        unnoticed_cost_usd: None,
        noticed_together: Vec::new(),
        complete: false,
        spent: Spent::default(),
        replayed: plan.setup.replayed,
        recording: None,
        warnings: Vec::new(),
        stopped: None,
    };
    let experiment = Experiment::start(&format!("{}, coverage", plan.suite_id()), control);
    coverage.stopped = coverage.fill(plan, &layout, &experiment).await.err();
    coverage.complete = coverage.stopped.is_none();
    // A case that was never reached might have noticed.
    for rule in coverage.rules.iter_mut().filter(|rule| rule.status == Status::Unnoticed && !coverage.complete) {
        rule.status = Status::NotSure;
    }
    let tokens =
        coverage.with_status(Status::Unnoticed).map(|rule| rule.tokens).sum::<u64>().min(coverage.prompt_tokens);
    let cost = target.price().and_then(|price| price.of(Usage::new(tokens, 0)).or(Some(0.0)));
    let spent = experiment.end();
    let aftermath = release(&[&plan.sampler]).await;
    let mut warnings = aftermath.all_warnings();
    if !prompt.form.includes.is_empty() {
        let names = quoted_list(prompt.form.includes.keys());
        let problem = Problem::new(format!("the rules in {names} were not tried, since only this file is taken apart"));
        warnings.push(problem.in_file(&prompt.path).hint("to try them, name such a file in a suite's `promptPath`"));
    }
    Ok(Coverage {
        unnoticed_tokens: tokens,
        unnoticed_cost_usd: cost,
        spent,
        warnings,
        recording: aftermath.recording,
        ..coverage
    })
}

impl Coverage {
    pub(crate) fn with_status(&self, status: Status) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.status == status)
    }

    fn positions(&self, holds: impl Fn(&Rule) -> bool) -> Vec<usize> {
        (0..self.rules.len()).filter(|at| holds(&self.rules[*at])).collect()
    }

    async fn fill(&mut self, plan: &Plan, layout: &Layout, experiment: &Experiment) -> Result<()> {
        let suite = &plan.suite;
        let sampler_of = |out: &[usize]| {
            plan.trial(layout.without(out), format!("coverage-{:016x}", json::digest(&format!("{out:?}"))))
        };
        let mut cases: Vec<Case> = plan.cases()?.collect::<Result<_, _>>()?;
        cases.retain(|case| !suite.grader.is_unreviewed(case));
        self.other_cases = suite.selected.len().saturating_sub(cases.len());
        let mut passing = Vec::new();
        for wave in cases.chunks(WAVE) {
            let open = self.positions(|rule| rule.cases.len() < ENOUGH);
            if open.is_empty() {
                break;
            }
            let mut inquiries: Vec<_> =
                wave.iter().map(|case| Inquiry::new(OnCase { experiment, case, sampler_of: &sampler_of })).collect();
            let results = join_all(inquiries.iter_mut().map(|inquiry| probe::needs(inquiry, &open))).await;
            let mut stopped = Ok(());
            for ((case, inquiry), result) in wave.iter().zip(inquiries).zip(results) {
                match result {
                    Ok(Some(needed)) => {
                        for (rule, result) in needed {
                            self.rules[rule].note(case, result);
                        }
                        self.passing_cases += 1;
                        passing.push((case, inquiry));
                    }
                    Ok(None) => self.other_cases += 1,
                    Err(error) => stopped = Err(error),
                }
            }
            stopped?;
        }
        if passing.is_empty() {
            let problem = Problem::new("no case passes with the whole prompt, so none can notice that a rule is gone");
            return Err(problem.hint("`promptmgr run` says why").into());
        }
        let unnoticed = self.positions(|rule| rule.status == Status::Unnoticed);
        if unnoticed.len() < 2 {
            return Ok(());
        }
        // Two rules may stand in for each other, so that neither is missed until both are gone.
        for wave in passing.chunks_mut(WAVE) {
            let results = join_all(wave.iter_mut().map(|(_, inquiry)| probe::shows_loss(inquiry, &unnoticed))).await;
            for ((case, _), result) in wave.iter().zip(results) {
                if result? == ProofResult::Shown {
                    self.noticed_together.push(case.id.clone());
                }
            }
            if self.noticed_together.len() >= ENOUGH {
                break;
            }
        }
        Ok(())
    }
}

impl Mask for Coverage {
    fn mask(&mut self) {
        self.noticed_together.mask();
        for rule in &mut self.rules {
            rule.text.mask();
            rule.cases.mask();
        }
    }
}

impl Rule {
    fn note(&mut self, case: &Case, result: ProofResult) {
        if result == ProofResult::Shown {
            self.cases.push(case.id.clone());
        }
        self.status = if self.cases.is_empty() { Status::NotSure } else { Status::Noticed };
    }
}
