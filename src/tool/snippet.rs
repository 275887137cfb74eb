//! Runs a piece of Python that a model wrote. Nothing confines it but the limits on its time and its output.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::process::{Piped, Program};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ScriptRun {
    stdout: String,
    stderr: String,
    /// Missing where it was killed.
    exit_code: Option<i32>,
    duration_ms: u64,
    truncated: bool,
    timed_out: bool,
}

impl ScriptRun {
    /// Why its output is not that of a script that ran to a good end.
    pub(crate) fn failure(&self) -> Option<String> {
        match self.exit_code {
            _ if self.timed_out => Some("the script was killed at its time limit".to_owned()),
            _ if self.truncated => Some("the script was killed at its limit of output".to_owned()),
            None => Some("the script crashed, or was killed by a signal".to_owned()),
            Some(0) => None,
            Some(code) => Some(format!("the script ended with exit code {code}")),
        }
    }
}

fn characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte & 0xc0 != 0x80).count().max(bytes.len() / 4)
}

/// Either limit kills it, with all that it started.
pub(crate) async fn run_python(
    command: &str,
    code: &str,
    timeout: Duration,
    max_characters: usize,
) -> Result<ScriptRun, String> {
    let (folder, began) = (tempfile::tempdir().map_err(|cause| cause.to_string())?, Instant::now());
    let program = Program::unconfined(command, ["-u", "-X", "utf8", "-"].map(str::to_owned).into(), folder.path());
    let (mut process, (mut stdout, mut stdin), mut stderr) =
        Piped::start(&program).map_err(|cause| format!("cannot start `{command}`: {cause}"))?;
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let follow = async {
        // One that ends before it has read everything says why on its other streams.
        let _ = stdin.write_all(code.as_bytes()).await;
        drop(stdin);
        let (mut has_out, mut has_err) = (true, true);
        while characters(&out) + characters(&err) <= max_characters {
            tokio::select! {
                read = stdout.read_buf(&mut out), if has_out => has_out = read.is_ok_and(|length| length > 0),
                read = stderr.read_buf(&mut err), if has_err => has_err = read.is_ok_and(|length| length > 0),
                else => return process.exit_code().await,
            }
        }
        None
    };
    let ended = tokio::time::timeout(timeout, follow).await;
    drop(process);
    let cut = |bytes: &[u8], room: usize| String::from_utf8_lossy(bytes).chars().take(room).collect::<String>();
    let stdout = cut(&out, max_characters);
    Ok(ScriptRun {
        stderr: cut(&err, max_characters - stdout.chars().count()),
        stdout,
        timed_out: ended.is_err(),
        exit_code: ended.ok().flatten(),
        duration_ms: began.elapsed().as_millis() as u64,
        truncated: characters(&out) + characters(&err) > max_characters,
    })
}
