//! Collects what a handler prints, in bounded memory.

/// The worker prints this after each call, so that no output is put down to the wrong one.
const END_OF_CALL: &[u8] = b"\0promptmgr:end\0";

/// How much is kept of the start, and again of the end, of one call's output.
const KEPT_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Logs {
    bytes: Vec<u8>,
    dropped: usize,
    pub(super) ended: bool,
}

impl Logs {
    /// Adds what one read gave. Nothing at all means that the pipe is closed.
    pub(super) fn push(&mut self, chunk: &[u8]) {
        self.bytes.extend_from_slice(chunk);
        self.ended = chunk.is_empty();
        if let Some(at) = memchr::memmem::find(&self.bytes, END_OF_CALL) {
            self.bytes.truncate(at);
            self.ended = true;
        }
        if self.bytes.len() > 2 * KEPT_BYTES {
            self.dropped += self.bytes.drain(KEPT_BYTES..self.bytes.len() - KEPT_BYTES).count();
        }
    }

    pub(super) fn into_text(self) -> String {
        if self.dropped == 0 {
            return String::from_utf8_lossy(&self.bytes).into();
        }
        let (head, tail) = self.bytes.split_at(KEPT_BYTES.min(self.bytes.len()));
        let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
        // A word that the cut goes through is dropped: half an address or key would escape masking.
        let (kept_head, kept_tail) = (
            head.rsplit_once(char::is_whitespace).map_or(&*head, |(whole_words, _)| whole_words),
            tail.split_once(char::is_whitespace).map_or(&*tail, |(_, whole_words)| whole_words),
        );
        let dropped = self.dropped + (head.len() - kept_head.len()) + (tail.len() - kept_tail.len());
        format!("{kept_head}\n[truncated: {dropped} bytes left out]\n{kept_tail}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_end_is_found_however_reads_split_it(length in 0..20_000_usize, chunk_size in 7..5000_usize) {
            let printed = [&b"x".repeat(length), END_OF_CALL].concat();
            let mut logs = Logs::default();
            for chunk in printed.chunks(chunk_size) {
                prop_assert!(!logs.ended);
                logs.push(chunk);
            }
            prop_assert!(logs.ended && logs.bytes.len() <= 2 * KEPT_BYTES);
            prop_assert_eq!(logs.bytes.len() + logs.dropped, length);
        }
    }
}
