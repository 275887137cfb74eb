//! A flow file's keys. These types, with their comments, are also its JSON Schema.

use std::borrow::Cow;
use std::marker::PhantomData;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::check::{CheckSpec, Op};
use crate::model::ToolChoice;

/// A multi-turn agent for promptmgr.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FlowSpec {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The variables that each case starts with, beside `input` and `prompt`.
    #[serde(default)]
    pub(super) vars: Map<String, Value>,
    /// What happens, in order.
    pub(super) steps: Vec<StepSpec>,
    /// The path of the value that is checked. The default is `last.json`, else `last.content`.
    pub(super) output: Option<String>,
}

/// A step has exactly one of these keys.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
pub(super) struct StepSpec {
    /// Appends a system message.
    pub(super) system: Option<Short<SourceSpec>>,
    /// Appends a user's message. With nothing after it, a person types it.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub(super) user: Option<Short<SourceSpec>>,
    /// Appends the assistant's message. With nothing after it, the model writes it.
    #[serde(default, deserialize_with = "even_if_empty")]
    pub(super) assistant: Option<Short<SourceSpec>>,
    /// Sets variables. A string that is one `${…}` keeps that value's type.
    pub(super) set: Option<Map<String, Value>>,
    /// Chooses between steps.
    pub(super) r#if: Option<IfSpec>,
    /// Repeats steps, until a list is spent or its condition fails.
    pub(super) r#loop: Option<LoopSpec>,
    /// Runs steps on a session of their own.
    pub(super) subroutine: Option<SubroutineSpec>,
    /// Asks several sources at once.
    pub(super) parallel: Option<ParallelSpec>,
    /// Appends a reply that has to fit a schema.
    pub(super) structured: Option<StructuredSpec>,
    /// Gives the model goals to work toward.
    pub(super) scenario: Option<ScenarioSpec>,
}

/// A source has one of `llm`, `literal`, `list`, `random` and `cli`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct SourceSpec {
    /// A model. In the user's role it is a simulated user.
    #[serde(deserialize_with = "even_if_empty")]
    pub(super) llm: Option<LlmSpec>,
    /// Text, in which `${a.b}` stands for a variable.
    pub(super) literal: Option<String>,
    /// Items in order: a list, or a `${…}` that holds one.
    pub(super) list: Option<Short<ItemsSpec>>,
    /// One of some items, seeded by the case's id.
    pub(super) random: Option<Short<ItemsSpec>>,
    /// A person at the terminal, which only `promptmgr chat` has.
    #[serde(deserialize_with = "even_if_empty")]
    pub(super) cli: Option<Short<CliSpec>>,
    /// For a `list`: starts again after the last item.
    pub(super) cycle: Option<bool>,
    /// For `random`: a seed in place of the case's id.
    pub(super) seed: Option<u64>,
    /// What the message has to be like. A list means all of them.
    pub(super) validate: Option<Box<Short<ValidatorSpec>>>,
    /// The tries at a valid message. The default is 1.
    pub(super) max_attempts: Option<usize>,
    /// With `false`, the last try is kept even if it is not valid.
    pub(super) raise_error: Option<bool>,
    /// In a `parallel` step: how often it is asked.
    pub(super) repetitions: Option<usize>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct LlmSpec {
    /// One of the config's providers. The default is the suite's.
    pub(super) provider: Option<String>,
    /// The default is the suite's model at that provider.
    pub(super) model: Option<String>,
    /// A system message that only this source sees.
    #[serde(alias = "system")]
    pub(super) instructions: Option<String>,
    /// The only tools that it is offered. The default is all of the suite's, or for a simulated user, none.
    pub(super) tools: Option<Vec<String>>,
    pub(super) tool_choice: Option<ToolChoice>,
    pub(super) max_tool_calls: Option<usize>,
    pub(super) temperature: Option<f64>,
    pub(super) max_tokens: Option<u32>,
    pub(super) top_p: Option<f64>,
    pub(super) top_k: Option<u32>,
    /// Merged into the body of each request, over the suite's.
    pub(super) params: Map<String, Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ItemsSpec {
    pub(super) items: Value,
    pub(super) cycle: Option<bool>,
    pub(super) seed: Option<u64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CliSpec {
    pub(super) prompt: String,
    /// Stands in for an empty line.
    pub(super) default: String,
}

/// Each key that is given has to accept the message.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ValidatorSpec {
    /// In characters, inclusive.
    pub(super) length: Option<LengthSpec>,
    /// A JavaScript pattern.
    pub(super) regex: Option<Short<RegexSpec>>,
    pub(super) keyword: Option<Short<KeywordSpec>>,
    #[serde(deserialize_with = "even_if_empty")]
    pub(super) json: Option<JsonSpec>,
    /// A condition, in which `last` is the message.
    pub(super) custom: Option<CheckSpec>,
    pub(super) all: Option<Vec<ValidatorSpec>>,
    pub(super) any: Option<Vec<ValidatorSpec>>,
    /// With `op` and the keys after it: short for `custom`.
    pub(super) path: Option<String>,
    pub(super) op: Option<Op>,
    #[serde(deserialize_with = "crate::json::present")]
    pub(super) value: Option<Value>,
    pub(super) not: bool,
    pub(super) ignore_case: bool,
    /// What the next try is told, in place of the usual words.
    pub(super) instruction: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LengthSpec {
    pub(super) min: Option<usize>,
    pub(super) max: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct RegexSpec {
    pub(super) pattern: String,
    /// The pattern must match nowhere.
    #[serde(default)]
    pub(super) no_match: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct KeywordSpec {
    pub(super) words: Vec<String>,
    #[serde(default)]
    pub(super) mode: KeywordMode,
    #[serde(default)]
    pub(super) case_sensitive: bool,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum KeywordMode {
    #[default]
    Include,
    Exclude,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct JsonSpec {
    /// A JSON Schema, or the path of one from this file.
    pub(super) schema: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct IfSpec {
    pub(super) when: CheckSpec,
    pub(super) then: Vec<StepSpec>,
    #[serde(default)]
    pub(super) r#else: Vec<StepSpec>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct LoopSpec {
    /// Tested before each pass.
    pub(super) r#while: Option<Short<CheckSpec>>,
    /// The default is 100.
    pub(super) max_iterations: Option<usize>,
    pub(super) steps: Vec<StepSpec>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct SubroutineSpec {
    pub(super) steps: Vec<StepSpec>,
    /// For each of the parent's variables, a path in the child. Nothing else is then merged.
    pub(super) export: Option<IndexMap<String, String>>,
    /// The child starts empty, and its variables stay its own.
    #[serde(default)]
    pub(super) isolated_context: bool,
    /// With `false`, the child's messages are not appended.
    pub(super) retain_messages: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ParallelSpec {
    pub(super) sources: Vec<Short<SourceSpec>>,
    pub(super) strategy: Option<StrategySpec>,
    /// For `best`: `longest` (the default), `shortest`, or the path of a number.
    pub(super) score: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum StrategySpec {
    #[serde(alias = "keep_all")]
    KeepAll,
    Best,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct StructuredSpec {
    /// A JSON Schema, or the path of one from this file.
    pub(super) schema: Value,
    /// The model's options.
    pub(super) llm: Option<LlmSpec>,
    /// The same, as `{llm: …}`.
    pub(super) source: Option<LlmSource>,
    pub(super) mode: Option<StructuredMode>,
    /// For the mode `tool`. The default is `generateStructuredOutput`.
    pub(super) function_name: Option<String>,
    pub(super) validate: Option<Box<Short<ValidatorSpec>>>,
    pub(super) max_attempts: Option<usize>,
    pub(super) raise_error: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LlmSource {
    pub(super) llm: Option<LlmSpec>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) enum StructuredMode {
    #[serde(alias = "structured_output")]
    StructuredOutput,
    Tool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ScenarioSpec {
    pub(super) system: String,
    pub(super) llm: Option<LlmSpec>,
    /// The only tools that it is offered.
    pub(super) tools: Option<Vec<String>>,
    /// Answers `ask_user`.
    pub(super) user_source: Option<Short<SourceSpec>>,
    /// The goals.
    pub(super) steps: Vec<Short<GoalSpec>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct GoalSpec {
    pub(super) goal: String,
    /// Offers `ask_user` in place of the tools.
    #[serde(default)]
    pub(super) allow_interaction: bool,
    /// The default is 10.
    pub(super) max_attempts: Option<usize>,
    /// This alone decides whether the goal is met.
    pub(super) is_satisfied: Option<CheckSpec>,
}

/// A key with nothing after it stands for the defaults.
fn even_if_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    Ok(Some(Option::deserialize(from)?.unwrap_or_default()))
}

/// An object that may also be written as the string or the list that is its main value.
#[derive(Default)]
pub(super) struct Short<T>(pub(super) T);

pub(super) trait HasShortForm: Sized {
    const FORMS: &str;
    const TYPES: &[&str];

    fn of_flag(_: bool) -> Option<Self> {
        None
    }

    fn of_text(_: String) -> Option<Self> {
        None
    }

    fn of_list<'de, D: Deserializer<'de>>(_: D) -> Option<Result<Self, D::Error>> {
        None
    }
}

macro_rules! short_for_text {
    ($($spec:ty: $field:ident),*) => {$(
        impl HasShortForm for $spec {
            const FORMS: &str = "a string or an object";
            const TYPES: &[&str] = &["string"];

            fn of_text(text: String) -> Option<Self> {
                Some(Self { $field: text.into(), ..Self::default() })
            }
        }
    )*};
}

short_for_text!(SourceSpec: literal, CliSpec: prompt, RegexSpec: pattern, GoalSpec: goal);

impl HasShortForm for CheckSpec {
    const FORMS: &str = "a condition, or `true`";
    const TYPES: &[&str] = &["boolean"];

    fn of_flag(holds: bool) -> Option<Self> {
        Some(Self { path: Some("iteration".to_owned()), op: Some(Op::Exists), not: !holds, ..Self::default() })
    }
}

impl HasShortForm for ItemsSpec {
    const FORMS: &str = "a list, or a `${…}` that holds one";
    const TYPES: &[&str] = &["string", "array"];

    fn of_text(text: String) -> Option<Self> {
        Some(Self { items: text.into(), ..Self::default() })
    }

    fn of_list<'de, D: Deserializer<'de>>(list: D) -> Option<Result<Self, D::Error>> {
        Some(Value::deserialize(list).map(|items| Self { items, ..Self::default() }))
    }
}

impl HasShortForm for KeywordSpec {
    const FORMS: &str = "a list of words or an object";
    const TYPES: &[&str] = &["string", "array"];

    fn of_text(word: String) -> Option<Self> {
        Some(Self { words: vec![word], ..Self::default() })
    }

    fn of_list<'de, D: Deserializer<'de>>(list: D) -> Option<Result<Self, D::Error>> {
        Some(Vec::deserialize(list).map(|words| Self { words, ..Self::default() }))
    }
}

impl HasShortForm for ValidatorSpec {
    const FORMS: &str = "an object or a list of them";
    const TYPES: &[&str] = &["array"];

    fn of_list<'de, D: Deserializer<'de>>(list: D) -> Option<Result<Self, D::Error>> {
        Some(Vec::deserialize(list).map(|all| Self { all: Some(all), ..Self::default() }))
    }
}

// An untagged enum would say only that nothing matched, and lose the path to the mistake.
impl<'de, T: HasShortForm + Deserialize<'de>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Forms<T>(PhantomData<T>);

        impl<'de, T: HasShortForm + Deserialize<'de>> Visitor<'de> for Forms<T> {
            type Value = T;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str(T::FORMS)
            }

            fn visit_bool<E: serde::de::Error>(self, flag: bool) -> Result<T, E> {
                T::of_flag(flag).ok_or_else(|| E::invalid_type(serde::de::Unexpected::Bool(flag), &self))
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
                T::of_text(text.to_owned())
                    .ok_or_else(|| E::invalid_type(serde::de::Unexpected::Other("string"), &self))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<T, A::Error> {
                let wrong = || Err(serde::de::Error::invalid_type(serde::de::Unexpected::Seq, &self));
                T::of_list(SeqAccessDeserializer::new(items)).unwrap_or_else(wrong)
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields))
            }
        }

        from.deserialize_any(Forms(PhantomData)).map(Self)
    }
}

impl<T: HasShortForm + JsonSchema> JsonSchema for Short<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [{"type": T::TYPES}, generator.subschema_for::<T>()]})
    }
}
