//! What is under test. A [`Subject`] takes a case and a draw, and gives a [`Transcript`]. It never grades.

mod app;
mod exchange;
mod harness;
mod kinds;
mod models;
mod prompt;
mod talk;
mod transcript;

pub(crate) use app::{App, AppProvider, AppProviders};
pub(crate) use harness::{Harness, SampleScope};
pub(crate) use kinds::{Subject, SubjectKind};
pub(crate) use models::{ConnectedModel, fault_of_every_request};
pub(crate) use prompt::SubjectPrompt;
pub(crate) use talk::Scene;
pub(crate) use transcript::Transcript;
