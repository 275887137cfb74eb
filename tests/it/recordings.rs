//! `--record` and `--replay`.

use std::process::Stdio;
use std::time::Duration;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Project, Provider, Reply, case, chat_reply, statuses, wait_until};

const RECORDING: &str = "evals/recordings/s/local-v1.0.0.jsonl";

#[test]
fn a_replay_needs_no_key_and_keeps_repeats_apart() {
    let project = Project::new(&[case("flaky", json!({"say": [{"fare": "FLEX"}, 1, 2]}))]);
    let recorded = project.run("--record --repeat 3 --concurrency 1");
    project.set("/providers/local/apiKeyEnv", json!("UNSET"));
    project.call("run --replay --repeat 3 --out out.json").exits(0).says("replayed from recordings of m-2027");
    let messages =
        |report: &serde_json::Value| [0, 1, 2].map(|index| report["cases"][0]["samples"][index]["messages"].clone());
    assert_eq!(messages(&project.json("out.json")), messages(&recorded));
    assert_eq!(project.provider.calls(), 3);
    project.call("run --replay --repeat 4").exits(2).complains("nothing is recorded for sample 4");
}

#[test]
fn a_miss_shows_the_first_message_that_differs() {
    let project = Project::new(&[case("a", json!({"call": ["flex"]}))]).with_fare_tool();
    project.call("run --replay").exits(2).complains("--record");
    project.run("--record");
    project.write("prompts/p/v1.1.0.md", "Name the fare.\nReply with YAML.\n");
    assert_snapshot!(project.call("run --replay"));
    let project = project.with_tool("", "return { fare: 'BASIC' };");
    assert_snapshot!(project.call("run --replay --prompt-version 1.0.0"));
}

#[test]
fn recording_again_replaces_only_what_was_run() {
    let project = Project::new(&[case("b", json!({"say": [1, {"fare": "FLEX"}]})), case("a", json!({}))]);
    project.run("--record");
    // As a kill in the middle of a write would leave it.
    project.write(RECORDING, project.read(RECORDING) + r#"{"format":1,"dra"#);
    assert_eq!(statuses(&project.run("--replay")), ["fail", "pass"]);
    project.run("--record --case b");
    assert_eq!(project.read(RECORDING).lines().count(), 2);
    assert_eq!(statuses(&project.run("--replay")), ["pass", "pass"]);

    project.write(RECORDING, "<<<<<<< HEAD\n");
    project.call("run --replay").exits(2).complains("local-v1.0.0.jsonl:1");
}

#[test]
fn a_sample_that_is_cut_short_leaves_its_old_recording_whole() {
    let provider = Provider::new(|_, earlier| {
        let function = json!({"name": "lookup", "arguments": json!({"label": earlier.len().to_string()}).to_string()});
        match earlier.len() {
            0 | 2 => chat_reply(json!({"tool_calls": [{"id": "c", "function": function}]}), "tool_calls"),
            1 => chat_reply(json!({"content": r#"{"fare": "FLEX"}"#}), "stop"),
            _ => Reply::json(503, json!({})),
        }
    });
    let project = Project::at(provider, &[case("a", json!({}))]).with_fare_tool();
    let passed = ["--record", "--record", "--replay"].map(|flags| project.run(flags)["summary"]["pass"].clone());
    assert_eq!(passed, [1, 0, 1]);
}

#[test]
fn resume_completes_a_recording_that_a_kill_cut_short() {
    let provider = Provider::new(|request, earlier| {
        let function = json!({"name": "lookup", "arguments": json!({"label": earlier.len().to_string()}).to_string()});
        let reply = match request.body["messages"].as_array().unwrap().len() {
            2 => chat_reply(json!({"tool_calls": [{"id": "c", "function": function}]}), "tool_calls"),
            _ => chat_reply(json!({"content": r#"{"fare": "FLEX"}"#}), "stop"),
        };
        Reply { delay: Duration::from_secs(if earlier.len() == 7 { 60 } else { 0 }), ..reply }
    });
    let project = Project::at(provider, &[case("a", json!({})), case("b", json!({}))]).with_fare_tool();
    project.run("--record --concurrency 1");
    let mut child = project.command("run --record --concurrency 1").spawn().unwrap();
    wait_until("the last sample is half done", || project.provider.calls() == 8);
    child.kill().and_then(|()| child.wait()).unwrap();
    project.run("--record --resume");
    assert_eq!(statuses(&project.run("--replay")), ["pass", "pass"]);
    assert_eq!(project.provider.calls(), 10);
}

#[test]
fn processes_that_record_at_once_lose_nothing() {
    let cases: Vec<_> = (0..60).map(|id| case(&id.to_string(), json!({"delayMs": 10}))).collect();
    let project = Project::new(&cases);
    // The second round replaces the first, and has a process that records what the others do.
    for selections in [&["--shard 1/2", "--shard 2/2"][..], &["--shard 1/3", "--shard 2/3", "--shard 3/3", ""]] {
        let start = |(index, selection)| {
            let mut command = project.command(&format!("run --record --concurrency 2 --out {index}.json {selection}"));
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        };
        let children: Vec<_> = selections.iter().enumerate().map(start).collect();
        for mut child in children {
            assert!(child.wait().unwrap().success());
        }
        assert_eq!(project.read(RECORDING).lines().count(), 60);
        assert_eq!(project.run("--replay")["summary"]["pass"], 60);
    }
}

#[test]
fn a_recording_may_hold_exchanges_of_another_kind() {
    let project = Project::new(&[case("a", json!({}))]);
    let draw = json!({"case": "a", "side": "candidate", "sample": 0});
    let request = json!({"model": "other", "route": "chat/completions", "body": {}});
    let raw =
        json!({"format": 1, "draw": draw, "occurrence": 0, "response": {"reply": {"status": 200}}, "request": request});
    project.write(RECORDING, format!("{raw}\n"));
    project.call("run --replay").exits(2).complains("nothing is recorded for sample 1");
    project.run("--record");
    assert!(project.read(RECORDING).contains(&raw.to_string()));
    assert_eq!(statuses(&project.run("--replay")), ["pass"]);
}
