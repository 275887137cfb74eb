//! Warnings of what other tools would interpret, and of cases that no reply can pass.

use serde_json::{Value, json};

use crate::support::Project;

fn asking(id: &str, input: Value) -> Value {
    json!({"caseId": id, "input": input, "expected": {"fare": "FLEX"}})
}

fn with_judge(project: &Project) {
    project.set("/suites/0/judge", json!({"provider": "local", "model": "judge"}));
}

#[test]
fn each_habit_is_named_once_with_its_line() {
    let mut cases = vec![asking("fine", json!("Open file://a.txt for me")), asking("word", json!("null"))];
    for index in 0..100 {
        cases.push(asking(&format!("null{index}"), Value::Null));
        let mut case = asking(&format!("file{index}"), json!({"city": "Oslo", "text": format!("file://{index}.txt")}));
        case["assert"] = json!([{"type": "contains", "value": "x"}]);
        case["__expected2"] = "icontains: x".into();
        case["checks"] = json!([{"any": [{"op": "judge", "value": "Names {{ city }}."}]}]);
        cases.push(case);
    }
    let project = Project::new(&cases);
    with_judge(&project);
    project.write("prompts/p/v1.0.0.md", "Reply as {{\"fare\": 1}}.\nTalk about {{city}}.\n");
    let checks = json!([
        {"path": "output", "op": "equals"},
        {"op": "judge", "value": "Leaves no `{{name}}` in the text."},
        {"op": "judge", "value": "Is about {{vars.topic}}."},
        {"op": "judge", "value": "file://rubric.md"},
    ]);
    project.set_checks("assertions", format!("{:#}", json!({ "checks": checks })));
    insta::assert_snapshot!(project.call("doctor").exits(0).stderr);
}

#[test]
fn habits_in_tables_and_yaml_are_named() {
    let rows = [
        ("c.csv", "id,input,__expected\na,q,icontains:hei\n", "c.csv:1: the column `__expected` is read as `expected`"),
        ("c.csv", "id,input,expected,__expected1\na,q,x,is-json\n", "`__expected1` is ignored\n  hint: put a plain"),
        ("c.csv", "id,input,expected,assert\na,q,x,is-json\n", "c.csv:2: the key `assert` is ignored"),
        ("c.yaml", "- caseId: a\n  input:\n  expected: x\n", "c.yaml:1: `input` is null"),
        ("c.yaml", "- caseId: a\n  expected: x\n  input: Find order #123 now\n", "c.yaml:3: YAML takes `#123 now` for"),
        ("c.yaml", "cases:\n- caseId: a\n  input: q\n  expected:\n    rank: No #1\n", "c.yaml:5: YAML takes `#1`"),
    ];
    let project = Project::new(&[]);
    for (name, text, words) in rows {
        project.set_dataset(name, text);
        let output = project.call("run").exits(0).complains(words);
        assert_eq!(output.stderr.matches("warning").count(), 1, "{output}");
    }
    project.call("add-case s --input file://mail.txt").exits(0).complains("`file://mail.txt` is sent as it stands");
}

#[test]
fn what_only_looks_like_a_habit_is_left_alone() {
    let project = Project::new(&[]);
    let cases = "- caseId: a #flaky\n  input: 'order #123' # see the ticket\n  expected: Dear {{first_name}} # kept\n";
    project.set_dataset("c.yaml", cases);
    project.write("prompts/p/v1.0.0.md", "Start with Dear {{first_name}}. Never write `{{date}}`, or {{\"a\": 1}}.\n");
    assert_eq!(project.call("doctor").exits(0).stderr, "");

    // Backticks do not excuse the name of a value that the cases have.
    project.set_dataset("c.yaml", "- caseId: a\n  input: {date: today}\n  expected: Dear {{first_name}}\n");
    project.call("doctor").exits(0).complains("nothing fills `{{date}}`");
}

#[test]
fn doctor_names_an_expected_that_can_never_fit() {
    let project = Project::new(&[]);
    let properties =
        json!({"at": {"type": "string", "format": "date"}, "fare": {"enum": ["FLEX"]}, "code": {"maxLength": 3}});
    project.set_checks("schema", json!({"type": "object", "properties": properties, "required": ["at", "note"]}));
    let rows = [
        "id,input,expected.at,expected.fare,expected.code",
        "a,q,2027-11-25,FLEX,^[A-Z]+$",
        "b,q,25/11/2027,flex,^A",
        "c,q,1/1/2028,FLEX,^A",
    ];
    project.set_dataset("c.csv", rows.join("\n"));
    project.call("doctor").exits(0).complains("c.csv:2: the output has to be what is expected").complains("\"note\"");

    // With assertions, `expected` may be partial, and may hold patterns.
    let matchers =
        json!({"at": [{"op": "equals"}], "fare": [{"op": "equals", "ignoreCase": true}], "code": [{"op": "regex"}]});
    project.set_checks("assertions", json!({ "fieldMatchers": matchers }));
    insta::assert_snapshot!(project.call("doctor").exits(0).stderr, @r#"
    warning: c.csv:3: `at` has to be "25/11/2027", which can never fit the schema: the value is not a "date" (and 1 later case like it)
      hint: correct `expected`, or the schema
    "#);
}

#[test]
fn single_braces_are_named_only_around_a_key_of_the_input() {
    let project = Project::new(&[asking("a", json!({"city": "Oslo"}))]);
    project.write("prompts/p/v1.0.0.md", "Reply as {fare}. Never write `{city}`.\n");
    assert_eq!(project.call("doctor").exits(0).stderr, "");
    project.write("prompts/p/v1.0.0.md", "Reply as {fare}.\nTalk about {city}.\n");
    project.call("doctor").exits(0).complains("v1.0.0.md:2: nothing fills `{city}`").complains("`${input.city}`");
    project.write("prompts/p/v1.0.0.md", "```\n{{name}}\n```\n");
    project.call("doctor").exits(0).complains("single backticks");
}
