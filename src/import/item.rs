//! A value from one of promptfoo's files, with the place of each of its parts.

use std::path::Path;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::config::document::{Document, Node, Shape};
use crate::error::Problem;
use crate::files::TextFile;
use crate::json;

/// For one file, with its aliases and references expanded.
const MAX_VALUES: usize = 1_000_000;

#[derive(Clone, Debug)]
pub(super) struct Place {
    file: Rc<Path>,
    line: usize,
}

impl Place {
    pub(super) fn new(file: &Path, line: usize) -> Self {
        Self { file: file.into(), line }
    }

    pub(super) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(&self.file, self.line)
    }

    /// As in `tests.yaml:12`.
    pub(super) fn label(&self) -> String {
        format!("{}:{}", crate::error::shown(&self.file).display(), self.line)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    pub(super) place: Place,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Scalar(Value),
    List(Vec<Item>),
    Object(Vec<(String, Item)>),
}

impl Item {
    /// The first of its keys that looks like a slip for one of these. promptfoo passes over it without a word, so what
    /// its author meant to test has never been tested.
    pub(super) fn misspelt_key(&self, known: &[&str]) -> Option<Problem> {
        const SHORTEST_KEY: usize = 5;
        let is_a_slip = |key: &str, meant: &str| key.starts_with(meant) || strsim::damerau_levenshtein(key, meant) <= 1;
        let mut unknown = self.fields().iter().filter(|(key, _)| key.len() >= SHORTEST_KEY && !known.contains(&&**key));
        unknown.find_map(|(key, item)| {
            let meant = known.iter().find(|meant| meant.len() >= SHORTEST_KEY && is_a_slip(key, meant))?;
            let problem = item.problem(format!("promptfoo has no key `{}` here", crate::text::clip(key, 40)));
            Some(problem.hint(format!("did you mean `{meant}`?")))
        })
    }

    /// Reads JSON, JSON Lines or YAML, by the file's ending.
    pub(super) fn read(path: &Path) -> Result<Self, Problem> {
        let file = TextFile::read(path)?;
        if path.extension().is_some_and(|ending| ending == "jsonl") {
            return Self::of_json_lines(&file);
        }
        let document = match crate::config::is_json(path) {
            true => Document::parse_json(file)?,
            false => Document::parse_yaml_up_to(file, MAX_VALUES)?,
        };
        let line_ends = memchr::memchr_iter(b'\n', document.file.text.as_bytes()).collect();
        let mut reader = TreeReader { root: &document.root, file: path.into(), line_ends, values_left: MAX_VALUES };
        reader.item_of(&document.root, 0)
    }

    fn of_json_lines(file: &TextFile) -> Result<Self, Problem> {
        let mut items = Vec::new();
        for (index, line) in file.text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let place = Place::new(&file.path, index + 1);
            let value = json::parse(line).map_err(|cause| place.problem(format!("this is not valid JSON: {cause}")))?;
            items.push(Self::of(value, &place));
        }
        Ok(Self { place: Place::new(&file.path, 1), content: Content::List(items) })
    }

    /// A value whose parts all have one place.
    pub(super) fn of(value: Value, place: &Place) -> Self {
        let content = match value {
            Value::Array(items) => Content::List(items.into_iter().map(|item| Self::of(item, place)).collect()),
            Value::Object(fields) => {
                Content::Object(fields.into_iter().map(|(key, field)| (key, Self::of(field, place))).collect())
            }
            scalar => Content::Scalar(scalar),
        };
        Self { place: place.clone(), content }
    }

    pub(super) fn value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::value).collect(),
            Content::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), field.value())).collect(),
        }
    }

    /// `what` names the value in a message.
    pub(super) fn typed<T: DeserializeOwned>(&self, what: &str) -> Result<T, Problem> {
        serde_json::from_value(self.value()).map_err(|cause| self.problem(format!("{what} is malformed: {cause}")))
    }

    pub(super) fn problem(&self, message: impl Into<String>) -> Problem {
        self.place.problem(message)
    }

    /// A key whose value is null counts as missing.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let (_, field) = self.fields().iter().rfind(|(name, _)| name == key)?;
        (!matches!(field.content, Content::Scalar(Value::Null))).then_some(field)
    }

    pub(super) fn text(&self) -> Option<&str> {
        if let Content::Scalar(value) = &self.content { value.as_str() } else { None }
    }

    pub(super) fn text_at(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    pub(super) fn is_object(&self) -> bool {
        matches!(self.content, Content::Object(_))
    }

    pub(super) fn fields(&self) -> &[(String, Self)] {
        if let Content::Object(fields) = &self.content { fields } else { &[] }
    }

    /// The items of a list, or else the value itself.
    pub(super) fn one_or_more(&self) -> &[Self] {
        if let Content::List(items) = &self.content { items } else { std::slice::from_ref(self) }
    }
}

struct TreeReader<'a> {
    root: &'a Node,
    file: Rc<Path>,
    line_ends: Vec<usize>,
    values_left: usize,
}

impl<'a> TreeReader<'a> {
    fn item_of(&mut self, node: &'a Node, depth: usize) -> Result<Item, Problem> {
        let line = 1 + self.line_ends.partition_point(|end| *end < node.span.start);
        let place = Place { file: Rc::clone(&self.file), line };
        if depth > json::MAX_DEPTH || self.values_left == 0 {
            let problem = place.problem("with each `$ref` expanded, this is larger or deeper than the limit");
            return Err(problem.hint("look for a `$ref` that leads back to itself"));
        }
        self.values_left -= 1;
        if let Some(target) = self.target_of(node) {
            return self.item_of(target, depth + 1);
        }
        let content = match &node.shape {
            Shape::List(items) => {
                Content::List(items.iter().map(|item| self.item_of(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            Shape::Object(fields) => {
                let fields = fields.iter().map(|(key, field)| Ok((key.clone(), self.item_of(field, depth + 1)?)));
                Content::Object(fields.collect::<Result<_, Problem>>()?)
            }
            Shape::Scalar(value) => Content::Scalar(value.clone()),
            Shape::Computed => Content::Scalar(Value::Null),
        };
        Ok(Item { place, content })
    }

    /// What `{$ref: "#/…"}` stands for. One that leads nowhere in the file is a JSON Schema's own, and stays.
    fn target_of(&self, node: &Node) -> Option<&'a Node> {
        let Shape::Scalar(Value::String(pointer)) = &node.child("$ref")?.shape else { return None };
        let mut steps = pointer.strip_prefix("#/")?.split('/');
        steps.try_fold(self.root, |holder, step| holder.child(&step.replace("~1", "/").replace("~0", "~")))
    }
}
