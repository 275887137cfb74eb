//! A scenario: the model gets goals, and chooses its own steps toward each.

mod support;

use promptmgr::BoxError;
use promptmgr::engine::{Agent, Goal, Llm, Scenario, Session};
use promptmgr::model::Role;

const NOTES: [&str; 3] = [
    "Tides are caused mainly by the Moon's gravity.",
    "Spring tides come at new and full moon.",
    "Bees tell each other where flowers are by dancing.",
];

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Search {
    /// One word to look for.
    word: String,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let llm = Llm::new(support::model()?).tool("search", "Searches the notes.", async |Search { word }| {
        Ok(NOTES.into_iter().filter(|note| note.to_lowercase().contains(&word.to_lowercase())).collect::<Vec<_>>())
    });
    let has_answered = |session: &Session, _: &str| {
        session.last_message().is_some_and(|last| last.role == Role::Assistant && !last.text().is_empty())
    };
    let scenario = Scenario::system("You are a researcher. Use only what you find in the notes.")
        .llm(llm)
        .step(Goal::new("Find out what the user wants to know.").allow_interaction().max_attempts(3))
        .step(Goal::new("Search the notes for it.").max_attempts(4))
        .step(Goal::new("Answer in two sentences.").max_attempts(2).is_satisfied(has_answered));

    let session = support::show(&Agent::new().add(scenario), Session::empty()).await?;
    println!("{:#}", session.get_var("goals").ok_or("no goal was pursued")?);
    Ok(())
}
