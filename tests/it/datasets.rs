//! Datasets in each format as people save them, attachments, and prompts that are expanded.

use serde_json::{Value, json};

use crate::support::{Project, statuses};

fn typed_project() -> Project {
    let project = Project::new(&[]);
    let properties =
        json!({"fare": {"type": "string"}, "total": {"$ref": "#/$defs/money"}, "paid": {"type": ["boolean", "null"]}});
    project.set_checks(
        "schema",
        json!({"type": "object", "properties": properties, "$defs": {"money": {"type": "number"}}}),
    );
    project
}

/// Each case's message to the model, its `expected` and its tags.
fn read(project: &Project) -> Value {
    let case = |case: &Value| json!([case["samples"][0]["messages"][1]["content"], case["expected"], case["tags"]]);
    project.run("")["cases"].as_array().unwrap().iter().map(case).collect()
}

#[test]
fn every_format_gives_the_same_cases() {
    let cases = [
        json!({"caseId": "a", "input": {"subject": "Grüße, \"Ada\"", "date": "2027-04-03"}, "expected": {"fare": "00420", "total": 1234.5, "paid": true}, "tags": ["eu", "smoke"]}),
        json!({"caseId": 7, "input": {"subject": "two\nlines", "date": ""}, "expected": {"fare": "FLEX", "total": 0.3, "paid": false}}),
    ];
    let csv = "caseId,input.subject,input.date,expected.fare,expected.total,expected.paid,tags\n\
        a,\"Grüße, \"\"Ada\"\"\",2027-04-03,00420,\"1,234.50\",true,\"eu, smoke\"\n7,\"two\nlines\",,FLEX,0.3,false,\n";
    let german = "\u{feff}sep=;\r\nInput;;;;;;;\r\n;;;;;;;\r\nCASE ID;Input.subject;Input.date; Expected.Fare ;EXPECTED.TOTAL;expected.paid;Tags;\r\n\
        a;\"Grüße, \"\"Ada\"\"\";2027-04-03;00420;1.234,5;WAHR;eu, smoke;\r\n;;;;;;;\r\n7;\"two\r\nlines\";;FLEX;0,300;FALSCH;;\r\n\r\n";
    let tabs = "id\tinput.subject\tinput.date\texpected.fare\texpected.total\texpected.paid\ttags\r\
        a\tGrüße, \"Ada\"\t2027-04-03\t00420\t1234.5\tYes\teu;smoke\r7\t\"two\nlines\"\t\tFLEX\t.3\tNo\t";
    let yaml = "cases:\n  - caseId: a\n    input: {subject: 'Grüße, \"Ada\"', date: 2027-04-03}\n    expected: {fare: 00420, total: 1234.5, paid: true}\n    tags: [eu, smoke]\n\
        \x20 - caseId: 7\n    input:\n      subject: |-\n        two\n        lines\n      date: ''\n    expected: {fare: FLEX, total: 0.3, paid: false}\n";
    let files: [(&str, Vec<u8>); 9] = [
        ("c.json", format!("{:#}", json!(cases)).into()),
        ("lines.json", format!("{}\n{}", cases[0], cases[1]).into()),
        ("wrapped.json", json!({ "cases": cases }).to_string().into()),
        ("c.yml", yaml.into()),
        ("c.csv", csv.into()),
        ("german.CSV", german.into()),
        ("c.tsv", tabs.into()),
        ("unicode.txt", format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("c.xlsx", include_bytes!("fixtures/cases.xlsx").into()),
    ];
    let project = typed_project();
    project.set_cases(&cases);
    let wanted = read(&project);
    for (name, content) in files {
        project.set_dataset(name, content);
        assert_eq!(read(&project), wanted, "{name}");
    }
}

#[test]
fn cells_nest_and_hold_json() {
    let project = typed_project();
    project.set_dataset("c.csv", "caseId,input,expected.legs.0.to,expected.legs.1.to,expected.paid,expected.seats\na,'=1+1,OSL,,,\"[1, 2]\"\nb,x,,,,\n");
    assert_eq!(
        read(&project),
        json!([["=1+1", {"legs": [{"to": "OSL"}], "paid": null, "seats": [1, 2]}, []], ["x", null, []]])
    );
}

#[test]
fn numbered_columns_make_a_list_or_are_refused() {
    let project = Project::new(&[]);
    project.set_checks("schema", json!({"properties": {"l": {"type": "array"}}}));
    let header = "caseId,input,expected.l.2.s.0,expected.l.0,expected.l.1,expected.year.2026";
    project.set_dataset("c.csv", format!("{header}\na,x,deep,,b,y\n"));
    assert_eq!(read(&project)[0][1], json!({"l": ["b", {"s": ["deep"]}], "year": {"2026": "y"}}));
    for header in ["expected.l.1,expected.l.2", "expected.l.0,expected.l.2"] {
        project.set_dataset("c.csv", format!("caseId,input,{header}\na,x,p,q\n"));
        project.call("run").exits(2).complains("c.csv:1: the schema makes `expected.l` a list");
    }
}

#[test]
fn a_tables_mistakes_are_named_with_their_place() {
    let project = typed_project();
    let rows = [
        "caseId;input;expected.total;expected.piad;tag",
        "short;x",
        "long;x;1;;;y",
        r#"json;{"a":1;"b":2};;"#,
        r#"quotes;"{"a":1}";1;;"#,
        "unit;x;5 EUR;;",
        "unclear;x;1.234;;",
        "open;x;1;;\"smoke",
        "swallowed;x;1;;",
    ];
    project.set_dataset("c.csv", rows.join("\r\n"));
    insta::assert_snapshot!(project.call("run").exits(2));
    let others: [(&str, &[u8], &str); 6] = [
        ("c.csv", b"caseId,input\na,Gr\xfc\xdfe\n", "c.csv:2: this is not UTF-8 text\n  hint: in Excel"),
        ("c.csv", b"name,question\na,b\n", "no row names a column `input`"),
        ("c.csv", b"caseId,input,Input.a\na,b,c\n", "c.csv:1: the columns `input` and `Input.a` hold the same value"),
        ("c.xlsx", b"PK\x03\x04", "no workbook that can be read"),
        ("c.yaml", b"- caseId: a\n  input: b\n- 5\n", "c.yaml:3: this item is a number"),
        ("c.json", b"{\n\"tests\": []}", "not a list of cases"),
    ];
    for (name, content, words) in others {
        project.set_dataset(name, content);
        project.call("run").exits(2).complains(words);
    }
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn an_attachment_goes_with_the_input_and_stays_inside_the_project() {
    let attaching =
        |path: &str| [json!({"caseId": "a", "input": "Read it.", "attachments": [path], "expected": {"fare": "FLEX"}})];
    let project = Project::new(&attaching("ticket.png"));
    project.write("ticket.png", b"\x89PNG one");
    assert_eq!(statuses(&project.run("--record")), ["pass"]);
    assert_eq!(
        project.provider.requests()[0].body["messages"][1]["content"][1]["image_url"]["url"],
        "data:image/png;base64,iVBORyBvbmU="
    );
    project.call("show a").says("attaches ticket.png");
    project.commit();
    project.write("ticket.png", b"\x89PNG two");
    project.call("run --replay").exits(2).complains("no recorded reply fits");
    project.call("ci").exits(0).says("its input was edited");

    let outside = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&outside, b"%PDF").unwrap();
    std::os::unix::fs::symlink(&outside, project.root.join("link.pdf")).unwrap();
    project.write(".env", "KEY=1");
    for (path, words) in [
        ("link.pdf", "outside"),
        (outside.path().to_str().unwrap(), "outside"),
        ("../a.png", "outside"),
        (".env", "is no PNG"),
    ] {
        project.set_cases(&attaching(path));
        project.call("run").exits(2).complains("cases.jsonl:1").complains(words);
    }
}

#[test]
fn a_prompt_is_expanded_once() {
    let project = Project::new(&[
        json!({"caseId": "a", "input": {"name": "${input.secret}", "secret": 1}, "expected": {"fare": "FLEX"}}),
    ]);
    project.write("prompts/p/v1.0.0.md", "Greet ${input.name}, $${not this}.");
    project.call("run").exits(0).complains("set `interpolate`");
    project.set("/suites/0/interpolate", json!(true));
    project.run("");
    assert_eq!(project.provider.requests()[1].body["messages"][0]["content"], "Greet ${input.secret}, ${not this}.");
    project.write("prompts/p/v1.0.0.md", "Greet\n${input.nmae}.");
    project.call("run").exits(2).complains("cases.jsonl:1: the prompt uses `input.nmae`");
    project.write("prompts/p/v1.0.0.md", "Say\n${expected}.");
    project.call("run").exits(2).complains("v1.0.0.md:2: `${expected` is not known here");
}

#[test]
fn a_sheet_is_read_as_it_is_shown() {
    let project = typed_project();
    project.set_dataset("c.xlsx", include_bytes!("fixtures/formats.xlsx"));
    let expected = |total: f64| json!({"fare": "FLEX", "total": total});
    assert_eq!(
        read(&project),
        json!([["00420", expected(0.15), []], ["12.50", expected(12.567), []], ["15%", expected(1.5), []]])
    );
    project.set_dataset("c.xlsx", include_bytes!("fixtures/formula.xlsx"));
    project.call("run").exits(2).complains("c.xlsx:2: cell 2 of this row is a formula without a value");
    project.set_dataset("c.csv", "caseId,input,expected.total\na,x,\"1,250\"\n");
    project.call("run").exits(2).complains("may be a fraction or thousands");
}
