//! What a table's header says: where each column goes in a case, and how its cells are read.

use serde_json::Value;

use super::export_names::{exported_key_of, plain};
use super::own_names::{NamedColumn, OwnNames};
use super::row::{KEYS, key_like};
use crate::check::ValuePath;
use crate::text::nearest;

const MAX_STEPS: usize = 20;

/// What a suite knows of its cases' columns, and of its output's fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    pub(crate) schema: Option<Value>,
    /// The places in `expected` that its checks read.
    pub(crate) read: Vec<ValuePath>,
    /// Missing where the file has the usual names.
    pub(crate) own_names: Option<Naming>,
}

/// Where a file's own names for the parts of a case come from.
#[derive(Clone, Debug)]
pub(crate) enum Naming {
    /// The suite's `columns`.
    Given(OwnNames),
    /// The file is a source of new cases, which may have the names of any tool that exports such files.
    Exported,
}

impl Fields {
    pub(super) fn given_names(&self) -> Option<&OwnNames> {
        match &self.own_names {
            Some(Naming::Given(own_names)) => Some(own_names),
            Some(Naming::Exported) | None => None,
        }
    }

    pub(super) fn may_be_an_export(&self) -> bool {
        matches!(self.own_names, Some(Naming::Exported))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Number,
    Boolean,
    Json,
    /// Text, unless it is a JSON object or list.
    Loose,
    /// Words with commas between them.
    Words,
}

#[derive(Debug)]
pub(super) struct Column {
    /// As the header has it.
    pub(super) title: String,
    /// One of a case's keys, and the steps below it. Empty for a column that is ignored.
    pub(super) path: Vec<String>,
    pub(super) kind: Kind,
    /// What an empty cell stands for, if not for a missing value.
    pub(super) blank: Option<Value>,
    /// The lengths at which its path leads to what the schema calls a list.
    pub(super) lists: Vec<usize>,
    /// The title that this one is nearly.
    pub(super) slip: Option<String>,
}

/// The key of a case that a column with this title fills.
pub(super) fn key_of(title: &str) -> Option<&'static str> {
    let (first, has_steps) = title.split_once('.').map_or((title, false), |(first, _)| (first, true));
    let key = KEYS.into_iter().find(|key| plain(key) == plain(first))?;
    (!has_steps || matches!(key, "input" | "expected" | "toolResults")).then_some(key)
}

impl Column {
    fn ignored(title: &str) -> Self {
        Self { title: title.to_owned(), path: Vec::new(), kind: Kind::Text, blank: None, lists: Vec::new(), slip: None }
    }

    /// A column that the suite's `columns` names.
    pub(super) fn named(title: &str, named: &NamedColumn, fields: &Fields) -> Self {
        let mut column = Self { title: title.to_owned(), ..Self::new(named.key, false, fields) };
        if named.is_one_of_several {
            column.path.push(named.name.clone());
        }
        if named.key == "messages" {
            column.kind = Kind::Json;
        }
        column
    }

    /// A column that the suite's `columns` does not name.
    pub(super) fn beside_named(title: &str, own_names: &OwnNames, fields: &Fields) -> Self {
        match key_of(title).filter(|key| own_names.keeps_usual_name(key)) {
            // Somebody else's `case_id` need not be unique.
            Some("caseId") if title != "caseId" => Self::ignored(title),
            // Its cells count only where they turn out to be checks of ours.
            Some("checks") => Self { kind: Kind::Loose, ..Self::new(title, false, fields) },
            Some(_) => Self::new(title, false, fields),
            None => Self::ignored(title),
        }
    }

    /// A column of another tool's export. One that may hold the input or the answer is read as that part would be,
    /// and keeps its title as its key, since the choice among them is made in one way for every format.
    pub(super) fn of_export(title: &str, fields: &Fields) -> Self {
        let Some(key) = exported_key_of(title).filter(|_| key_of(title).is_none()) else {
            return Self::new(title, false, fields);
        };
        Self { title: title.to_owned(), path: vec![title.to_owned()], ..Self::new(key, false, fields) }
    }

    /// With `may_be_id`, a column `id` is taken for `caseId`.
    pub(super) fn new(title: &str, may_be_id: bool, fields: &Fields) -> Self {
        let title = title.trim();
        let mut column = Self::ignored(title);
        let mut steps = title.splitn(MAX_STEPS, '.').map(str::trim);
        let first = steps.next().unwrap_or_default();
        let Some(key) = key_of(title).or((may_be_id && plain(title) == "id").then_some("caseId")) else {
            column.slip = key_like(first).map(|key| format!("{key}{}", title.find('.').map_or("", |at| &title[at..])));
            return column;
        };
        column.path = [key].into_iter().chain(steps).map(str::to_owned).collect();
        match key {
            "input" => column.blank = Some("".into()),
            "expected" => column.follow(fields),
            "tags" | "attachments" => column.kind = Kind::Words,
            "toolResults" if column.path.len() > 1 => column.kind = Kind::Loose,
            "messages" => column.kind = Kind::Loose,
            "checks" | "toolResults" => column.kind = Kind::Json,
            _ => {}
        }
        column
    }

    /// Takes the spelling of each step, and the kind, from the schema and the checks.
    fn follow(&mut self, Fields { schema, read, .. }: &Fields) {
        let root = schema.as_ref().unwrap_or(&Value::Null);
        let (mut schemas, mut is_required) = (alternatives(root, root, 0), false);
        for depth in 1..self.path.len() {
            let (before, step) = (&self.path[1..depth], &self.path[depth]);
            let of_checks = read.iter().filter_map(|path| path.steps().strip_prefix(before)?.first());
            let properties = schemas.iter().filter_map(|schema| schema["properties"].as_object());
            let names: Vec<&str> = properties.flat_map(|all| all.keys()).chain(of_checks).map(String::as_str).collect();
            let same = names
                .iter()
                .find(|name| *name == step)
                .or_else(|| names.iter().find(|name| plain(name) == plain(step)));
            if let Some(meant) = nearest(step, names.iter().copied()).filter(|_| same.is_none()) {
                self.slip = Some(format!("{}.{meant}", self.path[..depth].join(".")));
            }
            let step = same.map_or(step.clone(), |name| (*name).to_owned());
            let is = |name: &str| schemas.iter().any(|schema| types_of(schema).any(|found| found == name));
            self.lists.extend((is("array") && !is("object")).then_some(depth));
            let requires =
                |schema: &&Value| schema["required"].as_array().is_some_and(|keys| keys.iter().any(|key| *key == step));
            is_required = depth == 1 && schemas.iter().any(requires);
            schemas = schemas.iter().flat_map(|schema| alternatives(below(schema, &step), root, 0)).take(100).collect();
            self.path[depth] = step;
        }
        let types: Vec<&str> = schemas.iter().flat_map(|schema| types_of(schema)).collect();
        let kinds = [
            ("string", Kind::Text),
            ("number", Kind::Number),
            ("integer", Kind::Number),
            ("boolean", Kind::Boolean),
            ("object", Kind::Json),
            ("array", Kind::Json),
        ];
        self.kind = kinds.into_iter().find(|(name, _)| types.contains(name)).map_or(Kind::Loose, |(_, kind)| kind);
        let is_in_list = self.path.iter().any(|step| step.parse::<usize>().is_ok());
        self.blank = match types.contains(&"null") && !is_in_list {
            true => Some(Value::Null),
            false => (is_required && self.kind == Kind::Text).then(|| "".into()),
        };
    }
}

fn below<'a>(schema: &'a Value, step: &str) -> &'a Value {
    let places = match step.parse::<usize>() {
        Ok(index) => [&schema["properties"][step], &schema["prefixItems"][index], &schema["items"]],
        Err(_) => [&schema["properties"][step], &schema["additionalProperties"], &Value::Null],
    };
    places.into_iter().find(|place| place.is_object()).unwrap_or(&Value::Null)
}

/// A schema, and those that it refers to or offers a choice of.
fn alternatives<'a>(schema: &'a Value, root: &'a Value, depth: usize) -> Vec<&'a Value> {
    let target = schema["$ref"].as_str().and_then(|pointer| root.pointer(pointer.strip_prefix('#')?));
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    let inner = listed.chain(target).filter(|_| depth < 4).flat_map(|inner| alternatives(inner, root, depth + 1));
    [schema].into_iter().chain(inner).take(100).collect()
}

fn types_of(schema: &Value) -> impl Iterator<Item = &str> {
    let named = schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]).filter_map(Value::as_str);
    let shown = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")).map(|value| match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) | Value::Object(_) => "object",
    });
    named.chain(shown)
}
