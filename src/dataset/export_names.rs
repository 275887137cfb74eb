//! What other tools call the parts of a case in the files that they export.

/// Each list is in order of preference, and is written as `plain` leaves a name.
pub(super) const INPUT_NAMES: [&str; 7] = ["input", "inputs", "userinput", "question", "query", "prompt", "messages"];

/// `answer` comes last, because beside one of the others it is what a model said.
pub(super) const ANSWER_NAMES: [&str; 12] = [
    "expected",
    "ideal",
    "target",
    "expectedoutput",
    "expectedanswer",
    "expectedresponse",
    "groundtruth",
    "truth",
    "reference",
    "referenceanswer",
    "outputs",
    "answer",
];

/// Some files have the right answer under these, and others whatever a model said, so they are never taken unasked.
pub(super) const DOUBTFUL_ANSWER_NAMES: [&str; 4] = ["output", "response", "completion", "label"];

/// The model needs what stands under these, and exports keep it beside the input.
pub(super) const CONTEXT_NAMES: [&str; 7] =
    ["instruction", "context", "contexts", "retrievalcontext", "retrievedcontexts", "passage", "choices"];

/// People write `Case ID` and `case_id` for `caseId`.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(|c| !c.is_whitespace() && !"_-".contains(*c)).flat_map(char::to_lowercase).collect()
}

/// The key of a case that an export's column with this title may stand for.
pub(super) fn exported_key_of(title: &str) -> Option<&'static str> {
    let title = plain(title);
    if INPUT_NAMES.contains(&title.as_str()) {
        Some("input")
    } else {
        ANSWER_NAMES.contains(&title.as_str()).then_some("expected")
    }
}

/// The one of `keys` that has the earliest of `names`.
pub(super) fn preferred<'a>(names: &[&str], keys: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let rank_of = |key: &'a String| {
        let plain_key = plain(key);
        Some((names.iter().position(|name| *name == plain_key)?, key))
    };
    keys.into_iter().filter_map(rank_of).min_by_key(|(rank, _)| *rank).map(|(_, key)| key)
}
