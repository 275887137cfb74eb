//! Writes a report as a stream.

use std::io::{self, Write};

use serde::Serialize;

/// Writes the keys of `head`, indented, and then `cases` with one case a line.
pub(crate) fn write(
    out: &mut dyn Write,
    head: &impl Serialize,
    cases: impl Iterator<Item = io::Result<impl Serialize>>,
) -> io::Result<()> {
    let head = serde_json::to_string_pretty(head)?;
    write!(out, "{},\n  \"cases\": [", head.strip_suffix("\n}").unwrap_or(&head))?;
    let mut line = Vec::new();
    for (index, case) in cases.enumerate() {
        line.clear();
        line.extend_from_slice(if index == 0 { b"\n    " } else { b",\n    " });
        serde_json::to_writer(&mut line, &case?)?;
        out.write_all(&line)?;
    }
    out.write_all(b"\n  ]\n}\n")
}
