//! What promptmgr itself costs: the binary against a local provider that answers at once.

#[expect(unused, reason = "the tests use the rest")]
#[allow(clippy::unwrap_used, reason = "a failed step should end the benchmark")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::error::Error;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;
use support::{Project, case};

fn main() -> Result<(), Box<dyn Error>> {
    println!("{:<36} {:>8} {:>12}", "", "seconds", "peak memory");
    for (count, calls_a_tool) in [(1_000, true), (10_000, false), (100_000, false)] {
        let script = if calls_a_tool { json!({"call": ["flex"]}) } else { json!({}) };
        let cases: Vec<_> = (0..count).map(|index| case(&index.to_string(), script.clone())).collect();
        let project = if calls_a_tool { Project::new(&cases).with_fare_tool() } else { Project::new(&cases) };
        let name = format!("run {count} cases{}", if calls_a_tool { ", a tool call each" } else { "" });
        measure(&project, &name, "run --concurrency 16 --fail-under 100 --out out.json")?;
        measure(&project, "  diff two such reports", "diff --baseline out.json --candidate out.json")?;
    }
    Ok(())
}

fn measure(project: &Project, name: &str, line: &str) -> Result<(), Box<dyn Error>> {
    let (began, mut peak) = (Instant::now(), None);
    let mut child = project.command(line).stdout(Stdio::null()).spawn()?;
    let status = loop {
        peak = peak_kilobytes(child.id()).or(peak);
        match child.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    assert!(status.success(), "`{line}` ended with {status}");
    let peak = peak.map_or("unknown".to_owned(), |kilobytes| format!("{} MB", kilobytes / 1024));
    println!("{name:<36} {:>8.2} {peak:>12}", began.elapsed().as_secs_f64());
    Ok(())
}

/// The most memory that a process has held so far, where Linux's `/proc` tells.
fn peak_kilobytes(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}
