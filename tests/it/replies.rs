//! Replies as servers really send them: with reasoning in the text, odd endings, and their own ways to count tokens.

use promptmgr::engine::{Agent, Llm};
use promptmgr::model::{self, Api, Message, Model, Request, Role, Stop};
use promptmgr::tool::Tool;
use serde_json::{Value, json};

use crate::support::apis::{APIS, body_saying, calling, event_stream, hear, model_at, saying, streaming};
use crate::support::{Project, Provider, Reply, case};

async fn reply_to(api: Api, question: &str, body: Value) -> model::Reply {
    let server = Provider::replying(vec![Reply::json(200, body)]);
    let mut request = Request::new([Message::new(Role::User, question)]);
    request.sampling.max_tokens = Some(50);
    model_at(api, &server).complete(&request).await.unwrap()
}

const OPENED_REASONING: [&str; 14] = [
    "\u{feff}<think>Oslo?</think>Bergen",
    "<THINK>Oslo?</THINK>Bergen",
    "<Thinking>Oslo?</thinking>Bergen",
    "<think>I must end with </think> then. Oslo?</think>Bergen",
    "<think>I end with `</think>`. Oslo?\n</think>\nBergen",
    "<think> Oslo, perhaps </think> Bergen",
    "<think>Oslo?</think>Bergen",
    "\n<think>\n\n</think>\n\nBergen",
    "<think>Oslo?</think>\n<think>No.</think> Bergen",
    "<thinking>Oslo?</thinking>\nBergen",
    "[THINK]Oslo?[/THINK]Bergen",
    "◁think▷Oslo?◁/think▷Bergen",
    "<|channel>thought\nOslo?<channel|>Bergen",
    "<|channel|>analysis<|message|>Oslo?<|end|><|start|>assistant<|channel|>final<|message|>Bergen",
];

const UNOPENED_REASONING: [&str; 7] = [
    "It could be Oslo.\n</think>\n\nBergen",
    "Oslo, perhaps</think>Bergen",
    "It could be Oslo. </think> Bergen",
    "Oslo\r\n</think>\r\nBergen",
    "I end with `</think>`, then say Oslo.\n</think>\nBergen",
    "Oslo?[/THINK]Bergen",
    "analysisIt could be Oslo.assistantfinalBergen",
];

const MENTIONS: [&str; 10] = [
    "Close the block with </think> and go on.",
    "The tag is </think>",
    "The tag is </think>.",
    "Write `</think>` first.",
    "Models write <think>some text</think> Before they answer.",
    r#"{"tag": "It ends. </think> Then"}"#,
    "Like this:\n```\nHm.\n</think>\n```\nDone.",
    "<think> and </think> enclose the reasoning.",
    "<think> is the tag that opens it.",
    "[1] is the first note.",
];

#[tokio::test]
async fn reasoning_is_no_part_of_the_answer_on_any_api() {
    for api in APIS {
        for text in OPENED_REASONING.into_iter().chain(UNOPENED_REASONING) {
            assert_eq!(
                reply_to(api, "Where?", body_saying(api, text)).await.message.text(),
                "Bergen",
                "{api:?} {text}"
            );
            let server = Provider::replying(vec![streaming(api, text)]);
            let (heard, session) = hear(Llm::new(model_at(api, &server))).await;
            assert_eq!(session.unwrap().last_text(), "Bergen", "{api:?} {text}");
            assert!(heard == "Bergen" || UNOPENED_REASONING.contains(&text), "{api:?} {text}: {heard}");
        }
        for unanswered in ["<think>It could be Oslo.", "It could be Oslo.\n</think>\n"] {
            let stop = reply_to(api, "Where?", body_saying(api, unanswered)).await.stop;
            assert!(matches!(stop, Some(Stop::NoAnswer(_))), "{api:?} {unanswered}");
        }
    }
}

#[tokio::test]
async fn an_answer_that_mentions_a_mark_survives() {
    let api = Api::OpenAiChat;
    for text in MENTIONS {
        assert_eq!(reply_to(api, "How?", body_saying(api, text)).await.message.text(), text);
        let server = Provider::replying(vec![streaming(api, text)]);
        assert_eq!(hear(Llm::new(model_at(api, &server))).await.0, text);
    }
    let asked_for = [
        ("Explain in <reasoning> tags.", "<reasoning>It rains.</reasoning><city>Bergen</city>"),
        ("What closes <think>?", "</think>"),
    ];
    for (question, text) in asked_for {
        assert_eq!(reply_to(api, question, body_saying(api, text)).await.message.text(), text);
    }
}

#[tokio::test]
async fn a_whole_answer_counts_whatever_its_end_is_called() {
    let places = ["/choices/0/finish_reason", "/status", "/stop_reason", "/candidates/0/finishReason"];
    for (api, place) in APIS.into_iter().zip(places) {
        let names = if api == Api::OpenAiResponses { vec![] } else { vec![json!("eos"), json!("EOS_TOKEN")] };
        for reason in names.into_iter().chain([json!(""), Value::Null]) {
            let mut body = body_saying(api, "ok");
            *body.pointer_mut(place).unwrap() = reason.clone();
            assert_eq!(reply_to(api, "Hi", body).await.stop, None, "{api:?} {reason}");
        }
    }
}

#[tokio::test]
async fn an_end_without_a_reason_at_the_token_limit_is_a_cut() {
    let body =
        |tokens: u32| json!({"choices": [{"message": {"content": "I can"}}], "usage": {"completion_tokens": tokens}});
    assert_eq!(reply_to(Api::OpenAiChat, "Hi", body(49)).await.stop, None);
    assert!(matches!(reply_to(Api::OpenAiChat, "Hi", body(50)).await.stop, Some(Stop::CutOff(_))));
}

#[tokio::test]
async fn a_stream_without_a_finish_reason_is_whole_only_if_it_says_done() {
    let events = [json!({"choices": [{"delta": {"content": "ok"}, "finish_reason": null}]})];
    for (end, is_whole) in [("data: [DONE]\n\n", true), ("", false)] {
        let server = Provider::replying(vec![event_stream(&events, end)]);
        assert_eq!(hear(Llm::new(model_at(Api::OpenAiChat, &server))).await.1.is_ok(), is_whole);
    }
}

#[tokio::test]
async fn tokens_are_counted_wherever_a_server_puts_them() {
    let reasoning = |tokens: u32| json!({"reasoning_tokens": tokens});
    // Each row is what comes besides 100 and 10 tokens, and then the input, the cached input and the output.
    let rows = [
        (json!({"total_tokens": 1010, "completion_tokens_details": reasoning(900)}), [100, 0, 910]),
        (json!({"total_tokens": 115, "completion_tokens_details": reasoning(5)}), [100, 0, 15]),
        (json!({"total_tokens": 110, "completion_tokens_details": reasoning(5)}), [100, 0, 10]),
        (json!({"completion_tokens_details": reasoning(900)}), [100, 0, 910]),
        (json!({"total_tokens": 1010}), [100, 0, 910]),
        (json!({"total_tokens": 110, "num_cached_tokens": 64}), [100, 64, 10]),
        (json!({"prompt_cache_hit_tokens": 64.0}), [100, 64, 10]),
        (json!({"total_tokens": 610, "prompt_tokens_details": {"cached_tokens": 500}}), [600, 500, 10]),
    ];
    for (mut usage, wanted) in rows {
        usage["prompt_tokens"] = 100.into();
        usage["completion_tokens"] = 10.into();
        let mut body = body_saying(Api::OpenAiChat, "ok");
        body["usage"] = usage.clone();
        let counted = reply_to(Api::OpenAiChat, "Hi", body).await.message.origin.unwrap().usage;
        assert_eq!([counted.input_tokens, counted.cached_input_tokens, counted.output_tokens], wanted, "{usage}");
    }

    let usage = json!({"prompt_tokens": 7, "completion_tokens": 3});
    let of_groq = [
        json!({"choices": [{"delta": {"content": "ok"}}], "x_groq": {"id": "r"}}),
        json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "x_groq": {"id": "r", "usage": usage}}),
    ];
    let server = Provider::replying(vec![event_stream(&of_groq, "data: [DONE]\n\n")]);
    assert_eq!(hear(Llm::new(model_at(Api::OpenAiChat, &server))).await.1.unwrap().usage().total_tokens, 10);
}

#[test]
fn reasoning_outside_the_completion_count_spends_the_budget() {
    let mut body = body_saying(Api::OpenAiChat, r#"{"fare":"FLEX"}"#);
    body["usage"] = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 50_002});
    let cases: Vec<Value> = (0..20).map(|id| case(&id.to_string(), json!({}))).collect();
    let project = Project::at(Provider::replying(vec![Reply::json(200, body)]), &cases);
    project.set("/providers/local/prices/m", json!({"input": 1, "output": 10}));
    project.call("run --max-cost 1 --concurrency 1").exits(3);
    assert_eq!(project.provider.calls(), 2);
}

#[tokio::test]
async fn broken_arguments_go_back_shortened() {
    let broken = json!(format!("{{\"id\": \"{}", "é".repeat(1 << 20)));
    let find = || Tool::with_schema("find", "Finds.", json!({"type": "object"}), async |_: Value| Ok("found"));
    let as_json = json!({"reply": {"tool": "find", "arguments": broken}}).to_string();
    let native = APIS.map(|api| (api, calling(api, broken.clone()), false));
    for (api, call, is_json) in native.into_iter().chain([(Api::OpenAiChat, saying(Api::OpenAiChat, &as_json), true)]) {
        let server = Provider::replying(vec![call, saying(api, "ok")]);
        let model = if is_json { model_at(api, &server).json_tools() } else { model_at(api, &server) };
        Agent::new().user("Hi").assistant(Llm::new(model).add_tool(find())).run().await.unwrap();
        let sent = server.requests()[1].body.to_string();
        assert!((1900..=2000).contains(&sent.matches('é').count()), "{api:?}");
        assert!(sent.contains("not a valid JSON object"), "{api:?}");
    }
}

#[tokio::test]
async fn a_reply_without_an_answer_says_whether_its_reasoning_ended() {
    let api = Api::OpenAiChat;
    let rows = [
        ("<think>Oslo?", "its reasoning never ended"),
        ("<think>Oslo?</think><think>Or", "its reasoning never ended"),
        ("<think>Oslo?</think>", "it is empty"),
    ];
    for (text, words) in rows {
        assert_eq!(reply_to(api, "Where?", body_saying(api, text)).await.stop, Some(Stop::NoAnswer(words.to_owned())));
    }
}

#[tokio::test]
async fn a_spent_budget_is_a_spent_quota() {
    let errors = [
        json!({"type": "budget_exceeded", "code": "400", "message": "No"}),
        json!({"message": "Budget has been exceeded! Current cost: 11, Max budget: 10"}),
        json!({"code": "billing_hard_limit_reached", "message": "No"}),
    ];
    for error in errors {
        let server = Provider::replying(vec![Reply::json(400, json!({ "error": error }))]);
        let request = Request::new([Message::new(Role::User, "Hi")]);
        let outcome = model_at(Api::OpenAiChat, &server).complete(&request).await;
        assert!(matches!(outcome, Err(model::ModelError::QuotaSpent(_))), "{error}");
    }
}
