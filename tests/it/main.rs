//! Drives the real binary, with real subprocesses, against local servers.
//!
//! A failing snapshot leaves a `.snap.new` file beside the old one. `INSTA_UPDATE=always cargo test`
//! accepts them all, for review with `git diff`.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod action;
mod app_calls;
mod apps;
mod architecture;
mod bad_input;
mod base_code;
mod base_copy;
mod base_follow;
mod batches;
mod blame;
mod blame_code;
mod calibrate;
mod chat;
mod checks;
mod clouds;
mod compare;
mod concurrent_edits;
mod config;
mod coverage;
mod dataset_shapes;
mod datasets;
mod deep_configs;
mod diff;
mod editing;
mod engine;
mod evidence;
mod example;
mod faults;
mod flows;
mod formats;
mod gate;
mod git;
mod growing;
mod handler_values;
mod history;
mod init;
mod labels;
mod library;
mod money;
mod other_tools;
mod outputs;
mod own_suites;
mod policy;
mod preferences;
mod privacy;
mod prompt_caching;
mod prompt_files;
mod rate_limits;
mod real_cases;
mod recordings;
mod refusals;
mod replies;
mod repositories;
mod running;
mod score_gates;
mod scores;
mod shards;
mod streamed_edits;
mod streaming;
mod studio;
mod suggest;
mod support;
mod taken_literally;
mod texts_and_schemas;
mod tool_secrets;
mod tools;
mod trace_library;
mod trace_server;
mod trace_suites;
mod views;
mod wire;
