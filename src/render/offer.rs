//! An output that may become the expected one. It is shown unmasked, as it would be written.

use super::run::outcome_label;
use super::style::{FAINT, NOTE, STRONG, paint};
use super::{Screen, findings};
use crate::config::SuiteConfig;
use crate::dataset::Case;
use crate::json;
use crate::report::{Graded, Outcome};
use crate::text::clip;

pub(crate) fn print(
    screen: &mut Screen,
    suite: &SuiteConfig,
    case: &Case,
    graded: &Graded,
    (number, of): (usize, usize),
) {
    let (masks, sample) = (std::mem::replace(&mut screen.masks, false), &graded.sample);
    let place = paint(FAINT, screen.text(&format!("{}:{}   {number} of {of}", suite.dataset_path, case.line)));
    screen.line(format!("\n{}  {}   {place}", outcome_label(sample.outcome), paint(STRONG, screen.text(&case.id))));
    for (label, text) in [("input", case.input.clone()), ("output", json::to_text(&graded.output))] {
        screen.line(format!("  {}", paint(NOTE, label)));
        screen.block("    ", &clip(&text, 4000));
    }
    if sample.outcome == Outcome::Fail {
        screen.line(format!("  {}", paint(NOTE, "why it failed")));
        findings::print(screen, &findings::lines(screen.shield(), &sample.findings));
    }
    screen.masks = masks;
}
