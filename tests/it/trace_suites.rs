//! Suites whose cases have traces.

use insta::assert_snapshot;
use promptmgr::trace::{ARGUMENT_SYSTEM_PROMPT, DECISION_SYSTEM_PROMPT};
use serde_json::{Value, json};

use crate::support::{Project, case_expecting, statuses};

fn reply(action: &str, steps: &[(&str, &str)]) -> Value {
    let step = |(category, opposes): &(&str, &str)| json!({"title": format!("About {category}"), "category": category, "opposes": opposes});
    json!({"reasoning_steps": steps.iter().map(step).collect::<Vec<_>>(), "decision": {"action": action}})
}

fn traced(stage: &str, scripts: &[(&str, Value)]) -> Project {
    let cases: Vec<_> =
        scripts.iter().map(|(id, script)| case_expecting(id, script.clone(), json!({"action": "approve"}))).collect();
    let project = Project::new(&cases);
    project.set("/suites/0/trace", json!(stage));
    project.set_checks(
        "assertions",
        json!({"checks": [{"path": "trace.decision.action", "op": "equals", "expectedPath": "action"}]}),
    );
    project
}

#[test]
fn instructions_go_before_the_prompt_and_the_message_stays() {
    for (stage, before) in
        [("passive", ""), ("structured", DECISION_SYSTEM_PROMPT), ("argument", ARGUMENT_SYSTEM_PROMPT)]
    {
        let project = traced(stage, &[("a", json!({"say": "- Low risk\n\nApproved."}))]);
        let report = project.run("");
        let sent = &project.provider.requests()[0].body["messages"];
        assert_eq!(sent[0]["content"], format!("{before}\n\nName the fare.\nReply with JSON.\n").trim_start());
        assert_eq!(sent[1]["content"], r#"{"say":"- Low risk\n\nApproved.","id":"a"}"#);
        assert_eq!((statuses(&report), &report["trace"]), (vec!["pass"], &json!(stage)));
    }
}

#[test]
fn checks_reach_the_reasoning_and_show_draws_it() {
    let mut whole = reply("approve", &[("cost", ""), ("risk", "s1"), ("history", "s2"), ("law", "s1"), ("rule", "")]);
    whole["policies_evaluated"] = json!([{"policy_id": "limit", "outcome": "pass"}]);
    let project =
        traced("structured", &[("a", json!({"say": whole})), ("b", json!({"say": reply("approve", &[("cost", "")])}))]);
    let checks = json!([
        {"path": "trace.categories", "op": "contains", "value": "risk"},
        {"path": "trace.steps", "op": "length", "value": {"min": 2}},
        {"path": "trace.policies[*].outcome", "op": "equals", "value": "pass"},
        {"path": "trace.score", "op": "numericRange", "value": {"min": 0.6}},
    ]);
    project.set_checks("assertions", json!({"checks": checks}));
    let report = project.run("");
    assert_eq!((statuses(&report), report["cases"][1]["errors"].as_array().unwrap().len()), (vec!["pass", "fail"], 4));
    assert_snapshot!(
        project.call("show a").exits(0).stdout.split_once("\ntrace").unwrap().1.split_once("\npass").unwrap().0
    );
    project.call("run --format markdown").exits(0).says("```mermaid\ngraph TD").says("n1 -->|opposes| n0");

    project.set("/suites/0/trace", Value::Null);
    project.call("run").exits(2).complains("a check reads `trace`");
    project.set_checks("assertions", json!({"checks": [{"path": "trace.step", "op": "absent"}]}));
    project.call("run").exits(2).complains("did you mean `steps`?");
}

#[test]
fn other_reasons_for_the_same_decision_are_told_and_do_not_block() {
    let both = reply("approve", &[("cost", ""), ("risk", "s1")]);
    let edited = |to: Value| json!({"say": both, "when": {"EDIT": {"say": to}}});
    let project = traced(
        "structured",
        &[
            ("left", edited(reply("approve", &[("cost", "")]))),
            ("turned", edited(reply("approve", &[("cost", ""), ("risk", "")]))),
            ("gained", edited(reply("approve", &[("cost", ""), ("risk", "s1"), ("law", "")]))),
            (
                "wavers",
                json!({"say": [both, reply("approve", &[("cost", "")])], "when": {"EDIT": {"say": reply("approve", &[("cost", "")])}}}),
            ),
        ],
    );
    project.call("baseline save --out base.json").exits(0);
    project.call("run --repeat 2 --out before.json").exits(0);
    project.edit_prompt();
    let gated = project.call("ci --baseline base.json --out after.json").exits(0);
    assert_snapshot!(gated.stdout.split_once("\n  pass rate").unwrap().0);
    let diff = project.call("diff --baseline before.json --candidate after.json --format json").exits(0).json();
    let shifts: Vec<_> = diff["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| json!([case["reasonShift"]["left"], case["reasonShift"]["turnedFor"]]))
        .collect();
    assert_eq!(json!(shifts), json!([[["risk"], []], [[], ["risk"]]]));
}

#[test]
fn a_trace_is_masked_even_where_its_title_was_cut() {
    let project = traced(
        "passive",
        &[("a", json!({"say": "- The customer who wrote to us today is annabel.lee@example.com\n\nApproved."}))],
    );
    let markdown = project.call("run --out out.json --html out.html --format markdown").exits(0).says("mermaid").stdout;
    assert!(!(markdown + &project.read("out.json") + &project.read("out.html")).contains("annabel"));
}

#[test]
fn accept_takes_the_decision_and_not_the_wording() {
    let project = traced("passive", &[("a", json!({"say": "- High risk\n\nDenied."}))]);
    project.run("");
    project.call("accept a").exits(0);
    assert_eq!(project.json("evals/cases.jsonl")["expected"], json!({"action": "reject"}));
}
