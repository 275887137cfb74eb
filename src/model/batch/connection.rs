//! The HTTP that all batch APIs need: starting something once, and reading what may be large.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode, Url};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::courier::BatchError;
use crate::json;
use crate::model::ModelError;
use crate::model::transport::{MAX_RESPONSE_BYTES, Transport};
use crate::text::clip_words;

/// A batch takes hours, so a network that is gone for some minutes is no reason to stop waiting for it.
const PATIENCE: Duration = Duration::from_secs(600);
const MIN_PAUSE: Duration = Duration::from_millis(400);
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// `timeoutMs` is chosen for one reply, and a batch carries thousands.
const MIN_TIMEOUT: Duration = Duration::from_secs(300);

/// With any other passing fault, such as a gateway's 504, the order may have got through.
const STATUSES_OF_A_BUSY_SERVER: [u16; 3] = [429, 503, 529];

/// Gemini gives all of a batch's replies in one body.
const MAX_BODY_BYTES: usize = 1 << 30;

pub(super) struct Connection {
    transport: Transport,
    /// Keeps the provider's own timeout, so that a server which hangs does not hold up the start of a run.
    transport_for_probes: Transport,
    may_retry: bool,
}

impl Connection {
    pub(super) fn new(transport: Transport, max_retries: usize) -> Self {
        Self {
            transport: transport.with_timeout_of_at_least(MIN_TIMEOUT),
            transport_for_probes: transport,
            may_retry: max_retries > 0,
        }
    }

    /// Asks once whether a route answers, with this query.
    pub(super) async fn probe(&self, route: &str, (key, value): (&str, &str)) -> Result<(), BatchError> {
        let mut url = self.transport.url_of(route);
        url.query_pairs_mut().append_pair(key, value);
        let response = self.transport_for_probes.send(Method::GET, url, None).await?;
        self.accepted(response).await.map(drop)
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, BatchError> {
        let mut tries = self.tries();
        loop {
            let result = async { self.parse(self.open(self.transport.url_of(route)).await?).await }.await;
            if !tries.wait_after(&result).await {
                return result;
            }
        }
    }

    /// Reads JSON Lines. A line that cannot be read is left out, so that its request is asked again.
    pub(super) async fn get_lines<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>, BatchError> {
        let mut tries = self.tries();
        loop {
            let result = self.get_lines_once(route).await;
            if !tries.wait_after(&result).await {
                return result;
            }
        }
    }

    async fn get_lines_once<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>, BatchError> {
        let response = self.open(self.transport.url_of(route)).await?;
        let bytes = self.read(response).await?;
        let lines = bytes.split(|byte| *byte == b'\n').filter(|line| line.len() <= MAX_RESPONSE_BYTES);
        let readable: Vec<T> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        // This is a proxy's page or the like. The replies exist, and asking again would pay for all of them twice.
        if readable.is_empty() && !bytes.trim_ascii().is_empty() {
            return Err(ModelError::unavailable("the results of a batch are unreadable").into());
        }
        Ok(readable)
    }

    /// Sends a file, which costs nothing, and so may be sent again after any passing fault.
    pub(super) async fn upload<T: DeserializeOwned>(
        &self,
        route: &str,
        content_type: &'static str,
        body: String,
    ) -> Result<T, BatchError> {
        let body = Bytes::from(body);
        let mut tries = self.tries();
        loop {
            let result = async {
                let response = self.post(route, content_type, body.clone()).await?;
                self.parse(self.accepted(response).await?).await
            };
            let result = result.await;
            if !tries.wait_after(&result).await {
                return result;
            }
        }
    }

    /// Starts a batch. The order is sent again only where the server said no, since each copy would be paid for.
    pub(super) async fn start<T: DeserializeOwned>(&self, route: &str, order: String) -> Result<T, BatchError> {
        let order = Bytes::from(order);
        let mut tries = self.tries();
        loop {
            let response = self.post(route, "application/json", order.clone()).await.map_err(with_doubt)?;
            let is_turned_away = STATUSES_OF_A_BUSY_SERVER.contains(&response.status().as_u16());
            let accepted = self.accepted(response).await;
            if !is_turned_away {
                let response = accepted.map_err(with_doubt)?;
                return self.parse(response).await.map_err(with_doubt);
            }
            if !tries.wait_after(&accepted).await {
                return self.parse(accepted?).await;
            }
        }
    }

    async fn post(&self, route: &str, content_type: &'static str, body: Bytes) -> Result<Response, BatchError> {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        Ok(self.transport.send_with(Method::POST, self.transport.url_of(route), &headers, Some(body)).await?)
    }

    /// A server's own words about a batch, as a message may show them.
    pub(super) fn quote(&self, words: &str) -> String {
        clip_words(&self.transport.credentials.mask_error(words), 500).into_owned()
    }

    fn tries(&self) -> Tries {
        Tries { began: Instant::now(), are_allowed: self.may_retry }
    }

    async fn open(&self, url: Url) -> Result<Response, BatchError> {
        self.accepted(self.transport.send(Method::GET, url, None).await?).await
    }

    async fn accepted(&self, mut response: Response) -> Result<Response, BatchError> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let bytes = self.transport.read(&mut response).await?.unwrap_or_default();
        let body = json::parse_rounding(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        let error = self.transport.fault_in(status, response.headers(), &body).err();
        let error = error.unwrap_or_else(|| ModelError::Rejected(format!("HTTP {}", status.as_u16())));
        Err(if status == StatusCode::NOT_FOUND { BatchError::NotFound(error) } else { error.into() })
    }

    async fn read(&self, mut response: Response) -> Result<Vec<u8>, BatchError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|cause| self.transport.fault(cause))? {
            if bytes.len() + chunk.len() > MAX_BODY_BYTES {
                return Err(ModelError::Rejected("the results of a batch are larger than 1 GiB".to_owned()).into());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(self.transport.credentials.mask(bytes))
    }

    async fn parse<T: DeserializeOwned>(&self, response: Response) -> Result<T, BatchError> {
        let unreadable = |cause: serde_json::Error| {
            ModelError::unavailable(format!(
                "its answer about a batch is unreadable: {}",
                self.quote(&cause.to_string())
            ))
        };
        Ok(serde_json::from_slice(&self.read(response).await?).map_err(unreadable)?)
    }
}

/// Adds to a passing fault in starting a batch that nobody knows whether it has started.
fn with_doubt(mut error: BatchError) -> BatchError {
    if let BatchError::Other(ModelError::Unavailable { message, .. }) = &mut error {
        message.push_str("; the batch may have started all the same, so look for it at the provider and cancel it");
    }
    error
}

/// An id that a server gave, once it is known to be one plain step of a route.
pub(super) fn checked_id(id: &str) -> Result<&str, BatchError> {
    let is_plain = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=".contains(&byte));
    is_plain
        .then_some(id)
        .ok_or_else(|| ModelError::Rejected("it gave a batch or a file an unusable id".to_owned()).into())
}

struct Tries {
    began: Instant,
    are_allowed: bool,
}

impl Tries {
    /// Says whether another try is worth it, and if so waits until it is time for that.
    fn wait_after<T>(&mut self, result: &Result<T, BatchError>) -> impl Future<Output = bool> + use<T> {
        let waited = self.began.elapsed();
        let pause = match result {
            Err(BatchError::Other(ModelError::Unavailable { retry_after, .. })) if self.are_allowed => {
                Some(waited.clamp(MIN_PAUSE, MAX_PAUSE).max(retry_after.unwrap_or_default()))
            }
            _ => None,
        };
        async move {
            let Some(pause) = pause.filter(|pause| waited.saturating_add(*pause) <= PATIENCE) else { return false };
            tokio::time::sleep(pause).await;
            true
        }
    }
}
