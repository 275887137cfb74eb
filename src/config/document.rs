//! A file of settings as a tree that knows where each value stands, so that a mistake gets its line
//! and an edit leaves the rest of the text alone.

use std::ops::Range;
use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::Value;

use crate::error::Problem;
use crate::files::{TextFile, line_of};
use crate::json;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The value's bytes in the file. Empty where a program computed it.
    pub(crate) span: Range<usize>,
    pub(crate) shape: Shape,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Scalar(Value),
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
    /// Only running the file would tell.
    Computed,
}

impl Node {
    /// The tree of a computed value, with the places of the parts that `written` spells out.
    pub(crate) fn of(value: Value, written: Option<&Node>) -> Self {
        let below = |step: &str| written.and_then(|node| node.child(step));
        let shape = match value {
            Value::Array(items) => {
                // A spread or a filter would shift the items.
                let aligned =
                    matches!(written, Some(Node { shape: Shape::List(list), .. }) if list.len() == items.len());
                let item =
                    |(index, item): (usize, Value)| Self::of(item, below(&index.to_string()).filter(|_| aligned));
                Shape::List(items.into_iter().enumerate().map(item).collect())
            }
            Value::Object(fields) => Shape::Object(
                fields.into_iter().map(|(key, value)| (key.clone(), Self::of(value, below(&key)))).collect(),
            ),
            scalar => Shape::Scalar(scalar),
        };
        Self { span: written.map_or(0..0, |node| node.span.clone()), shape }
    }

    /// The value, unless a part of it is computed.
    pub(crate) fn value(&self) -> Option<Value> {
        match &self.shape {
            Shape::Scalar(value) => Some(value.clone()),
            Shape::List(items) => items.iter().map(Self::value).collect(),
            Shape::Object(fields) => fields.iter().map(|(key, node)| Some((key.clone(), node.value()?))).collect(),
            Shape::Computed => None,
        }
    }

    /// How many lists and objects lie around its innermost value.
    pub(super) fn depth(&self) -> usize {
        match &self.shape {
            Shape::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Shape::Object(fields) => 1 + fields.iter().map(|(_, node)| node.depth()).max().unwrap_or(0),
            Shape::Scalar(_) | Shape::Computed => 0,
        }
    }

    pub(crate) fn child(&self, step: &str) -> Option<&Self> {
        match &self.shape {
            Shape::List(items) => items.get(step.parse::<usize>().ok()?),
            Shape::Object(fields) => fields.iter().rfind(|(key, _)| key == step).map(|(_, node)| node),
            _ => None,
        }
    }

    /// The value at `path`, to be changed.
    pub(crate) fn descend(&mut self, path: &[String]) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, step| match &mut node.shape {
            Shape::List(items) => items.get_mut(step.parse::<usize>().ok()?),
            Shape::Object(fields) => fields.iter_mut().rfind(|(key, _)| key == step).map(|(_, node)| node),
            _ => None,
        })
    }

    /// Takes out the value at `path`.
    pub(crate) fn remove(&mut self, path: &[String]) -> Option<Self> {
        let (step, parent) = path.split_last()?;
        match &mut self.descend(parent)?.shape {
            Shape::List(items) => {
                step.parse().ok().filter(|index| *index < items.len()).map(|index| items.remove(index))
            }
            Shape::Object(fields) => {
                fields.iter().rposition(|(key, _)| key == step).map(|index| fields.remove(index).1)
            }
            _ => None,
        }
    }
}

pub(crate) struct Document {
    pub(crate) file: TextFile,
    pub(crate) root: Node,
}

impl Document {
    pub(crate) fn read_json(path: &Path) -> Result<Self, Problem> {
        Self::parse_json(TextFile::read(path)?)
    }

    /// Parses JSON, which may have comments and trailing commas.
    pub(crate) fn parse_json(file: TextFile) -> Result<Self, Problem> {
        let invalid = |line: usize, cause: &dyn std::fmt::Display| {
            Problem::new(format!("this is not valid JSON: {cause}")).at(&file.path, line)
        };
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let parsed =
            jsonc_parser::parse_to_ast(&file.text, &CollectOptions::default(), &options).map_err(
                |error| match error.kind() {
                    ParseErrorKind::NestingDepthExceeded => invalid(error.line_display(), &json::ParseError::TooDeep),
                    cause => invalid(error.line_display(), cause).hint("look for a missing comma, quote or bracket"),
                },
            )?;
        let Some(value) = parsed.value else {
            return Err(Problem::new("the file is empty").in_file(&file.path).hint("write a JSON object in it"));
        };
        let root = from_json(&value, 0).map_err(|(offset, cause)| invalid(line_of(&file.text, offset), &cause))?;
        Ok(Self { file, root })
    }

    /// A problem at the line of `path`, or of as much of it as the file spells out.
    pub(crate) fn problem(&self, path: &[impl AsRef<str>], message: impl Into<String>) -> Problem {
        let mut steps = path.iter();
        let nodes = std::iter::successors(Some(&self.root), |node| node.child(steps.next()?.as_ref()));
        match nodes.filter(|node| !node.span.is_empty()).last() {
            Some(node) => self.problem_at(node, message),
            None => Problem::new(message).in_file(&self.file.path),
        }
    }

    pub(crate) fn problem_at(&self, node: &Node, message: impl Into<String>) -> Problem {
        Problem::new(message).at(&self.file.path, line_of(&self.file.text, node.span.start))
    }

    /// The file's text with one more item in the list at a top-level key, laid out like the others.
    /// `None` where the file does not spell that list out.
    pub(crate) fn with_item(&self, key: &str, item: &str) -> Option<String> {
        let Node { span, shape: Shape::List(items) } = self.root.child(key)? else { return None };
        let text = &self.file.text;
        let newline = self.file.newline();
        let line_start = |offset: usize| text[..offset].rfind('\n').map_or(0, |end| end + 1);
        let indent_at = |offset: usize| {
            let line = &text[line_start(offset)..offset];
            &line[..line.len() - line.trim_start().len()]
        };
        let indented = |indent: &str| item.replace('\n', &format!("{newline}{indent}"));
        let closing = span.end.checked_sub(1).filter(|&end| text[end..].starts_with(']'))?;
        let Some(last) = items.last() else {
            return Some(format!("{}{}{}", &text[..closing], indented(indent_at(span.start)), &text[closing..]));
        };
        let indent = indent_at(last.span.start);
        let before = &text[..last.span.end];
        let gap = &text[last.span.end..closing];
        let after = &text[closing..];
        let has_trailing_comma = gap.trim_start().starts_with(',');
        let (between, trailing) = if has_trailing_comma { ("", ",") } else { (",", "") };
        let item = indented(indent);
        // A comment after the last item stays with it.
        let (comments, space) = gap.split_at(gap.trim_end().len());
        let separator = if space.contains('\n') { format!("{newline}{indent}") } else { " ".to_owned() };
        Some(format!("{before}{between}{comments}{separator}{item}{trailing}{space}{after}"))
    }
}

pub(crate) fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json") || end.eq_ignore_ascii_case("jsonc"))
}

fn from_json(value: &ast::Value, depth: usize) -> Result<Node, (usize, json::ParseError)> {
    if depth > json::MAX_DEPTH {
        return Err((value.start(), json::ParseError::TooDeep));
    }
    let shape = match value {
        ast::Value::StringLit(text) => Shape::Scalar(text.value.as_ref().into()),
        ast::Value::NumberLit(number) => {
            Shape::Scalar(json::parse(number.value).map_err(|cause| (value.start(), cause))?)
        }
        ast::Value::BooleanLit(flag) => Shape::Scalar(flag.value.into()),
        ast::Value::NullKeyword(_) => Shape::Scalar(Value::Null),
        ast::Value::Array(list) => {
            Shape::List(list.elements.iter().map(|item| from_json(item, depth + 1)).collect::<Result<_, _>>()?)
        }
        ast::Value::Object(object) => {
            let field =
                |field: &ast::ObjectProp| Ok((field.name.as_str().to_owned(), from_json(&field.value, depth + 1)?));
            Shape::Object(object.properties.iter().map(field).collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { span: value.start()..value.end(), shape })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn parse(text: &str) -> Result<Document, Problem> {
        Document::parse_json(TextFile::new(Path::new("a.json"), text.to_owned()))
    }

    #[test]
    fn an_item_is_laid_out_like_the_others() {
        let rows = [
            (r#"{"a": []}"#, r#"{"a": [2]}"#),
            (r#"{"a": [1]}"#, r#"{"a": [1, 2]}"#),
            ("{\"a\": [\r\n\t1\r\n]}", "{\"a\": [\r\n\t1,\r\n\t2\r\n]}"),
            ("{\"a\": [\n  1, // one\n]}", "{\"a\": [\n  1, // one\n  2,\n]}"),
            ("{\"a\": [\n  1 // one\n]}", "{\"a\": [\n  1, // one\n  2\n]}"),
        ];
        for (before, after) in rows {
            assert_eq!(parse(before).unwrap().with_item("a", "2").unwrap(), after);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_parses_as_json_has_the_same_value(text in r#"[\[\]{}",:0-9a \né-]{0,12}"#) {
            let ours = parse(&text).ok().and_then(|document| document.root.value());
            if let Ok(theirs) = json::parse(&text) {
                prop_assert_eq!(ours, Some(theirs));
            }
        }
    }
}
