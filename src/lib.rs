//! The test runner for prompts, as a library.
//!
//! [`run_suite`] runs one of a project's suites and writes its [`Report`], [`diff_runs`] compares two
//! reports, and [`generate_suggestions`] draws advice from the failures in one. The [`engine`] that
//! runs each case is also a library for building agents.
//!
//! ```no_run
//! use promptmgr::{Report, RunOptions, diff_runs, run_suite};
//!
//! # #[tokio::main] async fn main() -> promptmgr::Result<()> {
//! let baseline = Report::open("evals/customer-email/baseline.json")?;
//! let candidate = run_suite("customer-email-parser", RunOptions::new().replay()).await?;
//! assert!(diff_runs(&baseline, &candidate).regressions.is_empty());
//! # Ok(()) }
//! ```

// Much of the crate is reached only from the command line.
#![cfg_attr(not(feature = "cli"), expect(unused))]

mod check;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod dataset;
pub mod engine;
mod error;
mod explain;
mod files;
#[cfg(feature = "git")]
mod gate;
#[cfg(feature = "git")]
mod git;
mod history;
#[cfg(feature = "cli")]
mod import;
mod json;
mod lock;
pub mod model;
mod process;
mod project;
mod redact;
#[cfg(feature = "cli")]
mod render;
mod report;
mod review;
mod run;
mod scaffold;
#[cfg(feature = "cli")]
mod server;
mod setup;
mod stack;
mod stats;
#[cfg(feature = "cli")]
mod studio;
mod subject;
mod text;
pub mod tool;
pub mod trace;

/// Lets [`model::Model`], [`tool::Toolbox`] and [`engine::Source`] be implemented with `async fn`.
pub use async_trait::async_trait;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as command_line;
pub use error::{BoxError, Error, ErrorKind, Problem, Result};
pub use explain::{SuggestOptions, Suggestion, Suggestions, generate_suggestions};
/// Gives a stream of events its `next`.
pub use futures_util::StreamExt;
#[cfg(feature = "git")]
pub use gate::{Judgement, gate_suite};
pub use report::{Change, Diff, Report, Status, Summary, diff_runs};
pub use run::{RunOptions, run_suite};

/// Seeded inputs, with what scikit-learn, SciPy and rouge-score make of them. `tests/reference/make.py` writes them.
#[cfg(test)]
fn reference_values(kind: &str) -> Vec<serde_json::Value> {
    let lines = include_str!("../tests/reference/values.jsonl").lines();
    let rows = lines.map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let rows: Vec<_> = rows.filter(|row| row["kind"] == kind).collect();
    assert!(rows.len() >= 20);
    rows
}

/// Makes property tests quick, and the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
