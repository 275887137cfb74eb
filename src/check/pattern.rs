//! JavaScript regular expressions, with bounds on their size and their running time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::dialect::{Spelling, Translation, translate};
use super::look_alike;
use crate::stack::with_stack;
use crate::text::clip;

const MAX_BYTES: usize = 256 << 10;
/// The compiler recurses once for each.
const MAX_ALTERNATIVES: usize = 20_000;
/// The time that the optimizer takes grows with the square of their number.
const MAX_OPTIMIZED_ALTERNATIVES: usize = 200;
/// Each `\p{…}` is a table of up to some thousand ranges.
const MAX_PROPERTIES: usize = 500;

/// Enough for a pattern at those limits, in a build without optimizations too.
const STACK_BYTES: usize = 128 << 20;
/// A pattern this short compiles on any stack. Cases may bring one each, so it pays to start no thread for them.
const SHORT_BYTES: usize = 80;

const DEADLINE: Duration = Duration::from_secs(1);

/// A match cannot be stopped, so one past its deadline keeps a core busy until the process ends.
/// After this many, the pattern is not tried again.
const MAX_OVERRUNS: usize = 3;

type Job = (Arc<Compiled>, Vec<u16>, mpsc::Sender<bool>);

thread_local! {
    /// The thread that matches for this one, kept because starting one costs more than most matches.
    static MATCHER: std::cell::Cell<Option<mpsc::Sender<Job>>> = const { std::cell::Cell::new(None) };
}

#[derive(Debug)]
struct Compiled {
    regex: regress::Regex,
    is_by_code_points: bool,
    spelling: Spelling,
}

#[derive(Debug)]
pub(crate) struct Pattern {
    regex: Arc<Compiled>,
    /// What is matched against a text whose look-alikes were made plain. A pattern about such characters has none.
    plain_regex: Option<Arc<Compiled>>,
    overruns: AtomicUsize,
}

impl Pattern {
    pub(crate) fn new(source: &str, ignore_case: bool) -> Result<Self, String> {
        let compile = |source: &str| {
            let regex = compile(source, ignore_case).map(Arc::new);
            regex.map_err(|cause| format!("the pattern `{}` is not valid: {cause}", clip(source, 200)))
        };
        let regex = compile(source)?;
        let plain_source = look_alike::with_plain_apostrophes(source);
        let plain_regex = if !look_alike::has_words(source) {
            None
        } else if plain_source == source {
            Some(Arc::clone(&regex))
        } else {
            Some(compile(&plain_source)?)
        };
        Ok(Self { regex, plain_regex, overruns: AtomicUsize::new(0) })
    }

    /// A way of typing a pattern that is valid, and never matches what was meant.
    pub(super) fn slip(source: &str) -> Option<&'static str> {
        let flags = source.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')).map(|(_, flags)| flags);
        if flags.is_some_and(|flags| flags.chars().all(|flag| "gimsu".contains(flag))) {
            Some(
                "a pattern has no slashes around it, and `ignoreCase` in place of `i`; write `[/]` to match a first slash",
            )
        } else {
            source.contains('\u{8}').then_some(r"the pattern holds a backspace; in JSON, a word boundary is `\\b`")
        }
    }

    /// Whether the pattern matches somewhere in `text`, or why that is not known.
    pub(crate) fn is_match(&self, text: &str) -> Result<bool, String> {
        self.run(&self.regex, text)
    }

    /// Whether a pattern that does not match `text` would, but for characters that look like others.
    pub(crate) fn matches_look_alike(&self, text: &str) -> Result<bool, String> {
        let Some(plain_regex) = &self.plain_regex else { return Ok(false) };
        let plain_text =
            look_alike::plain_except(text, |look_alike, typed| plain_regex.spelling.tells_apart(look_alike, typed));
        if plain_text == text && Arc::ptr_eq(plain_regex, &self.regex) {
            return Ok(false);
        }
        self.run(plain_regex, &plain_text)
    }

    /// Whether it spells out any letter or digit.
    pub(super) fn has_letters(&self) -> bool {
        self.regex.spelling.has_letters()
    }

    fn run(&self, regex: &Arc<Compiled>, text: &str) -> Result<bool, String> {
        let too_slow =
            || format!("the pattern runs past the limit of {} s; remove its nested repetition", DEADLINE.as_secs());
        if self.overruns.load(Ordering::Relaxed) >= MAX_OVERRUNS {
            return Err(too_slow());
        }
        let matcher = MATCHER.take().map_or_else(start_matcher, Ok)?;
        let (reply, answer) = mpsc::channel();
        // JavaScript counts in UTF-16 units. If the send fails, so does the wait below.
        let _ = matcher.send((Arc::clone(regex), text.encode_utf16().collect(), reply));
        let found = answer.recv_timeout(DEADLINE).map_err(|_| {
            self.overruns.fetch_add(1, Ordering::Relaxed);
            too_slow()
        })?;
        MATCHER.set(Some(matcher));
        Ok(found)
    }
}

fn compile(source: &str, ignore_case: bool) -> Result<Compiled, String> {
    if source.len() > MAX_BYTES {
        return Err(format!("it is longer than the limit of {} KiB; split it over several checks", MAX_BYTES >> 10));
    }
    let Translation { source: translated, mut flags, alternatives, properties, spelling } = translate(source)?;
    if alternatives >= MAX_ALTERNATIVES {
        return Err(format!("it has more than the limit of {MAX_ALTERNATIVES} alternatives; split it, or use `oneOf`"));
    }
    if properties > MAX_PROPERTIES {
        return Err(format!(r"it has more than the limit of {MAX_PROPERTIES} `\p{{…}}`"));
    }
    if ignore_case {
        flags.push('i');
    }
    let flags = regress::Flags { no_opt: alternatives > MAX_OPTIMIZED_ALTERNATIVES, ..flags.as_str().into() };
    let is_by_code_points = flags.unicode;
    let build = || {
        if is_by_code_points {
            regress::Regex::with_flags(&translated, flags)
        } else {
            regress::Regex::from_unicode(translated.encode_utf16().map(u32::from), flags)
        }
    };
    let built = if source.len() <= SHORT_BYTES {
        build()
    } else {
        with_stack(STACK_BYTES, build).map_err(|cause| format!("cannot start a thread to compile it on: {cause}"))?
    };
    let hint = if properties > 0 { r"; properties are written as in `\p{Lu}` or `\p{Script=Han}`" } else { "" };
    Ok(Compiled { regex: built.map_err(|cause| format!("{cause}{hint}"))?, is_by_code_points, spelling })
}

fn start_matcher() -> Result<mpsc::Sender<Job>, String> {
    let (matcher, jobs) = mpsc::channel::<Job>();
    let work = move || {
        for (compiled, text, reply) in jobs {
            let found = if compiled.is_by_code_points {
                compiled.regex.find_from_utf16(&text, 0).next()
            } else {
                compiled.regex.find_from_ucs2(&text, 0).next()
            };
            // Nobody waits for a match that ran past its deadline.
            let _ = reply.send(found.is_some());
        }
    };
    // Matching recurses once for each lookaround inside another.
    let thread = std::thread::Builder::new().stack_size(16 << 20).spawn(work);
    thread.map_err(|cause| format!("cannot start a thread to match on: {cause}"))?;
    Ok(matcher)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::Config;

    #[test]
    fn other_dialects_mean_what_their_writers_meant() {
        // Each has a text that it matches, and one that it does not.
        let rows = [
            (r"\p{Extended_Pictographic}", "ok 😀", "p{Extended_Pictographic}"),
            (r"^\p{Lu}\P{Lu}+$", "Ærø", "ærø"),
            (r"^[\p{Script=Han}-\p{N}\w-.]+$", "漢-1_.", "é"),
            (r"^\pL\-\'{x}]$", "é-'{x}]", "1-'{x}]"),
            (r"^\u{1F600}.$", "😀😁", "😀"),
            (r"[\U0001F600-\U0001F64F]", "😁", "U0001F600"),
            (r"\x{2014}", "a—b", "xx"),
            (r"\uD83D\uDE00", "😀", "😁"),
            (r"\uD83D\uDE00\p{L}", "😀a", "😁a"),
            ("^[😀-🙏]$", "😁", "a"),
            (r"\ASorry", "Sorry", "ASorry"),
            (r"(?m)\Ab|a\z", "b\na", "a\nb"),
            (r"end\Z", "the end", "endZ"),
            ("^[[:upper:][:digit:]-]+$", "A-1", "u]"),
            ("[^[:space:][:punct:]]", " a", " ,\n"),
            ("(?i)sorry", "SORRY", "fine"),
            ("(?is)A.b", "a\nb", "ab"),
            (r"(?P<word>\w+) (?P=word)\b", "the the", "the cat"),
            ("^a{,2}$", "aa", "aaa"),
            // These worked before, and must stay as they are.
            ("^..$", "😀", "a"),
            (r"^[\uD800-\uDBFF][\uDC00-\uDFFF]$", "😀", "ab"),
            (r"^\\p\{L}\\A$", r"\p{L}\A", "é"),
            (r"^{a}\-\_\/[:a:][[]$", "{a}-_/:[", "a"),
            (r"^(?<x>a)\k<x>\1\cJ[^]$", "aaa\n\n", "aaa\n"),
            (r"^[\w-a-c]$", "-", "é"),
        ];
        for (source, matched, missed) in rows {
            let pattern = Pattern::new(source, false).unwrap();
            assert!(pattern.is_match(matched).unwrap(), "{source} on {matched}");
            assert!(!pattern.is_match(missed).unwrap(), "{source} on {missed}");
        }
    }

    #[test]
    fn what_would_be_read_as_letters_is_refused() {
        let sources = r"\h \R \K \G \X \e \Qa\E \N{DASH} \p \p{Nonsense} \p{Han} \u12 \u{110000} \xZ C:\Users [\A] \k<x> \g<1>
            [:digit:] [[:nonsense:]] [[:^digit:]] []a] [^]]+ a(?i)b (?x)a (?>a) a++ (?#note) a\";
        for source in sources.split_whitespace() {
            assert!(Pattern::new(source, false).is_err(), "{source}");
        }
    }

    #[test]
    fn a_pattern_at_a_limit_works_and_one_past_it_is_refused() {
        let words = |count: usize| (0..count).map(|index| format!("w{index}x")).collect::<Vec<_>>().join("|");
        assert!(Pattern::new(&words(MAX_ALTERNATIVES), false).unwrap().is_match("w19999x").unwrap());
        let nested = |opening: &str, depth: usize| format!("{}a{}", opening.repeat(depth), ")".repeat(depth));
        for source in [nested("(?=", 250), nested("(", SHORT_BYTES / 2 - 1), "|".repeat(SHORT_BYTES)] {
            assert!(Pattern::new(&source, false).unwrap().is_match("a").unwrap());
        }
        for source in [words(MAX_ALTERNATIVES + 1), "a".repeat(MAX_BYTES + 1), nested("(", 1000), r"\pL".repeat(501)] {
            assert!(Pattern::new(&source, false).unwrap_err().len() < 400);
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 3000, ..crate::seeded() })]

        #[test]
        fn plain_javascript_keeps_its_meaning(
            source in r"([ab1é.^$|*+?(){}\[\]:-]|\\[dwsb.{\]-]|\{1,2\}|\(\?[:=]|\[\^){0,8}",
            text in r"[ab1é{}\[\]:. -]{0,5}",
        ) {
            // Word boundaries differ on purpose in a pattern with letters beyond ASCII.
            let source = if source.contains(r"\b") { source.replace('é', "a") } else { source };
            let before = regress::Regex::from_unicode(source.encode_utf16().map(u32::from), "");
            match (before, Pattern::new(&source, false)) {
                (Ok(before), Ok(now)) => prop_assert_eq!(before.find(&text).is_some(), now.is_match(&text).unwrap()),
                (Ok(_), Err(_)) => prop_assert!(source.contains("[]") || source.contains("[^]]")),
                (Err(_), now) => prop_assert!(now.is_err()),
            }
        }
    }
}
