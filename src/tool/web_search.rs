//! Web search, through Tavily or Exa.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::{client_for, parse_header, parse_url, read_body, root_cause};
use crate::text::clip;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_SNIPPET: usize = 1200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(crate) enum SearchService {
    #[default]
    Tavily,
    Exa,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(crate) enum SearchDepth {
    #[default]
    Basic,
    Advanced,
}

pub(crate) struct WebSearch<'a> {
    pub(crate) service: SearchService,
    pub(crate) key: &'a str,
    /// In place of the service's own address.
    pub(crate) url: Option<&'a str>,
    pub(crate) max_results: usize,
    pub(crate) depth: SearchDepth,
}

impl WebSearch<'_> {
    pub(crate) async fn run(&self, query: &str) -> Result<Value, String> {
        let Self { service, key, url, max_results, depth } = *self;
        let (own_url, header, body, text) = match service {
            SearchService::Tavily => (
                "https://api.tavily.com/search",
                parse_header("authorization", &format!("Bearer {key}")),
                json!({"query": query, "max_results": max_results, "search_depth": depth}),
                "content",
            ),
            SearchService::Exa => (
                "https://api.exa.ai/search",
                parse_header("x-api-key", key),
                json!({"query": query, "numResults": max_results, "type": "auto", "contents": {"text": {"maxCharacters": MAX_SNIPPET}}}),
                "text",
            ),
        };
        let url = parse_url(url.unwrap_or(own_url)).ok_or("the search address is not an HTTP address")?;
        let (name, value) = header.filter(|_| !key.is_empty()).ok_or(format!("{service:?} has no usable key"))?;
        let exchange = async {
            let request = client_for(&url).timeout(TIMEOUT).build()?.post(url.clone()).header(name, value);
            let mut response = request.header("content-type", "application/json").body(body.to_string()).send().await?;
            Ok::<_, reqwest::Error>((response.status(), read_body(&mut response).await?.unwrap_or_default()))
        };
        let (status, bytes) =
            exchange.await.map_err(|cause| format!("the search failed: {}", root_cause(&cause.without_url())))?;
        let reply = crate::json::parse_rounding(&bytes).unwrap_or_default();
        let Some(results) = reply["results"].as_array().filter(|_| status.is_success()) else {
            let said = reply["detail"]["error"].as_str().or(reply["error"].as_str()).unwrap_or("it gave no results");
            return Err(format!("the search failed ({status}): {}", clip(&said.replace(key, "[KEY]"), 300)));
        };
        let result = |(number, hit): (usize, &Value)| {
            let snippet = clip(hit[text].as_str().unwrap_or_default(), MAX_SNIPPET);
            json!({"number": number, "title": hit["title"], "url": hit["url"], "snippet": snippet})
        };
        Ok(json!({"results": (1..).zip(results).take(max_results).map(result).collect::<Vec<_>>()}))
    }
}
