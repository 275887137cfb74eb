//! `promptmgr run`

use super::run_flags::RunFlags;
use super::{Context, Exit, Format, context};
use crate::error::Result;
use crate::render;
use crate::run::Finished;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    flags: RunFlags,
    /// What to print; json is the report itself
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) async fn run(Args { flags, format }: Args, context: &mut Context) -> Result<Exit> {
    let project = context.unchecked_project()?;
    let plans = flags.plan(&project, context).await;
    let plans = context.checked(plans)?;
    let (control, mut exit, mut runs) = (context::control(), Exit::Done, Vec::new());
    for plan in plans {
        let dataset = plan.sampler.suite.dataset.path.clone();
        match plan.run(&project, &control).await {
            Ok(finished) => {
                if format == Format::Text {
                    runs.last().into_iter().for_each(|_| context.out.line(""));
                    render::run::print(&mut context.out, &finished, &dataset);
                }
                exit = exit.max(flags.conclude(&finished, context));
                runs.push(finished);
            }
            Err(error) => exit = exit.max(context.fail(&error)),
        }
        if exit >= Exit::CouldNotRun {
            break;
        }
    }
    if format == Format::Json {
        print_json(&runs, flags.spans_suites(&project), context);
    }
    Ok(exit)
}

fn print_json(runs: &[Finished], spans_suites: bool, context: &mut Context) {
    context.data(|out| {
        if !spans_suites {
            return runs.iter().try_for_each(|finished| finished.write_report(out));
        }
        out.write_all(b"{\"suites\": [\n")?;
        for (index, finished) in runs.iter().enumerate() {
            out.write_all(if index == 0 { b"" } else { b"," })?;
            finished.write_report(out)?;
        }
        out.write_all(b"]}\n")
    });
}
