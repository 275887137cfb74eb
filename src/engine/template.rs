//! Fills templates from a run's variables.

use serde_json::Value;

use super::Cause;
use super::scope::Scope;
pub(super) use crate::check::Template;
use crate::check::{Piece, ValuePath};
use crate::json;

impl Template {
    /// Strings go in as they are, and other values as compact JSON.
    pub(super) fn text(&self, scope: Scope) -> Result<String, Cause> {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => scope.context.admit_bytes(text.len()).map(|()| text.clone()),
            Piece::Value(path) => {
                look_up(path, scope).and_then(|value| scope.admit(value)).map(|value| json::to_text(&value))
            }
        };
        self.0.iter().map(piece).collect()
    }

    /// As text, except that a lone `${…}` keeps its type.
    pub(super) fn value(&self, scope: Scope) -> Result<Value, Cause> {
        match self.0.as_slice() {
            [Piece::Value(_)] => scope.admit(self.peek(scope)?),
            _ => self.text(scope).map(Value::String),
        }
    }

    /// As [`Self::value`], for a caller who keeps only a part, and counts that.
    pub(super) fn peek(&self, scope: Scope) -> Result<Value, Cause> {
        match self.0.as_slice() {
            [Piece::Value(path)] => look_up(path, scope),
            _ => self.value(scope),
        }
    }
}

/// A variable, or failing that, one of the run's own values, such as `last.content`.
fn look_up(path: &ValuePath, scope: Scope) -> Result<Value, Cause> {
    let variable = path.split_first().and_then(|(name, rest)| Some((scope.session.get_var(name)?, rest)));
    match variable {
        Some((root, rest)) => rest.find(root).cloned().ok_or_else(|| Cause::MissingVar(path.to_string())),
        None => scope.find(path),
    }
}

/// A JSON value with a template in each of its strings.
#[derive(Clone, Debug)]
pub(super) enum ValueTemplate {
    Fixed(Value),
    Text(Template),
    List(Vec<Self>),
    Object(Vec<(String, Self)>),
}

impl ValueTemplate {
    pub(super) fn new(value: &Value, template: &mut impl FnMut(&str) -> Template) -> Self {
        match value {
            Value::String(text) => Self::Text(template(text)),
            Value::Array(items) => Self::List(items.iter().map(|item| Self::new(item, template)).collect()),
            Value::Object(fields) => {
                Self::Object(fields.iter().map(|(key, value)| (key.clone(), Self::new(value, template))).collect())
            }
            other => Self::Fixed(other.clone()),
        }
    }

    pub(super) fn value(&self, scope: Scope) -> Result<Value, Cause> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Text(template) => template.value(scope),
            Self::List(items) => items.iter().map(|item| item.value(scope)).collect(),
            Self::Object(fields) => fields.iter().map(|(key, field)| Ok((key.clone(), field.value(scope)?))).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Context, Session, Setting};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn escaped_text_and_inserted_values_come_out_as_they_are(text in "[${}aé\n]{0,12}", value in "[${}a]{0,8}") {
            let (session, context) = (Session::empty().with_var("a", value.clone()), Context::new(Setting::default()));
            let template = Template::parse(&format!("{} ${{a}}", text.replace("${", "$${"))).unwrap();
            prop_assert_eq!(template.text(Scope::new(&session, &context)).unwrap(), format!("{text} {value}"));
        }
    }
}
