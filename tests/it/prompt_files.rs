//! Prompts where they live: text files, lists of messages, names in code and Jinja; and a case's `messages`.

use serde_json::{Value, json};

use crate::support::apis::{APIS, saying};
use crate::support::{Output, Project, Provider, chat_reply, statuses, wait_until};

/// Answers `ok`, unless it is sent both `EDIT` and `q3`, or `NEEDED` only once: in the input, and in no rule.
fn model() -> Provider {
    Provider::new(|request, _| {
        let sent = request.body["messages"].to_string();
        let is_wrong = (sent.contains("EDIT") && sent.contains("q3")) || sent.matches("NEEDED").count() == 1;
        chat_reply(json!({"role": "assistant", "content": if is_wrong { "no" } else { "ok" }}), "stop")
    })
}

fn case_asking(id: &str, input: Value) -> Value {
    json!({"caseId": id, "input": input, "expected": "ok"})
}

fn questions() -> Vec<Value> {
    (0..6).map(|number| case_asking(&format!("c{number}"), json!({"q": format!("q{number}")}))).collect()
}

/// A suite whose prompt is `place`, in a file with this text.
fn with_prompt(place: &str, text: &str, cases: &[Value]) -> Project {
    let project = Project::at(model(), cases);
    project.set("/suites/0/promptId", Value::Null);
    project.set("/suites/0/promptPath", json!(place));
    project.write(place.split('#').next().unwrap(), text);
    project.write(".gitignore", "__pycache__\nout.json\npromptmanager-reports\n");
    project
}

fn with_template(place: &str, text: &str, cases: &[Value]) -> Project {
    let project = with_prompt(place, text, cases);
    project.set("/suites/0/template", json!("jinja"));
    project
}

/// The messages of the last request, as in `user: Hi`.
fn last_sent(project: &Project) -> Vec<String> {
    let messages = project.provider.requests().pop().unwrap().body["messages"].take();
    let line = |said: &Value| format!("{}: {}", said["role"].as_str().unwrap(), said["content"].as_str().unwrap());
    messages.as_array().unwrap().iter().map(line).collect()
}

fn sent_for_one_case(project: &Project) -> Vec<String> {
    assert_eq!(statuses(&project.run("")), ["pass"]);
    last_sent(project)
}

#[track_caller]
fn refused(project: &Project, words: &str) -> Output {
    let calls = project.provider.calls();
    let output = project.call("run").exits(2).complains(words);
    assert_eq!(project.provider.calls(), calls);
    output
}

fn oslo() -> [Value; 1] {
    [case_asking("a", json!({"city": "Oslo"}))]
}

#[test]
fn a_text_file_is_the_system_message_or_the_only_one() {
    let project = with_prompt("src/p.txt", "\u{feff}Be brief.\r\nBe kind.", &[case_asking("a", json!("Hi"))]);
    assert_eq!(sent_for_one_case(&project), ["system: Be brief.\nBe kind.", "user: Hi"]);
    project.call("run --dry-run").exits(0).says("src/p.txt");
    project.call("doctor").exits(0).says("a prompt, 1 case");
    project.call("run --prompt-version 1.0.0").exits(2).complains("no version `1.0.0`");

    project.write("src/p.txt", "Answer {{ input }}\n");
    project.set("/suites/0/promptRole", json!("user"));
    project.set("/suites/0/template", json!("jinja"));
    assert_eq!(sent_for_one_case(&project), ["user: Answer Hi"]);
}

#[test]
fn a_prompt_that_ignores_the_input_draws_a_warning() {
    let project = with_prompt("p.txt", "Answer.", &questions());
    assert!(!project.call("run").exits(0).stderr.contains("the same messages"));
    project.set("/suites/0/promptRole", json!("user"));
    project.call("run").exits(0).complains("every case sends the same messages");
}

#[test]
fn the_input_follows_examples_but_not_a_list_that_has_it() {
    let examples =
        "- {role: developer, content: Be brief.}\n- {role: user, content: Rome}\n- {role: assistant, content: ok}\n";
    let project = with_template("chat.yaml", examples, &oslo());
    assert_eq!(
        sent_for_one_case(&project),
        ["system: Be brief.", "user: Rome", "assistant: ok", r#"user: {"city":"Oslo"}"#]
    );
    project.write("chat.yaml", examples.replace("Rome", "'{{ city }}'"));
    assert_eq!(sent_for_one_case(&project), ["system: Be brief.", "user: Oslo", "assistant: ok"]);

    project.write("chat.yaml", "- {role: user, content: 'To ${input.city}'}\n");
    project.set("/suites/0/template", Value::Null);
    project.set("/suites/0/interpolate", json!(true));
    assert_eq!(sent_for_one_case(&project), ["user: To Oslo"]);
}

fn with_scripted_call() -> Value {
    let call = json!({"id": "k1", "type": "function", "function": {"name": "lookup", "arguments": r#"{"label":"{{ city }}"}"#}});
    json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Fare?"},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "k1", "content": "FLEX"},
    ])
}

#[test]
fn scripted_tool_calls_reach_every_api_and_are_not_the_models() {
    let expected = [
        ("/messages/2/tool_calls/0/function/arguments", json!(r#"{"label":"Oslo"}"#), "/messages/3/content"),
        ("/input/1/arguments", json!(r#"{"label":"Oslo"}"#), "/input/2/output"),
        ("/messages/1/content/0/input", json!({"label": "Oslo"}), "/messages/2/content/0/content"),
        (
            "/contents/1/parts/0/functionCall/args",
            json!({"label": "Oslo"}),
            "/contents/2/parts/0/functionResponse/response/output",
        ),
    ];
    let project = with_template("chat.json", &with_scripted_call().to_string(), &oslo());
    let checks =
        json!([{"path": "toolCalls", "op": "equals", "value": []}, {"path": "text", "op": "equals", "value": "ok"}]);
    project.set_cases(&[json!({"caseId": "a", "input": {"city": "Oslo"}, "checks": checks})]);
    for (api, (call, arguments, result)) in APIS.into_iter().zip(expected) {
        let server = Provider::replying(vec![saying(api, "ok")]);
        project.add_provider("local", json!(api).as_str().unwrap(), &server);
        assert_eq!(statuses(&project.run("")), ["pass"], "{api:?}");
        let body = &server.requests()[0].body;
        assert_eq!((body.pointer(call), body.pointer(result)), (Some(&arguments), Some(&json!("FLEX"))), "{body}");
        if let Some(part) = body.pointer("/contents/1/parts/0") {
            assert_eq!(part["thoughtSignature"], "skip_thought_signature_validator");
        }
    }
    project.call("show a").exits(0).says(r#"calls lookup({"label":"Oslo"})"#).says("FLEX");
}

#[test]
fn a_model_without_tool_calling_gets_scripted_calls_as_json() {
    let project = with_template("chat.json", &with_scripted_call().to_string(), &oslo()).with_fare_tool();
    project.set("/providers/local/toolMode", json!("json"));
    let call = r#"assistant: {"reply":{"tool":"lookup","arguments":{"label":"Oslo"}}}"#;
    assert_eq!(sent_for_one_case(&project)[2..], [call, "user: Result of lookup: FLEX"]);
}

#[test]
fn mistakes_in_a_list_have_their_lines() {
    let project = with_prompt("chat.yaml", "", &oslo());
    let call = "{role: assistant, tool_calls: [{id: 1, function: {name: f}}]}";
    let rows = [
        ("a: b".to_owned(), "chat.yaml:1: this is an object, and not a list of messages"),
        ("[]".to_owned(), "the list of messages is empty"),
        (
            "- {role: user, content: a}\n- {role: human, content: b}".to_owned(),
            "chat.yaml:2: message 2 has the role `human`",
        ),
        ("- role: user".to_owned(), "message 1 has no `content`"),
        ("- {role: tool, tool_call_id: 1, content: a}".to_owned(), "message 1 is the result of no tool call"),
        (format!("- {call}\n- {{role: user, content: a}}"), "chat.yaml:1: message 1 calls `f`, and no result follows"),
    ];
    for (text, words) in rows {
        project.write("chat.yaml", text);
        refused(&project, words);
    }
    project.write("chat.yaml", "- {role: user, name: Mira, content: a}");
    project.call("run").exits(0).complains("a message's `name` is not sent");
}

#[test]
fn keys_that_do_not_go_together_are_refused() {
    let rows = [
        ("p.py", "", "interpolate", json!(false), "names a module, and not the prompt in it"),
        ("p.txt#A", "", "interpolate", json!(false), "only Python, JavaScript and TypeScript"),
        ("p.txt", "Hi", "interpolate", json!(true), "would both fill the prompt"),
        ("p.json", "[]", "promptRole", json!("user"), "have their own roles"),
        ("p.json", "[]", "flowPath", json!("flow.yaml"), "a flow takes it as one text"),
        ("p.mjs#make", "export const make = () => 'Hi';", "interpolate", json!(false), "would read the input"),
    ];
    for (place, text, key, value, words) in rows {
        let project = with_template(place, text, &oslo());
        project.set(&format!("/suites/0/{key}"), value);
        refused(&project, words);
    }
}

#[test]
fn jinja_renders_once_and_as_python_would() {
    let template = "{% for key, value in facts.items() %}{{ key.upper() }}={{ value.strip() }};{% endfor %} \
        {{ sizes | tojson }} {{ 'one two three four' | truncate(9) }} {{ missing | default('none') }} {{ raw }}\n";
    let input = json!({"facts": {"b": " 1 ", "a": "2"}, "sizes": ["S", 1], "raw": "{{ x }} & <b> ${y}"});
    let project = with_template("p.html", template, &[case_asking("a", input)]);
    let rendered = r#"system: B=1;A=2; ["S", 1] one... none {{ x }} & <b> ${y}"#;
    assert_eq!(sent_for_one_case(&project)[0], rendered);

    project.write("flow.yaml", "steps:\n  - system: ${prompt}\n  - user: Hi\n  - assistant: {llm: {}}\n");
    project.set("/suites/0/flowPath", json!("flow.yaml"));
    assert_eq!(sent_for_one_case(&project), [rendered, "user: Hi"]);
}

#[test]
fn a_missing_name_is_told_with_its_case_and_line() {
    let list = "- role: user\n  content: |\n    Hello.\n    To {{ city }}.\n    {% include 'part.j2' %}\n";
    let mut cases = oslo().to_vec();
    cases.extend(["b", "c"].map(|id| case_asking(id, json!({"town": "Bern"}))));
    let project = with_template("src/chat.yaml", list, &cases);
    project.write("src/part.j2", "One.\n{{ city.zip }}");
    refused(
        &project,
        "src/chat.yaml:4: `city` is undefined, for the case `b` at evals/cases.jsonl:2 (and 1 later case",
    )
    .complains("src/part.j2:2: `city.zip` is undefined, for the case `a`");
}

#[test]
fn a_template_cannot_run_away_or_read_outside_the_project() {
    let project = with_template("p.j2", "", &questions());
    let outside = tempfile::NamedTempFile::new().unwrap();
    std::os::unix::fs::symlink(outside.path(), project.root.join("link.j2")).unwrap();
    let rows = [
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "more work than the limit"),
        ("{{ 'x' * 99999999 }}", "more work than the limit"),
        ("{% include 'p.j2' %}", "recursion limit"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion limit"),
        ("{% include 'link.j2' %}", "lies outside the project"),
        ("{% include q ignore missing %}", "the name `q0` is computed"),
        ("{% include 'gone.j2' %}", "gone.j2"),
        ("One.\n{% if q %}", "p.j2:2: this is not valid Jinja"),
    ];
    for (text, words) in rows {
        project.write("p.j2", text);
        refused(&project, words);
    }
}

/// A template that includes a file from a folder above it, which includes another.
fn with_includes() -> Project {
    let project = with_template("app/prompts/p.j2", "Answer. {% include 'parts/rules.j2' %}", &questions());
    project.write("app/parts/rules.j2", "{% include 'parts/tone.j2' %}");
    project.write("app/parts/tone.j2", "Be kind.");
    project
}

#[test]
fn an_edit_to_an_included_file_is_gated_and_blamed() {
    let project = with_includes();
    project.commit();
    project.write("unrelated.txt", "x");
    project.call("ci --base main").exits(0);
    assert_eq!(project.provider.calls(), 0);
    project.write("app/parts/tone.j2", "EDIT");
    project.call("ci --base main --base-pass full --blame").exits(1).says("c3").says("parts/tone.j2");

    // The first base's pass is cached, and must not be taken for this one's.
    project.commit();
    project.write("app/parts/tone.j2", "EDIT, still");
    let calls = project.provider.calls();
    project.call("ci --base main --base-pass full").exits(0);
    assert!(project.provider.calls() >= calls + 12);
}

#[test]
fn a_file_that_comes_to_stand_before_an_included_one_is_gated() {
    let project = with_includes();
    project.commit();
    project.write("app/prompts/parts/tone.j2", "EDIT");
    project.call("ci --base main").exits(1).says("c3");
}

#[test]
fn a_template_under_prompts_is_gated_on_its_keys() {
    let project = Project::at(model(), &questions());
    project.write("prompts/p/v1.0.0.md", "Answer. {{ 'ED' ~ 'IT' }}");
    project.commit();
    project.set("/suites/0/template", json!("jinja"));
    project.call("ci --base main --blame").exits(1).says("c3").says("`template`");
}

#[test]
fn no_earlier_sample_stands_for_a_prompt_that_is_sent_in_another_way() {
    type Change = fn(&Project);
    let changes: [(Change, &str); 3] = [
        (|project| project.write("app/parts/tone.j2", "EDIT"), "a file that the prompt includes"),
        (|project| project.set("/suites/0/promptRole", json!("user")), "`promptRole`"),
        (|project| project.set("/suites/0/template", Value::Null), "`template`"),
    ];
    for (change, noun) in changes {
        let project = with_includes();
        project.call("baseline save --out base.json").exits(0);
        project.run("");
        project.call("run --max-calls 2").exits(3);
        change(&project);
        project.call("run --resume").exits(2).complains(&format!("{noun} changed"));
        project.call("ci --baseline base.json --candidate out.json").exits(2).complains("another prompt");
    }
}

#[test]
fn a_stored_baseline_is_asked_with_its_own_included_files() {
    let project = with_includes();
    project.call("baseline save --out base.json").exits(0);
    project.write("app/parts/tone.j2", "EDIT");
    let calls = project.provider.calls();
    project.call("ci --baseline base.json").exits(1).says("c3");
    let requests = project.provider.requests();
    assert!(requests[calls..].iter().any(|request| request.body["messages"][0]["content"] == "Answer. Be kind."));
}

#[test]
fn watch_sees_an_included_file() {
    let project = with_includes();
    let log = std::fs::File::create(project.root.join("log")).unwrap();
    let mut child = project.command("run --watch").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let shows = |words: &str| wait_until(words, || project.read("log").contains(words));
    shows("6 of 6 passed");
    project.write("app/parts/tone.j2", "EDIT");
    shows("5 of 6 passed");
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(project.provider.calls(), 12);
}

#[test]
fn a_name_in_code_is_a_text_a_list_or_a_function() {
    let python = "TEXT = 'Be brief.'\nLIST = [{'role': 'system', 'content': TEXT}]\nCOUNT = 3\n\
        def make(given, mood='kind'):\n    return [{'role': 'user', 'content': f\"{given['city']}, {mood}\"}]\n\
        def fails(given):\n    return given['town']\n";
    let project = with_prompt("src/p.py#TEXT", python, &oslo());
    project.write("src/p.mjs", "export default async (given) => `From ${given.city}.`;");
    let input = r#"user: {"city":"Oslo"}"#;
    let rows = [
        ("src/p.py#TEXT", vec!["system: Be brief.", input]),
        ("src/p.py#LIST", vec!["system: Be brief.", input]),
        ("src/p.py#make", vec!["user: Oslo, kind"]),
        ("src/p.mjs#default", vec!["system: From Oslo.", input]),
    ];
    for (place, sent) in rows {
        project.set("/suites/0/promptPath", json!(place));
        assert_eq!(sent_for_one_case(&project), sent);
    }
    project.call("run --dry-run").exits(0).says("src/p.mjs");
    project.call("coverage").exits(2).complains("`default` is a function");
    let rows = [("TXET", "did you mean `TEXT`?"), ("COUNT", "`COUNT` is a number"), ("fails", "for the case `a`")];
    for (name, words) in rows {
        project.set("/suites/0/promptPath", json!(format!("src/p.py#{name}")));
        refused(&project, words);
        project.call("doctor").exits(2).complains(words);
    }
}

#[test]
fn a_function_is_gated_on_what_it_imports() {
    let module = "from tone import TONE\ndef make(given):\n    return TONE\n";
    let project = with_prompt("src/p.py#make", module, &questions());
    project.set("/suites/0/dependsOn", json!([]));
    project.write("src/tone.py", "TONE = 'Be kind.'\n");
    project.call("baseline save --out base.json").exits(0);
    project.commit();
    project.call("run --max-calls 2").exits(3);
    project.write("src/tone.py", "TONE = 'EDIT'\n");
    project.call("run --resume").exits(2).complains("the prompt changed");
    project.call("ci --base main").exits(1).says("c3");
    project.call("ci --baseline base.json").exits(1).says("its prompt is a function");
}

#[test]
fn code_that_reads_another_suites_prompt_file_is_gated_on_it() {
    let project = with_prompt("p.py#TEXT", "TEXT = open('system.txt').read()\n", &questions());
    project.add_suite("other", &oslo());
    project.set("/suites/1/promptId", Value::Null);
    project.set("/suites/1/promptPath", json!("system.txt"));
    project.write("system.txt", "Be kind.");
    project.commit();
    project.write("system.txt", "EDIT");
    project.call("ci --base main").exits(1).says("c3");
}

#[test]
fn blame_names_a_line_of_a_list() {
    let list = |second: &str, fourth: &str| {
        format!(
            "- role: system\n  content: |\n    One.\n    {second}\n    Three.\n    {fourth}\n- role: user\n  content: '{{{{ q }}}}'\n"
        )
    };
    let project = with_template("chat.yaml", &list("Two.", "Four."), &questions());
    project.commit();
    project.write("chat.yaml", list("Second.", "EDIT"));
    project.call("ci --base main --blame").exits(1).says("chat.yaml:6");
}

#[test]
fn coverage_speaks_of_the_files_own_lines() {
    let cases = [case_asking("a", json!({"q": "NEEDED"}))];
    let rows = [
        ("p.j2", "Be brief.\n{% if q %}\nThis is NEEDED.\n{% endif %}\n", 3),
        ("p.yaml", "# A comment.\n- role: system\n  content: >\n    Be brief.\n    This is\n    NEEDED.\n", 5),
        ("p.json", "[{\"role\": \"system\",\n\"content\": \"Be \\\"brief\\\".\\nThis is NEEDED.\"}]", 2),
        ("p.py#TEXT", "OTHER = 1\n\nTEXT = (\n    'Be brief. '\n    'This is NEEDED.'\n)\n", 5),
    ];
    for (place, text, line) in rows {
        let project = with_template(place, text, &cases);
        let rules = project.call("coverage --format json").exits(0).json()["rules"].take();
        assert_eq!(
            json!([rules.as_array().unwrap().len(), rules[0]["status"], rules[1]["status"], rules[1]["line"]]),
            json!([2, "unnoticed", "noticed", line]),
            "{place}"
        );
        project.call("coverage").exits(0).says("<- a");
    }
    let project = with_prompt("p.py#TEXT", "TEXT = 'Be ' + str(1 + 1) + ' lines.'\n", &cases);
    project.call("coverage").exits(2).complains("has no line in this file");
}

#[test]
fn a_verified_edit_is_written_into_the_file() {
    let edit = |patch: &str| json!({"title": patch, "rationale": "R", "replaces": "EDIT", "suggestedPatch": patch, "impactedFields": []});
    let edits = json!({"suggestions": [edit("{{ lacking }}"), edit("{% if"), edit("Be kind.")]});
    let adviser = Provider::replying(vec![chat_reply(json!({"content": edits.to_string()}), "stop")]);
    let line = "suggest --with-ai --verify --apply --provider adviser --model big";

    let project = with_template("chat.yaml", "# Ours.\r\n- role: system\r\n  content: Answer. EDIT\r\n", &questions());
    project.add_provider("adviser", "openai-chat", &adviser);
    project.call(line).exits(0).says("cannot be made for every case").says("syntax is not valid").says("wrote");
    assert_eq!(project.read("chat.yaml"), "# Ours.\r\n- role: system\r\n  content: Answer. Be kind.\r\n");

    let project = with_template("p.mjs#TEXT", "export const TEXT = 'EDIT';", &questions());
    project.add_provider("adviser", "openai-chat", &adviser);
    project.call(line).exits(0).says("It passes the gate").complains("nothing was written");
    assert_eq!(project.read("p.mjs"), "export const TEXT = 'EDIT';");
}

#[test]
fn a_chat_starts_with_the_answer_to_its_input() {
    let project = with_template("chat.yaml", "- {role: user, content: 'To {{ city }}'}\n", &[]);
    project.write("typed.txt", "/save first\nWhy?\n/save second\n");
    let chat = |line: &str| {
        let typed = std::fs::File::open(project.root.join("typed.txt")).unwrap();
        project.call_with(line, |command| command.stdin(typed))
    };
    chat("chat").exits(2).complains("`city` is undefined").complains("`--input`");
    chat(r#"chat --input {"city":"Oslo"}"#).exits(0).complains("chat.yaml").complains("holds no later turns");
    assert_eq!(last_sent(&project), ["user: To Oslo", "assistant: ok", "user: Why?"]);
    assert_eq!(project.json("evals/cases.jsonl"), case_asking("first", json!({"city": "Oslo"})));
}

fn turns() -> Value {
    json!([
        {"role": "user", "content": "Seat 4A."},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": "Which?"},
    ])
}

#[test]
fn a_cases_messages_stand_in_place_of_its_input() {
    let project = with_prompt("p.txt", "Be brief.", &[json!({"caseId": "a", "messages": turns(), "expected": "ok"})]);
    assert_eq!(
        sent_for_one_case(&project),
        ["system: Be brief.", "user: Seat 4A.", "assistant: Noted.", "user: Which?"]
    );
    let input_hash = || project.run("")["cases"][0]["inputHash"].take();
    let hash_of_turns = input_hash();

    project.set_cases(&[case_asking("a", turns())]);
    project.call("run").exits(0).complains("`input` looks like a conversation");
    assert_ne!(input_hash(), hash_of_turns);

    project.set_cases(&[case_asking("a", json!("Hi"))]);
    let hash_of_input = input_hash();
    project.set_cases(&[json!({"caseId": "a", "input": "Hi", "messages": "anything", "expected": "ok"})]);
    assert_eq!(input_hash(), hash_of_input);
    assert_eq!(last_sent(&project), ["system: Be brief.", "user: Hi"]);

    project.set_cases(&[json!({"caseId": "a", "messages": [{"role": "bot", "content": "Hi"}]})]);
    refused(&project, "cases.jsonl:1: in `messages`, message 1 has the role `bot`");
}

#[test]
fn attachments_go_with_the_last_question() {
    let case = json!({"caseId": "a", "messages": turns(), "attachments": ["a.pdf"], "expected": "ok"});
    let project = with_prompt("p.txt", "Be brief.", &[case]);
    project.write("a.pdf", "%PDF-1.4");
    project.run("");
    let messages = project.provider.requests()[0].body["messages"].take();
    assert_eq!((&messages[1]["content"], &messages[3]["content"][1]["type"]), (&json!("Seat 4A."), &json!("file")));
}
