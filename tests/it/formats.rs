//! What a release stored opens in every later one. The files in `tests/formats` are never edited.

use serde_json::{Value, json};

use crate::support::{Project, standings, steady, wrong};

/// A project with the files of `tests/formats/1`, which format 1 wrote.
fn format_1() -> Project {
    let project = Project::empty();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1/.");
    assert!(project.isolated(std::process::Command::new("cp")).args(["-R", folder, "."]).status().unwrap().success());
    project
}

#[test]
fn a_report_of_format_1_opens_whole() {
    let project = format_1();
    let case = project.call("show paris --run report.json --format json").exits(0).json();
    let stored = &project.json("report.json")["cases"][0];
    assert!(stored["samples"].is_array());
    for (key, value) in stored.as_object().unwrap() {
        assert_eq!(&case[key], value, "{key}");
    }
    project.call("suggest --run report.json").exits(0);
}

#[test]
fn a_baseline_recordings_and_shards_of_format_1_still_gate() {
    let project = format_1();
    project.call("ci --replay --baseline baseline.json --prompt-version 1.0.0").exits(0);
    project.call("merge shard-1.json shard-2.json --out all.json").exits(0);
    let verdict =
        project.call("ci --replay --baseline baseline.json --candidate all.json --format json").exits(1).json();
    assert_eq!(standings(&verdict), ["regressed paris"]);
}

#[test]
fn a_report_in_promptmanagers_shape_serves_as_a_baseline() {
    let project = Project::new(&[steady("a"), crate::support::case("b", json!({"say": wrong()}))]);
    let case = |hash: &str| json!({"hashedCaseId": hash, "rawCaseId": "[HASHED]", "status": "pass", "output": {"fare": "FLEX"}, "usage": {"promptTokenCount": 9}});
    let cases = [case("ca978112ca1bbdca"), case("3e23e8160039594a")];
    let report = json!({"version": "1", "suiteId": "s", "provider": "google", "model": "g", "prompt": {"promptId": "p", "version": "0.9.0"}, "cases": cases});
    project.write("old.json", format!("{report:#}"));
    project
        .call("ci --baseline old.json")
        .exits(1)
        .says("broken  b")
        .says("cannot be asked again")
        .says("baseline save");
}

#[tokio::test]
async fn the_databases_a_thread_and_a_trace_file_of_format_1_open_whole() {
    let project = format_1();
    std::fs::rename(project.root.join("data"), project.root.join(".data")).unwrap();
    let studio = project.serve("studio --no-open");
    let (stored, whole) =
        (project.json("thread.json"), |old: &Value, new: &Value| assert!(holds(new, old), "{old:#}\n{new:#}"));
    let answers = project.json("answers.json");
    assert_ne!(answers, json!({}));
    for (route, answer) in answers.as_object().unwrap() {
        whole(answer, &studio.get(route).await);
    }
    let imported = studio.ok("POST /studio/import", stored.clone()).await;
    // A thread keeps the memories that a search found, and an export leaves them out.
    let (hits, mut exported) = ("/nodes/4/reply/toolLogs/0/result", stored.clone());
    *exported.pointer_mut(hits).unwrap() = "left out of the export".into();
    for thread in [json!(1), imported] {
        let opened = studio.get(&format!("/studio/threads/{thread}")).await;
        whole(stored.pointer(hits).unwrap(), opened.pointer(hits).unwrap());
        whole(&exported, &studio.get(&format!("/studio/threads/{thread}/export")).await);
    }
    let trace = project.json("trace.json");
    whole(&trace, &project.call("trace show claim-17 --format json").json());
    whole(&trace, &project.call("trace show claim-17 --format json --file events.jsonl").json());
    whole(&trace, &json!(serde_json::from_value::<promptmgr::trace::Trace>(trace.clone()).unwrap()));
}

/// Whether the new value has all of the old. It may have more keys.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => jsonschema::json::cmp::equal(new, old),
    }
}
