//! What an app costs: 1,000 cases through a Python function, and what the proxy adds to a call and to a stream.

mod measure;
#[expect(unused, reason = "the tests use the rest")]
#[allow(clippy::unwrap_used, reason = "a failed step should end the benchmark")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::error::Error;

use serde_json::json;
use support::{Project, steady};

/// An app that times its own calls, straight to the provider and through the proxy in turn.
const TIMING_APP: &str = include_str!("timing_app.py");

fn main() -> Result<(), Box<dyn Error>> {
    measure::print_header();
    let cases: Vec<_> = (0..1000).map(|index| steady(&index.to_string())).collect();
    let project = Project::of_app("function", &cases);
    let run = project.command("run --concurrency 16 --fail-under 100 --out out.json");
    measure::print_row("run 1000 cases of a Python app", run)?;

    // The app is also the provider that streams, so that one clock times both ends.
    let streaming_port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let streaming_url = format!("http://127.0.0.1:{streaming_port}/v1");
    let project = Project::of_app("function", &[steady("timing")]);
    project.write("app.py", TIMING_APP);
    project.set("/providers/streaming", json!({"api": "openai-chat", "baseUrl": streaming_url}));
    let addresses =
        json!({"DIRECT": project.provider.url, "STREAM_DIRECT": streaming_url, "STREAM_PROXY": "${proxy.streaming}"});
    project.set("/suites/0/app", json!({"module": "app.py", "env": addresses, "maxCalls": 10_000}));
    println!("\nmedians in ms: {:#}", project.run("")["cases"][0]["output"]);
    Ok(())
}
