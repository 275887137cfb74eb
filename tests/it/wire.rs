//! The four wire APIs, against replies in their documented shapes.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{KEY, Project, Provider, Reply, chat_reply, statuses};

const ANSWER: &str = r#"{"fare":"FLEX"}"#;

fn speaking(api: &str, replies: &[Value]) -> Project {
    let provider = Provider::replying(replies.iter().map(|body| Reply::json(200, body.clone())).collect());
    let project =
        Project::at(provider, &[json!({"caseId": "a", "input": {"z": 1, "a": 2}, "expected": {"fare": "FLEX"}})]);
    project.set("/providers/local/api", json!(api));
    project
}

/// Runs a tool loop of two turns, and gives the last request and the usage.
fn tool_loop(api: &str, replies: &[Value]) -> String {
    let project = speaking(api, replies).with_fare_tool();
    project.set_checks("schema", json!({"type": "object", "properties": {"fare": {"type": "string", "minLength": 1}}, "required": ["fare"], "additionalProperties": false}));
    project.set("/suites/0/structuredOutput", json!(true));
    project.set("/suites/0/params", json!({"temperature": 0.5}));
    project.set("/providers/local/apiKeyEnv", json!("KEY"));
    project.set("/providers/local/headers", json!({"x-team": "fares"}));
    project.set("/providers/local/parallelToolCalls", json!(false));
    project.write(".env", format!("KEY={KEY}"));
    let report = project.run("");
    assert_eq!((statuses(&report), &report["modelVersions"]), (vec!["pass"], &json!(["m-1"])));
    let last = project.provider.requests().pop().unwrap();
    let is_ours = |name: &str| name.starts_with("x-") || name.starts_with("an") || name == "authorization";
    let mut headers: Vec<_> =
        last.headers.iter().filter(|(name, _)| is_ours(name.as_str())).map(|header| format!("{header:?}")).collect();
    headers.sort();
    format!("POST {}\n{}\n{:#}\n\nusage: {}", last.path, headers.join("\n"), last.body, report["cases"][0]["usage"])
}

#[test]
fn openai_responses() {
    let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}, "output_tokens": 20, "output_tokens_details": {"reasoning_tokens": 5}});
    let reply = |output: Value| json!({"model": "m-1", "status": "completed", "output": output, "usage": usage});
    let say = |phase: &str, text: &str| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let call = json!([
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln", "new_field": 1},
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "lookup", "arguments": "{\"label\": \"flex\"}"},
    ]);
    let answer = json!([say("commentary", "Nearly there."), say("final_answer", ANSWER)]);
    assert_snapshot!(tool_loop("openai-responses", &[reply(call), reply(answer)]));
}

#[test]
fn chat_completions() {
    let usage = json!({"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 40}, "completion_tokens": 20, "completion_tokens_details": {"reasoning_tokens": 5}});
    let reply = |finish: &str, message: Value| json!({"model": "m-1", "choices": [{"finish_reason": finish, "message": message}], "usage": usage});
    let function = json!({"name": "lookup", "arguments": "{\"label\": \"flex\"}"});
    let call = json!({"role": "assistant", "content": null, "reasoning_details": [{"signature": "c2ln"}], "tool_calls": [{"id": "call_1", "type": "function", "function": function}]});
    let answer = json!({"role": "assistant", "content": format!("<think>Hm.</think>\n{ANSWER}")});
    assert_snapshot!(tool_loop("openai-chat", &[reply("tool_calls", call), reply("stop", answer)]));
}

#[test]
fn anthropic_messages() {
    let usage = json!({"input_tokens": 50, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 10, "output_tokens": 20});
    let reply =
        |stop: &str, content: Value| json!({"model": "m-1", "stop_reason": stop, "content": content, "usage": usage});
    let call = |id: &str| json!({"type": "tool_use", "id": id, "name": "lookup", "input": {"label": id}});
    let calls = json!([{"type": "thinking", "thinking": "", "signature": "c2ln"}, call("one"), call("two")]);
    let answer = json!([{"type": "text", "text": "{\"fare\":"}, {"type": "text", "text": "\"FLEX\"}"}]);
    assert_snapshot!(tool_loop("anthropic", &[reply("tool_use", calls), reply("end_turn", answer)]));
}

fn gemini_reply(finish: &str, parts: Value) -> Value {
    let usage = json!({"promptTokenCount": 90, "toolUsePromptTokenCount": 10, "cachedContentTokenCount": 40, "candidatesTokenCount": 15, "thoughtsTokenCount": 5});
    let candidate =
        json!({"content": {"role": "model", "parts": parts}, "finishReason": finish, "continuationToken": "next"});
    json!({"modelVersion": "m-1", "candidates": [candidate], "usageMetadata": usage})
}

#[test]
fn gemini_generate_content() {
    let calls = json!([
        {"functionCall": {"name": "lookup", "args": {"label": "one"}}, "thoughtSignature": "c2ln"},
        {"functionCall": {"id": "two", "name": "lookup", "args": {"label": "two"}}},
    ]);
    let answer = json!([{"text": "Hm.", "thought": true}, {"text": ANSWER}]);
    assert_snapshot!(tool_loop("gemini", &[gemini_reply("STOP", calls), gemini_reply("STOP", answer)]));
}

#[test]
fn a_reply_that_is_no_answer_never_passes() {
    let output = json!([{"type": "message", "content": [{"type": "output_text", "text": ANSWER}]}]);
    let incomplete =
        |reason: &str| json!({"status": "incomplete", "incomplete_details": {"reason": reason}, "output": output});
    let chat = |finish: &str, refusal: Value| json!({"choices": [{"finish_reason": finish, "message": {"content": ANSWER, "refusal": refusal}}]});
    let claude = |stop: &str| json!({"stop_reason": stop, "content": [{"type": "text", "text": ANSWER}]});
    let gemini = |finish: &str| gemini_reply(finish, json!([{ "text": ANSWER }]));
    let rows = [
        ("openai-responses", incomplete("max_output_tokens"), "cut-off"),
        ("openai-responses", incomplete("content_filter"), "refusal"),
        (
            "openai-responses",
            json!({"status": "completed", "output": [{"type": "message", "content": [{"type": "refusal", "refusal": "no"}]}]}),
            "refusal",
        ),
        ("openai-responses", json!({"status": "completed", "output": []}), "no-answer"),
        ("openai-chat", chat("length", Value::Null), "cut-off"),
        ("openai-chat", chat("stop", json!("no")), "refusal"),
        ("openai-chat", chat("brand-new", Value::Null), "no-answer"),
        ("openai-chat", json!({"choices": []}), "no-answer"),
        ("anthropic", claude("model_context_window_exceeded"), "cut-off"),
        ("anthropic", claude("refusal"), "refusal"),
        ("anthropic", claude("schema_enforcement_failed"), "no-answer"),
        ("anthropic", json!({"stop_reason": "end_turn", "content": []}), "no-answer"),
        ("gemini", gemini("MAX_TOKENS"), "cut-off"),
        ("gemini", gemini("SPII"), "refusal"),
        ("gemini", json!({"promptFeedback": {"blockReason": "SAFETY"}}), "refusal"),
        ("gemini", gemini("MALFORMED_FUNCTION_CALL"), "no-answer"),
    ];
    for (api, body, kind) in rows {
        let case = speaking(api, std::slice::from_ref(&body)).run("")["cases"][0].take();
        assert_eq!(
            (&case["status"], &case["samples"][0]["findings"][0]["kind"]),
            (&json!("error"), &json!(kind)),
            "{body}"
        );
    }
}

#[test]
fn an_unfinished_turn_is_continued_and_paid_for_in_full() {
    let halves = [
        gemini_reply("CONTINUATION", json!([{"text": "{\"fare\":"}])),
        gemini_reply("STOP", json!([{"text": "\"FLEX\"}"}])),
    ];
    let project = speaking("gemini", &halves);
    let report = project.run("");
    assert_eq!((statuses(&report), &report["summary"]["usage"]["total_tokens"]), (vec!["pass"], &json!(240)));
    assert_eq!(project.provider.requests()[1].body["continuationToken"], "next");

    let paused =
        json!({"stop_reason": "pause_turn", "content": [{"type": "thinking", "thinking": "", "signature": "c2ln"}]});
    let project = speaking(
        "anthropic",
        &[paused.clone(), json!({"stop_reason": "end_turn", "content": [{"type": "text", "text": ANSWER}]})],
    );
    assert_eq!(statuses(&project.run("")), ["pass"]);
    assert_eq!(project.provider.requests()[1].body["messages"][1]["content"], paused["content"]);
}

#[test]
fn json_mode_runs_tools_for_a_model_without_them() {
    let say =
        |turn: Value| chat_reply(json!({"role": "assistant", "content": json!({ "reply": turn }).to_string()}), "stop");
    let turns =
        vec![say(json!({"tool": "lookup", "arguments": {"label": "flex"}})), say(json!({"answer": {"fare": "FLEX"}}))];
    let project =
        Project::at(Provider::replying(turns), &[json!({"caseId": "a", "input": "Hi", "expected": {"fare": "FLEX"}})])
            .with_fare_tool();
    project.set("/providers/local/toolMode", json!("json"));
    project.set("/providers/local/toolChoice", json!("required"));
    assert_eq!(statuses(&project.run("")), ["pass"]);
    let requests = project.provider.requests();
    let may_answer = |index: usize| requests[index].body["response_format"].to_string().contains("answer");
    assert_eq!((may_answer(0), may_answer(1), requests[0].body.get("tools")), (false, true, None));
    assert_snapshot!(format!("{:#}", requests[1].body["messages"]));
}
