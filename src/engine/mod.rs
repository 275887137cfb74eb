//! The agent engine: a [`Session`] is a conversation, and an [`Agent`] is the steps that extend it.
//! Every case of a suite runs through here, and [`Llm`] holds the only tool loop.
//!
//! ```
//! use std::sync::Arc;
//! use promptmgr::engine::{Agent, Llm, Session};
//! use promptmgr::model::{Message, Model, ModelError, Reply, Request, Role};
//!
//! struct Polite;
//!
//! #[promptmgr::async_trait]
//! impl Model for Polite {
//!     async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
//!         Ok(Message::new(Role::Assistant, "Hello!").into())
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let agent = Agent::new().system("Be brief.").user("Hi").assistant(Llm::new(Arc::new(Polite)));
//! let session = agent.execute(Session::empty()).await?;
//! assert_eq!(session.last_message().unwrap().text(), "Hello!");
//! # Ok(()) }
//! ```

mod agent;
mod error;
mod llm;
mod session;

pub use agent::{Agent, Literal, Source};
pub use error::{AgentError, Cause};
pub use llm::{Llm, OnToolError, Turn};
pub use session::Session;
