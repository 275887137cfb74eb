//! Says why cases fail, and what to change. Never prints.

mod advice;
mod ask;
#[cfg(feature = "git")]
pub(crate) mod blame;
#[cfg(feature = "git")]
pub(crate) mod compare;
#[cfg(feature = "git")]
pub(crate) mod coverage;
#[cfg(feature = "git")]
mod inquiry;
mod suggest;
#[cfg(feature = "git")]
pub(crate) mod verify;

pub use suggest::{SuggestOptions, Suggestion, Suggestions, generate_suggestions};
