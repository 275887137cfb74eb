//! Keeps a command's outputs off the files that people wrote, and off those that were paid for.

use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::de::{Deserializer, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::error::Problem;
use crate::files;
use crate::project::Project;
use crate::report::Report;

/// What it takes to check many outputs without listing the project's files for each.
pub(crate) struct OutputGuard {
    sources: HashSet<PathBuf>,
    recording_folders: HashSet<PathBuf>,
}

impl Project {
    /// Refuses a file that cannot be written, or that must not be replaced.
    pub(crate) fn check_output(&self, out: &Path) -> Result<(), Problem> {
        self.output_guard()?.check(out)
    }

    pub(crate) fn output_guard(&self) -> Result<OutputGuard, Problem> {
        // A source that does not exist cannot be replaced.
        let sources = self.sources()?.into_iter().filter_map(|source| source.canonicalize().ok());
        let recording_folders = self.config.suites.iter().map(|suite| files::real(&self.recordings(suite)));
        Ok(OutputGuard { sources: sources.collect(), recording_folders: recording_folders.collect() })
    }
}

/// As [`Project::check_output`], for a command that also works outside a project.
pub(crate) fn check_output(project: Option<&Project>, out: &Path) -> Result<(), Problem> {
    match project {
        Some(project) => project.check_output(out),
        None => refuse_stored_results(out).and_then(|()| files::check_writable(out)),
    }
}

impl OutputGuard {
    pub(crate) fn check(&self, out: &Path) -> Result<(), Problem> {
        refuse_stored_results(out)?;
        self.check_place(out)
    }

    /// The same, but without a look at what the file holds. It is for `baseline save`, which has rules of its own.
    pub(crate) fn check_place(&self, out: &Path) -> Result<(), Problem> {
        if out.canonicalize().is_ok_and(|out| self.sources.contains(&out)) {
            return Err(Problem::new("the output would replace this file").in_file(out).hint("name another one"));
        }
        // This very run may be about to record there.
        let place = files::real(&std::path::absolute(out).map_err(|cause| Problem::io("find", out, &cause))?);
        if place.extension().is_some_and(|end| end == "jsonl")
            && place.parent().is_some_and(|folder| self.recording_folders.contains(folder))
        {
            return Err(Problem::new("this is the place of a recording").in_file(out).hint("name another file"));
        }
        files::check_writable(out)
    }
}

/// Refuses to replace a recording or a file of `baseline save`, wherever it lies and whatever it is called.
pub(crate) fn refuse_stored_results(out: &Path) -> Result<(), Problem> {
    // Reading from a pipe or a terminal, such as /dev/stdout, would wait for ever.
    if !out.is_file() {
        return Ok(());
    }
    let (what, hint) = match stored_results_in(files::open_text(out)?) {
        None => return Ok(()),
        Some(StoredResults::Recording) => ("a recording", "name another file"),
        Some(StoredResults::SavedBaseline) => {
            ("a saved baseline", "name another file, or bring it up to date with `promptmgr baseline save`")
        }
    };
    Err(Problem::new(format!("this is {what}, and the output would replace it")).in_file(out).hint(hint))
}

/// Whether the file is a report of every case. Any such report can serve as a baseline.
pub(super) fn holds_a_whole_report(path: &Path) -> bool {
    path.is_file() && Report::open(path).is_ok_and(|report| report.head.covers_every_case())
}

enum StoredResults {
    Recording,
    SavedBaseline,
}

/// Reads only as far as a report's first case, since the report of a large suite takes seconds to read.
fn stored_results_in(file: impl Read) -> Option<StoredResults> {
    let mut found = None;
    // The parser fails on a file that is no JSON, and also when the visitor stops early. Neither is a fault here.
    let _ = serde_json::Deserializer::from_reader(file).deserialize_map(Recogniser(&mut found));
    found
}

/// Visits a file's first object, and then that object's list of cases.
struct Recogniser<'a>(&'a mut Option<StoredResults>);

impl<'de> Visitor<'de> for Recogniser<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a report or a recording")
    }

    fn visit_map<Fields: MapAccess<'de>>(self, mut fields: Fields) -> Result<(), Fields::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = fields.next_key::<String>()? {
            if key == "cases" {
                return fields.next_value_seed(self);
            }
            fields.next_value::<IgnoredAny>()?;
            keys.insert(key);
        }
        if ["format", "draw", "response"].iter().all(|key| keys.contains(*key)) {
            *self.0 = Some(StoredResults::Recording);
        }
        Ok(())
    }

    fn visit_seq<Cases: SeqAccess<'de>>(self, mut cases: Cases) -> Result<(), Cases::Error> {
        let first: Map<String, Value> = cases.next_element()?.unwrap_or_default();
        // A saved baseline has outcomes alone, where a run's report has each case's output too.
        if first.contains_key("hashedCaseId") && first.contains_key("samples") && !first.contains_key("output") {
            *self.0 = Some(StoredResults::SavedBaseline);
        }
        Err(Cases::Error::custom("the first case is enough"))
    }
}

impl<'de> serde::de::DeserializeSeed<'de> for Recogniser<'_> {
    type Value = ();

    fn deserialize<Parser: Deserializer<'de>>(self, parser: Parser) -> Result<(), Parser::Error> {
        parser.deserialize_seq(self)
    }
}
