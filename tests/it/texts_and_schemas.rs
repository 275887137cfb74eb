//! Replies as models write them, against checks and schemas as people write them.

use serde_json::{Value, json};

use crate::support::{Project, case_expecting, statuses};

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
