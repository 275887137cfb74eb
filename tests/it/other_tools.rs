//! Tools in Python, tools from MCP servers, and stubs.

use serde_json::{Value, json};

use crate::support::{KEY, Project, Provider, Reply, case, case_expecting, statuses};

fn calling(label: &str) -> Value {
    case(label, json!({"call": [label]}))
}

fn first_errors(report: &Value) -> Vec<String> {
    let first = |case: &Value| case["errors"][0].as_str().unwrap_or("none").chars().take(70).collect();
    report["cases"].as_array().unwrap().iter().map(first).collect()
}

const PYTHON: &str = r#"
import asyncio, os, socket, sys
from fares import NAMES

seen = []
tools = [{"name": "lookup"}]

async def later(label):
    await asyncio.sleep(0)
    return {"fare": NAMES[0]}

def lookup(args, context):
    label = args["label"]
    seen.append(label)
    print("asked for", label, "in", context["rawCaseId"])
    while label == "spin":
        pass
    actions = {"async": lambda: later(label), "exit": lambda: sys.exit(3), "set": set, "raise": lambda: {}["key"], "net": socket.socket}
    return actions.get(label, lambda: {"fare": NAMES[len(seen) - 1] + os.environ.get("OPENAI_API_KEY", "")})()

handlers = {"lookup": lookup}
checks = {"is_flex": lambda output, context: output == context["expected"]}
"#;

#[test]
fn python_handlers_run_in_the_same_sandbox() {
    let mut cases = ["flex", "async", "spin", "exit", "set", "raise", "net", "again"].map(calling);
    cases[0]["checks"] = json!([{"op": "custom", "value": "is_flex"}]);
    let project = Project::new(&cases);
    project.write("tools/t.py", PYTHON.replace('\n', "\r\n"));
    project.write("tools/fares.py", "NAMES = ['FLEX', 'STALE']\n");
    project.write("types.py", "raise SystemExit('a name of the standard library')\n");
    project.set("/suites/0/toolsModule", json!("tools/t.py"));
    project.set("/toolRunner/timeoutMs", json!(3000));
    project.call_with("run --out out.json --concurrency 1", |command| command.env("OPENAI_API_KEY", KEY)).exits(0);
    insta::assert_snapshot!(first_errors(&project.json("out.json")).join("\n"));
    project.call("show flex").says("log| asked for flex in flex");
    assert!(!project.has("tools/__pycache__"));

    project.write("tools/fares.py", "NAMES = ['BASIC']\n");
    project.call("run --resume").exits(2).complains("the tools changed");
    project.write("tools/fares.py", "import nowhere\n");
    project.call("run").exits(2).complains("No module named 'nowhere'").complains("toolRunner.python");
}

#[test]
fn a_stub_takes_the_handlers_place() {
    let mut stubbed = calling("basic");
    stubbed["toolResults"] = json!({"lookup": {"fare": "FLEX"}});
    let project = Project::new(&[stubbed, calling("flex")]).with_tool("", "throw new Error('ran');");
    assert_eq!(statuses(&project.run("")), ["pass", "error"]);
}

#[test]
fn a_fault_of_an_mcp_server_spoils_one_case() {
    let mut cases = ["flex", "exit", "spin", "refuse"].map(calling).to_vec();
    cases.push(case_expecting("env", json!({"call": ["env"]}), json!({"fare": "yes undefined"})));
    let project = Project::new(&cases);
    project.write("server.mjs", include_str!("fixtures/mcp-server.mjs"));
    let server = json!({"command": "node", "args": ["server.mjs"], "env": {"GIVEN": "yes"}, "tools": ["lookup"]});
    project.set("/suites/0/mcpServers", json!({ "fares": server }));
    project.set("/toolRunner/timeoutMs", json!(3000));
    project.call_with("run --out out.json", |command| command.env("SECRET_KEY", KEY)).exits(0);
    insta::assert_snapshot!(first_errors(&project.json("out.json")).join("\n"));
    assert_eq!(project.provider.requests()[0].body["tools"].as_array().unwrap().len(), 1);

    project.set("/suites/0/mcpServers/fares/tools", json!(["lokup"]));
    project.call("run").exits(2).complains("did you mean `lookup`");
    project.set("/suites/0/mcpServers/fares/tools", json!(["lookup"]));
    let project = project.with_fare_tool();
    project.call("run").exits(2).complains("two tools are named `lookup`");
    project.write("server.mjs", "throw new Error('no database');");
    project.call("doctor").exits(2).complains("no database");
}

#[test]
fn an_mcp_server_is_reached_over_http() {
    let server = Provider::new(|request, _| {
        let result = match request.body["method"].as_str().unwrap() {
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}})
            }
            "tools/list" => json!({"tools": [{"name": "lookup", "inputSchema": {"type": "object"}}]}),
            "tools/call" => {
                json!({"content": [], "structuredContent": {"fare": request.body["params"]["arguments"]["label"]}})
            }
            "server/discover" => return Reply::raw(400, ""),
            _ => return Reply::raw(202, ""),
        };
        Reply::json(200, json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}))
    });
    let project = Project::new(&[calling("FLEX")]);
    project.set("/suites/0/mcpServers", json!({"fares": {"url": server.url, "apiKeyEnv": "TOKEN"}}));
    project.call("run").exits(2).complains("set `TOKEN`");
    project.write(".env", format!("TOKEN={KEY}"));
    assert_eq!(statuses(&project.run("")), ["pass"]);
    assert!(server.requests().iter().any(|request| request.body["method"] == "tools/call"));
    assert!(server.requests().iter().all(|request| request.headers["authorization"] == format!("Bearer {KEY}")));
}
