//! Asks the judges about each labelled answer.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::Value;

use super::labels_file::{check_labels, value_at};
use super::{Judge, JudgeAgreement, Rating, judges_of};
use crate::check::{Grader, Measured, Output};
use crate::config::{HelperModel, SuiteConfig};
use crate::dataset::{Dataset, LabelledAnswer, Needs};
use crate::error::{Diagnostics, Error, Problem, Result};
use crate::json;
use crate::lock::lock;
use crate::model::Bill;
use crate::model::store::{Asking, Draw, Replies};
use crate::project::Project;
use crate::report::{Paid, Spent, Summary};
use crate::run::consultation::{Advisers, Consultation, Submission, Ungraded};
use crate::run::limits::SamplingLimits;
use crate::run::{Control, RunEvent, RunOptions, schedule};
use crate::subject::ConnectedModel;
use crate::text::clip_words;

const MAX_EXCERPT: usize = 300;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Calibration {
    pub(crate) suite_id: String,
    pub(crate) provider: String,
    pub(crate) model: String,
    pub(crate) judges: Vec<JudgeAgreement>,
    pub(crate) spent: Spent,
    #[serde(skip)]
    pub(crate) labels_path: PathBuf,
    #[serde(skip)]
    pub(crate) stopped: Option<Error>,
}

/// A suite's judges and a file of labels, checked and ready. Nothing has been paid for yet.
pub(crate) struct CalibrationPlan {
    suite_id: String,
    grader: Arc<Grader>,
    unwrap_json: bool,
    labels: Dataset,
    judge: ConnectedModel,
    limits: SamplingLimits,
    /// The labels in the file. Each takes a call, unless a judge has several rubrics.
    pub(crate) ratings: usize,
}

impl CalibrationPlan {
    /// The `provider` and the `model` of the options are the judge's.
    pub(crate) fn new(
        project: &Project,
        config: &SuiteConfig,
        labels_path: PathBuf,
        options: &RunOptions,
        found: &mut Diagnostics,
    ) -> Option<Self> {
        let suite = project.load_suite_without_cases(config, None, found)?;
        let judges = found.take(judges_of(project, config, &suite.grader))?;
        if !labels_path.is_file() {
            let problem = Problem::new("there is no such file of labels").in_file(&labels_path);
            found.error(problem.hint("make one with `promptmgr calibrate --label`, or name it in `--labels`"));
            return None;
        }
        let labels = project.cases_in(labels_path, config).with_own_names(None);
        let ratings = check_labels(&labels, &judges, found);

        let chosen = SuiteConfig { judge: chosen_judge(config, options), ..config.clone() };
        let [target, _] = project.helpers(&chosen, &Needs { judged: 1, ..Needs::default() }, found);
        let target = target.filter(|_| found.errors.is_empty())?;
        let pace = options.pace(&target);
        let replies = found.take(options.replies(project, Some(&suite), &target, &pace))??;
        Some(Self {
            suite_id: config.id.clone(),
            grader: Arc::clone(&suite.grader),
            unwrap_json: config.unwrap_json,
            labels,
            judge: ConnectedModel { target, replies },
            limits: SamplingLimits { pace, budget: Arc::clone(&options.budget), instances: usize::MAX },
            ratings,
        })
    }

    pub(crate) async fn run(self, control: &Control) -> Calibration {
        let began = std::time::Instant::now();
        let judges = Judge::all_of(&self.grader);
        let names: Vec<&str> = judges.iter().map(|judge| judge.name()).collect();
        let ratings = Mutex::new(Vec::new());
        let summary = Mutex::new(Summary::of_nothing());
        let rate_all = async {
            let (this, judges, ratings, summary) = (&self, &judges, &ratings, &summary);
            let jobs = self.labels.labelled_answers(&names)?.map(|answer| async move {
                let rated = this.rate(&answer?, judges, summary).await?;
                lock(ratings).extend(rated);
                Ok(())
            });
            schedule(jobs, || self.limits.samples_at_once(), control).await
        };
        (control.emit)(RunEvent::SearchStarted { name: &format!("{}, calibrating", self.suite_id) });
        let mut stopped = rate_all.await.err();
        (control.emit)(RunEvent::StageEnded);
        if let Replies::Record(_, recorder) = &self.judge.replies {
            stopped = stopped.or(recorder.finish().err().map(Into::into));
        }

        let mut ratings = std::mem::take(&mut *lock(&ratings));
        ratings.sort_by_key(|(_, rating)| rating.line);
        let of_judge = |name: &&str| {
            let own: Vec<Rating> =
                ratings.extract_if(.., |(judge, _)| judge == name).map(|(_, rating)| rating).collect();
            (!own.is_empty()).then(|| JudgeAgreement::of(name, own))
        };
        let spent = Spent { duration_ms: began.elapsed().as_millis() as u64, ..Spent::of(&lock(&summary)) };
        Calibration {
            suite_id: self.suite_id.clone(),
            provider: self.judge.target.provider.clone(),
            model: self.judge.target.identity.model.clone(),
            judges: names.iter().filter_map(of_judge).collect(),
            spent,
            labels_path: self.labels.path.clone(),
            stopped,
        }
    }

    async fn rate<'a>(
        &self,
        answer: &LabelledAnswer,
        judges: &[Judge<'a>],
        summary: &Mutex<Summary>,
    ) -> Result<Vec<(&'a str, Rating)>> {
        self.limits.check_budget()?;
        let text = json::to_text(&answer.output);
        let output = match &answer.output {
            Value::String(text) => Output::read(text, self.unwrap_json),
            value => Output::of(value.clone()),
        };
        let root = |name: &str| value_at(answer, name);
        // Stored replies are found again where rows have been added or moved.
        let case = format!("{:016x}", json::digest(&format!("{}\0{text}", answer.case.input)));
        let draw = Draw { case, series: "labelled".to_owned(), sample: 0, trial: None };
        let asking = Asking::new(draw, None);
        let whole_response = answer.others.get("response");
        let mut consultation = Consultation::new(Submission {
            case: &answer.case,
            output: &output,
            root: &root,
            whole_response,
            asking: &asking,
        });
        let advisers = Advisers { judge: Some(&self.judge), ..Advisers::default() };

        let mut ratings = Vec::new();
        let mut fatal = None;
        for judge in judges {
            let Some(Ok(label)) = answer.labels.get(judge.name()).map(|label| judge.fitted(*label)) else { continue };
            let (said, reason) = match consultation.measure(advisers, |input| judge.measure(input)).await {
                Ok(Measured::Value { value, reason }) => (Some(judge.said(value, label)), reason),
                Ok(Measured::Fault(finding)) | Err(Ungraded::Sample(finding)) => (None, finding.sentence()),
                Ok(Measured::Asks(_)) => continue,
                Err(Ungraded::Suite(problem)) => {
                    fatal = Some(problem);
                    break;
                }
            };
            // Only a disagreement is shown, so only that needs its texts.
            let excerpt =
                |text: &str| if said == Some(label) { String::new() } else { clip_words(text, MAX_EXCERPT).into() };
            let (input, output, reason) = (excerpt(&answer.case.input), excerpt(&text), excerpt(&reason));
            ratings.push((judge.name(), Rating { line: answer.case.line, label, judge: said, reason, input, output }));
        }
        let account = asking.settle();
        let paid = Paid { model: account.paid, ..Paid::default() };
        self.limits.count_sample(paid);
        lock(summary).charge(account.all, Bill::default(), paid);
        if let Some(problem) = fatal {
            return Err(problem.into());
        }
        self.judge.replies.end_sample(&asking);
        Ok(ratings)
    }
}

fn chosen_judge(suite: &SuiteConfig, options: &RunOptions) -> Option<HelperModel> {
    let own = suite.judge.as_ref();
    let provider = options.provider.as_ref().or(own.map(|own| &own.provider))?.clone();
    let model = options.model.as_ref().or(own.map(|own| &own.model))?.clone();
    // Each provider spells its parameters in its own way.
    let params = own.filter(|own| own.provider == provider).map(|own| own.params.clone()).unwrap_or_default();
    Some(HelperModel { provider, model, params })
}
