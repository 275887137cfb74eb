//! Parses JavaScript and TypeScript, within limits that keep any file from overflowing the stack.

use oxc_allocator::Allocator;
use oxc_ast::ast::Program;
use oxc_parser::Parser;
use oxc_span::SourceType;

use super::nesting;
use crate::error::Problem;
use crate::files::{TextFile, line_of};
use crate::stack::with_stack;

/// Room for the deepest tree that `nesting` lets through. Only the part that is used takes memory.
const STACK_BYTES: usize = 256 << 20;

/// Parses a file and hands its tree to `read`. Both recurse, so both run on a thread with a large stack.
pub(crate) fn with_syntax_tree<T: Send>(
    file: &TextFile,
    language: SourceType,
    read: impl FnOnce(&Program) -> T + Send,
) -> Result<T, Problem> {
    if let Some((excess, offset)) = nesting::first_excess(&file.text) {
        return Err(Problem::new(excess.to_string()).at(&file.path, line_of(&file.text, offset)));
    }
    let parse_and_read = || {
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, &file.text, language).parse();
        let Some(error) = parsed.diagnostics.errors().next() else { return Ok(read(&parsed.program)) };
        let offset = error.labels.iter().next().map_or(0, |label| label.offset() as usize);
        Err(Problem::new(format!("this is not valid TypeScript: {}", error.message))
            .at(&file.path, line_of(&file.text, offset))
            .hint("look for a missing comma, quote or bracket"))
    };
    with_stack(STACK_BYTES, parse_and_read).map_err(|cause| Problem::io("parse", &file.path, &cause))?
}
