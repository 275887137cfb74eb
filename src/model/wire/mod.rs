//! The four wire APIs, each as a pure translation to and from JSON.

mod allowance;
mod anthropic;
pub(super) mod broken_arguments;
mod cache_control;
mod chat;
pub(super) mod cloud;
pub(super) mod embeddings;
mod extra;
mod fault;
mod fields;
mod format;
mod gemini;
pub(super) mod overheard;
mod parameters;
mod reasoning;
mod responses;
mod schema;
mod stream;
mod thinking;
mod turn;

pub(super) use extra::Extra;
pub(crate) use fault::retry_after;
pub(super) use fault::{fault, reports_an_error};
pub(super) use fields::Body;
pub(super) use format::Wire;
pub(crate) use parameters::foreign_parameter;
pub(super) use reasoning::AnswerStream;
pub(super) use schema::embedded;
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
