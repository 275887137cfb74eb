//! A model behind one of the four wire APIs, as a library user sets it up.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::{
    Api, EndpointBuilder, EndpointError, Model, ModelError, ModelIdentity, Pace, Rates, Reply, Request, ToolMode,
    Vendor,
};

/// A model at a provider, with timeouts and retries.
///
/// Nothing is checked or sent until the first request, which fails with [`ModelError::Setup`] where a key
/// is missing or an address is wrong.
///
/// ```
/// use std::time::Duration;
/// use promptmgr::model::{Api, Provider};
///
/// let hosted = Provider::anthropic().timeout(Duration::from_secs(30)).max_retries(1);
/// let local = Provider::new(Api::OpenAiChat, "http://127.0.0.1:8080/v1", "my-model").json_tools();
/// ```
#[derive(Clone)]
#[must_use]
pub struct Provider {
    settings: EndpointBuilder,
    /// Shared by clones, so that they share their connections.
    connected: Arc<OnceLock<Result<Arc<dyn Model>, String>>>,
}

impl Provider {
    /// A model at any server. `base_url` includes the API's version, as in `http://127.0.0.1:8080/v1`.
    pub fn new(api: Api, base_url: impl Into<String>, model: impl Into<String>) -> Self {
        let identity = ModelIdentity { api, model: model.into(), tool_mode: ToolMode::Native };
        let settings = EndpointBuilder { base_url: Some(base_url.into()), ..EndpointBuilder::new(identity) };
        Self { settings, connected: Arc::default() }
    }

    fn of(vendor: Vendor) -> Self {
        Self::new(vendor.api, "", vendor.model).with(|settings| {
            settings.vendor = Some(vendor);
            settings.base_url = None;
        })
    }

    /// A cheap, current model of OpenAI's, with the key in `OPENAI_API_KEY`.
    pub fn openai() -> Self {
        Self::of(Vendor::OPENAI)
    }

    /// A cheap, current model of Anthropic's, with the key in `ANTHROPIC_API_KEY`.
    pub fn anthropic() -> Self {
        Self::of(Vendor::ANTHROPIC)
    }

    /// A cheap, current model of Google's, with the key in `GEMINI_API_KEY` or `GOOGLE_API_KEY`.
    pub fn google() -> Self {
        Self::of(Vendor::GOOGLE)
    }

    fn with(mut self, change: impl FnOnce(&mut EndpointBuilder)) -> Self {
        change(&mut self.settings);
        Self { connected: Arc::default(), ..self }
    }

    /// Asks this model. Name one where results have to stay comparable, since the defaults move on.
    pub fn model(self, name: impl Into<String>) -> Self {
        self.with(|settings| settings.identity.model = name.into())
    }

    /// Uses this key instead of the environment's.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.with(|settings| settings.key = Some(key.into().into()))
    }

    /// Uses this address, which includes the API's version.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        self.with(|settings| settings.base_url = Some(url.into()))
    }

    /// Sends this header with every request.
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|settings| settings.headers.push((name.into(), value.into().into())))
    }

    /// Limits the time of one request, to the end of its stream. The default is five minutes.
    pub fn timeout(self, limit: Duration) -> Self {
        self.with(|settings| settings.timeout = Some(limit))
    }

    /// Limits how often a request is repeated after a passing fault. The default is 3.
    ///
    /// Unless this is 0, a rate limit is waited out, and counts as a fault only after two minutes without a reply.
    pub fn max_retries(self, limit: usize) -> Self {
        self.with(|settings| settings.max_retries = Some(limit))
    }

    /// Gives tools to a model that has no tool calling of its own, by asking for each turn as JSON.
    pub fn json_tools(self) -> Self {
        self.with(|settings| settings.identity.tool_mode = ToolMode::Json)
    }

    fn connect(&self) -> Result<Arc<dyn Model>, String> {
        let variable = |name: &str| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty());
        let endpoint = self.settings.build(variable).map_err(|error| match &error {
            EndpointError::NoKey(variables) => {
                let name = variables.first().map(String::as_str).unwrap_or_default();
                format!("{error}: set `{name}`, or give one with `api_key`")
            }
            EndpointError::BadAddress => "`base_url` is not an HTTP address".to_owned(),
            EndpointError::BadAddressVariable(_) | EndpointError::BadHeader(_) => error.to_string(),
        })?;
        endpoint.connect(Pace::new(Some(1), Rates::default()).into())
    }
}

/// Neither the key nor the address, which may hold one, is shown.
impl std::fmt::Debug for Provider {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let ModelIdentity { api, model, .. } = &self.settings.identity;
        out.debug_struct("Provider").field("api", api).field("model", model).finish_non_exhaustive()
    }
}

#[async_trait::async_trait]
impl Model for Provider {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let model = self.connected.get_or_init(|| self.connect()).clone().map_err(ModelError::Setup)?;
        model.complete(request).await
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        self.complete(&Request::for_embeddings(texts)).await?.vectors(texts.len())
    }
}
