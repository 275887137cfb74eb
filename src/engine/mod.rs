//! The agent engine: a [`Session`] is a conversation, and an [`Agent`] is the steps that extend it.
//! Every case of a suite runs through here, and [`Llm`] holds the only tool loop.
//!
//! ```no_run
//! use promptmgr::engine::{Agent, AgentError, Llm};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), AgentError> {
//!     let agent = Agent::new().system("Be brief.").user("Why is the sky blue?").assistant(Llm::default());
//!     println!("{}", agent.run().await?.last_text());
//!     Ok(())
//! }
//! ```
//!
//! A [`Source`] supplies a message, and a [`Step`] is anything that takes a session further.

mod agent;
mod cause;
mod console;
mod context;
mod control;
mod error;
mod event;
pub(crate) mod flow_file;
mod llm;
mod llm_source;
mod parallel;
mod scenario;
mod scope;
mod session;
mod setting;
pub mod source;
mod step;
mod structured;
mod subroutine;
mod supply;
mod template;
mod tool_loop;
mod typed_flow;
pub mod validate;
mod vars;

pub use agent::Agent;
pub use cause::Cause;
pub(crate) use console::{Console, Terminal};
pub use context::Context;
pub(crate) use context::Logged;
pub use control::Loop;
pub use error::AgentError;
pub use event::Event;
pub use llm::Llm;
pub use parallel::Parallel;
pub use scenario::{Goal, Scenario};
pub use session::Session;
pub use setting::OnToolError;
pub(crate) use setting::{Limits, Setting, SuiteModel};
pub use source::Source;
pub use step::Step;
pub use structured::Structured;
pub use subroutine::Subroutine;
pub use supply::Validated;
pub use typed_flow::{Flow, State};
pub use validate::Validator;
pub use vars::{Attrs, Typed, Vars};

/// The guide's examples are compiled and run with the other tests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/engine.md")]
struct Guide;
