//! `promptmgr trace`

use std::path::PathBuf;

use super::context::{self, Context};
use super::trace_source::{Filters, Source};
use super::{Exit, Format};
use crate::error::{Problem, Result};
use crate::files::TextFile;
use crate::render;
use crate::server::{self, DEFAULT_TENANT, Server, TraceStore};
use crate::trace::{self, Prompts, Query, Status, Trace, TraceTools};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Find the reasoning in a model's reply
    Extract {
        /// A file that holds the reply, or - for standard input
        file: PathBuf,
        /// What to print
        #[arg(long, value_enum, default_value_t)]
        format: Form,
    },
    /// List stored traces, the newest first
    List {
        /// Only those that are so
        #[arg(long, value_enum)]
        status: Option<State>,
        #[command(flatten)]
        filters: Filters,
        /// Which page
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
        page: u32,
        /// How many a page has
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
        limit: u16,
        #[command(flatten)]
        source: Source,
        /// What to print
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Print a stored trace
    Show {
        /// Its id, or the start of that
        id: String,
        #[command(flatten)]
        source: Source,
        /// What to print
        #[arg(long, value_enum, default_value_t)]
        format: Form,
    },
    /// Count stored traces by how they ended
    Stats {
        #[command(flatten)]
        source: Source,
        /// What to print
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Store the traces that programs send over HTTP
    #[command(
        after_help = "Clients send the key in x-api-key. Choose it with PROMPTMGR_TRACE_KEY, or take the one that is printed."
    )]
    Serve {
        /// The port on 127.0.0.1; 0 takes a free one
        #[arg(long, default_value_t = 1667)]
        port: u16,
        /// Have agents use this in place of the built-in decision prompt
        #[arg(long, value_name = "FILE")]
        decision_prompt: Option<PathBuf>,
        /// Have agents use this in place of the built-in argument prompt
        #[arg(long, value_name = "FILE")]
        argument_prompt: Option<PathBuf>,
    },
    /// Let a model record its decisions, as an MCP server on the standard streams
    Mcp {
        /// The agent that the traces belong to
        #[arg(long, value_name = "ID", default_value = "mcp")]
        agent: String,
        /// The workflow that the traces belong to
        #[arg(long, value_name = "ID", default_value = "mcp")]
        workflow: String,
        #[command(flatten)]
        source: Source,
    },
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(super) enum Form {
    #[default]
    Text,
    Json,
    Jsonl,
    Markdown,
    Mermaid,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum State {
    Active,
    Sealed,
    Aborted,
}

pub(super) async fn run(command: Command, context: &mut Context) -> Result<Exit> {
    // Like `show`, these print the user's own record.
    context.out.masks = false;
    match command {
        Command::Extract { file, format } => {
            let file = if file.as_os_str() == "-" { TextFile::read_input()? } else { TextFile::read(&file)? };
            print(&Trace::of_reply(&file.text), format, context);
        }
        Command::Show { id, source, format } => print(&source.find(&id, context).await?, format, context),
        Command::List { status, filters, page, limit, source, format } => {
            let status = status.map(|state| match state {
                State::Active => Status::Active,
                State::Sealed => Status::Sealed,
                State::Aborted => Status::Aborted,
            });
            let query = Query { status, page: page as usize, limit: limit.into(), ..filters.query() };
            let page = source.list(&query, context).await?;
            match format {
                Format::Json => context.json(&page),
                Format::Text => render::trace::print_page(&mut context.out, &page),
            }
        }
        Command::Stats { source, format } => {
            let stats = source.stats(context).await?;
            match format {
                Format::Json => context.json(&stats),
                Format::Text => render::trace::print_stats(&mut context.out, &stats),
            }
        }
        Command::Mcp { agent, workflow, source } => {
            server::mcp::serve(TraceTools::new(source.writer(context)?, agent, workflow)).await?
        }
        Command::Serve { port, decision_prompt, argument_prompt } => {
            let read = |path: Option<PathBuf>| path.map(|path| TextFile::read(&path).map(|file| file.text)).transpose();
            serve(port, Prompts { decision: read(decision_prompt)?, argument: read(argument_prompt)? }, context)
                .await?;
        }
    }
    Ok(Exit::Done)
}

fn print(trace: &Trace, form: Form, context: &mut Context) {
    let format = match form {
        Form::Text => return context.out.block("", &trace.render(trace::Format::Text)),
        Form::Json => trace::Format::Json,
        Form::Jsonl => trace::Format::Jsonl,
        Form::Markdown => trace::Format::Markdown,
        Form::Mermaid => trace::Format::Mermaid,
    };
    context.json_with(|out| out.write_all(trace.render(format).as_bytes()));
}

async fn serve(port: u16, prompts: Prompts, context: &mut Context) -> Result<(), Problem> {
    let (server, store, control) = (Server::bind(port).await?, TraceStore::open(DEFAULT_TENANT)?, context::control());
    let (key, is_chosen) = store.key().map_err(|cause| Problem::new(cause.to_string()))?;
    context.out.line(server.address());
    context.out.line(format!("key: {}", if is_chosen { "as in PROMPTMGR_TRACE_KEY" } else { &key }));
    context.out.flush();
    context.err.line(format!("storing traces in {}; Ctrl-C ends", context.out.path(&store.database.path)));
    server.serve(server::trace_routes(store, key, prompts, Box::new(|_| false)), &control.cancel).await
}
