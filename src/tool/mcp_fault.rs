//! Says why an MCP server cannot be talked to, in its own words where it has any. The SDK's messages name Rust types.

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use crate::model::root_cause;

const ENDED: &str = "it ended, or closed the connection, before it answered";
const NOT_MCP: &str = "its answer is not what MCP prescribes";

pub(super) fn at_the_start(error: &ClientInitializeError) -> String {
    match error {
        // Most servers know only the older greeting, so their answer to that says more.
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => at_the_start(fallback),
        ClientInitializeError::TransportError { error, .. } => on_the_way(error),
        ClientInitializeError::JsonRpcError(error) => format!("it says: {}", error.message),
        ClientInitializeError::ConnectionClosed(_) => ENDED.to_owned(),
        ClientInitializeError::ExpectedInitResponse(_) | ClientInitializeError::ExpectedInitResult(_) => {
            NOT_MCP.to_owned()
        }
        ClientInitializeError::NoCompatibleProtocolVersion { .. } => {
            "it speaks no version of MCP that promptmgr knows".to_owned()
        }
        other => root_cause(other),
    }
}

pub(super) fn in_a_request(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => format!("it says: {}", error.message),
        ServiceError::TransportSend(error) => on_the_way(error),
        ServiceError::TransportClosed => ENDED.to_owned(),
        ServiceError::UnexpectedResponse => NOT_MCP.to_owned(),
        other => root_cause(other),
    }
}

fn on_the_way(error: &DynamicTransportError) -> String {
    let cause = &*error.error;
    if cause.downcast_ref::<std::io::Error>().is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
        return ENDED.to_owned();
    }
    match cause.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(cause)) => root_cause(cause),
        Some(StreamableHttpError::UnexpectedServerResponse(words)) => format!("it answered {words}"),
        Some(StreamableHttpError::UnexpectedContentType(kind)) => {
            format!("it answered with {}, which is not MCP", kind.as_deref().unwrap_or("no content type"))
        }
        Some(StreamableHttpError::AuthRequired(refusal)) => {
            format!("it wants a valid token (HTTP 401: {})", refusal.www_authenticate_header)
        }
        Some(StreamableHttpError::InsufficientScope(refusal)) => {
            format!("the token may not do this (HTTP 403: {})", refusal.www_authenticate_header)
        }
        _ => root_cause(cause),
    }
}
