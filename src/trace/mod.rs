//! Decision traces: why a model decided something, in a form that can be stored, drawn and tested.
//!
//! A [`Client`] writes [`Event`]s to a [`Sink`], and a [`Trace`] is the fold of its events. Write one by hand through a
//! [`TraceHandle`], wrap a model with [`instrument`], or have a [`TracedAgent`] ask for the reasoning.
//!
//! ```
//! use promptmgr::trace::extract;
//!
//! let reasoning = extract("1. Amount is under the limit\n2. Low risk\nDecision: Approve");
//! assert_eq!(reasoning.categories(), ["financial_threshold", "risk_assessment"]);
//! assert_eq!(reasoning.score(), 0.45);
//! ```

mod agent;
mod client;
mod constants;
mod error;
mod event;
mod export;
mod extract;
mod header;
mod mermaid;
mod passive;
mod prompts;
mod query;
mod reasoning;
mod reasons;
mod record;
mod sink;
mod tools;
mod tree;
mod validate;

pub use agent::{TracedAgent, traced};
pub use client::{Client, LocalTracer, TraceHandle};
pub use constants::{EVENT_TYPES, RECOMMENDED_CATEGORIES, SIGNIFICANCE_LEVELS, Significance};
pub use error::TraceError;
pub use event::Event;
pub(crate) use event::{Abort, Change, Seal};
pub use export::Format;
pub use extract::extract;
pub use header::{Discussion, Status, Subject};
pub use passive::{Instrumented, instrument};
pub(crate) use prompts::Stage;
pub use prompts::{
    ARGUMENT_SYSTEM_PROMPT, DECISION_SYSTEM_PROMPT, Prompts, STRUCTURED_OUTPUT_SUFFIX, format_decision_prompt,
};
pub use query::{Page, Query, ValidationStats};
pub use reasoning::{Decision, Evidence, EvidenceKind, Input, Policy, PolicyOutcome, Reasoning, Relation, Step};
pub(crate) use reasons::{Reasons, Shift};
pub use record::{Stats, Trace};
pub use sink::{Buffered, ConsoleSink, FileSink, HttpSink, Sink};
pub(crate) use tools::submitted;
pub use tools::{TraceTools, anthropic_tool_schema, mcp_tools, openai_function_schema};
pub use tree::{Argument, ArgumentTree};
pub use validate::{Validation, ValidationStatus};

/// The manual's examples are compiled and run with the other tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/trace-library.md")]
struct Guide;
