//! How near a run comes to the ideal under a provider's limits. The rows run side by side, for about two minutes.
//!
//! The ideal is the time of a client that knows the limit, and sends each call at the first moment that it is allowed.

#[expect(unused, reason = "the tests use the rest")]
#[allow(clippy::unwrap_used, reason = "a failed step should end the benchmark")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use serde_json::json;
use support::{Project, Provider, Reply, case, chat_reply};

const LATENCY: f64 = 1.0;

#[derive(Clone, Copy)]
enum Limit {
    AtOnce(usize),
    /// In any 60 seconds.
    RequestsInAWindow(usize),
    /// From an allowance that fills up steadily.
    RequestsFromABucket(usize),
    TokensInAWindow(usize),
}

/// What the client can know of the limit besides the 429 itself.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Knows {
    Nothing,
    RetryAfter,
    /// The config has `tokensPerMinute`. It allows no burst, so its ideal is the tokens divided by that rate.
    Config,
}

/// The calls that count against a limit: how much each takes of it, and until which second.
#[derive(Default)]
struct Books(Vec<(usize, f64)>);

impl Books {
    /// The error is the seconds until the oldest call ceases to count.
    fn accept(&mut self, limit: Limit, tokens: usize, now: f64) -> Result<(), f64> {
        self.0.retain(|(_, until)| *until > now + 1e-9);
        let last = self.0.last().map_or(now, |(_, until)| *until);
        let (room, share, until) = match limit {
            Limit::AtOnce(calls) => (calls, 1, now + LATENCY),
            Limit::RequestsInAWindow(calls) => (calls, 1, now + 60.0),
            Limit::RequestsFromABucket(calls) => (calls, 1, last + 60.0 / calls as f64),
            Limit::TokensInAWindow(room) => (room, tokens, now + 60.0),
        };
        if self.0.iter().map(|(share, _)| share).sum::<usize>() + share > room {
            return Err(self.0.first().map_or(60.0, |(_, until)| until - now));
        }
        self.0.push((share, until));
        Ok(())
    }
}

/// From 200 to 1,800, and 1,000 on average.
fn tokens_of(call: usize) -> usize {
    200 + call % 5 * 400
}

fn ideal_seconds(limit: Limit, knows: Knows, samples: usize) -> f64 {
    if let (Limit::TokensInAWindow(rate), Knows::Config) = (limit, knows) {
        return 60.0 * (0..samples).map(tokens_of).sum::<usize>() as f64 / rate as f64;
    }
    let (mut books, mut now) = (Books::default(), 0.0);
    for call in 0..samples {
        while let Err(wait) = books.accept(limit, tokens_of(call), now) {
            now += wait;
        }
    }
    now + LATENCY
}

fn limited_provider(limit: Limit, knows: Knows, refusals: Arc<AtomicUsize>) -> Provider {
    let (books, opened) = (Mutex::new(Books::default()), OnceLock::new());
    Provider::new(move |_, earlier| {
        let now = opened.get_or_init(Instant::now).elapsed().as_secs_f64();
        let tokens = tokens_of(earlier.len() - refusals.load(Ordering::Relaxed));
        let Err(wait) = books.lock().unwrap_or_else(PoisonError::into_inner).accept(limit, tokens, now) else {
            let reply = chat_reply(json!({"content": r#"{"fare": "FLEX"}"#}), "stop");
            let body =
                reply.body.replace(r#""completion_tokens":20"#, &format!(r#""completion_tokens":{}"#, tokens - 100));
            return Reply { body, delay: Duration::from_secs_f64(LATENCY), ..reply };
        };
        refusals.fetch_add(1, Ordering::Relaxed);
        let mut refusal = Reply::json(429, json!({"error": {"code": "rate_limit_exceeded"}}));
        if knows == Knows::RetryAfter {
            refusal.headers.push(("retry-after", wait.ceil().to_string().leak()));
        }
        refusal
    })
}

fn measure(name: &str, limit: Limit, knows: Knows, samples: usize) -> String {
    let refusals = Arc::new(AtomicUsize::new(0));
    let cases: Vec<_> = (0..samples).map(|index| case(&index.to_string(), json!({}))).collect();
    let project = Project::at(limited_provider(limit, knows, Arc::clone(&refusals)), &cases);
    project.set("/providers/local/maxRetries", json!(3));
    if let (Limit::TokensInAWindow(rate), Knows::Config) = (limit, knows) {
        project.set("/providers/local/tokensPerMinute", json!(rate));
    }
    let began = Instant::now();
    project.call("run --out out.json").exits(0);
    let (seconds, ideal) = (began.elapsed().as_secs_f64(), ideal_seconds(limit, knows, samples));
    let lost = &project.json("out.json")["summary"]["error"];
    let (knows, ratio, refusals) = (format!("{knows:?}"), seconds / ideal, refusals.load(Ordering::Relaxed));
    format!(
        "{name:<32} {knows:<11} {samples:>7} {seconds:>8.1} {ideal:>6.1} {ratio:>6.2} {refusals:>5} {:>5}",
        lost.to_string()
    )
}

fn main() {
    let of_tokens = ("60,000 tokens in any minute", Limit::TokensInAWindow(60_000), 110);
    let limits = [
        ("50 calls at once", Limit::AtOnce(50), 2000),
        ("60 requests in any minute", Limit::RequestsInAWindow(60), 120),
        ("60 requests a minute, a bucket", Limit::RequestsFromABucket(60), 120),
        of_tokens,
    ];
    let unconfigured = limits.into_iter().flat_map(|limit| [(limit, Knows::Nothing), (limit, Knows::RetryAfter)]);
    let start = |((name, limit, samples), knows)| std::thread::spawn(move || measure(name, limit, knows, samples));
    let rows: Vec<_> = unconfigured.chain([(of_tokens, Knows::Config)]).map(start).collect();
    println!("{:<32} {:<11} samples  seconds  ideal  ratio  429s  lost", "limit", "knows");
    for row in rows {
        println!("{}", row.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    }
}
