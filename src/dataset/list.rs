//! A list of cases in JSON or YAML, at the top of the file or under `cases`.

use serde_json::Value;

use super::format::Format;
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
}

impl List {
    pub(super) fn parse(file: TextFile, format: Format) -> Result<Self, Problem> {
        let is_blank = file.text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'));
        let document = match format {
            _ if is_blank => Document { file, root: Node { span: 0..0, shape: Shape::List(Vec::new()) } },
            Format::Yaml => Document::parse_yaml_up_to(file, MAX_YAML_NODES)?,
            _ => Document::parse_json(file)?,
        };
        let this = Self { document, format };
        match this.node().shape {
            Shape::List(_) => Ok(this),
            _ => Err(this
                .document
                .problem_at(this.node(), "this is not a list of cases")
                .hint("put the cases in a list, at the top of the file or under `cases`")),
        }
    }

    pub(super) fn node(&self) -> &Node {
        self.document.root.child("cases").unwrap_or(&self.document.root)
    }

    pub(super) fn items(&self) -> &[Node] {
        if let Shape::List(items) = &self.node().shape { items } else { &[] }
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
        let tested = ["input", "expected", "checks", "toolResults"];
        let values = self.items().iter().flat_map(|item| tested.into_iter().filter_map(|key| item.child(key)));
        let warning = if self.format == Format::Yaml { self.document.text_cut_by_comment(values) } else { None };
        Contents { rows, warnings: Vec::from_iter(warning) }
    }
}
