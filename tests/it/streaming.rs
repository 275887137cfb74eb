//! Each wire API's events, from a server that cuts them anywhere.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use promptmgr::StreamExt;
use promptmgr::engine::{AgentError, Cause, Event, Llm, Session};
use promptmgr::model::{Api, Message, ModelError, Provider, Role};
use promptmgr::tool::Tool;
use serde_json::{Value, json};

const APIS: [Api; 4] = [Api::OpenAiChat, Api::OpenAiResponses, Api::Anthropic, Api::Gemini];

/// The events of a turn that says `Hé, ` and calls `find`, or of one that says `wörld`. Each takes 10 and 3 tokens.
fn events(api: Api, calls: bool) -> Vec<Value> {
    let (text, arguments) = (if calls { ["Hé", ", "] } else { ["wö", "rld"] }, [r#"{"id""#, r#": "ü"}"#]);
    let if_calling = |events: Vec<Value>| if calls { events } else { Vec::new() };
    match api {
        Api::OpenAiChat => {
            let chunk =
                |delta: Value| json!({"model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
            let piece = |text| chunk(json!({"tool_calls": [{"index": 0, "function": {"arguments": text}}]}));
            let opening = chunk(
                json!({"tool_calls": [{"index": 0, "id": "c1", "type": "function", "function": {"name": "find", "arguments": ""}}]}),
            );
            let end = json!({"choices": [{"delta": {}, "finish_reason": if calls { "tool_calls" } else { "stop" }}]});
            let usage = json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 3}});
            let thought = chunk(json!({"role": "assistant", "reasoning_content": "Hm."}));
            let words = text.map(|text| chunk(json!({"content": text}))).to_vec();
            [
                vec![thought],
                words,
                if_calling(vec![opening, piece(arguments[0]), piece(arguments[1])]),
                vec![end, usage],
            ]
            .concat()
        }
        Api::OpenAiResponses => {
            let delta = |kind: &str, index: u8, text| json!({"type": format!("response.{kind}.delta"), "output_index": index, "delta": text});
            let remark =
                json!({"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "Hm."}]});
            let said = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text.concat()}]});
            let call =
                json!({"type": "function_call", "call_id": "c1", "name": "find", "arguments": arguments.concat()});
            let output = [vec![remark.clone(), said], if_calling(vec![call])].concat();
            let response =
                json!({"status": "completed", "output": output, "usage": {"input_tokens": 10, "output_tokens": 3}});
            [
                vec![
                    json!({"type": "response.output_item.added", "output_index": 0, "item": remark}),
                    delta("output_text", 0, "Hm."),
                ],
                text.map(|text| delta("output_text", 1, text)).to_vec(),
                if_calling(arguments.map(|text| delta("function_call_arguments", 2, text)).to_vec()),
                vec![json!({"type": "response.completed", "response": response})],
            ]
            .concat()
        }
        Api::Anthropic => {
            let start = |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
            let delta = |index: u8, key: &str, text| json!({"type": "content_block_delta", "index": index, "delta": {key: text}});
            let reason = if calls { "tool_use" } else { "end_turn" };
            [
                vec![json!({"type": "message_start", "message": {"model": "m", "content": [], "usage": {"input_tokens": 10, "output_tokens": 1}}})],
                vec![start(0, json!({"type": "thinking", "thinking": ""})), delta(0, "thinking", "Hm."), delta(0, "signature", "sig")],
                vec![json!({"type": "ping"}), start(1, json!({"type": "text", "text": ""}))],
                text.map(|text| delta(1, "text", text)).to_vec(),
                if_calling(vec![start(2, json!({"type": "tool_use", "id": "c1", "name": "find", "input": {}}))]),
                if_calling(arguments.map(|text| delta(2, "partial_json", text)).to_vec()),
                vec![json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 3}}), json!({"type": "message_stop"})],
            ]
            .concat()
        }
        _ => {
            let chunk = |part: Value| json!({"candidates": [{"content": {"parts": [part]}}], "usageMetadata": {"promptTokenCount": 10}});
            let usage = json!({"promptTokenCount": 10, "candidatesTokenCount": 3});
            [
                vec![chunk(json!({"text": "Hm.", "thought": true}))],
                text.map(|text| chunk(json!({"text": text}))).to_vec(),
                if_calling(vec![chunk(
                    json!({"functionCall": {"name": "find", "args": {"id": "ü"}}, "thoughtSignature": "sig"}),
                )]),
                vec![json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage})],
            ]
            .concat()
        }
    }
}

fn wire(events: &[Value], newline: &str) -> String {
    events.iter().map(|event| format!(": alive{newline}data: {event}{newline}{newline}")).collect()
}

/// Answers one request with each text, in chunks of `size` bytes. Gives each request's line and body, and
/// its connection, which stays open until that is dropped.
fn serve(
    api: Api,
    texts: Vec<String>,
    size: usize,
    ends: bool,
) -> (Provider, mpsc::Receiver<(String, Value, TcpStream)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let provider = Provider::new(api, format!("http://{}/v1", listener.local_addr().unwrap()), "m");
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for (text, connection) in texts.into_iter().zip(listener.incoming()) {
            let mut reader = BufReader::new(connection.unwrap());
            let head: Vec<String> =
                reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let mut body =
                vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap()];
            reader.read_exact(&mut body).unwrap();
            let mut out = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n".to_vec();
            for chunk in text.as_bytes().chunks(size).chain(ends.then_some(&[][..])) {
                out.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            let mut connection = reader.into_inner();
            sender
                .send((head[0].clone(), serde_json::from_slice(&body).unwrap(), connection.try_clone().unwrap()))
                .unwrap();
            connection.write_all(&out).unwrap();
        }
    });
    (provider, requests)
}

async fn listen(llm: Llm) -> (Vec<String>, Result<Session, AgentError>) {
    let (mut events, mut heard) =
        (llm.stream(Session::empty().add_message(Message::new(Role::User, "Hi"))), Vec::new());
    loop {
        match events.next().await.unwrap() {
            Ok(Event::Text(text)) => heard.push(text),
            Ok(Event::ToolCall(call)) => heard.push(format!("{}({})", call.name, call.arguments)),
            Ok(Event::Done(session)) => return (heard, Ok(session)),
            Ok(_) => {}
            Err(error) => return (heard, Err(error)),
        }
    }
}

#[tokio::test]
async fn text_calls_and_usage_arrive_wherever_the_stream_is_cut() {
    for api in APIS {
        for (size, newline) in [(1, "\r\n"), (2, "\n"), (7, "\n"), (100_000, "\r\n")] {
            let (provider, requests) =
                serve(api, [true, false].map(|calls| wire(&events(api, calls), newline)).into(), size, true);
            let find = Tool::with_schema("find", "Finds.", json!({"type": "object"}), async |_: Value| Ok("found"));
            let (heard, session) = listen(Llm::new(provider).add_tool(find)).await;
            let session = session.unwrap();
            assert_eq!(heard, ["Hé", ", ", r#"find({"id":"ü"})"#, "wö", "rld"], "{api:?} in chunks of {size}");
            assert_eq!(
                (session.last_text().as_ref(), session.usage().input_tokens, session.usage().output_tokens),
                ("wörld", 20, 6)
            );

            let (line, body, _) = requests.iter().nth(1).unwrap();
            assert!(body["stream"] == true || line.contains(":streamGenerateContent?alt=sse"), "{line} {body}");
            // The turn goes back whole, with what the provider signed.
            let signed = if matches!(api, Api::Anthropic | Api::Gemini) { "\"sig\"" } else { "Hm." };
            assert!([signed, "Hé, ", "found"].iter().all(|part| body.to_string().contains(part)), "{body}");
        }
    }
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_an_error_and_is_not_shown_twice() {
    for api in APIS {
        let whole = events(api, false);
        let ending = if api == Api::OpenAiChat { 2 } else { 1 };
        for kept in 0..=whole.len() - ending {
            let (provider, _requests) = serve(api, vec![wire(&whole[..kept], "\n")], 9, true);
            let error = listen(Llm::new(provider.max_retries(0))).await.1.unwrap_err();
            assert!(error.to_string().contains("broke off"), "{api:?} after {kept}: {error}");
        }
        let (provider, requests) =
            serve(api, vec![wire(&whole[..whole.len() - ending], "\n"), wire(&whole, "\n")], 9, true);
        let (heard, session) = listen(Llm::new(provider)).await;
        assert_eq!((heard.concat().as_str(), session.is_err(), requests.try_iter().count()), ("wörld", true, 1));
    }
}

#[tokio::test]
async fn an_error_in_the_stream_is_named() {
    let error = json!({"error": {"code": 503, "type": "overloaded_error", "message": "too busy"}});
    for (api, end) in
        [(Api::Anthropic, format!("event: error\ndata: {error}\n\n")), (Api::Gemini, format!("{error:#}\n"))]
    {
        let (provider, _requests) = serve(api, vec![wire(&events(api, false)[..2], "\n") + &end], 5, true);
        let cause = listen(Llm::new(provider.max_retries(0))).await.1.unwrap_err().cause;
        assert!(
            matches!(&cause, Cause::Model(ModelError::Unavailable { message, .. }) if message.contains("too busy")),
            "{cause}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_the_stream_closes_the_connection() {
    let (provider, requests) = serve(Api::OpenAiChat, vec![wire(&events(Api::OpenAiChat, false)[..2], "\n")], 9, false);
    let mut events = Llm::new(provider).stream(Session::empty());
    assert!(matches!(events.next().await, Some(Ok(Event::Text(_)))));
    drop(events);
    let (_, _, mut connection) = requests.recv().unwrap();
    connection.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    assert_eq!(connection.read(&mut [0]).unwrap(), 0);
}

#[tokio::test]
async fn sampling_goes_under_each_apis_own_names_and_only_when_set() {
    let limits = ["/max_tokens", "/max_output_tokens", "/max_tokens", "/generationConfig/maxOutputTokens"];
    for (api, limit) in APIS.into_iter().zip(limits) {
        let (provider, requests) = serve(api, vec![wire(&events(api, false), "\n")], 99, true);
        listen(Llm::new(provider).max_tokens(50)).await.1.unwrap();
        let (_, body, _) = requests.recv().unwrap();
        assert_eq!(
            (body.pointer(limit), body.to_string().contains("temperature")),
            (Some(&json!(50)), false),
            "{body}"
        );
    }
}
