//! Turns a provider's `config` into the `params` of its API.

use serde_json::{Map, Value, json};

use super::folders::Folders;
use super::lazy_regex::LazyRegex;
use super::nunjucks::has_tags;
use super::providers::Provider;
use crate::error::Problem;
use crate::json;
use crate::model::Api;
use crate::text::clip;

/// These are read elsewhere, or change no answer.
const NOT_PARAMETERS: &str = "apiBaseUrl apiHost apiKey apiKeyEnvar apiKeyRequired apiVersion headers model tools \
    omitDefaults organization showThinking stream maxRetries timeout timeoutMs cost inputCost outputCost keep_alive";

/// These go into the request under their own names.
fn own_parameters(api: Api) -> &'static str {
    match api {
        Api::OpenAiResponses => {
            "temperature top_p max_output_tokens reasoning instructions text tool_choice parallel_tool_calls \
            service_tier store truncation metadata user"
        }
        Api::Anthropic => {
            "temperature top_p top_k max_tokens stop_sequences thinking tool_choice metadata service_tier output_config"
        }
        Api::Gemini => "temperature generationConfig safetySettings toolConfig",
        Api::OpenAiChat => {
            "temperature top_p top_k max_tokens max_completion_tokens frequency_penalty presence_penalty seed stop \
            response_format reasoning_effort reasoning verbosity tool_choice parallel_tool_calls logit_bias \
            service_tier store metadata user provider"
        }
    }
}

pub(super) fn parameters_of(
    provider: &Provider,
    api: Api,
    model: &str,
    folders: &Folders,
) -> Result<Map<String, Value>, Problem> {
    let mut parameters = Map::new();
    let omits_defaults = provider.config.get("omitDefaults").is_some_and(|flag| flag.value() == true);
    if !omits_defaults && gets_temperature_zero(api, model) && !provider.config.contains_key("thinking") {
        parameters.insert("temperature".to_owned(), 0.into());
    }
    for (key, item) in provider.config.iter().filter(|(key, _)| !NOT_PARAMETERS.split(' ').any(|known| known == *key)) {
        let value = folders.with_files_read(item.value(), &item.place)?;
        if json::strings_in(&value).into_iter().any(has_tags) {
            return Err(item
                .problem(format!("the provider's `{}` is a template", clip(key, 40)))
                .hint("write its value"));
        }
        let Some(Value::Object(more)) = in_request(api, model, key, value) else {
            let problem = item.problem(format!("the provider's `{}` has no counterpart", clip(key, 40)));
            return Err(problem.hint("move it under `passthrough` if the API takes it, or remove it, and import again"));
        };
        json::merge(&mut parameters, &more);
    }
    Ok(parameters)
}

/// The part of a request's body that a key of `config` stands for.
fn in_request(api: Api, model: &str, key: &str, value: Value) -> Option<Value> {
    Some(match (api, key) {
        (_, "passthrough" | "extra_body") => value,
        // Ollama's own API has its settings there.
        (Api::OpenAiChat, "options") => {
            let mut settings = Map::new();
            for (key, setting) in value.as_object()? {
                json::merge(&mut settings, in_request(api, model, key, setting.clone())?.as_object()?);
            }
            settings.into()
        }
        // promptfoo leaves these out, since such a model refuses them.
        (Api::OpenAiChat | Api::OpenAiResponses, "temperature" | "max_tokens") if is_reasoning_model(model) => {
            json!({})
        }
        (_, "max_tokens" | "maxOutputTokens" | "max_output_tokens" | "num_predict") => match api {
            Api::OpenAiResponses => json!({"max_output_tokens": value}),
            Api::Gemini => json!({"generationConfig": {"maxOutputTokens": value}}),
            Api::OpenAiChat | Api::Anthropic => json!({"max_tokens": value}),
        },
        (Api::OpenAiResponses, "max_completion_tokens") => json!({"max_output_tokens": value}),
        (Api::OpenAiResponses, "reasoning_effort") => json!({"reasoning": {"effort": value}}),
        (Api::OpenAiResponses, "verbosity") => json!({"text": {"verbosity": value}}),
        (Api::OpenAiResponses, "response_format") => {
            let mut format = value.get("json_schema").unwrap_or(&value).as_object()?.clone();
            format.insert("type".to_owned(), value.get("type")?.clone());
            json!({"text": {"format": format}})
        }
        (Api::Gemini, "topP" | "topK" | "stopSequences") => json!({"generationConfig": {key: value}}),
        _ if own_parameters(api).split(' ').any(|known| known == key) => json!({key: value}),
        _ => return None,
    })
}

fn is_reasoning_model(model: &str) -> bool {
    static NAME: LazyRegex = LazyRegex::new(r"(^|/)(o[134]|gpt-[5-9])");
    NAME.is_in(model)
}

/// promptfoo asks for it wherever the model takes a temperature.
fn gets_temperature_zero(api: Api, model: &str) -> bool {
    static EARLIER_CLAUDE: LazyRegex = LazyRegex::new(r"^claude-(3|(haiku|sonnet|opus)-4-([0156]\b|2025))");
    match api {
        Api::OpenAiChat | Api::OpenAiResponses => !is_reasoning_model(model),
        Api::Anthropic => EARLIER_CLAUDE.is_in(model),
        Api::Gemini => false,
    }
}
