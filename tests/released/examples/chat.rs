//! A streaming chat in the terminal. Ctrl-D ends it.

mod support;

use promptmgr::BoxError;
use promptmgr::engine::source::cli;
use promptmgr::engine::{Agent, Llm, Session};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let turn = Agent::new().user(cli("> ")).assistant(Llm::new(support::model()?));
    let chat = Agent::new().system("You are a helpful assistant. Answer in one short sentence.").loop_forever(turn);
    let session = support::show(&chat, Session::empty()).await?;
    eprintln!("\n{} tokens", session.usage().total_tokens);
    Ok(())
}
