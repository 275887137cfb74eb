//! `suggest`.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Project, Provider, Reply, case, chat_reply};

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

    let fallback = project.call(line).exits(0).says("refused the key").json();
    assert_eq!(
        (&fallback["writtenBy"], &fallback["suggestions"][0]["impactedFields"]),
        (&json!(null), &json!(["fare"]))
    );
}
