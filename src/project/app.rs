//! A suite's app as the config describes it: what to start, with which variables, and how to ask it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};
use reqwest::header::HeaderMap;

use super::Project;
use crate::check::ValuePath;
use crate::config::{AppConfig, AppForm, SuiteConfig};
use crate::error::{Diagnostics, Problem};
use crate::model::{Vendor, parse_header, parse_url};
use crate::redact;
use crate::text::choose_from;
use crate::tool::{Launch, Program};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// A sample may be given little time, but a cold import still takes seconds.
const LEAST_TIME_TO_START: Duration = Duration::from_secs(10);
const DEFAULT_MAX_CALLS: u32 = 200;

pub(crate) struct SuiteApp {
    pub(crate) config: AppConfig,
    pub(crate) entry: AppEntry,
    /// The variables whose values differ for each process, with `${port}` or `${proxy.ID}` still in them.
    pub(crate) variable_templates: Vec<(String, String)>,
    /// The variables that would hold a provider's key.
    pub(crate) key_variables: BTreeSet<String>,
    pub(crate) headers: HeaderMap,
    pub(crate) output_path: Option<ValuePath>,
}

/// The way into an app. Arguments and a server's address may still have `${port}` or `${proxy.ID}` in them.
pub(crate) enum AppEntry {
    Function { launch: Launch, export: String },
    Command(Program),
    Server { program: Program, url: String },
    Deployment(reqwest::Url),
}

impl SuiteApp {
    pub(crate) fn timeout(&self) -> Duration {
        self.config.timeout_ms.map_or(DEFAULT_TIMEOUT, |limit| Duration::from_millis(limit.get()))
    }

    pub(crate) fn time_to_start(&self) -> Duration {
        self.timeout().max(LEAST_TIME_TO_START)
    }

    pub(crate) fn max_calls(&self) -> u32 {
        self.config.max_calls.map_or(DEFAULT_MAX_CALLS, u32::from)
    }
}

/// Replaces each `${name}` that has a value. The others stay, since a shell's command has its own.
pub(crate) fn fill_placeholders(text: &str, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
    static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\$\{([^{}]+)\}").ok());
    let Some(placeholder) = PLACEHOLDER.as_ref() else { return text.to_owned() };
    let filled = |found: &Captures| value_of(&found[1]).unwrap_or_else(|| found[0].to_owned());
    placeholder.replace_all(text, filled).into_owned()
}

impl Project {
    /// The ids that an app's requests can be sent to. The three that need no settings come last, unless they have some.
    pub(crate) fn provider_ids(&self) -> Vec<&str> {
        let implied = Vendor::IDS.into_iter().filter(|id| !self.config.providers.contains_key(*id));
        self.config.providers.keys().map(String::as_str).chain(implied).collect()
    }

    /// Notes every problem in `found`. Nothing is started.
    pub(crate) fn load_app(&self, suite: &SuiteConfig, found: &mut Diagnostics) -> Option<SuiteApp> {
        let app = suite.app.as_ref()?;
        let mut loader = AppLoader { project: self, suite, problems: Vec::new() };
        let loaded = loader.load(app);
        let is_sound = loader.problems.is_empty();
        for problem in loader.problems {
            found.error(problem);
        }
        loaded.filter(|_| is_sound)
    }

    pub(crate) fn problem_in_app(&self, suite: &SuiteConfig, key: &str, message: String) -> Problem {
        let position = self.config.suites.iter().position(|other| other.id == suite.id).unwrap_or_default();
        self.document.problem(&["suites", &position.to_string(), "app", key], message)
    }

    fn key_variables(&self) -> BTreeSet<String> {
        let configured = self.config.providers.values().filter_map(|provider| provider.api_key_env.clone());
        let usual = Vendor::IDS.into_iter().filter_map(Vendor::of).flat_map(|vendor| vendor.key_variables);
        configured.chain(usual.map(|name| (*name).to_owned())).collect()
    }
}

struct AppLoader<'a> {
    project: &'a Project,
    suite: &'a SuiteConfig,
    problems: Vec<Problem>,
}

impl AppLoader<'_> {
    fn refuse(&mut self, key: &str, message: String, hint: &str) {
        self.problems.push(self.project.problem_in_app(self.suite, key, message).hint(hint));
    }

    /// What is missing without a problem here was reported by the config's own check.
    fn load(&mut self, app: &AppConfig) -> Option<SuiteApp> {
        let mut fixed_variables = Vec::new();
        let mut variable_templates = Vec::new();
        for (name, value) in &app.env {
            let value = self.with_variables("env", value);
            let differs_by_process = value.contains("${port}") || value.contains("${proxy.");
            let list = if differs_by_process { &mut variable_templates } else { &mut fixed_variables };
            list.push((name.clone(), value));
        }
        let mut key_variables = self.project.key_variables();
        key_variables.retain(|name| !app.env.contains_key(name));
        let entry = self.entry(app, &fixed_variables);
        let headers = self.headers(app);
        let output_path = app.output_path.as_deref().map(ValuePath::parse).transpose().ok()?;
        Some(SuiteApp { config: app.clone(), entry: entry?, variable_templates, key_variables, headers, output_path })
    }

    fn entry(&mut self, app: &AppConfig, variables: &[(String, String)]) -> Option<AppEntry> {
        let project = self.project;
        Some(match app.form()? {
            AppForm::Function { module } => {
                let path = project.resolve(module);
                if !path.is_file() {
                    let hint = "create it, or correct `module`, which is relative to the config";
                    self.refuse("module", format!("there is no file `{module}`"), hint);
                }
                let program = self.unconfined(project.runtime_for(&path), variables);
                let export = app.export.clone().unwrap_or_else(|| "answer".to_owned());
                AppEntry::Function { launch: Launch { program, module: path }, export }
            }
            AppForm::Command { command } => AppEntry::Command(self.program("args", command, &app.args, variables)),
            AppForm::Server { start, url } => {
                let (command, args) = start.split_first()?;
                let program = self.program("start", command, args, variables);
                AppEntry::Server { program, url: self.with_variables("url", url) }
            }
            AppForm::Deployment { url } => {
                let known_problems = self.problems.len();
                let url = parse_url(&self.with_variables("url", url));
                if url.is_none() && self.problems.len() == known_problems {
                    let hint = "write it as in `https://staging.example.com/chat`";
                    self.refuse("url", "the app's address is not an HTTP address".to_owned(), hint);
                }
                AppEntry::Deployment(url?)
            }
        })
    }

    fn program(&mut self, key: &str, command: &str, args: &[String], variables: &[(String, String)]) -> Program {
        let args: Vec<String> = args.iter().map(|word| self.with_variables(key, word)).collect();
        self.unconfined(self.project.program(command, &args), variables)
    }

    /// An app is the user's own program, so it has their variables and the network.
    fn unconfined(&self, mut program: Program, own: &[(String, String)]) -> Program {
        let project = self.project;
        let mut variables = project.environment.all();
        variables.insert("PWD".to_owned(), project.root.clone().into());
        // Python tells stale bytecode by size and second, which would hide a quick edit of the same length.
        variables.insert("PYTHONDONTWRITEBYTECODE".to_owned(), "1".into());
        // What it printed last is needed most when it is killed.
        variables.insert("PYTHONUNBUFFERED".to_owned(), "1".into());
        // Clients would otherwise send their requests for this machine to a company's proxy.
        let exempt = ["NO_PROXY", "no_proxy"].iter().filter_map(|name| project.environment.text(name));
        let exempt: BTreeSet<String> = exempt.chain(["127.0.0.1".to_owned()]).collect();
        if !exempt.contains("*") {
            let exempt = OsString::from(exempt.into_iter().collect::<Vec<_>>().join(","));
            variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name.to_owned(), exempt.clone())));
        }
        variables.extend(own.iter().map(|(name, value)| (name.clone(), value.into())));
        program.variables = variables.into_iter().collect();
        program.allow_network = true;
        project.relocated(program, self.suite)
    }

    fn headers(&mut self, app: &AppConfig) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in &app.headers {
            let value = self.with_variables("headers", value);
            redact::remember_secrets_in(name, &value);
            headers.extend(parse_header(name, &value));
        }
        headers
    }

    /// Fills in each `${env.NAME}`, and checks each `${proxy.ID}`, which is filled in when a process starts.
    fn with_variables(&mut self, key: &str, text: &str) -> String {
        let project = self.project;
        fill_placeholders(text, |placeholder| match placeholder.split_once('.')? {
            ("env", name) => {
                let value = project.environment.text(name);
                if value.is_none() {
                    let hint = "set it, in the environment or in `.env` beside the config";
                    self.refuse(key, format!("the variable `{name}` is not set"), hint);
                }
                value.inspect(|value| redact::remember_secrets_in(name, value))
            }
            ("proxy", id) if !project.provider_ids().contains(&id) => {
                self.refuse(key, format!("there is no provider `{id}`"), &choose_from(id, project.provider_ids()));
                None
            }
            _ => None,
        })
    }
}
