//! A loop asks until the answer is a number, and a fixed reply stands in if it never is.

mod support;

use promptmgr::BoxError;
use promptmgr::engine::{Agent, Llm, Loop, Session, Source, validate};

fn number_in(session: &Session) -> Option<u32> {
    session.last_text().split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // The validator retries within one step, and leaves no trace in the conversation.
    let brief = Llm::new(support::model()?).validate(validate::length(..=80)).max_attempts(2).raise_error(false);
    let attempt = Agent::new().user("How many legs does a spider have? Use digits.").assistant(brief);
    let lacks_number = |session: &Session| number_in(session).is_none();

    let agent = Agent::new()
        .system("Answer in one short sentence.")
        .add(Loop::new(attempt).while_true(lacks_number).max_iterations(3))
        .conditional(lacks_number, Agent::new().assistant("I could not work that out."));

    let session = support::show(&agent, Session::empty()).await?;
    println!("final: {}", session.last_text());
    Ok(())
}
