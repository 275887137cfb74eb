//! Reads a config's list of providers.

use indexmap::IndexMap;

use super::folders::Folders;
use super::item::{Item, Place};
use super::lazy_regex::LazyRegex;
use crate::error::Problem;

/// One entry, before it is known to be a model or an app.
#[derive(Clone)]
pub(super) struct Provider {
    pub(super) id: String,
    pub(super) label: Option<String>,
    pub(super) config: IndexMap<String, Item>,
    pub(super) transform: Option<Item>,
    /// The only prompts that it runs with.
    pub(super) prompts: Option<Vec<String>>,
    pub(super) place: Place,
}

pub(super) fn read(config: &Item, folders: &Folders) -> Result<Vec<Provider>, Problem> {
    let list = config.get("providers").or(config.get("targets")).filter(|list| !list.one_or_more().is_empty());
    let list = list.ok_or_else(|| {
        config
            .problem("this config has no `providers`")
            .hint("add the ones that you give promptfoo on its command line")
    })?;
    folders.listed_in(list).into_iter().map(|entry| Provider::of(&entry?)).collect()
}

impl Provider {
    /// An entry is an id, an object with an `id`, or an object whose one key is the id.
    pub(super) fn of(entry: &Item) -> Result<Self, Problem> {
        let (id, options) = match (entry.text().or(entry.text_at("id")), entry.fields()) {
            (Some(id), _) => (id, entry),
            (None, [(id, options)]) => (id.as_str(), options),
            _ => return Err(entry.problem("this provider has no `id`")),
        };
        let mut config: IndexMap<String, Item> =
            options.get("config").into_iter().flat_map(Item::fields).cloned().collect();
        // A provider's own variables can hold its address, so they must not get lost without a word.
        config.extend(options.get("env").map(|variables| ("env".to_owned(), variables.clone())));
        Ok(Self {
            id: id.to_owned(),
            label: options.text_at("label").map(str::to_owned),
            config,
            transform: options.get("transform").cloned(),
            prompts: options.get("prompts").map(|list| list.typed("`prompts`")).transpose()?,
            place: entry.place.clone(),
        })
    }

    /// For the suite's id.
    pub(super) fn name(&self) -> &str {
        static START: LazyRegex = LazyRegex::new(r"^.*/|^\w+:((chat|messages|responses|completion):)?");
        let start = START.captures(&self.id).map_or(0, |found| found[0].len());
        self.label.as_deref().unwrap_or(&self.id[start..])
    }

    /// What a test's `providers` may call it.
    pub(super) fn aliases(&self) -> Vec<&str> {
        self.label.as_deref().into_iter().chain([self.id.as_str()]).collect()
    }

    pub(super) fn text_at(&self, key: &str) -> Option<&str> {
        self.config.get(key)?.text()
    }
}
