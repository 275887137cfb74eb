//! Numbers and names as every view words them.

use crate::dataset::CaseKey;
use crate::model::Bill;
use crate::report::{CallHeading, Head, Sample, Spent};
use crate::text::count;

pub(super) fn thousands(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

pub(super) fn duration(milliseconds: u64) -> String {
    match milliseconds {
        0..1000 => format!("{milliseconds} ms"),
        1000..120_000 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        _ => format!("{} min {} s", milliseconds / 60_000, milliseconds / 1000 % 60),
    }
}

/// Rounded down, so that 100% means all.
pub(crate) fn percent(part: u32, whole: u32) -> String {
    format!("{}%", (f64::from(part) * 1000.0 / f64::from(whole.max(1))).floor() / 10.0)
}

/// The suite, the prompt's version and the model.
pub(super) fn subject(head: &Head) -> String {
    let shard = head.shard.map(|shard| format!("   shard {}", shard.part)).unwrap_or_default();
    format!("{}   {}   {}{shard}", head.suite_id, head.prompt.label(), model(head))
}

/// The provider and the model. An app chooses its own, which only the replies name.
pub(crate) fn model(head: &Head) -> String {
    match (head.model.as_str(), head.model_versions.as_slice()) {
        ("", []) => "its own model".to_owned(),
        ("", versions) => versions.join(", "),
        (model, _) => format!("{}/{model}", head.provider),
    }
}

/// One of an app's calls: whom it asked, and what that took.
pub(super) fn call(CallHeading { provider, model, usage, latency_ms }: &CallHeading) -> String {
    let (tokens_in, tokens_out) = (thousands(usage.input_tokens), thousands(usage.output_tokens));
    format!("{provider}/{model}   {tokens_in} tokens in, {tokens_out} out   {}", duration(*latency_ms))
}

/// A line for each of a sample's scores and named checks, and for its label.
pub(crate) fn measures(sample: &Sample) -> Vec<String> {
    let scores = sample.scores.iter().map(|(name, value)| format!("{name}: {}", (value * 1e4).round() / 1e4));
    let unscored = sample.unscored.iter().map(|(name, cause)| format!("{name}: not scored, since {cause}"));
    let checks = sample
        .named_checks
        .iter()
        .map(|(name, holds)| format!("{name}: {}", if *holds { "holds" } else { "does not hold" }));
    let label = sample.label.iter().map(|label| {
        format!("label: {}, and {} is expected", label.given.as_deref().unwrap_or("none"), label.expected)
    });
    scores.chain(unscored).chain(checks).chain(label).collect()
}

/// With two digits that count, where cents would show none.
pub(super) fn dollars(amount: f64) -> String {
    let decimals = if amount > 0.0 { (1.0 - amount.log10().floor()).clamp(2.0, 8.0) } else { 2.0 };
    format!("${amount:.0$}", decimals as usize)
}

pub(super) fn cost(amount: Option<f64>) -> String {
    amount.map_or("cost unknown".to_owned(), dollars)
}

pub(super) fn effort(Spent { model, grading, reused_calls, duration_ms }: Spent) -> String {
    let calls = |number: u64| count(number as usize, "call");
    let mut all = model;
    all += grading;
    let parts = [
        Some(calls(model.calls)),
        Some(format!("{} tokens", thousands(model.usage.total_tokens))),
        (!model.is_empty() || model.cost_usd.is_none()).then(|| cost(model.cost_usd)),
        Some(duration(duration_ms)),
        (!grading.is_empty()).then(|| format!("grading: {}, {}", calls(grading.calls), cost(grading.cost_usd))),
        caching(all),
        (all.saved.batch_usd > 0.0).then(|| format!("batches saved {}", dollars(all.saved.batch_usd))),
        (reused_calls > 0).then(|| format!("{} reused, and not paid again", calls(reused_calls))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("   ")
}

/// What the provider's cache did to a bill: in dollars, or where no price says so, in tokens.
fn caching(Bill { usage, saved, .. }: Bill) -> Option<String> {
    if saved.caching_usd > 0.0 {
        Some(format!("caching saved {}", dollars(saved.caching_usd)))
    } else if saved.caching_usd < 0.0 {
        Some(format!("caching added {}", dollars(-saved.caching_usd)))
    } else {
        // A local server reports reads and never writes, and what it reads saves no money.
        let is_billed = usage.cache_write_tokens > 0 && usage.cached_input_tokens > 0;
        is_billed.then(|| format!("{} tokens read from the prompt cache", thousands(usage.cached_input_tokens)))
    }
}

pub(super) fn replay_note(head: &Head) -> String {
    let models = if head.model_versions.is_empty() { head.model.clone() } else { head.model_versions.join(", ") };
    if head.replayed { replayed_from(&models) } else { String::new() }
}

/// An app's model is not always known.
pub(super) fn replayed_from(models: &str) -> String {
    let of_models = if models.is_empty() { String::new() } else { format!(" of {models}") };
    format!("   replayed from recordings{of_models}")
}

/// A word as it has to be typed in a shell.
pub(super) fn shell_word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./:@+=,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// What names a case in a command: its id as it is shown, or where that is masked or cut, its hash.
pub(super) fn case_word(shown: &str, key: CaseKey) -> String {
    if crate::redact::has_mask(shown) || shown.ends_with('…') { key.into() } else { shell_word(shown) }
}
