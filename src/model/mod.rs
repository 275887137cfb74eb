//! Language models: the [`Model`] trait, and the messages that go to and from one.
//!
//! Inside the crate, one file speaks each wire API. Retries, limits, tools for models without tool
//! calling, and the reply store are wrappers that are models themselves.

mod endpoint;
mod error;
mod http;
mod json_tools;
mod message;
mod pace;
mod price;
mod request;
mod retry;
pub(crate) mod store;
mod wire;

use futures_util::stream::{self, BoxStream, StreamExt};

pub(crate) use endpoint::{Endpoint, ToolMode};
pub use error::ModelError;
pub use message::{Message, Origin, Part, RawTurn, Role, ToolCall, ToolResult};
pub(crate) use pace::Pace;
pub(crate) use price::Price;
pub use request::{Reply, Request, Stop, ToolChoice, ToolSpec, Usage};
pub use wire::Api;

/// One piece of a streamed reply.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Delta {
    /// More text.
    Text(String),
    /// The whole reply, which ends the stream.
    Done(Box<Reply>),
}

/// Something that answers a conversation.
#[async_trait::async_trait]
pub trait Model: Send + Sync {
    /// Asks for the next turn.
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError>;

    /// Asks for the next turn piece by piece. A model that cannot stream gives all its text at once.
    fn stream<'a>(&'a self, request: &'a Request) -> BoxStream<'a, Result<Delta, ModelError>> {
        let pieces = |result: Result<Reply, ModelError>| match result {
            Ok(reply) => vec![Ok(Delta::Text(reply.message.text().into())), Ok(Delta::Done(Box::new(reply)))],
            Err(error) => vec![Err(error)],
        };
        stream::once(self.complete(request)).map(pieces).flat_map(stream::iter).boxed()
    }

    /// One vector for each text, from a model that makes embeddings.
    async fn embed(&self, _texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        Err(ModelError::Setup("this model makes no embeddings".to_owned()))
    }
}
