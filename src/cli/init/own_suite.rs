//! What `init` and `add-suite` share: the flags that name the user's own prompt or app, and the next steps.

use serde_json::{Map, Value};

use crate::cli::Context;
use crate::scaffold::own_subject::TypedSubject;
use crate::scaffold::own_suite::{OwnSuite, WantedSuite};

/// The names of the flags below, for those that go with none of them.
pub(in crate::cli) const FLAGS: [&str; 4] = ["prompt", "app", "provider", "model"];

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject"))]
pub(in crate::cli) struct OwnSuiteFlags {
    /// Test your own prompt: a text, a JSON or YAML list of messages, or a name in code
    #[arg(long, value_name = "FILE[#NAME]", group = "subject")]
    prompt: Option<String>,
    /// Test your own Python, JavaScript or TypeScript function [default name: answer, or the only one]
    #[arg(long, value_name = "FILE[#NAME]", group = "subject")]
    app: Option<String>,
    /// The provider, such as openai, anthropic or google [default: the model's, or the one that is set up]
    #[arg(long, value_name = "ID", requires = "subject")]
    provider: Option<String>,
    /// The model that the prompt is tested with
    #[arg(long, value_name = "NAME", requires = "subject")]
    model: Option<String>,
}

impl OwnSuiteFlags {
    /// Missing where the flags name neither a prompt nor an app.
    pub(in crate::cli) fn wanted<'a>(&'a self, id: Option<&'a str>, force: bool) -> Option<WantedSuite<'a>> {
        let prompt = self.prompt.as_deref().map(TypedSubject::Prompt);
        let subject = prompt.or(self.app.as_deref().map(TypedSubject::App))?;
        Some(WantedSuite { subject, id, provider: self.provider.as_deref(), model: self.model.as_deref(), force })
    }
}

pub(in crate::cli) fn print(suite: &OwnSuite, context: &mut Context) {
    let OwnSuite { id, subject, provider, model, missing_key, written } = suite;
    context.list_written(written);
    let out = &mut context.out;
    let asked = match model.as_ref().filter(|_| !subject.is_an_app) {
        Some(model) => format!(" with {provider}/{model}"),
        None => String::new(),
    };
    out.line(out.text(&format!("the suite `{id}` tests {subject}{asked}")));

    let keys: Map<String, Value> = subject.input_keys.iter().map(|key| (key.clone(), "…".into())).collect();
    let input = if keys.is_empty() { "…".to_owned() } else { Value::from(keys).to_string() };
    let add_case = format!("promptmgr add-case {id} --input '{}' --expected '…'", out.text(&input));
    out.hint(&format!("add a case with `{add_case}`, or many with `--from-file`"));
    let key_first = missing_key.as_ref().map(|name| format!("put `{name}` in `.env`, then ")).unwrap_or_default();
    out.hint(&format!("{key_first}`promptmgr run --suite {id}` tries them"));
    out.hint("commit these files, and `promptmgr ci` tells whether a later change makes the answers worse");
}
