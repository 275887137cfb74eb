//! Asks a provider which models it has.

use std::time::Duration;

use serde_json::Value;

use super::http::HttpModel;
use super::{Api, Endpoint};

const MAX_PAGES: usize = 20;
const TIMEOUT: Duration = Duration::from_secs(20);

impl Endpoint {
    /// Their names, sorted. It costs nothing, so it also serves to test a key.
    pub(crate) async fn list_models(&self) -> Result<Vec<String>, String> {
        let server = HttpModel::new(&Self { timeout: self.timeout.min(TIMEOUT), ..self.clone() })?;
        let (mut names, mut cursor) = (std::collections::BTreeSet::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let (list, name, size, after) = match self.api {
                Api::OpenAiResponses | Api::OpenAiChat => ("data", "id", None, ""),
                Api::Anthropic => ("data", "id", Some(("limit", "1000")), "after_id"),
                Api::Gemini => ("models", "name", None, "pageToken"),
            };
            let query: Vec<_> = size.into_iter().chain(cursor.as_deref().map(|cursor| (after, cursor))).collect();
            let page = server.get("models", &query).await.map_err(|cause| cause.to_string())?;
            let models =
                page[list].as_array().ok_or("the reply lists no models; do the API and the address go together?")?;
            let listed = models.iter().filter_map(|model| model[name].as_str());
            names.extend(listed.map(|name| {
                name.strip_prefix("models/").filter(|_| self.api == Api::Gemini).unwrap_or(name).to_owned()
            }));
            let next = match self.api {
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
