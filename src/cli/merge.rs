//! `promptmgr merge`

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;

use super::{Context, Exit, Format};
use crate::error::{Error, Problem, Result, shown};
use crate::files;
use crate::report::{self, Report};
use crate::run::{refuse_stored_results, report_in};
use crate::text::count;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The shards' reports, or folders of them, in any order
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,
    /// The whole report's file, or where the shards are folders, a folder with one for each suite
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    let has_folders = args.shards.iter().any(|path| path.is_dir());
    let mut suites: BTreeMap<String, Vec<Report>> = BTreeMap::new();
    let mut paths = Vec::new();
    for given in &args.shards {
        if given.is_dir() {
            paths.extend(report::in_folder(given)?);
        } else {
            paths.push(given.clone());
        }
    }
    for path in paths {
        if files::is_same(&path, &args.out) {
            context.found.error(
                Problem::new("the whole report would replace this shard")
                    .in_file(&path)
                    .hint("name another file in `--out`"),
            );
        }
        let Some(report) = context.found.take(Report::open(&path)) else { continue };
        // Files that are named one by one are meant as one suite's, and a stray one is refused.
        suites.entry(if has_folders { report.suite_id().to_owned() } else { String::new() }).or_default().push(report);
    }
    if suites.is_empty() && context.found.errors.is_empty() {
        context.found.error(Problem::new("there is no report in these folders").hint("make shards with `run --shard`"));
    }
    if let Some(project) = context.found.errors.is_empty().then(|| context.project_if_any()).transpose()?.flatten()
        && args.out.is_file()
    {
        context.found.take(project.check_output(&args.out));
    }
    context.checked(())?;
    let mut merged = Vec::new();
    for (suite_id, shards) in &suites {
        let out = if has_folders {
            report_in(&args.out, suite_id, true)
        } else {
            report_in(&args.out, shards[0].suite_id(), false)
        };
        let written = refuse_stored_results(&out).map_err(Error::from).and_then(|()| report::merge(shards, &out));
        let Some(head) = context.found.take(written) else { continue };
        if args.format == Format::Text {
            let (screen, summary) = (&mut context.out, &head.summary);
            let (id, shards, out) = (screen.short(&head.suite_id), count(shards.len(), "shard"), screen.path(&out));
            screen.line(format!("{id}   {} of {} passed   {shards} joined in {out}", summary.pass, summary.total));
        }
        merged.push(json!({"suiteId": head.suite_id, "report": shown(&out), "summary": head.summary}));
    }
    context.checked(())?;
    match (args.format, merged.as_slice()) {
        (Format::Text, _) => {}
        (Format::Json, [one]) if !has_folders => context.json(one),
        (Format::Json, _) => context.json(&json!({ "suites": merged })),
    }
    Ok(Exit::Done)
}
