//! What the config's types cannot say: how its parts have to agree.

use std::path::{Component, Path};

use serde_json::{Map, Value};

use super::document::Document;
use super::settings::{Config, HelperModel};
use crate::error::Diagnostics;
use crate::model::{Vendor, parse_header, parse_url};
use crate::text::choose_from;

pub(crate) const URL_HINT: &str = "give the API's address with its version, as in `http://127.0.0.1:8080/v1`";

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
        // A part that was cut out for its own mistake must not be missed as well.
        let is_whole = found.errors.is_empty();
        let mut refuse = |path: &[&str], message: String, hint: &str| {
            found.error(document.problem(path, message).hint(hint));
        };
        for (id, provider) in &self.providers {
            if Vendor::of(id).is_none() && is_whole {
                if provider.api.is_none() {
                    let hint = "set it to `openai-chat`, `openai-responses`, `anthropic` or `gemini`";
                    refuse(&["providers", id], format!("the provider `{id}` has no `api`"), hint);
                }
                if provider.base_url.is_none() {
                    refuse(&["providers", id], format!("the provider `{id}` has no `baseUrl`"), URL_HINT);
                }
            }
            if provider.base_url.as_deref().is_some_and(|url| parse_url(url).is_none()) {
                refuse(&["providers", id, "baseUrl"], "`baseUrl` is not an HTTP address".to_owned(), URL_HINT);
            }
            if provider.api_key_env.as_deref().is_some_and(|name| !is_variable_name(name)) {
                let hint = "give the variable's name here, and put the key in that variable or in `.env`";
                refuse(&["providers", id, "apiKeyEnv"], "`apiKeyEnv` is not the name of a variable".to_owned(), hint);
            }
            for (key, message, hint) in reserved(&provider.params) {
                refuse(&["providers", id, "params", key], message, hint);
            }
            for (model, price) in &provider.prices {
                if [price.input, price.output]
                    .into_iter()
                    .chain(price.cached_input)
                    .chain(price.cache_write)
                    .any(|dollars| dollars < 0.0)
                {
                    let hint = "give dollars for a million tokens";
                    refuse(&["providers", id, "prices", model], format!("a price of `{model}` is below zero"), hint);
                }
            }
            for (name, _) in provider.headers.iter().filter(|(name, value)| parse_header(name, value).is_none()) {
                let hint = "a name has no spaces, and a value has no line breaks";
                refuse(&["providers", id, "headers", name], format!("the header `{name}` cannot be sent"), hint);
            }
        }
        for name in self.tool_runner.env_allowlist.iter().filter(|name| name.is_empty() || name.contains(['=', '\0'])) {
            let name = name.split('=').next().unwrap_or_default();
            let hint = "list names only; their values come from the environment or `.env`";
            refuse(&["toolRunner", "envAllowlist"], format!("the entry for `{name}` is not a variable's name"), hint);
        }

        let known = || self.providers.keys().map(String::as_str);
        let is_unknown = |id: &&String| is_whole && !self.providers.contains_key(*id) && Vendor::of(id).is_none();
        if let Some(id) = self.default_provider.as_ref().filter(is_unknown) {
            refuse(&["defaultProvider"], format!("there is no provider `{id}`"), &choose_from(id, known()));
        }
        if self.suites.is_empty() && is_whole {
            refuse(&["suites"], "there are no suites".to_owned(), "`promptmgr init` writes an example of one");
        }
        for (index, suite) in self.suites.iter().enumerate() {
            let (id, position) = (&suite.id, index.to_string());
            let at = |key| ["suites", position.as_str(), key];
            if id.trim().is_empty() {
                refuse(&at("id"), "a suite's `id` is empty".to_owned(), "name it");
            } else if self.suites[..index].iter().any(|earlier| earlier.id == *id) {
                refuse(&at("id"), format!("two suites have the id `{id}`"), "rename one");
            }
            if suite.structured_output && suite.schema_path.is_none() {
                let message = "`structuredOutput` has no schema to send".to_owned();
                refuse(&at("structuredOutput"), message, "add `schemaPath`");
            }
            for (key, message, hint) in reserved(&suite.params) {
                refuse(&["suites", &position, "params", key], message, hint);
            }
            let models = &suite.model_by_provider;
            if (models.is_empty() && is_whole) || models.values().any(|model| model.trim().is_empty()) {
                let hint = "name one for each provider, as in `{ openai: \"gpt-6-luna\" }`";
                refuse(&at("modelByProvider"), format!("the suite `{id}` lacks a model"), hint);
            }
            for (key, helper) in [("judge", &suite.judge), ("embeddings", &suite.embeddings)] {
                let Some(HelperModel { provider, model, params }) = helper else { continue };
                reserved(params).for_each(|(_, message, hint)| refuse(&at(key), message, hint));
                if is_unknown(&provider) {
                    refuse(&at(key), format!("there is no provider `{provider}`"), &choose_from(provider, known()));
                } else if model.trim().is_empty() {
                    refuse(&at(key), format!("`{key}` lacks a model"), "name one");
                }
            }
            for (name, server) in suite.mcp_servers.iter().filter(|_| is_whole) {
                let at = ["suites", position.as_str(), "mcpServers", name];
                if server.command.is_some() == server.url.is_some() {
                    refuse(&at, format!("the server `{name}` needs either a `command` or a `url`"), "give one of them");
                } else if server.url.as_deref().is_some_and(|url| parse_url(url).is_none()) {
                    refuse(
                        &at,
                        "`url` is not an HTTP address".to_owned(),
                        "write it as in `http://127.0.0.1:8000/mcp`",
                    );
                } else if server.api_key_env.as_deref().is_some_and(|name| !is_variable_name(name)) {
                    refuse(&at, "`apiKeyEnv` is not the name of a variable".to_owned(), "put the token in a variable");
                } else if server.headers.iter().any(|(name, value)| parse_header(name, value).is_none()) {
                    refuse(
                        &at,
                        "a header cannot be sent".to_owned(),
                        "a name has no spaces, and a value has no line breaks",
                    );
                }
            }
            for provider in models.keys().filter(is_unknown) {
                let message = format!("there is no provider `{provider}`");
                refuse(&at("modelByProvider"), message, &choose_from(provider, known()));
            }
        }
    }
}
