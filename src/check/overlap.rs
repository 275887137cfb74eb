//! How much two texts have in common, from 0 to 1.

use std::collections::HashMap;
use unicode_normalization::UnicodeNormalization;

/// The work grows with the product of both lengths, so neither text may have more words, or for
/// `levenshtein` characters, than this.
pub(super) const MAX_LENGTH: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Overlap {
    /// The F-measure of the longest run of words that both have in the same order, which is ROUGE-L.
    Rouge,
    /// The F-measure of the words that both have, in any order.
    F1,
    /// One less the edits that turn one into the other, as a share of the longer one's characters.
    Levenshtein,
}

impl Overlap {
    pub(super) const NAMED: [(&str, Self); 3] =
        [("rouge", Self::Rouge), ("f1", Self::F1), ("levenshtein", Self::Levenshtein)];

    /// An error says that the text is too long.
    pub(super) fn check_length(self, text: &str) -> Result<(), String> {
        let (length, unit) = match self {
            Self::Levenshtein => (text.chars().count(), "characters"),
            Self::Rouge => (words(text).len(), "words"),
            Self::F1 => return Ok(()),
        };
        if length > MAX_LENGTH { Err(format!("has more than the limit of {MAX_LENGTH} {unit}")) } else { Ok(()) }
    }

    pub(super) fn of(self, text: &str, reference: &str) -> f64 {
        // An accent may be a character of its own, or part of its letter.
        let (text, reference) = (&text.nfc().collect::<String>(), &reference.nfc().collect::<String>());
        if self == Self::Levenshtein {
            return strsim::normalized_levenshtein(text.trim(), reference.trim());
        }
        let (ours, theirs) = (words(text), words(reference));
        let shared = if self == Self::Rouge { shared_in_order(&ours, &theirs) } else { shared_at_all(&ours, &theirs) };
        2.0 * shared as f64 / (ours.len() + theirs.len()).max(1) as f64
    }
}

/// Runs of letters and digits, in lower case. In scripts that have no spaces, each character is a word.
fn words(text: &str) -> Vec<String> {
    let stands_alone =
        |c: char| matches!(u32::from(c), 0x0e00..=0x0eff | 0x2e80..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x3ffff);
    let mut spaced = String::with_capacity(text.len());
    for c in text.to_lowercase().chars() {
        if !c.is_alphanumeric() {
            spaced.push(' ');
        } else if stands_alone(c) {
            spaced.extend([' ', c, ' ']);
        } else {
            spaced.push(c);
        }
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// The length of the longest common subsequence.
fn shared_in_order(ours: &[String], theirs: &[String]) -> usize {
    // For each start of `theirs`, the length that it shares with the part of `ours` that is read so far.
    let mut lengths = vec![0; theirs.len() + 1];
    for word in ours {
        let mut without_both = 0;
        for (index, other) in theirs.iter().enumerate() {
            let without_ours = lengths[index + 1];
            lengths[index + 1] = if word == other { without_both + 1 } else { without_ours.max(lengths[index]) };
            without_both = without_ours;
        }
    }
    lengths[theirs.len()]
}

fn shared_at_all(ours: &[String], theirs: &[String]) -> usize {
    let mut uses: HashMap<&str, (usize, usize)> = HashMap::new();
    for word in ours {
        uses.entry(word).or_default().0 += 1;
    }
    for word in theirs {
        uses.entry(word).or_default().1 += 1;
    }
    uses.values().map(|(ours, theirs)| *ours.min(theirs)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_word_measures_match_rouge_score() {
        for row in crate::reference_values("overlap") {
            let [text, reference] = ["text", "reference"].map(|key| row[key].as_str().unwrap());
            for (overlap, name) in [(Overlap::Rouge, "rougeL"), (Overlap::F1, "rouge1")] {
                assert!((overlap.of(text, reference) - row[name].as_f64().unwrap()).abs() < 1e-9, "{name} of {row}");
            }
        }
    }

    #[test]
    fn other_scripts_have_words_too() {
        assert_eq!(Overlap::F1.of("Größe: ÉLAN", "élan größe"), 1.0);
        assert_eq!(Overlap::Rouge.of("東京に行く", "東京で寝る"), 0.4);
        assert_eq!(Overlap::Levenshtein.of("café\n", "cafe"), 0.75);
    }
}
