//! What `ci` costs in a large repository and in a project of many suites, against a local provider that answers at once.

#[expect(unused, reason = "the tests use the rest")]
#[allow(clippy::unwrap_used, reason = "a failed step should end the benchmark")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::error::Error;
use std::process::Command;

use serde_json::json;
use support::{Project, case};

fn main() -> Result<(), Box<dyn Error>> {
    println!("{:<32} {:>12} {:>12} {:>12}", "seconds of CPU", "first gate", "next gate", "base moved");
    for files in [5_000, 50_000] {
        for has_tools in [false, true] {
            let project = repository(files, has_tools);
            let first = cpu_seconds_of(&project, "")?;
            let next = cpu_seconds_of(&project, "")?;
            project.write("src/0/0.txt", "edited");
            project.git("commit -q -m edit src/0/0.txt");
            let moved = cpu_seconds_of(&project, "")?;
            let name = format!("{files} files, {}", if has_tools { "with tools" } else { "no tools" });
            println!("{name:<32} {first:>12.2} {next:>12.2} {moved:>12.2}");
        }
    }
    println!("\n{:<32} {:>12}", "seconds of CPU", "`ci --all`");
    for (suites, has_tools) in [(20, false), (200, false), (12, true), (120, true)] {
        let seconds = cpu_seconds_of(&many_suites(suites, has_tools), "--all")?;
        let name = format!("{suites} suites, {}", if has_tools { "with tools" } else { "no tools" });
        println!("{name:<32} {seconds:>12.2}");
    }
    Ok(())
}

/// A committed project whose suites have one case each, and share one tools module if they have tools.
fn many_suites(suites: usize, has_tools: bool) -> Project {
    let cases = [case("a", if has_tools { json!({"call": ["flex"]}) } else { json!({}) })];
    let project = if has_tools { Project::new(&cases).with_fare_tool() } else { Project::new(&cases) };
    for index in 1..suites {
        project.add_suite(&format!("s{index}"), &cases);
        if has_tools {
            project.set(&format!("/suites/{index}/toolsModule"), json!("tools/t.mjs"));
        }
    }
    project.commit();
    project
}

/// A project among this many other files, with a new version of its prompt that changes no answer.
fn repository(files: usize, has_tools: bool) -> Project {
    let script = if has_tools { json!({"call": ["flex"]}) } else { json!({}) };
    let cases: Vec<_> = (0..5).map(|index| case(&index.to_string(), script.clone())).collect();
    let project = if has_tools { Project::new(&cases).with_fare_tool() } else { Project::new(&cases) };
    for index in 0..files {
        project.write(&format!("src/{}/{index}.txt", index / 100), format!("file {index}\n").repeat(20));
    }
    project.git("init -q -b main");
    project.git("config gc.auto 0");
    project.commit();
    project.git("repack -adq");
    project.edit_prompt();
    project
}

/// The time of the gate and of the processes that it waited for, as the shell's `times` reports it.
fn cpu_seconds_of(project: &Project, flags: &str) -> Result<f64, Box<dyn Error>> {
    let mut shell = project.isolated(Command::new("sh"));
    let script = format!(r#""$0" ci --base main {flags} >&2 && times"#);
    let output = shell.args(["-c", &script, env!("CARGO_BIN_EXE_promptmgr")]).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout)?;
    let mut total = 0.0;
    for time in printed.split_whitespace() {
        let (minutes, seconds) = time.trim_end_matches('s').split_once('m').ok_or("`times` printed no time")?;
        total += 60.0 * minutes.parse::<f64>()? + seconds.parse::<f64>()?;
    }
    Ok(total)
}
