//! Validators, which accept a message or say how to mend it. [`Source::validate`](super::Source::validate) applies one.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use serde_json::Value;

use super::scope::Scope;
use super::{Cause, Session, Typed};
use crate::check::{Output, Pattern, Schema, contains_in_any_form};
use crate::text::quoted_list;

/// `None` is valid, and anything else is an instruction.
type Judge = dyn Fn(&str, Scope) -> Result<Option<String>, Cause> + Send + Sync;

/// Accepts a message's text, or gives an instruction for the next try.
///
/// ```
/// use promptmgr::engine::{Agent, Source, validate};
///
/// # #[tokio::main] async fn main() {
/// let short = validate::length(..=2).instruction("Two letters at most.");
/// let error = Agent::new().user("long".validate(short)).run().await.unwrap_err();
/// assert_eq!(error.to_string(), "1 try was rejected: Two letters at most.");
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Validator(Arc<Judge>);

impl Validator {
    pub(super) fn new(judge: impl Fn(&str, Scope) -> Result<Option<String>, Cause> + Send + Sync + 'static) -> Self {
        Self(Arc::new(judge))
    }

    pub(super) fn judge(&self, text: &str, scope: Scope) -> Result<Option<String>, Cause> {
        (self.0)(text, scope)
    }

    /// Gives this instruction in place of its own.
    pub fn instruction(self, instruction: impl Into<String>) -> Self {
        let instruction = instruction.into();
        Self::new(move |text, scope| Ok(self.judge(text, scope)?.map(|_| instruction.clone())))
    }

    /// A validator that was described wrongly says so when it is first used.
    fn or_mistake(built: Result<Self, String>) -> Self {
        built.unwrap_or_else(|mistake| Self::new(move |_, _| Err(Cause::Setup(mistake.clone()))))
    }
}

/// The number of characters has to lie in this range.
///
/// ```
/// # use promptmgr::engine::{Agent, Source, validate::length};
/// # #[tokio::main] async fn main() {
/// assert!(Agent::new().user("héé".validate(length(1..=3))).run().await.is_ok());
/// assert!(Agent::new().user("héé".validate(length(4..))).run().await.is_err());
/// # }
/// ```
pub fn length(range: impl RangeBounds<usize>) -> Validator {
    let min = match range.start_bound() {
        Bound::Included(min) => *min,
        Bound::Excluded(below) => below.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let max = match range.end_bound() {
        Bound::Included(max) => *max,
        Bound::Excluded(above) => above.saturating_sub(1),
        Bound::Unbounded => usize::MAX,
    };
    Validator::new(move |text, _| {
        Ok(match text.chars().count() {
            length if length < min => Some(format!("Use at least {min} characters; that had {length}.")),
            length if length > max => Some(format!("Use at most {max} characters; that had {length}.")),
            _ => None,
        })
    })
}

/// This JavaScript pattern has to match somewhere in the text.
///
/// ```
/// # use promptmgr::engine::{Agent, Source, validate::{no_regex, regex}};
/// # #[tokio::main] async fn main() {
/// assert!(Agent::new().user("order 7".validate(regex(r"\d"))).run().await.is_ok());
/// assert!(Agent::new().user("order 7".validate(no_regex(r"\d"))).run().await.is_err());
/// # }
/// ```
pub fn regex(pattern: &str) -> Validator {
    Validator::or_mistake(matching(pattern, true))
}

/// This JavaScript pattern must match nowhere in the text. [`regex()`] has an example.
pub fn no_regex(pattern: &str) -> Validator {
    Validator::or_mistake(matching(pattern, false))
}

pub(super) fn matching(source: &str, is_wanted: bool) -> Result<Validator, String> {
    let pattern = Pattern::new(source, false)?;
    let instruction = format!("The text must {}match the pattern `{source}`.", if is_wanted { "" } else { "not " });
    Ok(Validator::new(move |text, _| {
        let is_found = pattern.is_match(text).map_err(Cause::Limit)?
            || (!is_wanted && pattern.matches_look_alike(text).map_err(Cause::Limit)?);
        Ok((is_found != is_wanted).then(|| instruction.clone()))
    }))
}

/// Words that a text has to have or to lack, from [`keyword`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Keyword {
    words: Vec<String>,
    excludes: bool,
    is_case_sensitive: bool,
}

/// At least one of these has to be in the text, in any letter case.
///
/// ```
/// # use promptmgr::engine::{Agent, Source, validate::keyword};
/// # #[tokio::main] async fn main() {
/// assert!(Agent::new().user("Sorry!".validate(keyword(["sorry"]))).run().await.is_ok());
/// assert!(Agent::new().user("Sorry!".validate(keyword(["sorry"]).exclude())).run().await.is_err());
/// assert!(Agent::new().user("Sorry!".validate(keyword(["sorry"]).case_sensitive())).run().await.is_err());
/// # }
/// ```
pub fn keyword(words: impl IntoIterator<Item = impl Into<String>>) -> Keyword {
    Keyword { words: words.into_iter().map(Into::into).collect(), excludes: false, is_case_sensitive: false }
}

impl Keyword {
    /// None of them may be in it.
    pub fn exclude(self) -> Self {
        Self { excludes: true, ..self }
    }

    /// Letter case counts.
    pub fn case_sensitive(self) -> Self {
        Self { is_case_sensitive: true, ..self }
    }
}

impl From<Keyword> for Validator {
    fn from(Keyword { words, excludes, is_case_sensitive }: Keyword) -> Self {
        let fold = move |text: &str| if is_case_sensitive { text.to_owned() } else { text.to_lowercase() };
        Self::new(move |text, _| {
            let text = fold(text);
            let has = |word: &str| if excludes { contains_in_any_form(&text, word) } else { text.contains(word) };
            let found: Vec<_> = words.iter().filter(|word| has(&fold(word))).collect();
            Ok(match (excludes, found.is_empty()) {
                (false, true) => Some(format!("Include at least one of {}.", quoted_list(&words))),
                (true, false) => Some(format!("Leave out {}.", quoted_list(found))),
                _ => None,
            })
        })
    }
}

/// The text has to be JSON.
///
/// ```
/// # use promptmgr::engine::{Agent, Source, validate::{json, json_schema}};
/// # #[tokio::main] async fn main() {
/// assert!(Agent::new().user("[1]".validate(json())).run().await.is_ok());
/// let an_object = json_schema(serde_json::json!({"type": "object"}));
/// assert!(Agent::new().user("[1]".validate(an_object)).run().await.is_err());
/// # }
/// ```
pub fn json() -> Validator {
    json_schema(true.into())
}

/// The text has to be JSON that fits this schema. [`json()`] has an example.
pub fn json_schema(schema: Value) -> Validator {
    Validator::or_mistake(fitting(schema))
}

pub(super) fn fitting(schema: Value) -> Result<Validator, String> {
    let schema =
        Schema::new(schema).map_err(|invalid| format!("this is not a usable JSON Schema: {}", invalid.message))?;
    Ok(Validator::new(move |text, scope| {
        Ok(match Output::read(text, scope.context.setting.unwrap_json).into_json() {
            Some(value) => {
                schema.complaint(&value).map(|breaches| format!("The JSON does not fit the schema: {breaches}."))
            }
            None => Some("Reply with valid JSON and nothing else.".to_owned()),
        })
    }))
}

/// A closure decides, from the text and the session before it. Its error is the instruction.
///
/// ```
/// # use promptmgr::engine::{Agent, Session, Source, validate::custom};
/// # #[tokio::main] async fn main() {
/// let new = custom(|text, session: &Session| if text == session.last_text() { Err("Say something new.".into()) } else { Ok(()) });
/// assert!(Agent::new().user("Hi").assistant("Hi".validate(new)).run().await.is_err());
/// # }
/// ```
pub fn custom<V: Typed, A: Typed>(
    decide: impl Fn(&str, &Session<V, A>) -> Result<(), String> + Send + Sync + 'static,
) -> Validator {
    Validator::new(move |text, scope| Ok(decide(text, &scope.session.cast()?).err()))
}

/// Each of these has to accept the text. The instructions of those that do not are given together.
///
/// ```
/// # use promptmgr::engine::{Agent, Source, validate::{all, any, json, length}};
/// # #[tokio::main] async fn main() {
/// assert!(Agent::new().user("Hi".validate(all([json(), length(..5)]))).run().await.is_err());
/// assert!(Agent::new().user("Hi".validate(any([json(), length(..5)]))).run().await.is_ok());
/// # }
/// ```
pub fn all(validators: impl IntoIterator<Item = Validator>) -> Validator {
    let validators: Vec<_> = validators.into_iter().collect();
    Validator::new(move |text, scope| {
        let failed = instructions(&validators, text, scope)?;
        Ok((!failed.is_empty()).then(|| failed.join("\n")))
    })
}

/// One of these has to accept the text. [`all`] has an example.
pub fn any(validators: impl IntoIterator<Item = Validator>) -> Validator {
    let validators: Vec<_> = validators.into_iter().collect();
    Validator::new(move |text, scope| {
        let failed = instructions(&validators, text, scope)?;
        Ok((failed.len() == validators.len()).then(|| format!("Do one of these:\n{}", failed.join("\n"))))
    })
}

fn instructions(validators: &[Validator], text: &str, scope: Scope) -> Result<Vec<String>, Cause> {
    validators.iter().filter_map(|validator| validator.judge(text, scope).transpose()).collect()
}
