//! `apiKeyCommand`, and the manual's examples for Vertex AI, Azure and Bedrock.

use std::os::unix::fs::PermissionsExt;

use promptmgr::engine::Llm;
use promptmgr::model::{self, Api};
use serde_json::{Value, json};

use crate::support::apis::{hear, refusal, saying, streaming};
use crate::support::{KEY, Project, Provider, Reply, Request, statuses, steady};

const ANSWER: &str = r#"{"fare": "FLEX"}"#;

/// Prints `short-lived-token-1` at its first run, and counts on from there.
const COUNTING: &str = "echo run >> runs; echo short-lived-token-$(grep -c run runs)";

fn cases(count: usize) -> Vec<Value> {
    (0..count).map(|id| steady(&id.to_string())).collect()
}

fn with_script(project: Project, script: &str) -> Project {
    project.set("/providers/local/apiKeyCommand", json!(["sh", "-c", script]));
    project
}

fn bearer(request: &Request) -> &str {
    let header = request.headers.get("authorization").and_then(|value| value.to_str().ok());
    header.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default()
}

#[test]
fn a_token_is_fetched_once_and_again_when_it_is_refused() {
    for status in [401, 403] {
        let provider = Provider::new(move |request, earlier| match (bearer(request), earlier.len()) {
            ("short-lived-token-1", ..10) | ("short-lived-token-2", _) => saying(Api::OpenAiChat, ANSWER),
            _ => refusal(status, "The token has expired"),
        });
        let project = with_script(Project::at(provider, &cases(30)), COUNTING);
        assert_eq!(statuses(&project.run("--concurrency 8")), ["pass"; 30]);
        assert_eq!(project.read("runs"), "run\nrun\n");
    }
}

#[test]
fn a_token_that_stays_refused_stops_the_run_and_is_shown_nowhere() {
    let provider = Provider::new(|request, earlier| match earlier.first() {
        None => saying(Api::OpenAiChat, &format!("You sent {}", bearer(request))),
        Some(first) => refusal(401, &format!("Neither {} nor {}", bearer(first), bearer(request))),
    });
    let project = with_script(Project::at(provider, &cases(9)), COUNTING);
    let output = project.call("run --concurrency 1 --record").exits(2).complains("Neither [KEY] nor [KEY]");
    assert_eq!(project.provider.calls(), 3);
    project.remove("promptmanager.config.json");
    assert!(!(output.to_string() + &project.everything_in("")).contains("short-lived-token"));
}

#[test]
fn a_command_that_gives_no_token_is_named_before_any_call() {
    let rows = [
        ("echo 'Please log in' >&2; exit 1", "Please log in"),
        ("true", "printed nothing"),
        ("echo Your token is short-lived-token", "more than a token"),
        ("yes short-lived-token", "ended with"),
        ("echo short-lived-token; echo \"Sold short-lived-token for $MY_SECRET\" >&2; exit 1", "Sold [KEY] for [KEY]"),
        ("set -x; TOKEN=short-lived-token; exit 1", "TOKEN=[KEY]"),
        ("echo 'Cannot store \"ya29.a0Af4-lived-Hq7x/Zk2\" in ./cache' >&2; exit 1", "store \"[KEY]\" in ./cache"),
    ];
    for (script, words) in rows {
        let project = with_script(Project::new(&cases(2)), script);
        project.write(".env", "MY_SECRET=long-lived-secret\n");
        let output = project.call("run").exits(2).complains("promptmanager.config.json:").complains(words);
        assert!(!output.to_string().contains("-lived-") && project.provider.calls() == 0, "{output}");
    }
    let project = Project::new(&cases(1));
    for (words, complaint) in [(json!(["no-such-program"]), "cannot be run"), (json!([]), "names no program")] {
        project.set("/providers/local/apiKeyCommand", words);
        project.call("run").exits(2).complains(complaint);
    }
    project.set("/providers/local/apiKeyEnv", json!("KEY"));
    project.call("doctor").exits(2).complains("has both `apiKeyEnv` and `apiKeyCommand`");
}

#[test]
fn a_command_may_leave_an_agent_running() {
    let agent = "while [ -e promptmanager.config.json ]; do sleep 0.2; done";
    let project = with_script(Project::new(&cases(1)), &format!("({agent}) & echo short-lived-token"));
    assert_eq!(statuses(&project.run("")), ["pass"]);
    assert_eq!(bearer(&project.provider.requests()[0]), "short-lived-token");
}

#[test]
fn a_renewal_that_fails_keeps_what_was_paid_for() {
    let provider = Provider::replying(vec![saying(Api::OpenAiChat, ANSWER), refusal(401, "Expired")]);
    let script = "if [ -e ran ]; then echo 'Please log in' >&2; exit 1; fi; touch ran; echo token";
    let project = with_script(Project::at(provider, &cases(3)), script);
    project.call("run --concurrency 1 --out out.json").exits(2).complains("Please log in").complains("`--resume`");
    assert_eq!(statuses(&project.json("out.json")), ["pass"]);
}

#[test]
fn what_asks_no_model_runs_no_command() {
    let project = with_script(Project::new(&cases(1)), COUNTING);
    project.run("--record");
    for line in ["run --replay", "run --dry-run", "doctor"] {
        project.call(line).exits(0);
    }
    assert_eq!(project.read("runs"), "run\n");
}

#[test]
fn the_bases_command_is_never_run() {
    let mut breaking = cases(2);
    breaking.push(crate::support::breaking("b"));
    let project = Project::new(&breaking);
    let trace = project.root.join("ran-on-the-base");
    let project = with_script(project, &format!("touch {}; echo old-token", trace.display()));
    project.commit();
    project.edit_prompt();

    let project = with_script(project, "echo new-token");
    project.call("ci").exits(1).says("regressed");
    project.call("blame").exits(0);
    assert!(project.provider.requests().iter().all(|request| bearer(request) == "new-token"));

    // Today's token is not for the server that the base names, so the base cannot be asked at all.
    let calls_so_far = project.provider.calls();
    let other = Provider::scripted();
    project.set("/providers/local/baseUrl", json!(other.url));
    project.call("ci").exits(3).complains("the work tree's config does not name it");
    assert_eq!((trace.exists(), project.provider.calls()), (false, calls_so_far));
}

/// Serves the routes that the clouds document, and only with a bearer token.
fn cloud() -> Provider {
    Provider::new(|request, _| {
        let has_another_key =
            ["x-api-key", "api-key", "x-goog-api-key"].iter().any(|it| request.headers.contains_key(*it));
        if bearer(request) != KEY || has_another_key {
            return refusal(401, "No valid token");
        }
        let at_vertex = request.path.strip_prefix("/v1/projects/my-project/locations/global/publishers/");
        let is_for_vertex = request.body["model"].is_null() && request.body["anthropic_version"] == "vertex-2023-10-16";
        match at_vertex.unwrap_or(&request.path) {
            "google/models/m:generateContent" => saying(Api::Gemini, ANSWER),
            "anthropic/models/m:rawPredict" if is_for_vertex => saying(Api::Anthropic, ANSWER),
            "anthropic/models/m:streamRawPredict" if is_for_vertex => streaming(Api::Anthropic, ANSWER),
            "/openai/v1/responses" if request.body["model"] == "m" => saying(Api::OpenAiResponses, ANSWER),
            "/anthropic/v1/messages" if request.body["model"] == "m" => saying(Api::Anthropic, ANSWER),
            _ => Reply::json(404, json!({})),
        }
    })
}

/// Each provider in the JSON blocks of the manual's page, with the local server in the place of its host.
fn providers_in_the_manual(server: &Provider) -> Vec<Value> {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/clouds.md")).unwrap();
    let page = regex::Regex::new("https://[^/]+").unwrap().replace_all(&page, server.url.trim_end_matches("/v1"));
    let blocks = page.split("```json").skip(1).map(|rest| rest.split("```").next().unwrap());
    let configs = blocks.map(|block| serde_json::from_str::<Value>(block).unwrap());
    configs.flat_map(|config| config["providers"].as_object().unwrap().clone().into_values()).collect()
}

#[test]
fn the_manuals_examples_reach_their_clouds() {
    let project = Project::at(cloud(), &cases(1));
    for program in ["bin/gcloud", "bin/az", "bedrock-token"] {
        project.write(program, format!("#!/bin/sh\necho {KEY}\n"));
        std::fs::set_permissions(project.root.join(program), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    project.write(".env", format!("AWS_BEARER_TOKEN_BEDROCK={KEY}\n"));
    let path = format!("{}/bin:{}", project.root.display(), std::env::var("PATH").unwrap());
    let providers = providers_in_the_manual(&project.provider);
    assert_eq!(providers.len(), 6);
    for provider in providers {
        project.set("/providers/local", provider);
        project.call_with("run --fail-under 100", |command| command.env("PATH", &path)).exits(0);
    }
}

fn claude_at_vertex(server: &Provider) -> String {
    format!("{}/projects/my-project/locations/global/publishers/anthropic", server.url)
}

#[tokio::test]
async fn claude_at_vertex_streams() {
    let server = cloud();
    let claude = model::Provider::new(Api::Anthropic, claude_at_vertex(&server), "m").api_key(KEY);
    assert_eq!(hear(Llm::new(claude)).await.0, ANSWER);
    assert!(server.requests()[0].path.ends_with(":streamRawPredict"));
}

#[test]
fn an_app_that_was_written_for_anthropic_reaches_vertex() {
    let project = Project::of_app_at(cloud(), "function", &cases(1));
    let provider =
        json!({"api": "anthropic", "baseUrl": claude_at_vertex(&project.provider), "apiKeyCommand": ["echo", KEY]});
    project.set("/providers/local", provider);
    let body = "{'model': 'm', 'max_tokens': 9, 'messages': [{'role': 'user', 'content': 'Hi'}]}";
    project.set_app(
        "",
        &format!("return json.load(post('/v1/messages', {body}, 'ANTHROPIC_BASE_URL'))['content'][0]['text']"),
    );
    assert_eq!(statuses(&project.run("")), ["pass"]);
}
