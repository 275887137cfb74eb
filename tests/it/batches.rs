//! `--batch`, against a strict stand-in for each vendor's batch API.

use std::process::{Command, Stdio};
use std::time::Duration;

use promptmgr::model::Api;
use serde_json::{Value, json};

use crate::support::apis::{APIS, refusal};
use crate::support::batches::{BatchApis, Fate};
use crate::support::{KEY, Project, Provider, breaking, case, case_expecting, statuses, steady, wait_until};

/// Each has an answer of its own, so that a reply which reaches the wrong sample fails it.
fn cases(count: usize, calls_a_tool: bool) -> Vec<Value> {
    let numbered = |number: usize| {
        let fare = format!("F{number}");
        let script = if calls_a_tool { json!({ "call": [fare] }) } else { json!({ "fare": fare }) };
        case_expecting(&number.to_string(), script, json!({ "fare": fare }))
    };
    (0..count).map(numbered).collect()
}

/// A direct call costs a dollar.
fn project_at(api: Api, cases: &[Value]) -> (Project, BatchApis) {
    let apis = BatchApis::default();
    let project = Project::at(apis.serve(), cases);
    project.set("/providers/local/api", json!(api));
    project.set("/providers/local/apiKeyEnv", json!("KEY"));
    project.write(".env", format!("KEY={KEY}\n"));
    project.set_price("m", 1.0);
    (project, apis)
}

fn with_a_tool_loop(api: Api, count: usize) -> (Project, BatchApis) {
    let (project, apis) = project_at(api, &cases(count, true));
    (project.with_tool("", "return { found: label };"), apis)
}

/// Sends a signal to the run once it has noted this many batches, the last of which is held. Gives its standard error.
fn stop_during_batch(project: &Project, apis: &BatchApis, line: &str, batches: usize, signal: &str) -> String {
    apis.books().holds_from = Some(batches - 1);
    let run = project.command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the batch is noted", || {
        project.has(".promptmgr/batches")
            && apis.sizes().len() == batches
            && project.everything_in(".promptmgr/batches").lines().count() == batches
    });
    assert!(Command::new("kill").args([signal, &run.id().to_string()]).status().unwrap().success());
    let output = run.wait_with_output().unwrap();
    apis.books().holds_from = None;
    assert_eq!(output.status.code(), (signal == "-INT").then_some(130));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn all_but_the_first_sample_go_in_one_batch_at_half_price() {
    for api in APIS {
        let (project, apis) = project_at(api, &cases(101, false));
        let output = project.call("run --batch --fail-under 100 --out out.json").exits(0);
        output.says("101 calls").says("$51.00").says("batches saved $50.00").complains("100 requests");
        assert_eq!((apis.sizes(), apis.books().direct_calls), (vec![100], 1), "{api:?}");
        let report = project.json("out.json");
        assert_eq!([&report["cases"][0]["costUsd"], &report["cases"][1]["costUsd"]], [1.0, 0.5]);
    }
}

#[test]
fn a_tool_loop_and_its_judge_take_one_batch_a_round() {
    for api in APIS {
        let (project, apis) = with_a_tool_loop(api, 21);
        project.set("/suites/0/judge", json!({"provider": "local", "model": "m"}));
        let checks =
            json!([{"path": "output.fare", "op": "equals"}, {"path": "output", "op": "judge", "value": "Is polite"}]);
        project.set_checks("assertions", json!({ "checks": checks }));
        project.call("run --batch --fail-under 100").exits(0).says("$22.00").says("grading: 21 calls, $11.00");
        assert_eq!((apis.sizes(), apis.books().direct_calls), (vec![20, 20, 20], 3), "{api:?}");
    }
}

#[test]
fn the_parallel_sources_of_a_flow_share_a_round() {
    let (project, apis) = project_at(Api::Anthropic, &[steady("a"), steady("b"), steady("c")]);
    let parallel = json!({"parallel": {"sources": [{"llm": {}, "repetitions": 3}]}});
    project.write("evals/flow.yaml", json!({"steps": [{"system": "${prompt}"}, {"user": "Hi"}, parallel]}).to_string());
    project.set("/suites/0/flowPath", json!("evals/flow.yaml"));
    project.call("run --batch --fail-under 100").exits(0);
    assert_eq!(apis.sizes(), [6]);
}

#[test]
fn after_ctrl_c_or_a_kill_nothing_is_paid_twice() {
    for api in APIS {
        for (signal, batches) in [("-INT", 1), ("-KILL", 2)] {
            let (project, apis) = with_a_tool_loop(api, 6);
            let complaints = stop_during_batch(&project, &apis, "run --batch", batches, signal);
            assert_eq!(complaints.contains("`--batch --resume` collects it"), signal == "-INT", "{complaints}");
            assert!(!project.everything_in(".promptmgr/batches").contains("F1"));
            project.call("run --batch --resume --fail-under 100").exits(0).complains("collecting batch");
            assert_eq!(apis.books().billed, 12, "{api:?} {signal}");
            // The first sample that needs a new request asks it directly, as in any run.
            assert_eq!(apis.sizes(), if batches == 1 { [5, 4] } else { [5, 5] }, "{api:?} {signal}");
        }
    }
}

#[test]
fn ctrl_c_waits_for_the_id_of_a_batch_that_is_being_started() {
    let (project, apis) = project_at(Api::Anthropic, &cases(4, false));
    apis.books().time_to_start = Duration::from_secs(2);
    let mut run = project.command("run --batch").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the batch has come", || apis.sizes().len() == 1);
    assert!(Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap().success());
    run.wait().unwrap();
    project.call("run --batch --resume --fail-under 100").exits(0);
    assert_eq!((apis.sizes(), apis.books().billed), (vec![3], 4));
}

#[test]
fn resume_alone_collects_the_batch_and_asks_the_rest_directly() {
    let (project, apis) = with_a_tool_loop(Api::OpenAiResponses, 6);
    stop_during_batch(&project, &apis, "run --batch", 1, "-KILL");
    project.call("run --resume --fail-under 100").exits(0).says("$7.50");
    assert_eq!((apis.sizes(), apis.books().billed), (vec![5], 12));
}

#[test]
fn what_expires_or_fails_is_asked_again() {
    for api in APIS {
        let (project, apis) = project_at(api, &cases(7, false));
        apis.books().fate = Some(|batch, position| match (batch, position) {
            (0, 1) | (1, 0) => Fate::ServerError,
            (0, 2) => Fate::Expired,
            _ => Fate::Answered,
        });
        project.call("run --batch --fail-under 100").exits(0).complains("asked directly, at the full price");
        let second_batch = if api == Api::Gemini { 6 } else { 2 };
        assert_eq!(apis.sizes(), [6, second_batch], "{api:?}");
        let books = apis.books();
        assert_eq!((books.direct_calls, books.billed), (2, 7), "{api:?}");
    }
}

#[test]
fn a_batch_that_fails_as_a_whole_is_sent_once_more_and_never_paid_in_full_unasked() {
    for api in [Api::OpenAiChat, Api::Gemini] {
        let (project, apis) = project_at(api, &cases(4, false));
        apis.books().fate = Some(|_, _| Fate::FailsTheBatch);
        project.call("run --batch").exits(2).complains("a second batch has failed").complains("Too many tokens");
        assert_eq!((apis.sizes(), apis.books().billed), (vec![3, 3], 1));
        project.call("run --resume --fail-under 100").exits(0);
        assert_eq!((apis.sizes(), apis.books().billed), (vec![3, 3], 4));
    }
}

#[test]
fn a_request_that_is_rejected_spoils_only_its_case() {
    for api in APIS {
        let rejected = |id| case(id, json!({"text": "REJECT"}));
        let (project, apis) = project_at(api, &[rejected("a"), steady("b"), rejected("c"), steady("d")]);
        assert_eq!(statuses(&project.run("--batch")), ["error", "pass", "error", "pass"], "{api:?}");
        assert_eq!(apis.sizes(), [2]);
    }
    let (project, apis) = project_at(Api::Anthropic, &cases(50, false));
    project.write("prompts/p/v1.0.0.md", "REJECT");
    project.call("run --batch").exits(2).complains("Too long");
    assert_eq!((apis.sizes(), apis.books().direct_calls), (vec![], 8));
}

#[test]
fn an_outage_while_waiting_loses_no_batch_and_one_that_is_gone_is_replaced() {
    let (project, apis) = project_at(Api::Anthropic, &cases(4, false));
    apis.books().status_of_polls = Some(503);
    project.call("run --batch").exits(3).complains("`--batch --resume` collects it");
    apis.books().status_of_polls = None;
    project.call("run --batch --resume --fail-under 100").exits(0);
    assert_eq!((apis.sizes(), apis.books().billed), (vec![3], 4));

    stop_during_batch(&project, &apis, "run --batch", 2, "-KILL");
    apis.books().batches.clear();
    project.call("run --batch --resume --fail-under 100").exits(0).says("batches saved");
}

#[test]
fn an_order_is_sent_again_only_where_it_was_turned_away() {
    for api in APIS {
        let (project, apis) = project_at(api, &cases(4, false));
        project.set("/providers/local/maxRetries", json!(3));
        apis.books().starts_to_refuse = 1;
        project.call("run --batch --fail-under 100").exits(0);
        apis.books().starts_to_lose = 1;
        project.call("run --batch").exits(3).complains("may have started all the same");
        assert_eq!(apis.sizes(), [3, 3], "{api:?}");
    }
}

#[test]
fn an_order_may_take_longer_than_one_reply() {
    let (project, apis) = project_at(Api::Anthropic, &cases(4, false));
    project.set("/providers/local/timeoutMs", json!(5000));
    apis.books().time_to_start = Duration::from_secs(6);
    project.call("run --batch --fail-under 100").exits(0);
}

#[test]
fn results_that_cannot_be_read_are_not_bought_again() {
    for api in [Api::OpenAiChat, Api::Anthropic] {
        let (project, apis) = project_at(api, &cases(4, false));
        apis.books().garbled_results = Some("<html>Please sign in</html>");
        project.call("run --batch").exits(3).complains("unreadable").complains("`--batch --resume` collects it");
        apis.books().garbled_results = None;
        project.call("run --batch --resume --fail-under 100").exits(0);
        assert_eq!(apis.books().billed, 4, "{api:?}");
    }
}

#[test]
fn a_run_whose_credit_ran_out_in_a_batch_can_be_resumed() {
    for api in [Api::OpenAiChat, Api::Anthropic] {
        let (project, apis) = project_at(api, &cases(7, false));
        apis.books().fate =
            Some(|batch, position| if batch == 0 && position > 1 { Fate::OutOfCredit } else { Fate::Answered });
        project.call("run --batch").exits(2).complains("No credit");
        project.call("run --batch --resume --fail-under 100").exits(0);
        assert_eq!((apis.sizes(), apis.books().billed), (vec![6, 3], 7), "{api:?}");
    }
}

#[test]
fn an_operation_that_ends_without_a_state_is_not_waited_for() {
    let (project, apis) = project_at(Api::Gemini, &cases(4, false));
    apis.books().breaks_operations = true;
    project.call("run --batch").exits(2).complains("It broke");
}

#[test]
fn a_judge_is_asked_in_a_batch_about_cached_answers() {
    let (project, apis) = project_at(Api::Anthropic, &cases(5, false));
    project.set("/suites/0/judge", json!({"provider": "local", "model": "m"}));
    for rubric in ["Is polite", "Is kind"] {
        project.set_checks("assertions", json!({"checks": [{"path": "output", "op": "judge", "value": rubric}]}));
        project.call("run --batch --cache --fail-under 100").exits(0);
    }
    assert_eq!((apis.sizes(), apis.books().direct_calls), (vec![4; 3], 3));
}

#[test]
fn a_budget_and_a_dry_run_count_half() {
    let (project, apis) = project_at(Api::OpenAiResponses, &cases(30, false));
    let forecast = |flags: &str| project.call(&format!("run --dry-run --format json {flags}")).json()["runs"][0].take();
    let cost_of = |flags: &str| forecast(flags)["inputCostUsd"].as_f64().unwrap();
    assert!((0.5..0.52).contains(&(cost_of("--batch") / cost_of(""))));
    project.call("run --dry-run --batch").exits(0).says("in batches, at half price");
    assert_eq!(project.provider.calls(), 0);

    project.call("run --batch --max-cost 6").exits(3).says("$6.00");
    project.call("run --batch --resume --max-calls 5").exits(3);
    project.call("run --batch --resume --fail-under 100").exits(0);
    assert_eq!((apis.sizes(), apis.books().billed), (vec![10, 4, 13], 30));
}

#[test]
fn requests_that_are_too_large_for_one_batch_go_in_several() {
    let large = |id: usize| case(&id.to_string(), json!({"text": "x".repeat(if id == 0 { 1 } else { 7_000_000 })}));
    let (project, apis) = project_at(Api::Gemini, &(0..4).map(large).collect::<Vec<_>>());
    project.set("/privacy", json!({"redactInReports": false}));
    project.call("run --batch --fail-under 100").exits(0);
    assert_eq!(apis.sizes(), [2, 1]);
}

#[test]
fn what_a_batch_cannot_do_is_refused_before_any_call() {
    let latency = json!({"checks": [{"path": "latencyMs", "op": "numericRange", "value": {"max": 900}}]});
    type Change<'a> = &'a dyn Fn(&Project);
    let rows: [(Change, &str); 3] = [
        (&|project| project.set_checks("assertions", &latency), "latency"),
        (&|project| project.set("/toolRunner", json!({"isolation": "case"})), "would hold a process"),
        (
            &|project| {
                project.set("/providers/local/baseUrl", json!(project.provider.url.clone() + "/publishers/google"))
            },
            "batches at Vertex AI are not supported",
        ),
    ];
    for (change, words) in rows {
        let (project, _) = with_a_tool_loop(Api::Gemini, 2);
        change(&project);
        for line in ["run --batch", "run --batch --dry-run", "baseline save --batch"] {
            project.call(line).exits(2).complains("`--batch` cannot run `s`").complains(words);
        }
        assert_eq!(project.provider.calls(), 0);
    }

    let project = Project::of_app("function", &cases(2, false));
    project.call("run --batch").exits(2).complains("an app would not wait");
    for flag in ["--replay", "--watch"] {
        project.call(&format!("run --batch {flag}")).exits(2).complains("cannot be used with");
    }
    assert_eq!(project.provider.calls(), 0);

    let project = Project::at(Provider::replying(vec![refusal(404, "Not found")]), &cases(2, false));
    project
        .call("run --batch")
        .exits(2)
        .complains("the provider `local` takes no batches: its route for batches answers 404");
    assert!(project.provider.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn a_judge_without_batches_is_asked_directly() {
    let (project, apis) = project_at(Api::Anthropic, &cases(4, false));
    let judge = Provider::new(|request, _| match request.method.as_str() {
        "GET" => refusal(404, "Not found"),
        _ => crate::support::judged::saying(json!({"reason": "It is.", "pass": true})),
    });
    project.add_provider("judging", "openai-chat", &judge);
    project.set("/suites/0/judge", json!({"provider": "judging", "model": "j"}));
    project.set_checks("assertions", json!({"checks": [{"path": "output", "op": "judge", "value": "Is polite"}]}));
    project.call("run --batch --fail-under 100").exits(0).complains("some requests to `j` were asked directly");
    assert_eq!(apis.sizes(), [3]);
}

#[test]
fn batched_replies_are_recorded_and_cached_like_any_others() {
    let (project, apis) = with_a_tool_loop(Api::Anthropic, 4);
    for flags in ["--batch --record", "--replay", "--batch --cache", "--batch --cache"] {
        assert_eq!(statuses(&project.run(flags)), ["pass"; 4]);
    }
    assert_eq!((apis.sizes(), apis.books().billed), (vec![3; 4], 16));
}

#[test]
fn a_baseline_from_batches_does_not_make_a_direct_run_look_dear() {
    let (project, apis) = project_at(Api::OpenAiChat, &cases(30, false));
    project.set("/suites/0/gate", json!({"maxCostIncrease": 0.2}));
    project.call("baseline save --batch").exits(0).says("batches saved");
    project.run("--batch");
    assert_eq!(apis.sizes(), [89, 29]);
    for baseline in ["baselines/s.json", "out.json"] {
        project.call(&format!("ci --baseline {baseline}")).exits(0);
    }
    let verdict = project.call("ci --baseline out.json --format json").json();
    let [before, now] = ["baseline", "candidate"].map(|side| &verdict[side]["perSample"]);
    assert_eq!([&before["costUsd"], &now["costUsd"]], [1.0, 1.0]);
    assert!(before["latencyMs"].is_null() && now["latencyMs"].is_number());
}

#[test]
fn a_gate_batches_its_first_pass_and_confirms_directly() {
    let (project, apis) = project_at(Api::Anthropic, &[cases(20, false), vec![breaking("b")]].concat());
    project.write(".gitignore", ".env\npromptmanager-reports\n");
    project.commit();
    project.edit_prompt();
    stop_during_batch(&project, &apis, "ci --batch", 1, "-INT");
    project.call("ci --batch --resume").exits(1).says("regressed").says("batches saved");
    assert_eq!(apis.sizes(), [20]);
    assert!(apis.books().direct_calls > 4);

    project.call("ci --batch --base-pass full").exits(1).says("regressed");
    assert_eq!(apis.sizes(), [20; 3]);
}
