//! Warns of what means something to other tools, and is taken literally here.

use serde_json::Value;

use super::case::Case;
use super::file::Dataset;
use super::tally::Tally;
use super::turns::looks_like_turns;
use crate::check::{CaseValues, Check, Grader, Leaf, Op, Placeholder};
use crate::error::Problem;
use crate::json;
use crate::model::Role;
use crate::text::clip;

const FILE_SCHEME: &str = "file://";

impl Dataset {
    pub(crate) fn note_habits(&self, case: &Case, grader: Option<&Grader>, tally: &mut Tally) {
        let mut note = |kind: &str, problem: Problem| tally.note(kind, problem.at(&self.path, case.line));
        if case.input == "null" && case.input().is_null() {
            let problem = Problem::new("`input` is null, so the model is sent the word `null`");
            note("null input", problem.hint(r#"give the case its input, or write "null" in quotes if that is it"#));
        }
        if case.turns().and_then(<[_]>::last).is_some_and(|last| last.role == Role::Assistant) {
            let problem = Problem::new("`messages` ends with the assistant's turn, so the model has nothing to answer");
            note("answered", problem.hint("move that answer to `expected`"));
        }
        if case.input.contains(FILE_SCHEME)
            && let Some(address) = json::strings_in(&case.input()).into_iter().find(|text| is_file_address(text))
        {
            let problem = Problem::new(format!("`{}` is sent as it stands, and no file is read", clip(address, 80)));
            note(
                "file input",
                problem.hint("put the file's text in `input`, or an image or a PDF under `attachments`"),
            );
        }
        let own = case.checks().iter().flat_map(Check::leaves).filter(|leaf| leaf.op == Op::Judge);
        let written = own.filter_map(Leaf::written_operand);
        // A check without a rubric of its own reads one from `expected`.
        let readers = grader.into_iter().flat_map(|grader| grader.leaves_on(case));
        let readers = readers.filter(|leaf| leaf.op == Op::Judge && leaf.written_operand().is_none());
        let read = readers.flat_map(Leaf::expected_paths).filter_map(|path| path.find(case.expected.as_ref()?));
        if let Some((_, problem)) = written.chain(read).filter_map(Value::as_str).find_map(habit_in_rubric) {
            note("rubric", problem);
        }
    }

    /// For a suite that sends each input as one message.
    pub(super) fn note_turns_as_input(&self, case: &Case, tally: &mut Tally) {
        let may_be_a_list = case.turns().is_none() && case.input.starts_with('[');
        if may_be_a_list && json::parse(&case.input).is_ok_and(|input| looks_like_turns(&input)) {
            let problem = Problem::new("`input` looks like a conversation, and is sent as one message of JSON");
            let hint = r#"call it `messages`, or give the suite "columns": {"messages": "input"}"#;
            tally.note("turns as input", problem.at(&self.path, case.line).hint(hint));
        }
    }

    /// The first `{{name}}` or `{name}` in a prompt that seems to wait for a case's value.
    ///
    /// A prompt may also speak of such placeholders. Then it quotes them, or the cases or checks have them too.
    pub(crate) fn unfilled_placeholder<'a>(
        &self,
        prompt: &'a str,
        grader: &Grader,
    ) -> Result<Option<Placeholder<'a>>, Problem> {
        /// Each is looked for in every case.
        const MAX_CONSIDERED: usize = 50;
        let mut placeholders = Placeholder::all_in(prompt);
        placeholders.truncate(MAX_CONSIDERED);
        let mut is_spoken_of: Vec<bool> = placeholders.iter().map(|placeholder| placeholder.is_quoted).collect();
        // Single braces have many uses, so they count only around a key of the input.
        let singles = Placeholder::all_with_single_braces_in(prompt).into_iter();
        placeholders.extend(singles.filter(|placeholder| !placeholder.is_quoted).take(MAX_CONSIDERED));
        is_spoken_of.resize(placeholders.len(), true);
        if placeholders.is_empty() {
            return Ok(None);
        }
        let mut names_a_value = vec![false; placeholders.len()];
        self.visit_if_present(|case| {
            let input = case.input();
            let operands =
                grader.leaves_on(&case).filter(|leaf| leaf.op != Op::Judge).filter_map(Leaf::written_operand);
            let texts: Vec<&str> = operands.chain([&input]).chain(&case.expected).flat_map(json::strings_in).collect();
            for (index, Placeholder { name, written, .. }) in placeholders.iter().enumerate() {
                let is_here = texts.iter().any(|text| text.contains(written));
                is_spoken_of[index] |= is_here;
                names_a_value[index] |= !is_here && input.get(name.split('.').next().unwrap_or(name)).is_some();
            }
        })?;
        let first = (0..placeholders.len()).find(|index| names_a_value[*index] || !is_spoken_of[*index]);
        Ok(first.map(|index| placeholders.swap_remove(index)))
    }
}

/// Whether a text is nothing but a file's address. One that only starts with it is a message about the file.
fn is_file_address(text: &str) -> bool {
    let text = text.trim();
    let has_extension =
        text.rsplit_once('.').is_some_and(|(_, end)| end.chars().all(char::is_alphanumeric) && !end.is_empty());
    text.starts_with(FILE_SCHEME) && !text.contains('\n') && (has_extension || !text.contains(' '))
}

/// The part of a rubric that the judge would get as it stands, and a warning of that.
pub(crate) fn habit_in_rubric(rubric: &str) -> Option<(&str, Problem)> {
    if is_file_address(rubric) {
        let problem = Problem::new(format!("the rubric is the text `{}`, and no file is read", clip(rubric, 80)));
        return Some((rubric, problem.hint("write the rubric itself there")));
    }
    let placeholder = Placeholder::all_in(rubric).into_iter().find(|placeholder| !placeholder.is_quoted)?;
    let problem = Problem::new(format!("nothing fills `{}` in this rubric", clip(placeholder.written, 80)));
    let template = placeholder.as_template();
    let hint =
        format!("write `{template}` in a check's `value`, or put it in single backticks if it is meant as it stands");
    Some((placeholder.written, problem.hint(hint)))
}
