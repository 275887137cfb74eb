//! The config's keys. These types, with their comments, are also its JSON Schema.

use std::num::{NonZeroU32, NonZeroU64};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::app::AppConfig;
use super::document::is_json;
use super::gate::GateConfig;
use crate::engine::OnToolError;
use crate::model::{Api, Price, PromptCache, ToolChoice, ToolMode};
use crate::tool::Isolation;

/// A promptmgr project.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The model APIs, by an id of your choice. `openai`, `anthropic` and `google` need no settings.
    pub(crate) providers: IndexMap<String, ProviderConfig>,
    /// The provider to use without `--provider`, for the suites that have a model for it.
    pub(crate) default_provider: Option<String>,
    /// The test suites.
    pub(crate) suites: Vec<SuiteConfig>,
    /// How tool handlers are run.
    #[serde(default)]
    pub(crate) tool_runner: ToolRunner,
    /// A command, as a list, that installs or builds in the base's copy of this folder before `ci` runs its code.
    pub(crate) base_setup: Option<Vec<String>>,
    /// Where the base's copy lies.
    #[serde(default)]
    pub(crate) base_copy: BaseCopy,
    /// What may be written down.
    #[serde(default)]
    pub(crate) privacy: Privacy,
    /// Where reports go, and what they hold.
    #[serde(default)]
    pub(crate) reporting: Reporting,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BaseCopy {
    /// Under `.promptmgr/`, where it is kept for the next gate.
    #[default]
    Project,
    /// Among the system's temporary files, for one gate. This is for code that skips whatever lies in a hidden folder.
    Temp,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ProviderConfig {
    /// The wire format. The ids `openai`, `anthropic` and `google` imply theirs.
    pub(crate) api: Option<Api>,
    /// The API's address, with its version, as in `http://127.0.0.1:8080/v1`.
    pub(crate) base_url: Option<String>,
    /// The name of the variable that holds the key.
    pub(crate) api_key_env: Option<String>,
    /// In place of `apiKeyEnv`: a command, as a list, that prints a token. It runs again when that is refused.
    pub(crate) api_key_command: Option<Vec<String>>,
    /// Sent with every request.
    pub(crate) headers: IndexMap<String, String>,
    /// Merged into the body of every request.
    pub(crate) params: Map<String, Value>,
    /// Whether the model has to call a tool before it answers.
    pub(crate) tool_choice: ToolChoice,
    /// Whether one turn may hold several tool calls.
    pub(crate) parallel_tool_calls: Option<bool>,
    /// `json` gives tools to a model that has no tool calling of its own.
    pub(crate) tool_mode: ToolMode,
    /// How long one request may take. The default is 300,000.
    pub(crate) timeout_ms: Option<NonZeroU64>,
    /// How often a request is repeated after a passing fault. The default is 3. A rate limit spends none.
    pub(crate) max_retries: Option<usize>,
    /// Spaces requests out evenly to stay below this rate.
    pub(crate) requests_per_minute: Option<NonZeroU32>,
    /// The same for tokens, input and output together.
    pub(crate) tokens_per_minute: Option<NonZeroU32>,
    /// How long Anthropic's API caches the start that requests share. The default is `5m`.
    pub(crate) prompt_cache: PromptCache,
    /// What each model costs, in dollars for a million tokens.
    pub(crate) prices: IndexMap<String, Price>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct SuiteConfig {
    /// The suite's name on the command line and in reports.
    pub(crate) id: String,
    /// The folder under `prompts/` that holds the prompt's versions.
    pub(crate) prompt_id: Option<String>,
    /// In place of `promptId`: a text file, a JSON or YAML list of messages, or `file#NAME` in code.
    pub(crate) prompt_path: Option<String>,
    /// With `user`, the prompt's text is the only message.
    pub(crate) prompt_role: Option<PromptRole>,
    /// Renders the prompt with each case's input.
    pub(crate) template: Option<TemplateLanguage>,
    /// In place of a prompt: your own function, command or server.
    pub(crate) app: Option<AppConfig>,
    /// The cases, as JSON Lines, JSON, YAML, CSV, TSV or XLSX.
    pub(crate) dataset_path: String,
    /// The dataset's own names for a case's parts.
    pub(crate) columns: Option<ColumnNames>,
    /// Reads `{"$file": "path"}` in an input as that file's text.
    #[serde(default)]
    pub(crate) input_files: bool,
    /// A JSON Schema that every output must fit.
    pub(crate) schema_path: Option<String>,
    /// The checks and the scores of every output. Without them, it must equal `expected`.
    pub(crate) assertions_path: Option<String>,
    /// The path of the output's label, which is held against `expected` for precision and recall.
    pub(crate) classify: Option<String>,
    /// What blocks a change to this suite.
    #[serde(default)]
    pub(crate) gate: GateConfig,
    /// A JavaScript, TypeScript or Python module that exports `tools`, `handlers` and `checks`; or a JSON list of tools.
    pub(crate) tools_module: Option<String>,
    /// Ends each sample at the model's first tool calls, which are not run.
    #[serde(default)]
    pub(crate) stop_at_tool_call: bool,
    /// A YAML file that makes each case a conversation of several turns.
    pub(crate) flow_path: Option<String>,
    /// The model to ask at each provider. An app chooses its own, and needs these only for `compare`.
    #[serde(default)]
    pub(crate) model_by_provider: IndexMap<String, String>,
    /// Merged into the body of every request, over the provider's `params`.
    #[serde(default)]
    pub(crate) params: Map<String, Value>,
    /// Merged over `params` for one provider each, since APIs have different names for one thing.
    #[serde(default)]
    pub(crate) params_by_provider: IndexMap<String, Map<String, Value>>,
    /// Sends the schema to the provider, to hold the answer to it.
    #[serde(default)]
    pub(crate) structured_output: bool,
    /// Reads the output from inside a Markdown fence.
    #[serde(default)]
    pub(crate) unwrap_json: bool,
    /// Globs, from the config's folder, for the other files that its code reads. Without them, any
    /// changed file makes `ci` run a suite that has code.
    pub(crate) depends_on: Option<Vec<String>>,
    /// Puts each case's values where the prompt has `${input.name}`.
    #[serde(default)]
    pub(crate) interpolate: bool,
    /// Gives each case a decision trace, which checks reach at `trace`.
    pub(crate) trace: Option<crate::trace::Stage>,
    /// The model that `judge` and `prefer` ask.
    pub(crate) judge: Option<HelperModel>,
    /// The model that `similar` checks ask. The default is OpenAI's or Google's, where the suite uses one of them.
    pub(crate) embeddings: Option<HelperModel>,
    /// More tools, from MCP servers, by a name of your choice.
    #[serde(default)]
    pub(crate) mcp_servers: IndexMap<String, McpServerConfig>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PromptRole {
    System,
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TemplateLanguage {
    Jinja,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ColumnNames {
    /// Holds the case's id. Without one, the id comes from the input.
    pub(crate) case_id: Option<String>,
    /// Holds the input. Several make an object with those keys.
    pub(crate) input: Option<OneOrSeveralNames>,
    /// Holds the conversation so far.
    pub(crate) messages: Option<String>,
    /// Holds the expected answer.
    pub(crate) expected: Option<String>,
    /// Holds the tags.
    pub(crate) tags: Option<String>,
    /// Holds the paths of images or PDFs.
    pub(crate) attachments: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a name, or a list of names")]
pub(crate) enum OneOrSeveralNames {
    One(String),
    Several(Vec<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HelperModel {
    /// A provider's id.
    pub(crate) provider: String,
    /// The model's name there.
    pub(crate) model: String,
    /// Merged into the body of every request.
    #[serde(default)]
    pub(crate) params: Map<String, Value>,
}

/// A program to start, or an address.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct McpServerConfig {
    /// Follows from `command` or `url`, and may be left out.
    #[serde(rename = "type")]
    _transport: Option<Transport>,
    /// The program of a server that speaks over stdio. It runs in the config's folder.
    pub(crate) command: Option<String>,
    /// Its arguments.
    pub(crate) args: Vec<String>,
    /// Its variables, besides `PATH`, `HOME` and `toolRunner.envAllowlist`.
    pub(crate) env: IndexMap<String, String>,
    /// Lets it use the network. The default is `toolRunner.network`.
    pub(crate) network: Option<bool>,
    /// The address of a server that speaks Streamable HTTP.
    pub(crate) url: Option<String>,
    /// Sent with every request.
    pub(crate) headers: IndexMap<String, String>,
    /// The name of the variable that holds its bearer token.
    pub(crate) api_key_env: Option<String>,
    /// Offers only these of its tools.
    pub(crate) tools: Option<Vec<String>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Transport {
    Stdio,
    Http,
    StreamableHttp,
}

impl SuiteConfig {
    pub(crate) fn has_tools(&self) -> bool {
        self.tools_module.is_some() || !self.mcp_servers.is_empty()
    }

    /// The `toolsModule`, where it is a JSON file that only declares tools.
    pub(crate) fn tools_file(&self) -> Option<&str> {
        self.tools_module.as_deref().filter(|path| is_json(path.as_ref()))
    }

    /// The `toolsModule`, where it is code.
    pub(crate) fn tools_script(&self) -> Option<&str> {
        self.tools_module.as_deref().filter(|_| self.tools_file().is_none())
    }

    /// The file in `promptPath`, and the name after its `#`, if it has one.
    pub(crate) fn prompt_file(&self) -> Option<(&str, Option<&str>)> {
        let written = self.prompt_path.as_deref()?;
        Some(match written.rsplit_once('#') {
            Some((file, name)) if !name.contains(['/', '.']) => (file, Some(name)),
            _ => (written, None),
        })
    }

    /// The file in `promptPath`, where the prompt is a name in code.
    pub(crate) fn prompt_module(&self) -> Option<&str> {
        self.prompt_file().and_then(|(file, name)| name.and(Some(file)))
    }

    /// Whether a sample runs the user's own code, which can read any file and use any installed package.
    pub(crate) fn runs_code(&self) -> bool {
        self.tools_script().is_some()
            || !self.mcp_servers.is_empty()
            || self.app.is_some()
            || self.prompt_module().is_some()
    }

    /// The modules that workers load for it.
    pub(crate) fn modules(&self) -> impl Iterator<Item = &str> {
        let of_app = self.app.as_ref().and_then(|app| app.module.as_deref());
        self.tools_script().into_iter().chain(self.prompt_module()).chain(of_app)
    }

    /// The files that it names, but for an app's.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        let optional = [&self.schema_path, &self.assertions_path, &self.tools_module, &self.flow_path];
        let named = optional.into_iter().flatten().chain([&self.dataset_path]).map(String::as_str);
        named.chain(self.prompt_file().map(|(file, _)| file))
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ToolRunner {
    /// Handlers always run in subprocesses.
    #[serde(rename = "mode")]
    _mode: Option<Mode>,
    /// `node` (the default), `bun` or `deno`, or a path to one of them.
    pub(crate) command: Option<String>,
    /// Options for that runtime.
    pub(crate) args: Vec<String>,
    /// The interpreter for a Python module. The default is `python3`.
    pub(crate) python: Option<String>,
    /// The variables that handlers see, besides `PATH`.
    pub(crate) env_allowlist: Vec<String>,
    /// How long one call may take. The default is 5,000.
    pub(crate) timeout_ms: Option<NonZeroU64>,
    /// A case that needs more calls is an error. The default is 8.
    pub(crate) max_tool_calls_per_case: Option<usize>,
    /// Lets handlers use the network.
    pub(crate) network: bool,
    /// What follows a failed call. The default is `fail`.
    pub(crate) on_error: Option<OnToolError>,
    /// How long a handler's state lasts.
    pub(crate) isolation: Isolation,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Subprocess,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Privacy {
    /// Turns off the warnings about personal data in datasets.
    pub(crate) allow_raw_production_fixtures: bool,
    /// Masks emails, phone numbers, card numbers and keys in reports and in the terminal.
    pub(crate) redact_in_reports: bool,
    /// Writes nothing unmasked to disk, which rules out recording.
    pub(crate) encryption_at_rest: bool,
}

impl Privacy {
    /// Whether what may leave the machine is masked.
    pub(crate) fn redacts(&self) -> bool {
        self.redact_in_reports || self.encryption_at_rest
    }
}

impl Default for Privacy {
    fn default() -> Self {
        Self { allow_raw_production_fixtures: false, redact_in_reports: true, encryption_at_rest: false }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Reporting {
    /// Keeps tool calls and their results in reports.
    pub(crate) include_tool_trace: bool,
    /// Puts each case's real id in its `rawCaseId`, to join reports with your own data.
    pub(crate) include_case_ids: bool,
    /// The folder for reports, without `--out`.
    pub(crate) out_dir: String,
}

impl Default for Reporting {
    fn default() -> Self {
        Self { include_tool_trace: true, include_case_ids: false, out_dir: "promptmanager-reports".to_owned() }
    }
}
