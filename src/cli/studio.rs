//! `promptmgr studio`

use super::{Context, Exit, context};
use crate::error::{Problem, Result};
use crate::server::Server;
use crate::studio::Studio;

#[derive(clap::Args)]
#[command(version, display_name = "promptmgr")]
pub(super) struct Args {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 1666)]
    port: u16,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
}

pub(super) async fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    let (server, control) = (Server::bind(args.port).await?, context::control());
    let studio = Studio::open(context.config.as_deref())?;
    let (routes, address) = (studio.routes()?, server.address());
    context.out.line(format!("{address}/?token={}", studio.token));
    context.out.flush();
    context.err.line(format!("keeping your work in {}; Ctrl-C ends", context.out.path(&studio.database.path)));
    // Other users can read a browser's command line, so it gets a token that works once.
    if !args.no_open && open::that_detached(format!("{address}/?token={}", studio.new_ticket())).is_err() {
        context.err.warning(&Problem::new("cannot start a browser").hint("open the link above"));
    }
    server.serve(routes, &control.cancel).await?;
    studio.close().await;
    Ok(Exit::Done)
}
