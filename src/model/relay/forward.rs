//! Sends an app's request to its provider with the real key, at the provider's pace, and again after a passing fault.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::reply::is_stream;
use super::{RawReply, RawRequest, RouteKind};
use crate::model::retry::Retries;
use crate::model::transport::{MAX_STREAM_BYTES, Transport};
use crate::model::wire::cloud;
use crate::model::{Endpoint, ModelError, Pace};
use crate::text::estimated_tokens;

/// A shorter wait for the provider's pace is not why an app gives up on a call.
const NOTABLE_WAIT: Duration = Duration::from_millis(100);

pub(crate) struct Relay {
    transport: Transport,
    pace: Arc<Pace>,
    max_retries: usize,
}

/// A part of the response that an app gets.
pub(crate) enum Piece {
    Whole(RawReply),
    Failed(ModelError),
    StreamBegan { content_type: String },
    Streamed(Bytes),
}

/// The way back to the app, for one request.
pub(crate) struct Delivery {
    sender: UnboundedSender<Piece>,
    has_begun: bool,
    /// The first thing that held the reply up and was none of the app's doing: a passing fault, or the pace.
    first_delay: Option<String>,
}

impl Delivery {
    pub(crate) fn new() -> (Self, UnboundedReceiver<Piece>) {
        let (sender, receiver) = unbounded_channel();
        (Self { sender, has_begun: false, first_delay: None }, receiver)
    }

    /// An app that has hung up gets nothing more, but the reply is still read, since it is paid for.
    fn send(&self, piece: Piece) {
        let _ = self.sender.send(piece);
    }

    /// Gives the app whatever it does not have yet. If it had given up after a delay of ours, this names that delay.
    pub(crate) fn finish(self, result: &Result<RawReply, ModelError>) -> Option<String> {
        let has_given_up = !self.has_begun && self.sender.is_closed();
        match result {
            Ok(_) if self.has_begun => {}
            Ok(reply) => self.send(Piece::Whole(reply.clone())),
            Err(error) => self.send(Piece::Failed(error.clone())),
        }
        self.first_delay.filter(|_| has_given_up)
    }
}

impl Relay {
    pub(crate) fn new(endpoint: &Endpoint, pace: Arc<Pace>) -> Result<Self, String> {
        Ok(Self { transport: endpoint.transport(endpoint.timeout)?, pace, max_retries: endpoint.max_retries })
    }

    /// A response that turns the request down is a reply here, since the app may know what to do about it.
    pub(crate) async fn forward(&self, request: &RawRequest, delivery: &mut Delivery) -> Result<RawReply, ModelError> {
        let mut retries = Retries::new(self.max_retries);
        loop {
            let queued_at = Instant::now();
            let admission = self.pace.admit(|| estimated_tokens(&String::from_utf8_lossy(&request.body))).await;
            if queued_at.elapsed() >= NOTABLE_WAIT {
                let cause = "the app gave up on a call that a rate limit or `requestsPerMinute` had held back";
                delivery.first_delay.get_or_insert_with(|| cause.to_owned());
            }
            let mut result = self.try_once(request, delivery).await;
            admission.end(&mut result, |reply| reply.read(request.kind()).usage.total_tokens);
            if let Err(outage @ ModelError::Unavailable { .. }) = &result {
                delivery.first_delay.get_or_insert_with(|| outage.to_string());
            }
            // What the app has been sent cannot be taken back.
            if delivery.has_begun || !retries.wait_after(&result).await {
                return result;
            }
        }
    }

    async fn try_once(&self, request: &RawRequest, delivery: &mut Delivery) -> Result<RawReply, ModelError> {
        let (route, body) = self.for_vertex(request).unwrap_or_else(|| (request.route.clone(), request.body.clone()));
        let mut url = self.transport.url_of(&route);
        let own_query = url.query().into_iter().chain(Some(request.query.as_str()).filter(|query| !query.is_empty()));
        let query = own_query.collect::<Vec<_>>().join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        let body = Some(body).filter(|body| !body.is_empty());
        let mut response = self.transport.send_with(request.method.clone(), url, &request.headers, body).await?;

        let status = response.status();
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let content_type = content_type.unwrap_or("application/json").to_owned();
        let body = if status.is_success() && is_stream(&content_type) {
            self.pass_stream_on(&mut response, &content_type, delivery).await?
        } else {
            self.transport.read(&mut response).await?.ok_or_else(too_large)?
        };
        let reply = RawReply::new(status, content_type, body.into());
        let kind = request.kind();
        if !reply.is_fault(kind) {
            return Ok(reply);
        }

        let value = reply.value(kind).ok_or_else(|| ModelError::unavailable("the stream broke off before its end"))?;
        // An app may ask for a list of models, and do without one where the server has none.
        let is_optional = matches!(kind, RouteKind::Free | RouteKind::Other);
        match self.transport.fault_in(status, response.headers(), value) {
            Ok(_) | Err(ModelError::Rejected(_)) => {}
            Err(ModelError::Setup(_)) if is_optional => {}
            Err(error) => return Err(error),
        }
        let masked = self.transport.credentials.mask_error(&String::from_utf8_lossy(&reply.body));
        Ok(RawReply::new(status, reply.content_type, masked.into()))
    }

    /// The route and the body, where an app that was written for Anthropic is to reach Claude at Vertex AI.
    fn for_vertex(&self, request: &RawRequest) -> Option<(String, Bytes)> {
        let base_url = &self.transport.base_url;
        let RouteKind::Conversation(api) = request.kind() else { return None };
        if !cloud::is_claude_at_vertex(api, base_url) {
            return None;
        }
        let mut body = request.json.as_ref()?.as_object()?.clone();
        let route = cloud::reroute_for_vertex(api, base_url, &mut body)?;
        Some((route, serde_json::Value::from(body).to_string().into()))
    }

    /// Sends each line on as soon as it is whole. Half a line is of no use to the app, and may hold half a key.
    async fn pass_stream_on(
        &self,
        response: &mut Response,
        content_type: &str,
        delivery: &mut Delivery,
    ) -> Result<Vec<u8>, ModelError> {
        let mut sent = Vec::new();
        let mut unsent = Vec::new();
        loop {
            let chunk = response.chunk().await.map_err(|cause| self.transport.fault(cause))?;
            let whole_lines = match &chunk {
                Some(chunk) => memchr::memrchr2(b'\n', b'\r', chunk).map_or(0, |end| unsent.len() + end + 1),
                None => unsent.len(),
            };
            unsent.extend_from_slice(chunk.as_deref().unwrap_or_default());
            if sent.len() + unsent.len() > MAX_STREAM_BYTES {
                return Err(too_large());
            }
            if whole_lines > 0 {
                if !std::mem::replace(&mut delivery.has_begun, true) {
                    delivery.send(Piece::StreamBegan { content_type: content_type.to_owned() });
                }
                let lines = self.transport.credentials.mask(unsent.drain(..whole_lines).collect());
                sent.extend_from_slice(&lines);
                delivery.send(Piece::Streamed(lines.into()));
            }
            if chunk.is_none() {
                return Ok(sent);
            }
        }
    }
}

fn too_large() -> ModelError {
    ModelError::Rejected("its response is larger than any sound reply".to_owned())
}
