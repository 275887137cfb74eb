//! `promptmgr add-case`

use std::path::PathBuf;

use super::{Context, Exit};
use crate::error::Result;
use crate::project::add_case::{NewCase, parse_value, read_value};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("the_input").required(true))]
#[command(group = clap::ArgGroup::new("the_expected").required(true))]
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
    /// The expected output, as JSON or plain text
    #[arg(long, value_name = "VALUE", group = "the_expected", allow_hyphen_values = true)]
    expected: Option<String>,
    /// A file that holds the expected output
    #[arg(long, value_name = "FILE", group = "the_expected")]
    expected_file: Option<PathBuf>,
    /// Tags, separated by commas
    #[arg(long, value_name = "TAGS", value_delimiter = ',')]
    tags: Vec<String>,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let project = context.project()?;
    let value = |typed: Option<String>, file: Option<PathBuf>, flag: &str| match file {
        Some(path) => read_value(&path, &format!("{flag}-file")),
        None => parse_value(&typed.unwrap_or_default(), flag),
    };
    let new = NewCase {
        id: args.case_id,
        input: match (args.input.clone(), value(args.input, args.input_file, "--input")?) {
            // As a number, `1.10` would reach the model as `1.1`.
            (Some(typed), parsed) if parsed.is_number() && parsed.to_string().as_str() != typed => typed.into(),
            (_, parsed) => parsed,
        },
        expected: value(args.expected, args.expected_file, "--expected")?,
        tags: args.tags.iter().map(|tag| tag.trim().to_owned()).filter(|tag| !tag.is_empty()).collect(),
    };
    let case = project.add_case(&args.suite, new, &mut context.found)?;
    let (out, dataset) = (&mut context.out, project.dataset(project.suite(&args.suite)?));
    out.line(format!("added {} at {}:{}", out.text(&case.id), out.path(&dataset.path), case.line));
    Ok(Exit::Done)
}
