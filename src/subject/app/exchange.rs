//! Takes one of an app's requests through the budget and the reply store to its provider, and logs what came of it.

use std::time::{Duration, Instant};

use super::calls::{Admission, Call, CallLog};
use super::providers::{AppProvider, AppProviders};
use crate::error::Problem;
use crate::lock::lock;
use crate::model::relay::{Delivery, RawReply, RawRequest, Reading, RouteKind};
use crate::model::store::{RelayedRequest, Replies};
use crate::model::{Bill, ModelError};
use crate::subject::fault_of_every_request;

/// Where a reply came from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Provider,
    /// These two have the time that the provider took when it was asked.
    Recording(Duration),
    Cache(Duration),
    /// Another process got it as it started, and it was counted then.
    EarlierStartUp,
}

struct Exchange<'a> {
    providers: &'a AppProviders,
    provider: &'a AppProvider,
    log: &'a CallLog,
    request: &'a RawRequest,
}

impl AppProviders {
    /// Answers a request to the provider at this position.
    pub(super) async fn answer(
        &self,
        position: usize,
        mut request: RawRequest,
        admission: Admission,
        mut delivery: Delivery,
    ) {
        let provider = &self.all[position];
        let other_model = &provider.target.identity.model;
        if matches!(request.kind(), RouteKind::Conversation(_)) && !other_model.is_empty() {
            request.set_model(other_model);
        }
        let exchange = Exchange { providers: self, provider, log: &admission.log, request: &request };

        let began = Instant::now();
        let fetched = exchange.fetch(position, &mut delivery).await;
        let source = fetched.as_ref().map_or(Source::Provider, |(_, source)| *source);
        let latency = match source {
            Source::Recording(then) | Source::Cache(then) => then,
            Source::Provider | Source::EarlierStartUp => began.elapsed(),
        };
        let result = fetched.map(|(reply, _)| reply);
        // The log has to know of such a fault before the app does, which may go on as if nothing had happened.
        if let Some(problem) = result.as_ref().err().and_then(|error| fault_of_every_request(error, provider.id())) {
            admission.log.fail(with_advice_on_a_miss(problem, &result));
        }
        let delay_that_app_gave_up_on = delivery.finish(&result);

        let reply = match result {
            Ok(reply) => {
                let reading = reply.read(request.kind());
                exchange.charge(&reading, source);
                delay_that_app_gave_up_on.map_or(Ok(reading), Err)
            }
            Err(error @ ModelError::Unavailable { .. }) => Err(error.to_string()),
            Err(error) => Ok(Reading { rejection: Some(error.to_string()), ..Reading::default() }),
        };
        admission.finish(Call { provider: provider.id().to_owned(), request, reply, latency });
    }
}

fn with_advice_on_a_miss(problem: Problem, result: &Result<RawReply, ModelError>) -> Problem {
    if !matches!(result, Err(ModelError::NotRecorded(_))) {
        return problem;
    }
    problem.hint(
        "run with `--record` to ask the model; text that differs in every run, such as a date, goes in `app.ignore`",
    )
}

impl Exchange<'_> {
    fn stored(&self) -> RelayedRequest {
        RelayedRequest::new(self.request, &self.providers.ignored)
    }

    async fn fetch(&self, position: usize, delivery: &mut Delivery) -> Result<(RawReply, Source), ModelError> {
        let replies = &self.provider.replies;
        // Embeddings would come out the same again. Other replies are shared only where a recording has room for one.
        let is_repeatable = self.request.kind() == RouteKind::Embeddings || !matches!(replies, Replies::Live(_));
        let shared_as = (self.log.is_start_up && is_repeatable).then(|| (position, self.stored().digest()));
        if let Some(reply) = shared_as.and_then(|key| lock(&self.providers.start_up_replies).get(&key).cloned()) {
            return Ok((reply, Source::EarlierStartUp));
        }

        let (reply, time_saved) =
            replies.relay(&self.log.asking, || self.stored(), self.ask_provider(delivery)).await?;
        if let Some(key) = shared_as {
            lock(&self.providers.start_up_replies).insert(key, reply.clone());
        }
        let source = match (replies, time_saved) {
            (_, None) => Source::Provider,
            (Replies::Replay(_), Some(then)) => Source::Recording(then),
            (_, Some(then)) => Source::Cache(then),
        };
        Ok((reply, source))
    }

    async fn ask_provider(&self, delivery: &mut Delivery) -> Result<RawReply, ModelError> {
        let refuse = |problem: Problem| {
            let error = ModelError::Setup(problem.message.clone());
            self.log.fail(problem);
            error
        };
        let relay = self.provider.relay().map_err(refuse)?;
        if self.request.kind() != RouteKind::Free {
            self.check_budget().map_err(refuse)?;
            self.providers.budget.count_call();
        }
        relay.forward(self.request, delivery).await
    }

    fn check_budget(&self) -> Result<(), Problem> {
        let budget = &self.providers.budget;
        self.provider.target.check_price_of(self.request.model(), budget)?;
        // A sample that is under way is finished, but nothing bounds what an app does as it starts.
        if self.log.is_start_up && budget.exhaustion().is_some() {
            return Err(Problem::new("the budget was spent before the app had started").hint("raise it"));
        }
        Ok(())
    }

    fn charge(&self, reading: &Reading, source: Source) {
        let kind = self.request.kind();
        if kind == RouteKind::Free || source == Source::EarlierStartUp || reading.rejection.is_some() {
            return;
        }
        let bill = Bill::of_call(reading.usage, self.provider.target.price_of(self.request.model()));
        self.log.asking.charge(bill, matches!(source, Source::Cache(_)));
        if source == Source::Provider {
            // Gemini never counts an embedding's tokens, which cost next to nothing.
            let is_negligible = kind == RouteKind::Embeddings || reading.stop.is_some();
            self.providers.budget.count_cost(bill.cost_usd.or(is_negligible.then_some(0.0)));
        }
    }
}
