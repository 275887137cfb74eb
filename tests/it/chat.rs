//! `promptmgr chat`, with a file in the place of a person.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Output, Project, statuses};

fn typing(project: &Project, flags: &str, lines: &str) -> Output {
    project.write("typed.txt", lines);
    let typed = std::fs::File::open(project.root.join("typed.txt")).unwrap();
    project.call_with(&format!("chat {flags}"), |command| command.stdin(typed))
}

#[test]
fn a_saved_exchange_is_a_case_that_passes() {
    let project = Project::new(&[]).with_fare_tool();
    let output = typing(
        &project,
        "",
        "/save\n{\"call\": [\"flex\"], \"note\": \"${x}\"}\r\n\n/svae\n/save first\n/exit\nunread\n",
    );
    assert_snapshot!(output.exits(0));
    assert_eq!(project.provider.requests()[0].body["stream"], true);
    let case = project.json("evals/cases.jsonl");
    assert_eq!(
        case,
        json!({"caseId": "first", "input": r#"{"call": ["flex"], "note": "${x}"}"#, "expected": {"fare": "FLEX"}})
    );
    assert_eq!(statuses(&project.run("")), ["pass"]);
}

#[test]
fn a_failed_turn_is_forgotten_and_a_models_words_cannot_steer_the_terminal() {
    let project = Project::new(&[]);
    let output = typing(&project, "", "{\"status\": 503}\n{\"say\": \"a\\u001b[2Jb\\nc\"}\n")
        .exits(0)
        .complains("this exchange is forgotten");
    assert_eq!(output.stdout, "a\\u{1b}[2Jb\nc\n");
    typing(&project, "", "{\"status\": 401}\nmore\n").exits(2).complains("refused the key");
}

#[test]
fn a_flow_leads_and_a_person_is_asked_again() {
    let project = Project::new(&[]);
    let flow = "steps:
  - system: ${prompt}
  - assistant: Hello, ${input.name}.
  - user: {cli: 'Code: ', validate: {regex: '^\\d+$', instruction: Digits only.}, maxAttempts: 2}
  - loop:
      steps:
        - user: {cli: {default: Go on.}}
        - assistant:
";
    project.write("ask.yaml", flow);
    assert_snapshot!(typing(&project, r#"--flow ask.yaml --input {"name":"Ada"}"#, "x\n42\n\n").exits(0));
    let messages = &project.provider.requests()[0].body["messages"];
    assert_eq!(json!([messages[2]["content"], messages[3]["content"]]), json!(["42", "Go on."]));
    typing(&project, "--flow ask.yaml", "").exits(2).complains("give one with `--input`");
}

#[test]
fn a_suite_with_a_flow_saves_every_turn() {
    let project = Project::new(&[]);
    project.write(
        "flow.yaml",
        "steps: [{system: '${prompt}'}, {loop: {steps: [{user: {list: '${input.turns}'}}, {assistant: }]}}]",
    );
    project.set("/suites/0/flowPath", json!("flow.yaml"));
    typing(&project, "", "one\ntwo\n/save\n").exits(0);
    assert_eq!(project.json("evals/cases.jsonl")["input"], json!({"turns": ["one", "two"]}));
    assert_eq!(statuses(&project.run("")), ["pass"]);
}

#[test]
fn leaving_ends_a_flow_at_once_and_a_plain_chat_has_the_flows_system_text() {
    let project = Project::new(&[]);
    project.write("nested.yaml", "steps: [{system: s}, {loop: {steps: [{loop: {steps: [{user: }, {assistant: }]}}, {user: Sum up}, {assistant: }]}}]");
    typing(&project, "--flow nested.yaml", "hi\n/exit\n").exits(0);
    assert_eq!(project.provider.calls(), 1);
    typing(&project, "--flow nested.yaml", "").exits(0);
    assert_eq!(project.provider.calls(), 2);

    project.write(
        "flow.yaml",
        "vars: {shop: Acme}\nsteps: [{system: '${prompt}For ${shop}.'}, {user: '${input}'}, {assistant: }]",
    );
    project.set("/suites/0/flowPath", json!("flow.yaml"));
    typing(&project, "", "hi\n").exits(0);
    assert!(project.provider.requests()[2].body["messages"][0]["content"].as_str().unwrap().ends_with("For Acme."));
}
