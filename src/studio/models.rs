//! The providers, the project's and the user's own, and the way to their models.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::graph::Graph;
use super::names::ModelName;
use super::secret::address_to_show;
use super::settings::{Key, OwnProvider, Settings};
use super::{Result, Studio};
use crate::engine::source::verbatim;
use crate::engine::{Agent, Llm};
use crate::model::{Api, Endpoint, EndpointBuilder, Model, ModelIdentity};
use crate::project::Target;
use crate::server::Refusal;

/// One that the config sets up.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct ProjectProvider {
    pub(super) name: String,
    api: Api,
    /// Without any part that may be a key.
    address: Option<String>,
    /// Why it cannot be used, such as a missing key.
    problem: Option<String>,
    /// Those that suites name.
    pub(super) models: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Reached {
    pub(super) target: Target,
    pub(super) model: Arc<dyn Model>,
}

impl Reached {
    pub(super) fn llm(&self) -> Llm {
        Llm::new(Arc::clone(&self.model)).params(Arc::clone(&self.target.params))
    }
}

impl OwnProvider {
    pub(super) fn target(&self, model: &str) -> Target {
        Target {
            provider: self.name.clone(),
            identity: ModelIdentity { api: self.api, model: model.to_owned(), tool_mode: self.tool_mode },
            is_for_an_app: false,
            params: Arc::default(),
            settings: self.config(),
        }
    }
}

/// The studio's own providers take nothing from the environment.
pub(super) fn endpoint_with(target: &Target, key: Option<&Key>) -> Result<Endpoint> {
    let builder = EndpointBuilder { key: key.map(|key| key.secret.as_str().into()), ..target.endpoint_builder() };
    builder.build(|_| None).map_err(|error| Refusal::because(error.to_string()))
}

impl Studio {
    pub(super) fn project_providers(&self) -> Vec<ProjectProvider> {
        let Ok(project) = self.project() else { return Vec::new() };
        let named = || project.config.suites.iter().flat_map(|suite| &suite.model_by_provider);
        let names: indexmap::IndexSet<_> =
            project.config.providers.keys().chain(named().map(|(name, _)| name)).collect();
        let provider = |name: &String| {
            let target = project.target_at(name, "").ok()?;
            let endpoint = project.endpoint(&target);
            let models: indexmap::IndexSet<_> =
                named().filter(|(at, _)| *at == name).map(|(_, model)| model.clone()).collect();
            Some(ProjectProvider {
                name: name.clone(),
                api: target.identity.api,
                address: endpoint.as_ref().ok().map(|it| address_to_show(&it.base_url)),
                problem: endpoint.err().map(|problem| problem.to_string()),
                models: models.into_iter().collect(),
            })
        };
        names.into_iter().filter_map(provider).collect()
    }

    /// The chosen ones, or else the model of the project's first suite, or else the first that is on offer.
    pub(super) fn default_models(&self, settings: &Settings) -> Vec<ModelName> {
        let of_project = || {
            let project = self.project().ok()?;
            let target = project.target(project.config.suites.first()?, None, None).ok()?;
            Some(ModelName { provider: target.provider, model: target.identity.model })
        };
        let on_offer = || {
            let mut all = settings
                .providers
                .iter()
                .flat_map(|own| settings.models.get(&own.name).into_iter().flatten().map(move |it| (own, it)));
            all.find(|(_, (_, is_on))| **is_on)
                .map(|(own, (model, _))| ModelName { provider: own.name.clone(), model: model.clone() })
        };
        if settings.chat_models.is_empty() {
            of_project().or_else(on_offer).into_iter().collect()
        } else {
            settings.chat_models.clone()
        }
    }

    /// Those that a thread's next message goes to. There is at least one.
    pub(super) fn chat_models(&self, graph: &Graph) -> Result<Vec<ModelName>> {
        let models = if graph.thread.models.is_empty() {
            self.default_models(&self.settings()?)
        } else {
            graph.thread.models.clone()
        };
        if models.is_empty() {
            Err(Refusal::because("there is no model yet; add a provider in Settings"))
        } else {
            Ok(models)
        }
    }

    /// With the primary key, or else the first.
    pub(super) fn locate(&self, ModelName { provider, model }: &ModelName) -> Result<(Target, Endpoint)> {
        if let Some(own) = self.settings()?.providers.iter().find(|own| own.name == *provider) {
            let target = own.target(model);
            let endpoint = endpoint_with(&target, own.keys.iter().find(|key| key.primary).or(own.keys.first()))?;
            return Ok((target, endpoint));
        }
        if self.config.is_none() {
            return Err(Refusal::because(format!("there is no provider `{provider}`; choose another model")));
        }
        let project = self.project()?;
        let target = project.target_at(provider, model)?;
        Ok((target.clone(), project.endpoint(&target)?))
    }

    pub(super) fn reach(&self, name: &ModelName) -> Result<Reached> {
        let (target, endpoint) = self.locate(name)?;
        let pace = self.paces.of(&target.provider, None, target.rates());
        Ok(Reached { model: endpoint.connect(pace).map_err(Refusal::because)?, target })
    }

    /// One question to a helper model. Where none is chosen, that is the thread's first.
    pub(super) async fn ask(
        &self,
        chosen: Option<&ModelName>,
        graph: &Graph,
        instructions: &str,
        input: &Value,
    ) -> Result<String> {
        let name = match chosen {
            Some(name) => name.clone(),
            None => self.chat_models(graph)?.swap_remove(0),
        };
        let question = Agent::new().system(verbatim(instructions)).user(verbatim(crate::json::to_text(input)));
        let answered = question.assistant(self.reach(&name)?.llm()).run().await;
        Ok(answered.map_err(|error| Refusal::because(error.to_string()))?.last_text().into())
    }

    /// The JSON object in the answer, or `null`.
    pub(super) async fn ask_json(
        &self,
        chosen: Option<&ModelName>,
        graph: &Graph,
        instructions: &str,
        input: &Value,
    ) -> Result<Value> {
        let answer = self.ask(chosen, graph, instructions, input).await?;
        Ok(crate::json::embedded_in(&answer).find(Value::is_object).unwrap_or_default())
    }
}
