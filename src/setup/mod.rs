//! What a suite is run with, and how two such setups differ.
//!
//! A sample says something only about the setup that it was drawn under. So whatever reuses samples, or skips a
//! suite, asks [`Setup::differences`] first: `--resume`, `merge`, `--candidate`, `baseline save`, the cache of a
//! base's first pass, the choice of affected suites, and `blame`.

mod aspect;
mod dependencies;
mod description;
mod measures;
mod other_files;
mod surroundings;

pub(crate) use aspect::Aspect;
pub(crate) use dependencies::{DeclaredGlob, Dependencies, watched_files};
pub(crate) use description::{PromptRecord, Settings, Setup};
pub(crate) use measures::{MeasureSetup, ScoreRecord};
pub(crate) use other_files::is_report;
pub(crate) use surroundings::endpoints_hash;
