//! What the gate decides, and how it treats a stored baseline.

use std::collections::BTreeSet;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, Provider, Reply, breaking, case, case_expecting, chat_reply, standings, steady, wrong};

const CI: &str = "ci --baseline base.json";

/// A project whose baseline is saved, and whose prompt is then edited.
fn saved(cases: &[Value]) -> Project {
    let project = Project::new(cases);
    project.call("baseline save --concurrency 1 --out base.json").exits(0);
    project.edit_prompt();
    project
}

#[test]
fn a_steady_break_blocks_and_a_flaky_case_does_not() {
    let flaky = case(
        "two-legs",
        json!({"say": [{"fare": "FLEX"}, wrong()], "when": {"EDIT": {"say": [wrong(), {"fare": "FLEX"}, {"fare": "FLEX"}]}}}),
    );
    let mended = case("mended", json!({"say": wrong(), "when": {"EDIT": {"say": null}}}));
    let mut dated = breaking("eu-date");
    dated["tags"] = json!(["dates"]);
    let project = saved(&[steady("plain"), dated, flaky.clone(), mended, case("hard", json!({"say": wrong()}))]);
    project.set("/providers/local/prices/m", json!({"input": 2, "output": 10}));
    assert_snapshot!(project.call(&format!("{CI} --concurrency 1 --out out.json")).exits(1));
    project.call(&format!("{CI} --no-fail-on-regression")).exits(0).says("FAIL");

    saved(std::slice::from_ref(&flaky)).call(CI).exits(0);
    saved(&[flaky]).call(&format!("{CI} --gate strict")).exits(1);
}

#[test]
fn the_old_prompt_is_asked_with_its_own_model_and_parameters() {
    let project = Project::new(&[breaking("a")]);
    project.set("/suites/0/params", json!({"temperature": 0.2}));
    project.call("baseline save --out base.json").exits(0);
    project.edit_prompt();
    project.set("/suites/0/params", json!({"temperature": 1}));
    let calls_for_the_baseline = project.provider.calls();
    project.call(&format!("{CI} --model newer")).exits(1).says("local/m -> local/newer");
    let mut setups = BTreeSet::new();
    for request in &project.provider.requests()[calls_for_the_baseline..] {
        let is_new = request.body["messages"][0]["content"].as_str().unwrap().contains("EDIT");
        let prompt = if is_new { "new" } else { "old" };
        setups.insert(format!("{prompt} prompt, {} at {}", request.body["model"], request.body["temperature"]));
    }
    assert_eq!(Vec::from_iter(setups), [r#"new prompt, "newer" at 1"#, r#"old prompt, "m" at 0.2"#]);
}

#[test]
fn a_broken_tool_blocks_although_the_old_prompt_fails_too() {
    let project = Project::new(&[case("a", json!({"call": ["flex"]}))]).with_fare_tool();
    project.call("baseline save --out base.json").exits(0);
    let project = project.with_tool("", "return { fare: 'BASIC' };");
    project.call(CI).exits(1).says("broken  a").says("now 0/40").says("the tools or the provider changed");
}

#[test]
fn a_retired_model_is_said_to_be_and_its_stored_samples_still_count() {
    let provider = Provider::new(|request, earlier| match request.body["model"].as_str() {
        Some("m") if earlier.len() >= 3 => Reply::json(404, json!({"error": {"message": "model m was retired"}})),
        Some("bad") => chat_reply(json!({"content": wrong().to_string()}), "stop"),
        _ => chat_reply(json!({"content": r#"{"fare": "FLEX"}"#}), "stop"),
    });
    let project = Project::at(provider, &[steady("a")]);
    project.call("baseline save --out base.json").exits(0);
    project.call(&format!("{CI} --model good")).exits(0);
    project.call(&format!("{CI} --model bad")).exits(1).says("cannot be asked again").says("retired").says("broken");
}

#[test]
fn a_fall_spread_thinly_over_many_cases_blocks() {
    let thin = |number: usize| {
        let answers: Vec<Value> =
            (0..30).map(|turn| if turn == 0 { wrong() } else { json!({"fare": "FLEX"}) }).collect();
        case(&format!("c{number}"), json!({"when": {"EDIT": {"say": answers}}}))
    };
    let project = saved(&(0..12).map(thin).collect::<Vec<_>>());
    let verdict = project.call(&format!("{CI} --format json")).exits(1).json();
    assert_eq!((&verdict["broad"]["shift"], &verdict["regressions"]), (&json!("fell"), &json!([])));
}

#[test]
fn drift_is_reported_and_blocks_only_on_request() {
    let drifting = || {
        // After the baseline is saved, each case fails whatever the prompt, but for the two pairs that clear it.
        let provider = Provider::new(|request, earlier| {
            let input = &request.body["messages"][1];
            let turn = earlier.iter().filter(|other| other.body["messages"][1] == *input).count();
            let fare = if turn < 3 || (4..=7).contains(&turn) { "FLEX" } else { "BASIC" };
            chat_reply(json!({"content": json!({"fare": fare}).to_string()}), "stop")
        });
        let project = Project::at(provider, &(0..12).map(|number| steady(&format!("c{number}"))).collect::<Vec<_>>());
        project.call("baseline save --out base.json").exits(0);
        project
    };
    drifting().call(CI).exits(0).says("drift: ");
    drifting().call(&format!("{CI} --fail-on drift")).exits(1);
}

#[test]
fn an_outage_is_inconclusive_unless_something_else_blocks() {
    let down = case("down", json!({"when": {"EDIT": {"status": 503}}}));
    saved(&[steady("a"), down.clone()]).call(CI).exits(3).says("INCONCLUSIVE").says("undecided  down");
    saved(&[breaking("a"), down.clone()]).call(CI).exits(1);
    let output = saved(&[down]).call(&format!("{CI} --format json")).exits(3);
    assert_eq!(output.json()["decision"], "inconclusive");
}

#[test]
fn a_refusal_or_a_cut_off_reply_is_the_candidates_doing() {
    for finish in ["length", "content_filter"] {
        saved(&[case("a", json!({"when": {"EDIT": {"finish": finish}}}))]).call(CI).exits(1);
    }
}

#[test]
fn edits_to_the_cases_are_listed_and_block_on_request() {
    let project =
        saved(&[steady("kept"), steady("gone"), steady("reworded"), case("loosened", json!({"say": wrong()}))]);
    let mut accepted = case("accepted", json!({"say": wrong()}));
    accepted["knownFailure"] = "waits for a better model".into();
    project.set_cases(&[
        steady("kept"),
        case("reworded", json!({"note": 1})),
        case_expecting("loosened", json!({"say": wrong()}), wrong()),
        case("new", json!({"say": wrong()})),
        accepted,
    ]);
    assert_snapshot!(project.call(&format!("{CI} --out out.json")).exits(0));
    for (rule, blocked) in
        [("added-failure", vec!["new"]), ("removed", vec!["gone", "reworded"]), ("edited-checks", vec!["loosened"])]
    {
        let verdict =
            project.call(&format!("{CI} --fail-on {rule} --no-fail-on-regression --format json")).exits(1).json();
        let blocking = verdict["cases"].as_array().unwrap().iter().filter(|case| case["blocks"] == true);
        assert_eq!(blocking.map(|case| case["caseId"].as_str().unwrap()).collect::<Vec<_>>(), blocked);
    }
}

#[test]
fn edited_assertions_are_listed_but_a_new_layout_is_no_edit() {
    let project = Project::new(&[steady("a")]);
    project.set_checks("schema", r#"{"type": "object", "required": ["fare"]}"#);
    project.call("baseline save --out base.json").exits(0);
    project.set_checks("schema", "{\r\n\"required\": [\"fare\"],\r\n\"type\": \"object\"}");
    project.call(&format!("{CI} --fail-on edited-checks")).exits(0);
    project.set_checks("schema", r#"{"type": "object"}"#);
    project.call(CI).exits(0).says("the schema, the assertions or the grading models were edited");
    project.call(&format!("{CI} --fail-on edited-checks")).exits(1);
}

#[test]
fn a_filter_does_not_make_the_other_cases_removed() {
    let project = saved(&[steady("a"), breaking("b")]);
    let verdict = project.call(&format!("{CI} --case a --fail-on removed --format json")).exits(0).json();
    assert_eq!(standings(&verdict), Vec::<String>::new());
}

#[test]
fn fail_under_counts_the_first_pass_alone() {
    let project = saved(&[steady("a"), breaking("b")]);
    project.call(&format!("{CI} --no-fail-on-regression --fail-under 50")).exits(0);
    project.call(&format!("{CI} --no-fail-on-regression --fail-under 51")).exits(1).says("the pass rate is 50%");
}

#[test]
fn a_baseline_that_could_test_nothing_is_refused_before_any_call() {
    let project = saved(&[steady("a")]);
    let (good, calls) = (project.read("base.json"), project.provider.calls());
    for (text, cause) in [
        (good[..good.len() / 2].to_owned(), "not a whole run report"),
        (good.replace(r#""partial": false"#, r#""partial": true"#), "is partial"),
        (good.replace(r#""suiteId": "s""#, r#""suiteId": "t""#), "of the suite `t`"),
        (good.replace(r#""format": 1"#, r#""format": 2"#), "newer format"),
        (good.replace(r#""inputHash":""#, r#""inputHash":"0000000000000000","was":""#), "none of today's cases"),
    ] {
        project.write("base.json", text);
        project.call(CI).exits(2).complains(cause);
    }
    project.write("base.json", good);
    project.call("ci --baseline nowhere.json").exits(2).complains("promptmgr baseline save");
    project.call(&format!("{CI} --out base.json")).exits(2).complains("would replace the baseline");
    project.call(&format!("{CI} --html base.json")).exits(2).complains("would be replaced");
    project.call(&format!("{CI} --junit evals/cases.jsonl")).exits(2).complains("would be replaced");
    assert_eq!(project.provider.calls(), calls);
}

#[test]
fn a_saved_baseline_is_small_and_is_left_alone_when_nothing_changed() {
    let project = Project::new(&[steady("a"), case("b", json!({"say": wrong()}))]);
    project.call("baseline save").exits(0).says("baseline: baselines/s.json");
    let first = project.read("baselines/s.json");
    assert_snapshot!(first[first.find("\"cases\"").unwrap()..]);
    project.call("baseline save").exits(0).says("already said the same");
    assert_eq!(project.read("baselines/s.json"), first);
    project.call("ci --baseline baselines").exits(0);

    project.call("baseline save --out prompts/p/v1.0.0.md").exits(2);
    project.set_cases(&[steady("a"), case("b", json!({"status": 503}))]);
    project.call("baseline save").exits(3).complains("nothing was saved");
    assert_eq!(project.read("baselines/s.json"), first);
}

#[test]
fn a_recorded_gate_replays_exactly_and_a_short_recording_is_inconclusive() {
    let project = saved(&[steady("a"), breaking("b")]);
    project.run("--record");
    project.call(&format!("{CI} --replay")).exits(3).says("--record");
    let live = project.call(&format!("{CI} --record --format json")).exits(1).json();
    let calls = project.provider.calls();
    let replayed = project.call(&format!("{CI} --replay --concurrency 1 --format json")).exits(1).json();
    assert_eq!((&replayed["cases"], project.provider.calls()), (&live["cases"], calls));
}

#[test]
fn several_suites_share_the_budget_for_false_alarms() {
    let project = Project::new(&[breaking("a")]);
    (0..11).for_each(|number| project.add_suite(&format!("t{number}"), &[steady("a")]));
    project.call("baseline save --out all").exits(0);
    project.edit_prompt();
    let samples = |verdict: &Value| verdict["cases"][0]["candidate"]["of"].as_u64().unwrap();
    let alone = project.call("ci --baseline all --suite s --format json").exits(1).json();
    let together = project.call("ci --baseline all --format json").exits(1).json();
    assert_eq!((samples(&alone), samples(&together["suites"][0])), (6, 8));
}

#[test]
fn a_suite_that_only_the_folder_has_is_removed() {
    let project = Project::new(&[steady("a")]);
    let alone = project.read("promptmanager.config.json");
    project.add_suite("two", &[steady("a")]);
    project.call("baseline save").exits(0);
    project.write("promptmanager.config.json", alone);
    project.call("ci --baseline baselines").exits(0).says("1 suite removed since `baseline`: `two`");
    project.call("ci --baseline baselines --fail-on removed").exits(1).says("FAIL");
}

#[test]
fn a_baseline_that_could_catch_little_is_not_saved_or_used_in_silence() {
    let project = Project::new(&[case("a", json!({"say": wrong()})), case("b", json!({"say": wrong()}))]);
    project.call("baseline save --out base.json").exits(0).complains("no case passes in this baseline");
    project.call(CI).exits(0).says("none could get worse");
    project.call("baseline save --out base.json --case a").exits(2).complains("would be left with only some");
}

#[test]
fn a_gate_that_is_stopped_after_its_first_pass_can_go_on_from_its_report() {
    let provider = Provider::new(|request, earlier| match (earlier.len(), request.body.to_string().contains("EDIT")) {
        (7 | 8, _) => Reply::json(401, json!({"error": {"message": "key expired"}})),
        (_, is_edited) => chat_reply(json!({"content": if is_edited { "{}" } else { r#"{"fare": "FLEX"}"# }}), "stop"),
    });
    let project = Project::at(provider, &[steady("a")]);
    project.add_suite("later", &[steady("a")]);
    project.call("baseline save").exits(0);
    project.edit_prompt();
    project.call("ci --baseline baselines --out out").exits(2).says("1 suite not run, because an earlier one stopped");
    project.call("ci --baseline baselines --suite s --candidate out").exits(1);
}

#[test]
fn one_file_is_no_baseline_for_two_suites() {
    let project = Project::new(&[steady("a")]);
    project.call("baseline save --out base.json").exits(0);
    project.add_suite("other", &[steady("a")]);
    project.call(CI).exits(2).complains("base.json: one file cannot be the baseline of several suites");
}
