//! Reads what the writer's model answered. Models spell the same thing in many ways, and none of those loses a fact.

use serde_json::Value;

use super::bank::Upsert;
use super::record::{Confidence, Scope};
use crate::json;

pub(super) struct WritersAnswer {
    pub(super) profile_patches: Vec<Value>,
    pub(super) doc_patches: Vec<Value>,
    pub(super) upserts: Vec<Upsert>,
    /// Those that lack a text or tags.
    pub(super) malformed_upserts: usize,
}

impl WritersAnswer {
    pub(super) fn read(answer: &Value) -> Self {
        let written = items(&answer["memoryUpserts"]);
        let upserts: Vec<Upsert> = written.iter().filter_map(read_upsert).collect();
        Self {
            profile_patches: items(&answer["profilePatch"]),
            doc_patches: items(&answer["folderDocPatch"]),
            malformed_upserts: written.len() - upserts.len(),
            upserts,
        }
    }
}

/// One item may stand for a list, and `null` or `{}` for an empty one.
fn items(value: &Value) -> Vec<Value> {
    let is_nothing = |item: &Value| item.is_null() || item.as_object().is_some_and(|fields| fields.is_empty());
    json::one_or_more(value).iter().filter(|item| !is_nothing(item)).cloned().collect()
}

fn read_upsert(written: &Value) -> Option<Upsert> {
    let word = |key: &str| written[key].as_str().unwrap_or_default().trim().to_lowercase();
    let id = |value: &Value| json::to_text(value).trim().parse::<i64>().ok();
    let tags = json::one_or_more(&written["tags"]).iter().filter_map(Value::as_str).flat_map(|tags| tags.split(','));
    let tags: Vec<String> = tags.filter(|tag| !tag.trim().is_empty()).map(str::to_owned).collect();
    let upsert = Upsert {
        text: written["text"].as_str().filter(|text| !text.trim().is_empty())?.to_owned(),
        scope: if word("scope") == "folder" { Scope::Folder } else { Scope::User },
        folder: id(&written["folder"]).or(id(&written["folderId"])),
        confidence: match word("confidence").as_str() {
            "low" => Some(Confidence::Low),
            "medium" => Some(Confidence::Medium),
            "high" => Some(Confidence::High),
            _ => None,
        },
        supersedes: json::one_or_more(&written["supersedes"]).iter().filter_map(id).collect(),
        tags,
    };
    (!upsert.tags.is_empty()).then_some(upsert)
}
