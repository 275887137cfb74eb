//! Gemini's batches, with their requests and replies inline.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::connection::{Connection, checked_id};
use super::courier::{BatchError, Courier, Item, Outcome, Results};
use crate::model::ModelError;

/// The codes of `google.rpc.Status` that blame the request: invalid argument, failed precondition and out of range.
const CODES_OF_A_BAD_REQUEST: [u64; 3] = [3, 9, 11];

pub(super) struct Gemini {
    pub(super) connection: Connection,
    /// As in `models/gemini:batchGenerateContent`.
    pub(super) route: String,
}

#[derive(Deserialize)]
struct Operation {
    name: String,
    #[serde(default)]
    metadata: Batch,
    #[serde(default)]
    done: bool,
    #[serde(default)]
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Batch {
    state: String,
    output: Output,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Output {
    inlined_responses: Option<Responses>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Responses {
    inlined_responses: Vec<Response>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    metadata: Label,
    response: Option<Box<RawValue>>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Label {
    key: String,
}

impl Response {
    fn into_entry(self) -> (String, Outcome) {
        let outcome = match (self.response, self.error["code"].as_u64()) {
            (Some(response), _) => Outcome::Response { status: 200, body: response.get().into() },
            (None, code) => {
                let is_bad_request = code.is_some_and(|code| code == 400 || CODES_OF_A_BAD_REQUEST.contains(&code));
                let body = json!({"error": self.error}).to_string().into();
                Outcome::Response { status: if is_bad_request { 400 } else { 500 }, body }
            }
        };
        (self.metadata.key, outcome)
    }
}

#[async_trait::async_trait]
impl Courier for Gemini {
    fn max_bytes(&self) -> usize {
        19_000_000
    }

    async fn probe(&self) -> Result<(), BatchError> {
        self.connection.probe("batches", ("pageSize", "1")).await
    }

    async fn submit(&self, items: &[&Item]) -> Result<String, BatchError> {
        let request = |Item { id, body }: &&Item| format!(r#"{{"request":{body},"metadata":{{"key":"{id}"}}}}"#);
        let requests = items.iter().map(request).collect::<Vec<_>>().join(",");
        let input = format!(r#"{{"requests":{{"requests":[{requests}]}}}}"#);
        let order = format!(r#"{{"batch":{{"displayName":"promptmgr","inputConfig":{input}}}}}"#);
        let operation: Operation = self.connection.start(&self.route, order).await?;
        checked_id(operation.name.trim_start_matches("batches/")).map(str::to_owned)
    }

    async fn poll(&self, id: &str) -> Result<Option<Results>, BatchError> {
        let Operation { metadata, done, error, .. } =
            self.connection.get(&format!("batches/{}", checked_id(id)?)).await?;
        let responses = metadata.output.inlined_responses;
        let cause = error["message"].as_str().unwrap_or("no cause is given");
        let failure = || Results::of_failure(self.connection.quote(cause));
        let mut results = match metadata.state.rsplit("_STATE_").next().unwrap_or_default() {
            // Asking again would pay twice for replies that exist somewhere.
            "SUCCEEDED" if responses.is_none() => {
                return Err(ModelError::Rejected(format!(
                    "the batch `{id}` succeeded, but its replies are not inline"
                ))
                .into());
            }
            "SUCCEEDED" => Results::none_since("the batch had no result for it"),
            "EXPIRED" => Results::none_since("the batch expired"),
            "CANCELLED" => Results::none_since("the batch was cancelled"),
            "FAILED" => failure(),
            // An operation that has ended in an error will never have another state.
            _ if done && !error.is_null() => failure(),
            _ => return Ok(None),
        };
        results.by_id.extend(responses.unwrap_or_default().inlined_responses.into_iter().map(Response::into_entry));
        Ok(Some(results))
    }
}
