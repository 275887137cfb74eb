//! `import promptfoo`: the new project gives promptfoo's verdicts, and what is lost on the way never passes.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{KEY, Output, Project, Provider, Reply, chat_reply, statuses};

const IMPORT: &str = "import promptfoo promptfooconfig.yaml";
const CASES: &str = "evals/imported/cases.jsonl";

/// A model that repeats the last message, calls a tool if it has any, and as a judge passes a text with `kind`.
fn repeating_model() -> Provider {
    Provider::new(|request, _| {
        if let Some(texts) = request.body["input"].as_array() {
            let vector = |text: &Value| if text.as_str().unwrap().contains("cat") { [1, 0] } else { [0, 1] };
            let data = texts.iter().enumerate().map(|(index, text)| json!({"index": index, "embedding": vector(text)}));
            return Reply::json(200, json!({"data": data.collect::<Vec<_>>()}));
        }
        let last = request.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
        if request.body["tools"].is_array() && last.contains("weather") {
            let function = json!({"name": "forecast", "arguments": r#"{"city": "Oslo"}"#});
            let calls = json!([{"id": "c", "type": "function", "function": function}]);
            return chat_reply(json!({"role": "assistant", "tool_calls": calls}), "tool_calls");
        }
        let content = match request.body["model"].as_str() {
            Some("judge") => {
                let shown: Value = serde_json::from_str(last).unwrap();
                json!({"reason": "so it is", "pass": shown["text"].as_str().unwrap().contains("kind")}).to_string()
            }
            _ => last.to_owned(),
        };
        chat_reply(json!({"role": "assistant", "content": content}), "stop")
    })
}

fn project_with(config: &str) -> Project {
    let mut project = Project::empty();
    project.provider = repeating_model();
    project.write(".env", format!("OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={}\n", project.provider.url));
    project.write("promptfooconfig.yaml", config.replace("ADDRESS", &project.provider.url));
    project
}

fn import(project: &Project) -> Output {
    project.call(IMPORT).exits(0)
}

/// The statuses of each suite's cases.
fn verdicts(project: &Project) -> Vec<String> {
    let printed = project.call("run --format json").exits(0).json();
    let reports = printed["suites"].as_array().cloned().unwrap_or(vec![printed]);
    reports.iter().map(|report| statuses(report).join(" ")).collect()
}

fn sent_messages(project: &Project) -> Vec<Value> {
    project.provider.requests().into_iter().map(|request| request.body["messages"].clone()).collect()
}

#[test]
fn every_assertion_gets_the_verdict_that_promptfoo_gave() {
    let project = project_with(include_str!("fixtures/promptfoo/assertions.yaml"));
    project.write("tests.csv", include_str!("fixtures/promptfoo/tests.csv"));
    project.write("schema.json", include_str!("fixtures/promptfoo/schema.json"));
    project.write("checks.cjs", include_str!("fixtures/promptfoo/checks.cjs"));
    project.write("checks.py", include_str!("fixtures/promptfoo/checks.py"));
    assert!(!import(&project).stdout.contains("Not imported"));

    let report = project.run("");
    let cases: Vec<Value> = project.read(CASES).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((cases.len(), statuses(&report).len()), (53, 53));
    let ids = cases.iter().map(|case| case["caseId"].as_str().unwrap());
    let wrong: Vec<_> = ids.zip(statuses(&report)).filter(|(id, status)| !id.starts_with(status)).collect();
    assert_eq!(wrong, []);
}

#[test]
fn a_plain_config_becomes_two_files_around_its_own_prompt() {
    let project = project_with(
        "prompts: [file://ask.txt]
providers: [{id: 'openai:chat:m', config: {max_tokens: 50}}]
tests:
  - description: Names the city
    vars: {city: Oslo, terms: 'file://terms.md'}
    metadata: {topic: cities}
    assert: [{type: icontains, value: '{{city}}', metric: city}, {type: not-is-json}, {type: starts-with, value: 'To '}]
",
    );
    project.write("ask.txt", "To {{ city }}? {{terms}}\n");
    project.write("terms.md", "No refunds.");
    let printed = import(&project);
    assert_snapshot!(format!("{printed}{}{}", project.read("promptmanager.config.json"), project.read(CASES)));
    assert_eq!(verdicts(&project), ["pass"]);

    project.write("ask.txt", "From {{ city }}? {{terms}}\n");
    project.write("terms.md", "Refunds.");
    assert_eq!(verdicts(&project), ["fail"]);
    let user = |text: &str| json!([{"role": "user", "content": text}]);
    assert_eq!(sent_messages(&project), [user("To Oslo? No refunds."), user("From Oslo? Refunds.")]);
}

#[test]
fn what_is_not_carried_over_is_listed_and_cannot_pass() {
    let project = project_with(
        "prompts: ['{{say}}']
providers: [openai:chat:m, bedrock:some-model]
defaultTest: {vars: {say: ok}}
tests:
  - assert: [{type: contains, value: ok}]
  - assert: [{type: not-is-refusal}]
  - assert: [{type: not-regex, value: '(?i)sorry'}]
  - assert: [{type: assert-set, threshold: 0.1, assert: [{type: contains, value: ok}, {type: rouge-n, value: ok}]}]
  - {options: {transformVars: vars}}
  - {vars: {more: 'file://make.py'}}
  - file://make.py:tests
  - file://gone.csv
",
    );
    assert_snapshot!(import(&project));
    assert_eq!(verdicts(&project), [format!("pass{}", " fail".repeat(7)), ["error"; 8].join(" ")]);

    // Accepting the answers is not seeing to it.
    project.call("accept --suite m --failed");
    let printed = project.call("run --suite m").exits(0).says("promptfooconfig.yaml:6");
    assert_eq!(statuses(&project.run("--suite m")).iter().filter(|it| **it == "pass").count(), 1, "{printed}");
}

#[test]
fn nothing_is_overwritten_and_a_second_import_can_go_elsewhere() {
    let project =
        project_with("prompts: [Hello]\nproviders: [openai:chat:m]\ntests: [{assert: [{type: equals, value: Hello}]}]");
    project.write(CASES, "mine");
    project.call(IMPORT).exits(2).complains("cases.jsonl: this file is there already").complains("--into");
    assert_eq!((project.everything_in("evals"), project.has("promptmanager.config.json")), ("mine".to_owned(), false));

    project.call(&format!("{IMPORT} --into a")).exits(0);
    project.call(&format!("{IMPORT} --into b")).exits(2).complains("--config");
    assert!(!project.has("b"));
    project.call(&format!("{IMPORT} --into b --config other.json")).exits(0).says("run --config other.json");
    assert_eq!(statuses(&project.run("--config other.json")), ["pass"]);
}

#[test]
fn prompts_that_jinja_would_render_otherwise_are_rendered_from_their_files_by_code() {
    let project = project_with("");
    project.write(
        "evals/promptfooconfig.yaml",
        "prompts: [file://two.txt, file://chat.json, 'file://build.py:build', file://../build.mjs]
providers: [openai:chat:m]
tests: [{vars: {name: 'A \"B\"', sizes: [1, 2], greeting: 'Hi {{name}}'}}]",
    );
    project.write("evals/two.txt", "{{greeting}}{{missing}}\r\n---\r\n{{sizes}}\r\n");
    project.write("evals/chat.json", r#"[{"role": "user", "content": {{ name | dump }}}]"#);
    project.write("evals/build.py", "def build(context):\n    return context['vars']['name'] + ' {{sizes}}'\n");
    project.write("build.mjs", "export default ({ provider }) => [{ role: 'user', content: provider.id }];");
    project.call("import promptfoo evals/promptfooconfig.yaml").exits(0);
    project.write("evals/two.txt", "{{greeting}}{{missing}}\r\n---\r\nNow {{sizes}}\r\n");

    assert_eq!(verdicts(&project), ["pass"; 5]);
    let mut sent: Vec<Value> = sent_messages(&project).iter().map(|messages| messages[0]["content"].clone()).collect();
    sent.sort_by_key(Value::to_string);
    assert_eq!(sent, ["A \"B\" 1,2", "A \"B\"", "Hi A \"B\"", "Now 1,2", "openai:chat:m"]);
}

#[test]
fn the_gate_sees_an_edit_to_a_file_that_only_the_generated_code_reads() {
    let project = project_with(
        "prompts: [file://ask.txt]\nproviders: [openai:chat:m]\ntests: [{assert: [{type: javascript, value: 'output === \"Hi\"'}]}]",
    );
    project.write("ask.txt", "Hi{{missing}}");
    import(&project);
    assert!(project.read("promptmanager.config.json").contains("code.mjs#prompt_1"));
    project.commit();
    project.write("ask.txt", "Bye{{missing}}");
    project.call("ci --base HEAD").exits(1).says("1 regressed");
}

#[test]
fn what_would_pass_for_the_wrong_reason_does_not() {
    let rows = [
        ("prompts: ['{{ _conversation }}']", "error"),
        ("tests: [{question: Hello}]", "fail"),
        ("tests: [{assert: [{type: not-tool-call-f1, value: [book]}]}]", "fail"),
        (
            "tests: [{threshold: 0.5, assert: [{type: is-json, transform: '1'}, {type: javascript, value: 'file://bad.mjs'}]}]",
            "error",
        ),
    ];
    for (config, status) in rows {
        let project = project_with(&format!("providers: [echo]\ndefaultTest: {{vars: {{prompt: Hi}}}}\n{config}"));
        project.write("bad.mjs", "import 'no-such-package';");
        import(&project);
        assert_eq!(verdicts(&project), [status], "{config}");
    }
}

#[test]
fn a_variable_gets_a_data_file_as_text_in_a_file_of_tests_too() {
    let project = project_with("prompts: ['See {{a}} {{b}}']\nproviders: [openai:chat:m]\ntests: file://tests.yaml");
    project.write("tests.yaml", "- vars: {a: 'file://a.json', b: 'file://b.yaml', c: {url: 'file:///not/read'}}");
    project.write("a.json", r#"{"n": 1}"#);
    project.write("b.yaml", "n: 2");
    import(&project);
    assert_eq!(verdicts(&project), ["pass"]);
    assert_eq!(sent_messages(&project)[0][0]["content"], r#"See {"n": 1} {"n":2}"#);
}

#[test]
fn a_template_that_needs_nunjucks_says_so_before_any_call() {
    let project = project_with("prompts: ['{{ items.length }} {{ name | title }}']\nproviders: [openai:chat:m]");
    import(&project).says("npm install --save-dev nunjucks");
    project.call("run").exits(2).complains("npm install --save-dev nunjucks");
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn custom_providers_become_apps() {
    let project = project_with(
        "prompts: ['Say {{word}}']
providers:
  - {id: 'file://app.py', config: {ending: ''}}
  - file://app.mjs
  - 'exec: python3 -c \"import sys; print(sys.argv[1])\"'
  - {id: echo, transform: output.trim()}
  - id: http
    label: plain
    config: &server
      url: ADDRESS/chat/completions
      method: POST
      body: {model: m, messages: [{role: user, content: '{{prompt}}'}]}
      transformResponse: json.choices[0].message.content
  - id: http
    label: coded
    config: {<<: *server, transformResponse: '(json) => json.choices[0].message.content.trim()'}
defaultTest:
  assert: [{type: equals, value: Say yes}, {type: javascript, value: 'output.endsWith(context.vars.word)'}]
tests: [{vars: {word: 'yes'}}, {vars: {word: '\"no\"; $(false)'}}]
",
    );
    project.write(
        "app.py",
        "async def call_api(prompt, options, context):\n    print('noise')\n    return {'output': prompt + options['config']['ending']}\n",
    );
    project.write(
        "app.mjs",
        "export default class { async callApi(_, { vars }) { return { output: `Say ${vars.word}` }; } }",
    );
    import(&project);
    assert_eq!(verdicts(&project), ["pass fail"; 6]);
    assert_eq!(
        project.json("promptmanager.config.json")["suites"][4]["app"]["outputPath"],
        "choices.0.message.content"
    );

    project.commit();
    for suite in ["plain", "coded"] {
        project.call(&format!("ci --base main --all --suite {suite}")).exits(2).complains("both sides would");
    }

    project.write("app.py", "def call_api(prompt, options, context):\n    return {'error': 'out of order'}\n");
    project.call("run --suite app-py").exits(0).says("out of order");
}

#[test]
fn judges_and_similarity_see_the_transformed_output() {
    let project = project_with(
        "prompts: ['{{say}}']
providers: [openai:chat:m]
defaultTest: {options: {provider: 'openai:chat:judge', transform: 'output.split(\"|\")[0]'}}
tests:
  - {vars: {say: kind|rude}, assert: [{type: llm-rubric, value: 'Costs ${5}, as in {{say}}'}]}
  - {vars: {say: rude|kind}, assert: [{type: factuality, value: It rains.}]}
  - {vars: {say: rude}, assert: [{type: not-g-eval, value: [Is kind]}]}
  - {vars: {say: cat|dog}, assert: [{type: similar, value: [a dog, a cat]}]}
  - {vars: {say: dog|cat}, assert: [{type: similar, value: a cat}]}
  - {vars: {say: kind}, threshold: 0.5, assert: [{type: llm-rubric, value: Is kind}, {type: equals, value: other}]}
  - {vars: {say: kind}, assert: [{type: llm-rubric, value: Is kind, provider: 'openai:chat:other'}]}
",
    );
    import(&project).says("promptfooconfig.yaml:11: this asks `other`");
    assert_eq!(verdicts(&project), ["pass fail pass pass fail pass fail"]);
    assert!(json!(sent_messages(&project)).to_string().contains("Costs ${5}, as in kind|rude"));
}

#[test]
fn tool_calls_are_the_output_as_they_are_in_promptfoo() {
    let project = project_with(
        "prompts: ['{{say}}']
providers: [{id: 'openai:chat:m', config: {tools: 'file://tools.json'}}]
defaultTest: {vars: {say: The weather?}}
tests:
  - assert:
      - {type: is-valid-openai-tools-call}
      - {type: tool-call-f1, value: [forecast]}
      - {type: contains, value: forecast}
      - {type: javascript, value: 'JSON.parse(output[0].function.arguments).city === \"Oslo\"'}
  - assert: [{type: tool-call-f1, value: 'forecast, book'}]
  - {vars: {say: Hello}, assert: [{type: is-valid-openai-tools-call}]}
  - {vars: {say: Hello}, assert: [{type: equals, value: Hello}]}
",
    );
    let function =
        json!({"name": "forecast", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}});
    project.write("tools.json", json!([{"type": "function", "function": function}]).to_string());
    import(&project);
    assert_eq!(verdicts(&project), ["pass fail fail pass"]);
}

#[test]
fn providers_keep_their_settings_and_no_key_is_copied() {
    let project = project_with(
        "prompts: [Hello]
providers:
  - {id: 'openai:gpt-6-luna', config: {temperature: 1, reasoning_effort: low, apiKey: sk-do-not-copy}}
  - {id: 'anthropic:messages:claude-sonnet-4-5', config: {max_tokens: 200}}
  - {id: 'google:gemini-2.5-flash', config: {topK: 3, maxOutputTokens: 9}}
  - {id: 'ollama:chat:qwen3:8b', config: {options: {seed: 1}}}
  - {id: 'openai:chat:own', config: {apiBaseUrl: 'http://127.0.0.1:8080/v1/', apiKey: '{{ env.OWN_KEY }}'}}
",
    );
    import(&project).says("an `apiKey` is not copied");
    assert_snapshot!(project.read("promptmanager.config.json"));
}

#[test]
fn a_table_is_read_as_people_save_it_or_the_cause_is_named() {
    let cases_from = |table: &str| {
        let project = project_with("prompts: ['{{say}}']\nproviders: [openai:chat:m]\ntests: file://tests.csv");
        project.write("tests.csv", table);
        (import(&project), project.read(CASES))
    };
    let (_, plain) = cases_from("say,__expected\n\"a\nb\",contains: a\n");
    assert!(plain.contains(r#""input":{"say":"a\nb"},"checks":[{"path":"text","op":"contains","value":"a"}]"#));
    assert_eq!(cases_from("\u{feff}say, __expected\r\n\r\n\"a\r\nb\",contains: a\r\n").1, plain);
    assert_eq!(cases_from("say,__expected\r\"a\rb\",contains: a\r").1, plain);
    let faults = [
        ("say;__expected\na;b\n", "tests.csv:1: the columns"),
        ("a,b\n1,2\n\n1,2,3\n", "tests.csv:4: this row"),
        ("say,__EXPECTED\na,b\n", "`__EXPECTED` would be a variable"),
        ("say,__expected\n", "holds no tests"),
    ];
    for (table, cause) in faults {
        let (printed, cases) = cases_from(table);
        printed.says(cause);
        assert!(cases.contains("todo"));
    }
}

#[test]
fn a_config_that_cannot_be_read_writes_nothing() {
    let rows = [
        ("prompts: [a", "not valid YAML"),
        ("- a", "not a promptfoo config"),
        ("prompts: [a]", "no `providers`"),
        ("a: {$ref: '#/a'}", "leads back to itself"),
        ("providers: [echo]\ntests: [{providers: [other]}]", "promptfooconfig.yaml:2: no prompt and provider"),
    ];
    for (config, cause) in rows {
        let project = project_with(config);
        project.call(IMPORT).exits(2).complains(cause);
        assert!(!project.has("evals") && !project.has("promptmanager.config.json"));
    }
}

#[test]
fn running_a_promptfoo_config_points_to_import() {
    let project = project_with("prompts: [a]");
    project.call("run --config promptfooconfig.yaml").exits(2).complains(&format!("`promptmgr {IMPORT}`"));
}

#[test]
fn a_transform_has_to_exist_and_to_return_something() {
    let ban = json!({"path": "text", "transform": "clean", "op": "contains", "value": "sorry", "not": true});
    let project = Project::new(&[json!({"caseId": "a", "input": "{}", "checks": [ban]})]);
    project.call("run").exits(2).complains("`clean`");
    project.set("/suites/0/toolsModule", json!("checks.mjs"));
    for (body, status) in [("return 'fine';", "pass"), ("return 'sorry';", "fail"), ("", "fail"), ("throw 1;", "error")]
    {
        project.write("checks.mjs", format!("export const checks = {{ clean() {{ {body} }} }};"));
        assert_eq!(statuses(&project.run("")), [status], "{body}");
    }
}

#[test]
fn a_todo_fails_under_not_too_and_stands_alone() {
    let case = |check: Value| json!({"caseId": "a", "input": "{}", "checks": [check]});
    let project = Project::new(&[case(json!({"all": [{"todo": "ask Ada"}], "not": true}))]);
    assert_eq!(statuses(&project.run("")), ["fail"]);
    project.set_cases(&[case(json!({"todo": "ask Ada", "op": "isJson"}))]);
    project.call("run").exits(2).complains("`todo` stands alone");
}

#[test]
fn what_would_test_nothing_is_named_and_never_passes() {
    let project = project_with(
        r#"
prompts: ["{{q}}"]
providers: [openai:chat:m]
defaultTest: {vars: {q: hello}}
tests:
  - assert: [{type: not-contains, value: "package:bans:list"}]
  - assert: [{type: contains-all, value: "{{nope}}"}]
  - assert: [{type: javascript, value: "0.2", treshold: 0.9}]
  - {description: typo, asserts: [{type: contains, value: bye}]}
  - {options: "file://options.yaml", assert: [{type: contains, value: hello}]}
  - assert: [{type: javascript, value: "(context.providerResponse.tokenUsage?.total ?? 0) < 5"}]
  - assert: [{type: javascript, value: "file://outer.cjs"}]
  - assert: [{type: not-contains, value: "file://ban.txt"}]
scenarios:
  - tests: [{assert: [{type: contains, value: bye}]}]
"#,
    );
    project.write("outer.cjs", "module.exports = (...given) => require('./inner.cjs')(...given);");
    project.write("inner.cjs", "module.exports = (output, context) => output !== context.prompt;");
    project.write("ban.txt", "bye");
    import(&project)
        .says("did you mean `threshold`?")
        .says("reads `tokenUsage`")
        .says("a later edit to it is not tested");
    assert_eq!(verdicts(&project), ["fail fail fail fail fail fail fail pass fail"]);
}

#[test]
fn a_secret_that_is_copied_is_named_and_a_provider_that_reads_its_test_is_left_out() {
    let project = project_with(
        r#"
prompts: ["{{q}}"]
providers: [{id: "file://app.py", config: {apiKey: sk-live-0123456789abcdef, body: {db: {password: swordfish}}}}]
tests: [{vars: {q: hello}, assert: [{type: contains, value: hello}]}]
"#,
    );
    project.write(
        "app.py",
        "def call_api(prompt, options, context):\n    return {'output': context['test'].get('metadata', prompt)}\n",
    );
    let output = import(&project).says("`apiKey` looks like a secret").says("`password` looks like a secret");
    output.says("reads more of a test than its `vars`");
}
