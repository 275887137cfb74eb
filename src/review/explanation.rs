//! Why a case regressed. `explain` finds that out, and a review carries it to the views.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::check::ScoreBar;
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::report::{Mask, Spent};
use crate::stats::Rate;

/// What `--blame` adds to a suite's review.
#[derive(Default)]
pub(crate) struct Explanation {
    pub(crate) cases: Vec<BlamedCase>,
    /// What it left out, and why.
    pub(crate) notes: Vec<Problem>,
    pub(crate) warnings: Vec<Problem>,
    pub(crate) spent: Spent,
    pub(crate) was_interrupted: bool,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BlamedCase {
    pub(crate) case_id: String,
    #[serde(skip)]
    pub(crate) key: CaseKey,
    /// What a sample had to reach to count as a pass, where a score was blamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) score: Option<ScoreBar>,
    /// Those of all its causes.
    pub(crate) hunks: Vec<Hunk>,
    /// Each is enough to make the case fail.
    pub(crate) causes: Vec<BlamedCause>,
    /// Why there is none.
    pub(crate) not_sure: Option<String>,
}

/// Changes that make a case fail when they come together.
#[derive(Clone, Serialize)]
pub(crate) struct BlamedCause {
    pub(crate) hunks: Vec<Hunk>,
    pub(crate) settings: Vec<SettingChange>,
    /// The fresh samples of the old side with these changes.
    pub(crate) with: Rate,
    /// The fresh samples of the new side without any cause.
    pub(crate) without: Rate,
}

/// A line or a sentence that was changed, added or removed, or a file that is not taken apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Hunk {
    /// From the config's folder, with `/` on every system.
    pub(crate) path: String,
    /// Where that is on this machine.
    #[serde(skip)]
    pub(crate) file: PathBuf,
    /// In the new file. For a removed line, the one that now stands in its place.
    pub(crate) line: usize,
    pub(crate) removed: String,
    pub(crate) added: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) whole_file: Option<WholeFile>,
}

/// What became of a file that is one suspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WholeFile {
    Added,
    Deleted,
    Changed,
}

impl Hunk {
    /// `root` is the config's folder, which the file may lie above.
    pub(crate) fn in_file(self, file: &Path, root: &Path) -> Self {
        let shared = file.iter().zip(root).take_while(|(ours, theirs)| ours == theirs).count();
        let upwards = root.iter().skip(shared).map(|_| "..".into());
        let steps: Vec<_> = upwards.chain(file.iter().skip(shared).map(|step| step.to_string_lossy())).collect();
        Self { path: steps.join("/"), file: file.to_owned(), ..self }
    }
}

#[derive(Clone, Serialize)]
pub(crate) struct SettingChange {
    pub(crate) what: String,
    pub(crate) removed: String,
    pub(crate) added: String,
}

impl SettingChange {
    pub(crate) fn without_values(what: String) -> Self {
        Self { what, removed: String::new(), added: String::new() }
    }
}

impl Mask for BlamedCase {
    fn mask(&mut self) {
        let Self { case_id, hunks, causes, not_sure, key: _, score: _ } = self;
        case_id.mask();
        not_sure.mask();
        let mut texts = Vec::new();
        for BlamedCause { hunks, settings, .. } in causes {
            texts.extend(hunks.iter_mut().flat_map(|hunk| [&mut hunk.removed, &mut hunk.added]));
            texts.extend(settings.iter_mut().flat_map(|setting| [&mut setting.removed, &mut setting.added]));
        }
        texts.extend(hunks.iter_mut().flat_map(|hunk| [&mut hunk.removed, &mut hunk.added]));
        texts.into_iter().for_each(Mask::mask);
    }
}
