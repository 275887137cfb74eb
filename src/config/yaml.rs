//! Reads YAML into a [`Document`], within a budget that no alias can get round.

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Location, Spanned};

use super::document::{Document, Node, Shape};
use crate::error::Problem;
use crate::files::TextFile;
use crate::text::clip;

/// Counted with every alias expanded.
const MAX_NODES: usize = 50_000;
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;

impl Document {
    pub(crate) fn parse_yaml(file: TextFile) -> Result<Self, Problem> {
        Self::parse_yaml_up_to(file, MAX_NODES)
    }

    pub(crate) fn parse_yaml_up_to(file: TextFile, max_nodes: usize) -> Result<Self, Problem> {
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
            Ok(root) => Ok(Self { root: node(root.value, root.referenced), file }),
            Err(error) => {
                let line = error.location().map_or(1, |place| place.line() as usize);
                let problem = match error.budget_breach() {
                    Some(_) => Problem::new("with its aliases expanded, this is larger or deeper than the limit").hint(
                        format!("keep it to {max_nodes} values, {MAX_DEPTH} levels and {} MiB", MAX_TEXT_BYTES >> 20),
                    ),
                    None => {
                        let cause = error.to_string();
                        let cause = cause.split(" at line ").next().unwrap_or_default();
                        Problem::new(format!("this is not valid YAML: {}", clip(cause, 200)))
                            .hint("indent with spaces, and put quotes around text that has `: `, `#` or `${`")
                    }
                };
                Err(problem.at(&file.path, line))
            }
        }
    }
}

struct Yaml(Shape);

fn node(Yaml(shape): Yaml, place: Location) -> Node {
    let start = place.span().byte_offset().unwrap_or(0) as usize;
    Node { span: start..start + 1, shape }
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
        items.map(|item| item.map(|item| node(item.value, item.referenced))).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Shape, A::Error> {
        let fields = std::iter::from_fn(|| fields.next_entry::<Spanned<String>, Yaml>().transpose());
        // A nested block starts on the line after its key, and the key's line is the one to name.
        let field = |(key, value): (Spanned<String>, Yaml)| (key.value, node(value, key.referenced));
        fields.map(|entry| entry.map(field)).collect::<Result<_, _>>().map(Shape::Object)
    }
}
