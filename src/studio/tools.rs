//! The tools that a chat can be given.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::memory::{Asker, FoundMemories, Scope, Search};
use super::names::{FolderId, MEMORY_TOOL, PYTHON_TOOL, ThreadId, ToolName};
use super::settings::{McpSettings, Settings, Transport};
use super::thread::{Listing, Thread};
use super::{Result, Studio, blocks};
use crate::error::BoxError;
use crate::lock::lock;
use crate::model::ToolCall;
use crate::redact;
use crate::server::Refusal;
use crate::tool::{Address, McpServer, Program, SearchService, Tool, WebSearch, run_python};

impl Settings {
    fn search_key(&self) -> &str {
        if self.search.service == SearchService::Exa { &self.search.exa_key } else { &self.search.tavily_key }
    }

    /// Those that are set up and switched on.
    pub(super) fn ready_tools(&self) -> Vec<ToolName> {
        let all = [
            (ToolName::SearchMemory, self.memory.enabled && self.memory.search_tool),
            (ToolName::WebSearch, !self.search_key().is_empty()),
            (ToolName::Mcp, self.mcp.iter().any(|server| server.enabled)),
            (ToolName::ExecPython, self.python.enabled),
        ];
        all.into_iter().filter(|(_, is_ready)| *is_ready).map(|(name, _)| name).collect()
    }

    /// A case's thread has its suite's tools instead.
    pub(super) fn usable_tools(&self, thread: &Thread) -> Vec<ToolName> {
        self.ready_tools().into_iter().filter(|name| thread.case.is_none() && thread.tools.contains(name)).collect()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct MemoryArgs {
    query: String,
    /// How many to give, 10 by default.
    #[schemars(range(min = 1, max = 20))]
    top_k: Option<usize>,
    scope: Option<ScopeArg>,
    /// Only those with one of these tags.
    tags_any: Option<Vec<String>>,
    /// The default is this conversation's folder.
    folder_id: Option<FolderId>,
    /// The earliest time of the last change, in ISO 8601 or Unix milliseconds.
    time_from: Option<Time>,
    /// The latest.
    time_to: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ScopeArg {
    User,
    Folder,
    Both,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Time {
    Text(String),
    Milliseconds(i64),
}

impl Time {
    /// A date alone reaches to that day's start, or as the end of a span, to its end.
    fn milliseconds(self, is_end: bool) -> Result<i64> {
        let text = match self {
            Self::Milliseconds(time) => return Ok(time),
            Self::Text(text) => text,
        };
        let in_utc = || {
            let start = jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok()?.as_millisecond();
            Some(start + if is_end && !text.contains(':') { 24 * 3_600_000 - 1 } else { 0 })
        };
        let time = text
            .parse::<jiff::Timestamp>()
            .ok()
            .map(|time| time.as_millisecond())
            .or_else(|| text.parse().ok())
            .or_else(in_utc);
        time.ok_or_else(|| Refusal::because(format!("`{text}` is no time in ISO 8601")))
    }
}

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    query: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ListArgs {
    server_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CallArgs {
    server_id: String,
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
struct PythonArgs {
    code: String,
}

fn tool<Args, Work>(
    studio: &Arc<Studio>,
    name: &str,
    purpose: &str,
    run: impl Fn(Arc<Studio>, Args) -> Work + Send + Sync + 'static,
) -> Tool
where
    Args: serde::de::DeserializeOwned + JsonSchema + Send,
    Work: Future<Output = Result<Value>> + Send,
{
    let studio = Arc::clone(studio);
    Tool::new(name, purpose, move |args| {
        let work = run(Arc::clone(&studio), args);
        // A server may repeat a key that it was given, which must not reach the model.
        async move {
            let mut result =
                work.await.map_err(|refusal| BoxError::from(&*redact::without_secrets(&refusal.message)))?;
            redact::secrets_in_value(&mut result);
            Ok(result)
        }
    })
}

impl ToolName {
    pub(super) fn key(self) -> String {
        format!("tool:{}", crate::json::to_text(&json!(self)))
    }

    /// The text of its block.
    pub(super) fn notice(self, settings: &Settings) -> String {
        match self {
            Self::SearchMemory => {
                "Use search_memory when something that the user said in another conversation may matter.".to_owned()
            }
            Self::WebSearch => {
                "Use web_search for recent or checkable facts, and cite its results by number.".to_owned()
            }
            Self::ExecPython => "Use exec_python to compute. Only what the code prints comes back.".to_owned(),
            Self::Mcp => {
                let names = crate::text::quoted_list(
                    settings.mcp.iter().filter(|server| server.enabled).map(|server| &server.name),
                );
                format!(
                    "These MCP servers are at hand: {names}. See a server's tools with mcp_list_tools, and run one with mcp_call."
                )
            }
        }
    }

    pub(super) fn tools(self, studio: &Arc<Studio>, &Listing { id, folder, .. }: &Listing) -> Vec<Tool> {
        match self {
            Self::SearchMemory => vec![tool(
                studio,
                MEMORY_TOOL,
                "Searches what is remembered of the user and their work.",
                move |studio, args| search_memory(studio, args, id, folder),
            )],
            Self::WebSearch => vec![tool(studio, "web_search", "Searches the web.", search_web)],
            Self::ExecPython => {
                vec![tool(studio, PYTHON_TOOL, "Runs Python code, and gives what it printed.", exec_python)]
            }
            Self::Mcp => vec![
                tool(
                    studio,
                    "mcp_list_tools",
                    "Lists an MCP server's tools.",
                    async |studio, ListArgs { server_id }| {
                        Ok(json!({"tools": studio.mcp_server(&server_id).await?.specs}))
                    },
                ),
                tool(
                    studio,
                    "mcp_call",
                    "Runs a tool of an MCP server.",
                    async |studio, CallArgs { server_id, name, arguments }| {
                        let output =
                            studio.mcp_server(&server_id).await?.call(&ToolCall::new("", name, arguments.into())).await;
                        output.result.map_err(|error| Refusal::because(error.message))
                    },
                ),
            ],
        }
    }
}

async fn search_memory(
    studio: Arc<Studio>,
    args: MemoryArgs,
    thread: ThreadId,
    folder: Option<FolderId>,
) -> Result<Value> {
    let search = Search {
        scope: match args.scope {
            Some(ScopeArg::User) => Some(Scope::User),
            Some(ScopeArg::Folder) => Some(Scope::Folder),
            Some(ScopeArg::Both) | None => None,
        },
        folder: args.folder_id.or(folder),
        asker: Asker::Thread { folder },
        top_k: args.top_k.unwrap_or(10),
        tags: args.tags_any.unwrap_or_default(),
        from: args.time_from.map(|time| time.milliseconds(false)).transpose()?,
        to: args.time_to.map(|time| time.milliseconds(true)).transpose()?,
    };
    let hits = studio.search(&studio.query(&args.query).await, &search)?;
    let (ids, cap): (Vec<_>, _) = (hits.iter().map(|hit| hit.memory.id).collect(), studio.settings()?.memory.auto_cap);
    studio.change_box(thread, |all| blocks::add_hits(all, &ids, true, cap))?;
    Ok(json!(FoundMemories::new(hits)))
}

async fn search_web(studio: Arc<Studio>, SearchArgs { query }: SearchArgs) -> Result<Value> {
    let settings = studio.settings()?;
    let (search, key) = (&settings.search, settings.search_key());
    let url = Some(search.url.as_str()).filter(|url| !url.is_empty());
    let search = WebSearch { service: search.service, key, url, max_results: search.max_results, depth: search.depth };
    search.run(&query).await.map_err(Refusal::because)
}

async fn exec_python(studio: Arc<Studio>, PythonArgs { code }: PythonArgs) -> Result<Value> {
    let python = Some(studio.settings()?.python).filter(|python| python.enabled);
    let python = python.ok_or_else(|| Refusal::because("Python has been switched off"))?;
    let ran =
        run_python(&python.command, &code, Duration::from_secs(python.timeout_seconds as u64), python.max_output).await;
    let ran = ran.map_err(Refusal::because)?;
    let mut result = json!(ran);
    if let Some(failure) = ran.failure() {
        result["error"] = failure.into();
    }
    Ok(result)
}

impl McpSettings {
    fn address(&self) -> Result<Address> {
        let program_for = |command: &str| Program::unconfined(command, self.args.clone(), ".".as_ref());
        Ok(match self.config().address(&self.name, program_for, None)? {
            // A project's config does not offer this older transport.
            Address::Http { url, headers, .. } if self.transport == Transport::Sse => Address::Sse { url, headers },
            address => address,
        })
    }
}

impl Studio {
    /// An enabled server, which is started when it is first needed.
    pub(super) async fn mcp_server(&self, name: &str) -> Result<Arc<McpServer>> {
        let settings = self.settings()?.mcp.into_iter().find(|server| server.enabled && server.name == name);
        let settings = settings.ok_or_else(|| Refusal::because(format!("no enabled server is named `{name}`")))?;
        if let Some((_, server)) = lock(&self.mcp).get(name).filter(|(started_with, _)| *started_with == settings) {
            return Ok(Arc::clone(server));
        }
        let server = Arc::new(
            McpServer::open(name, settings.address()?, None, Duration::from_secs(settings.timeout_seconds as u64))
                .await?,
        );
        lock(&self.mcp).insert(name.to_owned(), (settings, Arc::clone(&server)));
        Ok(server)
    }
}
