//! Adds the cases that a file offers: those of a dataset, an export, a chat log or spans.

use std::path::Path;

use serde_json::{Map, Value};

use super::add_case::{Imported, MAX_LISTED};
use super::known_cases::{Hashes, Ids, KnownCases, Likeness, OtherValues};
use super::variety::{self, Sketch};
use crate::dataset::{Case, Dataset, Destination, NewRow, OfferedRow, Origin, Row};
use crate::error::{Diagnostics, Problem, Result};
use crate::project::Project;
use crate::text::{clip, count};

/// A row is checked as a case before it is known which id it gets.
const PROVISIONAL_ID: &str = "new";

pub(crate) struct FileOfCases<'a> {
    pub(crate) path: &'a Path,
    /// Given to every case.
    pub(crate) tags: &'a [String],
    /// The most cases to add.
    pub(crate) sample: Option<usize>,
}

impl Project {
    /// Adds a file's rows that the dataset lacks, or none if one has a mistake.
    pub(crate) fn import_cases(&self, suite_id: &str, from: &FileOfCases, found: &mut Diagnostics) -> Result<Imported> {
        let suite = self.suite(suite_id)?;
        let locked = self.lock_dataset(suite)?;
        let mut ids = Ids::of(suite);
        let known = KnownCases::of(&locked.dataset, &mut ids)?;
        let is_first_import = known.is_empty();
        let destination = Destination {
            masks: self.config.privacy.redacts(),
            is_an_app: suite.app.is_some(),
            has_plain_inputs: locked.dataset.has_plain_inputs(),
        };
        let mut offer = self.cases_in(from.path.to_owned(), suite).offer(destination)?;
        for warning in offer.take_warnings().into_iter().chain(offer.file.warnings()?) {
            found.warn(warning);
        }

        let (source, dataset) = (&offer.file, &locked.dataset);
        let mut sifting = Sifting { source, dataset, from, known, new_rows: Vec::new(), sketches: Vec::new() };
        let mut skipped = 0;
        for row in offer.rows {
            if found.errors.len() >= MAX_LISTED {
                break;
            }
            let is_new = row.and_then(|row| sifting.keep_if_new(row, &mut ids, found));
            skipped += usize::from(found.take(is_new) == Some(false));
        }
        let Sifting { mut new_rows, sketches, .. } = sifting;
        if new_rows.is_empty() && skipped == 0 && found.errors.is_empty() {
            found.error(Problem::new("there are no cases").in_file(from.path).hint("name a file that has some"));
        }
        found.finish(Some(()))?;

        let offered = new_rows.len();
        if let Some(wanted) = from.sample {
            let mut is_picked = variety::pick(&sketches, wanted).into_iter();
            new_rows.retain(|_| is_picked.next() == Some(true));
        }
        let unpicked = offered - new_rows.len();
        let rows = with_ids(new_rows, &mut ids, dataset)?;
        let imported = locked.import(rows, skipped, found)?;
        if imported.conversations > 0 && destination.is_an_app && (is_first_import || destination.has_plain_inputs) {
            let problem = Problem::new(format!(
                "the app gets {} as a list of messages",
                count(imported.conversations, "new case")
            ));
            found.warn(problem.hint(
                "if it takes a text, start the dataset with `--input`; a conversation of one message is then one too",
            ));
        }
        Ok(Imported { unpicked, renamed: offer.renamed, ..imported })
    }
}

/// Sets the rows that are new apart from those that the dataset, or the file itself, has already.
struct Sifting<'a> {
    source: &'a Dataset,
    dataset: &'a Dataset,
    from: &'a FileOfCases<'a>,
    known: KnownCases,
    new_rows: Vec<OfferedRow>,
    /// One for each new row, where a sample is wanted.
    sketches: Vec<Sketch>,
}

impl Sifting<'_> {
    fn keep_if_new(&mut self, offered: OfferedRow, ids: &mut Ids, found: &mut Diagnostics) -> Result<bool, Problem> {
        let OfferedRow { line, origin, ref suggested_id, .. } = offered;
        let row = Row { line, fields: with_tags(offered.fields.fields(self.from.path)?, self.from.tags) };
        let has_own_id = row.fields.contains_key("caseId");
        let fields = self.dataset.with_id(row.fields.clone(), PROVISIONAL_ID.to_owned());
        let case = self.source.case(Row { line, fields })?;
        let hashes = Hashes::of(&case);
        for slip in self.source.slips(&row) {
            warn_once(slip, found);
        }

        let mut others = OtherValues::of(&row);
        if let Some(answer) = case.expected.as_ref().filter(|_| origin == Origin::Export) {
            others.add("expected", answer);
        }
        // Every line of a log has an id of its own, also where a hundred users say the same.
        if let Some(id) = suggested_id.as_deref().filter(|_| origin != Origin::Log) {
            others.add("id", &id.into());
        }
        let id = if has_own_id { Some(case.id.as_str()) } else { suggested_id.as_deref() };
        let likeness = match id.and_then(|id| self.known.with_id(id)) {
            Some(same) if has_own_id || same.input == hashes.input => Likeness::Same(same),
            _ if has_own_id => Likeness::New,
            _ => self.known.likeness(hashes, &others),
        };
        let warning = match likeness {
            Likeness::New | Likeness::SameInput { differs_in: "id" } => None,
            Likeness::SameInput { differs_in } => Some(repeated_input(differs_in)),
            Likeness::Same(same) => difference_from(same, &case, has_own_id),
        };
        if let Some(warning) = warning {
            warn_once(warning.at(self.from.path, line), found);
        }
        if matches!(likeness, Likeness::Same(_)) {
            return Ok(false);
        }

        self.known.add(id, hashes, others);
        if has_own_id {
            // A row without an id must not get one that a later row brings along.
            ids.reserve(&case.id);
        }
        self.sketches.extend(self.from.sample.map(|_| Sketch::of(&case)));
        self.new_rows.push(OfferedRow { fields: NewRow::new(row.fields), ..offered });
        Ok(true)
    }
}

fn warn_once(warning: Problem, found: &mut Diagnostics) {
    if found.warnings.len() < MAX_LISTED && found.warnings.iter().all(|old| old.message != warning.message) {
        found.warn(warning);
    }
}

fn repeated_input(differs_in: &str) -> Problem {
    let message = format!("this row has the input of an earlier one, and differs in `{}`", clip(differs_in, 80));
    Problem::new(message).hint("both are kept, and the model is sent the same for each")
}

/// A warning where a row that is skipped says something else than the case that is already there.
fn difference_from(known: Hashes, case: &Case, has_own_id: bool) -> Option<Problem> {
    if known.input == case.input_hash() && (case.expected.is_none() || known.expected == case.expected_hash()) {
        return None;
    }
    let message = if has_own_id {
        format!("`{}` is skipped, and differs from the case of that id", clip(&case.id, 80))
    } else {
        format!("row {} is skipped, and expects something else than the case with its input", case.line)
    };
    Some(Problem::new(message).hint("give it an id of its own, or edit the dataset"))
}

/// A row gets the id that its file suggests where that is free, and is otherwise numbered.
fn with_ids(mut rows: Vec<OfferedRow>, ids: &mut Ids, dataset: &Dataset) -> Result<Vec<NewRow>, Problem> {
    // These come first, so that no number is given out that a later row suggests.
    for row in &mut rows {
        let Some(id) = row.suggested_id.take() else { continue };
        let mut fields = row.fields.fields(&dataset.path)?;
        if ids.is_free(&id) && !dataset.takes_ids_from_inputs() {
            ids.reserve(&id);
            fields.insert("caseId".to_owned(), id.into());
        } else if row.origin != Origin::Log {
            fields.insert("id".to_owned(), id.into());
        }
        row.fields = NewRow::new(fields);
    }
    rows.into_iter().map(|row| Ok(NewRow::new(ids.name(row.fields.fields(&dataset.path)?, dataset)))).collect()
}

fn with_tags(mut fields: Map<String, Value>, tags: &[String]) -> Map<String, Value> {
    for tag in tags.iter().map(|tag| Value::from(tag.as_str())) {
        if let Value::Array(own) = fields.entry("tags").or_insert_with(|| Value::Array(Vec::new()))
            && !own.contains(&tag)
        {
            own.push(tag);
        }
    }
    fields
}
