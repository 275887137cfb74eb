//! An output never takes the place of what was paid for.

use serde_json::json;

use crate::support::{Project, steady};

const RECORDING: &str = "evals/recordings/s/local-v1.0.0.jsonl";

fn three_cases() -> Project {
    Project::new(&["a", "b", "c"].map(steady))
}

#[test]
fn a_recording_and_a_saved_baseline_are_refused_before_any_call() {
    let project = three_cases();
    project.run("--record");
    project.call("baseline save --out base.json").exits(0);
    project.call("run --shard 1/1 --out shard.json").exits(0);
    project.write("moved.txt", format!("\u{feff}{}", project.read(RECORDING).replace('\n', "\r\n")));
    project.write("formatted.json", format!("{:#}", project.json("base.json")));
    std::os::unix::fs::symlink("base.json", project.root.join("link.json")).unwrap();
    let calls = project.provider.calls();

    let commands = [
        "run --out",
        "run --html",
        "run --junit",
        "ci --baseline out.json --out",
        "ci --baseline out.json --html",
        "diff --baseline out.json --candidate out.json --junit",
        "merge shard.json --out",
        "suggest --run out.json --out",
        "coverage --html",
    ];
    let refuses = |command: &str, file: &str, what: &str| {
        let before = project.read(file);
        project.call(&format!("{command} {file}")).exits(2).complains(&format!("this is {what}"));
        assert_eq!(project.read(file), before, "{command} {file}");
    };
    for command in commands {
        refuses(command, RECORDING, "a recording");
        refuses(command, "base.json", "a saved baseline");
    }
    refuses("run --out", "moved.txt", "a recording");
    refuses("run --out", "formatted.json", "a saved baseline");
    refuses("run --html", "link.json", "a saved baseline");
    assert_eq!(project.provider.calls(), calls);
}

#[test]
fn a_folder_of_baselines_and_a_recording_to_come_are_refused_too() {
    let project = three_cases();
    project.call(&format!("run --record --out {RECORDING}")).exits(2).complains("the place of a recording");
    project.call(&format!("run --record --html {RECORDING}")).exits(2).complains("the place of a recording");
    assert_eq!(project.provider.calls(), 0);
    project.add_suite("t", &[steady("a")]);
    project.call("baseline save").exits(0);
    project.call("run --out baselines").exits(2).complains("baselines/t.json: this is a saved baseline");
    project.call("baseline save").exits(0);
}

#[test]
fn any_other_file_is_still_replaced() {
    let project = three_cases();
    project.set("/reporting/includeToolTrace", json!(false));
    for before in ["", "notes", "[1]", r#"{"cases": 1}"#, r#"{"cases": [{"id": 1}]}"#, r#"{"format": 1"#] {
        project.write("out.json", before);
        assert_eq!(project.run("")["summary"]["total"], 3);
    }
    assert_eq!(project.run("--case a")["summary"]["total"], 1);
    project.call("run --out /dev/null").exits(0);
}

#[test]
fn a_stopped_run_leaves_a_whole_report_alone_and_keeps_its_own_cases() {
    let project = three_cases();
    project.run("");
    let whole = project.read("out.json");
    let stopped =
        project.call("run --out out.json --max-calls 2 --concurrency 1").exits(3).complains("`out.json` is left");
    assert_eq!(project.read("out.json"), whole);
    let spare = stopped.stderr.split('`').find(|words| words.starts_with("promptmanager-reports/")).unwrap();
    assert_eq!((&project.json(spare)["partial"], &project.json(spare)["summary"]["total"]), (&json!(true), &json!(2)));

    assert_eq!(project.run("--resume")["summary"]["total"], 3);
    assert_ne!(project.read("out.json"), whole);
    assert_eq!(project.provider.calls(), 3 + 3);
}
