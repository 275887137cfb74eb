//! A list of cases in JSON or YAML, at the top of the file or under `cases`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::columns::Fields;
use super::format::Format;
use super::own_names::OwnNames;
use super::row::{Contents, Row};
use crate::config::document::{Document, Node, Shape};
use crate::error::{Diagnostics, Problem};
use crate::files::TextFile;
use crate::json;

/// Counted with every alias expanded.
const MAX_YAML_NODES: usize = 2_000_000;

pub(super) struct List {
    pub(super) document: Document,
    format: Format,
    /// The top-level key that holds the list, unless the file is the list.
    key: String,
    /// The keys whose values are sent or checked.
    tested: Vec<String>,
}

impl List {
    pub(super) fn parse(file: TextFile, format: Format, fields: &Fields) -> Result<Self, Problem> {
        let own_names = fields.given_names();
        let is_blank = file.text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'));
        let document = match format {
            _ if is_blank => Document { file, root: Node { span: 0..0, shape: Shape::List(Vec::new()) } },
            Format::Yaml => Document::parse_yaml_up_to(file, MAX_YAML_NODES)?,
            _ => Document::parse_json(file)?,
        };
        let key = own_names.and_then(|own_names| key_of_list(&document.root, own_names)).unwrap_or("cases").to_owned();
        let named = own_names.iter().flat_map(|own_names| &own_names.named).map(|column| column.name.as_str());
        let tested = ["input", "messages", "expected", "checks", "toolResults"].into_iter().chain(named);
        let tested: BTreeSet<&str> = tested.collect();
        let this = Self { document, format, key, tested: tested.into_iter().map(str::to_owned).collect() };
        match this.node().shape {
            Shape::List(_) => Ok(this),
            // A log of one conversation is one object, and so is an export that wraps its rows.
            Shape::Object(_) if fields.may_be_an_export() => Ok(this),
            _ => Err(this
                .document
                .problem_at(this.node(), "this is not a list of cases")
                .hint("put the cases in a list, at the top of the file or under `cases`")),
        }
    }

    pub(super) fn node(&self) -> &Node {
        self.document.root.child(&self.key).unwrap_or(&self.document.root)
    }

    pub(super) fn items(&self) -> &[Node] {
        if let Shape::List(items) = &self.node().shape { items } else { std::slice::from_ref(self.node()) }
    }

    pub(super) fn contents(&self) -> Contents {
        let TextFile { path, text, .. } = &self.document.file;
        let ends: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let row = |item: &Node| {
            let (line, mut found) = (1 + ends.partition_point(|end| *end < item.span.start), Diagnostics::default());
            self.document.note_repeated_keys(item, &mut found);
            match (found.errors.pop(), item.value().unwrap_or_default()) {
                (Some(repeated), _) => Err(repeated),
                (None, Value::Object(fields)) => Ok(Row { line, fields }),
                (None, other) => {
                    let problem = Problem::new(format!("this item is {}, not a case", json::kind(&other)));
                    Err(problem.at(path, line).hint("give it a `caseId`, an `input` and an `expected`"))
                }
            }
        };
        let rows = self.items().iter().map(row).collect();
        // Elsewhere in a case, a comment takes nothing from what is sent or checked.
        let values = self.items().iter().flat_map(|item| self.tested.iter().filter_map(|key| item.child(key)));
        let warning = if self.format == Format::Yaml { self.document.text_cut_by_comment(values) } else { None };
        Contents { rows, warnings: Vec::from_iter(warning) }
    }
}

/// Other people's files keep the list under a key of their own, such as `examples` or `data`.
fn key_of_list<'a>(root: &'a Node, own_names: &OwnNames) -> Option<&'a str> {
    let Shape::Object(fields) = &root.shape else { return None };
    let first_object = |node: &Node| match (&node.shape, node.child("0").and_then(Node::value)) {
        (Shape::List(_), Some(Value::Object(first))) => Some(first),
        _ => None,
    };
    let lists: Vec<_> = fields.iter().filter_map(|(key, node)| Some((key.as_str(), first_object(node)?))).collect();
    let with_inputs: Vec<_> = lists.iter().filter(|(_, first)| own_names.finds_input_in(first)).collect();
    match (&with_inputs[..], &lists[..]) {
        ([(key, _)], _) | ([], [(key, _)]) => Some(key),
        // To choose between `train` and `test` would be a guess.
        _ => None,
    }
}
