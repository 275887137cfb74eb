//! Finds out whether a provider takes its keys.

use std::time::Duration;

use serde::Serialize;

use super::models::endpoint_with;
use super::names::ModelName;
use super::{Result, Studio};
use crate::model::{Endpoint, Message, ModelError, Paces, Request, Role};
use crate::project::Target;

/// The least that every API accepts.
const TOKENS_FOR_A_TRIAL: u32 = 16;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct ConnectionTest {
    health: Health,
    /// For each key, what is wrong with it.
    faults: Vec<Option<String>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
enum Health {
    Healthy,
    Partial,
    Error,
    /// No key was refused, and not every one was seen to work.
    Untested,
}

/// Why a key was not seen to work.
#[derive(Debug, thiserror::Error)]
enum KeyFault {
    #[error("{0}")]
    Failed(String),
    #[error("the key is not tested, since the provider lists its models for anyone, and {0}")]
    Untested(String),
}

impl Studio {
    pub(super) async fn test_keys(&self, provider: &str) -> Result<ConnectionTest> {
        let settings = self.settings()?;
        let keys = settings.providers.iter().filter(|own| own.name == provider).flat_map(|own| &own.keys);
        let keys: Vec<_> = keys.map(Some).collect();
        let of_suites = self.project_providers().into_iter().filter(|it| it.name == provider).flat_map(|it| it.models);
        let ticked = settings.models.get(provider).into_iter().flatten().filter(|(_, is_on)| **is_on);
        let on_offer = ticked.map(|(model, _)| model.clone()).chain(of_suites).next();
        let test = async |key| {
            let reach = |model: &str| {
                let name = ModelName { provider: provider.to_owned(), model: model.to_owned() };
                let (target, usual) = self.locate(&name).map_err(|refusal| refusal.message)?;
                let endpoint = if let Some(key) = key { endpoint_with(&target, Some(key)) } else { Ok(usual) };
                Ok((target, endpoint.map_err(|refusal| refusal.message)?))
            };
            test_key(reach, on_offer.as_deref()).await.err()
        };
        let faults =
            futures_util::future::join_all(if keys.is_empty() { vec![None] } else { keys }.into_iter().map(test)).await;
        let health = match faults.iter().flatten().count() {
            0 => Health::Healthy,
            _ if faults.iter().flatten().all(|fault| matches!(fault, KeyFault::Untested(_))) => Health::Untested,
            failed if failed < faults.len() => Health::Partial,
            _ => Health::Error,
        };
        let faults = faults.iter().map(|fault| fault.as_ref().map(KeyFault::to_string)).collect();
        Ok(ConnectionTest { health, faults })
    }
}

/// Listing the models costs nothing, but some providers list them for anyone. There, only a short call tests the key.
async fn test_key(
    reach: impl Fn(&str) -> Result<(Target, Endpoint), String>,
    on_offer: Option<&str>,
) -> Result<(), KeyFault> {
    use KeyFault::{Failed, Untested};

    let (_, endpoint) = reach("").map_err(Failed)?;
    let listed = endpoint.list_models().await.map_err(Failed)?;
    let Some(anonymous) = endpoint.without_credentials() else { return Ok(()) };
    if anonymous.list_models().await.is_err() {
        return Ok(());
    }
    let Some(name) = on_offer.or(listed.first().map(String::as_str)) else {
        return Err(Untested("there is none to ask".to_owned()));
    };
    let (target, endpoint) = reach(name).map_err(Failed)?;
    let mut request = Request::new([Message::new(Role::User, "Hi")]);
    request.sampling.max_tokens = Some(TOKENS_FOR_A_TRIAL);
    let model = endpoint.connect(Paces::default().of(&target.provider, None, target.rates())).map_err(Failed)?;
    match tokio::time::timeout(PATIENCE, model.complete(&request)).await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error @ (ModelError::KeyRefused(_) | ModelError::QuotaSpent(_)))) => Err(Failed(error.to_string())),
        Ok(Err(error)) => Err(Untested(format!("a call to `{name}` failed: {error}"))),
        Err(_) => Err(Untested(format!("`{name}` did not answer in time"))),
    }
}
