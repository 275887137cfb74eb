//! The tools of an MCP server, over stdio or HTTP.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Url;
use reqwest::header::HeaderMap;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientConfig, Implementation, ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::logs::Logs;
use super::mcp_fault;
use super::mcp_sse::EventTransport;
use super::process::Piped;
use super::worker::{LOAD_TIMEOUT, MAX_RESULT_BYTES, scrub};
use super::{Program, ToolError, ToolErrorKind, ToolOutput};
use crate::error::Problem;
use crate::lock::lock;
use crate::model::{ToolCall, ToolSpec, client_for, root_cause};
use crate::redact;
use crate::text::{choose_from, clip_words};

const MAX_PAGES: usize = 100;

pub(crate) enum Address {
    Stdio(Program),
    Http { url: Url, headers: HeaderMap, token: Option<SecretString> },
    Sse { url: Url, headers: HeaderMap },
}

impl Address {
    /// A server may echo what it was sent. A program's variables are remembered when it starts.
    fn remember_secrets(&self) {
        let (url, headers) = match self {
            Self::Http { url, headers, .. } | Self::Sse { url, headers } => (url, headers),
            Self::Stdio(program) => {
                for secret in redact::secrets_in_arguments(&program.args).iter().flatten() {
                    redact::remember_secrets_in("secret", secret);
                }
                return;
            }
        };
        redact::remember_secrets_in("url", url.as_str());
        for (name, value) in headers {
            redact::remember_secrets_in(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
        if let Self::Http { token: Some(token), .. } = self {
            redact::remember_secrets_in("token", token.expose_secret());
        }
    }
}

pub(crate) struct McpServer {
    name: String,
    address: Address,
    pub(crate) specs: Vec<ToolSpec>,
    /// The server's own name for each tool.
    names: HashMap<String, String>,
    timeout: Duration,
    /// Missing after a fault, until the next call.
    link: tokio::sync::Mutex<Option<Arc<Link>>>,
    /// What it has printed since the last call.
    logs: Arc<Mutex<Logs>>,
}

struct Link {
    client: RunningService<RoleClient, ClientConfig>,
    process: Option<Piped>,
}

impl McpServer {
    /// Connects, and lists its tools, or `only` those.
    pub(crate) async fn open(
        name: &str,
        address: Address,
        only: Option<&[String]>,
        timeout: Duration,
    ) -> Result<Self, Problem> {
        address.remember_secrets();
        let mut this = Self {
            name: name.to_owned(),
            address,
            specs: Vec::new(),
            names: HashMap::new(),
            timeout,
            link: None.into(),
            logs: Arc::default(),
        };
        let list = async {
            let link = this.connect().await?;
            let listed =
                tokio::time::timeout(LOAD_TIMEOUT, link.client.peer().list_all_tools_with_max_pages(MAX_PAGES)).await;
            Ok::<_, String>((
                listed.map_err(|_| too_slow())?.map_err(|cause| mcp_fault::in_a_request(&cause))?.items,
                link,
            ))
        };
        let (tools, link) = list.await.map_err(|cause| this.unusable(&cause))?;
        let names = || tools.iter().map(|tool| tool.name.as_ref());
        if let Some(missing) = only.into_iter().flatten().find(|wanted| names().all(|name| name != *wanted)) {
            return Err(Problem::new(format!("the server `{name}` has no tool `{missing}`"))
                .hint(choose_from(missing, names())));
        }
        let offered = tools.iter().filter(|tool| only.is_none_or(|names| names.iter().any(|name| *name == tool.name)));
        let spec = |tool: &rmcp::model::Tool| {
            ToolSpec::new(
                offered_name(&tool.name),
                tool.description.as_deref().unwrap_or_default(),
                json!(tool.input_schema),
            )
        };
        this.specs = offered.map(spec).collect();
        this.names = names().map(|name| (offered_name(name), name.to_owned())).collect();
        *this.link.get_mut() = Some(link.into());
        Ok(this)
    }

    fn unusable(&self, cause: &str) -> Problem {
        let hint = match &self.address {
            Address::Stdio(program) if program.allow_network => "check its `command` and `args`",
            Address::Stdio(_) => {
                "check its `command` and `args`; one that downloads itself or goes online needs `network: true`"
            }
            Address::Sse { .. } => "check that it is up, and its `url`, which often ends in `/sse`",
            Address::Http { .. } => "check that it is up, and its `url`, which often ends in `/mcp`",
        };
        let message = format!(
            "the MCP server `{}` cannot be used: {}\n{}",
            self.name,
            clip_words(&self.scrub(cause), 600),
            self.take_logs()
        );
        Problem::new(message.trim_end()).hint(hint)
    }

    async fn connect(&self) -> Result<Link, String> {
        let mut client = ClientConfig::default();
        client.client_info = Implementation::new("promptmgr", env!("CARGO_PKG_VERSION"));
        let lifecycle =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
        let http_client = |url: &Url, headers: &HeaderMap| {
            client_for(url).default_headers(headers.clone()).build().map_err(|cause| root_cause(&cause))
        };
        let connect = async {
            match &self.address {
                Address::Stdio(program) => {
                    let (process, pipes, mut errors) = Piped::start(program)
                        .map_err(|cause| format!("cannot start `{}`: {cause}", program.command))?;
                    let (logs, mut chunk) = (Arc::clone(&self.logs), Vec::with_capacity(16 << 10));
                    let drain = tokio::spawn(async move {
                        while errors.read_buf(&mut chunk).await.is_ok_and(|length| length > 0) {
                            lock(&logs).push(&chunk);
                            chunk.clear();
                        }
                    });
                    match client.serve_with_lifecycle(pipes, lifecycle).await {
                        Ok(client) => Ok(Link { client, process: Some(process) }),
                        Err(cause) => {
                            process.end().await;
                            // Its last words usually say why.
                            let _ = tokio::time::timeout(Duration::from_millis(500), drain).await;
                            Err(mcp_fault::at_the_start(&cause))
                        }
                    }
                }
                Address::Sse { url, headers } => {
                    let http = http_client(url, headers)?;
                    let session = client
                        .serve_with_lifecycle(EventTransport::open(http, url).await?, ClientLifecycleMode::Initialize);
                    Ok(Link { client: session.await.map_err(|cause| mcp_fault::at_the_start(&cause))?, process: None })
                }
                Address::Http { url, headers, token } => {
                    let http = http_client(url, headers)?;
                    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                    config.auth_header = token.as_ref().map(|token| token.expose_secret().to_owned());
                    let transport = StreamableHttpClientTransport::with_client(http, config);
                    let client = client
                        .serve_with_lifecycle(transport, lifecycle)
                        .await
                        .map_err(|cause| mcp_fault::at_the_start(&cause))?;
                    Ok(Link { client, process: None })
                }
            }
        };
        tokio::time::timeout(LOAD_TIMEOUT, connect).await.map_err(|_| too_slow())?
    }

    pub(crate) async fn call(&self, call: &ToolCall) -> ToolOutput {
        let result = self.ask(call).await;
        let shorten = |error: ToolError| ToolError::new(error.kind, clip_words(&self.scrub(&error.message), 2000));
        ToolOutput { result: result.map_err(shorten), logs: self.take_logs() }
    }

    async fn ask(&self, call: &ToolCall) -> Result<Value, ToolError> {
        let broken = |cause: String| {
            ToolError::new(ToolErrorKind::Process, format!("the server `{}` failed: {cause}", self.name))
        };
        let mut slot = self.link.lock().await;
        let link =
            match slot.take().filter(|link| !link.client.is_closed() && !link.client.peer().is_transport_closed()) {
                Some(link) => link,
                None => self.connect().await.map_err(broken)?.into(),
            };
        // A process takes one call at a time, so that a hang or a crash spoils one case, and its logs are that call's.
        *slot = link.process.is_none().then(|| Arc::clone(&link));
        let turn = link.process.is_some().then_some(slot);
        let params = CallToolRequestParams::new(self.names.get(&call.name).unwrap_or(&call.name).clone())
            .with_arguments(call.arguments.as_object().cloned().unwrap_or_default());
        let result = match tokio::time::timeout(self.timeout, link.client.peer().call_tool_once(params)).await {
            Ok(Ok(CallToolResponse::Complete(result))) => value_of(result),
            Ok(Ok(_)) => {
                Err(ToolError::new(ToolErrorKind::InvalidResponse, "the server wants more input, or to answer later"))
            }
            Ok(Err(ServiceError::McpError(error))) => Err(ToolError::new(ToolErrorKind::Execution, error.message)),
            Ok(Err(cause)) => return Err(broken(mcp_fault::in_a_request(&cause))),
            Err(_) => {
                return Err(ToolError::new(
                    ToolErrorKind::Timeout,
                    format!("no result within {} ms", self.timeout.as_millis()),
                ));
            }
        };
        if let Some(mut slot) = turn {
            *slot = Some(link);
        }
        result
    }

    pub(super) async fn shut_down(&self) {
        let link = self.link.lock().await.take().and_then(Arc::into_inner);
        let Some(Link { mut client, process }) = link else { return };
        // A server that does not leave when asked is ended all the same.
        let _ = client.close_with_timeout(Duration::from_secs(1)).await;
        if let Some(process) = process {
            process.end().await;
        }
    }

    fn take_logs(&self) -> String {
        self.scrub(&std::mem::take(&mut *lock(&self.logs)).into_text())
    }

    fn scrub(&self, text: &str) -> String {
        let text = &*redact::without_secrets(text);
        let (url, headers, token) = match &self.address {
            Address::Stdio(program) => return scrub(text, &program.secrets()),
            Address::Http { url, headers, token } => (url, headers, token.as_ref()),
            Address::Sse { url, headers } => (url, headers, None),
        };
        let in_headers = headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let all = in_headers.chain(token.map(ExposeSecret::expose_secret)).chain(url.query());
        scrub(
            text,
            &all.filter(|secret| secret.len() >= redact::MIN_SECRET_LENGTH).map(str::to_owned).collect::<Vec<_>>(),
        )
    }
}

/// MCP allows dots and longer names, which model APIs refuse.
fn offered_name(name: &str) -> String {
    name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
}

fn too_slow() -> String {
    format!("it did not answer within {} s", LOAD_TIMEOUT.as_secs())
}

/// The text, which is what hosts give to a model. Where that only spells out the structured value, the value.
fn value_of(result: CallToolResult) -> Result<Value, ToolError> {
    let text = |block: Value| match block["text"].as_str().or(block["resource"]["text"].as_str()) {
        Some(text) => text.to_owned(),
        None => format!("[{} left out]", block["type"].as_str().unwrap_or("content")),
    };
    let text = result.content.iter().map(|block| text(json!(block))).collect::<Vec<_>>().join("\n");
    if result.is_error == Some(true) {
        return Err(ToolError::new(ToolErrorKind::Execution, text));
    }
    let value = match (crate::json::parse(&text), result.structured_content) {
        // Python's SDK gives a list as a block for each item, so that a list of one would look like that item.
        (_, Some(mut wrapped))
            if wrapped.as_object().is_some_and(|keys| keys.len() == 1) && wrapped["result"].is_array() =>
        {
            wrapped["result"].take()
        }
        (Ok(value @ (Value::Object(_) | Value::Array(_))), _) => value,
        (_, Some(value)) if text.is_empty() => value,
        _ => text.into(),
    };
    if crate::json::to_text(&value).len() as u64 > MAX_RESULT_BYTES
        || crate::json::depth(&value) > crate::json::MAX_DEPTH
    {
        let message =
            format!("the result is larger than the limit of {} MiB, or nests too deeply", MAX_RESULT_BYTES >> 20);
        return Err(ToolError::new(ToolErrorKind::InvalidResponse, message));
    }
    Ok(value)
}
