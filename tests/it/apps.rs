//! Suites that test a function, a command or a server.

use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::app::FORMS;
use crate::support::{
    Project, Provider, Reply, breaking, case, case_expecting, standings, statuses, steady, wait_until, wrong,
};

fn first_message(report: &Value, position: usize) -> &str {
    report["cases"][position]["samples"][0]["findings"][0]["message"].as_str().unwrap()
}

fn is_running(process_id: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", process_id]).output().unwrap().stdout;
    !state.trim_ascii().is_empty() && !state.trim_ascii().starts_with(b"Z")
}

#[test]
fn each_side_runs_its_own_code_in_every_form() {
    for form in FORMS {
        let project = Project::of_app(form, &[steady("a"), breaking("b")]);
        project.commit();
        project.call("ci --base main").exits(0).says("unaffected");
        project.write("rules.py", "RULES = 'Name the rate.'\n");
        project.call("ci").exits(0).says("app (main) -> app");
        project.edit_rules();
        assert_eq!(standings(&project.call("ci --format json").exits(1).json()), ["regressed b"], "{form}");
        assert_eq!(project.git("status --porcelain"), "M rules.py");
    }
}

#[test]
fn any_file_affects_an_app_unless_depends_on_says_which() {
    let project = Project::of_app("function", &[steady("a"), breaking("b")]);
    project.set_app("", "return ask(open('README.md').read(), case)");
    project.write("README.md", "Name the fare.");
    project.commit();
    project.write("README.md", "EDIT");
    project.call("ci").exits(1);

    project.set("/suites/0/dependsOn", json!(["server.py"]));
    project.commit();
    project.write("README.md", "Name the fare.");
    project.call("ci --base main").exits(0).says("unaffected");
}

#[test]
fn a_module_on_the_command_line_counts_whatever_depends_on_says() {
    let project = Project::of_app("command", &[steady("a"), breaking("b")]);
    project.set("/suites/0/dependsOn", json!(["server.py"]));
    project.write("support/cli.py", "import json, sys, app\nprint(app.answer(json.load(sys.stdin)))\n");
    project.write("launch", "exec python3 -m support.cli\n");
    project.write("run.sh", project.read("launch"));
    let commands = [
        json!({"command": "python3", "args": ["-c", "import json, sys, app; print(app.answer(json.load(sys.stdin)))"]}),
        json!({"command": "python3", "args": ["-m", "support.cli"]}),
        json!({"command": "sh", "args": ["launch", "support.cli:app"]}),
        json!({"command": "sh", "args": ["-c", "python3 -m support.cli"]}),
        json!({"command": "sh", "args": ["run.sh"]}),
    ];
    for command in commands {
        project.set("/suites/0/app", command);
        project.write("rules.py", "RULES = 'Name the fare.'\n");
        project.commit();
        project.edit_rules();
        project.call("ci --base main").exits(1);
    }
    project.write("support/__init__.py", "");
    for file in ["run.sh", "support/__init__.py"] {
        project.commit();
        project.write(file, format!("# A comment.\n{}", project.read(file)));
        project.call("ci --base main").exits(0).says("app (main) -> app");
    }
}

#[test]
fn dates_and_ids_in_a_python_result_become_text() {
    let expected = json!(["2027-03-02T10:30:00", "2027-03-02", "1.50", "00000000-0000-0000-0000-000000000001"]);
    let project = Project::of_app("function", &[case_expecting("a", json!({}), expected)]);
    let values = "datetime(2027, 3, 2, 10, 30), date(2027, 3, 2), decimal.Decimal('1.50'), uuid.UUID(int=1)";
    project.set_app("import decimal, uuid\nfrom datetime import date, datetime", &format!("return [{values}]"));
    assert_eq!(statuses(&project.run("")), ["pass"]);
}

#[test]
fn a_base_that_was_not_asked_shows_no_change_of_model() {
    let project = Project::of_app("function", &[steady("a")]);
    project.commit();
    project.set_cases(&[steady("a"), steady("b")]);
    let output = project.call("ci --base main").exits(0).says("1 added").to_string();
    assert!(!output.contains("its own model"), "{output}");
}

#[test]
fn an_app_that_keeps_its_answers_cannot_repeat_one_unlucky_draw() {
    let flaky = case("a", json!({"say": [wrong(), {"fare": "FLEX"}]}));
    let project = Project::of_app("function", &[flaky]);
    project.set_app("kept = {}", "if 'a' not in kept:\n    kept['a'] = ask(RULES, case)\nreturn kept['a']");
    project.set("/suites/0/app/instances", json!(1));
    assert_eq!(project.run("--repeat 4")["summary"]["samples"]["pass"], 2);
    project.set("/suites/0/app/reuse", json!(true));
    assert_eq!(project.run("--repeat 4")["summary"]["samples"]["pass"], 0);
}

#[test]
fn a_fault_spoils_only_its_own_sample_and_nothing_outlives_the_run() {
    let faults = "\
        if case['id'] == 'hangs':\n    print('stuck here')\n    time.sleep(600)\n\
        if case['id'] == 'crashes':\n    os._exit(3)\n\
        if case['id'] == 'raises':\n    raise KeyError('fare')\n\
        while case['id'] == 'prints':\n    print('x' * 5000)\n\
        child = subprocess.Popen(['sleep', '600'], start_new_session=sys.platform == 'linux')\n\
        open('children', 'a').write(f'{child.pid} {os.getpid()} ')\n\
        return ask(RULES, case)";
    for form in FORMS {
        let cases = ["first", "hangs", "crashes", "raises", "prints", "last"].map(steady);
        let project = Project::of_app(form, &cases);
        project.set_app("", faults);
        project.set("/suites/0/app/timeoutMs", json!(4000));
        let report = project.run("");
        assert_eq!(statuses(&report), ["pass", "error", "error", "error", "error", "pass"], "{form}");
        assert_eq!(first_message(&report, 1), "the app gave no answer within 4000 ms");
        project.call("show hangs").exits(0).says("stuck here");
        project.call("show raises").exits(0).says("KeyError: 'fare'");
        assert!(project.read("out.json").len() < 100_000, "{form}");
        let children = project.read("children");
        wait_until("the app's processes are gone", || !children.split_whitespace().any(is_running));
    }
}

#[test]
fn a_server_ends_with_a_run_that_is_killed() {
    let project = Project::of_app("server", &[steady("a")]);
    project.set_app("", "open('pid', 'w').write(str(os.getpid()))\ntime.sleep(600)");
    let mut run = project.command("run").stderr(Stdio::null()).spawn().unwrap();
    wait_until("the server is asked", || project.has("pid") && !project.read("pid").is_empty());
    assert!(is_running(&project.read("pid")));
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until("the server is gone", || !is_running(&project.read("pid")));
}

#[test]
fn one_that_does_not_start_is_named_with_its_last_lines_before_any_call() {
    for form in ["function", "server"] {
        let project = Project::of_app(form, &[steady("a")]);
        project.commit();
        project.set_app("raise RuntimeError('no index')", "pass");
        project.call("ci").exits(2).complains("the app of `s` does not start").complains("RuntimeError: no index");
        assert_eq!(project.provider.calls(), 0);

        // A base that does not start is no fault of the change, and no reason to pass it.
        project.commit();
        project.set_app("", "return ask(RULES, case)");
        project.call("ci").exits(3).complains("cannot serve as the base");
    }
    let project = Project::of_app("server", &[steady("a")]);
    project.set_app("print('still loading')\ntime.sleep(600)", "pass");
    project.set("/suites/0/app/timeoutMs", json!(1000));
    project.call("run").exits(2).complains("was not ready within 10000 ms").complains("still loading");
}

#[test]
fn an_app_with_room_for_one_process_still_runs() {
    let project = Project::of_app("function", &["a", "b", "c"].map(|id| case(id, json!({"delayMs": 300}))));
    let lock = "import fcntl\nheld = open('lock', 'w')\nfcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)";
    project.set_app(lock, "return ask(RULES, case)");
    project.call("run --repeat 2 --fail-under 100").exits(0).complains("`app.instances`");
}

#[test]
fn functions_may_be_async_stream_take_a_context_or_lie_in_a_package() {
    let modules = [
        (
            "pkg/main.py",
            "answer",
            "from .words import FARE\nasync def answer(case, top_k=3):\n    return {'fare': FARE * (top_k - 2)}",
        ),
        (
            "pkg/main.py",
            "desk.reply",
            "class Desk:\n    def reply(self, case, context):\n        yield '{\"fare\": '\n        yield context['rawCaseId']\n        yield '}'\ndesk = Desk()",
        ),
        (
            "app.mjs",
            "answer",
            "export async function* answer(_, context) { yield '{\"fare\": '; yield `${context.rawCaseId}}`; }",
        ),
        (
            "app.cjs",
            "answer",
            "module.exports = { fare: 'FLEX', answer(_, k = 3) { return { fare: this.fare.repeat(k - 2) }; } };",
        ),
        ("app.mjs", "default", "export default async () => '{\"fare\": \"FLEX\"}';"),
    ];
    for (module, export, source) in modules {
        let project = Project::of_app("function", &[steady("\"FLEX\"")]);
        project.write("pkg/words.py", "FARE = 'FLEX'\n");
        project.write(module, source);
        project.set("/suites/0/app", json!({"module": module, "export": export}));
        assert_eq!(statuses(&project.run("")), ["pass"], "{source}");
    }
    let project = Project::of_app("function", &[steady("a")]);
    project.set("/suites/0/app/export", json!("answr"));
    project.call("run").exits(2).complains("has no `answr`").complains("did you mean `answer`");
}

#[test]
fn checks_see_what_the_app_gives_and_not_what_its_model_said() {
    let project = Project::of_app("server", &[case_expecting("a", json!({"say": "flex"}), json!("FLEX"))]);
    project.set_app("", "return ask(RULES, case).upper()");
    let judge =
        Provider::replying(vec![crate::support::apis::saying(promptmgr::model::Api::OpenAiChat, r#"{"pass": true}"#)]);
    project.add_provider("other", "openai-chat", &judge);
    project.set("/suites/0/judge", json!({"provider": "other", "model": "j"}));
    let checks = json!([
        {"path": "text", "op": "equals", "value": "FLEX"},
        {"path": "response.sources", "op": "equals", "value": ["faq"]},
        {"path": "messages.2.content", "op": "equals", "value": "flex"},
        {"op": "judge", "value": "It agrees with its sources."},
    ]);
    project.set_checks("assertions", json!({"checks": checks}));
    assert_eq!(statuses(&project.run("")), ["pass"]);
    assert!(judge.requests()[0].body["messages"][1]["content"].as_str().unwrap().contains(r#""sources":["faq"]"#));

    project.set("/suites/0/app/outputPath", json!("answer"));
    assert!(first_message(&project.run(""), 0).starts_with("the app's answer has nothing at `answer`"));
}

#[test]
fn a_streamed_answer_is_put_together_and_a_check_may_name_the_apps_own_tool() {
    let mut streamed = case_expecting("a", json!({}), json!("FLEX"));
    streamed["checks"] = json!([
        {"path": "response.2.sources", "op": "equals", "value": ["faq"]},
        {"op": "calls", "value": [{"name": "refund"}], "order": "any", "not": true},
        {"path": "output", "op": "equals"},
    ]);
    let project = Project::of_app("function", &[streamed]);
    let events = "events = [{'delta': 'FL'}, {'delta': 'EX'}, {'sources': ['faq']}]";
    project.set_app(events, r"return ''.join(f'data: {json.dumps(event)}\n\n' for event in events)");
    project.set("/suites/0/app/outputPath", json!("delta"));
    let shown = project.call("run --fail-under 100").exits(0);
    assert!(!shown.stderr.contains("refund"), "{shown}");
}

#[test]
fn a_function_that_returns_nothing_has_no_text_that_could_pass_a_ban() {
    let project = Project::of_app("function", &[steady("a")]);
    project.set_checks(
        "assertions",
        json!({"checks": [{"path": "text", "op": "contains", "value": "sorry", "not": true}]}),
    );
    assert_eq!(statuses(&project.run("")), ["pass"]);
    project.set_app("", "ask(RULES, case)");
    assert_eq!(statuses(&project.run("")), ["fail"]);
    project.set_checks("assertions", json!({"checks": [{"path": "output", "op": "absent"}]}));
    assert_eq!(statuses(&project.run("")), ["pass"]);
}

#[test]
fn a_build_from_before_the_change_is_refused() {
    let project = Project::of_app("function", &["a", "b"].map(steady));
    let source = |fare: &str| format!("export const answer = (it) => ({{ fare: it.id === 'a' ? 'FLEX' : '{fare}' }});");
    project.write(".gitignore", "promptmanager-reports\ndist\n");
    project.set("/baseSetup", json!(["sh", "-c", "mkdir -p dist && cp source.mjs dist/app.mjs"]));
    project.set("/suites/0/app", json!({"module": "dist/app.mjs"}));
    project.write("source.mjs", source("FLEX"));
    project.write("dist/app.mjs", source("FLEX"));
    let built = std::fs::File::options().append(true).open(project.root.join("dist/app.mjs")).unwrap();
    built.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    project.commit();
    project.write("README.md", "No build reads this.");
    project.call("ci").exits(0);

    project.write("source.mjs", source("BASIC"));
    project.call("ci").exits(2).complains("dist/app.mjs").complains("built before `source.mjs` changed");
    project.write("dist/app.mjs", source("BASIC"));
    assert_eq!(standings(&project.call("ci --format json").exits(1).json()), ["regressed b"]);
}

#[test]
fn a_deployment_is_never_held_against_itself() {
    let deployed = |answer: Value| Provider::replying(vec![Reply::json(200, answer)]);
    let (old, new) = (deployed(json!({"fare": "FLEX"})), deployed(wrong()));
    let project = Project::of_app("function", &[steady("a")]);
    project.set("/suites/0/app", json!({"url": old.url, "headers": {"authorization": "Bearer ${env.LOCAL_KEY}"}}));
    project.call("baseline save --out baseline.json").exits(0).complains("its cost is unknown");
    assert_eq!(old.requests()[0].headers["authorization"], format!("Bearer {}", crate::support::KEY));
    project.set("/suites/0/app/url", json!(new.url));
    project.commit();
    project.edit_rules();

    project.call("ci").exits(2).complains("both sides would ask this one `url`");
    project.call("run --max-calls 5").exits(2).complains("a budget needs the calls of `s`");
    assert_eq!(new.calls(), 0);
    project.call("ci --baseline baseline.json").exits(1).says("cost unknown");
    project.set("/suites/0/app/baselineUrl", json!(old.url));
    assert_eq!(standings(&project.call("ci --format json").exits(1).json()), ["regressed a"]);

    let down = Provider::replying(vec![Reply::raw(503, "")]);
    project.set("/suites/0/app/url", json!(down.url));
    project.call("ci").exits(3);
}

#[test]
fn shards_merge_and_an_edit_of_the_code_stops_a_resume() {
    let project = Project::of_app("function", &["a", "b", "c", "d"].map(steady));
    project.call("run --shard 1/2 --out one.json").exits(0);
    project.call("run --shard 2/2 --out two.json").exits(0);
    project.call("merge one.json two.json --out all.json").exits(0);
    assert_eq!(project.json("all.json")["summary"]["pass"], 4);

    project.call("run --max-calls 2").exits(3);
    project.edit_rules();
    project.call("run --resume").exits(2).complains("because the app changed");
    project.write("rules.py", "RULES = 'Name the fare.'\n");
    let calls_before = project.provider.calls();
    assert_eq!(project.run("--resume")["summary"]["pass"], 4);
    assert_eq!(project.provider.calls() - calls_before, 2);
}

#[test]
fn what_needs_a_prompt_says_so_and_a_dry_run_starts_nothing() {
    let project = Project::of_app("function", &[steady("a")]);
    project.set_app("open('started', 'w')", "return ask(RULES, case)");
    project.call("run --dry-run").exits(0).says("which was not started");
    project.call("doctor").exits(0).says("an app");
    project.call("chat").exits(2).complains("tests an app");
    project.call("run --prompt-version 1.0.0").exits(2).complains("has no `promptId`");
    assert!(!project.has("started"));
    project.call("coverage").exits(2).complains("tests an app");
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn every_mistake_in_an_app_is_named_with_its_line() {
    let project = Project::of_app("function", &[steady("a")]);
    let apps = [
        json!({"module": "app.py", "command": "x"}),
        json!({"module": "gone.py", "args": ["x"], "ignore": ["(?<=a)b"], "env": {"A": "${proxy.locl}", "B": "${env.UNSET}"}}),
        json!({"start": ["x"], "url": "http://127.0.0.1:8000/${port}", "body": {"q": "fixed"}}),
        json!({"start": ["x"], "url": "http://127.0.0.1:${port}", "body": {"q": "${input.question}"}}),
    ];
    for (position, app) in apps.into_iter().enumerate() {
        let suite = json!({"id": format!("s{position}"), "app": app, "datasetPath": "evals/cases.jsonl"});
        project.set(&format!("/suites/{position}"), suite);
    }
    project.set("/suites/3/params", json!({"temperature": 0}));
    insta::assert_snapshot!(project.call("run").exits(2));
}
