//! Tells a model's answer from reasoning that the server left in front of it.
//!
//! A server that does not know a model's chat template passes its reasoning on as text, between the model's own
//! marks. Some templates write the opening mark into the prompt, so that only the closing one comes back.

use serde::de::IgnoredAny;

use crate::model::{Request, Role};

struct Marks {
    opening: &'static str,
    closing: &'static str,
    /// A prompt may ask for an ordinary tag as a part of the answer. The other marks belong to chat templates.
    is_ordinary_tag: bool,
}

impl Marks {
    const fn of_template(opening: &'static str, closing: &'static str) -> Self {
        Self { opening, closing, is_ordinary_tag: false }
    }

    const fn ordinary(opening: &'static str, closing: &'static str) -> Self {
        Self { opening, closing, is_ordinary_tag: true }
    }

    fn are_named_in(&self, request: &Request) -> bool {
        let mut asked = request.messages.iter().filter(|message| message.role != Role::Assistant);
        asked.any(|message| {
            let text = message.text();
            has_mark(&text, self.opening) || has_mark(&text, self.closing)
        })
    }

    fn are_asked_for_by(&self, request: &Request) -> bool {
        self.is_ordinary_tag && self.are_named_in(request)
    }
}

static MARKS: [Marks; 12] = [
    Marks::of_template("<think>", "</think>"),
    Marks::of_template("[THINK]", "[/THINK]"),
    Marks::of_template("◁think▷", "◁/think▷"),
    Marks::of_template("<seed:think>", "</seed:think>"),
    Marks::of_template("<mm:think>", "</mm:think>"),
    Marks::of_template("<|begin_of_thought|>", "<|end_of_thought|>"),
    Marks::of_template("<|START_THINKING|>", "<|END_THINKING|>"),
    Marks::of_template("<|channel>thought", "<channel|>"),
    Marks::of_template("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    Marks::ordinary("<thinking>", "</thinking>"),
    Marks::ordinary("<thought>", "</thought>"),
    Marks::ordinary("<reasoning>", "</reasoning>"),
];

/// How many marks of one reply are looked at, so that a reply made of nothing else takes no long search.
const MAX_MARKS: usize = 16;

const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

/// Models write tags in capitals too. Other marks, such as `[THINK]`, would be ordinary text in another case.
fn is_same_mark(written: &str, mark: &str) -> bool {
    written == mark || (mark.starts_with('<') && written.eq_ignore_ascii_case(mark))
}

fn after_mark<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(mark.len())?;
    is_same_mark(start, mark).then_some(rest)
}

fn places_of(mark: &str, text: &str) -> impl Iterator<Item = usize> {
    let first = mark.chars().next().unwrap_or_default();
    text.match_indices(first).map(|(at, _)| at).filter(move |at| after_mark(&text[*at..], mark).is_some())
}

fn has_mark(text: &str, mark: &str) -> bool {
    places_of(mark, text).next().is_some()
}

/// The text without the white space and byte-order marks at its start.
fn visible_start(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// What to say of a reply whose answer is empty.
pub(super) fn why_no_answer(text: &str, request: &Request) -> &'static str {
    let is_left_open =
        |(marks, _): (&Marks, &str)| places_of(marks.opening, text).last() > places_of(marks.closing, text).last();
    if opened(text, request).is_some_and(is_left_open) { "its reasoning never ended" } else { "it is empty" }
}

/// The part of a reply's text that is the answer. It is empty where the reasoning never ends.
pub(super) fn answer_of<'a>(text: &'a str, request: &Request) -> &'a str {
    let answer = after_opened_blocks(text, request)
        .or_else(|| after_bare_channels(text))
        .or_else(|| after_lone_closing_mark(text, request));
    answer.map_or(text, |answer| answer.strip_suffix("<|return|>").unwrap_or(answer))
}

/// The marks that the text starts with, and what follows the opening one.
fn opened<'a>(text: &'a str, request: &Request) -> Option<(&'static Marks, &'a str)> {
    let start = visible_start(text);
    let (marks, inside) = MARKS.iter().find_map(|marks| Some((marks, after_mark(start, marks.opening)?)))?;
    (!marks.are_asked_for_by(request)).then_some((marks, inside))
}

fn after_opened_blocks<'a>(text: &'a str, request: &Request) -> Option<&'a str> {
    let mut answer = None;
    for _ in 0..MAX_MARKS {
        let Some((marks, inside)) = opened(answer.unwrap_or(text), request) else { break };
        answer = match split_at_end_of_block(inside, marks) {
            Some((between, after)) if only_joins_the_marks(between) && continues_a_sentence(after) => break,
            Some((_, after)) => Some(after.trim_start()),
            None if continues_a_sentence(inside) && inside.trim_end().ends_with('.') => break,
            None => Some(""),
        };
    }
    answer
}

/// The reasoning in an opened block, and what follows its closing mark. Reasoning may mention that mark.
fn split_at_end_of_block<'a>(inside: &'a str, marks: &Marks) -> Option<(&'a str, &'a str)> {
    let split = |at: usize| (&inside[..at], &inside[at + marks.closing.len()..]);
    let splits: Vec<_> = places_of(marks.closing, inside).take(MAX_MARKS).map(split).collect();
    let certain = splits.iter().find(|(before, after)| only_joins_the_marks(before) || !is_mention(before, after));
    // An answer that starts with a small letter makes the real end look like a part of a sentence.
    let likely = splits.iter().rfind(|(before, after)| !is_quoted(before, after));
    certain.or(likely).or(splits.first()).copied()
}

/// Whether a closing mark between these two texts is quoted, or stands in the middle of a sentence.
fn is_mention(before: &str, after: &str) -> bool {
    let follows_a_word = before.ends_with(' ') && !before.trim_end().ends_with(['.', '!', '?', '。']);
    is_quoted(before, after) || (follows_a_word && continues_a_sentence(after))
}

fn is_quoted(before: &str, after: &str) -> bool {
    let is_quote = |c: char| c == '`' || QUOTES.contains(&c);
    before.ends_with(is_quote) && after.starts_with(is_quote)
}

/// What is left of gpt-oss's channels when a server drops their special tokens.
fn after_bare_channels(text: &str) -> Option<&str> {
    let (_, answer) = text.trim_start_matches('\u{feff}').strip_prefix("analysis")?.split_once("assistantfinal")?;
    Some(answer.trim_start())
}

fn after_lone_closing_mark<'a>(text: &'a str, request: &Request) -> Option<&'a str> {
    for marks in MARKS.iter().filter(|marks| has_mark(text, marks.closing)) {
        let is_json = serde_json::from_str::<IgnoredAny>(visible_start(text)).is_ok();
        if is_json || marks.are_asked_for_by(request) {
            continue;
        }
        let is_the_topic = marks.are_named_in(request);
        for at in places_of(marks.closing, text).take(MAX_MARKS) {
            let (before, after) = (&text[..at], &text[at + marks.closing.len()..]);
            // A block that opens in the middle of the text is an example of one.
            if has_mark(before, marks.opening) {
                break;
            }
            if ends_reasoning(before, after, is_the_topic) {
                return Some(after.trim_start());
            }
        }
    }
    None
}

/// Whether a closing mark between these two texts ends reasoning, or is only mentioned by an answer.
fn ends_reasoning(before: &str, after: &str, is_the_topic: bool) -> bool {
    let line_before = before.rsplit('\n').next().unwrap_or_default();
    let line_after = after.lines().next().unwrap_or_default();
    let is_in_a_fence = before.matches("```").count() % 2 == 1 && after.contains("```");
    let is_in_code = line_before.matches('`').count() % 2 == 1 && line_after.contains('`');
    let is_in_quotes = before.ends_with(QUOTES) && after.starts_with(QUOTES);
    if is_in_a_fence || is_in_code || is_in_quotes {
        return false;
    }
    let starts_its_line = line_before.trim().is_empty();
    if starts_its_line && line_after.trim().is_empty() {
        // The mark alone may be the very answer that was asked for.
        return !(is_the_topic && after.trim().is_empty());
    }
    if is_the_topic || after.trim().is_empty() {
        return false;
    }
    if line_before.trim_end().ends_with(['.', '!', '?', '。']) {
        return true;
    }
    let follows_a_space = !starts_its_line && before.ends_with(char::is_whitespace);
    !continues_a_sentence(after) && (!follows_a_space || after.starts_with("\n\n"))
}

fn continues_a_sentence(after: &str) -> bool {
    let next_word_is_small = after.strip_prefix(' ').is_some_and(|word| word.starts_with(char::is_lowercase));
    next_word_is_small || after.starts_with(['.', ',', ';', ':', ')'])
}

/// As in "<think> and </think> enclose reasoning".
fn only_joins_the_marks(between: &str) -> bool {
    ["and", "or", "/", ",", "...", "…"].contains(&between.trim())
}

/// Passes a streamed reply's text on to its listener, without the reasoning that opens it.
///
/// Reasoning with no opening mark looks like an answer until it ends, so that is passed on. The finished message
/// is without it all the same.
pub(in crate::model) struct AnswerStream<'a> {
    request: &'a Request,
    /// The text that is neither passed on nor passed over yet.
    held: String,
    state: StreamState,
}

#[derive(Clone, Copy)]
enum StreamState {
    AtTheStart,
    InReasoning(&'static Marks),
    /// What follows the mark will tell whether it is only mentioned. The mark lies at `start..end` of the held text.
    AtAClosingMark {
        start: usize,
        end: usize,
    },
    AfterReasoning,
    InTheAnswer,
    /// Only the whole text will tell. A listener that has heard nothing gets the answer at the end.
    Undecided,
}

impl<'a> AnswerStream<'a> {
    pub(in crate::model) fn new(request: &'a Request) -> Self {
        Self { request, held: String::new(), state: StreamState::AtTheStart }
    }

    pub(super) fn push(&mut self, piece: &str) {
        let mut searched = self.held.len();
        self.held.push_str(piece);
        while let Some(next) = self.next_state(searched) {
            self.state = next;
            searched = 0;
        }
    }

    /// `None` where more text is needed. The first `searched` bytes that are held hold no whole closing mark.
    fn next_state(&mut self, searched: usize) -> Option<StreamState> {
        match self.state {
            StreamState::AtTheStart | StreamState::AfterReasoning => {
                let start = visible_start(&self.held);
                let may_open =
                    |marks: &Marks| marks.opening.get(..start.len()).is_some_and(|part| is_same_mark(start, part));
                if MARKS.iter().any(may_open) {
                    return None;
                }
                if let Some((marks, inside)) = opened(start, self.request) {
                    self.held = inside.to_owned();
                    return Some(StreamState::InReasoning(marks));
                }
                if matches!(self.state, StreamState::AfterReasoning) {
                    self.held = start.to_owned();
                }
                Some(StreamState::InTheAnswer)
            }
            StreamState::InReasoning(marks) => {
                let from = self.held.floor_char_boundary(searched.saturating_sub(marks.closing.len()));
                let start = from + places_of(marks.closing, &self.held[from..]).next()?;
                Some(StreamState::AtAClosingMark { start, end: start + marks.closing.len() })
            }
            StreamState::AtAClosingMark { start, end } => {
                let (before, after) = (&self.held[..start], &self.held[end..]);
                if matches!(after, "" | " ") {
                    return None;
                }
                if only_joins_the_marks(before) || is_mention(before, after) {
                    return Some(StreamState::Undecided);
                }
                self.held.drain(..end);
                Some(StreamState::AfterReasoning)
            }
            StreamState::InTheAnswer => {
                self.request.emit(&std::mem::take(&mut self.held));
                None
            }
            StreamState::Undecided => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use proptest::prelude::*;

    use super::*;
    use crate::model::Listener;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn reasoning_is_held_back_wherever_the_text_is_split(
            marks in 0..MARKS.len(),
            thought in prop::option::of("[a<é ]{0,9}"),
            gap in "\n{0,2}",
            answer in "[aé][a<é ]{0,9}",
            step in 1..6_usize,
        ) {
            let Marks { opening, closing, .. } = MARKS[marks];
            let text = thought.map(|thought| format!(" {opening}{thought}{closing}{gap}")).unwrap_or_default() + &answer;
            let heard = Arc::new(Mutex::new(String::new()));
            let ear = Arc::clone(&heard);
            let listener = Listener::new(move |piece| ear.lock().unwrap().push_str(piece));
            let request = Request { listener: Some(listener), ..Request::default() };
            let mut stream = AnswerStream::new(&request);
            for piece in text.chars().collect::<Vec<_>>().chunks(step) {
                stream.push(&String::from_iter(piece));
            }
            prop_assert_eq!(answer_of(&text, &request), &answer);
            prop_assert_eq!(heard.lock().unwrap().clone(), answer);
        }

        #[test]
        fn the_answer_is_always_the_end_of_the_text(text in "(<think>|</think>|◁/think▷|```|[`\"é.a \n]){0,12}") {
            prop_assert!(text.ends_with(answer_of(&text, &Request::default())));
        }
    }
}
