//! Sends a request that has a ticket through a batch, and any other directly.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{StatusCode, Url};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::connection::Connection;
use super::courier::{BatchError, Courier, Outcome};
use super::room::Ticket;
use super::{anthropic, gemini, openai};
use crate::error::Problem;
use crate::model::adapting::Adapting;
use crate::model::http::{HttpModel, Prepared};
use crate::model::request::Journey;
use crate::model::retry::Retrying;
use crate::model::wire::{self, cloud::Cloud};
use crate::model::{Api, Model, ModelError, Reply, Request};

/// After this many batches without a reply, a request is asked directly. Each of them may have taken a day.
const BATCHES_FOR_A_REQUEST: usize = 2;

pub(in crate::model) struct Batching {
    direct: Retrying<Adapting>,
    /// Found out when the first ticket comes. The error says why the provider has no batches.
    courier: OnceCell<Result<Arc<dyn Courier>, String>>,
}

/// What to do after a batch.
enum Next {
    Return(Box<Reply>),
    AnotherBatch { cause: String },
    AskDirectly { cause: String },
}

/// Why there are no batches at an address, as far as the address itself tells.
pub(in crate::model) fn obstacle_at(base_url: &Url) -> Option<String> {
    let cloud = match Cloud::at(base_url)? {
        Cloud::Azure => "Azure",
        Cloud::Bedrock => "Bedrock",
        Cloud::Vertex => "Vertex AI",
    };
    Some(format!("batches at {cloud} are not supported"))
}

/// The error says why the provider has no batches.
pub(in crate::model) async fn check_is_offered(http: &HttpModel) -> Result<(), String> {
    find_courier(http, 0).await.map(drop)
}

async fn find_courier(http: &HttpModel, max_retries: usize) -> Result<Arc<dyn Courier>, String> {
    if let Some(obstacle) = obstacle_at(&http.transport.base_url) {
        return Err(obstacle);
    }
    let connection = Connection::new(http.transport.clone(), max_retries);
    let route = wire::of(http.api).route(&http.model);
    let courier: Arc<dyn Courier> = match http.api {
        Api::OpenAiResponses | Api::OpenAiChat => {
            Arc::new(openai::OpenAi { connection, endpoint: format!("/v1/{route}") })
        }
        Api::Anthropic => Arc::new(anthropic::Anthropic(connection)),
        Api::Gemini => {
            Arc::new(gemini::Gemini { connection, route: route.replace(":generateContent", ":batchGenerateContent") })
        }
    };
    match courier.probe().await {
        // An outage says nothing about what the provider offers.
        Ok(()) | Err(BatchError::Other(ModelError::Unavailable { .. })) => Ok(courier),
        Err(BatchError::NotFound(_)) => Err("its route for batches answers 404".to_owned()),
        Err(BatchError::Other(error)) => Err(format!("its batches cannot be listed, since {error}")),
    }
}

impl Batching {
    pub(in crate::model) fn new(direct: Retrying<Adapting>) -> Self {
        Self { direct, courier: OnceCell::new() }
    }

    fn http(&self) -> &HttpModel {
        &self.direct.inner.http
    }

    async fn through_batches(&self, ticket: &Ticket, request: &Request) -> Result<Reply, ModelError> {
        let courier = match self.courier.get_or_init(|| find_courier(self.http(), self.direct.max_retries)).await {
            Ok(courier) => courier,
            Err(obstacle) => return self.directly(request, obstacle, Duration::ZERO).await,
        };
        let began = Instant::now();
        // Without a new batch, a sample has only the one that an earlier try of the run has left.
        let mut batches_left = if ticket.joins_batches() { BATCHES_FOR_A_REQUEST } else { 1 };
        let mut collects_earlier_batch = ticket.was_sent_earlier();
        loop {
            batches_left -= 1;
            let sent = self.direct.inner.prepare(request);
            let outcome = ticket.redeem(Arc::clone(courier), serde_json::json!(sent.body).to_string()).await;
            let held_back = began.elapsed();
            let next = match outcome {
                Outcome::Response { status, body } => match self.read(status, &body, &sent, request).await {
                    // The account may have been mended since, and the old result would say the same for ever.
                    Err(error @ (ModelError::QuotaSpent(_) | ModelError::KeyRefused(_) | ModelError::Setup(_)))
                        if collects_earlier_batch =>
                    {
                        Next::AnotherBatch { cause: error.to_string() }
                    }
                    next => next?,
                },
                // Asking for a whole run at full price is for the user to decide.
                Outcome::BatchFailed(cause) if batches_left == 0 && ticket.joins_batches() => {
                    return Err(ModelError::Setup(format!(
                        "a second batch has failed, and `--resume` without `--batch` would ask directly: {cause}"
                    )));
                }
                Outcome::BatchFailed(cause) | Outcome::Unanswered(cause) => Next::AnotherBatch { cause },
            };
            collects_earlier_batch = false;
            match next {
                Next::Return(reply) => return Ok(reply.after_waiting(held_back)),
                Next::AnotherBatch { .. } if batches_left > 0 => {}
                Next::AnotherBatch { cause } | Next::AskDirectly { cause } => {
                    return self.directly(request, &cause, held_back).await;
                }
            }
        }
    }

    async fn read(&self, status: u16, body: &[u8], sent: &Prepared, request: &Request) -> Result<Next, ModelError> {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        Ok(match self.http().read(status, &HeaderMap::new(), body) {
            Ok(turn) => {
                // A turn that has to be finished directly counts at the full price, so that no budget is overrun.
                let is_batched = !turn.is_paused() && !turn.worth_another_try;
                let journey = Journey { held_back: Duration::ZERO, is_batched };
                Next::Return(Reply { journey, ..self.http().finish(turn, sent, request).await? }.into())
            }
            // A direct request finds out what the model refuses, and the others go in a batch without that.
            Err(ModelError::Rejected(cause)) if self.direct.inner.prepare(request).body == sent.body => {
                Next::AskDirectly { cause }
            }
            Err(ModelError::Rejected(cause) | ModelError::Unavailable { message: cause, .. }) => {
                Next::AnotherBatch { cause }
            }
            Err(error) => return Err(error),
        })
    }

    async fn directly(&self, request: &Request, cause: &str, held_back: Duration) -> Result<Reply, ModelError> {
        let reply = self.direct.complete(request).await?;
        let message = format!("some requests to `{}` were asked directly, at the full price", self.http().model);
        request.notices.add(Problem::new(message).hint(format!("no batch answered them: {cause}")));
        Ok(reply.after_waiting(held_back))
    }
}

#[async_trait::async_trait]
impl Model for Batching {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        match &request.ticket {
            Some(ticket) => self.through_batches(ticket, request).await,
            None => self.direct.complete(request).await,
        }
    }
}
