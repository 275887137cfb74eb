//! Collects what a handler prints, in bounded memory.

use crate::redact;

/// The worker prints this after each call, so that no output is put down to the wrong one.
const END_OF_CALL: &[u8] = b"\0promptmgr:end\0";

/// How much is kept of the start, and again of the end, of one call's output.
const KEPT_BYTES: usize = 4096;

/// More is held than is kept, to tell whether a cut goes through an address or a key.
const HELD_BYTES: usize = KEPT_BYTES + redact::LONGEST_VALUE;

#[derive(Default)]
pub(crate) struct Logs {
    bytes: Vec<u8>,
    dropped: usize,
    pub(super) ended: bool,
}

impl Logs {
    /// Adds what one read gave. Nothing at all means that the pipe is closed.
    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.bytes.extend_from_slice(chunk);
        self.ended = chunk.is_empty();
        if let Some(at) = memchr::memmem::find(&self.bytes, END_OF_CALL) {
            self.bytes.truncate(at);
            self.ended = true;
        }
        if self.bytes.len() > 2 * HELD_BYTES {
            self.dropped += self.bytes.drain(HELD_BYTES..self.bytes.len() - HELD_BYTES).count();
        }
    }

    pub(crate) fn into_text(self) -> String {
        let text = String::from_utf8_lossy(&self.bytes);
        if self.bytes.len() <= 2 * KEPT_BYTES {
            return text.into();
        }
        // The cuts fall between words, and half an address or key would escape masking, so they leave out all of one.
        let head = &text[..text.floor_char_boundary(KEPT_BYTES)];
        let head_end = head.rfind(char::is_whitespace).unwrap_or(head.len());
        let head_end = redact::value_across(&text, head_end).map_or(head_end, |value| value.start);
        let tail = &text[text.ceil_char_boundary(text.len() - KEPT_BYTES)..];
        let tail_start = text.len() - tail.split_once(char::is_whitespace).map_or(tail, |(_, words)| words).len();
        let tail_start = redact::value_across(&text, tail_start).map_or(tail_start, |value| value.end);
        let dropped = self.dropped + (tail_start - head_end);
        format!("{}\n[truncated: {dropped} bytes left out]\n{}", &text[..head_end], &text[tail_start..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn neither_cut_leaves_a_part_of_a_value() {
        for value in ["4111 1111 1111 1111", "mira.okafor@example.com"] {
            for (inside, gap) in [(8, 100), (12, 100), (17, 50_000)] {
                let filler = |length: usize| ",".repeat(length);
                let edge = filler(KEPT_BYTES - inside);
                let mut logs = Logs::default();
                logs.push([edge.as_str(), value, &filler(gap), value, &edge].concat().as_bytes());
                let text = logs.into_text();
                assert!(text.trim_matches(',').starts_with("\n[truncated") && text.trim_matches(',').ends_with("]\n"));
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_end_is_found_however_reads_split_it(length in 0..40_000_usize, chunk_size in 7..5000_usize) {
            let printed = [&b"x".repeat(length), END_OF_CALL].concat();
            let mut logs = Logs::default();
            for chunk in printed.chunks(chunk_size) {
                prop_assert!(!logs.ended);
                logs.push(chunk);
            }
            prop_assert!(logs.ended && logs.bytes.len() <= 2 * HELD_BYTES);
            prop_assert_eq!(logs.bytes.len() + logs.dropped, length);
        }
    }
}
