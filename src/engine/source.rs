//! Sources of messages: fixed text, closures, lists and the terminal. [`Llm`](super::Llm) is one too.
//!
//! A string is a [`literal`]. Any source can fill any role.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::error::InSession;
use super::scope::Scope;
pub use super::supply::{Source, Wanted};
use super::template::{Template, ValueTemplate};
use super::{AgentError, Cause, Console, Context, Session, Terminal, Typed};
use crate::error::BoxError;
use crate::json;
use crate::model::{Message, Role};

/// Fixed text, from [`literal`] or [`verbatim`].
#[derive(Clone, Debug)]
pub struct Literal(pub(super) Result<Template, String>);

/// Text in which `${a.b}` is replaced from the variables when its step runs. `$${` stands for `${`.
///
/// ```
/// use promptmgr::engine::source::{literal, verbatim};
/// use promptmgr::engine::{Agent, Session};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let session = Session::empty().with_var("sizes", vec![38, 40]);
/// let expanded = Agent::new().user(literal("${sizes.1} of ${sizes}")).execute(session.clone()).await?;
/// assert_eq!(expanded.last_text(), "40 of [38,40]");
/// assert_eq!(Agent::new().user(verbatim("${sizes}")).execute(session).await?.last_text(), "${sizes}");
/// # Ok(()) }
/// ```
pub fn literal(text: impl AsRef<str>) -> Literal {
    Literal(Template::parse(text.as_ref()).map_err(|(_, mistake)| mistake))
}

/// Text that is used exactly as it is, as anyone else's should be. [`literal`] has an example.
pub fn verbatim(text: impl Into<String>) -> Literal {
    Literal(Ok(Template::verbatim(text.into())))
}

impl Literal {
    pub(super) fn text(&self, session: &Session, context: &Context) -> Result<String, AgentError> {
        let template = self.0.as_ref().map_err(|mistake| Cause::Setup(mistake.clone()));
        template.and_then(|template| template.text(Scope::new(session, context))).in_session(session)
    }
}

#[async_trait::async_trait]
impl Source for Literal {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        Ok(context.append(&session, Message::new(wanted.role, self.text(&session, context)?)))
    }

    fn can_vary(&self) -> bool {
        false
    }
}

macro_rules! as_literal {
    ($($text:ty),*) => {$(
        #[async_trait::async_trait]
        impl Source for $text {
            async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
                literal(self).supply(session, wanted, context).await
            }

            fn can_vary(&self) -> bool {
                false
            }
        }
    )*};
}

as_literal!(&'static str, String);

#[async_trait::async_trait]
impl<S: Source + ?Sized> Source for Arc<S> {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        S::supply(self, session, wanted, context).await
    }

    fn can_vary(&self) -> bool {
        S::can_vary(self)
    }
}

type Compute = dyn Fn(&Session) -> Result<BoxFuture<'static, Result<String, BoxError>>, Cause> + Send + Sync;

/// Text that a closure computes, from [`callback`] or [`callback_async`].
#[derive(Clone)]
pub struct Callback(Arc<Compute>);

/// Text that a closure computes from the session. It is not expanded.
///
/// ```
/// use promptmgr::engine::source::{callback, callback_async};
/// use promptmgr::engine::{Agent, Session};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let agent = Agent::new()
///     .user(callback_async(async |_: Session| Ok(String::from_utf8(b"hi".to_vec())?)))
///     .assistant(callback(|session: &Session| session.last_text().to_uppercase()));
/// assert_eq!(agent.run().await?.last_text(), "HI");
/// # Ok(()) }
/// ```
pub fn callback<V: Typed, A: Typed, T: Into<String>>(
    compute: impl Fn(&Session<V, A>) -> T + Send + Sync + 'static,
) -> Callback {
    Callback(Arc::new(move |session| Ok(std::future::ready(Ok(compute(&session.cast()?).into())).boxed())))
}

/// Text that a closure has to wait for, or may fail to get. [`callback`] has an example.
pub fn callback_async<V: Typed, A: Typed, Work>(
    compute: impl Fn(Session<V, A>) -> Work + Send + Sync + 'static,
) -> Callback
where
    Work: Future<Output = Result<String, BoxError>> + Send + 'static,
{
    Callback(Arc::new(move |session| Ok(compute(session.cast()?).boxed())))
}

#[async_trait::async_trait]
impl Source for Callback {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        let text = (self.0)(&session).in_session(&session)?.await.in_session(&session)?;
        Ok(context.append(&session, Message::new(wanted.role, text)))
    }
}

/// The items of a list, and what tells it from other lists within a run.
#[derive(Clone, Debug)]
pub(super) struct Items {
    id: u64,
    values: Arc<ValueTemplate>,
}

impl Items {
    pub(super) fn new(values: ValueTemplate) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self { id: MADE.fetch_add(1, Ordering::Relaxed), values: values.into() }
    }

    fn of(items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(ValueTemplate::List(items.into_iter().map(|item| ValueTemplate::Fixed(item.into().into())).collect()))
    }

    /// Adds the item that `pick` chooses, given how many were drawn before and how many there are.
    fn draw(
        &self,
        session: &Session,
        role: Role,
        context: &Context,
        pick: impl Fn(usize, usize) -> Option<usize>,
    ) -> Result<Session, AgentError> {
        let (scope, drawn) = (Scope::new(session, context), context.next_draw(self.id));
        let item = match self.values.as_ref() {
            ValueTemplate::List(items) => {
                pick(drawn, items.len()).and_then(|at| items.get(at)).map(|item| item.value(scope))
            }
            ValueTemplate::Fixed(_) | ValueTemplate::Object(_) => None,
            ValueTemplate::Text(whole) => match whole.peek(scope).in_session(session)? {
                Value::Array(items) => {
                    pick(drawn, items.len()).and_then(|at| items.into_iter().nth(at)).map(|item| scope.admit(item))
                }
                other => {
                    Some(Err(Cause::Type(format!("a list of messages is wanted, and this is {}", json::kind(&other)))))
                }
            },
        };
        let text = json::to_text(&item.unwrap_or(Err(Cause::EndOfInput)).in_session(session)?);
        Ok(context.append(session, Message::new(role, text)))
    }
}

/// Items in order, from [`list`].
#[derive(Clone, Debug)]
#[must_use]
pub struct List {
    pub(super) items: Items,
    pub(super) cycles: bool,
}

/// These items in order, each run starting at the first. A spent list ends the innermost loop.
///
/// ```
/// use promptmgr::engine::source::list;
/// use promptmgr::engine::{Agent, Loop};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let turn = Agent::new().user(list(["a", "b", "c"])).assistant(list(["yes", "no"]).cycle());
/// let session = Agent::new().add(Loop::new(turn)).run().await?;
/// assert_eq!((session.messages().len(), session.last_text().as_ref()), (6, "yes"));
/// # Ok(()) }
/// ```
pub fn list(items: impl IntoIterator<Item = impl Into<String>>) -> List {
    List { items: Items::of(items), cycles: false }
}

impl List {
    /// Starts again after the last item.
    pub fn cycle(self) -> Self {
        Self { cycles: true, ..self }
    }
}

#[async_trait::async_trait]
impl Source for List {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        let pick = |drawn: usize, length| if self.cycles { drawn.checked_rem(length) } else { Some(drawn) };
        self.items.draw(&session, wanted.role, context, pick)
    }
}

/// Items by chance, from [`random`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Random {
    pub(super) items: Items,
    pub(super) seed: Option<u64>,
    /// Keeps two lists under one seed from moving in step.
    pub(super) salt: String,
}

/// One of these items, each as likely as the others. In a suite the case's id is the seed.
///
/// ```
/// use promptmgr::engine::{Agent, source::random};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let agent = Agent::new().user(random(["a", "b", "c"]).seed(7));
/// assert_eq!(agent.run().await?.last_text(), agent.run().await?.last_text());
/// # Ok(()) }
/// ```
pub fn random(items: impl IntoIterator<Item = impl Into<String>>) -> Random {
    let items: Vec<String> = items.into_iter().map(Into::into).collect();
    Random { salt: items.first().cloned().unwrap_or_default(), items: Items::of(items), seed: None }
}

impl Random {
    /// Makes every run draw the same items.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }
}

#[async_trait::async_trait]
impl Source for Random {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        let seed = self.seed.or(context.setting.seed).unwrap_or_else(|| RandomState::new().hash_one(0));
        // Recordings rely on these draws, and a hash gives the same ones in every release.
        let pick = |drawn, length| {
            Some(json::digest(&format!("{seed} {drawn} {}", self.salt)).checked_rem(length as u64)? as usize)
        };
        self.items.draw(&session, wanted.role, context, pick)
    }
}

/// A person at the terminal, from [`cli`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Cli {
    prompt: String,
    default: String,
}

/// One line from standard input, after this prompt on standard error. The end of input ends the innermost loop.
///
/// ```no_run
/// use promptmgr::engine::{Agent, source::cli};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let session = Agent::new().user(cli("Your name: ").default("Ada")).run().await?;
/// # Ok(()) }
/// ```
pub fn cli(prompt: impl Into<String>) -> Cli {
    Cli { prompt: prompt.into(), default: String::new() }
}

impl Cli {
    /// Stands in for an empty line.
    pub fn default(self, text: impl Into<String>) -> Self {
        Self { default: text.into(), ..self }
    }
}

#[async_trait::async_trait]
impl Source for Cli {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        let console: &dyn Console = context.setting.console.as_deref().unwrap_or(&Terminal);
        let notice = wanted.rejected.as_ref().map(|(_, instruction)| instruction).or(wanted.question.as_ref());
        let line = console.ask(notice.map(String::as_str), &self.prompt, &session).await;
        let line = line.and_then(|line| line.ok_or(Cause::EndOfInput)).in_session(&session)?;
        let text = if line.trim().is_empty() { self.default.clone() } else { line };
        Ok(context.append(&session, Message::new(wanted.role, text)))
    }
}
