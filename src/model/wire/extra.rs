//! The things in a request that it can do without, for the servers that refuse them.

use std::sync::Arc;

use serde_json::Value;

use super::fields::Body;
use super::thinking::is_thinking;
use crate::model::{Api, Message, Request, Role, ToolChoice};

/// Something that promptmgr puts into a request. What a user's `params` put there is never one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::model) enum Extra {
    /// A field of the model's own earlier message, such as `reasoning_content`.
    EchoedField(String),
    EarlierThinking,
    CacheMarks,
    StreamOptions,
    NoStoring,
    ParallelToolCalls,
    /// Of `max_tokens` and `max_completion_tokens`, the one that was chosen for this address.
    TokenLimitName,
    ForcedToolChoice,
    Strict,
    OutputSchemaBesideTools,
    OutputSchema,
}

const WORDS_FOR_OUTPUT_SCHEMA: [&str; 11] = [
    "response_format",
    "response format",
    "json_schema",
    "json mode",
    "text.format",
    "output_config",
    "structured output",
    "structured outputs",
    "response mime type",
    "responsejsonschema",
    "response_json_schema",
];

const WORDS_FOR_STRICT: [&str; 7] =
    ["strict", "invalid schema", "invalid json schema", "too complex", "grammar", "optional parameters", "union types"];

impl Extra {
    /// Those that a server's refusal names, with the smallest loss first.
    pub(in crate::model) fn named_in(refusal: &str, request: &Request) -> Vec<Self> {
        let refusal = refusal.to_lowercase();
        let names = |words: &[&str]| words.iter().any(|word| has_word(&refusal, word));
        let names_the_schema = names(&WORDS_FOR_OUTPUT_SCHEMA);
        let rows = [
            (
                Self::EarlierThinking,
                names(&["thinking", "redacted_thinking"]) && names(&["signature", "block", "blocks"]),
            ),
            (Self::CacheMarks, names(&["cache_control", "prompt caching"])),
            (Self::StreamOptions, names(&["stream_options", "include_usage"])),
            (Self::NoStoring, names(&["store"])),
            (Self::ParallelToolCalls, names(&["parallel_tool_calls", "disable_parallel_tool_use"])),
            (Self::TokenLimitName, names(&["max_completion_tokens"])),
            (Self::ForcedToolChoice, names(&["tool_choice", "tool choice", "forced tool", "forces tool use"])),
            (Self::Strict, names(&WORDS_FOR_STRICT)),
            (Self::OutputSchemaBesideTools, names_the_schema && names(&["tool", "tools", "function", "functions"])),
            (Self::OutputSchema, names_the_schema || names(&["too complex", "grammar"])),
        ];
        let echoed = echoed_fields(request).filter(|field| names(&[&field.to_lowercase()]));
        let others = rows.into_iter().filter(|(_, is_named)| *is_named).map(|(extra, _)| extra);
        echoed.map(|field| Self::EchoedField(field.clone())).chain(others).collect()
    }

    /// Whether a server that refused it once will again. Thinking is refused for the sake of one conversation.
    pub(in crate::model) fn is_always_refused(&self) -> bool {
        *self != Self::EarlierThinking
    }

    /// What was refused, and what is done about it, to follow the words "the model refuses".
    pub(in crate::model) fn describe(&self) -> String {
        let fixed = match self {
            Self::EchoedField(field) => return format!("its own `{field}` when that comes back, so it is left out"),
            Self::EarlierThinking => "the thinking of earlier turns, so that conversation goes on without it",
            Self::CacheMarks => "`cache_control`, so it is left out, and the prompt is not cached",
            Self::StreamOptions => "`stream_options`, so it is left out, and streamed tokens may go uncounted",
            Self::NoStoring => "`store: false`, so it is left out",
            Self::ParallelToolCalls => "the setting for parallel tool calls, so it is left out",
            Self::TokenLimitName => "one of `max_tokens` and `max_completion_tokens`, so it gets the other",
            Self::ForcedToolChoice => "a forced tool choice, so the system prompt asks for a call instead",
            Self::Strict => "`strict`, so schemas are sent without it, and checked afterwards",
            Self::OutputSchemaBesideTools => {
                "a JSON Schema for its answer beside tools, so the system prompt states the schema instead"
            }
            Self::OutputSchema => "a JSON Schema for its answer, so the system prompt states the schema instead",
        };
        fixed.to_owned()
    }

    /// The part of leaving it out that comes before the request is encoded.
    pub(in crate::model) fn remove_from_request(&self, request: &mut Request) {
        match self {
            Self::EchoedField(field) => edit_raw_turns(request, Api::OpenAiChat, |items| {
                for message in items.iter_mut().filter_map(Value::as_object_mut) {
                    message.shift_remove(field);
                }
            }),
            Self::EarlierThinking => {
                edit_raw_turns(request, Api::Anthropic, |blocks| blocks.retain(|block| !is_thinking(block)));
            }
            Self::CacheMarks => request.cache_marks.boundaries.clear(),
            Self::ParallelToolCalls => request.parallel_tool_calls = None,
            Self::ForcedToolChoice => {
                if request.tool_choice == ToolChoice::Required && !request.tools.is_empty() {
                    request.tool_choice = ToolChoice::Auto;
                    instruct(request, "Your next reply has to be a call to one of the tools.");
                }
            }
            Self::OutputSchemaBesideTools if request.tools.is_empty() => {}
            Self::OutputSchemaBesideTools | Self::OutputSchema => {
                if let Some(schema) = request.output_schema.take() {
                    let how =
                        "Give your final answer as JSON alone, with no code fence. It has to fit this JSON Schema:";
                    instruct(request, &format!("{how}\n{schema}"));
                }
            }
            Self::StreamOptions | Self::NoStoring | Self::TokenLimitName | Self::Strict => {}
        }
    }

    /// The part that comes after it is encoded, and before the user's `params` are laid over it.
    pub(in crate::model) fn remove_from_body(&self, api: Api, body: &mut Body) {
        match self {
            Self::NoStoring => {
                body.shift_remove("store");
            }
            Self::TokenLimitName if api == Api::OpenAiChat => {
                if let Some(limit) = body.shift_remove("max_tokens") {
                    body.insert("max_completion_tokens".to_owned(), limit);
                } else if let Some(limit) = body.shift_remove("max_completion_tokens") {
                    body.insert("max_tokens".to_owned(), limit);
                }
            }
            Self::Strict => remove_strict(api, body),
            _ => {}
        }
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_a_word = |character: char| character.is_alphanumeric() || character == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_in_a_word) && !text[at + word.len()..].starts_with(is_in_a_word))
}

/// The fields of a model's earlier Chat Completions messages that the conversation makes sense without.
fn echoed_fields(request: &Request) -> impl Iterator<Item = &String> {
    let items = request.turns().filter_map(|turn| turn.raw_items(Api::OpenAiChat)).flat_map(<[Value]>::iter);
    let fields = items.filter_map(Value::as_object).flat_map(Body::keys);
    fields.filter(|field| !["role", "content", "tool_calls"].contains(&field.as_str()))
}

fn edit_raw_turns(request: &mut Request, api: Api, edit: impl Fn(&mut Vec<Value>)) {
    for message in request.messages.iter_mut().filter(|message| message.raw_items(api).is_some()) {
        if let Some(raw) = &mut Arc::make_mut(message).raw {
            edit(&mut raw.items);
        }
    }
}

/// Adds to the first system message, since many chat templates take only one.
fn instruct(request: &mut Request, instruction: &str) {
    match request.messages.first_mut().filter(|first| first.role == Role::System) {
        Some(first) => {
            *first = Message::new(Role::System, format!("{}\n\n{instruction}", first.text().trim_end())).into()
        }
        None => request.messages.insert(0, Message::new(Role::System, instruction).into()),
    }
}

fn remove_strict(api: Api, body: &mut Body) {
    let loosen = |holder: Option<&mut Value>| {
        let Some(Value::Object(fields)) = holder else { return };
        if api == Api::OpenAiResponses {
            // Left unstated, it would be turned on again.
            fields.insert("strict".to_owned(), false.into());
        } else {
            fields.shift_remove("strict");
        }
    };
    if let Some(Value::Array(tools)) = body.get_mut("tools") {
        for tool in tools {
            loosen(if api == Api::OpenAiChat { tool.get_mut("function") } else { Some(tool) });
        }
    }
    loosen(body.get_mut("response_format").and_then(|format| format.get_mut("json_schema")));
    loosen(body.get_mut("text").and_then(|text| text.get_mut("format")));
}
