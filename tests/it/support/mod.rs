mod project;
mod provider;

pub use project::{KEY, Project, case, case_expecting, statuses, wait_until};
pub use provider::{Provider, Reply, chat_reply};
