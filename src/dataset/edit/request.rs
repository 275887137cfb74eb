//! What an edit asks for, and the check that it did just that.

use std::path::Path;

use serde_json::{Map, Value};

use crate::dataset::case::Case;
use crate::error::Problem;
use crate::text::clip;

pub(super) const BY_HAND: &str = "make this edit by hand";

pub(crate) enum Edit<'a> {
    Add(Vec<NewRow>),
    /// The function is shown each case as the file has it now, and gives a new `expected` for some.
    SetExpected(&'a mut dyn FnMut(&Case) -> Result<Option<Value>, Problem>),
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
    pub(super) fn new_expected(&mut self, case: &Case) -> Result<Option<Value>, Problem> {
        match self {
            Self::Add(_) => Ok(None),
            Self::SetExpected(decide) => decide(case),
        }
    }

    pub(super) fn added(&self) -> &[NewRow] {
        match self {
            Self::Add(rows) => rows,
            Self::SetExpected(_) => &[],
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
