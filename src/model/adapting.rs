//! Asks again without an optional thing that a server refuses, and remembers to leave it out.

use std::sync::Mutex;

use super::http::{HttpModel, Prepared};
use super::wire::{self, Extra};
use super::{Model, ModelError, Notices, Reply, Request};
use crate::error::Problem;
use crate::lock::lock;

pub(super) struct Adapting {
    pub(super) http: HttpModel,
    /// What this model is known to refuse.
    refused: Mutex<Vec<Extra>>,
    /// What a caller has been told already.
    told: Notices,
}

/// Something that was left out of one request, and the server's words that led to that.
struct Omission {
    extra: Extra,
    refusal: String,
}

impl Adapting {
    pub(super) fn new(http: HttpModel) -> Self {
        Self { http, refused: Mutex::default(), told: Notices::default() }
    }

    /// The request as it would first be sent just now.
    pub(super) fn prepare(&self, request: &Request) -> Prepared {
        self.http.prepare(request, &self.left_out_of(request))
    }

    /// What is left out of this request from the start.
    fn left_out_of(&self, request: &Request) -> Vec<Extra> {
        let mut left_out = lock(&self.refused).clone();
        let wire = wire::of(self.http.api);
        if let Some(obstacle) = request.output_schema.as_ref().and_then(|schema| wire.obstacle_in(schema)) {
            left_out.push(Extra::OutputSchema);
            let message = format!(
                "`{}` cannot be held to a schema with {obstacle}, so the system prompt states the schema instead",
                self.http.model
            );
            self.tell(request, Problem::new(message));
        }
        left_out
    }

    /// The next thing to do without, and the request that results. Leaving it out has to change what is sent.
    fn next_try(
        &self,
        request: &Request,
        sent: &Prepared,
        left_out: &[Extra],
        mut untried: impl Iterator<Item = Extra>,
    ) -> Option<(Extra, Prepared)> {
        untried.find_map(|extra| {
            let prepared = self.http.prepare(request, &[left_out, std::slice::from_ref(&extra)].concat());
            (prepared.body != sent.body).then_some((extra, prepared))
        })
    }

    fn remember(&self, request: &Request, Omission { extra, refusal }: Omission) {
        let notice = Problem::new(format!("`{}` refuses {}", self.http.model, extra.describe()));
        self.tell(request, notice.hint(format!("the provider answered {refusal}")));
        let mut refused = lock(&self.refused);
        if extra.is_always_refused() && !refused.contains(&extra) {
            refused.push(extra);
        }
    }

    fn tell(&self, request: &Request, notice: Problem) {
        if self.told.add(notice.clone()) {
            request.notices.add(notice);
        }
    }
}

#[async_trait::async_trait]
impl Model for Adapting {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        if request.embeds {
            return self.http.fetch_embeddings(request).await;
        }
        let mut left_out = self.left_out_of(request);
        let mut sent = self.http.prepare(request, &left_out);
        let mut result = self.http.ask(&sent, request).await;
        let mut tried: Vec<Extra> = Vec::new();
        let mut omissions: Vec<Omission> = Vec::new();
        // Text that has been shown cannot be taken back.
        while let Err(ModelError::Rejected(refusal)) = &result
            && !request.has_emitted()
        {
            let refusal = refusal.clone();
            let untried = Extra::named_in(&refusal, request).into_iter().filter(|extra| !tried.contains(extra));
            let Some((extra, prepared)) = self.next_try(request, &sent, &left_out, untried) else { break };
            tried.push(extra.clone());
            result = self.http.ask(&prepared, request).await;
            let made_no_difference = matches!(&result, Err(ModelError::Rejected(again)) if *again == refusal);
            if !made_no_difference {
                left_out.push(extra.clone());
                omissions.push(Omission { extra, refusal });
                sent = prepared;
            }
        }
        match (result, omissions.first()) {
            // Only a reply proves that the server's refusal was about what was left out.
            (Ok(reply), _) => {
                for omission in omissions {
                    self.remember(request, omission);
                }
                Ok(reply)
            }
            (Err(ModelError::Rejected(last)), Some(first)) => {
                Err(ModelError::Rejected(format!("{}; and without what that names, {last}", first.refusal)))
            }
            (Err(error), _) => Err(error),
        }
    }
}
