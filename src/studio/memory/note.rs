//! The smallest parts of the profile and of a folder's doc, which can be traced and erased one by one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::json;

/// An item of a list, or a value that is neither a list nor an object.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct Note {
    /// The keys that lead to it, or to its list.
    path: Vec<String>,
    value: Value,
}

pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_empty),
        Value::Object(fields) => fields.values().all(is_empty),
        _ => value.is_null() || json::to_text(value).trim().is_empty(),
    }
}

pub(super) fn emptied(value: &Value) -> Value {
    match value {
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
        _ => json!(""),
    }
}

impl Note {
    pub(super) fn all_in(fields: &Map<String, Value>) -> Vec<Self> {
        let mut notes = Vec::new();
        for (key, value) in fields.iter().filter(|(_, value)| !is_empty(value)) {
            let below = match value {
                Value::Object(inner) => Self::all_in(inner),
                _ => {
                    json::one_or_more(value).iter().map(|item| Self { path: Vec::new(), value: item.clone() }).collect()
                }
            };
            for mut note in below {
                note.path.insert(0, key.clone());
                notes.push(note);
            }
        }
        notes
    }

    /// Without its key.
    pub(super) fn words(&self) -> String {
        json::to_text(&self.value)
    }

    /// With its key, where that is not one of the five sections.
    pub(super) fn text(&self) -> String {
        match self.path.as_slice() {
            [_, .., key] => format!("{key}: {}", self.words()),
            _ => self.words(),
        }
    }

    pub(super) fn remove_from(&self, sections: &mut Map<String, Value>) -> Option<()> {
        let (key, way) = self.path.split_last()?;
        let fields = way.iter().try_fold(sections, |fields, step| fields.get_mut(step)?.as_object_mut())?;
        match fields.get_mut(key)? {
            Value::Array(items) => items.retain(|item| *item != self.value),
            other if *other != self.value => {}
            section if way.is_empty() => *section = emptied(section),
            _ => drop(fields.shift_remove(key)),
        }
        Some(())
    }
}
