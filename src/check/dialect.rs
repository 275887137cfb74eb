//! Rewrites a pattern from the dialects that people know into the JavaScript that the matcher reads.
//!
//! JavaScript takes most escapes that it does not know for plain letters. Such a pattern is valid and never matches,
//! so a check that forbids it always passes. Here each of them is either given its meaning or refused.

use std::collections::BTreeSet;

/// Escaped letters that mean the same in JavaScript as elsewhere, and need nothing after them.
const SIMPLE_ESCAPES: &str = "bBdDfnrsStvwW";
/// Escaped letters that no common dialect gives a meaning.
const MEANINGLESS_ESCAPES: &str = "iIjJqOT";
const SET_ESCAPES: &str = "dDsSwWpP";

const POSIX_CLASSES: [(&str, &str); 14] = [
    ("alnum", "0-9A-Za-z"),
    ("alpha", "A-Za-z"),
    ("ascii", r"\x00-\x7f"),
    ("blank", r"\t-\t\x20-\x20"),
    ("cntrl", r"\x00-\x1f\x7f-\x7f"),
    ("digit", "0-9"),
    ("graph", r"\x21-\x7e"),
    ("lower", "a-z"),
    ("print", r"\x20-\x7e"),
    ("punct", r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e"),
    ("space", r"\t-\r\x20-\x20"),
    ("upper", "A-Z"),
    ("word", "_0-9A-Za-z"),
    ("xdigit", "0-9A-Fa-f"),
];

/// The members of a class for what words are made of, in the scripts that put spaces between words.
const SPACED_LETTERS: &str = "\\w\u{aa}\u{b5}\u{ba}\u{c0}-\u{d6}\u{d8}-\u{f6}\u{f8}-\u{2af}\u{300}-\u{37d}\u{386}\
    \u{388}-\u{556}\u{561}-\u{587}\u{5d0}-\u{5ea}\u{620}-\u{669}\u{66e}-\u{6d3}\u{900}-\u{963}\u{966}-\u{dff}\
    \u{10a0}-\u{10fa}\u{1e00}-\u{1fff}";
/// The same for Thai, Chinese, Korean and their like, in which a word may end at any letter.
const UNSPACED_LETTERS: &str = "\u{e00}-\u{109f}\u{1780}-\u{17ff}\u{3040}-\u{9fff}\u{ac00}-\u{d7a3}";

/// The characters that a pattern names, by how it writes them.
#[derive(Debug, Default)]
pub(super) struct Spelling {
    by_code: BTreeSet<char>,
    as_they_are: BTreeSet<char>,
}

impl Spelling {
    pub(super) fn has_letters(&self) -> bool {
        self.as_they_are.iter().any(|c| c.is_alphanumeric())
    }

    fn has_letters_beyond_ascii(&self) -> bool {
        self.as_they_are.iter().chain(&self.by_code).any(|c| !c.is_ascii() && c.is_alphabetic())
    }

    /// Whether the pattern tells a look-alike from what it looks like, by naming one of the two only by its code.
    pub(super) fn tells_apart(&self, look_alike: char, typed: &str) -> bool {
        match typed.chars().next() {
            Some(typed) if self.as_they_are.contains(&typed) => false,
            Some(typed) => self.by_code.contains(&typed) || self.by_code.contains(&look_alike),
            // An invisible character could hide any word.
            None => self.by_code.contains(&look_alike) && !self.has_letters(),
        }
    }
}

pub(super) struct Translation {
    pub(super) spelling: Spelling,
    pub(super) source: String,
    /// JavaScript's flags. With `u` the pattern matches code points, and without it UTF-16 units.
    pub(super) flags: String,
    pub(super) alternatives: usize,
    pub(super) properties: usize,
}

/// An error says what is not understood, and what to write in its place.
pub(super) fn translate(source: &str) -> Result<Translation, String> {
    let (flags, source) = split_leading_flags(source);
    // The flag `u` changes what `.` matches, so only a pattern that cannot do without it gets it.
    let mut rewriter = Rewriter::default().run(source)?;
    let is_by_code_points =
        rewriter.needs_code_points || (rewriter.has_wide_class_member && !rewriter.names_surrogates);
    // JavaScript's `\b` knows only ASCII, so `\bcafé\b` would not match the word.
    let has_wide_words = rewriter.spelling.has_letters_beyond_ascii();
    if is_by_code_points || has_wide_words {
        rewriter = Rewriter { is_by_code_points, has_wide_words, ..Rewriter::default() }.run(source)?;
    }
    let flags = format!("{flags}{}", if rewriter.is_by_code_points { "u" } else { "" });
    Ok(Translation {
        spelling: rewriter.spelling,
        source: rewriter.out,
        flags,
        alternatives: rewriter.alternatives,
        properties: rewriter.properties,
    })
}

/// Takes `(?i)` and its like off the start.
fn split_leading_flags(source: &str) -> (&str, &str) {
    let split = source.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
    let is_flags = |flags: &str| !flags.is_empty() && flags.chars().all(|flag| "ims".contains(flag));
    split.filter(|(flags, _)| is_flags(flags)).unwrap_or(("", source))
}

#[derive(Default)]
struct Rewriter<'a> {
    rest: &'a str,
    out: String,
    /// Whether the result is for the flag `u`, which is stricter about punctuation.
    is_by_code_points: bool,
    needs_code_points: bool,
    /// Whether a word boundary is to know letters beyond ASCII.
    has_wide_words: bool,
    spelling: Spelling,
    /// Whether a class lists a character, such as an emoji, that is two UTF-16 units.
    has_wide_class_member: bool,
    names_surrogates: bool,
    has_named_group: bool,
    alternatives: usize,
    properties: usize,
}

impl<'a> Rewriter<'a> {
    fn run(self, source: &'a str) -> Result<Self, String> {
        let mut this = Self { rest: source, ..self };
        while let Some(c) = this.next() {
            match c {
                '\\' => this.escape(false)?,
                '[' => this.class()?,
                '(' => this.group(),
                '{' => this.brace(),
                '}' | ']' => this.out.extend(['\\', c]),
                _ => {
                    this.spelling.as_they_are.insert(c);
                    this.out.push(c);
                }
            }
            this.alternatives += usize::from(c == '|');
        }
        Ok(this)
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Takes the text between two marks, if it comes next and all of its characters are allowed.
    fn take_between(&mut self, opening: &str, is_allowed: fn(char) -> bool, closing: &str) -> Option<&'a str> {
        let opened = self.rest.strip_prefix(opening)?;
        let after = opened.trim_start_matches(is_allowed);
        self.rest = after.strip_prefix(closing)?;
        Some(&opened[..opened.len() - after.len()])
    }

    /// Python writes a named group as `(?P<name>…)`, and a reference to it as `(?P=name)`.
    fn group(&mut self) {
        if self.skip("?P<") || self.skip("?<") {
            self.has_named_group |= !self.rest.starts_with(['=', '!']);
            self.out.push_str("(?<");
        } else if let Some(name) = self.take_between("?P=", is_in_name, ")") {
            self.out.push_str(&format!(r"\k<{name}>"));
        } else {
            self.out.push('(');
        }
    }

    /// A brace opens a count such as `{2,5}`, or else stands for itself.
    fn brace(&mut self) {
        let before = self.rest;
        let count = self.take_between("", |c| c.is_ascii_digit() || c == ',', "}");
        match count.filter(|count| !matches!(*count, "" | ",") && count.matches(',').count() <= 1) {
            // Python lets the lower bound be left out.
            Some(count) if count.starts_with(',') => self.out.push_str(&format!("{{0{count}}}")),
            Some(count) => self.out.push_str(&format!("{{{count}}}")),
            None => {
                self.rest = before;
                self.out.push_str(r"\{");
            }
        }
    }

    fn class(&mut self) -> Result<(), String> {
        let before = self.rest;
        let name = self.take_between(":", is_in_name, ":]");
        self.rest = before;
        if let Some(name) = name.filter(|name| posix_class(name).is_some()) {
            return Err(format!("a POSIX class stands inside a class of its own: write `[[:{name}:]]`"));
        }
        if self.rest.starts_with(']') || self.rest.starts_with("^]]") {
            return Err(r"in JavaScript a `]` closes a class even at its start: write `\]`".to_owned());
        }
        self.out.push('[');
        let mut follows_set = false;
        while let Some(c) = self.next() {
            let mut is_set = false;
            match c {
                ']' => {
                    self.out.push(c);
                    break;
                }
                '\\' => {
                    is_set = self.rest.starts_with(|c| SET_ESCAPES.contains(c));
                    self.escape(true)?;
                }
                '[' if let Some(name) = self.take_between(":", |c| is_in_name(c) || c == '^', ":]") => {
                    let members = posix_class(name).ok_or_else(|| format!("`[:{name}:]` is no class that is known"))?;
                    self.out.push_str(members);
                }
                // Beside a set, as in `[\w-.]`, a hyphen makes no range. The flag `u` wants that spelled out.
                '-' if self.is_by_code_points && (follows_set || self.is_at_set_escape()) => self.out.push_str(r"\-"),
                _ => {
                    self.has_wide_class_member |= c.len_utf16() > 1;
                    // A hyphen here is nearly always that of a range.
                    if c != '-' {
                        self.spelling.as_they_are.insert(c);
                    }
                    self.out.push(c);
                }
            }
            follows_set = is_set;
        }
        Ok(())
    }

    fn is_at_set_escape(&self) -> bool {
        self.rest.strip_prefix('\\').is_some_and(|rest| rest.starts_with(|c| SET_ESCAPES.contains(c)))
    }

    fn escape(&mut self, is_in_class: bool) -> Result<(), String> {
        let Some(c) = self.next() else { return Err("it ends with a backslash".to_owned()) };
        match c {
            // These ignore the flag `m`, as they do in Python.
            'A' if !is_in_class => self.out.push_str("(?-m:^)"),
            'z' | 'Z' if !is_in_class => self.out.push_str("(?-m:$)"),
            'b' if !is_in_class && self.has_wide_words => self.out.push_str(&word_boundary()),
            'B' if !is_in_class && self.has_wide_words => self.out.push_str(&format!("(?!{})", word_boundary())),
            'p' | 'P' => self.property(c)?,
            'u' | 'U' | 'x' => self.code_point(c)?,
            'c' if self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) => self.out.push_str(r"\c"),
            'k' if self.rest.starts_with('<') && self.has_named_group => self.out.push_str(r"\k"),
            _ if SIMPLE_ESCAPES.contains(c) || c.is_ascii_digit() => self.out.extend(['\\', c]),
            _ if c.is_ascii_alphabetic() && !MEANINGLESS_ESCAPES.contains(c) => {
                return Err(format!(r"JavaScript would read `\{c}` as the letter `{c}`: {}", remedy_for(c)));
            }
            // The flag `u` lets only a few characters be escaped in the short way.
            _ if self.is_by_code_points => self.out.push_str(&format!(r"\u{{{:x}}}", u32::from(c))),
            _ => self.out.extend(['\\', c]),
        }
        Ok(())
    }

    fn property(&mut self, letter: char) -> Result<(), String> {
        let name = match self.take_between("{", |c| is_in_name(c) || c == '=', "}") {
            Some(name) => name.to_owned(),
            None => {
                self.next().filter(|category| "CLMNPSZ".contains(*category)).map(String::from).ok_or_else(|| {
                    format!(r"`\{letter}` needs a property, as in `\{letter}{{L}}` or `\{letter}{{Script=Han}}`")
                })?
            }
        };
        self.needs_code_points = true;
        self.properties += 1;
        self.out.push_str(&format!(r"\{letter}{{{name}}}"));
        Ok(())
    }

    /// `\xe9`, `\u00e9`, `\U000000e9`, `\u{e9}` or `\x{e9}`.
    fn code_point(&mut self, letter: char) -> Result<(), String> {
        let width = match letter {
            'x' => 2,
            'u' => 4,
            _ => 8,
        };
        let digits = self.take_between("{", |c| c.is_ascii_hexdigit(), "}").or_else(|| {
            let digits = self.rest.get(..width).filter(|digits| digits.chars().all(|c| c.is_ascii_hexdigit()))?;
            self.rest = &self.rest[width..];
            Some(digits)
        });
        let code = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()).filter(|code| *code <= 0x10_ffff);
        let code = code.ok_or_else(|| {
            format!(r"`\{letter}` needs {width} hex digits, or some in braces; a backslash itself is `\\`")
        })?;
        self.spelling.by_code.extend(char::from_u32(code));
        let is_surrogate = (0xd800..=0xdfff).contains(&code);
        self.names_surrogates |= is_surrogate;
        self.needs_code_points |= code > 0xffff;
        // The matcher joins two surrogates in the short form into one code point, which is right only with the flag `u`.
        if is_surrogate && self.is_by_code_points {
            self.out.push_str(&format!(r"\u{code:04x}"));
        } else {
            self.out.push_str(&format!(r"\u{{{code:x}}}"));
        }
        Ok(())
    }
}

fn word_boundary() -> String {
    let spaced = format!("[{SPACED_LETTERS}]");
    let unspaced = format!("[{UNSPACED_LETTERS}]");
    // Inside a lookahead, a boundary that holds in two ways is not tried twice.
    format!("(?=(?-i:(?<={spaced})(?!{spaced})|(?<!{spaced})(?={spaced})|(?<={unspaced})|(?={unspaced})))")
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Each ends with a range, so that a hyphen after it cannot start another.
fn posix_class(name: &str) -> Option<&'static str> {
    POSIX_CLASSES.into_iter().find(|(known, _)| *known == name).map(|(_, members)| members)
}

fn remedy_for(letter: char) -> &'static str {
    match letter {
        'h' => r"write `[ \t]` for a space, or `[0-9a-fA-F]` for a hex digit",
        'H' => r"write `[^ \t]`",
        'R' => r"write `(?:\r\n|[\r\n])`",
        'N' => r"write `[^\n]`, or `\u{…}` for a character",
        'Q' | 'E' => "put a backslash before each special character",
        'a' => r"write `\x07`",
        'e' => r"write `\x1b`",
        'g' | 'k' => r"refer to an earlier group as `\1` or `\k<name>`",
        'y' | 'm' | 'M' => r"a word boundary is `\b`",
        _ => r"leave the backslash out, or write `\\` for a backslash itself",
    }
}
