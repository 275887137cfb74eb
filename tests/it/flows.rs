//! Suites that run through a flow file.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, Provider, case, case_expecting, chat_reply, statuses, steady, wrong};

const OPENING: &str = "steps:\n  - system: \"${prompt}\"\n  - user: \"${input}\"\n";

fn with_flow(project: Project, flow: &str) -> Project {
    project.write("evals/flow.yaml", flow);
    project.set("/suites/0/flowPath", json!("evals/flow.yaml"));
    project
}

fn flow(cases: &[Value], steps: &str) -> Project {
    with_flow(Project::new(cases), &format!("{OPENING}{steps}"))
}

/// A model that numbers its replies, and gives JSON where it is asked for a schema.
fn counting() -> Provider {
    Provider::new(|request, earlier| {
        let text = match request.body["response_format"].is_null() {
            true => format!("reply {}{}", earlier.len() + 1, "!".repeat(earlier.len())),
            false => r#"{"resolved": true}"#.to_owned(),
        };
        chat_reply(json!({"role": "assistant", "content": text}), "stop")
    })
}

#[test]
fn the_manuals_flow_runs_and_its_transcript_is_kept() {
    let text = include_str!("../../docs/flows.md").split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let input = json!({"tier": "vip", "turns": ["Where is order 7?", "Thanks ${shop}"]});
    let project = Project::at(counting(), &[case_expecting("a", input, json!({"resolved": true}))]).with_fare_tool();
    let project = with_flow(project, &text.replace("find_order", "lookup").replace("repetitions: 2", "repetitions: 1"));
    project.write("evals/outcome.schema.json", r#"{"type": "object"}"#);
    let report = project.run("");
    assert_eq!((statuses(&report), &report["summary"]["calls"]), (vec!["pass"], &json!(4)));
    assert_snapshot!(project.call("show a"));
}

#[test]
fn what_is_rejected_or_not_kept_is_shown_and_paid_for() {
    let steps =
        "  - assistant: {llm: {}, validate: {regex: '2', instruction: 'Try harder, ${input.id}.'}, maxAttempts: 2}
  - parallel: {sources: [{llm: {}}, short], strategy: best, score: shortest}
  - loop: {while: true, maxIterations: 1, steps: [{set: {seen: '${iteration}'}}]}
output: last.content";
    let project = with_flow(
        Project::at(counting(), &[case_expecting("a", json!({}), json!("short"))]),
        &format!("{OPENING}{steps}"),
    );
    assert_eq!(project.run("")["summary"]["usage"]["total_tokens"], 360);
    assert_snapshot!(project.call("show a"));
}

#[test]
fn a_simulated_user_has_its_own_model_and_words_and_no_tools() {
    let steps = "  - assistant:\n  - user: {llm: {model: actor, instructions: 'You are ${input.id}.', temperature: 1}}\n  - assistant:\n";
    let project = flow(&[steady("ada")], steps).with_fare_tool();
    project.set("/providers/local/params", json!({"temperature": 0}));
    assert_eq!(statuses(&project.run("")), ["pass"]);
    let requests = project.provider.requests();
    let (actor, after) = (&requests[1].body, &requests[2].body);
    assert_eq!(
        json!([actor["model"], actor["temperature"], actor["tools"], actor["messages"][0]["content"]]),
        json!(["actor", 1.0, null, "You are ada."])
    );
    assert_eq!(json!([after["model"], after["temperature"], after["messages"][3]["role"]]), json!(["m", 0, "user"]));
}

#[test]
fn values_keep_their_types_and_conditions_read_the_run() {
    let steps = "  - assistant:
  - set: {all: '${input.call}', words: 'x ${input.call}', answer: '${last.json.fare}', plain: no, zip: 00420}
  - if:
      when:
        all:
          - {path: 'toolCalls[*].name', op: equals, value: LOOKUP, ignoreCase: true}
          - any: [{path: vars.answer, op: absent}, {path: toolCalls.0.result.fare, op: equals, value: '${answer}'}]
      then: [{set: {result: ['${all}', '${words}', '${plain}', '${zip}']}}]
      else: [{set: {result: null}}]
output: vars.result";
    let expected = json!([["flex"], "x [\"flex\"]", "no", "00420"]);
    let project = flow(&[case_expecting("a", json!({"call": ["flex"]}), expected.clone())], steps).with_fare_tool();
    assert_eq!(project.run("")["cases"][0]["output"], expected);
}

#[test]
fn the_prompt_is_expanded_once_and_checked_before_any_call() {
    let project = flow(&[steady("${input}")], "  - assistant:\nvars: {shop: Acme}");
    project.write("prompts/p/v1.0.0.md", "${shop} serves ${input.id}; $${x}");
    project.run("");
    assert_eq!(project.provider.requests()[0].body["messages"][0]["content"], "Acme serves ${input}; ${x}");
    project.write("prompts/p/v1.0.0.md", "Hello.\nYou work for ${shpo}.");
    project.call("run").exits(2).complains("prompts/p/v1.0.0.md:2: there is no variable `shpo`");
    assert_eq!(project.provider.calls(), 1);
}

#[test]
fn every_mistake_is_named_with_its_line() {
    let misspelt = "  - asistant: {llm: {}}
  - loop:
      maxIteration: 3
      steps:
        - user: 7
  - parallel: {sources: [{llm: {}}], strategy: bets}
";
    let senseless = "  - user: {cli: {}}
  - assistant: {llm: {}, validate: {regex: '(a'}, maxAttempts: 0}
  - user: 'Hello ${inptu} ${'
    assistant: Hi
  - if:
      when: {path: input.tier, op: equals}
      then: [{user: '${tire}'}]
  - structured: {schema: nowhere.json}
  - user: {list: [], seed: 1}
output: last.text
";
    let outputs = [
        misspelt,
        senseless,
        "  - assistant: {llm: {tools: [lokup], provider: nobody}}",
        "  - user: a: b",
        "  - assistant: Hi",
    ]
    .map(|steps| {
        let project = flow(&[steady("a")], steps).with_fare_tool();
        project.call("doctor").exits(2).complains("evals/flow.yaml:");
        let output = project.call("run").exits(2);
        assert_eq!(project.provider.calls(), 0);
        output.stderr
    });
    assert_snapshot!(outputs.join("\n"));
}

#[test]
fn a_flow_as_people_save_it_reads_the_same() {
    let project = flow(&[steady("a")], "");
    let text = format!("# é\n---\n{OPENING}  - &ask {{assistant: {{llm: }}}}\n  - user: again\n  - *ask\n\n")
        .replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16] {
        project.write("evals/flow.yaml", bytes);
        assert_eq!(project.run("")["summary"]["calls"], 2);
    }
    project.write("evals/flow.yaml", text.replace("user: again", "usr: again"));
    project.call("run").exits(2).complains("evals/flow.yaml:7: `usr`");
}

#[test]
fn nothing_in_a_flow_is_without_a_bound() {
    let levels =
        (1..12).map(|level| format!("  l{level}: &l{level} [{}]\n", vec![format!("*l{}", level - 1); 9].join(", ")));
    let bomb = format!("  - assistant:\nvars:\n  l0: &l0 [x]\n{}", levels.collect::<String>());
    flow(&[steady("a")], &bomb).call("run").exits(2).complains("evals/flow.yaml").complains("limit");
    flow(&[steady("a")], &format!("  - set: {{a: {}{}}}", "[".repeat(500), "]".repeat(500)))
        .call("run")
        .exits(2)
        .complains("limit");
    let nested = |step: &str| {
        format!(
            "  - assistant:\n  - set: {{x: a}}\n  - loop: {{maxIterations: 1000, steps: [{{loop: {{steps: [{step}]}}}}]}}"
        )
    };
    for (step, limit) in [
        ("{user: hi}", "limit of 10000 steps"),
        ("{parallel: {sources: [{literal: hi, repetitions: 32}]}}", "limit of 10000 steps"),
        ("{assistant: {llm: {}}}", "limit of 200 model calls"),
        ("{set: {x: '${x}${x}'}}", "bytes of expanded text"),
        ("{set: {x: ['${x}']}}", "limit of 100 levels"),
    ] {
        flow(&[steady("a")], &nested(step)).call("run").exits(0).says(limit).says("1 error");
    }
}

#[test]
fn a_value_that_one_case_lacks_spoils_that_case() {
    let project =
        flow(&[steady("a"), case("b", json!({"name": "Bo"}))], "  - user: 'I am ${input.name}'\n  - assistant:");
    project.call("run --out out.json").exits(0).says("there is no value at `input.name`");
    assert_eq!(statuses(&project.json("out.json")), ["error", "pass"]);
}

#[test]
fn a_flow_with_chance_and_parallel_sources_replays_exactly() {
    let steps = "  - user: {random: [a, b, c, d, e, f, g]}\n  - parallel: {sources: [{llm: {}, repetitions: 4}]}\n  - user: {llm: {model: actor}}\n  - assistant:";
    let project = with_flow(Project::at(counting(), &[steady("a"), steady("b")]), &format!("{OPENING}{steps}"));
    let messages = |report: Value| [0, 1].map(|case| report["cases"][case]["samples"][0]["messages"].clone());
    let recorded = messages(project.run("--record"));
    assert_eq!((messages(project.run("--replay")), project.provider.calls()), (recorded, 12));
}

#[test]
fn the_gate_sees_an_edit_to_the_flow_or_to_its_schema() {
    let project =
        flow(&[case("a", json!({"when": {"EDIT": {"say": wrong()}}}))], "  - structured: {schema: shape.json}");
    project.write("evals/shape.json", r#"{"type": "object"}"#);
    project.call("baseline save --out base.json").exits(0);
    project.commit();
    let original = project.read("evals/flow.yaml");
    project.write("evals/flow.yaml", original.replace("${prompt}", "${prompt} EDIT"));
    for against in ["--base main", "--baseline base.json"] {
        project.call(&format!("ci {against}")).exits(1).says("regressed  a").says("the flow was edited");
    }
    project.write("evals/flow.yaml", original);
    project.write("evals/shape.json", r#"{"type": "array"}"#);
    project.call("ci --base main").exits(1).says("does not fit the schema");
}

#[test]
fn the_schema_for_editors_takes_the_manuals_flow_and_refuses_a_slip() {
    let project = Project::empty();
    project.call("init").exits(0);
    assert_eq!(project.read("promptmgr.flow.schema.json"), include_str!("../../promptmgr.flow.schema.json"));
    let schema = jsonschema::validator_for(&project.json("promptmgr.flow.schema.json")).unwrap();
    let text = include_str!("../../docs/flows.md").split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let is_valid = |text: &str| schema.is_valid(&serde_saphyr::from_str::<Value>(text).unwrap());
    assert!(
        is_valid(text)
            && is_valid(&project.read("evals/seat-desk/flow.yaml"))
            && !is_valid(&text.replace("assistant", "asistant"))
    );
}

#[test]
fn a_scenarios_answer_is_graded_and_its_user_sees_only_the_talk() {
    let provider = Provider::new(|request, earlier| {
        let call = |name: &str, arguments: Value| {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            json!({"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]})
        };
        let message = match earlier.len() {
            _ if request.body["model"] == "actor" => {
                json!({"role": "assistant", "content": format!("answer {}", earlier.len())})
            }
            0 | 2 => call("ask_user", json!({"prompt": format!("question {}", earlier.len())})),
            4 => json!({"role": "assistant", "content": r#"{"fare": "FLEX"}"#}),
            _ => call("check_goal", json!({"reasoning": "", "is_satisfied": true})),
        };
        chat_reply(message, "stop")
    });
    let text = "steps:
  - scenario:
      system: ${prompt}
      userSource: {llm: {model: actor, instructions: 'It said ${last.content}'}}
      steps: [{goal: One, allowInteraction: true}, {goal: SECRET, allowInteraction: true}, Answer]";
    let project = with_flow(Project::at(provider, &[steady("a")]), text);
    assert_eq!(statuses(&project.run("")), ["pass"]);
    let seen = project.provider.requests()[3].body["messages"].clone();
    let seen: Vec<_> = seen.as_array().unwrap().iter().map(|message| message["content"].as_str().unwrap()).collect();
    assert_eq!(seen, ["It said question 0", "question 0", "answer 1", "question 2"]);
}

#[test]
fn the_limit_on_tool_calls_is_for_the_whole_case() {
    let project = flow(&[case("a", json!({"call": ["flex"]}))], "  - parallel: {sources: [{llm: {}}]}\n  - subroutine: {isolatedContext: true, steps: [{system: s}, {user: '{\"call\": [\"a\"]}'}, {assistant: }]}").with_fare_tool();
    project.set("/toolRunner/maxToolCallsPerCase", json!(1));
    project.call("run").says("more tool calls than the limit of 1");
}

#[test]
fn editing_one_step_changes_no_random_draw() {
    let cases: Vec<_> = (0..8).map(|number| steady(&number.to_string())).collect();
    let draws = |before: &str| {
        let report = flow(&cases, &format!("{before}  - user: {{random: [a, b, c, d]}}\n  - assistant:")).run("");
        (0..8).map(|case| report["cases"][case]["samples"][0]["messages"][2]["content"].to_string()).collect::<Vec<_>>()
    };
    let first = draws("");
    assert!(first == draws("  - set: {x: 1}\n") && first.iter().any(|draw| *draw != first[0]));
}

#[test]
fn a_parallel_source_that_is_down_is_no_evidence_and_replays() {
    let provider = Provider::new(|request, _| match request.body["model"].as_str() {
        Some("m") => crate::support::Reply::json(503, json!({"error": {"message": "down"}})),
        _ => chat_reply(json!({"role": "assistant", "content": r#"{"fare": "BASIC"}"#}), "stop"),
    });
    let cases = [steady("a"), case_expecting("b", json!({}), wrong())];
    let project = with_flow(
        Project::at(provider, &cases),
        &format!("{OPENING}  - parallel: {{sources: [{{llm: }}, {{llm: {{model: weak}}}}]}}"),
    );
    for flags in ["--record", "--replay"] {
        project
            .call(&format!("run {flags}"))
            .exits(0)
            .says("1 of 2 passed (50%), 1 lost to an outage, 2 with warnings");
    }
}

#[test]
fn one_model_under_two_names_replays() {
    let steps = "  - subroutine: {retainMessages: false, steps: [{assistant: }]}\n  - assistant: {llm: {model: m}}";
    let project = with_flow(Project::at(counting(), &[steady("a")]), &format!("{OPENING}{steps}"));
    let messages = |flags| project.run(flags)["cases"][0]["samples"][0]["messages"].clone();
    assert_eq!(messages("--record"), messages("--replay"));
}

#[test]
fn slips_that_would_only_show_after_a_call_are_refused() {
    for (step, cause) in [
        ("assistant: llm", "would be the text `llm`"),
        ("user: ${last.contnet}", "did you mean `content`?"),
        ("if: {when: {path: toolCalls.0.nmae, op: exists}, then: []}", "no `nmae` in `toolCalls`"),
        ("user: {literal: a, validate: {keyword: []}}", "has no words"),
        ("subroutine: {isolatedContext: true, steps: [{user: '${input}'}]}", "in an isolated subroutine"),
    ] {
        flow(&[steady("a")], &format!("  - assistant:\n  - {step}"))
            .call("run")
            .exits(2)
            .complains("flow.yaml:5")
            .complains(cause);
    }
}
