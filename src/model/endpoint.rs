//! Everything that it takes to reach one model, and the stack of wrappers built from it.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::HeaderMap;
use secrecy::{ExposeSecret, SecretString};

use super::adapting::Adapting;
use super::batch::{self, Batching};
use super::caching::Caching;
use super::credentials::{Credentials, Key};
use super::http::HttpModel;
use super::json_tools::JsonTools;
use super::retry::Retrying;
use super::transport::Transport;
use super::unsent::{Outbox, Unsent};
use super::{Api, KeyCommand, Model, ModelIdentity, Pace, PromptCache, ToolMode, Vendor, parse_header, parse_url};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_RETRIES: usize = 3;

/// How to reach a model, as a config, the studio or a library user gives it. Nothing in it is checked yet.
#[derive(Clone)]
pub(crate) struct EndpointBuilder {
    pub(crate) identity: ModelIdentity,
    /// Supplies the address and the key's variables, where they are not given.
    pub(crate) vendor: Option<Vendor>,
    pub(crate) base_url: Option<String>,
    pub(crate) key: Option<SecretString>,
    /// The variable that holds the key, in place of the vendor's.
    pub(crate) key_variable: Option<String>,
    /// Prints a token, which takes the place of any key.
    pub(crate) key_command: Option<Arc<KeyCommand>>,
    pub(crate) headers: Vec<(String, SecretString)>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_retries: Option<usize>,
    pub(crate) prompt_cache: PromptCache,
}

/// Why an [`EndpointBuilder`] reaches no model. The caller knows where the setting came from, and adds the remedy.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EndpointError {
    /// None of these variables is set.
    #[error("there is no key")]
    NoKey(Vec<String>),
    #[error("the provider has no HTTP address")]
    BadAddress,
    #[error("`{0}` is not an HTTP address")]
    BadAddressVariable(&'static str),
    #[error("the header `{0}` cannot be sent")]
    BadHeader(String),
}

impl EndpointBuilder {
    pub(crate) fn new(identity: ModelIdentity) -> Self {
        Self {
            identity,
            vendor: None,
            base_url: None,
            key: None,
            key_variable: None,
            key_command: None,
            headers: Vec::new(),
            timeout: None,
            max_retries: None,
            prompt_cache: PromptCache::Off,
        }
    }

    pub(crate) fn add_headers<'a>(&mut self, headers: impl IntoIterator<Item = (&'a String, &'a String)>) {
        self.headers.extend(headers.into_iter().map(|(name, value)| (name.clone(), value.as_str().into())));
    }

    /// Checks the settings, and fills in the rest from `environment`, which gives a variable's value.
    pub(crate) fn build(&self, environment: impl Fn(&str) -> Option<String>) -> Result<Endpoint, EndpointError> {
        let key = match &self.key_command {
            Some(command) => Some(Key::Command(Arc::clone(command))),
            None => self.find_key(&environment)?.map(Key::Fixed),
        };
        let base_url = match (&self.base_url, self.vendor) {
            (None, Some(vendor)) => {
                vendor.address(&environment).ok_or(EndpointError::BadAddressVariable(vendor.address_variable()))?
            }
            (given, _) => given.as_deref().and_then(parse_url).ok_or(EndpointError::BadAddress)?,
        };
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let header = parse_header(name, value.expose_secret());
            let (name, value) = header.ok_or_else(|| EndpointError::BadHeader(name.clone()))?;
            headers.append(name, value);
        }
        Ok(Endpoint {
            identity: self.identity.clone(),
            base_url,
            key,
            headers,
            timeout: self.timeout.unwrap_or(DEFAULT_TIMEOUT),
            max_retries: self.max_retries.unwrap_or(DEFAULT_RETRIES),
            // The other APIs cache without being asked to.
            prompt_cache: if self.identity.api == Api::Anthropic { self.prompt_cache } else { PromptCache::Off },
        })
    }

    /// A server for which no variable is named needs no key.
    fn find_key(&self, environment: impl Fn(&str) -> Option<String>) -> Result<Option<SecretString>, EndpointError> {
        let variables: Vec<&str> = match (&self.key_variable, self.vendor) {
            (Some(name), _) => vec![name],
            (None, Some(vendor)) => vendor.key_variables.to_vec(),
            (None, None) => Vec::new(),
        };
        let from_environment = || variables.iter().find_map(|name| environment(name)).map(SecretString::from);
        let key = self.key.clone().or_else(from_environment);
        if key.is_none() && !variables.is_empty() {
            return Err(EndpointError::NoKey(variables.into_iter().map(str::to_owned).collect()));
        }
        Ok(key)
    }
}

/// A model's checked settings, from [`EndpointBuilder::build`].
#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    pub(super) identity: ModelIdentity,
    /// Includes the API's version, as in `…/v1`.
    pub(crate) base_url: Url,
    key: Option<Key>,
    headers: HeaderMap,
    pub(super) timeout: Duration,
    pub(super) max_retries: usize,
    prompt_cache: PromptCache,
}

impl Endpoint {
    /// Its address and its headers, which may choose a deployment.
    pub(crate) fn fingerprint(&self) -> String {
        let mut headers: Vec<_> =
            self.headers.iter().map(|(name, value)| format!("{name}: {}", value.as_bytes().escape_ascii())).collect();
        headers.sort();
        format!("{} {}", self.base_url, headers.join("\n"))
    }

    pub(super) fn transport(&self, timeout: Duration) -> Result<Transport, String> {
        let api = self.identity.api;
        let credentials = Credentials::new(api, &self.base_url, self.key.as_ref(), &self.headers)?;
        Transport::new(api, self.base_url.clone(), credentials, timeout)
    }

    fn http(&self) -> Result<HttpModel, String> {
        let ModelIdentity { api, model, .. } = self.identity.clone();
        Ok(HttpModel { transport: self.transport(self.timeout)?, api, model })
    }

    /// The error says why it has no batches. Asking it about that costs nothing.
    pub(crate) async fn check_batches(&self, may_ask: bool) -> Result<(), String> {
        if may_ask {
            return batch::check_is_offered(&self.http()?).await;
        }
        batch::obstacle_at(&self.base_url).map_or(Ok(()), Err)
    }

    /// The model at this endpoint, which tells `pace` how its calls fare. Nothing is sent yet.
    pub(crate) fn connect(&self, pace: Arc<Pace>) -> Result<Arc<dyn Model>, String> {
        let model = Retrying { inner: Adapting::new(self.http()?), pace, max_retries: self.max_retries };
        Ok(self.with_changes_to_requests(Batching::new(model)))
    }

    /// The same model, except that its first request ends up in the outbox, and none is sent.
    pub(crate) fn connect_to_outbox(&self, outbox: Outbox) -> Result<Arc<dyn Model>, String> {
        Ok(self.with_changes_to_requests(Unsent { writer: Adapting::new(self.http()?), outbox }))
    }

    fn with_changes_to_requests(&self, model: impl Model + 'static) -> Arc<dyn Model> {
        let model = Caching::new(model, self.prompt_cache);
        match self.identity.tool_mode {
            ToolMode::Native => Arc::new(model),
            ToolMode::Json => Arc::new(JsonTools(model)),
        }
    }

    /// The same address with no key, and without the headers, which may hold one. `None` where it has neither.
    pub(crate) fn without_credentials(&self) -> Option<Self> {
        let has_any = self.key.is_some() || !self.headers.is_empty();
        has_any.then(|| Self { key: None, headers: HeaderMap::new(), ..self.clone() })
    }
}
