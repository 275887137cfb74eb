//! Writes a project's files for its users: the example, new suites and new cases. Never calls a model.

pub(crate) mod add_case;
pub(crate) mod add_suite;
mod from_traces;
mod ignore_file;
pub(crate) mod init;
mod workflow;
pub(crate) mod written;
