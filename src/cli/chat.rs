//! `promptmgr chat`

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio_util::sync::CancellationToken;

use super::run_flags::Model;
use super::{Context, Exit, context};
use crate::engine::{Cause, Console, Session, Terminal};
use crate::error::{Diagnostics, Problem, Result};
use crate::lock::lock;
use crate::project::Project;
use crate::render::chat::Transcript;
use crate::run::{Chat, RunOptions};
use crate::scaffold::add_case::parse_value;
use crate::setup::PromptRecord;
use crate::text::choose_from;

const COMMANDS: &str = "`/save [ID]` keeps the exchange as a case; `/exit` or Ctrl-D ends";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The suite whose prompt, model and tools to use [default: the first]
    #[arg(long, value_name = "ID")]
    suite: Option<String>,
    /// Let this flow file lead the conversation; its cli sources read from the terminal
    #[arg(long, value_name = "FILE")]
    flow: Option<PathBuf>,
    /// The input of a flow, or of a prompt that takes a case's values, as JSON or plain text
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    input: Option<String>,
    #[command(flatten)]
    model: Model,
    /// The prompt's version [default: the one that meta.json pins, else the highest]
    #[arg(long, value_name = "VERSION")]
    prompt_version: Option<String>,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let project = context.project()?;
    let input = args.input.as_deref().map(|text| parse_value(text, "--input")).transpose()?;
    let options = RunOptions {
        provider: args.model.provider,
        model: args.model.model,
        prompt_version: args.prompt_version,
        ..RunOptions::new()
    };
    let config =
        *project.suites(args.suite.as_deref())?.first().ok_or_else(|| Problem::new("the config has no suite"))?;
    let chat = Chat::open(&project, config, &options, args.flow.as_deref(), &mut context.found).await;
    let chat = context.found.finish(chat)?;
    context.checked(())?;

    let scene = chat.scene_for(input).await?;

    let (suite, target) = (&chat.suite, chat.target());
    let prompt = PromptRecord::of(suite.prompt()?, &project).label();
    let heading = format!("{}   {prompt}   {}/{}", suite.config.id, target.provider, target.identity.model);
    context.err.line(context.err.text(&heading));
    context.err.hint(COMMANDS);
    let person = Arc::new(Person {
        project,
        chat,
        transcript: Mutex::new(Transcript::new()),
        has_left: CancellationToken::new(),
        has_ended_input: AtomicBool::new(false),
    });
    let listener = Arc::clone(&person);
    let talk = person.chat.talk(scene, Arc::clone(&person) as _, move |event| listener.transcript().follow(event));
    let ended = context::control().cancel.run_until_cancelled(person.has_left.run_until_cancelled(talk)).await;
    person.transcript().end_line();
    person.chat.close().await;
    match ended {
        None => Ok(Exit::Interrupted),
        Some(Some(Err(error))) if !matches!(error.cause, Cause::EndOfInput) => Err(person.chat.explain(error).into()),
        Some(_) => Ok(Exit::Done),
    }
}

struct Person {
    project: Project,
    chat: Chat,
    transcript: Mutex<Transcript>,
    has_left: CancellationToken,
    has_ended_input: AtomicBool,
}

impl Person {
    fn transcript(&self) -> MutexGuard<'_, Transcript> {
        lock(&self.transcript)
    }

    /// Ends the whole talk, at whatever step it is.
    async fn leave<T>(&self) -> T {
        self.has_left.cancel();
        std::future::pending().await
    }

    fn save(&self, id: Option<&str>, session: &Session) -> Result<(), Problem> {
        let (suite, mut found) = (&self.chat.suite, Diagnostics::default());
        let (new, caveat) = self.chat.as_case(session, &self.transcript().typed, id.map(str::to_owned))?;
        let case = self.project.add_case(&suite.config.id, new, &mut found)?;
        found.warnings.extend(caveat);
        let err = &mut self.transcript().err;
        err.line(format!(
            "added {} at {}:{}, which expects the last answer",
            err.text(&case.id),
            err.path(&suite.dataset.path),
            case.line
        ));
        for warning in &found.warnings {
            err.warning(warning);
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Console for Person {
    async fn ask(&self, notice: Option<&str>, prompt: &str, session: &Session) -> Result<Option<String>, Cause> {
        let prompt = {
            let mut transcript = self.transcript();
            transcript.end_line();
            if let Some(notice) = notice {
                transcript.err.block("", notice);
            }
            transcript.err.text(if prompt.is_empty() { "> " } else { prompt })
        };
        loop {
            let Some(line) = Terminal.ask(None, &prompt, session).await? else {
                self.transcript().err.line("");
                // The first end of input leaves a loop. With nobody there, an outer one must not go on calling.
                if self.has_ended_input.swap(true, Ordering::Relaxed) {
                    return self.leave().await;
                }
                return Ok(None);
            };
            let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
            let done = match word {
                "/exit" | "/quit" => self.leave().await,
                "/save" => self.save(Some(rest.trim()).filter(|id| !id.is_empty()), session),
                // A slip in a command must not go to the model, but a path may.
                _ if word.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphabetic)) => {
                    Err(Problem::new(format!("there is no command `{word}`"))
                        .hint(choose_from(word, ["/save", "/exit"])))
                }
                _ => {
                    self.transcript().was_typed = true;
                    return Ok(Some(line));
                }
            };
            if let Err(problem) = &done {
                self.transcript().err.error(problem);
            }
        }
    }
}
