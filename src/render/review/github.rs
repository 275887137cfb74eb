//! Workflow commands that put a review on the lines of a pull request.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::case::CaseText;
use super::suite::{self, SuiteText};
use crate::render::Shield;
use crate::report::Standing;
use crate::review::{ListedCase, Review};
use crate::text::{clip, quoted_list};

/// GitHub shows no more of one level for a step.
const MAX_OF_A_LEVEL: usize = 10;

/// The commands, one a line. `top` is the folder that GitHub's paths start from.
pub(crate) fn annotations(review: &Review, top: Option<&Path>, shield: Shield) -> Vec<String> {
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    let mut add = |is_error: bool, file: Option<&Path>, line: Option<usize>, title: &str, message: &str| {
        let (level, list) = if is_error { ("error", &mut errors) } else { ("warning", &mut warnings) };
        if list.len() < MAX_OF_A_LEVEL {
            let place = file.map(|file| format!("file={},line={},", property(&from_top(file, top)), line.unwrap_or(1)));
            let (title, message) = (property(title), data(&clip(message, 3000)));
            list.push(format!("::{level} {}title={title}::{message}", place.unwrap_or_default()));
        }
    };
    for suite in &review.suites {
        let text = SuiteText::new(suite, shield);
        // Only a gate fails the job.
        let is_gate = suite.results().is_gate();
        for alert in &text.alerts {
            add(
                alert.blocks && suite.verdict().decision().is_some(),
                suite.files().prompt.as_deref(),
                None,
                &text.id,
                &alert.text,
            );
        }
        // The first note of a suite that was stopped says why.
        if let (Some(_), Some(note)) = (suite.stopped(), text.notes.first()) {
            add(true, None, None, &text.id, &note.text);
        }
        let mut lines: BTreeMap<(&Path, usize), BTreeSet<String>> = BTreeMap::new();
        for (case, hunk) in
            suite.explanation().cases.iter().flat_map(|case| case.hunks.iter().map(move |hunk| (case, hunk)))
        {
            lines.entry((&hunk.file, hunk.line)).or_default().insert(shield.short(&case.case_id));
        }
        for ((file, line), cases) in lines {
            let message = format!("The change here makes these cases fail: {}", quoted_list(cases));
            add(true, Some(file), Some(line), &format!("blamed ({})", text.id), &message);
        }
        let is_told = |listed: &&ListedCase| listed.blocks() || suite.case(listed).standing == Standing::Undecided;
        for listed in suite.listed().iter().filter(is_told).take(2 * MAX_OF_A_LEVEL) {
            let case = CaseText::new(suite, listed, shield);
            let title = format!("{}: {} ({})", case.standing, case.name, text.id);
            let message = format!("{}\n{}", case.account, case.plain_findings());
            let dataset = suite.files().dataset.as_deref();
            add(case.blocks && is_gate, dataset, listed.line, &title, message.trim_end());
        }
    }
    for alert in suite::left_out(review, shield).iter().filter(|alert| alert.blocks) {
        add(true, None, None, "promptmgr", &alert.text);
    }
    [errors, warnings].concat()
}

fn from_top(file: &Path, top: Option<&Path>) -> String {
    let real = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let path =
        top.and_then(|top| real.strip_prefix(top).ok()).map_or_else(|| crate::error::shown(file), Path::to_owned);
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
