//! The real queue and retries against simulated limits, on a clock that only moves when everything waits.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep};

use super::{Pace, Rates};
use crate::model::retry::Retrying;
use crate::model::{Message, Model, ModelError, Origin, Reply, Request, Role, Usage};

const TOKENS_OF_A_CALL: u64 = 1000;
const ROUND_TRIP: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Debug)]
enum Limit {
    AtOnce(usize),
    /// So many calls in each minute of the clock.
    FixedWindow(usize),
    /// So many calls in any 60 seconds.
    SlidingWindow(usize),
    /// Holds so many calls, and fills up steadily within a minute.
    Bucket(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Advice {
    None,
    /// In whole seconds, rounded up.
    RetryAfter,
    Reset,
}

struct Server {
    limit: Limit,
    advice: Advice,
    latency: f64,
    opened: Instant,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    /// When each call that still counts against the limit ceases to, in seconds.
    expiries: VecDeque<f64>,
    refusals: usize,
}

impl Server {
    /// The error has the seconds until there is room for one call, and until there is room for all.
    fn accept(&self, books: &mut Books, now: f64) -> Result<(), (f64, f64)> {
        books.expiries.retain(|expiry| *expiry > now + 1e-9);
        let last = books.expiries.back().copied().unwrap_or(now);
        let (room, expiry) = match self.limit {
            Limit::AtOnce(calls) => (calls, now + self.latency),
            Limit::FixedWindow(calls) => (calls, ((now + 1e-9) / 60.0).floor() * 60.0 + 60.0),
            Limit::SlidingWindow(calls) => (calls, now + 60.0),
            Limit::Bucket(calls) => (calls, last + 60.0 / calls as f64),
        };
        if books.expiries.len() >= room {
            return Err((books.expiries.front().map_or(60.0, |first| first - now), last - now));
        }
        books.expiries.push_back(expiry);
        Ok(())
    }

    /// The seconds that a client would take which knew the limit and sent each call at the first possible moment.
    fn ideal(&self, calls: usize) -> f64 {
        let (mut books, mut now) = (Books::default(), 0.0);
        for _ in 0..calls {
            while let Err((wait, _)) = self.accept(&mut books, now) {
                now += wait;
            }
        }
        now + self.latency
    }
}

#[async_trait::async_trait]
impl Model for Server {
    async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
        let accepted = self.accept(&mut self.books.lock().unwrap(), self.opened.elapsed().as_secs_f64());
        let Err((wait, reset)) = accepted else {
            sleep(Duration::from_secs_f64(self.latency)).await;
            let origin = Some(Origin { model: None, usage: Usage::new(TOKENS_OF_A_CALL - 400, 400) });
            return Ok(Message { origin, ..Message::new(Role::Assistant, "ok") }.into());
        };
        self.books.lock().unwrap().refusals += 1;
        sleep(ROUND_TRIP).await;
        Err(ModelError::Unavailable {
            message: "HTTP 429".to_owned(),
            retry_after: (self.advice == Advice::RetryAfter).then(|| Duration::from_secs_f64(wait.ceil())),
            reset_after: (self.advice == Advice::Reset).then(|| Duration::from_secs_f64(reset)),
            throttled: true,
        })
    }
}

#[derive(Debug)]
struct Run {
    seconds: f64,
    lost: usize,
    refusals: usize,
    longest_latency: Duration,
}

fn server(limit: Limit, advice: Advice, latency: f64) -> Arc<Server> {
    Arc::new(Server { limit, advice, latency, opened: Instant::now(), books: Mutex::default() })
}

async fn run(server: &Arc<Server>, rates: Rates, calls: usize) -> Run {
    let pace = Arc::new(Pace::new(None, rates));
    let model = Retrying { inner: Arc::clone(server), pace: Arc::clone(&pace), max_retries: 3 };
    let request = Request::new([Message::new(Role::User, "word ".repeat(400))]);
    let call = async || {
        let began = Instant::now();
        let reply = model.complete(&request).await.ok()?;
        Some(began.elapsed() - reply.journey.held_back)
    };
    let (mut unsent, mut under_way, mut latencies) = (0..calls, FuturesUnordered::new(), Vec::new());
    loop {
        let room = pace.limit().saturating_sub(under_way.len());
        under_way.extend(unsent.by_ref().take(room).map(|_| call()));
        let Some(latency) = under_way.next().await else { break };
        latencies.extend(latency);
    }
    Run {
        seconds: server.opened.elapsed().as_secs_f64(),
        lost: calls - latencies.len(),
        refusals: server.books.lock().unwrap().refusals,
        longest_latency: latencies.into_iter().max().unwrap_or_default(),
    }
}

#[tokio::test(start_paused = true)]
async fn no_limit_loses_a_call_or_a_quarter_of_the_time() {
    let limits = [
        (Limit::AtOnce(50), 2000),
        (Limit::AtOnce(5), 300),
        (Limit::AtOnce(1), 100),
        (Limit::FixedWindow(60), 120),
        (Limit::FixedWindow(500), 2000),
        (Limit::SlidingWindow(60), 240),
        (Limit::Bucket(60), 120),
        (Limit::Bucket(500), 2000),
        (Limit::Bucket(3), 12),
    ];
    let mut failures = Vec::new();
    for (limit, calls) in limits {
        for advice in [Advice::None, Advice::RetryAfter, Advice::Reset] {
            for latency in [0.5, 2.0] {
                let server = server(limit, advice, latency);
                let run = run(&server, Rates::default(), calls).await;
                let ratio = run.seconds / server.ideal(calls);
                let counts_waits_as_latency = run.longest_latency.as_secs_f64() > latency + 0.01;
                if run.lost > 0 || ratio > 1.25 || counts_waits_as_latency {
                    failures.push(format!("{limit:?}, {advice:?}, {latency} s: {ratio:.2} times the ideal, {run:?}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_says_when_is_left_alone_until_then() {
    for advice in [Advice::RetryAfter, Advice::Reset] {
        let run = run(&server(Limit::FixedWindow(4), advice, 0.5), Rates::default(), 8).await;
        // Four calls meet the limit together, and one more shows that the allowance is not filling up.
        assert!(run.lost == 0 && run.refusals <= 5, "{advice:?}: {run:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn configured_rates_are_kept_and_used_up() {
    let of_requests = Rates { requests: NonZeroU32::new(60), tokens: None };
    let of_tokens = Rates { requests: None, tokens: NonZeroU32::new(60 * TOKENS_OF_A_CALL as u32) };
    for rates in [of_requests, of_tokens] {
        // The first calls start before any count of tokens is known.
        let run = run(&server(Limit::SlidingWindow(61), Advice::None, 2.0), rates, 180).await;
        assert!(run.refusals == 0 && (179.0..183.0).contains(&run.seconds), "{rates:?}: {run:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn tokens_that_were_set_aside_and_not_used_go_to_the_next_call() {
    let pace = Pace::new(None, Rates { requests: None, tokens: NonZeroU32::new(60_000) });
    let began = Instant::now();
    for tokens in [200, 1800].repeat(50) {
        let admission = pace.admit(|| 100).await;
        sleep(Duration::from_millis(900)).await;
        admission.end(&mut Ok(tokens), |tokens| *tokens);
    }
    assert!((98.0..103.0).contains(&began.elapsed().as_secs_f64()), "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn two_minutes_without_progress_are_an_outage() {
    for advice in [Advice::None, Advice::RetryAfter] {
        let run = run(&server(Limit::FixedWindow(0), advice, 1.0), Rates::default(), 100).await;
        assert!(run.lost == 100 && (120.0..130.0).contains(&run.seconds), "{advice:?}: {run:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_call_that_holds_the_only_place_is_no_outage() {
    let run = run(&server(Limit::AtOnce(1), Advice::None, 200.0), Rates::default(), 3).await;
    assert_eq!(run.lost, 0, "{run:?}");
}

/// Refuses every call, after a time that varies from this many seconds to five times as many.
struct SlowToRefuse {
    seconds: u64,
    refusals: AtomicU64,
}

#[async_trait::async_trait]
impl Model for SlowToRefuse {
    async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
        let scatter = self.refusals.fetch_add(1, Ordering::Relaxed) * 1237 % 4000;
        sleep(Duration::from_millis(self.seconds * (1000 + scatter))).await;
        let message = "HTTP 429".to_owned();
        Err(ModelError::Unavailable { message, retry_after: None, reset_after: None, throttled: true })
    }
}

#[tokio::test(start_paused = true)]
async fn refusals_that_are_slow_to_come_are_an_outage_too() {
    for (seconds, calls) in [(1, 32), (35, 1), (35, 32)] {
        let inner = SlowToRefuse { seconds, refusals: AtomicU64::new(0) };
        let model = Retrying { inner, pace: Pace::new(None, Rates::default()).into(), max_retries: 3 };
        let request = Request::new([Message::new(Role::User, "Hi")]);
        let all_calls = futures_util::future::join_all((0..calls).map(|_| model.complete(&request)));
        let limit = Duration::from_secs(120 + 20 * seconds);
        assert!(tokio::time::timeout(limit, all_calls).await.is_ok(), "{seconds} s, {calls} calls");
    }
}
