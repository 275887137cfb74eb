//! Talks to one worker process: a line of JSON each way, with a deadline.

use std::path::Path;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use super::logs::Logs;
use super::process::Process;
use super::{Launch, ToolError, ToolErrorKind, ToolOutput};
use crate::json;
use crate::text::{clip_words, last_lines};

pub(crate) const MAX_RESULT_BYTES: u64 = 8 << 20;

const MAX_ERROR_LENGTH: usize = 2000;
/// Loading is not counted against a call's time: a cold import can take seconds.
pub(crate) const LOAD_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a process that closed its channel gets to show its exit status.
const EXIT_GRACE: Duration = Duration::from_millis(500);

#[derive(Serialize)]
#[serde(tag = "do", rename_all = "camelCase")]
enum Order<'a, C = ()> {
    Load { module: &'a Path, network: bool, export: Option<&'a str> },
    Call { group: Group, name: &'a str, args: &'a Value, context: &'a C, fresh: bool },
}

/// The export that a function is found under.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Group {
    Handlers,
    Checks,
    /// The one name that the module was loaded for.
    Export,
}

#[derive(Deserialize)]
struct Answer<T> {
    result: Option<T>,
    error: Option<(ToolErrorKind, String)>,
    /// What the worker recognised behind the error.
    cause: Option<Cause>,
    /// The worker is not fit for another case: it holds much memory, or a handler left work running.
    #[serde(default)]
    spent: bool,
}

/// A reason why a worker does not start, for which there is a remedy.
#[derive(Clone, Copy, Deserialize)]
enum Cause {
    MissingRuntime,
    MissingPythonPackage,
    UnsupportedTypeScript,
}

pub(super) struct StartFailure {
    /// It includes what the process printed, unless the module threw.
    pub(super) error: ToolError,
    cause: Option<Cause>,
    /// What a module that threw had printed, which ends with its stack.
    printed: String,
}

impl StartFailure {
    pub(super) fn with_last_lines(&self) -> String {
        format!("{}\n{}", self.error, last_lines(&self.printed)).trim_end().to_owned()
    }

    pub(super) fn remedy(&self, launch: &Launch) -> String {
        let command = &launch.program.command;
        match self.cause {
            Some(Cause::MissingRuntime) => {
                let key = if Launch::is_python(&launch.module) { "python" } else { "command" };
                format!("install `{command}`, or name another runtime in `toolRunner.{key}`")
            }
            Some(Cause::MissingPythonPackage) => {
                "install it, or name the interpreter that has it in `toolRunner.python`, as in `.venv/bin/python`".to_owned()
            }
            Some(Cause::UnsupportedTypeScript) => {
                "this Node cannot run that TypeScript: add tsx to the project with `npm install --save-dev tsx`, or use bun or deno".to_owned()
            }
            None if self.error.kind == ToolErrorKind::Timeout => {
                "move slow work from the top of the module into a function".to_owned()
            }
            None => format!("`{command} {}` shows the same fault", crate::error::shown(&launch.module).display()),
        }
    }
}

/// Ends after this long, with the error of a worker that has not answered by then.
pub(crate) async fn time_limit(limit: Duration) -> ToolError {
    tokio::time::sleep(limit).await;
    ToolError::new(ToolErrorKind::Timeout, format!("no result within {} ms", limit.as_millis()))
}

/// What came of one order.
struct Exchange<T> {
    result: Result<Option<T>, ToolError>,
    cause: Option<Cause>,
    logs: String,
}

/// What a module exports.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Exports {
    pub(super) tools: Value,
    pub(super) handlers: Vec<String>,
    pub(super) checks: Vec<String>,
    /// Of the name that it was loaded for. Missing where it has no such name.
    pub(super) is_function: Option<bool>,
    /// The names that it has instead.
    pub(super) names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Fit,
    /// It can finish the case that it is on.
    Spent,
    Broken,
}

pub(super) struct Worker {
    process: Process,
    pub(super) health: Health,
    /// What the module printed while loading, which belongs to the first call.
    unreported_logs: String,
    /// How long it took to start. Evaluating the module again may take as long, which is no handler's fault.
    load_time: Duration,
    has_been_called: bool,
    /// The values of variables whose names say that they are secret.
    secrets: Vec<String>,
}

impl Worker {
    /// Starts a process and loads a tools module in it.
    pub(super) async fn for_tools(launch: &Launch) -> Result<(Self, Exports), StartFailure> {
        Self::start(launch, None, time_limit(LOAD_TIMEOUT)).await
    }

    /// With `export`, the module is loaded for that one name.
    pub(super) async fn start(
        launch: &Launch,
        export: Option<&str>,
        stop: impl Future<Output = ToolError>,
    ) -> Result<(Self, Exports), StartFailure> {
        let cannot_start = |cause| StartFailure {
            error: ToolError::new(
                ToolErrorKind::Process,
                format!("cannot start `{}`: {cause}", launch.program.command),
            ),
            cause: Some(Cause::MissingRuntime),
            printed: String::new(),
        };
        let began = Instant::now();
        let process = Process::start(launch).await.map_err(cannot_start)?;
        let mut worker = Self {
            process,
            health: Health::Fit,
            unreported_logs: String::new(),
            load_time: Duration::ZERO,
            has_been_called: false,
            secrets: launch.program.secrets(),
        };
        let order: Order = Order::Load { module: &launch.module, network: launch.program.allow_network, export };
        match worker.ask(&order, stop).await {
            Exchange { result: Ok(Some(exports)), logs, .. } => {
                Ok((Self { unreported_logs: logs, load_time: began.elapsed(), ..worker }, exports))
            }
            Exchange { result, cause, logs } => {
                worker.end().await;
                let error =
                    result.err().unwrap_or_else(|| ToolError::new(ToolErrorKind::EmptyResponse, "it gave no answer"));
                if error.kind == ToolErrorKind::Execution {
                    return Err(StartFailure { error, cause, printed: logs });
                }
                let error = ToolError::new(error.kind, format!("{error}\n{}", last_lines(&logs)).trim_end());
                Err(StartFailure { error, cause, printed: String::new() })
            }
        }
    }

    /// Runs a handler. With `fresh`, it gets a module that no earlier call has touched.
    pub(super) async fn call(
        &mut self,
        function: (Group, &str),
        args: &Value,
        context: &(impl Serialize + Sync),
        fresh: bool,
        timeout: Duration,
    ) -> ToolOutput {
        let reload =
            if std::mem::replace(&mut self.has_been_called, true) && fresh { self.load_time } else { Duration::ZERO };
        let stop = async {
            tokio::time::sleep(reload).await;
            time_limit(timeout).await
        };
        self.call_until(function, args, context, fresh, stop).await
    }

    /// The same, but the call is given up when `stop` ends, with the error that it gives.
    pub(super) async fn call_until(
        &mut self,
        (group, name): (Group, &str),
        args: &Value,
        context: &(impl Serialize + Sync),
        fresh: bool,
        stop: impl Future<Output = ToolError>,
    ) -> ToolOutput {
        let order = Order::Call { group, name, args, context, fresh };
        let Exchange { result, logs, .. } = self.ask::<Box<RawValue>>(&order, stop).await;
        let parse = |raw: Box<RawValue>| {
            json::parse_rounding(raw.get().as_bytes()).map_err(|cause| invalid(&format!("cannot be read: {cause}")))
        };
        let result = result.and_then(|raw| raw.map_or(Ok(Value::Null), parse));
        ToolOutput { result, logs: std::mem::take(&mut self.unreported_logs) + &logs }
    }

    pub(super) async fn end(self) {
        self.process.end().await;
    }

    async fn ask<T: DeserializeOwned>(
        &mut self,
        order: &Order<'_, impl Serialize + Sync>,
        stop: impl Future<Output = ToolError>,
    ) -> Exchange<T> {
        // Until a whole answer is read, even if this future is dropped, the worker is out of step.
        let health = std::mem::replace(&mut self.health, Health::Broken);
        let mut logs = Logs::default();
        let line = tokio::select! {
            // A process that prints without end would keep a later branch from ever being looked at.
            biased;
            error = stop => Err(error),
            line = self.exchange(order, &mut logs) => line,
        };
        let read = |line: Vec<u8>| {
            serde_json::from_slice::<Answer<T>>(&line).map_err(|cause| invalid(&format!("cannot be read: {cause}")))
        };
        let mut cause = None;
        let result = line.and_then(read).and_then(|answer| {
            cause = answer.cause;
            self.health = if answer.spent { Health::Spent } else { health };
            answer.error.map_or(Ok(answer.result), |(kind, message)| Err(ToolError::new(kind, message)))
        });
        let scrub = |text: &str| scrub(text, &self.secrets);
        let shorten =
            |error: ToolError| ToolError::new(error.kind, clip_words(&scrub(&error.message), MAX_ERROR_LENGTH));
        Exchange { result: result.map_err(shorten), cause, logs: scrub(&logs.into_text()) }
    }

    /// Sends an order and reads the answer, draining the output meanwhile so that it never blocks.
    async fn exchange(
        &mut self,
        order: &Order<'_, impl Serialize + Sync>,
        logs: &mut Logs,
    ) -> Result<Vec<u8>, ToolError> {
        let Process { child, channel, output, .. } = &mut self.process;
        let talk = async {
            let mut line = serde_json::to_vec(order)?;
            line.push(b'\n');
            channel.write_all(&line).await?;
            line.clear();
            channel.take(MAX_RESULT_BYTES).read_until(b'\n', &mut line).await?;
            std::io::Result::Ok(line)
        };
        let mut listen = std::pin::pin!(futures_util::future::maybe_done(async {
            let mut chunk = Vec::with_capacity(16 << 10);
            while !logs.ended {
                chunk.clear();
                // A failed read leaves the chunk empty, which ends the logs.
                let _ = output.read_buf(&mut chunk).await;
                logs.push(&chunk);
            }
        }));
        let line = tokio::select! {
            line = talk => line.unwrap_or_default(),
            never = async { (&mut listen).await; std::future::pending().await } => never,
        };
        if line.ends_with(b"\n") {
            listen.await;
            return Ok(line);
        }
        if line.len() as u64 == MAX_RESULT_BYTES {
            return Err(invalid(&format!("is larger than the limit of {} MiB", MAX_RESULT_BYTES >> 20)));
        }
        let (status, _) =
            tokio::join!(tokio::time::timeout(EXIT_GRACE, child.wait()), tokio::time::timeout(EXIT_GRACE, listen));
        Err(match status {
            Ok(Ok(status)) if status.success() => {
                ToolError::new(ToolErrorKind::EmptyResponse, "the process ended without a result")
            }
            Ok(Ok(status)) => {
                ToolError::new(ToolErrorKind::Process, format!("the process ended without a result ({status})"))
            }
            _ => ToolError::new(ToolErrorKind::Process, "the process closed its channel"),
        })
    }
}

pub(super) fn scrub(text: &str, secrets: &[String]) -> String {
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[KEY]"))
}

fn invalid(predicate: &str) -> ToolError {
    ToolError::new(ToolErrorKind::InvalidResponse, format!("the result {predicate}"))
}
