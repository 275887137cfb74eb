//! The `apiKeyCommand`s of the work tree's config. A copy from git borrows these, and never runs its own.

use std::path::Path;
use std::sync::Arc;

use crate::config::environment::Environment;
use crate::config::{Config, ProviderConfig};
use crate::model::{KeyCommand, parse_url};

/// Clones share the tokens.
#[derive(Clone, Default)]
pub(crate) struct KeyCommands(Vec<NamedCommand>);

#[derive(Clone)]
struct NamedCommand {
    provider: String,
    settings: ProviderConfig,
    command: Arc<KeyCommand>,
}

impl KeyCommands {
    pub(super) fn of(config: &Config, root: &Path, environment: &Environment) -> Self {
        let named = |(provider, settings): (&String, &ProviderConfig)| {
            let words = settings.api_key_command.clone()?;
            let variables = environment.additions().map(|(name, value)| (name.clone(), value)).collect();
            let command = KeyCommand::new(words, root.to_owned(), variables).into();
            Some(NamedCommand { provider: provider.clone(), settings: settings.clone(), command })
        };
        Self(config.providers.iter().filter_map(named).collect())
    }

    /// The command for a provider, whose settings may be those of another commit.
    ///
    /// A token goes only to a server that it is meant for: one whose settings name the very same command, or the one
    /// that the work tree has under this id.
    pub(super) fn serving(&self, provider: &str, settings: &ProviderConfig) -> Option<Arc<KeyCommand>> {
        let server = |settings: &ProviderConfig| Some(parse_url(settings.base_url.as_deref()?)?.origin());
        let has_same_words = |own: &&NamedCommand| own.settings.api_key_command == settings.api_key_command;
        let has_same_server =
            |own: &&NamedCommand| own.provider == provider && server(&own.settings) == server(settings);
        let found = self.0.iter().find(has_same_words).or_else(|| self.0.iter().find(has_same_server));
        found.map(|own| Arc::clone(&own.command))
    }
}
