//! A client of the trace routes.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::Sink;
use crate::model::{client_for, parse_url, retry_after, root_cause};
use crate::trace::{Event, Page, Prompts, Query, Trace, TraceError, ValidationStats};

const TIMEOUT: Duration = Duration::from_secs(30);
const ATTEMPTS: u32 = 3;
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// Well below what the server takes in one request.
const BATCH_BYTES: usize = 1 << 20;

/// Posts to `promptmgr trace serve`, or to the studio. A request has 30 seconds and three attempts.
///
/// [`Buffered`](super::Buffered) has an example.
#[derive(Clone)]
pub struct HttpSink {
    link: Result<(reqwest::Client, Url), String>,
}

#[derive(serde::Deserialize)]
struct Started {
    #[serde(default)]
    prompts: Prompts,
}

impl HttpSink {
    /// A sink at the server's address, as in `http://127.0.0.1:1667`. A mistake in it shows at the first request.
    pub fn new(base_url: &str, api_key: Option<&str>, tenant_id: Option<&str>) -> Self {
        let link = || {
            let url = parse_url(base_url).ok_or("the trace server's address is not an HTTP address")?;
            let header = |name: &'static str, value: &str| {
                let mut value = HeaderValue::from_bytes(value.as_bytes()).ok()?;
                value.set_sensitive(true);
                Some((HeaderName::from_static(name), value))
            };
            let given = [("x-api-key", api_key), ("x-tenant-id", tenant_id)].into_iter();
            let headers: Option<HeaderMap> = given.filter_map(|(name, value)| Some(header(name, value?))).collect();
            let headers = headers.ok_or("the key or the tenant holds a control character")?;
            let client = client_for(&url).default_headers(headers).timeout(TIMEOUT).build();
            Ok((client.map_err(|cause| root_cause(&cause))?, url))
        };
        Self { link: link() }
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        route: &[&str],
        query: &Value,
        body: Option<String>,
    ) -> Result<T, TraceError> {
        let (client, mut url) = self.link.clone().map_err(TraceError::Sink)?;
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["api", "traces"]).extend(route);
        }
        for (key, value) in query.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            url.query_pairs_mut().append_pair(key, &crate::json::to_text(value));
        }
        let (method, mut attempt) = (if body.is_some() { Method::POST } else { Method::GET }, 0);
        let failed = |cause: &str| TraceError::Sink(format!("{}: {cause}", url.origin().ascii_serialization()));
        loop {
            let request = client.request(method.clone(), url.clone()).header(CONTENT_TYPE, "application/json");
            let exchange = async {
                let response = request.body(body.clone().unwrap_or_default()).send().await?;
                Ok::<_, reqwest::Error>((response.status(), retry_after(response.headers()), response.bytes().await?))
            };
            let (cause, hint) = match exchange.await {
                Ok((status, _, bytes)) if status.is_success() => {
                    return serde_json::from_slice(&bytes).map_err(|_| failed("this is no trace server's reply"));
                }
                Ok((status, hint, bytes)) => {
                    let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
                    let said = reply["error"].as_str().map_or(status.to_string(), str::to_owned);
                    match (status.as_u16(), route) {
                        (429 | 500.., _) => (said, hint),
                        (404, [id]) if method == Method::GET => return Err(TraceError::NotFound((*id).to_owned())),
                        _ if is_about_the_request(status) => return Err(TraceError::Invalid(said)),
                        _ => return Err(failed(&said)),
                    }
                }
                Err(cause) => (root_cause(&cause.without_url()), None),
            };
            if attempt + 1 == ATTEMPTS {
                return Err(failed(&cause));
            }
            let backoff = Duration::from_secs(1 << attempt) + Duration::from_millis(fastrand::u64(..1000));
            tokio::time::sleep(hint.unwrap_or(backoff).min(MAX_PAUSE)).await;
            attempt += 1;
        }
    }
}

fn is_about_the_request(status: StatusCode) -> bool {
    matches!(status.as_u16(), 400 | 409 | 413 | 422)
}

#[async_trait::async_trait]
impl Sink for HttpSink {
    async fn write(&self, events: &[Event]) -> Result<(), TraceError> {
        let (mut batch, mut bytes, mut refusal) = (Vec::new(), 0, Ok(()));
        for (at, event) in events.iter().enumerate() {
            batch.push(json!(event).to_string());
            bytes += batch.last().map_or(0, String::len);
            if bytes >= BATCH_BYTES || at + 1 == events.len() {
                let body = format!("{{\"events\":[{}]}}", batch.join(","));
                match self.ask::<IgnoredAny>(&["events"], &Value::Null, Some(body)).await {
                    Err(error @ TraceError::Sink(_)) => return Err(error),
                    sent => refusal = refusal.and(sent.map(drop)),
                }
                (batch, bytes) = (Vec::new(), 0);
            }
        }
        refusal
    }

    async fn start(&self, event: &Event) -> Result<Prompts, TraceError> {
        let mut body = event.payload.as_object().cloned().unwrap_or_default();
        body.insert("trace_id".to_owned(), event.trace_id.as_str().into());
        Ok(self.ask::<Started>(&[], &Value::Null, Some(json!(body).to_string())).await?.prompts)
    }

    async fn get(&self, id: &str) -> Result<Trace, TraceError> {
        self.ask(&[id], &Value::Null, None).await
    }

    async fn list(&self, query: &Query) -> Result<Page, TraceError> {
        self.ask(&[], &json!(query), None).await
    }

    async fn stats(&self) -> Result<ValidationStats, TraceError> {
        self.ask(&["stats"], &Value::Null, None).await
    }
}
