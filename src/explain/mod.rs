//! Says why cases fail, and what to change. Never prints.

mod advice;
mod ask;
#[cfg(feature = "git")]
pub(crate) mod compare;
mod suggest;

pub use suggest::{SuggestOptions, Suggestion, Suggestions, generate_suggestions};
