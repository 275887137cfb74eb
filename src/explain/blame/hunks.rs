//! Splits a text's change into hunks, and puts the text together with any choice of them.

use std::collections::HashSet;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

use crate::review::Hunk;
use crate::text::sentences;

/// A changed line longer than this is taken sentence by sentence.
const LONG_LINE: usize = 80;
/// Changed lines are paired by their words in blocks of up to this many pairs, and beyond that in order.
const MAX_PAIRS: usize = 40_000;
/// The share of its words that a line has to keep to count as reworded.
const ALIKE: f64 = 0.3;

/// Code has many short lines that are alike, such as `else:`. One of those that goes here and comes there is no move.
const SHORTEST_MOVED_CODE: usize = 12;

/// How finely a text is taken apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grain {
    /// A long line goes sentence by sentence.
    Prose,
    Code,
}

/// A line or a sentence on each side, where that side has one.
type Pair<'a> = (Option<&'a str>, Option<&'a str>);

pub(super) struct Patch<'a> {
    old: &'a str,
    new: &'a str,
    grain: Grain,
    rows: Vec<LinePair<'a>>,
    pub(super) hunks: Vec<Hunk>,
}

struct LinePair<'a> {
    whole: Pair<'a>,
    /// Its parts, each with the hunk that changes it.
    parts: Vec<(Pair<'a>, Option<usize>)>,
}

impl<'a> Patch<'a> {
    pub(super) fn new(old: &'a str, new: &'a str) -> Self {
        Self::with_grain(old, new, Grain::Prose)
    }

    pub(super) fn with_grain(old: &'a str, new: &'a str, grain: Grain) -> Self {
        let (before, now): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
        let (mut this, mut line) = (Self { old, new, grain, rows: Vec::new(), hunks: Vec::new() }, 1);
        for whole in align(&before, &now, grain) {
            let is_long = [whole.0, whole.1].into_iter().flatten().any(|text| text.len() > LONG_LINE);
            let split = |text: Option<&'a str>| {
                sentences(text.unwrap_or_default()).into_iter().map(str::trim_end).collect::<Vec<_>>()
            };
            let parts = (is_long && grain == Grain::Prose && whole.0 != whole.1)
                .then(|| align(&split(whole.0), &split(whole.1), grain));
            // A line may differ in nothing but the space between its sentences.
            let parts = parts.filter(|parts| parts.iter().any(|(old, new)| old != new)).unwrap_or(vec![whole]);
            let at = line.min(now.len()).max(1);
            let parts =
                parts.into_iter().map(|part| (part, (part.0 != part.1).then(|| this.hunk_for(part, at)))).collect();
            this.rows.push(LinePair { whole, parts });
            line += usize::from(whole.1.is_some());
        }
        this
    }

    /// Both ends of a move are one hunk, and so are an empty line and the text that comes or goes with it.
    fn hunk_for(&mut self, (old, new): Pair, line: usize) -> usize {
        let hunk = Hunk {
            line,
            removed: old.unwrap_or_default().to_owned(),
            added: new.unwrap_or_default().to_owned(),
            ..Hunk::default()
        };
        let is_blank = |hunk: &Hunk| hunk.removed.trim().is_empty() && hunk.added.trim().is_empty();
        let goes_the_same_way =
            |row: &&LinePair| (row.whole.0.is_none(), row.whole.1.is_none()) == (old.is_none(), new.is_none());
        let touching = self.rows.last().filter(goes_the_same_way).and_then(|row| row.parts.last()?.1);
        let length = old.or(new).unwrap_or_default().trim().len();
        let may_have_moved = self.grain == Grain::Prose || length >= SHORTEST_MOVED_CODE;
        let is_move = |other: &Hunk| {
            may_have_moved
                && (old.is_none() || new.is_none())
                && !is_blank(other)
                && (&other.removed, &other.added) == (&hunk.added, &hunk.removed)
        };
        if let Some(at) = self.hunks.iter().position(is_move) {
            let text = old.or(new).unwrap_or_default().to_owned();
            let line = if new.is_some() { line } else { self.hunks[at].line };
            self.hunks[at] = Hunk { line, removed: text.clone(), added: text, ..Hunk::default() };
            return at;
        }
        match touching {
            Some(at) if is_blank(&hunk) => at,
            Some(at) if is_blank(&self.hunks[at]) => {
                self.hunks[at] = hunk;
                at
            }
            _ => {
                self.hunks.push(hunk);
                self.hunks.len() - 1
            }
        }
    }

    /// The old text with these hunks.
    pub(super) fn apply(&self, is_on: impl Fn(usize) -> bool) -> String {
        match (0..self.hunks.len()).filter(|hunk| is_on(*hunk)).count() {
            all if all == self.hunks.len() => return self.new.to_owned(),
            0 => return self.old.to_owned(),
            _ => {}
        }
        let line = |LinePair { whole, parts }: &LinePair| {
            let mut states = parts.iter().filter_map(|(_, hunk)| hunk.map(&is_on));
            let first = states.next().unwrap_or(true);
            if states.all(|state| state == first) {
                return if first { whole.1 } else { whole.0 }.map(str::to_owned);
            }
            let chosen =
                parts.iter().filter_map(|((old, new), hunk)| if hunk.is_some_and(&is_on) { *new } else { *old });
            Some(chosen.collect::<Vec<_>>().join(" "))
        };
        let newline = if self.new.contains("\r\n") { "\r\n" } else { "\n" };
        let end = if self.new.ends_with('\n') { newline } else { "" };
        self.rows.iter().filter_map(line).collect::<Vec<_>>().join(newline) + end
    }
}

fn align<'a>(old: &[&'a str], new: &[&'a str], grain: Grain) -> Vec<Pair<'a>> {
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_slices(old, new);
    let pairs = diff.ops().iter().flat_map(|op| match op.as_tag_tuple() {
        (DiffTag::Replace, before, now) if before.len() * now.len() <= MAX_PAIRS => {
            by_words(&old[before], &new[now], grain)
        }
        (_, before, now) => in_order(&old[before], &new[now]),
    });
    pairs.collect()
}

fn in_order<'a>(old: &[&'a str], new: &[&'a str]) -> Vec<Pair<'a>> {
    (0..old.len().max(new.len())).map(|at| (old.get(at).copied(), new.get(at).copied())).collect()
}

/// Pairs each line with its rewording, so that a line which was put in between does not shift the rest.
fn by_words<'a>(old: &[&'a str], new: &[&'a str], grain: Grain) -> Vec<Pair<'a>> {
    let words = |text: &&str| -> HashSet<String> {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        // After a rename, a line of code may have kept nothing but its signs.
        let signs = text.matches(|c: char| grain == Grain::Code && c.is_ascii_punctuation());
        words.chain(signs).map(str::to_lowercase).collect()
    };
    let (before, now): (Vec<_>, Vec<_>) = (old.iter().map(words).collect(), new.iter().map(words).collect());
    let likeness = |i: usize, j: usize| {
        let share =
            2.0 * before[i].intersection(&now[j]).count() as f64 / (before[i].len() + now[j].len()).max(1) as f64;
        if share >= ALIKE { share } else { f64::NEG_INFINITY }
    };
    // The most likeness that the lines from `i` and from `j` on can have.
    let mut best = vec![vec![0.0_f64; new.len() + 1]; old.len() + 1];
    for (i, j) in (0..old.len()).rev().flat_map(|i| (0..new.len()).rev().map(move |j| (i, j))) {
        best[i][j] = (likeness(i, j) + best[i + 1][j + 1]).max(best[i + 1][j]).max(best[i][j + 1]);
    }
    let (mut pairs, (mut i, mut j), mut unpaired) = (Vec::new(), (0, 0), (0, 0));
    while i < old.len() && j < new.len() {
        if likeness(i, j) + best[i + 1][j + 1] >= best[i][j] {
            pairs.extend(in_order(&old[unpaired.0..i], &new[unpaired.1..j]));
            pairs.push((Some(old[i]), Some(new[j])));
            (i, j) = (i + 1, j + 1);
            unpaired = (i, j);
        } else if best[i + 1][j] >= best[i][j + 1] {
            i += 1;
        } else {
            j += 1;
        }
    }
    [pairs, in_order(&old[unpaired.0..], &new[unpaired.1..])].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn hunks(old: &str, new: &str) -> Vec<String> {
        Patch::new(old, new)
            .hunks
            .iter()
            .map(|hunk| format!("{} -{} +{}", hunk.line, hunk.removed, hunk.added))
            .collect()
    }

    #[test]
    fn an_empty_line_beside_a_rewording_is_a_suspect_of_its_own() {
        assert_eq!(Patch::new("Ask it\n\nEnd\n", "Ask it now\nEnd\n").hunks.len(), 2);
        assert_eq!(Patch::new("Ask it\n", "Ask it\n\nNew\n").hunks.len(), 1);
    }

    #[test]
    fn a_line_put_among_reworded_ones_stands_alone() {
        assert_eq!(
            hunks("Be brief.\nUse ISO dates.\n", "Be very brief.\r\nShout.\r\nAlways use ISO dates.\r\n"),
            ["1 -Be brief. +Be very brief.", "2 - +Shout.", "3 -Use ISO dates. +Always use ISO dates."]
        );
    }

    #[test]
    fn a_renamed_line_of_code_is_paired_by_its_signs() {
        let patch = Patch::with_grain("RULES = [\n", "import tone\nNORMS = [\n", Grain::Code);
        assert_eq!(patch.apply(|hunk| hunk == 0), "import tone\nRULES = [\n");
    }

    #[test]
    fn moves_and_empty_lines_make_no_hunks_of_their_own() {
        assert_eq!(hunks("a\nb\nc\n", "b\nc\na\n"), ["3 -a +a"]);
        assert_eq!(hunks("a\n", "a\n\nb\n\n"), ["3 - +b"]);
        assert_eq!(hunks("a\nb\n", "a\n"), ["1 -b +"]);
    }

    #[test]
    fn a_long_line_goes_by_sentences() {
        let old = "Read the mail, e.g. a booking. Give its date in ISO form. Never guess at a value that is missing.";
        let new =
            "Read the mail, e.g. a receipt. Give its date in ISO form. Shout! Never guess at a value that is missing.";
        assert_eq!(
            hunks(old, new),
            ["1 -Read the mail, e.g. a booking. +Read the mail, e.g. a receipt.", "1 - +Shout!"]
        );
        assert_eq!(Patch::new(old, new).apply(|hunk| hunk == 1), new.replace("receipt", "booking"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_rows_hold_both_texts(old in "(( ?[ab。]{1,30}[.!]?){0,5}\n){0,6}", new in "(( ?[ab`]{1,30}[.!]?){0,5}\n){0,6}") {
            let patch = Patch::new(&old, &new);
            let side = |pick: for<'a> fn(Pair<'a>) -> Option<&'a str>| patch.rows.iter().filter_map(|row| pick(row.whole)).collect::<Vec<_>>();
            prop_assert_eq!(side(|pair| pair.0), old.lines().collect::<Vec<_>>());
            prop_assert_eq!(side(|pair| pair.1), new.lines().collect::<Vec<_>>());
            prop_assert_eq!(patch.hunks.is_empty(), old == new);
            let half = patch.apply(|hunk| hunk % 2 == 0);
            prop_assert!(patch.hunks.iter().step_by(2).all(|hunk| half.contains(&hunk.added)));
        }
    }
}
