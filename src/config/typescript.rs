//! Reads as much of a TypeScript config as can be known without running it.

use std::collections::HashMap;

use oxc_ast::ast::{
    Declaration, Expression, ObjectPropertyKind, Program, PropertyKind, Statement, UnaryOperator, VariableDeclaration,
};
use oxc_span::{GetSpan, SourceType, Span};
use serde_json::Value;

use super::document::{Node, Shape};
use super::script;
use crate::error::Problem;
use crate::files::TextFile;
use crate::json;

/// Constants that repeat each other could otherwise make a small file a huge tree.
const MAX_NODES: usize = 1_000_000;

pub(super) struct Outline {
    /// The default export.
    pub(super) root: Node,
    /// Whether running the file could give nothing else.
    pub(super) is_whole: bool,
}

pub(super) fn outline(file: &TextFile) -> Result<Outline, Problem> {
    script::with_syntax_tree(file, SourceType::ts().with_module(true), |program| {
        let outline = outline_of(program);
        // Constants that hold each other nest more deeply than the brackets of any one of them.
        if outline.root.depth() > json::MAX_DEPTH {
            return Err(Problem::new(json::ParseError::TooDeep.to_string()).in_file(&file.path));
        }
        Ok(outline)
    })?
}

fn outline_of(program: &Program) -> Outline {
    let mut reader = Reader { constants: HashMap::new(), nodes: 0, is_whole: true };
    let mut root = None;
    for statement in &program.body {
        match statement {
            Statement::VariableDeclaration(declaration) => reader.declare(declaration),
            Statement::ExportDeclaration(export) => match &export.declaration {
                Declaration::VariableDeclaration(declaration) => reader.declare(declaration),
                other => reader.is_whole &= other.is_type(),
            },
            Statement::ExportDefaultDeclaration(export) => {
                root = export.declaration.as_expression().map(|value| reader.read(value));
            }
            // A name that is imported and used is unknown to the reader, which is noted there.
            Statement::ImportDeclaration(import) => reader.is_whole &= import.specifiers.is_some(),
            Statement::TSTypeAliasDeclaration(_)
            | Statement::TSInterfaceDeclaration(_)
            | Statement::EmptyStatement(_) => {}
            _ => reader.is_whole = false,
        }
    }
    let root = root.unwrap_or_else(|| reader.computed(Span::default()));
    Outline { root, is_whole: reader.is_whole }
}

struct Reader<'a> {
    /// Each constant's value, and the number of nodes in it.
    constants: HashMap<&'a str, (Node, usize)>,
    nodes: usize,
    is_whole: bool,
}

impl<'a> Reader<'a> {
    fn declare(&mut self, declaration: &VariableDeclaration<'a>) {
        for declarator in &declaration.declarations {
            match (declarator.id.get_identifier_name(), &declarator.init) {
                (Some(name), Some(value)) => {
                    let before = self.nodes;
                    let node = self.read(value);
                    self.constants.insert(name.as_str(), (node, self.nodes - before));
                }
                _ => self.is_whole &= declaration.declare,
            }
        }
    }

    fn computed(&mut self, span: Span) -> Node {
        self.is_whole = false;
        node(span, Shape::Computed)
    }

    fn read(&mut self, expression: &Expression<'a>) -> Node {
        self.nodes += 1;
        let inner = expression.get_inner_expression();
        let shape = match inner {
            Expression::Identifier(name) => match self.constants.get(name.name.as_str()) {
                Some((constant, size)) if self.nodes + size < MAX_NODES => {
                    self.nodes += size;
                    return constant.clone();
                }
                _ => None,
            },
            // A helper such as `defineConfig({…})`: its argument still shows where things stand.
            Expression::CallExpression(call) if call.callee.is_identifier_reference() && call.arguments.len() == 1 => {
                self.is_whole = false;
                match call.arguments[0].as_expression() {
                    Some(argument @ Expression::ObjectExpression(_)) => return self.read(argument),
                    _ => None,
                }
            }
            Expression::ArrayExpression(list) => {
                let items = list.elements.iter().map(|element| {
                    let item = match element.as_expression() {
                        Some(item) => self.read(item),
                        None => self.computed(element.span()),
                    };
                    // An edit goes after the item as it is written here, not after a constant's value.
                    node(element.span(), item.shape)
                });
                Some(Shape::List(items.collect()))
            }
            Expression::ObjectExpression(object) => {
                Some(Shape::Object(object.properties.iter().filter_map(|property| self.field(property)).collect()))
            }
            other => scalar(other).map(Shape::Scalar),
        };
        shape.map_or_else(|| self.computed(inner.span()), |shape| node(inner.span(), shape))
    }

    fn field(&mut self, property: &ObjectPropertyKind<'a>) -> Option<(String, Node)> {
        let plain = property.as_property().filter(|field| field.kind == PropertyKind::Init && !field.computed);
        match plain.and_then(|field| Some((field.key.static_name()?, &field.value))) {
            Some((_, value)) if value.is_undefined() => None,
            Some((key, value)) => Some((key.into_owned(), self.read(value))),
            None => {
                self.is_whole = false;
                None
            }
        }
    }
}

fn node(span: Span, shape: Shape) -> Node {
    Node { span: span.start as usize..span.end as usize, shape }
}

fn scalar(expression: &Expression) -> Option<Value> {
    // `Display` writes a whole number without a fraction, as JavaScript does.
    let number = |value: f64| json::parse_rounding(value.to_string().as_bytes()).ok();
    match expression {
        Expression::NullLiteral(_) => Some(Value::Null),
        Expression::BooleanLiteral(flag) => Some(flag.value.into()),
        Expression::StringLiteral(text) => Some(text.value.as_str().into()),
        Expression::TemplateLiteral(template) => Some(template.single_quasi()?.as_str().into()),
        Expression::NumericLiteral(literal) => number(literal.value),
        Expression::UnaryExpression(unary) => match (unary.operator, &unary.argument) {
            (UnaryOperator::UnaryNegation, Expression::NumericLiteral(literal)) => number(-literal.value),
            _ => None,
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn literal(source: &str) -> Option<Value> {
        let read = outline(&TextFile::new("a.ts".as_ref(), source.to_owned())).unwrap();
        read.root.value().filter(|_| read.is_whole)
    }

    #[test]
    fn literals_need_no_node() {
        let source = r#"import { Config } from "elsewhere";
            const limit = 5_000; interface Unused {}
            const config: Config = { 'a': `x`, b: [-1, 0.5, limit, null], c: undefined, d: true } as const;
            export default config satisfies Config;"#;
        assert_eq!(literal(source), Some(json!({"a": "x", "b": [-1, 0.5, 5000, null], "d": true})));
    }

    #[test]
    fn whatever_could_change_the_value_is_left_to_node() {
        for source in [
            "export default { a: process.env.A }",
            "const c = { a: 1 }; c.a = 2; export default c",
            "const c = { a: [] }; const n = c.a.push(1); export default c",
            "const c = { a: 1 }; export default { ...c }",
            "import c from './other'; export default c",
            "export default define({ a: 1 })",
            "export default { get a() { return 1 } }",
            "export default { a: `${1}` }",
            "export const config = {}",
        ] {
            assert_eq!(literal(source), None, "{source}");
        }
    }
}
