//! Datasets under their own column names, files in inputs, tools that are only declared, and samples that stop at a call.

use serde_json::{Value, json};

use crate::support::{Project, Provider, case_expecting, chat_reply, standings, statuses, steady};

fn with_columns(name: &str, content: impl AsRef<[u8]>, columns: Value) -> Project {
    let project = Project::new(&[]);
    project.set_dataset(name, content);
    project.set("/suites/0/columns", columns);
    project
}

fn each_case(report: &Value, read: impl Fn(&Value) -> Value) -> Value {
    report["cases"].as_array().unwrap().iter().map(read).collect()
}

/// Each case's message to the model, its `expected` and its tags.
fn read(project: &Project) -> Value {
    let parts = |case: &Value| json!([case["samples"][0]["messages"][1]["content"], case["expected"], case["tags"]]);
    each_case(&project.run(""), parts)
}

fn ids(project: &Project) -> Value {
    each_case(&project.run(""), |case| case["hashedCaseId"].clone())
}

#[test]
fn every_format_gives_the_same_cases_whatever_its_other_columns_are_called() {
    let row = |question: &str, label: &str| {
        json!({"Context": "c", "question": question, "label": label, "topic": "a, b", "input": 1, "expected": 2,
            "tags": {"x": 1}, "checks": "3 of 4", "attachments": ["mail.doc"], "messages": 7, "inputs": 0, "assert": 0})
    };
    let rows = [row("#one", "x"), row("two", "y")];
    let csv = "context,question,label,topic,input,expected,tags,checks,attachments,messages,inputs,assert\n\
        c,#one,x,\"a, b\",1,2,x,3 of 4,mail.doc,7,0,0\nc,two,y,\"['a', 'b']\",1,2,x,3 of 4,mail.doc,7,0,0\n";
    let saved =
        "\u{feff}Question;;;\r\n;;;\r\n QUESTION ;Context;Label;Topic\r\n#one;c;x;a, b\r\n;;;\r\ntwo;c;y;a, b\r\n";
    let yaml = "data:\n- {question: '#one', Context: c, label: x, topic: [a, b]}\n- {question: two, Context: c, label: y, topic: [a, b]}\n";
    let files = [
        ("d.jsonl", format!("{}\n{}\n", rows[0], rows[1])),
        ("d.json", format!("{:#}", json!(rows))),
        ("wrapped.json", json!({"canary": "x", "examples": rows}).to_string()),
        ("d.yaml", yaml.to_owned()),
        ("d.csv", csv.to_owned()),
        ("saved.csv", saved.to_owned()),
        ("d.tsv", "question\tContext\tlabel\ttopic\n#one\tc\tx\ta, b\ntwo\tc\ty\ta, b\n".to_owned()),
    ];
    let wanted = json!([
        [r##"{"question":"#one","Context":"c"}"##, "x", ["a", "b"]],
        [r#"{"question":"two","Context":"c"}"#, "y", ["a", "b"]],
    ]);
    let mut first_ids = None;
    for (name, content) in files {
        let columns = json!({"input": ["question", "Context"], "expected": "label", "tags": "topic"});
        let project = with_columns(name, content, columns);
        assert_eq!(read(&project), wanted, "{name}");
        assert!(!project.call("run").stderr.contains("warning"), "{name}");
        assert_eq!(&ids(&project), first_ids.get_or_insert_with(|| ids(&project)), "{name}");
    }
}

#[test]
fn a_workbook_is_read_under_its_own_names() {
    let columns = json!({"input": "input.subject", "expected": "expected.fare", "tags": "expected.fare"});
    let project = with_columns("c.xlsx", include_bytes!("fixtures/cases.xlsx"), columns);
    assert_eq!(read(&project)[1], json!(["two\nlines", "FLEX", ["FLEX"]]));
    project.set("/suites/0/columns/input", json!("question"));
    project.call("run").exits(2).complains("there is no column `question`; the file has").complains("`Tags`");
}

#[test]
fn a_name_may_lead_into_a_value_and_checks_of_ours_still_count() {
    let checks = json!([{"path": "text", "op": "contains", "value": "never said"}]);
    let row = json!({"data": {"q": r#"{"say": "yes"}"#}, "answers": {"text": ["yes"]}, "checks": checks});
    let project = with_columns("d.jsonl", row.to_string(), json!({"input": "data.q", "expected": "answers.text.0"}));
    let report = project.run("");
    assert_eq!((statuses(&report), &report["cases"][0]["expected"]), (vec!["fail"], &json!("yes")));
    project.call("add-case s --input more").exits(2).complains("`data.q` leads into another value");
    assert_eq!(project.read("d.jsonl"), row.to_string());
}

#[test]
fn ids_follow_the_input_and_repeated_inputs_stay_apart() {
    let columns = json!({"input": "q", "expected": "a"});
    let project = with_columns("d.csv", "q,a\none,x\ntwo,x\none,x\n", columns);
    let before = ids(&project);
    assert_ne!(before[0], before[2]);
    project.write("d.csv", "q,a\nnew,x\ntwo,other\none,x\none,x\n");
    let after = ids(&project);
    assert_eq!([&after[1], &after[2], &after[3]], [&before[1], &before[0], &before[2]]);
}

#[test]
fn a_missing_column_is_named_with_those_that_exist() {
    let files = [
        ("d.jsonl", "{\"text\": \"a\", \"category\": \"b\"}\n{\"text\": \"c\", \"category\": \"d\"}\n"),
        ("d.yaml", "- text: a\n  category: b\n"),
        ("d.csv", "text;category\na;b\n"),
    ];
    for (name, content) in files {
        for (columns, missing) in
            [(json!({"input": "text", "expected": "label"}), "label"), (json!({"input": "q"}), "q")]
        {
            let refused = with_columns(name, content, columns).call("run").exits(2);
            let message = format!("there is no column `{missing}`; the file has `text`, `category`");
            assert_eq!(refused.stderr.matches(&message).count(), 1, "{refused}");
        }
        with_columns(name, content, Value::Null).call("run").exits(2).complains("the suite's `columns`");
    }
    with_columns("d.csv", "q,a\n,b\n", json!({"input": "q"}))
        .call("run")
        .exits(2)
        .complains("d.csv:2: the case has nothing under `q`");
}

#[test]
fn edits_write_under_the_files_own_names() {
    let files = [
        (
            "d.jsonl",
            "{\"q\": \"a\", \"gold label\": \"old\", \"expected\": 1}\n{\"q\": \"a\", \"expected\": 2}\n",
            "{\"q\": \"a\", \"gold label\": \"new\", \"expected\": 1}\n{\"q\": \"a\", \"expected\": 2,\"gold label\":\"new\"}\n\
            {\"q\":\"b\",\"gold label\":\"c\"}\n",
        ),
        (
            "d.json",
            r#"{"n": 1, "rows": [{"q": "a", "gold label": "old"}]}"#,
            "{\"n\": 1, \"rows\": [{\"q\": \"a\", \"gold label\": \"new\"},\n  {\"q\":\"b\",\"gold label\":\"c\"}]}",
        ),
        (
            "d.yaml",
            "- q: a\n  gold label: old\n  expected: 1\n- q: a\n",
            "- q: a\n  \"gold label\": \"new\"\n  expected: 1\n- q: a\n  \"gold label\": \"new\"\n- q: \"b\"\n  \"gold label\": \"c\"\n",
        ),
        (
            "d.csv",
            "expected,q,Gold Label\r\n1,a,old\r\n2,a,\r\n",
            "expected,q,Gold Label\r\n1,a,new\r\n2,a,new\r\n,b,c\r\n",
        ),
    ];
    for (name, before, after) in files {
        let provider = Provider::replying(vec![chat_reply(json!({"role": "assistant", "content": "new"}), "stop")]);
        let project = Project::at(provider, &[]);
        project.set_dataset(name, before);
        project.set("/suites/0/columns", json!({"input": "q", "expected": "gold label"}));
        project.run("");
        project.call("accept --failed --unreviewed").exits(0);
        project.call("add-case s --input b --expected c").exits(0).says("added case-");
        project.call("add-case s --input b").exits(2).complains("has that input already");
        assert_eq!(project.read(name), after);
    }
}

#[test]
fn an_import_may_have_either_names_and_keeps_its_other_columns() {
    let project = with_columns("d.csv", "q,a,source\none,x,web\n", json!({"input": "q", "expected": "a"}));
    project.write("own.jsonl", "{\"q\": \"one\"}\n{\"q\": \"two\", \"source\": \"mail\"}\n");
    project.write("usual.csv", "input,expected\nthree,z\none,x\n");
    project.call("add-case s --from-file own.jsonl").exits(0).says("added 1 case").says("skipped 1");
    project.call("add-case s --from-file usual.csv").exits(0).says("added 1 case").says("skipped 1");
    assert_eq!(project.read("d.csv"), "q,a,source\none,x,web\ntwo,,mail\nthree,z,\n");
}

#[test]
fn an_edit_that_the_columns_cannot_hold_is_refused() {
    let table = "q,c,a\none,two,x\n";
    let project = with_columns("d.csv", table, json!({"input": ["q", "c"], "expected": "a", "tags": "a"}));
    project.call("add-case s --input plain").exits(2).complains("an object with the keys `q`, `c`");
    project.call(r#"add-case s --input {"q":"1","c":"2"} --case-id mine"#).exits(2).complains("no column for `caseId`");
    project.run("");
    project.call("accept --failed").exits(2).complains("`a` holds both `expected` and `tags`");
    assert_eq!(project.read("d.csv"), table);
}

#[test]
fn a_column_of_conversations_is_sent_as_turns_and_grows_by_them() {
    let turns = json!([{"role": "user", "content": "4A"}, {"role": "assistant", "content": "Noted."}, {"role": "user", "content": "Which?"}]);
    let cell = turns.to_string().replace('"', "\"\"");
    let files = [
        ("d.jsonl", json!({"input": turns, "ideal": "4A"}).to_string()),
        ("d.csv", format!("input,ideal\n\"{cell}\",4A\n")),
    ];
    for (name, content) in files {
        let project = with_columns(name, content, json!({"messages": "input", "expected": "ideal"}));
        project.call("add-case s --input Hello --expected Hi").exits(0);
        project.run("--concurrency 1");
        let sent = |index: usize| json!(project.provider.requests()[index].body["messages"].as_array().unwrap()[1..]);
        assert_eq!([sent(0), sent(1)], [turns.clone(), json!([{"role": "user", "content": "Hello"}])], "{name}");
    }
}

fn with_input_file(input: Value) -> Project {
    let project = Project::new(&[json!({"caseId": "a", "input": input, "expected": {"fare": "FLEX"}})]);
    project.set("/suites/0/inputFiles", json!(true));
    project
}

#[test]
fn a_file_in_an_input_is_its_text_only_on_request() {
    let project = with_input_file(json!({"pages": [{"$file": "docs\\a.txt"}]}));
    project.write("docs/a.txt", "\u{feff}one\r\ntwo");
    assert_eq!(read(&project)[0][0], r#"{"pages":["one\ntwo"]}"#);
    project.set_dataset("d.csv", "id,input,expected\na,\"{\"\"$file\"\": \"\"docs/a.txt\"\"}\",x\n");
    assert_eq!(read(&project)[0][0], "one\ntwo");
    project.set("/suites/0/inputFiles", json!(false));
    assert_eq!(read(&project)[0][0], r#"{"$file": "docs/a.txt"}"#);
}

#[test]
fn a_file_that_may_not_be_sent_is_named_before_any_call() {
    let project = with_input_file(Value::Null);
    let elsewhere = Project::empty();
    elsewhere.write("outside.txt", "private");
    project.write(".gitignore", "*.log\n");
    project.write("kept.log", "fine");
    project.commit();
    project.git("add -f kept.log");
    for (name, content) in
        [("secret.log", vec![b'a']), (".env", vec![]), ("big.txt", vec![b'a'; 9 << 20]), ("b.bin", vec![0])]
    {
        project.write(name, content);
    }
    std::os::unix::fs::symlink(elsewhere.root.join("outside.txt"), project.root.join("out.txt")).unwrap();
    std::os::unix::fs::symlink("secret.log", project.root.join("in.txt")).unwrap();
    let file = |name: &str| json!({ "$file": name });
    let refusals = [
        (file("../outside.txt"), "the input file `../outside.txt` lies outside the project"),
        (file("out.txt"), "the input file `out.txt` lies outside the project"),
        (file("secret.log"), "the input file `secret.log` is ignored by git"),
        (file("in.txt"), "the input file `in.txt` is ignored by git"),
        (file(".env"), "the input file `.env` is private"),
        (file("gone.txt"), "the input file `gone.txt` is not there"),
        (file("b.bin"), "the input file `b.bin` cannot be used: this is not UTF-8 text"),
        (
            json!([file("big.txt"), file("big.txt")]),
            "the input file `big.txt` takes the case's files past the limit of 16 MiB",
        ),
        (json!({"$file": 3}), "`$file` takes a path"),
    ];
    let inputs = refusals.iter().map(|(input, _)| input.clone()).chain([file("kept.log")]);
    let case = |(index, input)| json!({"caseId": index, "input": input, "expected": "x"});
    project.set_cases(&inputs.enumerate().map(case).collect::<Vec<_>>());
    let mut refused = project.call("run").exits(2);
    for (index, (_, message)) in refusals.iter().enumerate() {
        refused = refused.complains(&format!("cases.jsonl:{}: {message}", index + 1));
    }
    assert!(!refused.stderr.contains("kept.log"), "{refused}");
    assert_eq!(project.provider.calls(), 0);
}

#[test]
fn the_gate_sees_an_edit_of_an_input_file_and_the_base_reads_its_own() {
    let project = with_input_file(json!({"$file": "docs/a.txt"}));
    project.write("docs/a.txt", "before");
    project.write(".gitignore", "out.json\n");
    let first_hash = project.run("")["cases"][0]["inputHash"].clone();
    project.commit();
    project.write("docs/other.txt", "unrelated");
    project.call("ci --base main").exits(0);
    assert_eq!(project.provider.calls(), 1);

    project.write("docs/a.txt", "after");
    project.call("ci --base main").exits(0);
    let sent: Vec<Value> =
        project.provider.requests()[1..].iter().map(|it| it.body["messages"][1]["content"].clone()).collect();
    assert!(sent.contains(&json!("before")) && sent.contains(&json!("after")), "{sent:?}");
    assert_ne!(project.run("")["cases"][0]["inputHash"], first_hash);
    project.remove("docs/a.txt");
    project.call("ci --base main").exits(2).complains("`docs/a.txt` is not there");
}

fn lookup_schema() -> Value {
    json!({"type": "object", "properties": {"label": {"type": "string"}}, "required": ["label"], "additionalProperties": false})
}

fn routing_case() -> Value {
    case_expecting("a", json!({"call": ["x", "y"]}), json!([{"name": "lookup", "args": {"label": "x"}}]))
}

fn with_declared_tools(tools: Value) -> Project {
    let project = Project::new(&[routing_case()]);
    project.write("tools.json", format!("{tools:#}"));
    project.set("/suites/0/toolsModule", json!("tools.json"));
    project.set("/suites/0/stopAtToolCall", json!(true));
    // No process is started for them, so no runtime is needed.
    project.set("/toolRunner/command", json!("no-such-runtime"));
    project
}

#[test]
fn tools_are_declared_in_any_of_the_shapes_and_a_sample_stops_at_the_first_call() {
    let openai = json!({"name": "lookup", "description": "Finds.", "parameters": lookup_schema()});
    let shapes = [
        json!([{"name": "lookup", "description": "Finds.", "inputSchema": lookup_schema()}]),
        json!({"tools": [{"type": "function", "function": openai}]}),
        json!([{"type": "function", "name": "lookup", "description": "Finds.", "parameters": lookup_schema()}]),
    ];
    for tools in shapes {
        let project = with_declared_tools(tools);
        let mut case = routing_case();
        case["checks"] = json!([{"op": "calls", "value": [{"name": "lookup", "args": {"label": "x"}}]}]);
        project.set_cases(&[case]);
        assert_eq!(statuses(&project.run("")), ["pass"]);
        let [request] = &project.provider.requests()[..] else { panic!("the model was not asked just once") };
        let offered = &request.body["tools"][0]["function"];
        assert_eq!((&offered["description"], &offered["parameters"]), (&json!("Finds."), &lookup_schema()));
    }
}

#[test]
fn stopping_runs_no_handler_ends_a_flow_and_is_part_of_the_setup() {
    let project = Project::new(&[routing_case(), steady("b")]).with_tool("", "throw new Error('ran');");
    project.set("/suites/0/stopAtToolCall", json!(true));
    assert_eq!(statuses(&project.run("")), ["pass", "pass"]);
    project.call("baseline save").exits(0);
    project.set("/suites/0/stopAtToolCall", json!(false));
    project.call("ci --baseline out.json --candidate out.json").exits(2).complains("other parameters");

    project.set("/suites/0/stopAtToolCall", json!(true));
    project.write("flow.yaml", "steps:\n  - system: ${prompt}\n  - user: ${input}\n  - assistant: {llm: {}}\n  - user: More.\n  - assistant: {llm: {}}\n");
    project.set("/suites/0/flowPath", json!("flow.yaml"));
    project.set_cases(&[routing_case()]);
    let report = project.run("");
    assert_eq!((statuses(&report), &report["summary"]["calls"]), (vec!["pass"], &json!(1)));
}

#[test]
fn tools_that_could_never_run_are_named_before_any_call() {
    let project = with_declared_tools(json!([{"name": "lookup"}, {"name": "refund"}]));
    project.set("/suites/0/stopAtToolCall", json!(false));
    project.call("run").exits(2).complains("`tools.json` has no handlers").complains("`stopAtToolCall`");
    assert_eq!(project.provider.calls(), 0);

    let mut stubbed = case_expecting("a", json!({"call": ["x"]}), json!({"fare": "FLEX"}));
    stubbed["toolResults"] = json!({"lookup": {"fare": "FLEX"}});
    project.set_cases(&[stubbed]);
    project.call("run --fail-under 100").exits(0).complains("no case gives a result for `refund`");

    project.write("tools.json", "[\n{\"type\": \"web_search\"},\n{\"name\": \"a\", \"paramters\": {}},\n{}\n]");
    let refused = project.call("run").exits(2).complains("tools.json:2: a tool of the type `web_search`");
    refused
        .complains("tools.json:3: the schema of `a` is under `paramters`")
        .complains("tools.json:4: this tool has no `name`");
    project.set("/suites/0/toolsModule", Value::Null);
    project.set("/suites/0/stopAtToolCall", json!(true));
    project.call("run").exits(2).complains("`stopAtToolCall` has no tools to stop at");
}

#[test]
fn declared_tools_are_no_code_and_an_edit_of_them_is_gated() {
    let project = with_declared_tools(json!([{"name": "lookup"}]));
    project.commit();
    project.write("src/unrelated.py", "print(1)\n");
    project.call("ci --base main").exits(0);
    assert_eq!(project.provider.calls(), 0);
    project.write("tools.json", r#"[{"name": "find"}]"#);
    assert_eq!(standings(&project.call("ci --base main --format json").exits(1).json()), ["regressed a"]);
}
