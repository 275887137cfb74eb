//! Renders a prompt for every case before any call, to find those that it cannot be made for.

use std::collections::HashSet;

use super::Prompt;
use super::prompt_renderer::{Opening, PromptRenderer, RenderFault};
use crate::check::CaseValues;
use crate::dataset::{Case, Dataset, Selection, Tally};
use crate::error::{Diagnostics, Problem, shown};
use crate::json;
use crate::model::{Message, Role};
use crate::text::{clip, estimated_tokens};

/// What has come of rendering one prompt for the cases so far.
pub(super) struct PromptTrial<'a> {
    prompt: &'a Prompt,
    dataset: &'a Dataset,
    /// Whether a flow takes the prompt, which has to be one text then.
    is_for_a_flow: bool,
    faults: Tally,
    rendered_cases: u64,
    tokens: u64,
    /// Hashes of the inputs that do not follow the prompt, and of what is sent for them. Two of each are enough.
    inputs: HashSet<u64>,
    requests: HashSet<u64>,
}

impl<'a> PromptTrial<'a> {
    pub(super) fn new(prompt: &'a Prompt, dataset: &'a Dataset, is_for_a_flow: bool) -> Self {
        Self {
            prompt,
            dataset,
            is_for_a_flow,
            faults: Tally::default(),
            rendered_cases: 0,
            tokens: 0,
            inputs: HashSet::new(),
            requests: HashSet::new(),
        }
    }

    /// Only a function ever waits. A case that cannot be read is left to the dataset's survey.
    pub(super) async fn run(&mut self, renderer: &PromptRenderer, selection: &Selection) {
        let Ok(cases) = self.dataset.cases() else { return };
        for case in cases.filter_map(Result::ok).filter(|case| selection.takes(case)) {
            match renderer.render(&case.input()).await {
                Ok(opening) => self.note_opening(&case, &opening),
                Err(RenderFault { problem, is_slow }) => {
                    self.note_fault(&case, problem);
                    if is_slow {
                        return;
                    }
                }
            }
        }
    }

    fn note_opening(&mut self, case: &Case, Opening { messages, input_follows }: &Opening) {
        if self.is_for_a_flow && !matches!(messages.as_slice(), [only] if only.role == Role::System) {
            let problem = Problem::new("the prompt is a list of messages, and a flow takes it as one text");
            self.note_fault(case, problem.in_file(&self.prompt.path).hint("give a text, or remove `flowPath`"));
        }
        if !case.attachments().is_empty() && !input_follows && messages.iter().all(|it| it.role != Role::User) {
            let problem = Problem::new("the prompt has no message of the user's for the attachments to go with");
            self.note_fault(case, problem.in_file(&self.prompt.path).hint("add one"));
        }
        self.rendered_cases += 1;
        self.tokens += messages.iter().map(|message| estimated_tokens(&message.text())).sum::<u64>();
        if *input_follows {
            self.tokens += estimated_tokens(&case.input);
        } else if self.requests.len() < 2 {
            self.requests.insert(digest_of(messages));
            if self.inputs.len() < 2 {
                self.inputs.insert(json::digest(&case.input));
            }
        }
    }

    fn note_fault(&mut self, case: &Case, problem: Problem) {
        // What a function printed on its way is no part of what makes two faults alike.
        let (cause, printed) = problem.message.split_once('\n').unwrap_or((&problem.message, ""));
        let kind = format!("{:?} {:?} {cause}", problem.file, problem.line);
        let place = format!("{}:{}", shown(&self.dataset.path).display(), case.line);
        let message = format!("{cause}, for the case `{}` at {place}\n{printed}", clip(&case.id, 80));
        let message = message.trim_end().to_owned();
        self.faults.note(&kind, Problem { message, ..problem });
    }

    /// Notes what was found, and gives an estimate of the tokens that a case sends.
    pub(super) fn finish(self, found: &mut Diagnostics) -> u64 {
        for fault in self.faults.into_warnings() {
            found.error(fault);
        }
        if self.inputs.len() > 1 && self.requests.len() == 1 {
            let problem = Problem::new("the prompt does not use the input, so every case sends the same messages");
            let hint = match (&self.prompt.function, self.prompt.form.template) {
                (Some(_), _) => "have the function put its argument in a message",
                (None, Some(_)) => "write `{{ input }}`, or one of its keys, where it belongs",
                (None, None) => r#"write `{{ input }}` where it belongs, and set `template` to "jinja""#,
            };
            found.warn(problem.in_file(&self.prompt.path).hint(hint));
        }
        self.tokens.checked_div(self.rendered_cases).unwrap_or(0)
    }
}

fn digest_of(messages: &[Message]) -> u64 {
    json::digest(&serde_json::json!(messages).to_string())
}
