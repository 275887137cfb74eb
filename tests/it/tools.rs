//! Handlers in their subprocesses.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{KEY, Project, case, statuses, wait_until};

fn calling(labels: &[&str]) -> Project {
    let cases: Vec<_> =
        labels.iter().enumerate().map(|(index, label)| case(&index.to_string(), json!({"call": [label]}))).collect();
    Project::new(&cases)
}

fn column(report: &Value, pointer: &str) -> Value {
    report["cases"].as_array().unwrap().iter().map(|case| case.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn a_bad_handler_spoils_one_case() {
    let rows = [
        ("for (;;);", "TOOL_TIMEOUT"),
        ("for (;;) console.log('x'.repeat(999));", "TOOL_TIMEOUT"),
        ("await new Promise(() => {});", "TOOL_TIMEOUT"),
        ("throw new Error('no');", "TOOL_EXECUTION_ERROR"),
        ("Promise.reject(new Error('late'));", "TOOL_EXECUTION_ERROR"),
        ("process.exit(7);", "TOOL_PROCESS_ERROR"),
        ("process.exit(0);", "TOOL_EMPTY_RESPONSE"),
        ("const loop = {}; loop.self = loop; return loop;", "TOOL_INVALID_RESPONSE"),
        ("return 'x'.repeat(9 << 20);", "TOOL_INVALID_RESPONSE"),
    ];
    for (misbehaviour, code) in rows {
        let body = format!("if (label === 'bad') {{ {misbehaviour} }} return {{ fare: 'FLEX' }};");
        let project = calling(&["flex", "bad", "flex"]).with_tool("", &body);
        project.set("/toolRunner/timeoutMs", json!(if code == "TOOL_TIMEOUT" { 1500 } else { 60_000 }));
        let report = project.run("--concurrency 1");
        assert_eq!(statuses(&report), ["pass", "error", "pass"], "{misbehaviour}");
        let spoilt = &report["cases"][1];
        assert!(spoilt["errors"][0].as_str().unwrap().starts_with(&format!("{code}:")), "{misbehaviour}: {spoilt}");
        assert_eq!(spoilt["toolTrace"][0]["errorCode"], code);
        assert!(spoilt.to_string().len() < 20_000);
    }
}

#[test]
fn state_lasts_as_long_as_the_isolation_says() {
    let twice = json!({"call": ["a", "b"]});
    let project = Project::new(&[case("a", twice.clone()), case("b", twice)])
        .with_tool("import { shared } from './shared.mjs'; let own = 0;", "return [++own, ++shared.calls];");
    project.write("tools/shared.mjs", "export const shared = { calls: 0 };");
    for (isolation, wanted) in
        [("call", json!([[1, 2], [1, 4]])), ("case", json!([[2, 2], [2, 4]])), ("process", json!([[1, 1], [1, 1]]))]
    {
        project.set("/toolRunner/isolation", json!(isolation));
        assert_eq!(column(&project.run("--concurrency 1"), "/output"), wanted, "{isolation}");
    }
}

#[test]
fn a_handler_gets_its_context_and_only_the_allowed_variables() {
    let project = calling(&["x"]).with_tool(
        "",
        "return { context, names: Object.keys(process.env).filter((name) => !name.startsWith('__')).sort() };",
    );
    project.set("/toolRunner/envAllowlist", json!(["FROM_FILE", "TZ", "UNSET"]));
    project.write(".env", "FROM_FILE=1\nOTHER=2\n");
    let report =
        project.call_with("run --format json", |command| command.envs([("TZ", "UTC"), ("OPENAI_API_KEY", KEY)])).json();
    let context = json!({"suiteId": "s", "hashedCaseId": "5feceb66ffc86f38", "rawCaseId": "0", "provider": "local", "model": "m"});
    assert_eq!(report["cases"][0]["output"], json!({"context": context, "names": ["FROM_FILE", "PATH", "TZ"]}));
}

#[test]
#[cfg(target_os = "linux")]
fn the_network_is_denied_to_handlers_and_their_children() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(
        "require('net').connect({}, '127.0.0.1', () => process.exit(0))",
        listener.local_addr().unwrap().port()
    );
    let body = format!(
        "if (label === 'child') return spawnSync(process.execPath, ['-e', {connect:?}]).status === 0;
         return new Promise((resolve) => net.connect({}, '127.0.0.1', () => resolve(true)));",
        listener.local_addr().unwrap().port()
    );
    let project = calling(&["child", "self"])
        .with_tool("import { spawnSync } from 'node:child_process'; import net from 'node:net';", &body);
    let report = project.run("");
    assert_eq!(column(&report, "/output"), json!([false, null]));
    assert!(report["cases"][1]["errors"][0].as_str().unwrap().contains("toolRunner.network"));
    project.call("doctor").says("the kernel denies");
    project.set("/toolRunner/network", json!(true));
    assert_eq!(column(&project.run(""), "/output"), json!([true, true]));
}

#[test]
#[cfg(target_os = "linux")]
fn no_process_outlives_the_run_even_a_killed_one() {
    let body = "const child = spawn('sleep', ['600'], { detached: true, stdio: 'ignore' });
        fs.writeFileSync('pids.tmp', `${process.pid} ${child.pid}`); fs.renameSync('pids.tmp', 'pids');
        while (label === 'spin'); return 1;";
    for label in ["return", "spin"] {
        let project =
            calling(&[label]).with_tool("import { spawn } from 'node:child_process'; import fs from 'node:fs';", body);
        project.set("/toolRunner/timeoutMs", json!(600_000));
        let mut run = project.command("run").stdout(Stdio::null()).spawn().unwrap();
        wait_until("the handler has run", || project.has("pids"));
        if label == "spin" {
            run.kill().unwrap();
        }
        run.wait().unwrap();
        let is_gone =
            |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "));
        wait_until("its processes are gone", || project.read("pids").split(' ').all(is_gone));
    }
}

#[test]
fn a_failed_call_may_be_told_to_the_model() {
    let project = Project::new(&[case("a", json!({"call": ["bad", 5, "flex"]}))])
        .with_tool("", "if (label === 'bad') throw new Error('no such fare'); return { fare: 'FLEX' };");
    project.set("/toolRunner/onError", json!("tell-model"));
    assert_eq!(statuses(&project.run("")), ["pass"]);
    let messages = project.provider.requests().pop().unwrap().body["messages"].take();
    assert_eq!(messages[3]["content"], r#"{"error":"no such fare"}"#);
    assert!(messages[5]["content"].as_str().unwrap().contains("do not fit its schema"));
    project.set("/toolRunner/maxToolCallsPerCase", json!(2));
    assert!(project.run("")["cases"][0]["errors"][0].as_str().unwrap().contains("limit of 2"));
}

#[test]
fn a_module_that_does_not_load_stops_the_run_before_any_call() {
    let project = calling(&["x"]).with_fare_tool();
    for (source, words) in [
        ("export const tools = [", "does not load"),
        ("import './nowhere.mjs';", "nowhere.mjs"),
        ("export const handlers = {};", "the export `tools` is missing"),
        ("export default { tools: [{ name: 'a' }, { name: 'a' }], handlers: { a() {} } };", "two tools are named `a`"),
    ] {
        project.write("tools/t.mjs", source);
        project.call("run").exits(2).complains("tools/t.mjs").complains(words);
    }
    project.write("tools/t.ts", "enum A { B }\nexport const tools = [A.B];");
    project.set("/suites/0/toolsModule", json!("tools/t.ts"));
    project.call("run").exits(2).complains("tools/t.ts");
    project.set("/toolRunner/command", json!("no-such-runtime"));
    project.call("run").exits(2).complains("install `no-such-runtime`");
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn what_a_handler_leaves_behind_does_not_reach_the_next_case() {
    let cases: Vec<_> = ["stray", "move", "flex", "flex", "flex"]
        .iter()
        .enumerate()
        .map(|(at, label)| case(&at.to_string(), json!({"call": [label]})))
        .collect();
    let body = "const isFresh = fs.existsSync('tools/t.mjs') && !process.env.LEFT;
        if (label === 'stray') (async () => { for (let n = 0; n < 50; n++) await fs.promises.stat('.'); await fs.promises.stat('nowhere'); })();
        if (label === 'move') { process.chdir('/'); process.env.LEFT = '1'; }
        if (label === 'flex') await new Promise((resolve) => setTimeout(resolve, 30));
        return { fare: isFresh ? 'FLEX' : 'STALE' };";
    let report = Project::new(&cases).with_tool("import fs from 'node:fs';", body).run("--concurrency 1");
    assert_eq!(statuses(&report)[1..], ["pass"; 4]);
}

#[test]
fn a_secret_that_a_handler_prints_or_throws_is_taken_out() {
    let body = "console.log(process.env.DB_PASS); throw new Error(`${process.env.DB_PASS} ${'x '.repeat(985)}mira.okafor@realmail.com`);";
    let project = Project::new(&[case("a", json!({"call": ["flex"]}))]).with_tool("", body);
    project.set("/toolRunner/envAllowlist", json!(["DB_PASS"]));
    let output = project.call_with("run --out out.json", |command| command.env("DB_PASS", "hunter2-hunter2")).exits(0);
    assert!(
        !(output.stdout + &project.read("out.json")).contains("hunter2")
            && !project.read("out.json").contains("okafor")
    );
}
