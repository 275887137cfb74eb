//! A file's own names for the parts of a case, as the suite's `columns` gives them.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::row::{KEYS, OTHER_COLUMNS, words_in};
use crate::config::{ColumnNames, OneOrSeveralNames};
use crate::error::Problem;
use crate::json;
use crate::text::{clip, nearest, quoted_list};

/// The most columns that a hint lists.
const MAX_LISTED: usize = 30;

#[derive(Clone, Debug)]
pub(crate) struct OwnNames {
    /// Where one column holds several parts, the first of them decides how a cell is read.
    pub(super) named: Vec<NamedColumn>,
    /// A file to import may lack all but the input.
    pub(super) are_all_required: bool,
}

#[derive(Clone, Debug)]
pub(super) struct NamedColumn {
    /// What the file calls it.
    pub(super) name: String,
    /// The key of a case that it fills.
    pub(super) key: &'static str,
    /// Whether it is one of several that make the input an object.
    pub(super) is_one_of_several: bool,
}

impl NamedColumn {
    pub(super) fn is_sent(&self) -> bool {
        matches!(self.key, "input" | "messages")
    }
}

impl OwnNames {
    pub(crate) fn new(columns: &ColumnNames) -> Self {
        let ColumnNames { case_id, input, messages, expected, tags, attachments } = columns;
        let (inputs, is_one_of_several) = match input {
            None => (&[][..], false),
            Some(OneOrSeveralNames::One(name)) => (std::slice::from_ref(name), false),
            Some(OneOrSeveralNames::Several(names)) => (&names[..], true),
        };
        let of_input = |name: &String| NamedColumn { name: name.clone(), key: "input", is_one_of_several };
        let mut named: Vec<NamedColumn> = inputs.iter().map(of_input).collect();
        let others = [
            ("messages", messages),
            ("expected", expected),
            ("caseId", case_id),
            ("tags", tags),
            ("attachments", attachments),
        ];
        for (key, name) in others {
            if let Some(name) = name {
                named.push(NamedColumn { name: name.clone(), key, is_one_of_several: false });
            }
        }
        Self { named, are_all_required: true }
    }

    pub(super) fn names(&self, key: &str) -> bool {
        self.named.iter().any(|column| column.key == key)
    }

    pub(super) fn names_what_is_sent(&self) -> bool {
        self.named.iter().any(NamedColumn::is_sent)
    }

    /// Whether a part that `columns` leaves out is read under its usual name.
    pub(super) fn keeps_usual_name(&self, key: &str) -> bool {
        let is_taken = self.named.iter().any(|column| column.name == key);
        match key {
            _ if is_taken => false,
            "input" | "messages" => !self.names_what_is_sent(),
            // Other people's files list all sorts of things there, and these would be sent to the model.
            "attachments" => false,
            _ => KEYS.contains(&key) && !self.names(key),
        }
    }

    /// The columns that the file has to have.
    pub(super) fn required(&self) -> impl Iterator<Item = &NamedColumn> {
        self.named.iter().filter(|column| self.are_all_required || column.is_sent())
    }

    /// Whether an object of a JSON or YAML file has something to send.
    pub(super) fn finds_input_in(&self, fields: &Map<String, Value>) -> bool {
        if !self.names_what_is_sent() {
            return fields.contains_key("input") || fields.contains_key("messages");
        }
        self.named.iter().any(|column| column.is_sent() && value_named(fields, &column.name).is_some())
    }

    /// An object of a JSON or YAML file under the usual keys. Exports write null for a value that is missing.
    pub(super) fn read(&self, own: Map<String, Value>) -> Result<Map<String, Value>, Problem> {
        let mut fields = Map::new();
        let mut parts_of_input = Map::new();
        for NamedColumn { name, key, is_one_of_several } in &self.named {
            let value = value_named(&own, name);
            if *is_one_of_several {
                parts_of_input.extend(value.map(|value| (name.clone(), value.clone())));
            } else if let Some(value) = value.filter(|value| !value.is_null()) {
                fields.insert((*key).to_owned(), in_usual_shape(key, name, value)?);
            }
        }
        if !parts_of_input.is_empty() {
            fields.insert("input".to_owned(), parts_of_input.into());
        }
        let mut others = Map::new();
        for (key, value) in own {
            if self.keeps_usual_name(&key) {
                fields.insert(key, value);
            } else if self.named.iter().all(|column| column.name != key) {
                others.insert(key, value);
            }
        }
        fields.insert(OTHER_COLUMNS.to_owned(), others.into());
        Ok(fields)
    }

    /// Why a row with nothing to send is no case, in the file's own words.
    pub(super) fn lack_of_input(&self) -> Problem {
        let names = self.named.iter().filter(|column| column.is_sent()).map(|column| &column.name);
        let names = if self.names_what_is_sent() { quoted_list(names) } else { "`input`".to_owned() };
        let hint = "fill it in, remove the row, or name another column as `input` in the suite's `columns`";
        Problem::new(format!("the case has nothing under {names}")).hint(hint)
    }

    /// Where the file holds only conversations, a new case's input becomes one.
    pub(super) fn adapt_input(&self, fields: &mut Map<String, Value>) {
        if self.names("input") || !self.names("messages") {
            return;
        }
        let Some(input) = fields.shift_remove("input") else { return };
        let turns = if input.is_array() { input } else { json!([{"role": "user", "content": json::to_text(&input)}]) };
        fields.insert("messages".to_owned(), turns);
    }

    /// Refuses to write a part that has no column to itself.
    pub(super) fn check_writable(&self, key: &str, is_table: bool) -> Result<(), Problem> {
        if !self.names(key) && !self.keeps_usual_name(key) {
            let problem = Problem::new(format!("`columns` leaves no column to write `{key}` to"));
            return Err(problem.hint("name one there, or make this edit by hand"));
        }
        for NamedColumn { name, .. } in self.named.iter().filter(|column| column.key == key) {
            if let Some(other) = self.named.iter().find(|other| other.name == *name && other.key != key) {
                let message = format!("`{name}` holds both `{key}` and `{}`, so it is not written to", other.key);
                return Err(Problem::new(message).hint("give each a column of its own, or make this edit by hand"));
            }
            if name.contains('.') && !is_table {
                let problem = Problem::new(format!("`{name}` leads into another value, which is not written to"));
                return Err(problem.hint("make this edit by hand"));
            }
        }
        Ok(())
    }

    /// Refuses a new case that the file's columns cannot hold.
    pub(super) fn check_new_case(&self, fields: &Map<String, Value>, is_table: bool) -> Result<(), Problem> {
        for key in fields.keys().filter(|key| KEYS.contains(&key.as_str())) {
            self.check_writable(key, is_table)?;
        }
        let parts: Vec<&String> =
            self.named.iter().filter(|column| column.is_one_of_several).map(|column| &column.name).collect();
        let fits = |input: &Value| input.as_object().is_some_and(|own| own.keys().all(|key| parts.contains(&key)));
        if parts.is_empty() || fields.get("input").is_none_or(fits) {
            return Ok(());
        }
        let problem = Problem::new(format!("an input of this suite is an object with the keys {}", quoted_list(parts)));
        Err(problem.hint("give it as JSON, with no other keys"))
    }

    /// The key under which a JSON or YAML file has this part.
    pub(super) fn name_of<'a>(&'a self, key: &'a str) -> &'a str {
        self.named.iter().find(|column| column.key == key).map_or(key, |column| &column.name)
    }

    /// A new case as an object of a JSON or YAML file. It has every named key, so that a first case has them all.
    pub(super) fn written(&self, mut fields: Map<String, Value>) -> Map<String, Value> {
        let mut own = Map::new();
        for key in ["caseId", "input", "messages"].into_iter().filter(|key| !self.names(key)) {
            own.extend(fields.shift_remove_entry(key));
        }
        let ids_first = self.named.iter().filter(|column| column.key == "caseId").chain(&self.named);
        for NamedColumn { name, key, is_one_of_several } in ids_first {
            let value = fields.get(*key);
            if *is_one_of_several {
                own.extend(value.and_then(|input| input.get(name)).map(|part| (name.clone(), part.clone())));
            } else if !name.contains('.') {
                own.insert(name.clone(), value.cloned().unwrap_or_default());
            }
        }
        fields.retain(|key, _| !self.names(key));
        for (key, value) in with_other_columns_in_place(fields) {
            own.entry(key).or_insert(value);
        }
        own
    }
}

fn with_other_columns_in_place(mut fields: Map<String, Value>) -> Map<String, Value> {
    if let Some(Value::Object(others)) = fields.shift_remove(OTHER_COLUMNS) {
        for (key, value) in others {
            fields.entry(key).or_insert(value);
        }
    }
    fields
}

/// The value of this key, or else the one that its dots lead to, as in `answers.text.0`.
pub(super) fn value_named<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let nested = || {
        let (first, rest) = name.split_once('.')?;
        value_below(fields.get(first)?, rest.split('.'))
    };
    fields.get(name).or_else(nested)
}

pub(super) fn value_below<'a, 'b>(root: &'a Value, mut steps: impl Iterator<Item = &'b str>) -> Option<&'a Value> {
    steps.try_fold(root, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

/// Reads a value as a table would read the same thing in a cell.
fn in_usual_shape(key: &str, name: &str, value: &Value) -> Result<Value, Problem> {
    Ok(match (key, value) {
        ("messages", Value::String(text)) => json::parse(text).map_err(|cause| {
            Problem::new(format!("`{name}` is text, and no list of messages: {cause}"))
                .hint("in the suite's `columns`, name it as `input`")
        })?,
        ("tags" | "attachments", Value::Array(items)) => items.iter().map(json::to_text).collect(),
        ("tags" | "attachments", Value::String(_) | Value::Number(_) | Value::Bool(_)) => {
            words_in(&json::to_text(value))
        }
        _ => value.clone(),
    })
}

/// Drops what has the name of a part of a case, and plainly means something else in this file.
pub(super) fn drop_namesakes(fields: &mut Map<String, Value>, own_names: &OwnNames) {
    let is_check = |item: &Value| ["op", "all", "any", "not"].iter().any(|key| item.get(key).is_some());
    fields.retain(|key, value| match key.as_str() {
        "tags" if !own_names.names("tags") => value.as_array().is_some_and(|tags| tags.iter().all(Value::is_string)),
        "checks" => is_check(value) || value.as_array().is_some_and(|checks| checks.iter().any(is_check)),
        _ => true,
    });
}

/// Names the columns that a file lacks, with the ones that it has.
pub(super) fn missing_columns(missing: &[&str], present: &[&str]) -> Problem {
    let listed = quoted_list(present.iter().take(MAX_LISTED).map(|name| clip(name, 40)));
    let slip = missing.iter().find_map(|name| nearest(name, present.iter().copied()));
    let guess = slip.map(|name| format!("did you mean `{name}`? ")).unwrap_or_default();
    let distinct: IndexSet<&&str> = missing.iter().collect();
    let message = format!("there is no column {}; the file has {listed}", quoted_list(distinct));
    Problem::new(message).hint(format!("{guess}correct the suite's `columns`"))
}
