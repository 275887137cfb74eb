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
mod suggestion;
#[cfg(feature = "git")]
pub(crate) mod verify;

pub use suggest::generate_suggestions;
pub use suggestion::{SuggestOptions, Suggestion, Suggestions};
