//! Why a case regressed. `explain` finds that out, and a review carries it to the views.

use serde::Serialize;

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

/// A line or a sentence of the prompt that was changed, added or removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Hunk {
    /// In the new file. For a removed line, the one that now stands in its place.
    pub(crate) line: usize,
    pub(crate) removed: String,
    pub(crate) added: String,
}

#[derive(Clone, Serialize)]
pub(crate) struct SettingChange {
    pub(crate) what: String,
    pub(crate) removed: String,
    pub(crate) added: String,
}

impl Mask for BlamedCase {
    fn mask(&mut self) {
        let Self { case_id, hunks, causes, not_sure, key: _ } = self;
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
