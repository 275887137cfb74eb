//! The profile and a folder's doc: JSON with five fixed keys, which patches change.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::json;
use crate::server::Refusal;
use crate::studio::{Result, Studio};

const MAX_PATH: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::studio) struct Sheet {
    pub(in crate::studio) version: u64,
    pub(in crate::studio) data: Map<String, Value>,
}

#[derive(Deserialize)]
struct Patch {
    op: Op,
    path: String,
    #[serde(default)]
    value: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Op {
    Set,
    Merge,
    AppendUnique,
    Remove,
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_empty),
        Value::Object(fields) => fields.values().all(is_empty),
        _ => value.is_null() || json::to_text(value).trim().is_empty(),
    }
}

impl Sheet {
    fn of(data: Value) -> Self {
        Self { version: 0, data: data.as_object().cloned().unwrap_or_default() }
    }

    pub(in crate::studio) fn empty_doc() -> Self {
        Self::of(json!({"summary": "", "keyFacts": [], "conventions": [], "openLoops": [], "notes": []}))
    }

    /// A section for each key that has anything.
    pub(in crate::studio) fn markdown(&self) -> String {
        let section = |(key, value): (&String, &Value)| {
            let spaced = |(at, c): (usize, char)| match (at, c.is_uppercase()) {
                (0, _) => c.to_uppercase().to_string(),
                (_, true) => format!(" {}", c.to_lowercase()),
                _ => c.to_string(),
            };
            let lines: Vec<String> = match value {
                Value::Array(items) => items
                    .iter()
                    .filter(|item| !is_empty(item))
                    .map(|item| format!("- {}", json::to_text(item)))
                    .collect(),
                Value::Object(fields) => fields
                    .iter()
                    .filter(|(_, it)| !is_empty(it))
                    .map(|(key, it)| format!("- {key}: {}", json::to_text(it)))
                    .collect(),
                _ => vec![json::to_text(value)],
            };
            format!("## {}\n{}", key.chars().enumerate().map(spaced).collect::<String>(), lines.join("\n"))
        };
        self.data.iter().filter(|(_, value)| !is_empty(value)).map(section).collect::<Vec<_>>().join("\n\n")
    }

    pub(in crate::studio) fn view(&self) -> Value {
        json!({"version": self.version, "data": self.data, "html": crate::render::markup::to_html(&self.markdown())})
    }

    /// Takes the user's edit of the version that they saw. A key that is left out is emptied.
    pub(in crate::studio) fn replace(&mut self, mut edited: Self) -> Result<()> {
        if edited.version != self.version {
            return Err(Refusal::because("this was changed meanwhile; copy your text, and open it again"));
        }
        if let Some(unknown) = edited.data.keys().find(|key| !self.data.contains_key(*key)) {
            return Err(Refusal::because(format!(
                "there is no key `{unknown}`; use {}",
                crate::text::quoted_list(self.data.keys())
            )));
        }
        self.data
            .iter_mut()
            .for_each(|(key, value)| *value = edited.data.remove(key).unwrap_or_else(|| emptied(value)));
        self.version += 1;
        Ok(())
    }

    /// Applies a writer's patches, and drops the malformed ones. Gives how many were sound.
    pub(super) fn patch(&mut self, patches: &Value) -> usize {
        let (before, all) = (self.data.clone(), json::one_or_more(patches));
        let sound = all.iter().filter_map(|patch| self.apply(Patch::deserialize(patch).ok()?)).count();
        self.version += u64::from(self.data != before);
        sound
    }

    fn apply(&mut self, Patch { op, path, value }: Patch) -> Option<()> {
        let steps: Vec<_> = path.split('/').filter(|step| !step.is_empty()).collect();
        if steps.len() + json::depth(&value) > MAX_PATH || (value.is_null() && op != Op::Remove) {
            return None;
        }
        let (key, below) = steps.split_first()?;
        // It is tried on a copy, so that a patch that fails leaves no trace.
        let mut section = self.data.get(*key)?.clone();
        let (removed, way) = below
            .split_last()
            .filter(|_| op == Op::Remove && value.is_null())
            .map_or((None, below), |(last, way)| (Some(*last), way));
        let place = way.iter().try_fold(&mut section, |at, step| match at {
            Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
            Value::Object(_) | Value::Null if op != Op::Remove || at.get(step).is_some() => Some(&mut at[step]),
            _ => None,
        })?;
        match (op, &mut *place, removed) {
            (Op::Set, ..) => *place = value,
            (Op::Merge, Value::Object(fields), _) => fields.extend(value.as_object()?.clone()),
            (Op::Merge, Value::Null, _) => *place = value.as_object()?.clone().into(),
            (Op::AppendUnique, Value::Array(_) | Value::Null, _) => {
                let mut items = place.as_array().cloned().unwrap_or_default();
                for item in json::one_or_more(&value) {
                    items.extend((!items.contains(item)).then(|| item.clone()));
                }
                *place = items.into();
            }
            (Op::Remove, Value::Object(fields), Some(last)) => drop(fields.shift_remove(last)?),
            (Op::Remove, Value::Array(items), Some(last)) => {
                drop(items.remove(last.parse().ok().filter(|at| *at < items.len())?))
            }
            (Op::Remove, Value::Array(items), None) if !value.is_null() => items.retain(|item| *item != value),
            (Op::Remove, _, None) => *place = emptied(place),
            _ => return None,
        }
        self.data.insert((*key).to_owned(), section).map(drop)
    }
}

fn emptied(value: &Value) -> Value {
    match value {
        Value::Array(_) => json!([]),
        Value::Object(_) => json!({}),
        _ => json!(""),
    }
}

impl Studio {
    pub(in crate::studio) fn profile(&self) -> Result<Sheet> {
        let empty =
            || Sheet::of(json!({"identity": {}, "preferences": {}, "constraints": [], "goals": [], "notes": []}));
        Ok(self.single("profile")?.unwrap_or_else(empty))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Sheet;

    #[test]
    fn sound_patches_apply_and_the_others_leave_no_trace() {
        let mut sheet = Sheet::of(json!({"identity": {"old": 1}, "openLoops": ["a", "b", "c"], "notes": ["x"]}));
        let patches = json!([
            {"op": "set", "path": "/identity/home/city", "value": "Oslo"},
            {"op": "merge", "path": "identity", "value": {"name": "Ann"}},
            {"op": "remove", "path": "/identity/old"},
            {"op": "append_unique", "path": "/openLoops", "value": ["a", "d"]},
            {"op": "remove", "path": "/openLoops/1"},
            {"op": "remove", "path": "/openLoops", "value": "c"},
            {"op": "remove", "path": "/notes"},
            {"op": "set", "path": "/unknown", "value": 1},
            {"op": "merge", "path": "/identity/new", "value": 1},
            {"op": "remove", "path": "/openLoops/9"},
            {"op": "set", "path": "/", "value": {}},
            {"op": "set", "path": "/identity/name/first", "value": "A"},
            "nonsense",
        ]);
        assert_eq!((sheet.patch(&patches), sheet.version), (7, 1));
        assert_eq!(
            sheet.markdown(),
            "## Identity\n- home: {\"city\":\"Oslo\"}\n- name: Ann\n\n## Open loops\n- a\n- d"
        );
    }
}
