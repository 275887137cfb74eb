//! A provider that answers 429. How long that takes is tested on a paused clock, beside the pace itself.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::apis::refusal;
use crate::support::{Project, Provider, Reply, chat_reply, statuses, steady, wait_until};

fn answer() -> Reply {
    chat_reply(json!({"content": r#"{"fare":"FLEX"}"#}), "stop")
}

fn too_many(headers: Vec<(&'static str, &'static str)>) -> Reply {
    Reply { headers, ..refusal(429, "Rate limit reached") }
}

fn cases(count: usize) -> Vec<Value> {
    (0..count).map(|id| steady(&id.to_string())).collect()
}

#[test]
fn refusals_spend_no_retries_whatever_their_headers() {
    let of_openai = vec![("x-ratelimit-remaining-tokens", "0"), ("x-ratelimit-reset-tokens", "20ms")];
    for headers in [vec![], vec![("retry-after-ms", "5")], of_openai] {
        let replies = [vec![too_many(headers); 6], vec![answer()]].concat();
        for project in [
            Project::at(Provider::replying(replies.clone()), &cases(1)),
            Project::of_app_at(Provider::replying(replies), "function", &cases(1)),
        ] {
            project.set("/providers/local/maxRetries", json!(1));
            assert_eq!((statuses(&project.run("")), project.provider.calls()), (vec!["pass"], 7));
        }
    }
}

#[test]
fn what_no_wait_would_mend_is_not_waited_for() {
    let rows = [
        (too_many(vec![("retry-after", "3600")]), 3, "outage"),
        (too_many(vec![("x-should-retry", "false")]), 3, "outage"),
        (too_many(vec![]), 0, "outage"),
        (refusal(429, "Request too large for m on tokens per min (TPM): Limit 10, Requested 99"), 3, "rejected"),
    ];
    for (reply, max_retries, kind) in rows {
        let project = Project::at(Provider::replying(vec![answer(), reply, answer()]), &cases(3));
        project.set("/providers/local/maxRetries", json!(max_retries));
        let report = project.run("--concurrency 1");
        assert_eq!(report["cases"][1]["samples"][0]["findings"][0]["kind"], kind);
        assert_eq!((&report["summary"]["pass"], project.provider.calls()), (&json!(2), 3));
    }
}

#[test]
fn tokens_per_minute_holds_the_next_call_back() {
    let project = Project::new(&cases(2));
    // The first reply counts 120 tokens, which is two minutes' worth.
    project.set("/providers/local/tokensPerMinute", json!(60));
    let mut run = project.command("run --concurrency 1").spawn().unwrap();
    wait_until("the first sample is journalled", || {
        project.has(".promptmgr/runs") && project.everything_in(".promptmgr/runs").contains("graded")
    });
    std::thread::sleep(Duration::from_millis(500));
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_eq!(project.provider.calls(), 1);
}

#[tokio::test]
async fn the_studios_chats_and_runs_share_a_pace() {
    let project = Project::new(&cases(1));
    project.set("/providers/local/requestsPerMinute", json!(1));
    let studio = project.serve("studio --no-open");
    studio.ok("POST /studio/started", json!({"suite": "s"})).await;
    wait_until("the run has asked", || project.provider.calls() == 1);
    for thread in [1, 2] {
        studio.ok("POST /studio/threads", json!({})).await;
        studio.ok(&format!("POST /studio/threads/{thread}/send"), json!({"message": "Hi"})).await;
    }
    tokio::time::sleep(Duration::from_millis(500)).await;
    assert!(studio.get("/studio/threads/2").await.to_string().contains(r#""isStreaming":true"#));
    assert_eq!(project.provider.calls(), 1);
}
