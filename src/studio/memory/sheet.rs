//! The profile and a folder's doc: JSON with five fixed keys, which patches change.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::note::{Note, emptied, is_empty};
use super::record::Source;
use crate::json;
use crate::server::Refusal;
use crate::studio::Result;

const MAX_PATH: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::studio) struct Sheet {
    pub(in crate::studio) version: u64,
    pub(in crate::studio) data: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sources: Vec<(Note, Source)>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Sheet"))]
pub(in crate::studio) struct SheetView {
    version: u64,
    data: Map<String, Value>,
    html: String,
}

struct Patch {
    op: Op,
    path: String,
    value: Value,
}

impl Patch {
    fn read(written: &Value) -> Option<Self> {
        let op = match written["op"].as_str()?.to_lowercase().replace(['_', '-', ' '], "").as_str() {
            "set" => Op::Set,
            "merge" => Op::Merge,
            "appendunique" => Op::AppendUnique,
            "remove" => Op::Remove,
            _ => return None,
        };
        Some(Self { op, path: written["path"].as_str()?.to_owned(), value: written["value"].clone() })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Op {
    Set,
    Merge,
    AppendUnique,
    Remove,
}

impl Sheet {
    fn of(data: Value) -> Self {
        Self { version: 0, data: data.as_object().cloned().unwrap_or_default(), sources: Vec::new() }
    }

    pub(super) fn empty_profile() -> Self {
        Self::of(json!({"identity": {}, "preferences": {}, "constraints": [], "goals": [], "notes": []}))
    }

    pub(in crate::studio) fn empty_doc() -> Self {
        Self::of(json!({"summary": "", "keyFacts": [], "conventions": [], "openLoops": [], "notes": []}))
    }

    /// A section for each key that has anything.
    pub(in crate::studio) fn markdown(&self) -> String {
        let section = |(key, value): (&String, &Value)| {
            let mut heading = crate::text::in_words(key);
            if let Some(first) = heading.get_mut(..1) {
                first.make_ascii_uppercase();
            }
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
            format!("## {heading}\n{}", lines.join("\n"))
        };
        self.data.iter().filter(|(_, value)| !is_empty(value)).map(section).collect::<Vec<_>>().join("\n\n")
    }

    pub(in crate::studio) fn view(&self) -> SheetView {
        SheetView {
            version: self.version,
            data: self.data.clone(),
            html: crate::render::markup::to_html(&self.markdown()),
        }
    }

    pub(super) fn notes(&self) -> Vec<Note> {
        Note::all_in(&self.data)
    }

    /// The message that the writer took this note from.
    pub(super) fn source_of(&self, note: &Note) -> Option<Source> {
        self.sources.iter().find(|(own, _)| own == note).map(|(_, source)| *source)
    }

    pub(super) fn erase(&mut self, note: &Note) {
        note.remove_from(&mut self.data);
        self.count_a_version();
    }

    /// A note that is gone must not live on among the sources.
    fn count_a_version(&mut self) {
        let notes = self.notes();
        self.sources.retain(|(note, _)| notes.contains(note));
        self.version += 1;
    }

    /// Takes the user's edit of the version that they saw. A key that is left out is emptied.
    pub(super) fn replace(&mut self, mut edited: Self) -> Result<()> {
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
        self.count_a_version();
        Ok(())
    }

    /// Applies a writer's patches, without the notes that are not wanted. Gives how many were malformed.
    pub(super) fn patch(&mut self, patches: &[Value], source: Source, is_wanted: impl Fn(&Note) -> bool) -> usize {
        let at_first = self.data.clone();
        let mut malformed = 0;
        for patch in patches {
            let before = self.data.clone();
            if Patch::read(patch).and_then(|patch| self.apply(patch)).is_none() {
                malformed += 1;
                continue;
            }
            let known = Note::all_in(&before);
            let new = self.notes().into_iter().filter(|note| !known.contains(note));
            let (wanted, unwanted): (Vec<Note>, Vec<Note>) = new.partition(&is_wanted);
            for note in &unwanted {
                note.remove_from(&mut self.data);
            }
            // An unwanted note may have taken the place of the user's correction.
            if !unwanted.is_empty() && self.notes().len() < known.len() + wanted.len() {
                self.data = before;
            } else {
                self.sources.extend(wanted.into_iter().map(|note| (note, source)));
            }
        }
        if self.data != at_first {
            self.count_a_version();
        }
        malformed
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Sheet, Source};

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
        let malformed = sheet.patch(patches.as_array().unwrap(), Source { thread: 1, node: 1 }, |_| true);
        assert_eq!((malformed, sheet.version), (6, 1));
        assert_eq!(
            sheet.markdown(),
            "## Identity\n- home: {\"city\":\"Oslo\"}\n- name: Ann\n\n## Open loops\n- a\n- d"
        );
    }
}
