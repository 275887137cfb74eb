//! The user's own program as a subject: a function, a command or a server.
//!
//! Each of its processes has a `proxy` of its own, and serves one sample at a time. So every request that reaches a
//! proxy belongs to the `CallLog` of that one sample, from where it goes to its provider or to the reply store.

mod answer;
mod calls;
mod command;
mod conversation;
mod events;
mod exchange;
mod instance;
mod pool;
mod ports;
mod providers;
mod proxy;
mod server;
mod under_test;

pub(crate) use providers::{AppProvider, AppProviders};
pub(crate) use under_test::App;
