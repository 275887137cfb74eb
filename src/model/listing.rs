//! Asks a provider which models it has.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::transport::Transport;
use super::{Api, Endpoint, ModelError};
use crate::json;

const MAX_PAGES: usize = 20;
const TIMEOUT: Duration = Duration::from_secs(20);

impl Endpoint {
    /// Their names, sorted. It costs nothing, so it also serves to test a key.
    pub(crate) async fn list_models(&self) -> Result<Vec<String>, String> {
        let transport = self.transport(self.timeout.min(TIMEOUT))?;
        let api = self.identity.api;
        let (mut names, mut cursor) = (std::collections::BTreeSet::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let (list, name, size, after) = match api {
                Api::OpenAiResponses | Api::OpenAiChat => ("data", "id", None, ""),
                Api::Anthropic => ("data", "id", Some(("limit", "1000")), "after_id"),
                Api::Gemini => ("models", "name", None, "pageToken"),
            };
            let query: Vec<_> = size.into_iter().chain(cursor.as_deref().map(|cursor| (after, cursor))).collect();
            let page = fetch_page(&transport, &query).await.map_err(|cause| cause.to_string())?;
            let models =
                page[list].as_array().ok_or("the reply lists no models; do the API and the address go together?")?;
            let listed = models.iter().filter_map(|model| model[name].as_str());
            names
                .extend(listed.map(|name| {
                    name.strip_prefix("models/").filter(|_| api == Api::Gemini).unwrap_or(name).to_owned()
                }));
            let next = match api {
                Api::Anthropic if page["has_more"] == true => &page["last_id"],
                Api::Gemini => &page["nextPageToken"],
                _ => &Value::Null,
            };
            cursor = next.as_str().filter(|next| !next.is_empty()).map(str::to_owned);
            if cursor.is_none() {
                break;
            }
        }
        Ok(names.into_iter().collect())
    }
}

async fn fetch_page(transport: &Transport, query: &[(&str, &str)]) -> Result<Value, ModelError> {
    let mut url = transport.url_of("models");
    for (key, value) in query {
        url.query_pairs_mut().append_pair(key, value);
    }
    let mut response = transport.send(Method::GET, url, None).await?;
    let bytes = transport.read(&mut response).await?.unwrap_or_default();
    let body = json::parse_rounding(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
    if !response.status().is_success() {
        transport.fault_in(response.status(), response.headers(), &body)?;
    }
    Ok(body)
}
