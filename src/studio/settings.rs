//! What the user chooses, with its defaults and its limits.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Result;
use super::names::ModelName;
use crate::config::{McpServerConfig, ProviderConfig};
use crate::model::{Api, ToolMode, parse_header, parse_url};
use crate::server::Refusal;
use crate::tool::{SearchDepth, SearchService};

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Settings {
    pub(super) providers: Vec<OwnProvider>,
    /// For each provider, the models that were fetched or typed, and whether each is on offer.
    pub(super) models: IndexMap<String, IndexMap<String, bool>>,
    pub(super) chat_models: Vec<ModelName>,
    pub(super) temperature: Option<f64>,
    pub(super) max_tokens: Option<u32>,
    pub(super) compression_model: Option<ModelName>,
    pub(super) title_model: Option<ModelName>,
    pub(super) system_prompt: String,
    pub(super) memory: MemorySettings,
    pub(super) search: SearchSettings,
    pub(super) mcp: Vec<McpSettings>,
    pub(super) python: PythonSettings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            providers: Vec::new(),
            models: IndexMap::new(),
            chat_models: Vec::new(),
            temperature: None,
            max_tokens: None,
            compression_model: None,
            title_model: None,
            system_prompt: "You are a helpful assistant.".to_owned(),
            memory: MemorySettings::default(),
            search: SearchSettings::default(),
            mcp: Vec::new(),
            python: PythonSettings::default(),
        }
    }
}

/// A provider that was set up in the studio, and not in the project's config.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct OwnProvider {
    pub(super) name: String,
    pub(super) api: Api,
    pub(super) base_url: String,
    #[serde(default)]
    pub(super) headers: IndexMap<String, String>,
    pub(super) timeout_seconds: usize,
    #[serde(default)]
    pub(super) tool_mode: ToolMode,
    #[serde(default)]
    pub(super) keys: Vec<Key>,
}

impl OwnProvider {
    pub(super) fn config(&self) -> ProviderConfig {
        ProviderConfig {
            api: Some(self.api),
            base_url: Some(self.base_url.clone()),
            headers: self.headers.clone(),
            tool_mode: self.tool_mode,
            timeout_ms: std::num::NonZeroU64::new((self.timeout_seconds as u64).saturating_mul(1000)),
            ..ProviderConfig::default()
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct Key {
    pub(super) secret: String,
    #[serde(default)]
    pub(super) primary: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub(super) struct MemorySettings {
    pub(super) enabled: bool,
    pub(super) auto_inject: bool,
    pub(super) search_tool: bool,
    pub(super) recent: bool,
    pub(super) recent_count: usize,
    pub(super) auto_cap: usize,
    pub(super) pinned_cap: usize,
    pub(super) top_k_user: usize,
    pub(super) writes_profile: bool,
    pub(super) writes_doc: bool,
    pub(super) writes_bank: bool,
    pub(super) forces_memory: bool,
    pub(super) forces_doc_patch: bool,
    pub(super) writer_model: Option<ModelName>,
    pub(super) embedding_model: Option<ModelName>,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self {
            enabled: true,
            auto_inject: true,
            search_tool: true,
            recent: false,
            recent_count: 8,
            auto_cap: 25,
            pinned_cap: 25,
            top_k_user: 10,
            writes_profile: true,
            writes_doc: true,
            writes_bank: true,
            forces_memory: false,
            forces_doc_patch: false,
            writer_model: None,
            embedding_model: None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SearchSettings {
    pub(super) service: SearchService,
    pub(super) tavily_key: String,
    pub(super) exa_key: String,
    /// A proxy's, in place of the service's own.
    pub(super) url: String,
    pub(super) max_results: usize,
    pub(super) depth: SearchDepth,
}

impl Default for SearchSettings {
    fn default() -> Self {
        let (tavily_key, exa_key, url) = Default::default();
        Self {
            service: SearchService::default(),
            tavily_key,
            exa_key,
            url,
            max_results: 5,
            depth: SearchDepth::default(),
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub(super) struct McpSettings {
    pub(super) name: String,
    pub(super) enabled: bool,
    pub(super) transport: Transport,
    pub(super) url: String,
    pub(super) headers: IndexMap<String, String>,
    pub(super) token: String,
    pub(super) command: String,
    pub(super) args: Vec<String>,
    pub(super) env: IndexMap<String, String>,
    pub(super) timeout_seconds: usize,
}

impl McpSettings {
    pub(super) fn config(&self) -> McpServerConfig {
        let mut config = McpServerConfig::default();
        if self.transport == Transport::Stdio {
            config.command = Some(self.command.clone());
            config.args.clone_from(&self.args);
            config.env.clone_from(&self.env);
            return config;
        }
        config.url = Some(self.url.clone());
        config.headers.clone_from(&self.headers);
        let has_own = self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        if !self.token.is_empty() && !has_own {
            config.headers.insert("authorization".to_owned(), format!("Bearer {}", self.token));
        }
        config
    }
}

impl Default for McpSettings {
    fn default() -> Self {
        let (name, url, headers, token, command, args, env) = Default::default();
        Self {
            name,
            enabled: true,
            transport: Transport::Http,
            url,
            headers,
            token,
            command,
            args,
            env,
            timeout_seconds: 60,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(super) enum Transport {
    #[serde(alias = "streamable-http", alias = "streamablehttp")]
    Http,
    Sse,
    Stdio,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PythonSettings {
    pub(super) enabled: bool,
    pub(super) command: String,
    pub(super) timeout_seconds: usize,
    pub(super) max_output: usize,
}

impl Default for PythonSettings {
    fn default() -> Self {
        Self { enabled: false, command: "python3".to_owned(), timeout_seconds: 15, max_output: 20_000 }
    }
}

pub(super) fn within(what: &str, value: usize, range: RangeInclusive<usize>) -> Result<()> {
    require(range.contains(&value), format!("{what} has to be from {} to {}", range.start(), range.end()))
}

fn require(holds: bool, otherwise: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Refusal::because(otherwise)) }
}

/// A title or a name, on one line.
pub(super) fn name(typed: &str) -> Result<String> {
    let name: String = crate::text::one_line(typed).chars().take(200).collect();
    require(!name.is_empty(), "a name cannot be empty").map(|()| name)
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        let Self { memory, search, python, .. } = self;
        within("the number of recent messages", memory.recent_count, 0..=50)?;
        within("the cap on auto blocks", memory.auto_cap, 0..=200)?;
        within("the cap on pins", memory.pinned_cap, 0..=200)?;
        within("the number of memories", memory.top_k_user, 0..=20)?;
        within("the number of results", search.max_results, 1..=20)?;
        within("Python's time limit", python.timeout_seconds, 1..=120)?;
        within("Python's output limit", python.max_output, 1000..=200_000)?;
        require(self.temperature.is_none_or(|it| (0.0..=2.0).contains(&it)), "the temperature has to be from 0 to 2")?;
        require(self.max_tokens != Some(0), "a reply needs at least one token")?;
        require(
            search.url.is_empty() || parse_url(&search.url).is_some(),
            "the search address is not an HTTP address",
        )?;
        let providers =
            self.providers.iter().map(|it| ("provider", &it.name, Some(&it.base_url), &it.headers, it.timeout_seconds));
        let servers = self.mcp.iter().map(|it| {
            (
                "server",
                &it.name,
                Some(&it.url).filter(|_| it.transport != Transport::Stdio),
                &it.headers,
                it.timeout_seconds,
            )
        });
        let mut names = HashSet::new();
        for (kind, own_name, url, headers, timeout) in providers.chain(servers) {
            require(names.insert((kind, name(own_name)?)), format!("there is a {kind} `{own_name}` already"))?;
            require(
                url.is_none_or(|url| parse_url(url).is_some()),
                format!("the {kind} `{own_name}` needs an HTTP address"),
            )?;
            require(
                headers.iter().all(|(name, value)| parse_header(name, value).is_some()),
                format!("a header of `{own_name}` is malformed"),
            )?;
            within("a timeout", timeout, 1..=3600)?;
        }
        require(
            self.mcp.iter().all(|it| it.transport != Transport::Stdio || !it.command.is_empty()),
            "a stdio server needs a `command`",
        )
    }
}
