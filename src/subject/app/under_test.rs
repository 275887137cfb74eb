//! An app with its processes, which answers cases as any subject does.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use super::answer::{AppAnswer, app_fault};
use super::calls::{CallLog, FinishedCalls};
use super::conversation::transcript_of;
use super::events::{events_in, joined_at};
use super::instance::{AppInput, Instance};
use super::pool::{Pool, Turn};
use super::providers::AppProviders;
use crate::check::{CaseValues, Finding, FindingKind, Output, fill_strings};
use crate::dataset::{Case, CaseKey};
use crate::error::Problem;
use crate::lock::lock;
use crate::model::Notices;
use crate::model::relay::RouteKind;
use crate::model::store::{Account, Asking, Draw};
use crate::project::SuiteApp;
use crate::report::{AppRecord, Outcome, Sample, Side};
use crate::subject::{Harness, SampleScope, Transcript};
use crate::text::{clip, count, quoted_list};
use crate::{json, redact};

/// Stands for a case in the reply store, for the calls that belong to none.
const START_UP: &str = "(start-up)";

/// A sample that crashes before its first call does not show where calls go, so this many may be tried alone.
const MAX_SAMPLES_ALONE: u32 = 3;

const ADDRESS_HINT: &str = "have the app take its provider's address from `OPENAI_BASE_URL`, `ANTHROPIC_BASE_URL` or `GOOGLE_GEMINI_BASE_URL`, or set its own variable to `${proxy.ID}` in `app.env`";

pub(crate) struct App {
    suite_id: String,
    app: SuiteApp,
    side: Side,
    providers: Arc<AppProviders>,
    pool: Pool,
    notices: Notices,
    seen: Mutex<Seen>,
    /// Held by the sample that runs alone.
    proxy_check: tokio::sync::Mutex<ProxyCheck>,
}

/// Finds out whether calls come through the proxy, where a flag relies on that.
#[derive(Default)]
struct ProxyCheck {
    samples_tried: u32,
    conclusion: Option<Result<(), Problem>>,
}

#[derive(Default)]
struct Seen {
    has_answered: bool,
    has_called: bool,
    /// The providers that it has held a conversation with.
    conversed_with: BTreeSet<String>,
    /// The accounts of the calls that belong to no sample.
    start_ups: Vec<Arc<Asking>>,
}

/// Why there is no process to ask.
enum NoInstance {
    Outage(String),
    DoesNotStart(Problem),
    Fatal(Problem),
}

impl App {
    /// Nothing is started yet.
    pub(crate) fn new(
        suite_id: &str,
        app: SuiteApp,
        side: Side,
        providers: AppProviders,
        instances: usize,
        notices: Notices,
    ) -> Self {
        Self {
            suite_id: suite_id.to_owned(),
            app,
            side,
            providers: providers.into(),
            pool: Pool::new(instances),
            notices,
            seen: Mutex::default(),
            proxy_check: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn suite_id(&self) -> &str {
        &self.suite_id
    }

    /// Refuses what would only show once calls had been paid for.
    pub(crate) fn check_case(&self, case: &Case) -> Result<(), Problem> {
        if !case.attachments().is_empty() {
            return Err(Problem::new("an app is not given `attachments`").hint("put the file's path in the input"));
        }
        self.input_for(case).map(drop)
    }

    /// Starts a first process, which stays up. An outage is left for the samples to meet, where it is no error.
    pub(crate) async fn check_it_starts(&self) -> Result<(), Problem> {
        if let Some(flag) = self.providers.flag_that_needs_the_proxy().filter(|_| self.app.config.is_deployment()) {
            let message = format!(
                "{flag} needs the calls of `{}`, and a `url` without `start` keeps them to itself",
                self.suite_id
            );
            return Err(Problem::new(message).hint("add `start`, so that promptmgr runs the server"));
        }
        match self.instance_for(None).await {
            Ok(instance) => self.pool.give_back(instance).await,
            Err(NoInstance::Outage(_)) => {}
            Err(NoInstance::DoesNotStart(problem) | NoInstance::Fatal(problem)) => return Err(problem),
        }
        Ok(())
    }

    pub(in crate::subject) async fn answer(
        &self,
        case: &Case,
        scope: &SampleScope,
        harness: &Harness,
    ) -> Result<Transcript, Problem> {
        // An experiment's variant of the app may well crash before its first call.
        let flag = self.providers.flag_that_needs_the_proxy().filter(|_| scope.asking.draw.trial.is_none());
        let Some(flag) = flag else { return self.ask(case, scope, harness).await };
        let mut check = self.proxy_check.lock().await;
        if let Some(conclusion) = check.conclusion.clone() {
            drop(check);
            conclusion?;
            return self.ask(case, scope, harness).await;
        }
        let asked = self.ask(case, scope, harness).await;
        let transcript = asked.inspect_err(|problem| check.conclusion = Some(Err(problem.clone())))?;
        check.samples_tried += 1;
        let has_crashed_before_a_call = transcript.output.is_none() && !lock(&self.seen).has_called;
        if !has_crashed_before_a_call || check.samples_tried == MAX_SAMPLES_ALONE {
            check.conclusion.insert(self.check_calls_come_through(flag, &transcript.sample)).clone()?;
        }
        Ok(transcript)
    }

    fn check_calls_come_through(&self, flag: &str, sample: &Sample) -> Result<(), Problem> {
        let seen = lock(&self.seen);
        if !seen.has_called {
            let fault = sample.findings.first().map(|finding| format!("; {}", finding.message)).unwrap_or_default();
            let message = format!(
                "{flag} needs the calls of `{}`, and none came through the proxy in its first sample{fault}",
                self.suite_id
            );
            return Err(Problem::new(message).hint(ADDRESS_HINT));
        }
        if let Some(target) = self.providers.swapped_model()
            && !seen.conversed_with.is_empty()
            && !seen.conversed_with.contains(&target.provider)
        {
            let called = quoted_list(&seen.conversed_with);
            let message =
                format!("`{}` is never asked, since the app of `{}` calls {called}", target.name(), self.suite_id);
            return Err(Problem::new(message).hint("choose a provider whose API the app speaks, with `--provider`"));
        }
        Ok(())
    }

    fn input_for(&self, case: &Case) -> Result<Value, Problem> {
        let Some(body) = &self.app.config.body else { return Ok(case.input()) };
        fill_strings(body, case).map_err(|path| {
            Problem::new(format!("the app's `body` uses `{path}`, which this case lacks"))
                .hint("add it, or correct `body`")
        })
    }

    async fn ask(&self, case: &Case, scope: &SampleScope, harness: &Harness) -> Result<Transcript, Problem> {
        let input =
            AppInput { value: self.input_for(case)?, context: serde_json::json!(harness.context_of(&scope.asking)) };
        let may_repeat = self.app.config.reuse || self.app.config.is_deployment();
        let input_hash = (!may_repeat).then(|| CaseKey::of(&input.value.to_string()));
        let log = CallLog::of_sample(Arc::clone(&scope.asking), self.app.max_calls());
        let _ends_calls_after_ctrl_c = log.cancel.clone().drop_guard();

        let mut began = Instant::now();
        let unanswered = |finding: Finding| AppAnswer { result: Err(finding), logs: String::new() };
        let (answer, latency) = match self.instance_for(input_hash).await {
            Ok(mut instance) => {
                instance.inputs_seen.extend(input_hash);
                began = Instant::now();
                let answer = instance.ask(&self.app, &input, &log).await;
                let latency = began.elapsed();
                self.pool.give_back(instance).await;
                (answer?, latency)
            }
            Err(NoInstance::Outage(cause)) => (unanswered(Finding::new(FindingKind::Outage, cause)), began.elapsed()),
            Err(NoInstance::DoesNotStart(problem)) => (unanswered(app_fault(problem.message)), began.elapsed()),
            Err(NoInstance::Fatal(problem)) => return Err(problem),
        };
        let mut calls = log.finish().await;
        if let Some(problem) = calls.fatal.take() {
            return Err(problem);
        }
        let has_called = self.note(&calls);
        lock(&self.seen).has_answered = true;

        let account = scope.asking.settle();
        let mut record = AppRecord { input: json::to_text(&input.value), logs: answer.logs, ..AppRecord::default() };
        let output = match answer.result {
            Ok(whole) => self.output_in(whole, harness.unwrap_json, &mut record).map_err(app_fault),
            Err(finding) => Err(finding),
        };
        let (output, finding) = held_against_calls(output, &calls);
        let sample = Sample {
            findings: finding.into_iter().collect(),
            latency_ms: (latency + account.time_saved).as_millis() as u64,
            calls: account.all.calls as u32,
            usage: account.all.usage,
            cost_usd: account.all.cost_usd.filter(|_| has_called),
            saved: account.all.saved,
            model_version: calls.replies().rev().find_map(|reply| reply.model_version.clone()),
            messages: transcript_of(&calls.calls),
            app: Some(record.into()),
            ..Sample::new(Outcome::Error)
        };
        let paid = if account.paid == account.all { sample.bill() } else { account.paid };
        Ok(Transcript { sample, output, paid })
    }

    /// The part of the app's answer that is graded. The record gets that as text, and the whole if that is more.
    fn output_in(&self, whole: Value, unwrap_json: bool, record: &mut AppRecord) -> Result<Output, String> {
        let read = |value: Value| match value {
            Value::String(text) => Output::read(&text, unwrap_json),
            value => Output::of(value),
        };
        let part = match &self.app.output_path {
            None => whole,
            Some(path) => {
                let whole = read(whole).value;
                let (part, whole) = match whole.as_str().and_then(events_in) {
                    Some(events) => (joined_at(path, &events), Value::Array(events)),
                    None => (path.find(&whole).cloned(), whole),
                };
                let whole = record.response.insert(whole);
                part.ok_or_else(|| {
                    let shown = clip(&redact::text(&json::to_text(whole)), 200).into_owned();
                    format!("the app's answer has nothing at `{path}`, its `outputPath`: {shown}")
                })?
            }
        };
        // A function that lacks its `return` must not pass for one that says "null" and so avoids every banned word.
        record.text = (!part.is_null()).then(|| json::to_text(&part));
        Ok(read(part))
    }

    /// Says whether any call of this app has come through so far.
    fn note(&self, finished: &FinishedCalls) -> bool {
        let mut seen = lock(&self.seen);
        for call in &finished.calls {
            seen.has_called = true;
            if matches!(call.request.kind(), RouteKind::Conversation(_))
                && !seen.conversed_with.contains(&call.provider)
            {
                seen.conversed_with.insert(call.provider.clone());
            }
        }
        seen.has_called
    }

    async fn instance_for(&self, input: Option<CaseKey>) -> Result<Instance, NoInstance> {
        loop {
            if let Turn::Ready(mut instance) = self.pool.turn_for(input).await {
                if instance.is_fit() {
                    return Ok(*instance);
                }
                self.pool.give_back(*instance).await;
                continue;
            }
            let failure = match self.start_instance().await {
                Ok(instance) => {
                    self.pool.started();
                    return Ok(instance);
                }
                Err(failure) => failure,
            };
            let size = self.pool.did_not_start(matches!(failure, NoInstance::DoesNotStart(_)));
            let (Some(size), NoInstance::DoesNotStart(problem)) = (size, &failure) else { return Err(failure) };
            let message =
                format!("a further process of `{}` did not start, so the run went on with fewer", self.suite_id);
            let cause = problem.message.lines().last().unwrap_or_default();
            self.notices.add(
                Problem::new(message)
                    .hint(format!("if it has room for only {}, set `app.instances`: {cause}", count(size, "instance"))),
            );
        }
    }

    async fn start_instance(&self) -> Result<Instance, NoInstance> {
        let draw =
            |side: Side| Draw { case: START_UP.to_owned(), series: side.name().to_owned(), sample: 0, trial: None };
        // The same code may have been recorded on the other side: a base was once the candidate.
        let asking = Asking::new(draw(self.side), Some(draw(self.side.other())));
        lock(&self.seen).start_ups.push(Arc::clone(&asking));
        let log = CallLog::of_start_up(asking);
        let ends_calls_after_ctrl_c = log.cancel.clone().drop_guard();
        let started = Instance::start(&self.app, &self.providers, Arc::clone(&log)).await;
        let calls = log.finish().await;
        ends_calls_after_ctrl_c.disarm();
        self.note(&calls);
        // A process that did without a reply as it started may be wrong in every sample, through no fault of its own.
        let failure = match (calls.fatal.clone(), calls.outage()) {
            (Some(problem), _) => Some(NoInstance::Fatal(problem)),
            (None, Some(cause)) => Some(NoInstance::Outage(format!("as the app started, {cause}"))),
            (None, None) => None,
        };
        match (started, failure) {
            (Ok(instance), None) => {
                if let Some(own) = self.providers.all.first() {
                    own.replies.end_sample(&log.asking);
                }
                Ok(instance)
            }
            (Ok(instance), Some(failure)) => {
                instance.end().await;
                Err(failure)
            }
            (Err(problem), failure) => {
                let message = format!(
                    "the app of `{}` does not start: {}",
                    self.suite_id,
                    redact::without_secrets(&problem.message)
                );
                Err(failure.unwrap_or(NoInstance::DoesNotStart(Problem { message, ..problem })))
            }
        }
    }

    /// What the calls that belong to no sample have taken since this was last called.
    pub(in crate::subject) fn settle_start_ups(&self) -> Account {
        let mut total = Account::default();
        lock(&self.seen).start_ups.retain(|asking| {
            // Once its process has ended, nothing else holds it.
            let may_call_again = Arc::strong_count(asking) > 1;
            let account = asking.settle();
            total.all += account.all;
            total.paid += account.paid;
            may_call_again
        });
        total
    }

    /// Ends its processes, and waits until they are gone. A later sample starts them again.
    pub(in crate::subject) async fn shut_down(&self) {
        self.pool.drain().await;
        let seen = lock(&self.seen);
        if seen.has_answered && !seen.has_called {
            let message =
                format!("no call of `{}` to a model came through the proxy, so its cost is unknown", self.suite_id);
            let hint = if self.app.config.is_deployment() {
                "add `start`, so that promptmgr runs the server"
            } else {
                ADDRESS_HINT
            };
            self.notices.add(Problem::new(message).hint(hint));
        }
    }
}

/// The output that is graded, and the sample's finding so far. What a provider did may explain what the app did.
fn held_against_calls(output: Result<Output, Finding>, calls: &FinishedCalls) -> (Option<Output>, Option<Finding>) {
    if let Some(cause) = calls.outage() {
        // An app that went on without the reply is graded, and the outage excuses it if it then fails.
        return (output.ok(), Some(Finding::new(FindingKind::Outage, cause)));
    }
    if let Some(excess) = &calls.excess {
        return (None, Some(app_fault(excess)));
    }
    let last_rejection = calls.replies().next_back().and_then(|reply| reply.rejection.as_ref());
    match (output, last_rejection) {
        (Ok(output), _) => (Some(output), None),
        (Err(_), Some(words)) => (None, Some(Finding::new(FindingKind::Rejected, words))),
        (Err(finding), None) => (None, Some(finding)),
    }
}
