//! Waiting for a child process, with a limit.

use std::io;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

/// How the process ended, or `None` where it ran past the limit and was killed.
pub(crate) fn wait_at_most(child: &mut Child, limit: Duration) -> io::Result<Option<ExitStatus>> {
    let began = Instant::now();
    while began.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        // The longer it has taken, the less a little more waiting matters.
        std::thread::sleep((began.elapsed() / 50).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}
