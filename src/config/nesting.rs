//! Bounds how deeply a script nests before it is parsed, since the parser recurses without a limit of its own.
//!
//! Brackets are not the only way down: `a.b.c`, `!!a`, `a => b => c` and `else if` each add a level to the tree. So
//! this also counts the tokens of the expressions that are open, which is never less than their depth.

use crate::json::MAX_DEPTH;

const MAX_OPEN_TOKENS: usize = 10_000;

/// Words that begin a statement, and so end the one before where semicolons are left out.
const STATEMENT_WORDS: [&[u8]; 4] = [b"const", b"var", b"export", b"return"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Excess {
    #[error("it nests deeper than the limit of {MAX_DEPTH} levels")]
    Brackets,
    #[error("an expression is longer than the limit of {MAX_OPEN_TOKENS} tokens")]
    Tokens,
}

/// What is open between one pair of brackets.
#[derive(Clone, Copy, Default)]
struct Level {
    /// The open tokens of all the levels around this one.
    outer: usize,
    /// Tokens since the last comma or semicolon.
    tokens: usize,
    /// Each `else` and each unclosed `<`, which stay open across commas and semicolons.
    branches: usize,
    angles: usize,
    /// Whether its end leads back into the text of a template.
    is_in_template: bool,
}

impl Level {
    fn open_tokens(self) -> usize {
        self.outer + self.tokens + self.branches + self.angles
    }
}

/// The first limit that the script passes, with the offset at which it does.
pub(super) fn first_excess(script: &str) -> Option<(Excess, usize)> {
    let mut scanner = Scanner {
        text: script.as_bytes(),
        offset: 0,
        level: Level::default(),
        around: Vec::new(),
        follows_value: false,
    };
    while scanner.offset < scanner.text.len() {
        let start = scanner.offset;
        scanner.read_token();
        if scanner.around.len() > MAX_DEPTH {
            return Some((Excess::Brackets, start));
        }
        if scanner.level.open_tokens() > MAX_OPEN_TOKENS {
            return Some((Excess::Tokens, start));
        }
    }
    None
}

struct Scanner<'a> {
    text: &'a [u8],
    offset: usize,
    level: Level,
    around: Vec<Level>,
    /// After a value, a `/` divides. Elsewhere it begins a regular expression.
    follows_value: bool,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

impl Scanner<'_> {
    fn next_byte(&mut self) -> Option<u8> {
        let byte = self.text.get(self.offset).copied()?;
        self.offset += 1;
        Some(byte)
    }

    fn take(&mut self, wanted: u8) -> bool {
        let is_next = self.text.get(self.offset) == Some(&wanted);
        self.offset += usize::from(is_next);
        is_next
    }

    fn read_token(&mut self) {
        let Some(byte) = self.next_byte() else { return };
        if byte.is_ascii_whitespace() || (byte == b'/' && self.skip_comment()) {
            return;
        }
        self.level.tokens += 1;
        let followed_value = std::mem::replace(&mut self.follows_value, false);
        match byte {
            b',' | b';' => self.level.tokens = 0,
            b'(' | b'[' | b'{' => self.open(false),
            b')' | b']' | b'}' => self.close(),
            b'<' => self.level.angles += 1,
            b'>' => self.level.angles = self.level.angles.saturating_sub(1),
            b'"' | b'\'' => self.skip_quoted(byte),
            b'/' if !followed_value => self.skip_quoted(byte),
            b'`' => self.skip_template_text(),
            _ if is_in_word(byte) => self.read_word(),
            _ => {}
        }
    }

    fn open(&mut self, is_in_template: bool) {
        self.around.push(self.level);
        self.level = Level { outer: self.level.open_tokens(), is_in_template, ..Level::default() };
    }

    fn close(&mut self) {
        let closed = self.level;
        self.level = self.around.pop().unwrap_or(closed);
        self.follows_value = true;
        if closed.is_in_template {
            self.skip_template_text();
        }
    }

    fn read_word(&mut self) {
        let start = self.offset - 1;
        self.offset += self.text[self.offset..].iter().take_while(|byte| is_in_word(**byte)).count();
        match &self.text[start..self.offset] {
            b"else" => self.level.branches += 1,
            word if STATEMENT_WORDS.contains(&word) => self.level.tokens = 0,
            _ => self.follows_value = true,
        }
    }

    /// Passes over the comment that a `/` begins, if it begins one.
    fn skip_comment(&mut self) -> bool {
        let end: &[u8] = if self.take(b'/') {
            b"\n"
        } else if self.take(b'*') {
            b"*/"
        } else {
            return false;
        };
        let rest = &self.text[self.offset..];
        self.offset += memchr::memmem::find(rest, end).map_or(rest.len(), |found| found + end.len());
        true
    }

    /// Passes over a string or a regular expression. Neither spans lines, which limits the harm of a wrong guess.
    fn skip_quoted(&mut self, quote: u8) {
        let mut is_in_class = false;
        while let Some(byte) = self.next_byte() {
            match byte {
                b'\\' => self.offset += 1,
                b'[' | b']' if quote == b'/' => is_in_class = byte == b'[',
                b'\n' => break,
                _ if byte == quote && !is_in_class => break,
                _ => {}
            }
        }
        self.follows_value = true;
    }

    /// Passes over a template's text, up to its end or its next `${`.
    fn skip_template_text(&mut self) {
        while let Some(byte) = self.next_byte() {
            match byte {
                b'\\' => self.offset += 1,
                b'`' => break,
                b'$' if self.take(b'{') => return self.open(true),
                _ => {}
            }
        }
        self.follows_value = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn brackets_in_text_and_long_flat_files_do_not_count() {
        for piece in ["'(';", "\"[\\\"\";", "`{${1}(`;", "// (\n", "/* [ */", "x = /[/(]\\(/;", "const a = b.c\n", "1,"]
        {
            assert_eq!(first_excess(&piece.repeat(20_000)), None, "{piece}");
        }
    }

    #[test]
    fn text_does_not_hide_nesting() {
        for piece in ["[']',", "`${", "[/*]*/", "(a / 2, ')' / "] {
            assert!(matches!(first_excess(&piece.repeat(101)), Some((Excess::Brackets, _))), "{piece}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_short_script_is_within_the_limits(script in r#"[\[\](){}<>"'`$/*\\,;aé \n]{0,60}"#) {
            prop_assert_eq!(first_excess(&script), None);
        }
    }
}
