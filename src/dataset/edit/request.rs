//! What an edit asks for, and the check that it did just that.

use std::path::Path;

use serde_json::{Map, Value};

use crate::dataset::case::Case;
use crate::error::Problem;
use crate::text::clip;

pub(super) const BY_HAND: &str = "make this edit by hand";

pub(crate) enum Edit<'a> {
    Add(Vec<NewRow>),
    /// The function is shown each case as the file has it now, and gives the part a new value for some.
    Set(EditedPart, &'a mut dyn FnMut(&Case) -> Result<Option<Value>, Problem>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EditedPart {
    Expected,
    KnownFailure,
}

impl EditedPart {
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Expected => "expected",
            Self::KnownFailure => "knownFailure",
        }
    }

    pub(super) fn set(self, case: &mut Case, value: Value) {
        match self {
            Self::Expected => case.expected = Some(value),
            Self::KnownFailure => case.known_failure = value.as_str().map(str::to_owned),
        }
    }
}

/// The keys of a case that is to be added. As JSON text, they take a tenth of the memory that they would as a map.
pub(crate) struct NewRow(Box<str>);

impl NewRow {
    pub(crate) fn new(fields: Map<String, Value>) -> Self {
        Self(Value::Object(fields).to_string().into())
    }

    pub(crate) fn fields(&self, path: &Path) -> Result<Map<String, Value>, Problem> {
        serde_json::from_str(&self.0).map_err(|cause| unreadable(path, &cause.to_string(), BY_HAND))
    }
}

impl Edit<'_> {
    pub(super) fn change_to(&mut self, case: &Case) -> Result<Option<(EditedPart, Value)>, Problem> {
        match self {
            Self::Add(_) => Ok(None),
            Self::Set(part, decide) => Ok(decide(case)?.map(|value| (*part, value))),
        }
    }

    pub(super) fn added(&self) -> &[NewRow] {
        match self {
            Self::Add(rows) => rows,
            Self::Set(..) => &[],
        }
    }
}

pub(super) fn unreadable(path: &Path, cause: &str, hint: &str) -> Problem {
    Problem::new(format!("the edit would not read back: {cause}")).in_file(path).hint(hint)
}

/// The case that the edited text holds, if it is the one that it should hold.
pub(super) fn confirmed(path: &Path, wanted: &Case, written: Option<Case>, hint: &str) -> Result<Case, Problem> {
    written.filter(|written| wanted.says_the_same(written)).ok_or_else(|| {
        let id = clip(&wanted.id, 80);
        let message = format!("the case `{id}` would not read back as it is, so nothing was written");
        Problem::new(message).in_file(path).hint(hint)
    })
}
