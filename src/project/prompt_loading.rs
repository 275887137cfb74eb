//! Reads a suite's prompt from wherever it lives, and checks it against the suite's keys and cases.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;

use super::prompt_code::PromptCode;
use super::prompt_source::PromptFunction;
use super::prompt_trial::PromptTrial;
use super::{Project, Prompt, PromptForm, PromptFormat, PromptRenderer};
use crate::config::{PromptRole, SuiteConfig};
use crate::dataset::{CaseKey, Dataset, Selection, unsent_key};
use crate::error::{Diagnostics, Error, Problem};
use crate::files::{TextFile, real};
use crate::json;
use crate::tool::Launch;

/// The same as for a tool's handler.
const DEFAULT_TIMEOUT_MS: u64 = 5000;

const CODE_ENDINGS: [&str; 9] = ["py", "mjs", "js", "cjs", "ts", "mts", "cts", "tsx", "jsx"];

/// The cases that a prompt is to be sent for.
pub(super) type SelectedCases<'a> = Option<(&'a Dataset, &'a Selection)>;

impl Project {
    pub(super) fn load_prompt(
        &self,
        suite: &SuiteConfig,
        version: Option<&str>,
        cases: SelectedCases,
        found: &mut Diagnostics,
    ) -> Option<Prompt> {
        let form = PromptForm {
            role: suite.prompt_role.filter(|role| *role != PromptRole::System),
            template: suite.template,
            ..PromptForm::default()
        };
        let mut prompt = match suite.prompt_file() {
            None => Prompt { form, ..self.read_version(suite, version, found)? },
            Some((file, name)) => {
                found.take(refuse_a_version(suite, version));
                let path = found.take(self.existing(suite, "promptPath", file))?;
                found.take(self.refuse_a_misplaced_name(suite, &path, name))?;
                let unread = Prompt { path, form, ..Prompt::default() };
                match name {
                    Some(name) => self.read_code(suite, unread, name, cases, found)?,
                    None => found.take(read_file(unread))?,
                }
            }
        };
        if prompt.function.is_some() {
            return Some(prompt);
        }
        found.take(self.refuse_keys_at_odds(suite, &prompt))?;
        if prompt.text.trim().is_empty() && !prompt.form.format.is_list() {
            found.warn(Problem::new("the prompt is empty").in_file(&prompt.path).hint("write the instructions in it"));
        }
        found.take(self.read_includes(&mut prompt))?;
        // The dataset's survey checks the `${…}` of a plain prompt.
        if !prompt.form.is_plain() {
            let renderer = found.take(PromptRenderer::new(&prompt, suite.interpolate))?;
            warn_of_lost_parts(&prompt, found);
            if let Some((dataset, selection)) = cases {
                let mut trial = PromptTrial::new(&prompt, dataset, suite.flow_path.is_some());
                trial.run(&renderer, selection).now_or_never();
                trial.finish(found);
            }
        }
        Some(prompt)
    }

    /// Gives a template the files that its text includes now.
    pub(crate) fn read_includes(&self, prompt: &mut Prompt) -> Result<(), Error> {
        if prompt.form.template.is_none() {
            return Ok(());
        }
        let includes = self.includes_of(&prompt.text, &prompt.path);
        let located = |name: &String| Some((name.clone(), self.included_file(name, &prompt.path)?));
        prompt.included_paths = includes.texts.keys().filter_map(located).collect();
        prompt.form.includes = includes.texts;
        Diagnostics { errors: includes.problems, warnings: Vec::new() }.finish(Some(()))
    }

    fn read_version(&self, suite: &SuiteConfig, version: Option<&str>, found: &mut Diagnostics) -> Option<Prompt> {
        let folder = self.prompt_folder(suite.prompt_id.as_deref()?, found).map_err(|problem| match problem.file {
            Some(_) => problem,
            None => Problem { hint: problem.hint, ..self.problem_in(suite, "promptId", problem.message) },
        });
        let folder = found.take(folder)?;
        if let (Some(warning), None) = (folder.stale_pin(), version) {
            found.warn(warning);
        }
        found.take(folder.read(version))
    }

    /// A module may take seconds to import, so one worker tells what the name is and serves all the cases.
    fn read_code(
        &self,
        suite: &SuiteConfig,
        mut prompt: Prompt,
        name: &str,
        cases: SelectedCases,
        found: &mut Diagnostics,
    ) -> Option<Prompt> {
        let program = self.relocated(self.runtime_for(&prompt.path), suite);
        let timeout = Duration::from_millis(self.config.tool_runner.timeout_ms.map_or(DEFAULT_TIMEOUT_MS, u64::from));
        let code = Arc::new(PromptCode::new(Launch { program, module: prompt.path.clone() }, name, timeout));
        prompt.name_in_code = Some(name.to_owned());
        let read = code.while_running(async || {
            if !code.is_function().await? {
                return with_constant(prompt, code.evaluate(&Value::Null).await?);
            }
            prompt.form.format = PromptFormat::Function;
            prompt.form.code_hash = Some(self.code_hash(suite, name));
            self.refuse_keys_at_odds(suite, &prompt)?;
            let function = |mean_tokens| Some(PromptFunction { code: Arc::clone(&code), mean_tokens });
            prompt.function = function(0);
            if let Some((dataset, selection)) = cases {
                let mut trial = PromptTrial::new(&prompt, dataset, suite.flow_path.is_some());
                trial.run(&PromptRenderer::new(&prompt, false)?, selection).await;
                prompt.function = function(trial.finish(found));
            }
            Ok(prompt)
        });
        found.take(read.flatten())
    }

    fn code_hash(&self, suite: &SuiteConfig, name: &str) -> CaseKey {
        // Tools have a hash of their own, and an edited case is told by the case's.
        let mut files = self.code_files(&SuiteConfig { tools_module: None, ..suite.clone() });
        files.remove(&real(&self.resolve(&suite.dataset_path)));
        let texts = files.iter().filter_map(|path| TextFile::read(path).ok());
        let digests: Vec<u64> = texts.map(|file| json::digest(&file.text.replace("\r\n", "\n"))).collect();
        CaseKey::of(&format!("{name} {digests:?}"))
    }

    fn refuse_a_misplaced_name(&self, suite: &SuiteConfig, path: &Path, name: Option<&str>) -> Result<(), Problem> {
        let is_code = path.extension().is_some_and(|end| CODE_ENDINGS.iter().any(|known| end == *known));
        let (message, hint) = match (is_code, name) {
            (true, None | Some("")) => {
                ("`promptPath` names a module, and not the prompt in it", "add its name, as in `prompts.py#SYSTEM`")
            }
            (false, Some(_)) => ("only Python, JavaScript and TypeScript have a name after `#`", "name the file alone"),
            _ => return Ok(()),
        };
        Err(self.problem_in(suite, "promptPath", message.to_owned()).hint(hint))
    }

    fn refuse_keys_at_odds(&self, suite: &SuiteConfig, prompt: &Prompt) -> Result<(), Problem> {
        let PromptForm { format, role, template, .. } = prompt.form;
        let refuse =
            |key: &str, message: &str, hint: &str| Err(self.problem_in(suite, key, message.to_owned()).hint(hint));
        if template.is_some() && suite.interpolate {
            return refuse(
                "interpolate",
                "`template` and `interpolate` would both fill the prompt",
                "keep one of them",
            );
        }
        if format == PromptFormat::Function && (template.is_some() || suite.interpolate) {
            let key = if suite.interpolate { "interpolate" } else { "template" };
            let message = format!("the prompt is a function, and `{key}` would read the input in it as a template");
            return refuse(key, &message, "remove the key, and have the function fill its text");
        }
        if format.is_list() && role.is_some() {
            return refuse("promptRole", "the prompt is a list, whose messages have their own roles", "remove the key");
        }
        if suite.flow_path.is_some() && format.is_list() {
            let message = "the prompt is a list of messages, and a flow takes it as one text";
            return refuse("flowPath", message, "name a text in `promptPath`, or remove `flowPath`");
        }
        if suite.flow_path.is_some() && role.is_some() {
            let hint = r#"remove the key, and write `- user: "${prompt}"` in the flow"#;
            return refuse("promptRole", "a flow says itself who speaks the prompt", hint);
        }
        Ok(())
    }
}

/// Only a prompt under `prompts/` has versions. Git is the history of any other subject.
pub(super) fn refuse_a_version(suite: &SuiteConfig, version: Option<&str>) -> Result<(), Problem> {
    let Some(version) = version else { return Ok(()) };
    let problem = Problem::new(format!("the suite `{}` has no `promptId`, and so no version `{version}`", suite.id));
    Err(problem.hint("compare it with a commit, through `ci --base`"))
}

fn read_file(mut prompt: Prompt) -> Result<Prompt, Problem> {
    // Git may rewrite line endings, which does not make it another prompt.
    prompt.text = TextFile::read(&prompt.path)?.text.replace("\r\n", "\n");
    prompt.form.format = PromptFormat::of_file(&prompt.path);
    Ok(prompt)
}

fn with_constant(mut prompt: Prompt, value: Value) -> Result<Prompt, Problem> {
    match value {
        Value::String(text) => prompt.text = text,
        Value::Array(_) => {
            prompt.text = format!("{value:#}\n");
            prompt.form.format = PromptFormat::Json;
        }
        other => {
            let name = prompt.name_in_code.unwrap_or_default();
            let problem = Problem::new(format!("`{name}` is {}, which is no prompt", json::kind(&other)));
            return Err(problem.in_file(&prompt.path).hint("name a text, a list of messages, or a function"));
        }
    }
    Ok(prompt)
}

/// Warns of what a list of messages has, and no model gets.
fn warn_of_lost_parts(prompt: &Prompt, found: &mut Diagnostics) {
    let Ok(Some(list)) = prompt.list() else { return };
    if prompt.form.format == PromptFormat::Yaml
        && let Some(warning) = list.text_cut_by_comment([&list.root])
    {
        found.warn(warning);
    }
    for node in (0..).map_while(|position: usize| list.root.child(&position.to_string())) {
        if let Some(key) = unsent_key(&node.value().unwrap_or_default()) {
            let problem = prompt.problem_at(node.span.start, format!("a message's `{key}` is not sent"));
            return found.warn(problem.hint("put what the model is to know in `content`"));
        }
    }
}
