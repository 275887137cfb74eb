//! A strict local stand-in for the batch APIs of OpenAI, Anthropic and Gemini, which also answers direct requests.
//!
//! Its model looks up the label in `call`, if the first user message has one, and then answers with the result. It
//! grants whatever a judge is asked, and answers wrongly where the case is [`breaking`](super::breaking) and edited.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use promptmgr::model::Api;
use serde_json::{Value, json};

use super::apis::{body_saying, calling, refusal};
use super::{KEY, Provider, Reply, Request};

/// What becomes of a request in a batch.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Answered,
    Expired,
    ServerError,
    OutOfCredit,
    /// The whole batch that it is in fails.
    FailsTheBatch,
}

pub struct Batch {
    pub api: Api,
    pub requests: Vec<(String, Value)>,
    fates: Vec<Fate>,
    polls: usize,
}

#[derive(Default)]
pub struct Books {
    pub batches: Vec<Batch>,
    pub direct_calls: usize,
    /// The replies that would be charged for, direct or not.
    pub billed: usize,
    /// The batches from this one on stay in progress.
    pub holds_from: Option<usize>,
    /// The fate of the request at a position in the batch with a number. Without it, all are answered.
    pub fate: Option<fn(usize, usize) -> Fate>,
    /// While it is set, every look at a batch gets this status.
    pub status_of_polls: Option<u16>,
    /// How long the answer takes that gives a new batch its id.
    pub time_to_start: Duration,
    /// So many orders for a batch are turned away with a 429.
    pub starts_to_refuse: usize,
    /// So many orders start their batch, and are answered with a gateway's 504.
    pub starts_to_lose: usize,
    /// While it is set, this is given in the place of a batch's results.
    pub garbled_results: Option<&'static str>,
    /// While it is set, Gemini's operations end in an error, and have no state.
    pub breaks_operations: bool,
    uploads: Vec<String>,
}

#[derive(Clone, Default)]
pub struct BatchApis(Arc<Mutex<Books>>);

type Checked<T> = Result<T, String>;

fn demand(holds: bool, rule: &str) -> Checked<()> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

fn demand_keys(value: &Value, required: &[&str], optional: &[&str]) -> Checked<()> {
    let keys: Vec<&str> = value.as_object().ok_or("an object is wanted")?.keys().map(String::as_str).collect();
    let fits = required.iter().all(|key| keys.contains(key))
        && keys.iter().all(|key| required.contains(key) || optional.contains(key));
    demand(fits, &format!("the keys {required:?} are wanted, and these were given: {keys:?}"))
}

impl BatchApis {
    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap()
    }

    /// How many requests each batch had.
    pub fn sizes(&self) -> Vec<usize> {
        self.books().batches.iter().map(|batch| batch.requests.len()).collect()
    }

    pub fn serve(&self) -> Provider {
        let this = self.clone();
        Provider::new(move |request, _| {
            let has_key = request.headers.values().any(|value| value.as_bytes().ends_with(KEY.as_bytes()));
            if !has_key {
                return refusal(401, "No key");
            }
            this.books().route(request).unwrap_or_else(|rule| refusal(400, &rule))
        })
    }
}

impl Books {
    fn route(&mut self, request: &Request) -> Checked<Reply> {
        let path = request.path.split('?').next().unwrap_or_default();
        let steps: Vec<&str> = path.split(['/', ':']).skip(2).collect();
        let is_gemini = request.headers.contains_key("x-goog-api-key");
        if steps.first() == Some(&"messages") {
            demand(request.headers.contains_key("anthropic-version"), "`anthropic-version` is missing")?;
        }
        let body = &request.body;
        let is_order = request.method == "POST"
            && steps.last().is_some_and(|last| ["batches", "batchGenerateContent"].contains(last));
        if is_order && self.starts_to_refuse > 0 {
            self.starts_to_refuse -= 1;
            return Ok(refusal(429, "Too many batches"));
        }
        let answer = match (request.method.as_str(), steps.as_slice()) {
            ("POST", ["responses"]) => return Ok(self.answer_directly(Api::OpenAiResponses, body)),
            ("POST", ["chat", "completions"]) => return Ok(self.answer_directly(Api::OpenAiChat, body)),
            ("POST", ["messages"]) => return Ok(self.answer_directly(Api::Anthropic, body)),
            ("POST", ["models", _, "generateContent"]) => return Ok(self.answer_directly(Api::Gemini, body)),
            ("POST", ["files"]) => self.upload(request)?,
            ("POST", ["batches"]) => self.create_at_openai(body)?,
            ("POST", ["messages", "batches"]) => self.create_at_anthropic(body)?,
            ("POST", ["models", _, "batchGenerateContent"]) => self.create_at_gemini(body)?,
            ("GET", ["batches"]) if is_gemini => json!({"operations": []}),
            ("GET", ["batches"] | ["messages", "batches"]) => json!({"object": "list", "data": [], "has_more": false}),
            ("GET", ["batches", id] | ["messages", "batches", id]) => {
                let number = self.number_in(id);
                let Some(number) = number.filter(|_| self.status_of_polls.is_none()) else {
                    return Ok(refusal(self.status_of_polls.unwrap_or(404), "No such batch just now"));
                };
                self.batches[number].polls += 1;
                self.describe(number, request.headers["host"].to_str().unwrap())
            }
            ("GET", ["files", id, "content"] | ["messages", "batches", id, "results"]) => {
                let number = self.number_in(id).filter(|number| self.has_ended(*number)).ok_or("no results yet")?;
                if let Some(page) = self.garbled_results {
                    return Ok(Reply::raw(200, page));
                }
                let lines = self.batches[number].results().filter(|line| {
                    let is_error = line["response"]["status_code"] != 200;
                    steps[0] != "files" || is_error == id.starts_with("file-errors")
                });
                return Ok(Reply::raw(200, &lines.map(|line| format!("{line}\n")).collect::<String>()));
            }
            _ => return Ok(refusal(404, "No such route")),
        };
        if is_order && self.starts_to_lose > 0 {
            self.starts_to_lose -= 1;
            return Ok(refusal(504, "Gateway timeout"));
        }
        let delay = if request.method == "POST" { self.time_to_start } else { Duration::ZERO };
        Ok(Reply { delay, ..Reply::json(200, answer) })
    }

    fn number_in(&self, id: &str) -> Option<usize> {
        id.rsplit_once('_')?.1.parse().ok().filter(|number| *number < self.batches.len())
    }

    /// Every batch is in progress at the first look.
    fn has_ended(&self, number: usize) -> bool {
        self.batches[number].polls > 1 && self.holds_from.is_none_or(|first| number < first)
    }

    fn answer_directly(&mut self, api: Api, body: &Value) -> Reply {
        let (status, reply) = model(api, body);
        self.direct_calls += 1;
        self.billed += usize::from(status == 200);
        Reply::json(status, reply)
    }

    fn upload(&mut self, request: &Request) -> Checked<Value> {
        let kind = request.headers["content-type"].to_str().unwrap();
        let boundary = kind.strip_prefix("multipart/form-data; boundary=").ok_or("a form is wanted")?;
        let form = format!("\r\n{}", request.text);
        let parts = form.strip_suffix(&format!("\r\n--{boundary}--\r\n")).ok_or("the form has no end")?;
        let mut fields = HashMap::new();
        for part in parts.split(&format!("\r\n--{boundary}\r\n")).skip(1) {
            let (head, content) = part.split_once("\r\n\r\n").ok_or("a part has no head")?;
            let name = head.strip_prefix("Content-Disposition: form-data; name=\"").ok_or("a part has no name")?;
            fields.insert(name.split('"').next().unwrap(), (head, content));
        }
        demand(fields.get("purpose").is_some_and(|(_, purpose)| *purpose == "batch"), "`purpose` must be `batch`")?;
        let (_, content) = fields.get("file").filter(|(head, _)| head.contains(".jsonl\"")).ok_or("no .jsonl file")?;
        self.uploads.push((*content).to_owned());
        Ok(json!({
            "id": format!("file-input_{}", self.uploads.len() - 1), "object": "file", "bytes": content.len(),
            "created_at": 1, "filename": "input.jsonl", "purpose": "batch", "status": "processed",
        }))
    }

    fn create_at_openai(&mut self, order: &Value) -> Checked<Value> {
        demand_keys(order, &["input_file_id", "endpoint", "completion_window"], &["metadata"])?;
        demand(order["completion_window"] == "24h", "the window must be 24h")?;
        let api = match order["endpoint"].as_str() {
            Some("/v1/responses") => Api::OpenAiResponses,
            Some("/v1/chat/completions") => Api::OpenAiChat,
            _ => return Err("no such endpoint".to_owned()),
        };
        let number =
            order["input_file_id"].as_str().and_then(|id| id.strip_prefix("file-input_")?.parse::<usize>().ok());
        let mut requests = Vec::new();
        for line in number.and_then(|number| self.uploads.get(number)).ok_or("no such file")?.lines() {
            let line: Value = serde_json::from_str(line).map_err(|cause| cause.to_string())?;
            demand_keys(&line, &["custom_id", "method", "url", "body"], &[])?;
            demand(line["method"] == "POST" && line["url"] == order["endpoint"], "a line is for another endpoint")?;
            demand(line["body"]["model"].is_string(), "a line has no model")?;
            requests.push((line["custom_id"].clone(), line["body"].clone()));
        }
        let models: HashSet<_> = requests.iter().map(|(_, body)| body["model"].to_string()).collect();
        demand(models.len() == 1, "a batch is for one model")?;
        self.create(api, requests)
    }

    fn create_at_anthropic(&mut self, order: &Value) -> Checked<Value> {
        demand_keys(order, &["requests"], &[])?;
        let mut requests = Vec::new();
        for request in order["requests"].as_array().ok_or("a list is wanted")? {
            demand_keys(request, &["custom_id", "params"], &[])?;
            let params = &request["params"];
            demand(params["model"].is_string() && params["max_tokens"].is_u64(), "a model and a limit are wanted")?;
            requests.push((request["custom_id"].clone(), params.clone()));
        }
        self.create(Api::Anthropic, requests)
    }

    fn create_at_gemini(&mut self, order: &Value) -> Checked<Value> {
        demand_keys(order, &["batch"], &[])?;
        demand_keys(&order["batch"], &["displayName", "inputConfig"], &[])?;
        demand(order.to_string().len() < 20_000_000, "inline requests must stay under 20 MB")?;
        let mut requests = Vec::new();
        for request in order["batch"]["inputConfig"]["requests"]["requests"].as_array().ok_or("a list is wanted")? {
            demand_keys(request, &["request", "metadata"], &[])?;
            demand(request["request"]["contents"].is_array(), "a request has no contents")?;
            requests.push((request["metadata"]["key"].clone(), request["request"].clone()));
        }
        self.create(Api::Gemini, requests)
    }

    fn create(&mut self, api: Api, requests: Vec<(Value, Value)>) -> Checked<Value> {
        let requests: Vec<_> =
            requests.into_iter().map(|(id, body)| (id.as_str().unwrap_or("").to_owned(), body)).collect();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let ids: HashSet<&String> = requests.iter().map(|(id, _)| id).collect();
        demand(!ids.is_empty() && ids.len() == requests.len(), "there must be requests, each with an id of its own")?;
        demand(ids.iter().all(|id| (1..=64).contains(&id.len()) && id.chars().all(is_plain)), "an id is not plain")?;
        demand(requests.iter().all(|(_, body)| body["stream"].is_null()), "a batch cannot stream")?;

        let number = self.batches.len();
        let fate_of = |position| self.fate.map_or(Fate::Answered, |fate| fate(number, position));
        let mut fates: Vec<Fate> = (0..requests.len()).map(fate_of).collect();
        // A batch that expires at Gemini has no results at all.
        for of_all in [Fate::FailsTheBatch].into_iter().chain((api == Api::Gemini).then_some(Fate::Expired)) {
            if fates.contains(&of_all) {
                fates.fill(of_all);
            }
        }
        let answered = requests.iter().zip(&fates).filter(|(_, fate)| **fate == Fate::Answered);
        self.billed += answered.filter(|((_, body), _)| model(api, body).0 == 200).count();
        self.batches.push(Batch { api, requests, fates, polls: 0 });
        Ok(self.describe(number, ""))
    }

    fn describe(&self, number: usize, host: &str) -> Value {
        let (batch, has_ended) = (&self.batches[number], self.has_ended(number));
        let ending = [Fate::FailsTheBatch, Fate::Expired].into_iter().find(|fate| batch.fates.contains(fate));
        let word = |[running, failed, expired, completed]: [&'static str; 4]| match ending {
            _ if !has_ended => running,
            Some(Fate::FailsTheBatch) => failed,
            Some(_) => expired,
            None => completed,
        };
        let has_failed = has_ended && ending == Some(Fate::FailsTheBatch);
        let failure = json!({"code": "token_limit_exceeded", "message": "Too many tokens are enqueued"});
        match batch.api {
            Api::Anthropic => json!({
                "id": format!("msgbatch_{number}"), "type": "message_batch",
                "processing_status": if has_ended { "ended" } else { "in_progress" },
                "request_counts": {"processing": batch.requests.len(), "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0},
                "created_at": "2027-01-01T00:00:00Z", "expires_at": "2027-01-02T00:00:00Z",
                "results_url": has_ended.then(|| format!("http://{host}/v1/messages/batches/msgbatch_{number}/results")),
            }),
            Api::Gemini if has_ended && self.breaks_operations => {
                json!({"name": format!("batches/b_{number}"), "done": true, "error": {"code": 13, "message": "It broke"}})
            }
            Api::Gemini => {
                let state = format!("BATCH_STATE_{}", word(["RUNNING", "FAILED", "EXPIRED", "SUCCEEDED"]));
                let mut operation = json!({"name": format!("batches/b_{number}"), "metadata": {"state": state}});
                if has_failed {
                    operation["error"] = json!({"code": 8, "message": failure["message"]});
                } else if has_ended && ending.is_none() {
                    let responses: Value = batch.results().collect();
                    operation["metadata"]["output"] = json!({"inlinedResponses": {"inlinedResponses": responses}});
                }
                operation
            }
            _ => {
                let file = |kind: &str| (has_ended && !has_failed).then(|| format!("file-{kind}_{number}"));
                json!({
                    "id": format!("batch_{number}"), "object": "batch", "completion_window": "24h", "created_at": 1,
                    "endpoint": "/v1/responses", "input_file_id": "file-input_0",
                    "status": word(["in_progress", "failed", "expired", "completed"]),
                    "output_file_id": file("output"), "error_file_id": file("errors"),
                    "errors": has_failed.then(|| json!({"object": "list", "data": [failure]})),
                })
            }
        }
    }
}

impl Batch {
    /// In reverse, since no API promises an order.
    fn results(&self) -> impl Iterator<Item = Value> {
        self.requests.iter().zip(&self.fates).rev().map(|((id, request), fate)| {
            let (status, body) = match fate {
                Fate::Answered => model(self.api, request),
                Fate::OutOfCredit => {
                    (402, json!({"type": "error", "error": {"type": "billing_error", "message": "No credit"}}))
                }
                _ => (500, json!({"type": "error", "error": {"type": "api_error", "message": "Something broke"}})),
            };
            let has_expired = *fate == Fate::Expired;
            match (self.api, status) {
                (Api::Anthropic, _) if has_expired => json!({"custom_id": id, "result": {"type": "expired"}}),
                (Api::Anthropic, 200) => json!({"custom_id": id, "result": {"type": "succeeded", "message": body}}),
                (Api::Anthropic, _) => json!({"custom_id": id, "result": {"type": "errored", "error": body}}),
                (Api::Gemini, 200) => json!({"metadata": {"key": id}, "response": body}),
                (Api::Gemini, _) => {
                    let code = if status == 400 { 3 } else { 13 };
                    json!({"metadata": {"key": id}, "error": {"code": code, "message": body["error"]["message"]}})
                }
                _ if has_expired => {
                    let error =
                        json!({"code": "batch_expired", "message": "The batch expired before this request ran"});
                    json!({"custom_id": id, "response": null, "error": error})
                }
                _ => json!({"custom_id": id, "response": {"status_code": status, "body": body}, "error": null}),
            }
        })
    }
}

/// Every reply takes 100 tokens of input and 20 of output.
fn model(api: Api, request: &Value) -> (u16, Value) {
    let whole = request.to_string().replace('\\', "");
    let after = |start: &str| Some(whole.split_once(start)?.1.split('"').next()?.to_owned());
    if whole.contains("REJECT") {
        return (400, json!({"type": "error", "error": {"type": "invalid_request_error", "message": "Too long"}}));
    }
    let says = |text: Value| body_saying(api, &text.to_string());
    let mut reply = match (after(r#""call":[""#), after(r#"{"found":""#)) {
        _ if whole.contains("against a rubric") => says(json!({"reason": "It does.", "pass": true})),
        (_, Some(found)) => says(json!({ "fare": found })),
        (Some(label), None) => {
            let arguments = json!({ "label": label });
            let is_text = matches!(api, Api::OpenAiChat | Api::OpenAiResponses);
            let call = calling(api, if is_text { arguments.to_string().into() } else { arguments });
            serde_json::from_str(&call.body.replace("\"find\"", "\"lookup\"")).unwrap()
        }
        _ if whole.contains("EDIT: prefer") && whole.contains("\"when\"") => says(super::wrong()),
        _ => {
            says(json!({"fare": after(r#""fare":""#).filter(|_| !whole.contains("\"when\"")).unwrap_or("FLEX".into())}))
        }
    };
    let (key, usage) = match api {
        Api::OpenAiChat => ("usage", json!({"prompt_tokens": 100, "completion_tokens": 20})),
        Api::Gemini => ("usageMetadata", json!({"promptTokenCount": 100, "candidatesTokenCount": 20})),
        _ => ("usage", json!({"input_tokens": 100, "output_tokens": 20})),
    };
    reply[key] = usage;
    if api == Api::Anthropic {
        for (key, value) in [("id", "msg_1"), ("type", "message"), ("role", "assistant"), ("model", "m")] {
            reply[key] = value.into();
        }
    }
    (200, reply)
}
