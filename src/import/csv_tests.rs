//! Reads a table of tests, whose columns are variables unless their names start with two underscores.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::folders::{FILE_SCHEME, is_code, read_text, split_function};
use super::item::{Item, Place};
use super::lazy_regex::LazyRegex;
use crate::error::Problem;
use crate::files::line_of;

/// A cell that starts with none of these kinds of assertion is a text that the output has to equal.
const KINDS: &str = "agent-rubric answer-relevance bleu classifier contains contains-all contains-any contains-html \
    contains-json contains-sql contains-xml context-faithfulness context-recall context-relevance \
    conversation-relevance cost equals factuality finish-reason g-eval gleu guardrails icontains icontains-all \
    icontains-any is-html is-json is-refusal is-sql is-valid-function-call is-valid-openai-function-call \
    is-valid-openai-tools-call is-xml javascript latency levenshtein llm-rubric meteor model-graded-closedqa \
    model-graded-factuality moderation perplexity perplexity-score pi python regex rouge-l rouge-n rouge-s ruby \
    search-rubric similar similar:cosine similar:dot similar:euclidean skill-used starts-with tool-call-f1 webhook \
    word-count";

/// In a table, these have a threshold of 0.75 unless the cell gives one.
const KINDS_WITH_A_THRESHOLD: [&str; 7] = [
    "answer-relevance",
    "context-faithfulness",
    "context-recall",
    "context-relevance",
    "cost",
    "latency",
    "levenshtein",
];

/// Each row as the test that it would be in YAML.
pub(super) fn read(path: &Path) -> Result<Vec<Item>, Problem> {
    let text = read_text(path)?;
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    let line_at = |position: Option<&csv::Position>| {
        let start = position.map_or(0, |position| position.byte() as usize);
        let blank_lines = text.get(start..).unwrap_or_default().bytes().take_while(|byte| *byte == b'\n').count();
        line_of(&text, start + blank_lines)
    };
    let malformed = |cause: csv::Error| {
        Problem::new("this row does not have as many cells as the header")
            .at(path, line_at(cause.position()))
            .hint("put the header first, commas between cells, and quotes around a cell that has a comma")
    };
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().map_err(malformed)?.clone();
    if let Some(separator) = [';', '\t', '|'].into_iter().find(|it| header.len() == 1 && header[0].contains(*it)) {
        let problem = Problem::new(format!("the columns are separated by {separator:?}, and promptfoo reads commas"));
        return Err(problem.at(path, 1).hint("save the table with commas"));
    }
    let is_a_slip = |name: &&str| {
        name.starts_with('_')
            && !name.starts_with("__expected")
            && name.trim_start_matches('_').to_lowercase().starts_with("expected")
    };
    if let Some(name) = header.iter().map(str::trim).find(is_a_slip) {
        let problem = Problem::new(format!("the column `{name}` would be a variable, and check nothing"));
        return Err(problem.at(path, 1).hint("call it `__expected`"));
    }
    let mut tests = Vec::new();
    for row in reader.records() {
        let row = row.map_err(malformed)?;
        let place = Place::new(path, line_at(row.position()));
        tests.push(Item::of(test_of(header.iter().map(str::trim).zip(&row)), &place));
    }
    Ok(tests)
}

fn test_of<'a>(cells: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    static THRESHOLD_COLUMN: LazyRegex = LazyRegex::new(r"^__config:__expected(\d*):threshold$");
    let mut test = json!({"vars": {}, "options": {}, "metadata": {}});
    let mut assertions = Vec::new();
    let mut shared_keys = Map::new();
    let mut thresholds = Vec::new();
    for (column, cell) in cells {
        let number = || cell.trim().parse::<f64>().ok();
        match column {
            _ if !column.starts_with("__") => test["vars"][column] = cell.into(),
            _ if cell.trim().is_empty() => {}
            _ if column.starts_with("__expected") => assertions.push(assertion_in(cell.trim())),
            "__description" | "__providerOutput" => test[&column[2..]] = cell.into(),
            "__prefix" | "__suffix" => test["options"][&column[2..]] = cell.into(),
            "__threshold" => test["threshold"] = number().into(),
            "__metric" => shared_keys.extend([("metric".to_owned(), cell.into())]),
            _ if let Some(key) = column.strip_prefix("__metadata:") => match key.strip_suffix("[]") {
                Some(key) => test["metadata"][key] = cell.split(',').map(str::trim).collect(),
                None => test["metadata"][key] = cell.into(),
            },
            _ if let Some(found) = THRESHOLD_COLUMN.captures(column) => {
                thresholds.push((found[1].parse::<usize>().unwrap_or(1).saturating_sub(1), number()));
            }
            _ => test["vars"][column] = cell.into(),
        }
    }
    for (position, threshold) in thresholds {
        if let Some(assertion) = assertions.get_mut(position) {
            assertion["threshold"] = threshold.into();
        }
    }
    for assertion in assertions.iter_mut().filter_map(Value::as_object_mut) {
        assertion.extend(shared_keys.clone());
    }
    test["assert"] = assertions.into();
    test
}

/// The assertion that a cell such as `not-contains: sorry` or `similar(0.9): Hello` stands for.
fn assertion_in(cell: &str) -> Value {
    static FORM: LazyRegex =
        LazyRegex::new(r"(?s)^(not-)?(similar:(?:cosine|dot|euclidean)|[a-z1-]+)(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?$");
    let (file, _) = split_function(cell);
    if cell.starts_with(FILE_SCHEME) && is_code(Path::new(file)) {
        return json!({"type": if file.ends_with(".py") { "python" } else { "javascript" }, "value": cell});
    }
    let equality = json!({"type": "equals", "value": cell});
    let Some(found) = FORM.captures(cell) else { return equality };
    let value = found.get(4).map(|value| value.as_str().trim());
    let kind = match &found[2] {
        "fn" | "eval" if value.is_some() => "javascript",
        "grade" if value.is_some() => "llm-rubric",
        kind if KINDS.split(' ').any(|known| known == kind) => kind,
        _ => return equality,
    };
    let usual_threshold = match kind {
        "similar" => Some(0.8),
        _ => KINDS_WITH_A_THRESHOLD.contains(&kind).then_some(0.75),
    };
    let threshold = found.get(3).and_then(|number| number.as_str().parse::<f64>().ok()).or(usual_threshold);
    let negation = found.get(1).map_or("", |not| not.as_str());
    json!({"type": format!("{negation}{kind}"), "value": value, "threshold": threshold})
}
