//! An app's calls to models, which come through the proxy.

use promptmgr::model::Api;
use serde_json::{Value, json};

use crate::support::apis::{APIS, calling, saying};
use crate::support::app::FORMS;
use crate::support::{
    KEY, Project, Provider, Reply, breaking, case, case_expecting, chat_reply, standings, statuses, steady,
};

const RECORDING: &str = "evals/recordings/s/local.jsonl";

fn flex() -> Reply {
    chat_reply(json!({"role": "assistant", "content": r#"{"fare": "FLEX"}"#}), "stop")
}

/// The scripted model, and embeddings of ten tokens.
fn with_embeddings() -> Provider {
    let vector = json!({"data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 10}});
    Provider::new(
        move |request, _| if request.path.ends_with("embeddings") { Reply::json(200, vector.clone()) } else { flex() },
    )
}

#[test]
fn calls_are_counted_priced_recorded_and_replayed_without_a_key() {
    for form in FORMS {
        let project = Project::of_app(form, &[steady("a"), steady("b")]);
        project.set_price("m", 0.25);
        let summary = &project.run("--record")["summary"];
        assert_eq!([&summary["pass"], &summary["calls"], &summary["costUsd"]], [&json!(2), &json!(2), &json!(0.5)]);
        assert!(
            project.provider.requests().iter().all(|sent| sent.headers["authorization"] == format!("Bearer {KEY}"))
        );
        assert!(!project.read(RECORDING).contains(KEY));
        project.remove(".env");
        project.call("run --replay --fail-under 100").exits(0);
        assert_eq!(project.provider.calls(), 2);
        project.call("run").exits(2).complains("the provider `local` has no key");
    }
}

#[test]
fn each_call_belongs_to_its_own_sample_also_when_several_are_made_at_once() {
    let by_number = Provider::new(|request, _| {
        let case: Value = serde_json::from_str(request.body["messages"][1]["content"].as_str().unwrap()).unwrap();
        let mut reply: Value = serde_json::from_str(&flex().body).unwrap();
        reply["usage"]["prompt_tokens"] = case["number"].clone();
        Reply::json(200, reply)
    });
    let cases: Vec<_> = (1..=12).map(|number| case(&format!("c{number}"), json!({"number": number}))).collect();
    let project = Project::of_app_at(by_number, "function", &cases);
    let at_once = "return list(ThreadPoolExecutor(3).map(lambda _: ask(RULES, case), range(3)))[0]";
    project.set_app("from concurrent.futures import ThreadPoolExecutor", at_once);
    let report = project.run("--concurrency 4");
    let tokens: Vec<_> =
        report["cases"].as_array().unwrap().iter().map(|case| case["usage"]["input_tokens"].clone()).collect();
    assert_eq!(tokens, (1..=12).map(|number| json!(3 * number)).collect::<Vec<_>>());
}

#[test]
fn every_api_is_read_for_checks_and_shown_in_order() {
    let tool_result = r#"{"fare": "FLEX"}"#;
    for api in APIS {
        let (base, route, first, more) = match api {
            Api::OpenAiChat => (
                "OPENAI_BASE_URL",
                "/chat/completions",
                json!({"model": "m", "messages": [{"role": "user", "content": "Fare?"}]}),
                "said = reply['choices'][0]['message']\nbody['messages'] += [said, {'role': 'tool', 'tool_call_id': said['tool_calls'][0]['id'], 'content': RESULT}]",
            ),
            Api::OpenAiResponses => (
                "OPENAI_API_BASE",
                "/responses",
                json!({"model": "m", "input": "Fare?"}),
                "body['input'] = [{'type': 'function_call_output', 'call_id': reply['output'][0]['call_id'], 'output': RESULT}]",
            ),
            Api::Anthropic => (
                "ANTHROPIC_BASE_URL",
                "/v1/messages",
                json!({"model": "m", "messages": [{"role": "user", "content": "Fare?"}]}),
                "body['messages'] += [{'role': 'assistant', 'content': reply['content']}, {'role': 'user', 'content': [{'type': 'tool_result', 'tool_use_id': reply['content'][0]['id'], 'content': RESULT}]}]",
            ),
            _ => (
                "GOOGLE_GEMINI_BASE_URL",
                "/v1beta/models/m:generateContent?key=stand-in",
                json!({"contents": [{"role": "user", "parts": [{"text": "Fare?"}]}]}),
                "body['contents'] += [reply['candidates'][0]['content'] | {'role': 'model'}, {'role': 'user', 'parts': [{'functionResponse': {'name': 'find', 'response': json.loads(RESULT)}}]}]",
            ),
        };
        let provider = Provider::replying(vec![calling(api, json!({"label": "x"})), saying(api, "It is FLEX.")]);
        let project = Project::of_app_at(provider, "function", &[case_expecting("a", json!({}), json!("done"))]);
        project.set("/providers/local/api", json!(api));
        let ask = format!("json.load(post('{route}', body, '{base}'))");
        project.set_app(
            &format!("RESULT = '{tool_result}'"),
            &format!("body = {first}\nreply = {ask}\n{more}\n{ask}\nreturn 'done'"),
        );
        let checks = json!([
            {"op": "calls", "value": [{"name": "find", "args": {"label": "x"}}]},
            {"path": "toolCalls.0.result.fare", "op": "equals", "value": "FLEX"},
            {"path": "messages.*.content", "op": "oneOf", "value": ["Fare?", "", r#"{"fare":"FLEX"}"#, "It is FLEX."]},
        ]);
        project.set_checks("assertions", json!({"checks": checks}));
        let report = project.run("");
        assert_eq!(statuses(&report), ["pass"], "{api:?}: {}", report["cases"][0]["errors"]);
        assert_eq!(report["cases"][0]["samples"][0]["messages"].as_array().unwrap().len(), 4, "{api:?}");
        let sent = &project.provider.requests()[0];
        assert_eq!((&sent.body, sent.path.contains("stand-in"), sent.path.matches("/v1").count()), (&first, false, 1));
        if api == Api::OpenAiChat {
            insta::assert_snapshot!(project.call("show a"));
        }
    }
}

#[test]
fn a_stream_is_passed_on_and_replayed_byte_for_byte() {
    let events = [
        json!({"model": "m-2027", "choices": [{"delta": {"content": "FL"}}]}),
        json!({"choices": [{"delta": {"content": "EX"}, "finish_reason": "stop"}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}),
    ];
    let stream = events.map(|event| format!("data: {event}\r\n\r\n")).concat() + ": ping\n\ndata: [DONE]\n\n";
    let reply = |body: &str| Reply { headers: vec![("content-type", "text/event-stream")], ..Reply::raw(200, body) };
    let broken = reply(stream.split_inclusive("\r\n\r\n").next().unwrap());
    let provider = Provider::replying(vec![reply(&stream), broken]);
    let project = Project::of_app_at(provider, "function", &[case_expecting("a", json!({}), json!([stream]))]);
    project.set_app("", "return [post('/chat/completions', {'model': 'm', 'stream': True}).read().decode()]");
    for flags in ["--record", "--replay"] {
        let report = project.run(flags);
        let sample = &report["cases"][0]["samples"][0];
        assert_eq!((&sample["outcome"], &sample["usage"]["total_tokens"]), (&json!("pass"), &json!(9)));
        assert_eq!(sample["messages"][0]["content"], "FLEX");
    }
    project.call("run").exits(3).complains("the stream broke off");
}

#[test]
fn an_outage_is_no_regression_whatever_the_app_makes_of_it() {
    let down = case("b", json!({"when": {"EDIT": {"status": 503}}}));
    for body in ["return ask(RULES, case)", "try:\n    return ask(RULES, case)\nexcept OSError:\n    return 'Sorry.'"] {
        let project = Project::of_app("function", &[steady("a"), down.clone()]);
        project.set_app("", body);
        project.commit();
        project.edit_rules();
        project.call("ci").exits(3);
    }
}

#[test]
fn an_outage_that_a_retry_got_past_excuses_nothing() {
    let wrong = chat_reply(json!({"content": "BASIC"}), "stop");
    let provider = || Provider::replying(vec![Reply::raw(503, "down"), wrong.clone()]);
    let project = Project::of_app_at(provider(), "function", &[steady("a")]);
    project.set("/providers/local/maxRetries", json!(1));
    assert_eq!(statuses(&project.run("")), ["fail"]);

    let project = Project::of_app_at(provider(), "function", &[steady("a")]);
    project.set_app("", "try:\n    return ask(RULES, case)\nexcept OSError:\n    return ask(RULES, case)");
    for flags in ["--record", "--replay"] {
        assert_eq!(statuses(&project.run(flags)), ["fail"]);
    }
}

#[test]
fn a_request_that_is_turned_down_is_a_regression_and_a_slow_model_is_no_hang() {
    let cases = [case("slow", json!({"delayMs": 5000})), case("b", json!({"when": {"EDIT": {"status": 400}}}))];
    let project = Project::of_app("function", &cases);
    project.set("/suites/0/app/timeoutMs", json!(3000));
    project.commit();
    project.edit_rules();
    project.call("ci").exits(1).says("1 regressed of 2").says("scripted fault");
}

#[test]
fn an_app_that_loops_meets_the_limit_even_if_it_ignores_the_refusal() {
    let project = Project::of_app("function", &[steady("loops"), steady("b")]);
    project.set_app("", "while case['id'] == 'loops':\n    try:\n        ask(RULES, case)\n    except OSError:\n        pass\nreturn ask(RULES, case)");
    project.set("/suites/0/app/maxCalls", json!(5));
    project.call("run").exits(0).says("more calls than the limit of 5").says("1 of 2 passed");
    assert_eq!(project.provider.calls(), 6);
}

#[test]
fn a_miss_shows_what_differs_and_stops_an_app_that_would_hide_it() {
    let project = Project::of_app("function", &[steady("a")]);
    project.set_app("", "try:\n    return ask(f'{RULES} Request {time.time_ns()}.', case)\nexcept OSError:\n    return {'fare': 'FLEX'}");
    project.run("--record");
    project.call("run --replay").exits(2).complains("`messages.0.content`").complains("`app.ignore`");
    project.set("/suites/0/app/ignore", json!([r"Request \d+"]));
    project.call("run --replay --fail-under 100").exits(0);
    project.run("--cache");
    project.run("--cache");
    assert_eq!(project.provider.calls(), 2);
    project.edit_rules();
    project.call("run --replay").exits(2).complains("Name the EDIT. [ignored]");
}

#[test]
fn calls_at_start_up_are_counted_and_recorded_but_belong_to_no_sample() {
    let project = Project::of_app_at(with_embeddings(), "function", &[steady("a"), steady("b")]);
    project.set_app("post('/embeddings', {'model': 'e', 'input': ['faq']})", "return ask(RULES, case)");
    for flags in ["--record --repeat 3", "--replay --repeat 3"] {
        let report = project.run(flags);
        assert_eq!([&report["summary"]["calls"], &report["summary"]["usage"]["input_tokens"]], [7, 610], "{flags}");
        assert_eq!(report["cases"][0]["samples"][0]["calls"], 1);
    }
    assert_eq!(project.provider.calls(), 7);
}

#[test]
fn documents_that_are_embedded_for_the_first_question_replay_for_any() {
    let project = Project::of_app_at(with_embeddings(), "function", &[steady("a"), steady("b")]);
    let lazy =
        "if not index:\n    index.append(post('/embeddings', {'model': 'e', 'input': 'faq'}))\nreturn ask(RULES, case)";
    project.set_app("index = []", lazy);
    project.run("--record --concurrency 1");
    project.call("run --replay --case b --fail-under 100").exits(0);
}

#[test]
fn an_app_that_goes_round_the_proxy_is_said_to_and_cannot_spend_a_budget_unseen() {
    let project = Project::of_app("function", &["a", "b", "c"].map(steady));
    project.set("/suites/0/app/env", json!({"OPENAI_BASE_URL": project.provider.url}));
    project
        .call("run --out out.json")
        .exits(0)
        .says("cost unknown")
        .complains("no call of `s` to a model came through");
    assert_eq!(project.json("out.json")["summary"]["costUsd"], Value::Null);
    for (earlier, flag) in ["--record", "--max-calls 100", "--max-cost 5", "--model other"].into_iter().enumerate() {
        project.call(&format!("run {flag}")).exits(2).complains("none came through the proxy");
        assert_eq!(project.provider.calls(), 4 + earlier, "{flag}");
    }
}

#[test]
fn a_crash_before_the_first_call_is_a_regression_also_under_a_flag_that_needs_the_proxy() {
    let project = Project::of_app("function", &["a", "b", "c", "d"].map(steady));
    project.commit();
    project.set_app("", "return 1 / 0 if case['id'] == 'a' else ask(RULES, case)");
    assert_eq!(standings(&project.call("ci --record --format json").exits(1).json()), ["regressed a"]);

    project.set_app("", "open('asked', 'a').write('.')\nreturn 1 / 0");
    project.call("run --max-calls 9").exits(2).complains("none came through").complains("ZeroDivisionError");
    assert_eq!(project.read("asked"), "...");
}

#[test]
fn a_call_that_the_app_gave_up_on_while_the_pace_held_it_back_is_no_evidence() {
    let project = Project::of_app("function", &[steady("a")]);
    project.set("/providers/local/requestsPerMinute", json!(20));
    project.set_app("import socket", "ask(RULES, case)\nsocket.setdefaulttimeout(0.2)\nreturn ask(RULES, case)");
    project.call("run").says("1 lost to an outage").says("`requestsPerMinute` had held back");
}

#[test]
fn answers_from_a_cache_that_only_the_work_tree_has_do_not_pass_a_change() {
    let project = Project::of_app("function", &[steady("a"), breaking("b")]);
    project.write(".gitignore", "out.json\npromptmanager-reports\n*.kept\n");
    let keeping = "path = Path(case['id'] + '.kept')\nif not path.exists():\n    path.write_text(ask(RULES, case))\nreturn path.read_text()";
    project.set_app("from pathlib import Path", keeping);
    project.commit();
    project.run("");
    project.edit_rules();
    project.call("ci").exits(3).complains("its answers may be from before this change");

    project.set_app("", "return {'fare': 'FLEX'}");
    project.set("/suites/0/app/reuse", json!(true));
    project.call("ci").exits(0);
}

#[test]
fn only_a_flag_swaps_the_model_so_that_a_change_of_it_in_code_is_seen() {
    let project = Project::of_app("function", &[steady("a"), breaking("b")]);
    project.set("/suites/0/modelByProvider", json!({"local": "m"}));
    project.commit();
    project.set_app("", "return ask(RULES, case, model='EDIT')");
    project.call("ci --provider local").exits(1);
    assert_eq!(statuses(&project.run("--model m")), ["pass", "pass"]);
    let comparison =
        project.call("compare --target local:m --target local:EDIT --repeat 1 --format json").exits(0).json();
    assert_eq!([0, 1].map(|column| comparison["columns"][column]["passRate"]["passed"].clone()), [2, 1]);

    project.add_provider("claude", "anthropic", &project.provider);
    project.call("run --provider claude --model c").exits(2).complains("`claude/c` is never asked");
}

#[test]
fn the_proxy_serves_only_its_own_app_and_never_hands_out_the_key() {
    let echo = Provider::new(|request, _| {
        let key = request.headers["authorization"].to_str().unwrap();
        if request.body["model"] == "bad" {
            Reply::json(400, json!({"error": {"message": key}}))
        } else {
            chat_reply(json!({"content": key}), "stop")
        }
    });
    let expected = json!({"statuses": [404, 404, 404], "sawKey": false});
    let project = Project::of_app_at(echo, "function", &[case_expecting("a", json!({}), expected)]);
    project.set("/suites/0/app/env", json!({"OWN": "${proxy.local}"}));
    let probing = "\
        import http.client\n\
        _, _, host, secret, _ = os.environ['OWN'].split('/', 4)\n\
        def send(path, model='m'):\n    \
            connection = http.client.HTTPConnection(host)\n    \
            connection.request('POST', path, json.dumps({'model': model}), {'authorization': 'Bearer own-key'})\n    \
            return connection.getresponse()\n\
        paths = ['/' + 'f' * 32 + '/local/v1/chat/completions', f'/{secret}/elsewhere/v1/models', f'/{secret}/local/v1/%2e%2e/admin']\n\
        seen = str(os.environ) + ''.join(send(f'/{secret}/local/v1/chat/completions', model).read().decode() for model in ['m', 'bad'])\n\
        return {'statuses': [send(path).status for path in paths], 'sawKey': 'sk-test' in seen}";
    project.set_app("", probing);
    let report = project.run("");
    assert_eq!(statuses(&report), ["pass"], "{}", report["cases"][0]["errors"]);
    assert_eq!(project.provider.calls(), 2);
}
