//! `add-case --from-file`, unreviewed cases, and `accept`.

use serde_json::json;

use crate::support::{Project, case, case_expecting, standings, statuses, steady, wrong};

#[test]
fn rows_are_added_once_and_reviewed_later() {
    let project = Project::new(&[steady("a")]);
    project.commit();
    project.write("new.csv", "input;Tags\n007;eu\n\"{\"\"say\"\": 5}\";\n007;\n");
    project
        .call("add-case s --from-file new.csv --tags inbox")
        .exits(0)
        .says("added 2 cases to evals/cases.jsonl, and skipped 1");
    project.call("add-case s --from-file new.csv").exits(0).says("added 0 cases");
    project.call("add-case s --from-file evals/cases.jsonl").exits(0).says("skipped 3");
    assert_eq!(
        project.read("evals/cases.jsonl").lines().nth(1),
        Some(r#"{"caseId":"s-001","input":"007","tags":["eu","inbox"]}"#)
    );
    insta::assert_snapshot!(project.call("run --out out.json --fail-under 50").exits(1));
    assert_eq!(standings(&project.call("ci --format json").exits(0).json()), ["unreviewed s-001", "unreviewed s-002"]);
    project.call("ci --fail-on added-failure").exits(1);
    project.call("accept --failed").exits(0).says("nothing to accept");
    project.call("accept").exits(2).complains("no terminal");
    project.call("accept --unreviewed").exits(0).says("accepted s-002 at evals/cases.jsonl:3");
    assert_eq!(statuses(&project.run("")), ["pass"; 3]);
}

#[test]
fn a_gate_with_nothing_reviewed_does_not_pass() {
    let project = Project::new(&[steady("a")]);
    project.commit();
    project.set_cases(&[json!({"caseId": "a", "input": steady("a")["input"]})]);
    project.call("ci").exits(2).complains("nothing was tested");
}

#[test]
fn one_bad_row_adds_none() {
    let project = Project::new(&[steady("a")]);
    let before = project.read("evals/cases.jsonl");
    project.write("new.yaml", "- input: fine\n- caseId: b\n");
    project.call("add-case s --from-file new.yaml").exits(2).complains("new.yaml:2: the case has no `input`");
    assert_eq!(project.read("evals/cases.jsonl"), before);
}

#[test]
fn edits_touch_only_their_own_place_in_each_format() {
    let files = [
        (
            "c.jsonl",
            "\u{feff}# keep\r\n { \"expected\" : 1 , \"caseId\" : \"a\", \"input\": \"x\", \"own\": 1.50 }\r\n{\"caseId\": \"b\", \"input\": \"y\"}",
            "\u{feff}# keep\r\n { \"expected\" : {\"fare\":\"FLEX\"} , \"caseId\" : \"a\", \"input\": \"x\", \"own\": 1.50 }\r\n{\"caseId\": \"b\", \"input\": \"y\",\"expected\":{\"fare\":\"FLEX\"}}\r\n{\"caseId\":\"s-001\",\"input\":\"=z\"}\r\n",
        ),
        (
            "c.json",
            "[\n  // keep\n  {\"caseId\": \"a\", \"input\": \"x\", \"expected\": 1},\n  {\"caseId\": \"b\", \"input\": \"y\"}\n]\n",
            "[\n  // keep\n  {\"caseId\": \"a\", \"input\": \"x\", \"expected\": {\"fare\":\"FLEX\"}},\n  {\"caseId\": \"b\", \"input\": \"y\",\"expected\":{\"fare\":\"FLEX\"}},\n  {\"caseId\":\"s-001\",\"input\":\"=z\"}\n]\n",
        ),
        (
            "c.yaml",
            "- caseId: a\n  expected:\n    fare: OLD\n\n  # keep\n  input: é\n- caseId: b\n  input: |-\n    y\n",
            "- caseId: a\n  expected: {\"fare\":\"FLEX\"}\n\n  # keep\n  input: é\n- caseId: b\n  input: |-\n    y\n  expected: {\"fare\":\"FLEX\"}\n- caseId: \"s-001\"\n  input: \"=z\"\n",
        ),
        (
            "c.csv",
            "Title\r\ncaseId;input;expected.fare;note\r\na;x;OLD;\"k;eep\"\r\n\r\nb;y;;\r\n",
            "Title\r\ncaseId;input;expected.fare;note\r\na;x;FLEX;\"k;eep\"\r\n\r\nb;y;FLEX;\r\ns-001;'=z;;\r\n",
        ),
    ];
    for (name, before, after) in files {
        let project = Project::new(&[]);
        project.set_dataset(name, before);
        project.run("");
        project.call("accept --failed --unreviewed").exits(0);
        project.call("add-case s --input =z").exits(0);
        assert_eq!(project.read(name), after);
    }
}

#[test]
fn what_a_table_cannot_hold_is_not_written() {
    let (project, table) =
        (Project::new(&[]), "caseId,input,expected.fare\na,\"{\"\"say\"\":{\"\"fare\"\":5}}\",OLD\n");
    project.set_dataset("c.csv", table);
    project.run("");
    project.call("accept a").exits(2).complains("would not read back");
    project.call("add-case s --input x --tags eu").exits(2).complains("no column for `tags`");
    assert_eq!(project.read("c.csv"), table);
    project.set_dataset("c.xlsx", include_bytes!("fixtures/cases.xlsx"));
    project.call("add-case s --input x").exits(2).complains("only read");
}

#[test]
fn accept_writes_real_values_and_never_a_mask() {
    let cases = [case("a", json!({"say": {"fare": "ada@mail.org"}}))];
    let project = Project::new(&cases);
    project.set("/privacy/encryptionAtRest", json!(true));
    project.run("");
    project.call("accept a").exits(2).complains("redacted");
    project.set("/privacy/encryptionAtRest", json!(false));
    project.run("");
    project.call("accept a").exits(0).complains("looks like an email address");
    assert_eq!(project.json("evals/cases.jsonl")["expected"]["fare"], "ada@mail.org");
}

#[test]
fn accept_refuses_what_is_no_answer_or_out_of_date() {
    let mut cases = [
        case("prose", json!({"say": "Sure!"})),
        case("refused", json!({"finish": "content_filter"})),
        case("edited", json!({"say": wrong()})),
        case("flaky", json!({"say": [wrong(), {"fare": "FLEX"}]})),
        case("changed", json!({"say": wrong()})),
    ];
    let project = Project::new(&cases);
    project.run("--repeat 2");
    cases[2]["input"]["more"] = true.into();
    project.set_cases(&cases);
    let before = project.read("evals/cases.jsonl");
    project.call("accept changed refused").exits(2).complains("ended in an error");
    project.call("accept chnaged").exits(2).complains("did you mean `changed`");
    assert_eq!(project.read("evals/cases.jsonl"), before);
    insta::assert_snapshot!(project.call("accept --failed").exits(2));
}

#[test]
fn accept_keeps_what_people_wrote_beside_the_answer() {
    let project = Project::new(&[]);
    project.set_checks("assertions", json!({"checks": [{"path": "output.fare", "op": "equals"}, {"path": "output.old", "op": "exists", "not": true}]}));
    project.set_dataset(
        "c.yaml",
        "- caseId: a\n  input: q\n  expected: # by Ada\n    # see the tariff\n    fare: \"A #1\"\n    note: why\n",
    );
    project.run("");
    project.call("accept a").exits(0);
    let wanted =
        "- caseId: a\n  input: q\n  # by Ada\n  # see the tariff\n  expected: {\"fare\":\"FLEX\",\"note\":\"why\"}\n";
    assert_eq!(project.read("c.yaml"), wanted);
}

#[test]
fn the_simplest_table_can_be_grown() {
    let project = Project::new(&[]);
    project.set_dataset("c.tsv", "caseId\tinput\na\t{\"say\": 42}\n");
    project.run("");
    project.call("accept a").exits(2).complains("no column for `expected`");
    project.set_dataset("c.tsv", "caseId\tinput\texpected\towner\na\t{\"say\": 42}\t\t\n");
    project.call("accept a").exits(0);
    assert_eq!(project.run("")["summary"]["pass"], 1);
    project.write("more.tsv", "input\texpected\towner\n{\"say\": 42}\t7\tBo\nnew\t8\tCy\n");
    project.call("add-case s --from-file more.tsv").exits(0).complains("row 2 is skipped");
    assert!(project.read("c.tsv").ends_with("s-001\tnew\t8\tCy\n"));
}

#[test]
fn accept_keeps_operands_that_are_no_copy_of_the_answer() {
    let say =
        json!({"n": 1, "code": "AB123", "word": "a refund", "gone": "new", "tone": "Done.", "kind": "a", "nor": 1});
    let mut expected = json!({"n": 2, "code": "^[A-Z]{2}", "word": "refund", "gone": "old", "tone": "sorry", "kind": ["a", "b"], "nor": 2});
    let project = Project::new(&[case_expecting("a", json!({ "say": say }), expected.clone())]);
    let check = |key: &str, op: &str| json!({"path": format!("output.{key}"), "op": op});
    let checks = json!([
        check("n", "equals"),
        check("code", "regex"),
        check("word", "contains"),
        check("gone", "contains"),
        check("kind", "oneOf"),
        {"path": "output.tone", "op": "contains", "not": true},
        {"any": [check("nor", "equals")], "not": true},
    ]);
    project.set_checks("assertions", json!({ "checks": checks }));
    project.run("");
    project.call("accept --failed").exits(0);
    (expected["n"], expected["gone"]) = (json!(1), json!("new"));
    assert_eq!(project.json("evals/cases.jsonl")["expected"], expected);
    assert_eq!(statuses(&project.run("")), ["pass"]);

    expected["code"] = "^[0-9]".into();
    project.set_cases(&[case_expecting("a", json!({ "say": say }), expected)]);
    project.run("");
    project.call("accept a").exits(2).complains("its `expected` is not what keeps it from passing");
}

#[test]
fn accept_names_what_a_file_lacks_for_the_answer() {
    let project = Project::new(&[]);
    project.set_dataset("c.tsv", "caseId\tinput\texpected.a\na\t{\"say\": {\"a\": \"1\", \"z\": \"5\"}}\t0\n");
    project.run("");
    project.call("accept a").exits(0).complains("add the column `expected.z`");
    project.set_dataset("c.yaml", "cases:\n  - {caseId: d, input: q}\n");
    project.run("");
    project.call("accept d").exits(2).complains("c.yaml:2: a case that is written in braces");
}
