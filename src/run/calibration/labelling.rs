//! Offers a run's answers to be labelled, and appends the labels to their file.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{Judge, JudgeAgreement, Rating};
use crate::check::{CaseValues, Leaf};
use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, GivenLabel};
use crate::error::Problem;
use crate::files::{self, Extent, TextFile};
use crate::json;
use crate::project::Project;
use crate::run::journal_index::OpenJournal;
use crate::run::past_runs;

/// Nobody labels more in one sitting, and each is held in memory.
const MAX_OFFERED: usize = 1000;

pub(crate) struct Labelling {
    path: PathBuf,
    journal: OpenJournal,
    /// In an order that has nothing to do with the dataset's, so that the first few are a fair sample.
    unlabelled: Vec<(Case, Extent)>,
    /// From the hash of an answer, to its label for each judge.
    labelled: HashMap<u64, IndexMap<String, GivenLabel>>,
    /// For each label of one of this run's answers, the judge's name and what it said in the run.
    ratings: Vec<(String, Rating)>,
}

/// An answer as a judge sees it. It has nothing of what the judge said.
pub(crate) struct UnlabelledAnswer<'a> {
    pub(crate) case: &'a Case,
    pub(crate) output: Value,
    /// What its judges read besides, such as `toolCalls`.
    pub(crate) others: Map<String, Value>,
    /// Those that it has no label for yet.
    pub(crate) judges: Vec<Judge<'a>>,
}

fn digest(case: &Case, output: &Value) -> u64 {
    json::digest(&format!("{}\0{}", case.input, json::to_text(output)))
}

impl Labelling {
    /// Of the run that started at this time, or else of the latest.
    pub(crate) fn new(
        project: &Project,
        suite: &SuiteConfig,
        started_at: Option<&str>,
        judges: &[Judge],
        path: &Path,
    ) -> Result<Self, Problem> {
        if path.extension().is_none_or(|end| !end.eq_ignore_ascii_case("jsonl")) {
            let problem = Problem::new("`--label` appends only to JSON Lines").in_file(path);
            return Err(problem.hint("name a file that ends in `.jsonl`"));
        }
        files::check_writable(path)?;
        let mut labelled: HashMap<u64, IndexMap<String, GivenLabel>> = HashMap::new();
        if path.exists() {
            let names: Vec<&str> = judges.iter().map(|judge| judge.name()).collect();
            let file = project.cases_in(path.to_owned(), suite).with_own_names(None);
            for answer in file.labelled_answers(&names)? {
                let answer = answer?;
                labelled.entry(digest(&answer.case, &answer.output)).or_default().extend(answer.labels);
            }
        }
        let journal = OpenJournal::new(&past_runs::journal_of(project, &suite.id, started_at)?)?;
        let samples = journal.index(|_| true)?;
        let mut keys: Vec<CaseKey> = samples.keys().copied().collect();
        keys.sort_unstable();
        let offered: HashSet<CaseKey> = keys.into_iter().take(MAX_OFFERED + labelled.len()).collect();

        let mut unlabelled = Vec::new();
        let mut ratings = Vec::new();
        for case in project.dataset(suite).cases_where(move |case| offered.contains(&case.key()))? {
            let case = case?;
            let Some(extent) = samples.get(&case.key()).map(|samples| samples.chosen) else { continue };
            let graded = journal.read(extent)?;
            let is_todays_answer = !graded.output.is_null() && graded.input_hash == case.input_hash();
            let labels = labelled.get(&digest(&case, &graded.output));
            for judge in judges.iter().filter(|_| is_todays_answer) {
                let Some(Ok(label)) = labels.and_then(|labels| labels.get(judge.name())).map(|it| judge.fitted(*it))
                else {
                    continue;
                };
                let said = judge.value_in(&graded.sample).map(|value| judge.said(value, label));
                ratings.push((judge.name().to_owned(), Rating::without_texts(case.line, label, said)));
            }
            if is_todays_answer && labels.map_or(0, IndexMap::len) < judges.len() {
                unlabelled.push((case, extent));
            }
        }
        unlabelled.sort_by_key(|(case, _)| case.key());
        Ok(Self { path: path.to_owned(), journal, unlabelled, labelled, ratings })
    }

    /// How the verdicts of this run agree with the labels of its answers. No judge is asked for that.
    pub(crate) fn agreement_of(&self, judge: Judge) -> JudgeAgreement {
        let own = self.ratings.iter().filter(|(name, _)| name == judge.name());
        JudgeAgreement::of(judge.name(), own.map(|(_, rating)| rating.clone()).collect())
    }

    pub(crate) fn answers<'a>(
        &'a self,
        judges: &'a [Judge<'a>],
    ) -> impl ExactSizeIterator<Item = Result<UnlabelledAnswer<'a>, Problem>> {
        self.unlabelled.iter().map(|(case, extent)| {
            let graded = self.journal.read(*extent)?;
            let mut others = Map::new();
            let places = judges.iter().flat_map(|judge| judge.leaves()).flat_map(Leaf::places);
            for root in places.map(|place| place.root) {
                others.extend(graded.sample.value_at(root, "").map(|value| (root.to_owned(), value)));
            }
            let whole_response = graded.sample.app.as_ref().and_then(|app| app.response.clone());
            others.extend(whole_response.map(|response| ("response".to_owned(), response)));
            others.retain(|root, value| root != "text" || *value != json::to_text(&graded.output));
            let labelled = self.labelled.get(&digest(case, &graded.output));
            let lacks_a_label = |judge: &Judge| labelled.is_none_or(|names| !names.contains_key(judge.name()));
            let judges = judges.iter().copied().filter(lacks_a_label).collect();
            Ok(UnlabelledAnswer { case, output: graded.output, others, judges })
        })
    }

    pub(crate) fn append(&self, answer: UnlabelledAnswer, labels: &IndexMap<&str, GivenLabel>) -> Result<(), Problem> {
        let UnlabelledAnswer { case, output, others, .. } = answer;
        let mut row = Map::new();
        row.insert("caseId".to_owned(), case.id.as_str().into());
        row.insert("input".to_owned(), case.input());
        row.insert("output".to_owned(), output);
        row.extend(case.expected.clone().map(|expected| ("expected".to_owned(), expected)));
        row.extend(others);
        row.insert("labels".to_owned(), json!(labels));
        let _lock = files::lock_for_edit(&self.path)?;
        files::append_lines(&self.path, &format!("{}\n", Value::from(row)))
    }

    /// Removes the file's last row, which has to be of this case. Any other is someone else's work.
    pub(crate) fn take_back(path: &Path, key: CaseKey) -> Result<(), Problem> {
        let _lock = files::lock_for_edit(path)?;
        let mut file = TextFile::read(path)?;
        let start = file.text.trim_end().rfind('\n').map_or(0, |newline| newline + 1);
        let last_row = json::parse(&file.text[start..]).unwrap_or_default();
        if last_row["caseId"].as_str().map(CaseKey::of) != Some(key) {
            let problem = Problem::new("the last label in this file is of another answer").in_file(path);
            return Err(problem.hint("delete your label's line there"));
        }
        file.text.truncate(start);
        file.save()
    }
}
