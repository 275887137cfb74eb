//! Reads the headers in which a provider says how much of each rate limit is left.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;

/// A call is refused while some tokens are left, if it needs more. With a larger share left, that is not the cause.
const NEARLY_SPENT: f64 = 0.25;

/// The names of the headers, where `{}` stands for `limit`, `remaining` or `reset`.
const ALLOWANCES: [&str; 6] = [
    "x-ratelimit-{}-requests",
    "x-ratelimit-{}-tokens",
    "anthropic-ratelimit-requests-{}",
    "anthropic-ratelimit-tokens-{}",
    "anthropic-ratelimit-input-tokens-{}",
    "anthropic-ratelimit-output-tokens-{}",
];

/// How long it is until the allowance that has run out is whole again.
pub(super) fn reset_after(headers: &HeaderMap) -> Option<Duration> {
    let share_and_reset = |name: &str| {
        let part = |part: &str| headers.get(name.replace("{}", part))?.to_str().ok().map(str::trim);
        let number = |name: &str| part(name)?.parse::<f64>().ok();
        let share_left = number("remaining")? / number("limit").unwrap_or(1.0);
        Some((share_left, time_until(part("reset")?)?))
    };
    let spent = ALLOWANCES.into_iter().filter_map(share_and_reset).filter(|(share, _)| *share <= NEARLY_SPENT);
    spent.min_by(|(one, _), (other, _)| one.total_cmp(other)).map(|(_, reset)| reset)
}

/// OpenAI writes a duration such as `1m30s`, Anthropic a time, and some gateways a number of seconds.
fn time_until(reset: &str) -> Option<Duration> {
    let duration = reset.parse::<SignedDuration>().ok();
    let duration = duration.or_else(|| Some(reset.parse::<Timestamp>().ok()?.duration_since(Timestamp::now())));
    let seconds = duration.map(|duration| duration.as_secs_f64()).or_else(|| reset.parse().ok())?;
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reset_in(lines: &str) -> Option<Duration> {
        let pairs = lines.lines().filter_map(|line| line.split_once(": "));
        reset_after(&pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect())
    }

    #[test]
    fn the_allowance_that_has_run_out_gives_the_reset() {
        let of = |kind: &str, left: u32, reset: &str| {
            format!(
                "x-ratelimit-limit-{kind}: 100\nx-ratelimit-remaining-{kind}: {left}\nx-ratelimit-reset-{kind}: {reset}\n"
            )
        };
        assert_eq!(
            reset_in(&(of("requests", 0, "1m30.5s") + &of("tokens", 9, "2s"))),
            Some(Duration::from_millis(90_500))
        );
        assert_eq!(reset_in(&(of("requests", 99, "9s") + &of("tokens", 3, "250ms"))), Some(Duration::from_millis(250)));
        assert_eq!(reset_in(&of("requests", 0, "7")), Some(Duration::from_secs(7)));
        for (left, reset) in [(90, "9s"), (0, "soon"), (0, "-1"), (0, "NaN"), (0, "2001-01-01T00:00:00Z")] {
            assert_eq!(reset_in(&of("requests", left, reset)), None, "{reset}");
        }
        let of_anthropic =
            "anthropic-ratelimit-requests-remaining: 0\nanthropic-ratelimit-requests-reset: 2100-01-01T00:00:00Z";
        assert!(reset_in(of_anthropic).is_some());
    }
}
