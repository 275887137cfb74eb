//! Keeps out what a web page elsewhere could make the user's browser send.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{self, HeaderValue};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::Refusal;

/// No inline script or style, nothing from another host, and no frame around it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(crate) fn new_secret() -> String {
    [uuid::Uuid::new_v4(), uuid::Uuid::new_v4()].map(|half| half.simple().to_string()).concat()
}

pub(crate) fn is_same_secret(given: &[u8], secret: &str) -> bool {
    given.ct_eq(secret.as_bytes()).into()
}

pub(super) async fn only_from_here(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let text = move |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let host = text("host").unwrap_or_default();
    // Any port will do, since a tunnel may have another. A foreign name that resolves to this machine will not.
    let is_local = host.parse::<Authority>().is_ok_and(|it| ["127.0.0.1", "localhost", "[::1]"].contains(&it.host()));
    let is_foreign = text("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host))
        || (matches!(text("sec-fetch-site"), Some("cross-site" | "same-site"))
            && text("sec-fetch-mode") != Some("navigate"));
    let mut response = match (is_local, is_foreign) {
        (false, _) => Refusal::new(StatusCode::MISDIRECTED_REQUEST, "use `127.0.0.1` or `localhost`").into_response(),
        (true, true) => Refusal::new(StatusCode::FORBIDDEN, "requests from other sites are refused").into_response(),
        (true, false) => next.run(request).await,
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
