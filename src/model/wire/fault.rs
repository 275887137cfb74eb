//! Sorts a failed response by what can be done about it.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::fields::{items_of, text_of};
use super::turn::Turn;
use crate::model::{ModelError, Stop};
use crate::text::clip_words;

/// The meaning of an error status, or of a success whose body is an error or is not JSON.
/// A policy block is the one fault that counts as a reply: it is a refusal.
pub(in crate::model) fn fault(status: StatusCode, headers: &HeaderMap, body: &Value) -> Result<Turn, ModelError> {
    let error = body.get("error").unwrap_or(body);
    let names = [text_of(&error["code"]), text_of(&error["type"])];
    let is_named = |wanted: &[&str]| names.iter().any(|name| wanted.contains(name));
    let details = items_of(&error["details"]);
    let said = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);

    let code = match error["code"].as_u64() {
        _ if !status.is_success() => status.as_u16(),
        Some(inner @ 400..600) => inner as u16,
        _ if is_named(&["rate_limit_exceeded"]) => 429,
        _ if body.is_string() || is_named(&["server_error", "api_error", "overloaded_error"]) => 502,
        _ => 400,
    };
    let said = crate::text::single_spaced(&said);
    let message = format!("HTTP {}: {}", status.as_u16(), clip_words(&said, 500));

    let quota_is_spent = code == 402
        || is_named(&["insufficient_quota", "credit_balance_exhausted"])
        || names.iter().any(|name| name.ends_with("_spend_limit_exceeded") || name.ends_with("_usage_limit_exceeded"))
        || error["details"]["error_code"] == "enforced_spend_limit_reached"
        || details
            .iter()
            .flat_map(|detail| items_of(&detail["violations"]))
            .any(|breach| text_of(&breach["quotaId"]).contains("PerDay"))
        || (code == 429 && said.split("limit: 0").skip(1).any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit())))
        || (code == 400 && said.contains("credit balance is too low"));
    if quota_is_spent {
        return Err(ModelError::QuotaSpent(message));
    }
    // OpenRouter's moderation answers 403, with its reasons.
    if is_named(&["invalid_prompt", "cyber_policy", "bio_policy", "content_filter"])
        || error["metadata"]["reasons"].is_array()
    {
        return Ok(Turn::stopped(Stop::Refused(message)));
    }
    if matches!(code, 401 | 403) || details.iter().any(|detail| detail["reason"] == "API_KEY_INVALID") {
        return Err(ModelError::KeyRefused(message));
    }
    let is_passing = matches!(code, 408 | 409 | 429 | 500..);
    let should_retry = header(headers, "x-should-retry").and_then(|advice| advice.parse().ok());
    Err(match (should_retry, is_passing) {
        (Some(true), _) | (None, true) => {
            ModelError::Unavailable { message, retry_after: hint(headers, details), throttled: code == 429 }
        }
        (Some(false), true) => {
            ModelError::Unavailable { message, retry_after: Some(Duration::MAX), throttled: code == 429 }
        }
        _ if matches!(code, 300..400 | 404 | 405) || is_named(&["model_not_found"]) => {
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
        match fault(StatusCode::from_u16(status).unwrap(), &headers, &json!({ "error": error })) {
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
