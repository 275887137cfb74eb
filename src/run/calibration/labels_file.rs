//! Where a suite's labels are, and whether its judges can be held against them.

use std::path::PathBuf;

use serde_json::Value;

use super::Judge;
use crate::check::Output;
use crate::config::SuiteConfig;
use crate::dataset::{Dataset, GivenLabel, LabelledAnswer};
use crate::error::{Diagnostics, Problem};
use crate::json;
use crate::project::{Project, file_name_for};

/// The most mistakes that are listed of one file.
const MAX_LISTED: usize = 50;

/// Beside the suite's dataset.
pub(crate) fn usual_labels_path(project: &Project, suite: &SuiteConfig) -> PathBuf {
    project.resolve(&suite.dataset_path).with_file_name(format!("{}.labels.jsonl", file_name_for(&suite.id)))
}

/// What a path finds under this name in a row. A table has JSON as text.
pub(super) fn value_at(answer: &LabelledAnswer, root: &str) -> Option<Value> {
    match (root, answer.others.get(root)) {
        ("text", None) => Some(json::to_text(&answer.output).into()),
        ("text", Some(text)) => Some(text.clone()),
        (_, Some(Value::String(text))) => Some(Output::read(text, false).value),
        (_, value) => value.cloned(),
    }
}

/// Notes every mistake in the file, and gives the number of its labels.
pub(super) fn check_labels(labels: &Dataset, judges: &[Judge], found: &mut Diagnostics) -> usize {
    let names: Vec<&str> = judges.iter().map(|judge| judge.name()).collect();
    let Some(answers) = found.take(labels.labelled_answers(&names)) else { return 0 };
    let mut count = 0;
    let mut first_labels = vec![None; judges.len()];
    for answer in answers {
        if found.errors.len() >= MAX_LISTED {
            break;
        }
        let Some(answer) = found.take(answer) else { continue };
        for (judge, first) in judges.iter().zip(&mut first_labels) {
            let Some(label) = answer.labels.get(judge.name()) else { continue };
            count += 1;
            let checked = check_label(&answer, *judge, *label, first);
            found.take(
                checked
                    .map_err(|cause| Problem::new(cause).at(&labels.path, answer.case.line).hint("correct this row")),
            );
        }
    }
    if count == 0 && found.errors.is_empty() {
        let hint =
            format!(r#"give each row its `labels`, as in "labels": {{"{}": true}}"#, names.first().unwrap_or(&""));
        found.error(Problem::new("no row has a label").in_file(&labels.path).hint(hint));
    }
    let unlabelled = judges.iter().zip(&first_labels).filter(|(_, first)| first.is_none());
    for (judge, _) in unlabelled.filter(|_| found.errors.is_empty()).collect::<Vec<_>>() {
        let problem = Problem::new(format!("no row has a label for `{}`, so that judge is not tested", judge.name()));
        found.warn(
            problem.in_file(&labels.path).hint("check the name of its column, or use `promptmgr calibrate --label`"),
        );
    }
    count
}

fn check_label(
    answer: &LabelledAnswer,
    judge: Judge,
    label: GivenLabel,
    first: &mut Option<GivenLabel>,
) -> Result<(), String> {
    let name = judge.name();
    let label = judge.fitted(label)?;
    if std::mem::discriminant(first.get_or_insert(label)) != std::mem::discriminant(&label) {
        return Err(format!("the labels for `{name}` mix numbers with true and false"));
    }
    for leaf in judge.leaves() {
        leaf.unfit_for(&answer.case).map_or(Ok(()), Err)?;
        if let Some(place) =
            leaf.places().find(|place| place.root != "output" && value_at(answer, place.root).is_none())
        {
            return Err(format!("`{name}` reads `{place}`, and the row has no `{}`", place.root));
        }
    }
    Ok(())
}
