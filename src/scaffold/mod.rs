//! Writes a project's files for its users: the example, new suites and new cases. Never calls a model.

pub(crate) mod add_case;
pub(crate) mod add_suite;
pub(crate) mod from_file;
mod from_traces;
mod ignore_file;
pub(crate) mod init;
mod known_cases;
pub(crate) mod own_subject;
pub(crate) mod own_suite;
mod suite_entry;
pub(crate) mod variety;
pub(crate) mod workflow;
pub(crate) mod written;
