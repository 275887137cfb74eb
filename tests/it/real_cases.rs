//! `add-case --from-file` on exports, chat logs and spans, and `--sample`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, statuses, steady};

fn cases_of(project: &Project) -> Vec<Value> {
    project.read("evals/cases.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn as_lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// The cases that a file gives an empty suite. A second try must add none.
#[track_caller]
fn cases_from(name: &str, content: impl AsRef<[u8]>) -> Vec<Value> {
    let project = Project::new(&[]);
    project.write(name, content);
    project.call(&format!("add-case s --from-file {name}")).exits(0);
    project.call(&format!("add-case s --from-file {name}")).exits(0).says("added 0 cases");
    cases_of(&project)
}

fn said(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

/// What every log and span below comes to.
fn conversation_with_a_tool() -> Value {
    let call = json!({"id": "call_1", "type": "function", "function": {"name": "find", "arguments": "{\"order\":7}"}});
    json!([
        said("user", "Where is it?"),
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "sent"},
        said("assistant", "Sent."),
        said("user", "When?"),
    ])
}

fn span(trace: &str, id: &str, attributes: Value) -> Value {
    let attribute = |(key, value): (&String, &Value)| json!({"key": key, "value": {"stringValue": value}});
    let attributes: Vec<Value> = attributes.as_object().unwrap().iter().map(attribute).collect();
    json!({"traceId": trace, "spanId": id, "startTimeUnixNano": id, "kind": 3, "attributes": attributes})
}

fn request_with(spans: &[Value]) -> Value {
    json!({"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {"name": "test"}, "spans": spans}]}]})
}

#[test]
fn an_exports_answer_is_expected_in_every_format() {
    let files = [
        ("a.jsonl", r#"{"id": 7, "input": "ada@mail.org?", "ideal": ["yes"]}"#),
        ("b.jsonl", "\u{feff}{\"ID\": \"7\", \"Question\": \"ada@mail.org?\", \"target\": \"yes\"}\r\n\r\n"),
        ("c.json", r#"[{"id": "7", "input": "ada@mail.org?", "expectedOutput": "yes", "tags": null}]"#),
        ("d.json", "{\n\"data\": [{\"id\": 7, \"inputs\": \"ada@mail.org?\", \"outputs\": \"yes\"}]\n}"),
        ("e.json", r#"{"data": [{"id": 7, "query": "ada@mail.org?", "ground_truth": "yes"}]}"#),
        ("f.yaml", "- id: 7\n  input: ada@mail.org?\n  expected_output: \"yes\"\n"),
        ("g.csv", "Export\r\n\r\nID;Input;Expected Output\r\n7;ada@mail.org?;yes\r\n"),
        ("h.tsv", "id\tquestion\tanswer\n7\tada@mail.org?\tyes\n"),
    ];
    for (name, content) in files {
        assert_eq!(
            cases_from(name, content),
            [json!({"caseId": "7", "input": "ada@mail.org?", "expected": "yes"})],
            "{name}"
        );
    }
}

#[test]
fn a_models_own_answer_is_not_expected() {
    let table = "question,answer,ground_truth\none,guess,right\ntwo,guess,\n";
    let cases = cases_from("rag.csv", table);
    assert_eq!([&cases[0]["expected"], &cases[1]["expected"]], [&json!("right"), &Value::Null]);

    let project = Project::new(&[]);
    project.write("run.jsonl", r#"{"input": "one", "output": "guess"}"#);
    project
        .call("add-case s --from-file run.jsonl")
        .exits(0)
        .complains("`output` is not taken for the expected answer");
    project.write("other.jsonl", r#"{"text": "one", "gold": "a"}"#);
    project.call("add-case s --from-file other.jsonl").exits(2).complains("the file has `text`, `gold`");
}

#[test]
fn rows_that_differ_only_outside_the_input_are_all_kept() {
    let rows = [
        json!({"input": "Who?", "context": "Ada wrote it.", "ideal": "Ada"}),
        json!({"input": "Who?", "context": "Bo wrote it.", "ideal": "Bo"}),
        json!({"input": "Who?", "context": "Bo wrote it.", "ideal": "Bo"}),
    ];
    let project = Project::new(&[]);
    project.write("export.jsonl", as_lines(&rows));
    assert_snapshot!(project.call("add-case s --from-file export.jsonl"));
    assert_eq!(cases_from("export.jsonl", as_lines(&rows)).len(), 2);
    project.set("/suites/0/columns", json!({"input": ["input", "context"]}));
    project.run("--concurrency 1");
    let sent = &project.provider.requests()[1].body["messages"][1]["content"];
    assert_eq!(sent, r#"{"input":"Who?","context":"Bo wrote it."}"#);

    let project = Project::new(&[]);
    project.set("/suites/0/columns", json!({}));
    project.write("export.jsonl", as_lines(&rows));
    project.call("add-case s --from-file export.jsonl").exits(0).says("added 2 cases");
    assert_eq!(statuses(&project.run("")).len(), 2);
}

#[test]
fn an_exports_id_is_used_only_where_it_is_free() {
    let rows = [json!({"id": 1, "input": "a"}), json!({"id": 2, "input": "a"}), json!({"id": 1, "input": "b"})];
    let wanted = [
        json!({"caseId": "1", "input": "a"}),
        json!({"caseId": "2", "input": "a"}),
        json!({"caseId": "s-001", "input": "b", "id": "1"}),
    ];
    assert_eq!(cases_from("export.jsonl", as_lines(&rows)), wanted);
}

#[test]
fn an_exports_conversation_stays_as_it_was_written() {
    let turns = json!([said("system", "Answer in a word."), said("user", "I am ada@mail.org")]);
    let cases = cases_from("export.jsonl", json!({"input": turns, "ideal": "Hello"}).to_string());
    assert_eq!(cases, [json!({"caseId": "s-001", "messages": turns, "expected": "Hello"})]);
    let own = json!({"caseId": "a", "messages": turns});
    assert_eq!(cases_from("own.jsonl", own.to_string()), [own]);
}

#[test]
fn several_right_answers_pass_with_the_check_that_the_warning_gives() {
    let project = Project::new(&[]);
    project.write("export.jsonl", json!({"input": r#"{"say": "b"}"#, "target": ["a", "b"]}).to_string());
    let check = r#"{"path": "text", "op": "oneOf", "expectedPath": "$expected"}"#;
    project.call("add-case s --from-file export.jsonl").exits(0).complains(check);
    project.set_checks("assertions", format!(r#"{{"checks": [{check}]}}"#));
    assert_eq!(statuses(&project.run("")), ["pass"]);
}

#[test]
fn a_log_of_any_api_gives_the_turns_up_to_the_last_question() {
    let call = json!({"id": "x", "type": "function", "function": {"name": "find", "arguments": "{\"order\": 7}"}});
    let chat = json!([
        said("system", "Old prompt."),
        said("user", "Where is it?"),
        {"role": "assistant", "tool_calls": [call], "refusal": null},
        {"role": "tool", "tool_call_id": "x", "content": "sent"},
        said("assistant", "Sent."),
        said("user", "When?"),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "x", "content": "today"},
        said("assistant", "Today."),
    ]);
    let anthropic = json!([
        said("user", "Where is it?"),
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "tool_use", "id": "t", "name": "find", "input": {"order": 7}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": "sent"}]}]},
        said("assistant", "Sent."),
        {"role": "user", "content": [{"type": "text", "text": "When?"}]},
    ]);
    let gemini = json!([
        {"role": "user", "parts": [{"text": "Where is it?"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "find", "args": {"order": 7}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": "sent"}}]},
        {"role": "model", "parts": [{"text": "Sent."}]},
        {"role": "user", "parts": [{"text": "When?"}]},
    ]);
    let responses = json!([
        said("developer", "Old prompt."),
        said("user", "Where is it?"),
        {"type": "function_call", "call_id": "r", "name": "find", "arguments": "{\"order\":7}"},
        {"type": "function_call_output", "call_id": "r", "output": "sent"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Sent."}]},
        said("User", "When?"),
    ]);
    let files = [
        ("chat.jsonl", json!({"messages": chat, "user": "ada"}).to_string()),
        ("request.jsonl", json!({"request": {"messages": anthropic}}).to_string()),
        ("gemini.json", format!("{:#}", json!({"contents": gemini}))),
        ("list.json", format!("{chat:#}")),
        ("responses.jsonl", json!({"messages": responses}).to_string()),
        ("table.csv", format!("time,messages\nnoon,\"{}\"\n", chat.to_string().replace('"', "\"\""))),
    ];
    for (name, content) in files {
        assert_eq!(
            cases_from(name, content),
            [json!({"caseId": "s-001", "messages": conversation_with_a_tool()})],
            "{name}"
        );
    }
}

#[test]
fn a_log_is_masked_as_the_config_says_and_its_cases_are_unreviewed() {
    let log = json!({"id": "bo@mail.org", "messages": [said("user", "I am ada@mail.org"), said("assistant", "Hello")]});
    let project = Project::new(&[]);
    project.write("log.jsonl", log.to_string());
    project.call("add-case s --from-file log.jsonl").exits(0).says("1 case without `expected`");
    let dataset = project.read("evals/cases.jsonl");
    assert!(dataset.contains("I am [EMAIL:") && !dataset.contains("mail.org"), "{dataset}");
    project.call("run").exits(0).says("unreviewed");

    project.set_cases(&[]);
    project.set("/privacy/redactInReports", json!(false));
    project.call("add-case s --from-file log.jsonl").exits(0).complains("looks like an email address");
    assert_eq!(cases_of(&project), [json!({"caseId": "bo@mail.org", "messages": [said("user", "I am ada@mail.org")]})]);
}

#[test]
fn conversations_that_make_no_case_are_counted_by_cause() {
    let linked =
        json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]});
    let stray = json!({"role": "tool", "tool_call_id": "x", "content": "sent"});
    let logs = [
        json!([said("system", "Old prompt."), said("assistant", "Hello")]),
        json!([said("user", "Hi")]),
        json!([linked]),
        json!([stray, said("user", "And?")]),
        json!([]),
        Value::Null,
        json!([said("user", "Hi"), said("assistant", "Another answer")]),
    ];
    let project = Project::new(&[]);
    project.write("log.jsonl", as_lines(&logs.map(|messages| json!({ "messages": messages }))));
    assert_snapshot!(project.call("add-case s --from-file log.jsonl"));
}

#[test]
fn one_message_becomes_an_input_where_the_dataset_has_those() {
    let log = json!({"messages": [said("user", "Hi"), said("assistant", "Hello")]}).to_string();
    let project = Project::new(&[steady("a")]);
    project.write("log.jsonl", &log);
    project.call("add-case s --from-file log.jsonl").exits(0);
    assert_eq!(cases_of(&project)[1], json!({"caseId": "s-001", "input": "Hi"}));

    project.set_dataset("own.csv", "q,a\none,x\n");
    project.set("/suites/0/columns", json!({"input": "q", "expected": "a"}));
    project.call("add-case s --from-file log.jsonl").exits(0);
    assert_eq!(project.read("own.csv"), "q,a\none,x\nHi,\n");
}

#[test]
fn spans_of_each_convention_give_the_same_case() {
    let text = |role: &str, text: &str| json!({"role": role, "parts": [{"type": "text", "content": text}]});
    let gen_ai = json!([
        text("system", "Old prompt."),
        text("user", "Where is it?"),
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "x", "name": "find", "arguments": {"order": 7}}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "x", "response": "sent"}]},
        text("assistant", "Sent."),
        text("user", "When?"),
    ]);
    let flattened = |prefix: &str, call: [&str; 3]| -> Value {
        let entries = [
            (0, "role", "user"),
            (0, "content", "Where is it?"),
            (1, "role", "assistant"),
            (1, call[0], "x"),
            (1, call[1], "find"),
            (1, call[2], "{\"order\": 7}"),
            (2, "role", "tool"),
            (2, "tool_call_id", "x"),
            (2, "content", "sent"),
            (3, "role", "assistant"),
            (3, "content", "Sent."),
            (4, "role", "user"),
            (4, "content", "When?"),
        ];
        entries.iter().map(|(at, key, value)| (prefix.replace('N', &at.to_string()) + key, *value)).collect()
    };
    let open_inference_call = [
        "tool_calls.0.tool_call.id",
        "tool_calls.0.tool_call.function.name",
        "tool_calls.0.tool_call.function.arguments",
    ];
    let conventions = [
        json!({"gen_ai.input.messages": gen_ai.to_string()}),
        flattened("llm.input_messages.N.message.", open_inference_call),
        flattened("gen_ai.prompt.N.", ["tool_calls.0.id", "tool_calls.0.name", "tool_calls.0.arguments"]),
    ];
    let embedding = span("t", "1", json!({"llm.request.type": "embedding", "gen_ai.prompt.0.content": "a document"}));
    for attributes in conventions {
        let [first, second] = ["2", "3"].map(|id| span("t", id, attributes.clone()));
        let whole = format!("\u{feff}{:#}", request_with(&[embedding.clone(), second.clone(), first.clone()]));
        let in_lines = as_lines(&[request_with(&[second]), request_with(&[first])]);
        let wanted = [json!({"caseId": "span-2", "messages": conversation_with_a_tool()})];
        assert_eq!(cases_from("spans.json", whole), wanted);
        assert_eq!(cases_from("spans.jsonl", in_lines), wanted);
    }
}

#[test]
fn a_span_may_keep_its_first_number_for_instructions_that_it_lacks() {
    let attributes = json!({"llm.input_messages.1.message.role": "user", "llm.input_messages.1.message.content": "Hi"});
    let spans = request_with(&[span("t", "1", attributes)]).to_string();
    assert_eq!(cases_from("spans.json", spans)[0]["messages"], json!([said("user", "Hi")]));
}

#[test]
fn an_app_gets_what_its_user_sent_and_a_prompt_what_the_model_was_sent() {
    let of_model =
        json!({"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Documents: …"});
    let of_app = json!({"openinference.span.kind": "AGENT", "input.value": "I am ada@mail.org"});
    let spans = request_with(&[span("t", "2", of_model), span("t", "1", of_app)]).to_string();
    assert_eq!(cases_from("spans.json", &spans)[0]["messages"], json!([said("user", "Documents: …")]));

    let project = Project::new(&[]);
    project.set("/suites/0", json!({"id": "s", "app": {"command": "cat"}, "datasetPath": "evals/cases.jsonl"}));
    project.write("spans.json", spans);
    project.call("add-case s --from-file spans.json").exits(0).says("added 1 case");
    assert!(cases_of(&project)[0]["input"].as_str().unwrap().starts_with("I am [EMAIL:"));
}

#[test]
fn spans_without_usable_messages_name_the_cause() {
    let project = Project::new(&[]);
    let bare = request_with(&[span("t", "1", json!({"gen_ai.operation.name": "chat"}))]).to_string();
    let damaged = request_with(&[
        span("a", "1", json!({"gen_ai.input.messages": "[{\"role\": \"us"})),
        span("d", "4", json!({"gen_ai.operation.name": "chat"})),
        span("b", "2", json!({"llm.input_messages.9.message.role": "user"})),
        span(
            "c",
            "3",
            json!({"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "__REDACTED__"}),
        ),
    ]);
    let messages = [bare.clone(), format!("{bare}\n{}", &bare[..40]), damaged.to_string()].map(|content| {
        project.write("spans.json", content);
        project.call("add-case s --from-file spans.json").exits(2).stderr
    });
    assert_snapshot!(messages.join("\n"));
}

#[test]
fn a_sample_has_each_kind_of_case_and_a_second_one_has_others() {
    let mut rows: Vec<Value> = (0..50).map(|number| json!({"input": format!("Where is order {number}?")})).collect();
    rows.insert(20, json!({"input": "Please cancel my booking"}));
    rows.insert(30, json!({"input": "Where is order 99?", "ideal": "lost"}));
    let project = Project::new(&[]);
    project.write("many.jsonl", as_lines(&rows));
    project.call("add-case s --from-file many.jsonl --sample 3").exits(0).says("added 3 cases").says("picked from 52");
    let picked: Vec<String> =
        cases_of(&project).iter().map(|case| format!("{} {}", case["caseId"], case["input"])).collect();
    let wanted =
        [r#""s-001" "Where is order 0?""#, r#""s-002" "Please cancel my booking""#, r#""s-003" "Where is order 99?""#];
    assert_eq!(picked, wanted);
    project.call("add-case s --from-file many.jsonl --sample 100").exits(0).says("added 49 cases").says("skipped 3");
    for flags in ["--from-file many.jsonl --sample 0", "--from-file many.jsonl --sample 1001", "--input x --sample 1"] {
        project.call(&format!("add-case s {flags}")).exits(2).complains("--sample");
    }
}

#[test]
fn common_damage_to_json_lines_is_named() {
    let case = r#"{"caseId": "a", "input": "NaN", "expected": 1}"#;
    let files = [
        case.replace('1', "NaN"),
        case.replace('1', "None"),
        format!("```jsonl\n{case}\n```\n"),
        format!("{case}\r{case}\r"),
        format!("# Fares\r{case}\r"),
    ];
    let project = Project::new(&[]);
    let messages = files.map(|content| {
        project.write("evals/cases.jsonl", content);
        project.call("run").exits(2).stderr
    });
    assert_snapshot!(messages.join("\n"));
}
