//! The four wire APIs, each as a pure translation to and from JSON.

mod anthropic;
mod chat;
pub(super) mod embeddings;
mod fault;
mod fields;
mod format;
mod gemini;
mod responses;
mod schema;
mod stream;
mod turn;

pub(super) use fault::fault;
pub(crate) use fault::retry_after;
pub(super) use fields::Body;
pub(super) use format::Wire;
pub(super) use schema::embedded;
pub(super) use stream::Assembly;
pub(super) use turn::Turn;

use super::Api;

pub(super) fn of(api: Api) -> &'static dyn Wire {
    match api {
        Api::OpenAiResponses => &responses::Responses,
        Api::OpenAiChat => &chat::Chat,
        Api::Anthropic => &anthropic::Anthropic,
        Api::Gemini => &gemini::Gemini,
    }
}
