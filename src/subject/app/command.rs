//! Runs an app that is a command: one process for each sample.

use std::io;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdout;

use super::answer::{AppAnswer, PRINTING_GRACE, Printed, app_fault, too_large};
use crate::error::Problem;
use crate::text::{last_lines, one_line};
use crate::tool::{MAX_RESULT_BYTES, Piped, Program, ToolError};

pub(super) fn cannot_start(program: &Program, cause: &io::Error) -> Problem {
    let hint = if program.command.contains(' ') {
        "name only the program there, and give each argument as an item of its own"
    } else {
        "install it, or give its path from the config's folder"
    };
    Problem::new(format!("cannot start `{}`: {cause}", program.command)).hint(hint)
}

/// The error means that it would start for no other sample either. It is killed when `stop` ends.
pub(super) async fn run(
    program: &Program,
    input: &str,
    stop: impl Future<Output = ToolError>,
) -> Result<AppAnswer, Problem> {
    let (mut process, (mut stdout, mut stdin), stderr) =
        Piped::start(program).map_err(|cause| cannot_start(program, &cause))?;
    let mut printed = Printed::default();
    printed.listen_to(stderr);
    let input = input.to_owned();
    // A command is free not to read all of its input.
    tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });

    let mut output = Vec::new();
    let ending = tokio::select! {
        biased;
        error = stop => Err(app_fault(error.message)),
        // A child that it leaves behind may hold the pipe open, so its end is not waited for.
        status = process.wait() => status.map_err(|cause| app_fault(cause.to_string())),
        () = read_past_the_limit(&mut stdout, &mut output) => Err(too_large()),
    };
    process.kill().await;
    let _ = tokio::time::timeout(PRINTING_GRACE, read_up_to_the_limit(&mut stdout, &mut output)).await;
    let logs = printed.take_the_rest().await;

    let text = String::from_utf8_lossy(&output);
    let result = match ending {
        Ok(_) if is_too_large(&output) => Err(too_large()),
        // Printing adds a line break, which is no part of the answer.
        Ok(status) if status.success() => Ok(Value::from(text.trim_end_matches(['\r', '\n']))),
        Ok(status) => {
            let last_words = last_lines(if logs.trim().is_empty() { &text } else { &logs });
            let cause = last_words.lines().last().map(|line| format!(": {}", one_line(line))).unwrap_or_default();
            Err(app_fault(format!("the app failed ({status}){cause}")))
        }
        Err(finding) => Err(finding),
    };
    // Without an answer, what went to stdout is one more thing that it printed.
    let logs = if result.is_err() { format!("{logs}{}", last_lines(&text)) } else { logs };
    Ok(AppAnswer { result, logs })
}

fn is_too_large(output: &[u8]) -> bool {
    output.len() as u64 > MAX_RESULT_BYTES
}

async fn read_up_to_the_limit(stdout: &mut ChildStdout, output: &mut Vec<u8>) {
    while !is_too_large(output) && matches!(stdout.read_buf(output).await, Ok(1..)) {}
}

/// Reads the output, and ends only if there is too much of it.
async fn read_past_the_limit(stdout: &mut ChildStdout, output: &mut Vec<u8>) {
    read_up_to_the_limit(stdout, output).await;
    if !is_too_large(output) {
        std::future::pending::<()>().await;
    }
}
