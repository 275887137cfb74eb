//! The views of a [`Review`](crate::review::Review). They share their wording, and differ in layout.

mod case;
pub(crate) mod digest;
mod figures;
pub(crate) mod github;
pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod junit;
pub(crate) mod markdown;
mod matrix;
mod measures;
pub(crate) mod overview;
mod plot;
mod suite;
pub(crate) mod terminal;
