//! `trace serve`, `trace mcp`, and the commands that read what they stored.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, steady};

fn event(id: &str, kind: &str, payload: Value) -> Value {
    json!({"trace_id": id, "type": kind, "payload": payload})
}

fn whole_trace(id: &str, email: &str) -> Vec<Value> {
    vec![
        event(
            id,
            "trace.started",
            json!({"agent_id": "a", "workflow_id": "claims", "entity_type": "claim", "entity_id": "C-1"}),
        ),
        event(id, "input.snapshot", json!({"key": "email", "value": email, "source": "the form"})),
        event(id, "deliberation.step", json!({"id": "s1", "title": "A draft"})),
        event(
            id,
            "deliberation.step",
            json!({"id": "s2", "title": "New <b>customer</b>", "category": "risk_assessment"}),
        ),
        event(
            id,
            "deliberation.step",
            json!({"id": "s1", "title": "1. \"Small\" [sum]", "category": "financial_threshold", "confidence": 0.9}),
        ),
        event(id, "relation.defined", json!({"parent_id": "s1", "child_id": "s2", "is_pro": false})),
        event(id, "policy.evaluated", json!({"policy_id": "limit", "outcome": "pass"})),
        event(id, "approval.recorded", json!({"by": "a manager"})),
        event(id, "decision.sealed", json!({"action": "approve", "rationale": "It is small"})),
    ]
}

#[tokio::test]
async fn what_is_acknowledged_outlasts_a_kill_and_is_not_doubled_when_resent() {
    let (project, batch) = (Project::empty(), json!({"events": whole_trace("t-1", "x")}));
    let server = project.serve("trace serve");
    assert_eq!(server.ok("POST /api/traces/events", batch.clone()).await, json!({"accepted": 9}));
    let (stored, key) = (server.get("/api/traces/t-1").await, server.secret.clone());
    drop(server);

    let server = project.serve("trace serve");
    server.ok("POST /api/traces/events", batch).await;
    assert_eq!((server.get("/api/traces/t-1").await, &server.secret), (stored.clone(), &key));
    assert_eq!(stored["other_events"][0]["payload"]["by"], "a manager");
    assert_eq!(server.ask("POST /api/traces/t-1/steps", json!({"id": "s1", "title": "Later"})).await.0, 409);
    assert_eq!(project.root.join(".data/traces.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let shown = ["show t", "show t-1 --format markdown", "show t-1 --format mermaid", "stats"];
    assert_snapshot!(shown.map(|line| project.call(&format!("trace {line}")).exits(0).stdout).join("\n"));
    assert_eq!(project.call("trace show t-1 --format jsonl").json(), stored);
    project.call("trace list --workflow claims").exits(0).says("t-1").says("approve");
    project.call("trace list --status active").exits(0).says("no traces");
    project.call("trace show t-2").exits(2).complains("there is no trace `t-2`");
}

#[tokio::test]
async fn only_the_key_gets_in_and_tenants_stay_apart() {
    let project = Project::empty();
    let server = project.serve("trace serve");
    server.ok("POST /api/traces/events", json!(whole_trace("t-1", "x"))).await;
    let outsiders = [
        (server.bare("GET /api/traces"), 401),
        (server.bare("POST /api/traces/events").header("x-api-key", "wrong"), 401),
        (server.request("GET /api/traces").header("host", "other.example"), 421),
        (server.request("POST /api/traces/t-1/validate").header("origin", "http://other.example"), 403),
        (server.request("GET /api/traces/t-1").header("x-tenant-id", "b"), 404),
        (server.request("GET /api/traces/t-1/transform").header("x-tenant-id", "b"), 404),
        (server.request("POST /api/traces/t-1/abort").header("x-tenant-id", "b"), 404),
    ];
    for (request, status) in outsiders {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    for path in ["/api/traces", "/api/traces/stats"] {
        let theirs = server.request(&format!("GET {path}")).header("x-tenant-id", "b").send().await.unwrap();
        assert!(theirs.text().await.unwrap().contains(r#""total":0"#));
        assert_eq!(server.get(path).await["total"], 1);
    }
    project.call("trace show t-1 --tenant b").exits(2);
    let port = server.origin.rsplit(':').next().unwrap();
    project.call(&format!("trace serve --port {port}")).exits(2).complains(port);
}

#[tokio::test]
async fn a_bad_event_is_named_and_costs_only_itself() {
    let project = Project::empty();
    let server = project.serve("trace serve");
    let mut events = whole_trace("t-1", "x");
    events.splice(
        1..1,
        [
            event("t-1", "deliberation.stop", json!({})),
            event("t-1", "deliberation.step", json!({"id": 1})),
            event("t-9", "trace.error", json!({})),
            json!(7),
        ],
    );
    let (status, reply) = server.ask("POST /api/traces/events", json!({"events": events})).await;
    assert_snapshot!(format!("{status} {reply:#}"));
    assert_eq!(server.get("/api/traces/t-1").await["validation_status"], "valid");
    assert_eq!(server.ask("GET /api/traces?limt=1", Value::Null).await.0, 400);
}

#[tokio::test]
async fn nothing_is_acknowledged_and_then_dropped() {
    let project = Project::empty();
    let server = project.serve("trace serve");
    server.ok("POST /api/traces/events", json!(whole_trace("t", "x")[..3])).await;
    assert_eq!(
        server.ask("POST /api/traces/t/steps", json!({"id": "s2", "title": "T", "opposes": ["s1"]})).await.0,
        422
    );
    server.ok("POST /api/traces/t/seal", json!({"action": "approve"})).await;
    let at = |minute: u8, kind: &str, payload: Value| json!({"trace_id": "t", "type": kind, "payload": payload, "timestamp": format!("2020-01-01T00:0{minute}:00Z")});
    assert_eq!(
        server.ask("POST /api/traces/events", json!([at(0, "decision.sealed", json!({"action": "reject"}))])).await.0,
        422
    );
    server
        .ok("POST /api/traces/events", json!([0, 5, 5].map(|minute| at(minute, "tool.called", json!({"name": "pay"})))))
        .await;
    let trace = server.get("/api/traces/t").await;
    assert_eq!((trace["other_events"].as_array().unwrap().len(), trace["ended_at"].is_string()), (2, true));
}

#[test]
fn the_manuals_curl_example_records_a_decision() {
    let project = Project::empty();
    let server = project.serve("trace serve");
    let script = include_str!("../../docs/traces.md").split("```sh\n").find(|block| block.contains("curl")).unwrap();
    let script = script.split("```").next().unwrap().replace("http://127.0.0.1:1667", &server.origin);
    let mut shell = project.isolated(std::process::Command::new("sh"));
    assert!(shell.args(["-ec", &script]).env("KEY", &server.secret).output().unwrap().status.success());
    assert_eq!(project.call("trace show claim-17 --format json").json()["validation_status"], "valid");
}

#[tokio::test]
async fn traces_become_masked_cases_once() {
    let project = Project::new(&[steady("a")]);
    project.set("/suites/0/trace", json!("passive"));
    project.call("add-case s --from-traces").exits(2).complains("no sealed trace");
    let server = project.serve("trace serve");
    let events = [
        whole_trace("t-1", "ann@example.com"),
        whole_trace("t-2", "ann@example.com"),
        whole_trace("t-3", "bo@example.com"),
    ];
    server.ok("POST /api/traces/events", json!(events.concat())).await;
    project.call("add-case s --from-traces --tags live").exits(0).says("added 2 cases").says("skipped 1");
    project.call("add-case s --from-traces").exits(0).says("added 0 cases");
    assert_snapshot!(project.read("evals/cases.jsonl"));
    assert_eq!(project.run("--tag live")["cases"][0]["samples"][0]["findings"][0]["path"], "trace.decision.action");
}

#[test]
fn a_model_records_a_decision_over_mcp() {
    let project = Project::empty();
    let mut server =
        project.command("trace mcp --workflow claims").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).unwrap();
        serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()["result"].take()
    };
    ask(
        "initialize",
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}),
    );
    assert_eq!(ask("tools/list", json!({}))["tools"].as_array().unwrap().len(), 4);
    let mut call = |name: &str, arguments: Value| ask("tools/call", json!({"name": name, "arguments": arguments}));
    assert_eq!(call("trace_add_input", json!({"key": "a", "value": 1}))["isError"], true);
    call("trace_start", json!({"entity_type": "claim", "entity_id": "C-1"}));
    call("trace_add_input", json!({"key": "amount", "value": 120}));
    assert_eq!(call("trace_add_reasoning_step", json!({"id": "s1"}))["isError"], true);
    call("trace_add_reasoning_step", json!({"id": "s1", "title": "Small", "reasoning": "Under the limit"}));
    assert_eq!(
        call("trace_add_reasoning_step", json!({"id": "s2", "title": "T", "reasoning": "R", "opposes": ["s9"]}))["isError"],
        true
    );
    call("trace_add_reasoning_step", json!({"id": "s2", "title": "Risk", "reasoning": "New", "opposes": ["s1"]}));
    let sealed =
        call("trace_seal_decision", json!({"action": "approve", "rationale": "Small"}))["structuredContent"].take();
    assert_eq!((&sealed["validation_status"], &sealed["quality_score"]), (&json!("valid"), &json!(0.75)));
    drop(input);
    assert!(server.wait().unwrap().success());
    project.call(&format!("trace show {}", &sealed["trace_id"].as_str().unwrap()[..8])).exits(0).says("s2 opposes s1");
}

#[test]
fn a_reply_is_extracted_however_it_was_saved() {
    let project = Project::empty();
    let text = "1. Amount is under the limit\r\n2. Low risk\r\n\r\nDecision: Approve\r\n";
    project.write("plain.txt", text.replace('\r', ""));
    project.write("wide.txt", format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let [plain, wide] =
        ["plain", "wide"].map(|name| project.call(&format!("trace extract {name}.txt")).exits(0).stdout);
    assert_eq!(plain, wide);
    assert_snapshot!(plain);
}

#[test]
fn events_are_not_added_to_a_file_of_another_kind() {
    let project = Project::new(&[crate::support::steady("a")]);
    project.call("trace mcp --file evals/cases.jsonl").exits(2).complains("cases.jsonl:1: this is no whole event");
}
