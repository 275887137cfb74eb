//! Anthropic's Message Batches.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::connection::{Connection, checked_id};
use super::courier::{BatchError, Courier, Item, Outcome, Results};

const ROUTE: &str = "messages/batches";

pub(super) struct Anthropic(pub(super) Connection);

#[derive(Deserialize)]
struct Batch {
    id: String,
    processing_status: String,
}

#[derive(Deserialize)]
struct Line {
    custom_id: String,
    result: Ending,
}

#[derive(Deserialize)]
struct Ending {
    #[serde(rename = "type")]
    kind: String,
    message: Option<Box<RawValue>>,
    /// The body that an error would have had.
    error: Option<Value>,
}

impl Ending {
    fn into_outcome(self) -> Outcome {
        match (self.message, self.error) {
            (Some(message), _) => Outcome::Response { status: 200, body: message.get().into() },
            (None, Some(body)) => {
                let status = match body["error"]["type"].as_str() {
                    Some("invalid_request_error") => 400,
                    Some("billing_error") => 402,
                    _ => 500,
                };
                Outcome::Response { status, body: body.to_string().into() }
            }
            (None, None) if self.kind == "canceled" => Outcome::Unanswered("the batch was cancelled".to_owned()),
            (None, None) => Outcome::Unanswered("the batch expired".to_owned()),
        }
    }
}

#[async_trait::async_trait]
impl Courier for Anthropic {
    fn max_bytes(&self) -> usize {
        240_000_000
    }

    async fn probe(&self) -> Result<(), BatchError> {
        self.0.probe(ROUTE, ("limit", "1")).await
    }

    async fn submit(&self, items: &[&Item]) -> Result<String, BatchError> {
        let request = |Item { id, body }: &&Item| format!(r#"{{"custom_id":"{id}","params":{body}}}"#);
        let requests = items.iter().map(request).collect::<Vec<_>>().join(",");
        let batch: Batch = self.0.start(ROUTE, format!(r#"{{"requests":[{requests}]}}"#)).await?;
        checked_id(&batch.id).map(str::to_owned)
    }

    async fn poll(&self, id: &str) -> Result<Option<Results>, BatchError> {
        let route = format!("{ROUTE}/{}", checked_id(id)?);
        if self.0.get::<Batch>(&route).await?.processing_status != "ended" {
            return Ok(None);
        }
        // Its `results_url` names this route too, but could lead the key to a host that nobody configured.
        let lines = self.0.get_lines::<Line>(&format!("{route}/results")).await?;
        let by_id = lines.into_iter().map(|line| (line.custom_id, line.result.into_outcome())).collect();
        Ok(Some(Results { by_id, ..Results::none_since("the batch had no result for it") }))
    }
}
