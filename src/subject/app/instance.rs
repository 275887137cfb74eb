//! One process of an app, with its proxy.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::answer::{AppAnswer, app_fault};
use super::calls::CallLog;
use super::command;
use super::ports::PromisedPort;
use super::providers::AppProviders;
use super::proxy::Proxy;
use super::server::{Route, Server};
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::json;
use crate::model::parse_url;
use crate::project::{AppEntry, SuiteApp, fill_placeholders};
use crate::tool::{Export, Launch, Program, ToolErrorKind};

/// Clients refuse to start without a key. The proxy ignores it.
const STAND_IN_KEY: &str = "promptmgr-stand-in";

pub(super) struct Instance {
    runner: Runner,
    proxy: Proxy,
    /// The hashes of the inputs that it was given, whose answers it may have kept.
    pub(super) inputs_seen: HashSet<CaseKey>,
    /// Takes the calls that it makes while it serves no sample.
    pub(super) start_up_log: Arc<CallLog>,
}

enum Runner {
    Function(Box<Export>),
    /// It starts when its one input comes.
    Command(Program),
    Server(Box<Server>),
    Deployment(Route),
}

/// What one sample gives to an app.
pub(super) struct AppInput {
    /// The input itself, or for a server, the body with the input in it.
    pub(super) value: Value,
    /// A function's second argument.
    pub(super) context: Value,
}

impl Instance {
    pub(super) async fn start(
        app: &SuiteApp,
        providers: &Arc<AppProviders>,
        log: Arc<CallLog>,
    ) -> Result<Self, Problem> {
        let no_port = |cause: std::io::Error| Problem::new(format!("cannot open a port on this machine: {cause}"));
        let proxy = Proxy::open(providers, &log).map_err(no_port)?;
        let stop = log.interruption(app.time_to_start());
        let mut surroundings = Surroundings { app, providers, proxy: &proxy, port: None };
        let runner = match &app.entry {
            AppEntry::Function { launch, export } => {
                let launch = Launch { program: surroundings.around(&launch.program), module: launch.module.clone() };
                let loaded = Export::load(&launch, export, stop).await?;
                if !loaded.is_function {
                    let problem = Problem::new(format!("`{export}` is not a function")).in_file(&launch.module);
                    return Err(problem.hint("name the function that takes an input in `app.export`"));
                }
                Runner::Function(loaded.into())
            }
            AppEntry::Command(program) => Runner::Command(surroundings.around(program)),
            AppEntry::Server { program, url } => {
                let port = PromisedPort::find().map_err(no_port)?;
                surroundings.port = Some(port.0);
                let url =
                    parse_url(&surroundings.fill(url)).ok_or_else(|| Problem::new("`url` is not an HTTP address"))?;
                let route = Route::new(url, &app.headers)?;
                let ready_path = app.config.ready.as_deref();
                Runner::Server(
                    Server::start(&surroundings.around(program), port, route, ready_path, stop).await?.into(),
                )
            }
            AppEntry::Deployment(url) => Runner::Deployment(Route::new(url.clone(), &app.headers)?),
        };
        Ok(Self { runner, proxy, inputs_seen: HashSet::new(), start_up_log: Arc::clone(&log) })
    }

    /// The error means that no other sample would be answered either.
    pub(super) async fn ask(
        &mut self,
        app: &SuiteApp,
        input: &AppInput,
        log: &Arc<CallLog>,
    ) -> Result<AppAnswer, Problem> {
        self.proxy.log_to(log);
        let stop = log.interruption(app.timeout());
        let answer = match &mut self.runner {
            Runner::Function(function) => {
                let output = function.evaluate(&input.value, &input.context, stop).await;
                let result = output.result.map_err(|error| match error.kind {
                    ToolErrorKind::Execution => app_fault(format!("the app failed: {error}")),
                    _ => app_fault(error.message),
                });
                Ok(AppAnswer { result, logs: output.logs })
            }
            Runner::Command(program) => command::run(program, &json::to_text(&input.value), stop).await,
            Runner::Server(server) => Ok(server.ask(&input.value, stop).await),
            Runner::Deployment(route) => Ok(route.ask_deployment(&input.value, stop).await),
        };
        // One that had to be stopped goes on until it is killed, and its calls must still meet this sample's limit.
        if self.is_fit() {
            self.proxy.log_to(&self.start_up_log);
        }
        answer
    }

    /// Whether it can take another sample.
    pub(super) fn is_fit(&mut self) -> bool {
        match &mut self.runner {
            Runner::Function(function) => function.is_fit(),
            Runner::Command(_) => false,
            Runner::Server(server) => server.is_fit(),
            Runner::Deployment(_) => true,
        }
    }

    /// Ends its process and all that it started, and waits until they are gone.
    pub(super) async fn end(self) {
        match self.runner {
            Runner::Function(function) => function.end().await,
            Runner::Server(server) => server.end().await,
            Runner::Command(_) | Runner::Deployment(_) => {}
        }
    }
}

/// What is made up for one process.
struct Surroundings<'a> {
    app: &'a SuiteApp,
    providers: &'a AppProviders,
    proxy: &'a Proxy,
    port: Option<u16>,
}

impl Surroundings<'_> {
    fn fill(&self, text: &str) -> String {
        fill_placeholders(text, |placeholder| match placeholder {
            "port" => self.port.map(|port| port.to_string()),
            _ => self.proxy.address_of(placeholder.strip_prefix("proxy.")?),
        })
    }

    fn around(&self, program: &Program) -> Program {
        let mut variables = Vec::new();
        for (name, provider) in self.providers.address_variables() {
            variables.extend(self.proxy.address_of(provider).map(|address| (name.to_owned(), address)));
        }
        variables.extend(self.port.map(|port| ("PORT".to_owned(), port.to_string())));
        // What the user sets in `env` wins.
        variables.retain(|(name, _)| !self.app.config.env.contains_key(name));
        variables.extend(self.app.key_variables.iter().map(|name| (name.clone(), STAND_IN_KEY.to_owned())));
        variables
            .extend(self.app.variable_templates.iter().map(|(name, template)| (name.clone(), self.fill(template))));
        let args = program.args.iter().map(|word| self.fill(word)).collect();
        Program { args, own_variables: variables, ..program.clone() }
    }
}
