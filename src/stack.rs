//! Room for parsers that recurse.

use std::io;

/// Does the work on a thread with a stack of this size.
///
/// A limit on nesting is only safe beside a stack that is known to be enough for it, and the caller's own may be
/// small or mostly used. Only the part of the stack that the work reaches takes memory.
pub(crate) fn with_stack<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(bytes).spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
