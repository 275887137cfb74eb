//! Several sources at once, on one session.

use std::sync::Arc;

use futures_util::future::join_all;

use super::control::Computed;
use super::error::InSession;
use super::scope::Scope;
use super::{AgentError, Cause, Context, Event, Session, Source, Step, Typed};
use crate::model::{ModelError, Role};

/// Asks several sources for the assistant's next message at once. By default every reply is appended, in the
/// order in which the sources were added. One that fails is dropped with a warning, unless all do.
///
/// ```
/// use promptmgr::engine::{Agent, Parallel, Session};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let drafts = Parallel::new().add_source("Yes.", 2).add_source("Yes, gladly.", 1);
/// let run = async |step| Agent::new().add(step).run().await;
/// assert_eq!(run(drafts.clone()).await?.messages().len(), 3);
/// assert_eq!(run(drafts.clone().best()).await?.last_text(), "Yes, gladly.");
/// assert_eq!(run(drafts.clone().best_by(|draft: &Session| -(draft.last_text().len() as f64))).await?.last_text(), "Yes.");
/// assert_eq!(run(drafts.combine(|all: Vec<Session>| all[0].with_var("drafts", all.len()))).await?.vars().iter().count(), 1);
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Parallel {
    sources: Vec<Arc<dyn Source>>,
    pub(super) strategy: Strategy,
}

#[derive(Clone, Default)]
pub(super) enum Strategy {
    #[default]
    KeepAll,
    Best(Computed<f64>),
    Combine(Arc<dyn Fn(Vec<Session>) -> Result<Session, Cause> + Send + Sync>),
}

impl Parallel {
    /// A step with no sources, which does nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a source, which is asked this many times.
    pub fn add_source(mut self, source: impl Source + 'static, repetitions: usize) -> Self {
        self.sources.extend(std::iter::repeat_n(Arc::new(source) as Arc<dyn Source>, repetitions));
        self
    }

    /// Keeps only the longest reply.
    pub fn best(self) -> Self {
        self.best_by(|session: &Session| session.last_text().chars().count() as f64)
    }

    /// Keeps only the session with the highest score. A tie goes to the first.
    pub fn best_by<V: Typed, A: Typed>(self, score: impl Fn(&Session<V, A>) -> f64 + Send + Sync + 'static) -> Self {
        Self { strategy: Strategy::Best(Arc::new(move |scope: Scope| Ok(score(&scope.session.cast()?)))), ..self }
    }

    /// Makes one session of those that succeeded, of which there is at least one.
    pub fn combine<V: Typed, A: Typed>(
        self,
        combine: impl Fn(Vec<Session<V, A>>) -> Session<V, A> + Send + Sync + 'static,
    ) -> Self {
        let typed = move |all: Vec<Session>| combine(all.iter().map(Session::cast).collect::<Result<_, _>>()?).cast();
        Self { strategy: Strategy::Combine(Arc::new(typed)), ..self }
    }
}

/// Whether going on without this source would hide that the whole run is set up wrongly.
fn is_fatal(cause: &Cause, context: &Context) -> bool {
    // A suite would go on to grade what is left, as if the prompt had led to it.
    let is_in_a_suite = context.setting.limits.is_some();
    match cause {
        Cause::Model(ModelError::NotRecorded(_)) | Cause::Limit(_) | Cause::Setup(_) => true,
        Cause::Model(ModelError::QuotaSpent(_) | ModelError::KeyRefused(_) | ModelError::Setup(_)) => is_in_a_suite,
        _ => false,
    }
}

#[async_trait::async_trait]
impl Step for Parallel {
    async fn apply(&self, session: Session, context: &Context) -> Result<Session, AgentError> {
        self.sources.iter().try_for_each(|_| context.admit_step()).in_session(&session)?;
        let (known, wanted) = (session.messages().len(), Role::Assistant.into());
        // The pieces of several replies would be mixed up, so only those that are kept are heard, afterwards.
        let branch = |index| {
            let mut aside = context.aside();
            aside.branch.push(index);
            aside
        };
        let branches: Vec<Context> = (0..self.sources.len()).map(branch).collect();
        let runs =
            self.sources.iter().zip(&branches).map(|(source, aside)| source.supply(session.clone(), &wanted, aside));
        let results: Vec<_> = join_all(runs.collect::<Vec<_>>()).await;

        let finished = || results.iter().enumerate().filter_map(|(index, result)| Some((index, result.as_ref().ok()?)));
        let failures = || results.iter().filter_map(|result| result.as_ref().err());
        let failure = failures()
            .find(|error| is_fatal(&error.cause, context))
            .or(failures().next().filter(|_| finished().next().is_none()));
        let mut kept: Vec<usize> = finished().map(|(index, _)| index).collect();
        let merged = match (failure, &self.strategy) {
            (Some(error), _) => Err(error.clone()),
            _ if results.is_empty() => Ok(session.clone()),
            (None, Strategy::KeepAll) => Ok(session.followed_by(finished().flat_map(|(_, end)| end.since(known)))),
            (None, Strategy::Combine(combine)) => {
                combine(finished().map(|(_, end)| end.clone()).collect()).in_session(&session)
            }
            (None, Strategy::Best(score)) => {
                let mut best = (f64::NEG_INFINITY, None);
                for (index, end) in finished() {
                    let score = score(Scope::new(end, context)).in_session(end)?;
                    if score > best.0 || best.1.is_none() {
                        (best, kept) = ((score.max(f64::NEG_INFINITY), Some(end)), vec![index]);
                    }
                }
                Ok(best.1.unwrap_or(&session).clone())
            }
        };
        for (index, aside) in branches.iter().enumerate() {
            let unless_kept = Some("not kept").filter(|_| !kept.contains(&index));
            aside.take_log().into_iter().for_each(|logged| context.note(logged.message, logged.note.or(unless_kept)));
        }
        let merged = merged?;
        failures().for_each(|error| context.warn(format!("a parallel source was dropped: {error}")));
        for message in merged.since(known) {
            if message.role == Role::Assistant && !message.text().is_empty() {
                context.emit(|| Event::Text(message.text().into()));
            }
            context.emit(|| Event::Message(Arc::clone(message)));
        }
        Ok(merged)
    }
}
