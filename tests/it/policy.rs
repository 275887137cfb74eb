//! A suite's `gate`: limits, the rule `net`, and known failures.

use std::time::Duration;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::judged::{Asked, bare_cases, saying};
use crate::support::{Project, Reply, standings};

const CI: &str = "ci --base main";

fn expecting_ok(count: usize) -> Vec<Value> {
    let mut cases = bare_cases(count);
    for case in &mut cases {
        case["expected"] = json!("ok");
    }
    cases
}

/// An upgrade that breaks the first cases, and mends the last ones.
fn upgrade(broken: usize, mended: usize) -> Project {
    let fails = move |asked: &Asked| if asked.is_new { asked.number < broken } else { asked.number >= 20 - mended };
    Project::answering(&expecting_ok(20), move |asked| saying(if fails(&asked) { "no" } else { "ok" }))
}

#[test]
fn an_unknown_name_or_price_is_refused_before_any_call() {
    let project = upgrade(0, 0).with_scores(json!({"quality": {"op": "rouge"}}));
    project.set("/suites/0/classify", json!("output"));
    let gate = json!({"tolerance": {"qualty": 0.1, "quality": 5}, "labels": ["okk"], "mustHold": ["safety"]});
    let project = project.with_gate(gate).edited();
    assert_snapshot!(project.call(CI).exits(2));
    let project = project.with_gate(json!({"maxCostIncrease": 0.2}));
    project.call(CI).exits(2).complains("needs the price of `local/m`");
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn a_dearer_model_is_told_in_the_headline_and_blocks_over_a_limit() {
    let project = upgrade(0, 0);
    project.set_price("m", 0.001);
    project.set_price("dear", 0.02);
    project.commit();
    project.set("/suites/0/modelByProvider/local", json!("dear"));
    project.call(CI).exits(0).says("no change in 20 cases, at 20.0 times the cost");
    let project = project.with_gate(json!({"maxCostIncrease": 0.5}));
    project.call(CI).exits(1).says("the cost rose: $0.0010 -> $0.020 a sample (+1900%)");
    project.with_gate(json!({"maxCostIncrease": 20, "maxTokenIncrease": 0})).call(CI).exits(0);
}

#[test]
fn a_price_that_the_base_lacks_or_has_wrong_is_no_rise() {
    let project = upgrade(0, 0).edited().with_gate(json!({"maxCostIncrease": 0}));
    project.set_price("m", 0.001);
    project.call(CI).exits(0);
    project.commit();
    project.set_price("m", 0.01);
    project.call(&format!("{CI} --all")).exits(0);
}

#[test]
fn tokens_are_limited_against_a_saved_baseline_too() {
    let wordy = |asked: Asked| {
        let usage = json!({"prompt_tokens": 100, "completion_tokens": if asked.is_new { 100 } else { 10 }});
        Reply::json(
            200,
            json!({"choices": [{"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}], "usage": usage}),
        )
    };
    let project = Project::answering(&expecting_ok(20), wordy).with_gate(json!({"maxTokenIncrease": 0.2}));
    project.call("baseline save --out base.json").exits(0);
    project.call("ci --baseline base.json").exits(0);
    project.edit_prompt();
    project.call("ci --baseline base.json").exits(1).says("the number of tokens rose: 110 -> 200");
}

#[test]
fn latency_is_compared_side_by_side_and_not_in_a_replay() {
    let slow =
        |asked: Asked| Reply { delay: Duration::from_millis(if asked.is_new { 1500 } else { 0 }), ..saying("ok") };
    let project = Project::answering(&expecting_ok(20), slow).with_gate(json!({"maxLatencyIncrease": 0.5})).edited();
    project.call(&format!("{CI} --record --concurrency 40")).exits(1).says("the latency rose");
    assert!(project.provider.calls() >= 80);
    project.call(&format!("{CI} --replay")).exits(0).says("the latency is not compared in a replay");
}

#[test]
fn the_rule_net_lets_an_upgrade_through_that_mends_as_much_as_it_breaks() {
    let project = upgrade(2, 4).edited();
    project.call(&format!("{CI} --base-pass full")).exits(1);
    assert_snapshot!(project.call(&format!("{CI} --gate net --out out.json --concurrency 1")).exits(0));
    let project = project.with_gate(json!({"rule": "net"}));
    project.call(CI).exits(0);
    project.call(&format!("{CI} --gate confirm")).exits(1);
    upgrade(3, 3).edited().call(&format!("{CI} --gate net")).exits(0);
    upgrade(3, 2).edited().call(&format!("{CI} --gate net")).exits(1).says("against 2 confirmed improvements");
}

#[test]
fn a_lucky_pass_makes_up_for_nothing() {
    let has_passed = std::sync::atomic::AtomicBool::new(false);
    let model = move |asked: Asked| match (asked.number, asked.is_new) {
        (0, false) => saying("ok"),
        (1, true) if !has_passed.swap(true, std::sync::atomic::Ordering::Relaxed) => saying("ok"),
        _ => saying("no"),
    };
    let project = Project::answering(&expecting_ok(2), model).edited();
    project.call(&format!("{CI} --gate net")).exits(1).says("against 0 confirmed improvements");
}

#[test]
fn the_rule_net_works_where_the_old_model_is_gone() {
    for (mended, code) in [(2, 0), (1, 1)] {
        let project = upgrade(2, mended);
        project.call("baseline save --out base.json").exits(0);
        let mut baseline = project.json("base.json");
        baseline["prompt"]["text"] = Value::Null;
        project.write("base.json", baseline.to_string());
        project.edit_prompt();
        project.call("ci --baseline base.json --gate net").exits(code);
    }
}

#[test]
fn a_tag_that_must_hold_blocks_even_after_it_is_taken_off() {
    let project = upgrade(2, 4).with_gate(json!({"rule": "net", "mustHold": ["safety"]}));
    let mut cases = expecting_ok(20);
    for tagged in [1, 5] {
        cases[tagged]["tags"] = json!(["safety"]);
    }
    project.set_cases(&cases);
    let project = project.edited();
    cases[1]["tags"] = json!([]);
    project.set_cases(&cases);
    let verdict = project.call(&format!("{CI} --format json")).exits(1).json();
    assert_eq!(standings(&verdict)[0], "regressed c1");
    assert_eq!([&verdict["cases"][0]["blocks"], &verdict["cases"][1]["blocks"]], [true, false]);
}

#[test]
fn regressions_are_marked_as_known_in_every_format_and_told_when_they_pass_again() {
    let files = [
        (
            "c.jsonl",
            "{\"caseId\":\"a\",\"input\":\"q0\",\"expected\":\"ok\"}\n{\"caseId\":\"b\",\"input\":\"q1\",\"expected\":\"ok\"}\n",
        ),
        ("c.yaml", "- caseId: a\n  input: q0\n  expected: ok\n# Steady.\n- caseId: b\n  input: q1\n  expected: ok\n"),
        ("c.csv", "Cases\r\ncaseId;input;expected\r\na;q0;ok\r\n\r\nb;q1;ok\r\n"),
        ("c.tsv", "caseId\tknownFailure\tinput\texpected\na\t\tq0\tok\nb\t\tq1\tok\n"),
    ];
    let mut edited = String::new();
    for (name, text) in files {
        let project = upgrade(1, 0);
        project.set_dataset(name, text);
        let project = project.edited();
        project.call("accept --known-failure x").exits(2).complains("no gate has run");
        project.call(CI).exits(1);
        project.call_with("accept --known-failure", |command| command.arg("new; style")).exits(0).says("marked a");
        project.call(CI).exits(0).says("without 1 known failure");
        project.remove("prompts/p/v1.1.0.md");
        project.call(CI).exits(0).says("1 known failure passing again");
        edited += &project.read(name).replace('\r', "␍");
    }
    assert_snapshot!(edited);
}
