//! Mistakes in the user's files: all are listed, with their lines, before any call.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Project, case, statuses};

#[test]
fn every_problem_is_listed_at_once() {
    let project = Project::new(&[]);
    project.set("/suites/0/toolsModule", json!("tools/gone.mjs"));
    project.set("/toolRunner", json!({"timeoutMS": 5, "isolation": "calls", "network": "yes"}));
    project.set_checks("schema", "{\n  \"type\": \"objekt\"\n}");
    project.set_checks(
        "assertions",
        r#"{
          "requiredKey": [],
          "fieldMatchers": {
            "a": [{ "op": "equal" }, { "op": "regex", "value": "(a" }],
            "b": [{ "value": 1 }],
            "c": [{ "op": "oneOf", "value": 1 }],
            "items[0]": [{ "op": "exists" }]
          }
        }"#,
    );
    let lines = [
        r#"{"caseId": "a", "input": 1, "expected": 1}"#,
        r#"{"caseId": "a", "input": 1, "expected": 1}"#,
        "# a comment",
        r#"{"caseId": "b", "input": 1,"#,
        r#"{"caseID": "c", "input": 1, "expected": 1}"#,
        r#"{"caseId": "d", "input": 1}"#,
        r#"{"caseId": "e", "input": 1, "expected": 123456789012345678901234567890}"#,
        r#"{"caseId": "f", "input": 1, "expected": 1, "tags": "smoke"}"#,
        "[1]",
    ];
    project.write("evals/cases.jsonl", lines.join("\n"));
    let run = project.call("run");
    assert_snapshot!(run);
    assert_eq!(project.call("doctor").exits(2).stderr, run.stderr);
    assert_eq!(
        project.call("doctor --format json").json()["errors"].as_array().unwrap().len(),
        run.stderr.matches("error: ").count()
    );
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn a_config_is_checked_for_sense() {
    let project = Project::new(&[case("a", json!({}))]);
    project.set("/providers/other", json!({"apiKeyEnv": "secret-value-in-the-wrong-place", "headers": {"a b": "c"}}));
    project.set("/providers/local/baseUrl", json!("localhost:8080"));
    project.set("/defaultProvider", json!("locale"));
    project.set(
        "/suites/1",
        json!({"id": "s", "promptId": "q", "datasetPath": "evals", "modelByProvider": {}, "structuredOutput": true}),
    );
    assert_snapshot!(project.call("run"));
}

#[test]
fn a_missing_key_is_named_once() {
    let project = Project::new(&[case("a", json!({}))]);
    project.set("/suites/0", json!({"id": "s", "promptID": "p", "modelByProvider": {"local": 4}}));
    assert_snapshot!(project.call("run"));
}

#[test]
fn checks_that_cannot_fail_are_refused_or_warned_of() {
    let project = Project::new(&[case("a", json!({}))]);
    project.set_checks("assertions", json!({"allowAdditionalKeys": true}));
    project.call("run").exits(2).complains("checks nothing");
    project.set_checks("assertions", json!({"requiredKeys": ["fare"]}));
    project.call("run").exits(0).complains("no check reads `expected`");
    project
        .set_checks("assertions", json!({"variableFields": ["fare"], "fieldMatchers": {"fares": [{"op": "equals"}]}}));
    project.call("doctor").exits(0).complains("did you mean `fare`?");
    project.set_checks("assertions", json!({"fieldMatchers": {"code": [{"op": "oneOf"}]}}));
    project.call("run").exits(2).complains("cases.jsonl:1");
    project.set_checks("assertions", r#"{"fieldMatchers": {"fare": [{"op": "equals"}], "fare": []}}"#);
    project.call("run").exits(2).complains("`fare` is given twice");
}

#[test]
fn files_are_read_however_they_were_saved() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    type Encode<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let encodings: [Encode; 4] = [
        &|text| format!("\u{feff}{text}").into(),
        &|text| format!("{text}\n \n\n").replace('\n', "\r\n").into(),
        &|text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
    ];
    for encode in encodings {
        let project = Project::new(&[case("é😀", json!({})), case("b", json!({"say": {"fare": "Ü"}}))]);
        project.set_checks("assertions", json!({"fieldMatchers": {"fare": [{"op": "equals"}]}}));
        project.set("/providers/local/apiKeyEnv", json!("LOCAL_KEY"));
        project.write(".env", "LOCAL_KEY=abc\n");
        project.run("");
        for path in [
            "evals/cases.jsonl",
            "evals/assertions.json",
            "promptmanager.config.json",
            "prompts/p/v1.0.0.md",
            ".env",
            "out.json",
        ] {
            project.write(path, encode(&project.read(path)));
        }
        project.call("ci --baseline out.json --out new.json").exits(0);
        assert_eq!(statuses(&project.json("new.json")), ["pass", "fail"]);
        let last = project.provider.requests().pop().unwrap();
        assert_eq!(last.headers["authorization"], "Bearer abc");
        assert!(last.body["messages"][0]["content"].as_str().unwrap().starts_with("Name the fare."));
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let project = Project::new(&[]);
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let rows = [
        (b"\n\n".to_vec(), "there are no cases"),
        (b"{\"caseId\": \"caf\xe9\", \"input\": 1, \"expected\": 1}".to_vec(), "cases.jsonl:1: this is not UTF-8"),
        (vec![b'x'; 17 << 20], "limit of 16 MiB"),
        (deep.clone().into(), "limit of 100 levels"),
        ("x\n".repeat(1000).into(), "and 950 more"),
    ];
    for (content, words) in rows {
        project.write("evals/cases.jsonl", content);
        project.call("run").exits(2).complains(words);
    }
    project.write("promptmanager.config.json", &deep);
    project.call("run").exits(2);
    project.write("promptmanager.config.ts", format!("export default {deep}"));
    project.call("run").exits(2).complains("limit of 100 levels");
}

#[test]
fn a_runaway_pattern_spoils_its_case_alone() {
    let project = Project::new(&[
        case("a", json!({"say": {"fare": "a".repeat(60) + "b"}})),
        case("b", json!({"say": {"fare": "a"}})),
    ]);
    project.set_checks("assertions", json!({"fieldMatchers": {"fare": [{"op": "regex", "value": "^(a+)+$"}]}}));
    assert_eq!(statuses(&project.run("")), ["error", "pass"]);
}

#[test]
fn a_report_that_cannot_be_written_is_found_out_first() {
    let project = Project::new(&[case("a", json!({}))]);
    project.call("run --out evals/cases.jsonl/out.json").exits(2).complains("cannot write");
    project.call("run --out evals/cases.jsonl").exits(2).complains("would replace");
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn a_case_or_an_answer_with_nothing_to_check_does_not_pass_in_silence() {
    let hollow = |id: &str, say| crate::support::case_expecting(id, json!({"say": say}), json!({"Fare": "FLEX"}));
    let project = Project::new(&[case("sound", json!({})), hollow("number", "42"), hollow("list", "[]")]);
    project.set_checks("assertions", json!({"fieldMatchers": {"fare": [{"op": "equals"}]}}));
    project.call("run").complains("evals/cases.jsonl:2: this `expected` has none of the fields").says("1 of 3 passed");
}

#[test]
fn no_output_replaces_a_file_that_people_wrote() {
    let project = Project::new(&[case("a", json!({}))]);
    project.run("");
    project.call("add-suite cases").exits(0);
    project.set("/suites/1/id", json!("other"));
    let before = project.everything_in("evals");
    let diff = "diff --baseline out.json --candidate out.json";
    for line in [
        &format!("{diff} --html evals/cases.jsonl"),
        &format!("{diff} --junit prompts/p/v1.0.0.md"),
        "suggest --out evals/cases.jsonl",
        "run --suite s --out evals/cases/dataset.jsonl",
    ] {
        project.call(line).exits(2).complains("replace");
    }
    project.call("add-suite cases --force").exits(2).complains("belongs to the suite `other`");
    assert_eq!(project.everything_in("evals"), before);
}

#[test]
fn a_schema_in_the_manner_of_draft_7_is_understood() {
    let project = Project::new(&[case("a", json!({"say": "[1]"}))]);
    project.set_checks("schema", json!({"type": "array", "items": [{"type": "string"}]}));
    project.call("run").exits(0).says("does not fit the schema");
}
