//! Where a request asks the provider to cache what comes before, and for how long.

use std::time::Duration;

use serde::Deserialize;

/// How long Anthropic keeps a prefix that requests share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
pub(crate) enum PromptCache {
    #[default]
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "1h")]
    OneHour,
    #[serde(rename = "off")]
    Off,
}

impl PromptCache {
    pub(super) fn lifetime(self) -> Duration {
        Duration::from_secs(match self {
            Self::FiveMinutes => 300,
            Self::OneHour => 3600,
            Self::Off => 0,
        })
    }
}

/// A place at which a shared prefix may end, in the order in which the provider reads a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Boundary {
    Tools,
    System,
    /// After this many of the messages that are not the system's.
    Examples(usize),
}

/// They change what a request costs and never its answer, so they are no part of the key of a stored reply.
#[derive(Clone, Debug, Default)]
pub(crate) struct CacheMarks {
    pub(super) boundaries: Vec<Boundary>,
    pub(super) cache: PromptCache,
}
