//! A provider that is busy, down, out of credit or talking nonsense.

use std::time::Duration;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{KEY, Project, Provider, Reply, case, chat_reply, statuses};

fn answer() -> Reply {
    chat_reply(json!({"content": r#"{"fare":"FLEX"}"#}), "stop")
}

fn many(count: usize) -> Vec<Value> {
    (0..count).map(|index| case(&index.to_string(), json!({}))).collect()
}

#[test]
fn passing_faults_are_retried() {
    let faults = [
        Reply { headers: vec![("retry-after-ms", "1")], ..Reply::json(429, json!({})) },
        Reply::raw(200, "<html>a proxy's page</html>"),
        Reply::raw(200, r#"{"choices": [{"mess"#),
        Reply::json(200, json!({"error": {"code": 502, "message": "upstream"}})),
        Reply { delay: Duration::from_secs(600), ..answer() },
    ];
    for fault in faults {
        let project = Project::at(Provider::replying(vec![fault, answer()]), &many(1));
        project.set("/providers/local/maxRetries", json!(3));
        project.set("/providers/local/timeoutMs", json!(1500));
        assert_eq!(statuses(&project.run("")), ["pass"]);
    }
}

#[test]
fn a_refused_key_stops_the_run_and_is_never_echoed() {
    let refusal = Reply::json(401, json!({"error": {"message": format!("Incorrect key {KEY}")}}));
    let project = Project::at(Provider::replying(vec![refusal]), &many(50));
    project.set("/providers/local/maxRetries", json!(3));
    project.set("/providers/local/apiKeyEnv", json!("KEY"));
    assert_snapshot!(project.call_with("run --concurrency 2 --out out.json", |command| command.env("KEY", KEY)));
    assert_eq!((project.provider.calls(), project.has("out.json")), (2, false));
}

#[test]
fn a_spent_quota_keeps_what_was_paid_for() {
    let spent = Reply::json(429, json!({"error": {"code": "insufficient_quota", "message": "No credit"}}));
    let project = Project::at(Provider::replying(vec![answer(), answer(), spent]), &many(50));
    project.set("/providers/local/maxRetries", json!(3));
    assert_snapshot!(project.call("run --concurrency 1 --out out.json"));
    assert_eq!((project.provider.calls(), statuses(&project.json("out.json"))), (3, vec!["pass", "pass"]));
}

#[test]
fn a_run_without_any_answer_is_never_a_success() {
    for (status, code) in [(503, 3), (400, 2), (404, 2)] {
        for cases in [1, 100] {
            let project = Project::at(Provider::replying(vec![Reply::json(status, json!({}))]), &many(cases));
            project.write("out.json", "an earlier report");
            project.call("run --out out.json").exits(code);
            assert_eq!(project.read("out.json"), "an earlier report");
            assert!(project.provider.calls() <= 12);
        }
    }
}

#[test]
fn nonsense_from_a_model_spoils_one_case() {
    let calling = |name: &str, arguments: &str| {
        chat_reply(
            json!({"tool_calls": [{"id": "c", "function": {"name": name, "arguments": arguments}}]}),
            "tool_calls",
        )
    };
    let rows = [
        (
            Reply::raw(200, r#"{"choices": [{"finish_reason": "stop", "message": {"content": "\ud83d"}}]}"#),
            "broken Unicode",
        ),
        (calling("lookup", "{\"label\": "), "not a valid JSON object"),
        (calling("refund", "{}"), "TOOL_NOT_FOUND"),
        (chat_reply(json!({"content": "x".repeat(17 << 20)}), "stop"), "limit of 16 MiB"),
    ];
    for (nonsense, words) in rows {
        let project = Project::at(Provider::replying(vec![nonsense, answer()]), &many(2)).with_fare_tool();
        let report = project.run("--concurrency 1");
        assert_eq!(statuses(&report), ["error", "pass"]);
        assert!(report["cases"][0]["errors"][0].as_str().unwrap().contains(words), "{}", report["cases"][0]["errors"]);
    }
}
