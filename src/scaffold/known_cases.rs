//! Tells a new case from those that a dataset has, and gives it an id.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Dataset, Row};
use crate::error::Problem;
use crate::json;

/// In some files most rows share an empty input. A row is held against no more than this many of its kind.
const MAX_COMPARED: usize = 100;

/// Gives out ids such as `refunds-007`.
pub(super) struct Numbering {
    prefix: String,
    last_number: u64,
}

impl Numbering {
    pub(super) fn of(suite: &SuiteConfig) -> Self {
        Self { prefix: format!("{}-", suite.id), last_number: 0 }
    }

    pub(super) fn reserve(&mut self, id: &str) {
        let number = id.strip_prefix(&self.prefix).and_then(|digits| digits.parse::<u32>().ok());
        self.last_number = self.last_number.max(number.unwrap_or(0).into());
    }

    /// A gap is left alone: a deleted case's id may still stand in a baseline.
    pub(super) fn next_id(&self) -> String {
        format!("{}{:03}", self.prefix, self.last_number + 1)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Hashes {
    pub(super) input: CaseKey,
    pub(super) expected: CaseKey,
}

impl Hashes {
    pub(super) fn of(case: &Case) -> Self {
        Self { input: case.input_hash(), expected: case.expected_hash() }
    }
}

/// What a row has beside the parts of a case, as each key with a hash of its value.
#[derive(Clone, Default)]
pub(super) struct OtherValues(Vec<(String, u64)>);

impl OtherValues {
    pub(super) fn of(row: &Row) -> Self {
        let mut values = Self::default();
        for (key, value) in row.other_values().filter(|(_, value)| !value.is_null() && *value != "") {
            values.add(key, value);
        }
        values
    }

    /// A table holds every value as text, so that is what is compared.
    pub(super) fn add(&mut self, key: &str, value: &Value) {
        self.0.push((key.to_owned(), json::digest(&json::to_text(value))));
    }

    /// A key that only one of them has is no difference, since a table keeps only the columns that it has.
    fn first_difference_from(&self, other: &Self) -> Option<&str> {
        let differs = |(key, value): &&(String, u64)| other.0.iter().any(|it| it.0 == *key && it.1 != *value);
        self.0.iter().find(differs).map(|(key, _)| key.as_str())
    }

    fn hash_with(&self, input: CaseKey) -> CaseKey {
        let mut values = self.0.clone();
        values.sort();
        CaseKey::of(&format!("{input:?} {values:?}"))
    }
}

/// How a row without an id stands to the known cases.
pub(super) enum Likeness<'a> {
    New,
    /// Each case with its input differs from it in another key, such as this one.
    SameInput {
        differs_in: &'a str,
    },
    Same(Hashes),
}

/// The cases that a dataset has or is about to get, as far as it takes to tell a new one from them.
pub(super) struct KnownCases {
    by_id: HashMap<CaseKey, Hashes>,
    by_input: HashMap<CaseKey, Vec<(Hashes, OtherValues)>>,
    by_input_and_others: HashMap<CaseKey, Hashes>,
}

impl KnownCases {
    pub(super) fn of(dataset: &Dataset, ids: &mut Ids) -> Result<Self, Problem> {
        let mut known = Self { by_id: HashMap::new(), by_input: HashMap::new(), by_input_and_others: HashMap::new() };
        if !dataset.path.exists() {
            return Ok(known);
        }
        for row in dataset.rows()? {
            let row = row?;
            let others = OtherValues::of(&row);
            let case = dataset.case(row)?;
            ids.reserve(&case.id);
            known.add(Some(&case.id), Hashes::of(&case), others);
        }
        Ok(known)
    }

    pub(super) fn add(&mut self, id: Option<&str>, hashes: Hashes, others: OtherValues) {
        if let Some(id) = id {
            self.by_id.entry(CaseKey::of(id)).or_insert(hashes);
        }
        self.by_input_and_others.insert(others.hash_with(hashes.input), hashes);
        let with_this_input = self.by_input.entry(hashes.input).or_insert_with(|| Vec::with_capacity(1));
        if with_this_input.len() < MAX_COMPARED {
            with_this_input.push((hashes, others));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_input.is_empty()
    }

    pub(super) fn with_id(&self, id: &str) -> Option<Hashes> {
        self.by_id.get(&CaseKey::of(id)).copied()
    }

    pub(super) fn likeness<'a>(&self, hashes: Hashes, others: &'a OtherValues) -> Likeness<'a> {
        if let Some(same) = self.by_input_and_others.get(&others.hash_with(hashes.input)) {
            return Likeness::Same(*same);
        }
        let mut differs_in = None;
        let mut same = None;
        for (known, known_others) in self.by_input.get(&hashes.input).into_iter().flatten() {
            match others.first_difference_from(known_others) {
                Some(key) => differs_in = Some(key),
                None if known.expected == hashes.expected => return Likeness::Same(*known),
                None => same = Some(*known),
            }
        }
        match (same, differs_in) {
            (Some(same), _) => Likeness::Same(same),
            (None, Some(differs_in)) => Likeness::SameInput { differs_in },
            (None, None) => Likeness::New,
        }
    }
}

/// The ids that are taken, from which those of new cases follow.
pub(super) struct Ids {
    taken: HashSet<CaseKey>,
    numbering: Numbering,
    /// The last number that was given to a repeat of each id that comes from an input.
    repeats: HashMap<CaseKey, usize>,
}

impl Ids {
    pub(super) fn of(suite: &SuiteConfig) -> Self {
        Self { taken: HashSet::new(), numbering: Numbering::of(suite), repeats: HashMap::new() }
    }

    pub(super) fn reserve(&mut self, id: &str) {
        self.numbering.reserve(id);
        self.taken.insert(CaseKey::of(id));
    }

    pub(super) fn is_free(&self, id: &str) -> bool {
        !self.taken.contains(&CaseKey::of(id))
    }

    /// The row with an id: its own, or else one that no other case has.
    pub(super) fn name(&mut self, fields: Map<String, Value>, dataset: &Dataset) -> Map<String, Value> {
        let has_own_id = fields.contains_key("caseId");
        let mut fields = dataset.with_id(fields, self.numbering.next_id());
        if has_own_id {
            return fields;
        }
        let first_choice = fields.get("caseId").map(json::to_text).unwrap_or_default();
        let mut id = first_choice.clone();
        while !self.is_free(&id) {
            let number = self.repeats.entry(CaseKey::of(&first_choice)).or_insert(1);
            *number += 1;
            id = format!("{first_choice}-{number}");
        }
        self.reserve(&id);
        fields.insert("caseId".to_owned(), id.into());
        fields
    }
}
