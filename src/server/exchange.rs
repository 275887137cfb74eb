//! How every route reads a request, and says no: `{"error": …}` with a status.

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;

use crate::error::{Error, Problem};
use crate::text::clip;
use crate::trace::TraceError;

pub(crate) type Answer<T> = Result<Json<T>, Refusal>;

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub(crate) message: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// The request is understood, and cannot be granted.
    pub(crate) fn because(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub(crate) fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(serde_json::json!({"error": self.message}))).into_response()
    }
}

impl From<TraceError> for Refusal {
    fn from(error: TraceError) -> Self {
        let status = match error {
            TraceError::NotFound(_) => StatusCode::NOT_FOUND,
            TraceError::Closed(_) => StatusCode::CONFLICT,
            TraceError::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.to_string())
    }
}

impl From<rusqlite::Error> for Refusal {
    fn from(error: rusqlite::Error) -> Self {
        TraceError::from(error).into()
    }
}

impl From<rusqlite::Error> for TraceError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sink(format!("the database failed: {error}"))
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::because(problem.to_string())
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::because(error.to_string())
    }
}

/// A JSON body of up to `MIB`, whatever its content type says: `curl -d` calls it a form.
pub(crate) struct Body<T, const MIB: usize = 16>(pub(crate) T);

impl<S: Sync, T: DeserializeOwned, const MIB: usize> FromRequest<S> for Body<T, MIB> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let too_large =
            |_| Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than the limit of {MIB} MiB"));
        let bytes = axum::body::to_bytes(request.into_body(), MIB << 20).await.map_err(too_large)?;
        let malformed = |cause: String| {
            Refusal::new(StatusCode::BAD_REQUEST, format!("the body does not fit: {}", clip(&cause, 300)))
        };
        let (text, _, is_broken) = encoding_rs::UTF_8.decode(&bytes);
        if is_broken {
            return Err(malformed("it is not UTF-8".to_owned()));
        }
        let value = crate::json::parse(if text.trim().is_empty() { "{}" } else { &text });
        let value = value.map_err(|cause| malformed(cause.to_string()))?;
        serde_path_to_error::deserialize(value).map(Self).map_err(|cause| malformed(cause.to_string()))
    }
}

/// A query string.
pub(crate) struct Params<T>(pub(crate) T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let read = Query::try_from_uri(&parts.uri).map(|Query(params)| Self(params));
        read.map_err(|cause| Refusal::new(StatusCode::BAD_REQUEST, cause.body_text()))
    }
}
