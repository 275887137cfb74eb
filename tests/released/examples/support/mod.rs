//! What the examples share: the model that they ask, and the way that they print.

use std::io::Write;

use promptmgr::engine::{Agent, Event, Session, Typed};
use promptmgr::model::{Provider, Role};
use promptmgr::{BoxError, StreamExt};

/// OpenAI's default model, or with `MODEL_URL` set, the one that `MODEL_API` and `MODEL` name at that server.
pub fn model() -> Result<Provider, BoxError> {
    let Ok(url) = std::env::var("MODEL_URL") else { return Ok(Provider::openai()) };
    let api = serde_json::from_value(std::env::var("MODEL_API").unwrap_or("openai-chat".to_owned()).into())?;
    let provider = Provider::new(api, url, std::env::var("MODEL").unwrap_or_default());
    Ok(if std::env::var_os("MODEL_JSON_TOOLS").is_some() { provider.json_tools() } else { provider })
}

/// Runs an agent and prints its words as they arrive.
pub async fn show<V: Typed, A: Typed>(agent: &Agent<V, A>, session: Session<V, A>) -> Result<Session<V, A>, BoxError> {
    let mut events = agent.stream(session);
    while let Some(event) = events.next().await {
        match event? {
            Event::Text(text) => {
                print!("{text}");
                std::io::stdout().flush()?;
            }
            Event::Message(message) if message.role == Role::Assistant && !message.text().is_empty() => println!(),
            Event::ToolCall(call) => eprintln!("  calls {}({})", call.name, call.arguments),
            Event::Rejected(instruction) => eprintln!("  rejected: {instruction}"),
            Event::Warning(warning) => eprintln!("warning: {warning}"),
            Event::Done(session) => return Ok(session),
            _ => {}
        }
    }
    Err("the stream ended early".into())
}
