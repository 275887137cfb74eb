//! Writes the GitHub workflow that gates a project. GitHub reads workflows only at the top of a repository.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::written::Written;
use crate::error::Problem;
use crate::files;
use crate::project::file_name_for;

const TEMPLATE: &str = include_str!("../../templates/promptmanager.workflow.yml");

const USUAL_PATH: &str = ".github/workflows/promptmanager.yml";

/// Starts the first line of a subfolder's workflow, by which a later `init` knows whose it is.
const SUBFOLDER_HEADER: &str = "# Gates the project in ";

/// The step's lines that make the gate run from recordings.
const REPLAY_LINES: &str =
    "          # The example runs from its recordings. Remove this to ask your provider.\n          args: --replay\n";

/// Where the gate gets its replies.
#[derive(Clone, Copy)]
pub(crate) enum Replies {
    Recorded,
    Live,
}

impl Replies {
    fn applied_to(self, workflow: &str) -> String {
        match self {
            Self::Recorded => workflow.to_owned(),
            // GitHub refuses a `with` that has nothing under it.
            Self::Live => workflow.replace(REPLAY_LINES, "").replace("        with:\n        env:\n", "        env:\n"),
        }
    }
}

/// Writes the workflow of the project in `folder`. `force` replaces it only where that folder is the top of the
/// repository, since a project has no say over files outside its own folder.
pub(crate) fn write(folder: &Path, replies: Replies, force: bool) -> Result<(Written, PathBuf), Problem> {
    let Some((top, subfolder)) = place_in_repository(folder)? else {
        let mut path = folder.join(USUAL_PATH);
        if first_line(&path)?.is_some_and(|line| line.starts_with(SUBFOLDER_HEADER)) {
            path.set_file_name("promptmanager.top.yml");
        }
        return Ok((Written::create(&path, replies.applied_to(TEMPLATE).as_bytes(), force)?, path));
    };
    let workflow = replies.applied_to(&for_subfolder(&subfolder));
    let usual = top.join(USUAL_PATH);
    let own = usual.with_file_name(format!("promptmanager-{}.yml", file_name_for(&subfolder)));
    let _lock = files::lock_for_edit(&usual)?;
    let is_anothers = first_line(&usual)?.is_some_and(|line| !workflow.starts_with(&format!("{line}\n")));
    let path = if is_anothers || own.exists() { own } else { usual };
    Ok((Written::create(&path, workflow.as_bytes(), false)?, path))
}

/// The top of the repository, and the way from there to `folder`, unless the two are the same.
fn place_in_repository(folder: &Path) -> Result<Option<(PathBuf, String)>, Problem> {
    let folder = Path::new(".").join(folder);
    let folder = files::real(&std::path::absolute(&folder).map_err(|cause| Problem::io("find", &folder, &cause))?);
    // In a linked work tree or a submodule, `.git` is a file.
    let is_top = |above: &&Path| above.join(".git").is_file() || above.join(".git/HEAD").exists();
    let Some(top) = folder.ancestors().find(is_top).filter(|top| *top != folder) else { return Ok(None) };
    let parts: Vec<_> = folder.iter().skip(top.iter().count()).map(|part| part.to_string_lossy()).collect();
    Ok(Some((top.to_owned(), parts.join("/"))))
}

fn first_line(path: &Path) -> Result<Option<String>, Problem> {
    match fs::read(path) {
        Ok(content) => Ok(Some(String::from_utf8_lossy(&content).lines().next().unwrap_or_default().to_owned())),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Problem::io("read", path, &cause)),
    }
}

/// The template with names of its own, so that two projects' gates neither cancel each other nor share a comment.
fn for_subfolder(subfolder: &str) -> String {
    let name = format!("promptmgr-{}", file_name_for(subfolder));
    // A JSON string is a YAML string too. GitHub would still evaluate `${{` in it.
    let directory = json!(subfolder.replace("${{", "${{ '${{' }}"));
    let action = "      - uses: ./.promptmgr/action\n        with:\n";
    let body = TEMPLATE
        .replace("\nname: promptmgr\n", &format!("\nname: {name}\n"))
        .replace("group: promptmgr-", &format!("group: {name}-"))
        .replace(action, &format!("{action}          working-directory: {directory}\n          name: {name}\n"));
    format!("{SUBFOLDER_HEADER}{}.\n{body}", json!(subfolder))
}
