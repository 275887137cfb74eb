//! `suggest`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, Provider, Reply, case, case_expecting, chat_reply, wrong};

fn after_a_run() -> Project {
    let wrong = json!({"say": {"fare": "BASIC", "to": "mira@example.com"}});
    let project = Project::new(&[
        case("a", json!({"say": "Flex."})),
        case("b", wrong.clone()),
        case("c", wrong),
        case("d", json!({})),
    ]);
    project.set_checks("assertions", json!({"fieldMatchers": {"fare": [{"op": "equals"}]}}));
    project.run("");
    project
}

#[test]
fn the_commonest_cause_comes_first() {
    let project = after_a_run();
    assert_snapshot!(project.call("suggest"));
    project.call("suggest --run out.json --max 1 --out advice.json").exits(0);
    let advice = project.json("advice.json")["suggestions"].take();
    assert_eq!((advice.as_array().unwrap().len(), &advice[0]["impactedFields"]), (1, &json!(["fare"])));
}

#[test]
fn a_model_may_write_them_and_never_fails_the_build() {
    let project = after_a_run();
    let written = json!([{"title": "T", "rationale": "R", "suggestedPatch": "P", "impactedFields": []}]);
    let replies = vec![
        chat_reply(json!({"content": json!({ "suggestions": written }).to_string()}), "stop"),
        Reply::json(401, json!({})),
    ];
    let adviser = Provider::replying(replies);
    project.set("/providers/adviser", json!({"api": "openai-chat", "baseUrl": adviser.url}));
    let line = "suggest --with-ai --provider adviser --model big --format json";
    assert_eq!(project.call(line).exits(0).json()["suggestions"], written);
    let sent = adviser.requests()[0].body.to_string();
    assert!(sent.contains("Name the fare.") && sent.contains("BASIC") && !sent.contains("mira@"));

    let fallback = project.call(line).exits(0).says("refused the key").complains("refused the key").json();
    assert_eq!(
        (&fallback["writtenBy"], &fallback["suggestions"][0]["impactedFields"]),
        (&json!(null), &json!(["fare"]))
    );
}

const VERIFY: &str = "suggest --with-ai --verify --provider adviser --model big";

/// Three cases that `MEND` or `SWAP` mends and one that `SWAP` breaks, and an adviser who has these edits in turn.
fn advised(rounds: &[&[(&str, &str)]]) -> (Project, Provider) {
    let mendable = |id: &str| {
        let right = json!({"say": {"fare": id}});
        case_expecting(
            id,
            json!({"say": wrong(), "to": "ada@mail.org", "when": {"MEND": right, "SWAP": right}}),
            json!({"fare": id}),
        )
    };
    let fragile = case("fragile", json!({"when": {"SWAP": {"say": wrong()}}}));
    let project = Project::new(&[mendable("alpha-7"), mendable("beta-7"), mendable("gamma-7"), fragile]);
    let edit =
        |(old, new): &(&str, &str)| json!({"title": new, "rationale": "Why.", "replaces": old, "suggestedPatch": new});
    let reply = |edits: &&[(&str, &str)]| {
        let edits: Value = edits.iter().map(edit).collect();
        chat_reply(json!({"content": json!({ "suggestions": edits }).to_string()}), "stop")
    };
    let adviser = Provider::replying(rounds.iter().map(reply).collect());
    project.add_provider("adviser", "openai-chat", &adviser);
    (project, adviser)
}

#[test]
fn only_an_edit_that_helps_and_passes_the_gate_is_offered() {
    let (project, adviser) = advised(&[
        &[("", "Try harder."), ("", "SWAP them."), ("", "MEND: say Beta 7.")],
        &[("Not there.", "MEND."), ("", r#"MEND, as in {"fare":  "FLEX"}"#), ("Name the fare.", "MEND the fare.")],
    ]);
    assert_snapshot!(project.call(&format!("{VERIFY} --apply")).exits(0));
    assert_eq!(project.read("prompts/p/v1.0.1.md"), "MEND the fare.\nReply with JSON.\n");
    let sent: String = adviser.requests().iter().map(|request| request.body.to_string()).collect();
    assert_eq!(["alpha-7", "beta-7", "gamma-7", "fragile"].iter().filter(|id| sent.contains(*id)).count(), 2);
    assert!(!sent.contains("ada@") && sent.contains("it makes other cases worse"));
    project.call(VERIFY).exits(0).says("nothing to mend");
    assert_eq!(adviser.calls(), 2);
}

#[test]
fn verifying_never_fails_the_build() {
    let (project, adviser) = advised(&[&[("", "Try harder.")]]);
    project.run("");
    let result = project.call(&format!("{VERIFY} --rounds 2 --apply --format json")).exits(0).json();
    assert_eq!((&result["suggestions"], &result["applied"]), (&json!([]), &json!(null)));
    // The run is reused, and an edit that comes twice is tested once.
    assert_eq!((adviser.calls(), project.provider.calls()), (2, 4 + 2));
    project.call(&format!("{VERIFY} --max-calls 1")).exits(0).complains("is spent");
    project.call(&format!("{VERIFY} --max-cost 1")).exits(0).complains("needs the price");
    project.add_provider("adviser", "openai-chat", &Provider::replying(vec![Reply::json(401, json!({}))]));
    project.call(VERIFY).exits(0).says("did not finish").complains("did not finish");
    assert!(!project.has("prompts/p/v1.0.1.md"));
    project.call("suggest --max-calls 1").exits(2);
}

#[test]
fn a_table_of_cases_and_a_net_harm_are_turned_down_and_an_empty_round_is_only_one() {
    let (project, _adviser) = advised(&[&[], &[("", "MEND order17."), ("", "MEND, or say unknown.")]]);
    let thinly_harmed = |id: &str| {
        let wrong_once = [vec![wrong()], vec![json!({"fare": "FLEX"}); 50]].concat();
        case(id, json!({"when": {"MEND": {"say": wrong_once}}}))
    };
    let mended = json!({"say": wrong(), "order": "See order17", "when": {"MEND": {"say": {"fare": "unknown"}}}});
    project.set_cases(&[
        case_expecting("a", mended, json!({"fare": "unknown"})),
        thinly_harmed("b"),
        thinly_harmed("c"),
    ]);
    let result = project
        .call(&format!("{VERIFY} --rounds 2 --apply --format json"))
        .exits(0)
        .says("in round 1")
        .complains("in round 1")
        .json();
    let reasons: Vec<_> = result["rejected"].as_array().unwrap().iter().map(|edit| &edit["reason"]).collect();
    assert_eq!(reasons, ["it pastes in a case's input", "no more cases got better with it than worse"]);
}

#[test]
fn an_edit_of_a_pinned_version_does_not_replace_a_newer_one() {
    let (project, _adviser) = advised(&[&[("", "MEND them.")]]);
    project.write("prompts/p/v2.0.0.md", "A draft.");
    project.write("prompts/p/meta.json", r#"{"currentVersion": "1.0.0"}"#);
    project.call(&format!("{VERIFY} --apply")).exits(0).says("MEND them.").complains("nothing was written");
    assert!(!project.has("prompts/p/v2.0.1.md"));
}

#[test]
fn verifying_names_another_version_and_an_early_end() {
    let (project, adviser) = advised(&[]);
    project.run("");
    project.edit_prompt();
    let calls = project.provider.calls();
    project.call(&format!("{VERIFY} --run out.json")).exits(0).complains("this run is of v1.0.0");
    assert_eq!((project.provider.calls(), adviser.calls()), (calls, 0));
    let stopped = project.call(&format!("{VERIFY} --max-calls 1")).exits(0).complains("so that one is run first");
    assert!(stopped.stdout.contains("It did not finish"), "{}", stopped.stdout);
}
