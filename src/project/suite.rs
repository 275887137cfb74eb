//! A suite with all of its files read and checked.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::prompt_loading::{SelectedCases, refuse_a_version};
use super::{Project, Prompt, SuiteFlow, Target, file_name_for};
use crate::check::{Assertions, Check, Classifier, Grader, Op, Schema, Score, Scoring, Template, slips_in_schema};
use crate::config::SuiteConfig;
use crate::config::document::{Document, Node};
use crate::dataset::{CaseKey, Dataset, Needs, Rules, Selection, habit_in_rubric};
use crate::error::{Diagnostics, Problem};
use crate::files::line_of;
use crate::json;
use crate::text::{clip, quoted_list};

#[derive(Clone)]
pub(crate) struct Suite {
    pub(crate) config: SuiteConfig,
    /// Missing where it tests an app.
    pub(crate) prompt: Option<Prompt>,
    pub(crate) flow: Option<Arc<SuiteFlow>>,
    pub(crate) dataset: Dataset,
    pub(crate) grader: Arc<Grader>,
    /// Tells whether the schema or the assertions were edited.
    pub(crate) checks_hash: CaseKey,
    /// The cases that are to run, in the dataset's order.
    pub(crate) selected: Vec<CaseKey>,
    pub(crate) needs: Needs,
}

impl Suite {
    /// The error is for a command that works on a prompt's text, and was given an app.
    pub(crate) fn prompt(&self) -> Result<&Prompt, Problem> {
        self.prompt.as_ref().ok_or_else(|| lacks_a_prompt(&self.config.id))
    }

    pub(crate) fn prompt_mut(&mut self) -> Result<&mut Prompt, Problem> {
        self.prompt.as_mut().ok_or_else(|| lacks_a_prompt(&self.config.id))
    }

    /// Empty unless it tests a prompt under `prompts/`.
    pub(crate) fn prompt_version(&self) -> &str {
        self.prompt.as_ref().map_or("", |prompt| &prompt.version)
    }

    /// Whether it puts each case's values where the prompt has `${input…}`. A flow does that itself.
    pub(crate) fn interpolates(&self) -> bool {
        self.config.interpolate && self.flow.is_none()
    }

    /// A plain prompt as a template, where the suite expands it. Any other is checked as it is loaded.
    fn template(&self) -> Result<Option<Template>, Problem> {
        let Some(prompt) = self.prompt.as_ref().filter(|prompt| prompt.form.is_plain()) else { return Ok(None) };
        let template = self.interpolates().then(|| Template::of_case(&prompt.text, &["input"]));
        template.transpose().map_err(|(offset, message)| {
            prompt.problem_at(offset, message).hint("correct it, or turn off `interpolate`")
        })
    }

    fn sends_input_as_it_is(&self) -> bool {
        let may_take_it_apart = |prompt: &Prompt| prompt.form.template.is_some() || prompt.function.is_some();
        self.flow.is_none() && self.prompt.as_ref().is_some_and(|prompt| !may_take_it_apart(prompt))
    }

    /// A warning where the prompt has a `{{name}}` that seems to wait for a case's value.
    fn unfilled_placeholder(&self) -> Result<Option<Problem>, Problem> {
        let Some(prompt) = self.prompt.as_ref().filter(|prompt| prompt.form.template.is_none()) else {
            return Ok(None);
        };
        let Some(placeholder) = self.dataset.unfilled_placeholder(&prompt.text, &self.grader)? else { return Ok(None) };
        let template = placeholder.as_template();
        let remedy = if self.config.interpolate || self.flow.is_some() {
            format!("write `{template}`")
        } else if self.config.prompt_path.is_some() && placeholder.written.starts_with("{{") {
            r#"set `template` to "jinja""#.to_owned()
        } else {
            format!("write `{template}` and set `interpolate`")
        };
        let hint = format!("{remedy}, or put it in single backticks if it is meant as it stands");
        let message = format!("nothing fills `{}`, so it is sent as it stands", clip(placeholder.written, 80));
        Ok(Some(prompt.problem_at(placeholder.offset, message).hint(hint)))
    }
}

pub(crate) fn lacks_a_prompt(suite_id: &str) -> Problem {
    Problem::new(format!("the suite `{suite_id}` tests an app, and this needs a prompt of its own"))
        .hint("add a suite whose `promptPath` names the app's prompt")
}

impl Project {
    /// Reads a suite's files, and notes every problem in them.
    pub(crate) fn load_suite(
        &self,
        config: &SuiteConfig,
        prompt_version: Option<&str>,
        selection: &Selection,
        found: &mut Diagnostics,
    ) -> Option<Suite> {
        let dataset = self.dataset(config);
        let (suite, grader) = self.load_parts(config, prompt_version, &dataset, Some(selection), found);
        let prompt = suite.as_ref().and_then(|suite| found.take(suite.template())?);
        found.take(self.existing(config, "datasetPath", &config.dataset_path))?;
        let sends_input_as_it_is = suite.as_ref().is_some_and(Suite::sends_input_as_it_is);
        let rules = Rules { grader: grader.as_deref(), prompt: prompt.as_ref(), sends_input_as_it_is };
        let errors_before_survey = found.errors.len();
        let (selected, needs) = dataset.survey(rules, selection, found);
        let is_dataset_sound = found.errors.len() == errors_before_survey;
        if needs.has_unchecked && !config.gate.has_labels() {
            let message = format!("the suite `{}` checks nothing, so any reply would pass", config.id);
            let hint = "add a check, or remove `assertionsPath` to compare the output with `expected`";
            found.error(self.problem_in(config, "assertionsPath", message).hint(hint));
        }
        if needs.reads_trace && config.trace.is_none() {
            let message = format!("a check reads `trace`, and the suite `{}` has none", config.id);
            found.error(
                self.problem_in(config, "id", message).hint("set `trace` to `passive`, `structured` or `argument`"),
            );
        }
        if let Some(Suite { prompt: Some(prompt), flow: None, .. }) = &suite
            && !config.interpolate
            && prompt.text.contains("${input")
        {
            let problem = Problem::new("`${input…}` is sent as it stands").in_file(&prompt.path);
            found.warn(problem.hint("set `interpolate` on the suite to put each case's values there"));
        }
        // A dataset that cannot be read has been reported above.
        if let Some(suite) = suite.as_ref().filter(|_| found.errors.len() == errors_before_survey)
            && let Some(Some(warning)) = found.take(suite.unfilled_placeholder())
        {
            found.warn(warning);
        }
        let suite = Suite { selected, needs, ..suite? };
        // The gate of a base is never used.
        if is_dataset_sound && self.lender.is_none() {
            self.check_gate_policy(&suite, found);
        }
        Some(suite)
    }

    /// A suite to talk to, whose dataset may still be empty.
    pub(crate) fn load_suite_without_cases(
        &self,
        config: &SuiteConfig,
        prompt_version: Option<&str>,
        found: &mut Diagnostics,
    ) -> Option<Suite> {
        self.load_parts(config, prompt_version, &self.dataset(config), None, found).0
    }

    /// The grader is given even where another part is unsound, so that the cases can be checked against it.
    fn load_parts(
        &self,
        config: &SuiteConfig,
        prompt_version: Option<&str>,
        dataset: &Dataset,
        selection: Option<&Selection>,
        found: &mut Diagnostics,
    ) -> (Option<Suite>, Option<Arc<Grader>>) {
        let cases: SelectedCases = selection.map(|selection| (dataset, selection));
        let prompt = match &config.app {
            Some(_) => found.take(refuse_a_version(config, prompt_version)).map(|()| None),
            None => self.load_prompt(config, prompt_version, cases, found).map(Some),
        };
        let grader = self.load_grader(config, found).map(Arc::new);
        let flow = self.load_flow(config, found);
        if let (Some(Some(flow)), Some(Some(prompt))) = (&flow, &prompt) {
            flow.check_prompt(prompt, found);
        }
        let suite = prompt.zip(grader.clone()).zip(flow).map(|((prompt, grader), flow)| Suite {
            config: config.clone(),
            prompt,
            flow: flow.map(Arc::new),
            dataset: dataset.clone(),
            grader,
            checks_hash: self.checks_hash(config),
            selected: Vec::new(),
            needs: Needs::default(),
        });
        (suite, grader)
    }

    /// `Some(None)` is a suite without one.
    pub(crate) fn load_flow(&self, suite: &SuiteConfig, found: &mut Diagnostics) -> Option<Option<SuiteFlow>> {
        let Some(path) = &suite.flow_path else { return Some(None) };
        SuiteFlow::read(&found.take(self.existing(suite, "flowPath", path))?, false, found).map(Some)
    }

    fn checks_hash(&self, suite: &SuiteConfig) -> CaseKey {
        let read = |path: &Option<String>| Document::read_json(&self.resolve(path.as_ref()?)).ok()?.root.value();
        let checks = serde_json::json!([read(&suite.schema_path), read(&suite.assertions_path), suite.unwrap_json]);
        let graders = [&suite.judge, &suite.embeddings].into_iter().flatten().map(|model| serde_json::json!(model));
        let classify = suite.classify.iter().map(|path| serde_json::json!(path));
        CaseKey::of(&[checks].into_iter().chain(graders).chain(classify).map(json::canonical).collect::<String>())
    }

    pub(crate) fn load_grader(&self, suite: &SuiteConfig, found: &mut Diagnostics) -> Option<Grader> {
        // Outside: whether the suite names the file. Inside: whether it could be read.
        let schema = suite.schema_path.as_ref().map(|path| {
            let path = found.take(self.existing(suite, "schemaPath", path))?;
            let schema = read_schema(&path, found);
            let schema = found.take(schema)?;
            if let Some(warning) = without_keywords(&schema) {
                found.warn(warning.at(&path, 1));
            }
            Some(schema)
        });
        let assertions = suite.assertions_path.as_ref().map(|path| {
            let path = found.take(self.existing(suite, "assertionsPath", path))?;
            read_assertions(&path, found)
        });
        let classifier = suite.classify.as_ref().map(|path| {
            let mistake = |cause| self.problem_in(suite, "classify", cause).hint("write it as in `output.intent`");
            found.take(Classifier::new(path).map_err(mistake))
        });
        if matches!(schema, Some(None)) || matches!(assertions, Some(None)) || matches!(classifier, Some(None)) {
            return None;
        }
        let (assertions, scores) = assertions.flatten().unzip();
        let checks = assertions.as_ref().map_or(&[][..], |(_, checks)| checks);
        let classifier = classifier.flatten().map(|classifier| Arc::new(classifier.reading_like(checks)));
        let scoring = Scoring { scores: scores.unwrap_or_default().into(), classifier };
        Some(Grader::new(schema.flatten(), assertions, scoring))
    }

    /// The file that `--record` writes for this version of the prompt at this provider.
    pub(crate) fn recording(&self, suite: &Suite, target: &Target) -> PathBuf {
        let provider = file_name_for(&target.provider);
        let name = match suite.prompt_version() {
            "" => format!("{provider}.jsonl"),
            version => format!("{provider}-v{version}.jsonl"),
        };
        self.recordings(&suite.config).join(name)
    }

    pub(crate) fn recordings(&self, suite: &SuiteConfig) -> PathBuf {
        self.resolve(&suite.dataset_path).with_file_name("recordings").join(file_name_for(&suite.id))
    }

    pub(super) fn existing(&self, suite: &SuiteConfig, key: &str, path: &str) -> Result<PathBuf, Problem> {
        Some(self.resolve(path)).filter(|resolved| resolved.is_file()).ok_or_else(|| {
            self.problem_in(suite, key, format!("there is no file `{path}`"))
                .hint(format!("create it, or correct `{key}`, which is relative to the config"))
        })
    }
}

fn read_schema(path: &Path, found: &mut Diagnostics) -> Result<Schema, Problem> {
    let document = Document::read_json(path)?;
    let written = document.root.value().unwrap_or_default();
    for slip in slips_in_schema(&written) {
        found.warn(document.problem(&slip.steps, slip.message).hint(slip.hint));
    }
    Schema::new(written).map_err(|invalid| {
        let steps = invalid.pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"));
        document
            .problem(&steps.collect::<Vec<_>>(), format!("this is not a usable JSON Schema: {}", invalid.message))
            .hint("correct the keyword; a `$ref` can only point inside the file")
    })
}

/// A warning where a schema has keys, and none that asks anything. An example of the output is such a file.
fn without_keywords(schema: &Schema) -> Option<Problem> {
    let keys = schema.source.as_object().filter(|_| schema.accepts_everything())?.keys();
    let is_note = |key: &&String| matches!(key.as_str(), "$schema" | "$id" | "$comment" | "title" | "description");
    let idle: Vec<_> = keys.filter(|key| !is_note(key)).take(3).map(|key| clip(key, 40)).collect();
    let message = format!("this schema checks nothing, since no keyword beside {} asks anything", quoted_list(&idle));
    let hint = r#"describe the output as in {"type": "object", "properties": {…}, "required": […]}"#;
    (!idle.is_empty()).then(|| Problem::new(message).hint(hint))
}

type CompiledChecks = (Assertions, Vec<Check>);

fn read_assertions(path: &Path, found: &mut Diagnostics) -> Option<(CompiledChecks, Vec<Score>)> {
    let mut document = found.take(Document::read_json(path))?;
    let (mut own, written) = (Diagnostics::default(), document.root.clone());
    let read = document.typed::<Assertions>(&mut own).map(|assertions| {
        let mut refuse = |at: &[&str], cause: String| {
            // A key that was cut out for its own mistake must not be missed as well.
            let keys = |root: &Node| at.iter().try_fold(root, |node, step| node.child(step))?.value();
            if keys(&written) != keys(&document.root) {
                return;
            }
            let hint = match at {
                [_, field, _] => format!("correct this matcher of `{field}`"),
                ["scores", ..] => "correct this score".to_owned(),
                _ => "correct this check".to_owned(),
            };
            own.error(document.problem(at, cause).hint(hint));
        };
        let checks = assertions.compile(&mut refuse);
        let scores = assertions.compile_scores(&written.value().unwrap_or_default(), &mut refuse);
        (assertions, checks, scores)
    });
    let (assertions, checks, scores) = found.take(own.finish(read))?;
    let leaves = checks.iter().flat_map(Check::leaves).chain(scores.iter().flat_map(Score::leaves));
    let judges = leaves.filter(|leaf| leaf.op == Op::Judge);
    for (part, warning) in judges.filter_map(|leaf| habit_in_rubric(leaf.written_operand()?.as_str()?)) {
        let text = &document.file.text;
        found.warn(warning.at(path, line_of(text, text.find(part).unwrap_or_default())));
    }
    Some(((assertions, checks), scores))
}
