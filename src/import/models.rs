//! Turns promptfoo's ids of models into the `providers` of the new config.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value};

use super::folders::Folders;
use super::lazy_regex::LazyRegex;
use super::nunjucks::has_tags;
use super::parameters::parameters_of;
use super::providers::Provider;
use super::remarks::Remarks;
use crate::error::Problem;
use crate::model::{Api, Vendor, parse_url};
use crate::text::clip;

/// What an id starts with, and that service's API, address and key.
const SERVICES: [(&str, Api, &str, &str); 14] = [
    ("openai", Api::OpenAiChat, "https://api.openai.com/v1", "OPENAI_API_KEY"),
    ("anthropic", Api::Anthropic, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    ("google", Api::Gemini, "https://generativelanguage.googleapis.com/v1beta", "GOOGLE_API_KEY"),
    ("azure", Api::OpenAiChat, "", "AZURE_API_KEY"),
    ("azureopenai", Api::OpenAiChat, "", "AZURE_API_KEY"),
    ("ollama", Api::OpenAiChat, "http://localhost:11434/v1", ""),
    ("openrouter", Api::OpenAiChat, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    ("groq", Api::OpenAiChat, "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    ("mistral", Api::OpenAiChat, "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    ("deepseek", Api::OpenAiChat, "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    ("togetherai", Api::OpenAiChat, "https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    ("xai", Api::OpenAiChat, "https://api.x.ai/v1", "XAI_API_KEY"),
    ("cerebras", Api::OpenAiChat, "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    ("fireworks", Api::OpenAiChat, "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
];

/// What may stand between the service and the model, and is no model for text.
const OTHER_MODES: &str = "assistant agents image realtime audio tts speech transcription moderation video live \
    codex codex-sdk codex-app-server claude-agent-sdk claude-code foundry-agent";

/// It is serialized as a suite's `judge` or `embeddings`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Model {
    pub(super) provider: String,
    pub(super) model: String,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub(super) params: Map<String, Value>,
    #[serde(skip)]
    pub(super) api: Api,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Endpoint {
    api: Api,
    #[serde(skip_serializing_if = "Option::is_none")]
    base_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_key_env: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
}

/// The `providers` of the new config.
#[derive(Default, Serialize)]
pub(super) struct Endpoints(IndexMap<String, Endpoint>);

impl Endpoints {
    /// The model that a provider stands for. Its endpoint is added unless it is there.
    pub(super) fn model_of(
        &mut self,
        provider: &Provider,
        folders: &Folders,
        remarks: &mut Remarks,
    ) -> Result<Model, Problem> {
        let unknown = || {
            let problem =
                provider.place.problem(format!("the provider `{}` has no counterpart", clip(&provider.id, 80)));
            problem.hint("reach it as `openai:chat:MODEL` with an `apiBaseUrl`, or from a script, and import again")
        };
        let (start, rest) = provider.id.split_once(':').ok_or_else(unknown)?;
        let (service, usual_api, usual_url, usual_key) =
            SERVICES.into_iter().find(|(name, ..)| *name == start).ok_or_else(unknown)?;
        let (mode, named_model) = rest.split_once(':').unwrap_or((rest, ""));
        let (api, model) = match mode {
            _ if OTHER_MODES.split(' ').any(|other| other == mode) => return Err(unknown()),
            "completion" if service != "ollama" => return Err(unknown()),
            "responses" => (Api::OpenAiResponses, named_model),
            "chat" | "messages" | "completion" | "embedding" | "embeddings" => (usual_api, named_model),
            _ if service == "openai" && prefers_responses(rest) => (Api::OpenAiResponses, rest),
            _ => (usual_api, rest),
        };
        let model = Some(model).filter(|model| !model.is_empty()).or(provider.text_at("model")).unwrap_or_default();
        let model = setting(model, provider, remarks)?;
        if model.is_empty() {
            return Err(provider.place.problem("this provider names no model").hint("add one to its id"));
        }
        let params = parameters_of(provider, api, &model, folders)?;

        let own_url = address_of(provider, service, remarks)?;
        if own_url.is_none() && usual_url.is_empty() {
            return Err(provider.place.problem("this provider has no address").hint("give it an `apiHost`"));
        }
        let key = key_variable_of(provider, own_url.as_deref(), usual_key, remarks);
        let headers: BTreeMap<String, String> =
            provider.config.get("headers").map(|headers| headers.typed("`headers`")).transpose()?.unwrap_or_default();
        if headers.values().any(|value| has_tags(value)) {
            return Err(provider.place.problem("a header of this provider is a template").hint("write its value"));
        }
        // A vendor's own id brings its prices, and the variables for its key and its address.
        let is_vendors = Vendor::of(service).is_some() && own_url.is_none();
        let plain = Endpoint { api, base_url: None, api_key_env: key.clone().filter(|key| key != usual_key), headers };
        if is_vendors && *self.0.entry(service.to_owned()).or_insert(plain.clone()) == plain {
            return Ok(Model { provider: service.to_owned(), model, params, api });
        }
        let endpoint = Endpoint { base_url: Some(own_url.unwrap_or(usual_url.to_owned())), api_key_env: key, ..plain };
        let id = self.add(service, endpoint);
        if is_vendors {
            let message = format!("`{id}` is a second provider at `{usual_url}`, and no variable changes that address");
            remarks.note(provider.place.problem(message));
        }
        Ok(Model { provider: id, model, params, api })
    }

    /// A model at OpenAI, through whichever API the config has for that.
    pub(super) fn at_openai(&mut self, model: &str) -> Model {
        let usual = Endpoint { api: Api::OpenAiChat, base_url: None, api_key_env: None, headers: BTreeMap::new() };
        let api = self.0.entry("openai".to_owned()).or_insert(usual).api;
        Model { provider: "openai".to_owned(), model: model.to_owned(), params: Map::new(), api }
    }

    fn add(&mut self, service: &str, endpoint: Endpoint) -> String {
        if let Some((id, _)) = self.0.iter().find(|(_, known)| **known == endpoint) {
            return id.clone();
        }
        let mut id = service.to_owned();
        let mut number = 1;
        while Vendor::of(&id).is_some() || self.0.contains_key(&id) {
            number += 1;
            id = format!("{service}-{number}");
        }
        self.0.insert(id.clone(), endpoint);
        id
    }
}

fn prefers_responses(model: &str) -> bool {
    static NAME: LazyRegex = LazyRegex::new(r"^gpt-(5\.[6-9]|[6-9])|-pro\b|codex");
    NAME.is_in(model)
}

/// The variable in a text that is just `{{ env.NAME }}`, and the default that may follow it.
fn variable_in(text: &str) -> Option<(&str, Option<&str>)> {
    static TAG: LazyRegex = LazyRegex::new(
        r#"^\{\{\s*env\.(\w+)\s*(?:\|\s*default\(\s*['"]([^'"]*)['"][^)]*\)|or\s+['"]([^'"]*)['"])?\s*\}\}$"#,
    );
    let found = TAG.captures(text)?;
    Some((found.get(1)?.as_str(), found.get(2).or(found.get(3)).map(|default| default.as_str())))
}

/// A model's name or an address. A JSON config reads no variables, so a template has to have a default.
fn setting(written: &str, provider: &Provider, remarks: &mut Remarks) -> Result<String, Problem> {
    match variable_in(written) {
        Some((name, Some(default))) => {
            remarks.note(provider.place.problem(format!("`{name}` is no longer read, and its default is used")));
            Ok(default.to_owned())
        }
        _ if has_tags(written) => {
            let problem = provider.place.problem(format!("`{}` is a template", clip(written, 80)));
            Err(problem.hint("write its value, and import again"))
        }
        _ => Ok(written.to_owned()),
    }
}

fn address_of(provider: &Provider, service: &str, remarks: &mut Remarks) -> Result<Option<String>, Problem> {
    let address = match (provider.text_at("apiBaseUrl"), provider.text_at("apiHost")) {
        (Some(url), _) if service == "openai" && variable_in(url) == Some(("OPENAI_BASE_URL", None)) => {
            return Ok(None);
        }
        (Some(url), _) => setting(url, provider, remarks)?,
        (None, Some(host)) => format!("https://{}", setting(host, provider, remarks)?.trim_start_matches("https://")),
        (None, None) => return Ok(None),
    };
    let version = match service {
        "azure" | "azureopenai" => "/openai/v1",
        "google" => "/v1beta",
        "anthropic" | "ollama" => "/v1",
        _ if provider.text_at("apiBaseUrl").is_none() => "/v1",
        _ => "",
    };
    let address = address.trim_end_matches('/');
    let address = format!("{}{version}", address.strip_suffix(version).unwrap_or(address));
    match parse_url(&address) {
        Some(_) => Ok(Some(address)),
        None => Err(provider.place.problem("this provider's address is not an HTTP address")),
    }
}

fn key_variable_of(provider: &Provider, own_url: Option<&str>, usual: &str, remarks: &mut Remarks) -> Option<String> {
    let written_key = provider.text_at("apiKey");
    if let Some(name) = provider.text_at("apiKeyEnvar").or(written_key.and_then(variable_in).map(|(name, _)| name)) {
        return Some(name.to_owned());
    }
    let host = own_url.and_then(parse_url).and_then(|url| url.host_str().map(str::to_owned));
    let is_local = matches!(host.as_deref(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let is_waived = provider.config.get("apiKeyRequired").is_some_and(|flag| flag.value() == false);
    // A key in the config of a local server is nearly always a dummy.
    let needs_none = usual.is_empty() || is_waived || (is_local && written_key.is_some());
    if written_key.is_some() {
        let hint = match needs_none {
            true => "if the server needs it, name its variable in the provider's `apiKeyEnv`".to_owned(),
            false => format!("put it in `{usual}`"),
        };
        remarks.note(provider.place.problem("an `apiKey` is not copied").hint(hint));
    }
    (!needs_none).then(|| usual.to_owned())
}
