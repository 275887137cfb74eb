//! The door, the pages and the news. The routes under `/studio` serve those pages alone, and are no interface.

mod cases;
mod library;
mod memory;
mod pages;
mod runs;
mod settings;
mod threads;
mod traces;
mod types;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use cookie::{Cookie, SameSite};
use futures_util::{Stream, StreamExt, stream};

use self::types::Shared;
use super::Studio;
use super::news::News;
use crate::error::Problem;
use crate::lock::lock;
use crate::server::{DEFAULT_TENANT, Refusal, TraceStore, is_same_secret, trace_routes};
use crate::trace::Prompts;

const LOCKED: &str = "<!doctype html><meta charset=utf-8><meta name=color-scheme content=\"light dark\"><title>promptmgr studio</title>\
                      <p>Open the link that <code>promptmgr studio</code> printed when it started.";

impl Studio {
    pub(crate) fn routes(self: &Arc<Self>) -> Result<Router, Problem> {
        let traces = TraceStore::open(DEFAULT_TENANT)?;
        let ((key, _), owner) = (traces.key().map_err(|cause| Problem::new(cause.to_string()))?, Arc::clone(self));
        let api = [
            library::routes(),
            threads::routes(),
            memory::routes(),
            settings::routes(),
            runs::routes(),
            cases::routes(),
            traces::routes(traces.clone()),
        ];
        let own = pages::routes(&[
            cases::PAGES,
            library::PAGES,
            memory::PAGES,
            runs::PAGES,
            settings::PAGES,
            threads::PAGES,
            traces::PAGES,
        ])
        .nest("/studio", api.into_iter().fold(Router::new().route("/news", get(news)), Router::merge));
        let own = own.layer(axum::middleware::from_fn_with_state(Arc::clone(self), door)).with_state(Arc::clone(self));
        // The traces' key opens only their routes, since the studio can run code.
        Ok(own.merge(trace_routes(traces, key, Prompts::default(), Box::new(move |headers| owner.knows(headers)))))
    }

    /// Cookies do not tell ports apart, so each database has its own.
    fn cookie_name(&self) -> String {
        format!("promptmgr-{:08x}", crate::json::digest(&self.token) >> 32)
    }

    fn knows(&self, headers: &HeaderMap) -> bool {
        let texts = |name| headers.get_all(name).into_iter().filter_map(|value| str::from_utf8(value.as_bytes()).ok());
        let cookies = texts(header::COOKIE)
            .flat_map(Cookie::split_parse)
            .flatten()
            .filter(|cookie| cookie.name() == self.cookie_name());
        let bearers = texts(header::AUTHORIZATION).filter_map(|value| value.strip_prefix("Bearer ")).map(str::to_owned);
        cookies
            .map(|cookie| cookie.value().to_owned())
            .chain(bearers)
            .any(|given| is_same_secret(given.as_bytes(), &self.token))
    }
}

/// What the routes give and take, for the pages' type checker.
#[cfg(test)]
pub(super) fn declare(types: &mut super::declarations::Declarations) {
    types.add::<News>();
    for declare in [
        cases::declare,
        library::declare,
        memory::declare,
        runs::declare,
        settings::declare,
        threads::declare,
        traces::declare,
    ] {
        declare(types);
    }
}

async fn door(State(studio): Shared, request: Request, next: Next) -> Response {
    let is_front = request.uri().path() == "/" && request.method() == Method::GET;
    let given = request
        .uri()
        .query()
        .filter(|_| is_front)
        .and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("token=")));
    let has_link = given.map(str::as_bytes).is_some_and(|given| {
        is_same_secret(given, &studio.token)
            || lock(&studio.ticket).take_if(|ticket| is_same_secret(given, ticket)).is_some()
    });
    match (has_link, studio.knows(request.headers())) {
        (true, _) => {
            let cookie = Cookie::build((studio.cookie_name(), &studio.token))
                .path("/")
                .http_only(true)
                .same_site(SameSite::Strict);
            (
                [(header::SET_COOKIE, cookie.max_age(cookie::time::Duration::days(400)).to_string())],
                next.run(request).await,
            )
                .into_response()
        }
        (false, true) => next.run(request).await,
        (false, false) if is_front => (StatusCode::UNAUTHORIZED, Html(LOCKED)).into_response(),
        (false, false) => {
            Refusal::new(StatusCode::UNAUTHORIZED, "open the link that `promptmgr studio` printed").into_response()
        }
    }
}

/// A page that falls behind loses the stream. It then connects again, and fetches everything anew.
async fn news(State(studio): Shared) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let hello = Event::default().retry(Duration::from_millis(500)).data(serde_json::json!(News::Hello).to_string());
    let later = stream::unfold(studio.news.subscribe(), async |mut news| {
        Some((Event::default().data(news.recv().await.ok()?), news))
    });
    Sse::new(stream::iter([hello]).chain(later).map(Ok)).keep_alive(KeepAlive::default())
}
