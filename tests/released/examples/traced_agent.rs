//! Asks for a decision, and records why. With `TRACE_URL` and `TRACE_KEY` set, the trace goes to `promptmgr trace serve`.

#[expect(unused, reason = "the other examples use the rest")]
mod support;

use promptmgr::BoxError;
use promptmgr::engine::Llm;
use promptmgr::trace::{Client, LocalTracer, TracedAgent, traced};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let client = match std::env::var("TRACE_URL") {
        Ok(url) => Client::new(&url, std::env::var("TRACE_KEY").ok().as_deref(), None),
        Err(_) => LocalTracer::new().client(),
    };
    // A small model does better with prose than with the structured prompt's JSON.
    let agent = TracedAgent::new(client, "claims", "C-17").entity_type("claim").use_structured_prompt(false);
    let task = "Should we approve this insurance claim? Give two short numbered reasons, then your decision.";
    let (llm, facts) = (Llm::new(support::model()?), [("amount", "120 euros".into()), ("receipt", "yes".into())]);
    let (_reply, trace) = traced(agent, async |agent| agent.chat(&llm, task, &facts).await).await?;
    println!("{}", trace.trace_id);
    Ok(())
}
