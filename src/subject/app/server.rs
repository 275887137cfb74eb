//! Starts an app that is an HTTP server, and posts inputs to it or to a deployment.

use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, StatusCode, Url};
use serde_json::Value;
use tokio::process::ChildStdin;

use super::answer::{AppAnswer, PRINTING_GRACE, Printed, app_fault, too_large};
use super::command::cannot_start;
use super::ports::PromisedPort;
use crate::check::{Finding, FindingKind};
use crate::error::Problem;
use crate::json;
use crate::model::{client_for, read_body, root_cause};
use crate::text::{clip_words, last_lines, single_spaced};
use crate::tool::{Piped, Program, ToolError};

/// Where inputs are posted.
pub(super) struct Route {
    client: Client,
    url: Url,
}

/// Why a post gave no output.
enum Failure {
    Connection(String),
    Status(StatusCode, String),
    TooLarge,
}

impl Route {
    pub(super) fn new(url: Url, headers: &HeaderMap) -> Result<Self, Problem> {
        let mut all_headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        all_headers.extend(headers.clone());
        // A server may close an idle connection just as it is used again, which would look like a crash.
        let client = client_for(&url).default_headers(all_headers).pool_max_idle_per_host(0).build();
        let client = client.map_err(|cause| Problem::new(format!("cannot set up HTTPS: {}", root_cause(&cause))))?;
        Ok(Self { client, url })
    }

    async fn post(&self, body: &Value) -> Result<Value, Failure> {
        let broken = |cause: reqwest::Error| Failure::Connection(root_cause(&cause.without_url()));
        let mut response = self.client.post(self.url.clone()).body(body.to_string()).send().await.map_err(broken)?;
        let bytes = read_body(&mut response).await.map_err(broken)?.ok_or(Failure::TooLarge)?;
        let text = String::from_utf8_lossy(&bytes);
        if !response.status().is_success() {
            return Err(Failure::Status(response.status(), clip_words(&single_spaced(&text), 300).into()));
        }
        // Frameworks send a text that a route returns as a JSON string.
        Ok(json::parse(&text).ok().filter(Value::is_string).unwrap_or_else(|| text.into()))
    }

    /// A deployment that cannot be reached, or whose gateway is in trouble, says nothing about its code.
    pub(super) async fn ask_deployment(&self, body: &Value, stop: impl Future<Output = ToolError>) -> AppAnswer {
        let finding_for = |failure: Failure| {
            let is_outage = match &failure {
                Failure::Connection(_) => true,
                Failure::Status(status, _) => matches!(status.as_u16(), 429 | 502..=504),
                Failure::TooLarge => false,
            };
            let finding = failure.finding();
            if is_outage { Finding { kind: FindingKind::Outage, ..finding } } else { finding }
        };
        let result = tokio::select! {
            error = stop => Err(app_fault(error.message)),
            posted = self.post(body) => posted.map_err(finding_for),
        };
        AppAnswer { result, logs: String::new() }
    }

    async fn is_ready(&self, ready_path: Option<&str>) -> bool {
        let Some(path) = ready_path else {
            let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            return tokio::net::TcpStream::connect((host, self.url.port().unwrap_or_default())).await.is_ok();
        };
        let Ok(url) = self.url.join(&format!("/{}", path.trim_start_matches('/'))) else { return false };
        // A server that is still loading says so with one of these.
        let is_loading = |status: StatusCode| matches!(status.as_u16(), 425 | 500 | 502..=504);
        self.client.get(url).send().await.is_ok_and(|response| !is_loading(response.status()))
    }
}

impl Failure {
    fn finding(self) -> Finding {
        match self {
            Self::Connection(cause) => app_fault(format!("the connection to the app failed: {cause}")),
            Self::Status(status, words) if words.is_empty() => app_fault(format!("the app answered HTTP {status}")),
            Self::Status(status, words) => app_fault(format!("the app answered HTTP {status}: {words}")),
            Self::TooLarge => too_large(),
        }
    }
}

pub(super) struct Server {
    process: Piped,
    route: Route,
    printed: Printed,
    /// Unset once it may be stuck, or is gone.
    is_sound: bool,
    /// Some development servers end when their input does.
    _stdin: ChildStdin,
    _port: PromisedPort,
}

impl Server {
    /// Waits until it is ready. It is given up, with the error that `stop` gives, if that ends first.
    pub(super) async fn start(
        program: &Program,
        port: PromisedPort,
        route: Route,
        ready_path: Option<&str>,
        stop: impl Future<Output = ToolError>,
    ) -> Result<Self, Problem> {
        let (mut process, (stdout, stdin), stderr) =
            Piped::start(program).map_err(|cause| cannot_start(program, &cause))?;
        let mut printed = Printed::default();
        printed.listen_to(stdout);
        printed.listen_to(stderr);
        let began = Instant::now();
        let became_ready = async {
            while !route.is_ready(ready_path).await {
                tokio::time::sleep((began.elapsed() / 20).clamp(Duration::from_millis(5), Duration::from_millis(100)))
                    .await;
            }
        };
        let (cause, hint) = tokio::select! {
            biased;
            error = stop => (error.message, "have it listen on the port in `PORT` or `${port}`, or raise `app.timeoutMs`"),
            status = process.wait() => {
                let status = status.map_or_else(|cause| cause.to_string(), |status| status.to_string());
                (format!("the app ended before it was ready ({status})"), "run the command in `start` yourself; it has to stay in the foreground")
            }
            () = became_ready => return Ok(Self { process, route, printed, is_sound: true, _stdin: stdin, _port: port }),
        };
        process.kill().await;
        let message = format!("{cause}\n{}", last_lines(&printed.take_the_rest().await));
        Err(Problem::new(message.trim_end()).hint(hint))
    }

    pub(super) async fn ask(&mut self, body: &Value, stop: impl Future<Output = ToolError>) -> AppAnswer {
        self.is_sound = false;
        let result = tokio::select! {
            error = stop => Err(app_fault(error.message)),
            posted = self.route.post(body) => {
                self.is_sound = !matches!(posted, Err(Failure::Connection(_) | Failure::TooLarge));
                posted.map_err(Failure::finding)
            }
        };
        if result.is_err() {
            // Servers log an error after they have answered with it.
            tokio::time::sleep(PRINTING_GRACE).await;
        }
        AppAnswer { result, logs: self.printed.take() }
    }

    pub(super) fn is_fit(&mut self) -> bool {
        self.is_sound && !self.process.has_ended()
    }

    pub(super) async fn end(self) {
        self.process.kill().await;
    }
}
