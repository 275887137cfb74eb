//! A local server in the place of a model API.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
    /// The body where it is not JSON.
    pub text: String,
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: String,
    pub delay: Duration,
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self { headers: vec![("content-type", "application/json")], ..Self::raw(status, &body.to_string()) }
    }

    pub fn raw(status: u16, body: &str) -> Self {
        Self { status, headers: Vec::new(), body: body.to_owned(), delay: Duration::ZERO }
    }
}

pub struct Provider {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _stop: tokio::sync::oneshot::Sender<()>,
}

impl Provider {
    /// Answers each request with `answer`, which also gets the requests that came before.
    pub fn new(answer: impl Fn(&Request, &[Request]) -> Reply + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (requests, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let log = Arc::clone(&requests);
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let json: Option<Value> = serde_json::from_slice(&body).ok();
            let text = if json.is_some() { String::new() } else { String::from_utf8_lossy(&body).into() };
            let request = Request { method, path: uri.to_string(), headers, body: json.unwrap_or_default(), text };
            let reply = {
                let mut log = log.lock().unwrap();
                let reply = answer(&request, &log);
                log.push(request);
                reply
            };
            if !reply.delay.is_zero() {
                tokio::time::sleep(reply.delay).await;
            }
            let headers: HeaderMap =
                reply.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            (StatusCode::from_u16(reply.status).unwrap(), headers, reply.body)
        };
        let (stop, stopped) = tokio::sync::oneshot::channel();
        let serve = async move {
            let server = axum::serve(
                tokio::net::TcpListener::from_std(listener).unwrap(),
                axum::Router::new().fallback(handler).layer(axum::extract::DefaultBodyLimit::disable()),
            );
            tokio::select! { _ = server.into_future() => {}, _ = stopped => {} }
        };
        std::thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve)
        });
        Self { url, requests, _stop: stop }
    }

    /// Gives these replies in order, and then the last one again.
    pub fn replying(replies: Vec<Reply>) -> Self {
        Self::new(move |_, earlier| replies[earlier.len().min(replies.len() - 1)].clone())
    }

    /// A Chat Completions model that does what the JSON in the first user message says:
    ///
    /// - `call`: labels to look up with the tool, one a turn; the last result is then the answer
    /// - `say`: the answer, `{"fare": "FLEX"}` by default; a list gives one item to each request in turn
    /// - `finish`, `status`, `delayMs`: the finish reason, the HTTP status and the latency
    /// - `when`: `{WORD: keys}`, which replace these keys while the system prompt has the word, or it is the model's name
    pub fn scripted() -> Self {
        Self::new(|request, earlier| {
            let messages = request.body["messages"].as_array().unwrap();
            let text = |index: usize| {
                messages[index]["content"].as_str().or(messages[index]["content"][0]["text"].as_str()).unwrap()
            };
            let mut script: Value = serde_json::from_str(text(1)).unwrap_or(json!({}));
            for (word, keys) in script["when"].as_object().cloned().unwrap_or_default() {
                if text(0).contains(&word) || request.body["model"] == word {
                    script.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
                }
            }
            if let Some(status) = script["status"].as_u64() {
                return Reply::json(status as u16, json!({"error": {"message": "scripted fault"}}));
            }
            let results = messages.iter().filter(|message| message["role"] == "tool").count();
            let said = match &script["say"] {
                Value::Array(turns) => {
                    let repeats =
                        earlier.iter().filter(|other| other.body["messages"] == request.body["messages"]).count();
                    turns[repeats % turns.len()].clone()
                }
                Value::Null if results > 0 => text(messages.len() - 1).into(),
                Value::Null => json!({"fare": "FLEX"}),
                other => other.clone(),
            };
            let message = match script["call"].get(results) {
                Some(label) => {
                    let function = json!({"name": "lookup", "arguments": json!({"label": label}).to_string()});
                    json!({"role": "assistant", "tool_calls": [{"id": format!("c{results}"), "type": "function", "function": function}]})
                }
                None => json!({"role": "assistant", "content": said.as_str().map_or(said.to_string(), str::to_owned)}),
            };
            let delay = Duration::from_millis(script["delayMs"].as_u64().unwrap_or(0));
            Reply { delay, ..chat_reply(message, script["finish"].as_str().unwrap_or("stop")) }
        })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn calls(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

pub fn chat_reply(message: Value, finish_reason: &str) -> Reply {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 20});
    Reply::json(
        200,
        json!({"model": "m-2027", "choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}),
    )
}
