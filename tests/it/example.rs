//! The example projects, as `init` writes one and as the manual shows them. No model is reached.

use std::fs;
use std::path::Path;

use crate::support::{Output, Project};

const README: &str = include_str!("../../README.md");

fn example(flags: &str) -> Project {
    let project = Project::empty();
    project.call(&format!("init {flags}")).exits(0);
    project
}

/// The output has every line of an excerpt in the manual.
#[track_caller]
fn assert_prints(output: &Output, excerpt: &str) {
    assert!(!excerpt.trim().is_empty(), "the manual shows no output");
    for line in excerpt.lines().map(|line| line.trim_end_matches('…').trim()) {
        assert!(output.stdout.contains(line), "no `{line}` in:\n{output}");
    }
}

#[test]
fn the_readmes_commands_gate_the_better_prompt_and_catch_the_worse() {
    let project = example("");
    let lines = README.lines().filter_map(|line| line.strip_prefix("cargo run -- "));
    let outputs: Vec<Output> = lines.map(|line| project.call(line)).collect();
    assert_eq!(outputs.iter().map(|output| output.code).collect::<Vec<_>>(), [0, 1]);
    let shown = README.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert_prints(&outputs[1], shown);
}

#[test]
fn each_version_replays_with_either_kind_of_config() {
    for flags in ["", "--config-format json"] {
        let project = example(flags);
        project.call("doctor").exits(0);
        project.call("run --replay").exits(0).says("seat-desk");
        let passed = |version| {
            project.run(&format!("--replay --suite customer-email-parser --prompt-version {version}"))["summary"]["pass"].as_u64()
        };
        let [baseline, worse, better] = ["1.0.0", "1.1.0", "1.2.0"].map(passed);
        assert!(worse < baseline && baseline < better, "{worse:?} {baseline:?} {better:?}");
    }
}

#[test]
fn it_gates_against_git_from_its_recordings() {
    let project = example("");
    let pin = |version: &str| {
        project.write("prompts/customer-email-parser/meta.json", format!(r#"{{"currentVersion": "{version}"}}"#));
    };
    pin("1.0.0");
    project.commit();
    pin("1.2.0");
    project.call("ci --replay").exits(0).says("v1.0.0 (main) -> v1.2.0");
    pin("1.1.0");
    project.call("ci --replay").exits(1).says("regressed");
}

#[test]
fn the_guide_replays_from_a_red_gate_to_the_lines() {
    let (project, guide) = (example(""), include_str!("../../docs/explain.md"));
    let block = |language: &str| guide.split(language).nth(1).unwrap().split("```").next().unwrap();
    let outputs: Vec<Output> =
        block("```sh\n").lines().map(|line| project.call(&line.replace("promptmgr ", ""))).collect();
    assert_eq!(outputs.iter().map(|output| output.code).collect::<Vec<_>>(), [1, 0]);
    assert_prints(&outputs[1], block("```text\n"));
}

pub fn copy_of_example(name: &str, folders: &[&str]) -> Project {
    let project = Project::empty();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name);
    for folder in folders {
        for entry in fs::read_dir(source.join(folder)).unwrap() {
            let path = entry.unwrap().path();
            if path.is_file() {
                project.write(path.strip_prefix(&source).unwrap().to_str().unwrap(), fs::read(&path).unwrap());
            }
        }
    }
    project
}

pub fn help_desk() -> Project {
    copy_of_example("help-desk", &["", "articles", "recordings/help-desk"])
}

#[test]
fn the_tiny_judge_is_as_poor_as_the_manual_says() {
    let figures = include_str!("../../docs/scores.md").rsplit("```text\n").next().unwrap().split("```").next().unwrap();
    copy_of_example("judge", &["", "recordings/judged"]).call("calibrate --replay").exits(0).says(figures);
}

#[test]
fn the_help_desks_patch_fails_the_gate_and_is_blamed_from_its_recordings() {
    let project = help_desk();
    let guide = include_str!("../../docs/apps.md");
    project.commit();
    project.call("run --replay --fail-under 100").exits(0);

    let block = |language: &str| guide.split(language).nth(1).unwrap().split("```").next().unwrap();
    let command_of = |program: &str| block("```sh\n").lines().find_map(|line| line.strip_prefix(program)).unwrap();
    project.git(command_of("git "));
    assert_prints(&project.call(command_of("promptmgr ")).exits(1), block("```text\n"));
    project.call("show pet").exits(0).says("Article: A checked bag").says("recordings of smollm2-135m");
}
