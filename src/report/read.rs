//! Reads a report as a stream, however it is laid out.

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::brief::Outline;
use super::head::FORMAT;
use super::{Brief, CaseReport, Head, LabelPool, Status, Summary};
use crate::dataset::CaseKey;
use crate::error::{Problem, Result};
use crate::{files, json};

/// The results of one run of one suite, which promptmgr or PromptManager wrote to a file.
///
/// ```
/// use promptmgr::{Report, Status};
///
/// let report = Report::open("tests/formats/1/report.json")?;
/// assert_eq!((report.suite_id(), report.summary().total), ("city", 1));
/// assert_eq!(report.status_of("paris"), Some(Status::Fail));
/// # Ok::<(), promptmgr::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Report {
    pub(crate) path: PathBuf,
    pub(crate) head: Head,
    /// In the dataset's order.
    pub(crate) briefs: Vec<Brief>,
}

impl Report {
    /// Opens a report. Memory use does not depend on the size of its conversations.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (mut briefs, mut keys, mut labels) = (Vec::new(), Map::new(), LabelPool::default());
        let scanned = scan(path, &mut keys, |case: Outline| briefs.push(case.brief(&mut labels)));
        // A newer format explains any other fault.
        let is_newer = keys.get("promptmgr").and_then(|ours| ours["format"].as_u64()) > Some(FORMAT.into())
            || keys.get("version").and_then(|version| json::to_text(version).parse::<u64>().ok()) > Some(1);
        if is_newer {
            return Err(Problem::new("this report has a newer format").in_file(path).hint("upgrade promptmgr").into());
        }
        scanned?;
        let head = Head::deserialize(Value::Object(keys)).map_err(|cause| not_a_report(path, &cause))?;
        let mut seen = HashSet::with_capacity(briefs.len());
        if let Some(repeated) = briefs.iter().find(|brief| !seen.insert(brief.key)) {
            return Err(not_a_report(path, &format!("the case {} is in it twice", String::from(repeated.key))).into());
        }
        briefs.shrink_to_fit();
        Ok(Self { path: path.to_owned(), head, briefs })
    }

    /// The file, which holds every sample's conversation.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The suite that was run.
    pub fn suite_id(&self) -> &str {
        &self.head.suite_id
    }

    /// The run's totals.
    pub fn summary(&self) -> &Summary {
        &self.head.summary
    }

    /// What looked wrong with the project, but did not stop the run.
    pub fn warnings(&self) -> &[String] {
        &self.head.warnings
    }

    /// Whether the run was stopped before it had finished.
    pub fn is_partial(&self) -> bool {
        self.head.partial
    }

    /// Each case's hashed id and status, in the dataset's order.
    pub fn statuses(&self) -> impl Iterator<Item = (String, Status)> {
        self.briefs.iter().map(|brief| (brief.key.into(), brief.status))
    }

    /// The status of the case with this id.
    pub fn status_of(&self, case_id: &str) -> Option<Status> {
        let key = CaseKey::of(case_id);
        self.briefs.iter().find(|brief| brief.key == key).map(|brief| brief.status)
    }
}

/// The files in a folder that may be reports.
pub(crate) fn in_folder(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let mut paths = files::paths_in(folder)?;
    paths.retain(|path| path.extension().is_some_and(|end| end == "json"));
    Ok(paths)
}

/// Where the cases of a run can be read in full.
pub(crate) trait Cases {
    /// Gives each wanted case to `each`, in the dataset's order.
    fn visit(&self, wanted: &dyn Fn(CaseKey) -> bool, each: &mut dyn FnMut(CaseReport)) -> Result<(), Problem>;
}

impl Cases for Report {
    fn visit(&self, wanted: &dyn Fn(CaseKey) -> bool, each: &mut dyn FnMut(CaseReport)) -> Result<(), Problem> {
        // Building a case costs far more than passing over it, and the briefs say which is which.
        let mut is_wanted = self.briefs.iter().map(|brief| wanted(brief.key));
        if !is_wanted.clone().any(|is_wanted| is_wanted) {
            return Ok(());
        }
        let mut result = Ok(());
        scan(&self.path, &mut Map::new(), |case: Box<RawValue>| {
            match (is_wanted.next() == Some(true)).then(|| serde_json::from_str::<CaseReport>(case.get())) {
                Some(Ok(case)) => each(case.with_samples()),
                Some(Err(cause)) => result = Err(not_a_report(&self.path, &json::without_position(&cause))),
                None => {}
            }
        })?;
        result
    }
}

fn not_a_report(path: &Path, cause: &dyn fmt::Display) -> Problem {
    Problem::new(format!("this is not a whole run report: {}", crate::text::clip(&cause.to_string(), 200)))
        .in_file(path)
        .hint("name a file that `promptmgr run` wrote")
}

/// Gives each case to `each`, and puts the other keys in `head`.
pub(super) fn scan<T: DeserializeOwned>(
    path: &Path,
    head: &mut Map<String, Value>,
    each: impl FnMut(T),
) -> Result<(), Problem> {
    let mut parser = serde_json::Deserializer::from_reader(files::open_text(path)?);
    let visitor = Whole { head, cases: CaseList { each, item: PhantomData } };
    match parser.deserialize_map(visitor).and_then(|()| parser.end()) {
        Ok(()) => Ok(()),
        Err(cause) if cause.is_io() => Err(Problem::io("read", path, &cause)),
        Err(cause) => Err(not_a_report(path, &json::without_position(&cause)).at(path, cause.line().max(1))),
    }
}

struct Whole<'a, T, F> {
    head: &'a mut Map<String, Value>,
    cases: CaseList<T, F>,
}

impl<'de, T: DeserializeOwned, F: FnMut(T)> Visitor<'de> for Whole<'_, T, F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        let mut cases = None;
        while let Some(key) = fields.next_key::<String>()? {
            match key.as_str() {
                "cases" => cases = Some(fields.next_value_seed(&mut self.cases)?),
                _ => drop(self.head.insert(key, fields.next_value()?)),
            }
        }
        cases.ok_or_else(|| serde::de::Error::missing_field("cases"))
    }
}

struct CaseList<T, F> {
    each: F,
    item: PhantomData<T>,
}

impl<'de, T: DeserializeOwned, F: FnMut(T)> DeserializeSeed<'de> for &mut CaseList<T, F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de, T: DeserializeOwned, F: FnMut(T)> Visitor<'de> for &mut CaseList<T, F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of cases")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(case) = items.next_element()? {
            (self.each)(case);
        }
        Ok(())
    }
}
