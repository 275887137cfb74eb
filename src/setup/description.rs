//! The one description of what a suite is run with.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::surroundings::{app_hash, endpoints_hash, tool_settings_hash};
use super::{Aspect, Dependencies, MeasureSetup};
use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::json;
use crate::model::{Api, ToolChoice, ToolMode};
use crate::project::{Project, Prompt, PromptForm, StoredFlow, Suite, Target};
use crate::trace::Stage;

/// Everything besides its case that a sample depends on.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Setup {
    pub(crate) suite_id: String,
    pub(crate) prompt: PromptRecord,
    /// Whether the cases run through an agent that is written in Rust.
    pub(crate) own_agent: bool,
    /// A hash of how an app is run, and of the files that it leads to.
    pub(crate) app_hash: Option<CaseKey>,
    pub(crate) provider: String,
    pub(crate) model: String,
    /// Missing where PromptManager wrote the report.
    pub(crate) settings: Option<Settings>,
    /// What the model is told of each tool. Only known once the tools are loaded.
    pub(crate) tool_descriptions: IndexMap<String, String>,
    pub(crate) flow: Option<StoredFlow>,
    /// A hash of the schema, the assertions and the grading models.
    pub(crate) checks_hash: Option<CaseKey>,
    pub(crate) measures: MeasureSetup,
    /// A hash of the tools module and the files that it leads to.
    pub(crate) tools_hash: Option<CaseKey>,
    /// These three are missing from the reports of earlier releases, and are then not compared.
    pub(crate) tool_settings_hash: Option<CaseKey>,
    pub(crate) depends_on_hash: Option<CaseKey>,
    pub(crate) endpoints_hash: Option<CaseKey>,
    pub(crate) replayed: bool,
    pub(crate) git_commit: Option<String>,
    /// A hash of all that the config says about the suite. Missing from a setup that is read from a report.
    pub(crate) config_hash: Option<CaseKey>,
    /// The files behind it on this machine. Empty in a setup that is read from a report.
    #[serde(skip)]
    pub(crate) dependencies: Arc<Dependencies>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PromptRecord {
    pub(crate) prompt_id: String,
    pub(crate) version: String,
    pub(crate) path: Option<String>,
    /// Never masked, since a gate may send it again. A function has none.
    pub(crate) text: Option<String>,
    #[serde(skip_serializing_if = "PromptForm::is_plain")]
    pub(crate) form: PromptForm,
}

/// How the model is asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settings {
    pub(crate) api: Api,
    pub(crate) params: Map<String, Value>,
    pub(crate) tool_mode: ToolMode,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) parallel_tool_calls: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) stop_at_tool_call: bool,
    pub(crate) structured_output: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) interpolate: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<Stage>,
}

impl Setup {
    /// As much as the config alone says. That is enough where git tells which files have changed.
    pub(crate) fn of_config(project: &Project, suite: &SuiteConfig, target: &Target) -> Self {
        Self {
            suite_id: suite.id.clone(),
            provider: target.provider.clone(),
            model: target.identity.model.clone(),
            settings: Some(Settings {
                api: target.identity.api,
                params: Map::clone(&target.params),
                tool_mode: target.identity.tool_mode,
                tool_choice: target.settings.tool_choice,
                parallel_tool_calls: target.settings.parallel_tool_calls,
                stop_at_tool_call: suite.stop_at_tool_call,
                structured_output: suite.structured_output,
                interpolate: suite.interpolate,
                trace: suite.trace,
            }),
            tool_settings_hash: tool_settings_hash(project, suite),
            endpoints_hash: endpoints_hash(project, [target]),
            config_hash: Some(config_hash(project, suite, target)),
            ..Self::default()
        }
    }

    /// What the config and the suite's files say. The caller adds what only the run knows.
    pub(crate) fn of_suite(project: &Project, suite: &Suite, target: &Target) -> Result<Self, Problem> {
        let tools_hash = project.tools_hash(&suite.config);
        Ok(Self {
            prompt: suite.prompt.as_ref().map(|prompt| PromptRecord::of(prompt, project)).unwrap_or_default(),
            flow: suite.flow.as_ref().map(|flow| flow.stored.clone()),
            checks_hash: Some(suite.checks_hash),
            app_hash: app_hash(project, &suite.config),
            measures: MeasureSetup::of(suite, tools_hash),
            tools_hash,
            git_commit: project.head_commit(),
            dependencies: Dependencies::of(project, &suite.config)?.into(),
            ..Self::of_config(project, &suite.config, target)
        })
    }

    /// Every respect in which the two differ, always in the same order.
    pub(crate) fn differences(&self, other: &Self) -> Vec<Aspect> {
        // Naming every field keeps a new one from compiling until it is compared.
        let Self {
            suite_id,
            prompt,
            own_agent,
            app_hash,
            provider,
            model,
            settings,
            tool_descriptions,
            flow,
            checks_hash,
            measures,
            tools_hash,
            tool_settings_hash,
            depends_on_hash,
            endpoints_hash,
            replayed,
            git_commit,
            config_hash,
            // These are only paths. The hashes stand for what is in the files.
            dependencies: _,
        } = self;
        let mut found = Differences::default();
        found.compare(Aspect::Suite, suite_id, &other.suite_id);
        found.compare_prompts(prompt, &other.prompt);
        found.compare(Aspect::Agent, own_agent, &other.own_agent);
        found.compare(Aspect::App, app_hash, &other.app_hash);
        found.compare(Aspect::Model, (provider, model), (&other.provider, &other.model));
        match (settings, &other.settings) {
            (Some(ours), Some(theirs)) => found.compare_settings(ours, theirs),
            (ours, theirs) => found.compare(Aspect::Model, ours.is_some(), theirs.is_some()),
        }
        for (tool, description) in tool_descriptions {
            let aspect = Aspect::ToolDescription(tool.clone());
            found.compare_if_known(aspect, Some(description), other.tool_descriptions.get(tool));
        }
        found.compare(Aspect::Flow, flow, &other.flow);
        found.compare(Aspect::Checks, checks_hash, &other.checks_hash);
        found.compare(Aspect::Checks, measures, &other.measures);
        found.compare(Aspect::Tools, tools_hash, &other.tools_hash);
        found.compare_if_known(Aspect::ToolSettings, *tool_settings_hash, other.tool_settings_hash);
        found.compare_if_known(Aspect::DeclaredFiles, *depends_on_hash, other.depends_on_hash);
        found.compare_if_known(Aspect::Endpoint, *endpoints_hash, other.endpoints_hash);
        found.compare(Aspect::Replay, replayed, &other.replayed);
        found.compare(Aspect::Commit, git_commit, &other.git_commit);
        found.compare_if_known(Aspect::OtherSettings, *config_hash, other.config_hash);
        found.0
    }
}

impl PromptRecord {
    /// What views call the subject: a prompt's version or else its file, and `app` where there is neither.
    pub(crate) fn label(&self) -> String {
        match (self.version.as_str(), &self.path) {
            ("", Some(path)) => path.clone(),
            ("", None) => "app".to_owned(),
            (version, _) => format!("v{version}"),
        }
    }

    pub(crate) fn of(prompt: &Prompt, project: &Project) -> Self {
        Self {
            prompt_id: prompt.id.clone(),
            version: prompt.version.clone(),
            path: Some(project.relative(&prompt.path)),
            text: prompt.function.is_none().then(|| prompt.text.clone()),
            form: prompt.form.clone(),
        }
    }
}

#[derive(Default)]
struct Differences(Vec<Aspect>);

impl Differences {
    fn compare<T: PartialEq>(&mut self, aspect: Aspect, ours: T, theirs: T) {
        if ours != theirs && !self.0.contains(&aspect) {
            self.0.push(aspect);
        }
    }

    /// For what one of the two may have no record of.
    fn compare_if_known<T: PartialEq>(&mut self, aspect: Aspect, ours: Option<T>, theirs: Option<T>) {
        if let (Some(ours), Some(theirs)) = (ours, theirs) {
            self.compare(aspect, ours, theirs);
        }
    }

    fn compare_prompts(&mut self, ours: &PromptRecord, theirs: &PromptRecord) {
        let PromptRecord { prompt_id, version, path, text, form } = ours;
        // Git rewrites line endings on Windows, which does not make it another prompt.
        let with_plain_endings = |text: &Option<String>| text.as_ref().map(|text| text.replace("\r\n", "\n"));
        self.compare(Aspect::PromptText, with_plain_endings(text), with_plain_endings(&theirs.text));
        let PromptForm { format, role, template, includes, code_hash } = form;
        self.compare(Aspect::PromptText, (format, code_hash), (&theirs.form.format, &theirs.form.code_hash));
        self.compare(Aspect::PromptRole, role, &theirs.form.role);
        self.compare(Aspect::PromptTemplate, template, &theirs.form.template);
        let names: BTreeSet<&String> = includes.keys().chain(theirs.form.includes.keys()).collect();
        for name in names {
            self.compare(Aspect::IncludedFile(name.clone()), includes.get(name), theirs.form.includes.get(name));
        }
        self.compare(
            Aspect::PromptName,
            (prompt_id, version, path),
            (&theirs.prompt_id, &theirs.version, &theirs.path),
        );
    }

    fn compare_settings(&mut self, ours: &Settings, theirs: &Settings) {
        let Settings {
            api,
            params,
            tool_mode,
            tool_choice,
            parallel_tool_calls,
            stop_at_tool_call,
            structured_output,
            interpolate,
            trace,
        } = ours;
        self.compare(Aspect::Model, (api, tool_mode), (&theirs.api, &theirs.tool_mode));
        let keys: BTreeSet<&String> = params.keys().chain(theirs.params.keys()).collect();
        for key in keys {
            let is_same = match (params.get(key), theirs.params.get(key)) {
                (Some(ours), Some(theirs)) => json::equal(ours, theirs),
                _ => false,
            };
            if !is_same {
                self.0.push(Aspect::Parameter(key.clone()));
            }
        }
        let their_choice = (&theirs.tool_choice, &theirs.parallel_tool_calls);
        self.compare(Aspect::ToolChoice, (tool_choice, parallel_tool_calls), their_choice);
        self.compare(Aspect::ToolChoice, stop_at_tool_call, &theirs.stop_at_tool_call);
        self.compare(Aspect::StructuredOutput, structured_output, &theirs.structured_output);
        self.compare(Aspect::Interpolate, interpolate, &theirs.interpolate);
        self.compare(Aspect::Trace, trace, &theirs.trace);
    }
}

/// Takes in whole sections of the config, so that a key which is added later counts without being listed here.
fn config_hash(project: &Project, suite: &SuiteConfig, target: &Target) -> CaseKey {
    // Models that are not asked, the globs of `dependsOn` and prices have no bearing on a sample.
    let suite = SuiteConfig { model_by_provider: IndexMap::new(), depends_on: None, ..suite.clone() };
    let mut target = target.clone();
    target.settings.prices.clear();
    let tool_runner = suite.runs_code().then_some(&project.config.tool_runner);
    let may_ask_any_provider =
        suite.app.is_some() || suite.flow_path.is_some() || suite.judge.is_some() || suite.embeddings.is_some();
    let providers = may_ask_any_provider.then_some(&project.config.providers);
    CaseKey::of(&format!("{:?}", (suite, target, tool_runner, providers)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn setup() -> Setup {
        let settings = json!({
            "api": "openai-chat", "params": {"temperature": 1}, "toolMode": "native", "toolChoice": "auto",
            "structuredOutput": false,
        });
        Setup {
            prompt: PromptRecord { text: Some("One.\nTwo.\n".to_owned()), ..PromptRecord::default() },
            settings: serde_json::from_value(settings).unwrap(),
            tool_descriptions: [("lookup".to_owned(), "Finds a fare.".to_owned())].into(),
            config_hash: Some(CaseKey(1)),
            tool_settings_hash: Some(CaseKey(1)),
            depends_on_hash: Some(CaseKey(1)),
            endpoints_hash: Some(CaseKey(1)),
            ..Setup::default()
        }
    }

    fn differences_after(edit: impl FnOnce(&mut Setup)) -> Vec<Aspect> {
        let mut edited = setup();
        edit(&mut edited);
        let differences = setup().differences(&edited);
        assert_eq!(differences, edited.differences(&setup()));
        differences
    }

    fn settings(setup: &mut Setup) -> &mut Settings {
        setup.settings.as_mut().unwrap()
    }

    #[test]
    fn each_edit_is_named_alone() {
        let parameter = |key: &str| Aspect::Parameter(key.to_owned());
        type Edit = fn(&mut Setup);
        let edits: Vec<(Aspect, Edit)> = vec![
            (Aspect::Suite, |setup| setup.suite_id.push('x')),
            (Aspect::PromptText, |setup| setup.prompt.text = None),
            (Aspect::PromptName, |setup| setup.prompt.version.push('1')),
            (Aspect::PromptText, |setup| setup.prompt.form.code_hash = Some(CaseKey(2))),
            (Aspect::PromptRole, |setup| setup.prompt.form.role = Some(crate::config::PromptRole::User)),
            (Aspect::PromptTemplate, |setup| setup.prompt.form.template = Some(crate::config::TemplateLanguage::Jinja)),
            (Aspect::IncludedFile("a".to_owned()), |setup| {
                setup.prompt.form.includes = [("a".into(), "".into())].into()
            }),
            (Aspect::Agent, |setup| setup.own_agent = true),
            (Aspect::App, |setup| setup.app_hash = Some(CaseKey(2))),
            (Aspect::Model, |setup| setup.provider.push('x')),
            (Aspect::Model, |setup| settings(setup).tool_mode = ToolMode::Json),
            (parameter("temperature"), |setup| settings(setup).params.clear()),
            (parameter("seed"), |setup| drop(settings(setup).params.insert("seed".to_owned(), Value::Null))),
            (Aspect::ToolChoice, |setup| settings(setup).parallel_tool_calls = Some(false)),
            (Aspect::ToolChoice, |setup| settings(setup).stop_at_tool_call = true),
            (Aspect::StructuredOutput, |setup| settings(setup).structured_output = true),
            (Aspect::Interpolate, |setup| settings(setup).interpolate = true),
            (Aspect::Trace, |setup| settings(setup).trace = Some(Stage::Passive)),
            (Aspect::ToolDescription("lookup".to_owned()), |setup| setup.tool_descriptions[0].clear()),
            (Aspect::Checks, |setup| setup.checks_hash = Some(CaseKey(2))),
            (Aspect::Checks, |setup| setup.measures.classify = Some("output".to_owned())),
            (Aspect::Tools, |setup| setup.tools_hash = Some(CaseKey(2))),
            (Aspect::ToolSettings, |setup| setup.tool_settings_hash = Some(CaseKey(2))),
            (Aspect::DeclaredFiles, |setup| setup.depends_on_hash = Some(CaseKey(2))),
            (Aspect::Endpoint, |setup| setup.endpoints_hash = Some(CaseKey(2))),
            (Aspect::Replay, |setup| setup.replayed = true),
            (Aspect::Commit, |setup| setup.git_commit = Some("abc".to_owned())),
            (Aspect::OtherSettings, |setup| setup.config_hash = Some(CaseKey(2))),
        ];
        for (aspect, edit) in edits {
            assert_eq!(differences_after(edit), [aspect]);
        }
    }

    #[test]
    fn another_spelling_or_a_missing_record_is_no_difference() {
        assert_eq!(differences_after(|setup| setup.prompt.text = Some("One.\r\nTwo.\r\n".to_owned())), []);
        assert_eq!(differences_after(|setup| settings(setup).params["temperature"] = json!(1.0)), []);
        assert_eq!(differences_after(|setup| setup.config_hash = None), []);
        assert_eq!(differences_after(|setup| setup.tool_descriptions.clear()), []);
    }
}
