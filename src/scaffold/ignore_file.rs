//! Has git ignore the file with the user's keys, and the reports.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::written::Written;
use crate::error::Problem;
use crate::files;

/// Each line that is wanted, with the other lines that do its job.
const RULES: [(&str, &[&str]); 2] = [
    (".env", &["/.env", ".env*", "/.env*", "*.env", "**/.env"]),
    ("/promptmanager-reports", &["promptmanager-reports", "promptmanager-reports/", "/promptmanager-reports/"]),
];

/// Creates the `.gitignore` at `path`, or adds what it lacks to its end.
pub(super) fn complete(path: &Path) -> Result<Written, Problem> {
    let _lock = files::lock_for_edit(path)?;
    // Git reads the file as bytes, so a comment in any encoding has to stay as it is.
    let (before, how) = match fs::read(path) {
        Ok(content) => (content, Written::Updated),
        Err(cause) if cause.kind() == ErrorKind::NotFound => (Vec::new(), Written::Created),
        Err(cause) => return Err(Problem::io("read", path, &cause)),
    };
    let mut content = readable_by_git(&before);
    let text = UTF_8.decode(&content).0.into_owned();
    let missing: Vec<&str> =
        RULES.iter().filter(|(rule, others)| !is_in_force(rule, others, &text)).map(|(rule, _)| *rule).collect();
    if missing.is_empty() && content == before {
        return Ok(Written::Kept);
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if !text.is_empty() && !text.ends_with('\n') {
        content.extend(newline.bytes());
    }
    for rule in missing {
        content.extend(rule.bytes().chain(newline.bytes()));
    }
    files::write(path, &content)?;
    Ok(how)
}

/// The last line that concerns a file decides, and one that starts with `!` takes the file back in.
fn is_in_force(rule: &str, others: &[&str], text: &str) -> bool {
    let concerns_it = |line: &&str| {
        let pattern = line.strip_prefix('!').unwrap_or(line);
        pattern == rule || others.contains(&pattern) || *line == "!.*"
    };
    text.lines().map(|line| line.trim_end_matches(' ')).rfind(concerns_it).is_some_and(|line| !line.starts_with('!'))
}

/// PowerShell's `>` writes UTF-16, in which git finds no rule at all.
fn readable_by_git(content: &[u8]) -> Vec<u8> {
    match Encoding::for_bom(content) {
        Some((encoding, _)) if encoding != UTF_8 => encoding.decode(content).0.into_owned().into_bytes(),
        _ => content.to_vec(),
    }
}
