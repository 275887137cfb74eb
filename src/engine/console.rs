//! Where a `cli` source gets its lines.

use std::io::{self, BufRead, Write};

use super::{Cause, Session};

#[async_trait::async_trait]
pub(crate) trait Console: Send + Sync {
    /// Shows a notice and a prompt, and reads a line. At the end of input there is none.
    async fn ask(&self, notice: Option<&str>, prompt: &str, session: &Session) -> Result<Option<String>, Cause>;
}

/// Standard input, with prompts on standard error.
pub(crate) struct Terminal;

#[async_trait::async_trait]
impl Console for Terminal {
    async fn ask(&self, notice: Option<&str>, prompt: &str, _: &Session) -> Result<Option<String>, Cause> {
        // Whoever shows the stream's earlier events gets to do so before the prompt appears.
        tokio::task::yield_now().await;
        let notice = notice.map(|notice| format!("{notice}\n")).unwrap_or_default();
        // The answer can be read even where the question cannot be shown.
        let _ = write!(io::stderr(), "{notice}{prompt}");
        read_line().await.map_err(|error| Cause::Other(std::sync::Arc::new(error)))
    }
}

/// Reads on a thread of its own, which unlike one of the runtime's does not hold up the program's exit.
async fn read_line() -> io::Result<Option<String>> {
    let (sender, line) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let _ = sender.send(io::stdin().lock().read_until(b'\n', &mut bytes).map(|_| bytes));
    })?;
    let bytes = line.await.map_err(io::Error::other)??;
    Ok((!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned()))
}
