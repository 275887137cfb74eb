//! Anthropic's prompt cache: what is marked, which request goes first, and what that saves.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use promptmgr::model::Api;
use serde_json::{Value, json};

use crate::support::apis::{body_saying, calling, refusal};
use crate::support::{Project, Provider, Reply, Request, statuses, steady};

const LATENCY: Duration = Duration::from_millis(150);

/// Caches a marked system prompt of 1,000 tokens, which can be read once the reply that wrote it has gone out.
fn anthropic() -> Provider {
    let entries = Mutex::new(Vec::<(Value, Instant)>::new());
    Provider::new(move |request, _| {
        let (system, mut entries) = (&request.body["system"], entries.lock().unwrap());
        let control = &system[0]["cache_control"];
        let mut usage = json!({"input_tokens": 10, "output_tokens": 0});
        if control.is_null() {
            usage["input_tokens"] = 1010.into();
        } else if entries.iter().any(|(prefix, ready)| prefix == system && *ready <= Instant::now()) {
            usage["cache_read_input_tokens"] = 1000.into();
        } else {
            entries.push((system.clone(), Instant::now() + LATENCY));
            usage["cache_creation_input_tokens"] = 1000.into();
            usage["cache_creation"][format!("ephemeral_{}_input_tokens", control["ttl"].as_str().unwrap_or("5m"))] =
                1000.into();
        }
        Reply { delay: LATENCY, ..answer_with(usage) }
    })
}

fn answer_with(usage: Value) -> Reply {
    let mut body = body_saying(Api::Anthropic, r#"{"fare": "FLEX"}"#);
    body["usage"] = usage;
    Reply::json(200, body)
}

fn rules() -> String {
    "Follow this rule. ".repeat(250)
}

/// A long prompt, whose 1,000 tokens cost a dollar.
fn project_at(provider: Provider, cases: usize) -> Project {
    let project = Project::at(provider, &(0..cases).map(|id| steady(&id.to_string())).collect::<Vec<_>>());
    project.set("/providers/local/api", json!("anthropic"));
    project
        .set("/providers/local/prices/m", json!({"input": 1000, "cachedInput": 100, "cacheWrite": 1250, "output": 0}));
    project.write("prompts/p/v1.0.0.md", rules());
    project
}

fn marks(request: &Request) -> usize {
    request.body.to_string().matches("cache_control").count()
}

#[test]
fn one_sample_writes_the_prompt_and_the_others_read_it() {
    let project = project_at(anthropic(), 10);
    project.call("run --concurrency 10 --out out.json").exits(0).says("$2.25").says("caching saved $7.85");
    let summary = &project.json("out.json")["summary"];
    assert_eq!([&summary["usage"]["cache_write_tokens"], &summary["usage"]["cached_input_tokens"]], [1000, 9000]);
    assert_eq!(summary["saved"]["cachingUsd"], 7.85);
    let block = json!({"type": "text", "text": rules(), "cache_control": {"type": "ephemeral"}});
    assert!(project.provider.requests().iter().all(|request| request.body["system"] == json!([block])));
}

#[test]
fn a_write_is_priced_by_its_lifetime() {
    let project = project_at(anthropic(), 1);
    project.call("run").exits(0).says("$1.26").says("caching added $0.25");
    project.set("/providers/local/promptCache", json!("1h"));
    project.call("run").exits(0).says("$2.01");

    let project = project_at(anthropic(), 1);
    project.set("/providers/local/promptCache", json!("1h"));
    project.set("/providers/local/prices/m/cacheWrite1h", json!(3000));
    project.call("run").exits(0).says("$3.01");
}

#[test]
fn without_a_price_the_tokens_are_shown() {
    let project = project_at(anthropic(), 3);
    project.set("/providers/local/prices", json!({}));
    project.call("run").exits(0).says("2,000 tokens read from the prompt cache");
}

#[test]
fn a_prompt_that_differs_for_each_case_is_not_paid_a_surcharge_for_long() {
    let project = project_at(anthropic(), 12);
    project.write("prompts/p/v1.0.0.md", format!("Case ${{input.id}}. {}", rules()));
    project.set("/suites/0/interpolate", json!(true));
    project.run("--concurrency 12");
    assert_eq!(project.provider.requests().iter().map(marks).sum::<usize>(), 2);
}

#[test]
fn nothing_is_marked_where_that_is_off_or_useless_or_the_users_own_business() {
    let changes: [fn(&Project); 3] = [
        |project| project.set("/providers/local/promptCache", json!("off")),
        |project| project.write("prompts/p/v1.0.0.md", "Name the fare."),
        |project| project.set("/suites/0/params", json!({"cache_control": {"type": "ephemeral"}})),
    ];
    for change in changes {
        let project = project_at(anthropic(), 2);
        change(&project);
        project.run("");
        assert!(project.provider.requests().iter().all(|request| request.body["system"].is_string()));
    }
}

#[test]
fn long_tools_and_examples_are_marked_too() {
    let project = project_at(anthropic(), 2);
    let tools = json!([{"name": "find", "description": rules(), "inputSchema": {"type": "object"}}]);
    project.write("tools.json", tools.to_string());
    let roles = ["system", "user", "assistant"];
    project.write("chat.json", json!(roles.map(|role| json!({"role": role, "content": "Words."}))).to_string());
    let suite = json!({
        "id": "s", "promptPath": "chat.json", "datasetPath": "evals/cases.jsonl", "modelByProvider": {"local": "m"},
        "toolsModule": "tools.json", "stopAtToolCall": true,
    });
    project.set("/suites/0", suite);
    project.run("");
    for request in project.provider.requests() {
        let places = ["/tools/0", "/system/0", "/messages/1/content/0"];
        assert!(places.iter().all(|place| request.body.pointer(&format!("{place}/cache_control")).is_some()));
        assert_eq!((marks(&request), request.body["messages"].as_array().unwrap().len()), (3, 3));
    }
}

#[test]
fn thinking_outlasts_the_marks_of_a_tool_loop() {
    let mut call: Value = serde_json::from_str(&calling(Api::Anthropic, json!({"label": "flex"})).body).unwrap();
    call["content"][0]["name"] = "lookup".into();
    call["content"].as_array_mut().unwrap().insert(0, json!({"type": "thinking", "thinking": "", "signature": "s"}));
    let provider = Provider::new(move |request, _| match request.body["messages"].as_array().unwrap().len() {
        1 => Reply::json(200, call.clone()),
        _ => answer_with(Value::Null),
    });
    let project = project_at(provider, 4).with_fare_tool();
    // The later cases' first turns go unmarked, and their second turns are marked.
    project.write("prompts/p/v1.0.0.md", format!("Case ${{input.id}}. {}", rules()));
    project.set("/suites/0/interpolate", json!(true));
    project.run("");
    let (first, second): (Vec<_>, Vec<_>) =
        project.provider.requests().into_iter().partition(|request| request.body["messages"][1].is_null());
    assert!(first.iter().map(marks).sum::<usize>() < second.iter().map(marks).sum::<usize>());
    assert!(second.iter().all(|request| request.body["messages"][1]["content"][0]["type"] == "thinking"));
}

#[test]
fn a_server_that_refuses_the_marks_is_asked_without_them() {
    let provider = Provider::new(|request, _| match marks(request) {
        0 => answer_with(Value::Null),
        _ => refusal(400, "system.0.cache_control: Extra inputs are not permitted"),
    });
    let project = project_at(provider, 5);
    project.call("run --fail-under 100").exits(0).complains("refuses `cache_control`");
    assert_eq!(project.provider.calls(), 6);
}

#[test]
fn a_recording_replays_whatever_the_marks_were() {
    for (when_recorded, when_replayed) in [("off", "5m"), ("1h", "off")] {
        let project = project_at(anthropic(), 2);
        project.set("/providers/local/promptCache", json!(when_recorded));
        project.run("--record");
        project.set("/providers/local/promptCache", json!(when_replayed));
        assert_eq!((statuses(&project.run("--replay")), project.provider.calls()), (vec!["pass"; 2], 2));
    }
}

#[test]
fn the_sample_that_writes_the_cache_is_no_rise_in_cost() {
    let project = project_at(anthropic(), 8);
    project.set("/suites/0/gate", json!({"maxCostIncrease": 0.05}));
    project.call("run").exits(0);
    project.commit();
    project.write("prompts/p/v1.1.0.md", rules() + "Please.");
    project.call("ci --base main").exits(0).says("$1.01 -> $1.01");
}
