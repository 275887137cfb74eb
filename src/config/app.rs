//! The keys of a suite's `app`.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Your own program as a suite's subject. It has one of `module`, `command` and `url`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct AppConfig {
    /// A Python, JavaScript or TypeScript file with a function that takes the input.
    pub(crate) module: Option<String>,
    /// That function's name. The default is `answer`.
    pub(crate) export: Option<String>,
    /// A program that reads the input from stdin, and prints the output.
    pub(crate) command: Option<String>,
    /// Its arguments.
    pub(crate) args: Vec<String>,
    /// The address that the input is posted to. With `start`, it uses `${port}`.
    pub(crate) url: Option<String>,
    /// The JSON to post, with `${input}` or `${input.name}` in it. The default is the input.
    pub(crate) body: Option<Value>,
    /// Sent with every request.
    pub(crate) headers: IndexMap<String, String>,
    /// The command, as a list, that starts the server on the port in `PORT` or `${port}`.
    pub(crate) start: Option<Vec<String>>,
    /// A path that answers once the server is ready. Without one, it is ready when it listens.
    pub(crate) ready: Option<String>,
    /// For a `url` without `start`: a deployment of the base, which `ci --base` compares it with.
    pub(crate) baseline_url: Option<String>,
    /// Says that its code only calls a server that is already running. `ci --base`, which could see no change there, then refuses it.
    pub(crate) deployed: bool,
    /// The part of the output to grade. Checks reach the whole at `response`.
    pub(crate) output_path: Option<String>,
    /// How long a sample may take, not counting its calls to models. The default is 60,000.
    pub(crate) timeout_ms: Option<NonZeroU64>,
    /// A sample that makes more calls to models is an error. The default is 200.
    pub(crate) max_calls: Option<NonZeroU32>,
    /// More variables. `${proxy.ID}` is the address that leads to a provider.
    pub(crate) env: IndexMap<String, String>,
    /// The most processes at once. The default is `--concurrency`, or else 8.
    pub(crate) instances: Option<NonZeroUsize>,
    /// Says that it keeps no answers, so that one process may get the same case again.
    pub(crate) reuse: bool,
    /// Regular expressions for the text in its requests that differs from run to run, such as dates and ids.
    pub(crate) ignore: Vec<String>,
}

/// The way in which an app is asked.
#[derive(Clone, Copy)]
pub(crate) enum AppForm<'a> {
    Function {
        module: &'a str,
    },
    Command {
        command: &'a str,
    },
    /// A server that is started for the run.
    Server {
        start: &'a [String],
        url: &'a str,
    },
    /// A server that is already running, and whose code is out of reach.
    Deployment {
        url: &'a str,
    },
}

impl AppConfig {
    /// Missing unless just one form is given, which the config's own check reports.
    pub(crate) fn form(&self) -> Option<AppForm<'_>> {
        match (&self.module, &self.command, &self.url, &self.start) {
            (Some(module), None, None, None) => Some(AppForm::Function { module }),
            (None, Some(command), None, None) => Some(AppForm::Command { command }),
            (None, None, Some(url), Some(start)) => Some(AppForm::Server { start, url }),
            (None, None, Some(url), None) => Some(AppForm::Deployment { url }),
            _ => None,
        }
    }

    pub(crate) fn is_deployment(&self) -> bool {
        matches!(self.form(), Some(AppForm::Deployment { .. }))
    }

    /// The words of the command that starts it, with the program first. A function and a deployment have none.
    pub(crate) fn command_line(&self) -> impl Iterator<Item = &String> {
        self.command.iter().chain(&self.args).chain(self.start.iter().flatten())
    }
}
