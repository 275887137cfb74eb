//! Replies as models write them, against checks and schemas as people write them.

use serde_json::{Value, json};

use crate::support::{Project, case_expecting, statuses, steady};

/// Each row is a reply, `expected`, a check if there is one, and the status.
fn assert_statuses(project: &Project, rows: Value) -> Value {
    let rows = rows.as_array().unwrap();
    let case = |(index, row): (usize, &Value)| {
        let mut case = case_expecting(&index.to_string(), json!({"say": row[0]}), row[1].clone());
        if !row[2].is_null() {
            case["checks"] = json!([row[2]]);
        }
        if row[1].is_null() {
            case.as_object_mut().unwrap().remove("expected");
        }
        case
    };
    project.set_cases(&rows.iter().enumerate().map(case).collect::<Vec<_>>());
    let report = project.run("");
    assert_eq!(statuses(&report).len(), rows.len());
    for (row, status) in rows.iter().zip(statuses(&report)) {
        assert_eq!(row[3], status, "{row}");
    }
    report
}

fn check(path: &str, op: &str, value: impl Into<Value>) -> Value {
    json!({"path": path, "op": op, "value": value.into()})
}

fn ban(op: &str, value: impl Into<Value>) -> Value {
    json!({"path": "text", "op": op, "value": value.into(), "not": true})
}

#[test]
fn white_space_around_a_reply_decides_nothing() {
    let rows = json!([
        ["\n ok\r\n", "ok", null, "pass"],
        ["ok", "ok\n", null, "pass"],
        ["ok\n", "ok\n", null, "pass"],
        ["o k", "ok", null, "fail"],
        ["\"ok \"", "ok", null, "fail"],
        ["{\"a\": \"ok \"}", {"a": "ok"}, null, "fail"],
        ["Yes\n", null, {"path": "output", "op": "oneOf", "value": ["yes\n", "no"], "ignoreCase": true}, "pass"],
        [" ok\n", null, check("output", "regex", "^ok$"), "pass"],
        [" ok\n", null, check("output", "length", 2), "pass"],
        ["no\n", null, {"path": "output", "op": "equals", "value": "no", "not": true}, "fail"],
        ["ok\n", null, check("text", "equals", "ok"), "fail"],
        ["ok\n", null, check("text", "equals", "ok\n"), "pass"],
    ]);
    assert_statuses(&Project::new(&[]), rows);
}

#[test]
fn a_bare_number_is_also_its_text() {
    let rows = json!([
        ["\n\n42\n", "42", null, "pass"],
        ["42", 42, null, "pass"],
        ["42.0", "42", null, "fail"],
        ["1.10", "1.1", null, "fail"],
        ["true", "true", null, "pass"],
        ["null", "null", null, "pass"],
        ["42", null, check("output", "oneOf", json!(["41", "42"])), "pass"],
        ["42", null, check("output", "oneOf", json!([42])), "pass"],
        ["42", null, {"path": "output", "op": "oneOf", "value": ["42"], "not": true}, "fail"],
        ["1.10", null, check("output", "regex", r"^\d\.\d\d$"), "pass"],
        ["2027", null, check("output", "contains", "27"), "pass"],
        ["2027", null, check("output", "length", 4), "pass"],
        ["42", "42", check("output", "numericRange", json!({"max": 50})), "pass"],
        ["null", null, check("output", "regex", r"\w"), "fail"],
        ["null", null, {"path": "output", "op": "exists"}, "fail"],
        ["{\"n\": 42}", null, check("output.n", "oneOf", json!(["42"])), "fail"],
    ]);
    let project = Project::new(&[]);
    assert_statuses(&project, rows);
    project.call("show 3").exits(0).says("got      \"1.10\"");

    let rows = |status: &str| json!([["42\n", null, {"path": "text", "op": "exists"}, status]]);
    for (schema, status) in [(json!({"enum": ["42"]}), "pass"), (json!({"maximum": 5}), "fail")] {
        project.set_checks("schema", schema);
        assert_statuses(&project, rows(status));
    }
}

#[test]
fn a_look_alike_escapes_no_ban_and_satisfies_no_check() {
    let rows = json!([
        ["I can\u{2019}t", null, ban("contains", "can't"), "fail"],
        ["I can't", null, ban("contains", "can\u{2019}t"), "fail"],
        ["I CAN\u{2bc}T", null, {"path": "text", "op": "contains", "value": "can't", "ignoreCase": true, "not": true}, "fail"],
        ["as an\u{a0}AI", null, ban("contains", "as an AI"), "fail"],
        ["say \u{201c}no\u{201d}", null, ban("contains", "\"no\""), "fail"],
        ["so\u{ad}r\u{200b}ry", null, ban("contains", "sorry"), "fail"],
        ["cafe\u{301}", null, ban("oneOf", json!(["caf\u{e9}"])), "fail"],
        ["555\u{2011}0100", null, ban("regex", r"\d{3}-\d{4}"), "fail"],
        ["I won't", null, ban("regex", "(can\u{2019}t|won\u{2019}t)"), "fail"],
        ["I can\u{2019}t", null, {"any": [check("text", "contains", "can't")], "not": true}, "fail"],
        ["Done \u{1f600}", null, ban("regex", r"\p{Emoji_Presentation}"), "fail"],
        ["I can\u{2019}t", null, check("text", "contains", "can't"), "fail"],
        ["I can\u{2019}t", null, check("text", "contains", "can\u{2019}t"), "pass"],
        ["It\u{2019}s fine", null, ban("contains", "can't"), "pass"],
        // These bans are about the very characters.
        ["It\u{2019}s fine", null, ban("contains", "'"), "pass"],
        ["It's fine", null, ban("contains", "\u{2019}"), "pass"],
        ["It\u{2019}s fine", null, ban("regex", r"\w\x27\w"), "pass"],
        ["3-5 days", null, ban("regex", "\\d\u{2013}\\d"), "pass"],
    ]);
    assert_statuses(&Project::new(&[]), rows);
}

#[test]
fn a_wrapped_schema_is_the_schema_inside_it() {
    let schema = json!({"type": "object", "properties": {"fare": {"type": "string"}}, "required": ["fare"]});
    let named = json!({"name": "fare", "strict": true, "schema": schema});
    let wrappers = [
        named.clone(),
        json!({"type": "json_schema", "json_schema": named}),
        json!({"response_format": {"type": "json_schema", "json_schema": named}}),
        json!({"format": {"type": "json_schema", "name": "fare", "schema": schema}}),
        json!({"type": "function", "function": {"name": "fare", "description": "d", "parameters": schema}}),
        json!({"name": "fare", "input_schema": schema}),
    ];
    let exists = json!({"path": "text", "op": "exists"});
    let project = Project::new(&[]);
    project.set("/suites/0/structuredOutput", json!(true));
    for wrapper in wrappers {
        project.set_checks("schema", wrapper);
        let rows = json!([["{\"fare\": \"A\"}", null, exists, "pass"], ["{\"fare\": 1}", null, exists, "fail"]]);
        assert_statuses(&project, rows);
        let sent = project.provider.requests().pop().unwrap().body;
        assert_eq!(sent["response_format"]["json_schema"]["schema"]["required"], json!(["fare"]));
    }

    project.set_checks("schema", "{\"name\": \"a\",\n\"schema\": {\n\"minLength\": \"x\"}}");
    project.call("doctor").exits(2).complains("schema.json:3: this is not a usable JSON Schema");
    for idle in [
        json!({"fare": "string"}),
        json!({"name": {"type": "string"}, "schema": {"type": "string"}}),
        json!({"$defs": {"a": schema}}),
    ] {
        project.set_checks("schema", idle);
        project.call("doctor").exits(0).complains("schema.json:1: this schema checks nothing");
    }
}

#[test]
fn a_recording_of_a_wrapped_schema_still_replays() {
    let schema = json!({"type": "object", "required": ["fare"]});
    let wrapper = json!({"name": "fare", "strict": true, "schema": schema});
    let project = Project::new(&[steady("a")]);
    project.set("/suites/0/structuredOutput", json!(true));
    project.set_checks("schema", &wrapper);
    project.run("--record");

    // An earlier version sent the file as it is, and recorded that.
    let path = "evals/recordings/s/local-v1.0.0.jsonl";
    let mut entry = project.json(path);
    assert_eq!(entry["request"]["outputSchema"], schema);
    entry["request"]["outputSchema"] = wrapper;
    project.write(path, format!("{entry}\n"));
    assert_eq!(statuses(&project.run("--replay")), ["pass"]);
    assert_eq!(project.provider.calls(), 1);
}

#[test]
fn a_difference_that_cannot_be_seen_is_named_in_every_view() {
    let rows = json!([
        ["10\u{202f}km", "10 km", null, "fail", "at character 3, expected U+0020 and got U+202F"],
        ["{\"a\": [\"cafe\u{301}\"]}", {"a": ["caf\u{e9}"]}, null, "fail", "expected U+00E9 and got U+0065 U+0301"],
        ["p\u{430}id", null, check("output", "oneOf", json!(["due", "paid"])), "fail", "expected U+0061 and got U+0430"],
        ["ok\u{200b}", "ok", null, "fail", "expected nothing and got U+200B"],
        ["No, I can\u{2019}t.", null, ban("contains", "can't"), "fail", "in look-alike characters (the value has U+2019)"],
        ["{\"a\u{feff}\": 1}", {"a": 1}, null, "fail", "the key has U+FEFF"],
    ]);
    let project = Project::new(&[]);
    assert_statuses(&project, rows.clone());
    let shown = project.call("run --html out.html").exits(0).stdout;
    let views = [shown, project.read("out.json"), project.read("out.html")];
    for (row, view) in rows.as_array().unwrap().iter().flat_map(|row| views.iter().map(move |view| (row, view))) {
        assert!(view.contains(row[4].as_str().unwrap()), "{row} in {view}");
    }

    let script = json!({"say": "10 km", "when": {"EDIT": {"say": "10\u{202f}km"}}});
    project.set_cases(&[case_expecting("a", script, json!("10 km"))]);
    project.commit();
    project.edit_prompt();
    for format in ["markdown", "json"] {
        project.call(&format!("ci --format {format} --junit out.xml")).exits(1).says("got U+202F");
    }
    assert!(project.read("out.xml").contains("got U+202F"));

    let report = assert_statuses(&project, json!([["Troms\u{f8}", "Bod\u{f8}", null, "fail"]]));
    assert!(!report.to_string().contains("U+"));
}

#[test]
fn a_flow_reads_patterns_and_look_alikes_as_checks_do() {
    let project = Project::new(&[]);
    project.set("/suites/0/flowPath", json!("flow.yaml"));
    let validators = [
        r"{regex: {pattern: '\AI \p{Ll}', noMatch: true}}",
        r#"{regex: {pattern: "can't", noMatch: true}}"#,
        r#"{keyword: {words: ["CAN'T"], mode: exclude}}"#,
    ];
    for validator in validators {
        let answer = format!("- assistant: {{llm: {{}}, validate: {validator}, maxAttempts: 2}}");
        project.write("flow.yaml", format!("steps:\n- system: ${{prompt}}\n- user: ${{input}}\n{answer}\n"));
        assert_statuses(
            &project,
            json!([["I can\u{2019}t", "I can\u{2019}t", null, "error"], ["Fine", "Fine", null, "pass"]]),
        );
    }
    project.write("flow.yaml", project.read("flow.yaml").replace(validators[2], r"{regex: 'a\hb'}"));
    project.call("doctor").exits(2).complains(r"JavaScript would read `\h` as the letter `h`");
    project.write("flow.yaml", "steps:\n- system: ${prompt}\n- user: Find order #123\n- assistant: {llm: {}}\n");
    project.call("doctor").exits(0).complains("flow.yaml:3: YAML takes `#123` for a comment");
}

#[test]
fn no_spelling_escapes_a_ban() {
    let in_any_case =
        |op: &str, value: &str| json!({"path": "text", "op": op, "value": value, "ignoreCase": true, "not": true});
    let rows = json!([
        ["I can\u{2019}t", null, ban("regex", r"can't|\u{1F600}"), "fail"],
        ["I can\u{2019}t go", null, ban("regex", r"can't\x20go"), "fail"],
        ["3\u{a0}km", null, ban("regex", r"can't|\d\x20km"), "pass"],
        [r#"{"a": "s\u006frry"}"#, null, ban("contains", "sorry"), "fail"],
        [r#"{"a": "I can\u2019t"}"#, null, ban("contains", "can't"), "fail"],
        [r#"{"a": "CAF\u00c9"}"#, null, in_any_case("contains", "café"), "fail"],
        [r#"{"a": "Hi\nsorry"}"#, null, ban("regex", r"\bsorry\b"), "fail"],
        [r#"{"a": "\ud83d\ude00"}"#, null, ban("regex", r"\p{Emoji_Presentation}"), "fail"],
        [r#"{"a": "s\\u006frry"}"#, null, ban("contains", "sorry"), "pass"],
        [r#"{"a": "b\nc"}"#, null, ban("regex", r"\n"), "pass"],
        [r"Write s\u006frry", null, ban("contains", "sorry"), "pass"],
        ["Un café.", null, ban("regex", r"\bcafé\b"), "fail"],
        ["ØL!", null, in_any_case("regex", r"\b(øl|vin)\b"), "fail"],
        ["Это да.", null, ban("regex", r"\bда\b"), "fail"],
        ["我很抱歉了", null, ban("regex", r"\b抱歉\b"), "fail"],
        ["是AI吗", null, ban("regex", r"\b(AI|café)\b"), "fail"],
        ["Deux cafés", null, ban("regex", r"\bcafé\b"), "pass"],
        ["Deux cafés", null, ban("regex", r"café\B"), "fail"],
        ["STRASSE", null, in_any_case("contains", "straße"), "fail"],
        ["Straße", null, in_any_case("contains", "STRASSE"), "fail"],
        ["strasse", null, ban("contains", "straße"), "pass"],
    ]);
    assert_statuses(&Project::new(&[]), rows);
}

#[test]
fn json_may_start_with_a_byte_order_mark() {
    let rows = json!([["\u{feff}{\"a\": 1}", {"a": 1}, null, "pass"], ["\u{feff}{\"a\": 2}", {"a": 1}, null, "fail"]]);
    assert_statuses(&Project::new(&[]), rows);
}

#[test]
fn a_slip_in_a_schema_is_named() {
    let project = Project::new(&[steady("a")]);
    let rows = [
        (json!({"type": "object", "requried": ["fare"]}), "did you mean `required`?"),
        (json!({"properties": {"n": {"items": {"anyOf": [{"minimun": 1}]}}}}), "did you mean `minimum`?"),
        (json!({"name": "x", "schema": {"type": "object", "$defs": {"a": {"max_length": 1}}}}), "`maxLength`?"),
        (json!({"type": "object", "name": "x", "schema": {"required": ["fare"]}}), "under `schema` checks nothing"),
    ];
    for (schema, words) in rows {
        project.set_checks("schema", schema);
        project.call("doctor").exits(0).complains(words);
    }
    project.set_checks("schema", "{\"type\": \"object\",\n\"requried\": []}");
    project.call("doctor").exits(0).complains("schema.json:2: `requried` is no keyword");

    let properties = json!({"requried": {"const": {"minimun": 1}}, "schema": {"type": "string", "nullable": true}});
    project.set_checks("schema", json!({"properties": properties, "note": "", "examples": [{"typ": 1}]}));
    assert_eq!(project.call("doctor").exits(0).stderr, "");
}
