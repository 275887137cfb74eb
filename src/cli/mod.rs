//! The command line. Each command is its arguments, a call to the library, a view and an exit code.

mod accept;
mod add_case;
mod add_suite;
mod baseline;
mod blame;
mod calibrate;
mod chat;
mod ci;
mod compare;
mod completions;
mod context;
mod coverage;
mod diff;
mod doctor;
mod flaky;
mod import;
mod init;
mod merge;
mod prompt;
mod run;
mod run_flags;
mod show;
mod studio;
mod suggest;
mod trace;
mod trace_source;
mod views;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use context::{Context, Format};

use crate::error::{Problem, Result};
use crate::review::Exit;

const EXIT_CODES: &str = "Exit codes: 0 done; 1 a regression, or below --fail-under; 2 could not run; \
3 inconclusive; 130 interrupted";

/// The test runner for prompts.
#[derive(Parser)]
#[command(name = "promptmgr", version, after_help = EXIT_CODES, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The config file [default: the nearest at or above the working directory]
    #[arg(long, global = true, value_name = "FILE", display_order = 900)]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Start a project in the working directory: around your own prompt or app, or else an example
    Init(init::Args),
    /// Bring another tool's tests over
    #[command(subcommand)]
    Import(import::Command),
    /// Run suites, and write their reports
    Run(run::Args),
    /// Print a case's whole conversation
    Show(show::Args),
    /// Make the latest outputs the expected ones, or mark regressions as known
    Accept(accept::Args),
    /// Run a suite at several models or prompt versions, side by side
    Compare(compare::Args),
    /// Compare two reports
    Diff(diff::Args),
    /// Join the shards of a run into one report
    Merge(merge::Args),
    /// Fail if a change made a prompt worse
    Ci(ci::Args),
    /// Keep a baseline in a file
    #[command(subcommand)]
    Baseline(baseline::Command),
    /// List the cases that cost the gate the most calls and tell it the least
    Flaky(flaky::Args),
    /// Find the lines of a change that made a case fail
    Blame(blame::Args),
    /// Find out which of a prompt's rules its suite tests
    Coverage(coverage::Args),
    /// Hold a suite's judges against your own labels
    Calibrate(calibrate::Args),
    /// Draw advice from a run's failures, or have a model's edits tested
    Suggest(suggest::Args),
    /// Talk to a suite's prompt, model and tools
    Chat(chat::Args),
    /// Record and read why models decided as they did
    #[command(subcommand)]
    Trace(trace::Command),
    /// Open the workbench in a browser: branching conversations, and your runs
    Studio(studio::Args),
    /// Add a suite to the config, and create its files
    AddSuite(add_suite::Args),
    /// Add cases to a suite's dataset
    AddCase(add_case::Args),
    /// Bump, pin, list, show and compare the versions of prompts
    #[command(subcommand)]
    Prompt(prompt::Command),
    /// Check the config and every file that a run needs, without calling a model
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

/// Runs the `promptmgr` command. This serves the binary, and is not part of the library's interface.
pub fn main() -> ExitCode {
    let Arguments { command, config } = Arguments::parse();
    let mut context = Context::new(config);
    // The work is waiting, and one thread does that with the least overhead.
    let result = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let result = runtime.block_on(dispatch(command, &mut context));
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
            result
        }
        Err(cause) => Err(Problem::new(format!("cannot start: {cause}")).into()),
    };
    ExitCode::from(match context.close(result) {
        Exit::Done => 0,
        Exit::Regression => 1,
        Exit::CouldNotRun => 2,
        Exit::Inconclusive => 3,
        Exit::Interrupted => 130,
    })
}

async fn dispatch(command: Command, context: &mut Context) -> Result<Exit> {
    match command {
        Command::Init(args) => init::run(&args, context),
        Command::Import(command) => import::run(&command, context),
        Command::Run(args) => run::run(args, context).await,
        Command::Show(args) => show::run(&args, context),
        Command::Accept(args) => accept::run(&args, context),
        Command::Compare(args) => compare::run(args, context).await,
        Command::Diff(args) => diff::run(&args, context),
        Command::Ci(args) => ci::run(args, context).await,
        Command::Merge(args) => merge::run(&args, context),
        Command::Baseline(command) => baseline::run(command, context).await,
        Command::Flaky(args) => flaky::run(&args, context),
        Command::Blame(args) => blame::run(args, context).await,
        Command::Coverage(args) => coverage::run(args, context).await,
        Command::Calibrate(args) => calibrate::run(args, context).await,
        Command::Suggest(args) => suggest::run(args, context).await,
        Command::Chat(args) => chat::run(args, context).await,
        Command::Trace(command) => trace::run(command, context).await,
        Command::Studio(args) => studio::run(&args, context).await,
        Command::AddSuite(args) => add_suite::run(&args, context),
        Command::AddCase(args) => add_case::run(args, context).await,
        Command::Prompt(command) => prompt::run(command, context),
        Command::Doctor(args) => doctor::run(&args, context).await,
        Command::Completions(args) => completions::run(&args, Arguments::command(), context),
    }
}
