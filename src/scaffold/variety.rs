//! Picks a few cases that differ from each other as much as possible.

use serde_json::Value;

use crate::check::CaseValues;
use crate::dataset::Case;
use crate::json;

/// The work grows with this times the number of rows.
pub(crate) const MAX_SAMPLE: u16 = 1000;

const WORD_BITS: usize = 1024;

/// With more words than this, nearly every bit would be set, and all long texts would look alike.
const MAX_WORDS: usize = 300;

/// An `expected` up to this length is taken for a label, which a sample should cover.
const MAX_LABEL_BYTES: usize = 40;

/// As much of a case as it takes to tell how alike two are.
pub(super) struct Sketch {
    /// One bit for each word of the input, chosen by the word's hash.
    words: [u64; WORD_BITS / 64],
    /// A hash of its tags and its label.
    group: u64,
}

impl Sketch {
    pub(super) fn of(case: &Case) -> Self {
        let label = case.expected.as_ref().map(Value::to_string).filter(|label| label.len() <= MAX_LABEL_BYTES);
        Self::new(&json::strings_in(&case.input()).join(" "), &format!("{:?} {label:?}", case.tags))
    }

    /// The last words count, since the question follows the history and the documents.
    fn new(text: &str, group: &str) -> Self {
        // These scripts put no space between words, so each character has to serve as one.
        let is_a_word = |c: char| matches!(u32::from(c), 0x0e00..=0x0eff | 0x2e80..=0x9fff);
        let text = text.to_lowercase();
        // Digits are left out: two questions that differ only in an order's number test the same thing.
        let words = text.rsplit(|c: char| !c.is_alphabetic()).flat_map(|run| run.split_inclusive(is_a_word));
        let mut sketch = Self { words: [0; WORD_BITS / 64], group: json::digest(group) };
        for word in words.take(MAX_WORDS) {
            let bit = (json::digest(word) % WORD_BITS as u64) as usize;
            sketch.words[bit / 64] |= 1 << (bit % 64);
        }
        sketch
    }

    /// The share of their words that only one of them has, and one more if they are of different groups.
    fn distance_to(&self, other: &Self) -> f64 {
        let mut in_one = 0;
        let mut in_either = 0;
        for (own, others) in self.words.iter().zip(&other.words) {
            in_one += (own ^ others).count_ones();
            in_either += (own | others).count_ones();
        }
        let of_groups = if self.group == other.group { 0.0 } else { 1.0 };
        f64::from(in_one) / f64::from(in_either.max(1)) + of_groups
    }
}

/// Says of each case whether it is picked. After the first, each pick is the one that is farthest from all earlier
/// ones (Gonzalez, 1985), so every kind of case is there before any is there twice. Nothing is left to chance.
pub(super) fn pick(sketches: &[Sketch], wanted: usize) -> Vec<bool> {
    let mut is_picked = vec![false; sketches.len()];
    let mut distances = vec![f64::INFINITY; sketches.len()];
    for _ in 0..wanted {
        // Of equals, `max_by` takes the last, and the first in the file is wanted.
        let unpicked = (0..sketches.len()).rev().filter(|index| !is_picked[*index]);
        let Some(farthest) = unpicked.max_by(|left, right| distances[*left].total_cmp(&distances[*right])) else {
            break;
        };
        is_picked[farthest] = true;
        for (distance, sketch) in distances.iter_mut().zip(sketches) {
            *distance = distance.min(sketch.distance_to(&sketches[farthest]));
        }
    }
    is_picked
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_kind_is_picked_before_any_is_picked_twice(kinds in prop::collection::vec(0..4_usize, 0..40)) {
            let texts = ["Where is my order", "Please cancel the booking", "我的行李在哪里", "我想取消预订"];
            let sketch = |(number, kind): (usize, &usize)| Sketch::new(&format!("{} {number}", texts[*kind]), "");
            let sketches: Vec<Sketch> = kinds.iter().enumerate().map(sketch).collect();
            let is_picked = pick(&sketches, 4);
            let picked: Vec<usize> = (0..kinds.len()).filter(|at| is_picked[*at]).map(|at| kinds[at]).collect();
            prop_assert_eq!(picked.len(), kinds.len().min(4));
            prop_assert!(kinds.iter().all(|kind| picked.contains(kind)));
        }
    }
}
