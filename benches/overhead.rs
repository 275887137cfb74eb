//! What promptmgr itself costs: the binary against a local provider that answers at once.

mod measure;
#[expect(unused, reason = "the tests use the rest")]
#[allow(clippy::unwrap_used, reason = "a failed step should end the benchmark")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::error::Error;

use serde_json::json;
use support::{Project, case};

fn main() -> Result<(), Box<dyn Error>> {
    measure::print_header();
    for (count, calls_a_tool) in [(1_000, true), (10_000, false), (100_000, false)] {
        let script = if calls_a_tool { json!({"call": ["flex"]}) } else { json!({}) };
        let cases: Vec<_> = (0..count).map(|index| case(&index.to_string(), script.clone())).collect();
        let project = if calls_a_tool { Project::new(&cases).with_fare_tool() } else { Project::new(&cases) };
        let name = format!("run {count} cases{}", if calls_a_tool { ", a tool call each" } else { "" });
        measure::print_row(&name, project.command("run --concurrency 16 --fail-under 100 --out out.json"))?;
        measure::print_row(
            "  diff two such reports",
            project.command("diff --baseline out.json --candidate out.json"),
        )?;
    }
    Ok(())
}
