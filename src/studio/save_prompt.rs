//! Takes a thread's system prompt back into the project, along with what was edited there since the thread began.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use similar::TextMerge;

use super::evidence::{ChangedLine, changed_lines};
use super::names::{ROOT, ThreadId};
use super::{Result, Studio};
use crate::error::Diagnostics;
use crate::files::TextFile;
use crate::project::{Part, Project, Prompt, PromptFolder, version_of};
use crate::server::Refusal;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct PromptOrder {
    thread: ThreadId,
    /// Without it, the prompt goes to the file in `promptPath` that the thread was opened from.
    prompt_id: Option<String>,
    #[cfg_attr(test, ts(type = "string | null"))]
    part: Option<Part>,
    /// Writes the thread's text as it is.
    #[serde(default)]
    drops_other_edits: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct PromptPreview {
    /// The file that the changes are counted from.
    path: String,
    changes: Vec<ChangedLine>,
    /// Whether the project's text is no longer the one that the thread began with.
    has_other_edits: bool,
    /// Whether those edits and the thread's touch the same lines.
    has_conflict: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct SavedPrompt {
    path: String,
}

struct PromptPlan {
    project: Arc<Project>,
    /// Missing where the file itself is replaced.
    folder: Option<PromptFolder>,
    /// The latest version, or the file, as it is now.
    latest: Prompt,
    text: String,
    has_other_edits: bool,
    has_conflict: bool,
}

/// A text area knows only one kind of line break.
fn with_plain_breaks(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Both sides' edits, unless they touch the same lines.
fn merged(base: &str, ours: &str, theirs: &str) -> Option<String> {
    // Otherwise a line that is added at the end would count as a change to the one before it.
    let [base, our_lines, their_lines] = [base, ours, theirs].map(|text| format!("{}\n", text.trim_end_matches('\n')));
    let merge = TextMerge::from_lines(&base, &our_lines, &their_lines);
    let ending = &ours[ours.trim_end_matches('\n').len()..];
    (!merge.is_conflicted()).then(|| format!("{}{ending}", merge.to_string().trim_end_matches('\n')))
}

impl Studio {
    fn plan_prompt(&self, order: &PromptOrder) -> Result<PromptPlan> {
        let graph = self.graph(order.thread)?;
        let link = graph.thread.case.as_ref();
        let project = link.map_or_else(|| self.project(), |link| self.project_of(link))?;
        let mut other_texts = Vec::new();
        let (folder, latest) = match &order.prompt_id {
            Some(id) => {
                let folder = project.prompt_folder(id, &mut Diagnostics::default())?;
                let latest = folder.read(folder.versions.last().map(ToString::to_string).as_deref())?;
                if let Some(link) = link.filter(|link| link.prompt_id == *id) {
                    // The version that the thread began with may have been deleted.
                    other_texts.extend(folder.read(Some(&link.version)).map(|own| own.text));
                    other_texts.push(latest.text.clone());
                }
                (Some(folder), latest)
            }
            None => {
                let link = link.ok_or_else(|| Refusal::because("this thread is of no case"))?;
                let prompt_file = project.suite(&link.suite)?.prompt_file();
                let (file, name) = prompt_file.ok_or_else(|| Refusal::because("the suite has no `promptPath`"))?;
                let path = project.resolve(file);
                let text =
                    if name.is_some() { link.prompt.clone() } else { with_plain_breaks(&TextFile::read(&path)?.text) };
                other_texts.push(text.clone());
                (None, Prompt { path, text, name_in_code: name.map(str::to_owned), ..Prompt::default() })
            }
        };
        let base = link.map(|link| with_plain_breaks(&link.prompt)).unwrap_or_default();
        let mut other_texts: Vec<String> = other_texts.iter().map(|text| with_plain_breaks(text)).collect();
        other_texts.retain(|text| *text != base);
        other_texts.dedup();
        let own = with_plain_breaks(&graph.node(ROOT)?.content);
        let with_others = other_texts.iter().try_fold(own.clone(), |text, other| merged(&base, &text, other));
        Ok(PromptPlan {
            project,
            folder,
            latest,
            has_other_edits: !other_texts.is_empty(),
            has_conflict: with_others.is_none(),
            text: with_others.filter(|_| !order.drops_other_edits).unwrap_or(own),
        })
    }

    pub(super) fn preview_prompt(&self, order: &PromptOrder) -> Result<PromptPreview> {
        let PromptPlan { project, latest, text, has_other_edits, has_conflict, .. } = self.plan_prompt(order)?;
        let changes = changed_lines(&latest.text, &text);
        Ok(PromptPreview { path: project.relative(&latest.path), changes, has_other_edits, has_conflict })
    }

    /// As `prompt bump`, or where the prompt has no versions, into its file. The thread then has the text that was written.
    pub(super) fn save_prompt(&self, order: &PromptOrder) -> Result<SavedPrompt> {
        let PromptPlan { project, folder, latest, text, has_conflict, .. } = self.plan_prompt(order)?;
        let name = project.relative(&latest.path);
        if has_conflict && !order.drops_other_edits {
            return Err(Refusal::because(format!(
                "the same lines have been edited in the project since the run; take those edits from `{name}` into the thread, or drop them"
            )));
        }
        if text == with_plain_breaks(&latest.text) {
            return Err(Refusal::because(format!("`{name}` says the same already")));
        }
        let path = match folder {
            Some(folder) => {
                let newline = if latest.text.contains("\r\n") { "\r\n" } else { "\n" };
                folder.bump(order.part.unwrap_or(Part::Minor), Some(&text.replace('\n', newline)))?.1
            }
            None => latest.replace_in_file(&text).map(|()| latest.path.clone())?,
        };
        self.change(order.thread, |graph| {
            let is_its_prompt = |id: &String| order.prompt_id.as_ref().is_none_or(|saved| saved == id);
            let Some(link) = graph.thread.case.as_mut().filter(|link| is_its_prompt(&link.prompt_id)) else {
                return Ok(());
            };
            link.prompt.clone_from(&text);
            if let Some(version) =
                path.file_name().and_then(|name| version_of(name.to_str()?)).filter(|_| link.path.is_none())
            {
                link.version = version.to_string();
            }
            graph.edit(ROOT, text.clone())
        })?;
        Ok(SavedPrompt { path: project.relative(&path) })
    }
}
