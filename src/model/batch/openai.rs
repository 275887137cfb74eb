//! OpenAI's batches: a file of requests goes up, and a file of replies and one of errors come down.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::connection::{Connection, checked_id};
use super::courier::{BatchError, Courier, Item, Outcome, Results};

/// Every line of the file starts with a brace, so none of them can be taken for the boundary.
const BOUNDARY: &str = "--promptmgr";
const MULTIPART: &str = "multipart/form-data; boundary=promptmgr";

pub(super) struct OpenAi {
    pub(super) connection: Connection,
    /// The route that the requests would take if they were sent directly, as in `/v1/responses`.
    pub(super) endpoint: String,
}

#[derive(Deserialize)]
struct Created {
    id: String,
}

#[derive(Deserialize)]
struct Batch {
    status: String,
    output_file_id: Option<String>,
    error_file_id: Option<String>,
    errors: Option<Errors>,
}

#[derive(Deserialize)]
struct Errors {
    data: Option<Vec<Fault>>,
}

#[derive(Deserialize)]
struct Fault {
    message: Option<String>,
}

#[derive(Deserialize)]
struct Line {
    custom_id: String,
    response: Option<Response>,
    error: Option<Fault>,
}

#[derive(Deserialize)]
struct Response {
    status_code: u16,
    body: Box<RawValue>,
}

impl OpenAi {
    fn form_with(&self, items: &[&Item]) -> String {
        let mut form = format!(
            "{BOUNDARY}\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n\
             {BOUNDARY}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"promptmgr.jsonl\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n"
        );
        for Item { id, body } in items {
            form += &format!(r#"{{"custom_id":"{id}","method":"POST","url":"{}","body":{body}}}"#, self.endpoint);
            form.push('\n');
        }
        form + &format!("\r\n{BOUNDARY}--\r\n")
    }

    fn words_of(&self, fault: Option<Fault>) -> String {
        self.connection.quote(&fault.and_then(|fault| fault.message).unwrap_or_else(|| "no cause is given".to_owned()))
    }
}

#[async_trait::async_trait]
impl Courier for OpenAi {
    fn max_bytes(&self) -> usize {
        190_000_000
    }

    async fn probe(&self) -> Result<(), BatchError> {
        self.connection.probe("batches", ("limit", "1")).await
    }

    async fn submit(&self, items: &[&Item]) -> Result<String, BatchError> {
        let file: Created = self.connection.upload("files", MULTIPART, self.form_with(items)).await?;
        let order = json!({"input_file_id": file.id, "endpoint": self.endpoint, "completion_window": "24h"});
        let batch: Created = self.connection.start("batches", order.to_string()).await?;
        checked_id(&batch.id).map(str::to_owned)
    }

    async fn poll(&self, id: &str) -> Result<Option<Results>, BatchError> {
        let batch: Batch = self.connection.get(&format!("batches/{}", checked_id(id)?)).await?;
        let mut results = match batch.status.as_str() {
            "completed" => Results::none_since("the batch had no result for it"),
            "expired" => Results::none_since("the batch expired"),
            "cancelled" => Results::none_since("the batch was cancelled"),
            "failed" => {
                let first_fault = batch.errors.and_then(|errors| errors.data?.into_iter().next());
                Results::of_failure(self.words_of(first_fault))
            }
            _ => return Ok(None),
        };
        // A batch that did not complete has still answered, and charged for, some of its requests.
        for file in [batch.error_file_id, batch.output_file_id].into_iter().flatten().filter(|id| !id.is_empty()) {
            for line in self.connection.get_lines::<Line>(&format!("files/{}/content", checked_id(&file)?)).await? {
                let outcome = match line.response {
                    Some(Response { status_code, body }) => {
                        Outcome::Response { status: status_code, body: body.get().into() }
                    }
                    None => Outcome::Unanswered(self.words_of(line.error)),
                };
                results.by_id.insert(line.custom_id, outcome);
            }
        }
        Ok(Some(results))
    }
}
