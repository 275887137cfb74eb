//! The library's interface.

use promptmgr::engine::source::cli;
use promptmgr::engine::{Agent, Llm};
use promptmgr::model::ScriptedModel;
use promptmgr::{
    ErrorKind, Report, RunOptions, Status, SuggestOptions, diff_runs, gate_suite, generate_suggestions, run_suite,
};
use serde_json::json;

use crate::support::{Project, breaking, case};

#[tokio::test]
async fn a_program_runs_compares_and_gets_advice() {
    let project = Project::new(&[
        case("a", json!({"call": ["flex"]})),
        case("b", json!({"when": {"EDIT": {"say": {"fare": 1}}}})),
    ])
    .with_fare_tool();
    project.write("prompts/p/v2.0.0.md", "EDIT");
    let options = RunOptions::new().config(project.root.join("promptmanager.config.json"));
    let baseline = run_suite("s", options.clone().prompt_version("1.0.0")).await.unwrap();
    // Spawning shows that the future is `Send`.
    let candidate = tokio::spawn(run_suite("s", options.clone())).await.unwrap().unwrap();
    assert_eq!((baseline.summary().pass, candidate.status_of("b")), (2, Some(Status::Fail)));

    let diff = diff_runs(&Report::open(baseline.path()).unwrap(), &candidate);
    assert_eq!((diff.regressions.len(), diff.unchanged), (1, 1));
    let advice = tokio::spawn(async move { generate_suggestions(&candidate, SuggestOptions::new()).await });
    assert_eq!(advice.await.unwrap().unwrap().suggestions[0].impacted_fields, ["fare"]);

    let error = run_suite("t", options).await.unwrap_err();
    assert_eq!((error.kind(), error.problems()[0].message.as_str()), (ErrorKind::CouldNotRun, "there is no suite `t`"));
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Lookup {
    label: String,
}

fn agent(suffix: &'static str) -> Agent {
    let llm = Llm::default().tool("lookup", "Finds a fare.", move |Lookup { label }| async move {
        Ok(json!({"fare": label.to_uppercase() + suffix}))
    });
    Agent::new().system("${prompt}").user("${input}").assistant(llm)
}

#[tokio::test]
async fn an_agent_with_tools_in_this_process_is_recorded_and_gated() {
    let project = Project::new(&[case("tool", json!({"call": ["flex"]})), breaking("prompt")]);
    let (options, baseline) = (RunOptions::new().config(&project.root), project.root.join("base.json"));
    let saved = run_suite("s", options.clone().agent(agent("")).repeat(3).record().out(&baseline)).await.unwrap();
    let replayed = run_suite("s", options.clone().agent(agent("")).replay()).await.unwrap();
    assert_eq!((saved.summary().pass, replayed.summary().pass, project.provider.calls()), (2, 2, 9));

    let gate = async |suffix| {
        tokio::spawn(gate_suite("s", baseline.clone(), options.clone().agent(agent(suffix)))).await.unwrap().unwrap()
    };
    assert!(gate("").await.passed);
    assert_eq!(gate("!").await.regressions, ["tool"]);
    project.edit_prompt();
    assert_eq!(gate("").await.regressions, ["prompt"]);
    project
        .call("ci --baseline base.json --candidate base.json --prompt-version 1.0.0")
        .exits(2)
        .complains("another flow or agent");
}

#[tokio::test]
async fn an_agent_with_its_own_model_needs_no_key() {
    let project = Project::new(&[case("a", json!({}))]);
    project.set("/providers/local/apiKeyEnv", json!("NO_SUCH_KEY"));
    let options = RunOptions::new().config(&project.root);
    let scripted =
        Agent::new().user("${input.id}").assistant(Llm::new(ScriptedModel::new().say(r#"{"fare": "FLEX"}"#)));
    assert_eq!(run_suite("s", options.clone().agent(scripted)).await.unwrap().status_of("a"), Some(Status::Pass));
    assert!(run_suite("s", options.clone().agent(agent(""))).await.unwrap_err().to_string().contains("NO_SUCH_KEY"));
    assert!(
        run_suite("s", options.agent(Agent::new().user(cli("")))).await.unwrap_err().to_string().contains("terminal")
    );
}
