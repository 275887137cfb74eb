//! Answers that a person has labelled, to hold a judge against. Their file is in any format of a dataset.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::export_names::plain;
use super::table::{FALSE, TRUE};
use super::{Case, Dataset, Row};
use crate::error::Problem;
use crate::json;
use crate::text::{choose_from, clip};

pub(crate) struct LabelledAnswer {
    pub(crate) case: Case,
    pub(crate) output: Value,
    /// By the name of a judge. A row need not have one for each.
    pub(crate) labels: IndexMap<String, GivenLabel>,
    /// The row's other keys, which may hold what a judge reads besides the output, such as `toolCalls`.
    pub(crate) others: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(untagged)]
pub(crate) enum GivenLabel {
    Verdict(bool),
    Number(f64),
}

impl Dataset {
    /// Each row as a labelled answer, or what is wrong with it. `judges` are the names that a label may have.
    pub(crate) fn labelled_answers(
        &self,
        judges: &[&str],
    ) -> Result<impl Iterator<Item = Result<LabelledAnswer, Problem>>, Problem> {
        // A table's row has no key for an empty cell, and an empty answer is one that a judge may well get wrong.
        let has_output_column = self.is_table && self.rows()?.any(|row| row.is_ok_and(|row| output_in(&row).is_some()));
        Ok(self.rows()?.map(move |row| {
            let mut row = row?;
            if has_output_column && output_in(&row).is_none() {
                row.fields.insert("output".to_owned(), "".into());
            }
            let line = row.line;
            self.labelled_answer(row, judges).map_err(|problem| problem.at(&self.path, line))
        }))
    }

    fn labelled_answer(&self, row: Row, judges: &[&str]) -> Result<LabelledAnswer, Problem> {
        let no_output = || Problem::new("the row has no `output`").hint("give the answer to judge");
        let output = output_in(&row).ok_or_else(no_output)?.clone();
        let Row { line, mut fields } = row;
        let mut labels = IndexMap::new();
        for (name, written) in written_labels(&fields, judges)? {
            let judge = judges.iter().find(|judge| **judge == name);
            let judge =
                judge.or_else(|| judges.iter().find(|judge| plain(judge) == plain(&name))).ok_or_else(|| {
                    let problem = Problem::new(format!("the suite has no judge `{}`", clip(&name, 80)));
                    problem.hint(choose_from(&name, judges.iter().copied()))
                })?;
            if !written.is_null() {
                labels.insert((*judge).to_owned(), read_label(judge, &written)?);
            }
        }
        let others = fields.clone();
        // Several answers to one case may be labelled, so ids need not differ, and need not be there.
        fields.entry("caseId").or_insert_with(|| format!("line {line}").into());
        Ok(LabelledAnswer { case: self.unwritten_case(Row { line, fields })?, output, labels, others })
    }
}

fn output_in(row: &Row) -> Option<&Value> {
    row.fields.iter().find(|(key, _)| plain(key) == "output").map(|(_, output)| output)
}

/// The keys under `labels`. A table has them as columns, with or without `labels.` before the name.
fn written_labels(fields: &Map<String, Value>, judges: &[&str]) -> Result<Vec<(String, Value)>, Problem> {
    let mut labels = Vec::new();
    for (key, value) in fields {
        match key.split_once('.') {
            Some((first, name)) if plain(first) == "labels" => labels.push((name.trim().to_owned(), value.clone())),
            None if plain(key) == "labels" => {
                let parsed = value.as_str().and_then(|text| json::parse(text).ok());
                let Value::Object(named) = parsed.unwrap_or_else(|| value.clone()) else {
                    let hint = r#"name each judge, as in "labels": {"polite": true}"#;
                    return Err(Problem::new("`labels` is not an object").hint(hint));
                };
                labels.extend(named);
            }
            _ if judges.iter().any(|judge| plain(judge) == plain(key)) => labels.push((key.clone(), value.clone())),
            _ => {}
        }
    }
    Ok(labels)
}

fn read_label(judge: &str, written: &Value) -> Result<GivenLabel, Problem> {
    let word = json::to_text(written).trim().to_lowercase();
    if let Some(number) = word.replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite()) {
        // Adding zero turns -0 into 0.
        Ok(GivenLabel::Number(number + 0.0))
    } else if TRUE.contains(&word.as_str()) || word == "pass" {
        Ok(GivenLabel::Verdict(true))
    } else if FALSE.contains(&word.as_str()) || word == "fail" {
        Ok(GivenLabel::Verdict(false))
    } else {
        let problem = Problem::new(format!("the label for `{judge}` is `{}`", clip(&word, 40)));
        Err(problem.hint("write true, false or a number, or leave it empty"))
    }
}
