//! `promptmgr suggest`

use std::path::PathBuf;

use super::{Context, Exit, Format};
use crate::error::{Problem, Result};
use crate::explain::{SuggestOptions, generate_suggestions};
use crate::report::Report;
use crate::run::history;
use crate::{files, render};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The report [default: the latest run's]
    #[arg(long, value_name = "FILE")]
    run: Option<PathBuf>,
    /// Take the latest run of this suite
    #[arg(long, value_name = "ID", conflicts_with = "run")]
    suite: Option<String>,
    /// Also write the suggestions to this file, as JSON
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Have a model write them; it is sent the prompt and some failing cases
    #[arg(long)]
    with_ai: bool,
    /// The provider for --with-ai [default: the report's]
    #[arg(long, value_name = "ID")]
    provider: Option<String>,
    /// The model for --with-ai [default: the report's]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The most suggestions to give
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    max: u16,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let path = match args.run {
        Some(path) => path,
        None => history::latest_report(&context.project()?, args.suite.as_deref())?,
    };
    let report = Report::open(&path)?;
    if let Some(out) = &args.out {
        if files::is_same(out, &path) {
            return Err(Problem::new("the suggestions would replace the report")
                .in_file(out)
                .hint("name another in `--out`")
                .into());
        }
        context.project_if_any()?.map_or_else(|| files::check_writable(out), |project| project.check_output(out))?;
    }
    let Args { with_ai, provider, model, max, .. } = args;
    let options = SuggestOptions { max: max.into(), with_ai, config: context.config.clone(), provider, model };
    let advice = generate_suggestions(&report, options).await?;
    advice.warnings.iter().for_each(|warning| context.err.warning(&Problem::new(warning)));
    if let Some(out) = &args.out {
        files::write_with(out, |file| writeln!(file, "{}", serde_json::to_string_pretty(&advice)?))?;
    }
    match args.format {
        Format::Json => context.json(&advice),
        Format::Text => render::suggestions::print(&mut context.out, &advice),
    }
    Ok(Exit::Done)
}
