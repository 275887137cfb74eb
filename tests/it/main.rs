//! Drives the real binary, with real subprocesses, against local servers.
//!
//! A failing snapshot leaves a `.snap.new` file beside the old one. `INSTA_UPDATE=always cargo test`
//! accepts them all, for review with `git diff`.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod bad_input;
mod compare;
mod config;
mod editing;
mod example;
mod faults;
mod formats;
mod library;
mod privacy;
mod recordings;
mod running;
mod suggest;
mod support;
mod tools;
mod wire;
