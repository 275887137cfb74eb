//! One verdict as JSON, Markdown, JUnit, HTML and GitHub's annotations.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Output, Project, breaking, case, steady, wrong};

const HOSTILE: &str =
    "</pre><script>alert(1)</script>]]>\u{1b}[1m\0\u{ffff}\n::error::x ##[error]y ``` @all ada@example.org";

fn edited(cases: &[Value]) -> Project {
    let project = Project::new(cases);
    project.commit();
    project.edit_prompt();
    project
}

fn on_github(project: &Project, line: &str) -> Output {
    project.call_with(line, |command| command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md"))
}

fn without_times(text: String) -> String {
    let text = regex::Regex::new(r#"time="[\d.]+"|"(latencyMs|durationMs)": [\d.]+"#)
        .unwrap()
        .replace_all(&text, "[MEASURED]");
    let text = regex::Regex::new("[0-9a-f]{40}").unwrap().replace_all(&text, "[COMMIT]");
    Output { code: 0, stdout: text.into(), stderr: String::new() }.to_string()
}

#[test]
fn every_view_tells_the_same_verdict() {
    let mut dated = breaking("eu-date");
    dated["tags"] = json!(["dates"]);
    let project = edited(&[steady("plain"), dated, case("hard", json!({"say": wrong()}))]);
    let output = on_github(
        &project,
        "ci --base main --base-pass full --format markdown --junit junit.xml --html page.html --out out.json",
    )
    .exits(1);
    assert_eq!(project.read("summary.md").trim_end(), output.stdout.trim_end());
    assert_snapshot!("markdown_and_annotations", output);
    assert_snapshot!("junit", without_times(project.read("junit.xml")));
    assert_snapshot!(
        "json",
        without_times(project.call("ci --base main --format json --out out.json").exits(1).stdout)
    );
    let page = project.read("page.html");
    assert_eq!((page.matches("<details").count(), page.matches("EDIT: prefer the cheapest.").count()), (3, 1));
}

#[test]
fn run_and_diff_have_the_views_too() {
    let project = Project::new(&[steady("plain"), breaking("eu-date")]);
    project.call("run --out a.json").exits(0);
    project.edit_prompt();
    for (line, word) in [("run --out b.json", "failing"), ("diff --baseline a.json --candidate b.json", "regressed")] {
        let output =
            on_github(&project, &format!("{line} --format markdown --junit junit.xml --html page.html")).exits(0);
        output.says(&format!("**{word}** `eu-date`")).complains("::warning file=evals/cases.jsonl,line=2,");
        let junit = project.read("junit.xml");
        assert_eq!((junit.matches("<testcase ").count(), junit.matches("<failure ").count()), (2, 1));
        assert!(project.read("page.html").contains(&format!(r#"data-standing="{word}""#)));
    }
}

#[test]
fn outside_text_stays_text_and_stays_masked_in_every_view() {
    let mut hostile = case(HOSTILE, json!({"when": {"EDIT": {"say": {"fare": HOSTILE, HOSTILE: 1}}}}));
    hostile["tags"] = json!([HOSTILE]);
    let mut accepted = breaking("accepted");
    accepted["knownFailure"] = HOSTILE.into();
    let project = edited(&[hostile, accepted]);
    project.write("prompts/p/v1.1.0.md", format!("EDIT\n{}", HOSTILE.replace('\0', "")));
    for format in ["text", "markdown", "json"] {
        let output =
            on_github(&project, &format!("ci --base main --format {format} --junit junit.xml --html page.html"))
                .exits(1);
        let log = output.stdout + &output.stderr;
        let commands: Vec<_> = log.lines().filter(|line| line.trim_start().starts_with("::")).collect();
        assert!(
            commands.len() == 1 && commands[0].starts_with("::error file=evals/cases.jsonl,line=1,title="),
            "{log}"
        );
        assert!(!log.contains("##["), "{log}");
        for text in [log, project.read("summary.md"), project.read("junit.xml"), project.read("page.html")] {
            assert!(!text.contains("ada@example.org") && !text.contains(['\u{1b}', '\0']), "{text}");
        }
    }
    assert!(!project.read("junit.xml").contains(['\u{ffff}']) && !project.read("junit.xml").contains("<script"));
    assert_eq!(project.read("page.html").matches("<script").count(), 1);
    assert_snapshot!(project.call("ci --base main --format markdown"));
}

#[test]
fn a_large_failure_keeps_within_githubs_limits() {
    let long = |number: usize| {
        let fields: serde_json::Map<_, _> =
            (0..15).map(|field| (format!("field{field}"), json!("x".repeat(300)))).collect();
        case(&format!("c{number}"), json!({"when": {"EDIT": {"say": fields}}}))
    };
    let project = edited(&(0..150).map(long).collect::<Vec<_>>());
    let output = on_github(&project, "ci --base main --gate strict").exits(1).says("and 100 more regressed");
    assert_eq!(output.stdout.matches("\n::error ").count(), 10);
    let summary = project.read("summary.md");
    assert!(
        summary.len() < 65_536 && summary.contains("150 regressed of 150") && summary.contains("`c0`"),
        "{summary}"
    );

    project.write("summary.md", "x".repeat((1 << 20) - 100));
    on_github(&project, "ci --base main --gate strict").exits(1).complains("limit of 1 MiB");
    assert!(project.read("summary.md").len() < 1 << 20);
}
