//! Checks on a case and in the assertions, and those that ask a judge, an embedding model or a function.

use serde_json::{Value, json};

use crate::support::{Project, Provider, Reply, case, chat_reply, statuses, wrong};

fn checked(id: &str, script: Value, checks: Value) -> Value {
    let mut case = case(id, script);
    case["checks"] = checks;
    case
}

fn outcomes(report: &Value) -> Vec<&str> {
    report["cases"].as_array().unwrap().iter().map(|case| case["samples"][0]["outcome"].as_str().unwrap()).collect()
}

#[test]
fn a_failed_check_says_what_it_wanted() {
    let say = json!({"say": {"fare": "FLEX", "total": 10.2, "items": [{"qty": 1}, {"qty": 0}]}, "call": ["a", "b"]});
    let checks = json!([
        {"path": "output.items[*].qty", "op": "numericRange", "value": {"min": 1}},
        {"path": "output.total", "op": "approx", "value": 10, "tolerance": 0.1},
        {"path": "text", "op": "contains", "value": "flex", "ignoreCase": true, "not": true},
        {"path": "output.gone", "op": "equals", "value": 1, "not": true},
        {"op": "calls", "value": [{"name": "lookup", "args": {"label": "b"}}]},
        {"any": [{"path": "messages", "op": "length", "value": 2}, {"path": "usage.total_tokens", "op": "numericRange", "value": {"max": 100}}]},
        {"path": "costUsd", "op": "numericRange", "value": {"max": 3}},
    ]);
    let project = Project::new(&[checked("a", say, checks)]).with_fare_tool();
    project.set_checks("assertions", json!({"checks": [{"path": "output.fare", "op": "equals"}]}));
    project.call("run").exits(2).complains("the price of `local/m` is not known");
    project.set_price("m", 1.0);
    insta::assert_snapshot!(project.call("run --out out.json").exits(0));
}

#[test]
fn what_checks_lack_is_named_before_any_call() {
    let project = Project::new(&[
        checked("a", json!({}), json!([{"op": "judge", "value": "Names ${expected.city}."}])),
        checked("b", json!({}), json!([{"op": "custom", "value": "isPolite"}, {"op": "similar", "value": "hello"}])),
        checked("c", json!({}), json!([{"path": "fare", "op": "exists"}])),
        json!({"caseId": "d", "input": "x", "expected": 1, "check": [], "toolResults": {"lokup": 1}, "attachments": ["no.png"]}),
    ])
    .with_fare_tool();
    insta::assert_snapshot!(project.call("run").exits(2));
    assert_eq!(project.provider.calls(), 0);
}

/// Its reply is what follows `JUDGE:` in the rubric.
fn with_judge(project: &Project) -> Provider {
    let judge = Provider::new(|request, _| {
        let text = |index: usize| request.body["messages"][index]["content"].as_str().unwrap();
        let content = match text(0).split_once("JUDGE:").unwrap().1 {
            "down" => return Reply::raw(503, "down"),
            "echo" => serde_json::from_str::<Value>(text(1)).unwrap()["text"].clone(),
            reply => reply.into(),
        };
        chat_reply(json!({"role": "assistant", "content": content}), "stop")
    });
    project.add_provider("judge", "openai-chat", &judge);
    project.set("/providers/judge/prices", json!({"j": {"input": 100, "output": 0}}));
    project.set("/suites/0/judge", json!({"provider": "judge", "model": "j"}));
    judge
}

fn judged(reply: &str, not: bool) -> Value {
    json!([{"op": "judge", "value": format!("Is about ${{input.id}}. JUDGE:{reply}"), "not": not}])
}

#[test]
fn a_judge_fails_openly() {
    let (yes, no) = (r#"{"reason": "It is.", "pass": true}"#, r#"{"reason": "It is rude.", "pass": false}"#);
    let mut posing = checked("posing", json!({"say": yes}), judged("echo", false));
    posing.as_object_mut().unwrap().remove("expected");
    let project = Project::new(&[
        checked("yes", json!({}), judged(yes, false)),
        checked("no", json!({}), judged(no, false)),
        checked("not-no", json!({}), judged(no, true)),
        checked("prose", json!({}), judged(&format!("It says ```{yes}```, but no."), false)),
        checked("untyped", json!({}), judged(r#"{"pass": "false"}"#, true)),
        posing,
        checked("down", json!({}), judged("down", true)),
        checked("not-asked", json!({"say": wrong()}), judged(yes, false)),
    ]);
    let judge = with_judge(&project);
    insta::assert_snapshot!(project.call("run --out out.json").exits(0));
    let report = project.json("out.json");
    assert_eq!(outcomes(&report), ["pass", "fail", "pass", "error", "error", "error", "no-evidence", "fail"]);
    assert_eq!(
        (judge.calls(), &report["summary"]["calls"], &report["summary"]["grading"]["costUsd"]),
        (7, &json!(8), &json!(0.06))
    );
    assert!(
        judge
            .requests()
            .iter()
            .any(|request| request.body["messages"][0]["content"].as_str().unwrap().contains("Is about yes."))
    );
    project.call("show yes").exits(0).says("yes: It is.").says("grading took 1 call, $0.010");
}

#[test]
fn a_judge_is_recorded_and_cached_with_the_rest() {
    let project = Project::new(&[checked("a", json!({}), judged(r#"{"pass": true}"#, false))]);
    let judge = with_judge(&project);
    for flag in ["--record", "--replay", "--cache", "--cache"] {
        assert_eq!(statuses(&project.run(flag)), ["pass"]);
    }
    assert_eq!((project.provider.calls(), judge.calls()), (2, 2));
}

#[test]
fn similar_asks_for_embeddings_in_each_apis_shape() {
    let embedder = Provider::new(|request, _| {
        Reply::json(
            200,
            match request.path.as_str() {
                "/v1/embeddings" => {
                    json!({"data": [{"index": 1, "embedding": [1, 0]}, {"index": 0, "embedding": [3, 4]}]})
                }
                "/v1/models/e:batchEmbedContents" => json!({"embeddings": [{"values": [3, 4]}, {"values": [1, 0]}]}),
                other => panic!("{other}"),
            },
        )
    });
    let near = |id: &str, threshold: f64| json!({"caseId": id, "input": {"say": "Hello"}, "expected": "Hi", "checks": [{"op": "similar", "threshold": threshold}]});
    let project = Project::new(&[near("near", 0.6), near("far", 0.61)]);
    project.set("/suites/0/embeddings", json!({"provider": "vectors", "model": "e"}));
    for api in ["openai-responses", "gemini"] {
        project.add_provider("vectors", api, &embedder);
        project.call("run --out out.json").exits(0).says("has a similarity of 0.600");
        assert_eq!(statuses(&project.json("out.json")), ["pass", "fail"]);
    }
    let requests = embedder.requests();
    assert_eq!(requests[0].body, json!({"model": "e", "input": ["Hello", "Hi"]}));
    assert_eq!(requests[2].body["requests"][1], json!({"model": "models/e", "content": {"parts": [{"text": "Hi"}]}}));
}

#[test]
fn a_custom_check_has_to_give_a_verdict() {
    let names = ["same", "reasoned", "vague", "throws"];
    let project = Project::new(
        &names.map(|name| checked(name, json!({}), json!([{"op": "custom", "value": name, "not": name == "throws"}]))),
    );
    project.write(
        "checks.mjs",
        "export const checks = {
            same: async (output, { expected, input, rawCaseId }) => output.fare === expected.fare && input.id === rawCaseId,
            reasoned: () => ({ pass: false, reason: 'too dear' }),
            vague: () => 'yes',
            throws() { throw new Error('oops'); },
        };",
    );
    project.set("/suites/0/toolsModule", json!("checks.mjs"));
    project.call("run --out out.json").exits(0).says("does not meet `reasoned`: too dear").says("oops");
    assert_eq!(outcomes(&project.json("out.json")), ["pass", "fail", "error", "error"]);
    assert!(project.provider.requests()[0].body.get("tools").is_none());
}

#[test]
fn no_check_passes_what_it_never_tested() {
    let with = |id: &str, say: Value, expected: Value, check: Value| json!({"caseId": id, "input": {"say": say}, "expected": expected, "checks": [check]});
    let near = json!({"path": "output.total", "op": "approx", "tolerance": 0.5});
    let absent = |path: &str| json!({"path": path, "op": "absent"});
    let project = Project::new(&[
        with("rest-equal", json!({"fare": "FLEX", "total": 10.1}), json!({"fare": "FLEX", "total": 10}), near.clone()),
        with("rest-differs", json!({"fare": "BASIC", "total": 10.1}), json!({"fare": "FLEX", "total": 10}), near),
    ]);
    assert_eq!(statuses(&project.run("")), ["pass", "fail"]);

    project.set_checks("assertions", json!({}));
    project.set_cases(&[
        with("prose-all", json!("No."), json!({}), json!({"all": [absent("output.a"), absent("output.b")]})),
        with("prose-any", json!("No."), json!({}), json!({"any": [absent("output.a"), absent("output.b")]})),
        with("no-list", json!({"items": "none"}), json!({}), absent("output.items[*].error")),
        with(
            "inner",
            json!({"o": [{"i": [1]}, {"i": []}]}),
            json!({}),
            json!({"path": "output.o[*].i[*]", "op": "exists"}),
        ),
        with(
            "objects",
            json!({"o": [{"a": "x"}]}),
            json!({}),
            json!({"path": "output.o", "op": "contains", "value": "x", "not": true}),
        ),
    ]);
    assert_eq!(statuses(&project.run("")), ["fail"; 5]);

    let refusals = [
        (json!({"op": "calls", "value": [{"name": "lookup"}], "not": true}), "needs an `order`"),
        (json!({"path": "toolCalls", "op": "contains", "value": "lookup", "not": true}), "use the op `calls`"),
        (json!({"path": "output.word", "op": "contains"}), "holds of any text"),
    ];
    for (check, words) in refusals {
        project.set_cases(&[with("a", json!({}), json!({"word": ""}), check)]);
        project.call("run").exits(2).complains(words);
    }
    project.set_cases(&[with(
        "a",
        json!({}),
        json!({}),
        json!({"op": "calls", "value": [{"name": "lokup"}], "not": true, "order": "any"}),
    )]);
    project.with_fare_tool().call("run").complains("did you mean `lookup`?");
}

#[test]
fn a_judge_that_fails_costs_no_answer_twice() {
    let cases = ["a", "b"].map(|id| checked(id, json!({}), json!([{"op": "judge", "value": "Is fine."}])));
    let verdict = |text: &str| chat_reply(json!({ "content": text }), "stop");
    let faults = [
        Reply::json(401, json!({})),
        Reply::json(503, json!({})),
        verdict(r#"{"pass": false, "reason": "", "pass": true}"#),
    ];
    for (fault, flag) in faults.iter().flat_map(|fault| [(fault, "--resume"), (fault, "--cache")]) {
        let (project, judge) =
            (Project::new(&cases), Provider::replying(vec![fault.clone(), verdict(r#"{"pass": true}"#)]));
        project.add_provider("judge", "openai-chat", &judge);
        project.set("/suites/0/judge", json!({"provider": "judge", "model": "j"}));
        project.call("run --cache --concurrency 1 --out out.json");
        assert_eq!(statuses(&project.json("out.json"))[0], "error");
        assert_eq!(statuses(&project.run(flag)), ["pass", "pass"]);
        assert_eq!((project.provider.calls(), judge.calls()), (2, 3));
    }
}
