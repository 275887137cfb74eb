//! One named export of a user's module, in a worker of its own. An app's function is one, and so is a prompt in code.

use serde_json::Value;

use super::worker::{Group, Health, Worker};
use super::{Launch, ToolError, ToolOutput};
use crate::error::Problem;
use crate::text::choose_from;

/// The module is imported once, as any program would, and keeps its state from call to call.
pub(crate) struct Export {
    worker: Worker,
    name: String,
    /// Whether it is a function, and not a constant.
    pub(crate) is_function: bool,
}

impl Export {
    /// Imports the module. It is given up, with the error that `stop` gives, if that ends first.
    pub(crate) async fn load(
        launch: &Launch,
        name: &str,
        stop: impl Future<Output = ToolError>,
    ) -> Result<Self, Problem> {
        let launch = launch.clone().with_typescript_loader();
        let (worker, exports) = Worker::start(&launch, Some(name), stop).await.map_err(|failure| {
            let message = format!("this module does not load: {}", failure.with_last_lines());
            Problem::new(message).in_file(&launch.module).hint(failure.remedy(&launch))
        })?;
        let Some(is_function) = exports.is_function else {
            worker.end().await;
            let hint = match exports.names.as_slice() {
                [] => "it exports nothing".to_owned(),
                names => choose_from(name, names.iter().map(String::as_str)),
            };
            return Err(Problem::new(format!("this module has no `{name}`")).in_file(&launch.module).hint(hint));
        };
        Ok(Self { worker, name: name.to_owned(), is_function })
    }

    /// A constant's value, or what a function returns for this input. One that takes a second argument gets `context`.
    pub(crate) async fn evaluate(
        &mut self,
        input: &Value,
        context: &Value,
        stop: impl Future<Output = ToolError>,
    ) -> ToolOutput {
        self.worker.call_until((Group::Export, &self.name), input, context, false, stop).await
    }

    /// Whether it can be evaluated again. It cannot after a crash, or after it was stopped.
    pub(crate) fn is_fit(&self) -> bool {
        self.worker.health == Health::Fit
    }

    /// Ends the process and all that it started, and waits until they are gone.
    pub(crate) async fn end(self) {
        self.worker.end().await;
    }
}
