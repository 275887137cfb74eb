//! Language models: the [`Model`] trait, and the messages that go to and from one.
//!
//! Inside the crate, one file speaks each wire API. Retries, limits, tools for models without tool
//! calling, and the reply store are wrappers that are models themselves.

mod adapting;
pub(crate) mod batch;
mod budget;
mod cache_marks;
mod caching;
mod credentials;
mod embedding;
mod endpoint;
mod error;
mod http;
mod identity;
mod json_tools;
mod key_command;
mod listing;
mod message;
mod notices;
mod noticing;
mod pace;
mod price;
mod provider;
pub(crate) mod relay;
mod request;
mod retry;
mod scripted;
pub(crate) mod store;
mod transport;
mod unsent;
mod usage;
mod vendor;
mod wire;

use std::sync::Arc;

pub(crate) use budget::{Budget, Exhaustion};
pub(crate) use cache_marks::PromptCache;
pub(crate) use embedding::cosine;
pub(crate) use endpoint::{Endpoint, EndpointBuilder, EndpointError};
pub use error::ModelError;
pub use identity::Api;
pub(crate) use identity::{ModelIdentity, ToolMode};
pub(crate) use key_command::KeyCommand;
pub use message::{Message, Origin, Part, RawTurn, Role, ToolCall, ToolResult};
pub(crate) use notices::Notices;
pub(crate) use pace::{Pace, Paces, Rates};
pub(crate) use price::{Bill, Price, Savings, add_dollars};
pub use provider::Provider;
pub(crate) use request::Listener;
pub use request::{Reply, Request, Sampling, Stop, ToolChoice, ToolSpec};
pub use scripted::ScriptedModel;
pub(crate) use transport::{client_for, read_body, root_cause};
pub(crate) use unsent::{Outbox, UnsentRequest};
pub use usage::Usage;
pub(crate) use vendor::{Vendor, parse_header, parse_url};
pub(crate) use wire::{foreign_parameter, retry_after};

/// Something that answers a conversation: a [`Provider`], a [`ScriptedModel`], or your own.
///
/// ```
/// use promptmgr::model::{Message, Model, ModelError, Reply, Request, Role};
///
/// struct Polite;
///
/// #[promptmgr::async_trait]
/// impl Model for Polite {
///     async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
///         // Optional: this is how a model streams.
///         ["Hel", "lo!"].into_iter().for_each(|piece| request.emit(piece));
///         Ok(Message::new(Role::Assistant, "Hello!").into())
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), ModelError> {
/// let reply = Polite.complete(&Request::new([Message::new(Role::User, "Hi")])).await?;
/// assert_eq!(reply.message.text(), "Hello!");
/// # Ok(()) }
/// ```
#[async_trait::async_trait]
pub trait Model: Send + Sync {
    /// Asks for the next turn. Dropping the future cancels the request.
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError>;

    /// One vector for each text, from a model that makes embeddings.
    async fn embed(&self, _texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        Err(ModelError::Setup("this model makes no embeddings".to_owned()))
    }
}

#[async_trait::async_trait]
impl<M: Model + ?Sized> Model for Arc<M> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        M::complete(self, request).await
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        M::embed(self, texts).await
    }
}
