//! Turns TypeScript into JavaScript by blanking out its types, since Node 20 cannot run them. Every
//! line keeps its number.
//!
//! `oxc_transformer` could do this, but with the crates that it needs it would add about twenty to the build, and its
//! printer moves lines, so that a config's errors would need a source map.

use std::collections::HashSet;

use oxc_ast::ast::{
    ArrowFunctionExpression, Class, ClassElement, Declaration, ExportAllDeclaration, ExportFromDeclaration,
    ExportSpecifier, Expression, FormalParameter, IdentifierReference, ImportDeclaration, ImportDeclarationSpecifier,
    Program, Statement, TSThisParameter, TSTypeAnnotation, TSTypeParameterDeclaration, TSTypeParameterInstantiation,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, SourceType, Span};

use super::script;
use crate::error::Problem;
use crate::files::{TextFile, line_of};

pub(super) struct Erased {
    pub(super) source: String,
    /// The modules that it still imports.
    pub(super) imports: Vec<String>,
}

pub(super) fn erase(file: &TextFile) -> Result<Erased, Problem> {
    script::with_syntax_tree(file, SourceType::ts().with_module(true), |program| erase_in(program, file))?
}

fn erase_in(program: &Program, file: &TextFile) -> Result<Erased, Problem> {
    let bytes = file.text.as_bytes().to_vec();
    let mut eraser = Eraser { bytes, used: HashSet::new(), imports: Vec::new(), unerasable: None };
    eraser.visit_program(program);
    // Which imports are only types is known once every use has been seen.
    for statement in &program.body {
        if let Statement::ImportDeclaration(import) = statement {
            eraser.trim_import(import);
        }
    }
    match eraser.unerasable {
        None => Ok(Erased { source: String::from_utf8_lossy(&eraser.bytes).into(), imports: eraser.imports }),
        Some(span) => Err(Problem::new("a config cannot use enums, namespaces or parameter properties")
            .at(&file.path, line_of(&file.text, span.start as usize))
            .hint("write it as a plain object")),
    }
}

struct Eraser<'a> {
    bytes: Vec<u8>,
    /// The names that are used as values.
    used: HashSet<&'a str>,
    imports: Vec<String>,
    unerasable: Option<Span>,
}

impl Eraser<'_> {
    fn range(&mut self, start: u32, end: u32) -> &mut [u8] {
        self.bytes.get_mut(start as usize..end as usize).unwrap_or_default()
    }

    fn blank(&mut self, start: u32, end: u32) {
        self.range(start, end).iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }

    /// Leaves a `;`, so that the lines around it do not join into one statement.
    fn blank_statement(&mut self, span: Span) {
        self.blank(span.start, span.end);
        self.range(span.start, span.start + 1).fill(b';');
    }

    /// Blanks an item of a list, with the comma after it.
    fn blank_item(&mut self, span: Span) {
        self.blank(span.start, span.end);
        let next = self.bytes.iter_mut().skip(span.end as usize).find(|byte| !byte.is_ascii_whitespace());
        if let Some(comma @ b',') = next {
            *comma = b' ';
        }
    }

    /// Blanks the `?` or `!` that stands just before `offset`.
    fn blank_mark_before(&mut self, offset: u32) {
        let last = self.range(0, offset).iter_mut().rfind(|byte| !byte.is_ascii_whitespace());
        if let Some(mark @ (b'?' | b'!')) = last {
            *mark = b' ';
        }
    }

    fn blank_words(&mut self, start: u32, end: u32, words: &[&str]) {
        for word in self.range(start, end).split_mut(u8::is_ascii_whitespace) {
            if words.iter().any(|unwanted| unwanted.as_bytes() == word) {
                word.fill(b' ');
            }
        }
    }

    fn trim_import(&mut self, import: &ImportDeclaration) {
        let specifiers = import.specifiers.iter().flatten();
        let unused: Vec<_> = specifiers.filter(|one| !self.used.contains(one.local().name.as_str())).collect();
        if import.specifiers.as_ref().is_some_and(|all| all.len() == unused.len()) {
            return self.blank_statement(import.span);
        }
        self.imports.push(import.source.value.to_string());
        for specifier in unused {
            if !matches!(specifier, ImportDeclarationSpecifier::ImportNamespaceSpecifier(_)) {
                self.blank_item(specifier.span());
            }
        }
    }
}

fn is_only_a_type(declaration: &Declaration) -> bool {
    let is_overload = matches!(declaration, Declaration::FunctionDeclaration(function) if function.body.is_none());
    declaration.is_type() || declaration.declare() || is_overload
}

impl<'a> Visit<'a> for Eraser<'a> {
    fn visit_statement(&mut self, statement: &Statement<'a>) {
        let (declaration, exports_types) = match statement {
            Statement::ExportDeclaration(export) => (Some(&export.declaration), false),
            Statement::ExportNamedDeclaration(export) => (None, export.export_kind.is_type()),
            Statement::ExportFromDeclaration(export) => (None, export.export_kind.is_type()),
            Statement::ExportAllDeclaration(export) => (None, export.export_kind.is_type()),
            other => (other.as_declaration(), false),
        };
        match declaration {
            _ if exports_types || declaration.is_some_and(is_only_a_type) => self.blank_statement(statement.span()),
            Some(Declaration::TSEnumDeclaration(_) | Declaration::TSNamespaceDeclaration(_)) => {
                self.unerasable = Some(statement.span());
            }
            _ => walk::walk_statement(self, statement),
        }
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        let inner = match expression {
            Expression::TSAsExpression(cast) => &cast.expression,
            Expression::TSSatisfiesExpression(cast) => &cast.expression,
            Expression::TSTypeAssertion(cast) => &cast.expression,
            Expression::TSNonNullExpression(cast) => &cast.expression,
            other => return walk::walk_expression(self, other),
        };
        self.blank(expression.span().start, inner.span().start);
        self.blank(inner.span().end, expression.span().end);
        self.visit_expression(inner);
    }

    /// Reached where the `!` ends an optional chain or the target of an assignment.
    fn visit_ts_non_null_expression(&mut self, cast: &oxc_ast::ast::TSNonNullExpression<'a>) {
        self.blank(cast.expression.span().end, cast.span.end);
        self.visit_expression(&cast.expression);
    }

    fn visit_identifier_reference(&mut self, name: &IdentifierReference<'a>) {
        self.used.insert(name.name.as_str());
    }

    fn visit_ts_type_annotation(&mut self, annotation: &TSTypeAnnotation<'a>) {
        self.blank(annotation.span.start, annotation.span.end);
        self.blank_mark_before(annotation.span.start);
    }

    fn visit_ts_type_parameter_declaration(&mut self, parameters: &TSTypeParameterDeclaration<'a>) {
        self.blank(parameters.span.start, parameters.span.end);
    }

    fn visit_ts_type_parameter_instantiation(&mut self, arguments: &TSTypeParameterInstantiation<'a>) {
        self.blank(arguments.span.start, arguments.span.end);
    }

    fn visit_ts_this_parameter(&mut self, parameter: &TSThisParameter<'a>) {
        self.blank_item(parameter.span);
    }

    fn visit_formal_parameter(&mut self, parameter: &FormalParameter<'a>) {
        if parameter.accessibility.is_some() || parameter.readonly {
            self.unerasable = Some(parameter.span);
        }
        walk::walk_formal_parameter(self, parameter);
        if parameter.optional {
            self.blank_mark_before(parameter.span.end);
        }
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ArrowFunctionExpression<'a>) {
        walk::walk_arrow_function_expression(self, arrow);
        // No line break may stand before `=>`, so the `)` moves to where the return type ended.
        if let Some(returns) = &arrow.return_type {
            self.blank(arrow.params.span.end - 1, arrow.params.span.end);
            self.range(returns.span.end - 1, returns.span.end).fill(b')');
        }
    }

    fn visit_class(&mut self, class: &Class<'a>) {
        if let Some(last) = class.implements.last() {
            self.blank_words(class.span.start, last.span.start, &["implements"]);
            self.blank(class.implements[0].span.start, last.span.end);
        }
        self.blank_words(class.span.start, class.body.span.start, &["abstract"]);
        walk::walk_class(self, class);
    }

    fn visit_class_element(&mut self, element: &ClassElement<'a>) {
        if element.is_typescript_syntax() {
            return self.blank_statement(element.span());
        }
        if let Some(key) = element.property_key() {
            let modifiers = ["public", "private", "protected", "readonly", "override"];
            self.blank_words(element.span().start, key.span().start, &modifiers);
        }
        walk::walk_class_element(self, element);
    }

    fn visit_export_specifier(&mut self, specifier: &ExportSpecifier<'a>) {
        if specifier.export_kind.is_type() {
            self.blank_item(specifier.span);
        } else {
            walk::walk_export_specifier(self, specifier);
        }
    }

    fn visit_export_from_declaration(&mut self, export: &ExportFromDeclaration<'a>) {
        self.imports.push(export.source.value.to_string());
        walk::walk_export_from_declaration(self, export);
    }

    fn visit_export_all_declaration(&mut self, export: &ExportAllDeclaration<'a>) {
        self.imports.push(export.source.value.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_go_and_values_stay() {
        let rows = [
            ("import type { A } from 'a'; import { B } from 'b'; let x: B;", ";;letx;"),
            ("import d, { type A, b, C } from 'a'; b(<C>1);", "import{b,}from'a';b(1);"),
            ("const f = <T,>(a?: T, b: 'é' = 1, c?): {\n} => a!.b as T;", "constf=(a,b=1,c)=>a.b;"),
            ("export type A = 1\nexport interface B {}\nf<A>(x satisfies A, y?.z!)", ";;f(x,y?.z)"),
            ("function f(a: 1): 1; function f(this: W, a) { let b!: 1 }", ";functionf(a){letb}"),
            ("class A<T> implements B, C { private readonly a?: T; public m(): void {} }", "classA{a;m(){}}"),
        ];
        for (typescript, wanted) in rows {
            let source = erase(&TextFile::new("a.ts".as_ref(), typescript.to_owned())).unwrap().source;
            assert_eq!(source.lines().count(), typescript.lines().count());
            assert_eq!(source.split_whitespace().collect::<String>(), wanted);
        }
    }
}
