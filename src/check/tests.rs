use serde_json::{Value, json};

use super::*;

struct Expecting(Option<Value>, Vec<Check>);

impl CaseValues for Expecting {
    fn input(&self) -> Value {
        json!({"city": "Oslo"})
    }

    fn expected(&self) -> Option<&Value> {
        self.0.as_ref()
    }

    fn checks(&self) -> &[Check] {
        &self.1
    }
}

fn grade(assertions: Value, answers: &Answers) -> Result<Grade, String> {
    let output = Output::of(json!({
        "n": 5.0, "s": "AB12", "null": null, "items": [{"sku": "x"}, 2], "big": 9_007_199_254_740_993_u64, "emoji": "😀",
        "rows": [{"qty": 1}, {"qty": 0}], "none": [], "tags": ["b", "a", "b"], "price": 1.1,
    }));
    let calls = json!([{"name": "f", "args": {"a": 1, "b": [1, 2]}}, {"name": "f", "args": {"a": 2}}]);
    let (assertions, mut mistake): (Assertions, _) = (serde_json::from_value(assertions).unwrap(), Ok(()));
    let checks = assertions.compile(|_, cause| mistake = Err(cause));
    mistake?;
    let case = Expecting(Some(json!({"s": "AB12", "n": 6})), Vec::new());
    let root = |name: &str| Some(if name == "toolCalls" { calls.clone() } else { "Hello".into() });
    Grader::new(None, Some((assertions, checks)), Default::default()).grade(CheckInput {
        case: &case,
        output: &output,
        root: &root,
        answers,
    })
}

fn check(spec: &Value) -> Result<Grade, String> {
    grade(json!({ "checks": [spec] }), &[])
}

#[test]
fn each_matcher_holds_and_fails() {
    let rows = json!([
        ["s", {"op": "equals"}, true],
        ["n", {"op": "equals"}, false],
        ["nowhere", {"op": "equals"}, true],
        ["null", {"op": "equals"}, false],
        ["nowhere", {"op": "equals", "value": null}, false],
        ["items.0.sku", {"op": "equals", "value": "x"}, true],
        ["n", {"op": "oneOf", "value": [4, 5]}, true],
        ["n", {"op": "oneOf", "value": ["5"]}, false],
        ["s", {"op": "contains", "value": 12}, true],
        ["s", {"op": "contains", "value": "ab"}, false],
        ["s", {"op": "contains", "value": "ab", "ignoreCase": true}, true],
        ["items", {"op": "contains", "value": {"sku": "x"}}, true],
        ["n", {"op": "regex", "value": "^5$"}, true],
        ["null", {"op": "regex", "value": "^$"}, true],
        ["nowhere", {"op": "regex", "value": "^$"}, true],
        ["nowhere", {"op": "regex", "value": "x", "not": true}, false],
        ["emoji", {"op": "regex", "value": "^..$"}, true],
        ["emoji", {"op": "regex", "value": "😀"}, true],
        ["s", {"op": "regex", "value": r"^(?=.*\d)[a-z]"}, false],
        ["n", {"op": "numericRange", "value": {"min": 5, "max": 5}}, true],
        ["s", {"op": "numericRange", "value": {"min": 0}}, false],
        ["big", {"op": "numericRange", "value": {"max": 9_007_199_254_740_992_u64}}, false],
        ["rows[*].qty", {"op": "numericRange", "value": {"min": 0}}, true],
        ["null", {"op": "exists"}, false],
        ["items.1", {"op": "exists"}, true],
        ["null", {"op": "absent"}, true],
        ["n", {"op": "absent"}, false],
    ]);
    for row in rows.as_array().unwrap() {
        let assertions = json!({"allowAdditionalKeys": true, "fieldMatchers": {row[0].as_str().unwrap(): [row[1]]}});
        assert_eq!(grade(assertions, &[]).unwrap().findings.is_empty(), row[2], "{row}");
    }
}

#[test]
fn each_check_and_its_opposite() {
    // Whether it holds, or null where neither it nor its opposite does.
    let rows = json!([
        [{"path": "output.s", "op": "equals"}, true],
        [{"path": "output.nowhere", "op": "equals", "value": 1}, null],
        [{"path": "output.nowhere", "op": "regex", "value": "^$"}, null],
        [{"path": "output", "op": "contains", "value": "AB12"}, null],
        [{"path": "output.none[*]", "op": "exists"}, null],
        [{"path": "output.s[*]", "op": "equals", "value": "A"}, null],
        [{"path": "output.rows[*].qty", "op": "numericRange", "value": {"max": 1}}, true],
        [{"path": "output.emoji", "op": "length", "value": 1}, true],
        [{"path": "output.tags", "op": "length", "value": {"max": 2}}, false],
        [{"path": "output.n", "op": "length", "value": 1}, null],
        [{"path": "output.price", "op": "approx", "value": 1, "tolerance": 0.1}, true],
        [{"path": "output.price", "op": "approx", "value": 1, "tolerance": 0.099}, false],
        [{"path": "output.n", "op": "approx", "tolerance": 1}, true],
        [{"path": "output.tags", "op": "sameSet", "value": ["A", "B"], "ignoreCase": true}, true],
        [{"path": "output.tags", "op": "sameSet", "value": ["a"]}, false],
        [{"path": "output.tags", "op": "subset", "value": ["a"]}, true],
        [{"path": "output.tags", "op": "subset", "value": ["a", "c"]}, false],
        [{"path": "output", "op": "subset", "value": {"n": 5, "items": [{}, 2]}}, true],
        [{"path": "output", "op": "subset", "value": {"tags": ["b"]}}, false],
        [{"op": "calls", "value": [{"name": "f"}, {"name": "f", "args": {"a": 1}}], "order": "any"}, true],
        [{"op": "calls", "value": [{"name": "f"}, {"name": "f", "args": {"a": 1}}], "order": "subsequence"}, false],
        [{"op": "calls", "value": [{"name": "f"}, {"name": "f"}, {"name": "f"}], "order": "any"}, false],
        [{"op": "calls", "value": [{"name": "f", "args": {"a": 2}}], "order": "subsequence"}, true],
        [{"op": "calls", "value": [{"name": "f"}]}, false],
        [{"op": "calls", "value": []}, false],
        [{"any": [{"path": "output.no", "op": "equals", "value": 1}, {"path": "text", "op": "length", "value": 5}]}, true],
        [{"any": [{"path": "output.no", "op": "equals", "value": 1}, {"path": "text", "op": "length", "value": 4}]}, null],
        [{"all": [{"path": "output.n", "op": "exists"}, {"path": "text", "op": "length", "value": 4}]}, false],
    ]);
    for row in rows.as_array().unwrap() {
        let mut spec = row[0].clone();
        assert_eq!(check(&spec).unwrap().findings.is_empty(), row[1] == true, "{row}");
        spec["not"] = true.into();
        if spec["op"] == "calls" && spec["order"].is_null() {
            spec["order"] = "exact".into();
        }
        assert_eq!(check(&spec).unwrap().findings.is_empty(), row[1] == false, "not {row}");
    }
}

#[test]
fn a_check_that_makes_no_sense_is_refused() {
    let specs = json!([
        {"path": "text", "op": "oneOf", "value": "a"},
        {"path": "text", "op": "oneOf", "value": []},
        {"path": "text", "op": "regex", "value": "(a"},
        {"path": "text", "op": "regex", "value": "/^x/i", "not": true},
        {"path": "text", "op": "regex", "value": "/sorry/"},
        {"path": "text", "op": "regex", "value": "\u{8}word\u{8}"},
        {"path": "output.a", "op": "exists", "value": false},
        {"path": "output.a", "op": "absent", "value": "x"},
        {"path": "text", "op": "numericRange", "value": {}},
        {"path": "text", "op": "numericRange", "value": {"minimum": 1}},
        {"path": "text", "op": "length", "value": {"min": 2, "max": 1}},
        {"path": "text", "op": "approx", "value": 1},
        {"path": "text", "op": "equals", "value": 1, "tolerance": 1},
        {"path": "output", "op": "subset", "value": {}},
        {"path": "fare", "op": "exists"},
        {"path": "output.rows[*]", "op": "equals"},
        {"op": "calls", "value": [], "order": "any"},
        {"op": "calls", "value": [{"name": "f", "arguments": {}}]},
        {"op": "judge"},
        {"op": "judge", "value": "Names ${city}."},
        {"op": "similar", "value": "a", "threshold": 80},
        {"all": []},
        {},
    ]);
    specs.as_array().unwrap().iter().for_each(|spec| assert!(check(spec).is_err(), "{spec}"));
    for pattern in ["/", "[/]api/", "/api/v2", r"\bword\b"] {
        assert!(check(&json!({"path": "text", "op": "regex", "value": pattern})).is_ok(), "{pattern}");
    }
}

#[test]
fn a_question_is_asked_only_where_its_answer_matters() {
    let judge = json!({"op": "judge", "value": "Names ${input.city}."});
    let [holds, fails] = [5, 4].map(|length| json!({"path": "text", "op": "length", "value": length}));
    let asks = |checks: Value| grade(json!({ "checks": checks }), &[]).unwrap().question;
    assert_eq!(asks(json!([judge, fails])), None);
    assert_eq!(asks(json!([{"any": [judge, holds]}])), None);
    assert_eq!(asks(json!([judge, {"op": "custom", "value": "f"}])).unwrap().op, Op::Custom);
    let question = asks(json!([holds, {"any": [judge, fails]}])).unwrap();
    assert_eq!(question.operand, "Names Oslo.");
    for holds in [true, false] {
        let answers = [(question.clone(), Answer::Verdict { holds, reason: String::new() })];
        let grade = grade(json!({"checks": [{"any": [judge, fails]}]}), &answers).unwrap();
        assert_eq!((grade.findings.is_empty(), grade.question), (holds, None));
    }
}
