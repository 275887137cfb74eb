//! Everything that it takes to reach one model, and the stack of wrappers built from it.

use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::http::HttpModel;
use super::json_tools::JsonTools;
use super::pace::Paced;
use super::retry::Retrying;
use super::{Api, Model, Pace};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
pub(crate) const DEFAULT_RETRIES: usize = 3;

/// How a model is given its tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ToolMode {
    /// Through the API's own tool calling.
    #[default]
    Native,
    /// Each turn is asked for as JSON that is either a call or the answer.
    Json,
}

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    pub(crate) api: Api,
    /// Includes the API's version, as in `…/v1`.
    pub(crate) base_url: reqwest::Url,
    pub(crate) key: Option<SecretString>,
    pub(crate) headers: reqwest::header::HeaderMap,
    pub(crate) model: String,
    pub(crate) timeout: Duration,
    pub(crate) max_retries: usize,
    pub(crate) tool_mode: ToolMode,
}

impl Endpoint {
    /// Its address and its headers, which may choose a deployment.
    pub(crate) fn fingerprint(&self) -> String {
        let mut headers: Vec<_> =
            self.headers.iter().map(|(name, value)| format!("{name}: {}", value.as_bytes().escape_ascii())).collect();
        headers.sort();
        format!("{} {}", self.base_url, headers.join("\n"))
    }

    /// The model at this endpoint, which tells `pace` how its calls fare. Nothing is sent yet.
    pub(crate) fn connect(&self, pace: Arc<Pace>) -> Result<Arc<dyn Model>, String> {
        let paced = Paced { inner: HttpModel::new(self)?, pace };
        let model = Retrying { inner: paced, max_retries: self.max_retries };
        Ok(match self.tool_mode {
            ToolMode::Native => Arc::new(model),
            ToolMode::Json => Arc::new(JsonTools(model)),
        })
    }
}
