//! The loopback server that one of an app's processes takes for its providers.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::calls::CallLog;
use super::ports::listen_on_loopback;
use super::providers::AppProviders;
use crate::lock::lock;
use crate::model::ModelError;
use crate::model::relay::{Delivery, Piece, RawRequest};

const MAX_REQUEST_BYTES: usize = 64 << 20;
const ESCAPED_IN_IDS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

/// It stops listening when it is dropped.
pub(super) struct Proxy {
    port: u16,
    gateway: Arc<Gateway>,
    _stop: DropGuard,
}

struct Gateway {
    /// The first step of every path. Other programs on this machine can reach the port, but do not know this.
    secret: String,
    providers: Arc<AppProviders>,
    /// Whose calls are coming in.
    log: Mutex<Arc<CallLog>>,
}

impl Proxy {
    pub(super) fn open(providers: &Arc<AppProviders>, log: &Arc<CallLog>) -> io::Result<Self> {
        let listener = listen_on_loopback()?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let secret = uuid::Uuid::new_v4().simple().to_string();
        let gateway = Arc::new(Gateway { secret, providers: Arc::clone(providers), log: Arc::clone(log).into() });
        let stop = CancellationToken::new();
        let serving = Arc::clone(&gateway).serve(TcpListener::from_std(listener)?, stop.clone());
        tokio::spawn(stop.clone().run_until_cancelled_owned(serving));
        Ok(Self { port, gateway, _stop: stop.drop_guard() })
    }

    /// The address that leads to a provider, as its API's clients want it.
    pub(super) fn address_of(&self, provider_id: &str) -> Option<String> {
        let Gateway { secret, providers, .. } = &*self.gateway;
        let suffix = providers.all[providers.position_of(provider_id)?].version_suffix();
        let id = utf8_percent_encode(provider_id, ESCAPED_IN_IDS);
        Some(format!("http://127.0.0.1:{}/{secret}/{id}{suffix}", self.port))
    }

    /// From now on, calls belong to this log.
    pub(super) fn log_to(&self, log: &Arc<CallLog>) {
        *lock(&self.gateway.log) = Arc::clone(log);
    }
}

impl Gateway {
    async fn serve(self: Arc<Self>, listener: TcpListener, stop: CancellationToken) {
        loop {
            let Ok((connection, _)) = listener.accept().await else {
                // The process is out of descriptors, and will have some again once other connections end.
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            };
            // Without this, each small piece of a stream may wait for the one before it to be acknowledged.
            let _ = connection.set_nodelay(true);
            let gateway = Arc::clone(&self);
            let service = service_fn(move |request| {
                let gateway = Arc::clone(&gateway);
                async move { Ok::<_, Infallible>(gateway.respond(request).await) }
            });
            let serving = http1::Builder::new().serve_connection(TokioIo::new(connection), service);
            tokio::spawn(stop.clone().run_until_cancelled_owned(serving));
        }
    }

    /// The position of the provider that a path leads to, and the rest of the path.
    fn destination<'a>(&self, path: &'a str) -> Option<(usize, &'a str)> {
        let (secret, rest) = path.strip_prefix('/')?.split_once('/')?;
        if !bool::from(secret.as_bytes().ct_eq(self.secret.as_bytes())) {
            return None;
        }
        let (id, route) = rest.split_once('/').unwrap_or((rest, ""));
        Some((self.providers.position_of(&percent_decode_str(id).decode_utf8_lossy())?, route))
    }

    async fn respond(&self, request: Request<Incoming>) -> Response {
        let not_found = || refusal(StatusCode::NOT_FOUND, "this address leads to no provider");
        let (head, body) = request.into_parts();
        let Some((position, path)) = self.destination(head.uri.path()) else { return not_found() };
        let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().await else {
            let message = format!("the request broke off, or is larger than {} MiB", MAX_REQUEST_BYTES >> 20);
            return refusal(StatusCode::PAYLOAD_TOO_LARGE, &message);
        };
        let query = head.uri.query().unwrap_or_default();
        let Some(request) = RawRequest::new(head.method, path, query, head.headers, body.to_bytes()) else {
            return not_found();
        };
        let log = Arc::clone(&lock(&self.log));
        let admission = match log.admit() {
            Ok(admission) => admission,
            Err(reason) => return refusal(StatusCode::BAD_REQUEST, &reason),
        };

        // The call is a task of its own, so that its reply is counted and stored even if the app hangs up.
        let (delivery, mut pieces) = Delivery::new();
        let providers = Arc::clone(&self.providers);
        let call = async move { providers.answer(position, request, admission, delivery).await };
        tokio::spawn(log.cancel.clone().run_until_cancelled_owned(call));
        match pieces.recv().await {
            Some(Piece::Whole(reply)) => whole(reply.status, &reply.content_type, reply.body),
            Some(Piece::StreamBegan { content_type }) => streamed(&content_type, pieces),
            Some(Piece::Failed(error)) => refusal(status_for(&error), &error.to_string()),
            Some(Piece::Streamed(_)) | None => refusal(StatusCode::SERVICE_UNAVAILABLE, "the run has ended"),
        }
    }
}

fn status_for(error: &ModelError) -> StatusCode {
    match error {
        ModelError::Unavailable { throttled: true, .. } => StatusCode::TOO_MANY_REQUESTS,
        ModelError::Unavailable { .. } => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}

/// An error in the shape that every vendor's client reads.
fn refusal(status: StatusCode, message: &str) -> Response {
    let error = serde_json::json!({"type": "promptmgr", "code": status.as_u16(), "message": message});
    let body = serde_json::json!({"type": "error", "error": error}).to_string();
    let mut response = whole(status, "application/json", body.into());
    // Whatever was worth another try has had it.
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    response
}

fn whole(status: StatusCode, content_type: &str, body: Bytes) -> Response {
    let mut response = with_type(content_type, Full::new(body).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response
}

/// A stream that breaks at the provider breaks here too, so that the app does not take half a reply for all of it.
fn streamed(content_type: &str, mut pieces: UnboundedReceiver<Piece>) -> Response {
    let frame = |piece: Piece| match piece {
        Piece::Streamed(bytes) => Ok(Frame::data(bytes)),
        _ => Err(io::ErrorKind::ConnectionAborted.into()),
    };
    let frames = stream::poll_fn(move |context| pieces.poll_recv(context).map(|piece| piece.map(frame)));
    with_type(content_type, StreamBody::new(frames).boxed_unsync())
}

fn with_type(content_type: &str, body: UnsyncBoxBody<Bytes, io::Error>) -> Response {
    let mut response = Response::new(body);
    if let Ok(content_type) = HeaderValue::from_str(content_type) {
        response.headers_mut().insert(CONTENT_TYPE, content_type);
    }
    response
}
