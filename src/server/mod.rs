//! The one local server: its guard, its SQLite files, and the trace routes.

mod database;
mod exchange;
mod guard;
pub(crate) mod mcp;
mod trace_routes;
mod trace_store;

use std::net::Ipv4Addr;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub(crate) use database::{Database, Stored};
pub(crate) use exchange::{Answer, Body, Params, Refusal};
pub(crate) use guard::{is_same_secret, new_secret};
pub(crate) use trace_routes::trace_routes;
pub(crate) use trace_store::{DEFAULT_TENANT, TraceStore};

use crate::error::Problem;

/// A port on the loopback address, which no other machine can reach.
pub(crate) struct Server {
    listener: TcpListener,
    pub(crate) port: u16,
}

impl Server {
    pub(crate) async fn bind(port: u16) -> Result<Self, Problem> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        bound.and_then(|listener| Ok(Self { port: listener.local_addr()?.port(), listener })).map_err(|cause| {
            let why = match cause.kind() {
                std::io::ErrorKind::AddrInUse => "another program has it".to_owned(),
                _ => cause.to_string(),
            };
            Problem::new(format!("cannot listen on port {port}: {why}")).hint("choose another with `--port`")
        })
    }

    pub(crate) fn address(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Serves until it is cancelled. Whatever it has acknowledged is stored by then.
    pub(crate) async fn serve(self, routes: Router, cancel: &CancellationToken) -> Result<(), Problem> {
        let routes = routes.fallback(async || Refusal::not_found("route"));
        let guarded = routes.layer(axum::middleware::from_fn(guard::only_from_here));
        let listener = self.listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let served = cancel.run_until_cancelled(axum::serve(listener, guarded).into_future()).await;
        served.unwrap_or(Ok(())).map_err(|cause| Problem::new(format!("the server stopped: {cause}")))
    }
}
