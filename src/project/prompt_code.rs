//! A prompt that is a name in the user's code: a text, a list of messages, or a function that gives one of those.

use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::sync::Mutex;

use crate::error::Problem;
use crate::text::last_lines;
use crate::tool::{Export, LOAD_TIMEOUT, Launch, ToolErrorKind, time_limit};

/// Its worker starts when it is first needed, and evaluates one input at a time.
pub(crate) struct PromptCode {
    launch: Launch,
    pub(super) name: String,
    timeout: Duration,
    worker: Mutex<Option<Export>>,
}

impl PromptCode {
    pub(super) fn new(launch: Launch, name: &str, timeout: Duration) -> Self {
        Self { launch, name: name.to_owned(), timeout, worker: Mutex::new(None) }
    }

    pub(super) fn module(&self) -> &Path {
        &self.launch.module
    }

    pub(super) async fn is_function(&self) -> Result<bool, Problem> {
        let mut worker = self.worker.lock().await;
        Ok(self.started(&mut worker).await?.is_function)
    }

    /// A constant's value, or what the function gives for this input.
    pub(super) async fn evaluate(&self, input: &Value) -> Result<Value, Problem> {
        let mut worker = self.worker.lock().await;
        let export = self.started(&mut worker).await?;
        let output = export.evaluate(input, &Map::new().into(), time_limit(self.timeout)).await;
        output.result.map_err(|error| {
            let message = format!("`{}` fails: {error}\n{}", self.name, last_lines(&output.logs));
            let hint = match error.kind {
                ToolErrorKind::Timeout => "make it quicker, or raise `toolRunner.timeoutMs`",
                _ => "a prompt's function gets the case's input as its one argument",
            };
            Problem::new(message.trim_end()).in_file(self.module()).hint(hint)
        })
    }

    /// Ends its worker, and waits until that is gone.
    pub(crate) async fn shut_down(&self) {
        if let Some(export) = self.worker.lock().await.take() {
            export.end().await;
        }
    }

    async fn started<'a>(&self, worker: &'a mut Option<Export>) -> Result<&'a mut Export, Problem> {
        if let Some(unfit) = worker.take_if(|export| !export.is_fit()) {
            unfit.end().await;
        }
        let export = match worker.take() {
            Some(export) => export,
            None => Export::load(&self.launch, &self.name, time_limit(LOAD_TIMEOUT)).await?,
        };
        Ok(worker.insert(export))
    }

    /// Does work that needs the worker, and ends that afterwards.
    ///
    /// Suites are loaded outside any runtime as well as inside one, so the work gets a thread and a runtime of its own.
    pub(super) fn while_running<T: Send>(&self, work: impl AsyncFnOnce() -> T + Send) -> Result<T, Problem> {
        const STACK_BYTES: usize = 8 << 20;
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let done = runtime.block_on(work());
            runtime.block_on(self.shut_down());
            std::io::Result::Ok(done)
        };
        let done = crate::stack::with_stack(STACK_BYTES, run).flatten();
        done.map_err(|cause| Problem::io("load", self.module(), &cause))
    }
}
