//! A conversation in the terminal, as it happens.

use super::Screen;
use super::style::{FAINT, paint};
use crate::engine::Event;
use crate::error::Problem;
use crate::model::Role;

/// The model's words go to standard output, and all else to standard error.
pub(crate) struct Transcript {
    out: Screen,
    pub(crate) err: Screen,
    /// Whether any of the current message has been shown, and whether that left a line open.
    has_streamed: bool,
    is_mid_line: bool,
    last_role: Role,
    /// Whether the user's next message was typed, and so is on the screen already.
    pub(crate) was_typed: bool,
    pub(crate) typed: Vec<String>,
}

impl Transcript {
    pub(crate) fn new() -> Self {
        let (mut out, mut err) = (Screen::stdout(), Screen::stderr());
        // As with `show`, this is for the person who has the data anyway.
        (out.masks, err.masks) = (false, false);
        Self {
            out,
            err,
            has_streamed: false,
            is_mid_line: false,
            last_role: Role::System,
            was_typed: false,
            typed: Vec::new(),
        }
    }

    pub(crate) fn follow(&mut self, event: Event) {
        if let Event::Text(text) = &event {
            return self.stream(text);
        }
        let has_streamed = std::mem::take(&mut self.has_streamed);
        self.end_line();
        if let Event::Message(message) = &event {
            self.last_role = message.role;
        }
        match event {
            Event::ToolCall(call) => self.aside(&format!("calls {}({})", call.name, call.arguments)),
            Event::Message(message) => match message.role {
                Role::Assistant if !has_streamed => {
                    self.stream(&message.text());
                    self.has_streamed = false;
                    self.end_line();
                }
                Role::User if std::mem::take(&mut self.was_typed) => self.typed.push(message.text().into()),
                Role::User => self.aside(&format!("user: {}", message.text())),
                Role::ToolResult => self.aside(&format!("gets {}", message.text())),
                _ => {}
            },
            // A person is shown the instruction when asked again.
            Event::Rejected(instruction) if self.last_role != Role::User => {
                self.aside(&format!("rejected: {instruction}"))
            }
            Event::Warning(warning) => self.err.warning(&Problem::new(warning)),
            _ => {}
        }
    }

    fn stream(&mut self, text: &str) {
        let shown: Vec<_> = text.replace('\r', "").split('\n').map(|line| self.out.text(line)).collect();
        self.out.write(|out| out.write_all(shown.join("\n").as_bytes()));
        self.out.flush();
        (self.has_streamed, self.is_mid_line) = (true, !text.is_empty() && !text.ends_with('\n'));
    }

    pub(crate) fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            self.out.line("");
            self.out.flush();
        }
    }

    pub(crate) fn aside(&mut self, text: &str) {
        self.err.line(paint(FAINT, format!("  {}", self.err.short(text))));
    }
}
