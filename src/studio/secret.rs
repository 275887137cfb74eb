//! Keys leave the server only as masks. A mask that comes back stands for the key that it hid.

use std::collections::HashMap;

use reqwest::Url;

use super::Result;
use super::settings::Settings;
use crate::model::parse_url;
use crate::redact::{holds_a_secret, looks_like_a_token};
use crate::server::Refusal;

const DOTS: &str = "••••";

/// A setting that may hold a key.
struct Secret<'a> {
    value: &'a mut String,
    /// Only its query, its password or a token in its path is secret.
    is_address: bool,
}

impl Secret<'_> {
    /// The tag tells keys apart. It is salted, so that it confirms no guess.
    fn mask(&self, salt: &str) -> String {
        let value = &*self.value;
        let tail = value.char_indices().rev().nth(3).filter(|_| value.len() >= 20).map_or("", |(at, _)| &value[at..]);
        let shown = match parse_url(value).filter(|_| self.is_address) {
            Some(url) => format!("{} {DOTS}", address_to_show(&url)),
            None => format!("{DOTS}{tail}"),
        };
        format!("{shown} #{:08x}", crate::json::digest(&format!("{salt}{value}")) >> 32)
    }
}

/// Without its query and its password, and with dots for each token in its path.
pub(super) fn address_to_show(url: &Url) -> String {
    let origin = url.origin().ascii_serialization();
    let path: Vec<&str> =
        url.path().split('/').map(|segment| if looks_like_a_token(segment) { DOTS } else { segment }).collect();
    format!("{origin}{}", path.join("/"))
}

fn may_hold_a_key(address: &str) -> bool {
    let has_a_secret_part = address.contains(['?', '@']) || holds_a_secret("", address);
    address.contains('•') || (address.contains("://") && has_a_secret_part)
}

/// Those that follow a flag such as `--api-key`, that hold a key themselves, or that are masks.
fn secret_arguments(arguments: &mut [String]) -> impl Iterator<Item = &mut String> {
    let secrets = crate::redact::secrets_in_arguments(arguments);
    let secret =
        arguments.iter_mut().zip(secrets).filter(|(argument, secrets)| !secrets.is_empty() || may_hold_a_key(argument));
    secret.map(|(argument, _)| argument)
}

impl Settings {
    fn secrets(&mut self) -> impl Iterator<Item = Secret<'_>> {
        let (mut keys, mut addresses) =
            (vec![&mut self.search.tavily_key, &mut self.search.exa_key], vec![&mut self.search.url]);
        for provider in &mut self.providers {
            keys.extend(provider.keys.iter_mut().map(|key| &mut key.secret).chain(provider.headers.values_mut()));
            addresses.push(&mut provider.base_url);
        }
        for server in &mut self.mcp {
            keys.extend(
                server.headers.values_mut().chain(server.env.values_mut()).chain(secret_arguments(&mut server.args)),
            );
            keys.push(&mut server.token);
            addresses.push(&mut server.url);
        }
        let keys = keys.into_iter().filter(|value| !value.is_empty()).map(|value| Secret { value, is_address: false });
        keys.chain(
            addresses.into_iter().filter(|value| may_hold_a_key(value)).map(|value| Secret { value, is_address: true }),
        )
    }

    pub(super) fn masked(mut self, salt: &str) -> Self {
        self.secrets().for_each(|secret| *secret.value = secret.mask(salt));
        self
    }

    pub(super) fn keys_by_mask(mut self, salt: &str) -> HashMap<String, String> {
        self.secrets().map(|secret| (secret.mask(salt), secret.value.clone())).collect()
    }

    pub(super) fn unmask(&mut self, known: &HashMap<String, String>) -> Result<()> {
        for Secret { value, .. } in self.secrets() {
            *value = match known.get(value) {
                Some(hidden) => hidden.clone(),
                None if value.contains('•') => {
                    return Err(Refusal::because("a masked value was edited; type it anew, whole"));
                }
                None => value.trim().to_owned(),
            };
        }
        Ok(())
    }
}
