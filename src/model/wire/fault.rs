//! Sorts a failed response by what can be done about it.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::allowance;
use super::fields::{items_of, text_of};
use super::turn::Turn;
use crate::model::{ModelError, Stop};
use crate::text::{clip_words, single_spaced};

/// How local servers say, with a 500, that they could not read what the model wrote.
const WORDS_FOR_A_MALFORMED_REPLY: [&str; 8] = [
    "parse tool call",
    "parsing tool call",
    "tool call parsing",
    "invalid tool call",
    "malformed tool call",
    "malformed function call",
    "failed to parse input at pos",
    "model produced output that does not match",
];

/// The error in a body. Google puts it in a list on some routes, and OpenRouter in a choice.
fn error_in(body: &Value) -> Option<&Value> {
    let of_choice = Some(&body["choices"][0]["error"]).filter(|error| error["message"].is_string());
    [&body["error"], &body[0]["error"]].into_iter().find(|error| !error.is_null()).or(of_choice)
}

/// Whether a body or an event is an error, whatever the status that it came with.
pub(in crate::model) fn reports_an_error(body: &Value) -> bool {
    error_in(body).is_some() || body["type"] == "error"
}

/// What a server says of an error, together with what the provider behind it said.
struct ErrorReport {
    /// The error's own object, and then the one that OpenRouter passes on in `metadata.raw`.
    layers: Vec<Value>,
    /// Their messages on one line.
    words: String,
}

impl ErrorReport {
    fn of(body: &Value) -> Self {
        let unwrapped = |body: &Value| {
            let first = crate::json::one_or_more(body).first().unwrap_or(body);
            error_in(body).unwrap_or(first).clone()
        };
        let outer = unwrapped(body);
        let inner = match &outer["metadata"]["raw"] {
            Value::Null => None,
            raw @ Value::String(text) => {
                Some(crate::json::parse_rounding(text.as_bytes()).map_or_else(|_| raw.clone(), |body| unwrapped(&body)))
            }
            raw => Some(unwrapped(raw)),
        };
        let layers: Vec<Value> = [outer].into_iter().chain(inner).collect();
        let words = layers.iter().map(words_of).collect::<Vec<_>>().join(": ");
        Self { layers, words }
    }

    /// Its codes and types.
    fn names(&self) -> impl Iterator<Item = &str> {
        self.layers
            .iter()
            .flat_map(|error| [&error["code"], &error["type"], &error["details"]["error_code"]])
            .map(text_of)
    }

    fn is_named(&self, wanted: &[&str]) -> bool {
        self.names().any(|name| wanted.contains(&name))
    }

    fn says(&self, phrases: &[&str]) -> bool {
        let words = self.words.to_lowercase();
        phrases.iter().any(|phrase| words.contains(phrase))
    }

    /// The list in which Google gives causes and advice.
    fn details(&self) -> Vec<Value> {
        self.layers.iter().flat_map(|error| items_of(&error["details"])).cloned().collect()
    }

    /// The status that the error would have had, where it came in a response that began as a success.
    fn status_within(&self, body: &Value) -> u16 {
        let broke_off_upstream = !body["choices"][0]["error"].is_null();
        match self.layers.iter().find_map(|error| error["code"].as_u64()) {
            Some(code @ 400..600) => code as u16,
            _ if self.is_named(&["rate_limit_exceeded", "rate_limit_error"]) => 429,
            _ if self.is_named(&["server_error", "api_error", "overloaded_error"]) => 502,
            _ if body.is_string() || broke_off_upstream => 502,
            _ => 400,
        }
    }

    fn is_of_a_spent_quota(&self, code: u16) -> bool {
        let endings = ["_spend_limit_exceeded", "_usage_limit_exceeded", "spend_limit_reached"];
        let is_daily = |breach: &Value| text_of(&breach["quotaId"]).contains("PerDay");
        let is_all_of_the_number = |rest: &str| !rest.starts_with(|next: char| next.is_ascii_digit());
        code == 402
            || self.is_named(&["insufficient_quota", "credit_balance_exhausted", "billing_error"])
            || self.is_named(&["budget_exceeded", "billing_hard_limit_reached"])
            || self.names().any(|name| endings.iter().any(|ending| name.ends_with(ending)))
            || self.details().iter().flat_map(|detail| items_of(&detail["violations"])).any(is_daily)
            || (code == 429 && self.words.split("limit: 0").skip(1).any(is_all_of_the_number))
            || (matches!(code, 400 | 429)
                && self.says(&[
                    "credit balance is too low",
                    "api usage limits",
                    "budget has been exceeded",
                    "billing hard limit",
                ]))
    }
}

fn words_of(error: &Value) -> String {
    let message = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
    // OpenAI may name the key at fault only here.
    match error["param"].as_str().filter(|key| !message.contains(key)) {
        Some(key) => format!("{message} (`{key}`)"),
        None => message,
    }
}

/// The meaning of an error status, or of a success whose body is an error or is not JSON.
///
/// Two faults count as replies, since the prompt led to them: a policy block, and a turn that the server could not
/// read. `mask` takes credentials out of the server's words.
pub(in crate::model) fn fault(
    status: StatusCode,
    headers: &HeaderMap,
    body: &Value,
    mask: impl Fn(&str) -> String,
) -> Result<Turn, ModelError> {
    let report = ErrorReport::of(body);
    let code = if status.is_success() { report.status_within(body) } else { status.as_u16() };
    let details = report.details();
    // Masking comes first, since half a key would no longer be known for one.
    let message = format!("HTTP {}: {}", status.as_u16(), clip_words(&single_spaced(&mask(&report.words)), 500));

    if report.is_of_a_spent_quota(code) {
        return Err(ModelError::QuotaSpent(message));
    }
    // OpenRouter's moderation answers 403, with its reasons.
    if report.is_named(&["invalid_prompt", "cyber_policy", "bio_policy", "content_filter"])
        || report.layers.iter().any(|error| error["metadata"]["reasons"].is_array())
    {
        return Ok(Turn::stopped(Stop::Refused(message)));
    }
    if report.is_named(&["tool_use_failed", "json_validate_failed", "output_parse_failed"])
        || (code == 500 && report.says(&WORDS_FOR_A_MALFORMED_REPLY))
    {
        return Ok(Turn::stopped(Stop::NoAnswer(format!("the server could not read what the model wrote: {message}"))));
    }
    if matches!(code, 401 | 403) || details.iter().any(|detail| detail["reason"] == "API_KEY_INVALID") {
        return Err(ModelError::KeyRefused(message));
    }
    // OpenAI answers 429 to a request that is larger than all of a minute's tokens, which no wait can mend.
    let never_fits = code == 429 && report.says(&["request too large"]);
    let is_passing = matches!(code, 408 | 409 | 429 | 500..) && !never_fits;
    let (throttled, reset_after) = (code == 429, allowance::reset_after(headers));
    let should_retry = header(headers, "x-should-retry").and_then(|advice| advice.parse().ok());
    Err(match (should_retry, is_passing) {
        (Some(true), _) | (None, true) => {
            ModelError::Unavailable { message, retry_after: hint(headers, &details), reset_after, throttled }
        }
        (Some(false), true) => {
            ModelError::Unavailable { message, retry_after: Some(Duration::MAX), reset_after, throttled }
        }
        _ if matches!(code, 300..400 | 404 | 405) || report.is_named(&["model_not_found"]) => {
            ModelError::Setup(format!("the provider has no such model or route: {message}"))
        }
        _ => ModelError::Rejected(message),
    })
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// How long the server asks to be left alone.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    hint(headers, &[])
}

fn hint(headers: &HeaderMap, details: &[Value]) -> Option<Duration> {
    let number = |text: &str| text.parse::<f64>().ok();
    let until = |date: &str| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(then.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds = (header(headers, "retry-after-ms").and_then(number).map(|millis| millis / 1000.0))
        .or_else(|| header(headers, "retry-after").and_then(|after| number(after).or_else(|| until(after))))
        .or_else(|| details.iter().find_map(|detail| number(text_of(&detail["retryDelay"]).strip_suffix('s')?)))?;
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn sorted(status: u16, headers: &[(&'static str, &str)], error: Value) -> String {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        match fault(StatusCode::from_u16(status).unwrap(), &headers, &json!({ "error": error }), str::to_owned) {
            Ok(_) => "refusal".into(),
            Err(ModelError::Unavailable { retry_after: Some(Duration::MAX), .. }) => "give up".into(),
            Err(ModelError::Unavailable { retry_after, .. }) => format!("retry {retry_after:?}"),
            Err(other) => format!("{other:?}").split('(').next().unwrap().into(),
        }
    }

    #[test]
    fn faults_are_sorted_by_remedy() {
        let retry_info = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "59s"});
        let per_day = json!({"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]});
        let rows = [
            (429, json!({"code": "rate_limit_exceeded"}), "retry None"),
            (429, json!({"details": [retry_info]}), "retry Some(59s)"),
            (529, json!({"type": "overloaded_error"}), "retry None"),
            (200, json!({"code": 502, "message": "upstream"}), "retry None"),
            (200, json!({"code": "server_error"}), "retry None"),
            (429, json!({"type": "insufficient_quota"}), "QuotaSpent"),
            (429, json!({"code": "project_spend_limit_exceeded"}), "QuotaSpent"),
            (429, json!({"details": {"error_code": "enforced_spend_limit_reached"}}), "QuotaSpent"),
            (429, json!({"details": [per_day, retry_info]}), "QuotaSpent"),
            (429, json!({"message": "Quota exceeded, limit: 0, model: x"}), "QuotaSpent"),
            (429, json!({"message": "Request too large for m on tokens per min (TPM)"}), "Rejected"),
            (402, json!("pay"), "QuotaSpent"),
            (200, json!({"code": 401}), "KeyRefused"),
            (400, json!({"details": [{"reason": "API_KEY_INVALID"}]}), "KeyRefused"),
            (400, json!({"code": "content_filter"}), "refusal"),
            (404, json!({}), "Setup"),
            (400, json!({"message": "too long"}), "Rejected"),
        ];
        for (status, error, wanted) in rows {
            assert_eq!(sorted(status, &[], error.clone()), wanted, "{status} {error}");
        }
    }

    #[test]
    fn headers_steer_the_retry() {
        let rows: [(u16, &[_], &str); 6] = [
            (429, &[("retry-after-ms", "250"), ("retry-after", "9")], "retry Some(250ms)"),
            (429, &[("retry-after", "1.5")], "retry Some(1.5s)"),
            (429, &[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")], "retry None"),
            (429, &[("retry-after", "NaN")], "retry None"),
            (400, &[("x-should-retry", "true")], "retry None"),
            (500, &[("x-should-retry", "false")], "give up"),
        ];
        for (status, headers, wanted) in rows {
            assert_eq!(sorted(status, headers, json!({})), wanted, "{headers:?}");
        }
        assert!(sorted(503, &[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")], json!({})).starts_with("retry Some"));
    }
}
