//! Reading and changing the settings.

use serde_json::{Map, Value, json};

use super::news::News;
use super::settings::{MemorySettings, Settings};
use super::{Result, Studio};
use crate::lock::lock;
use crate::server::Refusal;

/// The settings with some of their keys replaced, at any depth.
fn patched(settings: &Settings, patch: &Map<String, Value>) -> Result<Settings> {
    let mut whole = json!(settings).as_object().cloned().unwrap_or_default();
    crate::json::merge(&mut whole, patch);
    // The cause may quote the value, which may be a key.
    serde_path_to_error::deserialize(Value::from(whole)).map_err(|cause| {
        let path = cause.path().to_string();
        let key = path.rsplit('.').next().and_then(|key| key.split('[').next()).unwrap_or_default();
        Refusal::because(format!("that is no valid value for the {}", crate::text::in_words(key)))
    })
}

impl Studio {
    pub(super) fn settings(&self) -> Result<Settings> {
        Ok(self.single("settings")?.unwrap_or_default())
    }

    pub(super) fn patch_settings(&self, patch: &Map<String, Value>) -> Result<()> {
        let before = self.settings()?;
        let mut settings = patched(&before, patch)?;
        let is_new = |name: &&String| before.providers.iter().all(|old| old.name != **name);
        let of_project = self.project_providers();
        if let Some(name) = settings
            .providers
            .iter()
            .map(|it| &it.name)
            .filter(is_new)
            .find(|name| of_project.iter().any(|it| it.name == **name))
        {
            return Err(Refusal::because(format!("the project has a provider `{name}` already")));
        }
        for gone in before.providers.iter().filter(|old| settings.providers.iter().all(|new| new.name != old.name)) {
            settings.models.shift_remove(&gone.name);
            settings.chat_models.retain(|model| model.provider != gone.name);
            let MemorySettings { writer_model, embedding_model, .. } = &mut settings.memory;
            for chosen in [&mut settings.compression_model, &mut settings.title_model, writer_model, embedding_model] {
                chosen.take_if(|model| model.provider == gone.name);
            }
        }
        let mut known_keys = lock(&self.known_keys);
        known_keys.extend(before.keys_by_mask(&self.token));
        settings.unmask(&known_keys)?;
        settings.check()?;
        lock(&self.mcp).retain(|_, (started_with, _)| settings.mcp.contains(started_with));
        self.save_settings(&settings)
    }

    pub(super) fn save_settings(&self, settings: &Settings) -> Result<()> {
        self.set_single("settings", settings)?;
        self.tell(&News::Settings);
        Ok(())
    }
}
