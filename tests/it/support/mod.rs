pub mod apis;
pub mod app;
pub mod batches;
pub mod imports;
pub mod judged;
mod project;
mod provider;
mod served;

pub use project::{
    KEY, Output, Project, breaking, case, case_expecting, standings, statuses, steady, wait_until, wrong,
};
pub use provider::{Provider, Reply, Request, chat_reply};
pub use served::Served;
