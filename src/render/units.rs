//! Numbers and names as every view words them.

use crate::report::Head;
use crate::text::count;

pub(super) fn thousands(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

pub(super) fn duration(milliseconds: u64) -> String {
    match milliseconds {
        0..1000 => format!("{milliseconds} ms"),
        1000..120_000 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        _ => format!("{} min {} s", milliseconds / 60_000, milliseconds / 1000 % 60),
    }
}

/// Rounded down, so that 100% means all.
pub(crate) fn percent(part: u32, whole: u32) -> String {
    format!("{}%", (f64::from(part) * 1000.0 / f64::from(whole.max(1))).floor() / 10.0)
}

/// The suite, the prompt's version and the model.
pub(super) fn subject(head: &Head) -> String {
    format!("{}   v{}   {}/{}", head.suite_id, head.prompt.version, head.provider, head.model)
}

/// What a run took, and where its replies came from if not from the model.
pub(super) fn effort(head: &Head) -> String {
    let summary = &head.summary;
    let calls = count(summary.calls as usize, "call");
    let (tokens, time) = (thousands(summary.usage.total_tokens), duration(summary.duration_ms));
    format!("{calls}   {tokens} tokens   {time}{}", replay_note(head))
}

pub(super) fn replay_note(head: &Head) -> String {
    let models = if head.model_versions.is_empty() { head.model.clone() } else { head.model_versions.join(", ") };
    if head.replayed { format!("   replayed from recordings of {models}") } else { String::new() }
}

/// A word as it has to be typed in a shell.
pub(super) fn shell_word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./:@+=,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
