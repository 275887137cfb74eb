//! The providers that an app's requests are sent on to, and which of its variables leads to which.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use crate::error::Problem;
use crate::model::relay::{RawReply, Relay};
use crate::model::store::{IgnoredText, Replies};
use crate::model::{Api, Budget, Endpoint, Pace};
use crate::project::Target;

/// The variables that each vendor's clients take another address from, and the id that is theirs by default.
const ADDRESS_VARIABLES: [(&str, Api, &[&str]); 3] = [
    ("openai", Api::OpenAiChat, &["OPENAI_BASE_URL", "OPENAI_API_BASE"]),
    ("anthropic", Api::Anthropic, &["ANTHROPIC_BASE_URL"]),
    ("google", Api::Gemini, &["GOOGLE_GEMINI_BASE_URL"]),
];

pub(crate) struct AppProvider {
    /// Its model is empty, unless that is to replace the app's own.
    pub(super) target: Target,
    pub(super) replies: Replies,
    /// A provider without a key is no problem until the app calls it.
    endpoint: Result<Endpoint, Problem>,
    pace: Arc<Pace>,
    relay: OnceLock<Result<Relay, Problem>>,
}

impl AppProvider {
    pub(crate) fn new(target: Target, endpoint: Result<Endpoint, Problem>, replies: &Replies, pace: Arc<Pace>) -> Self {
        let replies = replies.at_endpoint(endpoint.as_ref().map(Endpoint::fingerprint).unwrap_or_default());
        Self { target, replies, endpoint, pace, relay: OnceLock::new() }
    }

    pub(super) fn id(&self) -> &str {
        &self.target.provider
    }

    /// Setting up HTTPS takes time, so it waits for the first call.
    pub(super) fn relay(&self) -> Result<&Relay, Problem> {
        let connect = || {
            Relay::new(self.endpoint.as_ref().map_err(Problem::clone)?, Arc::clone(&self.pace)).map_err(Problem::new)
        };
        self.relay.get_or_init(connect).as_ref().map_err(Problem::clone)
    }

    /// What its API's clients expect at the end of an address.
    pub(super) fn version_suffix(&self) -> &'static str {
        if self.speaks(Api::OpenAiChat) { "/v1" } else { "" }
    }

    /// One client serves both of OpenAI's APIs.
    fn speaks(&self, api: Api) -> bool {
        let family = |api: Api| if api == Api::OpenAiResponses { Api::OpenAiChat } else { api };
        family(self.target.identity.api) == family(api)
    }
}

/// All that the processes of one app share on their way to models.
pub(crate) struct AppProviders {
    /// The run's own provider comes first.
    pub(super) all: Vec<AppProvider>,
    pub(super) budget: Arc<Budget>,
    pub(super) ignored: IgnoredText,
    /// The replies that a process got as it started, and that later ones get too, by provider and request.
    pub(super) start_up_replies: Mutex<HashMap<(usize, u64), RawReply>>,
}

impl AppProviders {
    /// `all` has the run's own provider first.
    pub(crate) fn new(all: Vec<AppProvider>, budget: Arc<Budget>, ignored: IgnoredText) -> Self {
        Self { all, budget, ignored, start_up_replies: Mutex::default() }
    }

    pub(super) fn position_of(&self, id: &str) -> Option<usize> {
        self.all.iter().position(|provider| provider.id() == id)
    }

    /// Each variable that clients read an address from, with the provider that it leads to.
    ///
    /// That is the run's own provider if it speaks their API, and else the first in the config that does.
    pub(super) fn address_variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        ADDRESS_VARIABLES.into_iter().flat_map(|(usual_id, api, names)| {
            let provider = self.all.iter().find(|provider| provider.speaks(api));
            names.iter().map(move |name| (*name, provider.map_or(usual_id, AppProvider::id)))
        })
    }

    /// The run's own provider and the model, where that is to replace the app's own.
    pub(super) fn swapped_model(&self) -> Option<&Target> {
        self.all.first().map(|own| &own.target).filter(|target| !target.identity.model.is_empty())
    }

    /// The flag that would do nothing, or would not be kept, if the app's calls went round the proxy.
    pub(super) fn flag_that_needs_the_proxy(&self) -> Option<&'static str> {
        match self.all.first()?.replies {
            Replies::Replay(_) => Some("`--replay`"),
            Replies::Record(..) => Some("`--record`"),
            _ if self.budget.has_a_limit() => Some("a budget"),
            _ => self.swapped_model().and(Some("another model")),
        }
    }
}
