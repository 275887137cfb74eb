//! Offers a run's answers to be labelled, as `calibrate --label` does. Nothing of what the judge said of one goes with it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::dataset::{CaseKey, GivenLabel};
use crate::error::Diagnostics;
use crate::json;
use crate::render::calibration::figures;
use crate::run::calibration::{Judge, Labelling, UnlabelledAnswer, judges_of, usual_labels_path};
use crate::server::Refusal;
use crate::studio::{Result, Studio};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct LabellingSheet {
    suite: String,
    /// The file that the labels go to.
    path: String,
    next: Option<AnswerToLabel>,
    /// How many answers lack a label, with that one.
    left: usize,
    /// For each judge, its name and the lines that `calibrate` prints.
    agreement: Vec<(String, Vec<(String, String)>)>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct AnswerToLabel {
    key: CaseKey,
    case_id: String,
    /// The input, what the judges read besides, and the output, each with its name.
    parts: Vec<(String, String)>,
    questions: Vec<LabelQuestion>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct LabelQuestion {
    judge: String,
    rubrics: Vec<String>,
    /// Without one, the label is yes or no.
    scale: Option<u32>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct AnswerLabels {
    key: CaseKey,
    /// By the name of the judge.
    labels: IndexMap<String, GivenLabel>,
}

pub(in crate::studio) enum LabelEdit {
    Add(AnswerLabels),
    /// The labels that were added last, which are of this case.
    TakeBack(CaseKey),
}

impl AnswerToLabel {
    fn new(answer: &UnlabelledAnswer) -> Self {
        let mut parts = vec![("input".to_owned(), answer.case.input.clone())];
        parts.extend(answer.others.iter().map(|(name, value)| (name.clone(), json::to_text(value))));
        parts.push(("output".to_owned(), json::to_text(&answer.output)));
        let question = |judge: &Judge| LabelQuestion {
            judge: judge.name().to_owned(),
            rubrics: judge.leaves().into_iter().filter_map(|leaf| leaf.rubric_for(answer.case)).collect(),
            scale: judge.scale(),
        };
        Self {
            key: answer.case.key(),
            case_id: answer.case.id.clone(),
            parts,
            questions: answer.judges.iter().map(question).collect(),
        }
    }
}

fn append(labelling: &Labelling, judges: &[Judge], given: &AnswerLabels) -> Result<()> {
    let is_it = |answer: &UnlabelledAnswer| answer.case.key() == given.key;
    let answer = labelling.answers(judges).find(|answer| answer.as_ref().map_or(true, is_it));
    let answer = answer.ok_or_else(|| Refusal::because("this answer has its labels already"))??;
    let mut labels = IndexMap::new();
    for judge in &answer.judges {
        if let Some(label) = given.labels.get(judge.name()) {
            labels.insert(judge.name(), judge.fitted(*label).map_err(Refusal::because)?);
        }
    }
    if labels.is_empty() { Ok(()) } else { Ok(labelling.append(answer, &labels)?) }
}

impl Studio {
    /// Makes the edit, and then offers the next answer after those that were `skipped`.
    pub(in crate::studio) fn label(
        &self,
        run: CaseKey,
        edit: Option<LabelEdit>,
        skipped: usize,
    ) -> Result<LabellingSheet> {
        let project = self.project()?;
        let report = self.report(&project, run)?;
        let suite = project.suite(report.suite_id())?;
        let mut found = Diagnostics::default();
        let grader = project.load_grader(suite, &mut found);
        let grader = found.finish(grader)?;
        let judges = judges_of(&project, suite, &grader)?;
        let path = usual_labels_path(&project, suite);
        let open = || Labelling::new(&project, suite, Some(&report.head.started_at), &judges, &path);
        match edit {
            Some(LabelEdit::Add(given)) => append(&open()?, &judges, &given)?,
            Some(LabelEdit::TakeBack(key)) => Labelling::take_back(&path, key)?,
            None => {}
        }
        let labelling = open()?;
        let mut unlabelled = labelling.answers(&judges);
        let left = unlabelled.len().saturating_sub(skipped);
        let next = unlabelled.nth(skipped).transpose()?.as_ref().map(AnswerToLabel::new);
        let agreement =
            judges.iter().map(|judge| (judge.name().to_owned(), figures(&labelling.agreement_of(*judge)))).collect();
        Ok(LabellingSheet { suite: suite.id.clone(), path: project.relative(&path), next, left, agreement })
    }
}
