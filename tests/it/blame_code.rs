//! `blame` over the whole change, for apps and for prompts that are built in code.

use serde_json::{Value, json};

use crate::support::{Project, breaking, steady};

/// Every sample starts a process, and importing `urllib` would take most of its time.
const ASK: &str = r#"
import json, os, socket

def ask(system, user):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": json.dumps(user)}]
    body = json.dumps({"model": "m", "messages": messages})
    address, path = os.environ["MODEL_URL"].removeprefix("http://").split("/", 1)
    head = f"POST /{path}/chat/completions HTTP/1.0\r\nhost: {address}\r\ncontent-length: {len(body)}\r\n\r\n"
    with socket.create_connection(tuple(address.split(":"))) as connection:
        connection.sendall((head + body).encode())
        reply = connection.makefile("rb").read().split(b"\r\n\r\n", 1)[1]
    return json.loads(reply)["choices"][0]["message"]["content"]
"#;
const APP: &str =
    "from llm import ask\nimport rules\n\ndef answer(case):\n    return ask(' '.join(rules.RULES), case)\n";

/// Lines 2 to 33 are the rules. Those that are `reworded` keep their length, which stale bytecode would hide.
fn rules(reworded: impl Fn(usize) -> bool, culprit: Option<usize>) -> String {
    let rule = |line: usize| match line {
        _ if culprit == Some(line) => format!("    \"EDIT {line}.\",\n"),
        _ if reworded(line) => format!("    \"Norm {line}.\",\n"),
        _ => format!("    \"Rule {line}.\",\n"),
    };
    format!("RULES = [\n{}]\n", (2..34).map(rule).collect::<String>())
}

fn sixteen_hunks() -> String {
    rules(|line| line % 2 == 1, Some(21))
}

/// Case `a` fails once the app's system message has the word `EDIT`. Nothing is committed yet.
fn app() -> Project {
    let project = Project::new(&[breaking("a"), steady("b")]);
    project.set("/suites/0/promptId", Value::Null);
    project.set("/suites/0/app", json!({"module": "app.py", "env": {"MODEL_URL": "${proxy.local}"}}));
    project.write("llm.py", ASK);
    project.write("app.py", APP);
    project.write("rules.py", rules(|_| false, None));
    project
}

fn committed_app() -> Project {
    let project = app();
    project.commit();
    project
}

fn blame(project: &Project) -> Value {
    project.call("blame --base main --case a --format json").exits(0).json()
}

/// The first case's hunks, as in `rules.py:21`.
#[track_caller]
fn places(found: &Value) -> Vec<String> {
    assert_eq!(found["cases"][0]["notSure"], Value::Null);
    let place = |hunk: &Value| format!("{}:{}", hunk["path"].as_str().unwrap(), hunk["line"]);
    found["cases"][0]["hunks"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn one_line_among_sixteen_takes_few_samples_and_leaves_the_files_alone() {
    let project = committed_app();
    project.write("rules.py", sixteen_hunks());
    let found = blame(&project);
    let wanted =
        json!([{"path": "rules.py", "line": 21, "removed": "    \"Rule 21.\",", "added": "    \"EDIT 21.\","}]);
    assert_eq!((&found["cases"][0]["hunks"], &found["suspects"]), (&wanted, &json!(16)));
    assert!(project.provider.calls() <= 60, "{}", project.provider.calls());
    assert_eq!(project.read("rules.py"), sixteen_hunks());
    assert!(!project.everything_in(".promptmgr/trees").contains("Norm 3."));
}

#[test]
fn every_view_of_the_gate_names_the_line_and_blame_goes_on_from_it() {
    let project = committed_app();
    project.write("rules.py", rules(|line| line == 3, Some(21)));
    let gate = "ci --base main --blame --html page.html";
    let shown = project.call_with(gate, |command| command.env("GITHUB_ACTIONS", "true")).exits(1).says("rules.py:21");
    assert!(shown.to_string().contains("::error file=rules.py,line=21,title=blamed"), "{shown}");
    assert!(project.read("page.html").contains("rules.py:21"));
    project.call("ci --base main --blame --format markdown").exits(1).says("rules.py:21");
    project.call("blame").exits(0).says("main -> work tree").says("rules.py:21");
}

#[test]
fn an_import_goes_with_its_use_and_a_rename_is_no_evidence() {
    let project = committed_app();
    let renamed = rules(|line| line == 9, None).replace("RULES", "NORMS");
    project.write("rules.py", renamed.replace("\"Rule 21.\"", "tone.WORD"));
    project.write("rules.py", format!("import tone\n{}", project.read("rules.py")));
    project.write("tone.py", "WORD = 'EDIT'\n");
    // Half of this rename starts, and crashes only when it is asked.
    project.write("app.py", APP.replace("RULES", "NORMS"));
    let found = blame(&project);
    assert_eq!(places(&found), ["rules.py:1", "rules.py:22", "tone.py:1"]);
    assert_eq!(found["cases"][0]["hunks"][2]["wholeFile"], "added");
}

#[test]
fn a_crash_of_the_candidate_is_blamed_and_other_crashes_are_not() {
    let project = committed_app();
    project.write("app.py", APP.replace("RULES", "NORMS"));
    project.write("rules.py", rules(|_| false, None).replace("RULES", "NORMS").replace("\"Rule 21.\"", "21"));
    assert_eq!(places(&blame(&project)), ["rules.py:21"]);
}

#[test]
fn a_deleted_file_a_binary_one_and_the_apps_settings_are_suspects() {
    let project = app();
    let word = "'Fine' if os.path.exists('flag') and open('data.bin', 'rb').read() == b'\\0a' and 'MODE' not in os.environ else 'EDIT'";
    project.write("rules.py", format!("import os\nRULES = [{word}]\n"));
    project.write("flag", "");
    project.write("data.bin", b"\0a");
    project.commit();
    project.remove("flag");
    project.write("data.bin", b"\0b");
    project.set("/suites/0/app/env/MODE", json!("private value"));
    let shown = project.call("blame --base main --case a").exits(0).says("3 changes");
    let shown = shown.says("flag (deleted)").says("data.bin (changed)").says("`app`").says(r#"+ {"env":["MODE"]}"#);
    assert!(!shown.stdout.contains("private value"));
}

#[test]
fn a_file_may_give_way_to_a_folder() {
    let project = app();
    project.write("rules.py", "import os\nRULES = ['EDIT' if os.path.exists('kb/a') else 'Fine']\n");
    project.write("kb", "");
    project.commit();
    project.remove("kb");
    project.write("kb/a", "1");
    project.call("blame --base main --case a").exits(0).says("kb/a (added)");
}

#[test]
fn trials_have_todays_cases_and_checks_and_only_the_files_that_the_suite_depends_on() {
    let project = app();
    project.set("/suites/0/dependsOn", json!(["data/**", "evals/**"]));
    project.write("data/a.txt", "one\n");
    project.write("web/page.js", "one\n");
    project.set_cases(&[steady("b")]);
    project.commit();
    project.write("data/a.txt", "two\n");
    project.write("web/page.js", "two\n");
    project.write("rules.py", rules(|_| false, Some(5)));
    project.set_cases(&[breaking("a"), steady("b")]);
    project.write("checks.mjs", "export const checks = { flex: (output) => output.fare === 'FLEX' };\n");
    project.set("/suites/0/toolsModule", json!("checks.mjs"));
    project.set_checks("assertions", json!({"checks": [{"op": "custom", "value": "flex"}]}));
    let found = blame(&project);
    assert_eq!((places(&found), &found["suspects"]), (vec!["rules.py:5".to_owned()], &json!(2)));
}

#[test]
fn no_trial_sees_what_another_wrote() {
    let project = app();
    // It keeps its system message in a new file and in a committed one, and prefers what it finds there.
    let remembering = "import os\nfrom llm import ask\nimport rules\n\n\
        SYSTEM = ' '.join(rules.RULES)\n\
        for name in ['new.cache', 'committed.cache'] if '.promptmgr' in os.getcwd() else []:\n\
        \x20   with open(name, 'a+') as cache:\n\
        \x20       cache.seek(0)\n\
        \x20       SYSTEM = cache.read() or SYSTEM\n\
        \x20       cache.write('' if cache.tell() else SYSTEM)\n\n\
        def answer(case):\n    return ask(SYSTEM, case)\n";
    project.write("app.py", remembering);
    project.write("committed.cache", "");
    project.commit();
    project.write("rules.py", rules(|line| line == 3 || line == 30, Some(21)));
    assert_eq!(places(&blame(&project)), ["rules.py:21"]);
}

#[test]
fn trials_are_replayed_in_another_folder_at_another_commit() {
    let project = committed_app();
    project.write("rules.py", rules(|line| line == 3 || line == 30, Some(21)));
    project.call("ci --base main --blame --record").exits(1).says("rules.py:21");

    let elsewhere = app();
    elsewhere.write("README.md", "Another commit.");
    elsewhere.commit();
    for path in ["rules.py", "evals/recordings/s/local.jsonl"] {
        elsewhere.write(path, project.read(path));
    }
    elsewhere.call("ci --base main --blame --replay").exits(1).says("rules.py:21");
    assert_eq!(places(&elsewhere.call("blame --replay --format json").exits(0).json()), ["rules.py:21"]);
    assert_eq!(elsewhere.provider.calls(), 0);
}

#[test]
fn a_prompt_in_code_is_blamed_in_the_file_that_it_imports() {
    let project = Project::new(&[breaking("a")]);
    project.set("/suites/0/promptId", Value::Null);
    project.set("/suites/0/promptPath", json!("src/prompt.mjs#SYSTEM"));
    let prompt = "import { tone } from './tone.mjs';\nexport const SYSTEM = `Answer. ${tone}`;\n";
    project.write("src/prompt.mjs", prompt);
    project.write("src/tone.mjs", "export const tone = [\n  'Be kind.',\n  'Be brief.',\n].join(' ');\n");
    project.commit();
    project.run("");
    project.write("src/prompt.mjs", prompt.replace("{ tone }", "{ voice }").replace("${tone}", "${voice}"));
    project.write("src/tone.mjs", "export const voice = [\n  'Be kind.',\n  'EDIT it.',\n].join(' ');\n");
    project.set("/suites/0/params", json!({"temperature": 0}));
    assert_eq!(places(&blame(&project)), ["src/tone.mjs:3"]);
    project.call("blame --baseline out.json --case a").exits(2).complains("only git has the old side");
}

#[test]
fn says_where_it_cannot_work() {
    let project = committed_app();
    project.run("");
    project.write("rules.py", rules(|_| false, Some(21)));
    let so_far = project.provider.calls();
    for flags in ["", "--baseline out.json", "--from 1.0.0"] {
        project
            .call(&format!("blame --case a {flags}"))
            .exits(2)
            .complains("only git has the old side")
            .complains("`--base`");
    }
    let url = format!("{}/chat/completions", project.provider.url);
    project.set("/suites/0/app", json!({"url": url, "baselineUrl": url.replace("/v1/", "/v0/")}));
    project.call("blame --base main --case a").exits(2).complains("is only a `url`");
    assert_eq!(project.provider.calls(), so_far);
}

#[test]
fn half_of_a_templates_block_is_no_evidence() {
    let project = Project::new(&[breaking("a")]);
    project.set("/suites/0/promptId", Value::Null);
    project.set("/suites/0/promptPath", json!("system.j2"));
    project.set("/suites/0/template", json!("jinja"));
    project.write("system.j2", "One.\nTwo.\nThree.\n");
    project.commit();
    project.write("system.j2", "{% if true %}\nOne.\nEDIT two.\nThree.\n{% endif %}\n");
    assert_eq!(places(&blame(&project)), ["system.j2:3"]);
}
