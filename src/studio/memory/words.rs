//! Splits text into terms, and ranks texts by the terms that they share with a query, as BM25 does.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// BM25's usual constants: how soon a repeated term stops counting, and how much a text's length counts.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;

/// The hashes of a text's terms, in ascending order. They are never stored.
#[derive(Clone, Default)]
pub(super) struct Terms(Vec<u64>);

fn is_ideograph(character: char) -> bool {
    matches!(u32::from(character), 0x3400..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x3ffff)
}

/// Chinese, Japanese, Thai, Lao, Burmese and Khmer put no space between words, and Korean none before an ending.
fn is_written_without_spaces(character: char) -> bool {
    is_ideograph(character)
        || matches!(u32::from(character), 0x3040..=0x30ff | 0xac00..=0xd7af | 0x0e00..=0x0eff | 0x1000..=0x109f | 0x1780..=0x17ff)
}

/// In lower case, and without punctuation or the `'s` of English.
fn words_in(text: &str) -> Vec<String> {
    let plain = text.nfkc().collect::<String>().to_lowercase().replace('’', "'");
    let words = plain.split(|c: char| !(c.is_alphanumeric() || is_combining_mark(c) || c == '\''));
    let words = words.flat_map(|word| word.strip_suffix("'s").unwrap_or(word).split('\''));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

impl Terms {
    /// Where a script has no spaces, each two neighbouring characters are a term, and so is each ideograph.
    pub(super) fn of(text: &str) -> Self {
        let hash = |term: &[char]| {
            let mut hasher = DefaultHasher::new();
            term.hash(&mut hasher);
            hasher.finish()
        };
        let mut terms = Vec::new();
        for word in words_in(text) {
            let characters: Vec<char> = word.chars().collect();
            for run in characters.chunk_by(|a, b| is_written_without_spaces(*a) == is_written_without_spaces(*b)) {
                if run.len() > 1 && is_written_without_spaces(run[0]) {
                    terms.extend(run.windows(2).map(hash));
                    terms.extend(run.chunks(1).filter(|single| is_ideograph(single[0])).map(hash));
                } else {
                    terms.push(hash(run));
                }
            }
        }
        terms.sort_unstable();
        Self(terms)
    }

    /// Each term once, without the words that nearly every English fact has.
    pub(super) fn telling(text: &str) -> Self {
        static COMMON: LazyLock<Terms> = LazyLock::new(|| {
            Terms::of(
                "a am an and are as at be for has have i in is it me my of on that the their they this to user was with",
            )
        });
        let mut terms = Self::of(text).distinct();
        terms.0.retain(|term| COMMON.0.binary_search(term).is_err());
        terms
    }

    pub(super) fn distinct(mut self) -> Self {
        self.0.dedup();
        self
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// For each of the query's terms that this has, its position in the query and how often it comes here.
    pub(super) fn shared_with<'a>(&'a self, query: &'a Self) -> impl Iterator<Item = (usize, usize)> + 'a {
        let repeats = self.0.chunk_by(|a, b| a == b);
        repeats.filter_map(|same| Some((query.0.binary_search(&same[0]).ok()?, same.len())))
    }
}

/// A score for each text. It is divided by the most that the query could give, so that it lies below 1 as a cosine does.
pub(super) fn scores(query: &Terms, texts: &[&Terms]) -> Vec<f32> {
    let mut texts_with_term = vec![0.0_f32; query.len()];
    for (term, _) in texts.iter().flat_map(|text| text.shared_with(query)) {
        texts_with_term[term] += 1.0;
    }
    let count = texts.len() as f32;
    let rarity = |with_it: &f32| if *with_it > 0.0 { ((count - with_it + 0.5) / (with_it + 0.5)).ln_1p() } else { 0.0 };
    let rarities: Vec<f32> = texts_with_term.iter().map(rarity).collect();
    let most = rarities.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    let mean_length = texts.iter().map(|text| text.len()).sum::<usize>().max(1) as f32 / count;
    let score = |text: &&Terms| {
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * text.len() as f32 / mean_length);
        let of_term = |(term, repeats): (usize, usize)| rarities[term] * repeats as f32 / (repeats as f32 + damping);
        text.shared_with(query).map(of_term).fold(0.0, |sum, part| sum + part) / most
    };
    texts.iter().map(score).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn scores_of(query: &str, texts: &[&str]) -> Vec<f32> {
        let terms: Vec<Terms> = texts.iter().map(|text| Terms::of(text)).collect();
        scores(&Terms::of(query).distinct(), &terms.iter().collect::<Vec<_>>())
    }

    #[test]
    fn a_rare_word_counts_most_in_every_script() {
        let searches = [
            ("What is my dog’s name?", ["My dog is Biscuit", "What is my plan", "What is a monad", "What is the time"]),
            ("我的狗叫什么名字？", ["我的狗叫饼干", "我的工作是教师", "我的家在北京", "今天天气很好"]),
            ("私の犬の名前は？", ["犬の名前はビスケットです", "私の仕事は教師です", "私の家は東京です", "天気がいい"]),
            ("หมาชื่ออะไร", ["หมาของฉันชื่อบิสกิต", "ฉันเป็นครู", "บ้านอยู่กรุงเทพ", "อากาศดี"]),
            ("ＲＵＳＴ", ["Rustが好き", "Trust nobody", "rusty", "Go"]),
        ];
        for (query, texts) in searches {
            let scores = scores_of(query, &texts);
            assert!(scores[1..].iter().all(|other| *other < scores[0]), "{query}: {scores:?}");
        }
    }

    #[test]
    fn only_whole_words_count() {
        assert_eq!(scores_of("cat's", &["education", "dog's"]), [0.0, 0.0]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_score_is_from_0_to_1(query in "[ab 狗の'.]{0,8}", texts in prop::collection::vec("[ab 狗の'.]{0,12}", 0..5)) {
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            prop_assert!(scores_of(&query, &texts).iter().all(|score| (0.0..1.0).contains(score)));
        }
    }
}
