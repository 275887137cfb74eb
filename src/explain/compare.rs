//! One suite at several models and versions of its prompt, side by side.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::Serialize;

use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::error::{Diagnostics, Error, ErrorKind, Problem};
use crate::project::Project;
use crate::report::Spent;
use crate::run::{self, Control, Finished, Plan, RunOptions};
use crate::stats::{Interval, Paired, Rate};

/// The share of comparisons that may call a column worse than another that is just as good.
const ALPHA: f64 = 0.05;

/// A provider, and a model unless that is the suite's.
pub(crate) type TargetChoice = (String, Option<String>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Comparison {
    pub(crate) suite_id: String,
    pub(crate) columns: Vec<Column>,
    /// Positions among the columns. The cheapest is of those whose price is known.
    pub(crate) best: Option<usize>,
    pub(crate) cheapest: Option<usize>,
    /// The cases that do not pass equally often everywhere.
    pub(crate) differences: Vec<Difference>,
    pub(crate) spent: Spent,
    pub(crate) replayed: bool,
    #[serde(skip)]
    pub(crate) errors: Vec<Error>,
    #[serde(skip)]
    pub(crate) warnings: Vec<Problem>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Column {
    pub(crate) provider: String,
    pub(crate) model: String,
    pub(crate) prompt_version: String,
    /// Whether every sample was drawn. One that is not has no part in the verdict.
    pub(crate) complete: bool,
    pub(crate) pass_rate: Rate,
    pub(crate) interval: Option<Interval>,
    /// Means over its samples.
    pub(crate) cost_per_sample_usd: Option<f64>,
    pub(crate) latency_ms: Option<f64>,
    pub(crate) against_best: Option<Gap>,
    pub(crate) report: Option<PathBuf>,
    /// Whether each sample of each case passed, where it is evidence.
    #[serde(skip)]
    samples: Vec<(CaseKey, u32, bool)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Gap {
    #[serde(flatten)]
    pub(crate) paired: Paired,
    pub(crate) change: Interval,
    pub(crate) p_value: f64,
    pub(crate) measurably_worse: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Difference {
    pub(crate) case_id: String,
    pub(crate) line: usize,
    /// One for each column.
    pub(crate) rates: Vec<Rate>,
}

/// A plan for each target and version. Without either, each of the suite's models is a target.
pub(crate) async fn plan(
    project: &Project,
    named: &[&SuiteConfig],
    suite: &SuiteConfig,
    (targets, versions): (&[TargetChoice], &[String]),
    options: &RunOptions,
    found: &mut Diagnostics,
) -> Vec<Plan> {
    let targets: Vec<(Option<&String>, Option<&String>)> = match (targets, versions) {
        ([], [] | [_]) => suite.model_by_provider.keys().map(|provider| (Some(provider), None)).collect(),
        // Several versions are compared at the suite's usual model.
        ([], _) => vec![(None, None)],
        _ => targets.iter().map(|(provider, model)| (Some(provider), model.as_ref())).collect(),
    };
    let versions: Vec<Option<&String>> =
        if versions.is_empty() { vec![None] } else { versions.iter().map(Some).collect() };
    let mut plans: Vec<Plan> = Vec::new();
    for (provider, model) in targets {
        // An app keeps its own model unless it is given another.
        let model = model.or_else(|| suite.model_by_provider.get(provider?).filter(|_| suite.app.is_some()));
        for version in &versions {
            let options = RunOptions {
                provider: provider.cloned(),
                model: model.cloned(),
                prompt_version: version.cloned(),
                is_one_of_many: true,
                ..options.clone()
            };
            for plan in run::plan_some(project, named, &[suite], &options, found).await {
                // Its workers would otherwise wait, idle, through all the columns and suites before it.
                run::release(&[&plan.sampler]).await;
                if plans.iter().all(|earlier| earlier.lane != plan.lane) {
                    plans.push(plan);
                }
            }
        }
    }
    if plans.len() == 1 && found.errors.is_empty() {
        let problem = Problem::new(format!("there is nothing to compare `{}` with", suite.id));
        found.error(problem.hint("give `--target PROVIDER:MODEL` or `--prompt-version` twice or more"));
    }
    plans
}

/// Runs the plans of one suite. A column that cannot run, as when its model is retired, leaves the others standing.
pub(crate) async fn compare(project: &Project, plans: Vec<Plan>, control: &Control) -> Option<Comparison> {
    let suite = plans.first()?.suite.clone();
    let mut columns = Vec::new();
    let mut errors: Vec<Error> = Vec::new();
    let mut warnings = Vec::new();
    let mut spent = Spent::default();
    let mut replayed = false;
    for plan in plans {
        let mut column = Column::of(&plan);
        let is_budget_spent = plan.sampler.limits.check_budget().is_err();
        let is_over = errors.last().is_some_and(|error| error.kind() == ErrorKind::Interrupted || is_budget_spent);
        if !is_over {
            let error = match plan.run(project, control).await {
                Ok(finished) => {
                    let head = &finished.report.head;
                    column.fill(&finished);
                    spent += Spent::of(&head.summary);
                    replayed |= head.replayed;
                    warnings.extend(finished.warnings.iter().cloned());
                    finished.stopped.clone().or_else(|| outage(head.summary.samples.no_evidence, column.pass_rate.of))
                }
                Err(error) => Some(error),
            };
            column.complete = error.is_none();
            errors.extend(error.map(|error| error.about(&column.name())));
        }
        columns.push(column);
    }
    let best = best_of(&columns);
    let cheapest = cheapest_of(&columns);
    if let Some(best) = best {
        hold_against_the_best(&mut columns, best);
    }
    // What was paid for is shown even where the dataset can no longer be read.
    let differences = differences(&columns, &suite.dataset).unwrap_or_else(|problem| {
        errors.push(problem.into());
        Vec::new()
    });
    Some(Comparison {
        suite_id: suite.config.id,
        columns,
        best,
        cheapest,
        differences,
        spent,
        replayed,
        errors,
        warnings,
    })
}

/// The columns that take part in the ranking, with their positions.
fn ranked(columns: &[Column]) -> impl Iterator<Item = (usize, &Column)> {
    columns.iter().enumerate().filter(|(_, column)| column.complete && column.pass_rate.of > 0)
}

fn higher_pass_rate_first(one: &Column, other: &Column) -> Ordering {
    let share = |column: &Column| column.interval.map_or(0.0, |interval| interval.estimate);
    share(other).total_cmp(&share(one))
}

fn cheaper_first(one: &Column, other: &Column) -> Ordering {
    let cost = |column: &Column| column.cost_per_sample_usd.unwrap_or(f64::INFINITY);
    cost(one).total_cmp(&cost(other))
}

fn best_of(columns: &[Column]) -> Option<usize> {
    let best = ranked(columns).min_by(|(_, a), (_, b)| higher_pass_rate_first(a, b).then(cheaper_first(a, b)));
    best.map(|(position, _)| position)
}

fn cheapest_of(columns: &[Column]) -> Option<usize> {
    let priced = ranked(columns).filter(|(_, column)| column.cost_per_sample_usd.is_some());
    let cheapest = priced.min_by(|(_, a), (_, b)| cheaper_first(a, b).then(higher_pass_rate_first(a, b)));
    cheapest.map(|(position, _)| position)
}

/// Pairs each other column's samples with those of the best, by case and number.
fn hold_against_the_best(columns: &mut [Column], best: usize) {
    // The best is picked after the fact, so each column has in effect been held against all the others.
    let level = ALPHA / ranked(columns).count().max(2) as f64;
    let of_best: HashMap<_, _> =
        columns[best].samples.iter().map(|(key, number, passed)| ((*key, *number), *passed)).collect();
    for (position, column) in columns.iter_mut().enumerate() {
        if position == best || !column.complete {
            continue;
        }
        let mut paired = Paired::default();
        for (key, number, passed) in &column.samples {
            if let Some(best_passed) = of_best.get(&(*key, *number)) {
                paired.count(*best_passed, *passed);
            }
        }
        let p_value = paired.p_value();
        column.against_best =
            paired.change().map(|change| Gap { paired, change, p_value, measurably_worse: p_value <= level });
    }
}

/// An error where over a tenth of the samples were lost, since those that are left may well be the easy ones.
fn outage(lost: u32, answered: u32) -> Option<Error> {
    let problem = Problem::new(format!("an outage took {lost} of its {} samples", lost + answered));
    (lost * 9 > answered).then(|| Error::new(ErrorKind::Inconclusive, problem.hint("`--resume` asks for those again")))
}

fn differences(columns: &[Column], dataset: &crate::dataset::Dataset) -> Result<Vec<Difference>, Problem> {
    let mut rates: HashMap<CaseKey, Vec<Rate>> = HashMap::new();
    for (at, column) in columns.iter().enumerate() {
        for (key, _, passed) in &column.samples {
            rates.entry(*key).or_insert_with(|| vec![Rate::default(); columns.len()])[at].count(*passed);
        }
    }
    let spread = |rates: &[Rate]| {
        let shares = || rates.iter().filter(|rate| rate.of > 0).map(|rate| rate.passed * 1000 / rate.of);
        shares().max().unwrap_or(0) - shares().min().unwrap_or(0)
    };
    rates.retain(|_, rates| spread(rates) > 0);
    let names = dataset.names(&rates.keys().copied().collect::<HashSet<_>>())?;
    let difference = |(key, (case_id, line))| Some(Difference { case_id, line, rates: rates.remove(&key)? });
    let mut all: Vec<Difference> = names.into_iter().filter_map(difference).collect();
    all.sort_by_key(|case| (std::cmp::Reverse(spread(&case.rates)), case.line, case.case_id.clone()));
    Ok(all)
}

impl Column {
    fn of(plan: &Plan) -> Self {
        let target = plan.target();
        Self {
            provider: target.provider.clone(),
            model: target.identity.model.clone(),
            prompt_version: plan.suite.prompt_version().to_owned(),
            complete: false,
            pass_rate: Rate::default(),
            interval: None,
            cost_per_sample_usd: None,
            latency_ms: None,
            against_best: None,
            report: None,
            samples: Vec::new(),
        }
    }

    fn fill(&mut self, finished: &Finished) {
        let pass = finished.report.head.summary.first_pass;
        let observations = finished.observations();
        self.samples =
            observations.filter_map(|(key, number, observed)| Some((key, number, observed.passed()?))).collect();
        self.pass_rate = pass.samples.rate();
        self.interval = self.pass_rate.interval();
        // A model that turns every request down costs nothing, and is not the cheapest for that.
        self.cost_per_sample_usd =
            pass.cost_usd.filter(|_| finished.report.head.summary.calls > 0).and_then(|sum| pass.mean(sum));
        self.latency_ms = pass.mean(pass.latency_ms as f64);
        self.report = Some(crate::error::shown(&finished.report.path));
    }

    pub(crate) fn name(&self) -> String {
        match self.prompt_version.as_str() {
            "" => format!("{}:{}", self.provider, self.model),
            version => format!("{}:{} v{version}", self.provider, self.model),
        }
    }
}
