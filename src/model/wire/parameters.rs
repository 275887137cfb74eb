//! Which keys of a user's `params` belong to another API than the one that they are sent to.

use crate::model::Api;

/// One thing that a request can ask for, and where each API has it.
struct Parameter {
    /// The keys that people write for it, in lower case and without underscores.
    keys: &'static [&'static str],
    responses: Option<&'static str>,
    chat: Option<&'static str>,
    anthropic: Option<&'static str>,
    /// Below `generationConfig`.
    gemini: Option<&'static str>,
}

const PARAMETERS: [Parameter; 13] = [
    Parameter {
        keys: &["maxtokens", "maxcompletiontokens", "maxoutputtokens"],
        responses: Some("max_output_tokens"),
        chat: Some("max_tokens"),
        anthropic: Some("max_tokens"),
        gemini: Some("maxOutputTokens"),
    },
    Parameter {
        keys: &["topp"],
        responses: Some("top_p"),
        chat: Some("top_p"),
        anthropic: Some("top_p"),
        gemini: Some("topP"),
    },
    Parameter { keys: &["topk"], responses: None, chat: Some("top_k"), anthropic: Some("top_k"), gemini: Some("topK") },
    Parameter {
        keys: &["stop", "stopsequences"],
        responses: None,
        chat: Some("stop"),
        anthropic: Some("stop_sequences"),
        gemini: Some("stopSequences"),
    },
    Parameter { keys: &["seed"], responses: None, chat: Some("seed"), anthropic: None, gemini: Some("seed") },
    Parameter {
        keys: &["frequencypenalty"],
        responses: None,
        chat: Some("frequency_penalty"),
        anthropic: None,
        gemini: Some("frequencyPenalty"),
    },
    Parameter {
        keys: &["presencepenalty"],
        responses: None,
        chat: Some("presence_penalty"),
        anthropic: None,
        gemini: Some("presencePenalty"),
    },
    Parameter { keys: &["logitbias"], responses: None, chat: Some("logit_bias"), anthropic: None, gemini: None },
    Parameter {
        keys: &["n", "candidatecount"],
        responses: None,
        chat: Some("n"),
        anthropic: None,
        gemini: Some("candidateCount"),
    },
    Parameter {
        keys: &["reasoningeffort"],
        responses: Some("reasoning.effort"),
        chat: Some("reasoning_effort"),
        anthropic: Some("output_config.effort"),
        gemini: Some("thinkingConfig.thinkingLevel"),
    },
    Parameter {
        keys: &["reasoning", "thinking", "thinkingconfig"],
        responses: Some("reasoning"),
        chat: Some("reasoning"),
        anthropic: Some("thinking"),
        gemini: Some("thinkingConfig"),
    },
    Parameter {
        keys: &["responseformat"],
        responses: Some("text.format"),
        chat: Some("response_format"),
        anthropic: Some("output_config.format"),
        gemini: Some("responseJsonSchema"),
    },
    Parameter {
        keys: &["generationconfig", "safetysettings"],
        responses: None,
        chat: None,
        anthropic: None,
        gemini: None,
    },
];

/// Gemini refuses any other key at the top of a request. promptmgr moves `temperature` to where it belongs.
const GEMINI_KEYS: [&str; 11] = [
    "contents",
    "tools",
    "toolconfig",
    "safetysettings",
    "systeminstruction",
    "generationconfig",
    "cachedcontent",
    "labels",
    "servicetier",
    "store",
    "temperature",
];

/// A key that an API does not have.
pub(crate) struct ForeignParameter {
    /// Where that API has the same thing, with a dot for each level.
    pub(crate) counterpart: Option<String>,
}

/// Servers that copy an API add keys of their own, so only a key that is known from another API counts as foreign.
pub(crate) fn foreign_parameter(api: Api, key: &str) -> Option<ForeignParameter> {
    let plain = key.replace('_', "").to_lowercase();
    let parameter = PARAMETERS.iter().find(|parameter| parameter.keys.contains(&plain.as_str()));
    let own_name = match api {
        Api::Gemini if GEMINI_KEYS.contains(&plain.as_str()) => return None,
        Api::Gemini => {
            let name = parameter.and_then(|parameter| parameter.gemini);
            return Some(ForeignParameter { counterpart: name.map(|name| format!("generationConfig.{name}")) });
        }
        Api::OpenAiChat if ["max_completion_tokens", "thinking"].contains(&key) => return None,
        Api::OpenAiChat => parameter?.chat,
        Api::OpenAiResponses => parameter?.responses,
        Api::Anthropic => parameter?.anthropic,
    };
    (own_name != Some(key)).then(|| ForeignParameter { counterpart: own_name.map(str::to_owned) })
}
