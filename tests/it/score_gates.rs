//! Scores under the gate, in `blame` and in `compare`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::judged::{Asked, bare_cases, outage, saying};
use crate::support::{Project, case};

const CI: &str = "ci --base main";

fn quality() -> Value {
    json!({"quality": {"path": "output"}})
}

/// Thirty cases whose score is 1 until the prompt is edited.
fn falling_to(score: f64) -> Project {
    Project::answering(&bare_cases(30), move |asked| saying(if asked.is_new { score } else { 1.0 }))
        .with_scores(quality())
}

#[test]
fn a_fall_blocks_and_every_view_shows_it() {
    let mut cases = bare_cases(30);
    for case in &mut cases[..5] {
        case["tags"] = json!(["refunds"]);
    }
    let score = |asked: Asked| saying(if asked.is_new { 0.5 + asked.number as f64 / 100.0 } else { 0.9 });
    let project = Project::answering(&cases, score).with_scores(quality()).edited();
    assert_snapshot!(project.call(&format!("{CI} --out out.json --html page.html --junit junit.xml")).exits(1));
    assert_eq!(project.provider.calls(), 60);
    for words in ["Change in <code>quality</code>", "Where scores worsened most", "quality: 0.9", "quality: 0.5"] {
        assert!(project.read("page.html").contains(words), "{words}");
    }
    assert!(project.read("junit.xml").contains("<failure message=\"`quality` fell"));
    project.call(&format!("{CI} --format markdown")).exits(1).says("| `quality` | `refunds` | 5 |").says("`c0`");
    let verdict = project.call(&format!("{CI} --format json")).exits(1).json();
    assert_eq!(verdict["scores"]["quality"]["fellMost"][0]["caseId"], "c0");
    assert_eq!(verdict["measureTests"][0]["shift"], "worse");
    project.call(&format!("{CI} --gate strict")).exits(1);
    project.call(&format!("{CI} --gate net")).exits(1);
}

#[test]
fn a_rise_or_a_tolerated_fall_passes_at_no_further_cost() {
    let project = falling_to(0.95).with_gate(json!({"tolerance": {"quality": 0.1}})).edited();
    project.call(CI).exits(0).says("1.00 -> 0.95");
    assert_eq!(project.provider.calls(), 60);
    falling_to(0.6)
        .with_gate(json!({"tolerance": {"quality": 0.1}}))
        .edited()
        .call(CI)
        .exits(1)
        .says("the tolerance is 0.1");
    let lower_is_better = json!({"quality": {"path": "output", "lowerIsBetter": true}});
    falling_to(0.6).with_scores(lower_is_better).edited().call(CI).exits(0);
}

#[test]
fn a_score_that_should_be_low_is_said_to_rise() {
    let project = Project::answering(&bare_cases(30), |asked| saying(if asked.is_new { 0.9 } else { 0.1 }));
    let project = project.with_scores(json!({"risk": {"path": "output", "lowerIsBetter": true}})).edited();
    project.call(CI).exits(1).says("`risk` rose").says("where risk rose most");
}

#[test]
fn losing_the_bad_answers_to_the_judge_leaves_the_gate_open() {
    let model = |asked: Asked| saying(if asked.is_new && asked.number < 3 { "garbage" } else { "fine" });
    let judge = |shown: Value| saying(if shown["text"] == "fine" { r#"{"score": 5}"# } else { "What?" });
    let scores = json!({"tone": {"op": "judge", "value": "Is kind.", "scale": 5}});
    let project = Project::judged(&bare_cases(40), model, judge).with_scores(scores.clone()).edited();
    project.call(CI).exits(3).says("could not be measured on 3 cases").says("What?");
    Project::judged(&bare_cases(10), model, |_| outage()).with_scores(scores).edited().call(CI).exits(3);
}

#[test]
fn the_base_is_measured_as_today_and_a_new_score_hides_no_regression() {
    // The change that brings a score in is gated by it.
    let project = Project::answering(&bare_cases(30), |asked| saying(if asked.is_new { 0.6 } else { 1.0 })).edited();
    project.with_scores(quality()).call(CI).exits(1).says("`quality` fell");

    // A stricter function lowers both sides.
    let project = Project::answering(&bare_cases(30), |_| saying("x"))
        .with_scores(json!({"own": {"op": "custom", "value": "f"}}));
    project.set("/suites/0/toolsModule", json!("checks.mjs"));
    project.write("checks.mjs", "export const checks = { f: () => 0.9 };");
    project.commit();
    project.write("checks.mjs", "export const checks = { f: () => 0.4 };");
    project.call(CI).exits(0).says("0.40 -> 0.40");

    // The base has nothing at the new score's path, and its case still counts as one that passed.
    let cases = [json!({"caseId": "a", "input": "q0", "expected": {"fare": "FLEX"}})];
    let answer =
        |asked: Asked| saying(if asked.is_new { json!({"fare": "BASIC", "sure": 1}) } else { json!({"fare": "FLEX"}) });
    let project = Project::answering(&cases, answer);
    let checks = json!([{"op": "equals", "path": "output.fare"}]);
    project.set_checks("assertions", json!({ "checks": checks }));
    let project = project.edited();
    project.set_checks("assertions", json!({"checks": checks, "scores": {"sure": {"path": "output.sure"}}}));
    project.call(CI).exits(1).says("regressed  a");
}

#[test]
fn editing_every_expected_is_no_way_round() {
    let expecting = |words: &str| -> Vec<Value> {
        (0..20).map(|at| json!({"caseId": format!("c{at}"), "input": format!("q{at}"), "expected": words})).collect()
    };
    let answer = |asked: Asked| saying(if asked.is_new { "it is free" } else { "the fee applies" });
    let project = Project::answering(&expecting("the fee applies"), answer)
        .with_scores(json!({"correct": {"op": "f1"}}))
        .edited();
    project.set_cases(&expecting("the fee applies."));
    project.call(CI).exits(3).says("most cases have an edited `expected`");
    project.set_cases(&expecting("it is free"));
    project.call(CI).exits(0);

    project.commit();
    project.set_cases(&expecting("it is free of charge"));
    project.call("ci --base main").exits(0);
}

#[test]
fn deleting_the_cases_or_the_score_is_no_way_round() {
    let project = falling_to(0.6).edited();
    project.set_cases(&bare_cases(1));
    project.call(CI).exits(1).says("`quality` fell");
    let project = project.with_scores(json!({"other": {"op": "exists", "path": "text"}}));
    project.call(CI).exits(0).says("no longer gated: `quality`");
    project.call(&format!("{CI} --fail-on edited-checks")).exits(1);
}

#[test]
fn a_saved_baseline_has_its_scores_and_an_old_one_says_that_it_has_none() {
    let project = falling_to(0.6);
    project.call("baseline save --out base.json").exits(0);
    assert_eq!(project.json("base.json")["cases"][0]["samples"][0]["scores"], json!({"quality": 1.0}));
    project.call("baseline save --out base.json").exits(0).says("already said the same");
    let calls = project.provider.calls();
    project.call("ci --baseline base.json").exits(0);
    assert_eq!(project.provider.calls() - calls, 30);
    project.edit_prompt();
    project.call("ci --baseline base.json").exits(1).says("`quality` fell");

    let mut old = project.json("base.json");
    old.as_object_mut().unwrap().remove("measures");
    project.write("old.json", old.to_string());
    project.call("ci --baseline old.json").exits(1).says("the baseline has no scores, so it was asked again");
    old["prompt"]["text"] = Value::Null;
    project.write("old.json", old.to_string());
    project.call("ci --baseline old.json").exits(3).says("the baseline has no scores, so nothing can be compared");
}

#[test]
fn a_fall_that_the_old_prompt_shares_is_drift() {
    let is_later = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let has_drifted = std::sync::Arc::clone(&is_later);
    let model = move |_| saying(if has_drifted.load(std::sync::atomic::Ordering::Relaxed) { 0.6 } else { 1.0 });
    let project = Project::answering(&bare_cases(30), model).with_scores(quality());
    project.call("baseline save --out base.json").exits(0);
    is_later.store(true, std::sync::atomic::Ordering::Relaxed);
    project.call("ci --baseline base.json").exits(0).says("drift: `quality`");
    project.call("ci --baseline base.json --fail-on drift").exits(1);
}

#[test]
fn blame_finds_the_line_behind_a_fall_and_replays() {
    let project = falling_to(0.6);
    project.commit();
    project.write("prompts/p/v1.1.0.md", "Be brief.\nName the fare.\nEDIT: guess.\nReply with JSON.\nThank you.\n");
    project.call(&format!("{CI} --record --blame")).exits(1).says("no worse than 0.8").says("+ EDIT: guess.");
    let blamed = project.call("blame --replay --format json").exits(0).json();
    assert_eq!(blamed["cases"][0]["hunks"].as_array().unwrap().len(), 1);
    assert_eq!(blamed["cases"][0]["hunks"][0]["line"], 3);
    project.call("blame --case c9 --score quality --base main").exits(0).says("+ EDIT: guess.");
    project.call("blame --case c9 --score qualty").exits(2).complains("did you mean `quality`?");
}

#[test]
fn an_apps_score_is_gated_and_blamed_and_its_outage_is_no_fall() {
    let app = "\
import json, os, urllib.request
WEIGHT = 0.9
NAME = 'a'
def answer(question):
    body = json.dumps({'model': 'm', 'messages': [{'role': 'system', 'content': NAME}, {'role': 'user', 'content': question}]})
    request = urllib.request.Request(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body.encode(), {'content-type': 'application/json'})
    try:
        urllib.request.urlopen(request).read()
    except OSError:
        return 0
    return WEIGHT
";
    let project = Project::answering(&bare_cases(16), |asked| if asked.is_new { outage() } else { saying("x") });
    project.set("/suites/0", json!({"id": "s", "app": {"module": "app.py", "reuse": true, "instances": 2}, "datasetPath": "evals/cases.jsonl"}));
    project.write("app.py", app);
    let project = project.with_scores(quality());
    project.commit();
    project.write("app.py", app.replace("0.9", "0.5").replace("'a'", "'b'"));
    project.call(&format!("{CI} --blame")).exits(1).says("`quality` fell").says("app.py:2");
    project.write("app.py", app.replace("'a'", "'EDIT'"));
    project.call(CI).exits(3);
}

#[test]
fn compare_names_the_cheapest_that_is_not_measurably_worse() {
    let score = |asked: Asked| match asked.model.as_str() {
        "small" => saying(0.5 + asked.number as f64 / 100.0),
        "middle" => saying(if asked.number.is_multiple_of(2) { 0.95 } else { 0.84 }),
        _ => saying(0.9),
    };
    let project = Project::answering(&bare_cases(20), score).with_scores(quality());
    for (model, dollars) in [("small", 0.001), ("middle", 0.004), ("large", 0.02)] {
        project.set_price(model, dollars);
    }
    let compare = "compare --target local:small --target local:middle --target local:large";
    assert_snapshot!(project.call(compare).exits(0).to_string().split_whitespace().collect::<Vec<_>>().join(" "));
    let comparison = project.call(&format!("{compare} --format json --html page.html")).exits(0).json();
    assert_eq!([&comparison["best"], &comparison["cheapest"], &comparison["cheapestGoodEnough"]], [2, 0, 1]);
    assert!(project.read("page.html").contains("95% interval of quality"));
}

fn rated(old: Value, new: Value) -> Project {
    Project::answering(&bare_cases(12), move |asked| saying(if asked.is_new { &new } else { &old }))
}

#[test]
fn a_score_that_the_base_never_has_cannot_pass_unless_it_is_new() {
    let out_of_range = rated(json!({"q": 9}), json!({"q": 2})).with_scores(json!({"q": {"path": "output.q"}})).edited();
    out_of_range.call(CI).exits(3).complains("outside of 0 to 1").says("nothing to measure in 12 answers");

    let renamed = rated(json!({"q": 0.9}), json!({"r": 0.1})).with_scores(json!({"q": {"path": "output.q"}})).edited();
    let renamed = renamed.with_scores(json!({"q": {"path": "output.r"}}));
    renamed.call(CI).exits(3).complains("`q` was edited, and now finds nothing");
    renamed.with_scores(json!({"r": {"path": "output.r"}})).call(CI).exits(0).says("no longer gated");

    let mistyped = json!({"better": {"op": "prefer", "value": "Which is better?", "path": "output.answr"}});
    let project = rated(json!({"answer": "a"}), json!({"answer": "b"})).with_scores(mistyped).edited();
    project.call(CI).exits(3).says("neither answer has anything at its `path`");
}

#[test]
fn a_judge_that_fails_on_the_few_answers_that_differ_has_seen_nothing() {
    let model = |asked: Asked| saying(if asked.is_new && asked.number < 3 { "bad" } else { "good" });
    let project = Project::judged(&bare_cases(40), model, |_| saying("no verdict"));
    let project = project.with_scores(json!({"better": {"op": "prefer", "value": "Which is better?"}})).edited();
    project.call(CI).exits(3);
}

#[test]
fn loosening_the_gate_is_told_and_blocks_on_request() {
    let project = rated(json!({"q": 0.9}), json!({"q": 0.2})).with_scores(json!({"q": {"path": "output.q"}})).edited();
    let project = project.with_gate(json!({"tolerance": {"q": 0.9}}));
    project.call(CI).exits(0).says("the suite's `gate` was edited");
    project.call("ci --base main --fail-on edited-checks").exits(1);
}

#[test]
fn a_resumed_gate_does_not_pay_for_its_base_again() {
    let project = rated(json!({"q": 0.9}), json!({"q": 0.2})).with_scores(json!({"q": {"path": "output.q"}})).edited();
    project.call("ci --base main --max-calls 18 --concurrency 1").exits(3);
    project.call("ci --base main --resume").exits(1);
    assert_eq!(project.provider.calls(), 24);
}

#[test]
fn a_diff_takes_the_mean_of_each_cases_repeats() {
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let model = move |asked: Asked| {
        let is_first_of_its_case = calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed).is_multiple_of(4);
        saying(json!({"q": u8::from(!asked.is_new || is_first_of_its_case)}))
    };
    let project = Project::answering(&bare_cases(12), model).with_scores(json!({"q": {"path": "output.q"}}));
    project.call("run --repeat 4 --concurrency 1 --out old.json").exits(0);
    project.edit_prompt();
    project.call("run --repeat 4 --concurrency 1 --out new.json").exits(0);
    project.call("diff --baseline old.json --candidate new.json").says("1.00 -> 0.25");
}

#[test]
fn a_tool_that_was_edited_since_a_baseline_answers_for_a_fall() {
    let cases: Vec<Value> = (0..12).map(|number| case(&format!("c{number}"), json!({"call": ["x"]}))).collect();
    let project =
        Project::new(&cases).with_tool("", "return { q: 1 };").with_scores(json!({"q": {"path": "output.q"}}));
    project.call("baseline save --out base.json").exits(0);
    let project = project.with_tool("", "return { q: 0.1 };");
    project.call("ci --baseline base.json").exits(1).says("(1.00 against 0.10)").says("the tools have been edited");
}
