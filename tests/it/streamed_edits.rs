//! `add-case` and `accept` on JSON Lines, and at the same time as each other.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Project, case, steady, wrong};

#[test]
fn an_edit_keeps_the_encoding() {
    let before = "\u{feff}# é\r\n{\"caseId\": \"a\", \"input\": \"😀\"}";
    let after = "\u{feff}# é\r\n{\"caseId\": \"a\", \"input\": \"😀\",\"expected\":{\"fare\":\"FLEX\"}}\r\n{\"caseId\":\"s-001\",\"input\":\"ø\"}\r\n";
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let encoded = |text: &str| text.encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>();
        let project = Project::new(&[]);
        project.set_dataset("c.jsonl", encoded(before));
        project.run("");
        project.call("accept a").exits(0);
        project.call("add-case s --input ø").exits(0).says("at c.jsonl:3");
        assert_eq!(std::fs::read(project.root.join("c.jsonl")).unwrap(), encoded(after));

        let damaged = [encoded("\u{feff}# "), to_bytes(0xd800).into(), encoded(" \n")].concat();
        project.write("c.jsonl", &damaged);
        project.call("add-case s --input x").exits(2).complains("c.jsonl:1: this is not UTF-8 text");
        assert_eq!(std::fs::read(project.root.join("c.jsonl")).unwrap(), damaged);
    }
}

#[test]
fn an_edit_that_is_given_up_half_way_leaves_no_trace() {
    let project = Project::new(&[case("a", json!({"say": wrong()}))]);
    project.run("");
    let broken = project.read("evals/cases.jsonl") + "{\"caseId\": \n";
    project.write("evals/cases.jsonl", &broken);
    project.call("accept a").exits(2).complains("cases.jsonl:2: this is not valid JSON");
    assert_eq!(project.everything_in("evals"), broken);

    project.set_cases(&[steady("a")]);
    let before = project.read("evals/cases.jsonl");
    let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
    project.call(&format!("add-case s --input {deep}")).exits(2).complains("would not read back");
    assert_eq!(project.everything_in("evals"), before);
}

#[test]
fn edits_made_at_the_same_time_all_last() {
    for name in ["c.jsonl", "c.json"] {
        let old = ["a", "b", "c"].map(|id| case(id, json!({"say": wrong()})));
        let lines = old.into_iter().chain((0..500).map(|index| steady(&format!("n{index}")))).map(|it| it.to_string());
        let lines: Vec<String> = lines.collect();
        let project = Project::new(&[]);
        let is_list = name == "c.json";
        project.set_dataset(name, if is_list { format!("[{}]", lines.join(",\n")) } else { lines.join("\n") });
        project.run("--case a --case b --case c");
        project.write("more.csv", "input\nimported\n");

        let accepts = ["accept a", "accept b", "accept c"];
        let adds = ["--input x", "--input y", "--from-file more.csv", "--from-file more.csv"];
        let commands = accepts.map(str::to_owned).into_iter().chain(adds.map(|flags| format!("add-case s {flags}")));
        let children: Vec<_> =
            commands.map(|line| project.command(&line).stdout(Stdio::null()).spawn().unwrap()).collect();
        for mut child in children {
            assert!(child.wait().unwrap().success());
        }

        let text = project.read(name);
        let list = if is_list { text } else { format!("[{}]", text.trim().replace('\n', ",")) };
        let cases: Vec<Value> = serde_json::from_str(&list).unwrap();
        assert!(cases[..3].iter().all(|case| case["expected"] == wrong()));
        let new_ids: Vec<_> = cases[503..].iter().map(|case| case["caseId"].as_str().unwrap()).collect();
        assert_eq!(new_ids, ["s-001", "s-002", "s-003"]);
    }
}
