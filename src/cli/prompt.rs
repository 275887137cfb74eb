//! `promptmgr prompt bump|pin|list|show|diff`

use serde_json::json;

use super::{Context, Exit, Format};
use crate::error::{Problem, Result};
use crate::project::{Part, Project};
use crate::render::prompt_diff;
use crate::render::style::{FAINT, STRONG, paint};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Copy a prompt's latest version to the next one
    Bump {
        /// The prompt's folder under prompts/
        id: String,
        /// The part of the version to raise
        #[arg(long, value_enum, default_value = "patch")]
        part: Part,
    },
    /// Make a version the one that runs take
    Pin {
        /// The prompt's folder under prompts/
        id: String,
        /// The version, as in 1.2.0
        version: String,
    },
    /// Print a version of a prompt
    Show {
        /// The prompt's folder under prompts/
        id: String,
        /// The version [default: the one that runs take]
        version: Option<String>,
        /// What to print
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// List prompts, their versions, and the suites that use them
    List {
        /// The prompt [default: every prompt]
        id: Option<String>,
        /// What to print
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Show what changed between two versions of a prompt
    Diff {
        /// The prompt's folder under prompts/
        id: String,
        /// The older version [default: the one before the newer]
        from: Option<String>,
        /// The newer version [default: the latest]
        to: Option<String>,
        /// What to print
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

pub(super) fn run(command: Command, context: &mut Context) -> Result<Exit> {
    let project = context.project()?;
    match command {
        Command::Bump { id, part } => {
            let (from, to) = project.prompt_folder(&id, &mut context.found)?.bump(part, None)?;
            context.out.line(format!("copied {} to {}", context.out.path(&from), context.out.path(&to)));
        }
        Command::Pin { id, version } => {
            let (version, path) = project.pin_prompt(&id, &version, &mut context.found)?;
            context.out.line(format!("pinned v{version} in {}", context.out.path(&path)));
        }
        Command::Show { id, version, format } => show(&project, &id, version.as_deref(), format, context)?,
        Command::List { id, format } => list(&project, id, format, context)?,
        Command::Diff { id, from, to, format } => diff(&project, &id, (from, to), format, context)?,
    }
    Ok(Exit::Done)
}

fn show(project: &Project, id: &str, version: Option<&str>, format: Format, context: &mut Context) -> Result<()> {
    let folder = project.prompt_folder(id, &mut context.found)?;
    let prompt = folder.read(version)?;
    if format == Format::Json {
        let path = project.relative(&prompt.path);
        context.json(&json!({"promptId": id, "version": prompt.version, "path": path, "text": prompt.text}));
        return Ok(());
    }
    // The name goes to the other stream, so that a pipe gets only the text.
    context.err.line(paint(FAINT, context.err.path(&prompt.path)));
    context.err.flush();
    context.out.masks = false;
    context.out.block("", &prompt.text);
    Ok(())
}

fn list(project: &Project, id: Option<String>, format: Format, context: &mut Context) -> Result<()> {
    let mut prompts = Vec::new();
    let ids = match id {
        Some(id) => vec![id],
        None => project.prompt_ids()?,
    };
    for id in ids {
        let folder = project.prompt_folder(&id, &mut context.found);
        let Some(folder) = context.found.take(folder) else { continue };
        let users = project.config.suites.iter().filter(|suite| suite.prompt_id.as_ref() == Some(&id));
        let suites: Vec<&str> = users.map(|suite| suite.id.as_str()).collect();
        prompts.push(json!({"id": id, "current": folder.current, "versions": folder.versions, "suites": suites}));
        if format == Format::Text {
            let out = &mut context.out;
            let users = if suites.is_empty() { "no suite".to_owned() } else { out.text(&suites.join(", ")) };
            out.line(format!("{}   {}", paint(STRONG, out.text(&id)), paint(FAINT, format!("used by {users}"))));
            for version in &folder.versions {
                out.line(format!("  {version}{}", if *version == folder.current { "   current" } else { "" }));
            }
        }
    }
    if format == Format::Json {
        context.json(&json!({ "prompts": prompts }));
    }
    context.checked(())
}

fn diff(
    project: &Project,
    id: &str,
    (from, to): (Option<String>, Option<String>),
    format: Format,
    context: &mut Context,
) -> Result<()> {
    let folder = project.prompt_folder(id, &mut context.found)?;
    let mut newest_first = folder.versions.iter().rev().map(ToString::to_string);
    let new = folder.read(to.or_else(|| newest_first.next()).as_deref())?;
    let from = from.or_else(|| newest_first.next()).ok_or_else(|| {
        Problem::new(format!("the prompt `{id}` has only one version"))
            .hint("make another with `promptmgr prompt bump`")
    })?;
    let old = folder.read(Some(&from))?;
    let hunks = prompt_diff::hunks(&old.text, &new.text, if format == Format::Json { 0 } else { 3 });
    if format == Format::Json {
        let changes =
            hunks.iter().flatten().map(|line| json!({"change": line.sign(), "line": line.number, "text": line.text}));
        context.json(
            &json!({"promptId": id, "from": old.version, "to": new.version, "lines": changes.collect::<Vec<_>>()}),
        );
        return Ok(());
    }
    let out = &mut context.out;
    out.masks = false;
    let verdict = if hunks.is_empty() { "   no line differs" } else { "" };
    out.line(format!("{}   v{} -> v{}{verdict}", paint(STRONG, out.text(id)), old.version, new.version));
    prompt_diff::print(out, &hunks, usize::MAX);
    Ok(())
}
