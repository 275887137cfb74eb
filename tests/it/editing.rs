//! The commands that change the user's files.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, case};

const TYPESCRIPT: &str = r#"// Ours.
export default {
  providers: { openai: { apiKeyEnv: KEY_NAME } },
  suites: [
    { id: "s", promptId: "p", datasetPath: "evals/cases.jsonl", modelByProvider: { openai: 'm' } }, // the first
  ],
} as const;
"#;

fn in_typescript(source: &str) -> Project {
    let project = Project::new(&[case("a", json!({}))]);
    project.remove("promptmanager.config.json");
    project.write("promptmanager.config.ts", source);
    project
}

#[test]
fn add_suite_keeps_comments_and_line_endings() {
    let project = in_typescript(&TYPESCRIPT.replace("KEY_NAME", "process.env.NAME ?? 'K'").replace('\n', "\r\n"));
    assert_snapshot!(project.call("add-suite refunds --prompt-id refund"));
    let config = project.read("promptmanager.config.ts");
    assert_eq!(config.matches('\n').count(), config.matches("\r\n").count());
    assert_snapshot!(config.replace("\r\n", "\n"));
}

#[test]
fn add_suite_copies_the_checks_and_replaces_only_when_forced() {
    let project = Project::new(&[case("a", json!({}))]);
    project.set_checks("schema", json!({"type": "object"}));
    project.call("add-suite t").exits(0);
    assert_eq!(project.read("evals/t/schema.json"), project.read("evals/schema.json"));
    project.call("add-case t --input x --expected {}").exits(0);
    project.call("doctor").exits(0);
    project.call("add-suite t").exits(2).complains("--force");
    project.call("add-suite t --force --prompt-id p").exits(0);
    let config = project.json("promptmanager.config.json");
    assert_eq!((config["suites"].as_array().unwrap().len(), &config["suites"][1]["promptId"]), (2, &json!("p")));
    assert!(project.read("prompts/p/v1.0.0.md").starts_with("Name the fare."));
}

#[test]
fn a_failed_edit_changes_nothing() {
    let computed = TYPESCRIPT.replace("KEY_NAME", "'K'").replace("  ],\n", "  ].filter(Boolean),\n");
    let project = in_typescript(&computed);
    let before = project.everything_in("");
    assert_snapshot!(project.call("add-suite t"));
    for line in [
        "add-suite ../up",
        "add-suite T",
        "add-suite t --prompt-id a/b",
        "add-suite t --from-suite nowhere",
        "add-case s --input {broken --expected 1",
        "add-case s --case-id a --input 1 --expected 1",
        "add-case s --input 1 --expected 123456789012345678901234567890",
        "add-case s --input-file nowhere --expected 1",
        "prompt bump q",
    ] {
        project.call(line).exits(2);
    }
    assert_eq!(project.everything_in(""), before);
}

#[test]
fn add_case_numbers_cases_and_warns() {
    let project = Project::new(&[]);
    project.write("evals/cases.jsonl", "\u{feff}# ours\r\n{\"caseId\":\"s-007\",\"input\":1,\"expected\":{}}");
    project.set_checks("schema", json!({"required": ["fare"]}));
    project.write("mail.txt", "Call +44 20 7946 0958\n");
    assert_snapshot!(project.call(r#"add-case s --input-file mail.txt --expected {"a":1} --tags x,y"#));
    let added = r#"{"caseId":"s-008","input":"Call +44 20 7946 0958\n","expected":{"a":1},"tags":["x","y"]}"#;
    assert_eq!(
        project.read("evals/cases.jsonl"),
        format!("\u{feff}# ours\r\n{{\"caseId\":\"s-007\",\"input\":1,\"expected\":{{}}}}\r\n{added}\r\n")
    );
}

#[test]
fn prompts_are_bumped_listed_and_compared() {
    let project = Project::new(&[case("a", json!({}))]);
    project.write("prompts/p/meta.json", r#"{ "currentVersion": "1.0.0", "versions": ["1.0.0"], "owner": "us" }"#);
    for part in ["", "--part minor", "--part major"] {
        project.call(&format!("prompt bump p {part}")).exits(0);
    }
    let meta = r#"{ "currentVersion": "2.0.0", "versions": ["1.0.0", "1.0.1", "1.1.0", "2.0.0"], "owner": "us" }"#;
    assert_eq!(project.read("prompts/p/meta.json"), meta);
    assert_eq!(project.read("prompts/p/v2.0.0.md"), project.read("prompts/p/v1.0.0.md"));
    project.write("prompts/p/v2.0.0.md", "Name the fare.\r\nReply with YAML.\r\n");
    project.write("prompts/p/v2.1.md", "");
    assert_snapshot!(project.call("prompt list"));
    assert_snapshot!(project.call("prompt diff p"));
    assert_eq!(project.call("prompt diff p 1.0.0 1.1.0 --format json").json()["lines"], json!([]));
}

#[test]
fn the_pinned_version_is_the_one_that_is_shown_and_run() {
    let project = Project::new(&[case("a", json!({}))]);
    project.edit_prompt();
    project.call("prompt show p").exits(0).says("EDIT").complains("prompts/p/v1.1.0.md");
    project.call("prompt pin p v1.0.0").exits(0).says("pinned v1.0.0 in prompts/p/meta.json");
    assert_eq!(project.call("prompt show p").exits(0).stdout, project.read("prompts/p/v1.0.0.md"));
    assert_eq!(project.run("")["prompt"]["version"], "1.0.0");
    let path = "prompts/p/v1.1.0.md";
    let wanted = json!({"promptId": "p", "version": "1.1.0", "path": path, "text": project.read(path)});
    assert_eq!(project.call("prompt show p 1.1.0 --format json").json(), wanted);
    project.call("prompt pin p 2.0.0").exits(2).complains("has no version `2.0.0`");
    project.call("prompt show q").exits(2).complains("there is no prompt `q`");
}

#[test]
fn a_suite_in_the_place_of_a_prompt_is_told_where_its_prompt_is() {
    let project = Project::new(&[]);
    project.call("prompt show s").exits(2).complains("the suite `s` uses the prompt `p`");
    project.write("app/system.txt", "Be brief.");
    project.set("/suites/0/promptId", Value::Null);
    project.set("/suites/0/promptPath", json!("app/system.txt"));
    for typed in ["s", "app/system.txt"] {
        project.call(&format!("prompt show {typed}")).exits(2).complains("the suite `s` reads `app/system.txt`");
    }
}

#[test]
fn a_pin_changes_nothing_else_in_its_file() {
    let project = Project::new(&[]);
    let files = [
        (r#"{ "currentVersion": "9.9.9" } // gone"#, r#"{ "currentVersion": "1.0.0" } // gone"#),
        (
            "\u{feff}{\r\n  // ours\r\n  \"owner\": 1\r\n}",
            "\u{feff}{\r\n  \"currentVersion\": \"1.0.0\",\r\n  // ours\r\n  \"owner\": 1\r\n}",
        ),
    ];
    for (before, after) in files {
        project.write("prompts/p/meta.json", before);
        project.call("prompt pin p 1.0.0").exits(0);
        assert_eq!(project.read("prompts/p/meta.json"), after);
    }
    project.write("prompts/p/meta.json", "[]");
    project.call("prompt pin p 1.0.0").exits(2).complains("not a JSON object");
}

#[test]
fn init_keeps_what_is_there() {
    let project = Project::empty();
    project.write("tools/customer-email-tools.mjs", "mine");
    assert_snapshot!(project.call("init"));
    project.call("init --config-format json").exits(0);
    assert!(project.read("tools/customer-email-tools.mjs") == "mine" && !project.has("promptmanager.config.json"));
    project.call("init --force").exits(0);
    assert_ne!(project.read("tools/customer-email-tools.mjs"), "mine");
}
