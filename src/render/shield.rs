//! Where users' and models' text is made harmless, before any view shows it.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use serde_json::Value;

use crate::error::shown;
use crate::redact;
use crate::text::{clip, printable};

#[derive(Clone, Copy)]
pub(crate) struct Shield {
    /// Whether personal data is masked.
    pub(crate) masks: bool,
}

impl Shield {
    pub(super) fn masked(self, text: &str) -> Cow<'_, str> {
        if self.masks { redact::text(text) } else { redact::without_secrets(text) }
    }

    /// Text on one line, masked, with no control character, and with nothing that a CI runner would
    /// take for a command.
    pub(crate) fn text(self, text: &str) -> String {
        let mut shown = printable(&self.masked(text));
        if shown.trim_start().starts_with("::") {
            shown = shown.replacen("::", "\\::", 1);
        }
        shown.replace("##[", "##\\[").replace("##vso[", "##vso\\[")
    }

    /// As much of a text as fits on a line or two. It is masked before it is cut.
    pub(crate) fn short(self, text: &str) -> String {
        clip(&self.text(text), 240).into()
    }

    /// Text for a page, which keeps its lines.
    pub(super) fn passage(self, text: &str, limit: usize) -> String {
        clip(&self.masked(text), limit).lines().map(printable).collect::<Vec<_>>().join("\n")
    }

    pub(super) fn value(self, value: Option<&Value>) -> String {
        value.map_or("(missing)".to_owned(), |value| self.short(&value.to_string()))
    }

    pub(crate) fn path(self, path: &Path) -> String {
        self.text(&shown(path).to_string_lossy())
    }
}

/// Passes JSON on with the same meaning, but spelt so that a CI runner finds no command in a string.
pub(crate) struct JsonForLogs<W>(pub(crate) W);

impl<W: Write> Write for JsonForLogs<W> {
    // A string's run of ordinary characters always comes in one write.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut from = 0;
        for at in memchr::memchr_iter(b'#', bytes) {
            if bytes[at..].starts_with(b"##[") || bytes[at..].starts_with(b"##vso[") {
                self.0.write_all(&bytes[from..at])?;
                self.0.write_all(br"\u0023")?;
                from = at + 1;
            }
        }
        self.0.write_all(&bytes[from..]).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
