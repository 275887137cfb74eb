//! The providers that need no settings.

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use super::Api;

/// What one of the built-in provider ids implies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vendor {
    pub(crate) api: Api,
    base_url: &'static str,
    /// The variable that the vendor's own SDK takes another address from, and the version to add.
    base_url_variable: (&'static str, &'static str),
    pub(crate) key_variables: &'static [&'static str],
    /// A cheap and current one.
    pub(super) model: &'static str,
    pub(crate) embedding_model: Option<&'static str>,
}

impl Vendor {
    pub(crate) const IDS: [&str; 3] = ["openai", "anthropic", "google"];

    pub(super) const OPENAI: Self = Self {
        api: Api::OpenAiResponses,
        base_url: "https://api.openai.com/v1",
        base_url_variable: ("OPENAI_BASE_URL", ""),
        key_variables: &["OPENAI_API_KEY"],
        model: "gpt-6-luna",
        embedding_model: Some("text-embedding-3-small"),
    };
    pub(super) const ANTHROPIC: Self = Self {
        api: Api::Anthropic,
        base_url: "https://api.anthropic.com/v1",
        base_url_variable: ("ANTHROPIC_BASE_URL", "/v1"),
        key_variables: &["ANTHROPIC_API_KEY"],
        model: "claude-haiku-5-5",
        embedding_model: None,
    };
    pub(super) const GOOGLE: Self = Self {
        api: Api::Gemini,
        base_url: "https://generativelanguage.googleapis.com/v1beta",
        base_url_variable: ("GOOGLE_GEMINI_BASE_URL", "/v1beta"),
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        model: "gemini-3.8-flash",
        embedding_model: Some("gemini-embedding-2"),
    };

    pub(crate) fn of(provider: &str) -> Option<Self> {
        match provider {
            "openai" => Some(Self::OPENAI),
            "anthropic" => Some(Self::ANTHROPIC),
            "google" => Some(Self::GOOGLE),
            _ => None,
        }
    }

    /// Its own address, unless the environment gives another.
    pub(super) fn address(self, environment: impl Fn(&str) -> Option<String>) -> Option<Url> {
        let (variable, version) = self.base_url_variable;
        let with_version = |url: String| format!("{}{version}", url.trim_end_matches('/').trim_end_matches(version));
        parse_url(&environment(variable).map_or(self.base_url.to_owned(), with_version))
    }

    pub(super) fn address_variable(self) -> &'static str {
        self.base_url_variable.0
    }
}

pub(crate) fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(crate) fn parse_header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some((name.try_into().ok()?, value))
}
