//! Starts a suite's tools as the config describes them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Project, Suite, declared_tools};
use crate::config::{McpServerConfig, SuiteConfig};
use crate::error::{Diagnostics, Problem};
use crate::model::{parse_header, parse_url};
use crate::text::choose_from;
use crate::tool::{Address, Launch, McpServer, Program, ToolModule, ToolSet};

const DEFAULT_TIMEOUT_MS: u64 = 5000;

impl Project {
    /// `Some(None)` is a suite without tools.
    pub(crate) async fn load_tools(&self, suite: &SuiteConfig, found: &mut Diagnostics) -> Option<Option<ToolSet>> {
        if !suite.has_tools() {
            return Some(None);
        }
        let runner = &self.config.tool_runner;
        let known_errors = found.errors.len();
        let timeout = Duration::from_millis(runner.timeout_ms.map_or(DEFAULT_TIMEOUT_MS, u64::from));
        let mut module = None;
        let mut declared = Vec::new();
        if let Some(path) = suite.tools_file() {
            declared = declared_tools::read(&found.take(self.existing(suite, "toolsModule", path))?, found)?;
        }
        if let Some(path) = suite.tools_script() {
            let path = found.take(self.existing(suite, "toolsModule", path))?;
            let program = self.runtime_for(&path);
            let launch = Launch { program: self.relocated(program, suite), module: path };
            module = Some(ToolModule::load(launch, runner.isolation, timeout, found).await?);
        }
        let placed =
            |problem: Problem| Problem { hint: problem.hint, ..self.problem_in(suite, "mcpServers", problem.message) };
        let mut servers = Vec::new();
        for (name, config) in &suite.mcp_servers {
            let Some(address) = found.take(self.address(suite, name, config).map_err(placed)) else { continue };
            let server = McpServer::open(name, address, config.tools.as_deref(), timeout).await;
            servers.extend(found.take(server.map_err(placed)));
        }
        let is_whole = servers.len() == suite.mcp_servers.len() && found.errors.len() == known_errors;
        match ToolSet::new(declared, module, servers) {
            Ok(tools) => is_whole.then_some(Some(tools)),
            Err(mistakes) => {
                for message in mistakes {
                    found.error(placed(Problem::new(message).hint("list the ones to offer in the server's `tools`")));
                }
                None
            }
        }
    }

    /// The sandboxed interpreter that loads this module.
    pub(super) fn runtime_for(&self, module: &Path) -> Program {
        let runner = &self.config.tool_runner;
        if Launch::is_python(module) {
            self.program(runner.python.as_deref().unwrap_or("python3"), &[])
        } else {
            self.program(runner.command.as_deref().unwrap_or("node"), &runner.args)
        }
    }

    pub(super) fn program(&self, command: &str, args: &[String]) -> Program {
        let runner = &self.config.tool_runner;
        Program {
            command: self.path_of_program(command).map_or(command.to_owned(), |path| path.to_string_lossy().into()),
            args: args.to_vec(),
            working_directory: self.root.clone(),
            variables: self.variables(runner.env_allowlist.iter().map(String::as_str).chain(["PATH"])),
            own_variables: Vec::new(),
            allow_network: runner.network,
        }
    }

    /// Where a program that is named by its path lies. A base that lacks it, as one that git ignores, borrows today's.
    fn path_of_program(&self, command: &str) -> Option<PathBuf> {
        if !command.contains('/') {
            return None;
        }
        let lent = self.lender.iter().map(|today| today.join(command));
        std::iter::once(self.resolve(command)).chain(lent).find(|path| path.exists())
    }

    /// Keeps a program of the base on the base's own code.
    pub(super) fn relocated(&self, mut program: Program, suite: &SuiteConfig) -> Program {
        if let Some(relocation) = &self.relocation {
            relocation.apply(&mut program, suite);
        }
        program
    }

    fn variables<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<(String, OsString)> {
        names.into_iter().filter_map(|name| Some((name.to_owned(), self.environment.get(name)?))).collect()
    }

    fn address(&self, suite: &SuiteConfig, name: &str, config: &McpServerConfig) -> Result<Address, Problem> {
        let program_for = |command: &str| {
            let mut program = self.program(command, &config.args);
            // Launchers such as `npx` and `uvx` keep their packages there.
            program.variables.extend(self.variables(["HOME"]));
            program
        };
        let token = config.api_key_env.as_ref().map(|variable| {
            self.environment.text(variable).map(Into::into).ok_or_else(|| {
                Problem::new(format!("the server `{name}` has no token"))
                    .hint(format!("set `{variable}`, in the environment or in `.env`"))
            })
        });
        Ok(match config.address(name, program_for, token.filter(|_| config.command.is_none()).transpose()?)? {
            Address::Stdio(program) => Address::Stdio(self.relocated(program, suite)),
            address => address,
        })
    }
}

impl McpServerConfig {
    /// `program_for` starts a command as the caller's rules allow. The server's own settings go on top.
    pub(crate) fn address(
        &self,
        name: &str,
        program_for: impl FnOnce(&str) -> Program,
        token: Option<secrecy::SecretString>,
    ) -> Result<Address, Problem> {
        if let Some(command) = &self.command {
            let mut program = program_for(command);
            program.variables.extend(self.env.iter().map(|(name, value)| (name.clone(), value.into())));
            program.allow_network = self.network.unwrap_or(program.allow_network);
            return Ok(Address::Stdio(program));
        }
        let url = self.url.as_deref().and_then(parse_url);
        let url =
            url.ok_or_else(|| Problem::new(format!("the server `{name}` has no address")).hint("give its `url`"))?;
        let headers = self.headers.iter().filter_map(|(name, value)| parse_header(name, value)).collect();
        Ok(Address::Http { url, headers, token })
    }
}

impl Suite {
    /// Notes each tool and function that its cases or checks name, and that its tools lack.
    pub(crate) fn check_needs(&self, tools: Option<&ToolSet>, found: &mut Diagnostics) {
        let specs = tools.into_iter().flat_map(|tools| tools.catalog.specs().iter());
        let names: Vec<&str> = specs.map(|spec| spec.name.as_str()).collect();
        for (name, line) in self.needs.stubs.iter().filter(|(name, _)| !names.contains(&name.as_str())) {
            let problem = Problem::new(format!("`toolResults` names `{name}`, which is not one of the suite's tools"));
            found.error(problem.at(&self.dataset.path, *line).hint(choose_from(name, names.iter().copied())));
        }
        // Only a warning, since a flow or an agent may bring tools of its own. An app always does.
        let may_be_misspelt = |name: &str| self.config.app.is_none() && !names.contains(&name);
        for (name, line) in self.needs.called.iter().filter(|(name, _)| may_be_misspelt(name)) {
            let problem =
                Problem::new(format!("a check on this case names `{name}`, which is not one of the suite's tools"));
            found.warn(problem.at(&self.dataset.path, *line).hint(choose_from(name, names.iter().copied())));
        }
        if let Some(tools) = tools {
            self.check_declared_tools(tools, found);
        }
        let functions = tools.map(ToolSet::checks).unwrap_or_default();
        for (name, line) in self.needs.functions.iter().filter(|(name, _)| !functions.contains(name)) {
            let hint = match functions {
                [] if self.config.tools_file().is_some() => "a JSON file has no functions; use a module".to_owned(),
                [] => "export it from the suite's `toolsModule`, under `checks`".to_owned(),
                _ => choose_from(name, functions.iter().map(String::as_str)),
            };
            let problem =
                Problem::new(format!("a check or score on this case calls `{name}`, and there is no such function"));
            found.error(problem.at(&self.dataset.path, *line).hint(hint));
        }
    }
}
