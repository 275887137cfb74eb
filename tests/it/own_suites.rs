//! `init` and `add-suite` around the user's own prompt or app.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Project, steady};

const CONFIG: &str = "promptmanager.config.json";
const WORKFLOW: &str = ".github/workflows/promptmanager.yml";
const PYTHON_APP: &str = "def _helper():\n    pass\n\nasync def reply(question):\n    return question.upper()\n";

#[test]
fn a_prompt_gets_three_files_and_a_gate() {
    let project = Project::empty();
    project.write("src/system.md", "Name the fare.\n");
    project.commit();
    assert_snapshot!(project.call("init --prompt ./src/system.md --suite s --provider openai --model m"));
    assert_snapshot!(project.read(CONFIG));
    let new_files = project.git("ls-files --others");
    assert_eq!(new_files, ".gitignore\nevals/s/dataset.jsonl\npromptmanager.config.json");

    project.set("/providers/openai", json!({"api": "openai-chat", "baseUrl": project.provider.url}));
    project.write(".env", "OPENAI_API_KEY=k\n");
    let input = r#"{"when":{"EDIT":{"say":"no"}}}"#;
    project.call(&format!(r#"add-case s --input {input} --expected {{"fare":"FLEX"}}"#)).exits(0);
    project.commit();
    project.write("src/system.md", "Name the fare. EDIT\n");
    project.call("ci").exits(1).says("1 regressed");
    assert_eq!(project.git("ls-files .env"), "");
}

#[test]
fn a_dataset_that_git_would_pass_over_is_named() {
    for rule in ["*.jsonl", "evals"] {
        let project = Project::empty();
        project.write("system.md", "Name the fare.\n");
        project.write(".gitignore", rule);
        project.commit();
        for line in ["init --prompt system.md --model m", "add-suite other --prompt system.md"] {
            project.call(line).exits(0).complains("dataset.jsonl: git ignores this file");
        }
    }
}

#[test]
fn an_app_needs_nothing_but_its_file() {
    let script = "const LIMIT = 3;\nexport const NAME = 'desk';\nexport const reply = (text) => text.toUpperCase();\n";
    for (file, source) in [("app/Help Desk.py", PYTHON_APP), ("app/help_desk.mjs", script)] {
        let project = Project::empty();
        project.write(file, source);
        project.call_with("init --app", |command| command.arg(file)).exits(0).says("the suite `help-desk` tests");
        assert_eq!(project.json(CONFIG)["suites"][0]["app"], json!({"module": file, "export": "reply"}));
        project.call("add-case help-desk --input hi --expected HI").exits(0);
        let with_key = project.call_with("run --fail-under 100", |command| command.env("OPENAI_API_KEY", "k"));
        with_key.exits(0);
    }
}

#[test]
fn the_template_the_provider_and_the_interpreter_are_found() {
    let project = Project::empty();
    project.write("chat.yaml", "- role: user\n  content: \"{{ question }} in {{ user.city }}, `{{ literal }}`\"\n");
    project.call("init --prompt chat.yaml --model claude-x").exits(0).says(r#"--input '{"question":"…","user":"…"}'"#);
    let suite = &project.json(CONFIG)["suites"][0];
    assert_eq!([&suite["template"], &suite["modelByProvider"]], [&json!("jinja"), &json!({"anthropic": "claude-x"})]);

    project.write("main.py", PYTHON_APP);
    project.write(".venv/bin/python", "");
    project.write(".env", "GOOGLE_API_KEY=k\n");
    let output = project.call("init --app main.py#reply --force").exits(0);
    assert!(!output.stdout.contains("`.env`"), "{output}");
    let config = project.json(CONFIG);
    assert_eq!(config["providers"], json!({"google": {}}));
    assert_eq!(config["toolRunner"]["python"], ".venv/bin/python");
}

#[test]
fn a_mistake_is_named_and_nothing_is_written() {
    let project = Project::empty();
    project.write("p.md", "Be brief.");
    project.write("settings.json", "{}");
    project.write("two.py", "SYSTEM: str = 'Be brief.'\n\ndef ask(q): ...\ndef tell(q): ...\n");
    let before = project.everything_in("");
    let lines = [
        "--prompt nowhere.md --model m",
        "--prompt p.md",
        "--prompt p.md#NAME --model m",
        "--prompt p.md --model m --provider ollama",
        "--prompt p.md --model m --suite ../up",
        "--prompt p.md --model m --config-format ts",
        "--prompt settings.json --model m",
        "--prompt two.py --model m",
        "--prompt two.py#SYSTEN --model m",
        "--app two.py",
        "--app p.md",
    ];
    let messages = lines.map(|line| format!("{line}\n{}", project.call(&format!("init {line}")).exits(2).stderr));
    assert_snapshot!(messages.join("\n"));
    for line in ["--prompt p.md --app two.py#ask", "--model m", "--suite s", "--workflow"] {
        project.call(&format!("init {line}")).exits(2);
    }
    assert_eq!(project.everything_in(""), before);
}

#[test]
fn a_config_is_replaced_only_when_forced_and_cases_never() {
    let project = Project::empty();
    project.write("p.md", "Be brief.");
    project.call("init --prompt p.md --model first").exits(0);
    project.call("add-case p --input kept").exits(0);
    project.call("init --prompt p.md --model second").exits(2).complains("add-suite");
    project.call("init --prompt p.md --model second --force").exits(0).says("replaced promptmanager.config.json");
    project.call("add-suite p --prompt p.md --model third").exits(2).complains("already a suite");
    project.call("add-suite p --prompt p.md --model third --force").exits(0);
    assert_eq!(project.json(CONFIG)["suites"][0]["modelByProvider"], json!({"openai": "third"}));
    assert!(project.read("evals/p/dataset.jsonl").contains("kept"));
}

#[test]
fn the_workflow_is_written_on_request_and_asks_the_provider() {
    let project = Project::empty();
    project.git("init -q");
    project.write("p.md", "Be brief.");
    project.call("init --prompt p.md --model m").exits(0).says("init --workflow");
    assert!(!project.has(".github"));
    project.call("init --workflow").exits(0).says(WORKFLOW);
    let workflow = project.read(WORKFLOW);
    assert!(workflow.contains("- uses: ./.promptmgr/action\n        env:\n") && !workflow.contains("replay"));
    assert!(!project.has("prompts"));

    project.write("desk/app.py", PYTHON_APP);
    project
        .call_with("init --app app.py --workflow", |command| command.current_dir(project.root.join("desk")))
        .exits(0);
    let workflow = project.read(".github/workflows/promptmanager-desk.yml");
    assert!(workflow.contains("with:\n          working-directory: \"desk\"") && !workflow.contains("replay"));
}

#[test]
fn add_suite_copies_nothing_and_takes_paths_from_the_working_directory() {
    let project = Project::new(&[steady("a")]).with_fare_tool();
    project.set_checks("schema", json!({"type": "object"}));
    project.write("src/prompts.py", "SYSTEM = 'Name the fare.'\n");
    project.write("app.py", PYTHON_APP);
    project.commit();
    let in_source = |line: &str| project.call_with(line, |command| command.current_dir(project.root.join("src")));
    assert_snapshot!(in_source("add-suite t --prompt prompts.py#SYSTEM"));
    in_source("add-suite u --app ../app.py").exits(0);
    let suites = json!([
        {"id": "t", "promptPath": "src/prompts.py#SYSTEM", "datasetPath": "evals/t/dataset.jsonl", "modelByProvider": {"local": "m"}},
        {"id": "u", "app": {"module": "app.py", "export": "reply"}, "datasetPath": "evals/u/dataset.jsonl"},
    ]);
    assert_eq!(json!(project.json(CONFIG)["suites"].as_array().unwrap()[1..]), suites);
    assert_eq!(project.git("ls-files --others"), "evals/t/dataset.jsonl\nevals/u/dataset.jsonl");
    project.call(r#"add-case t --input x --expected {"fare":"FLEX"}"#).exits(0);
    project.call("run --suite t --fail-under 100").exits(0);
    project.call("add-suite v --app app.py --provider locl").exits(2).complains("did you mean `local`");
    project.call("add-suite v --app app.py --from-suite s").exits(2);
    project.call("add-suite v --app app.py --provider google").exits(0).complains("pass `--provider google`");
}
