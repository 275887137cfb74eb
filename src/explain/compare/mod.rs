//! One suite at several models and versions of its prompt, side by side.

mod column;
mod ranking;

use std::collections::{HashMap, HashSet};

pub(crate) use column::{Column, Gap, ScoreGap};
use ranking::{Ranking, ranked};
use serde::Serialize;

use crate::config::SuiteConfig;
use crate::dataset::{CaseKey, Dataset};
use crate::error::{Diagnostics, Error, ErrorKind, Problem};
use crate::project::Project;
use crate::report::Spent;
use crate::run::{self, AnswerComparison, Control, JournalledAnswers, Plan, RunOptions};
use crate::setup::ScoreRecord;
use crate::stats::Rate;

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
    /// The cheapest of those that are not measurably worse than the best.
    pub(crate) cheapest_good_enough: Option<usize>,
    #[serde(skip)]
    pub(crate) scores: Vec<ScoreRecord>,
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
    let scores = plans.first()?.setup.measures.scores.clone();
    let has_preferences = scores.iter().any(|score| score.is_preference);
    let mut columns = Vec::new();
    let mut runs = Vec::new();
    let mut errors: Vec<Error> = Vec::new();
    let mut warnings = Vec::new();
    let mut spent = Spent::default();
    let mut replayed = false;
    for plan in plans {
        let mut column = Column::of(&plan);
        let is_budget_spent = plan.sampler.limits.check_budget().is_err();
        let is_over = errors.last().is_some_and(|error| error.kind() == ErrorKind::Interrupted || is_budget_spent);
        let mut answers = None;
        if !is_over {
            let error = match plan.clone().run(project, control).await {
                Ok(finished) => {
                    let head = &finished.report.head;
                    column.fill(&finished);
                    answers = has_preferences.then(|| finished.latest_answers(&plan.lane));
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
        runs.push(answers.map(|answers| (plan, answers)));
    }
    let ranking = Ranking::new(&columns, &scores);
    let mut best = ranking.best_of(&columns);
    if let Some(first_best) = best {
        let mut holding = Holding { ranking: &ranking, scores: &scores, runs: &runs, control, spent: &mut spent };
        match holding.hold_against_the_best(&mut columns, first_best).await {
            Ok(final_best) => best = Some(final_best),
            Err(error) => {
                errors.push(error);
                best = None;
            }
        }
        for (plan, _) in runs.iter().flatten().filter(|_| scores.iter().any(|score| score.is_preference)) {
            warnings.extend(run::release(&[&plan.sampler]).await.all_warnings());
        }
    }
    let cheapest = ranking.cheapest_of(&columns, |_| true);
    let is_good_enough = |column: &Column| !column.is_measurably_worse() && !column.is_undecided();
    let cheapest_good_enough = best.and_then(|_| ranking.cheapest_of(&columns, is_good_enough));
    errors.extend(undecided_scores(&columns));
    errors.extend(name_falls(&mut columns, &suite.dataset).err().map(Error::from));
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
        cheapest_good_enough,
        scores,
        differences,
        spent,
        replayed,
        errors,
        warnings,
    })
}

/// What it takes to hold columns against each other.
struct Holding<'a> {
    ranking: &'a Ranking<'a>,
    scores: &'a [ScoreRecord],
    /// For each column, its answers, where a judge is to compare them.
    runs: &'a [Option<(Plan, JournalledAnswers)>],
    control: &'a Control,
    spent: &'a mut Spent,
}

impl Holding<'_> {
    /// Gives the best. That is another than was thought where the judge clearly prefers one that is no worse otherwise.
    async fn hold_against_the_best(&mut self, columns: &mut [Column], best: usize) -> Result<usize, Error> {
        self.hold_against(columns, best).await?;
        let lead = |column: &Column| {
            let ahead = column.scores_against_best.iter().filter(|gap| self.ranking.is_measurably_ahead(gap));
            ahead.map(|gap| gap.change).reduce(f64::max).filter(|_| !column.is_measurably_worse())
        };
        let leads = ranked(columns).filter_map(|(position, column)| Some((position, lead(column)?)));
        let Some((preferred, _)) = leads.max_by(|(_, a), (_, b)| a.total_cmp(b)) else { return Ok(best) };
        self.hold_against(columns, preferred).await?;
        Ok(preferred)
    }

    async fn hold_against(&mut self, columns: &mut [Column], best: usize) -> Result<(), Error> {
        for position in 0..columns.len() {
            let (mut gap, mut score_gaps) = (None, Vec::new());
            if position != best && columns[position].complete {
                (gap, score_gaps) = self.ranking.gaps(&columns[best], &columns[position]);
                score_gaps.extend(self.preference_gaps(best, position).await?);
            }
            columns[position].against_best = gap;
            columns[position].scores_against_best = score_gaps;
        }
        Ok(())
    }

    async fn preference_gaps(&mut self, best: usize, other: usize) -> Result<Vec<ScoreGap>, Error> {
        let (Some((_, old)), Some((plan, new))) = (&self.runs[best], &self.runs[other]) else { return Ok(Vec::new()) };
        let mut gaps = Vec::new();
        for score in self.scores.iter().filter(|score| score.is_preference) {
            let (preferences, spent) =
                AnswerComparison { score: &score.name, old, new }.on_cases_of(plan, self.control).await;
            *self.spent += spent;
            gaps.push(self.ranking.preference_gap(score, &preferences?));
        }
        Ok(gaps)
    }
}

fn undecided_scores(columns: &[Column]) -> Vec<Error> {
    let mut errors = Vec::new();
    for column in columns {
        for gap in column.scores_against_best.iter().filter(|gap| gap.is_undecided && !gap.measurably_worse) {
            let cause = match gap.preferences {
                Some(counts) if counts.is_blind() => "the judge contradicted itself on most pairs",
                _ => "over a tenth of its pairs could not be measured",
            };
            let problem = Problem::new(format!("`{}` is undecided, since {cause}", gap.name));
            errors.push(Error::new(ErrorKind::Inconclusive, problem).about(&column.name()));
        }
    }
    errors
}

fn name_falls(columns: &mut [Column], dataset: &Dataset) -> Result<(), Problem> {
    let mut gaps: Vec<&mut ScoreGap> = columns.iter_mut().flat_map(|column| &mut column.scores_against_best).collect();
    let names = dataset.names(&gaps.iter().flat_map(|gap| gap.fell_most_keys.clone()).collect())?;
    for gap in &mut gaps {
        gap.fell_most = gap.fell_most_keys.iter().filter_map(|key| Some(names.get(key)?.0.clone())).collect();
    }
    Ok(())
}

/// An error where over a tenth of the samples were lost, since those that are left may well be the easy ones.
fn outage(lost: u32, answered: u32) -> Option<Error> {
    let problem = Problem::new(format!("an outage took {lost} of its {} samples", lost + answered));
    (lost * 9 > answered).then(|| Error::new(ErrorKind::Inconclusive, problem.hint("`--resume` asks for those again")))
}

fn differences(columns: &[Column], dataset: &Dataset) -> Result<Vec<Difference>, Problem> {
    let mut rates: HashMap<CaseKey, Vec<Rate>> = HashMap::new();
    for (at, column) in columns.iter().enumerate() {
        for (key, _, sample) in &column.samples {
            rates.entry(*key).or_insert_with(|| vec![Rate::default(); columns.len()])[at]
                .count(sample.passed() == Some(true));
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
