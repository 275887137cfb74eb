//! Requests that vendors refuse: those that are never sent, and those that are sent again without the cause.

use promptmgr::engine::{Agent, Llm, Source, Structured, validate};
use promptmgr::model::{Api, Message, Model, ModelError, Request, Role, ToolChoice, ToolSpec};
use promptmgr::tool::Tool;
use serde_json::{Map, Value, json};

use crate::support::apis::{APIS, body_saying, calling, hear, model_at, refusal, saying, streaming};
use crate::support::{Project, Provider, Reply, steady};

fn closed(property: Value) -> Value {
    json!({"type": "object", "properties": {"a": property}, "required": ["a"], "additionalProperties": false})
}

/// A closed object with this many properties, none of them required.
fn optional(count: usize, property: Value) -> Value {
    let properties: Map<String, Value> = (0..count).map(|index| (format!("p{index}"), property.clone())).collect();
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn find() -> Tool {
    Tool::with_schema("find", "Finds.", optional(0, Value::Null), async |_: Value| Ok("found"))
}

fn request_with(tools: &[Value], output_schema: Option<Value>) -> Request {
    let mut request = Request::new([Message::new(Role::System, "Be brief."), Message::new(Role::User, "Hi")]);
    let spec = |(index, schema): (usize, &Value)| ToolSpec::new(format!("t{index}"), "A tool.", schema.clone());
    request.tools = tools.iter().enumerate().map(spec).collect();
    request.output_schema = output_schema.map(Into::into);
    request
}

async fn body_sent(api: Api, request: &Request) -> Value {
    let server = Provider::replying(vec![saying(api, "ok")]);
    model_at(api, &server).complete(request).await.unwrap();
    server.requests().remove(0).body
}

async fn strict_tools(api: Api, tools: &[Value], output_schema: Option<Value>) -> usize {
    let body = body_sent(api, &request_with(tools, output_schema)).await;
    body["tools"].to_string().matches(r#""strict":true"#).count()
}

/// A server that refuses every request whose body holds `unwanted`.
fn refusing(api: Api, unwanted: &'static str, words: &'static str) -> Provider {
    Provider::new(move |request, _| {
        if request.body.to_string().contains(unwanted) { refusal(400, words) } else { saying(api, r#"{"a":"x"}"#) }
    })
}

#[tokio::test]
async fn only_what_a_vendor_can_enforce_is_sent_as_strict() {
    let text = |keyword: &str, value: Value| json!({"type": "string", keyword: value});
    let nested = (0..10).fold(json!({"type": "string"}), |inner, _| closed(inner));
    let mut not_empty = closed(json!({"type": "string"}));
    not_empty["minProperties"] = 1.into();
    // Each row is a property, and whether OpenAI and Anthropic enforce it.
    let rows = [
        (text("format", json!("date")), true, true),
        (text("pattern", json!(r"^(?:a|\(?=)\\b$")), true, true),
        (text("format", json!("uri")), false, true),
        (text("format", json!("iri")), false, false),
        (text("pattern", json!("^(?!x)")), false, false),
        (text("pattern", json!(r"(a)(b)\2")), false, false),
        (text("contentEncoding", json!("base64")), false, false),
        (text("maxLength", json!(3)), true, false),
        (not_empty, false, false),
        (json!({"type": "object", "additionalProperties": {"type": "string"}}), false, false),
        (json!({"type": "array", "items": {"$ref": "#"}}), true, false),
        (json!({"$ref": "other.json"}), false, false),
        (json!(true), false, false),
        (nested, false, true),
    ];
    for (property, openai, anthropic) in rows {
        for (api, wanted) in [(Api::OpenAiChat, openai), (Api::OpenAiResponses, openai), (Api::Anthropic, anthropic)] {
            assert_eq!(strict_tools(api, &[closed(property.clone())], None).await == 1, wanted, "{api:?} {property}");
        }
    }
}

#[tokio::test]
async fn anthropics_limits_hold_over_the_whole_request() {
    let (text, nullable) = (json!({"type": "string"}), json!({"type": ["string", "null"]}));
    assert_eq!(strict_tools(Api::Anthropic, &vec![closed(text.clone()); 25], None).await, 20);
    assert_eq!(strict_tools(Api::Anthropic, &vec![optional(8, text.clone()); 5], None).await, 3);
    assert_eq!(strict_tools(Api::Anthropic, &vec![optional(8, text.clone()); 5], Some(optional(9, text))).await, 1);
    assert_eq!(strict_tools(Api::Anthropic, &vec![closed(nullable); 19], None).await, 16);
}

#[tokio::test]
async fn a_schema_that_anthropic_cannot_enforce_is_stated_in_words_and_that_is_said() {
    let rows = [
        (closed(json!({"type": "object", "additionalProperties": {"type": "integer"}})), "keys are not listed"),
        (closed(json!({"type": "object"})), "keys are not listed"),
        (closed(json!({"type": "array", "items": {"$ref": "#"}})), "recursion"),
        (optional(25, json!({"type": "string"})), "24 optional"),
    ];
    for (schema, words) in rows {
        let server = Provider::replying(vec![saying(Api::Anthropic, "{}")]);
        let step = Structured::new(schema.clone(), Llm::new(model_at(Api::Anthropic, &server))).raise_error(false);
        let session = Agent::new().user("Hi").assistant(step).run().await.unwrap();
        let body = server.requests().remove(0).body;
        assert!(body.get("output_config").is_none() && body["system"].as_str().unwrap().ends_with(&schema.to_string()));
        assert!(session.warnings()[0].contains(words), "{:?}", session.warnings());
    }
}

#[tokio::test]
async fn a_tool_without_arguments_still_has_properties() {
    for api in [Api::OpenAiChat, Api::OpenAiResponses, Api::Anthropic] {
        let body = body_sent(api, &request_with(&[json!({"type": "object"})], None)).await;
        assert!(body["tools"].to_string().contains(r#"{"type":"object","properties":{}}"#), "{body}");
    }
}

#[tokio::test]
async fn gemini_gets_no_response_type_beside_a_forced_call() {
    let mut request = request_with(&[closed(json!({"type": "string"}))], Some(closed(json!({"type": "string"}))));
    assert!(body_sent(Api::Gemini, &request).await.get("generationConfig").is_some());
    request.tool_choice = ToolChoice::Required;
    let body = body_sent(Api::Gemini, &request).await;
    assert_eq!(
        (body.get("generationConfig"), &body["toolConfig"]["functionCallingConfig"]["mode"]),
        (None, &json!("ANY"))
    );
}

#[tokio::test]
async fn what_a_refusal_names_is_left_out_from_then_on() {
    let [chat, responses, anthropic, gemini] = APIS;
    let rows = [
        (chat, "json_schema", "This response_format type is unavailable now"),
        (chat, "json_schema", "json mode cannot be combined with tool/function calling"),
        (chat, "\"strict\"", "tools.0.function.strict: Extra inputs are not permitted"),
        (chat, "parallel_tool_calls", "Unknown field: parallel_tool_calls"),
        (chat, "\"max_tokens\"", "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
        (responses, "\"strict\":true", "Invalid schema for response_format 'output': 'default' is not permitted."),
        (responses, "\"store\"", "Unknown parameter: 'store'."),
        (anthropic, "\"any\"", "tool_choice: type \"tool\" and \"any\" are not supported for this model."),
        (anthropic, "output_config", "output_config: Extra inputs are not permitted"),
        (gemini, "responseMimeType", "Function calling with a response mime type: 'application/json' is unsupported"),
    ];
    for (api, unwanted, words) in rows {
        let server = refusing(api, unwanted, words);
        let mut llm = Llm::new(model_at(api, &server)).add_tool(find()).parallel_tool_calls(true).max_tokens(99);
        if api == anthropic {
            llm = llm.tool_choice(ToolChoice::Required);
        }
        let step = Structured::new(closed(json!({"type": "string"})), llm);
        let session =
            Agent::new().user("Hi").assistant(step.clone()).user("Again").assistant(step).run().await.unwrap();
        assert_eq!((server.calls(), session.warnings().len()), (3, 1), "{words}");
        // The model still learns the shape of the answer, one way or the other.
        assert!(server.requests()[2].body.to_string().replace('\\', "").contains(r#""required":["a"]"#), "{words}");
    }
}

#[tokio::test]
async fn a_schema_that_is_refused_only_beside_tools_is_still_sent_without_them() {
    let server = Provider::new(|request, _| match (request.body.get("tools"), request.body.get("response_format")) {
        (Some(_), Some(_)) => refusal(400, "json mode cannot be combined with tool/function calling"),
        _ => saying(Api::OpenAiChat, "{}"),
    });
    let (model, schema) = (model_at(Api::OpenAiChat, &server), closed(json!({"type": "string"})));
    model.complete(&request_with(std::slice::from_ref(&schema), Some(schema.clone()))).await.unwrap();
    model.complete(&request_with(&[], Some(schema))).await.unwrap();
    assert_eq!(server.requests()[2].body["response_format"]["type"], "json_schema");
}

#[tokio::test]
async fn fields_that_a_server_refuses_to_get_back_are_left_out_one_by_one() {
    let server = Provider::new(|request, earlier| {
        let sent = request.body.to_string();
        if let Some(field) = ["reasoning_content", "channel"].into_iter().find(|field| sent.contains(field)) {
            return refusal(400, &format!("'messages.1': property '{field}' is unsupported"));
        }
        let mut body = body_saying(Api::OpenAiChat, &earlier.len().to_string());
        for field in ["reasoning_content", "channel", "reasoning_details"] {
            body["choices"][0]["message"][field] = "x".into();
        }
        Reply::json(200, body)
    });
    let turn = Agent::new().user("Hi").assistant(Llm::new(model_at(Api::OpenAiChat, &server)));
    let session = Agent::new().add(turn.clone()).add(turn.clone()).add(turn).run().await.unwrap();
    assert_eq!((server.calls(), session.warnings().len()), (5, 2));
    assert_eq!(server.requests()[4].body["messages"][1]["reasoning_details"], "x");
}

#[tokio::test]
async fn a_stream_is_asked_for_again_without_its_options() {
    let server =
        Provider::replying(vec![refusal(422, "stream_options is not allowed"), streaming(Api::OpenAiChat, "ok")]);
    assert_eq!(hear(Llm::new(model_at(Api::OpenAiChat, &server))).await.0, "ok");
    let body = server.requests().remove(1).body;
    assert_eq!((body.get("stream_options"), &body["stream"]), (None, &json!(true)));
}

#[tokio::test]
async fn a_refusal_that_is_about_something_else_stands_and_teaches_nothing() {
    // Each row is a refusal, and how many requests it takes to be sure of it.
    for (words, requests) in [("The prompt is too long for this restricted model", 1), ("Bad response_format", 2)] {
        let server = Provider::replying(vec![refusal(400, words)]);
        let (model, request) = (model_at(Api::OpenAiChat, &server), request_with(&[], Some(closed(json!({})))));
        for _ in 0..2 {
            let error = model.complete(&request).await.unwrap_err();
            assert!(matches!(error, ModelError::Rejected(message) if message == format!("HTTP 400: {words}")));
        }
        assert_eq!(server.calls(), 2 * requests);
    }
}

#[tokio::test]
async fn a_users_own_parameter_is_never_left_out() {
    let server = refusing(Api::OpenAiResponses, "\"store\"", "Unknown parameter: 'store'.");
    let llm = Llm::new(model_at(Api::OpenAiResponses, &server)).param("store", false);
    assert!(Agent::new().user("Hi").assistant(llm).run().await.is_err());
    assert!(server.requests().iter().all(|request| request.body["store"] == false));
}

#[test]
fn a_command_says_once_what_it_left_out() {
    let provider = Provider::new(|request, _| match request.body.get("response_format") {
        Some(_) => refusal(400, "This response_format type is unavailable now"),
        None if request.body["model"] == "judge" => saying(Api::OpenAiChat, r#"{"reason": "Fine.", "pass": true}"#),
        None => saying(Api::OpenAiChat, "Hello"),
    });
    let cases: Vec<Value> = (0..8).map(|id| json!({"caseId": id.to_string(), "input": id, "expected": {}})).collect();
    let project = Project::at(provider, &cases);
    project.add_suite("other", &cases);
    project.set_checks("assertions", json!({"checks": [{"op": "judge", "value": "Is polite."}]}));
    project.set("/suites/1/assertionsPath", json!("evals/assertions.json"));
    for suite in 0..2 {
        project.set(&format!("/suites/{suite}/judge"), json!({"provider": "local", "model": "judge"}));
    }
    project.commit();
    project.edit_prompt();
    for line in
        ["run --fail-under 100", "ci --base main", "compare --suite s --prompt-version 1.0.0 --prompt-version 1.1.0"]
    {
        let output = project.call(line).exits(0).complains("the provider answered HTTP 400: This response_format");
        assert_eq!(output.stderr.matches("warning: `judge` refuses a JSON Schema").count(), 1, "{line}: {output}");
    }
}

/// Signs each thinking block with all that was sent before it, and refuses one that comes back after anything else.
fn claude() -> Provider {
    fn prefix(body: &Value, turns: usize) -> String {
        json!([body["system"], body["tools"], body["messages"].as_array().unwrap()[..turns]]).to_string()
    }
    Provider::new(|request, earlier| {
        let messages = request.body["messages"].as_array().unwrap();
        for (index, message) in messages.iter().enumerate() {
            let block = &message["content"][0];
            let Some(signature) = block["signature"].as_str() else { continue };
            let then = &earlier[signature.parse::<usize>().unwrap()].body;
            if prefix(then, then["messages"].as_array().unwrap().len()) != prefix(&request.body, index) {
                return refusal(
                    400,
                    "Invalid `signature` in `thinking` block. It is bound to a different conversation.",
                );
            }
        }
        let calls = messages.last().unwrap()["content"][0]["text"] == "Look";
        let turn =
            if calls { calling(Api::Anthropic, json!({})) } else { saying(Api::Anthropic, &earlier.len().to_string()) };
        let mut body: Value = serde_json::from_str(&turn.body).unwrap();
        let thinking = json!({"type": "thinking", "thinking": "", "signature": earlier.len().to_string()});
        body["content"].as_array_mut().unwrap().insert(0, thinking);
        Reply::json(200, body)
    })
}

fn thinking_blocks_sent(server: &Provider) -> Vec<usize> {
    server.requests().iter().map(|request| request.body.to_string().matches("signature").count()).collect()
}

#[tokio::test]
async fn thinking_goes_back_only_after_what_it_was_bound_to() {
    let server = claude();
    let llm = Llm::new(model_at(Api::Anthropic, &server));
    let with_tool = llm.clone().add_tool(find());
    let tool_loop = Agent::new().user("Look").assistant(with_tool.clone());
    let later_system =
        tool_loop.system("Be brief.").user("Hi").assistant(with_tool.clone()).user("Hi").assistant(with_tool);
    let session = later_system.user("Hi").assistant(llm).run().await.unwrap();
    assert_eq!((thinking_blocks_sent(&server), session.warnings().len()), (vec![0, 1, 0, 1, 0], 0));

    let server = claude();
    let llm = Llm::new(model_at(Api::Anthropic, &server));
    let third_try = llm.clone().validate(validate::regex("2")).max_attempts(3);
    Agent::new().user("Hi").assistant(third_try).user("Hi").assistant(llm).run().await.unwrap();
    assert_eq!(thinking_blocks_sent(&server), [0, 1, 0, 0]);
}

#[tokio::test]
async fn stale_thinking_in_a_session_of_the_first_release_is_dropped_once_it_is_refused() {
    let server = claude();
    let llm = Llm::new(model_at(Api::Anthropic, &server));
    let session = Agent::new().user("Hi").assistant(llm.clone()).run().await.unwrap();
    let mut stored = serde_json::to_value(&session).unwrap();
    stored["messages"][1]["raw"].as_object_mut().unwrap().remove("boundTo").unwrap();
    let agent = Agent::new().system("Be brief.").user("Hi").assistant(llm);
    agent.execute(serde_json::from_value(stored).unwrap()).await.unwrap();
    assert_eq!(thinking_blocks_sent(&server), [0, 1, 0]);
}

#[test]
fn doctor_names_a_parameter_that_an_api_does_not_have() {
    let project = Project::new(&[steady("a")]);
    for (id, api) in [("responses", "openai-responses"), ("claude", "anthropic"), ("gemini", "gemini")] {
        project.add_provider(id, api, &project.provider);
        project.set(&format!("/suites/0/modelByProvider/{id}"), json!("m"));
    }
    project.set("/providers/local/params", json!({"cache_prompt": true, "maxTokens": 9, "stop_sequences": null}));
    project.set("/suites/0/params", json!({"max_tokens": 400, "temperature": 0}));
    project.set("/suites/0/paramsByProvider", json!({"claude": {"seed": 1}}));
    insta::assert_snapshot!(project.call("doctor").exits(0).stderr);
}

#[test]
fn a_providers_own_parameters_go_to_it_alone() {
    let project = Project::new(&[steady("a")]);
    project.add_provider("other", "openai-chat", &project.provider);
    project.set("/suites/0/modelByProvider/other", json!("m"));
    project.set("/suites/0/params", json!({"seed": 1}));
    project.set("/suites/0/paramsByProvider", json!({"other": {"seed": 2}}));
    project.run("--provider local");
    project.run("--provider other");
    let seeds: Vec<Value> = project.provider.requests().iter().map(|request| request.body["seed"].clone()).collect();
    assert_eq!(seeds, [1, 2]);
    project.set("/suites/0/paramsByProvider", json!({"othr": {}}));
    project.call("run").exits(2).complains("there is no provider `othr`");
}

#[test]
fn the_example_sends_no_api_a_parameter_that_it_lacks() {
    let project = Project::empty();
    project.call("init").exits(0);
    assert!(!project.call("doctor").exits(0).stderr.contains("has no parameter"));
}
