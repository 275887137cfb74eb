//! Keys leave the server only as masks. A mask that comes back stands for the key that it hid.

use std::collections::HashMap;

use super::Result;
use super::settings::Settings;
use crate::server::Refusal;

const DOTS: &str = "••••";

/// The tag tells keys apart. It is salted, so that it confirms no guess.
fn mask(secret: &str, salt: &str) -> String {
    let tail = secret.char_indices().rev().nth(3).filter(|_| secret.len() >= 20).map_or("", |(at, _)| &secret[at..]);
    format!("{DOTS}{tail} #{:08x}", crate::json::digest(&format!("{salt}{secret}")) >> 32)
}

impl Settings {
    fn secrets(&mut self) -> impl Iterator<Item = &mut String> {
        let of_providers = self
            .providers
            .iter_mut()
            .flat_map(|it| it.keys.iter_mut().map(|key| &mut key.secret).chain(it.headers.values_mut()));
        let of_servers = self
            .mcp
            .iter_mut()
            .flat_map(|it| it.headers.values_mut().chain(it.env.values_mut()).chain([&mut it.token]));
        of_providers
            .chain(of_servers)
            .chain([&mut self.search.tavily_key, &mut self.search.exa_key])
            .filter(|secret| !secret.is_empty())
    }

    pub(super) fn masked(mut self, salt: &str) -> Self {
        self.secrets().for_each(|secret| *secret = mask(secret, salt));
        self
    }

    pub(super) fn unmask(&mut self, mut known: Self, salt: &str) -> Result<()> {
        let known: HashMap<_, _> = known.secrets().map(|secret| (mask(secret, salt), secret.clone())).collect();
        for secret in self.secrets() {
            *secret = match known.get(secret) {
                Some(hidden) => hidden.clone(),
                None if secret.contains('•') => {
                    return Err(Refusal::because("a masked value was edited; type it anew, whole"));
                }
                None => secret.trim().to_owned(),
            };
        }
        Ok(())
    }
}
