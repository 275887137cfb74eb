//! How a prompt's text becomes messages.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::config::{PromptRole, TemplateLanguage, is_json};
use crate::dataset::CaseKey;

/// All besides its text that decides what a prompt sends. Reports hold it, so that a gate can send the same again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PromptForm {
    pub(crate) format: PromptFormat,
    /// Missing where it is the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) role: Option<PromptRole>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) template: Option<TemplateLanguage>,
    /// The text of each file that the template includes, by the name that it is included under.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) includes: BTreeMap<String, String>,
    /// For a function, a hash of its name, its module and the files that this leads to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) code_hash: Option<CaseKey>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PromptFormat {
    #[default]
    Text,
    /// These two are lists of messages.
    Json,
    Yaml,
    /// A function of the input, which has no text of its own.
    Function,
}

impl PromptForm {
    /// Whether the text is a system message and nothing more.
    pub(crate) fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}

impl PromptFormat {
    pub(super) fn of_file(path: &Path) -> Self {
        let ends_in = |wanted: &str| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(wanted));
        if is_json(path) {
            Self::Json
        } else if ends_in("yaml") || ends_in("yml") {
            Self::Yaml
        } else {
            Self::Text
        }
    }

    pub(crate) fn is_list(self) -> bool {
        matches!(self, Self::Json | Self::Yaml)
    }
}
