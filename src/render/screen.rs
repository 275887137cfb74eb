//! One of the terminal's two streams.

use std::io::{self, BufWriter, Write};

use super::Shield;
use crate::error::Problem;

pub(crate) mod style {
    use anstyle::{AnsiColor, Style};

    pub(crate) const BAD: Style = AnsiColor::Red.on_default();
    pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
    pub(crate) const UNSURE: Style = AnsiColor::Yellow.on_default();
    pub(crate) const NOTE: Style = AnsiColor::Cyan.on_default();
    pub(crate) const STRONG: Style = Style::new().bold();
    pub(crate) const FAINT: Style = Style::new().dimmed();

    pub(crate) fn paint(style: Style, text: impl std::fmt::Display) -> String {
        format!("{style}{text}{style:#}")
    }
}

pub(crate) struct Screen {
    out: Box<dyn Write + Send>,
    /// Whether [`Screen::text`] masks personal data.
    pub(crate) masks: bool,
    failure: Option<io::Error>,
}

impl Screen {
    pub(crate) fn stdout() -> Self {
        Self { out: Box::new(BufWriter::new(anstream::stdout())), masks: true, failure: None }
    }

    pub(crate) fn stderr() -> Self {
        Self { out: Box::new(io::LineWriter::new(anstream::stderr())), masks: true, failure: None }
    }

    /// Prints a line. Text from outside has to pass through [`Screen::text`] first.
    pub(crate) fn line(&mut self, line: impl AsRef<str>) {
        self.write(|out| writeln!(out, "{}", line.as_ref().trim_end_matches(' ')));
    }

    pub(crate) fn hint(&mut self, text: &str) {
        self.line(format!("{} {text}", style::paint(style::NOTE, "hint:")));
    }

    /// Writes through `fill`, until a write has failed.
    pub(crate) fn write(&mut self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        if self.failure.is_none() {
            self.failure = fill(&mut self.out).err();
        }
    }

    pub(crate) fn flush(&mut self) {
        self.write(|out| out.flush());
    }

    /// Flushes. A reader that has left, as `head` does, is no fault.
    pub(crate) fn close(mut self) -> Result<(), Problem> {
        self.flush();
        let failure = self.failure.filter(|failure| failure.kind() != io::ErrorKind::BrokenPipe);
        failure.map_or(Ok(()), |failure| Err(Problem::new(format!("cannot write the output: {failure}"))))
    }

    pub(crate) fn shield(&self) -> Shield {
        Shield { masks: self.masks }
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.shield().text(text)
    }

    pub(crate) fn short(&self, text: &str) -> String {
        self.shield().short(text)
    }

    pub(crate) fn path(&self, path: &std::path::Path) -> String {
        self.shield().path(path)
    }

    /// Prints each line of a text after `margin`.
    pub(crate) fn block(&mut self, margin: &str, text: &str) {
        for line in text.lines() {
            self.line(format!("{margin}{}", self.text(line)));
        }
    }

    pub(crate) fn error(&mut self, problem: &Problem) {
        self.problem(&style::paint(style::BAD.bold(), "error:"), problem);
    }

    pub(crate) fn warning(&mut self, problem: &Problem) {
        self.problem(&style::paint(style::UNSURE.bold(), "warning:"), problem);
    }

    fn problem(&mut self, label: &str, problem: &Problem) {
        let hint = problem.hint.clone().map(|hint| (format!("  {}", style::paint(style::NOTE, "hint:")), hint));
        for (label, text) in [(label.to_owned(), problem.headline())].into_iter().chain(hint) {
            let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
            self.line(format!("{label} {}", self.text(first)));
            self.block("  ", rest);
        }
    }
}
