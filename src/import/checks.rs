//! Turns a test's assertions into a case's checks.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::assertion::{Assertion, SET};
use super::code::{Code, Maker, Reading};
use super::graders::Graders;
use super::lazy_regex::LazyRegex;
use super::nunjucks::javascript_string;
use super::prompts::Source;
use super::remarks::Remarks;
use super::rubrics;
use super::script::Script;
use super::test_cases::TestCase;
use crate::check::{Check, CheckSpec};
use crate::config::document::Document;
use crate::error::Problem;
use crate::files::TextFile;
use crate::json;
use crate::text::clip;

/// A weighted set with a judge in it is spelt out as the groups that reach its threshold, so it has to be small.
const MAX_WEIGHTED_PARTS: usize = 10;

const CONTAINING: [&str; 6] =
    ["contains", "icontains", "contains-all", "icontains-all", "contains-any", "icontains-any"];

/// Writes the checks of one case in one suite.
pub(super) struct CheckWriter<'a, 'b> {
    pub(super) test: &'a TestCase,
    /// With the provider's and the test's transforms.
    pub(super) reading: Reading,
    /// The prompt, and the same as the generated code takes it.
    pub(super) prompt: Option<(&'a Source, &'a Value)>,
    pub(super) graders: &'a mut Graders<'b>,
    pub(super) code: &'a mut Code,
    pub(super) remarks: &'a mut Remarks,
}

impl CheckWriter<'_, '_> {
    /// `gaps` are those of the whole suite. Each gap becomes a check that fails.
    pub(super) fn checks(mut self, gaps: &[Problem]) -> Vec<Value> {
        let mut gaps = [gaps, &self.test.gaps].concat();
        let mut checks = Vec::new();
        let mut by_metric: IndexMap<&str, Vec<Value>> = IndexMap::new();
        for assertion in &self.test.assertions {
            if assertion.weight() == 0.0 {
                self.remarks
                    .note(assertion.place.problem("an assertion with `weight: 0` fails nothing, and is left out"));
                continue;
            }
            match (self.check_of(assertion), &assertion.metric) {
                (Ok(check), Some(metric)) => by_metric.entry(metric).or_default().push(check),
                (Ok(check), None) => checks.push(check),
                (Err(gap), _) => gaps.push(gap),
            }
        }
        for (metric, parts) in by_metric {
            let mut check = group("all", parts);
            check["name"] = metric.into();
            checks.push(check);
        }
        for gap in &gaps {
            self.remarks.gap(gap);
            checks.push(json!({"todo": gap.headline()}));
        }
        if checks.is_empty() {
            let problem = self.test.place.problem("a test without assertions passes with any answer");
            self.remarks.note(problem.hint("give its case some checks"));
            checks.push(json!({"path": "messages", "op": "exists"}));
        }
        checks
    }

    fn check_of(&mut self, assertion: &Assertion) -> Result<Value, Problem> {
        refuse_unfit_value(assertion)?;
        self.refuse_missing_context(assertion)?;
        if assertion.has_value_from_a_file && !assertion.is_code() {
            let problem = "a file that is an assertion's `value` is copied, so a later edit to it is not tested";
            self.remarks.note(assertion.place.problem(problem));
        }
        if assertion.kind == "cost" && self.reading.response_path.is_none() {
            let problem = assertion.place.problem("`cost` needs the model's price, or no run starts");
            self.remarks
                .note(problem.hint("if `promptmgr doctor` does not know it, add it to the provider's `prices`"));
        }
        let check = self.own_check_of(assertion)?;
        let fault = check.as_ref().and_then(fault_in);
        match (check, fault) {
            (Some(check), None) => Ok(check),
            _ if self.runs_as_code(assertion) => Ok(self.function_of(assertion)),
            (_, Some(fault)) => Err(assertion.place.problem(format!("`{}` cannot be used: {fault}", assertion.kind))),
            (None, None) => Err(assertion
                .place
                .problem(format!("this `{}` assertion has no counterpart", clip(&assertion.kind, 60)))
                .hint("put a check in the place of its `todo`, such as a `judge` or a `custom` one")),
        }
    }

    /// A script that looks for something that it is not given might well pass for the lack of it.
    fn refuse_missing_context(&self, assertion: &Assertion) -> Result<(), Problem> {
        static OF_A_MODELS_REPLY: LazyRegex = LazyRegex::new(r"\b(tokenUsage|finishReason|logProbs)\b");
        static OF_THE_CONFIG: LazyRegex =
            LazyRegex::new(r"\b(context\W{1,8}provider|test\W{1,8}(assert|options|threshold))\b");
        let is_of_a_model = self.reading.response_path.is_none();
        for script in assertion.scripts() {
            let of_reply = OF_A_MODELS_REPLY.captures(script.text()).filter(|_| is_of_a_model);
            if let Some(found) = of_reply.or_else(|| OF_THE_CONFIG.captures(script.text())) {
                let problem =
                    assertion.place.problem(format!("this script reads `{}`, which it is not given", &found[0]));
                return Err(
                    problem.hint("write a check in its place; those can read `usage`, `costUsd` and `latencyMs`")
                );
            }
        }
        Ok(())
    }

    /// The check of promptmgr's own that decides alike, if there is one.
    fn own_check_of(&mut self, assertion: &Assertion) -> Result<Option<Value>, Problem> {
        let Assertion { kind, value, threshold, is_negated, .. } = assertion;
        let mut check = match kind.as_str() {
            SET => return self.group_of(assertion),
            kind if CONTAINING.contains(&kind) => {
                let wanted = json::one_or_more(value).iter();
                let mut part = |part: &Value| {
                    let mut check = self.on_text(assertion, "contains", javascript_string(part).into());
                    if kind.starts_with('i') {
                        check["ignoreCase"] = true.into();
                    }
                    check
                };
                group(if kind.ends_with("-any") { "any" } else { "all" }, wanted.map(&mut part).collect())
            }
            "equals" if value.is_object() || value.is_array() => return Ok(None),
            "equals" => self.on_text(assertion, "equals", javascript_string(value).into()),
            "starts-with" => self.on_text(assertion, "regex", format!("^{}", escaped(&json::to_text(value))).into()),
            "regex" if has_another_meaning_here(&json::to_text(value)) => return Ok(None),
            "regex" => self.on_text(assertion, "regex", value.clone()),
            "is-json" => self.on_text(assertion, "isJson", schema_of(assertion)?),
            "contains-json" if has_schema(assertion) => {
                let transform = self.transform_of(assertion, Maker::OutputObjects, "objects");
                json!({"path": "output", "transform": transform, "op": "isJson", "value": list_with(schema_of(assertion)?)})
            }
            "cost" | "latency" => {
                let most = threshold.ok_or_else(|| assertion.place.problem(format!("`{kind}` needs a `threshold`")))?;
                let path = match kind.as_str() {
                    "latency" => "latencyMs",
                    // A custom provider says itself what it cost.
                    _ if self.reading.response_path.is_some() => "response.cost",
                    _ => "costUsd",
                };
                json!({"path": path, "op": "numericRange", "value": {"max": most}})
            }
            // A call that does not fit its tool's schema is an error of the sample anyway.
            "is-valid-openai-tools-call" if self.sees_tool_calls(assertion) => {
                json!({"path": "toolCalls", "op": "length", "value": {"min": 1}})
            }
            "similar" | "similar:cosine" => {
                self.graders.need_embeddings(assertion, self.test, self.remarks)?;
                let mut part = |text: &Value| {
                    let mut check = self.on_text(assertion, "similar", verbatim(&json::to_text(text)));
                    check["threshold"] = threshold.unwrap_or(0.75).into();
                    check
                };
                group("any", json::one_or_more(value).iter().map(&mut part).collect())
            }
            kind if rubrics::KINDS.contains(&kind) => self.judged(assertion)?,
            _ => return Ok(None),
        };
        if *is_negated {
            check["not"] = true.into();
        }
        Ok(Some(check))
    }

    fn judged(&mut self, assertion: &Assertion) -> Result<Value, Problem> {
        let Assertion { kind, place, .. } = assertion;
        if let Some(place) = &self.test.rubric_prompt {
            let problem = place.problem("`rubricPrompt` has no counterpart, since the judge has its own instructions");
            return Err(problem.hint("move what it asks into the rubrics, and import again"));
        }
        if kind.starts_with("context-") && !self.test.variables.values.contains_key("context") {
            return Err(place.problem(format!("`{kind}` needs the variable `context`")));
        }
        let rubric = rubrics::rubric_of(assertion).ok_or_else(|| place.problem(format!("`{kind}` needs a `value`")))?;
        self.graders.need_judge(assertion, self.test, self.remarks)?;
        let problem = place
            .problem("a judge says pass or fail under promptmgr's instructions, and gives no score for a `threshold`");
        self.remarks.note(problem.hint("it may decide a close case otherwise than under promptfoo's"));
        Ok(self.on_text(assertion, "judge", verbatim(&rubric)))
    }

    fn group_of(&mut self, set: &Assertion) -> Result<Option<Value>, Problem> {
        if set.threshold.is_some() && self.runs_as_code(set) {
            return Ok(None);
        }
        let parts: Vec<&Assertion> = set.parts.iter().filter(|part| part.weight() != 0.0).collect();
        let checks = parts.iter().map(|part| self.check_of(part)).collect::<Result<Vec<_>, _>>()?;
        let Some(threshold) = set.threshold else { return Ok(Some(group("all", checks))) };
        if parts.len() > MAX_WEIGHTED_PARTS {
            let message =
                format!("a `threshold` over more than {MAX_WEIGHTED_PARTS} assertions is kept only if all are free");
            return Err(set.place.problem(message));
        }
        let message =
            "under a `threshold` that has a judge, a similarity or a limit below it, each assertion scores 1 or 0";
        self.remarks.note(set.place.problem(message));
        let weights: Vec<f64> = parts.iter().map(|part| part.weight()).collect();
        let all_of = |chosen: Vec<usize>| match chosen.as_slice() {
            [] => json!({"path": "messages", "op": "exists"}),
            _ => group("all", chosen.into_iter().map(|position| checks[position].clone()).collect()),
        };
        Ok(Some(group("any", least_groups_reaching(threshold, &weights).into_iter().map(all_of).collect())))
    }

    /// Whether `runtime/assertions.mjs` can grade it.
    fn runs_as_code(&self, assertion: &Assertion) -> bool {
        refuse_unfit_value(assertion).is_ok()
            && match assertion.kind.as_str() {
                SET => assertion.parts.iter().all(|part| self.runs_as_code(part)),
                "is-json" | "contains-json" => !has_schema(assertion),
                "equals" | "starts-with" | "regex" | "levenshtein" | "word-count" => true,
                "tool-call-f1" => self.sees_tool_calls(assertion),
                kind => CONTAINING.contains(&kind) || assertion.is_code(),
            }
    }

    /// Whether promptfoo's output is the model's own calls. Those in an app's or a transform's output could be others.
    fn sees_tool_calls(&self, assertion: &Assertion) -> bool {
        self.reading.tool_calls_of.is_some() && self.reading.transforms.is_empty() && assertion.transform.is_none()
    }

    fn function_of(&mut self, assertion: &Assertion) -> Value {
        let reading = self.with_context(self.reading.clone(), &assertion.scripts());
        let arguments = [json!(assertion), json!(reading)];
        json!({"op": "custom", "value": self.code.add(Maker::Assertion, &assertion.kind, &arguments, &assertion.place)})
    }

    /// A check on promptfoo's output as text.
    fn on_text(&mut self, assertion: &Assertion, op: &str, value: Value) -> Value {
        let mut check = match self.reading.is_the_text() && assertion.transform.is_none() {
            true => json!({"path": "text", "op": op}),
            false => {
                json!({"path": "output", "transform": self.transform_of(assertion, Maker::OutputText, "output"), "op": op})
            }
        };
        if !value.is_null() {
            check["value"] = value;
        }
        check
    }

    fn transform_of(&mut self, assertion: &Assertion, maker: Maker, stem: &str) -> String {
        let mut reading = self.reading.clone();
        reading.transforms.extend(assertion.transform.clone());
        let reading = self.with_context(reading, &[]);
        self.code.add(maker, stem, &[json!(reading)], &assertion.place)
    }

    /// Adds the prompt and the test where the code may read them. Without them, many cases can share one function.
    fn with_context(&mut self, mut reading: Reading, scripts: &[&Script]) -> Reading {
        static PROMPT: LazyRegex = LazyRegex::new(r#"[.'"{,]\s*prompt\b"#);
        static TEST: LazyRegex = LazyRegex::new(r#"(?s)[.'"{,]\s*test\b[^(].*\b(metadata|description)\b"#);
        // It loads a file of the project, or has `context` both as a parameter and as an argument.
        static HANDS_ON: LazyRegex =
            LazyRegex::new(r#"(?s)(require\(|import\(|from)\s*['"]\.|\bcontext\s*[,):].*[(,]\s*context\s*[,)]"#);
        for script in scripts.iter().copied().chain(&reading.transforms) {
            self.code.allow_for(script);
            if let Script::Inline { code } = script {
                self.code.allow_for_template(code);
            }
            let may_read = |part: &LazyRegex| HANDS_ON.is_in(script.text()) || part.is_in(script.text());
            if let Some((source, argument)) = self.prompt.filter(|_| may_read(&PROMPT)) {
                self.code.allow_for_prompt(source);
                reading.prompt = Some(argument.clone());
            }
            if may_read(&TEST) {
                reading.test = Some(json!({"description": self.test.description, "metadata": self.test.metadata}));
            }
        }
        reading
    }
}

/// promptfoo decides these alike with any output, which is a mistake that a person should see.
fn refuse_unfit_value(assertion: &Assertion) -> Result<(), Problem> {
    let Assertion { kind, value, place, .. } = assertion;
    let is_text = value.as_str().is_some_and(|text| !text.is_empty());
    let wanted = match kind.as_str() {
        "contains" | "icontains" if !is_text && !value.is_number() => "a text",
        kind if (kind.contains("contains-a") || kind == "tool-call-f1")
            && value.as_array().is_none_or(Vec::is_empty) =>
        {
            "a list"
        }
        "starts-with" | "regex" | "levenshtein" if !is_text => "a text",
        "regex" if regress::Regex::new(&json::to_text(value)).is_err() => "a pattern that JavaScript takes",
        "word-count"
            if value.get("min").or(value.get("max")).is_none() && json::to_text(value).parse::<f64>().is_err() =>
        {
            "a number, or `min` and `max`"
        }
        "equals" | "similar" | "similar:cosine" if value.is_null() => "a text",
        _ if assertion.is_code() && assertion.script.is_none() => "code",
        _ => return Ok(()),
    };
    Err(place.problem(format!("`{kind}` needs {wanted} as its `value`, or it tests nothing")))
}

/// Why a run would refuse a check.
fn fault_in(check: &Value) -> Option<String> {
    CheckSpec::deserialize(check).map_err(|cause| cause.to_string()).and_then(|spec| Check::new(&spec)).err()
}

/// A group of one check is that check.
fn group(key: &str, mut parts: Vec<Value>) -> Value {
    if parts.len() == 1 { parts.remove(0) } else { json!({key: parts}) }
}

/// Each choice of positions whose share of the weight reaches the threshold, and would not with one less.
fn least_groups_reaching(threshold: f64, weights: &[f64]) -> Vec<Vec<usize>> {
    let total: f64 = weights.iter().sum();
    let positions = |choice: u32| (0..weights.len()).filter(move |position| choice & (1 << position) != 0);
    let reaches = |choice: u32| positions(choice).map(|position| weights[position]).sum::<f64>() / total >= threshold;
    let is_least = |choice: &u32| reaches(*choice) && positions(*choice).all(|one| !reaches(choice & !(1 << one)));
    (0..1 << weights.len()).filter(is_least).map(|choice| positions(choice).collect()).collect()
}

/// A text in which nothing stands for a case's value.
fn verbatim(text: &str) -> Value {
    text.replace("${", "$${").into()
}

fn escaped(text: &str) -> String {
    let mut pattern = String::new();
    for character in text.chars() {
        if r"\^$.*+?()[]{}|/".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

/// Whether the `regex` check would read something in a pattern that plain JavaScript takes for letters.
fn has_another_meaning_here(pattern: &str) -> bool {
    static EXTENSION: LazyRegex = LazyRegex::new(r"\\[pPAzZU]|\\[ux]\{|\[:|\{,");
    let has_wider_words = !pattern.is_ascii() && (pattern.contains(r"\b") || pattern.contains(r"\B"));
    EXTENSION.is_in(pattern) || has_wider_words || pattern.chars().any(|c| c.len_utf16() > 1)
}

fn has_schema(assertion: &Assertion) -> bool {
    !assertion.value.is_null() && assertion.value != ""
}

/// A schema may be written as a text of JSON or YAML. Null stands for none.
fn schema_of(assertion: &Assertion) -> Result<Value, Problem> {
    match &assertion.value {
        _ if !has_schema(assertion) => Ok(Value::Null),
        Value::String(text) => Document::parse_yaml(TextFile::new("".as_ref(), text.clone()))
            .map(|document| document.root.value().unwrap_or_default())
            .map_err(|problem| assertion.place.problem(format!("the schema cannot be read: {}", problem.message))),
        schema => Ok(schema.clone()),
    }
}

/// The schema of a list in which some item fits `schema`. What a `$ref` starts at has to stay at the top.
fn list_with(mut schema: Value) -> Value {
    let mut list = json!({"type": "array"});
    for key in ["$schema", "$defs", "definitions"] {
        if let Some(value) = schema.as_object_mut().and_then(|fields| fields.shift_remove(key)) {
            list[key] = value;
        }
    }
    list["contains"] = schema;
    list
}
