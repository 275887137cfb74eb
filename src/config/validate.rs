//! What the config's types cannot say: how its parts have to agree.

use std::collections::HashSet;
use std::path::{Component, Path};

use serde_json::{Map, Value};

use super::document::Document;
use super::settings::{Config, HelperModel, McpServerConfig, OneOrSeveralNames, ProviderConfig, SuiteConfig};
use super::validate_app::{self, Mistake};
use crate::error::Diagnostics;
use crate::model::{Vendor, parse_header, parse_url};
use crate::text::choose_from;

pub(crate) const URL_HINT: &str = "give the API's address with its version, as in `http://127.0.0.1:8080/v1`";
const HEADER_HINT: &str = "a name has no spaces, and a value has no line breaks";

/// Whether an id, used as a path, names something inside the folder that it is joined to.
pub(crate) fn stays_in_folder(id: &str) -> bool {
    !id.is_empty() && !id.contains('\\') && Path::new(id).components().all(|part| matches!(part, Component::Normal(_)))
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Those of these `params` that would undo what promptmgr sets, each with its remedy.
fn reserved(params: &Map<String, Value>) -> impl Iterator<Item = (&'static str, String, &'static str)> {
    let keys = [
        ("model", "name the model beside its provider, so that reports and prices follow it"),
        ("stream", "remove it; promptmgr streams where that is of use"),
    ];
    let is_set = |key: &str| params.get(key).is_some_and(|value| !value.is_null() && *value != false);
    keys.into_iter()
        .filter(move |(key, _)| is_set(key))
        .map(|(key, hint)| (key, format!("`params` cannot set `{key}`"), hint))
}

impl Config {
    pub(crate) fn validate(&self, document: &Document, found: &mut Diagnostics) {
        let mut validator = Validator { config: self, document, is_whole: found.errors.is_empty(), found };
        for (id, provider) in &self.providers {
            validator.check_provider(id, provider);
        }
        validator.check_top_level();
        let mut ids = HashSet::new();
        for (index, suite) in self.suites.iter().enumerate() {
            let is_repeated = !ids.insert(&suite.id);
            validator.check_suite(&index.to_string(), suite, is_repeated);
        }
    }
}

struct Validator<'a> {
    config: &'a Config,
    document: &'a Document,
    found: &'a mut Diagnostics,
    /// Whether nothing was cut out of the config for a mistake of its own. What was must not be missed as well.
    is_whole: bool,
}

impl Validator<'_> {
    fn refuse(&mut self, path: &[&str], message: impl Into<String>, hint: &str) {
        self.found.error(self.document.problem(path, message).hint(hint));
    }

    fn check_provider(&mut self, id: &str, provider: &ProviderConfig) {
        if Vendor::of(id).is_none() && self.is_whole {
            if provider.api.is_none() {
                let hint = "set it to `openai-chat`, `openai-responses`, `anthropic` or `gemini`";
                self.refuse(&["providers", id], format!("the provider `{id}` has no `api`"), hint);
            }
            if provider.base_url.is_none() {
                self.refuse(&["providers", id], format!("the provider `{id}` has no `baseUrl`"), URL_HINT);
            }
        }
        if provider.base_url.as_deref().is_some_and(|url| parse_url(url).is_none()) {
            self.refuse(&["providers", id, "baseUrl"], "`baseUrl` is not an HTTP address", URL_HINT);
        }
        if provider.api_key_env.as_deref().is_some_and(|name| !is_variable_name(name)) {
            let hint = "give the variable's name here, and put the key in that variable or in `.env`";
            self.refuse(&["providers", id, "apiKeyEnv"], "`apiKeyEnv` is not the name of a variable", hint);
        }
        if let Some(words) = &provider.api_key_command {
            let path = ["providers", id, "apiKeyCommand"];
            if self.is_whole && words.first().is_none_or(String::is_empty) {
                let hint = r#"write it as in `["gcloud", "auth", "print-access-token"]`"#;
                self.refuse(&path, "`apiKeyCommand` names no program", hint);
            }
            if provider.api_key_env.is_some() {
                self.refuse(
                    &path,
                    format!("the provider `{id}` has both `apiKeyEnv` and `apiKeyCommand`"),
                    "keep one of them",
                );
            }
        }
        for (key, message, hint) in reserved(&provider.params) {
            self.refuse(&["providers", id, "params", key], message, hint);
        }
        for (model, price) in &provider.prices {
            let of_cache = [price.cached_input, price.cache_write, price.cache_write_1h];
            let mut rates = [price.input, price.output].into_iter().chain(of_cache.into_iter().flatten());
            if rates.any(|dollars| dollars < 0.0) {
                let hint = "give dollars for a million tokens";
                self.refuse(&["providers", id, "prices", model], format!("a price of `{model}` is below zero"), hint);
            }
        }
        for (name, _) in provider.headers.iter().filter(|(name, value)| parse_header(name, value).is_none()) {
            self.refuse(
                &["providers", id, "headers", name],
                format!("the header `{name}` cannot be sent"),
                HEADER_HINT,
            );
        }
    }

    fn check_top_level(&mut self) {
        let config = self.config;
        for name in config.tool_runner.env_allowlist.iter().filter(|name| name.is_empty() || name.contains(['=', '\0']))
        {
            let name = name.split('=').next().unwrap_or_default();
            let hint = "list names only; their values come from the environment or `.env`";
            self.refuse(
                &["toolRunner", "envAllowlist"],
                format!("the entry for `{name}` is not a variable's name"),
                hint,
            );
        }
        if self.is_whole && config.base_setup.as_ref().is_some_and(|words| words.first().is_none_or(String::is_empty)) {
            self.refuse(&["baseSetup"], "`baseSetup` names no program", r#"write it as in `["npm", "ci"]`"#);
        }
        if let Some(id) = &config.default_provider {
            self.check_provider_exists(&["defaultProvider"], id);
        }
        if config.suites.is_empty() && self.is_whole {
            self.refuse(&["suites"], "there are no suites", "`promptmgr init` writes an example of one");
        }
    }

    /// Refuses an id that names no provider, and says whether it was let through.
    fn check_provider_exists(&mut self, path: &[&str], id: &str) -> bool {
        let providers = &self.config.providers;
        let is_unknown = self.is_whole && !providers.contains_key(id) && Vendor::of(id).is_none();
        if is_unknown {
            let hint = choose_from(id, providers.keys().map(String::as_str));
            self.refuse(path, format!("there is no provider `{id}`"), &hint);
        }
        !is_unknown
    }

    fn check_suite(&mut self, position: &str, suite: &SuiteConfig, is_repeated: bool) {
        let id = &suite.id;
        let at = |key| ["suites", position, key];
        if id.trim().is_empty() {
            self.refuse(&at("id"), "a suite's `id` is empty", "name it");
        } else if is_repeated {
            self.refuse(&at("id"), format!("two suites have the id `{id}`"), "rename one");
        }
        self.check_subject(position, suite);
        self.check_gate(position, suite);
        if suite.stop_at_tool_call && self.is_whole && suite.app.is_none() && !suite.has_tools() {
            let hint = "give the suite a `toolsModule` or `mcpServers`";
            self.refuse(&at("stopAtToolCall"), "`stopAtToolCall` has no tools to stop at", hint);
        }
        let input = suite.columns.as_ref().and_then(|columns| columns.input.as_ref());
        if matches!(input, Some(OneOrSeveralNames::Several(names)) if names.is_empty()) {
            self.refuse(&at("columns"), "`columns.input` is an empty list", "name the columns that make the input");
        }
        if suite.structured_output && suite.schema_path.is_none() {
            self.refuse(&at("structuredOutput"), "`structuredOutput` has no schema to send", "add `schemaPath`");
        }
        for (key, message, hint) in reserved(&suite.params) {
            self.refuse(&["suites", position, "params", key], message, hint);
        }
        for (provider, params) in &suite.params_by_provider {
            let path = ["suites", position, "paramsByProvider", provider];
            self.check_provider_exists(&path, provider);
            for (_, message, hint) in reserved(params) {
                self.refuse(&path, message, hint);
            }
        }
        let models = &suite.model_by_provider;
        if (models.is_empty() && self.is_whole && suite.app.is_none())
            || models.values().any(|model| model.trim().is_empty())
        {
            let hint = "name one for each provider, as in `{ openai: \"gpt-6-luna\" }`";
            self.refuse(&at("modelByProvider"), format!("the suite `{id}` lacks a model"), hint);
        }
        for (key, helper) in [("judge", &suite.judge), ("embeddings", &suite.embeddings)] {
            let Some(HelperModel { provider, model, params }) = helper else { continue };
            for (_, message, hint) in reserved(params) {
                self.refuse(&at(key), message, hint);
            }
            if self.check_provider_exists(&at(key), provider) && model.trim().is_empty() {
                self.refuse(&at(key), format!("`{key}` lacks a model"), "name one");
            }
        }
        if self.is_whole {
            for (name, server) in &suite.mcp_servers {
                self.check_server(&["suites", position, "mcpServers", name], name, server);
            }
        }
        for provider in models.keys() {
            self.check_provider_exists(&at("modelByProvider"), provider);
        }
    }

    fn check_subject(&mut self, position: &str, suite: &SuiteConfig) {
        let subjects = [
            ("promptId", suite.prompt_id.is_some()),
            ("promptPath", suite.prompt_path.is_some()),
            ("app", suite.app.is_some()),
        ];
        let given: Vec<&str> = subjects.into_iter().filter(|(_, is_given)| *is_given).map(|(key, _)| key).collect();
        match given[..] {
            [] if self.is_whole => {
                let message = format!("the suite `{}` does not say what it tests", suite.id);
                self.refuse(&["suites", position], message, "give it a `promptId`, a `promptPath` or an `app`");
            }
            [first, second, ..] => {
                let message = format!("the suite `{}` has both `{first}` and `{second}`", suite.id);
                self.refuse(&["suites", position, second], message, "keep one of them");
            }
            _ => {}
        }
        let Some(app) = &suite.app else { return };
        for Mistake { keys, message, hint } in validate_app::mistakes_in(app, suite) {
            // A key that was cut out for a mistake of its own must not be missed as well.
            if self.is_whole || keys != ["app"] {
                self.refuse(&[&["suites", position], keys.as_slice()].concat(), message, hint);
            }
        }
    }

    fn check_gate(&mut self, position: &str, suite: &SuiteConfig) {
        for (key, _) in suite.gate.limits().into_iter().filter(|(_, limit)| limit.is_some_and(|share| share < 0.0)) {
            let hint = "give the share by which it may rise, as in 0.2 for 20%";
            self.refuse(&["suites", position, "gate", key], format!("`{key}` is below zero"), hint);
        }
        if suite.gate.has_labels() && suite.classify.is_none() && self.is_whole {
            let hint = "set `classify` on the suite to the path of the label, as in `output.intent`";
            self.refuse(&["suites", position, "gate", "labels"], "the suite has no labels to gate", hint);
        }
    }

    fn check_server(&mut self, path: &[&str], name: &str, server: &McpServerConfig) {
        if server.command.is_some() == server.url.is_some() {
            self.refuse(path, format!("the server `{name}` needs either a `command` or a `url`"), "give one of them");
        } else if server.url.as_deref().is_some_and(|url| parse_url(url).is_none()) {
            self.refuse(path, "`url` is not an HTTP address", "write it as in `http://127.0.0.1:8000/mcp`");
        } else if server.api_key_env.as_deref().is_some_and(|name| !is_variable_name(name)) {
            self.refuse(path, "`apiKeyEnv` is not the name of a variable", "put the token in a variable");
        } else if server.headers.iter().any(|(name, value)| parse_header(name, value).is_none()) {
            self.refuse(path, "a header cannot be sent", HEADER_HINT);
        }
    }
}
