//! Why a sample was graded as it was, and how a prompt has changed, as a page gets those.

use serde::Serialize;

use crate::check::Finding;
use crate::render::trace::Tree;
use crate::render::{Shield, findings, prompt_diff};
use crate::trace::Reasoning;

/// What is shown is the owner's, or was masked when it was stored.
pub(super) const SHIELD: Shield = Shield { masks: false };

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct Evidence {
    lines: Vec<findings::Line>,
    tree: Option<Tree>,
}

impl Evidence {
    pub(super) fn new(found: &[Finding], trace: Option<&Reasoning>) -> Self {
        Self { lines: findings::lines(SHIELD, found), tree: trace.map(|trace| Tree::new(trace, SHIELD)) }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct ChangedLine {
    /// `+` or `-`.
    sign: char,
    text: String,
}

pub(super) fn changed_lines(old: &str, new: &str) -> Vec<ChangedLine> {
    let lines = prompt_diff::hunks(old, new, 0).into_iter().flatten();
    lines.map(|line| ChangedLine { sign: line.sign(), text: line.text }).collect()
}
