//! The lines in which two versions of a prompt differ.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::Screen;
use super::style::{BAD, FAINT, GOOD, paint};

pub(crate) struct DiffLine {
    pub(crate) tag: ChangeTag,
    /// From 1: in the new text, or for a removed line, in the old.
    pub(crate) number: usize,
    pub(crate) text: String,
}

/// Each run of changed lines, with `context` unchanged ones around it. Line endings do not count.
pub(crate) fn hunks(old: &str, new: &str, context: usize) -> Vec<Vec<DiffLine>> {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&old, &new);
    let line = |change: similar::Change<&str>| DiffLine {
        tag: change.tag(),
        number: change.new_index().or(change.old_index()).unwrap_or_default() + 1,
        text: change.value().to_owned(),
    };
    let hunk = |ops: Vec<similar::DiffOp>| ops.iter().flat_map(|op| diff.iter_changes(op)).map(line).collect();
    diff.grouped_ops(context).into_iter().map(hunk).collect()
}

impl DiffLine {
    pub(crate) fn sign(&self) -> char {
        match self.tag {
            ChangeTag::Equal => ' ',
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
        }
    }
}

/// Prints at most `limit` lines of the hunks.
pub(crate) fn print(screen: &mut Screen, hunks: &[Vec<DiffLine>], limit: usize) {
    let lines = || hunks.iter().flatten();
    let width = lines().map(|line| line.number.to_string().len()).max().unwrap_or(0);
    for line in lines().take(limit) {
        let text = format!("{} {}", line.sign(), screen.text(&line.text));
        let text = match line.tag {
            ChangeTag::Equal => text,
            ChangeTag::Delete => paint(BAD, text),
            ChangeTag::Insert => paint(GOOD, text),
        };
        screen.line(format!("    {} {text}", paint(FAINT, format!("{:width$}", line.number))));
    }
    if lines().count() > limit {
        screen.line(format!("    and {} more lines", lines().count() - limit));
    }
}
