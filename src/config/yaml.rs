//! Reads YAML into a [`Document`], within a budget that no alias can get round.

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{ExternalMessageSource, Location, Spanned};

use super::document::{Document, Node, Shape};
use crate::error::Problem;
use crate::files::{TextFile, line_of};
use crate::stack::with_stack;
use crate::text::{clip, count};

/// Counted with every alias expanded.
const MAX_NODES: usize = 50_000;
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;

/// Without optimizations the parser takes some 35 KiB for each level, which is more than a worker thread has.
const STACK_BYTES: usize = 16 << 20;

impl Document {
    pub(crate) fn parse_yaml(file: TextFile) -> Result<Self, Problem> {
        Self::parse_yaml_up_to(file, MAX_NODES)
    }

    pub(crate) fn parse_yaml_up_to(file: TextFile, max_nodes: usize) -> Result<Self, Problem> {
        let path = file.path.clone();
        with_stack(STACK_BYTES, || Self::parse_yaml_here(file, max_nodes))
            .map_err(|cause| Problem::io("parse", &path, &cause))?
    }

    /// A warning where YAML has cut a text short, as it does `order #123`, among or below these values.
    pub(crate) fn text_cut_by_comment<'a>(&self, values: impl IntoIterator<Item = &'a Node>) -> Option<Problem> {
        let text = &self.file.text;
        let mut cuts = Vec::new();
        let mut pending = Vec::from_iter(values);
        while let Some(node) = pending.pop() {
            match &node.shape {
                Shape::List(items) => pending.extend(items),
                Shape::Object(fields) => pending.extend(fields.iter().map(|(_, node)| node)),
                _ => cuts.extend(cut_after(node, text)),
            }
        }
        let first = *cuts.iter().min()?;
        let lost = text[first..].lines().next().unwrap_or_default().trim();
        let others = if cuts.len() > 1 {
            format!(" (and {} like it)", count(cuts.len() - 1, "later text"))
        } else {
            String::new()
        };
        let message = format!("YAML takes `{}` for a comment, and leaves it out of the text{others}", clip(lost, 60));
        let problem = Problem::new(message).at(&self.file.path, line_of(text, first));
        Some(problem.hint("put the text in quotes, or a space after the `#` of a real comment"))
    }

    fn parse_yaml_here(file: TextFile, max_nodes: usize) -> Result<Self, Problem> {
        let options = serde_saphyr::options! {
            // Otherwise `no` and `on` in a list of a user's replies would be booleans.
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            with_snippet: false,
            budget: serde_saphyr::budget! { max_nodes: max_nodes, max_events: 2 * max_nodes, max_total_scalar_bytes: MAX_TEXT_BYTES, max_depth: MAX_DEPTH },
        };
        match serde_saphyr::from_str_with_options::<Spanned<Yaml>>(&file.text, options) {
            Ok(Spanned { value: Yaml(Shape::Scalar(Value::Null)), .. }) => {
                Err(Problem::new("the file is empty").in_file(&file.path).hint("write what it is to hold"))
            }
            Ok(root) => Ok(Self { root: node(root.referenced, root), file }),
            Err(error) => {
                let line = error.location().map_or(1, |place| place.line() as usize);
                let problem = if error.budget_breach().is_some() || is_too_deep_for_the_scanner(&error) {
                    Problem::new("with its aliases expanded, this is larger or deeper than the limit").hint(format!(
                        "keep it to {max_nodes} values, {MAX_DEPTH} levels and {} MiB",
                        MAX_TEXT_BYTES >> 20
                    ))
                } else {
                    let cause = error.to_string();
                    let cause = cause.split(" at line ").next().unwrap_or_default();
                    Problem::new(format!("this is not valid YAML: {}", clip(cause, 200)))
                        .hint("indent with spaces, and put quotes around text that has `: `, `#` or `${`")
                };
                Err(problem.at(&file.path, line))
            }
        }
    }
}

/// The scanner looks ahead over nested brackets, so it can meet a limit of its own before ours.
fn is_too_deep_for_the_scanner(error: &serde_saphyr::Error) -> bool {
    let serde_saphyr::Error::ExternalMessage { source, .. } = error else { return false };
    matches!(&**source, ExternalMessageSource::Parser(cause) if matches!(cause.kind(), ErrorKind::RecursionLimitExceeded))
}

/// Where a comment starts that looks like a part of this value: after one space, and with none after its `#`.
fn cut_after(node: &Node, text: &str) -> Option<usize> {
    let end = match &node.shape {
        // A text in quotes or in a block does not end in the file as its value does.
        Shape::Scalar(Value::String(value)) => {
            let last_word = value.rsplit(' ').next().filter(|word| !word.is_empty())?;
            text.get(..node.span.end)?.ends_with(last_word).then_some(node.span.end)?
        }
        // All of the text is lost in `color: #fff`.
        Shape::Scalar(Value::Null) => {
            let after_key = text.get(node.span.start..)?.trim_start_matches(|c: char| c != ':' && c != '\n');
            text.len() - after_key.strip_prefix(':')?.len()
        }
        _ => return None,
    };
    let comment = text[end..].strip_prefix(" #")?;
    comment.starts_with(|c: char| !c.is_whitespace() && c != '#').then_some(end)
}

struct Yaml(Shape);

/// The span of a node starts at `place`. Only that of a text goes on to the end of its value.
fn node(place: Location, Spanned { value: Yaml(shape), referenced, .. }: Spanned<Yaml>) -> Node {
    let start = place.span().byte_offset().unwrap_or(0) as usize;
    let value = referenced.span();
    let end = match shape {
        Shape::Scalar(Value::String(_)) => value.byte_offset().unwrap_or(0) + value.byte_len().unwrap_or(0),
        _ => 0,
    };
    Node { span: start..(end as usize).max(start + 1), shape }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Shapes).map(Self)
    }
}

struct Shapes;

macro_rules! scalars {
    ($($visit:ident: $kind:ty),*) => {$(
        fn $visit<E: Error>(self, value: $kind) -> Result<Shape, E> {
            Ok(Shape::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for Shapes {
    type Value = Shape;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a value that JSON has too")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: Error>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        let items = std::iter::from_fn(|| items.next_element::<Spanned<Yaml>>().transpose());
        items.map(|item| item.map(|item| node(item.referenced, item))).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Shape, A::Error> {
        let fields = std::iter::from_fn(|| fields.next_entry::<Spanned<String>, Spanned<Yaml>>().transpose());
        // A nested block starts on the line after its key, and the key's line is the one to name.
        let field = |(key, value): (Spanned<String>, Spanned<Yaml>)| (key.value, node(key.referenced, value));
        fields.map(|entry| entry.map(field)).collect::<Result<_, _>>().map(Shape::Object)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn parse(text: &str) -> Result<Document, Problem> {
        Document::parse_yaml(TextFile::new(Path::new("a.yaml"), text.to_owned()))
    }

    /// A test runs on a thread with a small stack, as a request to the server does.
    #[test]
    fn deep_nesting_is_read_or_refused_on_any_thread() {
        assert!(parse(&format!("{}1{}", "{a: ".repeat(MAX_DEPTH - 1), "}".repeat(MAX_DEPTH - 1))).is_ok());
        let aliases: String = (1..200).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
        for text in ["[".repeat(100_000), "{a: ".repeat(100_000), "- ".repeat(100_000), format!("a0: &a0 1\n{aliases}")]
        {
            let problem = parse(&text).err().unwrap();
            assert!(problem.message.contains("deeper than the limit"), "{problem}");
        }
    }

    #[test]
    fn a_cut_text_is_told_from_a_comment() {
        let rows = [
            ("a: Where is order #123?", Some(1)),
            ("é: ok\r\nb:\r\n  - é\r\n  - Größe #4\r\n", Some(4)),
            ("a:\n  two lines of\n  text #tag\n", Some(3)),
            ("a: 1\ncolor: #fff\n", Some(2)),
            ("a: text # a comment\nb: text  #aligned\nc: text #\n#d: old\n", None),
            ("a: \"order #123\" #note\nb: 'x' #note\nc: 5 #note\nd: C#7\n", None),
            ("a: | #note\n  order #123\nb: >-\n  order #4\nc: #note\n  d: 1\n", None),
        ];
        for (text, line) in rows {
            let document = parse(text).unwrap();
            assert_eq!(document.text_cut_by_comment([&document.root]).and_then(|warning| warning.line), line, "{text}");
        }
    }
}
