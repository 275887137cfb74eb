//! A session starts with JSON variables, and gets types once its shape has settled.

mod support;

use promptmgr::BoxError;
use promptmgr::engine::{Agent, Llm, Session};
use promptmgr::model::{Message, Role};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Trip {
    country: String,
    #[serde(default)]
    answers: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Channel {
    name: String,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let llm = Llm::new(support::model()?);

    let loose = Agent::new().system("Answer in one short sentence.").user("What is the capital of ${country}?");
    let session = support::show(&loose.assistant(llm.clone()), Session::empty().with_var("country", "France")).await?;

    // From here on, a misspelt variable does not compile.
    let session: Session<Trip, Channel> = session.typed()?;
    let question = Message::new(Role::User, "Which language is spoken there?");
    let session = session.add_message_with(question, &Channel { name: "email".to_owned() })?;
    let typed = Agent::<Trip, Channel>::typed()
        .assistant(llm)
        .transform(|session| session.update(|trip| trip.answers.push(session.last_text().into())));
    let session = support::show(&typed, session).await?;

    let channels: Vec<Channel> = session.messages().filter_map(|message| session.attrs(message)).collect();
    println!("{}: {:?}, asked through {channels:?}", session.vars().country, session.vars().answers);
    Ok(())
}
