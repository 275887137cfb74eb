//! One suite at several models and versions of its prompt, side by side.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::Serialize;

use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::error::{Diagnostics, Error, ErrorKind, Problem};
use crate::gate::Spent;
use crate::project::Project;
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
        ([], _) => vec![(None, None)],
        _ => targets.iter().map(|(provider, model)| (Some(provider), model.as_ref())).collect(),
    };
    let versions: Vec<Option<&String>> =
        if versions.is_empty() { vec![None] } else { versions.iter().map(Some).collect() };
    let mut plans: Vec<Plan> = Vec::new();
    for ((provider, model), version) in
        targets.iter().flat_map(|target| versions.iter().map(move |version| (*target, *version)))
    {
        let options = RunOptions {
            provider: provider.cloned(),
            model: model.cloned(),
            prompt_version: version.cloned(),
            is_one_of_many: true,
            ..options.clone()
        };
        let planned = run::plan_some(project, named, &[suite], &options, found).await;
        plans
            .extend(planned.into_iter().filter(|new| plans.iter().all(|old| old.lane != new.lane)).collect::<Vec<_>>());
    }
    if plans.len() == 1 && found.errors.is_empty() {
        let problem = Problem::new(format!("there is nothing to compare `{}` with", suite.id));
        found.error(problem.hint("give `--target PROVIDER:MODEL` or `--prompt-version` twice or more"));
    }
    plans
}

/// Runs the plans of one suite. A column that cannot run, as when its model is retired, leaves the others standing.
pub(crate) async fn compare(project: &Project, plans: Vec<Plan>, control: &Control) -> Option<Comparison> {
    let suite = plans.first()?.sampler.suite.clone();
    let (mut columns, mut errors, mut spent, mut replayed) = (Vec::new(), Vec::<Error>::new(), Spent::default(), false);
    for plan in plans {
        let (mut column, budget) = (Column::of(&plan), plan.sampler.budget.clone());
        let is_over = |error: &Error| error.kind() == ErrorKind::Interrupted || budget.refusal().is_some();
        if !errors.last().is_some_and(is_over) {
            let error = match plan.run(project, control).await {
                Ok(finished) => {
                    let lost = finished.report.head.summary.samples.no_evidence;
                    column.fill(&finished);
                    spent = spent.plus(Spent::of(&finished.report.head.summary));
                    replayed |= finished.report.head.replayed;
                    finished.stopped.or_else(|| outage(lost, column.pass_rate.of))
                }
                Err(error) => Some(error),
            };
            column.complete = error.is_none();
            errors.extend(error.map(|error| error.about(&column.name())));
        }
        columns.push(column);
    }
    let ranked = || columns.iter().enumerate().filter(|(_, column)| column.complete && column.pass_rate.of > 0);
    let cost = |column: &Column| column.cost_per_sample_usd.unwrap_or(f64::INFINITY);
    let share = |column: &Column| column.interval.map_or(0.0, |interval| interval.estimate);
    let best = ranked()
        .min_by(|(_, a), (_, b)| share(b).total_cmp(&share(a)).then(cost(a).total_cmp(&cost(b))))
        .map(|(at, _)| at);
    let priced = ranked().filter(|(_, column)| column.cost_per_sample_usd.is_some());
    let cheapest = priced
        .min_by(|(_, a), (_, b)| cost(a).total_cmp(&cost(b)).then(share(b).total_cmp(&share(a))))
        .map(|(at, _)| at);
    if let Some(best) = best {
        // The best is picked after the fact, so each column has in effect been held against all the others.
        let level = ALPHA / ranked().count().max(2) as f64;
        let rival: HashMap<_, _> =
            columns[best].samples.iter().map(|(key, number, passed)| ((*key, *number), *passed)).collect();
        for (_, column) in columns.iter_mut().enumerate().filter(|(at, column)| *at != best && column.complete) {
            let pairs = column
                .samples
                .iter()
                .filter_map(|(key, number, passed)| Some((*rival.get(&(*key, *number))?, *passed)));
            let paired: Paired = pairs.collect();
            let p_value = paired.p_value();
            column.against_best =
                paired.change().map(|change| Gap { paired, change, p_value, measurably_worse: p_value <= level });
        }
    }
    let differences = differences(&columns, &suite.dataset);
    Some(Comparison { suite_id: suite.config.id, columns, best, cheapest, differences, spent, replayed, errors })
}

/// The cases that are left after a large outage may well be the easy ones.
fn outage(lost: u32, answered: u32) -> Option<Error> {
    let problem = Problem::new(format!("an outage took {lost} of its {} samples", lost + answered));
    (lost * 9 > answered).then(|| Error::new(ErrorKind::Inconclusive, problem.hint("`--resume` asks for those again")))
}

fn differences(columns: &[Column], dataset: &crate::dataset::Dataset) -> Vec<Difference> {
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
    let names = dataset.names(&rates.keys().copied().collect::<HashSet<_>>());
    let difference = |(key, (case_id, line))| Some(Difference { case_id, line, rates: rates.remove(&key)? });
    let mut all: Vec<Difference> = names.into_iter().filter_map(difference).collect();
    all.sort_by_key(|case| (std::cmp::Reverse(spread(&case.rates)), case.line, case.case_id.clone()));
    all
}

impl Column {
    fn of(plan: &Plan) -> Self {
        let target = &plan.sampler.target;
        Self {
            provider: target.provider.clone(),
            model: target.identity.model.clone(),
            prompt_version: plan.sampler.suite.prompt.version.clone(),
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
        let (pass, samples) = (finished.report.head.summary.first_pass, finished.outcomes());
        self.samples = samples.filter_map(|(key, number, outcome)| Some((key, number, outcome.passed()?))).collect();
        self.pass_rate = pass.samples.rate();
        self.interval = self.pass_rate.interval();
        // A model that turns every request down costs nothing, and is not the cheapest for that.
        self.cost_per_sample_usd =
            pass.cost_usd.filter(|_| finished.report.head.summary.calls > 0).and_then(|sum| pass.mean(sum));
        self.latency_ms = pass.mean(pass.latency_ms as f64);
        self.report = Some(crate::error::shown(&finished.report.path));
    }

    pub(crate) fn name(&self) -> String {
        format!("{}:{} v{}", self.provider, self.model, self.prompt_version)
    }
}
