//! Holds a suite's `gate` against the scores, labels and tags that the suite has. A slip in a name would otherwise
//! leave a limit without effect.

use super::{Project, Suite};
use crate::dataset::MAX_DISTINCT_NAMES;
use crate::error::Diagnostics;
use crate::text::{choose_from, clip};

impl Project {
    pub(super) fn check_gate_policy(&self, suite: &Suite, found: &mut Diagnostics) {
        let Suite { config, grader, needs, .. } = suite;
        let mut refuse = |keys: &[&str], message: String, hint: String| {
            found.error(self.problem_below(config, keys, message).hint(hint));
        };
        for (name, amount) in &config.gate.tolerance {
            let keys = ["gate", "tolerance", name];
            let Some(score) = grader.score(name) else {
                let hint = choose_from(name, grader.scoring.scores.iter().map(|score| score.name.as_str()));
                refuse(&keys, format!("the suite has no score `{name}`"), hint);
                continue;
            };
            let [least, most] = score.range;
            if !(0.0..most - least).contains(amount) {
                let hint = format!("give how far its mean may fall, on its range of {least} to {most}");
                refuse(&keys, format!("the tolerance of `{name}` is below zero, or allows any fall"), hint);
            }
        }
        if needs.labels.len() > MAX_DISTINCT_NAMES {
            let message = format!("the cases expect more labels than the limit of {MAX_DISTINCT_NAMES}");
            refuse(&["classify"], message, "name the field that holds the label, and not a free text".to_owned());
        } else if config.classify.is_some() {
            for label in config.gate.labels_among([]).into_iter().filter(|label| !needs.labels.contains(*label)) {
                let hint = choose_from(label, needs.labels.iter().map(String::as_str));
                refuse(&["gate", "labels"], format!("no case expects the label `{}`", clip(label, 80)), hint);
            }
        }
        let are_all_tags_known = needs.tags.len() <= MAX_DISTINCT_NAMES;
        for tag in config.gate.must_hold.iter().filter(|tag| are_all_tags_known && !needs.tags.contains(*tag)) {
            let hint = choose_from(tag, needs.tags.iter().map(String::as_str));
            refuse(&["gate", "mustHold"], format!("no case has the tag `{}`", clip(tag, 80)), hint);
        }
    }
}
