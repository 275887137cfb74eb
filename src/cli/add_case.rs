//! `promptmgr add-case`

use std::path::PathBuf;

use super::trace_source::{Filters, Source};
use super::{Context, Exit};
use crate::error::Result;
use crate::scaffold::add_case::{Imported, NewCase, parse_value, read_value};
use crate::scaffold::from_file::FileOfCases;
use crate::scaffold::variety::MAX_SAMPLE;
use crate::text::count;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("the_input").required(true))]
#[command(group = clap::ArgGroup::new("of_traces").multiple(true).args(["file", "tenant", "agent", "workflow"]).conflicts_with_all(["input", "input_file", "from_file"]))]
pub(super) struct Args {
    /// The suite
    suite: String,
    /// The case's id [default: the next <suite>-NNN]
    #[arg(long, value_name = "ID")]
    case_id: Option<String>,
    /// The user's message, as JSON or plain text
    #[arg(long, value_name = "VALUE", group = "the_input", allow_hyphen_values = true)]
    input: Option<String>,
    /// A file that holds the input
    #[arg(long, value_name = "FILE", group = "the_input")]
    input_file: Option<PathBuf>,
    /// Add the cases in a dataset, an export, a chat log or a file of OTLP spans, and skip those already there
    #[arg(long, value_name = "FILE", group = "the_input", conflicts_with_all = ["case_id", "the_expected"])]
    from_file: Option<PathBuf>,
    /// With --from-file, add only this many, chosen to differ from each other
    #[arg(long, value_name = "N", conflicts_with_all = ["input", "input_file", "from_traces"], value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_SAMPLE)))]
    sample: Option<u16>,
    /// Add a case for each sealed decision trace: its inputs, expecting its action
    #[arg(long, group = "the_input", conflicts_with_all = ["case_id", "the_expected"])]
    from_traces: bool,
    /// The expected output, as JSON or plain text [default: none, so that the case is unreviewed]
    #[arg(long, value_name = "VALUE", group = "the_expected", allow_hyphen_values = true)]
    expected: Option<String>,
    /// A file that holds the expected output
    #[arg(long, value_name = "FILE", group = "the_expected")]
    expected_file: Option<PathBuf>,
    /// Tags, separated by commas
    #[arg(long, value_name = "TAGS", value_delimiter = ',')]
    tags: Vec<String>,
    #[command(flatten, next_help_heading = "With --from-traces")]
    source: Source,
    #[command(flatten)]
    filters: Filters,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let project = context.project()?;
    let dataset = project.resolve(&project.suite(&args.suite)?.dataset_path);
    let tags: Vec<_> = args.tags.iter().map(|tag| tag.trim().to_owned()).filter(|tag| !tag.is_empty()).collect();
    let imported = match &args.from_file {
        Some(path) => {
            let from = FileOfCases { path, tags: &tags, sample: args.sample.map(usize::from) };
            Some(project.import_cases(&args.suite, &from, &mut context.found)?)
        }
        None if args.from_traces => {
            let traces = args.source.sealed(&args.filters, context).await?;
            Some(project.import_traces(&args.suite, &traces, &tags, &mut context.found)?)
        }
        None => None,
    };
    let unreviewed = match imported {
        Some(Imported { added, unreviewed, skipped, unpicked, renamed, .. }) => {
            for (name, key) in renamed {
                context.out.line(format!("read `{}` as `{key}`", context.out.short(&name)));
            }
            let picked = if unpicked > 0 { format!(", picked from {}", added + unpicked) } else { String::new() };
            let skipped =
                if skipped > 0 { format!(", and skipped {skipped} that it already has") } else { String::new() };
            context.out.line(format!(
                "added {} to {}{picked}{skipped}",
                count(added, "case"),
                context.out.path(&dataset)
            ));
            unreviewed
        }
        None => {
            let case = project.add_case(&args.suite, new_case(&args, tags)?, &mut context.found)?;
            let out = &mut context.out;
            out.line(format!("added {} at {}:{}", out.text(&case.id), out.path(&dataset), case.line));
            usize::from(case.expects_nothing())
        }
    };
    if unreviewed > 0 {
        context.out.hint(&format!(
            "{} without `expected`: `promptmgr run`, then `promptmgr accept`",
            count(unreviewed, "case")
        ));
    }
    Ok(Exit::Done)
}

fn new_case(args: &Args, tags: Vec<String>) -> Result<NewCase> {
    let value = |typed: &Option<String>, file: &Option<PathBuf>, flag: &str| match file {
        Some(path) => read_value(path, &format!("{flag}-file")).map(Some),
        None => typed.as_ref().map(|text| parse_value(text, flag)).transpose(),
    };
    Ok(NewCase {
        id: args.case_id.clone(),
        is_conversation: false,
        input: match (&args.input, value(&args.input, &args.input_file, "--input")?.unwrap_or_default()) {
            // As a number, `1.10` would reach the model as `1.1`.
            (Some(typed), parsed) if parsed.is_number() && parsed.to_string().as_str() != typed => {
                typed.as_str().into()
            }
            (_, parsed) => parsed,
        },
        expected: value(&args.expected, &args.expected_file, "--expected")?,
        tags,
    })
}
