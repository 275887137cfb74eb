//! `run` and `show`.

use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Project, case, case_expecting, statuses, wait_until};

#[test]
fn each_failure_is_called_by_its_name() {
    let trip = json!({"fare": "FLEX", "legs": [{"day": "2027-04-03"}]});
    let project = Project::new(&[
        case("fine", json!({})),
        case_expecting("eu-date", json!({"say": {"fare": "FLEX", "legs": [{"day": "2027-03-04"}], "note": 1}}), trip),
        case("prose", json!({"say": "It is a flexible fare."})),
        case("fence", json!({"say": "```json\n{\"fare\": \"FLEX\"}\n```"})),
        case("cut", json!({"finish": "length"})),
        case("refused", json!({"finish": "content_filter"})),
        case("too-long", json!({"status": 400})),
        case("down", json!({"status": 503})),
    ]);
    assert_snapshot!(project.call("run"));
    project.set("/suites/0/unwrapJson", json!(true));
    assert_eq!(statuses(&project.run("--case fence")), ["pass"]);
}

#[test]
fn every_kind_of_assertion_shows_its_values() {
    let said = json!({"code": "ab", "total": 101, "state": "lost", "tags": ["a"], "coupon": "X", "extra": 1});
    let project = Project::new(&[case("order", json!({ "say": said }))]);
    project.set_checks("schema", json!({"properties": {"total": {"type": "string"}}}));
    let matchers = json!({
        "fare": [{"op": "equals"}],
        "code": [{"op": "regex", "value": "^[A-Z]+$"}],
        "total": [{"op": "numericRange", "value": {"max": 100}}],
        "state": [{"op": "oneOf", "value": ["paid", "open"]}],
        "tags": [{"op": "contains", "value": "b"}],
        "ship.zip": [{"op": "exists"}],
        "coupon": [{"op": "absent"}],
    });
    project.set_checks("assertions", json!({"requiredKeys": ["id"], "fieldMatchers": matchers}));
    assert_snapshot!(project.call("run --out out.json"));
}

#[test]
fn a_report_records_what_was_run() {
    let project = Project::new(&[case("a", json!({"call": ["flex"]}))]).with_fare_tool();
    project.set("/providers/local/params", json!({"temperature": 1, "seed": 1}));
    project.set("/suites/0/params", json!({"seed": 2}));
    let commit = project.commit();
    let mut report = project.run("");
    assert_eq!(report["gitCommit"].take(), commit);
    report["promptmgr"]["version"].take();
    // The server's port goes into this one.
    assert_eq!(report["endpointsHash"].take().as_str().map(str::len), Some(16));
    let timing = regex::Regex::new(r#"(Ms|At)": [^,\n]+"#).unwrap();
    assert_snapshot!(timing.replace_all(&format!("{report:#}"), r#"$1": "…""#));
    assert_eq!(project.git("status --porcelain"), "?? out.json");
}

#[test]
fn cases_are_chosen_by_tag_and_id() {
    let tagged = |id: &str, tags| json!({"caseId": id, "input": "x", "expected": {"fare": "FLEX"}, "tags": tags});
    let project =
        Project::new(&[tagged("a", json!(["eu"])), tagged("b", json!(["us", "smoke"])), tagged("c", json!([]))]);
    for (flags, total) in
        [("--tag eu", 1), ("--tag eu,smoke", 2), ("--case a --case c", 2), ("--tag us --case a --case b", 1)]
    {
        assert_eq!(project.run(flags)["summary"]["total"], total, "{flags}");
    }
    assert_snapshot!(project.call("run --tag smokey --case a --case d"));
    project.call("run --tag eu --case c").exits(2);
}

#[test]
fn the_pinned_version_wins_over_the_highest_and_the_flag_over_both() {
    let project = Project::new(&[case("a", json!({}))]);
    project.write("prompts/p/v1.9.0.md", "nine");
    project.write("prompts/p/v1.10.0.md", "ten");
    assert_eq!(project.run("")["prompt"]["text"], "ten");
    project.write("prompts/p/meta.json", r#"{"currentVersion": "1.9.0"}"#);
    let report = project.run("");
    assert_eq!(report["prompt"]["text"], "nine");
    assert!(report["warnings"][0].as_str().unwrap().contains("newer v1.10.0"));
    assert_eq!(project.run("--prompt-version v1.10.0")["prompt"]["text"], "ten");
    project.call("run --prompt-version 2.0.0").exits(2).complains("`1.10.0`, `1.9.0`");
}

#[test]
fn fail_under_counts_every_sample() {
    let project = Project::new(&[
        case("flaky", json!({"say": [{"fare": "FLEX"}, {"fare": "BASIC"}]})),
        case("steady", json!({})),
    ]);
    project.call("run --repeat 2 --concurrency 1 --fail-under 75").exits(0);
    assert_snapshot!(project.call("run --repeat 2 --concurrency 1 --fail-under 75.1 --out out.json"));
    assert_eq!(statuses(&project.json("out.json")), ["pass", "pass"]);
    project.call("run --fail-under 0.9").complains("`--fail-under 90`");

    project.set_cases(&[case("down", json!({"status": 503})), case("steady", json!({}))]);
    project.call("run --fail-under 100").exits(3);
}

#[test]
fn several_suites_go_to_a_folder() {
    let project = Project::new(&[case("a", json!({}))]);
    project.add_suite("other", &[case("b", json!({"say": 1}))]);
    let printed = project.call("run --out reports --format json").exits(0).json();
    assert_eq!(printed, json!({"suites": [project.json("reports/s.json"), project.json("reports/other.json")]}));
    assert_eq!(project.call("run --case b --format json").json()["suites"][0]["suiteId"], "other");
    assert_eq!(project.call("run --suite s --format json").json()["suiteId"], "s");
}

#[test]
fn an_id_stays_in_its_folder() {
    let project = Project::new(&[case("a", json!({}))]);
    project.set("/suites/0/id", json!("../../up"));
    project.call("run --record").exits(0).says("evals/recordings/______up-").says("promptmanager-reports/");
    project.set("/suites/0/promptId", json!("../prompts/p"));
    project.call("run").exits(2).complains("leads out of");
    project.call("prompt bump ../prompts/p").exits(2);
}

#[test]
fn show_prints_the_conversation_with_the_handlers_logs() {
    let project = Project::new(&[case("a", json!({"call": ["basic"]})), case("b", json!({}))])
        .with_tool("", "console.log('looking up', label); return { fare: label.toUpperCase() };");
    project.call("show a").exits(2).complains("nothing has been run");
    project.run("");
    let from_report = project.call("show a --run out.json").to_string();
    project.run("--case b");
    assert_snapshot!(project.call("show a"));
    assert_eq!(project.call("show a").to_string(), from_report);
    assert_eq!(project.call("show ca978112ca1bbdca --format json").json()["caseId"], "a");
    project.call("show c").exits(2);
}

#[test]
fn a_models_text_cannot_drive_the_terminal() {
    let project =
        Project::new(&[case("a", json!({"say": "\u{1b}[2J\r\n::error::x\n ::stop-commands::y ##[error]z\u{202e}"}))]);
    for line in ["run", "show a"] {
        let text = project.call_with(line, |command| command.env("CLICOLOR_FORCE", "1")).stdout;
        assert!(!text.contains("\u{1b}[2J") && !text.contains("##[") && !text.contains('\u{202e}'), "{text}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::")), "{text}");
    }
}

#[test]
fn ctrl_c_leaves_a_partial_report() {
    let project =
        Project::new(&[case("a", json!({})), case("b", json!({})), case("slow", json!({"delayMs": 600_000}))]);
    let mut child = project
        .command("run --concurrency 1 --out out.json")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the slow case has begun", || project.provider.calls() == 3);
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let report = project.json("out.json");
    assert_eq!((&report["partial"], statuses(&report)), (&json!(true), vec!["pass", "pass"]));
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    let project = Project::new(&[case("a", json!({"say": 1}))]);
    for (line, code) in [("run --fail-under 50", 1), ("run --format json", 0), ("completions bash", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project.call_with(line, |command| command.stdout(writer)).exits(code);
        assert!(!output.stderr.contains("pipe"), "{output}");
    }
}

#[test]
fn a_run_gives_the_pass_rate_of_each_tag_with_the_worst_first() {
    let tagged = |mut case: serde_json::Value, tags: &[&str]| {
        case["tags"] = json!(tags);
        case
    };
    let failing = crate::support::case("b", json!({"say": crate::support::wrong()}));
    let project = Project::new(&[tagged(crate::support::steady("a"), &["dates", "eu"]), tagged(failing, &["eu"])]);
    project.call("run").exits(0).says("  tag eu      50% of 2   (95% interval 9.5% to 90.5%)\n  tag dates   100% of 1");
}
