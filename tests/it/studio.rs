//! The studio's server. What has a control is tested in a browser.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{KEY, Project, Provider, Reply, Served, case, steady};

const STUDIO: &str = "studio --no-open";

/// Runs the suite, and opens its first case as thread 1.
async fn with_case_open(project: &Project) -> Served {
    let key = project.run("")["cases"][0]["hashedCaseId"].take();
    let studio = project.serve(STUDIO);
    let run = studio.get("/studio/runs").await[0]["id"].take();
    studio
        .ok(&format!("POST /studio/runs/{}/cases/{}", run.as_str().unwrap(), key.as_str().unwrap()), Value::Null)
        .await;
    studio
}

/// Thread 1, once no reply is coming in.
async fn settled(studio: &Served) -> Value {
    settled_at(studio, "/studio/threads/1").await
}

async fn settled_at(studio: &Served, thread: &str) -> Value {
    for _ in 0..3000 {
        let whole = studio.get(thread).await;
        if !whole.to_string().contains(r#""isStreaming":true"#) {
            return whole;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("the reply never ended");
}

#[tokio::test]
async fn only_its_owner_gets_in() {
    let project = Project::empty();
    let (studio, traces) = (project.serve(STUDIO), project.serve("trace serve"));
    let front = format!("GET /?token={}", studio.secret);
    let entered = studio.bare(&front).send().await.unwrap();
    let (cookie, attributes) = entered.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(["HttpOnly", "SameSite=Strict", "Max-Age"].iter().all(|word| attributes.contains(word)));
    let with_cookie = |line: &str| studio.bare(line).header("cookie", format!("other=1; {cookie}"));
    let requests = [
        (with_cookie("GET /studio/settings"), 200),
        (with_cookie("GET /api/traces"), 200),
        (studio.bare("GET /api/traces").header("x-api-key", &traces.secret), 200),
        (studio.bare("GET /studio/settings").header("x-api-key", &traces.secret).bearer_auth(&traces.secret), 401),
        (studio.bare("GET /"), 401),
        (studio.bare("GET /?token="), 401),
        (studio.bare("GET /app.mjs"), 401),
        (studio.bare("GET /studio/news"), 401),
        (studio.bare(&front).header("host", "127.0.0.1.other.example"), 421),
        (with_cookie("POST /studio/threads").header("origin", "http://127.0.0.1:1"), 403),
        (with_cookie("POST /studio/threads").header("origin", "null"), 403),
        (with_cookie("GET /studio/library").header("sec-fetch-site", "same-site"), 403),
    ];
    for (at, (request, status)) in requests.into_iter().enumerate() {
        assert_eq!(request.send().await.unwrap().status(), status, "{at}");
    }
    assert_eq!(project.root.join(".data/studio.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let port = studio.origin.rsplit(':').next().unwrap();
    project.call(&format!("{STUDIO} --port {port}")).exits(2).complains(port);
    project.call("studio --port 70000").exits(2).complains("70000");
    project.call("studio --version").exits(0).says("promptmgr");
    assert_eq!(project.serve(STUDIO).secret, studio.secret);
}

#[tokio::test]
async fn every_page_file_is_served() {
    let project = Project::empty();
    let studio = project.serve(STUDIO);
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/studio/pages")).unwrap();
    let names: Vec<String> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    assert!(names.iter().any(|name| name == "index.html"));
    for name in names.iter().filter(|name| !name.ends_with(".d.ts")) {
        let response = studio.request(&format!("GET /{}", name.replace("index.html", ""))).send().await.unwrap();
        assert_eq!(response.status(), 200, "{name}");
    }
}

#[tokio::test]
async fn models_are_listed_page_by_page_and_no_key_comes_back() {
    let provider = Provider::new(|request, _| match request.path.as_str() {
        "/v1/models?limit=1000" => Reply::json(200, json!({"data": [{"id": "a"}], "has_more": true, "last_id": "a"})),
        "/v1/models?limit=1000&after_id=a" => {
            Reply::json(200, json!({"data": [{"id": "b"}], "has_more": false, "last_id": "b"}))
        }
        "/v1/models" if request.headers.contains_key("x-goog-api-key") => {
            Reply::json(200, json!({"models": [{"name": "models/c"}], "nextPageToken": "n"}))
        }
        "/v1/models?pageToken=n" => Reply::json(200, json!({"models": [{"name": "models/d"}]})),
        _ => Reply::json(401, json!({"error": {"message": format!("{KEY} is wrong")}})),
    });
    let project = Project::empty();
    let studio = project.serve(STUDIO);
    let own =
        |api| json!({"name": api, "api": api, "baseUrl": provider.url, "timeoutSeconds": 9, "keys": [{"secret": KEY}]});
    studio.ok("PATCH /studio/settings", json!({"providers": (["anthropic", "gemini", "openai-chat"].map(own))})).await;
    let masked = studio.get("/studio/settings").await["settings"]["providers"].take();
    studio.ok("PATCH /studio/settings", json!({"providers": masked})).await;
    for name in ["anthropic", "gemini"] {
        studio.ok("POST /studio/providers/models", json!({"name": name})).await;
    }
    assert_eq!(provider.requests()[0].headers["x-api-key"], KEY);
    let (settings, tested) = (
        studio.get("/studio/settings").await,
        studio.ok("POST /studio/providers/test", json!({"name": "openai-chat"})).await,
    );
    assert_eq!(
        settings["settings"]["models"],
        json!({"anthropic": {"a": false, "b": false}, "gemini": {"c": false, "d": false}})
    );
    assert!(tested["health"] == "error" && !format!("{settings}{tested}").contains(KEY));
    for patch in [
        json!({"memory": {"autoCap": 201}}),
        json!({"python": {"timeoutSeconds": 0}}),
        json!({"search": {"exaKey": "••••edited"}}),
    ] {
        assert_eq!(studio.ask("PATCH /studio/settings", patch).await.0, 422);
    }
}

#[tokio::test]
async fn a_preview_is_the_request_for_every_api_and_tool_mode() {
    let provider = Provider::new(|_, _| Reply::json(400, json!({"error": {"message": "no"}})));
    let project = Project::empty();
    let studio = project.serve(STUDIO);
    studio.ok("PUT /studio/profile", json!({"version": 0, "data": {"notes": ["Likes trains"]}})).await;
    studio.ok("POST /studio/memories", json!({"text": "Drinks tea"})).await;
    let call = json!({"id": "c", "name": "exec_python", "arguments": {"code": "print(6 * 7)"}});
    let result =
        json!({"call": call, "value": "forty-two", "errorCode": null, "logs": "", "latency": {"secs": 0, "nanos": 0}});
    let turns = json!([
        {"role": "assistant", "content": [], "toolCalls": [call]},
        {"role": "tool_result", "content": ["forty-two"], "toolResult": result},
    ]);
    let nodes = json!([
        {"id": 0, "parent": null, "type": "system", "content": "Be brief."},
        {"id": 1, "parent": 0, "type": "user", "content": "Compute."},
        {"id": 2, "parent": 1, "type": "assistant", "content": "Done.", "reply": {"turns": turns}},
    ]);
    for api in ["openai-chat", "openai-responses", "anthropic", "gemini"] {
        for (tool_mode, tools) in
            [("native", json!(["search_memory"])), ("json", json!(["search_memory"])), ("json", json!([]))]
        {
            let own =
                json!({"name": "p", "api": api, "baseUrl": provider.url, "timeoutSeconds": 9, "toolMode": tool_mode});
            let quiet = json!({"writesProfile": false, "writesBank": false});
            studio.ok("PATCH /studio/settings", json!({"providers": [own], "memory": quiet, "maxTokens": 99})).await;
            let models = json!([{"provider": "p", "model": "m"}]);
            let file = json!({"promptmgrThread": 1, "title": "t", "active": 2, "context": [0, 1, 2], "models": models, "tools": tools, "nodes": nodes});
            let thread = format!("/studio/threads/{}", studio.ok("POST /studio/import", file).await);

            let before = provider.requests().len();
            let preview =
                studio.ok(&format!("POST {thread}/preview"), json!({"message": "More tea?"})).await[0]["request"]
                    .take();
            assert_eq!(provider.requests().len(), before);
            studio.ok(&format!("POST {thread}/send"), json!({"message": "More tea?"})).await;
            settled_at(&studio, &thread).await;
            let sent = provider.requests().swap_remove(before).body;
            assert_eq!(
                serde_json::from_str::<Value>(preview["body"].as_str().unwrap()).unwrap(),
                sent,
                "{api} {tool_mode}"
            );

            let shown = preview["messages"].to_string();
            for words in ["Be brief.", "Drinks tea", "print(6 * 7)", "forty-two", "Done.", "More tea?"] {
                assert!(shown.contains(words), "{api} {tool_mode} lacks {words}: {shown}");
            }
            let has_json_tools = tool_mode == "json" && tools != json!([]);
            assert_eq!(
                (shown.contains("You can call these tools"), preview["isStreamed"] == false),
                (has_json_tools, has_json_tools)
            );
            assert_eq!(shown.contains(r#""role":"tool""#), tool_mode == "native", "{api} {tool_mode}");
        }
    }
}

#[tokio::test]
async fn a_first_message_of_the_first_release_stays_in_its_folder() {
    let project = Project::new(&[steady("a")]);
    let released = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1/data/studio.db");
    project.write(".data/studio.db", std::fs::read(released).unwrap());
    let studio = project.serve(STUDIO);
    studio.ok("PATCH /studio/settings", json!({"memory": {"embeddingModel": null, "recent": false}})).await;
    let other = studio.ok("POST /studio/folders", json!({"name": "Other"})).await;
    for (folder, reaches_it) in [(json!(1), true), (other, false), (Value::Null, false)] {
        let thread = studio.ok("POST /studio/threads", json!({ "folder": folder })).await;
        let shown =
            studio.ok(&format!("POST /studio/threads/{thread}/preview"), json!({"message": "cat"})).await.to_string();
        assert!(shown.contains("Has a cat"), "{shown}");
        assert_eq!(shown.contains("My cat comes too"), reaches_it, "{shown}");
    }
    let follow_up = studio.ok("POST /studio/threads/1/preview", json!({"message": "And?"})).await[0]["request"].take();
    assert!(follow_up["messages"].as_array().unwrap().iter().any(|message| message["role"] == "tool"), "{follow_up}");
}

#[tokio::test]
async fn a_cases_thread_asks_what_its_suite_does() {
    let project = Project::new(&[case("a", json!({"call": ["flex"], "city": "Oslo"}))]).with_fare_tool();
    project.write("prompts/p/v1.0.0.md", "Fares from ${input.city}.");
    for (key, value) in [("interpolate", json!(true)), ("trace", json!("structured")), ("params", json!({"seed": 7}))] {
        project.set(&format!("/suites/0/{key}"), value);
    }
    let studio = with_case_open(&project).await;
    studio.ok("POST /studio/threads/1/retry", json!({"question": 1})).await;
    let nodes = settled(&studio).await["nodes"].take();
    let bodies: Vec<_> = project
        .provider
        .requests()
        .into_iter()
        .map(|mut request| request.body.as_object_mut().unwrap().clone())
        .collect();
    for key in ["messages", "tools", "seed"] {
        assert_eq!(bodies[1][key], bodies[3][key]);
    }
    for reply in [&nodes[2]["reply"], &nodes[3]["reply"]] {
        assert_eq!(
            (&reply["grade"]["outcome"], &reply["toolLogs"][0]["result"], &reply["transcript"]),
            (&json!("pass"), &json!({"fare": "FLEX"}), &json!([]))
        );
    }
    let preview = studio.ok("POST /studio/threads/1/preview", json!({"message": "Why?"})).await[0]["request"].take();
    studio.ok("POST /studio/threads/1/send", json!({"message": "Why?"})).await;
    settled(&studio).await;
    let follow_up = project.provider.requests().swap_remove(bodies.len()).body;
    assert_eq!(serde_json::from_str::<Value>(preview["body"].as_str().unwrap()).unwrap(), follow_up);
    assert_eq!(follow_up["messages"][3]["content"], r#"{"fare":"FLEX"}"#);
    assert_eq!(follow_up["messages"][3]["role"], "tool");
}

#[tokio::test]
async fn an_edited_input_runs_as_the_case_and_a_follow_up_is_not_graded() {
    let project = Project::new(&[json!({"caseId": "a", "input": {"city": "Oslo"}, "expected": {"fare": "FLEX"}})]);
    project.write("prompts/p/v1.0.0.md", "Fares from ${input.city}.");
    project.write("flow.yaml", "steps:\n  - system: ${prompt}\n  - user: To ${input.city}\n  - assistant: {llm: {}}\n  - user: Sure?\n  - assistant: {llm: {}}\n");
    project.set("/suites/0/flowPath", json!("flow.yaml"));
    let studio = with_case_open(&project).await;
    let edit = |was: &str| json!({"do": "edit", "node": 1, "was": was, "content": r#"{"city":"Bern"}"#});
    assert_eq!(studio.ask("POST /studio/threads/1", edit("another tab's")).await.0, 422);
    studio.ok("POST /studio/threads/1", edit(r#"{"city":"Oslo"}"#)).await;
    studio.ok("POST /studio/threads/1/retry", json!({"question": 1})).await;
    assert_eq!(settled(&studio).await["nodes"][3]["reply"]["grade"]["prompt"], "v1.0.0, another input");
    studio.ok("POST /studio/threads/1/send", json!({"message": "Why?"})).await;
    let (reply, answer) = (settled(&studio).await["nodes"][5].take(), r#"{"fare":"FLEX"}"#);
    assert_eq!(
        json!([reply["content"], reply["reply"]["grade"], reply["reply"]["transcript"]]),
        json!([answer, null, []])
    );
    let sent = project.provider.requests().pop().unwrap().body["messages"].take();
    let sent: Vec<_> = sent.as_array().unwrap().iter().map(|message| &message["content"]).collect();
    assert_eq!(sent, ["Fares from Bern.", "To Bern", answer, "Sure?", answer, "Why?"]);
}

#[tokio::test]
async fn a_list_of_messages_is_rehearsed_and_saved_to_its_file() {
    let project = Project::new(&[json!({"caseId": "a", "input": {"city": "Oslo"}, "expected": {"fare": "FLEX"}})]);
    let list = "- {role: user, content: To Rome}\n- {role: assistant, content: BASIC}\n- {role: user, content: 'To {{ city }}'}\n";
    project.write("chat.yaml", list.replace('\n', "\r\n"));
    for (key, value) in [("promptId", Value::Null), ("promptPath", json!("chat.yaml")), ("template", json!("jinja"))] {
        project.set(&format!("/suites/0/{key}"), value);
    }
    let studio = with_case_open(&project).await;
    assert_eq!(studio.get("/studio/runs").await[0]["label"], "chat.yaml");
    let edited = list.replace("Rome", "Bern");
    studio.ok("POST /studio/threads/1", json!({"do": "edit", "node": 0, "was": list, "content": edited})).await;
    studio.ok("POST /studio/threads/1/retry", json!({"question": 1})).await;
    let reply = settled(&studio).await["nodes"][3]["reply"].take();
    assert_eq!(
        json!([reply["grade"]["outcome"], reply["grade"]["prompt"], reply["transcript"]]),
        json!(["pass", "chat.yaml, edited", []])
    );
    studio.ok("POST /studio/threads/1/send", json!({"message": "Why?"})).await;
    assert_eq!(settled(&studio).await["nodes"][5]["reply"]["transcript"], json!([]));
    let sent = project.provider.requests().pop().unwrap().body["messages"].take();
    let sent: Vec<_> = sent.as_array().unwrap().iter().map(|message| &message["content"]).collect();
    assert_eq!(sent, ["To Bern", "BASIC", "To Oslo", r#"{"fare":"FLEX"}"#, "Why?"]);

    studio.ok("POST /studio/prompts", json!({"thread": 1})).await;
    assert_eq!(project.read("chat.yaml"), edited.replace('\n', "\r\n"));
    project.write("chat.yaml", "- {role: system, content: Newer.}\n");
    studio.ok("POST /studio/threads/1", json!({"do": "edit", "node": 0, "was": edited, "content": list})).await;
    assert_eq!(studio.ask("POST /studio/prompts", json!({"thread": 1})).await.0, 422);
    assert!(project.read("chat.yaml").contains("Newer."));
}

#[tokio::test]
async fn a_key_in_an_address_or_an_argument_is_masked_and_kept() {
    let project = Project::empty();
    let studio = project.serve(STUDIO);
    let servers = json!([
        {"name": "a", "url": format!("{}/mcp?apiKey=SECRET", project.provider.url)},
        {"name": "b", "transport": "stdio", "command": "x", "args": ["plain", "--api-key", "SECRET", "--token=SECRET"]},
    ]);
    studio.ok("PATCH /studio/settings", json!({"mcp": servers})).await;
    let masked = studio.get("/studio/settings").await["settings"]["mcp"].take();
    assert!(!masked.to_string().contains("SECRET") && masked[1]["args"][0] == "plain");
    studio.ok("PATCH /studio/settings", json!({"mcp": masked})).await;
    assert_eq!(studio.get("/studio/settings").await["settings"]["mcp"], masked);
}

#[tokio::test]
async fn a_key_in_the_path_of_an_address_is_masked_and_kept() {
    const TOKEN: &str = "fc-0a1b2c3d4e5f60718293a4b5c6d7e8f9";
    let project = Project::new(&[steady("a")]);
    let address = format!("{}/{TOKEN}/v2", project.provider.url);
    project.set("/providers/gateway", json!({"api": "openai-chat", "baseUrl": address}));
    let studio = project.serve(STUDIO);
    let provider = json!({"name": "own", "api": "openai-chat", "baseUrl": address, "timeoutSeconds": 9});
    let servers = json!([{"name": "a", "url": address}, {"name": "b", "url": project.provider.url}]);
    studio.ok("PATCH /studio/settings", json!({"providers": [provider], "mcp": servers})).await;

    let setup = studio.get("/studio/settings").await;
    let shown = setup.to_string();
    assert!(!shown.contains(TOKEN), "{shown}");
    assert_eq!(shown.matches("/••••/v2").count(), 3, "{shown}");
    let settings = &setup["settings"];
    assert_eq!(settings["mcp"][1]["url"], json!(project.provider.url));
    studio.ok("PATCH /studio/settings", json!({"providers": settings["providers"], "mcp": settings["mcp"]})).await;
    assert_eq!(studio.get("/studio/settings").await, setup);
}

#[tokio::test]
async fn a_file_that_is_no_tree_is_not_imported() {
    let project = Project::empty();
    let studio = project.serve(STUDIO);
    let node =
        |id: u32, parent: Option<u32>, kind: &str| json!({"id": id, "parent": parent, "type": kind, "content": "x"});
    let file = |nodes: &[Value]| json!({"promptmgrThread": 1, "title": "t", "active": 0, "context": [0, 0, 9], "models": [], "nodes": nodes});
    let root = node(0, None, "system");
    let broken = [
        file(&[]),
        file(&[root.clone(), root.clone()]),
        file(&[root.clone(), node(1, Some(2), "user"), node(2, Some(1), "user")]),
        file(&[root.clone(), node(1, Some(7), "user")]),
        file(&[root.clone(), node(1, Some(0), "compressed")]),
        file(&[node(0, Some(0), "system")]),
        json!({"promptmgrThread": 2}),
        json!([]),
    ];
    for file in broken {
        assert_eq!(studio.ask("POST /studio/import", file.clone()).await.0, 422, "{file}");
    }
    let saved =
        studio.request("POST /studio/import").body(format!("\u{feff}{:#}", file(&[root])).replace('\n', "\r\n"));
    assert_eq!(saved.send().await.unwrap().text().await.unwrap(), "1");
}

#[tokio::test]
async fn a_models_search_goes_by_scope_tags_and_time() {
    let provider = Provider::new(|request, _| {
        let last = request.body["messages"].as_array().unwrap().last().unwrap();
        let call =
            json!({"id": "c", "type": "function", "function": {"name": "search_memory", "arguments": last["content"]}});
        crate::support::chat_reply(
            if last["role"] == "user" { json!({"tool_calls": [call]}) } else { json!({"content": "Done"}) },
            "stop",
        )
    });
    let project = Project::at(provider, &[steady("a")]);
    let studio = project.serve(STUDIO);
    studio.ok("PATCH /studio/settings", json!({"memory": {"writesBank": false}})).await;
    for name in ["one", "two"] {
        studio.ok("POST /studio/folders", json!({"name": name})).await;
    }
    let memories = [
        json!({"text": "green tea", "tags": ["Hot Drink"]}),
        json!({"text": "tea here", "scope": "folder", "folder": 1}),
        json!({"text": "tea there", "scope": "folder", "folder": 2}),
    ];
    for memory in memories {
        studio.ok("POST /studio/memories", memory).await;
    }
    studio.ok("POST /studio/threads", json!({"folder": 1})).await;
    let stored_at = studio.get("/studio/memories?query=green").await["hits"][0]["updatedAt"].take();
    let searches = [
        (json!({"query": "Green Tea"}), json!([1, 2])),
        (json!({"query": "a tea", "scope": "folder", "folderId": 2}), json!([3])),
        (json!({"query": "tea", "topK": 1}), json!([2])),
        (
            json!({"query": "tea", "tagsAny": ["hot drink", "x"], "timeFrom": stored_at, "timeTo": stored_at}),
            json!([1]),
        ),
        (json!({"query": "tea", "timeTo": "2020-01-01T00:00:00Z"}), json!([])),
        (json!({"query": "e"}), json!([])),
    ];
    for (arguments, wanted) in searches {
        studio.ok("POST /studio/threads/1/send", json!({"message": arguments.to_string()})).await;
        let reply = settled(&studio).await["nodes"].as_array_mut().unwrap().pop().unwrap();
        let hits = reply["reply"]["toolLogs"][0]["result"]["hits"].as_array().unwrap_or_else(|| panic!("{reply}"));
        assert_eq!(hits.iter().map(|hit| hit["id"].clone()).collect::<Value>(), wanted, "{arguments}");
    }
    let export = studio.get("/studio/threads/1/export").await.to_string();
    assert!(export.contains("search_memory") && !export.contains("tea here"), "{export}");
}
