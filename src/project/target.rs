//! Which model a suite is run against, and how to reach it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::Project;
use crate::config::{HelperModel, ProviderConfig, SuiteConfig, URL_HINT};
use crate::dataset::Needs;
use crate::error::{Diagnostics, Problem};
use crate::json;
use crate::model::{
    Api, Budget, Endpoint, EndpointBuilder, EndpointError, ModelIdentity, Price, Rates, Vendor, foreign_parameter,
};
use crate::text::{choose_from, quoted_list};

/// A model at a provider, with the parameters that it is asked with.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) provider: String,
    pub(crate) identity: ModelIdentity,
    pub(crate) params: Arc<Map<String, Value>>,
    pub(crate) settings: ProviderConfig,
    /// Whether an app writes the requests. The model is then empty, unless it is to replace the app's own.
    pub(crate) is_for_an_app: bool,
}

impl Target {
    /// All that its settings say of how to reach it. The caller adds where the key comes from.
    pub(crate) fn endpoint_builder(&self) -> EndpointBuilder {
        let settings = &self.settings;
        let mut builder = EndpointBuilder {
            prompt_cache: settings.prompt_cache,
            base_url: settings.base_url.clone(),
            key_variable: settings.api_key_env.clone(),
            timeout: settings.timeout_ms.map(|limit| Duration::from_millis(limit.get())),
            max_retries: settings.max_retries,
            ..EndpointBuilder::new(self.identity.clone())
        };
        builder.add_headers(&settings.headers);
        builder
    }

    pub(crate) fn price(&self) -> Option<Price> {
        self.price_of(&self.identity.model)
    }

    /// The price of any model at this provider.
    pub(crate) fn price_of(&self, model: &str) -> Option<Price> {
        self.settings.prices.get(model).copied().or_else(|| Price::listed(&self.provider, model))
    }

    /// Refuses a model of this provider whose calls a limit in dollars could not count.
    pub(crate) fn check_price_of(&self, model: &str, budget: &Budget) -> Result<(), Problem> {
        if budget.max_cost.is_none() || self.price_of(model).is_some() {
            return Ok(());
        }
        let message = format!("`--max-cost` needs the price of `{}/{model}`, which is not known", self.provider);
        let hint = format!("add `prices: {{\"{model}\": {{input, output}}}}` to the provider, or use `--max-calls`");
        Err(Problem::new(message).hint(hint))
    }

    pub(crate) fn rates(&self) -> Rates {
        Rates { requests: self.settings.requests_per_minute, tokens: self.settings.tokens_per_minute }
    }

    pub(crate) fn name(&self) -> String {
        format!("{}/{}", self.provider, self.identity.model)
    }
}

impl Project {
    /// What a suite runs against, given what `--provider` and `--model` say.
    pub(crate) fn target(
        &self,
        suite: &SuiteConfig,
        provider: Option<&str>,
        model: Option<&str>,
    ) -> Result<Target, Problem> {
        if suite.app.is_some() {
            return self.target_of_app(suite, provider, model);
        }
        let models = &suite.model_by_provider;
        let default = self.config.default_provider.as_deref().filter(|id| model.is_some() || models.contains_key(*id));
        let provider = provider.or(default).or(models.keys().next().map(String::as_str)).unwrap_or_default();
        let chosen = model.or(models.get(provider).map(String::as_str));
        let mut target = self.target_at(provider, chosen.unwrap_or_default())?;
        if chosen.is_none() {
            let message = format!("the suite `{}` has no model for the provider `{provider}`", suite.id);
            return Err(self.problem_in(suite, "modelByProvider", message).hint("add one here, or pass `--model`"));
        }
        json::merge(Arc::make_mut(&mut target.params), &suite.params);
        if let Some(params) = suite.params_by_provider.get(provider) {
            json::merge(Arc::make_mut(&mut target.params), params);
        }
        Ok(target)
    }

    /// The suite's `modelByProvider` is left out of it. Those models would hide a change of the app's own.
    fn target_of_app(
        &self,
        suite: &SuiteConfig,
        provider: Option<&str>,
        model: Option<&str>,
    ) -> Result<Target, Problem> {
        let first_named = suite.model_by_provider.keys().chain(self.config.providers.keys()).next();
        let usual = self.config.default_provider.as_ref().or(first_named).map_or("openai", String::as_str);
        let target = self.target_at(provider.unwrap_or(usual), model.unwrap_or_default())?;
        Ok(Target { params: Arc::default(), is_for_an_app: true, ..target })
    }

    /// A warning for each key in `params` that the suite, or its judge, would send to an API that does not have it.
    pub(crate) fn foreign_parameters(&self, suite: &SuiteConfig) -> Vec<Problem> {
        let mut warnings = Vec::new();
        // A provider that cannot be used has been reported with the config's other mistakes.
        for target in suite.model_by_provider.keys().filter_map(|id| self.target(suite, Some(id), None).ok()) {
            let for_this_provider = suite.params_by_provider.get(&target.provider);
            warnings.extend(self.foreign_parameters_of(&target, suite, |key| {
                if for_this_provider.is_some_and(|params| params.contains_key(key)) {
                    Some("paramsByProvider")
                } else {
                    suite.params.contains_key(key).then_some("params")
                }
            }));
        }
        if let Some(judge) = &suite.judge
            && let Ok(mut target) = self.target_at(&judge.provider, &judge.model)
        {
            json::merge(Arc::make_mut(&mut target.params), &judge.params);
            let place = |key: &str| judge.params.contains_key(key).then_some("judge");
            warnings.extend(self.foreign_parameters_of(&target, suite, place));
        }
        warnings
    }

    /// `place_in_suite` gives the suite's key that sets a parameter, unless it is the provider's own.
    fn foreign_parameters_of(
        &self,
        target: &Target,
        suite: &SuiteConfig,
        place_in_suite: impl Fn(&str) -> Option<&'static str>,
    ) -> Vec<Problem> {
        let provider = target.provider.as_str();
        let warning = |key: &String| {
            let foreign = foreign_parameter(target.identity.api, key)?;
            let message = format!("the API of the provider `{provider}` has no parameter `{key}`");
            let mut remedy = foreign.counterpart.map_or("remove it".to_owned(), |name| format!("it has `{name}`"));
            let place = place_in_suite(key);
            if place == Some("params") && suite.model_by_provider.len() > 1 {
                remedy += "; `paramsByProvider` gives each of a suite's providers its own";
            }
            let problem = match place {
                Some(place) => self.problem_in(suite, place, message),
                None => self.document.problem(&["providers", provider, "params", key], message),
            };
            Some(problem.hint(remedy))
        };
        target.params.iter().filter(|(_, value)| !value.is_null()).filter_map(|(key, _)| warning(key)).collect()
    }

    /// A model at a provider, with that provider's own parameters.
    pub(crate) fn target_at(&self, provider: &str, model: &str) -> Result<Target, Problem> {
        let settings = self.config.providers.get(provider).cloned().unwrap_or_default();
        let Some(api) = settings.api.or(Vendor::of(provider).map(|vendor| vendor.api)) else {
            return Err(self
                .document
                .problem(&["providers"], format!("there is no usable provider `{provider}`"))
                .hint(choose_from(provider, self.config.providers.keys().map(String::as_str))));
        };
        let identity = ModelIdentity { api, model: model.to_owned(), tool_mode: settings.tool_mode };
        let params = settings.params.clone().into();
        Ok(Target { provider: provider.to_owned(), identity, params, settings, is_for_an_app: false })
    }

    /// The suite's judge, and its embedding model, each where a selected case needs it.
    pub(crate) fn helpers(&self, config: &SuiteConfig, needs: &Needs, found: &mut Diagnostics) -> [Option<Target>; 2] {
        let usual_embeddings = || {
            let providers = config.judge.iter().map(|judge| &judge.provider).chain(config.model_by_provider.keys());
            let providers = providers.chain(self.config.providers.keys().filter(|_| config.app.is_some()));
            let offer = |id: &String| Some((id.clone(), Vendor::of(id)?.embedding_model?.to_owned()));
            providers.filter_map(offer).next().map(|(provider, model)| HelperModel {
                provider,
                model,
                params: Map::new(),
            })
        };
        let helpers = [
            ("judge", "judge", needs.judged, config.judge.clone()),
            ("embeddings", "similar", needs.embedded, config.embeddings.clone().or_else(usual_embeddings)),
        ];
        helpers.map(|(key, op, cases, helper)| {
            let target = || {
                let helper = helper.ok_or_else(|| {
                    self.problem_in(config, key, format!("a `{op}` check or score needs a model to ask"))
                        .hint(format!("add `{key}: {{provider, model}}` to the suite"))
                })?;
                let mut target = self.target_at(&helper.provider, &helper.model)?;
                if key == "embeddings" {
                    // The provider's own are meant for chat.
                    target.params = Arc::default();
                    if target.identity.api == Api::Anthropic {
                        let problem = self.problem_in(config, key, "Anthropic's API has no embeddings".to_owned());
                        return Err(problem.hint("name another provider in `embeddings`"));
                    }
                }
                json::merge(Arc::make_mut(&mut target.params), &helper.params);
                Ok(target)
            };
            if cases > 0 { found.take(target()) } else { None }
        })
    }

    /// Runs the provider's `apiKeyCommand`, if it has one, so that a failure shows before anything is paid for.
    pub(crate) async fn check_key_command(&self, target: &Target) -> Result<(), Problem> {
        let Some(command) = self.key_commands.serving(&target.provider, &target.settings) else { return Ok(()) };
        command.check().await.map_err(|cause| {
            let problem = self.document.problem(&["providers", &target.provider, "apiKeyCommand"], cause);
            problem.hint("run it yourself, and log in if it asks for that; it has to print the token and nothing else")
        })
    }

    /// The address and the key, which only a live run needs.
    pub(crate) fn endpoint(&self, target: &Target) -> Result<Endpoint, Problem> {
        let Target { provider, settings, .. } = target;
        let key_command = self.key_commands.serving(provider, settings);
        // A vendor's own variable can stand in for a command that the work tree no longer has.
        if settings.api_key_command.is_some() && key_command.is_none() && Vendor::of(provider).is_none() {
            let message = format!(
                "the `apiKeyCommand` of `{provider}` is not run, since the work tree's config does not name it"
            );
            return Err(Problem::new(message).hint("keep that provider in the config until this change is merged"));
        }
        let builder = EndpointBuilder { key_command, vendor: Vendor::of(provider), ..target.endpoint_builder() };
        builder.build(|name| self.environment.text(name)).map_err(|error| match &error {
            EndpointError::NoKey(variables) => {
                let names = quoted_list(variables).replace(", ", " or ");
                Problem::new(format!("the provider `{provider}` has no key"))
                    .hint(format!("set {names}, in the environment or in `.env` beside the config"))
            }
            EndpointError::BadAddress => {
                let path = ["providers", provider, "baseUrl"];
                self.document.problem(&path, "`baseUrl` is not an HTTP address").hint(URL_HINT)
            }
            EndpointError::BadAddressVariable(_) => Problem::new(error.to_string()).hint("correct it or unset it"),
            EndpointError::BadHeader(name) => self
                .document
                .problem(&["providers", provider, "headers", name], error.to_string())
                .hint("a name has no spaces, and a value has no line breaks"),
        })
    }
}
