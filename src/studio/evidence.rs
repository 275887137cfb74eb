//! Why a sample was graded as it was, as a page gets it.

use serde::Serialize;

use crate::check::Finding;
use crate::render::trace::Tree;
use crate::render::{Shield, findings};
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
